"""What the user says about a file, and the limits on what is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from splitwood.notices import Notify, ignore

MOST_COLUMNS = 100_000
LONGEST_CELL = 1_000_000  # bytes
MOST_UNPACKED_BYTES = 4 * 2**30
MOST_SHEET_CELLS = 200_000_000
# In `ReadOptions.column_missing`, this name stands for every predictor.
EVERY_COLUMN = "*"


def name_key(name: str) -> str:
    """Return a name without its letter case, spaces and underscores."""
    return "".join(name.casefold().replace("_", " ").split())


@dataclass(frozen=True)
class ReadOptions:
    expected: Sequence[str] = ()  # names that the header should hold, which tell it from a title
    encoding: str | None = None
    usual_encoding: str | None = None  # of text that isn't Unicode, if not Windows-1252
    separator: str | None = None
    quoting: str | None = None  # "none": plain characters; "strict": always enclose; "backslash": \"
    names: Sequence[str] = ()  # for a file without a header
    header_rows: int | None = None
    sheet: str | None = None
    keeps_empty_rows: bool = False  # so that predictions line up with the file
    decimal: str | None = None
    date_order: str | None = None
    first_year: int | None = None  # the earliest that a two-digit year can mean
    clock: str | None = None  # what 59:30 means
    percent: str | None = None  # "fraction" if a bare 0.2 is 20%, and "points" if a bare 20 is
    missing: Sequence[str] = ()  # words that mean missing among any numbers or dates
    column_missing: Mapping[str, Sequence[str]] = field(default_factory=dict)  # values that do in one column
    notify: Notify = ignore  # called for each decision that the user should know of

    def missing_in(self, name: str, is_text: bool = False) -> tuple[str, ...]:
        """Return what the user declared missing in a column, given the file's name for it."""
        return (*(() if is_text else self.missing), *self.column_missing.get(name, ()))
