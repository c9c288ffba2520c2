"""The condition on each branch of a split, in the table's own names and values."""

import datetime
import math
import re
from decimal import Decimal

import numpy as np

from splitwood.arrays import Array
from splitwood.data.schema import Column
from splitwood.model.splits import Splits
from splitwood.wording import listed, printable

# In place of a category that a report withholds. No real one is empty, since empty text is a missing value.
UNNAMED = ""

_EPOCH = datetime.datetime(1970, 1, 1)
_NEEDS_QUOTES = re.compile(r'^[\s"“]|\s$|[,{}]|^missing$| or | and ')


def branch_conditions(
    splits: Splits,
    node: int,
    column: Column,
    max_levels: int | None = None,
    catch_all: int | None = None,
    names_missing: bool = True,
) -> list[str]:
    """Return each branch's condition. `catch_all` is the branch, if any, for unlisted categories."""
    name, threshold = printable(column.name), float(splits.threshold[node])
    if threshold == math.inf:
        return [f"{name} is not missing", f"{name} is missing"]
    keys, branches = splits.keys_at(node) if splits.key_count[node] else ([threshold, math.inf], [0, 1])
    groups: list[list[float]] = [[] for _ in range(splits.child_count[node])]
    for key, branch in zip(keys, branches, strict=True):
        groups[branch].append(key)
    if column.kind == "category":
        tests = [
            f"{name} {test}" if test else ""
            for test in _category_tests(groups, column, max_levels, catch_all)
        ]
    else:
        tests, ends = [""] * len(groups), [threshold_text(float(key), column) for key in keys[:-1]]
        for low, high, branch in zip([None, *ends], [*ends, None], branches, strict=True):
            tests[branch] = (
                f"{name} > {low}" if high is None else f"{f'{low} < ' if low else ''}{name} <= {high}"
            )
    if names_missing and (missing := splits.missing_branch[node]) >= 0:
        tests[missing] = f"{tests[missing]} or missing" if tests[missing] else f"{name} is missing"
    return [test or f"{name} is anything else" for test in tests]


def _category_tests(
    groups: list[list[float]], column: Column, max_levels: int | None, catch_all: int | None
) -> list[str]:
    def spell(group: list[float], one: str, several: str) -> str:
        categories = [column.categories[int(code)] for code in group]
        if len(categories) <= 1:
            return f"{one} {category_name(categories[0])}" if categories else ""
        return f"{several} {{{category_list(categories, max_levels)}}}"

    tests = [spell(group, "=", "in") for group in groups]
    # Saying what a branch doesn't take is often shorter.
    if (
        catch_all is not None
        and len(groups) == 2
        and len(groups[catch_all]) > max(3, len(groups[1 - catch_all]))
    ):
        tests[catch_all] = spell(groups[1 - catch_all], "!=", "not in")
    return tests


def category_list(categories: list[str], most: int | None) -> str:
    """Join at most so many categories' names, and count the rest."""
    names = [category_name(category) for category in categories if category != UNNAMED]
    if len(names) == len(categories):
        return listed(names, most or len(names))
    if not names:
        return f"{len(categories):,} unnamed"
    return f"{', '.join(names[:most])} and {len(categories) - len(names[:most]):,} more"


def category_name(category: str) -> str:
    """Return the category as typed, but in quotes if it could be taken for part of the condition."""
    if category == UNNAMED:
        return "(unnamed)"
    if not _NEEDS_QUOTES.search(category):
        return printable(category)
    return printable(f'"{category}"' if '"' not in category else f"“{category}”")


def value_text(value: float, column: Column) -> str:
    """Spell one encoded value."""
    if math.isnan(value):
        return "missing"
    if column.has_categories:
        return "a new category" if value == column.new_code else category_name(column.categories[int(value)])
    return threshold_text(value, column)


def cell_texts(cells: Array, column: Column) -> Array:
    """Spell each of a column's encoded values."""
    distinct, places = np.unique(cells, return_inverse=True)
    # Through text, so that a float32 has its own shortest spelling.
    return np.array([value_text(float(str(value)), column) for value in distinct], dtype=object)[places]


def threshold_text(threshold: float, column: Column) -> str:
    """Spell a threshold, so that it reads back exactly."""
    if column.kind == "ordered":
        return category_name(column.categories[int(threshold)])
    if column.kind == "date":
        return f"{_date_text(threshold)} {printable(column.text_format.unit)}".rstrip()
    return repr(threshold).removesuffix(".0")


def _date_text(seconds: float) -> str:
    whole = math.floor(seconds)
    try:
        moment = _EPOCH + datetime.timedelta(seconds=whole)
    except OverflowError:
        return f"{seconds!r} seconds from 1970"
    if seconds != whole:
        return f"{moment}{Decimal(repr(seconds)) - whole:f}".replace(f"{moment}0.", f"{moment}.")
    return str(moment).removesuffix(" 00:00:00")
