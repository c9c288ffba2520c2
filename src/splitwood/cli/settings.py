"""Builds the estimator that --model and --set describe."""

import ast
from collections.abc import Sequence
from typing import Any

from splitwood.methods import METHODS, method_names
from splitwood.wording import quoted, suggestion

_OWN_OPTIONS = {
    "categorical_features": "--categorical COLUMN",
    "missing_values": "--gap COLUMN=VALUE",
    "weight_type": "--frequency COLUMN",
    "positive": "--positive CLASS",
    "threshold": "--threshold",
    "costs": "--cost or --costs",
}
_WORDS = {"none": None, "null": None, "true": True, "false": False}


def _parameter_names(method: str) -> set[str]:
    return {
        name for task in METHODS[method].tasks for name in METHODS[method].learner_class.setting_names(task)
    }


def estimator_for(method: str, task: Any) -> Any:
    METHODS[method].make_learner(task)
    return METHODS[method].estimator_class(task)


def parse_settings(settings: Sequence[str], method: str) -> dict[str, Any]:
    """Values are Python literals, or else plain words."""
    known = _parameter_names(method)
    if "estimator" in known:
        known |= {f"estimator__{name}" for tree in method_names("tree") for name in _parameter_names(tree)}
    if "estimators" in known:
        known |= {
            f"{member.replace('-', '_')}__{name}" for member in METHODS for name in _parameter_names(member)
        }
    values = {}
    for setting in settings:
        name, equals, text = (part.strip() for part in setting.partition("="))
        name = name.lower().replace("-", "_").replace(".", "__")
        if not equals:
            raise ValueError(f"--set takes NAME=VALUE, such as max_depth=3, not {quoted(setting)}.")
        if name not in known:
            raise ValueError(f"{method} has no parameter {quoted(name)}. {suggestion(name, sorted(known))}")
        if option := _OWN_OPTIONS.get(name.removeprefix("estimator__")):
            raise ValueError(f"{name} has an option of its own: {option}.")
        try:
            values[name] = _WORDS[text.lower()] if text.lower() in _WORDS else ast.literal_eval(text)
        except (ValueError, SyntaxError, TypeError, RecursionError):
            values[name] = text.lower()
    return values


def make_estimator(method: str, task: str, values: dict[str, Any], fixed: dict[str, Any]) -> Any:
    estimator = estimator_for(method, task)(**fixed)
    if method == "stacking":
        values = dict(values)
        given = values.pop("estimators", "cart,forest,boosting")
        names = [name.strip() for name in given.split(",")] if isinstance(given, str) else given
        if not isinstance(names, list | tuple) or not all(name in METHODS for name in names):
            raise ValueError(f"estimators takes methods' names, such as cart,forest,boosting, not {given!r}.")
        seed = values.get("random_state", 0)
        estimator.estimators = [
            (name.replace("-", "_"), estimator_for(name, task)(random_state=seed)) for name in names
        ]
    elif any(name.startswith("estimator") for name in values):
        if (tree := values.get("estimator")) not in (None, *method_names("tree")):
            raise ValueError(f"estimator must be one of {', '.join(method_names('tree'))}, not {tree!r}.")
        estimator.estimator = (
            estimator_for("cart", task)(prune=None) if tree is None else estimator_for(tree, task)()
        )
        values = {name: value for name, value in values.items() if name != "estimator"}
    if foreign := sorted(set(values) - set(estimator.get_params())):
        owner = estimator.estimator._method if foreign[0].startswith("estimator__") else ""
        raise ValueError(f"{foreign[0].replace('__', '.')} doesn't apply to {f'{owner} {task}'.strip()}.")
    return estimator.set_params(**values)
