"""The held-out scores in a model file: what is kept of them, and the checks of what is read."""

import json
import math
from collections.abc import Mapping
from functools import partial
from typing import Any

from splitwood.model.fitted import Model
from splitwood.model.validation import require
from splitwood.wording import printable

_ROUNDING = 1e-6
DECILES = 10
LORENZ_POINTS = 21


def scores_to_header(model: Model, given: Mapping[str, Any] | None) -> dict[str, Any] | None:
    """Return the scores as a file keeps them. It keeps none if one overflowed, as JSON has no infinity."""
    if given is None:
        return None
    scores = {**given, **{key: printable(given[key]) for key in ("method", "time") if key in given}}
    if model.is_classifier:
        # A class that only the test table had is no part of the model, and may be a name.
        labels = [one["class"] for one in scores["classes"]]
        names = dict(zip(labels, class_labels(model, len(labels)), strict=True))
        scores["classes"] = [one | {"class": names[one["class"]]} for one in scores["classes"]]
        scores["baseline"] = scores["baseline"] | {"guess": names[scores["baseline"]["guess"]]}
    try:
        json.dumps(scores, allow_nan=False)
    except ValueError:
        return None
    return scores


def class_labels(model: Model, count: int) -> list[Any]:
    """Return the model's classes, and then stand-ins for those that only the scored rows had."""
    known = model.classes_.tolist()
    return known + [f"(new class {number + 1})" for number in range(count - len(known))]


def check_scores(model: Model) -> None:
    """Raise a ValueError unless the model's scores and GLM, if it has any, are such as `fit` gives."""
    if model.glm is not None:
        is_regression = len(model.targets) == 1 and not model.is_classifier
        require(
            is_regression and len(model.glm.intercepts) == model.targets[0].width, "its baseline GLM is wrong"
        )
    _check(model, model.held_out_scores, {}, "its held-out scores are wrong")
    _check(model, model.forward_scores, {"time": _is_text}, "its scores forward in time are wrong")


def _check(model: Model, scores: Any, extras: dict[str, Any], fault: str) -> None:
    if scores is None:
        return
    require(isinstance(scores, dict) and len(model.targets) == 1, fault)
    common = {
        "method": _is_text,
        "rows": lambda rows: type(rows) is int and 0 < rows < 2**63,
        "weighted": _is_flag,
        "training_rows": _or_none(_is_flag),
    }
    layout = _for_classes(model, scores) if model.is_classifier else _for_numbers(scores)
    require(_follows(scores, common | layout | extras), fault)


def _follows(value: Any, layout: Any) -> bool:
    """Return whether a value has the keys or the length of a layout, and passes the tests that it holds."""
    if isinstance(layout, dict):
        has_keys = isinstance(value, dict) and value.keys() == layout.keys()
        return has_keys and all(_follows(value[key], inner) for key, inner in layout.items())
    if isinstance(layout, list):
        return isinstance(value, list) and len(value) == len(layout) and all(map(_follows, value, layout))
    return bool(layout(value))


def _for_numbers(scores: Any) -> dict[str, Any]:
    errors = {"mae": _is_amount, "rmse": _is_amount, "r2": _or_none(lambda r2: _is_number(r2) and r2 <= 1)}
    fit = {"mean": _is_amount, "explained": _or_none(_is_number), "gini": _or_none(_is_number)}
    fit |= {"expected": _is_number}
    decile = {"predicted": _is_number, "observed": _is_number}
    quantile = {"quantile": _is_share, "pinball": _is_amount, "coverage": _is_share, "baseline": _is_amount}
    listed = scores.get("quantiles")
    optional = {
        "deviance": fit
        | {
            "power": lambda power: _is_number(power) and 1 <= power <= 2,
            "baseline": _is_amount,
            "baseline_gini": _or_none(_is_number),
            "actual": _is_amount,
            "exposure": _or_none(_is_amount),
            "deciles": _deciles(decile),
            "lorenz": _or_none(partial(_follows, layout=[_is_share] * LORENZ_POINTS)),
            "glm": _or_none(partial(_follows, layout=fit)),
        },
        "quantiles": [quantile | {"glm": _or_none(_is_amount)}]
        * max(len(listed) if isinstance(listed, list) else 0, 1),
        "interval": {"level": _is_share, "coverage": _is_share, "width": _is_amount},
    }
    baseline = errors | {"guess": _is_number} | _if_offset(scores, {})
    return errors | {"baseline": baseline} | _those_in(scores, optional)


def _those_in(scores: Any, optional: dict[str, Any]) -> dict[str, Any]:
    return {key: layout for key, layout in optional.items() if key in scores}


def _if_offset(scores: Any, layout: dict[str, Any]) -> dict[str, Any]:
    """Return what a baseline gains by including an offset, if it does."""
    has_offset = isinstance(baseline := scores.get("baseline"), dict) and "offset" in baseline
    return layout | {"offset": lambda flag: flag is True} if has_offset else {}


def _deciles(layout: dict[str, Any]) -> list[Any]:
    return [layout | {"decile": _among([place + 1])} for place in range(DECILES)]


def _for_classes(model: Model, scores: Any) -> dict[str, Any]:
    listed = scores.get("classes")
    names = class_labels(model, len(listed) if isinstance(listed, list) else 0)
    figures = {"precision": _is_share, "recall": _is_share, "f1": _is_share, "support": _is_amount}
    decile = dict.fromkeys(("predicted", "observed"), _is_share)
    decile |= {"lift": _or_none(_is_amount), "captured": _or_none(_is_share)}
    ranking = dict.fromkeys(("roc_auc", "average_precision", "ks"), _or_none(_is_share))
    loss = {"log_loss": lambda loss: _is_number(loss) and loss >= -_ROUNDING}
    of_offset = _if_offset(scores, loss | (ranking if "event" in scores else {}))
    optional = {
        "threshold": _is_share,
        "cost": {
            "mean": _is_number,
            "of_likeliest": _is_number,
            "baseline": {"guess": _among(names), "mean": _is_number},
        },
        "event": {
            "class": _among(names),
            **dict.fromkeys(("rate", "predicted_rate", "calibration_error"), _is_share),
            **ranking,
            "deciles": _deciles(decile),
        },
    }
    return {
        "accuracy": _is_share,
        **loss,
        "baseline": {"guess": _among(names), "accuracy": _is_share} | of_offset,
        "classes": [figures | {"class": _among([name])} for name in names],
        "confusion_matrix": [[_is_amount] * len(names)] * len(names),
    } | _those_in(scores, optional)


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and value == printable(value)


def _is_flag(value: Any) -> bool:
    return isinstance(value, bool)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < (2**63 if type(value) is int else math.inf)


def _is_amount(value: Any) -> bool:
    return _is_number(value) and value >= 0


def _is_share(value: Any) -> bool:
    return _is_number(value) and -_ROUNDING <= value <= 1 + _ROUNDING


def _or_none(test: Any) -> Any:
    return lambda value: value is None or test(value)


def _among(choices: list[Any]) -> Any:
    return lambda value: value in choices
