"""Gives each category one spelling, so that 3, 3.0 and "3" are the same whatever holds them."""

import datetime
import decimal
from collections.abc import Sequence
from typing import Any

import numpy as np

from splitwood.arrays import Floats
from splitwood.data.schema import CategoryType, Column
from splitwood.data.spelled import MISSING_WORDS, SPREADSHEET_ERRORS, is_missing_text
from splitwood.data.spelled_numbers import number_or_text, spelled_number
from splitwood.data.synonyms import NO, YES, in_single_precision, number_text
from splitwood.wording import quoted

NEW_CATEGORY = -1
# Among text, these are missing unless they are categories.
MISSING_TEXTS = dict.fromkeys((*MISSING_WORDS, *SPREADSHEET_ERRORS)).keys()

_NUMBERS = (int, float, decimal.Decimal, np.number)


def category_text(value: Any) -> str | None:
    """Return the value's spelling as a category, or None if it is missing or empty text."""
    if isinstance(value, str):
        return str(value) or None
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace") or None
    if isinstance(value, int):
        return str(value)
    # pandas' NA can't be compared, and pandas may not be installed.
    if value is None or value is np.ma.masked or type(value).__name__ == "NAType" or np.any(value != value):
        return None
    if isinstance(value, float | decimal.Decimal | np.floating):
        return number_text(value)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time() and not value.tzinfo:
        return str(value.date())
    return str(value)


def category_type(values: Sequence[Any]) -> CategoryType:
    if values and all(isinstance(value, bool | np.bool_) for value in values):
        return "boolean"
    return "number" if values and all(isinstance(value, _NUMBERS) for value in values) else "text"


def look_up(column: Column, values: Sequence[Any]) -> Floats:
    """Return each value's code: NaN if it is missing, and NEW_CATEGORY if the model never saw it."""
    codes = column.codes
    found = [np.nan if text is None else codes.get(text, NEW_CATEGORY) for text in map(category_text, values)]
    result = np.array(found, dtype=float)
    new = np.flatnonzero(result == NEW_CATEGORY).tolist()
    result[new] = _look_up_other_types(column, [values[place] for place in new])
    new_values = (values[place] for place in np.flatnonzero(result == NEW_CATEGORY).tolist())
    refuse_lost_zeros(column, [value for value in new_values if not isinstance(value, str)])
    return result


def refuse_lost_zeros(column: Column, new_values: Sequence[Any]) -> None:
    """Refuse 2134 where the model knows 02134, since that is a damaged code and not a new one."""
    for text in map(category_text, new_values):
        if text and (code := column.padded_codes.get(text)):
            raise ValueError(
                f"Column {quoted(column.name)} holds codes with leading zeros, "
                f"such as {quoted(code)}, but is now "
                f"given the number {text}. Read or save the column as text."
            )


def refuse_misread(column: Column, new_values: Sequence[Any]) -> None:
    """Refuse values that look new, but are known categories in a form that doesn't tell which."""
    if not column.categories or not new_values:
        return
    name = quoted(column.name)
    if column.category_type == "boolean":
        for text in map(category_text, new_values):
            if str(text).lower() not in YES + NO:
                raise ValueError(f"Column {name} must hold booleans, or yes and no, not {quoted(text)}.")
    elif isinstance(new_values[0], bool) and column.refuses_booleans:
        raise ValueError(
            f"Column {name} holds categories such as {quoted(column.categories[0])}, "
            "but is now given booleans. "
            "Spell them as in training."
        )
    elif column.category_type == "number":
        words = [one for one in new_values if isinstance(one, str) and spelled_number(one) is None]
        if column.doubt == "codes" and words:
            raise ValueError(
                f"Column {name} holds numbers as its categories, but is now given {quoted(words[0])}. "
                "If they are codes, import the model with the categories that they stand for."
            )
        fractions = [value for value in new_values if isinstance(value, float) and not value.is_integer()]
        for value, single in zip(fractions, in_single_precision(fractions), strict=True):
            if (category := column.by_single_precision.get(single)) and single in (value, float(category)):
                raise ValueError(
                    f"Column {name} has the category {category}, but is now given {value!r}, which float32 "
                    "can't tell from it. Give the column the precision that it had in training."
                )


def refuse_rounded(column: Column) -> None:
    """Refuse float32 cells for a column with a long code, which float32 would round to another."""
    for single, category in column.by_single_precision.items():
        if single.is_integer() and single != float(category):
            raise ValueError(
                f"Column {quoted(column.name)} has the category {category}, which float32 can't hold, but is "
                "now given as float32. Give the column the precision that it had in training."
            )


def _look_up_other_types(column: Column, values: list[Any]) -> list[float]:
    """Look up values that a file or another kind of frame holds in another type than training did."""
    if not values:
        return []
    texts, synonyms = [str(category_text(value)) for value in values], column.synonyms
    if column.category_type == "number":
        missing, text_format = column.text_format.missing, column.text_format.number_format
        spelled = [
            category_text(number_or_text(value, missing, **text_format) if isinstance(value, str) else value)
            for value in values
        ]
        codes = column.codes
        return [
            np.nan if text is None else codes.get(text, synonyms.get(text, NEW_CATEGORY)) for text in spelled
        ]
    if column.category_type == "boolean":
        return [
            np.nan if is_missing_text(text) else synonyms.get(text.lower(), NEW_CATEGORY) for text in texts
        ]
    return [np.nan if text in MISSING_TEXTS else synonyms.get(text, NEW_CATEGORY) for text in texts]
