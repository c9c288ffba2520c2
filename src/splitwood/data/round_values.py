"""Round numbers and dates, for thresholds that people will read."""

import math
from collections.abc import Iterator

import numpy as np

from splitwood.arrays import Array, Floats

_DAY = 86_400
_LATEST_SECOND = 1e11  # past the year 5000


def roundest_between(low: float, high: float, default: float, values: Array, is_date: bool) -> float:
    """Return the roundest threshold from `low` to just below `high`, for a column with these values."""
    candidates = round_values_near(low, high, values, is_date) if np.isfinite([low, high]).all() else ()
    return next((one for one in candidates if low <= one < high and survives_float32(one, values)), default)


def round_values_near(low: float, high: float, values: Floats, is_date: bool) -> Iterator[float]:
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
        periods = moment.astype(f"datetime64[{unit}]") + np.arange(2).astype(f"timedelta64[{unit}]")
        turns = periods.astype("datetime64[s]").astype(float)
        yield from sorted((turns - _DAY * are_days).tolist(), key=lambda turn: abs(turn - seconds))


def round_step(most: float) -> float:
    """Return the greatest of 1, 2 or 5 times a power of ten that is no more than this."""
    unit = 10.0 ** math.floor(math.log10(most))
    return unit * next((factor for factor in (5, 2) if factor * unit <= most), 1)


def survives_float32(threshold: float, values: Array) -> bool:
    """Return whether a value at the threshold would take the same branch if it came as a float32.

    0.1 doesn't, since its float32 is a little larger.
    """
    with np.errstate(over="ignore"):
        single = np.float32(threshold)
        return threshold.is_integer() or float(single) <= threshold or single not in values.astype(np.float32)
