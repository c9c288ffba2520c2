"""CART with size="readable": the best tree that fits on a page. docs/readable.md describes it."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from splitwood import _core, progress
from splitwood.arrays import Integers
from splitwood.data.bins import BYTE_BINS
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

USUAL_LEAVES = 16
# A tree may be this much deeper than an even one with as many leaves. That bounds the length of a rule.
_SPARE_DEPTH = 4
# A leaf holds this share of the rows that a greedy tree gets wrong, within these bounds.
_LEAF_SHARE, _FEWEST_LEAF_ROWS, _AMPLE_LEAF_ROWS = 0.02, 5, 100
# Correcting one stray row gains 2 in Gini, however little noise a tree has left.
_LEAST_CLASS_GAIN = 3
_MOST_COLUMNS, _LARGER = 100, 8
_FOLDS, _ROWS_HELD_OUT = 5, 50_000
# Keeping a rare class may cost this share of the root's impurity.
_FOR_RARE_CLASSES = 0.01


def grow_readable(data: TrainingSet, given: TreeParams, cv: Any) -> tuple[Tree, PruningChoice]:
    """Return the tree and its sizing. The caller applies shrinkage.

    Greedy trees are enough to validate the price of a leaf, so the costlier search runs only once.
    """
    leaves = given.max_leaves or max(USUAL_LEAVES, 2 * data.classes)
    depth = given.max_depth or math.ceil(math.log2(leaves)) + _SPARE_DEPTH
    params = given = replace(given, max_leaves=leaves, max_depth=depth).in_rows(data.row_count)
    with progress.unreported():
        trial = grow(data, _on_bins(given), data.rows)
    if given.min_leaf_rows == 1:
        params = replace(given, min_leaf_rows=_fewest_leaf_rows(trial, data))
    folds = make_folds(data, cv, params.seed, _FOLDS, _ROWS_HELD_OUT)
    choice = choose_pruning(data, _on_bins(params), folds, usual_alpha=_chance_gain(trial, data, params))
    with progress.step(len(folds.masks), len(folds.masks) + 1), progress.unreported():
        tree = _best_tree(data, params, data.rows, choice.alpha)
        if data.classes and data.targets.shape[1] == 1:
            top = find_rare_class_conditions(tree, data, _on_bins(given))
            if top is not None and 2 * top.n_leaves <= leaves and top.max_depth < depth:
                beneath = replace(params, max_depth=depth - top.max_depth)
                other = _grow_beneath(top, data, beneath, leaves - top.n_leaves, choice.alpha)
                if _loss(other) <= _loss(tree) + _FOR_RARE_CLASSES * tree.impurity[0]:
                    return prune_at(simplified(other, data, params), 0), choice
        # A threshold that moves within its bin can leave a split below it with little to gain.
        return prune_at(simplified(tree, data, params), choice.alpha), choice


def _loss(tree: Tree) -> float:
    return float(tree.losses()[tree.is_leaf].sum())


def _on_bins(params: TreeParams) -> TreeParams:
    """Return parameters that grow much the same tree without sorting the table."""
    binned = replace(params, max_bins=BYTE_BINS, exact_thresholds=_core.ExactThresholds.never)
    return binned if params.max_bins is None and binned.uses_histograms else params


def _fewest_leaf_rows(trial: Tree, data: TrainingSet) -> int:
    """Return a limit that grows with the noise, since a small leaf of a noiseless table is no accident."""
    if data.classes:
        wrong = trial.errors()[trial.is_leaf].sum() / trial.weighted_n_node_samples[0]
    else:  # half of the unexplained share, as a coin gets half of two classes wrong
        wrong = _loss(trial) / (2 * trial.impurity[0] or 1)
    cases = max(data.effective_rows, data.row_count) / data.rows_per_copy
    fewest = min(np.clip(_LEAF_SHARE * wrong * cases, _FEWEST_LEAF_ROWS, _AMPLE_LEAF_ROWS), cases // 10)
    return max(round(fewest * data.row_count / cases), 1)


def _chance_gain(trial: Tree, data: TrainingSet, params: TreeParams) -> float:
    """Return what the best of all the splits would gain by chance (Foster and George, 1994)."""
    # A gain in entropy is a log-likelihood ratio in bits, so its noise is the same in any table.
    noise = 1 / (2 * math.log(2)) if params.criterion == "entropy" else _loss(trial)
    gain = 2 * math.log(max(data.independent_rows * len(data.usable), 1)) * noise
    return max(gain, _LEAST_CLASS_GAIN * (data.classes > 0)) / data.independent_rows


def _best_tree(data: TrainingSet, params: TreeParams, rows: Integers, alpha: float) -> Tree:
    """Return the best tree on these rows at this price per leaf. It is greedy if no search can serve."""
    trees = [prune_at(grow(data, _on_bins(params), rows), alpha)]
    if len(data.usable) > _MOST_COLUMNS and params.max_leaves and params.max_features == len(data.usable):
        # Of a wide table, the search gets only the columns that a much larger tree tests.
        larger = replace(params, max_leaves=_LARGER * params.max_leaves, max_depth=None)
        features = np.array(sorted(grow(data, _on_bins(larger), rows).tested_features()), dtype=np.intp)
        data, params = replace(data, features=features), replace(params, max_features=len(features))
    if (search := Lookahead.by_rollout(data, params)) is not None:
        trees += search.search(data, rows, alpha)
    return cheapest(trees, [*map(_loss, trees)], alpha)


def _grow_beneath(top: Tree, data: TrainingSet, params: TreeParams, spare_leaves: int, alpha: float) -> Tree:
    """Return `top` with a tree under each leaf. Those trees share the spare leaves by their rows."""
    reached, total = find_leaves(data, top, data.rows), data.weight_of(data.rows)
    shares = top.n_node_samples[top.is_leaf].cumsum() / top.n_node_samples[0]
    spares = np.diff(np.round(spare_leaves * shares), prepend=0)
    subtrees = []
    for leaf, spare in zip(np.flatnonzero(top.is_leaf), spares, strict=True):
        rows = data.rows[reached == leaf]
        own = replace(params, max_leaves=1 + int(spare))
        subtrees.append(_best_tree(data, own, rows, alpha * total / data.weight_of(rows)))
    return graft(top, subtrees)
