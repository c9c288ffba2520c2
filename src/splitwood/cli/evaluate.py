"""`splitwood evaluate`."""

import json
from dataclasses import replace
from typing import Any

import numpy as np

from splitwood.arrays import Array, Floats
from splitwood.cli.dataset import rows_with_target, weights_in
from splitwood.cli.predict import features_for
from splitwood.cli.scores import Scores, score_classes, score_lines, score_numbers
from splitwood.cli.terminal import progress_bar
from splitwood.estimators.targets import MOST_CLASSES
from splitwood.files.conforming import conform_columns
from splitwood.files.formats import read_grid
from splitwood.files.inference import infer_columns
from splitwood.files.reading import Reading
from splitwood.model.file import load
from splitwood.model.fitted import Target
from splitwood.table.cells import read_levels, read_numbers
from splitwood.table.levels import level_text, level_type
from splitwood.table.schema import Column
from splitwood.table.source import cells_of
from splitwood.wording import counted, quoted


def run(
    model_path: str, path: str, reading: Reading, name: str | None, weight: str | None, as_json: bool
) -> None:
    model = load(model_path)
    if len(model.targets) > 1:
        raise ValueError(
            "evaluate scores one target, and this model has several. Use predict, or the library."
        )
    target = model.targets[0]
    if (name := name or target.name) is None:
        raise ValueError("The model doesn't know its target's name. Give the column with --target.")

    with progress_bar("Evaluating"):
        grid = read_grid(path, replace(reading, expected=[*model.schema.names, name]))
        column = _column_for(target, grid.require(name, "with the true values"))
        weight = weight and grid.require(weight, "for --weight")
        truth = cells_of(conform_columns(grid, [column], reading, "")[column.name])
        labelled = rows_with_target(truth, column.name, reading)
        grid, truth = grid.keeping(labelled), truth.filter(labelled)
        weights = weights_in(infer_columns(grid, [weight], reading)[weight]) if weight else None
        model, table = features_for(model, grid, reading, besides=[column.name, weight or ""])
        guess = model.predict(table)

    if target.classes is None:
        scores = score_numbers(read_numbers(truth, column).astype(float), guess, weights)
    else:
        scores = _score_classes(truth, guess, target.classes, column, weights)
    if as_json:
        print(
            json.dumps(
                {"target": column.name, "rows": grid.rows, "weighted": weights is not None} | scores, indent=2
            )
        )
    else:
        title = f"{'Scores' if weights is None else 'Weighted scores'} on {counted(grid.rows, 'row')}"
        print("\n".join([title, *score_lines(scores)]))


def _column_for(target: Target, name: str) -> Column:
    if target.classes is None:
        return Column(name, writing=target.writing)
    labels = target.classes.tolist()
    levels = tuple(level_text(label) or "" for label in labels)
    # Classes such as 1.5 are held as text, but were read as numbers.
    held = "number" if target.writing.notation else level_type(labels)
    return Column(name, "category", levels, held, writing=target.writing)


def _score_classes(
    truth: Any, guess: Array, classes: Array, column: Column, weights: Floats | None
) -> Scores:
    """A class that the model never saw counts as a mistake, and gets a row of its own."""
    places, levels = read_levels(truth)
    unseen = sorted(set(levels) - set(column.levels))
    if len(unseen) > MOST_CLASSES or (len(unseen) == len(levels) and len(levels) > 1):
        raise ValueError(
            f"{quoted(column.name)} doesn't hold the model's classes, such as {quoted(classes[0])}."
        )
    codes = {level: code for code, level in enumerate([*column.levels, *unseen])}
    actual = np.array([codes[level] for level in levels])[places]
    return score_classes(actual, classes.searchsorted(guess), [*classes.tolist(), *unseen], weights)
