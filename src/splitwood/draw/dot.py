"""A tree in Graphviz's DOT language."""

from collections import Counter
from typing import Any

from splitwood.draw import palette
from splitwood.draw.cards import MOST_LEAVES, make_cards
from splitwood.draw.scene import footnote
from splitwood.draw.text_metrics import wrap
from splitwood.explain.naming import Names, with_names
from splitwood.model.selecting import model_of, tree_of
from splitwood.wording import printable

_MOST_ABREAST = 8
# Graphviz reads entities and backslashes even within quotes.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})


def export_dot(
    model: Any,
    *,
    tree: int | None = None,
    max_depth: int | None = None,
    max_leaves: int | None = MOST_LEAVES,
    node_numbers: bool = False,
    feature_names: Names = None,
    class_names: Names = None,
    title: str | None = None,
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
    feature_names : list or dict, default=None
        Names to show for the columns: one for each in order, or a dict from some of their own.
    class_names : list or dict, default=None
        Names to show for the classes: one for each of `classes_`, or a dict from some of them.
    title : str, default=None
        A heading.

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
    fitted = tree_of(with_names(model_of(model), feature_names, class_names), tree)
    cards, legend = make_cards(fitted, max_depth, max_leaves, node_numbers, has_bars=False)
    notes = wrap(footnote(fitted, legend), 1, 50)
    heading = [*wrap(printable(str(title or "")), 1, 50), legend.title]
    is_wide = max(Counter(card.depth for card in cards).values()) > _MOST_ABREAST
    lines = [
        "digraph tree {",
        f"  graph [rankdir={'LR' if is_wide else 'TB'}, ordering=out, nodesep=0.15, ranksep=0.25, "
        f'fontname="Helvetica", fontsize=10, label={_quoted(notes)}];',
        '  node [shape=box, style="rounded,filled", fontname="Helvetica", fontsize=11, margin="0.08,0.05"];',
        f'  edge [arrowhead=none, fontname="Helvetica", fontsize=11, color="{palette.BRANCH}"];',
        # A graph has one label, so the heading is that of a cluster.
        f"  subgraph cluster {{ peripheries=0; labelloc=t; fontsize=14; label={_quoted(heading)};",
    ]
    for card in cards:
        split = [*wrap(card.column, 1, 14), *[card.test] * bool(card.test)]
        label = _quoted(
            [
                f"{card.heading} {card.figure}".rstrip(),
                card.count_text,
                *card.details,
                *[""] * bool(split),
                *split,
            ]
        )
        edge = palette.INK if card.is_end else palette.LINE
        style = f'color="{edge}", fillcolor="{card.colour}", fontcolor="{palette.ink_on(card.colour)}"'
        lines.append(f"  {card.node} [label={label}, {style}];")
    for card in cards[1:]:
        label = _quoted([f" {line.rstrip()} " for line in wrap(card.condition, 1, 14)])
        lines.append(
            f"  {cards[card.parent].node} -> {card.node} [label={label}, penwidth={1 + 7 * card.share:.1f}];"
        )
    return "\n".join([*lines, "}}\n"])


def _quoted(lines: list[str]) -> str:
    return '"' + "\\n".join(line.translate(_ESCAPES) for line in lines) + '"'
