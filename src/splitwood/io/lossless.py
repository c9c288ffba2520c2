"""Types the columns that are handed back to the user, who may need every digit of an id."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from splitwood.data.cells import is_text
from splitwood.data.source import cells_of
from splitwood.data.spelled_numbers import LARGEST_EXACT_INTEGER
from splitwood.io.categories import holds_text
from splitwood.io.grid import Grid
from splitwood.io.inference import Typed, infer_columns
from splitwood.io.read_options import ReadOptions
from splitwood.notices import Notice, Notify, ignore
from splitwood.wording import quoted


def exact_cells(cells: Any, grid: Grid, name: str, notify: Notify) -> Any:
    """Return a column's typed cells with null for NaN, and with no whole number rounded.

    Whole numbers that are too long for a double become 64-bit integers, or failing that stay text.
    """
    if not pa.types.is_floating(cells.type):
        return cells
    values = cells.to_numpy(zero_copy_only=False)
    is_long = np.isfinite(values) & (np.abs(values) >= np.float64(LARGEST_EXACT_INTEGER))
    if is_long.any() and (is_text(grid[name]) or pa.types.is_integer(grid[name].type)):
        text = pc.if_else(np.isnan(values), None, cells_of(grid[name]).cast(pa.large_string()))
        bare = pc.utf8_ltrim(pc.utf8_trim_whitespace(text), "+")
        for integer in pa.int64(), pa.uint64():
            with suppress(pa.ArrowInvalid):
                return bare.cast(integer)
        if any(map(_is_rounded, text.filter(is_long).to_pylist(), values[is_long])):
            message = f"{quoted(name)} is text, since its numbers are too long to hold exactly."
            notify(Notice("digits_as_text", message, column=name))
            return text.dictionary_encode()
    return pa.array(values, from_pandas=True)


def _is_rounded(text: str, value: float) -> bool:
    """Return whether the double lacks some digit before the decimal mark. With an exponent, none is exact."""
    has_exponent = re.search(r"\d\.?[eE][-+]?\d", text)
    return not has_exponent and not re.sub(r"\D", "", text).lstrip("0").startswith(str(int(abs(value))))


def passthrough_cells(grid: Grid, name: str, reading: ReadOptions) -> Any:
    """Return a column as `read_table` types it, but merge no spellings and refuse nothing."""
    if (typed := _typed_alone(grid, name, reading)) is None:
        return grid[name]
    cells = typed.cells
    if typed.is_ambiguous and pa.types.is_floating(cells.type) and reading.decimal is None:
        # Only the file's other columns could tell which number 1,234 is, so such a column stays text.
        point, comma = (_typed_alone(grid, name, replace(reading, decimal=mark)) for mark in ".,")
        if point and comma and not np.array_equal(point.cells, comma.cells, equal_nan=True):
            return grid[name]
    if holds_text(cells):
        text = cells_of(grid[name]).cast(pa.large_string())
        return pc.if_else(cells.is_valid(), text, None).dictionary_encode()
    return exact_cells(cells, grid, name, ignore)


def _typed_alone(grid: Grid, name: str, reading: ReadOptions) -> Typed | None:
    """Return a typed column, or None if it would be refused."""
    try:
        return infer_columns(grid, [name], replace(reading, notify=ignore))[name]
    except (TypeError, ValueError):
        return None
