"""Each row's reasons, as columns of a table of predictions."""

from typing import Any

import pyarrow as pa

from splitwood.explain.adverse import AdverseReasons
from splitwood.explain.outputs import per_unit
from splitwood.explain.reasons import Reasons, find_reasons
from splitwood.model.fitted import Model
from splitwood.notices import Notice, Notify
from splitwood.wording import quoted


def leading_columns(
    model: Model, table: Any, count: int, notify: Notify, offset: Any = None
) -> dict[str, Any]:
    """Return pairs of columns. Each of several numbers has its own, with its prediction's suffix."""
    columns: dict[str, Any] = {}
    for output, suffix in enumerate(model.number_suffixes):
        reasons = find_reasons(model, table, count, offset, output)
        columns |= {name + suffix: column for name, column in _reason_columns(reasons).items()}
    report_member(reasons, notify)
    event = model.points_scale.good if model.points_scale else model.decision.positive
    whose = (
        " of the predicted class" * model.is_classifier
        if event is None
        else f" of {quoted(model.classes_[event])}"
    )
    notify(Notice("effect_units", f"Each effect is on the {reasons.units}{whose}{per_unit(model)}."))
    return columns


def adverse_columns(reasons: AdverseReasons, count: int, label: Any, notify: Notify) -> dict[str, Any]:
    """Return `count` pairs of columns, however few the model tests, so that a refit keeps the layout."""
    report_member(reasons, notify)
    notify(Notice("effect_units", f"Each effect is on the {reasons.units} of {quoted(label)}."))
    columns = _reason_columns(reasons)
    rows, filled = reasons.texts.shape
    for place in range(filled + 1, count + 1):
        columns[f"reason_{place}"] = pa.nulls(rows, pa.string())
        columns[f"effect_{place}"] = pa.nulls(rows, pa.float64())
    return columns


def _reason_columns(reasons: Reasons | AdverseReasons) -> dict[str, Any]:
    columns = {}
    for place, (texts, effects) in enumerate(zip(reasons.texts.T, reasons.effects.T, strict=True), 1):
        columns[f"reason_{place}"] = pa.array(texts, pa.string())
        columns[f"effect_{place}"] = pa.array(effects, mask=effects == 0)
    return columns


def report_member(reasons: Reasons | AdverseReasons, notify: Notify) -> None:
    if reasons.member:
        text = "This stack's members add up in different units, so these are the reasons of its "
        notify(Notice("stack_member", f"{text}{reasons.member}."))
