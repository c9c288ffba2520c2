"""Reads numbers as people write them: 1,234.5 or 1.234,5, with signs, currencies and units."""

import re
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from splitwood.arrays import Floats
from splitwood.table.dates import CLOCK, time_of_day
from splitwood.table.notation import Parsed, best_readings, distinct_cells, spells_gap
from splitwood.table.schema import Writing
from splitwood.wording import quoted

CLOCK_UNIT = "h:mm"

_GROUPING = " '’\u00a0\u202f\u2009"
_CURRENCY = (
    "[A-Z]{0,2}[$£€¥₹₩₽₺₪₫₦₱฿¢]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL|kr\\.?|zł|Kč|Rs\\.?"
)
_UNIT = r"[%‰]|[°µ]?[^\W\d_]{1,8}(?:/[^\W\d_]{1,3})?[²³]?|°"
_NUMBER = re.compile(
    rf"(?P<sign>[+−–(-]?) ?(?P<before>{_CURRENCY})?\s*(?P<inner_sign>[+−–(-]?)"
    rf"(?P<digits>[.,]?[0-9](?:[0-9.,{_GROUPING}]*[0-9])?\.?)(?P<exponent>[eE][-+]?[0-9]+)?"
    rf"(?P<space>\s*)(?:(?P<after>{_CURRENCY})|(?P<unit>{_UNIT}))?(?P<last_sign>[-−)]?)"
)
_ACCOUNTANTS_ZERO = re.compile(rf"({_CURRENCY})\s*-|-\s*({_CURRENCY})")
_INFINITY = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)
_CLOCK = re.compile(CLOCK, re.ASCII)
_SIGNS = {"": 1, "+": 1, "-": -1, "−": -1, "–": -1, "()": -1}
# Arrow applies this to a whole column quickly, which spares ordinary text the patterns above.
_MIGHT_BE_NUMBER = r"^([^0-9]*[0-9][^a-zA-Z]*([eE][-+]?[0-9]+)?[^0-9]*|[-+]?(?i:inf|infinity)|.*-|-.*)$"
_LIKE_THOUSANDS = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"
_LONGEST = 360
_PROBE = 20
# A unit stuck to a few numbers, as in 4G or 12B, makes a name rather than a measure.
_FEWEST_MEASURES = 13


def _digits_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    marks = re.escape(thousands) + _GROUPING
    in_threes = rf"[1-9][0-9]{{0,2}}([{marks}])(?:[0-9]{{3}}\1)*[0-9]{{3}}"
    in_lakhs = rf"[1-9][0-9]?([{marks}])(?:[0-9]{{2}}\2)+[0-9]{{3}}"
    return re.compile(rf"(?:{in_threes}|{in_lakhs}|[0-9]*)(?:{re.escape(decimal)}[0-9]*)?(?:e.*)?")


_DIGITS = {".": _digits_pattern(".", ","), ",": _digits_pattern(",", ".")}
_PLAIN = {".": str.maketrans("", "", "," + _GROUPING), ",": str.maketrans(",", ".", "." + _GROUPING)}


def parse_numbers(text: Any, writing: Writing = Writing()) -> Parsed:
    return _parse_plain(text, writing) or _parse_decorated(text, writing)


def first_padded_code(text: Any) -> str | None:
    """The first cell that is a code such as 007, which a number would spoil."""
    for chunk in text.chunks if isinstance(text, pa.ChunkedArray) else [text]:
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


def _parse_plain(text: Any, writing: Writing) -> Parsed | None:
    """The whole column at Arrow's speed, if it holds only bare numbers and gaps."""
    cells, mark = text, "."
    if writing.gaps or (values := _cast(cells)) is None:
        cells = pc.utf8_trim_whitespace(text)
        cells = pc.if_else(spells_gap(cells, writing.gaps), None, cells)
        values = _cast(cells)
    if values is None and not _holds(cells, "."):
        cells, mark = pc.replace_substring(cells, ",", "."), ","
        values = _cast(cells)
    if values is None:
        return None

    readings: dict[str | None, Floats] = {mark: values}
    if not any(
        cell and "." in cell and not re.match(_LIKE_THOUSANDS, cell) for cell in cells[:_PROBE].to_pylist()
    ):
        has_mark = pc.match_substring(cells, ".").fill_null(False).to_numpy(zero_copy_only=False)
        if not has_mark.any():
            readings = {None: values}
        elif pc.all(pc.match_substring_regex(cells.filter(has_mark), _LIKE_THOUSANDS)).as_py():
            readings["," if mark == "." else "."] = np.where(has_mark, np.round(values * 1000), values)
    return Parsed("number", text, readings, np.zeros(len(values), dtype=bool))


def _holds(cells: Any, part: str) -> bool:
    return bool(pc.any(pc.match_substring(cells, part)).as_py())


def _cast(cells: Any) -> Floats | None:
    try:
        cells[:_PROBE].cast(pa.float64())  # a failing cast is slow, so fail on a few cells
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


class _Cell(NamedTuple):
    values: list[float]  # with a decimal point, and with a decimal comma
    unit: str = ""
    is_currency: bool = False
    is_stuck: bool = False  # letters straight after the digits


def _parse_cell(cell: str) -> _Cell | None:
    if len(cell) > _LONGEST:
        return None
    if ":" in cell:
        clock = _CLOCK.fullmatch(cell.lower())
        return clock and _Cell([time_of_day(clock.groupdict(), latest_hour=99)] * 2, CLOCK_UNIT)
    if _INFINITY.fullmatch(cell):
        return _Cell([float(cell)] * 2)
    if not (parts := _NUMBER.fullmatch(cell)):
        return _Cell([0.0, 0.0]) if _ACCOUNTANTS_ZERO.fullmatch(cell) else None
    sign = _SIGNS.get(parts["sign"] + parts["inner_sign"] + parts["last_sign"], np.nan)
    digits = parts["digits"] + (parts["exponent"] or "").lower()
    values = [
        sign * float(digits.translate(_PLAIN[mark])) if pattern.fullmatch(digits) else np.nan
        for mark, pattern in _DIGITS.items()
    ]
    if parts["exponent"] and not np.isnan(values).any() and values[0] != values[1]:
        values["." in digits] = np.nan  # nobody groups thousands before an exponent
    if currency := parts["before"] or parts["after"]:
        return _Cell(values, f"{currency}{parts['unit'] or ''}", is_currency=not parts["unit"])
    unit = parts["unit"] or ""
    return _Cell(
        values,
        unit.removesuffix("s") if len(unit) > 2 else unit,
        False,
        unit.isalpha() and not parts["space"],
    )


def _parse_decorated(text: Any, writing: Writing) -> Parsed:
    distinct, places = distinct_cells(text)
    is_gap = spells_gap(distinct, writing.gaps).to_numpy(zero_copy_only=False)
    hopeful = pc.match_substring_regex(distinct, _MIGHT_BE_NUMBER).to_numpy(zero_copy_only=False) & ~is_gap
    parsed = zip(
        np.flatnonzero(hopeful).tolist(), map(_parse_cell, distinct.filter(hopeful).to_pylist()), strict=True
    )
    cells = {place: cell for place, cell in parsed if cell}

    counts: list[int] = np.bincount(places, minlength=len(distinct)).tolist()
    unit = writing.unit or _commonest_unit(cells, counts)
    is_measure = bool(writing.unit) or len(cells) >= _FEWEST_MEASURES
    allows_bare = any(cell.is_currency for cell in cells.values() if cell.unit == unit)
    allows_bare |= not any(cell.unit for cell in cells.values())
    table = np.full((len(distinct), len(_DIGITS)), np.nan)
    for place, cell in cells.items():
        # Amounts in two currencies or units can't be compared, so those in another count as unread.
        fits = cell.unit == unit or (not cell.unit and (allows_bare or abs(cell.values[0]) in (0, np.inf)))
        if fits and (is_measure or not cell.is_stuck):
            table[place] = cell.values

    unit = unit if any(cell.unit == unit for cell in cells.values()) else ""
    note = (
        "times are read as seconds"
        if unit == CLOCK_UNIT
        else f"the {quoted(unit)} beside its numbers is left off"
    )
    by_mark = dict(zip(_DIGITS, table.T, strict=True))
    return best_readings("number", text, places, is_gap, by_mark, [note] * bool(unit), unit)


def _commonest_unit(cells: dict[int, _Cell], counts: list[int]) -> str:
    """Bare numbers may stand among amounts of money, but not among percentages or measures."""
    tally: Counter[str] = Counter()
    for place, cell in cells.items():
        tally[cell.unit] += counts[place] * (abs(cell.values[0]) != np.inf)  # infinity suits any unit
    if any(cell.is_currency for cell in cells.values()):
        del tally[""]
    return max(sorted(tally), key=tally.__getitem__, default="")
