"""Checks the keywords with which a caller says how to read a table."""

import codecs
import datetime
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from splitwood.arrays import is_whole
from splitwood.data.categories import category_text
from splitwood.data.spelled_dates import ORDERS
from splitwood.data.spelled_numbers import CLOCKS, DECIMAL_MARKS
from splitwood.io.read_options import EVERY_COLUMN, ReadOptions
from splitwood.notices import InputError, Notify, Option, ignore
from splitwood.wording import quoted, suggestion

_CHOICES = {
    "quoting": ("none", "strict", "backslash"),
    "decimal": DECIMAL_MARKS,
    "date_order": ORDERS,
    "clock": CLOCKS,
    "percent": ("fraction", "points"),
}
_RANGES = {"header_rows": (1, 20), "first_year": (1000, 9900)}
# What other functions call an option, with its keyword here and what that takes.
_OTHER_NAMES = {
    "sample_weight": ("weight", "a column's name"),
    "groups": ("group", "a column's name"),
    "model": ("models", "a method's name or a list of them"),
    "models": ("model", "one method's name"),
}
READING_KEYWORDS = (
    *("sheet", "encoding", "separator", "names", "missing_values", "missing_words"),
    *_CHOICES,
    *_RANGES,
)


def refuse_unknown(function: str, given: Iterable[str], known: Collection[str]) -> None:
    """Raise a TypeError that suggests the keyword that was meant, if one isn't known."""
    for name in given:
        if name not in known:
            meant, value = _OTHER_NAMES.get(name, ("", ""))
            advice = f"Use {meant}=, which takes {value}." if meant in known else suggestion(name, known)
            raise TypeError(f"{function} has no option {quoted(name)}. {advice}")


def bad_value(name: str, expected: str, value: Any) -> InputError:
    return InputError("bad_option", Option(name), f" takes {expected}, not {value!r}.")


def as_list(given: Any) -> list[Any]:
    """Return one value, several, or None as a list."""
    if given is None:
        return []
    # An ensemble's estimator iterates over its trees.
    is_one = isinstance(given, str | bytes) or hasattr(given, "fit")
    return list(given) if isinstance(given, Iterable) and not is_one else [given]


def make_read_options(options: Mapping[str, Any], notify: Notify = ignore) -> ReadOptions:
    """Check those of the `options` that are READING_KEYWORDS, and return them as ReadOptions."""
    given = {name: options[name] for name in READING_KEYWORDS if options.get(name) is not None}
    for name, value in given.items():
        if name in _CHOICES and value not in _CHOICES[name]:
            raise bad_value(name, " or ".join(map(repr, _CHOICES[name])), value)
        if name in _RANGES and not (is_whole(value) and _RANGES[name][0] <= value <= _RANGES[name][1]):
            raise bad_value(name, "a whole number from {} to {}".format(*_RANGES[name]), value)
    if "names" in given and "header_rows" in given:
        advice = "Give ", Option("names"), " for a file without a header, or ", Option("header_rows")
        raise InputError("conflicting_options", advice, ", not both.")
    by_column = given.pop("missing_values", {})
    by_column = by_column if isinstance(by_column, Mapping) else {EVERY_COLUMN: by_column}
    words = _missing_texts(given.pop("missing_words", None))
    for name, check in ("sheet", str), ("encoding", _encoding), ("separator", _separator), ("names", _names):
        if name in given:
            given[name] = check(given[name])
    return ReadOptions(
        **given,
        missing=words,
        column_missing={str(name): _missing_texts(values) for name, values in by_column.items()},
        notify=notify,
    )


def _encoding(name: str) -> str | None:
    try:
        return codecs.lookup(name).name if name else None
    except LookupError:
        advice = f" doesn't know {name!r}. Examples: cp1251, shift_jis, utf-16-le."
        raise InputError("bad_option", Option("encoding"), advice) from None


def _separator(given: Any) -> str:
    separator = "\t" if given in ("tab", "\\t") else given
    if not isinstance(separator, str) or len(separator) != 1 or separator in '"\r\n':
        raise bad_value("separator", "one character other than a quote, or 'tab'", given)
    return separator


def _names(given: Any) -> list[str]:
    names = [str(name).strip() for name in as_list(given)]
    if not names or not all(names) or len(set(names)) < len(names):
        raise bad_value("names", "a different name for each column", given)
    return names


def _missing_texts(values: Any) -> tuple[str, ...]:
    """Return the values as a file would write them. A duration is a number of seconds."""
    texts = []
    for value in as_list(values):
        if isinstance(value, Iterable) and not isinstance(value, str | bytes):
            raise bad_value("missing_values", "a value or a flat list for a column", values)
        is_duration = isinstance(value, datetime.timedelta | np.timedelta64)
        value = np.timedelta64(value) / np.timedelta64(1, "s") if is_duration else value
        texts.append(value if isinstance(value, str) else category_text(value))
    return tuple(text for text in texts if text is not None)
