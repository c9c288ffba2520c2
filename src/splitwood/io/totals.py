"""Finds rows of totals, which would pass for data."""

import re
from collections.abc import Callable
from functools import cache

import numpy as np
import pyarrow.compute as pc

from splitwood.arrays import Floats
from splitwood.data.numbers import parse_numbers
from splitwood.io.grid import Grid

_TOTAL = re.compile(
    r"((grand|overall) )?(totals?|sum|summe|gesamt|totale|totaal)\b(?P<rest>.*)", re.IGNORECASE
)
_SUBTOTAL = r"(?i)^\s*(sub-?|grand )totals?\b"
# Notes may follow the totals.
_LAST_ROWS = 4
# In fewer rows, a number can be the sum of the others by chance.
_FEWEST_ROWS_FOR_SUMS = 11


def refuse_totals(grid: Grid) -> None:
    numbers = cache(lambda column: parse_numbers(grid.columns[column]).any_reading)
    suspects = {0, *range(max(grid.rows - _LAST_ROWS, 0), grid.rows)}
    rows = [row for row in sorted(suspects) if _is_total(grid, row, numbers)]
    rows += [
        row
        for row in [pc.index(pc.match_substring_regex(grid.columns[0], _SUBTOTAL), True).as_py()]
        if row >= 0
    ]
    if rows:
        raise ValueError(f"{grid.place(min(rows))}: the row holds totals, not data. Remove it.")


def _is_total(grid: Grid, row: int, numbers: Callable[[int], Floats]) -> bool:
    cells = grid.texts_in(row)
    first, label = next(((at, cell) for at, cell in enumerate(cells) if cell), (0, ""))
    labelled = _TOTAL.fullmatch(label)
    if labelled and not labelled["rest"].strip(" :") and row == grid.rows - 1:
        return pc.sum(pc.equal(grid.columns[first], label)).as_py() in (None, 0, 1)
    if grid.rows < _FEWEST_ROWS_FOR_SUMS and not labelled:
        return False

    sums = means = 0
    for column, cell in enumerate(cells):
        if not re.search("[1-9]", cell) or np.isnan(
            parse_numbers(grid.columns[column][row : row + 1]).any_reading[0]
        ):
            continue
        value, others = numbers(column)[row], np.delete(numbers(column), row)
        others = others[np.isfinite(others)]
        if np.count_nonzero(others) >= 3 and np.isclose(others.sum(), value, rtol=1e-6, atol=0):
            sums += 1
        elif len(others) and np.isclose(others.mean(), value, rtol=1e-3, atol=0):
            means += 1
        elif not labelled:
            return False
    return sums >= (1 if labelled or means or "" in cells else 2)
