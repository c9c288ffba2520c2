"""Finds rows that aren't data but would pass for it: a missing or repeated header, units, and totals."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from splitwood.files.grid import Grid, is_blank
from splitwood.files.reading import Reading
from splitwood.files.totals import refuse_totals
from splitwood.table.dates import parse_dates
from splitwood.table.numbers import parse_numbers
from splitwood.wording import quoted

_PROBE = 50


def refuse_oddities(grid: Grid, reading: Reading) -> Grid:
    if grid.rows > 0:
        if sum(grid.find(name) is not None for name in set(reading.expected)) < 2:
            _refuse_missing_header(grid)
        _refuse_repeated_header(grid)
        _refuse_spilled_cells(grid)
    if grid.rows > 2:
        _refuse_blank_units(grid)
        refuse_totals(grid)
    return grid


def _refuse_blank_units(grid: Grid) -> None:
    """A row of real units is refused when its column is typed. One of dashes would pass for gaps."""
    if len(grid.columns) > 1 and not any(cell.strip("-–—:") for cell in grid.texts_in(0)):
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
    if is_years or (len(known) > 2 and (np.diff(known) > 0).all()):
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


def _refuse_spilled_cells(grid: Grid) -> None:
    """A few cells past the header's last name are a shifted row or a note, not a column."""
    if grid.names[-1] in grid.unnamed and len(grid.names) > 1:
        filled = np.flatnonzero(~is_blank(grid.columns[-1]))
        if len(filled) <= grid.rows / 2:
            cell = quoted(grid.columns[-1][filled[0]].as_py())
            raise ValueError(
                f"{grid.place(filled[0])}: {cell} lies past the header's last name. Is the row shifted?"
            )
