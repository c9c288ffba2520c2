"""What all permutation importances share: the loss, and the test that a rise in it isn't chance."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from splitwood.arrays import Array, Floats

_STANDARD_ERRORS = 2


class LossIncrease(NamedTuple):
    """Squared errors, or Brier scores, summed over some rows. Those of several folds add up."""

    by_feature: Floats  # how much the loss rises when each is shuffled
    variances: Floats  # of those estimates
    baseline: float  # the loss of always predicting the mean


def residuals(values: Floats, y: Array, are_classes: bool) -> Floats:
    """Return the predicted less the true values, whose squares sum to the squared error or Brier score.

    `values` has one more axis than `y`, which is by class. Classes in `y` are indices.
    """
    actual = y[..., None]
    return values - (actual == np.arange(values.shape[-1]) if are_classes else actual)


def loss_changes(misses: Floats, moves: Floats) -> Floats:
    """Return how each row's loss changes when predictions that have these residuals move."""
    return (moves * (moves + 2 * misses)).sum(axis=-1)


def clear_importances(folds: Sequence[LossIncrease]) -> Floats | None:
    """Return the rises as shares of the baseline's loss. One that is within its sampling error is 0."""
    rises, variances, baseline = (np.sum(parts, axis=0) for parts in zip(*folds, strict=True))
    if not (0 < baseline < np.inf and np.isfinite(variances).all()):
        return None
    return np.where(rises > _STANDARD_ERRORS * np.sqrt(variances), rises / baseline, 0)
