"""Reads a file that holds a model's columns and the true values."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from splitwood.arrays import Array, Floats, Integers
from splitwood.cli.dataset import Dataset, as_written, remark_on_dropped, rows_with_target, weights_in
from splitwood.cli.predict import features_for, reading_for
from splitwood.cli.roles import check_one_weight
from splitwood.cli.sample import Sample
from splitwood.data.categories import category_text, category_type
from splitwood.data.cells import read_categories, read_numbers
from splitwood.data.encoding import encode, learn_schema
from splitwood.data.frequency import check_counts
from splitwood.data.schema import Column, Schema
from splitwood.data.source import cells_of, open_source
from splitwood.data.targets import MOST_CLASSES, Target, refuse_infinity
from splitwood.evaluation.truth import Truth, checksums, with_origin
from splitwood.explain.layout import percent_text
from splitwood.io import chunks
from splitwood.io.apply_schema import apply_schema, as_table
from splitwood.io.entities import group_keys
from splitwood.io.formats import read_grid
from splitwood.io.grid import Grid, is_blank
from splitwood.io.inference import Typed, infer_columns
from splitwood.io.keys import NO_KEY, key_hashes
from splitwood.io.read_options import ReadOptions
from splitwood.model.fitted import Model
from splitwood.model.provenance import checksum
from splitwood.wording import printable, quoted


@dataclass(frozen=True, eq=False)
class Labelled:
    model: Model  # matching by name, even if it was fitted on an array
    table: Any
    name: str  # the target's
    truth: Truth
    group_keys: Integers | None  # by row, if a group column was asked for and the file has it


class Predicted(NamedTuple):
    name: str  # the target's
    values: Floats
    truth: Truth
    group_keys: Integers | None


def read_labelled(
    model: Model,
    path: str,
    reading: ReadOptions,
    name: str | None,
    weight: str | None,
    frequency: str | None = None,
    whole: bool | None = False,
    group: str | None = None,
) -> Labelled:
    """`whole` reads the columns that the tree doesn't test, too; None if the file has them all."""
    name = _target_name(model, name, weight, frequency)
    grid = read_grid(path, reading_for(model, reading, name))
    name, weight, are_counts = _find_roles(model, grid, reading, name, weight, frequency)
    grid, truth = _read_truth(grid, model.targets[0], name, weight, are_counts, reading)
    whole = all(map(grid.find, model.schema.names)) if whole is None else whole
    named, table = features_for(model, grid, reading, [name, weight or ""], whole)
    truth = with_origin(truth, named, checksums(named, table, truth.values, truth.weights))
    return Labelled(named, table, name, truth, _keys_in(grid, group))


def _keys_in(grid: Grid, group: str | None) -> Integers | None:
    return key_hashes(group_keys(grid[name])) if group and (name := grid.find(group)) else None


def predict_labelled(
    model: Model,
    path: str,
    reading: ReadOptions,
    name: str | None = None,
    weight: str | None = None,
    frequency: str | None = None,
    group: str | None = None,
) -> Predicted:
    """Of a large table, it holds little more than the predictions and the truth."""
    if not chunks.is_large(path):
        data = read_labelled(model, path, reading, name, weight, frequency, group=group)
        return Predicted(data.name, data.model.predict_values(data.table)[:, 0], data.truth, data.group_keys)
    name, roles, rows = _target_name(model, name, weight, frequency), None, 0
    truths, weights, values, keys, sums = [], [], [], [], []
    for grid, own in chunks.read_grids(path, reading_for(model, reading, name)):
        name, weight, are_counts = roles = roles or _find_roles(model, grid, reading, name, weight, frequency)
        cells, rows = _target_cells(grid, model.targets[0], name, own), rows + grid.rows
        if (has_target := ~is_blank(cells)).any():
            grid = grid.keeping(has_target)
            named, table = features_for(model, grid, own, [name, weight or ""])
            values.append(named.predict_values(table)[:, 0])
            truths.append(cells.filter(has_target))
            if (own_keys := _keys_in(grid, group)) is not None:
                keys.append(own_keys)
            if weight:
                (cells,) = apply_schema(grid, [Column(weight)], own, "with the weights").values()
                weights.append(read_numbers(cells_of(cells), Column(weight)))
            sums.append(_checksums_of_chunk(named, table, name, truths[-1], weights[-1] if weight else None))
    remark_on_dropped(rows, sum(map(len, truths)), name, reading)
    all_weights = weights_in(Typed(np.concatenate(weights), Column(weight))) if weight else None
    truth = _as_truth(
        cells_of(pa.chunked_array(truths)), model.targets[0], name, all_weights, weight, are_counts
    )
    truth = with_origin(truth, model, None if not sums or sums[0] is None else np.sum(sums, axis=0))
    return Predicted(name, np.concatenate(values), truth, np.concatenate(keys) if keys else None)


def _checksums_of_chunk(model: Model, table: Any, name: str, cells: Any, weights: Floats | None) -> Any:
    """The target and weights are checked later, when the whole table's are known."""
    schema = Schema((_column_for(model.targets[0], name),), named=True)
    (y,) = encode(schema, open_source(pa.table({name: cells})), [0])
    return checksums(model, table, y[:], None if weights is None else np.nan_to_num(weights))


def _target_name(model: Model, name: str | None, weight: str | None, frequency: str | None) -> str:
    if len(model.targets) > 1:
        raise ValueError(
            "This command takes one target, and the model has several. Use predict, or the library."
        )
    if (name := name or model.targets[0].name) is None:
        raise ValueError("The model doesn't know its target's name. Give the column with --target.")
    check_one_weight(weight, frequency)
    return name


def _find_roles(
    model: Model, grid: Grid, reading: ReadOptions, name: str, weight: str | None, frequency: str | None
) -> tuple[str, str | None, bool]:
    """The target, the weight, and whether that counts cases."""
    name = grid.require(name, "with the true values")
    if given := weight or frequency:
        return name, grid.require(given, "with the weights"), frequency is not None
    return (
        name,
        _training_weight(grid, model.weight_name, reading),
        model.parameters.get("weight_type") == "frequency",
    )


def with_test_file(data: Dataset, path: str | None, reading: ReadOptions) -> Dataset:
    """The file is read as a model of the table would read it."""
    if path is None:
        return data
    schema, columns = learn_schema(open_source(data.sample.table), data.categorical)
    schema = as_written(schema, data)
    grid = read_grid(path, replace(reading, expected=[*schema.names, data.target.name]))
    # The schema holds the declared gaps, and this file may lack the other columns that they name.
    reading = replace(reading, column_missing={})
    target = Target(data.target.name, data.classes, data.target.text_format)
    name = grid.require(data.target.name, "with the true values")
    weight = _training_weight(grid, data.weight, reading)
    grid, truth = _read_truth(grid, target, name, weight, data.are_counts, reading)
    table = as_table(apply_schema(grid, schema.columns, reading, "which training has"), grid.rows)
    y = truth.values if data.classes is None else np.array(truth.labels, dtype=object)[truth.values]
    test = Sample(table, y, truth.weights)
    return replace(
        data,
        test=test,
        test_caveat=_caveat(data, grid, reading),
        test_is_training=_is_training(data, schema, columns, test),
    )


def _is_training(data: Dataset, schema: Schema, columns: list[Any], test: Sample) -> bool:
    """Whether the test has the training rows, whose encoded `columns` these are, in any order."""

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


def _caveat(data: Dataset, grid: Grid, reading: ReadOptions) -> str:
    caveat = ""
    if data.group and (keys := _keys_in(grid, data.group)) is not None:
        is_known = np.isin(keys, key_hashes(group_keys(data.group_names))) & (keys != NO_KEY)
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


def _training_weight(grid: Grid, name: str | None, reading: ReadOptions) -> str | None:
    found = name and grid.find(name)
    if name:
        reading.remark(
            f"The rows of {grid.origin} are weighted by {quoted(name)}, as in training."
            if found
            else f"{grid.origin} has no {quoted(name)}, which weighted training, so its rows weigh the same."
        )
    return found


def _read_truth(
    grid: Grid, target: Target, name: str, weight: str | None, are_counts: bool, reading: ReadOptions
) -> tuple[Grid, Truth]:
    """And the rows that have one."""
    cells = _target_cells(grid, target, name, reading)
    has_target = rows_with_target(cells, name, reading)
    grid = grid.keeping(has_target)
    weights = weights_in(infer_columns(grid, [weight], reading)[weight]) if weight else None
    return grid, _as_truth(cells.filter(has_target), target, name, weights, weight, are_counts)


def _target_cells(grid: Grid, target: Target, name: str, reading: ReadOptions) -> Any:
    reading = grid.with_missing_columns(reading, ())
    return cells_of(apply_schema(grid, [_column_for(target, name)], reading, "with the true values")[name])


def _as_truth(
    cells: Any, target: Target, name: str, weights: Floats | None, weight: str | None, are_counts: bool
) -> Truth:
    column = _column_for(target, name)
    if are_counts and weights is not None:
        check_counts(weights, f"The frequency {quoted(weight)}")
    if target.classes is None:
        refuse_infinity(numbers := read_numbers(cells, column), f"The target {quoted(name)}")
        return Truth(numbers.astype(float), [], weights, are_counts)

    places, categories = read_categories(cells)
    unseen = sorted(set(categories) - set(column.categories))
    if len(unseen) > MOST_CLASSES or (len(unseen) == len(categories) and len(categories) > 1):
        raise ValueError(
            f"{quoted(name)} doesn't hold the model's classes, such as {quoted(target.classes[0])}."
        )
    codes = {category: code for code, category in enumerate([*column.categories, *unseen])}
    values = np.array([codes[category] for category in categories], dtype=np.int32)[places]
    return Truth(values, [*target.classes.tolist(), *unseen], weights, are_counts)


def _column_for(target: Target, name: str) -> Column:
    if target.classes is None:
        return Column(name, text_format=target.text_format)
    labels = target.classes.tolist()
    categories = tuple(category_text(label) or "" for label in labels)
    # Classes such as 1.5 are held as text, but were read as numbers.
    held = "number" if target.text_format.notation else category_type(labels)
    return Column(name, "category", categories, held, text_format=target.text_format)
