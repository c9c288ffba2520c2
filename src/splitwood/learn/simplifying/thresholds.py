"""Finds the roundest threshold that serves as well as a given one."""

import math
from collections.abc import Iterator

import numpy as np

from splitwood.arrays import Array, Floats
from splitwood.data.bins import Bins
from splitwood.learn.simplifying.branch_costs import BranchCosts

# The thresholds that cost up to this many times the mean loss make a 95% confidence set (Hansen, 2000).
_WITHIN_NOISE = 7.35
_WIDE_GAP = 0.05  # of the range of a node's values
_DAY = 86_400
_LATEST_SECOND = 1e11  # past the year 5000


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
    for candidate in _round_values_between(distinct[cut - 1], distinct[cut], distinct, is_date):
        at = int(distinct.searchsorted(candidate, side="right"))
        if (cost := by_cut[at] - by_cut[cut]) > tolerance:
            continue
        # Near one end of a wide gap, it would misplace new rows like the one at that end.
        low, high = distinct[at - 1 : at + 1].tolist()
        off_centre = candidate + (resolution - low - high) / 2
        if high - low > wide_gap and abs(off_centre) > (high - low) / 4 + resolution / 2:
            nearest = at - (off_centre < 0)
            cost += abs(steps[nearest]) / counts[nearest] / 2
        if cost <= tolerance and _survives_float32(candidate, column) and costs.keeps_leaves(places >= at):
            return candidate
    return threshold


def round_between_values(threshold: float, bins: Bins, is_date: bool) -> float:
    """Return the roundest threshold that moves no bin to the other side."""
    cut = int(bins.highest.searchsorted(threshold, side="right"))
    if not 0 < cut < len(bins.highest):
        return threshold
    low, high = ends = np.array([bins.highest[cut - 1], bins.lowest[cut]])
    candidates = _round_values_between(low, high, ends, is_date) if np.isfinite(ends).all() else ()
    return next((one for one in candidates if low <= one < high and _survives_float32(one, ends)), threshold)


def _round_values_between(low: float, high: float, values: Floats, is_date: bool) -> Iterator[float]:
    """Yield the midpoint rounded both ways, from the roundest on. They may lie beyond the two."""
    middle = float(low / 2 + high / 2)
    if is_date and abs(middle) < _LATEST_SECOND:
        return _round_dates(middle, are_days=not (values[np.isfinite(values)] % _DAY).any())
    return _round_numbers(middle)


def _round_numbers(value: float) -> Iterator[float]:
    """Yield 0, and the nearest multiples of ever finer steps, such as 100, 50, 10, 5, 1 and 0.5."""
    yield 0.0
    magnitude = math.floor(math.log10(abs(value) or 1))
    for exponent in range(min(magnitude, 300), max(magnitude - 17, -300), -1):
        for digits in 10, 5:
            steps = value / (digits * 10.0**exponent)
            nearby = range(math.floor(steps) - 1, math.floor(steps) + 3)
            for count in sorted(nearby, key=lambda one: abs(one - steps)):
                yield float(f"{count * digits}e{exponent}")  # through text, so that it prints as briefly


def _round_dates(seconds: float, are_days: bool) -> Iterator[float]:
    """Yield the nearest turns of a year, a month and so on. Among days, a period ends on its last one."""
    moment = np.datetime64(math.floor(seconds), "s")
    for unit in "YMDhms":
        turns = (moment.astype(f"datetime64[{unit}]") + np.arange(2)).astype("datetime64[s]").astype(float)
        yield from sorted((turns - _DAY * are_days).tolist(), key=lambda turn: abs(turn - seconds))


def _survives_float32(threshold: float, values: Array) -> bool:
    """Return whether a value at the threshold would take the same branch if it came as a float32.

    0.1 doesn't, since its float32 is a little larger.
    """
    with np.errstate(over="ignore"):
        single = np.float32(threshold)
        return threshold.is_integer() or float(single) <= threshold or single not in values.astype(np.float32)
