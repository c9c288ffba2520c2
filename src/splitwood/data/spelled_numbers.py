"""Reads one number as people write it: 1,234.5 or 1.234,5, with a sign, a currency or a unit, or 1:02:10."""

import math
import re
from typing import Any, NamedTuple

from splitwood.data.spelled import MEND_OR_DECLARE, Unreadable, is_missing_text

LARGEST_EXACT_INTEGER = 2**53
DECIMAL_MARKS = (".", ",")
# The unit of times of day and durations, which are numbers of seconds.
CLOCK_UNIT = "h:mm"
CLOCKS = ("h:mm", "m:ss")
# The clock of a column that has only times like 14:35, which are taken for times of day.
TIME_OF_DAY = "hh:mm"
CLOCK_DOUBT = (
    "can be hours and minutes, or minutes and seconds",
    *("Say which with ", ("clock", "h:mm"), " or ", ("clock", "m:ss"), "."),
)
PERCENT_CHOICES = (("percent", "fraction"), " or ", ("percent", "points"), ".")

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
_INFINITY = re.compile(r"([-+−]?)(?:inf|infinity|∞)", re.IGNORECASE)
_DURATION = re.compile(
    r"([0-9]{1,4}):([0-5][0-9])(?::([0-5][0-9]|60))?(?:[.,]([0-9]{1,9}))?(?: ?([ap])\.?m\.?)?"
)
_SIGNS = {"": 1, "+": 1, "-": -1, "−": -1, "–": -1, "()": -1}
_LONGEST_NUMBER = 360


def _digits_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    marks = re.escape(thousands) + _GROUPING
    in_threes = rf"[1-9][0-9]{{0,2}}([{marks}])(?:[0-9]{{3}}\1)*[0-9]{{3}}"
    in_lakhs = rf"[1-9][0-9]?([{marks}])(?:[0-9]{{2}}\2)+[0-9]{{3}}"
    return re.compile(rf"(?:{in_threes}|{in_lakhs}|[0-9]*)(?:{re.escape(decimal)}[0-9]*)?(?:e.*)?")


_DIGITS = {".": _digits_pattern(".", ","), ",": _digits_pattern(",", ".")}
_PLAIN = {".": str.maketrans("", "", "," + _GROUPING), ",": str.maketrans(",", ".", "." + _GROUPING)}


class Number(NamedTuple):
    values: list[float]  # in each of DECIMAL_MARKS, or for a time in each of CLOCKS; NaN where it doesn't fit
    unit: str = ""
    is_currency: bool = False
    is_stuck: bool = False  # whether letters come straight after the digits


def spelled_number(cell: str) -> Number | None:
    """Return what trimmed text can mean, or None if it isn't shaped like a number."""
    if len(cell) > _LONGEST_NUMBER:
        return None
    if ":" in cell:
        return _spelled_time(cell)
    if not (parts := _NUMBER.fullmatch(cell)):
        if infinity := _INFINITY.fullmatch(cell):
            return Number([_SIGNS[infinity[1]] * math.inf] * 2)
        return Number([0.0, 0.0]) if _ACCOUNTANTS_ZERO.fullmatch(cell) else None
    sign = _SIGNS.get(parts["sign"] + parts["inner_sign"] + parts["last_sign"], math.nan)
    digits = parts["digits"] + (parts["exponent"] or "").lower()
    values = [
        sign * float(digits.translate(_PLAIN[mark])) if pattern.fullmatch(digits) else math.nan
        for mark, pattern in _DIGITS.items()
    ]
    if parts["exponent"] and abs(values[0] - values[1]) > 0:
        values["." in digits] = math.nan  # nobody groups thousands before an exponent
    if currency := parts["before"] or parts["after"]:
        return Number(values, f"{currency}{parts['unit'] or ''}", is_currency=not parts["unit"])
    unit = parts["unit"] or ""
    singular = unit.removesuffix("s") if len(unit) > 2 else unit
    return Number(values, singular, is_stuck=unit.isalpha() and not parts["space"])


def _spelled_time(cell: str) -> Number | None:
    if not (found := _DURATION.fullmatch(cell.lower())):
        return None
    first, second, third, fraction, half = found.groups()
    if half and int(first) > 12:
        return None
    hours = int(first) % 12 + 12 * (half == "p") if half else int(first)
    rest = float(f"0.{fraction or 0}")
    in_hours = 3600 * hours + 60 * int(second) + int(third or 0) + rest
    if third:
        return Number([in_hours, in_hours], CLOCK_UNIT)
    in_minutes = 60 * hours + int(second) + rest
    return Number([math.nan if fraction else in_hours, math.nan if half else in_minutes], CLOCK_UNIT)


def read_number(text: str, notation: str | None = None, unit: str = "", clock: str | None = None) -> float:
    """Return a cell's value, in a column that training wrote with this decimal mark, unit and clock."""
    return value_of(spelled_number(text.strip()), notation, unit, clock)


def number_or_text(text: str, missing: tuple[str, ...] = (), **text_format: Any) -> float | str | None:
    """Read a numeric category: None if missing, a float if that is exact, and otherwise the text."""
    try:
        number = None if is_missing_text(text, missing) else read_number(text, **text_format)
    except Unreadable:
        return text
    return number if abs(number or 0) < LARGEST_EXACT_INTEGER else text.strip()


def value_of(number: Number | None, notation: str | None, unit: str, clock: str | None) -> float:
    if number is None or all(map(math.isnan, number.values)):
        raise Unreadable("is not a number", *MEND_OR_DECLARE)
    # A currency or a time says what a bare number may have meant. A scale such as % or k changes it.
    if number.unit not in ("", unit) and (unit or not (number.is_currency or number.unit == CLOCK_UNIT)):
        if number.unit == "%" and not unit:
            raise Unreadable(
                "is a percentage, but training had bare numbers",
                "Say whether those wrote 20% as 0.2 or as 20: ",
                *PERCENT_CHOICES,
            )
        trained = "times" if unit == CLOCK_UNIT else repr(unit) if unit else "no unit"
        raise Unreadable(f"is in another unit: training had {trained}", "Write it as training did.")
    first, second = number.values
    if math.isnan(first) or math.isnan(second):
        return second if math.isnan(first) else first
    if number.unit == CLOCK_UNIT and first != second and clock is None:
        raise Unreadable(*CLOCK_DOUBT)
    if number.unit == CLOCK_UNIT and first == second and first % 60 and clock == TIME_OF_DAY:
        raise Unreadable(
            "has seconds, but training had only times like 14:35, which were taken for hours and minutes",
            *("If that is right, pass ", ("clock", "h:mm")),
            *(". If not, fit again with ", ("clock", "m:ss"), "."),
        )
    return second if (clock == "m:ss" if number.unit == CLOCK_UNIT else notation == ",") else first
