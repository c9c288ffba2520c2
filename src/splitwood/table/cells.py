"""Reads one column's cells as numbers, dates or levels."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from splitwood.arrays import Array, Integers
from splitwood.table.dates import parse_dates, seconds
from splitwood.table.notation import Parsed
from splitwood.table.numbers import parse_numbers
from splitwood.table.schema import Column, Kind
from splitwood.table.source import Cells
from splitwood.wording import quoted


def is_text(cells: Cells) -> bool:
    return not isinstance(cells, np.ndarray) and cells.type in (pa.string(), pa.large_string())


def natural_kind(cells: Cells, name: str) -> Kind:
    """The kind that the column's own type declares."""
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


def read_levels(cells: Cells) -> tuple[Integers, list[Any]]:
    """The distinct values, and each cell's place among them (-1 for a null)."""
    if isinstance(cells, np.ndarray):
        values, places = np.unique(cells, return_inverse=True)
        return places, values.tolist()
    if not pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_encode()
    return cells.indices.cast(pa.int64()).fill_null(-1).to_numpy(), cells.dictionary.to_pylist()


def count_levels(places: Integers, levels: int) -> Integers:
    """How many cells hold each of the values that `read_levels` gave."""
    return np.bincount(places + 1, minlength=levels + 1)[1:]


def parse_text(text: Cells, column: Column) -> Parsed:
    return (parse_dates if column.kind == "date" else parse_numbers)(text, column.writing)


def read_numbers(cells: Cells, column: Column) -> Array:
    """float32 if that holds the cells' type exactly, else float64. Dates and times become seconds."""
    if isinstance(cells, pa.Array):
        cells = _arrow_numbers(cells, column)
    elif column.kind == "date" and not np.isnan(cells).all():
        raise ValueError(f"Column {quoted(column.name)} must hold dates, but holds numbers.")
    precision = np.float32 if np.can_cast(cells.dtype, np.float32) else np.float64
    numbers = cells.astype(precision, copy=False)
    return numbers if numbers.flags.aligned else numbers.copy()


def _arrow_numbers(cells: Cells, column: Column) -> Array:
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if cells.null_count == len(cells):
        return np.full(len(cells), np.nan)
    if is_text(cells):
        parsed = parse_text(cells, column)
        parsed.refuse_strays(column.name)
        return parsed.settle(column.name, [column.writing.notation, "."])[0]
    if (natural_kind(cells, column.name) == "date") != (column.kind == "date"):
        if pa.types.is_floating(cells.type) and pc.all(pc.is_nan(cells)).as_py():
            return np.full(len(cells), np.nan)
        raise ValueError(f"Column {quoted(column.name)} must hold {column.kind}s, but holds {cells.type}.")
    if pa.types.is_temporal(cells.type):
        return seconds(cells)
    if pa.types.is_decimal(cells.type):
        cells = cells.cast(pa.string())  # Arrow's direct cast can miss the nearest double
    if not pa.types.is_floating(cells.type):
        cells = cells.cast(pa.float64(), safe=False)
    return cells.to_numpy(zero_copy_only=False)
