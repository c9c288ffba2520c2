"""Numbers as text, and text in aligned columns."""

import math
from collections.abc import Iterable
from decimal import MIN_EMIN, Context, Decimal
from typing import Any

import numpy as np
from rich.cells import cell_len

# A longer cell overflows, rather than pushing every other line off the screen.
WIDEST_COLUMN = 72
_MOST_PERCENT_DECIMALS = 4
_ROUNDING = 1e-12


def percent_text(share: float, decimals: int | None = None) -> str:
    """Spell a share as a percentage, which is 0% or 100% only if the share is exactly that.

    By default it is whole, but has one decimal near either end.
    """
    if min(abs(share), abs(1 - share)) < _ROUNDING:
        return f"{abs(share):.0%}"
    if decimals is None:
        decimals = int(0 < min(share, 1 - share) < 0.02)
    step = 10.0**-decimals / 100
    if 0 < share <= step / 2:
        return f"<{step:.{decimals}%}"
    return f">{1 - step:.{decimals}%}" if 1 - step / 2 <= share < 1 else f"{share:.{decimals}%}"


def percent_decimals(shares: Iterable[float]) -> int:
    """Return the decimals that give each percentage two digits, and its distance from 100% too."""
    sizes = [size for share in shares for size in (share, 1 - share) if size > _ROUNDING]
    return min(-1 - math.floor(math.log10(min([0.5, *sizes])) + 1e-9), _MOST_PERCENT_DECIMALS)


def rate_text(rate: float) -> str:
    """Spell a measured rate or score with one decimal, or with more if it is rare."""
    return percent_text(rate, max(percent_decimals([rate]), 1))


def rate_texts(rates: Iterable[float]) -> list[str]:
    return [*map(rate_text, rates)]


def number_decimals(values: Any) -> int | None:
    """Return enough decimals to show the numbers' typical size and how they differ, or None for exponents."""
    sizes = [size for size in (np.median(np.abs(values)), 10 * np.ptp(values)) if size > 0]
    decimals = 3 - math.floor(math.log10(min(sizes, default=1000)))
    if decimals > 9 or np.abs(values).max() >= 1e15:
        return None
    return 0 if np.all(values == np.round(values)) else max(decimals, 0)


def number_text(value: float, decimals: int | None) -> str:
    return f"{value:.6g}" if decimals is None else f"{value:,.{decimals}f}"


def number_texts(values: Any) -> list[str]:
    """Spell numbers with the same decimals."""
    decimals = number_decimals(values)
    return [number_text(value, decimals) for value in values]


def count_texts(counts: Any, totals: Any) -> list[str]:
    """Spell weighted counts, as whole numbers unless the `totals` that they are parts of are too small."""
    if totals.min() >= 10 or np.allclose([counts, totals], np.round([counts, totals]), rtol=0, atol=1e-6):
        return [f"{count:,.0f}" if count < 1e15 else f"{count:.3g}" for count in counts]
    return [f"{count:,.0f}" if 100 <= count < 1e15 else f"{count:.3g}" for count in counts]


def p_value_text(log_p: float, digits: int) -> str:
    """Spell a p-value from its logarithm, since it may be too small for a float."""
    return (
        f"{Decimal(log_p).exp(Context(digits, Emin=MIN_EMIN)):e}"
        if log_p < -9
        else f"{math.exp(log_p):.{digits}g}"
    )


def _padding(cells: list[str]) -> list[str]:
    widths = [cell_len(cell) for cell in cells]
    widest = min(max(widths), WIDEST_COLUMN)
    return [" " * (widest - width) for width in widths]


def left(cells: list[str]) -> list[str]:
    return [cell + padding for cell, padding in zip(cells, _padding(cells), strict=True)]


def right(cells: list[str]) -> list[str]:
    return [padding + cell for cell, padding in zip(cells, _padding(cells), strict=True)]


def side_by_side(*columns: list[str]) -> list[str]:
    return ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
