"""Turns encoded columns into the core's table of bins."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from splitwood import _core, progress
from splitwood.arrays import Array, Integers
from splitwood.data.bin_codes import BinCodes
from splitwood.data.bins import Bins, bin_short_columns, contiguous, draw_among, find_bins
from splitwood.data.communicator import Communicator
from splitwood.data.schema import Schema
from splitwood.data.sparse import Encoded, count_stored
from splitwood.threads import map_in_threads

_CELLS_PER_TASK, _MOST_COLUMNS_COPIED = 500_000, 8
# NumPy sorts a column that stores more values than this so much faster that Python's overhead is repaid.
_MOST_VALUES_IF_SHORT = 30_000
# A row longer than this spans so many cache lines that a copy by rows saves none.
_MOST_COLUMNS_BY_ROW = 512


@dataclass(frozen=True, eq=False)
class _BinsByColumn(Sequence[Bins | None]):
    """Copies a column's bins out of the core only when they are asked for."""

    columns: list[_core.BinnedColumn]

    def __len__(self) -> int:
        return len(self.columns)

    def __getitem__(self, feature: Any) -> Any:
        ranges = self.columns[feature].copy_bins()
        return ranges and Bins(*ranges)


@dataclass(frozen=True, eq=False)
class Binned:
    """A table's columns as bin numbers."""

    columns: list[_core.BinnedColumn]
    table: _core.BinnedTable

    @property
    def bins(self) -> Sequence[Bins | None]:
        """Each column's bins, or None for a column of categories."""
        return _BinsByColumn(self.columns)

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

    def bin_column(feature: int, copy: Encoded) -> _core.BinnedColumn:
        values, kind, categories = columns[feature], kinds[feature], len(schema.columns[feature].categories)
        if isinstance(values, BinCodes):
            return _core.BinnedColumn.from_codes(
                values.codes, kind, values.single_precision, values.bins, categories
            )
        bins = chosen[feature] if chosen else None
        if bins is None and kind != _core.Kind.category:
            bins = find_bins(
                copy if len(rows) == length else copy.take(rows), drawn, kind, max_bins, comm, round_edges
            )
        return _core.BinnedColumn(values, copy, length, kind, bins, categories)

    is_short, binned = np.zeros(len(columns), bool), np.empty(len(columns), object)
    if comm.is_single and not chosen and not round_edges:
        category = _core.Kind.category
        is_short = count_stored(columns) <= _MOST_VALUES_IF_SHORT
        is_short &= [
            kind is not category and type(one) is not BinCodes
            for one, kind in zip(columns, kinds, strict=True)
        ]
    if is_short.any():
        short, their_kinds = ([*compress(each, is_short.tolist())] for each in (columns, kinds))
        binned[is_short] = np.fromiter(
            bin_short_columns(short, their_kinds, rows, drawn, max_bins, threads), object
        )

    def bin_some(features: list[int]) -> list[_core.BinnedColumn]:
        return [*map(bin_column, features, contiguous([columns[feature] for feature in features]))]

    others = np.flatnonzero(~is_short).tolist()
    # The threads' copies hold up to about a third of a long table.
    step = max(_CELLS_PER_TASK // length + 1, min(len(others) // (3 * threads), _MOST_COLUMNS_COPIED))
    tasks = [others[first : first + step] for first in range(0, len(others), step)]
    with progress.unreported():
        by_task = map_in_threads(bin_some, tasks, threads if comm.is_single else 1)
    binned[others] = [column for some in by_task for column in some]
    in_order = binned.tolist()
    return Binned(
        in_order, _core.BinnedTable(in_order, keep_rows and len(columns) <= _MOST_COLUMNS_BY_ROW, threads)
    )
