"""Turns encoded columns into bins. core/bins.cpp says where the edges go."""

import mmap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from splitwood import _core, progress
from splitwood.arrays import Array, Floats, Integers
from splitwood.model.splits import Splits
from splitwood.table.schema import Schema
from splitwood.table.sparse import Encoded, SparseColumn
from splitwood.threads import map_in_threads

BYTE_BINS = 255  # with the gaps' code, these fill a byte
_CELLS_PER_TASK = 500_000
# A row longer than this spans so many cache lines that a copy by rows saves none.
_MOST_COLUMNS_BY_ROW = 512

AnySplits = TypeVar("AnySplits", bound=Splits)


@dataclass(frozen=True, eq=False)
class Binned:
    columns: list[_core.BinnedColumn]
    table: _core.BinnedTable

    def coarsened(self, columns: Sequence[Encoded]) -> list[Array]:
        """The columns with each bin's values made equal, so that an exact search finds only its edges."""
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

    def on_edges(self, splits: AnySplits) -> AnySplits:
        """Splits of the coarsened columns as splits of the real ones."""

        def moved(values: Floats, features: Integers) -> Floats:
            values, is_finite = values.copy(), np.isfinite(values)
            for feature in np.unique(features[is_finite]):
                if len(edges := self.columns[feature].lossy_edges):
                    places = is_finite & (features == feature)
                    values[places] = edges[edges.searchsorted(values[places], side="right") - 1]
            return values

        keys = moved(splits.keys, np.repeat(splits.feature, splits.key_count))
        return replace(splits, threshold=moved(splits.threshold, splits.feature), keys=keys)


def _passing_copy(values: Array) -> Array:
    """A large one gets pages of its own, since the C library would keep a thread's after it has ended."""
    if values.nbytes < 2**20:
        return values.copy()
    copy = np.frombuffer(mmap.mmap(-1, values.nbytes, access=mmap.ACCESS_COPY), values.dtype)
    copy[:] = values
    return copy


def bin_table(
    schema: Schema,
    columns: Sequence[Encoded],
    rows: Integers,
    max_bins: int,
    threads: int,
    keep_rows: bool = True,
) -> Binned:
    """Every row gets a code, but only `rows` have a say in the edges."""
    length, kinds = len(columns[0]), schema.kinds
    counts = None if len(rows) == length else np.bincount(rows, minlength=length).astype(bool)

    def bin_column(feature: int) -> _core.BinnedColumn:
        values, kind, more_zeros = columns[feature], kinds[feature], 0
        if isinstance(values, SparseColumn):
            copy: Encoded = values
            counted = values.values if counts is None else values.values[counts[values.rows]]
            if len(counted) < len(rows):
                counted, more_zeros = np.append(counted, np.float32(0)), len(rows) - len(counted) - 1
        else:
            copy = values if values.flags.c_contiguous else _passing_copy(values)
            counted = copy if counts is None else copy[rows]
        if kind == _core.Kind.category:
            return _core.BinnedColumn(
                values, copy, length, kind, counted[:0], 0, len(schema.columns[feature].levels)
            )
        (ascending := _passing_copy(counted)).sort()
        return _core.BinnedColumn(values, copy, length, kind, ascending, more_zeros, max_bins)

    step = _CELLS_PER_TASK // length + 1
    tasks = [range(first, min(first + step, len(columns))) for first in range(0, len(columns), step)]
    with progress.unreported():
        parts = map_in_threads(lambda features: [*map(bin_column, features)], tasks, threads)
    binned = [column for part in parts for column in part]
    return Binned(
        binned, _core.BinnedTable(binned, keep_rows and len(binned) <= _MOST_COLUMNS_BY_ROW, threads)
    )
