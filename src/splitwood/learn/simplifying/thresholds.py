"""Finds the roundest threshold that serves as well as a given one."""

import numpy as np

from splitwood.arrays import Array
from splitwood.data.bins import Bins
from splitwood.data.round_values import round_values_near, roundest_between, survives_float32
from splitwood.learn.simplifying.branch_costs import BranchCosts

# The thresholds that cost up to this many times the mean loss make a 95% confidence set (Hansen, 2000).
_WITHIN_NOISE = 7.35
_WIDE_GAP = 0.05  # of the range of a node's values


def round_within_noise(threshold: float, costs: BranchCosts, column: Array, is_date: bool) -> float:
    """Return the roundest threshold that a node's rows can't tell from the best. `column` has every row."""
    distinct, places, counts = np.unique(costs.values, return_inverse=True, return_counts=True)
    # A cut is the number of distinct values that take the first branch.
    cut = int(distinct.searchsorted(threshold, side="right"))
    if not 0 < cut < len(distinct):
        return threshold
    steps = np.bincount(places, costs.extra_losses)
    by_cut = np.r_[np.inf, steps.cumsum()[:-1], np.inf]
    tolerance = max(_WITHIN_NOISE * costs.noise, costs.negligible)
    # The tree was grown on bins, and the best cut may lie inside one.
    if by_cut[best := int(by_cut.argmin())] < by_cut[cut] - tolerance and costs.keeps_leaves(places >= best):
        cut, threshold = best, float(distinct[best - 1])
    if not np.isfinite(distinct[[cut - 1, cut]]).all():
        return threshold

    resolution = np.diff(distinct).min()
    wide_gap = _WIDE_GAP * np.ptp(distinct[np.isfinite(distinct)])
    for candidate in round_values_near(distinct[cut - 1], distinct[cut], distinct, is_date):
        at = int(distinct.searchsorted(candidate, side="right"))
        if (cost := by_cut[at] - by_cut[cut]) > tolerance:
            continue
        # Near one end of a wide gap, it would misplace new rows like the one at that end.
        low, high = distinct[at - 1 : at + 1].tolist()
        off_centre = candidate + (resolution - low - high) / 2
        if high - low > wide_gap and abs(off_centre) > (high - low) / 4 + resolution / 2:
            nearest = at - (off_centre < 0)
            cost += abs(steps[nearest]) / counts[nearest] / 2
        if cost <= tolerance and survives_float32(candidate, column) and costs.keeps_leaves(places >= at):
            return candidate
    return threshold


def round_between_values(threshold: float, bins: Bins, is_date: bool) -> float:
    """Return the roundest threshold that moves no bin to the other side."""
    cut = int(bins.highest.searchsorted(threshold, side="right"))
    if not 0 < cut < len(bins.highest):
        return threshold
    low, high = ends = np.array([bins.highest[cut - 1], bins.lowest[cut]])
    return roundest_between(low, high, threshold, ends, is_date)
