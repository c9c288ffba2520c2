"""A few of a large table's rows, from which its columns can be typed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from splitwood.data.cells import read_categories
from splitwood.data.source import cells_of
from splitwood.io.grid import Grid, is_blank
from splitwood.io.keys import NO_KEY, key_hashes

MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 200_000, 10_000, 6_000_000
_RUNS, _MOST_VALUES_SHOWN = 4, 30


def excerpt(grid: Grid, share: float, varied: Sequence[str]) -> Grid:
    """Return some rows of a chunk that is this `share` of the table.

    It takes runs of rows, so that a row counter is still recognised. It adds the rows that prove a column
    neither empty nor constant, and one for each of the first values of the `varied` columns.
    """
    quota = share * min(MOST_ROWS, max(_MOST_CELLS // max(len(grid.names), 1), _FEWEST_ROWS))
    if grid.rows <= quota:
        return grid
    kept = np.arange(grid.rows) % -(-grid.rows // _RUNS) < quota / _RUNS
    for cells in grid.columns:
        kept[_representative_rows(cells)] = True
    for name in filter(None, map(grid.find, varied)):
        places = read_categories(cells_of(grid[name]))[0]
        kept[np.unique(places, return_index=True)[1][:_MOST_VALUES_SHOWN]] = True
    rows = np.flatnonzero(kept)
    return replace(grid, columns=[cells.take(rows) for cells in grid.columns], lines=grid.lines[rows])


def sample_of_groups(grid: Grid, name: str, share: float) -> Grid:
    """Return the rows of about a `share` of the column's values, which are the same in every chunk."""
    keys = key_hashes(grid[name])
    return grid.filtered((keys != NO_KEY) & (keys < share * 2.0**63))


def _representative_rows(cells: Any) -> list[int]:
    """Return a row with a value, one without, and one with another value, where there are such."""
    blank = is_blank(cells)
    rows = [int(blank.argmin()), int(blank.argmax())]
    if pa.types.is_dictionary(cells.type):
        cells = cells.indices
    elif pa.types.is_nested(cells.type) or blank.all():
        return rows
    return [*rows, max(pc.index(pc.not_equal(cells, cells[rows[0]]), True).as_py(), 0)]
