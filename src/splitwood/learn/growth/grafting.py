"""Takes trees apart, joins them, and recomputes their nodes for other rows or another target."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from splitwood.arrays import Floats, Integers
from splitwood.data.training_set import TrainingSet
from splitwood.learn.growth.binned import tree_from_core
from splitwood.model.splits import Splits, Surrogates, spans
from splitwood.model.tree import Tree

_STATISTICS = "n_node_samples", "weighted_n_node_samples", "impurity", "observed"


def level_order(
    first_child: Integers, child_count: Integers, replacements: Integers, root: int = 0
) -> Integers:
    """List the nodes beneath `root` in level order, with each one's replacement in its place.

    A replacement of -1 leaves the node out.
    """
    depths = [replacements[[root]]]
    while len(children := replacements[spans(first_child[depths[-1]], child_count[depths[-1]])]):
        depths.append(children[children >= 0])
    return np.concatenate(depths)


def take_nodes(trees: Sequence[Tree], order: Integers) -> Tree:
    """Return the tree that has these nodes, which are numbered through all the `trees` in turn."""
    is_one = len(trees) == 1  # which is then not copied whole
    fields: dict[str, Any] = (trees[0] if is_one else Splits.join(trees)).take(order).split_fields()
    for name in (*_STATISTICS, "value"):
        arrays = [getattr(tree, name) for tree in trees]
        fields[name] = (arrays[0] if is_one else np.concatenate(arrays))[order]
    surrogates = None
    if any(tree.surrogates for tree in trees):
        by_tree = [tree.surrogates or Surrogates.none(tree.node_count) for tree in trees]
        surrogates = Surrogates.join(by_tree).take(order)
    return Tree(**fields, surrogates=surrogates, stops=trees[0].stops)


def grafted_order(top: Tree, nodes: Integers, subtrees: Sequence[Tree]) -> Integers:
    """Return the order for `take_nodes([top, *subtrees])` that puts a subtree in each of the `nodes`."""
    trees = [top, *subtrees]
    starts = np.cumsum([0, *(tree.node_count for tree in trees)])
    first_child = np.concatenate(
        [tree.first_child + start for tree, start in zip(trees, starts, strict=False)]
    )
    replacements = np.arange(starts[-1])
    replacements[nodes] = starts[1:-1]
    return level_order(first_child, np.concatenate([tree.child_count for tree in trees]), replacements)


def graft(top: Tree, subtrees: Sequence[Tree]) -> Tree:
    """Return `top` with a subtree in place of each leaf.

    The counts, class shares and Gini impurities of the top's nodes are recomputed from the subtrees.
    """
    order = grafted_order(top, np.flatnonzero(top.is_leaf), subtrees)
    blank = np.zeros((top.node_count, *subtrees[0].observed.shape[1:]))
    tree = take_nodes([replace(top, observed=blank, value=blank), *subtrees], order)
    tree = replace(tree, value=tree.observed)
    for node in np.flatnonzero(order < top.node_count)[::-1]:
        children, weights = np.array(tree.children(node)), tree.weighted_n_node_samples
        tree.n_node_samples[node], weights[node] = (
            tree.n_node_samples[children].sum(),
            weights[children].sum(),
        )
        tree.observed[node] = np.average(tree.observed[children], axis=0, weights=weights[children])
        tree.impurity[node] = 1 - (tree.observed[node] ** 2).sum()
    return tree


def subtree_at(tree: Tree, node: int) -> tuple[Tree, Integers]:
    """Return the tree beneath a node, and the numbers that its nodes have in the whole tree."""
    nodes = level_order(tree.first_child, tree.child_count, np.arange(tree.node_count), node)
    return take_nodes([tree], nodes), nodes


def tree_of_rows(splits: Splits, data: TrainingSet, rows_at: Sequence[Integers], criterion: str) -> Tree:
    """Return the tree that has these splits, and the statistics of the rows that are given for each node."""
    by_node = (data.summarise(rows, criterion) for rows in rows_at)
    counts, weights, losses, values = map(np.concatenate, zip(*by_node, strict=True))
    statistics = {"n_node_samples": counts, "weighted_n_node_samples": weights, "impurity": losses / weights}
    return tree_from_core(splits.split_fields() | statistics | {"value": values}, data)


def with_means_of(y: Floats, tree: Tree, data: TrainingSet, leaves: Integers) -> Tree:
    """Return the tree with each node's mean and variance of `y` as its value and impurity.

    `y` and `leaves` have an entry for each row of positive weight.
    """
    weights, totals = (
        1 if data.weights is None else data.with_positive_weight(data.weights),
        tree.weighted_n_node_samples,
    )
    labels = leaves.astype(np.float64)
    means = tree.sum_upward(data.comm.totals(labels, weights * y, tree.node_count)) / totals
    within = data.comm.totals(labels, weights * (y - means[leaves]) ** 2, tree.node_count)
    between = np.bincount(tree.parent, totals * (means - means[tree.parent]) ** 2, tree.node_count)
    observed = means[:, None, None]
    return replace(
        tree, observed=observed, value=observed, impurity=tree.sum_upward(within + between) / totals
    )
