"""Joins subtrees under a tree's leaves, and recomputes a tree's nodes for another target."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from splitwood.arrays import Array, Floats, Integers
from splitwood.data.training_set import TrainingSet
from splitwood.model.splits import Splits, Surrogates, spans
from splitwood.model.tree import Tree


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
    fields |= {
        name: joined(name) for name in ("n_node_samples", "weighted_n_node_samples", "impurity", "observed")
    }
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
