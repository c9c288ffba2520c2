"""How raw cells map to a column's categories and thresholds, as the library reads them."""

import datetime
import math
from bisect import bisect_right

from splitwood.data.categories import MISSING_TEXTS
from splitwood.data.schema import Column
from splitwood.model.regions import Region

_EPOCH, _MICROSECOND = datetime.datetime(1970, 1, 1), datetime.timedelta(microseconds=1)
_FIRST, _LAST = (
    (moment - _EPOCH) // _MICROSECOND for moment in (datetime.datetime.min, datetime.datetime.max)
)


class Spellings:
    """The texts that mean each of a column's categories, and those that mean missing.

    `shared` is the model's column of that name, which reads the cells. A stack's member may know fewer
    categories.
    """

    def __init__(self, column: Column, shared: Column) -> None:
        self.by_code: list[list[str]] = [[] for _ in column.categories]
        self.missing = ["", *(text for text in MISSING_TEXTS if text not in shared.codes)]
        own = {category: code for code, category in enumerate(column.categories)}
        for text, code in (shared.codes | shared.synonyms).items():
            if math.isnan(code):
                self.missing.append(text)
            elif (category := shared.categories[int(code)]) in own:
                self.by_code[own[category]].append(text)


def without_leading_zeros(column: Column) -> dict[str, str]:
    """Return the categories such as 02134, by the spellings of the number that a spreadsheet makes of each.

    An export refuses those numbers, as the library does, unless they are categories too.
    """
    return {
        text: category
        for number, category in column.padded_codes.items()
        for text in (number, f"{number}.0")
        if text not in column.codes
    }


def listed_categories(region: Region, column: Column) -> tuple[list[int], bool]:
    """Return the codes that a test has to list, and whether it holds for every value except those.

    The unseen category is never listed, since it stands for all the values that the column doesn't know.
    """
    if column.new_code in region.categories:
        return [
            code for code in range(len(column.categories)) if code not in region.categories
        ], not region.new
    return sorted(region.categories), region.new


def last_moment_within(seconds: float) -> datetime.datetime:
    """Return the last microsecond that the library reads as at most so many seconds from 1970."""
    ticks = range(_FIRST, _LAST + 1)
    place = bisect_right(ticks, seconds, key=lambda tick: tick // 10**6 + tick % 10**6 / 10**6)
    return _EPOCH + ticks[max(place - 1, 0)] * _MICROSECOND


def nearest_moment(seconds: float) -> datetime.datetime:
    """Return the time so many seconds from 1970. A double can round past the year 9999, so it is capped."""
    return _EPOCH + min(datetime.timedelta(seconds=seconds), _LAST * _MICROSECOND)


def microseconds_within(seconds: float) -> int:
    """Return `last_moment_within`, in microseconds from 1970."""
    return (last_moment_within(seconds) - _EPOCH) // _MICROSECOND


def codes_within(low: float, high: float, column: Column) -> range:
    """Return an ordered column's codes that are above `low` and at most `high`."""
    codes = range(len(column.categories))
    return codes[bisect_right(codes, low) : bisect_right(codes, high)]
