"""Turns encoded columns into the core's table of bins."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from splitwood import _core, progress
from splitwood.arrays import Array, Integers
from splitwood.data.bin_codes import BinCodes
from splitwood.data.bins import Bins, draw_among, find_bins, temporary_copy
from splitwood.data.communicator import Communicator
from splitwood.data.schema import Schema
from splitwood.data.sparse import Encoded
from splitwood.threads import map_in_threads

_CELLS_PER_TASK = 500_000
# A row longer than this spans so many cache lines that a copy by rows saves none.
_MOST_COLUMNS_BY_ROW = 512


@dataclass(frozen=True, eq=False)
class Binned:
    """A table's columns as bin numbers."""

    columns: list[_core.BinnedColumn]
    table: _core.BinnedTable
    bins: list[Bins | None]  # None for a column of categories

    def coarsened(self, columns: Sequence[Encoded]) -> list[Array]:
        """Return the columns with each bin's values made equal, so that an exact search finds only edges."""
        return [
            np.where(
                np.isnan(values),
                np.nan,
                np.append(edges, np.nextafter(edges[-1], np.inf))[edges.searchsorted(values)],
            )
            if len(edges := column.lossy_edges)
            else values
            for values, column in zip(columns, self.columns, strict=True)
        ]


def bin_table(
    schema: Schema,
    columns: Sequence[Encoded],
    rows: Integers,
    max_bins: int,
    threads: int,
    comm: Communicator,
    keep_rows: bool = True,
    chosen: Sequence[Bins | None] = (),
    round_edges: bool = False,
) -> Binned:
    """Bin every row, with edges that are learned from `rows` alone, unless they are already `chosen`."""
    length, kinds = len(columns[0]), schema.kinds
    drawn = draw_among(rows, comm, len(columns), max_bins)

    def bin_column(feature: int) -> tuple[_core.BinnedColumn, Bins | None]:
        values, kind, categories = columns[feature], kinds[feature], len(schema.columns[feature].categories)
        if isinstance(values, BinCodes):
            return _core.BinnedColumn.from_codes(
                values.codes, kind, values.single_precision, values.bins, categories
            ), values.bins
        is_strided = isinstance(values, np.ndarray) and not values.flags.c_contiguous
        copy, bins = temporary_copy(values) if is_strided else values, chosen[feature] if chosen else None
        if bins is None and kind != _core.Kind.category:
            bins = find_bins(
                copy if len(rows) == length else copy.take(rows), drawn, kind, max_bins, comm, round_edges
            )
        return _core.BinnedColumn(values, copy, length, kind, bins, categories), bins

    step = _CELLS_PER_TASK // length + 1
    tasks = [range(first, min(first + step, len(columns))) for first in range(0, len(columns), step)]
    with progress.unreported():
        by_task = map_in_threads(
            lambda features: [*map(bin_column, features)], tasks, threads if comm.is_single else 1
        )
    binned = [column for some in by_task for column, _ in some]
    return Binned(
        binned,
        _core.BinnedTable(binned, keep_rows and len(binned) <= _MOST_COLUMNS_BY_ROW, threads),
        [bins for some in by_task for _, bins in some],
    )
