"""The first pass over the partitions, which finds the table's columns, categories, classes and size."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from splitwood import _core
from splitwood.arrays import Array, Floats, Integers
from splitwood.data.cells import are_long_codes, long_integers
from splitwood.data.encoding import EXACT_IN_FLOAT32, chosen_positions, encode, learn_schema
from splitwood.data.exposure import as_rates, marked, read_exposure, read_offset
from splitwood.data.schema import Column, Schema
from splitwood.data.source import Source, open_source
from splitwood.data.spelled import MISSING_SPELLINGS
from splitwood.data.targets import Target, read_targets, read_targets_extending, read_weights, rows_that_count
from splitwood.distributed.partitions import Partition, Partitions
from splitwood.wording import quoted

_MOST_LONG_INTEGERS = 1000


class Span(NamedTuple):
    """The position of a partition in the table."""

    first_row: int
    rows: int
    counted_before: int  # the rows of positive weight in earlier partitions


class PartitionValues(NamedTuple):
    """A partition's encoded values. `counted` lists its rows of positive weight."""

    columns: list[Array]
    targets: Floats
    weights: Floats | None
    counted: Integers
    offset: Floats | None
    exposure: Floats | None  # the targets are then rates, and the weights have been multiplied by it


@dataclass(frozen=True, eq=False)
class SchemaScan:
    """The schema, targets and size of one partition, or of several merged."""

    schema: Schema
    precisions: list[Any]  # by column: float32 or float64
    targets: tuple[Target, ...]
    class_weight: Any
    rows: int
    counted_rows: int
    has_weights: bool
    has_groups: bool
    # Each column's integers, if they are few and too long for a double, for comparing between partitions.
    long_integers: dict[int, frozenset[str]]

    def read(self, partition: Partition, span: Span, features: Sequence[int]) -> PartitionValues:
        """Read these columns of a non-empty partition, in the whole table's codes."""
        source = open_source(partition.X)
        if source.rows != span.rows:
            raise ValueError(
                "The table changed while it was being read. If Dask computes it at random, persist it first."
            )
        columns = [
            values.astype(self.precisions[feature], copy=False)
            for feature, values in zip(features, encode(self.schema, source, features), strict=True)
        ]
        codes = read_targets_extending(self.targets, partition.y, source.rows)[1]
        return _read_roles(partition, self.targets, codes, self.class_weight)._replace(columns=columns)


def _read_roles(
    partition: Partition, targets: tuple[Target, ...], y: Floats, class_weight: Any
) -> PartitionValues:
    """Read all of a partition but its columns, given its encoded targets."""
    exposure = read_exposure(partition.exposure, len(y))
    y, weights = as_rates(y, read_weights(partition.sample_weight, len(y), is_partition=True), exposure)
    counted = rows_that_count(class_weight, targets, y, weights)
    return PartitionValues([], y, weights, counted, read_offset(partition.offset, len(y)), exposure)


def scan_schema(
    partitions: Partitions, categorical: Any, missing_values: Any, classify: bool, class_weight: Any
) -> tuple[SchemaScan, list[Span]]:
    spans, so_far, rows, counted = [], None, 0, 0
    for found in partitions.map(
        partial(_scan_partition, categorical, missing_values, classify, class_weight)
    ):
        spans.append(Span(rows, found.rows if found else 0, counted))
        if so_far and found and (mixed := _dates_among_text(so_far, found) | _long_codes(so_far, found)):
            # These columns are categories after all. Partitions that took them for dates or numbers listed no
            # categories, so the scan starts again.
            forced = chosen_positions(categorical, names := found.schema.names) | mixed
            return scan_schema(
                partitions, [at in forced for at in range(len(names))], missing_values, classify, class_weight
            )
        if found:
            so_far = _merged(so_far, found) if so_far else found
            rows, counted = so_far.rows, so_far.counted_rows
        if rows > _core.MOST_ROWS:
            raise ValueError(f"The table is past the limit of {_core.MOST_ROWS:,} rows.")
    if so_far is None:
        raise ValueError("The table has no rows.")
    if counted == 0:
        raise ValueError("sample_weight, class_weight or exposure gives every row a weight of zero.")
    return replace(so_far, precisions=[precision or np.float64 for precision in so_far.precisions]), spans


def _scan_partition(
    categorical: Any, missing_values: Any, classify: bool, class_weight: Any, partition: Partition
) -> SchemaScan | None:
    """Scan one partition. A column that is all missing gets no precision, since its type is unknown."""
    source = open_source(partition.X)
    if source.rows == 0:
        return None
    schema, columns = learn_schema(source, categorical, missing_values)
    targets, codes = read_targets(partition.y, source.rows, classify)
    targets = marked(targets, partition.exposure, partition.offset)
    roles = _read_roles(partition, targets, codes, class_weight)
    return SchemaScan(
        schema,
        [None if np.isnan(values[0]) and np.isnan(values).all() else values.dtype.type for values in columns],
        targets,
        class_weight,
        source.rows,
        len(roles.counted),
        roles.weights is not None,
        partition.groups is not None,
        dict(_few_long_integers(source, schema)),
    )


def _few_long_integers(source: Source, schema: Schema) -> Iterator[tuple[int, frozenset[str]]]:
    for at, column in enumerate(schema.columns):
        is_numbers = column.kind == "number" or column.category_type == "number"
        digits = long_integers(source.column(at)) if is_numbers and not source.stored else None
        if digits is not None and len(distinct := digits.unique()) <= _MOST_LONG_INTEGERS:
            yield at, frozenset(distinct.to_pylist())


def _both_long_integers(first: SchemaScan, second: SchemaScan) -> dict[int, frozenset[str]]:
    one, other = first.long_integers, second.long_integers
    return one | other | {at: one[at] | other[at] for at in one.keys() & other.keys()}


def _long_codes(first: SchemaScan, second: SchemaScan) -> set[int]:
    """Return the columns that one scan took for numbers, but that hold codes too long for a double."""
    if first.schema.names != second.schema.names:
        return set()
    return {
        at
        for at, digits in _both_long_integers(first, second).items()
        if "number" in (first.schema.columns[at].kind, second.schema.columns[at].kind)
        and are_long_codes(pa.array(digits, pa.string()), first.rows + second.rows)
    }


def _dates_among_text(first: SchemaScan, second: SchemaScan) -> set[int]:
    """Return the columns that hold dates in one scan and other text in the other."""
    if first.schema.names != second.schema.names:
        return set()
    columns = zip(
        first.schema.columns, second.schema.columns, first.precisions, second.precisions, strict=True
    )
    return {
        at
        for at, (one, other, *known) in enumerate(columns)
        if all(known)
        and {one.kind, other.kind} == {"date", "category"}
        and any(
            category.strip().lower() not in MISSING_SPELLINGS
            for category in one.categories + other.categories
        )
    }


def _merged(first: SchemaScan, second: SchemaScan) -> SchemaScan:
    if first.schema.names != second.schema.names or len(first.targets) != len(second.targets):
        raise ValueError("The table's partitions don't all have the same columns.")
    columns, precisions = [], []
    for one, other, *known in zip(
        first.schema.columns, second.schema.columns, first.precisions, second.precisions, strict=True
    ):
        column = _merged_column(one, other) if all(known) else other if known[1] else one
        columns.append(column)
        is_double = np.float64 in known or len(column.categories) >= EXACT_IN_FLOAT32
        precisions.append(np.float64 if is_double else known[0] or known[1])
    return replace(
        first,
        schema=replace(first.schema, columns=tuple(columns)),
        precisions=precisions,
        targets=tuple(map(_merged_target, first.targets, second.targets)),
        rows=first.rows + second.rows,
        long_integers=_both_long_integers(first, second),
        counted_rows=first.counted_rows + second.counted_rows,
    )


def _merged_column(one: Column, other: Column) -> Column:
    if {one.kind, other.kind} == {"date", "category"}:  # the categories, such as NA, all mean missing
        return one if one.kind == "date" else other
    if one.text_format.unit != other.text_format.unit and one.kind == other.kind == "date":
        raise ValueError(
            f"Column {quoted(one.name)} has a time zone in one partition and none in another. "
            "Give all of its times one."
        )
    if one.kind != other.kind:
        raise ValueError(
            f"Column {quoted(one.name)} is of kind {one.kind} in one partition and {other.kind} in "
            "another. Give it one type."
        )
    if one.text_format.notation != other.text_format.notation:  # of numbers that came as text
        if one.text_format.notation and other.text_format.notation:
            raise ValueError(
                f"Column {quoted(one.name)} has decimal points in one partition and decimal "
                "commas in another. Give it as numbers."
            )
        return one if one.text_format.notation else other
    if one.kind == "ordered":
        shorter, longer = sorted((one, other), key=lambda column: len(column.categories))
        if (
            tuple(category for category in longer.categories if category in shorter.codes)
            != shorter.categories
        ):
            raise ValueError(
                f"The table's partitions list the ordered categories of {quoted(one.name)} differently. "
                "Give each the full list."
            )
        return longer
    held = one.category_type if one.category_type == other.category_type else "text"
    new = [category for category in other.categories if category not in one.codes]
    if not new and held == one.category_type:
        return one
    return replace(
        one,
        categories=tuple(sorted([*one.categories, *new], key=Decimal if held == "number" else str)),
        category_type=held,
    )


def _merged_target(one: Target, other: Target) -> Target:
    if one.classes is None or other.classes is None:
        return one
    labels = np.concatenate([one.classes, other.classes])
    return replace(one, classes=read_targets(labels, len(labels), True)[0][0].classes)
