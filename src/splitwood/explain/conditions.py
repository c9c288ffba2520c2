"""The condition on each branch of a split, in the table's own names and values."""

import datetime
import json
import math
import re
from decimal import Decimal

from splitwood.model.tree import Tree
from splitwood.table.schema import Column
from splitwood.wording import listed, printable

_EPOCH = datetime.datetime(1970, 1, 1)
_NEEDS_QUOTES = re.compile(r'^\s|\s$|[,{}"]|^missing$| or missing$')


def branch_conditions(tree: Tree, node: int, column: Column, max_levels: int | None = None) -> list[str]:
    name, threshold = printable(column.name), float(tree.threshold[node])
    if threshold == math.inf:
        return [f"{name} is not missing", f"{name} is missing"]
    if column.kind == "category":
        tests = _level_tests(tree, node, column, max_levels)
    else:
        shown = threshold_text(threshold, column)
        tests = [f"<= {shown}", f"> {shown}"]
    if (gaps := tree.gap_branch[node]) >= 0:
        tests[gaps] = f"{tests[gaps]} or missing" if tests[gaps] else "is missing"
    return [f"{name} {test or 'is anything else'}" for test in tests]


def _level_tests(tree: Tree, node: int, column: Column, max_levels: int | None) -> list[str]:
    codes, branches = tree.levels_at(node)
    groups = [codes[branches == branch].tolist() for branch in range(tree.child_count[node])]

    def spell(group: list[int], one: str, several: str) -> str:
        levels = [_level(column.levels[code]) for code in group]
        if len(levels) <= 1:
            return f"{one} {levels[0]}" if levels else ""
        return f"{several} {{{listed(levels, max_levels or len(levels))}}}"

    tests = [spell(group, "=", "in") for group in groups]
    # The default branch takes every level that the other doesn't, which is often shorter to say.
    default = tree.default_branch[node]
    if len(groups) == 2 and len(groups[default]) > max(3, len(groups[1 - default])):
        tests[default] = spell(groups[1 - default], "!=", "not in") or "is not missing"
    return tests


def _level(level: str) -> str:
    return printable(json.dumps(level, ensure_ascii=False) if _NEEDS_QUOTES.search(level) else level)


def threshold_text(threshold: float, column: Column) -> str:
    """Reads back as exactly the threshold."""
    if column.kind == "ordered":
        return _level(column.levels[int(threshold)])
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
