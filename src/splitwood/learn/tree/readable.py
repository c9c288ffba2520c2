"""CART with size="readable": the best tree that fits on a page. docs/readable.md describes it."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from splitwood import progress
from splitwood.arrays import Integers
from splitwood.data.folds import make_folds
from splitwood.data.training_set import TrainingSet
from splitwood.learn.growth.grafting import graft
from splitwood.learn.growth.grower import grow
from splitwood.learn.growth.lookahead import Lookahead
from splitwood.learn.growth.params import TreeParams
from splitwood.learn.growth.predictions import find_leaves
from splitwood.learn.pruning.cost_complexity import prune_at
from splitwood.learn.pruning.cross_validation import PruningChoice, choose_pruning
from splitwood.learn.pruning.leaf_penalty import cheapest
from splitwood.learn.pruning.rare_classes import find_rare_class_conditions
from splitwood.learn.simplifying.splits import simplified
from splitwood.model.tree import Tree

_USUAL_LEAVES = 16
# A tree may be this much deeper than an even one with as many leaves. That bounds the length of a rule.
_SPARE_DEPTH = 4
_FEWEST_LEAF_ROWS, _AMPLE_LEAF_ROWS = 5, 100
# Correcting one stray row gains 2 in Gini, however little noise a tree has left.
_LEAST_CLASS_GAIN = 3
# The search of a wider table gets only the columns that a tree with so many times the leaves tests.
_MOST_COLUMNS, _LARGER = 100, 8
_FOLDS, _ROWS_HELD_OUT = 5, 50_000
# Keeping a rare class may cost this share of the root's impurity.
_FOR_RARE_CLASSES = 0.01


def grow_readable(
    data: TrainingSet, given: TreeParams, cv: Any, has_leaf_size: bool
) -> tuple[Tree, PruningChoice]:
    """Return the tree and its sizing. The caller applies shrinkage.

    Greedy trees are enough to validate the price of a leaf, so the costlier search runs only once.
    `has_leaf_size` says that the user chose the fewest rows of a leaf.
    """
    leaves = given.max_leaves or max(_USUAL_LEAVES, 2 * data.classes)
    depth = given.max_depth or math.ceil(math.log2(leaves)) + _SPARE_DEPTH
    params = given = replace(given, max_leaves=leaves, max_depth=depth).in_rows(data.row_count)
    with progress.unreported():
        trial = grow(data, given, data.rows)
    if not has_leaf_size:
        params = replace(given, min_leaf_rows=max(given.min_leaf_rows, _fewest_leaf_rows(trial, data)))
    folds = make_folds(data, cv, params.seed, _FOLDS, _ROWS_HELD_OUT)
    choice = choose_pruning(data, params, folds, usual_alpha=_chance_gain(trial, data, params))
    with progress.step(len(folds.masks), len(folds.masks) + 1), progress.unreported():
        tree = _best_tree(data, params, data.rows, choice.alpha)
        if (with_rare := _with_rare_classes(tree, data, given, params, choice.alpha)) is not None:
            return prune_at(simplified(with_rare, data, params), 0), choice
        # A threshold that moves within its bin can leave a split below it with little to gain.
        return prune_at(simplified(tree, data, params), choice.alpha), choice


def _fewest_leaf_rows(trial: Tree, data: TrainingSet) -> int:
    """Return the square root of the rows that a greedy tree gets wrong, within bounds.

    It grows with the noise, since a small leaf of a noiseless table is no accident.
    """
    if data.classes:
        wrong = trial.errors()[trial.is_leaf].sum() / trial.weighted_n_node_samples[0]
    else:  # half of the unexplained share, as a coin gets half of two classes wrong
        wrong = trial.total_loss() / (2 * trial.impurity[0] or 1)
    cases = max(data.effective_rows, data.row_count) / data.rows_per_copy
    fewest = min(np.clip(math.sqrt(wrong * cases), _FEWEST_LEAF_ROWS, _AMPLE_LEAF_ROWS), cases // 10)
    return max(round(fewest * data.row_count / cases), 1)


def _chance_gain(trial: Tree, data: TrainingSet, params: TreeParams) -> float:
    """Return what the best of all the splits would gain by chance (Foster and George, 1994)."""
    # A gain in entropy is a log-likelihood ratio in bits, so its noise is the same in any table.
    noise = 1 / (2 * math.log(2)) if params.criterion == "entropy" else trial.total_loss()
    gain = 2 * math.log(max(data.independent_rows * len(data.usable), 1)) * noise
    return max(gain, _LEAST_CLASS_GAIN * (data.classes > 0)) / data.independent_rows


def _best_tree(data: TrainingSet, params: TreeParams, rows: Integers, alpha: float) -> Tree:
    """Return the best tree on these rows at this price per leaf. It is greedy if no search can serve."""
    trees = [prune_at(grow(data, params, rows), alpha)]
    is_wide = len(data.usable) > _MOST_COLUMNS and params.edges_only is None
    if is_wide and params.max_leaves and params.max_features == len(data.usable):
        larger = replace(params, max_leaves=_LARGER * params.max_leaves, max_depth=None)
        features = np.array(sorted(grow(data, larger, rows).tested_features()), dtype=np.intp)
        data, params = replace(data, features=features), replace(params, max_features=len(features))
    if (search := Lookahead.by_rollout(data, params)) is not None:
        trees += search.search(data, rows, alpha)
    return cheapest(trees, [tree.total_loss() for tree in trees], alpha)


def _with_rare_classes(
    tree: Tree, data: TrainingSet, given: TreeParams, params: TreeParams, alpha: float
) -> Tree | None:
    """Return a tree that starts with the conditions for a rare class which `tree` lost, if one is worth it.

    Those conditions have the user's `given` limits, so their leaves may be tiny.
    """
    assert params.max_leaves is not None
    assert params.max_depth is not None
    has_classes = data.classes > 0 and data.targets.shape[1] == 1
    top = find_rare_class_conditions(tree, data, given) if has_classes else None
    if top is None or 2 * top.n_leaves > params.max_leaves or top.max_depth >= params.max_depth:
        return None
    # The subtrees share the spare leaves by their rows.
    shares = top.n_node_samples[top.is_leaf].cumsum() / top.n_node_samples[0]
    spares = np.diff(np.round((params.max_leaves - top.n_leaves) * shares), prepend=0)
    reached, subtrees = find_leaves(data, top, data.rows), []
    for leaf, spare in zip(np.flatnonzero(top.is_leaf), spares, strict=True):
        rows = data.rows[reached == leaf]
        own = replace(params, max_leaves=1 + int(spare), max_depth=params.max_depth - top.max_depth)
        price = alpha * data.weight_of(data.rows) / data.weight_of(rows)
        subtrees.append(_best_tree(data, own, rows, price) if spare else grow(data, params, rows, np.inf))
    grafted = graft(top, subtrees)
    most_loss = tree.total_loss() + _FOR_RARE_CLASSES * tree.impurity[0]
    return grafted if grafted.total_loss() <= most_loss else None
