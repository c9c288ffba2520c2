"""Reads one date as people write it, to seconds since 1970. A time with a zone is taken to UTC."""

import datetime
import math
import re
from typing import Any, NamedTuple

from splitwood.data.spelled import MEND_OR_DECLARE, Unreadable

ORDERS = ("dmy", "mdy", "ymd")
# As POSIX has it: 69 is 1969, and 00 is 2000.
USUAL_FIRST_YEAR = 1969
ORDER_DOUBT = (
    "can be read as two dates",
    *("Give the order of day, month and year: ", ("date_order", "dmy"), ", mdy or ymd."),
)
CENTURY_DOUBT = (
    "has a two-digit year that is either in the future or in the last century",
    "Give the earliest year that two digits can mean, such as ",
    *(("first_year", 1930), " or ", ("first_year", 2000), "."),
)

_EPOCH_DAY = datetime.date(1970, 1, 1).toordinal()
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
_TIME_OF_DAY = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?"
    r"(?: ?(?P<half>[ap])\.?m\.?)?"
)
_ZONE = rf"(?: ?(?P<zone_name>{'|'.join(_ZONES)}))?(?: ?(?P<zone>[-+]\d\d):?(?P<zone_minutes>\d\d)?)?"
_TIME = rf"(?:(?:t|:|,? |,? at ){_TIME_OF_DAY}{_ZONE})?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
_DAY, _MONTH, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<month>[a-z]{3,9})\.?", r"(?P<year>\d{4}|\d\d)"
_DATE_SPELLINGS = [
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
] + [re.compile(rf"{_WEEKDAY}{_MONTH} {_DAY} {_TIME_OF_DAY}{_ZONE} (?P<year>\d{{4}})", re.ASCII)]


class Date(NamedTuple):
    moments: list[float]  # in each of ORDERS; NaN where it doesn't fit
    has_zone: bool
    has_short_year: bool


def spelled_date(cell: str, first_year: int | None = None) -> Date | None:
    """Return what the text can mean, or None if it isn't shaped like a date."""
    tidy = " ".join(cell.lower().split())
    if not (found := next(filter(None, (spelling.fullmatch(tidy) for spelling in _DATE_SPELLINGS)), None)):
        return None
    parts = found.groupdict()
    year, time, fraction = parts["year"], _whole_seconds(parts), float(f"0.{parts['fraction'] or 0}")
    if "first" in parts:
        first, middle = parts["first"], int(parts["middle"])
        days = [
            _midnight(year, middle, int(first), first_year),
            _midnight(year, int(first), middle, first_year),
            _midnight(first, middle, int(year), first_year) if len(year) == len(first) else math.nan,
        ]
    else:
        month = int(parts["month"]) if parts["month"].isdigit() else _MONTHS.get(parts["month"], 0)
        days = [_midnight(year, month, int(parts.get("day", 1)), first_year)] * len(ORDERS)
    has_zone = bool(parts["zone"] or parts["zone_name"])
    return Date([day + time + fraction for day in days], has_zone, len(year) == 2)


def _midnight(year: str, month: int, day: int, first_year: int | None) -> float:
    first_year = first_year or USUAL_FIRST_YEAR
    full_year = int(year) if len(year) == 4 else first_year + (int(year) - first_year) % 100
    try:
        return (datetime.date(full_year, month, day).toordinal() - _EPOCH_DAY) * 86400.0
    except ValueError:
        return math.nan


def _whole_seconds(parts: dict[str, Any]) -> float:
    """Return the whole seconds since midnight in UTC."""
    hour, minute, second = (int(parts[name] or 0) for name in ("hour", "minute", "second"))
    if hour > (12 if parts["half"] else 24) or minute > 59 or second > 60:
        return math.nan
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"] == "p")
    offset = 3600 * _ZONES.get(parts["zone_name"], 0)
    if zone := parts["zone"]:
        offset = (-60 if zone[0] == "-" else 60) * (60 * int(zone[1:]) + int(parts["zone_minutes"] or 0))
    return 3600 * hour + 60 * minute + second - offset


def start_of_future() -> float:
    """Return the end of next year. A two-digit year that would come later may be a year of birth."""
    return _midnight(str(datetime.date.today().year + 2), 1, 1, None)


def read_date(text: str, notation: str | None = None, first_year: int | None = None) -> tuple[float, bool]:
    """Return a cell's seconds and whether it has a time zone, given its column's date order."""
    date = spelled_date(text, first_year)
    fitting = {} if date is None else dict(zip(ORDERS, date.moments, strict=True))
    fitting = {order: moment for order, moment in fitting.items() if not math.isnan(moment)}
    if date is None or not fitting:
        raise Unreadable("is not a date", *MEND_OR_DECLARE)
    if notation not in ORDERS and len(set(fitting.values())) > 1:
        raise Unreadable(*ORDER_DOUBT)
    if notation in ORDERS and notation not in fitting:
        raise Unreadable(
            f"doesn't fit the order {notation}",
            *("Mend it, or if all the dates are so written, pass ", ("date_order", next(iter(fitting))), "."),
        )
    moment = fitting[notation] if notation in fitting else next(iter(fitting.values()))
    if date.has_short_year and first_year is None and moment >= start_of_future():
        raise Unreadable(*CENTURY_DOUBT)
    return moment, date.has_zone
