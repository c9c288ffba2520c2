"""Turns the arguments of `TreeEditor` into its table."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from splitwood.data.cells import typed_column
from splitwood.data.dataset import Dataset
from splitwood.data.derived_columns import derive_further
from splitwood.data.encoding import encode, encode_extending
from splitwood.data.schema import Schema
from splitwood.data.source import Source, as_array, cells_of, open_source
from splitwood.data.targets import read_targets_extending, read_weights, refuse_missing
from splitwood.editing.labelled_rows import LabelledRows
from splitwood.editing.table import EditingTable
from splitwood.evaluation.decisions import DecisionOptions
from splitwood.evaluation.measure import Measure, measure_for, measure_of
from splitwood.evaluation.task import decide_task, holds_fractions
from splitwood.evaluation.truth import TrueLabels
from splitwood.io.inference import Typed
from splitwood.io.keywords import refuse_unknown
from splitwood.learn.tree.base import TreeLearner
from splitwood.learn.tree.restore import learner_of
from splitwood.methods import METHODS
from splitwood.model.exposure import exposure_for, exposure_of_totals
from splitwood.model.fitted import Model
from splitwood.model.provenance import checksum
from splitwood.notices import Notify
from splitwood.wording import quoted

# The settings that hold for the whole tree. Those that size one belong to `grow`.
_OVERRIDDEN = "monotonic_cst", "n_jobs", "random_state"  # a start's own
_WITH_A_START = (*_OVERRIDDEN, *DecisionOptions._fields)
SETTINGS = (
    *_WITH_A_START,
    "criterion",
    "class_weight",
    "weight_type",
    "categorical_features",
    "missing_values",
)


class GivenRows(NamedTuple):
    """Rows as the user gave them."""

    X: Any
    y: Any
    sample_weight: Any = None
    exposure: Any = None
    groups: Any = None


def make_table(
    rows: GivenRows,
    validation: GivenRows | None,
    start: Model | None,
    task: Any,
    settings: Mapping[str, Any],
    notify: Notify,
    measure: Measure | None = None,
) -> EditingTable:
    """Encode the rows. A regression is scored by `measure`, or else as its start or criterion suits."""
    refuse_unknown("TreeEditor", settings, SETTINGS)
    if start is None:
        learner = METHODS["cart"].make_learner(task or _task_of(rows, notify), **settings)
        dataset, absent = _read_alone(learner, rows), frozenset[int]()
    else:
        learner = _learner_for(start, task, settings)
        dataset, absent = _encode_like(start, rows)
    # Copies are safe from the user's later changes, and far quicker to read than a matrix's columns.
    dataset = replace(dataset, columns=[*map(np.array, dataset.dense().columns)])
    data = learner.prepare(dataset).for_many_trees()
    if start is None:
        decision = learner.decision_for(data, dataset.targets)
        measure = measure or measure_for(settings.get("criterion"), {})
    else:
        options = DecisionOptions(*map(settings.get, DecisionOptions._fields))
        decision, measure = options.applied_to(start).decision, measure_of(start)
    facts = {"are_counts": learner.weight_type == "frequency", "measure": measure}
    training = _labelled(dataset, data.threads, is_training=True, **facts)
    held_out = None
    if validation is not None:
        other = _read_validation(dataset, validation, absent)
        held_out = _labelled(other, data.threads, is_training=_has_same_rows(dataset, other), **facts)
        held_out = replace(held_out, source=open_source(validation.X))
    return EditingTable(learner, dataset, data, decision, training, held_out, start, absent)


def _task_of(rows: GivenRows, notify: Notify) -> Any:
    """Infer the task as `fit` does, except that fractions are never classes."""
    refuse_missing(rows.y)
    values = as_array(rows.y)
    if rows.exposure is not None or not values.ndim or not values.size:  # `read` names a wrong shape
        return "regression"
    cells = pa.array(cells_of(values.reshape(len(values), -1)[:, 0]))
    target = Typed(cells, typed_column(cells, "y"))
    return "regression" if holds_fractions(target) else decide_task(target, None, notify)[0]


def _learner_for(start: Model, task: str | None, settings: Mapping[str, Any]) -> TreeLearner:
    if task not in (None, start.task):
        raise ValueError(f"The starting tree is for {start.task}, so the task can't be {task!r}.")
    if foreign := settings.keys() - _WITH_A_START:
        raise ValueError(f"{min(foreign)} comes from the starting tree, so it can't be set.")
    if settings.get("monotonic_cst") is not None:
        raise ValueError("monotonic_cst comes from the starting tree. It can only be lifted, with None.")
    learner = learner_of(start)
    names = settings.keys() & learner.settings().keys() & {*_OVERRIDDEN}
    return replace(learner, **{name: settings[name] for name in names})


def _read_alone(learner: TreeLearner, rows: GivenRows) -> Dataset:
    if isinstance(rows.exposure, str):
        raise ValueError("Without a starting tree, exposure takes the rows' values, not a column's name.")
    return learner.read(rows.X, rows.y, rows.sample_weight, rows.groups, None, rows.exposure)


def _encode_like(start: Model, rows: GivenRows) -> tuple[Dataset, frozenset[int]]:
    """Encode the rows with the start's codes. Return also the untested features that they lack."""
    source, schema = _opened(rows.X, "X"), start.schema
    lacking = set[int]()
    if schema.named and source.names is not None:
        names = {*source.names, *map(str.strip, source.names)}
        lacking = {at for at, name in enumerate(schema.names) if name not in names} - {*start.used_features}
    present = [feature for feature in range(len(schema.given)) if feature not in lacking]
    extended, encoded = encode_extending(
        replace(schema, columns=tuple(schema.columns[at] for at in present)), source
    )
    described = list(schema.columns)
    for feature, column in zip(present, extended.columns, strict=True):
        described[feature] = column
    schema = replace(schema, columns=tuple(described))
    targets, y = read_targets_extending(start.targets, rows.y, source.rows)
    for target, known in zip(targets, start.targets, strict=True):
        if target.classes is not None and target.width > known.width:
            raise ValueError(
                f"y holds the class {quoted(target.classes[-1])}, which the starting tree doesn't."
            )
    dataset = Dataset(schema, _all_columns(schema, present, encoded), start.targets, y)
    dataset = dataset.with_weights_and_groups(rows.sample_weight, rows.groups)
    exposure = exposure_of_totals(start.targets[0], rows.X, rows.exposure, source.rows)
    if exposure is not None:
        dataset = replace(dataset.with_offset_and_exposure(None, exposure), targets=start.targets)
    derived = range(len(schema.given), len(schema.columns))
    return dataset, frozenset(lacking | {one for one in derived if lacking & {*schema.sources_of([one])}})


def _read_validation(training: Dataset, rows: GivenRows, absent: frozenset[int]) -> Dataset:
    """Encode the validation rows with training's codes. They may hold a class that training doesn't."""
    if rows.X is None or rows.y is None:
        raise ValueError("X_val and y_val go together.")
    if len(training.targets) > 1:
        raise ValueError("Validation scores are for one target, and y has several.")
    source, schema = _opened(rows.X, "X_val"), training.schema
    present = [feature for feature in range(len(schema.given)) if feature not in absent]
    try:
        columns = _all_columns(schema, present, encode(schema, source, present))
        targets, y = read_targets_extending(training.targets, rows.y, source.rows)
    except ValueError as error:
        raise ValueError(f"In X_val and y_val: {error}") from None
    exposure = rows.exposure
    if exposure is None and (column := targets[0].exposure) and column.name in (source.names or ()):
        exposure = column.name
    if (exposure is None) != (targets[0].exposure is None):
        raise ValueError("With X_val, exposure and exposure_val go together.")
    dataset = Dataset(
        schema, columns, targets, y, read_weights(rows.sample_weight, len(y), "sample_weight_val")
    )
    return dataset.with_offset_and_exposure(None, exposure_for(targets[0], rows.X, exposure, len(y)), "_val")


def _opened(X: Any, called: str) -> Source:
    if (source := open_source(X)).rows == 0:
        raise ValueError(f"{called} has no rows.")
    return source


def _all_columns(schema: Schema, present: list[int], encoded: list[Any]) -> list[Any]:
    """Return every feature's values, derived ones too. A column that isn't `present` is all missing."""
    by_feature, blank = dict(zip(present, encoded, strict=True)), np.full(len(encoded[0]), np.nan)
    return derive_further(schema, [by_feature.get(feature, blank) for feature in range(len(schema.given))])


def _labelled(dataset: Dataset, threads: int, **facts: Any) -> LabelledRows:
    classes, y = dataset.targets[0].classes, dataset.y[:, 0]
    values, labels = (y, []) if classes is None else (y.astype(np.intp), classes.tolist())
    truth = TrueLabels(values, labels, dataset.weights, exposure=dataset.exposure, **facts)
    return LabelledRows(dataset.schema, list(dataset.columns), truth, threads)


def _has_same_rows(one: Dataset, other: Dataset) -> bool:
    if len(one.y) != len(other.y):
        return False
    first, second = (checksum([own.y[:, 0], *own.columns], None) for own in (one, other))
    return first == second
