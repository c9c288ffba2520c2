"""A tree in Graphviz's DOT language."""

from typing import Any

from splitwood.draw import palette
from splitwood.draw.cards import MOST_LEAVES, make_cards
from splitwood.draw.scene import is_small
from splitwood.draw.text_metrics import wrap
from splitwood.model.selecting import tree_of

# Graphviz reads entities and backslashes even within quotes.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})


def export_dot(
    model: Any,
    *,
    tree: int | None = None,
    max_depth: int | None = None,
    max_leaves: int | None = MOST_LEAVES,
    node_numbers: bool = False,
) -> str:
    """Return the tree in Graphviz's DOT language.

    Parameters
    ----------
    model : fitted estimator or Model
        The model to draw.
    tree : int, default=None
        Which tree of an ensemble, from 0.
    max_depth : int, default=None
        Fold away the splits below this depth.
    max_leaves : int or None, default=256
        Fold away the least useful splits, to leave this many leaves.
    node_numbers : bool, default=False
        Whether to show the numbers that `apply` gives.

    Returns
    -------
    str
        A directed graph, whose nodes have the numbers that `apply` gives.

    Examples
    --------
    >>> import splitwood as sw
    >>> tree = sw.DecisionTreeClassifier(prune=None).fit({"age": [20, 60]}, ["no", "yes"])
    >>> sw.export_dot(tree).splitlines()[0]
    'digraph tree {'
    """
    cards, legend = make_cards(tree_of(model, tree), max_depth, max_leaves, node_numbers)
    lines = [
        "digraph tree {",
        f"  graph [rankdir={'TB' if is_small(cards) else 'LR'}, ordering=out, "
        f'labelloc=t, fontname="Helvetica", '
        f"label={_quoted([legend.title])}];",
        '  node [shape=box, style="rounded,filled", fontname="Helvetica", fontsize=11];',
        '  edge [arrowhead=none, fontname="Helvetica", fontsize=11];',
    ]
    for card in cards:
        fill = palette.mix(card.colour, palette.PAPER, 0.8) if card.is_end else palette.PAPER
        label = _quoted([f"{card.heading} {card.figure}".rstrip(), *card.lines])
        lines.append(f'  {card.node} [label={label}, color="{card.colour}", fillcolor="{fill}"];')
    for card in cards[1:]:
        label, colour = _quoted(wrap(card.condition, 1, 28, 5)), palette.mix(card.colour, palette.PAPER, 0.5)
        style = f'color="{colour}", penwidth={1 + 7 * card.share:.1f}'
        lines.append(f"  {cards[card.parent].node} -> {card.node} [label={label}, {style}];")
    return "\n".join([*lines, "}\n"])


def _quoted(lines: list[str]) -> str:
    return '"' + "\\n".join(line.translate(_ESCAPES) for line in lines) + '"'
