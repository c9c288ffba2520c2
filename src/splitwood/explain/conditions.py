"""The condition on each branch of a split, in the table's own names and values."""

import datetime
import math
import re
from collections.abc import Collection
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from splitwood.arrays import Array, Integers
from splitwood.data.schema import Column
from splitwood.model.regions import Region, read_test
from splitwood.model.splits import Splits
from splitwood.wording import listed, printable

# In place of a category that a report withholds. No real one is empty, since empty text is a missing value.
UNNAMED = ""

_EPOCH = datetime.datetime(1970, 1, 1)
_NEEDS_QUOTES = re.compile(r'^[\s"“]|\s$|[,{}]|^missing$| or | and ')
_LONGEST_SHORT_LIST = 8
# Smaller numbers get no separators, since they may be years.
_LEAST_GROUPED = 10_000


class Condition(NamedTuple):
    """Some of a column's values, in the parts that text and pictures spell."""

    name: str
    low: str | None = None  # above this...
    high: str | None = None  # ...and up to this
    categories: tuple[str, ...] = ()
    excludes: bool = False  # whether it holds all but `categories`, or with none, every known value
    extras: tuple[str, ...] = ()  # "new" and "missing", if it names them
    unsaid: tuple[str, ...] = ()  # the same, if it holds for them and doesn't say so

    def text(self, max_levels: int | None = None) -> str:
        name = self.name
        if len(self.categories) > 1:
            test = f"{name} {'not ' * self.excludes}in {{{category_list([*self.categories], max_levels)}}}"
        elif self.categories:
            test = f"{name} {'!' * self.excludes}= {category_name(self.categories[0])}"
        elif self.high is not None:
            test = f"{f'{self.low} < ' if self.low else ''}{name} <= {self.high}"
        elif self.low is not None:
            test = f"{name} > {self.low}"
        else:
            return f"{name} is {self.without_values()}"
        return " or ".join([test, *self.extras])

    def saying(self, extra: str | None) -> "Condition":
        """Return the condition with "new" or "missing" said, if it holds for that without saying so."""
        if extra not in self.unsaid:
            return self
        return self._replace(extras=tuple(one for one in ("new", "missing") if one in (extra, *self.extras)))

    def without_values(self) -> str:
        """Spell a condition that has no threshold or category."""
        if not self.excludes:
            return " or ".join(self.extras) or "anything else"
        lacking = [f"not {one}" for one in ("new", "missing") if one not in self.extras]
        return " and ".join(lacking) or "anything"


def is_ranked(column: Column) -> bool:
    """Whether boosting put the column's categories in an order, which means nothing to a reader."""
    return column.kind == "ordered" and bool(column.unseen_category)


def _has_empty_unseen_category(column: Column, rows: Integers | None) -> bool:
    """Return whether the column's unseen category has no rows to name, as the one that an edit adds."""
    if column.kind != "category" or column.unseen_category is None:
        return False
    return rows is None or not rows[int(column.new_code)]


def region_condition(
    region: Region,
    column: Column,
    max_levels: int | None = None,
    rows: Integers | None = None,
    in_full: bool = False,
) -> Condition:
    """Return a region's condition. `rows` is the training rows of each of the column's categories.

    Unless `in_full`, it leaves unsaid the missing values and new categories that it holds only by default.
    """
    name = printable(column.name)
    new = region.new
    hides_new = region.new_by_default
    count = len(column.categories)
    if column.kind == "category":
        condition = _listing(column, region.categories, new, max_levels, rows)
        if _has_empty_unseen_category(column, rows):  # which is where new categories go
            new = new != (column.new_code in region.categories)
    elif not region.has_interval:
        condition = Condition(name)
    elif is_ranked(column):
        codes = {*range(math.floor(max(region.low, -1)) + 1, math.floor(min(region.high, count - 1)) + 1)}
        new = hides_new = column.new_code in codes
        condition = _listing(column, {*range(count)} - codes if new else codes, new, max_levels, rows)
    else:
        ends = (
            threshold_text(end, column) if math.isfinite(end) else None for end in (region.low, region.high)
        )
        low, high = ends
        condition = Condition(name, low, high, excludes=low is None and high is None)
    # Whether the region holds each of these. Those that it holds only by default are then `hidden`.
    held = {"new": new, "missing": region.missing}
    if not (condition.categories or condition.low or condition.high):
        held["new"] |= condition.excludes and (not column.has_categories or bool(column.unseen_category))
        return condition._replace(extras=tuple(one for one in held if held[one]))
    # "not in" holds for new categories, and a category that stands in for them is listed.
    held["new"] &= not condition.excludes and column.unseen_category not in condition.categories
    hidden = {"new": hides_new and not in_full, "missing": region.missing_by_default and not in_full}
    return condition._replace(
        extras=tuple(one for one in held if held[one] and not hidden[one]),
        unsaid=tuple(one for one in held if held[one] and hidden[one]),
    )


def _listing(
    column: Column, codes: Collection[int], excludes: bool, most: int | None, rows: Integers | None
) -> Condition:
    """Return a condition that lists these categories, or all the others if that reads better."""
    count = len(column.categories)
    if _has_empty_unseen_category(column, rows):  # the side without it is listed
        lists_others = column.new_code in codes
    elif excludes:
        lists_others = 0 < count - len(codes) <= len(codes)
    else:  # only in place of a list that would be cut short, since "not in" suggests new categories too
        lists_others = (
            most is not None and len(codes) > max(most + 1, count - len(codes)) and len(codes) < count
        )
    order = sorted({*range(count)}.difference(codes) if lists_others else codes)
    if is_ranked(column):
        # Boosting's stand-in for new categories has no rows to name.
        real = [code for code in order if code != column.new_code or (rows is not None and rows[code])]
        order = sorted(real or order, key=column.categories.__getitem__)
    if rows is not None and len(order) > min(most or _LONGEST_SHORT_LIST, _LONGEST_SHORT_LIST):
        order.sort(key=lambda code: (code == column.new_code, -rows[code]))
    categories = tuple(column.categories[code] for code in order)
    return Condition(printable(column.name), categories=categories, excludes=excludes != lists_others)


def split_conditions(
    splits: Splits,
    node: int,
    column: Column,
    max_levels: int | None = None,
    catch_all: int | None = None,
    names_missing: bool = True,
    rows: Integers | None = None,
) -> list[Condition]:
    """Return each branch's condition. `catch_all` is the branch, if any, for unlisted categories."""
    is_about_missing = splits.threshold[node] == math.inf
    _, regions, _ = read_test(splits, node, column, names_missing or is_about_missing)
    found = [region_condition(region, column, max_levels, rows) for region in regions]
    if catch_all is not None and len(found) == 2 and column.kind == "category":
        # Saying what a branch doesn't take is often shorter.
        own, other = regions[catch_all].categories, regions[1 - catch_all].categories
        if other and len(own) > max(3, len(other)):
            listing = found[1 - catch_all]
            found[catch_all] = found[catch_all]._replace(
                categories=listing.categories, excludes=not listing.excludes
            )
    return found


def branch_conditions(
    splits: Splits, node: int, column: Column, max_levels: int | None = None, names_missing: bool = True
) -> list[str]:
    """Return the text of each branch's condition, for a split that needn't be in a tree."""
    found = split_conditions(splits, node, column, max_levels, None, names_missing)
    return [condition.text(max_levels) for condition in found]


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
    if column.has_categories and value == column.new_code:  # where rare ones are pooled, if any were
        return "a new category" if column.unseen_category is None else "a rare or new category"
    if column.has_categories:
        return category_name(column.categories[int(value)])
    return number_text(value) if column.kind == "number" else threshold_text(value, column)


def number_text(value: float) -> str:
    return repr(value).removesuffix(".0")


def cell_texts(cells: Array, column: Column) -> Array:
    """Spell each of a column's encoded values."""
    distinct, places = np.unique(cells, return_inverse=True)
    # Through text, so that a float32 has its own shortest spelling.
    return np.array([value_text(float(str(value)), column) for value in distinct], dtype=object)[places]


def threshold_text(threshold: float, column: Column) -> str:
    """Spell a threshold, so that it reads back exactly in the precision of its column."""
    if column.kind == "ordered":
        return category_name(column.categories[int(threshold)])
    if column.kind == "date":
        return f"{_date_text(threshold)} {printable(column.text_format.unit)}".rstrip()
    if column.precision == "single":
        threshold = float(str(np.float32(threshold)))
    elif column.precision == "double":
        threshold = _shortened(threshold)
    return format(threshold, "," * (abs(threshold) >= _LEAST_GROUPED)).removesuffix(".0")


def _shortened(threshold: float) -> float:
    """Undo LightGBM's step up from a midpoint to the next double, and its 1e-35 in place of 0."""
    short = 0.0 if 0 < threshold < 2e-35 else float(f"{threshold:.15g}")
    return min(short, threshold)


def _date_text(seconds: float) -> str:
    whole = math.floor(seconds)
    try:
        moment = _EPOCH + datetime.timedelta(seconds=whole)
    except OverflowError:
        return f"{seconds!r} seconds from 1970"
    if seconds != whole:
        return f"{moment}{Decimal(repr(seconds)) - whole:f}".replace(f"{moment}0.", f"{moment}.")
    return str(moment).removesuffix(" 00:00:00")
