"""Reads text as the numbers or dates of a model's column. No cell's value depends on another cell."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pyarrow.compute as pc

from splitwood.arrays import Array, Floats, Integers
from splitwood.data.dates import parse_iso, seconds
from splitwood.data.notation import DECIMAL_DOUBT, cell_error, distinct_cells, spells_missing
from splitwood.data.numbers import parse_plain
from splitwood.data.schema import Column
from splitwood.data.shapes import Shapes
from splitwood.data.spelled import TRUTH_DIGITS, Unreadable
from splitwood.data.spelled_dates import read_date
from splitwood.data.spelled_numbers import CLOCK_UNIT, spelled_number, value_of
from splitwood.wording import quoted

Result = TypeVar("Result")

# Such as 1.234 or $1,234, which is a number under either decimal mark.
_AMBIGUOUS = r"^[^0-9.,]*[1-9][0-9]{0,2}[.,][0-9]{3}[^0-9]*$"


@dataclass(frozen=True, eq=False)
class TextValues:
    column: Column
    text: Any
    values: Floats
    units: frozenset[str] = frozenset()  # those written beside its numbers
    other_mark_row: int | None = None  # the first whose cell fits only the decimal mark that wasn't expected

    @property
    def mark(self) -> str:
        """The decimal mark that is expected."""
        return _expected_mark(self.column)

    @property
    def first_other_mark(self) -> str:
        """A phrase that says where the other decimal mark is, or an empty string."""
        if (row := self.other_mark_row) is None:
            return ""
        return f"{quoted(self.text[row].as_py())} in row {row:,} has the other"

    def refuse_doubt(self, reason: str) -> None:
        """If there is a `reason` to doubt the expected decimal mark, refuse a cell that depends on it."""
        if not reason or self.column.kind != "number":
            return
        if (row := pc.index(pc.match_substring_regex(self.text, _AMBIGUOUS), True).as_py()) >= 0:
            doubt = Unreadable(*DECIMAL_DOUBT)
            why = Unreadable(f"{doubt.fault}: '{self.mark}' is expected, but {reason}", *doubt.remedy)
            raise cell_error(self.text, row, self.column.name, why)


def read_text(text: Any, column: Column) -> TextValues:
    return (_read_dates if column.kind == "date" else _read_numbers)(text, column)


def proves_mark(text: Any, mark: str) -> bool:
    """Return whether some cell has this decimal mark, and fits no other."""
    marked = text.filter(pc.match_substring_regex(text, f"^[^{mark}]*[{mark}][0-9][^.,]*$"))
    return bool(pc.any(pc.invert(pc.match_substring_regex(marked, _AMBIGUOUS))).as_py())


def without_missing_numbers(values: Array, column: Column) -> Array:
    """Return the values with NaN for the numbers that were declared missing."""
    if not column.text_format.missing:
        return values
    return np.where(np.isin(values, column.missing_numbers), np.array(np.nan, values.dtype), values)


def check_zone(column: Column, has_zone: bool) -> None:
    """Refuse to compare local times with times in UTC, since the offset between them is unknown."""
    if column.kind != "date" or has_zone == (column.text_format.unit == "UTC"):
        return
    fault = (
        "no time zone in training, but has one here. Give the same local times as then, without a zone."
        if has_zone
        else "a time zone in training, but has none here. Give its times their zone."
    )
    raise ValueError(f"Column {quoted(column.name)} had {fault}")


def _expected_mark(column: Column) -> str:
    return "," if column.text_format.notation == "," else "."


def _read_numbers(text: Any, column: Column) -> TextValues:
    text_format, mark = column.text_format, _expected_mark(column)
    if column.doubt == "booleans":
        for word, digit in TRUTH_DIGITS.items():
            text = pc.replace_substring_regex(text, rf"(?i)^\s*{word}\s*$", digit)
    plain = parse_plain(text, text_format)
    if plain and (values := plain.readings.get(mark, plain.readings.get(None))) is not None:
        return TextValues(column, text, without_missing_numbers(values, column))

    def read(cell: str) -> tuple[float, str, bool]:
        number = spelled_number(cell)
        value = value_of(number, **text_format.number_format)
        assert number is not None
        return value, number.unit, number.unit != CLOCK_UNIT and number.values[mark == ","] != value

    distinct, places = _known_cells(text, column)
    shapes = Shapes(distinct)
    found = _read_each(text, shapes.texts, shape_by_row := shapes.places[places], column, read)
    values, has_other_mark = np.full(len(shapes.texts), np.nan), np.zeros(len(shapes.texts), dtype=bool)
    first_with_unit: dict[str, int] = {}
    for place, (values[place], unit, has_other_mark[place]) in found.items():
        if unit:
            first_with_unit.setdefault(unit, place)
    if len(first_with_unit) > 1:
        (first, _), (_, place), *_ = first_with_unit.items()
        why = Unreadable(f"isn't in {quoted(first)}, as others are", "Keep to one unit.")
        raise cell_error(text, int((shape_by_row == place).argmax()), column.name, why)
    other_mark_row = int(has_other_mark[shape_by_row].argmax()) if has_other_mark.any() else None
    values = without_missing_numbers(shapes.values(values), column)[places]
    return TextValues(column, text, values, frozenset(first_with_unit), other_mark_row)


def _read_dates(text: Any, column: Column) -> TextValues:
    text_format, (distinct, places) = column.text_format, _known_cells(text, column)
    if (moments := parse_iso(pc.if_else(pc.equal(distinct, ""), None, distinct))) is not None:
        values, zones = seconds(moments), {bool(moments.type.tz)} if moments.is_valid().true_count else set()
    else:
        found = _read_each(
            text,
            distinct,
            places,
            column,
            lambda cell: read_date(cell, text_format.notation, text_format.first_year),
        )
        values, zones = np.full(len(distinct), np.nan), {has_zone for _, has_zone in found.values()}
        values[list(found)] = [moment for moment, _ in found.values()]
    for has_zone in zones:
        check_zone(column, has_zone)
    return TextValues(column, text, without_missing_numbers(values, column)[places])


def _known_cells(text: Any, column: Column) -> tuple[Any, Integers]:
    """Return what `distinct_cells` does, with every spelling of a missing value made empty."""
    distinct, places = distinct_cells(text)
    return pc.if_else(spells_missing(distinct, column.text_format.missing), "", distinct), places


def _read_each(
    text: Any, distinct: Any, places: Integers, column: Column, read: Callable[[str], Result]
) -> dict[int, Result]:
    """Apply `read` to each distinct text that isn't empty, and return the results by its index.

    The distinct texts are in the order of their first rows.
    """
    found, faulty, why = {}, [], None
    for place, cell in enumerate(distinct.to_pylist()):
        try:
            if cell:
                found[place] = read(cell)
        except Unreadable as fault:
            faulty.append(place)
            why = why or fault
    if why:
        rows = np.flatnonzero(np.isin(places, faulty))
        raise cell_error(text, int(rows[0]), column.name, why, len(rows) - 1)
    return found
