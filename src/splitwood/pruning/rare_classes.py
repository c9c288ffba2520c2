"""Keeps a rare class that a few conditions mark, such as a flag.

Gini splits on the common classes first, which scatters the rare one's rows until each cluster is too small to
survive pruning. So those conditions go to the top of the tree, and the other rows grow their own beneath.
"""

import math
from dataclasses import replace

import numpy as np

from splitwood import progress
from splitwood.arrays import Floats, Integers, Mask
from splitwood.growth.grafting import graft
from splitwood.growth.grower import grow
from splitwood.growth.recipe import Recipe
from splitwood.growth.training import TrainingSet
from splitwood.model.tree import Tree
from splitwood.pruning.cost_complexity import prune_at

RARE = 0.05
_NEARLY_PURE, _FEWEST_ROWS = 0.75, 3
# In nats, beyond what the search for the node could have found by chance.
_MARGIN = 5
# A class is lost if the tree predicts less than this share of it, and the conditions add at least the second.
_MOST_FOUND, _LEAST_ADDED = 0.8, 0.2
_MOST_CONDITIONS = 8


def marked_nodes(tree: Tree, data: TrainingSet) -> Mask:
    """The nodes where a rare class is nearly pure, beyond any chance."""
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
    """For each node, the log of how many paths as long as its own the search could have taken."""
    by_split = np.full(tree.node_count, math.log(tree.n_node_samples[0] * len(data.columns)))
    owners = np.repeat(np.arange(tree.node_count), tree.key_count)
    first, all_keys = np.bincount(owners, tree.key_branches == 0, tree.node_count), tree.key_count
    listed = np.minimum(first, all_keys - first)
    by_split += listed * (1 + np.log(np.maximum(all_keys, 1) / np.maximum(listed, 1)))
    choices = np.zeros(tree.node_count)
    for nodes in tree.depths[1:]:
        choices[nodes] = (choices + by_split)[tree.parent[nodes]]
    return choices


def with_rare_classes(tree: Tree, data: TrainingSet, recipe: Recipe, alpha: float) -> Tree:
    """This tree, pruned at `alpha`, or if it has lost a marked class then one that keeps it."""
    found = _shares_found(tree, tree.is_leaf)
    (lost,) = np.nonzero((tree.observed[0, 0] > 0) & (tree.observed[0, 0] < RARE) & (found < _MOST_FOUND))
    if not len(lost):
        return tree
    recipe = recipe.in_rows(data.row_count)
    with progress.unreported():
        top = _grow_for(lost, data, recipe)
    is_marked = marked_nodes(top, data)
    is_marked &= top.with_ancestors(~is_marked)[top.parent]
    is_gained = np.r_[False, _shares_found(top, is_marked)[1:] >= found[lost] + _LEAST_ADDED]
    is_marked &= is_gained[top.observed[:, 0].argmax(axis=1)]
    if not is_marked.any():
        return tree
    top = top.keeping(top.sum_upward(is_marked.astype(np.int64)) > is_marked)
    leaves, total, subtrees = data.find_leaves(top, data.rows), data.weight_of(data.rows), []
    for leaf in np.flatnonzero(top.is_leaf):
        rows = data.rows[leaves == leaf]
        with progress.unreported():
            subtree = grow(data, recipe, rows, min_loss=alpha * total)
        subtrees.append(prune_at(subtree, alpha * total / data.weight_of(rows)))
    return graft(top, subtrees)


def _shares_found(tree: Tree, nodes: Mask) -> Floats:
    """Of each class, the share that lies in those of the `nodes` where it is the commonest."""
    shares, weights = tree.observed[:, 0], tree.weighted_n_node_samples
    found = np.bincount(
        shares[nodes].argmax(axis=1), shares[nodes].max(axis=1) * weights[nodes], shares.shape[1]
    )
    return found / np.maximum(shares[0] * weights[0], 1e-300)


def _grow_for(lost: Integers, data: TrainingSet, recipe: Recipe) -> Tree:
    """A tree whose classes are 1, 2 and so on for the `lost` ones, and 0 for all others."""
    codes = np.zeros(data.classes)
    codes[lost] = 1 + np.arange(len(lost))
    merged = replace(data, targets=codes[data.targets.astype(np.intp)], classes=1 + len(lost))
    by_chance = math.log2(data.row_count * len(data.columns)) / data.row_count  # in bits, as entropy is
    depth = min(2 + len(lost), _MOST_CONDITIONS)
    return grow(
        merged,
        replace(recipe, criterion="entropy", max_depth=depth, min_impurity_decrease=by_chance),
        data.rows,
    )
