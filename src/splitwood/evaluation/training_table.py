"""Turns a grid and the columns' roles into the features, target and weights that `fit` learns from."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from splitwood.arrays import Array, Floats, Integers, Mask
from splitwood.data.categories import category_text
from splitwood.data.cells import read_categories, read_numbers
from splitwood.data.frequency import as_cases
from splitwood.data.schema import Column, Schema
from splitwood.data.source import cells_of
from splitwood.data.targets import MOST_CLASSES, read_weights, refuse_infinity
from splitwood.evaluation.sample import Sample
from splitwood.io.entities import GroupSample, IdCandidate, find_candidates, find_entity, groups_in
from splitwood.io.grid import Grid, is_blank, refuse
from splitwood.io.inference import Declared, Typed, infer_columns
from splitwood.io.model_tables import weight_values
from splitwood.io.names import is_named_like_id
from splitwood.io.read_options import ReadOptions
from splitwood.io.roles import ColumnRoles
from splitwood.io.screening import SetAside, reason_to_set_aside
from splitwood.io.sources import TableSource
from splitwood.methods import Task
from splitwood.model.fitted import Model
from splitwood.notices import InputError, Notice, Option
from splitwood.records import Records
from splitwood.wording import counted, listed, quoted

# Whole numbers with no more values than this are taken for classes.
_MOST_NUMBERED_CLASSES = 10
_FEWEST_GROUPS = 5


class ColumnCounts(NamedTuple):
    """The number of some rows, and each column's count of missing values and set of categories."""

    rows: int
    missing: dict[str, int]
    categories: dict[str, set[Any]]

    @staticmethod
    def of(table: Any, with_categories: Collection[str]) -> "ColumnCounts":
        blank = {name: is_blank(table[name]) for name in table.column_names}
        categories = {
            name: set(cells_of(table[name].filter(~blank[name])).unique().to_pylist())
            for name in with_categories
        }
        return ColumnCounts(
            len(table), {name: int(missing.sum()) for name, missing in blank.items()}, categories
        )

    def plus(self, other: "ColumnCounts") -> "ColumnCounts":
        """Return the counts of both. It updates and reuses this one's sets of categories."""
        for name, categories in other.categories.items():
            self.categories.setdefault(name, set()).update(categories)
        missing = {name: count + self.missing.get(name, 0) for name, count in other.missing.items()}
        return ColumnCounts(self.rows + other.rows, missing, self.categories)


class TableSummary(NamedTuple):
    """What a result says of the table that it came from."""

    task: Task
    task_reason: Notice
    target: str
    rows: int
    size: str  # such as "344 rows", or with frequencies "1,200 cases"
    group: str | None
    time: str | None


@dataclass(frozen=True, eq=False)
class TrainingTable:
    """A typed and screened table, with the role of each column. It isn't yet encoded for a learner."""

    sample: Sample
    features: dict[str, Typed]
    categorical: list[str]
    unused: dict[str, str]  # by column name, why it isn't a predictor
    order: list[str]  # every column but the target, as in the file
    target: Column
    classes: Array | None
    task_reason: Notice
    # The names of the columns in these roles.
    weight: str | None
    group: str | None
    time: str | None
    are_counts: bool  # whether the weights are frequencies; the sample's rows are then the cases
    group_names: Any = None  # the group column's cells
    time_column: Column | None = None
    candidates: Sequence[IdCandidate] = ()  # the columns that were considered for the groups
    test: Sample | None = None
    test_caveat: str = ""  # says if its rows overlap training's groups or period
    test_is_training: bool = False  # whether it holds the very same rows
    encoding: str | None = None  # as the user named it
    counts: ColumnCounts | None = None  # of the whole table, if that is in chunks and so not in the sample

    @property
    def task(self) -> Task:
        return "regression" if self.classes is None else "classification"

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that every learner needs for this table."""
        return {
            "categorical_features": self.categorical,
            "weight_type": "frequency" if self.are_counts else "sampling",
        }

    @property
    def rows(self) -> int:
        return self.counts.rows if self.counts else len(self.sample)

    @property
    def summary(self) -> TableSummary:
        size, weights = counted(self.rows, "row"), self.sample.weights
        if self.are_counts:
            size = counted(self.rows if weights is None else int(weights.sum()), "case")
        return TableSummary(
            self.task, self.task_reason, self.target.name, self.rows, size, self.group, self.time
        )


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
    special = (roles.target, roles.weight, roles.frequency, roles.group)
    reading = grid.with_missing_columns(reading, [name for name in grid.names if name not in special])
    refuse(grid.faults_in(filter(None, special)))
    as_classes = roles.task == "classification" or roles.target in roles.categorical
    weight, kept = roles.weight or roles.frequency, {*roles.keep, *roles.categorical}
    unread = {*roles.drop, *{roles.group} - kept} - {weight, roles.time}
    typed = infer_columns(
        grid,
        [name for name in grid.names if name not in unread],
        reading,
        Declared(
            {*roles.categorical, *[roles.target] * as_classes},
            roles.numeric,
            roles.keep_case,
            spellings,
        ),
    )

    labelled = rows_with_target(
        typed[roles.target].cells, roles.target, ReadOptions() if is_excerpt else reading
    )
    if not labelled.all():
        typed = {name: replace(column, cells=column.cells.filter(labelled)) for name, column in typed.items()}
        grid = grid.filtered(labelled)
    target = typed.pop(roles.target)
    task, reason = _decide_task(target, "classification" if as_classes and not roles.task else roles.task)
    weights = None if weight is None else checked_weights(weight_values(typed.pop(weight)), weight)
    times = None if roles.time is None else _read_times(typed[roles.time])

    unused = dict.fromkeys(roles.drop, "dropped")
    unused |= {
        name: role
        for name, role in ((weight, "the weight"), (roles.time, "the time"))
        if name and name not in kept
    }
    reasons = _screen(
        grid,
        {name: column for name, column in typed.items() if name not in {*unused, *kept}},
        len(typed),
        share,
        reading,
    )
    others = [name for name in grid.names if name not in (roles.target, weight, roles.time)]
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
    y = labels_in(target.cells) if is_classes else read_numbers(target.cells, target.column).astype(float)
    sample = Sample(
        pa.table({name: column.cells for name, column in features.items()}), y, weights, groups, times
    )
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


def _decide_task(target: Typed, asked: str | None) -> tuple[str, Notice]:
    name, kind, rows = quoted(target.column.name), target.column.kind, len(target.cells)
    if kind == "date":
        raise ValueError(f"The target {name} holds dates. Predict a number of days instead.")
    distinct = len(target.cells.unique())
    if kind != "number":
        if asked == "regression":
            raise ValueError(f"Regression needs numbers, but {name} holds {quoted(target.cells[0].as_py())}.")
        task, reason = "classification", "it isn't numeric"
    else:
        refuse_infinity(values := read_numbers(target.cells, target.column), f"The target {name}")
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
        and reason_to_set_aside(target) in (SetAside.ID, SetAside.ROW_COUNTER)
    ):
        fault = f"The target {name} looks like an id. To predict it anyway, pass "
        raise InputError("bad_target", fault, Option("task", "regression"), ".")
    return task, Notice("task", "as asked" if asked else (f"since {reason}; ", Option("task"), " overrides"))


def labels_in(cells: Any) -> Array:
    """Return a target's classes as booleans, integers or text, whichever fits them all."""
    places, values = read_categories(cells)
    if all(isinstance(value, bool) for value in values):
        return np.array(values)[places]
    texts = [str(category_text(value)) for value in values]
    if not any(isinstance(value, str) for value in values) and all(
        t.lstrip("-").isdigit() and len(t) < 19 for t in texts
    ):
        return np.array([int(text) for text in texts])[places]
    return np.array(texts, dtype=object)[places]


def _screen(
    grid: Grid, typed: dict[str, Typed], columns: int, share: float, reading: ReadOptions
) -> dict[str, SetAside]:
    """Return the reason to set aside each column that should be. The table has `columns` predictors."""
    reasons = {
        name: reason
        for name, column in typed.items()
        if (reason := reason_to_set_aside(column, name == grid.names[0] and name in grid.unnamed, share))
    }
    # In a table of just x and y, x = 1, 2, 3... is the measurement.
    if (
        columns == 1
        and list(reasons.values()) == [SetAside.ROW_COUNTER]
        and not is_named_like_id(next(iter(typed)))
    ):
        text = f"{quoted(next(iter(typed)))} looks like a row counter, but is the only column to learn from."
        reading.notify(Notice("only_a_counter", text))
        return {}
    return reasons


def with_text_formats(schema: Schema, data: TrainingTable) -> Schema:
    """Return the schema with how the file wrote each column, so that later tables are read alike."""
    columns = []
    for column in schema.columns:
        text_format = data.features[column.name].column.text_format
        text_format = replace(text_format, unit=text_format.unit or column.text_format.unit)
        # Another spelling of a category that the model has forgotten would give it away.
        aliases = tuple(
            pair
            for pair in text_format.aliases
            if pair[1] in column.codes or (column.categories and not pair[1])
        )
        columns.append(replace(column, text_format=replace(text_format, aliases=aliases)))
    return replace(schema, columns=tuple(columns))


def with_file_details(model: Model, data: TrainingTable) -> Model:
    """Return the model with its table's text formats, encoding, and names of target and weight."""
    target = replace(model.targets[0], name=data.target.name, text_format=data.target.text_format)
    # Unicode is recognised without being named.
    encoding = None if data.encoding in ("utf-8", "utf-8-sig", "utf-16") else data.encoding
    schema = with_text_formats(model.schema, data)
    return replace(model, schema=schema, targets=(target,), weight_name=data.weight, encoding=encoding)


def describe_columns(model: Model, data: TrainingTable) -> Records[dict[str, Any]]:
    """Return a record of how each column but the target was used."""
    kinds = {column.name: column for column in model.schema.columns}
    counts = data.counts or ColumnCounts.of(
        pa.table({name: typed.cells for name, typed in data.features.items()}),
        [name for name, column in kinds.items() if column.has_categories],
    )
    described = Records[dict[str, Any]]()
    for name in data.order:
        if name in data.unused:
            described.append({"name": name, "kind": "unused", "reason": data.unused[name]})
            continue
        kind = "category" if kinds[name].unseen_category else kinds[name].kind  # if target-encoded
        categories = {"levels": len(counts.categories[name])} if name in counts.categories else {}
        described.append({"name": name, "kind": kind, "gaps": counts.missing[name]} | categories)
    return described
