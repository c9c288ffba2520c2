"""The helpers that an exported Python module carries, each only if it needs it. Standard library only."""

import datetime
import math
from typing import Any

from splitwood.data.spelled import TRUTH_DIGITS, Unreadable, is_missing_text
from splitwood.data.spelled_dates import read_date
from splitwood.data.spelled_numbers import number_or_text, read_number

_EPOCH = datetime.datetime(1970, 1, 1)


def _is_missing(cell: Any) -> bool:
    return cell is None or type(cell).__name__ == "NAType" or cell != cell


def _refusal(cell: Any, name: str, fault: str) -> ValueError:
    return ValueError(f"{cell!r} in column {name!r} {fault}.")


def _number(
    cell: Any,
    name: str,
    missing_texts: tuple[str, ...] = (),
    missing_numbers: tuple[float, ...] = (),
    notation: str | None = None,
    unit: str = "",
    clock: str | None = None,
    takes_booleans: bool = False,
) -> float | None:
    """Read a number or a duration. Return None if it is missing."""
    if takes_booleans and isinstance(cell, str):
        cell = TRUTH_DIGITS.get(cell.strip().lower(), cell)
    if is_missing_text(cell, missing_texts) if isinstance(cell, str) else _is_missing(cell):
        return None
    try:
        value = (
            read_number(cell, notation, unit, clock) if isinstance(cell, str) else _seconds_or_number(cell)
        )
    except (TypeError, ValueError) as error:
        raise _refusal(cell, name, getattr(error, "fault", "is not a number")) from None
    return None if value in missing_numbers else value


def _seconds_or_number(cell: Any) -> float:
    if type(cell).__name__ == "datetime64":
        raise TypeError
    if type(cell).__name__ == "timedelta64":  # NumPy's, which would give a count of its own unit
        cell = cell.astype("timedelta64[us]").item()
    if isinstance(cell, datetime.time):
        return 3600 * cell.hour + 60 * cell.minute + cell.second + cell.microsecond / 1e6
    return cell.total_seconds() if isinstance(cell, datetime.timedelta) else float(cell)


def _moment(
    cell: Any,
    name: str,
    missing_texts: tuple[str, ...] = (),
    missing_numbers: tuple[float, ...] = (),
    notation: str | None = None,
    first_year: int | None = None,
    has_zone: bool = False,
) -> datetime.datetime | None:
    """Read a date, in UTC if it has a zone. `notation` is the order of a date's parts in training."""
    if is_missing_text(cell, missing_texts) if isinstance(cell, str) else _is_missing(cell):
        return None
    try:
        if isinstance(cell, datetime.datetime):
            moment = cell.replace(tzinfo=None) - (cell.utcoffset() or datetime.timedelta())
            is_zoned = cell.utcoffset() is not None
        else:
            seconds, is_zoned = read_date(str(cell), notation, first_year)
            moment = _EPOCH + datetime.timedelta(seconds=seconds)
    except (Unreadable, OverflowError) as error:
        raise _refusal(cell, name, getattr(error, "fault", "is out of range")) from None
    if is_zoned != has_zone:
        raise _refusal(cell, name, f"must have {'a' if has_zone else 'no'} time zone, as in training")
    return None if (moment - _EPOCH).total_seconds() in missing_numbers else moment


def _category(cell: Any, respelled: dict[str, str | None]) -> str | None:
    """Spell 3, 3.0 and "3" alike. `respelled` has the other spellings of categories and missing values."""
    if _is_missing(cell):
        return None
    if type(cell).__name__.startswith(("float", "Decimal")) and math.isfinite(cell):  # NumPy's too
        cell = int(cell) if cell == int(cell) else float(cell)
    text = str(cell).removesuffix(" 00:00:00" * isinstance(cell, datetime.datetime))
    return respelled.get(text, text)


def _numbered(cell: Any, missing_texts: tuple[str, ...] = (), **text_format: Any) -> Any:
    """Read a cell of a column whose categories are numbers, which may come as text."""
    return number_or_text(cell, missing_texts, **text_format) if isinstance(cell, str) else cell


def _with_zeros(cell: Any, name: str, padded: dict[str, str]) -> Any:
    """Refuse a number such as 2134 that `padded` maps to a category with leading zeros."""
    if not isinstance(cell, str) and (code := padded.get(_category(cell, {}) or "")):
        raise _refusal(cell, name, f"has lost the leading zeros of the code {code!r}")
    return cell


def _boolean(category: str | None, name: str, yes: tuple[str, ...], no: tuple[str, ...]) -> str | None:
    if category is None or is_missing_text(category):
        return None
    if category.lower() not in yes + no:
        raise _refusal(category, name, "must be a boolean, or yes or no")
    return str(category.lower() in yes)


def _not_boolean(cell: Any, name: str) -> Any:
    if type(cell).__name__ in ("bool", "bool_"):  # NumPy's too
        raise _refusal(cell, name, "must be a category as training spelled it")
    return cell


def _given(
    row: Any, given: Any, role: str, counts: list[int], least: float, most: float, formats: dict[str, Any]
) -> list[float]:
    """Read an offset or an exposure, from a column's name or from one of `counts` of numbers."""
    if isinstance(given, str):
        if given not in row:
            raise ValueError(f"The row has no column {given!r} for the {role}.")
        values = [_number(row[given], given, **formats.get(given, {}))]
    else:
        is_list = hasattr(given, "__len__") and getattr(given, "ndim", 1) > 0
        values = [_number(one, role) for one in (given if is_list else [given])]
    if len(values) not in counts:
        raise ValueError(f"The {role} must be {' or '.join(map(str, counts))} numbers, not {len(values)}.")
    usable = [value for value in values if value is not None and least <= value <= most]
    if len(usable) < len(values):
        fault = "missing or infinite" if least else "missing, negative or infinite"
        raise ValueError(f"The {role} {given!r} is {fault}.")
    return usable


def _calculate(
    operation: str, first: float | None, second: float | None, least: float, most: float
) -> float | None:
    """Combine two numbers. One below `least` in size counts as 0, and one above `most` as missing."""
    if first is None or second is None or not (abs(first) <= most and abs(second) <= most):
        return None
    first, second = (0.0 if abs(one) < least else one for one in (first, second))
    if operation == "/":
        return first / second if second else None
    return first * second if operation == "*" else first + second if operation == "+" else first - second


def _days_between(end: datetime.datetime | None, start: datetime.datetime | None) -> float | None:
    if end is None or start is None:
        return None
    return (end.replace(microsecond=0) - start.replace(microsecond=0)) / datetime.timedelta(days=1)


def _date_part(part: str, moment: datetime.datetime | None, labels: tuple[str, ...] = ()) -> int | str | None:
    if moment is None:
        return None
    if labels:
        return labels[moment.weekday() if part == "weekday" else moment.month - 1]
    return moment.hour if part == "hour" else moment.timetuple().tm_yday


def _blend(tree: Any, row: dict[str, Any]) -> list[float]:
    """Predict with a tree that returns either values, or the subtrees that share the row and their shares."""
    waiting, ends = [(1.0, tree)], []
    while waiting:
        share, subtree = waiting.pop()
        found = subtree(row)
        if isinstance(found, list):
            waiting += [(share * part, branch) for part, branch in found]
        else:
            ends.append([share * value for value in found])
    return _add(ends)


def _add(rows: list[Any]) -> list[float]:
    return [math.fsum(column) for column in zip(*rows, strict=True)]


def _scale(values: Any, factor: float) -> list[float]:
    return [value * factor for value in values]


def _pairs(first: Any, second: Any) -> Any:
    """Pair two lists' numbers. A single number goes with each of the other's."""
    width = max(len(first), len(second))
    return zip(first * (width // len(first)), second * (width // len(second)), strict=True)


def _plus(first: Any, second: Any) -> list[float]:
    return [one + other for one, other in _pairs(first, second)]


def _times(first: Any, second: Any) -> list[float]:
    return [one * other for one, other in _pairs(first, second)]


def _weighted_sum(rows: list[Any], weights: Any) -> list[float]:
    return _add([*map(_scale, rows, weights)])


def _first_best(values: Any, tie: float) -> int:
    """Return the argmax, without letting rounding settle a tie."""
    best = max(values) - tie
    return next(place for place, value in enumerate(values) if value >= best)


def _votes(rows: list[Any], weights: list[float], tie: float) -> list[float]:
    totals = [0.0] * len(rows[0])
    for shares, weight in zip(rows, weights, strict=True):
        totals[_first_best(shares, tie)] += weight
    return totals


def _medians(rows: list[Any], weights: list[float], classes: int, tie: float) -> list[float]:
    """Return weighted medians. Those of classes are scaled to add up to 1; if all are 0, their means are."""
    medians, half = [], sum(weights) / 2
    for column in zip(*rows, strict=True):
        reached, steps = 0.0, []
        for value, weight in sorted(zip(column, weights, strict=True)):
            steps.append((reached := reached + weight, value))
        low = next(value for reached, value in steps if reached >= half * (1 - 2 * tie))
        high = next(value for reached, value in steps if reached > half * (1 + 2 * tie))
        medians.append(low / 2 + high / 2)
    sums = _weighted_sum(rows, weights)
    for first in range(0, len(medians) * (classes > 1), classes):
        own = slice(first, first + classes)
        amounts = medians[own] if any(medians[own]) else sums[own]
        medians[own] = _scale(amounts, 1 / sum(amounts))
    return medians


def _softmax(scores: list[float]) -> list[float]:
    highest = max(scores)
    powers = [math.exp(score - highest) for score in scores]
    return _scale(powers, 1 / sum(powers))


def _interpolate(values: list[float], knots: list[float], heights: list[float]) -> list[float]:
    """Follow the line through the knots, which is flat beyond them."""
    found = []
    for value in values:
        after = sum(knot <= value for knot in knots)
        if 0 < after < len(knots):
            slope = (heights[after] - heights[after - 1]) / (knots[after] - knots[after - 1])
            found.append(slope * (value - knots[after - 1]) + heights[after - 1])
        else:
            found.append(heights[-1 if after else 0])
    return found


def _levels(coverage: float, lower_share: float, most: float) -> list[float]:
    """Return the quantiles of the errors at which an interval ends."""
    if not 0 < coverage <= most:
        shown = math.floor(1000 * most) / 1000
        raise ValueError(f"The coverage must be above 0 and at most {shown:g}, not {coverage!r}.")
    missed = 1 - float(coverage)
    return [missed * lower_share, 1 - missed * (1 - lower_share)]
