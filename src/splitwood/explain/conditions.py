"""The condition on each branch of a split, in the table's own names and values."""

import datetime
import math
import re
from decimal import Decimal

import numpy as np

from splitwood.arrays import Array
from splitwood.model.splits import Splits
from splitwood.table.schema import Column
from splitwood.wording import listed, printable

# In place of a level that a report withholds. No real one is empty, since empty text is a missing value.
UNNAMED = ""

_EPOCH = datetime.datetime(1970, 1, 1)
_NEEDS_QUOTES = re.compile(r'^[\s"“]|\s$|[,{}]|^missing$| or | and ')


def branch_conditions(
    splits: Splits,
    node: int,
    column: Column,
    max_levels: int | None = None,
    catch_all: int | None = None,
    names_gaps: bool = True,
) -> list[str]:
    """`catch_all` is the branch, if any, that takes the levels which the split doesn't list."""
    name, threshold = printable(column.name), float(splits.threshold[node])
    if threshold == math.inf:
        return [f"{name} is not missing", f"{name} is missing"]
    keys, branches = splits.keys_at(node) if splits.key_count[node] else ([threshold, math.inf], [0, 1])
    groups: list[list[float]] = [[] for _ in range(splits.child_count[node])]
    for key, branch in zip(keys, branches, strict=True):
        groups[branch].append(key)
    if column.kind == "category":
        tests = [
            f"{name} {test}" if test else "" for test in _level_tests(groups, column, max_levels, catch_all)
        ]
    else:
        tests, ends = [""] * len(groups), [threshold_text(float(key), column) for key in keys[:-1]]
        for low, high, branch in zip([None, *ends], [*ends, None], branches, strict=True):
            tests[branch] = (
                f"{name} > {low}" if high is None else f"{f'{low} < ' if low else ''}{name} <= {high}"
            )
    if names_gaps and (gaps := splits.gap_branch[node]) >= 0:
        tests[gaps] = f"{tests[gaps]} or missing" if tests[gaps] else f"{name} is missing"
    return [test or f"{name} is anything else" for test in tests]


def _level_tests(
    groups: list[list[float]], column: Column, max_levels: int | None, catch_all: int | None
) -> list[str]:
    def spell(group: list[float], one: str, several: str) -> str:
        levels = [column.levels[int(code)] for code in group]
        if len(levels) <= 1:
            return f"{one} {level_name(levels[0])}" if levels else ""
        return f"{several} {{{level_list(levels, max_levels)}}}"

    tests = [spell(group, "=", "in") for group in groups]
    # Saying what a branch doesn't take is often shorter.
    if (
        catch_all is not None
        and len(groups) == 2
        and len(groups[catch_all]) > max(3, len(groups[1 - catch_all]))
    ):
        tests[catch_all] = spell(groups[1 - catch_all], "!=", "not in")
    return tests


def level_list(levels: list[str], most: int | None) -> str:
    names = [level_name(level) for level in levels if level != UNNAMED]
    if len(names) == len(levels):
        return listed(names, most or len(names))
    if not names:
        return f"{len(levels):,} unnamed"
    return f"{', '.join(names[:most])} and {len(levels) - len(names[:most]):,} more"


def level_name(level: str) -> str:
    """As typed, but in quotes if it could be taken for part of the condition."""
    if level == UNNAMED:
        return "(unnamed)"
    if not _NEEDS_QUOTES.search(level):
        return printable(level)
    return printable(f'"{level}"' if '"' not in level else f"“{level}”")


def value_text(value: float, column: Column) -> str:
    """One encoded cell."""
    if math.isnan(value):
        return "missing"
    if column.has_levels:
        return "a new level" if value == column.new_code else level_name(column.levels[int(value)])
    return threshold_text(value, column)


def cell_texts(cells: Array, column: Column) -> Array:
    distinct, places = np.unique(cells, return_inverse=True)
    # Through text, so that a float32 has its own shortest spelling.
    return np.array([value_text(float(str(value)), column) for value in distinct], dtype=object)[places]


def threshold_text(threshold: float, column: Column) -> str:
    """Reads back as exactly the threshold."""
    if column.kind == "ordered":
        return level_name(column.levels[int(threshold)])
    if column.kind == "date":
        return f"{_date_text(threshold)} {printable(column.writing.unit)}".rstrip()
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
