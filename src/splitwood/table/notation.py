"""Text that spells numbers or dates, and the notations in which it can be read."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from splitwood.arrays import Floats, Mask
from splitwood.table.schema import Kind
from splitwood.wording import quoted

SPREADSHEET_ERRORS = (
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!"),
    *("#NV", "#WERT!", "#VALEUR!", "#N/D", "#¡VALOR!", "#¡DIV/0!"),
)
# In lower case. They are gaps among numbers and dates, but levels among other text.
GAP_SPELLINGS = (
    *("", "na", "n/a", "n.a.", "<na>", "nan", "-nan", "nat", "null", "none", "\\n"),
    *("?", "-", "--", "–", "—", ".", *(error.lower() for error in SPREADSHEET_ERRORS)),
)
_SETTLED_BY = {
    "number": "can be read with a decimal point or a decimal comma. Say which with --decimal.",
    "date": "can be read as two dates. Give the order of day, month and year: --date-order dmy, mdy or ymd.",
}


class CellError(ValueError):
    """A fault in one cell. Whoever knows where the row came from can say so instead of its position."""

    def __init__(self, row: int, fault: str) -> None:
        super().__init__(row, fault)
        self.row, self.fault = row, fault

    def __str__(self) -> str:
        return f"Row {self.row:,} (counting from 0): {self.fault}"


@dataclass(frozen=True)
class Parsed:
    """A column of text, read as numbers or as seconds since 1970."""

    kind: Kind  # "number" or "date"
    text: Any
    # The values, with NaN for gaps and strays, in each notation that reads the most cells.
    # The one key is None if no cell depends on the notation.
    readings: Mapping[str | None, Floats]
    strays: Mask  # cells that are neither read nor gaps
    notes: Sequence[str] = ()  # what the user should be told of the reading
    is_mixed: bool = False  # whether some notation reads each stray, though none reads them all
    unit: str = ""
    row_without_zone: int | None = None  # the first, among times that have one

    @property
    def proven(self) -> str | None:
        """The notation, if the cells leave only one."""
        return next(iter(self.readings)) if len(self.readings) == 1 else None

    @property
    def any_reading(self) -> Floats:
        return next(iter(self.readings.values()))

    def refuse_strays(self, name: str, advice: str = "") -> None:
        if self.strays.any():
            row, others = int(self.strays.argmax()), int(self.strays.sum()) - 1
            more = f" ({others:,} more {'is' if others == 1 else 'are'} not either)" if others else ""
            cell = quoted(self.text[row].as_py())
            raise CellError(row, f"{cell} in column {quoted(name)} is not a {self.kind}{more}.{advice}")

    def settle(self, name: str, preferences: Iterable[str | None]) -> tuple[Floats, str | None]:
        """The values and their notation: the only one possible, or else the first of
        `preferences` that is.
        """
        if (row := self.row_without_zone) is not None:
            cell = f"{quoted(self.text[row].as_py())} in column {quoted(name)}"
            raise CellError(row, f"{cell} has no time zone, though others have. Give all of them one.")
        if len(self.readings) == 1:
            return self.any_reading, self.proven
        for notation in preferences:
            if notation in self.readings:
                return self.readings[notation], notation
        first, second, *_ = self.readings.values()
        row = int(((first != second) & ~np.isnan(first)).argmax())
        raise CellError(
            row, f"{quoted(self.text[row].as_py())} in column {quoted(name)} {_SETTLED_BY[self.kind]}"
        )


def distinct_cells(text: Any) -> tuple[Any, Any]:
    """The distinct texts, trimmed, and each cell's place among them."""
    coded = text.fill_null("").dictionary_encode()
    coded = coded.combine_chunks() if isinstance(coded, pa.ChunkedArray) else coded
    return pc.utf8_trim_whitespace(coded.dictionary), coded.indices.to_numpy()


def spells_gap(trimmed: Any, extra: Sequence[str]) -> Any:
    spellings = [*GAP_SPELLINGS, *(spelling.strip().lower() for spelling in extra)]
    return pc.is_in(pc.utf8_lower(trimmed), pa.array(spellings, trimmed.type))


def best_readings(
    kind: Kind,
    text: Any,
    places: Any,
    is_gap: Mask,
    by_notation: Mapping[str, Floats],
    notes: Sequence[str],
    unit: str = "",
) -> Parsed:
    """Keep the notations that read the most cells, given each one's reading of the distinct texts."""
    counts = np.bincount(places, minlength=len(is_gap))
    read = {notation: counts[~np.isnan(values)].sum() for notation, values in by_notation.items()}
    best: dict[str | None, Floats] = {
        notation: values for notation, values in by_notation.items() if read[notation] == max(read.values())
    }
    first, *others = best.values()
    unread = np.isnan(first)
    if others and all(np.array_equal(first, values, equal_nan=True) for values in others):
        best = {None: first}
    for values in others:  # "1,5" beside "2.5": no notation reads both
        unread |= np.isnan(values)
    readings = {notation: values[places] for notation, values in best.items()}
    strays = unread & ~is_gap
    is_mixed = not np.isnan([values[strays] for values in by_notation.values()]).all(axis=0).any()
    return Parsed(kind, text, readings, strays[places], notes, is_mixed, unit)
