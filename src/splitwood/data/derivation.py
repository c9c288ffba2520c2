"""How a derived column is computed from a table's own columns. docs/derived-columns.md lists the ways."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from splitwood import _core
from splitwood.arrays import Floats

SECONDS_PER_DAY = 86_400
# The categories of the date parts that have any, in the order of the parts' numbers.
LABELS = {
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
    "month": ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"),
}
DATE_PARTS = ("hour", "weekday", "month", "day_of_year")
ARITHMETIC = ("-", "/", "+", "*")
# Each operation's sources, by their kinds. "category" takes in ordered columns too.
SOURCE_KINDS = {
    **dict.fromkeys(DATE_PARTS, ("date",)),
    **dict.fromkeys(ARITHMETIC, ("number", "number")),
    "days": ("date", "date"),
    "count": ("category",),
    "pair": ("category", "category"),
}
# An operand counts as 0 below the first size, and as missing above the second.
SMALLEST_OPERAND, LARGEST_OPERAND = _core.OPERAND_RANGE


@dataclass(frozen=True)
class Derivation:
    """An operation on one or two of the table's columns."""

    operation: str  # a key of SOURCE_KINDS
    sources: tuple[int, ...]
    # "count" and "pair" look up the sources' categories, with None for a missing value.
    keys: tuple[tuple[str | None, ...], ...] = ()
    values: tuple[float, ...] = ()
    default: float = 0.0  # for a key that isn't listed

    @property
    def is_lookup(self) -> bool:
        return self.operation in ("count", "pair")

    def name(self, names: Sequence[str], is_zoned: bool) -> str:
        """Return the column's name, given those of the table's columns. A zoned date's parts are in UTC."""
        own = [names[source] for source in self.sources] + ["UTC"] * (
            is_zoned and self.operation in DATE_PARTS
        )
        if self.operation in ARITHMETIC:
            return f" {self.operation} ".join(own)
        return f"{self.operation}({(' - ' if self.operation == 'days' else ', ').join(own)})"


def calculate(operation: str, operands: Sequence[Floats]) -> Floats:
    """Apply any operation but a lookup. Dates are in seconds, and a part with LABELS is counted from 0."""
    if operation in ARITHMETIC:
        return _core.column_arithmetic(operation, *operands)
    seconds = [np.floor(values) for values in operands]
    if operation == "days":
        return (seconds[0] - seconds[1]) / SECONDS_PER_DAY
    is_known = np.isfinite(seconds[0])
    days, rest = np.divmod(np.where(is_known, seconds[0], 0).astype(np.int64), SECONDS_PER_DAY)
    if operation == "hour":
        part = rest // 3600
    elif operation == "weekday":
        part = (days + 3) % 7  # 1970 began on a Thursday
    elif operation == "month":
        part = days.astype("M8[D]").astype("M8[M]").astype(np.int64) % 12
    else:
        part = 1 + days - days.astype("M8[D]").astype("M8[Y]").astype("M8[D]").astype(np.int64)
    return np.where(is_known, part, np.nan)
