"""Chooses a column's bins from sketches of its partitions, with the same result for any partitioning.

A long column's edges come from a sample, unless it has few values. core/data/bins.cpp places the edges.
"""

import mmap
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from splitwood import _core
from splitwood.arrays import Array, Floats, Integers
from splitwood.data.communicator import Communicator
from splitwood.data.round_values import roundest_between
from splitwood.data.sparse import Encoded, SparseColumn

BYTE_BINS = 255  # with the code for missing values, these fill a byte
# The sample has at most the first number of rows. A wide table's is cut to the cells, but not below the
# second.
MOST_ROWS_DRAWN, _FEWEST_ROWS_DRAWN, _MOST_CELLS_DRAWN = 250_000, 20_000, 25_000_000
# A column with up to this many distinct values is counted in full, so that a rare value keeps its bin.
_FEW_VALUES = 4096
_ROWS_COPIED_AT_ONCE = 16_384
_ZERO = np.zeros(1, np.float32)


class Bins(NamedTuple):
    """A column's bin edges, and each bin's lowest and highest value, as in core/data/bins.hpp."""

    edges: Floats
    lowest: Floats
    highest: Floats

    def merged(self, step: int) -> "Bins":
        """Return the bins with each `step` neighbours made one."""
        lasts = np.append(self.highest[:-1][step - 1 :: step], self.highest[-1])
        return Bins(*map(np.ascontiguousarray, (self.edges[step - 1 :: step], self.lowest[::step], lasts)))


class ValueCounts(NamedTuple):
    values: Array  # ascending
    counts: Integers | None = None  # None means one of each


class ColumnSketch(NamedTuple):
    """A summary of some rows of a column, which can be merged with others."""

    every: ValueCounts | None  # of all the rows; None if they hold too many distinct values
    drawn: ValueCounts | None  # of the sampled rows; None if the table is too short to be sampled


def hash63(numbers: Array) -> Array:
    """Return a 63-bit hash of each number, by SplitMix64's mixer."""
    bits = (numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(factor)
    return ((bits ^ bits >> np.uint64(31)) >> np.uint64(1)).astype(np.int64)


def draw_rows(first: int, rows: int, all_rows: int, columns: int = 1, max_bins: int = 0) -> Integers | None:
    """Return the sample's positions among `rows` rows that follow `first` others, or None to take all."""
    most = max(min(_MOST_CELLS_DRAWN // columns, MOST_ROWS_DRAWN), _FEWEST_ROWS_DRAWN, 4 * max_bins)
    return draw_at_most(most, first, rows, all_rows)


def draw_at_most(most: int, first: int, rows: int, all_rows: int) -> Integers | None:
    """Do as `draw_rows` does, for a sample of this size.

    One row is chosen by a hash from each equal stretch of the table, so a partition can find its own.
    """
    if (step := -(-all_rows // most)) <= 1:
        return None
    stretches = np.arange(first // step, (first + rows) // step + 1)
    places = stretches * step + hash63(stretches) % step - first
    return places[(places >= 0) & (places < rows)]


def draw_among(rows: Integers, comm: Communicator, columns: int = 1, max_bins: int = 0) -> Integers | None:
    """Return the sample's positions among this worker's `rows`, or None to take all."""
    return draw_rows(comm.exclusive_scan(len(rows)), len(rows), comm.sum(len(rows)), columns, max_bins)


def _temporary_like(values: Array) -> Array:
    """Return an empty array whose memory goes back to the system when it is freed.

    A large one is mapped directly, since malloc would keep a thread's memory after the thread has ended.
    """
    if values.nbytes < 2**20:
        return np.empty(len(values), values.dtype)
    pages = mmap.mmap(-1, values.nbytes, access=mmap.ACCESS_COPY)
    with suppress(AttributeError, OSError):  # only Linux has huge pages, which spare most page faults
        pages.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(pages, values.dtype)


def contiguous(columns: Sequence[Encoded]) -> list[Encoded]:
    """Return the columns, with copies of those that are views of a row-major table.

    They are copied together, a block of rows at a time, so that the table is fetched from memory once.
    """
    copies = [
        _temporary_like(one) if isinstance(one, np.ndarray) and not one.flags.c_contiguous else one
        for one in columns
    ]
    pairs = [(copy, one) for copy, one in zip(copies, columns, strict=True) if copy is not one]
    for begin in range(0, len(columns[0]), _ROWS_COPIED_AT_ONCE):
        for copy, one in pairs:
            copy[begin : begin + _ROWS_COPIED_AT_ONCE] = one[begin : begin + _ROWS_COPIED_AT_ONCE]
    return copies


def _sorted_values(values: Encoded) -> ValueCounts:
    if isinstance(values, SparseColumn):
        if not (zeros := len(values) - len(values.rows)):
            return _sorted_values(values.values)
        (ascending := np.concatenate([values.values, _ZERO])).sort()
        counts = np.ones(len(ascending), dtype=np.int64)
        counts[ascending.searchsorted(0)] = zeros
        return ValueCounts(ascending, counts)
    ascending = _temporary_like(values)
    ascending[:] = values
    ascending.sort()
    return ValueCounts(ascending)


def _counted(counted: ValueCounts) -> ValueCounts:
    """Merge equal values, and drop the missing ones."""
    values, counts = counted
    values = values[: values.searchsorted(values.dtype.type(np.nan))]
    starts = np.flatnonzero(np.r_[True, values[1:] != values[:-1]][: len(values)])
    if counts is None or not len(values):
        return ValueCounts(values[starts], np.diff(starts, append=len(values)))
    return ValueCounts(values[starts], np.add.reduceat(counts[: len(values)], starts))


def _merged(partitions: Sequence[ValueCounts]) -> ValueCounts:
    if len(partitions) == 1:
        return partitions[0]
    values, counts = (np.concatenate(field) for field in zip(*map(_counted, partitions), strict=True))
    order = np.argsort(values)
    return _counted(ValueCounts(values[order], counts[order]))


def sketch_column(values: Encoded, drawn: Integers | None, max_bins: int) -> ColumnSketch:
    if drawn is None:
        return ColumnSketch(_sorted_values(values), None)
    few = max(_FEW_VALUES, max_bins)
    sample = _sorted_values(values.take(drawn))
    for start in values[: 4 * few], values:  # a short prefix rules most columns out without a full sort
        if len((every := _counted(_sorted_values(start))).values) > few:
            return ColumnSketch(None, sample)
    return ColumnSketch(every, sample)


def choose_bins(
    sketches: Sequence[ColumnSketch], kind: _core.Kind, max_bins: int, round_edges: bool = False
) -> tuple[Bins, bool]:
    """Return the bins, and whether they come from the sample and so must still be `widened`."""
    every = [one.every for one in sketches if one.every is not None]
    drawn = [one.drawn for one in sketches if one.drawn is not None]
    counted = _merged(every) if len(every) == len(sketches) else None
    is_sampled = False
    if counted is None or (drawn and len(counted.values) > max(_FEW_VALUES, max_bins)):
        counted, is_sampled = _merged(drawn), True
    bins = Bins(*_core.choose_bins(*counted, kind, max_bins))
    if round_edges and kind != _core.Kind.ordered and (bins.lowest < bins.highest).any():
        bins = _with_round_edges(bins, _counted(counted).values.astype(float), kind == _core.Kind.date)
    return bins, is_sampled


def _with_round_edges(bins: Bins, values: Floats, is_date: bool) -> Bins:
    """Move each edge to the roundest place between the middles of its two bins. `values` ascend."""
    with np.errstate(invalid="ignore"):
        middles = bins.lowest / 2 + bins.highest / 2
    edges = []
    for edge, (low, high) in zip(bins.edges.tolist(), pairwise(middles.tolist()), strict=True):
        first, last = values.searchsorted([low, high])
        edges.append(roundest_between(low, high, edge, values[max(first - 1, 0) : last + 1], is_date))
    # A bin that is left without a value goes.
    cuts, kept = np.unique(values.searchsorted(edges, side="right"), return_index=True)
    return Bins(np.take(edges, kept), values[np.r_[0, cuts]], values[np.r_[cuts, len(values)] - 1])


def bin_short_columns(
    columns: Sequence[Encoded],
    kinds: Sequence[_core.Kind],
    rows: Integers,
    drawn: Integers | None,
    max_bins: int,
    threads: int,
) -> list[_core.BinnedColumn]:
    """Bin columns in one call of the core, with the bins that `find_bins` gives for their `rows`."""
    uses = np.zeros(len(columns[0]), np.uint8)
    uses[rows] = 1
    if drawn is not None:
        uses[rows[drawn]] = 2
    return _core.bin_short_columns(columns, kinds, uses, max_bins, max(_FEW_VALUES, max_bins), threads)


def widened(bins: Bins, values: Encoded) -> Bins:
    """Return the bins with their lowest and highest values extended to cover these values."""
    if isinstance(values, SparseColumn):
        values = np.append(values.values, _ZERO[: len(values) - len(values.rows)])
    return Bins(*_core.widen_bins(bins, values))


def widest(by_partition: Sequence[Bins]) -> Bins:
    """Return the bins whose lowest and highest values cover those of every partition."""
    edges, lowest, highest = zip(*by_partition, strict=True)
    return Bins(edges[0], np.min(lowest, axis=0), np.max(highest, axis=0))


def find_bins(
    values: Encoded,
    drawn: Integers | None,
    kind: _core.Kind,
    max_bins: int,
    comm: Communicator,
    round_edges: bool = False,
) -> Bins:
    """Sketch, choose and widen the bins of a column whose rows may be spread over workers."""
    bins, is_sampled = choose_bins(
        comm.allgather(sketch_column(values, drawn, max_bins)), kind, max_bins, round_edges
    )
    return widest(comm.allgather(widened(bins, values))) if is_sampled else bins
