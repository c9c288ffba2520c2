"""Numbers as text, and text in aligned columns."""

import math
from decimal import MIN_EMIN, Context, Decimal
from typing import Any

import numpy as np
from rich.cells import cell_len

# A longer cell overflows, rather than pushing every other line off the screen.
WIDEST_COLUMN = 72


def percent_text(share: float) -> str:
    """Spell a share as a percentage, which is 0% or 100% only if the share is exactly that."""
    if 0 < share < 0.0005 or 0.9995 <= share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.02 or 0.98 < share < 1 else f"{share:.0%}"


def number_texts(values: Any) -> list[str]:
    """Spell numbers with the same decimals, enough to show their typical size and how they differ."""
    sizes = [size for size in (np.median(np.abs(values)), 10 * np.ptp(values)) if size > 0]
    decimals = 3 - math.floor(math.log10(min(sizes, default=1000)))
    if decimals > 9 or np.abs(values).max() >= 1e15:
        return [f"{value:.6g}" for value in values]
    if np.all(values == np.round(values)):
        decimals = 0
    return [f"{value:,.{max(decimals, 0)}f}" for value in values]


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
