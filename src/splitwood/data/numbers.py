"""Finds how a column writes its numbers."""

import re
from collections import Counter
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from splitwood.arrays import Floats
from splitwood.data.notation import Parsed, best_readings, chunks_of, distinct_cells, holds, spells_missing
from splitwood.data.schema import TextFormat
from splitwood.data.shapes import Shapes
from splitwood.data.spelled_numbers import (
    CLOCK_UNIT,
    CLOCKS,
    DECIMAL_MARKS,
    TIME_OF_DAY,
    Number,
    spelled_number,
)
from splitwood.wording import quoted

# Arrow applies this to a whole column quickly, which spares ordinary text the slower `spelled_number`.
_MIGHT_BE_NUMBER = r"^([^0-9]*[0-9][^a-zA-Z]*([eE][-+]?[0-9]+)?[^0-9]*|[-+−]?(?i:inf|infinity|∞)|.*-|-.*)$"
_LIKE_THOUSANDS = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"
_PROBE = 20
# A unit stuck to a few numbers, as in 4G or 12B, makes a name rather than a measure.
_FEWEST_MEASURES = 13


def parse_numbers(text: Any, text_format: TextFormat = TextFormat()) -> Parsed:
    return parse_plain(text, text_format) or _parse_decorated(text, text_format)


def first_padded_code(text: Any) -> str | None:
    """Return the first cell that is a code such as 007, whose zeros a number would lose."""
    for chunk in chunks_of(text):
        # Two bytes of each cell, read in place, clear nearly all of them far faster than a pattern can.
        _, offsets, buffer = chunk.buffers()
        if buffer is None or buffer.size == 0 or len(chunk) == 0:
            continue
        offset_type = "i8" if pa.types.is_large_string(chunk.type) else "i4"
        starts = np.frombuffer(offsets, offset_type)[chunk.offset :][: len(chunk) + 1]
        first, second = (np.frombuffer(buffer, np.uint8).take(starts[:-1] + at, mode="clip") for at in (0, 1))
        suspects = (np.diff(starts) > 1) & (
            (first == ord(" ")) | ((first == ord("0")) & (second != ord(".")))
        )
        if suspects.any():
            cells = chunk.filter(suspects)
            if codes := cells.filter(pc.match_substring_regex(cells, r"^\s*0[0-9]+\s*$"))[:1].to_pylist():
                return codes[0].strip()
    return None


def parse_plain(text: Any, text_format: TextFormat) -> Parsed | None:
    """Parse the whole column with Arrow, if it holds only bare numbers and missing values."""
    for mark, is_trimmed in product(DECIMAL_MARKS, [True] if text_format.missing else [False, True]):
        # A failing cast is slow, so each way is first tried on a few cells.
        if _cast(_bare(text[:_PROBE], is_trimmed, mark, text_format)) is None:
            continue
        if (values := _cast(cells := _bare(text, is_trimmed, mark, text_format))) is not None:
            break
    else:
        return None

    readings: dict[str | None, Floats] = {mark: values}
    if not any(
        cell and "." in cell and not re.match(_LIKE_THOUSANDS, cell) for cell in cells[:_PROBE].to_pylist()
    ):
        if not holds(cells, "."):
            return Parsed("number", text, {None: values}, np.zeros(len(values), dtype=bool))
        has_mark = pc.match_substring(cells, ".").fill_null(False).to_numpy(zero_copy_only=False)
        if pc.all(pc.match_substring_regex(cells.filter(has_mark), _LIKE_THOUSANDS)).as_py():
            readings["," if mark == "." else "."] = np.where(has_mark, np.round(values * 1000), values)
    return Parsed("number", text, readings, np.zeros(len(values), dtype=bool))


def _bare(text: Any, is_trimmed: bool, mark: str, text_format: TextFormat) -> Any:
    """Return the cells in the form that Arrow casts, or None if they can't have this decimal mark."""
    if is_trimmed:
        text = pc.utf8_trim_whitespace(text)
        text = pc.if_else(spells_missing(text, text_format.missing), None, text)
    if mark == ".":
        return text
    return None if holds(text, ".") else pc.replace_substring(text, ",", ".")


def _cast(cells: Any) -> Floats | None:
    try:
        return None if cells is None else cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _parse_decorated(text: Any, text_format: TextFormat) -> Parsed:
    distinct, places = distinct_cells(text)
    is_missing = spells_missing(distinct, text_format.missing).to_numpy(zero_copy_only=False)
    may_parse = (
        pc.match_substring_regex(distinct, _MIGHT_BE_NUMBER).to_numpy(zero_copy_only=False) & ~is_missing
    )
    shapes = Shapes(pc.if_else(may_parse, distinct, ""))
    cells = {at: cell for at, cell in enumerate(map(spelled_number, shapes.texts.to_pylist())) if cell}

    rows = np.bincount(shapes.places, np.bincount(places, minlength=len(distinct)), len(shapes.texts))
    unit = _commonest_unit(cells, rows.astype(int).tolist())
    is_measure = np.isin(shapes.places, list(cells)).sum() >= _FEWEST_MEASURES
    allows_bare = any(cell.is_currency for cell in cells.values() if cell.unit == unit)
    allows_bare |= not any(cell.unit for cell in cells.values())
    table = np.full((len(shapes.texts), 2), np.nan)
    for place, cell in cells.items():
        # Amounts in two currencies or units can't be compared, so those in another count as unread.
        fits = cell.unit == unit or (not cell.unit and (allows_bare or abs(cell.values[0]) in (0, np.inf)))
        if fits and (is_measure or not cell.is_stuck):
            table[place] = cell.values
    table = np.column_stack([*map(shapes.values, table.T)])

    if unit == CLOCK_UNIT:
        return _as_times(text, places, is_missing, table)
    notes = [f"the {quoted(unit)} beside its numbers is left off"] * bool(unit)
    by_mark = dict(zip(DECIMAL_MARKS, table.T, strict=True))
    return best_readings("number", text, places, is_missing, by_mark, notes, unit)


def _as_times(text: Any, places: Any, is_missing: Any, table: Floats) -> Parsed:
    """Return the column as times. `table` is (n_distinct_texts, len(CLOCKS))."""
    by_clock = dict(zip(CLOCKS, table.T, strict=True))
    parsed = best_readings(
        "number", text, places, is_missing, by_clock, ["times are read as seconds"], CLOCK_UNIT
    )
    in_hours, in_minutes = table[np.isfinite(table).all(axis=1) & (table[:, 0] > 0)].T
    if len(parsed.readings) > 1 and (in_hours != in_minutes).all() and (in_hours <= 86400).all():
        return replace(parsed, readings={**parsed.readings, TIME_OF_DAY: parsed.any_reading})
    return parsed


def _commonest_unit(cells: dict[int, Number], counts: list[int]) -> str:
    """Return the column's unit. Bare numbers may stand among money, but not among other units."""
    rows_by_unit: Counter[str] = Counter()
    for place, cell in cells.items():
        rows_by_unit[cell.unit] += counts[place] * (abs(cell.values[0]) != np.inf)  # infinity suits any unit
    if any(cell.is_currency for cell in cells.values()):
        del rows_by_unit[""]
    return max(sorted(rows_by_unit), key=rows_by_unit.__getitem__, default="")
