"""A column of a sparse matrix, encoded without its zeros."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any, TypeAlias

import numpy as np

from splitwood.arrays import Array, Integers


class SparseColumn:
    """A column's stored values and their rows, which are a span of arrays that other columns may share.

    A matrix can have millions of columns, so one is cheap to make, and slices the arrays only when asked.
    """

    __slots__ = ("all_rows", "all_values", "begin", "end", "length")

    def __init__(
        self, rows: Integers, values: Array, length: int, begin: int = 0, end: int | None = None
    ) -> None:
        self.all_rows = rows
        self.all_values = values
        self.length = length
        self.begin = begin
        self.end = len(rows) if end is None else end

    @property
    def rows(self) -> Integers:
        """The stored rows, as int32 and ascending."""
        return self.all_rows[self.begin : self.end]

    @property
    def values(self) -> Array:
        return self.all_values[self.begin : self.end]

    def __len__(self) -> int:
        return self.length

    def dense(self) -> Array:
        values = np.zeros(self.length, self.values.dtype)
        values[self.rows] = self.values
        return values

    def take(self, rows: Integers) -> "SparseColumn":
        """Return the given rows, which must ascend."""
        places = rows.searchsorted(self.rows).astype(np.int32)
        is_taken = rows.take(places, mode="clip") == self.rows if len(rows) else places < 0
        return SparseColumn(places[is_taken], self.values[is_taken], len(rows))

    def __getitem__(self, rows: Any) -> Any:
        """Return the rows: sparse for a slice, and otherwise dense."""
        if not isinstance(rows, slice):
            return self.dense()[rows]
        begin, end, _ = rows.indices(self.length)
        stored = slice(*self.rows.searchsorted(np.array([begin, end], dtype=np.int32)))
        return SparseColumn(self.rows[stored] - np.int32(begin), self.values[stored], end - begin)


# An array, or for the callers that ask for them a SparseColumn or a BinCodes.
Encoded: TypeAlias = Any


def columns_of(starts: Integers, rows: Integers, values: Array, length: int) -> list[SparseColumn]:
    """Return the columns of a matrix in compressed sparse column form."""
    bounds = starts.tolist()
    return [*map(SparseColumn, repeat(rows), repeat(values), repeat(length), bounds, bounds[1:])]


def count_stored(columns: Sequence[Encoded]) -> Integers:
    """Return how many values each column stores."""
    return np.array(
        [one.end - one.begin if type(one) is SparseColumn else len(one) for one in columns], np.int64
    )


def as_dense(column: Encoded) -> Array:
    return column.dense() if isinstance(column, SparseColumn) else column


def stored_values(column: Encoded) -> Array:
    """Return the column's values, without the zeros that a sparse one leaves out."""
    return column.values if isinstance(column, SparseColumn) else column


def values_among(column: Encoded, rows: Integers) -> Array:
    """Return the values of these ascending rows, in which one 0 may stand for many."""
    if not isinstance(column, SparseColumn):
        return column[rows]
    values = (column if len(rows) == len(column) else column.take(rows)).values
    return values if len(values) == len(rows) else np.append(values, values.dtype.type(0))


def repeated(column: Encoded, origins: Integers) -> Encoded:
    """Return the column's rows at `origins`, which ascend and may repeat."""
    values = column[origins]
    if not isinstance(column, SparseColumn):
        return values
    return SparseColumn(rows := np.flatnonzero(values).astype(np.int32), values[rows], len(values))


def stacked(above: Encoded, below: Encoded) -> Encoded:
    """Join two columns end to end. The result is sparse if the first is."""
    if not isinstance(above, SparseColumn):
        return np.concatenate([above, below])
    if not isinstance(below, SparseColumn):
        below = SparseColumn(rows := np.flatnonzero(below).astype(np.int32), below[rows], len(below))
    rows = np.concatenate([above.rows, below.rows + np.int32(len(above))])
    return SparseColumn(rows, np.concatenate([above.values, below.values]), len(above) + len(below))
