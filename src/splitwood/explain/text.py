"""A tree as indented text."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from splitwood.arrays import Integers, Mask
from splitwood.explain.conditions import branch_conditions
from splitwood.explain.layout import left, number_texts, percent_text, right, side_by_side
from splitwood.model.fitted import Model
from splitwood.model.selecting import tree_of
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
) -> str:
    """Return the tree as text, one node a line, with its training rows and what it predicts.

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

    Returns
    -------
    str
        The tree, and notes on how to read it.

    Examples
    --------
    >>> import splitwood as sw
    >>> tree = sw.DecisionTreeClassifier(prune=None).fit({"age": [20, 30, 60]}, ["no", "no", "yes"])
    >>> print(sw.export_text(tree).partition("* is a leaf")[0].rstrip())
                  rows  prediction    no   yes
    all              3  no           67%   33%
    ├─ age <= 45     2  no          100%    0%  *
    └─ age > 45      1  yes           0%  100%  *
    """
    return _tree_text(tree_of(model, tree), max_depth, max_leaves, max_levels, node_numbers)


def _tree_text(
    fitted: Model, max_depth: int | None, max_leaves: int | None, max_levels: int | None, node_numbers: bool
) -> str:
    tree = fitted.tree_
    unfolded = shown_splits(tree, max_depth, max_leaves)
    nodes, labels = zip(
        *islice(_outline(fitted, unfolded, max_levels), max_leaves and 3 * max_leaves), strict=True
    )
    shown = np.array(nodes)

    columns = [right(["node", *map(str, nodes)])] * node_numbers + [left(["", *labels])]
    weights = number_texts(tree.weighted_n_node_samples[shown])
    if tree.shares_missing:  # a shared row counts in part
        columns.append(right(["rows", *weights]))
    else:
        columns.append(right(["rows", *(f"{rows:,}" for rows in tree.n_node_samples[shown])]))
        columns += [right(["weight", *weights])] * _is_weighted(tree)
    for output in range(len(fitted.targets)):
        columns += _prediction_columns(fitted, output, shown)
    leaves = tree.sum_upward(tree.is_leaf.astype(np.int64)).tolist()
    marks = [
        "" if unfolded[n] else "*" if leaves[n] == 1 else f"+ {counted(leaves[n], 'leaf')}" for n in nodes
    ]
    left_out = (
        int(tree.child_count[0]) - int(np.count_nonzero(tree.parent[shown[1:]] == 0)) if unfolded[0] else 0
    )
    rest = [f"and {left_out:,} more of the root's branches"] * (left_out > 0)
    return "\n".join([*side_by_side(*columns, ["", *marks]), *rest, "", *_notes(fitted)]) + "\n"


def shown_splits(tree: Tree, max_depth: int | None, max_leaves: int | None) -> Mask:
    """Return a mask of the most useful splits. The root's is shown however many branches it has."""
    unfolded = ~tree.is_leaf
    if max_leaves is not None and max_leaves < tree.n_leaves:
        unfolded = tree.best_first(tree.gains(), max(max_leaves, int(tree.child_count[0]) * (max_leaves > 1)))
    if max_depth is not None and max_depth < tree.max_depth:
        unfolded[tree.depths[max(max_depth, 0)].start :] = False
    return unfolded


def conditions_at(model: Model, node: int, max_levels: int | None) -> list[str]:
    """Return the condition on each of a node's branches."""
    tree, column = model.tree_, model.schema.columns[model.tree_.feature[node]]
    has_catch_all = not tree.stops and tree.surrogates is None
    catch_all = int(tree.heaviest_branch[node]) if has_catch_all else None
    return branch_conditions(tree, node, column, max_levels, catch_all, names_missing=tree.surrogates is None)


def _is_weighted(tree: Tree) -> bool:
    return bool((tree.weighted_n_node_samples != tree.n_node_samples).any())


def _outline(model: Model, unfolded: Mask, max_levels: int | None) -> Iterator[tuple[int, str]]:
    """Yield each shown node and its indented condition, depth first."""
    tree = model.tree_
    stack = [(0, 0, "all", "")]
    while stack:
        node, depth, label, indent = stack.pop()
        yield node, label
        if not unfolded[node]:
            continue
        conditions = conditions_at(model, node, max_levels)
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
    chosen = model.choose(model.tree_.value[nodes])[:, output]
    shares = [(label, values[:, code]) for code, label in enumerate(labels)]
    if len(labels) > _MOST_CLASSES_SHOWN:
        shares = [("share", values[np.arange(len(values)), chosen])]
    columns = [right([label, *map(percent_text, column)]) for label, column in shares]
    return [left([title, *(labels[code] for code in chosen)]), *columns]


def _notes(model: Model) -> Iterator[str]:
    tree = model.tree_
    heaviest = (
        f"the branch with {'most' if tree.child_count.max() > 2 else 'more'} "
        f"{'weight' if _is_weighted(tree) else 'rows'}"
    )
    if tree.shares_missing:
        rule = "A missing value is shared among a split's branches, and an unlisted category stops there."
    else:
        ending = (
            "stops there"
            if tree.stops
            else f"follows {'its surrogates, then ' * bool(tree.surrogates)}{heaviest}"
        )
        rule = f"A missing value or a category that a split doesn't name {ending}."
    yield f"* is a leaf. {rule}"
    if (threshold := model.decision.threshold) is not None:
        event = printable(str(model.classes_[model.decision.positive]))
        yield f"It predicts {event} from a share of {threshold:g}."
    elif model.decision.costs is not None:
        yield "It predicts the class with the least expected cost."
    if not np.allclose(tree.value, tree.observed, rtol=1e-12, atol=0):
        what = "Shares" if model.is_classifier else "Values"
        yield f"{what} are the model's estimates: the rows' own figures, smoothed."
