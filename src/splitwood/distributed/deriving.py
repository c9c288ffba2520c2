"""The pass over the partitions that gathers a sample, on which a learner chooses its derived columns."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from splitwood.data.derivation import Derivation
from splitwood.data.derived_columns import with_derivations
from splitwood.distributed.partitions import Partition, Partitions
from splitwood.distributed.samples import Piece, joined, piece_of
from splitwood.distributed.schema_scan import SchemaScan, Span
from splitwood.learn.deriving.sample import sample_places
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


def _find_derivations(learner: Learner, scan: SchemaScan, pieces: list[Piece | None]) -> list[Derivation]:
    return learner.find_derivations(joined(scan, pieces))


def _sample_partition(scan: SchemaScan, partition: Partition, span: Span) -> Piece | None:
    if span.rows == 0:
        return None
    width = len(scan.schema.columns)
    values = scan.read(partition, span, range(width))
    places = sample_places(span.counted_before, len(values.counted), scan.counted_rows, width)
    return piece_of(partition, span, values, values.counted[places])
