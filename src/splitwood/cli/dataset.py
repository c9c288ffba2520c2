"""From a file and the user's choices to the table, target and weights that `fit` learns from."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from splitwood.arrays import Array, Floats, Mask
from splitwood.cli.roles import Roles
from splitwood.cli.sample import Sample
from splitwood.cli.structure import read_groups, read_times
from splitwood.data.categories import category_text
from splitwood.data.cells import read_categories, read_numbers
from splitwood.data.frequency import as_cases
from splitwood.data.schema import Column, Schema
from splitwood.data.source import cells_of
from splitwood.data.targets import MOST_CLASSES, read_weights, refuse_infinity
from splitwood.io.entities import Candidate, GroupSample, find_candidates, find_entity
from splitwood.io.formats import read_grid
from splitwood.io.grid import Grid, is_blank, refuse
from splitwood.io.inference import Declared, Typed, infer_columns
from splitwood.io.names import is_named_like_id
from splitwood.io.read_options import ReadOptions
from splitwood.io.screening import reason_to_set_aside
from splitwood.model.fitted import Model
from splitwood.wording import counted, listed, quoted

# Whole numbers with no more values than this are taken for classes.
_MOST_NUMBERED_CLASSES = 10


class Census(NamedTuple):
    """Of some rows: how many, and by column their gaps and levels."""

    rows: int
    missing: dict[str, int]
    categories: dict[str, set[Any]]

    @staticmethod
    def of(table: Any, with_categories: Collection[str]) -> "Census":
        blank = {name: is_blank(table[name]) for name in table.column_names}
        categories = {
            name: set(cells_of(table[name].filter(~blank[name])).unique().to_pylist())
            for name in with_categories
        }
        return Census(len(table), {name: int(missing.sum()) for name, missing in blank.items()}, categories)

    def plus(self, other: "Census") -> "Census":
        """It takes over this one's sets."""
        for name, categories in other.categories.items():
            self.categories.setdefault(name, set()).update(categories)
        missing = {name: count + self.missing.get(name, 0) for name, count in other.missing.items()}
        return Census(self.rows + other.rows, missing, self.categories)


@dataclass(frozen=True, eq=False)
class Dataset:
    sample: Sample
    features: dict[str, Typed]
    categorical: list[str]
    unused: dict[str, str]  # why, by name
    order: list[str]  # every column but the target, as in the file
    target: Column
    classes: Array | None
    task_reason: str
    # The names of the columns in these roles.
    weight: str | None
    group: str | None
    time: str | None
    are_counts: bool  # whether the weights are, in which case the sample's rows are their cases
    group_names: Any = None  # the cells of that column
    time_column: Column | None = None
    candidates: Sequence[Candidate] = ()  # the columns that were considered for the groups
    test: Sample | None = None
    test_caveat: str = ""  # how its rows are less new than the groups or the time ask for
    test_is_training: bool = False  # whether it holds the very same rows
    encoding: str | None = None  # as the user named it
    census: Census | None = None  # of the whole table, if that is in chunks and so not in the sample

    @property
    def task(self) -> str:
        return "regression" if self.classes is None else "classification"

    @property
    def settings(self) -> dict[str, Any]:
        """What every estimator must be told of it."""
        return {
            "categorical_features": self.categorical,
            "weight_type": "frequency" if self.are_counts else "sampling",
        }

    @property
    def rows(self) -> int:
        return self.census.rows if self.census else len(self.sample)

    @property
    def size(self) -> str:
        if not self.are_counts:
            return counted(self.rows, "row")
        return counted(
            len(self.sample) if self.sample.weights is None else int(self.sample.weights.sum()), "case"
        )


def load_dataset(path: str, reading: ReadOptions, roles: Roles) -> Dataset:
    grid = read_grid(path, replace(reading, expected=roles.expected))
    data = make_dataset(grid, reading, roles)
    return replace(data, sample=data.sample.with_copies_found(data.categorical))


def make_dataset(
    grid: Grid,
    reading: ReadOptions,
    roles: Roles,
    share: float = 1,
    spellings: Mapping[str, Mapping[str, int]] | None = None,
    group_samples: Mapping[str, GroupSample] | None = None,
) -> Dataset:
    """The grid may be an excerpt with a `share` of the table's rows. `spellings` and `group_samples` are
    then of the whole table.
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
        grid = grid.keeping(labelled)
    target = typed.pop(roles.target)
    task, reason = _decide_task(target, "classification" if as_classes and not roles.task else roles.task)
    weights = None if weight is None else weights_in(typed.pop(weight))
    times = None if roles.time is None else read_times(typed[roles.time])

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
    ids = [name for name, reason in reasons.items() if reason.startswith("an id")]
    candidates = [] if roles.group or roles.no_group else find_candidates(grid, others, ids)
    group, groups = roles.group, None if roles.group is None else read_groups(grid, roles.group)
    if found := find_entity(grid, candidates, roles.target, others, group_samples or {}):
        group, groups = found
        count = "groups" if is_excerpt else counted(int(groups.max()) + 1, "group")
        use = "" if group in kept else ", and it isn't a predictor"
        reading.remark(
            f"{quoted(group)} looks like an id and repeats, so its {count} are held out whole{use}. "
            f"--no-group overrides this."
        )
    if group is not None and group not in kept:
        unused[group] = "the group"
        reasons.pop(group, None)
    if reasons:
        described = [f"{quoted(name)} ({reason})" for name, reason in reasons.items()]
        reading.remark(f"Set aside {listed(described, 12)}. --keep COLUMN overrides this.")
    unused |= {name: f"set aside: {reason}" for name, reason in reasons.items()}
    features = {name: column for name, column in typed.items() if name not in unused}
    if not features:
        advice = " --keep COLUMN brings back one that was set aside." if typed else ""
        raise ValueError(f"No column is left to predict {quoted(roles.target)} from.{advice}")

    is_classes = task == "classification"
    y = labels_in(target.cells) if is_classes else read_numbers(target.cells, target.column).astype(float)
    sample = Sample(
        pa.table({name: column.cells for name, column in features.items()}), y, weights, groups, times
    )
    if roles.frequency and weights is not None:
        origins, counts = as_cases(weights, len(features), f"The frequency {quoted(weight)}")
        sample = replace(sample.take(origins), weights=None if counts.max() == 1 else counts)
    return Dataset(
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
    remark_on_dropped(len(labelled), int(labelled.sum()), name, reading)
    return labelled


def remark_on_dropped(rows: int, with_target: int, name: str, reading: ReadOptions) -> None:
    if not with_target:
        raise ValueError(f"The target {quoted(name)} has no values.")
    if with_target < rows:
        reading.remark(f"Dropped {counted(rows - with_target, 'row')} with no {quoted(name)}.")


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
        and reason_to_set_aside(target) in ("an id", "a row counter")
    ):
        raise ValueError(f"The target {name} looks like an id. To predict it anyway, pass --task regression.")
    return task, "as asked" if asked else f"since {reason}; --task overrides"


def labels_in(cells: Any) -> Array:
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
) -> dict[str, str]:
    """Why to set aside each of those that should be, out of so many `columns`."""
    reasons = {
        name: reason
        for name, column in typed.items()
        if (reason := reason_to_set_aside(column, name == grid.names[0] and name in grid.unnamed, share))
    }
    # In a table of just x and y, x = 1, 2, 3... is the measurement.
    if (
        columns == 1
        and list(reasons.values()) == ["a row counter"]
        and not is_named_like_id(next(iter(typed)))
    ):
        reading.remark(
            f"{quoted(next(iter(typed)))} looks like a row counter, but is the only column to learn from."
        )
        return {}
    return reasons


def as_written(schema: Schema, data: Dataset) -> Schema:
    """With how the file spelled things, so that later tables are read the same way."""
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


def remember_file(model: Model, data: Dataset) -> Model:
    target = replace(model.targets[0], name=data.target.name, text_format=data.target.text_format)
    # Unicode is recognised without being named.
    encoding = None if data.encoding in ("utf-8", "utf-8-sig", "utf-16") else data.encoding
    schema = as_written(model.schema, data)
    return replace(model, schema=schema, targets=(target,), weight_name=data.weight, encoding=encoding)
