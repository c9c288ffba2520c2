"""Predictions as the command gives them: a table with a row for each input row, or one row explained."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from splitwood.data.cells import is_text
from splitwood.data.encoding import encode
from splitwood.data.source import open_source
from splitwood.explain.reasons import Reasons, cell_facts, find_reasons
from splitwood.explain.rules import region_text
from splitwood.io.grid import refuse
from splitwood.io.model_tables import FeatureReader, reading_for
from splitwood.io.read_options import ReadOptions
from splitwood.io.sources import TableSource
from splitwood.model.fitted import Model, require_leaves
from splitwood.model.regions import read_fork
from splitwood.notices import InputError, Notice, Notify, Option, ignore
from splitwood.wording import quoted

_MOST_CATEGORIES = 6


def predict_tables(
    model: Model,
    source: TableSource,
    reading: ReadOptions,
    carried: Sequence[str] = (),
    leaf: bool = False,
    reasons: int = 0,
    types_carried: bool = False,
) -> Iterator[Any]:
    """Yield an Arrow table of predictions for each chunk of the source.

    Each starts with the `carried` columns of the input. `types_carried` turns their text into numbers where
    that loses nothing, unless the source is in chunks, which must all give a column the same type.
    """
    if leaf:
        require_leaves(model)
    features, notify = FeatureReader(model), reading.notify
    for grid, own in source.read_grids(replace(reading_for(model, reading, *carried), keeps_empty_rows=True)):
        refuse(grid.faults_in(names := grid.require_all(carried, ("for ", Option("carried")))))
        named, table = features.read(grid, own)
        predictions = _predictions(named, table) | ({"leaf": pa.array(named.apply(table))} if leaf else {})
        predictions |= _reasons(named, table, reasons, notify) if reasons else {}
        if clash := predictions.keys() & names:
            fault = " would clash with the output's own column of that name."
            raise InputError("bad_option", Option("carried", [min(clash)]), fault)
        is_typed = types_carried and not source.is_large
        columns = {name: _typed_if_lossless(grid[name]) if is_typed else grid[name] for name in names}
        yield pa.table(columns | predictions)
        notify = ignore  # what the reasons are of is said only once


class ExplainedRow(NamedTuple):
    record: dict[str, Any]  # its prediction, path and SHAP values, as JSON holds them
    reasons: Reasons
    place: str  # where it is in the file
    has_missing: bool  # whether a split on its path tests a value that it lacks


def explain_row(model: Model, source: TableSource, reading: ReadOptions, row: int) -> ExplainedRow:
    """Explain the prediction for one row, counted from 0."""
    grid = source.read(replace(reading_for(model, reading), keeps_empty_rows=True))
    if not 0 <= row < grid.rows:
        numbers = f"Its rows are 0 to {grid.rows - 1}." if grid.rows else "It has none."
        raise ValueError(f"{grid.origin} has no row {row}. {numbers}")
    model, table = FeatureReader(model).read(grid, reading)
    table = table.slice(row, 1)
    reasons = find_reasons(model, table, model.n_features_in_)
    _report_member(reasons, reading.notify)
    values, path = model.predict_values(table), [] if model.is_ensemble else _path(model, table)
    found = {
        "row": row,
        "prediction": model.decide(values).tolist()[0],
        "probabilities": dict(zip(map(str, model.classes_), values[0, 0].tolist(), strict=True))
        if model.is_classifier
        else None,
        "path": path or None,
        "explained_class": None if reasons.classes is None else model.classes_.tolist()[reasons.classes[0]],
        "units": reasons.units,
        "base_value": float(reasons.bases[0]),
        "contributions": {
            text: float(effect)
            for text, effect in zip(reasons.texts[0], reasons.effects[0], strict=True)
            if text
        },
    }
    tested = sorted({int(model.tree_.feature[step["node"]]) for step in path[:-1]})
    cells: list[Any] = encode(model.schema, open_source(table), tested)
    return ExplainedRow(found, reasons, grid.place(row), bool(np.isnan(cells).any()))


def _path(model: Model, table: Any) -> list[dict[str, Any]]:
    tree = model.tree_
    nodes = tree.paths(model.apply(table))[0].tolist()
    steps = [{"node": 0, "condition": "all", "because": ""}]
    facts = {
        feature: cell_facts(model, table, feature)[0] for feature in set(tree.feature[nodes[:-1]].tolist())
    }
    for parent, node in pairwise(nodes):
        feature, branches, _ = read_fork(tree, parent, model.schema).tests[0]
        condition = region_text(
            branches[node - tree.first_child[parent]], model.schema.columns[feature], _MOST_CATEGORIES
        )
        steps.append({"node": node, "condition": condition, "because": facts[feature]})
    return [
        step | {"rows": int(tree.n_node_samples[node]), "value": tree.value[node, 0].tolist()}
        for step, node in zip(steps, nodes, strict=True)
    ]


def _predictions(model: Model, table: Any) -> dict[str, Any]:
    all_values = model.predict_values(table)
    columns = {}
    for output, target in enumerate(model.targets):
        suffix = model.suffix(output)
        values = all_values[:, output]
        if target.classes is None:
            columns[f"prediction{suffix}"] = pa.array(values[:, 0])
            continue
        labels = target.classes.tolist()
        columns[f"prediction{suffix}"] = pa.array(labels).take(model.choose(all_values)[:, output])
        for code, label in enumerate(labels):
            columns[f"probability{suffix}_{label}"] = pa.array(values[:, code])
    return columns


def _reasons(model: Model, table: Any, count: int, notify: Notify) -> dict[str, Any]:
    reasons, columns = find_reasons(model, table, count), {}
    _report_member(reasons, notify)
    event = model.decision.positive
    whose = (
        " of the predicted class" * model.is_classifier
        if event is None
        else f" of {quoted(model.classes_[event])}"
    )
    notify(Notice("effect_units", f"Each effect is on the {reasons.units}{whose}."))
    for place, (texts, effects) in enumerate(zip(reasons.texts.T, reasons.effects.T, strict=True), 1):
        columns[f"reason_{place}"] = pa.array(texts, pa.string())
        columns[f"effect_{place}"] = pa.array(effects, mask=effects == 0)
    return columns


def _report_member(reasons: Reasons, notify: Notify) -> None:
    if reasons.member:
        text = "This stack's members add up in different units, so these are the reasons of its "
        notify(Notice("stack_member", f"{text}{reasons.member}."))


def _typed_if_lossless(cells: Any) -> Any:
    """Return text as numbers if they spell the same. An id such as 17 does, but 007 stays text."""
    for number in (pa.int64(), pa.float64()) if is_text(cells) else ():
        try:
            numbers = cells.cast(number)
        except pa.ArrowInvalid:
            continue
        if pc.all(pc.equal(numbers.cast(cells.type), cells)).as_py():
            return numbers
    return cells
