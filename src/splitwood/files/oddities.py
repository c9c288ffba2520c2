"""Finds rows that aren't data but would pass for it: a missing or repeated header, units, and totals."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from splitwood.files.grid import Grid
from splitwood.files.reading import Reading
from splitwood.table.dates import parse_dates
from splitwood.table.numbers import parse_numbers
from splitwood.wording import quoted

_TOTAL = re.compile(
    r"((grand|overall) )?(totals?|sum|summe|gesamt|totale?|totaal|average|mean)\W*", re.IGNORECASE
)
_PROBE = 50


def refuse_oddities(grid: Grid, reading: Reading) -> Grid:
    if grid.rows > 0:
        if sum(grid.find(name) is not None for name in set(reading.expected)) < 2:
            _refuse_missing_header(grid)
        _refuse_repeated_header(grid)
    if grid.rows > 2:
        _refuse_blank_units(grid)
        _refuse_totals(grid)
    return grid


def _cells_in(grid: Grid, row: int) -> list[str]:
    return [(column[row].as_py() or "").strip() for column in grid.columns]


def _refuse_blank_units(grid: Grid) -> None:
    """A row of real units is refused when its column is typed. One of dashes would pass for gaps."""
    if len(grid.columns) > 1 and not any(cell.strip("-–—:") for cell in _cells_in(grid, 0)):
        raise ValueError(
            f"{grid.place(0)}: the row holds only dashes, as a row of units or a rule does. Remove it."
        )


def _refuse_missing_header(grid: Grid) -> None:
    """Words above numbers or dates mark a header. Numbers above all of them mark none, unless
    they count up.
    """
    names = [name for name in grid.names if name not in grid.unnamed]
    labels = pa.array(names, pa.string())
    values = np.fmin(parse_numbers(labels).any_reading, parse_dates(labels).any_reading)
    known = values[~np.isnan(values)]
    is_years = all(
        name.isdecimal() and 1900 <= int(name) <= 2100 for name in np.array(names)[~np.isnan(values)]
    )
    if is_years or (len(known) > 2 and (np.diff(known) > 0).all() and (known == np.round(known)).all()):
        return
    for name in np.array(names)[np.isnan(values)]:
        probe = grid[name].slice(0, _PROBE)
        if probe.null_count < len(probe) and not parse_numbers(probe).strays.any():
            return
    raise ValueError(
        f"{grid.origin} seems to have no header: {grid.line_word} {grid.lines[0] - 1} holds values such as "
        f"{quoted(names[int(np.isnan(values).argmin())])}. Add a first line that names the columns."
    )


def _refuse_repeated_header(grid: Grid) -> None:
    if len(grid.names) - len(grid.unnamed) < 2:
        return
    rows = np.arange(grid.rows)
    for name in (name for name in grid.names if name not in grid.unnamed):
        cells = grid[name] if len(rows) == grid.rows else grid[name].take(rows)
        rows = rows[pc.equal(cells, name).fill_null(False).to_numpy(zero_copy_only=False)]
        if not len(rows):
            return
    raise ValueError(f"{grid.place(rows[0])}: the header is repeated, as when files are joined. Remove it.")


def _refuse_totals(grid: Grid) -> None:
    last = grid.rows - 1
    cells = _cells_in(grid, last)
    first, label = next(((at, cell) for at, cell in enumerate(cells) if cell), (0, ""))
    is_labelled = _TOTAL.fullmatch(label) and not pc.any(pc.equal(grid.columns[first][:last], label)).as_py()
    if is_labelled or _holds_sums(grid, cells):
        raise ValueError(f"{grid.place(last)}: the last row holds totals, not data. Remove it.")


def _holds_sums(grid: Grid, cells: list[str]) -> bool:
    """Whether the row's numbers, at least two or beside empty cells, are all the sums of their columns."""
    matches = 0
    for column, cell in zip(grid.columns, cells, strict=True):
        if not re.search("[1-9]", cell) or np.isnan(parse_numbers(column[-1:]).any_reading).all():
            continue
        values = parse_numbers(column).any_reading
        above = values[:-1][np.isfinite(values[:-1])]
        if np.count_nonzero(above) < 3 or not np.isclose(above.sum(), values[-1], rtol=1e-6, atol=0):
            return False
        matches += 1
    return matches >= (1 if "" in cells and grid.rows > 10 else 2)
