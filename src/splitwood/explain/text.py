"""A tree as indented text."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from splitwood.arrays import Integers, Mask
from splitwood.explain.conditions import branch_conditions
from splitwood.explain.layout import left, number_texts, percent_text, right, side_by_side
from splitwood.model.fitted import Model, model_of
from splitwood.wording import counted, printable

_MOST_CLASSES_SHOWN = 5
# Past this, lines give their depth as a number, or a deep tree's text would grow with its depth squared.
_DEEPEST_INDENT = 40


def export_text(
    model: Any, *, max_depth: int | None = None, max_leaves: int | None = None, max_levels: int | None = 6
) -> str:
    """The tree, one node a line, with its training rows and what it predicts.

    `max_depth` and `max_leaves` fold away the deepest or the least useful splits. `max_levels` shortens
    long lists of levels; None prints them whole.
    """
    fitted = model_of(model)
    tree = fitted.tree_
    unfolded = ~tree.is_leaf if max_leaves is None else tree.best_first(tree.gains(), max_leaves)
    if max_depth is not None and max_depth < tree.max_depth:
        unfolded[tree.depths[max(max_depth, 0)].start :] = False
    nodes, labels = zip(*_outline(fitted, unfolded, max_levels), strict=True)
    shown = np.array(nodes)

    columns = [left(["", *labels]), right(["rows", *(f"{rows:,}" for rows in tree.n_node_samples[shown])])]
    if (tree.weighted_n_node_samples != tree.n_node_samples).any():
        columns.append(right(["weight", *number_texts(tree.weighted_n_node_samples[shown])]))
    for output in range(len(fitted.targets)):
        columns += _prediction_columns(fitted, output, shown)
    leaves = tree.sum_upward(tree.is_leaf.astype(np.int64)).tolist()
    marks = [
        "" if unfolded[n] else "*" if leaves[n] == 1 else f"+ {counted(leaves[n], 'leaf')}" for n in nodes
    ]
    return "\n".join([*side_by_side(*columns, ["", *marks]), "", *_notes(fitted)]) + "\n"


def _outline(model: Model, unfolded: Mask, max_levels: int | None) -> Iterator[tuple[int, str]]:
    """Each shown node and its indented condition, depth first."""
    tree = model.tree_
    stack = [(0, 0, "all", "")]
    while stack:
        node, depth, label, indent = stack.pop()
        yield node, label
        if not unfolded[node]:
            continue
        conditions = branch_conditions(tree, node, model.schema.columns[tree.feature[node]], max_levels)
        children = tree.children(node)
        for child, condition in reversed(list(zip(children, conditions, strict=True))):
            twig, stem = ("└─ ", "   ") if child == children[-1] else ("├─ ", "│  ")
            if depth >= _DEEPEST_INDENT:
                twig, stem = f"[depth {depth + 1}] ", ""
            stack.append((child, depth + 1, indent + twig + condition, indent + stem))


def _prediction_columns(model: Model, output: int, nodes: Integers) -> list[list[str]]:
    target, values = model.targets[output], model.tree_.value[nodes, output]
    title = printable(target.name or ("prediction" if len(model.targets) == 1 else f"target {output}"))
    if target.classes is None:
        return [right([title, *number_texts(values[:, 0])])]
    labels = [printable(str(label)) for label in target.classes]
    shares = [(label, values[:, code]) for code, label in enumerate(labels)]
    if len(labels) > _MOST_CLASSES_SHOWN:
        shares = [("share", values.max(axis=1))]
    columns = [right([label, *map(percent_text, column)]) for label, column in shares]
    return [left([title, *(labels[code] for code in values.argmax(axis=1))]), *columns]


def _notes(model: Model) -> Iterator[str]:
    tree = model.tree_
    heavier = "rows" if (tree.weighted_n_node_samples == tree.n_node_samples).all() else "weight"
    yield f"* is a leaf. A gap or a level that a split doesn't name follows the branch with more {heavier}."
    if not np.allclose(tree.value, tree.observed, rtol=1e-12, atol=0):
        what = "Shares" if model.is_classifier else "Values"
        yield f"{what} are the model's estimates: the rows' own figures, smoothed."
