"""Reads a table that holds a model's columns and the true values."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from splitwood.arrays import Array, Floats, Integers
from splitwood.data.cells import read_numbers
from splitwood.data.encoding import encode, learn_schema
from splitwood.data.exposure import as_rates
from splitwood.data.schema import Schema
from splitwood.data.source import cells_of, open_source
from splitwood.data.targets import Target, target_column
from splitwood.evaluation.extra_predictions import ExtraPredictions
from splitwood.evaluation.file_details import with_text_formats
from splitwood.evaluation.preparation import report_dropped
from splitwood.evaluation.sample import Sample
from splitwood.evaluation.training_table import TrainingTable
from splitwood.evaluation.true_values import (
    TruthColumns,
    as_truth,
    read_roles,
    read_true_values,
    training_weight,
    with_rates,
)
from splitwood.evaluation.truth import TrueLabels, checksums, with_origin
from splitwood.explain.layout import percent_text
from splitwood.io.apply_schema import apply_schema, as_table
from splitwood.io.grid import Grid, is_blank
from splitwood.io.keys import NO_KEY, key_hashes
from splitwood.io.model_tables import reading_for, target_cells
from splitwood.io.read_options import ReadOptions
from splitwood.io.role_columns import RoleColumns, role_columns
from splitwood.io.roles import check_one_weight
from splitwood.io.sources import TableSource
from splitwood.model.fitted import Model
from splitwood.model.provenance import checksum
from splitwood.notices import InputError, Option
from splitwood.wording import printable


@dataclass(frozen=True, eq=False)
class Labelled:
    """A table that is typed for a model, with its true values."""

    model: Model  # it matches columns by name, even if it was fitted on an array
    table: Any
    name: str  # the target's
    truth: TrueLabels
    group_keys: Integers | None  # (n_rows,), if a group column was asked for and the file has it

    def predict(self) -> Floats:
        """Return each row's probabilities, number or quantiles."""
        return self.model.predict_values(self.table, offset=self.truth.offset)[:, 0]


class Predicted(NamedTuple):
    """A model's predictions for a table, with its true values."""

    name: str  # the target's
    values: Floats
    truth: TrueLabels
    group_keys: Integers | None


def read_labelled(
    model: Model,
    source: TableSource,
    reading: ReadOptions,
    name: str | None,
    weight: str | None,
    frequency: str | None = None,
    whole: bool | None = False,
    group: str | None = None,
    exposure: str | None = None,
    offset: str | None = None,
    coverage: float | None = None,
) -> Labelled:
    """Read the rows that have a target.

    `whole` reads the columns that the model doesn't test, too. None does so if the table has them all.
    Without a `coverage`, the truth has the model's usual intervals if the table has the columns for them.
    """
    name = _target_name(model, name, weight, frequency)
    columns, extra = role_columns(model.targets[0], exposure, offset, True), ExtraPredictions(model, coverage)
    grid = source.read(reading_for(model, reading, name))
    roles = _find_roles(model, grid, reading, name, weight, frequency, columns)
    grid, sample, totals = read_true_values(grid, model.targets[0], roles, reading)
    whole = all(map(grid.find, model.schema.names)) if whole is None else whole
    named, table = extra.feature_reader(whole).read(grid, reading, roles.names)
    truth = with_rates(totals, sample, roles)._replace(
        **extra.settings, **extra.by_row(named, replace(sample, table=table))
    )
    truth = with_origin(truth, named, checksums(named, table, truth.values, totals.weights))
    return Labelled(named, table, roles.name, truth, _keys_in(grid, group))


def _keys_in(grid: Grid, group: str | None) -> Integers | None:
    return key_hashes(grid[name]) if group and (name := grid.find(group)) else None


def predict_labelled(
    model: Model,
    source: TableSource,
    reading: ReadOptions,
    name: str | None = None,
    weight: str | None = None,
    frequency: str | None = None,
    group: str | None = None,
    exposure: str | None = None,
    offset: str | None = None,
    coverage: float | None = None,
) -> Predicted:
    """Predict the rows that have a target. Of a large table, only predictions and true values are kept."""
    if not source.is_large:
        data = read_labelled(
            model, source, reading, name, weight, frequency, False, group, exposure, offset, coverage
        )
        return Predicted(data.name, data.predict(), data.truth, data.group_keys)
    name, roles, rows = _target_name(model, name, weight, frequency), None, 0
    columns, extra = role_columns(model.targets[0], exposure, offset, True), ExtraPredictions(model, coverage)
    features = extra.feature_reader(False)
    truths, sums, by_row = [], [], defaultdict[str, list[Any]](list)
    for grid, own in source.read_grids(reading_for(model, reading, name)):
        roles = roles or _find_roles(model, grid, reading, name, weight, frequency, columns)
        cells, rows = target_cells(grid, model.targets[0], roles.name, own), rows + grid.rows
        if (has_target := ~is_blank(cells)).any():
            grid = grid.filtered(has_target)
            named, table = features.read(grid, own, roles.names)
            truths.append(cells.filter(has_target))
            sample = replace(read_roles(grid, roles, own), table=table)
            found = {
                "values": named.predict_values(table, offset=sample.offset)[:, 0],
                "keys": _keys_in(grid, group),
                "weights": sample.weights,
                "exposure": sample.exposure,
                "offset": sample.offset,
            }
            for key, values in (found | extra.by_row(named, sample)).items():
                by_row[key] += [] if values is None else [values]
            sums.append(_checksums_of_chunk(named, roles.name, truths[-1], sample))
    report_dropped(rows, sum(map(len, truths)), roles.name if roles else name, reading)
    assert roles is not None
    joined: dict[str, Any] = {
        key: np.concatenate(parts) if len(parts) == len(truths) else None for key, parts in by_row.items()
    }
    values, keys = joined.pop("values"), joined.pop("keys")
    totals = as_truth(cells_of(pa.chunked_array(truths)), model.targets[0], roles, joined.pop("weights"))
    sample = Sample(None, totals.values, exposure=joined.pop("exposure"), offset=joined.pop("offset"))
    truth = with_rates(totals, sample, roles)._replace(**extra.settings, **joined)
    truth = with_origin(truth, model, None if sums[0] is None else np.sum(sums, axis=0))
    return Predicted(roles.name, values, truth, keys)


def _checksums_of_chunk(model: Model, name: str, cells: Any, sample: Sample) -> Any:
    """Return a chunk's `checksums`. Its target and weights are validated later, with the whole table's."""
    schema = Schema((target_column(model.targets[0], name),), named=True)
    (y,) = encode(schema, open_source(pa.table({name: cells})), [0])
    weights = None if sample.weights is None else np.nan_to_num(sample.weights)
    with suppress(ValueError):
        y = as_rates(y[:], weights, sample.exposure)[0]
    return checksums(model, sample.table, y[:], weights)


def _target_name(model: Model, name: str | None, weight: str | None, frequency: str | None) -> str:
    if len(model.targets) > 1:
        raise ValueError(
            "This command takes one target, and the model has several. Use predict, or the library."
        )
    if (name := name or model.targets[0].name) is None:
        fault = "The model doesn't know its target's name. Give the column with "
        raise InputError("no_target", fault, Option("target"), ".")
    check_one_weight(weight, frequency)
    return name


def _find_roles(
    model: Model,
    grid: Grid,
    reading: ReadOptions,
    name: str,
    weight: str | None,
    frequency: str | None,
    columns: RoleColumns,
) -> TruthColumns:
    name = grid.require(name, "with the true values", model.schema.names)
    if given := weight or frequency:
        return TruthColumns(
            name, grid.require(given, "with the weights", model.schema.names), frequency is not None, columns
        )
    are_counts = model.parameters.get("weight_type") == "frequency"
    return TruthColumns(name, training_weight(grid, model.weight_name, reading), are_counts, columns)


def with_test_table(data: TrainingTable, source: TableSource, reading: ReadOptions) -> TrainingTable:
    """Return the training table with a test table, which is read as its model would read it."""
    schema, columns = learn_schema(open_source(data.sample.table), data.categorical)
    schema = with_text_formats(schema, data)
    grid = source.read(replace(reading, expected=[*schema.names, data.target.name]))
    # The schema holds the declared missing values, and this file may lack the other columns that they name.
    reading = replace(reading, column_missing={})
    target = Target(data.target.name, data.classes, data.target.text_format)
    name = grid.require(data.target.name, "with the true values", schema.names)
    weight = training_weight(grid, data.weight, reading)
    roles = TruthColumns(name, weight, data.are_counts, RoleColumns(data.exposure, data.offset))
    grid, sample, truth = read_true_values(grid, target, roles, reading)
    with_rates(truth, sample, roles)  # which refuses a total over no exposure
    table = as_table(
        apply_schema(grid, schema.columns, reading, "which training has"), grid.rows, schema.columns
    )
    y = truth.values if data.classes is None else np.array(truth.labels, dtype=object)[truth.values]
    test = replace(sample, table=table, y=y, weights=truth.weights)
    return replace(
        data,
        test=test,
        test_caveat=_caveat(data, grid, reading),
        test_is_training=_is_training(data, schema, columns, test),
    )


def _is_training(data: TrainingTable, schema: Schema, columns: list[Any], test: Sample) -> bool:
    """Return whether the test has the training rows, whose encoded `columns` these are, in any order."""

    def sum_of(sample: Sample, columns: list[Array]) -> int:
        counts = sample.weights if data.are_counts else None
        return checksum([sample.truth(data.classes).values, *columns], counts)

    if not data.are_counts and len(test) != len(data.sample):
        return False
    tested: list[Any] = encode(schema, open_source(test.table), range(len(columns)))
    return sum_of(test, tested) == sum_of(data.sample, columns)


def overlap_caveat(group: str, share: float) -> str:
    return _fault(share, f"share their {printable(group)} with training")


def _fault(share: float, fault: str) -> str:
    return f"; but {percent_text(share)} of its rows {fault}" if share else ""


def _caveat(data: TrainingTable, grid: Grid, reading: ReadOptions) -> str:
    caveat = ""
    if data.group and (keys := _keys_in(grid, data.group)) is not None:
        is_known = np.isin(keys, key_hashes(data.group_names)) & (keys != NO_KEY)
        caveat += overlap_caveat(data.group, is_known.mean())
    if (
        data.time_column
        and data.sample.times is not None
        and not data.time_column.has_categories
        and grid.find(data.time_column.name)
    ):
        (cells,) = apply_schema(grid, [data.time_column], reading, "").values()
        is_old = read_numbers(cells_of(cells), data.time_column) <= data.sample.times.max()
        caveat += _fault(is_old.mean(), "are no later than training")
    return caveat
