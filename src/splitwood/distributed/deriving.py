"""The pass over the partitions that gathers a sample, on which a learner chooses its derived columns."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from splitwood.arrays import Array
from splitwood.data.dataset import Dataset
from splitwood.data.derivation import Derivation
from splitwood.data.derived_columns import with_derivations
from splitwood.data.groups import group_keys
from splitwood.distributed.partitions import Partition, Partitions
from splitwood.distributed.schema_scan import SchemaScan, Span
from splitwood.learn.deriving.sample import sample_places, with_rows
from splitwood.learn.learner import Learner


def with_derived_columns(
    learner: Learner, partitions: Partitions, scan: SchemaScan, spans: Sequence[Span]
) -> SchemaScan:
    """Return the scan with the derived columns that a fit on the whole table in memory would have."""
    if not learner.may_derive(scan.schema, scan.counted_rows):
        return scan
    derivations = partitions.reduce(
        partial(_find_derivations, learner, scan), partial(_sample_partition, scan), spans
    )
    schema = with_derivations(scan.schema, derivations)
    return replace(scan, schema=schema, precisions=[*scan.precisions, *[np.float64] * len(derivations)])


def _find_derivations(learner: Learner, scan: SchemaScan, pieces: list[Any]) -> list[Derivation]:
    y, weights, groups, *columns = (
        None if own[0] is None else np.concatenate(own) for own in zip(*filter(None, pieces), strict=True)
    )
    assert y is not None
    sample = Dataset(scan.schema, columns, scan.targets, y, weights, groups)
    return learner.find_derivations(with_rows(sample, np.arange(len(y))))


def _sample_partition(scan: SchemaScan, partition: Partition, span: Span) -> list[Array | None] | None:
    """Return the sampled rows' targets, weights and groups, and then their columns."""
    if span.rows == 0:
        return None
    width = len(scan.schema.columns)
    columns, targets, weights, counted = scan.read(partition, span, range(width))
    groups = None if partition.groups is None else group_keys(partition.groups, span.rows, span.first_row)
    rows = counted[sample_places(span.counted_before, len(counted), scan.counted_rows, width)]
    return [None if values is None else values[rows] for values in (targets, weights, groups, *columns)]
