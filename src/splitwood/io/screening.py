"""Finds the columns that can only mislead a tree: counters, ids, free text, and constants."""

import re
from enum import StrEnum

import numpy as np

from splitwood.arrays import Array
from splitwood.data.cells import read_categories, read_numbers
from splitwood.io.grid import Grid
from splitwood.io.inference import Typed
from splitwood.io.names import is_named_like_id, is_named_like_place, may_name_id
from splitwood.io.read_options import ReadOptions
from splitwood.notices import Notice
from splitwood.wording import quoted

_SAVED_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__|\.\.\.1")
# With fewer rows, values are all different by chance.
_FEWEST_ROWS_FOR_IDS = 20
_FEWEST_ROWS_FOR_RISING = 50
_FEWEST_DIGITS_IN_LABEL = 6


class SetAside(StrEnum):
    """Why a column is set aside. The values are the words for it in messages."""

    EMPTY = "empty"
    CONSTANT = "constant"
    SAVED_INDEX = "a saved index"
    FREE_TEXT = "free text"
    ID_OR_NAME = "an id or a name"
    ROW_COUNTER = "a row counter"
    ID = "an id"


def reason_to_set_aside(typed: Typed, is_unnamed_first: bool = False, share: float = 1) -> SetAside | None:
    """Return why not to learn from a column, or None. The cells may be only a `share` of its rows."""
    name, rows = typed.column.name, len(typed.cells)
    if typed.column.has_categories:
        places, categories = read_categories(typed.cells)
        values = places[places >= 0]
    else:
        numbers = read_numbers(typed.cells, typed.column)
        values = numbers[~np.isnan(numbers)]
    if len(values) == 0:
        return SetAside.EMPTY
    if len(values) == rows and values.min() == values.max():
        return SetAside.CONSTANT
    if (is_unnamed_first or _SAVED_INDEX.fullmatch(name)) and len(np.unique(values)) > rows / 2:
        return SetAside.SAVED_INDEX
    if typed.column.kind == "category":
        return _screen_categories(
            name, _count_distinct(values, share), len(values) / share, rows / share, categories
        )
    if typed.column.kind == "number" and len(values) > rows / 2:
        return _screen_numbers(name, values)
    return None


def _count_distinct(codes: Array, share: float) -> float:
    """Estimate the whole column's distinct values from those seen once and twice (Chao and Lin, 2012)."""
    counts = np.bincount(codes)
    seen, once, twice = (np.count_nonzero(found) for found in (counts, counts == 1, counts == 2))
    return seen + (once**2 / (2 * twice + once * share / (1 - share)) if share < 1 and once else 0)


def _screen_categories(
    name: str, distinct: float, known: float, rows: float, categories: list[object]
) -> SetAside | None:
    if distinct < _FEWEST_ROWS_FOR_IDS or distinct <= known / 2:
        return None
    if np.mean([len(str(category).split()) for category in categories[:1000]]) >= 5:
        return SetAside.FREE_TEXT
    # Among many missing values, having a value at all may tell something.
    is_id = distinct > 0.9 * rows or (distinct > max(rows / 2, 100) and not is_named_like_place(name))
    return SetAside.ID_OR_NAME if is_id else None


def _screen_numbers(name: str, values: Array) -> SetAside | None:
    if (
        len(values) < 3
        or np.isinf(values).any()
        or not (values[:100] == np.round(values[:100])).all()
        or (values != np.round(values)).any()
    ):
        return None
    count, named = len(values), is_named_like_id(name) or (may_name_id(name) and _are_labels(name, values))
    if not named and values.min() >= 1900 and values.max() <= 2100:
        return None  # years
    steps = np.diff(values) * (1 if np.median(np.diff(values)) >= 0 else -1)
    # A counter may restart or skip now and then. A measure that the file is sorted by takes wider steps, or
    # else has ties.
    is_rising = (steps > 0).mean() >= 0.98
    is_steady = np.median(steps) == 1
    if is_rising and (
        named or (count >= _FEWEST_ROWS_FOR_RISING and is_steady) or (count >= 10 and (steps == 1).all())
    ):
        return SetAside.ROW_COUNTER
    if named and count >= 10:
        distinct = len(np.unique(values))
        is_sorted = distinct >= _FEWEST_ROWS_FOR_IDS and (steps >= 0).all()
        return (
            SetAside.ID
            if is_sorted or distinct >= max(min(count, _FEWEST_ROWS_FOR_IDS), 0.3 * count)
            else None
        )
    is_dense = count >= _FEWEST_ROWS_FOR_IDS and 0.9 * count < np.ptp(values) < 1.1 * count
    return SetAside.ID if is_dense and len(np.unique(values)) >= 0.95 * count else None


def _are_labels(name: str, values: Array) -> bool:
    """Return whether whole numbers look assigned, as ids are, rather than measured."""
    least, most, distinct = values.min(), values.max(), len(np.unique(values))
    if least >= 10 ** (_FEWEST_DIGITS_IN_LABEL - 1) and np.floor(np.log10(least)) == np.floor(np.log10(most)):
        return True
    # Orders are numbered in turn, and each may have several rows. An index fills its range by chance.
    if name.lower().endswith("number") and distinct >= max(100, 0.9 * (most - least)):
        return True
    ties_by_chance = len(values) ** 2 / (2 * (most - least + 1))
    return bool(ties_by_chance >= 10) and distinct == len(values)


def screen_columns(
    grid: Grid, typed: dict[str, Typed], columns: int, share: float, reading: ReadOptions
) -> dict[str, SetAside]:
    """Return the reason to set aside each column that should be. The table has `columns` predictors."""
    reasons = {
        name: reason
        for name, column in typed.items()
        if (reason := reason_to_set_aside(column, name == grid.names[0] and name in grid.unnamed, share))
    }
    # In a table of just x and y, x = 1, 2, 3... is the measurement.
    if (
        columns == 1
        and list(reasons.values()) == [SetAside.ROW_COUNTER]
        and not is_named_like_id(next(iter(typed)))
    ):
        text = f"{quoted(next(iter(typed)))} looks like a row counter, but is the only column to learn from."
        reading.notify(Notice("only_a_counter", text))
        return {}
    return reasons
