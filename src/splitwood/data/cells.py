"""Reads one column's cells as numbers, dates or categories."""

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from splitwood.arrays import Array, Floats, Integers
from splitwood.data.dates import (
    all_look_like_iso_dates,
    is_missing_date,
    looks_like_iso_date,
    parse_dates,
    seconds,
)
from splitwood.data.notation import Parsed
from splitwood.data.schema import Column, Kind, TextFormat
from splitwood.data.source import Cells, as_floats, as_text
from splitwood.data.spelled_numbers import CLOCK_UNIT, LARGEST_EXACT_INTEGER
from splitwood.data.text_values import check_zone, read_text, without_missing_numbers
from splitwood.wording import quoted

_FEW_CODES = 12


def is_text(cells: Cells) -> bool:
    return not isinstance(cells, np.ndarray) and cells.type in (pa.string(), pa.large_string())


def is_single_precision(cells: Cells) -> bool:
    if isinstance(cells, np.ndarray):
        return cells.dtype == np.float32
    return getattr(cells.type, "value_type", cells.type) == pa.float32()


def natural_kind(cells: Cells, name: str) -> Kind:
    """Return the kind that the column's own type declares."""
    if isinstance(cells, np.ndarray):
        return "category" if cells.dtype.kind == "b" else "number"
    held = cells.type
    if pa.types.is_dictionary(held):
        return "ordered" if held.ordered else "category"
    if pa.types.is_nested(held):
        raise TypeError(f"Column {quoted(name)} holds lists or records. Give each part its own column.")
    if pa.types.is_timestamp(held) or pa.types.is_date(held):
        return "date"
    numeric = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_temporal)
    return "number" if pa.types.is_null(held) or any(test(held) for test in numeric) else "category"


def typed_column(cells: Cells, name: str) -> Column:
    """Return the column that the cells' type declares, without its categories."""
    kind = natural_kind(cells, name)
    if kind == "date":
        return Column(name, kind, text_format=TextFormat(unit="UTC" * _has_zone(cells)))
    if isinstance(cells, pa.Array) and pa.types.is_temporal(cells.type):
        return Column(name, kind, text_format=TextFormat(unit=CLOCK_UNIT))
    is_codes = kind == "number" and (digits := long_integers(cells)) is not None and are_long_codes(digits)
    return Column(name, "category" if is_codes else kind)


def long_integers(cells: Cells) -> Any:
    """Return the non-missing cells as text if they are integers too long for a double, and else None."""
    if isinstance(cells, np.ndarray):
        if cells.dtype.kind not in "iu" or cells.itemsize < 8 or len(cells) == 0:
            return None
        least, most = int(cells.min()), int(cells.max())
    elif pa.types.is_integer(cells.type) or (pa.types.is_decimal(cells.type) and cells.type.scale == 0):
        least, most = pc.min_max(cells).as_py().values()
    else:
        return None
    if max(-(least or 0), most or 0) < LARGEST_EXACT_INTEGER:
        return None
    return pa.array(cells).drop_null().cast(pa.string())


def are_long_codes(digits: Any, rows: int | None = None) -> bool:
    """Return whether integers, given as text, repeat and are too long for a double to keep apart.

    `rows` is how many cells hold them, if each is given only once.
    """
    distinct, rows = digits.unique(), rows or len(digits)
    return len(distinct.cast(pa.float64()).unique()) < len(distinct) <= max(rows / 2, _FEW_CODES)


def _has_zone(cells: Cells) -> bool:
    return bool(getattr(cells.type, "tz", None))


def read_categories(cells: Cells) -> tuple[Integers, list[Any]]:
    """Return each cell's index among the distinct values (-1 for a null), and those values."""
    if isinstance(cells, np.ndarray):
        values, places = np.unique(cells, return_inverse=True)
        return places, values.tolist()
    if not pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_encode()
    indices = cells.indices.cast(pa.int64()).fill_null(-1) if cells.indices.null_count else cells.indices
    return indices.to_numpy().astype(np.int64, copy=False), cells.dictionary.to_pylist()


def count_values(places: Integers, categories: int) -> Integers:
    """Count the cells that hold each of the values that `read_categories` gave."""
    return np.bincount(places + 1, minlength=categories + 1)[1:]


def values_in_use(places: Integers, distinct: list[Any]) -> list[Any]:
    """Return the distinct values that some cell holds. An Arrow dictionary may list others."""
    return [*compress(distinct, count_values(places, len(distinct)).tolist())]


def read_iso_dates(column: Column, places: Integers, distinct: list[Any]) -> tuple[Column, Floats] | None:
    """Return a date column and its seconds if the categories are all ISO dates, and else None."""
    if (parsed := parse_iso_categories(places, distinct, column.text_format)) is None:
        return None
    column = Column(column.name, "date", text_format=replace(column.text_format, unit=parsed.unit))
    return column, without_missing_numbers(parsed.settle(column.name, ())[0], column)


def parse_iso_categories(
    places: Integers, distinct: list[Any], text_format: TextFormat = TextFormat()
) -> Parsed | None:
    """Parse the categories as dates, or return None if any cell is neither an ISO date nor missing."""
    # One cell rules out nearly every column, without a pass over its rows.
    first = distinct[places[0]] if len(places) and places[0] >= 0 else None
    if not (is_missing_date(first, text_format) or looks_like_iso_date(first)):
        return None
    known = (value for value in values_in_use(places, distinct) if not is_missing_date(value, text_format))
    if not looks_like_iso_date(next(known, None)):
        return None
    text = pa.array(distinct, pa.large_string()).take(pa.array(places, mask=places < 0))
    if not all_look_like_iso_dates(text, text_format):
        return None
    parsed = parse_dates(text, text_format)
    return None if parsed.unparsed.any() else parsed


def read_numbers(cells: Cells, column: Column) -> Array:
    """Return the cells as float32 if that holds their type exactly, else float64. Times become seconds."""
    if isinstance(cells, pa.Array):
        cells = _arrow_numbers(cells, column)
    elif column.kind == "date" and not np.isnan(cells).all():
        raise ValueError(f"Column {quoted(column.name)} must hold dates, but holds numbers.")
    return without_missing_numbers(as_floats(cells), column)


def _arrow_numbers(cells: Cells, column: Column) -> Array:
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if cells.null_count == len(cells):
        return np.full(len(cells), np.nan)
    if cells.type in (pa.binary(), pa.large_binary()):
        cells = as_text(cells.to_pylist())
    if is_text(cells):
        found = read_text(cells, column)
        found.refuse_doubt(found.first_other_mark)
        return found.values
    if (natural_kind(cells, column.name) == "date") != (column.kind == "date"):
        if pa.types.is_floating(cells.type) and pc.all(pc.is_nan(cells)).as_py():
            return np.full(len(cells), np.nan)
        raise ValueError(f"Column {quoted(column.name)} must hold {column.kind}s, but holds {cells.type}.")
    if pa.types.is_temporal(cells.type):
        check_zone(column, _has_zone(cells))
        return seconds(cells)
    if pa.types.is_decimal(cells.type):
        cells = cells.cast(pa.string())  # Arrow's direct cast can miss the nearest double
    if not pa.types.is_floating(cells.type):
        cells = cells.cast(pa.float64(), safe=False)
    return cells.to_numpy(zero_copy_only=False)
