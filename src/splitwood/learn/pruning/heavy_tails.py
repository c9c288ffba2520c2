"""Sizes a tree for a target whose variance lies in a few rows.

Squared error would spend the tree on isolating those rows, and no fold's alpha would suit another. So the
splits are chosen on a target whose tails are compressed, and the leaves then take the real target's means.
"""

import math
from dataclasses import replace

import numpy as np

from splitwood import progress
from splitwood.arrays import Floats
from splitwood.data.training_set import TrainingSet
from splitwood.learn.growth.grafting import with_means_of
from splitwood.learn.growth.grower import grow
from splitwood.learn.growth.params import TreeParams
from splitwood.learn.growth.predictions import find_leaves
from splitwood.learn.pruning.shrinkage import shrink
from splitwood.model.tree import Tree

# A tail is heavy if this share of the rows holds more than half of the variance.
_TAIL_SHARE, _FEWEST_ROWS = 0.01, 100
# In leaves of three rows, a tree can explain at most a third of a lone outlier's variance.
_TRIAL_DEPTH, _TRIAL_LEAF_ROWS = 3, 3
_FEWEST_LEAF_ROWS = 5
# A target this many times farther out than the farthest thousandth of the rows is taken for a typing error.
_TYPO_FACTOR = 10
# A split shifts the tail's part of the mean only by what it gains beyond this many times its noise.
_NOISE_FACTOR = 2


def log_transform_tails(data: TrainingSet, params: TreeParams) -> TrainingSet | None:
    """Return the training set with its target's tails compressed, or None if they needn't be.

    Beyond the median absolute deviation, the new target grows only as a logarithm. Tails are left alone if
    they aren't heavy, or if the columns explain them, as they may for a few large customers.
    """
    if params.criterion != "squared_error" or data.targets.shape[1] > 1 or data.row_count < _FEWEST_ROWS:
        return None
    drawn = data.global_sample(data.targets[:, 0])
    squares = np.partition((drawn - drawn.mean()) ** 2, bulk := len(drawn) - round(_TAIL_SHARE * len(drawn)))
    if squares[bulk:].sum() <= squares[:bulk].sum() or _is_mostly_signal(data, params):
        return None
    centre, distances = _distances(drawn)
    delta, offsets = distances[(len(distances) - 1) // 2], data.targets - centre
    beyond = np.sign(offsets) * delta * (1 + np.log(np.maximum(np.abs(offsets), delta)) - np.log(delta))
    return replace(data, targets=np.where(np.abs(offsets) <= delta, offsets, beyond), is_compressed=True)


def with_larger_leaves(params: TreeParams, data: TrainingSet) -> TreeParams:
    """Return the parameters with leaves so large that no outlier gets one of its own."""
    params = params.in_rows(data.row_count)
    return replace(
        params, min_leaf_rows=max(params.min_leaf_rows, round(_FEWEST_LEAF_ROWS * data.rows_per_copy))
    )


def _distances(targets: Floats) -> tuple[float, Floats]:
    """Return the median, and the other targets' distances from it in ascending order."""
    centre = float(np.median(targets))
    return centre, np.sort(np.abs(targets[targets != centre] - centre))


def _is_mostly_signal(data: TrainingSet, params: TreeParams) -> bool:
    """Return whether a shallow tree explains over half of the target's variance."""
    leaf_rows = math.ceil(_TRIAL_LEAF_ROWS * data.rows_per_copy)
    with progress.unreported():
        trial = grow(data, replace(params, max_depth=_TRIAL_DEPTH, min_leaf_rows=leaf_rows), data.rows)
    # A split on many categories can gather outliers by chance, so its gain is ignored.
    gains = trial.gains()[trial.key_count * _FEWEST_ROWS <= data.row_count]
    return bool(2 * gains.sum() > trial.impurity[0])


def with_real_means(tree: Tree, data: TrainingSet, strength: float, effective_share: float) -> Tree:
    """Return the tree with the real target's means as `observed`, and robust estimates as `value`.

    As in insurance pricing, the target is capped. A leaf predicts the capped part from its own rows, and the
    excess is spread over leaves as far as the evidence requires. `strength` and `effective_share` are as for
    `shrink`.
    """
    y, leaves = data.with_positive_weight(data.targets[:, 0]), find_leaves(data, tree, data.rows)
    centre, distances = _distances(data.global_sample(data.targets[:, 0]))
    reach = _TYPO_FACTOR * distances[-min(max(3, len(distances) // 1000), len(distances))]
    cap = distances[int((1 - _TAIL_SHARE) * (len(distances) - 1))]
    capped = np.clip(y, centre - cap, centre + cap)
    bulk = shrink(with_means_of(capped, tree, data, leaves), strength, effective_share)
    excess = with_means_of(np.clip(y, centre - reach, centre + reach) - capped, tree, data, leaves)
    return replace(with_means_of(y, tree, data, leaves), value=bulk.value + _credible_means(excess, data))


def _credible_means(tree: Tree, data: TrainingSet) -> Floats:
    """Return the nodes' means with James-Stein shrinkage of each split's differences.

    A split that isolates one outlier gains no more than noise, so it moves nothing.
    """
    means, weights, parent = tree.observed[:, 0, 0], tree.weighted_n_node_samples, tree.parent
    steps = means - means[parent]
    by_child = tree.impurity * weights / tree.n_node_samples * (1 - weights / weights[parent])
    noise, gains = (np.bincount(parent, terms, len(parent)) for terms in (by_child, weights * steps**2))
    noise_share = np.divide(
        _NOISE_FACTOR * data.rows_per_copy * noise, gains, np.ones(len(gains)), where=gains > 0
    )
    values = steps * (1 - noise_share).clip(0)[parent]
    values[0] = means[0]
    for nodes in tree.depths[1:]:
        values[nodes] += values[parent[nodes]]
    return values.clip(means.min(), means.max())[:, None, None]
