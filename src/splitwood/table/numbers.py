"""Reads numbers as people write them: 1,234.5 or 1.234,5, with signs, currencies and units."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from splitwood.arrays import Floats
from splitwood.table.notation import Parsed, best_readings, distinct_cells, spells_gap
from splitwood.wording import quoted

_MINUS = "-−–"
_GROUPING = " '’\u00a0\u202f\u2009"
_CURRENCY = (
    "[A-Z]{0,2}[$£€¥₹₩₽₺₪₫₦₱฿¢]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL|kr\\.?|zł|Kč|Rs\\.?"
)
_NUMBER = re.compile(
    rf"(?P<sign>[+−–(-]?) ?(?P<before>{_CURRENCY})?\s*(?P<inner_sign>[+−–(-]?)"
    rf"(?P<digits>[.,]?[0-9](?:[0-9.,{_GROUPING}]*[0-9])?\.?)(?P<exponent>[eE][-+]?[0-9]+)?"
    rf"(?P<space>\s*)(?:(?P<after>{_CURRENCY})|(?P<unit>[%‰]|[°µ]?[^\W\d_]{{1,8}}(?:/[^\W\d_]{{1,3}})?[²³]?|°))?"
    rf"(?P<last_sign>[-−)]?)"
)
# Arrow applies this to a whole column quickly, which spares ordinary text the pattern above.
_MIGHT_BE_NUMBER = r"^([^0-9]*[0-9][^a-zA-Z]*([eE][-+]?[0-9]+)?[^0-9]*|[-+]?(?i:inf|infinity))$"
_INFINITY = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)
_LONGEST = 360
_PROBE = 200
# A unit stuck to a few numbers, as in 4G or 12B, makes a name rather than a measure.
_FEWEST_MEASURES = 13


def _digits_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    marks = re.escape(thousands) + _GROUPING
    in_threes = rf"[1-9][0-9]{{0,2}}([{marks}])(?:[0-9]{{3}}\1)*[0-9]{{3}}"
    in_lakhs = rf"[1-9][0-9]?([{marks}])(?:[0-9]{{2}}\2)+[0-9]{{3}}"
    return re.compile(rf"(?:{in_threes}|{in_lakhs}|[0-9]*)(?:{re.escape(decimal)}[0-9]*)?")


_DIGITS = {".": _digits_pattern(".", ","), ",": _digits_pattern(",", ".")}
_PLAIN = {
    ".": str.maketrans("", "", "," + _GROUPING),
    ",": str.maketrans(",", ".", "." + _GROUPING),
}


def parse_numbers(text: Any, gaps: Sequence[str] = ()) -> Parsed:
    return _parse_plain(text, gaps) or _parse_decorated(text, gaps)


def has_leading_zeros(text: Any) -> bool:
    """Whether some cell is a code such as 007, which a number would spoil."""
    for chunk in text.chunks if isinstance(text, pa.ChunkedArray) else [text]:
        # Two bytes of each cell, read in place, clear nearly all of them far faster than a pattern can.
        _, offsets, characters = chunk.buffers()
        offset_type = "i8" if pa.types.is_large_string(chunk.type) else "i4"
        if characters is None or characters.size == 0 or len(chunk) == 0:
            continue
        starts = np.frombuffer(offsets, offset_type)[chunk.offset :][: len(chunk) + 1]
        first, second = (
            np.frombuffer(characters, np.uint8).take(starts[:-1] + at, mode="clip") for at in (0, 1)
        )
        suspects = (np.diff(starts) > 1) & (
            (first == ord(" ")) | ((first == ord("0")) & (second != ord(".")))
        )
        if suspects.any() and pc.any(pc.match_substring_regex(chunk.filter(suspects), r"^\s*0[0-9]")).as_py():
            return True
    return False


def _parse_plain(text: Any, gaps: Sequence[str]) -> Parsed | None:
    """The whole column at Arrow's speed, if it holds only bare numbers in a notation that isn't in doubt."""
    probe = text.slice(0, _PROBE)
    notation = _parse_decorated(probe, gaps)
    if notation.strays.any() or notation.notes or len(notation.readings) > 1:
        return None
    cells = pc.replace_substring(text, ",", ".") if notation.proven == "," else text
    if notation.proven != "." and pc.any(pc.match_substring(text, ".")).as_py():
        return None
    values = _cast(cells)
    if values is None:
        cells = pc.utf8_trim_whitespace(cells)
        values = _cast(pc.if_else(spells_gap(cells, gaps), None, cells))
    if values is None:
        return None
    return Parsed("number", text, {notation.proven: values}, np.zeros(len(values), dtype=bool))


def _cast(cells: Any) -> Floats | None:
    try:
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _parse_decorated(text: Any, gaps: Sequence[str]) -> Parsed:
    distinct, places = distinct_cells(text)
    is_gap = spells_gap(distinct, gaps).to_numpy(zero_copy_only=False)
    hopeful = pc.match_substring_regex(distinct, _MIGHT_BE_NUMBER).to_numpy(zero_copy_only=False) & ~is_gap
    values = {notation: np.full(len(distinct), np.nan) for notation in _DIGITS}
    currencies, units = np.full(len(distinct), "", dtype=object), np.full(len(distinct), "", dtype=object)
    spaced = False
    for place, cell in zip(np.flatnonzero(hopeful), distinct.filter(hopeful).to_pylist(), strict=True):
        if _INFINITY.fullmatch(cell):
            values["."][place] = values[","][place] = float(cell)
        elif len(cell) <= _LONGEST and (parts := _NUMBER.fullmatch(cell)) and (sign := _sign(parts)):
            currencies[place], units[place] = parts["before"] or parts["after"] or "", parts["unit"] or ""
            spaced |= bool(parts["unit"] and parts["space"])
            for notation, pattern in _DIGITS.items():
                if pattern.fullmatch(parts["digits"]):
                    plain = parts["digits"].translate(_PLAIN[notation]) + (parts["exponent"] or "")
                    values[notation][place] = sign * float(plain)

    # Amounts in two currencies or units can't be compared, so the rarer ones count as unread.
    is_read = ~(np.isnan(values["."]) & np.isnan(values[","]))
    counts = np.bincount(places, minlength=len(distinct))
    unit, currency = _commonest(units, counts, is_read), _commonest(currencies, counts, currencies != "")
    unread = ((units != unit) & (values["."] != 0)) | ((currencies != currency) & (currencies != ""))
    if unit not in ("", "%", "‰") and not spaced and is_read.sum() < _FEWEST_MEASURES:
        unread[:] = True
    for reading in values.values():
        reading[unread] = np.nan
    notes = [f"the {quoted(mark)} beside its numbers is left off" for mark in (currency, unit) if mark]
    return best_readings("number", text, places, is_gap, values, notes)


def _sign(parts: re.Match[str]) -> int:
    """1 or -1, or 0 if the signs make no sense together."""
    signs = parts["sign"] + parts["inner_sign"] + parts["last_sign"]
    if signs in ("", "+"):
        return 1
    return -1 if signs == "()" or (len(signs) == 1 and signs in _MINUS) else 0


def _commonest(marks: Any, counts: Any, among: Any) -> str:
    tally: Counter[str] = Counter()
    for mark, count in zip(marks[among], counts[among].tolist(), strict=True):
        tally[mark] += count
    return max(sorted(tally), key=tally.__getitem__, default="")
