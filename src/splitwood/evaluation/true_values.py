"""Reads a table's true values, with the weights, exposure and offsets that they are scored with."""

from typing import Any, NamedTuple

import numpy as np

from splitwood.arrays import Floats
from splitwood.data.cells import read_categories, read_numbers
from splitwood.data.exposure import as_rates
from splitwood.data.frequency import check_counts
from splitwood.data.targets import MOST_CLASSES, Target, refuse_infinity, target_column
from splitwood.evaluation.preparation import checked_weights, rows_with_target
from splitwood.evaluation.sample import Sample
from splitwood.evaluation.truth import TrueLabels
from splitwood.io.grid import Grid
from splitwood.io.inference import infer_columns
from splitwood.io.model_tables import role_values, target_cells
from splitwood.io.read_options import ReadOptions
from splitwood.io.role_columns import RoleColumns, exposure_called
from splitwood.notices import Notice
from splitwood.wording import quoted


class TruthColumns(NamedTuple):
    """A table's names for the target and the weight, and its columns of exposure and offset."""

    name: str
    weight: str | None
    are_counts: bool  # whether the weights are frequencies
    columns: RoleColumns

    @property
    def names(self) -> list[str]:
        return [self.name, self.weight or "", *self.columns.names]


def training_weight(grid: Grid, name: str | None, reading: ReadOptions) -> str | None:
    found = name and grid.find(name)
    if name:
        text = (
            f"The rows of {grid.origin} are weighted by {quoted(name)}, as in training."
            if found
            else f"{grid.origin} has no {quoted(name)}, which weighted training, so its rows weigh the same."
        )
        reading.notify(Notice("test_weights", text))
    return found


def read_true_values(
    grid: Grid, target: Target, roles: TruthColumns, reading: ReadOptions
) -> tuple[Grid, Sample, TrueLabels]:
    """Return the rows that have a target, their `read_roles`, and their true values as the file has them."""
    cells = target_cells(grid, target, roles.name, reading)
    has_target = rows_with_target(cells, roles.name, reading)
    sample = read_roles(grid := grid.filtered(has_target), roles, reading)
    return grid, sample, as_truth(cells.filter(has_target), target, roles, sample.weights)


def read_roles(grid: Grid, roles: TruthColumns, reading: ReadOptions) -> Sample:
    """Return the rows' exposure, offsets and unchecked weights, with no table or target."""
    name, (exposure, offset) = roles.weight, roles.columns.read(grid, reading)
    weights = role_values(infer_columns(grid, [name], reading)[name], "weight") if name else None
    return Sample(None, np.zeros(grid.rows, dtype=bool), weights, exposure=exposure, offset=offset)


def with_rates(totals: TrueLabels, sample: Sample, roles: TruthColumns) -> TrueLabels:
    """Return the truth with the sample's offsets, and as rates if it has an exposure."""
    truth = totals._replace(offset=None if sample.offset is None else sample.offset[:, None])
    if roles.columns.exposure is None:
        return truth
    called = exposure_called(roles.columns.exposure.name)
    rates, weights = as_rates(truth.values, truth.weights, sample.exposure, called)
    if not np.any(weights):
        raise ValueError(f"{called} is 0 in every row.")
    return truth._replace(values=rates, weights=weights, are_counts=False, exposure=sample.exposure)


def as_truth(cells: Any, target: Target, roles: TruthColumns, weights: Floats | None) -> TrueLabels:
    name, weight, are_counts, _ = roles
    weights = checked_weights(weights, weight) if weight and weights is not None else None
    column = target_column(target, name)
    if are_counts and weights is not None:
        check_counts(weights, f"The frequency {quoted(weight)}")
    if target.classes is None:
        refuse_infinity(numbers := read_numbers(cells, column), f"The target {quoted(name)}")
        return TrueLabels(numbers.astype(float), [], weights, are_counts)

    places, categories = read_categories(cells)
    unseen = sorted(set(categories) - set(column.categories))
    if len(unseen) > MOST_CLASSES or (len(unseen) == len(categories) and len(categories) > 1):
        raise ValueError(
            f"{quoted(name)} doesn't hold the model's classes, such as {quoted(target.classes[0])}."
        )
    codes = {category: code for code, category in enumerate([*column.categories, *unseen])}
    values = np.array([codes[category] for category in categories], dtype=np.int32)[places]
    return TrueLabels(values, [*target.classes.tolist(), *unseen], weights, are_counts)
