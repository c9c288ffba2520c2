"""What the user says about a file, and the limits on what is read."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

MOST_COLUMNS = 100_000
LONGEST_CELL = 1_000_000  # bytes
MOST_UNPACKED_BYTES = 4 * 2**30
MOST_SHEET_CELLS = 200_000_000


@dataclass(frozen=True)
class Reading:
    expected: Sequence[str] = ()  # names that the header should hold, which tell it from a title
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    gaps: Sequence[str] = ()
    remark: Callable[[str], None] = lambda text: None  # told of each decision that the user should know
    unquoted: Collection[str] = ()  # the columns whose cells no remark may quote

    def remark_on_cells(self, column: str, text: str) -> None:
        if column not in self.unquoted:
            self.remark(text)
