"""Reads a file or a frame for the editor, as `fit` would, and holds some of its rows out."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from splitwood.data.schema import Column
from splitwood.data.targets import DeclaredClasses
from splitwood.data.training_set import FEWEST_ROWS_TO_VALIDATE
from splitwood.editing.reading import SETTINGS, GivenRows, make_table
from splitwood.editing.table import OPTIMISTIC, EditingTable
from splitwood.evaluation.arguments import Arguments, make_arguments
from splitwood.evaluation.held_out import plan_validation
from splitwood.evaluation.labelled import with_test_table
from splitwood.evaluation.preparation import make_training_table
from splitwood.evaluation.sample import Sample
from splitwood.evaluation.suited_losses import check_takes_offset, settings_for, with_measure
from splitwood.evaluation.training_table import TrainingTable
from splitwood.io.grid import Grid
from splitwood.io.model_tables import reading_for
from splitwood.io.read_options import name_key
from splitwood.io.roles import ColumnRoles
from splitwood.model.fitted import Model
from splitwood.notices import Notice, Notify, Option
from splitwood.progress import stage
from splitwood.wording import counted, listed, quoted


def read_for_editing(
    source: Any, target: str, start: Model | None, hold_out: bool, options: Mapping[str, Any], notify: Notify
) -> EditingTable:
    check_takes_offset("cart", options.get("offset"))
    arguments = make_arguments("from_table", source, target, {**options, "notify": notify}, SETTINGS)
    settings = arguments.settings | {
        name: value for name, value in arguments.decision_options._asdict().items() if value is not None
    }
    if start is None:
        data = with_measure(arguments.read_whole(), settings)
        settings = settings_for("cart", data, settings) | data.settings
    else:
        with stage("Reading"):
            data = _read_like(start, arguments)
    training, validation, caveat = data.sample, data.test, data.test_caveat
    if validation is None and hold_out:
        training, validation = _held_out(data, notify)
        if validation is not None and start is not None:
            caveat = "; the starting tree may have been fitted on them too"
            text = "If the starting tree was fitted on this table, the held-out rows flatter its splits. "
            notify(Notice("start_saw_validation", text, Option("test"), " takes rows that it hasn't seen."))
    rows, held_out = (None if one is None else _given(one, data, start) for one in (training, validation))
    assert rows is not None
    table = make_table(rows, held_out, start, data.task, settings, notify, data.measure)
    return replace(table, file=data, validation_text=OPTIMISTIC + caveat)


def _held_out(data: TrainingTable, notify: Notify) -> tuple[Sample, Sample | None]:
    """Return the rows to edit on and those to validate on: one of `fit`'s folds, or its last period."""
    if len(data.sample.counted_rows) < FEWEST_ROWS_TO_VALIDATE:
        notify(Notice("no_validation", "There are too few rows to hold any out, so there is no validation."))
        return data.sample, None
    train, test = plan_validation(data).folds[0 if data.time is None else -1]
    which = "the latest " if data.time else ""
    together = f", keeping each {quoted(data.group)} together" if data.group else ""
    text = f"Held out {which}{counted(len(test), 'row')} for validation{together}."
    notify(Notice("held_out", text, f" The tree counts the other {len(train):,}."))
    return data.sample.take(train), data.sample.take(test)


def _given(sample: Sample, data: TrainingTable, start: Model | None) -> GivenRows:
    X, y = sample.table, sample.y
    if start is not None and start.schema.named:  # the file may spell a name in another letter case
        own = {name_key(name): name for name in start.schema.names}
        X = X.rename_columns(
            [name if name in own.values() else own[name_key(name)] for name in X.column_names]
        )
    is_float_classes = (
        start is None and sample is not data.test and data.classes is not None and y.dtype.kind == "f"
    )
    return GivenRows(
        X, DeclaredClasses(y) if is_float_classes else y, sample.weights, sample.exposure, sample.groups
    )


def _read_like(start: Model, arguments: Arguments) -> TrainingTable:
    """Read the table with the start's columns, each of the kind and with the missing values that it knows."""
    roles, reading = arguments.roles, arguments.reading
    grid = arguments.source.read(reading_for(start, reading, roles.target))
    roles = _with_roles_of(start, roles, grid).spelled_as_in(grid)
    if start.schema.named:
        known = _columns_of(start, roles, grid)
        others = [
            name for name in grid.names if name not in (*known, *_in_roles(roles), roles.group, roles.time)
        ]
        if unknown := [quoted(name) for name in others if name not in roles.drop]:
            text = f"The starting tree wasn't fitted with {listed(unknown)}, so no split can use that."
            reading.notify(Notice("not_in_start", text))
        roles = replace(
            roles,
            keep=list(known),
            drop=others,
            categorical=[name for name, column in known.items() if column.has_categories],
            numeric=[name for name, column in known.items() if column.kind == "number"],
        )
        missing = {
            name: column.text_format.missing for name, column in known.items() if column.text_format.missing
        }
        reading = replace(reading, column_missing=missing | dict(reading.column_missing))
    data = make_training_table(grid, reading, roles)
    data = replace(data, sample=data.sample.with_duplicates_found(data.categorical))
    return data if arguments.test is None else with_test_table(data, arguments.test, reading)


def _in_roles(roles: ColumnRoles) -> tuple[str | None, ...]:
    return roles.target, roles.weight, roles.frequency, roles.exposure


def _columns_of(start: Model, roles: ColumnRoles, grid: Grid) -> dict[str, Column]:
    """Return the start's columns that the file has and the user hasn't dropped, by the file's names."""
    unusable, names = (*roles.drop, *_in_roles(roles)), start.schema.names
    for name in grid.require_all(
        [names[one] for one in start.used_features], "which the starting tree tests"
    ):
        if name in unusable:
            raise ValueError(
                f"The starting tree tests {quoted(name)}, so it has to stay a predictor. "
                "Collapse those splits in the editor instead."
            )
    found = {grid.find(column.name): column for column in start.schema.given}
    return {name: column for name, column in found.items() if name and name not in unusable}


def _with_roles_of(start: Model, roles: ColumnRoles, grid: Grid) -> ColumnRoles:
    """Return the roles with the start's task, and with its weight and exposure unless others are named."""
    roles = replace(roles, task=roles.task or start.task)
    if start.weight_name and not (roles.weight or roles.frequency) and grid.find(start.weight_name):
        role = "frequency" if start.parameters.get("weight_type") == "frequency" else "weight"
        roles = replace(roles, **{role: start.weight_name})  # type: ignore[arg-type]
    exposure = start.targets[0].exposure
    return replace(roles, exposure=roles.exposure or (exposure.name if exposure else None))
