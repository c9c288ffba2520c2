"""Text that spells numbers or dates, and the notations in which it can be read."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from splitwood.arrays import Floats, Mask
from splitwood.data.schema import Kind
from splitwood.data.spelled import Unreadable, missing_words
from splitwood.data.spelled_dates import ORDER_DOUBT
from splitwood.data.spelled_numbers import CLOCK_DOUBT, CLOCK_UNIT
from splitwood.notices import InputError, Notice, Option, Part
from splitwood.wording import quoted

DECIMAL_DOUBT = (
    "can be read with a decimal point or a decimal comma",
    *("Say which with ", ("decimal", "."), " or ", ("decimal", ","), "."),
)


class CellError(InputError):
    """An error in one cell. A caller that knows the row's line in a file can give that instead."""

    def __init__(self, row: int, fault: Part) -> None:
        super().__init__(row, fault)
        self.row, self.fault = row, fault

    def at(self, place: str) -> Notice:
        """Return the message, for a cell at this place."""
        return Notice("unreadable_cell", f"{place}: ", self.fault)

    @property
    def notice(self) -> Notice:
        return self.at(f"Row {self.row:,} (counting from 0)")


def cell_error(text: Any, row: int, name: str, why: Unreadable, others: int = 0) -> CellError:
    """Return the error for a cell of the column `name`, in which `others` more can't be read either."""
    more = f" ({others:,} more can't be read either)" if others else ""
    fault = f"{quoted(text[row].as_py())} in column {quoted(name)} {why.fault}{more}."
    remedy = [part if isinstance(part, str) else Option(*part) for part in why.remedy]
    return CellError(row, (fault, " " * bool(remedy), *remedy))


@dataclass(frozen=True)
class Parsed:
    """A column of text, read as numbers or as seconds since 1970."""

    kind: Kind  # "number" or "date"
    text: Any
    # The values, with NaN for missing and unparsed cells, in each notation that reads the most cells.
    # The one key is None if no cell depends on the notation.
    readings: Mapping[str | None, Floats]
    unparsed: Mask  # (n_rows,); cells that are neither parsed nor missing
    notes: Sequence[str] = ()  # what the user should be told of the reading
    is_mixed: bool = False  # whether some notation reads each unparsed cell, though none reads them all
    unit: str = ""
    # For a notation in which the column can't be taken: the first row at fault, and why.
    faults: Mapping[str | None, tuple[int, Unreadable]] = field(default_factory=dict)

    @property
    def proven(self) -> str | None:
        """The notation, if the cells leave only one."""
        return next(iter(self.readings)) if len(self.readings) == 1 else None

    @property
    def any_reading(self) -> Floats:
        return next(iter(self.readings.values()))

    def refuse_unparsed(self, name: str, *advice: str | tuple[str, object]) -> None:
        if self.unparsed.any():
            why = Unreadable(f"is not a {self.kind}", *advice)
            raise cell_error(self.text, int(self.unparsed.argmax()), name, why, int(self.unparsed.sum()) - 1)

    def settle(self, name: str, preferences: Iterable[str | None]) -> tuple[Floats, str | None]:
        """Return the values and their notation: the only one possible, or else the first preferred one."""
        possible = self.readings if len(self.readings) == 1 else preferences
        for notation in (notation for notation in possible if notation in self.readings):
            if notation in self.faults:
                row, why = self.faults[notation]
                raise cell_error(self.text, row, name, why)
            return self.readings[notation], notation
        first, *others = self.readings.values()
        row = int(((first != others).any(axis=0) & ~np.isnan(first)).argmax())
        doubt = (
            ORDER_DOUBT if self.kind == "date" else CLOCK_DOUBT if self.unit == CLOCK_UNIT else DECIMAL_DOUBT
        )
        raise cell_error(self.text, row, name, Unreadable(*doubt))


def distinct_cells(text: Any) -> tuple[Any, Any]:
    """Return the distinct texts, trimmed, and each cell's index among them."""
    coded = text.fill_null("").dictionary_encode()
    coded = coded.combine_chunks() if isinstance(coded, pa.ChunkedArray) else coded
    return pc.utf8_trim_whitespace(coded.dictionary), coded.indices.to_numpy()


def chunks_of(cells: Any) -> list[Any]:
    return cells.chunks if isinstance(cells, pa.ChunkedArray) else [cells]


def holds(text: Any, character: str) -> bool:
    """Return whether any cell has this character. Scanning the raw bytes usually spares a search by cell."""
    contents = (np.frombuffer(chunk.buffers()[2] or b"", np.uint8) for chunk in chunks_of(text))
    if not any((content == character.encode()[0]).any() for content in contents):
        return False
    return bool(pc.any(pc.match_substring(text, character)).as_py())


def spells_missing(trimmed: Any, missing: tuple[str, ...]) -> Any:
    return pc.is_in(pc.utf8_lower(trimmed), pa.array(missing_words(missing), trimmed.type))


def best_readings(
    kind: Kind,
    text: Any,
    places: Any,
    is_missing: Mask,
    by_notation: Mapping[str, Floats],
    notes: Sequence[str],
    unit: str = "",
) -> Parsed:
    """Keep the notations that read the most cells, given each one's reading of the distinct texts."""
    counts = np.bincount(places, minlength=len(is_missing))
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
    unparsed = unread & ~is_missing
    is_mixed = not np.isnan([values[unparsed] for values in by_notation.values()]).all(axis=0).any()
    return Parsed(kind, text, readings, unparsed[places], notes, is_mixed, unit)
