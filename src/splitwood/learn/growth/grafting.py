"""Takes trees apart, joins them, and recomputes their nodes for other rows or another target."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from splitwood.arrays import Array, Floats, Integers
from splitwood.data.training_set import TrainingSet
from splitwood.learn.growth.binned import tree_from_core
from splitwood.model.splits import Splits, Surrogates, spans
from splitwood.model.tree import Tree

_STATISTICS = "n_node_samples", "weighted_n_node_samples", "impurity", "observed"


def graft(top: Tree, subtrees: Sequence[Tree]) -> Tree:
    """Return `top` with a subtree in place of each leaf.

    The counts, class shares and Gini impurities of the top's nodes are recomputed from the subtrees.
    """
    trees = [top, *subtrees]
    starts = np.cumsum([0, *(tree.node_count for tree in trees)])
    first_child = np.concatenate(
        [tree.first_child + start for tree, start in zip(trees, starts, strict=False)]
    )
    splits, roots = Splits.join(trees), np.arange(starts[-1])
    roots[np.flatnonzero(top.is_leaf)] = starts[1:-1]
    depths = [roots[:1]]
    while len(children := spans(first_child[depths[-1]], splits.child_count[depths[-1]])):
        depths.append(roots[children])
    order = np.concatenate(depths)

    def joined(name: str) -> Array:
        own = np.concatenate([getattr(tree, name) for tree in subtrees])
        return np.concatenate([np.zeros_like(own, shape=(top.node_count, *own.shape[1:])), own])[order]

    fields: dict[str, Any] = splits.take(order).split_fields()
    fields |= {name: joined(name) for name in _STATISTICS}
    surrogates = top.surrogates and Surrogates.join(
        [tree.surrogates for tree in trees if tree.surrogates]
    ).take(order)
    tree = Tree(**fields, value=fields["observed"], surrogates=surrogates)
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
    depths = [np.array([node])]
    while len(children := spans(tree.first_child[depths[-1]], tree.child_count[depths[-1]])):
        depths.append(children)
    nodes = np.concatenate(depths)
    fields: dict[str, Any] = tree.take(nodes).split_fields() | {
        name: getattr(tree, name)[nodes] for name in (*_STATISTICS, "value")
    }
    return replace(tree, **fields, surrogates=tree.surrogates and tree.surrogates.take(nodes)), nodes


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
