"""Handles the quotes of a delimited file: where rows end, which quotes are stray, and what is quoted."""

import re
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import pyarrow.compute as pc

from splitwood.data.notation import holds
from splitwood.data.spelled import MISSING_WORDS
from splitwood.io.grid import Grid
from splitwood.io.raw_bytes import matches
from splitwood.io.tags import TAG
from splitwood.notices import InputError, Option

_OPEN_CELL = '"(?:[^"]|"")*'
_QUOTED_WORD = f'"({"|".join(map(re.escape, MISSING_WORDS))})"'
_CELLS_SAMPLED, _LINES_SAMPLED = 2000, 200
# So many lines don't have the separators of whole rows by chance.
_LINES_BEYOND_CHANCE = 10
_LINE_END, _DIGITS = re.compile("\r\n|\r|\n"), re.compile("[0-9]+")


def _cell_ends(separator: str) -> str:
    """Return the bytes that end a cell, for use in a regular expression's character class."""
    return rf"\x{separator.encode()[-1]:02x}\r\n"


def with_doubled_quotes(text: bytes, quoting: str | None) -> bytes:
    """Rewrite backslash-escaped quotes as doubled ones, as standard CSV has them. The length is kept."""
    return re.sub(rb'(\\\\)|\\"', lambda found: found[1] or b'""', text) if quoting == "backslash" else text


def is_well_quoted(text: memoryview, separator: str) -> bool:
    """Return whether each quote that opens a cell is closed at its end. Arrow's parser doesn't check."""
    ends = _cell_ends(separator)
    cell = rf'(?:{_OPEN_CELL}"| *[^" {ends}][^{ends}]*| *)'
    return matches(rf"^{cell}(?:[{ends}]{cell})*$", text)


def end_of_last_line(block: bytes, end: int) -> int:
    return block.rfind(b"\n", 0, end) + 1 or block.rfind(b"\r", 0, max(end - 1, 0)) + 1


def end_of_whole_rows(block: bytes, separator: str) -> int:
    """Return where the block's last complete row ends.

    A quoted cell may hold line ends, and a quote within a plain cell opens nothing.
    """
    ends, end = _cell_ends(separator), end_of_last_line(block, len(block))
    cell = rf' *(?:{_OPEN_CELL}" *|[^" {ends}][^{ends}]*)?'
    within_quotes = rf"^(?:\xef\xbb\xbf)?(?:{cell}[{ends}])* *{_OPEN_CELL}$"
    while block.find(b'"', 0, end) >= 0 and matches(within_quotes, memoryview(block)[:end]):
        # Quotes within the cell are doubled, so the one that opened it is the last single one.
        end = end_of_last_line(block, block[:end].replace(b'""', b"  ").rfind(b'"') + 1)
    return end


def refuse_swallowed_rows(grid: Grid, separator: str) -> None:
    """Refuse two stray quotes, such as ditto marks, that make one cell of all the rows between them."""
    rows = np.flatnonzero(np.diff(grid.lines, append=-1) != 1)  # those that may run over several lines

    @cache
    def patterns_in(column: int) -> set[str]:
        return {_pattern(cell) for cell in grid.columns[column][:_CELLS_SAMPLED].to_pylist() if cell}

    for column, cells in enumerate(grid.columns if len(grid.columns) > 1 else ()):
        if not (holds(cells := cells.take(rows), "\n") or holds(cells, "\r")):
            continue
        has_row = pc.greater_equal(pc.count_substring(cells, separator), len(grid.columns) - 1).fill_null(
            False
        )
        for row, cell in zip(rows[has_row.to_numpy()], cells.filter(has_row).to_pylist(), strict=True):
            lines = [line.split(separator) for line in _LINE_END.split(cell, _LINES_SAMPLED)]
            if len(lines) > 1 and _are_rows(lines, column, len(grid.columns), patterns_in):
                raise InputError(
                    "bad_quotes",
                    f"{grid.place(row)}: a quote opens a cell of several lines, which look like rows. If "
                    "quotes are ordinary characters in this file, pass ",
                    (
                        Option("quoting", "none"),
                        "; if that is one cell, pass ",
                        Option("quoting", "strict"),
                        ".",
                    ),
                )


def _pattern(cell: str) -> str:
    """Return a cell without its sign and with each run of digits as 0, to compare it with others."""
    return _DIGITS.sub("0", cell.strip().lstrip("-"))


def _are_rows(
    lines: list[list[str]], column: int, width: int, patterns_in: Callable[[int], set[str]]
) -> bool:
    """Return whether a cell's lines, cut at the separator, look like the table's other rows."""
    first, *middle, last = lines
    lines = [
        [""] * column + first,
        *(line for line in middle if line != [""]),
        last + [""] * (width - 1 - column),
    ]
    rows = [line for line in lines if len(line) == width]
    if len(rows) < 0.8 * len(lines):
        return False
    fits = [
        _pattern(cell) in patterns_in(place)
        for row in rows
        for place, cell in enumerate(row)
        if cell and place != column
    ]
    return len(rows) >= _LINES_BEYOND_CHANCE or 2 * sum(fits) >= len(fits) > 0


def with_quoted_words_tagged(text: bytes, separator: str) -> bytes | None:
    """Tag the cells that are a word like "NA" in quotes, or return None if there are none.

    The parsers don't say which cells were quoted.
    """
    if not matches(_QUOTED_WORD, text):
        return None
    ends = _cell_ends(separator)
    cell = rf'"(?<![^ {ends}]"){_QUOTED_WORD[1:]}(?![^ {ends}])'
    return re.sub(cell.encode(), rf'"\1{TAG}"'.encode(), text)


def quotes_all_text(start: bytes, names: Sequence[str]) -> bool:
    """Return whether a file's start quotes every column name, and more cells besides."""
    return start.count(b'"') > 2 * len(names) + 2 and all(f'"{name}"'.encode() in start for name in names)
