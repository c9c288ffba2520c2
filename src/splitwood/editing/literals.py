"""Spells values and calls in Python. Only built-in types are spelled, so users' text can't become code."""

import math
import os
from collections.abc import Mapping
from typing import Any

_WIDTH = 110


def literal(value: Any) -> str:
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    elif hasattr(value, "columns") and hasattr(value, "to_dict"):  # a frame of costs
        value = value.to_dict("index")
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{literal(key)}: {literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, tuple):
        return f"({', '.join(map(literal, value))}{',' * (len(value) == 1)})"
    if isinstance(value, list | set | frozenset | range):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    if isinstance(value, str):
        return str.__repr__(value)
    if value is None or type(value) in (bool, int, float):
        return repr(value)
    raise TypeError(f"A script can't spell a {type(value).__name__}. Give the editor plain numbers and text.")


def is_literal(value: Any) -> bool:
    try:
        literal(value)
    except TypeError:
        return False
    return True


def keyword_texts(keywords: Mapping[str, Any]) -> list[str]:
    return [f"{name}={literal(value)}" for name, value in keywords.items()]


def wrapped_call(function: str, arguments: list[str]) -> list[str]:
    """Return a call's lines: one, or if that is too long, one for each argument."""
    if len(line := f"{function}({', '.join(arguments)})") <= _WIDTH:
        return [line]
    return [f"{function}(", *(f"    {argument}," for argument in arguments), ")"]
