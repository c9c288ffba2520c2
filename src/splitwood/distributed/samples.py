"""The passes that gather some of a partitioned table's rows in one place, or add up its predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from splitwood.arrays import Array, Floats, Integers
from splitwood.data.dataset import Dataset
from splitwood.data.groups import group_keys
from splitwood.distributed.partitions import Partition, Partitions
from splitwood.distributed.schema_scan import PartitionValues, SchemaScan, Span
from splitwood.learn.finishing import find_totals
from splitwood.learn.held_out import HeldOut
from splitwood.learn.intervals import fit_intervals
from splitwood.learn.learner import Learner
from splitwood.model.fitted import Model
from splitwood.model.intervals import Intervals

# Some rows' targets, weights, groups, offsets and exposure, and then their columns.
Piece = list[Array | None]


def piece_of(partition: Partition, span: Span, values: PartitionValues, rows: Integers) -> Piece:
    """Return these rows of a partition, given all its values."""
    groups = None if partition.groups is None else group_keys(partition.groups, span.rows, span.first_row)
    by_row = values.targets, values.weights, groups, values.offset, values.exposure, *values.columns
    return [None if own is None else own[rows] for own in by_row]


def joined(scan: SchemaScan, pieces: list[Piece | None]) -> Dataset:
    """Return the pieces as the dataset that the same rows of a table in memory would give."""
    arrays: list[Any] = [
        None if own[0] is None else np.concatenate(own) for own in zip(*filter(None, pieces), strict=True)
    ]
    y, weights, groups, offset, exposure, *columns = arrays
    whole = Dataset(scan.schema, columns, scan.targets, y, weights, groups, offset, exposure)
    return whole.with_rows(np.arange(len(y)))


@dataclass(frozen=True)
class InPartitions:
    """A partitioned table, for the steps of splitwood.learn.finishing."""

    partitions: Partitions
    scan: SchemaScan
    spans: Sequence[Span]
    learner: Learner

    def totals(self, model: Model) -> Floats:
        return np.sum(list(self.partitions.map(partial(_totals, self.scan, model), self.spans)), axis=0)

    def intervals(self, held_out: HeldOut) -> tuple[Intervals, ...]:
        ends = held_out.rows.searchsorted([span.first_row for span in self.spans[1:]])
        return self.partitions.reduce(
            partial(_fit_intervals, self.scan, held_out, self.learner),
            partial(_take_rows, self.scan),
            self.spans,
            np.split(held_out.rows, ends),
        )


def _read(scan: SchemaScan, partition: Partition, span: Span) -> PartitionValues:
    return scan.read(partition, span, range(len(scan.schema.columns)))


def _totals(scan: SchemaScan, model: Model, partition: Partition, span: Span) -> Floats:
    if span.rows == 0:
        return np.zeros((3, len(scan.targets)))
    columns, y, weights, *_ = _read(scan, partition, span)
    return find_totals(model, Dataset(scan.schema, columns, scan.targets, y, weights), 1)


def _take_rows(scan: SchemaScan, partition: Partition, span: Span, rows: Integers) -> Piece | None:
    return (
        piece_of(partition, span, _read(scan, partition, span), rows - span.first_row) if len(rows) else None
    )


def _fit_intervals(
    scan: SchemaScan, held_out: HeldOut, learner: Learner, pieces: list[Piece | None]
) -> tuple[Intervals, ...]:
    return fit_intervals(
        replace(joined(scan, pieces), weights=held_out.weights), held_out.predictions, learner
    )
