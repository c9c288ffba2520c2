"""How raw cells map to a column's levels and thresholds, as the library reads them."""

import datetime
import math
from bisect import bisect_right

from splitwood.table.notation import SPREADSHEET_ERRORS
from splitwood.table.schema import Column

_EPOCH, _MICROSECOND = datetime.datetime(1970, 1, 1), datetime.timedelta(microseconds=1)
_FIRST, _LAST = (
    (moment - _EPOCH) // _MICROSECOND for moment in (datetime.datetime.min, datetime.datetime.max)
)
_TRUTHS = ("True", "true", "TRUE", "1"), ("False", "false", "FALSE", "0")


class Spellings:
    """The texts that mean each of a column's levels, and a gap."""

    def __init__(self, column: Column) -> None:
        self.by_code: list[list[str]] = [[] for _ in column.levels]
        self.gaps = ["", *(error for error in SPREADSHEET_ERRORS if error not in column.codes)]
        for text, code in column.codes.items():
            (self.gaps if math.isnan(code) else self.by_code[int(code)]).append(text)
        # A file's true and false are kept as text, and may come back as booleans, or as SQLite's 1 and 0.
        holds_truths = column.level_type != "number" and {*column.levels} <= {*_TRUTHS[0], *_TRUTHS[1]}
        for code, level in enumerate(column.levels):
            others = next((texts for texts in _TRUTHS if level in texts and holds_truths), ())
            self.by_code[code] += [text for text in others if text not in column.codes]


def last_moment_within(seconds: float) -> datetime.datetime:
    """The last microsecond that the library takes for no more than so many seconds from 1970."""
    ticks = range(_FIRST, _LAST + 1)
    place = bisect_right(ticks, seconds, key=lambda tick: tick // 10**6 + tick % 10**6 / 10**6)
    return _EPOCH + ticks[max(place - 1, 0)] * _MICROSECOND


def codes_within(low: float, high: float, column: Column) -> range:
    """Of an ordered column."""
    codes = range(len(column.levels))
    return codes[bisect_right(codes, low) : bisect_right(codes, high)]
