"""Sizes a tree for a target whose variance lies in a few rows.

Squared error would spend the tree on isolating those rows, and no fold's alpha would suit another. So the
splits are chosen on a target whose tails are compressed, and the leaves then take the real target's means.
"""

import math
from dataclasses import replace

import numpy as np

from splitwood import progress
from splitwood.arrays import Floats
from splitwood.growth.grafting import with_means_of
from splitwood.growth.grower import grow
from splitwood.growth.recipe import Recipe
from splitwood.growth.training import TrainingSet
from splitwood.model.tree import Tree

# A tail is heavy if this share of the rows holds more than half of the variance.
_FEW, _FEWEST_ROWS = 0.01, 100
# In leaves of three rows, a tree can explain at most a third of a lone outlier's variance.
_TRIAL_DEPTH, _TRIAL_LEAF_ROWS = 3, 3
# A row so many times farther out than the farthest thousandth of the rows is no part of the tail.
_WILD = 10


def compressed(data: TrainingSet, recipe: Recipe) -> TrainingSet | None:
    """With the target growing only as a logarithm past its median distance from the median.

    None if its tails aren't heavy, or if they are signal, as a few large customers may be.
    """
    if recipe.criterion != "squared_error" or data.targets.shape[1] > 1 or data.row_count < _FEWEST_ROWS:
        return None
    drawn = data.drawn(data.targets[:, 0])
    squares = np.partition((drawn - drawn.mean()) ** 2, bulk := len(drawn) - round(_FEW * len(drawn)))
    if squares[bulk:].sum() <= squares[:bulk].sum() or _is_mostly_signal(data, recipe):
        return None
    centre, distances = _distances(drawn)
    knee, offsets = distances[(len(distances) - 1) // 2], data.targets - centre
    beyond = np.sign(offsets) * knee * (1 + np.log(np.maximum(np.abs(offsets), knee)) - np.log(knee))
    return replace(data, targets=np.where(np.abs(offsets) <= knee, offsets, beyond))


def _distances(targets: Floats) -> tuple[float, Floats]:
    """The median, and in ascending order how far from it the other targets are."""
    centre = float(np.median(targets))
    return centre, np.sort(np.abs(targets[targets != centre] - centre))


def _is_mostly_signal(data: TrainingSet, recipe: Recipe) -> bool:
    leaf_rows = math.ceil(_TRIAL_LEAF_ROWS * data.rows_per_copy)
    with progress.unreported():
        trial = grow(data, replace(recipe, max_depth=_TRIAL_DEPTH, min_leaf_rows=leaf_rows), data.rows)
    # A split of categories may gather outliers from anywhere, so it counts for nothing unless they are few.
    gains = trial.gains()[trial.key_count * _FEWEST_ROWS <= data.row_count]
    return bool(2 * gains.sum() > trial.impurity[0])


def with_real_means(tree: Tree, data: TrainingSet) -> Tree:
    """Its `observed` are the rows' means, and its `value` those with any wild row pulled in."""
    y, leaves = data.counted(data.targets[:, 0]), data.find_leaves(tree, data.rows)
    tree, (centre, distances) = (
        with_means_of(y, tree, data, leaves),
        _distances(data.drawn(data.targets[:, 0])),
    )
    reach = _WILD * distances[-min(max(3, len(distances) // 1000), len(distances))]
    if not data.peers.sum((np.abs(y - centre) > reach).any()):
        return tree
    return replace(
        tree, value=with_means_of(np.clip(y, centre - reach, centre + reach), tree, data, leaves).value
    )
