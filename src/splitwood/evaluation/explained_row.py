"""Explains the prediction for one row of a table."""

import sys
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from splitwood.arrays import Floats
from splitwood.data.encoding import encode
from splitwood.data.source import open_source
from splitwood.evaluation.reason_columns import report_member
from splitwood.explain.outputs import offset_name, output_names
from splitwood.explain.reasons import MOST_CATEGORIES, Reasons, cell_facts, find_reasons
from splitwood.explain.rules import feature_condition
from splitwood.io.model_tables import FeatureReader, reading_for
from splitwood.io.read_options import ReadOptions
from splitwood.io.role_columns import role_columns
from splitwood.io.sources import TableSource
from splitwood.model.fitted import Model
from splitwood.model.regions import read_routing


class ExplainedRow(NamedTuple):
    record: dict[str, Any]  # its prediction, path and SHAP values, as JSON holds them
    reasons: list[Reasons]  # one for each of several numbers or quantiles, or else one
    place: str  # where it is in the file
    has_missing: bool  # whether a split on its path tests a value that it lacks


def explain_row(
    model: Model, source: TableSource, reading: ReadOptions, row: int, offset: str | None = None
) -> ExplainedRow:
    """Explain the prediction for one row, counted from 0. `offset` names a column other than the model's."""
    grid = source.read(replace(reading_for(model, reading), keeps_empty_rows=True))
    if not 0 <= row < grid.rows:
        numbers = f"Its rows are 0 to {grid.rows - 1}." if grid.rows else "It has none."
        raise ValueError(f"{grid.origin} has no row {row}. {numbers}")
    roles = role_columns(model.targets[0], None, offset, has_totals=False)
    model, table = FeatureReader(model).read(grid, reading, roles.names)
    table = table.slice(row, 1)
    _, own_offset = roles.read(grid.filtered(np.arange(grid.rows) == row), reading)
    every = [
        find_reasons(model, table, sys.maxsize, own_offset, output)
        for output in range(len(model.number_suffixes))
    ]
    report_member(reasons := every[0], reading.notify)
    values = model.predict_values(table, offset=own_offset)
    path = [] if model.is_ensemble else _path(model, table)
    found = {
        "row": row,
        "prediction": model.predict(table, offset=own_offset).tolist()[0],
        "probabilities": dict(zip(map(str, model.classes_), values[0, 0].tolist(), strict=True))
        if model.is_classifier
        else None,
        "path": path or None,
        "explained_class": None if reasons.classes is None else model.classes_.tolist()[reasons.classes[0]],
        "units": reasons.units,
    } | _contributions(model, every)
    tested = sorted({int(model.tree.feature[step["node"]]) for step in path[:-1]})
    cells: list[Any] = encode(model.schema, open_source(table), tested)
    return ExplainedRow(found, every, grid.place(row), bool(np.isnan(cells).any()))


def _contributions(model: Model, every: list[Reasons]) -> dict[str, Any]:
    """Return the base value and what adds to it, the offset last: as lists for several outputs."""
    terms: dict[str, Floats] = {}
    for output, reasons in enumerate(every):
        for text, effect in zip(reasons.texts[0], reasons.effects[0], strict=True):
            if text:
                terms.setdefault(text, np.zeros(len(every)))[output] = effect
    if len(every) > 1:  # by their shares of each output's effects, since the outputs' units may differ
        sums = np.array([np.abs(reasons.effects).sum() or 1 for reasons in every])
        terms = dict(sorted(terms.items(), key=lambda item: -(np.abs(item[1]) / sums).sum()))
    if offsets := [reasons.offsets[0] for reasons in every if reasons.offsets is not None]:
        terms[offset_name(model)] = np.array(offsets)
    bases = [float(reasons.bases[0]) for reasons in every]
    if len(every) == 1 and not model.targets[0].quantiles:
        return {"base_value": bases[0], "contributions": {text: own.item() for text, own in terms.items()}}
    contributions = {text: own.tolist() for text, own in terms.items()}
    return {"outputs": output_names(model), "base_value": bases, "contributions": contributions}


def _path(model: Model, table: Any) -> list[dict[str, Any]]:
    tree = model.tree
    nodes = tree.paths(model.apply(table))[0].tolist()
    steps = [{"node": 0, "condition": "all", "because": ""}]
    for parent, node in pairwise(nodes):
        feature, branches, _ = read_routing(tree, parent, model.schema).tests[0]
        condition = feature_condition(
            model, feature, branches[node - tree.first_child[parent]], MOST_CATEGORIES
        )
        text = condition.saying(_missing_or_new(model, table, feature)).text(MOST_CATEGORIES)
        fact = cell_facts(model, table, feature, np.arange(1))[0]
        steps.append({"node": node, "condition": text, "because": fact})
    return [
        step | {"rows": int(tree.n_node_samples[node]), "value": tree.value[node].ravel().tolist()}
        for step, node in zip(steps, nodes, strict=True)
    ]


def _missing_or_new(model: Model, table: Any, feature: int) -> str | None:
    """Return "missing" or "new" if the only row's value in a column is such."""
    column = model.schema.columns[feature]
    cell = encode(model.schema, open_source(table), [feature])[0][0]
    if np.isnan(cell):
        return "missing"
    return "new" if column.has_categories and cell == column.new_code else None
