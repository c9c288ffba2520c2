"""Keeps a rare class from being pruned away when a few conditions, such as one flag, pick out its rows.

Gini splits on the common classes first, which scatters the rare one's rows until each cluster is too small to
survive pruning. So those conditions go to the top of the tree, and the other rows grow their own beneath.
"""

import math
from dataclasses import replace

import numpy as np

from splitwood import progress
from splitwood.arrays import Floats, Integers, Mask
from splitwood.data.training_set import TrainingSet
from splitwood.learn.growth.grafting import graft
from splitwood.learn.growth.grower import grow
from splitwood.learn.growth.params import TreeParams
from splitwood.learn.growth.predictions import find_leaves
from splitwood.learn.pruning.cost_complexity import prune_at
from splitwood.model.tree import Tree

RARE = 0.05
_NEARLY_PURE, _FEWEST_ROWS = 0.75, 3
# The log-likelihood ratio that a node needs beyond what the search could have found by chance.
_MARGIN = 5
# The conditions go to the top if they find this much more of a class, or as much in fewer leaves.
_LEAST_ADDED = 0.05
_MOST_CONDITIONS = 5


def pure_rare_class_nodes(tree: Tree, data: TrainingSet) -> Mask:
    """Return the nodes in which a rare class is nearly pure, far beyond what chance would give."""
    shares = tree.observed[:, 0]
    usual, own = shares[0][shares.argmax(axis=1)], shares.max(axis=1)
    rows = tree.n_node_samples / data.rows_per_copy
    is_marked = (usual < RARE) & (own >= _NEARLY_PURE) & (rows >= _FEWEST_ROWS)
    if not is_marked.any():
        return is_marked
    with np.errstate(divide="ignore", invalid="ignore"):
        divergence = own * np.log(own / usual) + np.nan_to_num((1 - own) * np.log((1 - own) / (1 - usual)))
    return is_marked & (rows * divergence > _log_choices(tree, data) + _MARGIN)


def _log_choices(tree: Tree, data: TrainingSet) -> Floats:
    """Return for each node the log of the number of paths of its length that the search could have taken."""
    by_split = np.full(tree.node_count, math.log(tree.n_node_samples[0] * len(data.columns)))
    owners = np.repeat(np.arange(tree.node_count), tree.key_count)
    first, all_keys = np.bincount(owners, tree.key_branches == 0, tree.node_count), tree.key_count
    listed = np.minimum(first, all_keys - first)
    by_split += listed * (1 + np.log(np.maximum(all_keys, 1) / np.maximum(listed, 1)))
    choices = np.zeros(tree.node_count)
    for nodes in tree.depths[1:]:
        choices[nodes] = (choices + by_split)[tree.parent[nodes]]
    return choices


def with_rare_classes(tree: Tree, data: TrainingSet, params: TreeParams, alpha: float) -> Tree:
    """Return `tree`, which was pruned at `alpha`, or if it lost a marked class a new tree that keeps it."""
    if (top := find_rare_class_conditions(tree, data, params)) is None:
        return tree
    params = params.in_rows(data.row_count)
    leaves, total, subtrees = find_leaves(data, top, data.rows), data.weight_of(data.rows), []
    for leaf in np.flatnonzero(top.is_leaf):
        rows = data.rows[leaves == leaf]
        with progress.unreported():
            subtree = grow(data, params, rows, min_loss=alpha * total)
        subtrees.append(prune_at(subtree, alpha * total / data.weight_of(rows)))
    return graft(top, subtrees)


def find_rare_class_conditions(tree: Tree, data: TrainingSet, params: TreeParams) -> Tree | None:
    """Return a shallow tree that marks the rare classes which `tree` lost, or None if there is none."""
    found, leaves_used = _shares_found(tree, tree.is_leaf)
    is_kept = (found > 1 - _LEAST_ADDED) & (leaves_used == 1)
    (lost,) = np.nonzero((tree.observed[0, 0] > 0) & (tree.observed[0, 0] < RARE) & ~is_kept)
    if not len(lost) or params.min_leaf_weight_share:  # balancing the classes would evade that limit
        return None
    with progress.unreported():
        top = _grow_for(lost, tree.observed[0, 0], data, params.in_rows(data.row_count))
    is_marked = pure_rare_class_nodes(top, data)
    is_marked &= top.with_ancestors(~is_marked)[top.parent]
    marked, nodes_used = (by_class[1:] for by_class in _shares_found(top, is_marked))
    added = marked - found[lost]
    is_gained = (added >= _LEAST_ADDED) | ((added >= 0) & (nodes_used < leaves_used[lost]))
    is_marked &= np.r_[False, is_gained][top.observed[:, 0].argmax(axis=1)]
    if not is_marked.any():
        return None
    return top.pruned_to(top.sum_upward(is_marked.astype(np.int64)) > is_marked)


def _shares_found(tree: Tree, nodes: Mask) -> tuple[Floats, Integers]:
    """Return each class's share that lies in those `nodes` where it is commonest, and their count."""
    shares, weights = tree.observed[:, 0], tree.weighted_n_node_samples
    commonest, classes = shares[nodes].argmax(axis=1), shares.shape[1]
    found = np.bincount(commonest, shares[nodes].max(axis=1) * weights[nodes], classes)
    return (found / np.maximum(shares[0] * weights[0], 1e-300)).round(9), np.bincount(
        commonest, minlength=classes
    )


def _grow_for(lost: Integers, shares: Floats, data: TrainingSet, params: TreeParams) -> Tree:
    """Grow a shallow tree whose classes are 1, 2 and so on for the `lost` ones, and 0 for all others.

    The classes are balanced while it grows, so that isolating a class has the highest Gini gain.
    """
    codes = np.zeros(data.classes, dtype=np.intp)
    codes[lost] = 1 + np.arange(len(lost))
    labels, sizes = codes[data.targets[:, 0].astype(np.intp)], np.bincount(codes, shares)
    factors = 1 / (len(sizes) * np.where(sizes > 0, sizes, 1))
    merged = replace(data, targets=labels[:, None].astype(float), classes=len(sizes))
    balanced = merged.reweighted(factors[labels] * (1 if data.weights is None else data.weights))
    tree = grow(balanced, replace(params, max_depth=min(2 + len(lost), _MOST_CONDITIONS)), data.rows)
    totals = tree.observed * tree.weighted_n_node_samples[:, None, None] / factors
    weights = totals.sum(axis=(1, 2))
    return replace(tree, observed=totals / weights[:, None, None], weighted_n_node_samples=weights)
