"""Finds how far a bagged model's quantiles must move to cover rows that its trees didn't see.

This is conformal prediction (Romano and others, 2019) on out-of-bag rows.
splitwood.model.quantiles applies it.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from splitwood import progress
from splitwood.arrays import Floats, Mask
from splitwood.data.communicator import Communicator
from splitwood.data.training_set import TrainingSet
from splitwood.learn.conformal import conformal_quantiles
from splitwood.learn.ensemble.bags import Bag, grow_bagged
from splitwood.learn.ensemble.distributed_bagging import fetch_rows
from splitwood.learn.ensemble.sampling import Population, population_of
from splitwood.learn.growth.predictions import find_leaves
from splitwood.learn.tree.base import TreeMaker
from splitwood.model.quantiles import (
    NEIGHBOURS,
    QUANTILE_GRID,
    quantiles_and_spreads,
    sampled_targets,
    share_for,
)
from splitwood.model.tree import Tree

_MOST_ROWS, _MOST_TREES, _MOST_DRAWS = 2000, 50, 400
# If the trees leave out less than the first share of the rows, a few spare trees are grown on the second.
_LEAST_SHARE_LEFT_OUT, _SHARE_FOR_SPARES = 0.2, 0.6
_SPARES_PER_TREE = 0.05, 0.1  # for leaves of one row, and for larger leaves
_LARGE_LEAF_ROWS = 7.5
# A shift is in units of the spread around its quantile. Where that is 0, no shift could cover the row.
_LONGEST_SHIFT = 10.0


def prepare_shifts(
    data: TrainingSet,
    population: Population,
    trees: Sequence[Tree],
    bags: Sequence[Bag],
    make_tree: TreeMaker,
    worker_group: Communicator,
) -> Callable[[], Floats | None] | None:
    """Return a function that computes the shifts on first use, or None on all workers but the first.

    `bags` are those that were drawn from this table.
    """
    count = min(population.rows, _MOST_ROWS)
    places = np.arange(count) * population.rows // count
    calibration = fetch_rows(data, places, 0)
    if calibration is None or worker_group.rank > 0 or not bags:
        return None
    share = bags[0].rows / population.rows
    left_out = np.exp(-share) if bags[0].with_replacement else 1 - share
    sizes = trees[bags[0].number].n_node_samples[trees[bags[0].number].is_leaf].astype(float)
    leaf_rows = sizes @ sizes / sizes.sum()  # in the average row's leaf
    # A tree can give about as many different targets as it has leaves among a row's neighbours.
    draws_per_tree = max(1, int(NEIGHBOURS / leaf_rows))
    leaves_few_out, has_large_leaves = left_out < _LEAST_SHARE_LEFT_OUT, leaf_rows >= _LARGE_LEAF_ROWS
    if leaves_few_out and not has_large_leaves and data.comm.is_single:
        spares = bags[: math.ceil(len(bags) * _SPARES_PER_TREE[bool(leaf_rows >= 2)])]
        own_trees, is_held_out = _grow_spare_trees(data, population, spares, make_tree)
        is_out = np.tile(is_held_out[places], (len(own_trees), 1))
    else:
        bags = bags[: _MOST_TREES * (1 if draws_per_tree > 2 else 2)]
        own_trees = [trees[bag.number] for bag in bags]
        is_out = np.stack([bag.misses(population)[places] for bag in bags])
        is_out |= leaves_few_out and has_large_leaves  # one row hardly moves a large leaf, so all can serve
    return cache(
        partial(_find_shifts, replace(calibration, threads=1), own_trees, is_out, len(trees), draws_per_tree)
    )


def _grow_spare_trees(
    data: TrainingSet, population: Population, bags: Sequence[Bag], make_tree: TreeMaker
) -> tuple[list[Tree], Mask]:
    """Grow a few trees on a subset of the rows, for a model whose own trees see nearly all of them.

    Return those trees, and which of the population's rows they don't see.
    """
    cut = replace(bags[0], rows=round(_SHARE_FOR_SPARES * population.rows), with_replacement=False)
    is_out, weights = cut.misses(population), np.zeros(len(data.targets))
    weights[data.rows] = ~is_out * (1 if data.weights is None else data.weights[data.rows])
    part = data.reweighted(weights)
    spares = [replace(bag, rows=max(1, bag.rows * len(part.rows) // population.rows)) for bag in bags]
    with progress.unreported():
        return grow_bagged(part, population_of(part, bags[0].with_replacement, 1), spares, make_tree), is_out


def _find_shifts(
    calibration: TrainingSet, trees: Sequence[Tree], is_out: Mask, model_trees: int, draws_per_tree: int
) -> Floats | None:
    """Return the shifts as (n_outputs, n_quantiles). `is_out` is (n_trees, n_calibration_rows)."""
    times_out = is_out.sum(axis=0)
    (tried,) = np.nonzero(times_out)
    if len(tried) < 2:
        return None
    # Each tree gives several targets, so that a row gets about as many as the whole model will give it.
    each = int(np.clip(round(min(model_trees, _MOST_DRAWS) / times_out[tried].mean()), 1, draws_per_tree))
    shares = share_for(np.arange(len(trees) * each)).reshape(-1, each)
    found = np.full((len(times_out), times_out.max(), each, calibration.targets.shape[1]), np.nan)
    for tree, its_shares, its_rows, earlier in zip(trees, shares, is_out, is_out.cumsum(axis=0), strict=True):
        (rows,) = its_rows.nonzero()
        found[rows, earlier[rows] - 1] = sampled_targets(
            tree, find_leaves(calibration, tree, rows), its_shares
        )
    ascending = np.sort(found[tried].reshape(len(tried), -1, found.shape[3]).transpose(0, 2, 1))
    quantiles, spreads = quantiles_and_spreads(ascending, times_out[tried] * each)
    errors = calibration.targets[tried, :, None] - quantiles
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        scaled = np.clip(np.nan_to_num(errors / spreads), -_LONGEST_SHIFT, _LONGEST_SHIFT)
    weights = None if calibration.weights is None else calibration.weights[tried]
    return np.array([conformal_quantiles(own.T, weights, QUANTILE_GRID) for own in scaled.transpose(1, 0, 2)])
