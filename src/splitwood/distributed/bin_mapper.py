"""The second and third passes over the partitions: choosing the bins, and packing the rows into shards."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from splitwood import _core
from splitwood.arrays import Array, Floats, rows_of
from splitwood.data.bin_codes import BinCodes
from splitwood.data.bins import Bins, ColumnSketch, choose_bins, draw_rows, sketch_column, widened, widest
from splitwood.data.communicator import Communicator
from splitwood.data.dataset import Dataset, Duplicates
from splitwood.data.duplicates import (
    Hashes,
    chance_of_duplicate,
    column_sets_to_compare,
    count_changes,
    find_duplicates,
    sampled_places,
)
from splitwood.data.groups import group_keys
from splitwood.data.targets import rows_that_count
from splitwood.distributed.partitions import Partition, Partitions
from splitwood.distributed.schema_scan import SchemaScan, Span
from splitwood.learn.requirements import Requirements
from splitwood.threads import map_in_threads

# Boosting wants the bytes a row at a time. Up to this many it also pays to hold them a column at a time.
MOST_CELLS_HELD_TWICE = 200_000_000


@dataclass(frozen=True, eq=False)
class EncodedRows:
    """A range of the table's rows, encoded as values or as bin numbers."""

    columns: list[Array]
    targets: Floats
    weights: Array | None
    offset: Array | None
    groups: Array | None  # (n_rows,), from `group_keys`
    hashes: Array | None  # (n_rows, n_comparisons), for finding duplicate rows
    ranges: dict[int, Bins]  # each sampled column's bins, widened to cover these rows' values

    @property
    def optional(self) -> tuple[Array | None, ...]:
        return self.weights, self.offset, self.groups, self.hashes

    def within(self, rows: slice) -> "EncodedRows":
        weights, offset, groups, hashes = (None if own is None else own[rows].copy() for own in self.optional)
        columns = [values[rows].copy() for values in self.columns]
        return EncodedRows(columns, self.targets[rows].copy(), weights, offset, groups, hashes, self.ranges)


@dataclass(frozen=True, eq=False)
class BinMapper:
    """Encodes any partition with the whole table's schema and bins."""

    scan: SchemaScan
    bins: dict[int, Bins] | None = None  # for the columns that aren't categories; None keeps the values
    sampled: frozenset[int] = frozenset()  # the columns whose bins come from the sample
    # If the method must find duplicate rows: the sets of columns to compare, and each one's `Hashes.chance`.
    compared: Sequence[list[int]] = ()
    chances: Sequence[float] = ()

    def encode(self, partition: Partition, span: Span, threads: int = 1) -> EncodedRows | None:
        if span.rows == 0:
            return None
        schema = self.scan.schema
        features = range(len(schema.columns))
        columns, targets, weights, counted, offset, _ = self.scan.read(partition, span, features)
        groups = None if partition.groups is None else group_keys(partition.groups, span.rows, span.first_row)
        by_set = [_core.hash_rows([columns[at] for at in some], span.rows, threads) for some in self.compared]
        hashes = np.column_stack(by_set) if by_set else None
        if (bins := self.bins) is None:
            return EncodedRows(columns, targets, weights, offset, groups, hashes, {})
        ranges = {}

        def code(feature: int) -> Array:
            values, categories = (
                np.ascontiguousarray(columns[feature]),
                len(schema.columns[feature].categories),
            )
            if feature in self.sampled:
                ranges[feature] = widened(bins[feature], rows_of(values, counted))
            kind = schema.kinds[feature]
            return _core.BinnedColumn(
                values, values, span.rows, kind, bins.get(feature), categories
            ).copy_codes()

        return EncodedRows(
            map_in_threads(code, features, threads), targets, weights, offset, groups, hashes, ranges
        )

    def pack(self, blocks: Iterable[EncodedRows], rows: int) -> EncodedRows:
        """Concatenate the blocks, holding only one of them at a time."""
        packed, first = None, 0
        for block in blocks:
            packed = packed or _empty_like(block, rows)
            place = slice(first, first := first + len(block.targets))
            for whole, piece in zip(_arrays(packed), _arrays(block), strict=True):
                whole[place] = piece
            packed.ranges.update(
                {feature: widest([bins, packed.ranges[feature]]) for feature, bins in block.ranges.items()}
            )
        assert packed is not None
        return packed

    def shard(self, block: EncodedRows, comm: Communicator, worker_group: Communicator) -> Dataset:
        """Return packed rows as a Dataset, with bins, groups and duplicates agreed among the workers."""
        scan, columns = self.scan, list[object](block.columns)
        if self.bins is not None:
            ranges = comm.allgather(block.ranges)
            bins = self.bins | {feature: widest([own[feature] for own in ranges]) for feature in self.sampled}
            columns = [
                BinCodes(
                    codes, bins.get(feature), len(column.categories), scan.precisions[feature] == np.float32
                )
                for feature, (codes, column) in enumerate(
                    zip(block.columns, scan.schema.columns, strict=True)
                )
            ]
        groups, duplicates = None if block.groups is None else comm.codes(block.groups), None
        if block.hashes is not None:
            counted = rows_that_count(scan.class_weight, scan.targets, block.targets, block.weights)
            hashes = [
                Hashes(rows_of(own, counted), partial(float, chance))
                for own, chance in zip(block.hashes.T, self.chances, strict=True)
            ]
            if (numbers := find_duplicates(hashes, rows_of(block.targets, counted), comm)) is not None:
                duplicates = Duplicates(counted, numbers)
        return Dataset(
            scan.schema,
            columns,
            scan.targets,
            block.targets,
            block.weights,
            groups,
            block.offset,
            is_shard=True,
            duplicates=duplicates,
            comm=comm,
            worker_group=worker_group,
        )


def make_bin_mapper(
    partitions: Partitions, scan: SchemaScan, spans: Sequence[Span], requirements: Requirements
) -> BinMapper:
    """Choose the bins, and the columns that duplicates are compared on, in one pass over the partitions."""
    kinds, max_bins = scan.schema.kinds, requirements.max_bins
    if max_bins is None and not requirements.finds_duplicates:
        return BinMapper(scan)
    binned = [feature for feature, kind in enumerate(kinds) if max_bins and kind != _core.Kind.category]
    summaries = partitions.map(
        partial(_sample_partition, scan, binned, max_bins or 0, requirements.finds_duplicates), spans
    )
    sketches, samples, changes = zip(*filter(None, summaries), strict=True)
    bin_mapper = BinMapper(scan)
    if requirements.finds_duplicates:
        by_column = [*map(np.concatenate, zip(*samples, strict=True))]
        compared = column_sets_to_compare(
            kinds[: len(by_column)], zip(by_column, np.sum(changes, axis=0), strict=True), scan.counted_rows
        )
        chances = [
            chance_of_duplicate((by_column[at] for at in some), scan.counted_rows) for some in compared
        ]
        bin_mapper = replace(bin_mapper, compared=compared, chances=chances)
    if max_bins is None:
        return bin_mapper
    chosen = {
        feature: choose_bins(own, kinds[feature], max_bins, requirements.round_edges)
        for feature, own in zip(binned, zip(*sketches, strict=True), strict=True)
    }
    sampled = frozenset(feature for feature, (_, is_sampled) in chosen.items() if is_sampled)
    return replace(bin_mapper, bins={feature: bins for feature, (bins, _) in chosen.items()}, sampled=sampled)


def _sample_partition(
    scan: SchemaScan,
    binned: list[int],
    max_bins: int,
    finds_duplicates: bool,
    partition: Partition,
    span: Span,
) -> tuple[list[ColumnSketch], list[Array], list[int]] | None:
    """Return sketches of the `binned` columns, and to find duplicates a sample of every column.

    Each sample is sorted, so that no row can be rebuilt from them, and comes with its `count_changes`.
    """
    if span.rows == 0:
        return None
    width, given = len(scan.schema.columns), len(scan.schema.given)
    features = range(width) if finds_duplicates else binned
    found, _, _, counted, *_ = scan.read(partition, span, features)
    columns = dict(zip(features, found, strict=True))
    place = span.counted_before, len(counted), scan.counted_rows
    drawn, sampled = draw_rows(*place, width, max_bins), counted[sampled_places(*place, given)]
    samples = [values[sampled] for values in found[:given]] if finds_duplicates else []
    return (
        [sketch_column(rows_of(columns[feature], counted), drawn, max_bins) for feature in binned],
        [*map(np.sort, samples)],
        [*map(count_changes, samples)],
    )


def _arrays(block: EncodedRows) -> list[Array]:
    return [array for array in (*block.columns, block.targets, *block.optional) if array is not None]


def _empty_like(block: EncodedRows, rows: int) -> EncodedRows:
    """Allocate this many rows in the types of `block`. The one-byte columns share a matrix."""
    count = sum(values.itemsize == 1 for values in block.columns)
    matrix = np.empty((rows, count), np.uint8, order="F" if rows * count <= MOST_CELLS_HELD_TWICE else "C")
    places = iter(matrix.T)
    columns = [
        next(places) if values.itemsize == 1 else np.empty(rows, values.dtype) for values in block.columns
    ]
    weights, offset, groups, hashes = (
        None if field is None else np.empty((rows, *field.shape[1:]), field.dtype) for field in block.optional
    )
    return EncodedRows(
        columns, np.empty((rows, block.targets.shape[1])), weights, offset, groups, hashes, dict(block.ranges)
    )
