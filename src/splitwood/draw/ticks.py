"""Chooses and spells the ticks of an axis."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from splitwood.data.round_values import round_step

_MOST_DATES = 4


def percents(values: Any) -> list[str]:
    """Spell round shares."""
    return [f"{100 * value:.4g}%" for value in values]


def plain(values: Any) -> list[str]:
    """Spell round numbers. Those under 10,000 have no comma, since they may be years."""
    largest = max(map(abs, values))
    if not 1e-4 <= largest < 1e15:
        return [f"{value:.10g}" for value in values]
    units = (1e12, " trillion"), (1e9, " billion"), (1e6, " million")
    unit, name = next((one for one in units if largest >= one[0]), (1, ""))
    comma = "," * bool(largest >= 10_000)
    return [f"{value / unit:{comma}.12g}{name}" if value else "0" for value in values]


def round_ticks(low: float, high: float) -> list[float]:
    step = round_step((high - low) / 2.5)
    return [place * step for place in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]


def date_ticks(low: float, high: float) -> dict[float, str]:
    """Return the texts of a few starts of years, or of the longest shorter unit that will do, by seconds."""
    for unit in "YMDhms":
        first, last = (np.datetime64(math.floor(end), "s").astype(f"M8[{unit}]") for end in (low, high))
        if (count := int((last - first).astype(int))) >= 2 or unit == "s":
            break
    steps = np.arange(min(count, 1), count + 1, max(math.ceil(count / _MOST_DATES), 1))
    starts = first + steps.astype(f"m8[{unit}]")
    texts = np.datetime_as_string(starts, "m" if unit == "h" else unit)  # type: ignore[call-overload]
    seconds = starts.astype("M8[s]").astype(float).clip(low, high)
    return {at: text.replace("T", " ") for at, text in zip(seconds.tolist(), texts.tolist(), strict=True)}


def apart(centres: Sequence[float], sizes: Sequence[float], gap: float) -> range:
    """Return every label, or every second, third and so on, so that no two come within the gap."""
    for stride in range(1, len(centres)):
        kept = range(0, len(centres), stride)
        if all(
            abs(centres[one] - centres[one - stride]) >= (sizes[one] + sizes[one - stride]) / 2 + gap
            for one in kept[1:]
        ):
            return kept
    return range(min(len(centres), 1))
