"""Chooses a column's bins from outlines of its parts, alike for any partitioning.

A long column's edges come from a sample, unless it has few values. core/data/bins.cpp says where they go.
"""

import mmap
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from splitwood import _core
from splitwood.arrays import Array, Floats, Integers, aligned
from splitwood.data.communicator import Communicator
from splitwood.data.sparse import Encoded, SparseColumn

BYTE_BINS = 255  # with the gaps' code, these fill a byte
# The sample is at most the first, and for a wide table nearer the second.
MOST_ROWS_DRAWN, _FEWEST_ROWS_DRAWN, _MOST_CELLS_DRAWN = 250_000, 20_000, 25_000_000
# Up to so many values are counted in every row, so that a rare one keeps its bin.
_FEW_VALUES = 4096
_ZERO = np.zeros(1, np.float32)


class Bins(NamedTuple):
    """As in core/data/bins.hpp."""

    edges: Floats
    lowest: Floats
    highest: Floats


class ValueCounts(NamedTuple):
    values: Array  # ascending
    counts: Integers | None = None  # or one each


class ColumnSketch(NamedTuple):
    """Of some rows of a column."""

    every: ValueCounts | None  # unless they hold too many values
    drawn: ValueCounts | None  # unless the table is too short to be sampled


def scrambled(numbers: Array) -> Array:
    """A hash of each, in 63 bits: SplitMix64's mixer."""
    bits = (numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(factor)
    return ((bits ^ bits >> np.uint64(31)) >> np.uint64(1)).astype(np.int64)


def draw_rows(first: int, rows: int, all_rows: int, columns: int = 1, max_bins: int = 0) -> Integers | None:
    """The places of the sample among `rows` that follow `first` others, or None if it is the whole table.

    It takes one row at random from each stretch, so any part can tell its own.
    """
    most = max(min(_MOST_CELLS_DRAWN // columns, MOST_ROWS_DRAWN), _FEWEST_ROWS_DRAWN, 4 * max_bins)
    if (step := -(-all_rows // most)) <= 1:
        return None
    stretches = np.arange(first // step, (first + rows) // step + 1)
    places = stretches * step + scrambled(stretches) % step - first
    return places[(places >= 0) & (places < rows)]


def draw_among(rows: Integers, comm: Communicator, columns: int = 1, max_bins: int = 0) -> Integers | None:
    return draw_rows(comm.exclusive_scan(len(rows)), len(rows), comm.sum(len(rows)), columns, max_bins)


def passing_copy(values: Array) -> Array:
    """A large one gets pages of its own, since the C library would keep a thread's after it has ended."""
    if values.nbytes < 2**20:
        return values.copy()
    copy = np.frombuffer(mmap.mmap(-1, values.nbytes, access=mmap.ACCESS_COPY), values.dtype)
    copy[:] = values
    return copy


def _sorted_values(values: Encoded) -> ValueCounts:
    if isinstance(values, SparseColumn):
        if not (zeros := len(values) - len(values.rows)):
            return _sorted_values(values.values)
        (ascending := np.concatenate([values.values, _ZERO])).sort()
        counts = np.ones(len(ascending), dtype=np.int64)
        counts[ascending.searchsorted(0)] = zeros
        return ValueCounts(ascending, counts)
    (ascending := passing_copy(values)).sort()
    return ValueCounts(ascending)


def _counted(counted: ValueCounts) -> ValueCounts:
    """Distinct, and without gaps."""
    values, counts = counted
    values = values[: values.searchsorted(values.dtype.type(np.nan))]
    starts = np.flatnonzero(np.r_[True, values[1:] != values[:-1]][: len(values)])
    if counts is None or not len(values):
        return ValueCounts(values[starts], np.diff(starts, append=len(values)))
    return ValueCounts(values[starts], np.add.reduceat(counts[: len(values)], starts))


def _merged(partitions: Sequence[ValueCounts]) -> ValueCounts:
    if len(partitions) == 1:
        return ValueCounts(*map(aligned, partitions[0]))
    values, counts = (np.concatenate(field) for field in zip(*map(_counted, partitions), strict=True))
    order = np.argsort(values)
    return _counted(ValueCounts(values[order], counts[order]))


def sketch_column(values: Encoded, drawn: Integers | None, max_bins: int) -> ColumnSketch:
    if drawn is None:
        return ColumnSketch(_sorted_values(values), None)
    few = max(_FEW_VALUES, max_bins)
    sample = _sorted_values(values.take(drawn))
    for start in values[: 4 * few], values:  # the first spares most columns the sort
        if len((every := _counted(_sorted_values(start))).values) > few:
            return ColumnSketch(None, sample)
    return ColumnSketch(every, sample)


def choose_bins(sketches: Sequence[ColumnSketch], kind: _core.Kind, max_bins: int) -> tuple[Bins, bool]:
    """And whether they come from the sample, and so have yet to be `widened`."""
    every = [one.every for one in sketches if one.every is not None]
    drawn = [one.drawn for one in sketches if one.drawn is not None]
    counted = _merged(every) if len(every) == len(sketches) else None
    if counted is None or (drawn and len(counted.values) > max(_FEW_VALUES, max_bins)):
        return Bins(*_core.choose_bins(*_merged(drawn), kind, max_bins)), True
    return Bins(*_core.choose_bins(*counted, kind, max_bins)), False


def widened(bins: Bins, values: Encoded) -> Bins:
    if isinstance(values, SparseColumn):
        values = np.append(values.values, _ZERO[: len(values) - len(values.rows)])
    return Bins(*_core.widen_bins(bins, values))


def widest(parts: Sequence[Bins]) -> Bins:
    edges, lowest, highest = zip(*parts, strict=True)
    return Bins(edges[0], np.min(lowest, axis=0), np.max(highest, axis=0))


def find_bins(
    values: Encoded, drawn: Integers | None, kind: _core.Kind, max_bins: int, comm: Communicator
) -> Bins:
    """All those steps, for a column that the peers hold."""
    bins, is_sampled = choose_bins(comm.allgather(sketch_column(values, drawn, max_bins)), kind, max_bins)
    return widest(comm.allgather(widened(bins, values))) if is_sampled else bins
