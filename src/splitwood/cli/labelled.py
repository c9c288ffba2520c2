"""Reads a file that holds a model's columns and the true values."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from splitwood.arrays import Array, Floats
from splitwood.cli.dataset import rows_with_target, weights_in
from splitwood.cli.predict import features_for
from splitwood.estimators.targets import MOST_CLASSES
from splitwood.files.conforming import conform_columns
from splitwood.files.formats import read_grid
from splitwood.files.inference import infer_columns
from splitwood.files.reading import Reading
from splitwood.model.fitted import Model, Target
from splitwood.table.cells import read_levels, read_numbers
from splitwood.table.levels import level_text, level_type
from splitwood.table.schema import Column
from splitwood.table.source import cells_of
from splitwood.wording import quoted


@dataclass(frozen=True, eq=False)
class Labelled:
    model: Model  # matching by name, even if it was fitted on an array
    table: Any
    name: str  # the target's
    truth: Array  # numbers, or places in `labels`
    labels: list[Any]  # the model's classes, then any that it never saw
    weights: Floats | None


def read_labelled(
    model: Model, path: str, reading: Reading, name: str | None, weight: str | None, whole: bool = False
) -> Labelled:
    """`whole` reads the columns that the tree doesn't test, too."""
    if len(model.targets) > 1:
        raise ValueError(
            "This command takes one target, and the model has several. Use predict, or the library."
        )
    target = model.targets[0]
    if (name := name or target.name) is None:
        raise ValueError("The model doesn't know its target's name. Give the column with --target.")
    grid = read_grid(path, replace(reading, expected=[*model.schema.names, name]))
    column = _column_for(target, grid.require(name, "with the true values"))
    weight = weight and grid.require(weight, "for --weight")
    cells = cells_of(conform_columns(grid, [column], reading, "")[column.name])
    has_target = rows_with_target(cells, column.name, reading)
    grid, cells = grid.keeping(has_target), cells.filter(has_target)
    weights = weights_in(infer_columns(grid, [weight], reading)[weight]) if weight else None
    model, table = features_for(model, grid, reading, [column.name, weight or ""], whole)
    if target.classes is None:
        return Labelled(model, table, column.name, read_numbers(cells, column).astype(float), [], weights)

    places, levels = read_levels(cells)
    unseen = sorted(set(levels) - set(column.levels))
    if len(unseen) > MOST_CLASSES or (len(unseen) == len(levels) and len(levels) > 1):
        raise ValueError(
            f"{quoted(column.name)} doesn't hold the model's classes, such as {quoted(target.classes[0])}."
        )
    codes = {level: code for code, level in enumerate([*column.levels, *unseen])}
    truth = np.array([codes[level] for level in levels])[places]
    return Labelled(model, table, column.name, truth, [*target.classes.tolist(), *unseen], weights)


def _column_for(target: Target, name: str) -> Column:
    if target.classes is None:
        return Column(name, writing=target.writing)
    labels = target.classes.tolist()
    levels = tuple(level_text(label) or "" for label in labels)
    # Classes such as 1.5 are held as text, but were read as numbers.
    held = "number" if target.writing.notation else level_type(labels)
    return Column(name, "category", levels, held, writing=target.writing)
