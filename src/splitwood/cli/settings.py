"""Turns the command's arguments into the library's keywords."""

import ast
from collections.abc import Sequence
from typing import Any

from splitwood.evaluation.decisions import DecisionOptions
from splitwood.io.cost_table import read_cost_table
from splitwood.io.keywords import make_read_options
from splitwood.io.output_paths import check_output
from splitwood.wording import quoted, suggestion

_WORDS = {"none": None, "null": None, "true": True, "false": False}
# These arguments of fit and compare aren't passed on as they are.
_NOT_KEYWORDS = {"data", "output", "reading", "cost"}


def keywords_in(given: dict[str, Any]) -> dict[str, Any]:
    """Return the options for the library's `fit` or `compare`, from that command's arguments."""
    check_output(given["output"], given["data"], *filter(None, [given["test"]]))
    plain = {
        name: (list(value) or None) if isinstance(value, tuple) else value
        for name, value in given.items()
        if name not in _NOT_KEYWORDS
    }
    return plain | given["reading"] | decision_in(given)._asdict()


def decision_in(given: dict[str, Any]) -> DecisionOptions:
    """Return --positive, --threshold, --cost and --costs, from a command's arguments."""
    costs, text, threshold = {}, given["threshold"], None
    if given["costs"]:
        check_output(None if given["output"] == "-" else given["output"], given["costs"])
        costs = read_cost_table(given["costs"], make_read_options(given["reading"]))
    costs |= dict(map(_read_cost, given["cost"]))
    if text is not None:
        fault = f"--threshold takes a probability, not {quoted(text)}."
        threshold = _number(text.strip().removesuffix("%"), fault) / (100 if "%" in text else 1)
    return DecisionOptions(given["positive"], threshold, costs or None)


def _number(text: str, fault: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(fault) from None


def _read_cost(text: str) -> tuple[Any, float]:
    classes, equals, cost = text.rpartition("=")
    fault = f"--cost takes ACTUAL=COST or ACTUAL:PREDICTED=COST, such as yes=20, not {quoted(text)}."
    if not equals or classes.count(":") > 1:
        raise ValueError(fault)
    return tuple(classes.split(":")) if ":" in classes else classes, _number(cost, fault)


def with_size(settings: dict[str, Any], size: str | None, method: str) -> dict[str, Any]:
    """Return the values of --set together with that of --size."""
    if size is None:
        return settings
    if method != "cart":
        raise ValueError(f"--size is for --model cart, not {method}.")
    if settings.get("size", size) != size:
        raise ValueError("--size and --set size disagree. Keep one.")
    return settings | {"size": size}


def parse_settings(settings: Sequence[str], *methods: str) -> dict[str, Any]:
    """Return the values of --set for these methods. Each is a Python literal, or else a plain word."""
    from splitwood.evaluation.settings import refuse_own_options, setting_names

    known, values = {name for method in methods for name in setting_names(method)}, {}
    for setting in settings:
        name, equals, text = (part.strip() for part in setting.partition("="))
        name = name.lower().replace("-", "_").replace(".", "__")
        if not equals:
            raise ValueError(f"--set takes NAME=VALUE, such as max_depth=3, not {quoted(setting)}.")
        if name not in known:
            fault = f"{methods[0]} has no" if len(methods) == 1 else "None of the methods has a"
            raise ValueError(f"{fault} parameter {quoted(name)}. {suggestion(name, sorted(known))}")
        refuse_own_options([name])
        try:
            values[name] = _WORDS[text.lower()] if text.lower() in _WORDS else ast.literal_eval(text)
        except (ValueError, SyntaxError, TypeError, RecursionError):
            values[name] = text.lower()
    return values
