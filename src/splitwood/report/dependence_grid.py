"""Chooses the values of a number column at which its partial dependence is drawn."""

from itertools import pairwise

import numpy as np

from splitwood.arrays import Array, Floats

_GRID = 24
_FEW_VALUES = 12
_TAIL = 0.02  # of the rows, at each end
_POINTS_IN_A_TAIL = 5
_FLAT_TAIL = 0.1  # of the curve's range


def number_grid(
    values: Array, cases: Floats, cuts: Floats, min_rows: int
) -> tuple[Floats, tuple[float, float]]:
    """Return the column's few values, or a grid that reaches as far as `min_rows` allows.

    With it comes the range that holds the `cuts` and all but the column's tails.
    """
    is_known = np.isfinite(values)
    distinct, places = np.unique(values[is_known].astype(float), return_inverse=True)
    counts = np.bincount(places, cases[is_known])
    is_common = counts >= min_rows
    are_few = is_common.sum() <= _GRID and counts[is_common].sum() >= 0.98 * counts.sum() and not len(cuts)
    if is_common.sum() > 1 and (are_few or len(distinct) <= _FEW_VALUES):
        return distinct[is_common], (-np.inf, np.inf)
    if counts.sum() < 2 * min_rows:
        return np.empty(0), (-np.inf, np.inf)
    # Each end is the mean of a few rows, past the outermost, so that it is no row's own value.
    reached = counts.cumsum()
    skipped = np.geomspace(max(_TAIL * reached[-1], min_rows), min_rows, _POINTS_IN_A_TAIL) - 1
    ranks = skipped[:, None] + 0.5 + np.arange(min_rows)
    lows, highs = (distinct[reached.searchsorted(at)].mean(axis=1) for at in (ranks, reached[-1] - ranks))
    end = 0 if lows[0] < highs[0] else -1  # nearly all the rows may have one value
    low, high = lows[end], highs[end]
    if len(cuts):
        margin = (max(high, cuts.max()) - min(low, cuts.min())) / _GRID
        low, high = min(low, cuts.min() - margin), max(high, cuts.max() + margin)
    if not low < high:
        return np.empty(0), (low, high)
    # A small tree's steps are drawn where they are.
    steps = np.r_[cuts, np.nextafter(cuts, np.inf)] if len(cuts) <= _GRID else []
    return np.unique(np.r_[np.linspace(low, high, _GRID), steps, lows, highs]), (low, high)


def without_flat_tails(points: Floats, means: Floats, low: float, high: float) -> tuple[Floats, Floats]:
    """Drop the outermost points, beyond `low` and `high`, that would stretch the axis and show no change."""
    known = np.flatnonzero(~np.isnan(points))
    slight = _FLAT_TAIL * np.ptp(means[known], axis=0).max()
    is_kept = np.ones(len(points), dtype=bool)
    for inward in known, known[::-1]:
        for outer, inner in pairwise(inward):
            if low <= points[outer] <= high or np.abs(means[inner] - means[inward[0]]).max() > slight:
                break
            is_kept[outer] = False
    return points[is_kept], means[is_kept]
