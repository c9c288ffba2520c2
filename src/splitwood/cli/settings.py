"""Builds the estimator that --model and --set describe."""

import ast
from collections.abc import Sequence
from typing import Any

from splitwood.estimators.methods import ESTIMATORS, estimator_for
from splitwood.wording import quoted, suggestion

_WORDS = {"none": None, "null": None, "true": True, "false": False}


def parse_settings(settings: Sequence[str], method: str) -> dict[str, Any]:
    """Values are Python literals, or else plain words."""
    known = {name for estimator in ESTIMATORS[method].values() for name in estimator().get_params()}
    values = {}
    for setting in settings:
        name, equals, text = (part.strip() for part in setting.partition("="))
        name = name.lower().replace("-", "_")
        if not equals:
            raise ValueError(f"--set takes NAME=VALUE, such as max_depth=3, not {quoted(setting)}.")
        if name not in known:
            raise ValueError(f"{method} has no parameter {quoted(name)}. {suggestion(name, sorted(known))}")
        if name == "categorical_features":
            raise ValueError("Name categorical columns with --categorical COLUMN.")
        try:
            values[name] = _WORDS[text.lower()] if text.lower() in _WORDS else ast.literal_eval(text)
        except (ValueError, SyntaxError, TypeError, RecursionError):
            values[name] = text.lower()
    return values


def make_estimator(method: str, task: str, values: dict[str, Any], categorical: list[str]) -> Any:
    estimator = estimator_for(method, task)(categorical_features=categorical)
    if foreign := sorted(set(values) - set(estimator.get_params())):
        raise ValueError(f"{foreign[0]} doesn't apply to {task}.")
    return estimator.set_params(**values)
