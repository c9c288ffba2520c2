"""A tree as indented text."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from rich.cells import cell_len

from splitwood.arrays import Integers, Mask
from splitwood.explain.conditions import Condition, split_conditions
from splitwood.explain.layout import (
    WIDEST_COLUMN,
    count_texts,
    left,
    number_texts,
    percent_text,
    right,
    side_by_side,
)
from splitwood.explain.naming import Names, title_lines, with_names
from splitwood.explain.notes import (
    SET_BY_HAND,
    decision_notes,
    significance_notes,
    significance_text,
    unseen_note,
)
from splitwood.explain.outputs import has_exposure, per_unit, size_noun, weight_noun
from splitwood.explain.rates import EventRates, event_rates, is_smoothed, is_weighted
from splitwood.model.fitted import Model
from splitwood.model.selecting import model_of, tree_of
from splitwood.model.tree import Tree
from splitwood.wording import counted, printable

_MOST_CLASSES_SHOWN = 5
# Past this, lines give their depth as a number, or a deep tree's text would grow with its depth squared.
_DEEPEST_INDENT = 40


def export_text(
    model: Any,
    *,
    tree: int | None = None,
    max_depth: int | None = None,
    max_leaves: int | None = None,
    max_levels: int | None = 6,
    node_numbers: bool = False,
    feature_names: Names = None,
    class_names: Names = None,
    title: str | None = None,
) -> str:
    """Return the tree as text, one node a line, with its training rows and what it predicts.

    A long condition takes a line of its own, above its figures.

    Parameters
    ----------
    model : fitted estimator or Model
        The model to print.
    tree : int, default=None
        Which tree of an ensemble, from 0.
    max_depth : int, default=None
        Fold away the splits below this depth.
    max_leaves : int, default=None
        Fold away the least useful splits, to leave this many leaves.
    max_levels : int or None, default=6
        The most categories to list in a condition. None lists them all.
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
        The tree, and notes on how to read it.

    Examples
    --------
    >>> import splitwood as sw
    >>> tree = sw.DecisionTreeClassifier(prune=None).fit({"age": [20, 30, 60]}, ["no", "no", "yes"])
    >>> print(sw.export_text(tree).partition("* is a leaf")[0].rstrip())
                  rows   yes  count  predicts
    all              3   33%      1  no
    ├─ age <= 45     2    0%      0  no        *
    └─ age > 45      1  100%      1  yes       *
    """
    fitted = tree_of(with_names(model_of(model), feature_names, class_names), tree)
    return "\n".join(
        [*title_lines(title), _tree_text(fitted, max_depth, max_leaves, max_levels, node_numbers)]
    )


def _tree_text(
    fitted: Model, max_depth: int | None, max_leaves: int | None, max_levels: int | None, node_numbers: bool
) -> str:
    tree = fitted.tree
    unfolded = shown_splits(tree, max_depth, max_leaves)
    nodes, labels, stems = zip(
        *islice(_outline(fitted, unfolded, max_levels), max_leaves and 3 * max_leaves), strict=True
    )
    shown = np.array(nodes)

    columns = []
    weights = number_texts(fitted.training_statistics()[0][shown])
    if tree.shares_missing or not fitted.counts_rows:  # a shared row counts in part
        columns.append(right([size_noun(fitted), *weights]))
    else:
        columns.append(right(["rows", *(f"{rows:,}" for rows in tree.n_node_samples[shown])]))
        columns += [right([weight_noun(fitted), *weights])] * (is_weighted(fitted) or has_exposure(fitted))
    if event := event_rates(fitted):
        columns += _event_columns(fitted, event, shown)
    else:
        for output in range(len(fitted.targets)):
            columns += _prediction_columns(fitted, output, shown)
    leaves = tree.sum_upward(tree.is_leaf.astype(np.int64)).tolist()
    is_decided = tree.is_decided
    marks = [
        significance_text(fitted, n)
        if unfolded[n]
        else f"* {SET_BY_HAND}"
        if is_decided[n]
        else "*"
        if leaves[n] == 1
        else f"+ {counted(leaves[n], 'leaf')}"
        for n in nodes
    ]
    left_out = (
        int(tree.child_count[0]) - int(np.count_nonzero(tree.parent[shown[1:]] == 0)) if unfolded[0] else 0
    )
    rest = [f"and {left_out:,} more of the root's branches"] * (left_out > 0)
    numbers = ["node", *map(str, nodes)] if node_numbers else None
    lines = labelled_lines(numbers, ["", *labels], [*columns, ["", *marks]], ["", *stems])
    return "\n".join([*lines, *rest, "", *_notes(fitted, event)]) + "\n"


def labelled_lines(
    numbers: list[str] | None, labels: list[str], columns: list[list[str]], stems: list[str] | None = None
) -> list[str]:
    """Return a table's lines. A label too long for its column has a line to itself, above its figures.

    Its stem, if there is one, then takes its place beside them.
    """
    starts = [f"{number}  " for number in right(numbers)] if numbers else [""] * len(labels)
    are_long = [cell_len(label) > WIDEST_COLUMN for label in labels]
    cells = [
        stem[:WIDEST_COLUMN] if is_long else label
        for label, stem, is_long in zip(labels, stems or [""] * len(labels), are_long, strict=True)
    ]
    lines = []
    for start, label, is_long, line in zip(
        starts, labels, are_long, side_by_side(left(cells), *columns), strict=True
    ):
        lines += [start + label, " " * len(start) + line] if is_long else [start + line]
    return lines


def shown_splits(tree: Tree, max_depth: int | None, max_leaves: int | None) -> Mask:
    """Return a mask of the most useful splits. The root's is shown however many branches it has."""
    unfolded = ~tree.is_leaf
    if max_leaves is not None and max_leaves < tree.n_leaves:
        unfolded = tree.best_first(tree.gains(), max(max_leaves, int(tree.child_count[0]) * (max_leaves > 1)))
    if max_depth is not None and max_depth < tree.max_depth:
        unfolded[tree.depths[max(max_depth, 0)].start :] = False
    return unfolded


def conditions_at(model: Model, node: int, max_levels: int | None) -> list[str]:
    """Return the text of the condition on each of a node's branches."""
    return [condition.text(max_levels) for condition in branches_at(model, node, max_levels)]


def branches_at(model: Model, node: int, max_levels: int | None) -> list[Condition]:
    """Return the condition on each of a node's branches."""
    tree = model.tree
    feature = int(model.tree.feature[node])
    # A split that was made by hand has no surrogates, and its own branch for missing values.
    stands_alone = tree.surrogates is None or (model.is_edited and not tree.surrogates.count[node])
    has_catch_all = not tree.stops and stands_alone
    catch_all = int(tree.heaviest_branch[node]) if has_catch_all else None
    column = model.schema.columns[feature]
    rows = model.category_rows.get(feature)
    return split_conditions(tree, node, column, max_levels, catch_all, stands_alone, rows)


def _outline(model: Model, unfolded: Mask, max_levels: int | None) -> Iterator[tuple[int, str, str]]:
    """Yield each shown node, its indented condition and the stems that run on below that, depth first."""
    tree = model.tree
    stack = [(0, 0, "all", "")]
    while stack:
        node, depth, label, indent = stack.pop()
        yield node, label, indent + "│" * bool(unfolded[node])
        if not unfolded[node]:
            continue
        conditions = conditions_at(model, node, max_levels)
        children = tree.children(node)
        for child, condition in reversed(list(zip(children, conditions, strict=True))):
            twig, stem = ("└─ ", "   ") if child == children[-1] else ("├─ ", "│  ")
            if depth >= _DEEPEST_INDENT:
                twig, stem = f"[depth {depth + 1}] ", ""
            stack.append((child, depth + 1, indent + twig + condition, indent + stem))


def _event_columns(model: Model, event: EventRates, nodes: Integers) -> list[list[str]]:
    rates = event.texts(event.rates[nodes])
    probabilities = event.texts(event.probabilities[nodes])
    counts = count_texts(event.counts[nodes], event.totals[nodes])
    labels = [printable(str(label)) for label in model.node_predictions[nodes]]
    return [
        right([event.name, *rates]),
        right(["count", *counts]),
        *[right(["probability", *probabilities])] * bool(event.adjustment),
        left(["predicts", *labels]),
    ]


def _prediction_columns(model: Model, output: int, nodes: Integers) -> list[list[str]]:
    target = model.targets[output]
    values = model.tree.value[nodes, output]
    title = printable(target.name or ("prediction" if len(model.targets) == 1 else f"target {output}"))
    if target.classes is None:
        if has_exposure(model):
            title = "rate" if len(model.targets) == 1 else f"{title} rate"
        return [right([title, *number_texts(values[:, 0])])]
    labels = [printable(str(label)) for label in target.classes]
    chosen = model.node_classes[nodes, output]
    shares = [(label, values[:, code]) for code, label in enumerate(labels)]
    if len(labels) > _MOST_CLASSES_SHOWN:
        shares = [("share", values[np.arange(len(values)), chosen])]
    columns = [right([label, *map(percent_text, column)]) for label, column in shares]
    return [left([title, *(labels[code] for code in chosen)]), *columns]


def _notes(model: Model, event: EventRates | None) -> Iterator[str]:
    yield f"* is a leaf. {unseen_note(model)}"
    if has_exposure(model):
        names = " or ".join(printable(target.name) for target in model.targets if target.name)
        yield f"A rate is {names or 'the target'}{per_unit(model)}."
    if event and event.adjustment:
        yield f"The model's probability is the training rows' rate of {event.name}, {event.adjustment}."
    elif is_smoothed(model):
        what = "Shares" if model.is_classifier else "Values"
        yield f"{what} are the model's estimates: the rows' own figures, smoothed."
    yield from decision_notes(model)
    yield from significance_notes(model)
