"""From a file and the user's choices to the table, target and weights that `fit` learns from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from splitwood.arrays import Array, Floats, Integers, Mask
from splitwood.estimators.targets import MOST_CLASSES, read_weights
from splitwood.files.formats import read_grid
from splitwood.files.grid import Grid, is_blank
from splitwood.files.inference import Declared, Typed, infer_columns
from splitwood.files.reading import Reading
from splitwood.files.screening import is_named_like_id, reason_to_set_aside
from splitwood.model.fitted import Model
from splitwood.table.cells import read_levels, read_numbers
from splitwood.table.levels import level_text
from splitwood.table.schema import Column
from splitwood.wording import counted, listed, quoted

# Whole numbers with no more values than this are taken for classes.
_MOST_NUMBERED_CLASSES = 10


@dataclass(frozen=True)
class Roles:
    target: str
    task: str | None = None
    weight: str | None = None
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    keep_case: Sequence[str] = ()

    def spelled_as_in(self, grid: Grid) -> "Roles":
        def find(names: Sequence[str], option: str) -> list[str]:
            return [grid.require(name, f"for {option}") for name in names]

        roles = Roles(
            grid.require(self.target, "to predict"),
            self.task,
            self.weight and grid.require(self.weight, "for --weight"),
            find(self.drop, "--drop"),
            find(self.keep, "--keep"),
            find(self.categorical, "--categorical"),
            find(self.numeric, "--numeric"),
            find(self.keep_case, "--keep-case"),
        )
        if roles.target in (roles.weight, *roles.drop):
            raise ValueError(
                f"{quoted(roles.target)} is the target, so it can't be dropped or be the weight."
            )
        for one, other in ("keep", "drop"), ("numeric", "categorical"):
            if both := set(getattr(roles, one)) & set(getattr(roles, other)):
                raise ValueError(f"{quoted(min(both))} is given to both --{one} and --{other}.")
        return roles


@dataclass(frozen=True, eq=False)
class Dataset:
    features: dict[str, Typed]
    categorical: list[str]
    unused: dict[str, str]  # why, by name
    order: list[str]  # every column but the target, as in the file
    target: Column
    y: Array
    task: str
    task_reason: str
    weights: Floats | None

    @property
    def counted_rows(self) -> Integers:
        return np.arange(len(self.y)) if self.weights is None else np.flatnonzero(self.weights)

    @property
    def table(self) -> Any:
        return pa.table({name: typed.cells for name, typed in self.features.items()})


def load_dataset(path: str, reading: Reading, roles: Roles) -> Dataset:
    grid = read_grid(
        path, replace(reading, expected=[roles.target, *roles.drop, *roles.keep, *roles.categorical])
    )
    roles = roles.spelled_as_in(grid)
    if grid.rows == 0:
        raise ValueError(f"{grid.origin} has a header but no rows.")
    as_classes = roles.task == "classification" or roles.target in roles.categorical
    names = [name for name in grid.names if name not in roles.drop or name == roles.weight]
    as_levels = {*roles.categorical, *[roles.target] * as_classes}
    typed = infer_columns(
        grid,
        names,
        reading,
        Declared(as_levels, roles.numeric, roles.keep_case),
    )

    labelled = rows_with_target(typed[roles.target].cells, roles.target, reading)
    if not labelled.all():
        typed = {name: replace(column, cells=column.cells.filter(labelled)) for name, column in typed.items()}
    target = typed.pop(roles.target)
    task, reason = _decide_task(target, "classification" if as_classes and not roles.task else roles.task)
    weights = None if roles.weight is None else weights_in(typed.pop(roles.weight))

    unused = dict.fromkeys(roles.drop, "dropped") | ({roles.weight: "the weight"} if roles.weight else {})
    unused |= _screen(grid, typed, {*roles.keep, *roles.categorical}, reading)
    features = {name: column for name, column in typed.items() if name not in unused}
    if not features:
        advice = " --keep COLUMN brings back one that was set aside." if typed else ""
        raise ValueError(f"No column is left to predict {quoted(roles.target)} from.{advice}")
    y = (
        _labels(target.cells)
        if task == "classification"
        else read_numbers(target.cells, target.column).astype(float)
    )
    order = [name for name in grid.names if name != roles.target]
    categorical = [name for name in features if name in roles.categorical]
    return Dataset(features, categorical, unused, order, target.column, y, task, reason, weights)


def rows_with_target(cells: Any, name: str, reading: Reading) -> Mask:
    labelled = ~is_blank(cells)
    if not labelled.any():
        raise ValueError(f"The target {quoted(name)} has no values.")
    if not labelled.all():
        reading.remark(f"Dropped {counted(int((~labelled).sum()), 'row')} with no {quoted(name)}.")
    return labelled


def weights_in(typed: Typed) -> Floats | None:
    called = f"The weight {quoted(typed.column.name)}"
    if typed.column.kind != "number":
        raise ValueError(f"{called} must hold numbers.")
    return read_weights(read_numbers(typed.cells, typed.column), len(typed.cells), called)


def _decide_task(target: Typed, asked: str | None) -> tuple[str, str]:
    name, kind, rows = quoted(target.column.name), target.column.kind, len(target.cells)
    if kind == "date":
        raise ValueError(f"The target {name} holds dates. Predict a number of days instead.")
    distinct = len(target.cells.unique())
    if kind != "number":
        if asked == "regression":
            raise ValueError(f"Regression needs numbers, but {name} holds {quoted(target.cells[0].as_py())}.")
        task, reason = "classification", "it isn't numeric"
    else:
        values = read_numbers(target.cells, target.column)
        is_whole = bool((values == np.round(values)).all())
        is_few = distinct <= 2 or (is_whole and distinct <= min(_MOST_NUMBERED_CLASSES, rows / 2))
        task = asked or ("classification" if is_few else "regression")
        reason = f"it has {'only ' * is_few}{counted(distinct, 'different number')}"
    if task == "classification" and (distinct > MOST_CLASSES or distinct > max(20, rows / 2)):
        raise ValueError(
            f"The target {name} has {distinct:,} different values in {rows:,} rows, too many to be classes "
            f"(at most {MOST_CLASSES:,}, and half the rows). Is it an id?"
        )
    if (
        not asked
        and is_named_like_id(target.column.name)
        and reason_to_set_aside(target) in ("an id", "a row counter")
    ):
        raise ValueError(f"The target {name} looks like an id. To predict it anyway, pass --task regression.")
    return task, "as asked" if asked else f"since {reason}; --task overrides"


def _labels(cells: Any) -> Array:
    places, values = read_levels(cells)
    if all(isinstance(value, bool) for value in values):
        return np.array(values)[places]
    texts = [str(level_text(value)) for value in values]
    if not any(isinstance(value, str) for value in values) and all(
        t.lstrip("-").isdigit() and len(t) < 19 for t in texts
    ):
        return np.array([int(text) for text in texts])[places]
    return np.array(texts, dtype=object)[places]


def _screen(grid: Grid, typed: dict[str, Typed], kept: set[str], reading: Reading) -> dict[str, str]:
    reasons = {
        name: reason
        for name, column in typed.items()
        if name not in kept
        and (reason := reason_to_set_aside(column, name == grid.names[0] and name in grid.unnamed))
    }
    # In a table of just x and y, x = 1, 2, 3... is the measurement.
    if (
        len(typed) == 1
        and list(reasons.values()) == ["a row counter"]
        and not is_named_like_id(next(iter(typed)))
    ):
        reading.remark(
            f"{quoted(next(iter(typed)))} looks like a row counter, but is the only column to learn from."
        )
        return {}
    if reasons:
        described = [f"{quoted(name)} ({reason})" for name, reason in reasons.items()]
        reading.remark(f"Set aside {listed(described, 12)}. --keep COLUMN overrides this.")
    return {name: f"set aside: {reason}" for name, reason in reasons.items()}


def remember_file(model: Model, data: Dataset) -> Model:
    """Store how the file spelled things, so that later tables are read the same way."""
    columns = []
    for column in model.schema.columns:
        writing = data.features[column.name].column.writing
        writing = replace(writing, unit=writing.unit or column.writing.unit)
        columns.append(replace(column, writing=writing if column.levels else replace(writing, aliases=())))
    target = replace(model.targets[0], name=data.target.name, writing=data.target.writing)
    return replace(model, schema=replace(model.schema, columns=tuple(columns)), targets=(target,))
