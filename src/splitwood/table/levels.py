"""One spelling for each level, so that 3, 3.0 and "3" are the same whatever holds them."""

import datetime
import decimal
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from splitwood.arrays import Floats
from splitwood.table.notation import GAP_SPELLINGS, SPREADSHEET_ERRORS
from splitwood.table.numbers import parse_numbers
from splitwood.table.schema import Column, LevelType
from splitwood.wording import quoted

NEW_LEVEL = -1

_BOOLEANS = {"true": "True", "false": "False", "1": "True", "0": "False"}
_NUMBERS = (int, float, decimal.Decimal, np.number)


def level_text(value: Any) -> str | None:
    """None for a gap, which empty text is too."""
    if isinstance(value, str):
        return str(value) or None
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace") or None
    # pandas' NA can't be compared, and pandas may not be installed.
    if value is None or type(value).__name__ == "NAType" or np.any(value != value):
        return None
    if isinstance(value, float | decimal.Decimal | np.floating):
        return str(int(value)) if math.isfinite(value) and value == int(value) else repr(float(value))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time() and not value.tzinfo:
        return str(value.date())
    return str(value)


def level_type(values: Sequence[Any]) -> LevelType:
    if values and all(isinstance(value, bool | np.bool_) for value in values):
        return "boolean"
    return "number" if values and all(isinstance(value, _NUMBERS) for value in values) else "text"


def look_up(column: Column, values: Sequence[Any]) -> Floats:
    """Each value's code in the column: NaN for a gap, and NEW_LEVEL for one that the model never saw."""
    codes = column.codes
    found = [np.nan if text is None else codes.get(text, NEW_LEVEL) for text in map(level_text, values)]
    result = np.array(found, dtype=float)
    new = np.flatnonzero(result == NEW_LEVEL).tolist()
    result[new] = _look_up_other_types(column, [values[place] for place in new])
    new_values = (values[place] for place in np.flatnonzero(result == NEW_LEVEL).tolist())
    refuse_lost_zeros(column, [value for value in new_values if not isinstance(value, str)])
    return result


def refuse_lost_zeros(column: Column, new_values: Sequence[Any]) -> None:
    """2134 where the model knows 02134 is a spoilt code, not a new one."""
    for text in map(level_text, new_values):
        if text and (code := column.padded_codes.get(text)):
            raise ValueError(
                f"Column {quoted(column.name)} holds codes with leading zeros, "
                f"such as {quoted(code)}, but is now "
                f"given the number {text}. Read or save the column as text."
            )


def _look_up_other_types(column: Column, values: list[Any]) -> list[float]:
    """A file or another kind of frame may hold the same level, or a gap, as another type."""
    texts = [str(level_text(value)) for value in values]
    if column.level_type == "number" and values:
        parsed = parse_numbers(pa.array(texts, pa.large_string()), column.writing)
        numbers = parsed.settle(column.name, [column.writing.notation, "."])[0]
        found = [
            np.nan if text is None else column.codes.get(text, NEW_LEVEL) for text in map(level_text, numbers)
        ]
        return np.where(parsed.strays, NEW_LEVEL, found).tolist()
    codes: list[float] = []
    for value, text in zip(values, texts, strict=True):
        spellings = (
            [text.lower(), text.upper(), str(int(value))] if isinstance(value, bool | np.bool_) else []
        )
        is_gap = text in SPREADSHEET_ERRORS
        if column.level_type == "boolean":
            spellings, is_gap = [_BOOLEANS.get(text.lower(), "")], text.lower() in GAP_SPELLINGS
        known = (column.codes[spelling] for spelling in spellings if spelling in column.codes)
        codes.append(next(known, np.nan if is_gap else NEW_LEVEL))
    return codes
