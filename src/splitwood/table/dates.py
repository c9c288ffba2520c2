"""Reads dates as people write them, to seconds since 1970. A time with a zone is taken to UTC."""

import datetime
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from splitwood.arrays import Floats
from splitwood.table.notation import GAP_SPELLINGS, Parsed, best_readings, distinct_cells, spells_gap
from splitwood.table.schema import Writing

ORDERS = ("dmy", "mdy", "ymd")
# As POSIX has it: 69 is 1969, and 68 is 2068.
_FIRST_SHORT_YEAR = 69
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_EPOCH = datetime.date(1970, 1, 1).toordinal()

_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTHS = {name[:length]: number for number, name in enumerate(_MONTH_NAMES, 1) for length in (3, 9)} | {
    "sept": 9
}
_ZONES = {
    "z": 0,
    "utc": 0,
    "gmt": 0,
    "cet": 1,
    "cest": 2,
    "est": -5,
    "edt": -4,
    "cdt": -5,
    "mst": -7,
    "mdt": -6,
}
_ZONES |= {"pst": -8, "pdt": -7}
CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?"
    r"(?: ?(?P<half>[ap])\.?m\.?)?"
)
_ZONE = rf"(?: ?(?P<zone_name>{'|'.join(_ZONES)}))?(?: ?(?P<zone>[-+]\d\d):?(?P<zone_minutes>\d\d)?)?"
_TIME = rf"(?:(?:t|:|,? |,? at ){CLOCK}{_ZONE})?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
_DAY, _MONTH, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<month>[a-z]{3,9})\.?", r"(?P<year>\d{4}|\d\d)"
_SPELLINGS = [
    re.compile(_WEEKDAY + day + _TIME, re.ASCII)
    for day in (
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?|[a-z]{3,9})(?P=mark)(?P<day>\d\d?)",
        r"(?P<first>\d\d?)(?P<mark>[-/]|\. ?)(?P<middle>\d\d?)(?P=mark)(?P<year>\d{4})",
        # With dots and a short year, only 01.02.24 is a date; 1.2.10 is a version.
        r"(?=\d\d?[-/]|\d\d\.\d\d\.)(?P<first>\d\d?)(?P<mark>[-/.])(?P<middle>\d\d?)(?P=mark)(?P<year>\d\d)",
        rf"{_DAY}(?:\.? |[-/]| of )?{_MONTH}(?:,? |[-/])?{_YEAR}",
        rf"{_MONTH}[-/ ]{_DAY}(?:,? |[-/]){_YEAR}",
        r"(?P<year>(?:19|20)\d\d)-(?P<month>\d\d)",
        r"(?P<month>\d\d|[a-z]{3,9})[-/ ](?P<year>(?:19|20)\d\d)",
        r"(?P<month>[a-z]{3})-(?P<year>\d\d)",
    )
] + [re.compile(rf"{_WEEKDAY}{_MONTH} {_DAY} {CLOCK}{_ZONE} (?P<year>\d{{4}})", re.ASCII)]
_ISO = re.compile(r"\d{4}-\d\d(-\d\d([T ]\d\d:\d\d(:\d\d([.,]\d+)?)?( ?(Z|UTC|[-+]\d\d(:?\d\d)?))?)?)?")
# Arrow applies this to a whole column quickly, which spares ordinary text the patterns above.
_MIGHT_BE_DATE = (
    r"(?i)\d[-/.] ?\d+[-/.] ?\d|^\d{4}-\d\d$|^\d\d[-/]\d{4}$"
    r"|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec).*\d\d"
)


def seconds(cells: Any) -> Floats:
    """Arrow dates, moments, times of day or durations in seconds."""
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.timestamp("s"), safe=False)
    elif pa.types.is_time(cells.type):
        cells = cells.cast(pa.time64("ns"))
    per_second = _TICKS_PER_SECOND[cells.type.unit]
    # Whole seconds and the rest apart, so that one moment gives one number in any unit.
    whole, rest = np.divmod(cells.cast(pa.int64()).fill_null(0).to_numpy(), per_second)
    return np.where(cells.is_null().to_numpy(zero_copy_only=False), np.nan, whole + rest / per_second)


def looks_like_iso_date(value: Any) -> bool:
    return isinstance(value, str) and _ISO.fullmatch(value.strip()) is not None


def all_look_like_iso_dates(text: Any, writing: Writing) -> bool:
    """Whether every cell of Arrow text does, but for the missing ones."""
    cells = pc.utf8_trim_whitespace(text)
    fits = pc.or_(pc.match_substring_regex(cells, f"^{_ISO.pattern}$"), spells_gap(cells, writing.gaps))
    return bool(pc.all(fits).as_py())


def is_missing_date(value: Any, writing: Writing) -> bool:
    if isinstance(value, str):
        return value.strip().lower() in GAP_SPELLINGS or value in writing.gaps
    return value is None


def parse_dates(text: Any, writing: Writing = Writing()) -> Parsed:
    distinct, places = distinct_cells(text)
    gap_cells = spells_gap(distinct, writing.gaps)
    is_gap = gap_cells.to_numpy(zero_copy_only=False)
    if (moments := _parse_iso(pc.if_else(gap_cells, None, distinct))) is not None:
        strays = np.zeros(len(places), dtype=bool)
        return Parsed("date", text, {None: seconds(moments)[places]}, strays, unit=moments.type.tz or "")

    hopeful = pc.match_substring_regex(distinct, _MIGHT_BE_DATE).to_numpy(zero_copy_only=False) & ~is_gap
    table = np.full((len(distinct), len(ORDERS)), np.nan)
    has_short_years = has_dashes = False
    is_zoned = np.zeros(len(distinct), dtype=bool)
    for place, cell in zip(np.flatnonzero(hopeful), distinct.filter(hopeful).to_pylist(), strict=True):
        tidy = " ".join(cell.lower().split())
        if found := next(filter(None, (spelling.fullmatch(tidy) for spelling in _SPELLINGS)), None):
            table[place] = _moments(found.groupdict())
            has_short_years |= len(found["year"]) == 2
            is_zoned[place] = bool(found["zone"] or found["zone_name"])
            has_dashes |= len(found["year"]) == 2 and found.groupdict().get("mark") == "-"
    by_order = dict(zip(ORDERS, table.T, strict=True))
    read = dict(zip(ORDERS, (~np.isnan(table)).sum(axis=0), strict=True))
    # 24-03-05 may well start with its year. 24/03/05 does only if asked, or if nothing else fits.
    if not (has_dashes or (has_short_years and writing.notation == "ymd")) and read["ymd"] <= max(
        read["dmy"], read["mdy"]
    ):
        del by_order["ymd"]
    notes = [
        f"two-digit years are taken as 19{_FIRST_SHORT_YEAR} to 20{_FIRST_SHORT_YEAR - 1}"
    ] * has_short_years
    parsed = best_readings("date", text, places, is_gap, by_order, notes, "UTC" * bool(is_zoned.any()))
    if parsed.unit and (lacks_zone := ~is_zoned[places] & ~np.isnan(parsed.any_reading)).any():
        return replace(parsed, row_without_zone=int(lacks_zone.argmax()))
    return parsed


def _parse_iso(cells: Any) -> Any:
    for moment in pa.timestamp("us"), pa.timestamp("us", "UTC"):
        try:
            cells.drop_null().slice(0, 1).cast(moment)  # a failing cast is slow, so fail on one cell
            return cells.cast(moment)
        except pa.ArrowInvalid:
            continue
    return None


def _moments(parts: dict[str, Any]) -> list[float]:
    """The moment under each of ORDERS, or NaN."""
    year, time = parts["year"], time_of_day(parts) - _zone_offset(parts)
    if "first" not in parts:
        month = int(parts["month"]) if parts["month"].isdigit() else _MONTHS.get(parts["month"], 0)
        return [_midnight(year, month, int(parts.get("day", 1))) + time] * len(ORDERS)
    first, middle = int(parts["first"]), int(parts["middle"])
    year_first = _midnight(parts["first"], middle, int(year)) if len(year) == len(parts["first"]) else np.nan
    return [_midnight(year, middle, first) + time, _midnight(year, first, middle) + time, year_first + time]


def _midnight(year: str, month: int, day: int) -> float:
    century = 0 if len(year) == 4 else 1900 if int(year) >= _FIRST_SHORT_YEAR else 2000
    try:
        return (datetime.date(century + int(year), month, day).toordinal() - _EPOCH) * 86400.0
    except ValueError:
        return np.nan


def time_of_day(parts: dict[str, Any], latest_hour: int = 24) -> float:
    """In seconds, from the groups of CLOCK."""
    hour, minute, second = (int(parts[name] or 0) for name in ("hour", "minute", "second"))
    if hour > (12 if parts["half"] else latest_hour) or minute > 59 or second > 60:
        return np.nan
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"] == "p")
    return 3600 * hour + 60 * minute + second + float(f"0.{parts['fraction'] or 0}")


def _zone_offset(parts: dict[str, Any]) -> int:
    if zone := parts["zone"]:
        return (-60 if zone[0] == "-" else 60) * (60 * int(zone[1:]) + int(parts["zone_minutes"] or 0))
    return 3600 * _ZONES.get(parts["zone_name"], 0)
