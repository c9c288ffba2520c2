"""Reads one column's cells as numbers, dates or levels."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from splitwood.arrays import Array, Floats, Integers
from splitwood.table.schema import Kind
from splitwood.table.source import Cells
from splitwood.wording import quoted

_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def is_text(cells: Cells) -> bool:
    return isinstance(cells, pa.Array) and cells.type in (pa.string(), pa.large_string(), pa.string_view())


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


def read_numbers(cells: Cells, name: str, kind: Kind = "number") -> Array:
    """float32 if that holds the cells' type exactly, else float64. Dates and times become seconds."""
    if isinstance(cells, pa.Array):
        cells = _arrow_numbers(cells, name, kind)
    elif kind == "date" and not np.isnan(cells).all():
        raise ValueError(f"Column {quoted(name)} held dates in training, but now holds numbers.")
    precision = np.float32 if np.can_cast(cells.dtype, np.float32) else np.float64
    numbers = cells.astype(precision, copy=False)
    return numbers if numbers.flags.aligned else numbers.copy()


def _arrow_numbers(cells: Cells, name: str, kind: Kind) -> Array:
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if cells.null_count == len(cells):
        return np.full(len(cells), np.nan)
    if is_text(cells):
        cells = _parse(cells.cast(pa.large_string()), name, kind)
    if (natural_kind(cells, name) == "date") != (kind == "date"):
        if pa.types.is_floating(cells.type) and pc.all(pc.is_nan(cells)).as_py():
            return np.full(len(cells), np.nan)
        raise ValueError(f"Column {quoted(name)} must hold {kind}s, but holds {cells.type}.")
    if pa.types.is_temporal(cells.type):
        return _seconds(cells)
    if pa.types.is_decimal(cells.type):
        cells = cells.cast(pa.string())  # Arrow's direct cast can miss the nearest double
    if not pa.types.is_floating(cells.type):
        cells = cells.cast(pa.float64(), safe=False)
    return cells.to_numpy(zero_copy_only=False)


def _parse(text: Cells, name: str, kind: Kind) -> Cells:
    text = pc.utf8_trim_whitespace(text)
    try:
        return pc.if_else(pc.equal(text, ""), None, text).cast(
            pa.timestamp("us") if kind == "date" else pa.float64()
        )
    except pa.ArrowInvalid as error:
        raise ValueError(f"Column {quoted(name)} must hold {kind}s, but holds text. {error}") from None


def _seconds(cells: Cells) -> Floats:
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.timestamp("s"), safe=False)
    elif pa.types.is_time(cells.type):
        cells = cells.cast(pa.time64("ns"))
    per_second = _TICKS_PER_SECOND[cells.type.unit]
    # Whole seconds and the rest apart, so that one moment gives one number in any unit.
    whole, rest = np.divmod(cells.cast(pa.int64()).fill_null(0).to_numpy(), per_second)
    return np.where(cells.is_null().to_numpy(zero_copy_only=False), np.nan, whole + rest / per_second)
