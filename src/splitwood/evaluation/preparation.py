"""Turns a grid and the columns' roles into the features, target and weights that `fit` learns from."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from splitwood.arrays import Floats, Integers, Mask
from splitwood.data.cells import is_text, read_numbers
from splitwood.data.exposure import as_rates
from splitwood.data.frequency import as_cases
from splitwood.data.source import cells_of
from splitwood.data.targets import read_weights
from splitwood.evaluation.sample import Sample
from splitwood.evaluation.task import decide_task, holds_fractions, labels_in, with_classes_as_text
from splitwood.evaluation.training_table import TrainingTable
from splitwood.io.entities import GroupSample, find_candidates, find_entity, groups_in
from splitwood.io.grid import Grid, is_blank, refuse
from splitwood.io.inference import Declared, Typed, infer_columns
from splitwood.io.model_tables import role_values
from splitwood.io.read_options import EVERY_COLUMN, ReadOptions
from splitwood.io.role_columns import checked_exposure, checked_offset, exposure_called
from splitwood.io.roles import ColumnRoles
from splitwood.io.screening import SetAside, screen_columns
from splitwood.io.sources import TableSource
from splitwood.notices import InputError, Notice, Option
from splitwood.wording import counted, listed, quoted

_MOST_BLANK = 0.25
_FEWEST_GROUPS = 5


def read_training_table(source: TableSource, reading: ReadOptions, roles: ColumnRoles) -> TrainingTable:
    grid = source.read(replace(reading, expected=roles.expected))
    data = make_training_table(grid, reading, roles)
    return replace(data, sample=data.sample.with_duplicates_found(data.categorical))


def make_training_table(
    grid: Grid,
    reading: ReadOptions,
    roles: ColumnRoles,
    share: float = 1,
    spellings: Mapping[str, Mapping[str, int]] | None = None,
    group_samples: Mapping[str, GroupSample] | None = None,
) -> TrainingTable:
    """Type and screen the grid's columns, infer the task, and find any groups.

    The grid may be an excerpt with a `share` of the table's rows. `spellings` and `group_samples` are then of
    the whole table.
    """
    is_excerpt = spellings is not None
    roles = roles.spelled_as_in(grid)
    if grid.rows == 0:
        raise ValueError(f"{grid.origin} has a header but no rows.")
    special = (roles.target, roles.weight, roles.frequency, roles.exposure, roles.offset, roles.group)
    for_predictors = () if grid.find(EVERY_COLUMN) else reading.column_missing.get(EVERY_COLUMN, ())
    reading = grid.with_missing_columns(reading, [name for name in grid.names if name not in special])
    refuse(grid.faults_in(filter(None, special)))
    as_classes = roles.task == "classification" or roles.target in roles.categorical
    weight, kept = roles.weight or roles.frequency, {*roles.keep, *roles.categorical}
    numbers = {"weight": weight, "exposure": roles.exposure, "offset": roles.offset}
    unread = {*roles.drop, *{roles.group} - kept} - {*numbers.values(), roles.time}
    typed = infer_columns(
        grid,
        [name for name in grid.names if name not in unread],
        reading,
        Declared(
            {*roles.categorical, *[roles.target] * as_classes},
            roles.numeric,
            roles.keep_case,
            spellings,
            {name: for_predictors for name in (roles.target, *numbers.values()) if name},
        ),
    )

    if roles.exposure:
        _refuse_blanks_for_zeros(typed[roles.target], typed[roles.exposure])
    labelled = rows_with_target(
        typed[roles.target].cells, roles.target, ReadOptions() if is_excerpt else reading
    )
    if not labelled.all():
        typed = {name: replace(column, cells=column.cells.filter(labelled)) for name, column in typed.items()}
        grid = grid.filtered(labelled)
    target = typed.pop(roles.target)
    asked = "classification" if as_classes and not roles.task else roles.task
    task, reason = decide_task(target, asked, reading.notify, roles.exposure, roles.offset is not None)
    # A frame's text is compared with the predictions, so digits in it mustn't turn into numbers.
    is_parsed = target.column.kind == "number" and is_text(grid[roles.target])
    if task == "classification" and grid.format == "frame" and is_parsed:
        target = with_classes_as_text(target, cells_of(grid[roles.target]))
    in_role = {role: typed.pop(name) for role, name in numbers.items() if name}
    values = {role: role_values(column, role) for role, column in in_role.items()}
    weights = None if weight is None else checked_weights(values["weight"], weight)
    times = None if roles.time is None else _read_times(typed[roles.time])

    unused = dict.fromkeys(roles.drop, "dropped")
    unused |= {
        name: f"the {role}"
        for role, name in (numbers | {"time": roles.time}).items()
        if name and name not in kept
    }
    reasons = screen_columns(
        grid,
        {name: column for name, column in typed.items() if name not in {*unused, *kept}},
        len(typed),
        share,
        reading,
    )
    others = [name for name in grid.names if name not in (roles.target, *numbers.values(), roles.time)]
    ids = [name for name, reason in reasons.items() if reason in (SetAside.ID, SetAside.ID_OR_NAME)]
    candidates = [] if roles.group or roles.no_group else find_candidates(grid, others, ids)
    group, groups = roles.group, None if roles.group is None else _read_groups(grid, roles.group)
    if found := find_entity(grid, candidates, roles.target, others, group_samples or {}):
        group, groups = found
        count = "groups" if is_excerpt else counted(int(groups.max()) + 1, "group")
        use = "" if group in kept else ", and it isn't a predictor"
        text = f"{quoted(group)} looks like an id and repeats, so its {count} are held out whole{use}. "
        reading.notify(Notice("grouped", text, Option("no_group", True), " overrides this."))
    if group is not None and group not in kept:
        unused[group] = "the group"
        reasons.pop(group, None)
    keep = Option("keep", [...])
    if reasons:
        described = [f"{quoted(name)} ({reason})" for name, reason in reasons.items()]
        reading.notify(Notice("set_aside", f"Set aside {listed(described, 12)}. ", keep, " overrides this."))
    unused |= {name: f"set aside: {reason}" for name, reason in reasons.items()}
    features = {name: column for name, column in typed.items() if name not in unused}
    if not features:
        advice = (" ", keep, " brings back one that was set aside.") if typed else ()
        raise InputError(
            "no_predictors", f"No column is left to predict {quoted(roles.target)} from.", advice
        )

    is_classes = task == "classification"
    # A frame's classes such as 1.5 stay numbers, as its text stays text.
    if is_classes and not (grid.format == "frame" and holds_fractions(target)):
        y = labels_in(target.cells)
    else:
        y = read_numbers(target.cells, target.column).astype(float)
    if is_classes and roles.offset and (classes := len(np.unique(y))) > 2:
        fault = f" is for a number or two classes, and {quoted(roles.target)} has {classes:,}."
        raise InputError("bad_option", Option("offset"), fault)
    sample = Sample(
        pa.table({name: column.cells for name, column in features.items()}), y, weights, groups, times
    )
    sample = with_exposure_and_offset(sample, values, roles.exposure, roles.offset)
    if roles.exposure and not is_excerpt and not len(sample.counted_rows):
        raise ValueError(f"{exposure_called(roles.exposure)} is 0 in every row.")
    if roles.frequency and weights is not None:
        origins, counts = as_cases(weights, len(features), f"The frequency {quoted(weight)}")
        sample = replace(sample.take(origins), weights=None if counts.max() == 1 else counts)
    return TrainingTable(
        sample,
        features,
        # Text is named too, or a fold in which it is all ISO dates would take it for a date.
        [
            name
            for name, one in features.items()
            if name in roles.categorical or one.column.kind == "category"
        ],
        unused,
        [name for name in grid.names if name != roles.target],
        target.column,
        np.unique(sample.y) if is_classes else None,
        reason,
        weight,
        group,
        roles.time,
        roles.frequency is not None,
        group and grid[group],
        typed[roles.time].column if roles.time else None,
        candidates,
        encoding=reading.encoding,
        exposure=in_role["exposure"].column if roles.exposure else None,
        offset=in_role["offset"].column if roles.offset else None,
    )


def _refuse_blanks_for_zeros(target: Typed, exposure: Typed) -> None:
    """Refuse totals that are blank where they should be 0. Dropping those rows would inflate every rate."""
    if not target.column.kind == exposure.column.kind == "number":
        return
    totals, is_exposed = (
        read_numbers(target.cells, target.column),
        read_numbers(exposure.cells, exposure.column) > 0,
    )
    if (
        _MOST_BLANK * is_exposed.sum() < np.isnan(totals[is_exposed]).sum()
        and not (totals[is_exposed] == 0).any()
    ):
        share = np.isnan(totals[is_exposed]).mean()
        raise InputError(
            "blank_totals",
            f"{quoted(target.column.name)} is missing in {share:.0%} of the rows that have an exposure, "
            "and is never 0. If a missing value means none, write 0 there. Otherwise remove those rows.",
        )


def rows_with_target(cells: Any, name: str, reading: ReadOptions) -> Mask:
    labelled = ~is_blank(cells)
    report_dropped(len(labelled), int(labelled.sum()), name, reading)
    return labelled


def report_dropped(rows: int, with_target: int, name: str, reading: ReadOptions) -> None:
    if not with_target:
        raise ValueError(f"The target {quoted(name)} has no values.")
    if with_target < rows:
        text = f"Dropped {counted(rows - with_target, 'row')} with no {quoted(name)}."
        reading.notify(Notice("dropped_rows", text))


def checked_weights(values: Floats, name: str) -> Floats | None:
    return read_weights(values, len(values), f"The weight {quoted(name)}")


def with_exposure_and_offset(
    sample: Sample, values: Mapping[str, Floats], exposure: str | None, offset: str | None
) -> Sample:
    """Return the sample with the `values` of these roles, checked under their columns' names."""
    if exposure is not None:
        sample = replace(sample, exposure=checked_exposure(values["exposure"], exposure))
        as_rates(sample.y, sample.weights, sample.exposure, exposure_called(exposure))
    if offset is not None:
        sample = replace(sample, offset=checked_offset(values["offset"], offset))
    return sample


def _read_groups(grid: Grid, name: str) -> Integers:
    codes = groups_in(grid, name)
    if (count := int(codes.max()) + 1) < _FEWEST_GROUPS:
        raise InputError(
            "too_few_groups",
            f"{quoted(name)} has {counted(count, 'group')}, and holding groups out takes at least "
            f"{_FEWEST_GROUPS}. To test on one of them, put its rows in a file for ",
            Option("test"),
            ".",
        )
    return codes


def _read_times(typed: Typed) -> Floats:
    name = quoted(typed.column.name)
    if typed.column.kind == "category":
        example = quoted(typed.cells.drop_null()[0].as_py()) if len(typed.cells.drop_null()) else "nothing"
        raise InputError(
            "bad_time",
            Option("time"),
            f" needs dates or numbers, but {name} holds {example}. Write it like 2024-01-31.",
        )
    if missing := int(is_blank(typed.cells).sum()):
        raise ValueError(
            f"The time {name} is missing in {counted(missing, 'row')}. Fill or remove those rows."
        )
    is_ordered = typed.column.kind == "ordered"
    times = typed.cells.indices.to_numpy() if is_ordered else read_numbers(typed.cells, typed.column)
    if times.min() == times.max():
        raise ValueError(f"The time {name} has one value, so no row comes later than another.")
    return times.astype(float)
