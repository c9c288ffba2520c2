"""The target's rate along one column at a node, with the split to start dragging from."""

from itertools import pairwise
from typing import Any

import numpy as np

from splitwood.arrays import Array, Floats, Integers
from splitwood.data.round_values import roundest_between
from splitwood.data.schema import Column
from splitwood.editing.browser.views import rate_name, rate_texts
from splitwood.editing.groups import LARGEST_BRANCH
from splitwood.editing.hand_splits import SplitArguments, best_split
from splitwood.editing.history import Step
from splitwood.editing.labelled_rows import LabelledRows, Rates
from splitwood.editing.thresholds import spelled_threshold
from splitwood.explain.conditions import category_name, threshold_text
from splitwood.model.fitted import Model
from splitwood.model.splits import Splits

_MOST_STOPS, _MOST_BINS = 120, 20


def describe_column(step: Step, node: int, feature: int, event: int | None) -> dict[str, Any]:
    """Return the figures of the node's rows by range or by category, and then of those that lack a value.

    They are rates of the class `event`, which by default is the positive one or else the node's commonest.
    """
    table, model, tree = step.table, step.model, step.draft.tree
    column, rows = table.data.schema.columns[feature], step.rows_at(node)
    split = tree.take(np.array([node])) if tree.feature[node] == feature else best_split(table, rows, feature)
    values = table.values_of(feature, rows)
    known = np.sort(values[~np.isnan(values)])
    found, edges = (_categories if column.kind == "category" else _ranges)(column, known, split)
    if model.is_classifier and event is None and (event := model.decision.positive) is None:
        event = int(model.training_statistics()[1][node, 0].argmax())
    for name, own in {"training": table.training, "validation": table.validation}.items():
        if own is not None:
            found[name] = _texts(
                model, _rates_by_bin(own, own.rows_at(tree, node), feature, column, edges, event)
            )
    where = SplitArguments() if split is None else SplitArguments.of(split, 0, column)
    found |= {"missing": where.missing, "others": LARGEST_BRANCH if where.others is None else where.others}
    return found | {"kind": column.kind, "rate": rate_name(model, event), "event": event}


def _categories(column: Column, known: Array, split: Splits | None) -> tuple[dict[str, Any], Array]:
    """List the node's categories with their branches, and any others that its split names."""
    branches = dict.fromkeys(np.unique(known).astype(int).tolist(), 0)
    if split is not None:
        branches |= zip(split.keys.astype(int).tolist(), split.key_branches.tolist(), strict=True)
    categories = [
        {"code": code, "name": name, "label": category_name(name), "branch": branch}
        for code, branch in branches.items()
        if (name := column.categories[code]) != column.unseen_category
    ]
    return {"categories": categories}, np.arange(len(column.categories)) + 0.5


def _ranges(column: Column, known: Array, split: Splits | None) -> tuple[dict[str, Any], Array]:
    """List the stops and the split's thresholds. Return also the bins' edges, which are some of the stops."""
    stops = _stops(column, known)
    width = len(stops) // _MOST_BINS + 1
    thresholds = stops[len(stops) // 2 :][:1] if split is None else split.thresholds_at(0)
    found: dict[str, Any] = {
        "stops": _spelled(stops, column),
        "binWidth": width,
        "thresholds": _spelled(thresholds, column),
    }
    # Any threshold between the two values around a stop divides the rows as it does, and is drawn there.
    for stop, above in zip(found["stops"], known.searchsorted(stops, side="right").tolist(), strict=True):
        stop["between"] = np.nan_to_num(known[[above - 1, above]].astype(float)).tolist()
    return found, np.r_[stops[width - 1 :: width], np.inf]


def _stops(column: Column, known: Array) -> Floats:
    """Return the round thresholds that a dragged one snaps to, given the node's sorted values."""
    finite = known[np.isfinite(known)]
    ends = finite[np.r_[True, finite[1:] > finite[:-1]]] if len(finite) else finite
    if len(ends) > _MOST_STOPS:
        ends = np.unique(finite[np.linspace(0, len(finite) - 1, _MOST_STOPS).astype(np.intp)])
    if column.kind == "ordered":
        return ends[:-1].astype(float) + 0.5
    is_date = column.kind == "date"
    return np.array(
        [roundest_between(low, high, low, ends, is_date) for low, high in pairwise(ends.tolist())]
    )


def _spelled(thresholds: Floats, column: Column) -> list[dict[str, Any]]:
    """Return each threshold's place on the axis, its label, and the value that `split` takes for it."""
    return [
        {"value": one, "label": threshold_text(one, column), "at": spelled_threshold(one, column)}
        for one in thresholds.tolist()
    ]


def _rates_by_bin(
    own: LabelledRows, rows: Integers, feature: int, column: Column, edges: Floats, event: int | None
) -> Rates:
    """Return the figures of each bin, which ends at an edge, and last those of the missing values."""
    values = own.columns[feature][rows]
    if column.has_categories:  # a category that training never saw is in no bin
        rows, values = rows[~(values < 0)], values[~(values < 0)]
    return own.rates(rows, edges.searchsorted(values), len(edges) + 1, event)


def _texts(model: Model, figures: Rates) -> dict[str, Any]:
    rates = [None if np.isnan(rate) else rate for rate in figures.rates.tolist()]
    return {"rows": figures.rows.tolist(), "rates": rates, "texts": rate_texts(model, figures.rates)}
