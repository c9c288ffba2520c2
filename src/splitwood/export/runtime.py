"""The helpers that an exported Python module carries, each only if it needs it. Standard library only."""

import datetime
import math
import re
from typing import Any

from splitwood.table.notation import GAP_SPELLINGS  # the module gets a copy


def _is_gap(cell: Any, words: tuple[str, ...] = ()) -> bool:
    if isinstance(cell, str):
        return cell.strip().lower() in words
    return cell is None or type(cell).__name__ == "NAType" or cell != cell


def _number(
    cell: Any, name: str, gaps: tuple[str, ...] = (), notation: str = ".", unit: str = ""
) -> float | None:
    """Text may be written as in training, with `notation` for its decimal mark."""
    if _is_gap(cell, GAP_SPELLINGS + gaps):
        return None
    value = cell
    if isinstance(cell, str) and cell.strip().lstrip("+-").lower() not in ("inf", "infinity"):
        value, thousands = cell.replace(unit, "").strip(), "," if notation == "." else "."
        if re.fullmatch(rf"[-+]?[1-9]\d?\d?([{thousands}]\d\d\d)+([{notation}]\d*)?", value):
            value = value.replace(thousands, "")
        value = value.replace(",", ".")
    elif isinstance(cell, datetime.timedelta):
        value = cell.total_seconds()
    elif isinstance(cell, datetime.time):
        value = 3600 * cell.hour + 60 * cell.minute + cell.second + cell.microsecond / 1e6
    try:
        return float(value)
    except (TypeError, ValueError):
        raise ValueError(f"{name!r} must be a number, not {cell!r}.") from None


def _moment(
    cell: Any, name: str, gaps: tuple[str, ...] = (), notation: str = "", has_zone: bool = False
) -> datetime.datetime | None:
    """In UTC, if it has a zone. `notation` is the order of a date's parts in training."""
    if _is_gap(cell, GAP_SPELLINGS + gaps):
        return None
    try:
        text = cell.strip() if isinstance(cell, str) else cell.isoformat()
        if notation in ("dmy", "mdy") and (found := re.fullmatch(r"(\d\d?)\D(\d\d?)\D(\d{4})(.*)", text)):
            day, month = found.group(1, 2) if notation == "dmy" else found.group(2, 1)
            text = f"{found[3]}-{month:0>2}-{day:0>2}{found[4]}"
        text = re.sub(r"^\d{4}-\d\d$", r"\g<0>-01", re.sub(" ?UTC$", "Z", text))
        moment = datetime.datetime.fromisoformat(re.sub(r" (?=Z$|[-+][\d:]+$)", "", text))
    except (AttributeError, ValueError):
        raise ValueError(f"{name!r} must be a date, such as 2024-01-31, not {cell!r}.") from None
    if has_zone == (moment.tzinfo is None):
        raise ValueError(
            f"{name!r} must have {'a' if has_zone else 'no'} time zone, as in training: {cell!r}."
        )
    return moment.replace(tzinfo=None) - (moment.utcoffset() or datetime.timedelta())


def _level(cell: Any, respelled: dict[str, str | None], holds_numbers: bool = False) -> str | None:
    """One spelling for 3, 3.0 and "3". `respelled` has the other spellings of levels and gaps."""
    if _is_gap(cell):
        return None
    if holds_numbers and not isinstance(cell, int):
        try:
            cell = int(cell) if str(cell).lstrip("-").isdecimal() else _number(cell, "")
        except ValueError:
            return respelled.get(str(cell), str(cell))
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    text = "" if cell is None else str(cell).removesuffix(" 00:00:00" * isinstance(cell, datetime.datetime))
    return respelled.get(text, text)


def _boolean(level: str | None, name: str, yes: tuple[str, ...], no: tuple[str, ...]) -> str | None:
    if level is None or _is_gap(level, GAP_SPELLINGS):
        return None
    if level.lower() not in yes + no:
        raise ValueError(f"{name!r} must be a boolean, or yes or no, not {level!r}.")
    return str(level.lower() in yes)


def _not_boolean(cell: Any, name: str) -> Any:
    if type(cell).__name__ in ("bool", "bool_"):  # NumPy's too
        raise ValueError(f"{name!r} must be a category as training spelled it, not {cell!r}.")
    return cell


def _blend(tree: Any, row: dict[str, Any]) -> list[float]:
    """A tree gives its values, or a list of the subtrees that the row goes on to, each with its share."""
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


def _first_best(values: Any, tie: float) -> int:
    """Rounding mustn't settle a tie."""
    best = max(values) - tie
    return next(place for place, value in enumerate(values) if value >= best)


def _votes(rows: list[Any], weights: list[float], tie: float) -> list[float]:
    totals = [0.0] * len(rows[0])
    for shares, weight in zip(rows, weights, strict=True):
        totals[_first_best(shares, tie)] += weight
    return totals


def _medians(rows: list[Any], weights: list[float], classes: int, tie: float) -> list[float]:
    """Weighted. Classes' medians are scaled to add up to 1; where all are 0, their means are."""
    medians, half = [], sum(weights) / 2
    for column in zip(*rows, strict=True):
        reached, steps = 0.0, []
        for value, weight in sorted(zip(column, weights, strict=True)):
            steps.append((reached := reached + weight, value))
        low = next(value for reached, value in steps if reached >= half * (1 - 2 * tie))
        high = next(value for reached, value in steps if reached > half * (1 + 2 * tie))
        medians.append(low / 2 + high / 2)
    sums = _add([*map(_scale, rows, weights)])
    for first in range(0, len(medians) * (classes > 1), classes):
        own = slice(first, first + classes)
        amounts = medians[own] if any(medians[own]) else sums[own]
        medians[own] = _scale(amounts, 1 / sum(amounts))
    return medians


def _exp(scores: list[float]) -> list[float]:
    return [math.exp(min(scores[0], 700))]


def _logistic(scores: list[float]) -> list[float]:
    return _softmax([0, scores[0]])


def _softmax(scores: list[float]) -> list[float]:
    highest = max(scores)
    powers = [math.exp(score - highest) for score in scores]
    return _scale(powers, 1 / sum(powers))
