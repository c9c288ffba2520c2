"""The quotes of a delimited file: where its rows end, which quotes are strays, and which words are quoted."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from splitwood.files.grid import Grid
from splitwood.files.marks import MARK, without_marks
from splitwood.table.notation import holds
from splitwood.table.spelled import MISSING_WORDS

_OPEN_CELL = '"(?:[^"]|"")*'
_QUOTED_WORD = f'"({"|".join(map(re.escape, MISSING_WORDS))})"'
# So many separators don't fall into the places of whole rows by chance.
_SEPARATORS_BEYOND_CHANCE = 6


def as_one_cell(text: bytes | memoryview) -> Any:
    """An Arrow array of the bytes, without copying them."""
    offsets = pa.py_buffer(np.array([0, len(text)], np.int64))
    return pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, pa.py_buffer(text)])


def _matches(pattern: str, text: bytes | memoryview) -> bool:
    """By Arrow's engine, which takes linear time and releases the GIL."""
    return bool(pc.match_substring_regex(as_one_cell(text), pattern)[0].as_py())


def _cell_ends(separator: str) -> str:
    """For a character class."""
    return rf"\x{separator.encode()[-1]:02x}\r\n"


def is_well_quoted(text: memoryview, separator: str) -> bool:
    """Whether each quote that opens a cell is closed at the cell's end. Arrow's parser doesn't check."""
    ends = _cell_ends(separator)
    cell = rf'(?:{_OPEN_CELL}"| *[^" {ends}][^{ends}]*| *)'
    return _matches(rf"^{cell}(?:[{ends}]{cell})*$", text)


def end_of_last_line(block: bytes, end: int) -> int:
    return block.rfind(b"\n", 0, end) + 1 or block.rfind(b"\r", 0, max(end - 1, 0)) + 1


def end_of_whole_rows(block: bytes, separator: str) -> int:
    """A quoted cell may hold line ends, and a quote within a plain cell opens nothing."""
    ends, end = _cell_ends(separator), end_of_last_line(block, len(block))
    cell = rf' *(?:{_OPEN_CELL}" *|[^" {ends}][^{ends}]*)?'
    within_quotes = rf"^(?:\xef\xbb\xbf)?(?:{cell}[{ends}])* *{_OPEN_CELL}$"
    while block.find(b'"', 0, end) >= 0 and _matches(within_quotes, memoryview(block)[:end]):
        # Quotes within the cell are doubled, so the one that opened it is the last single one.
        end = end_of_last_line(block, block[:end].replace(b'""', b"  ").rfind(b'"') + 1)
    return end


def refuse_swallowed_rows(grid: Grid, separator: str) -> None:
    """Two stray quotes, such as ditto marks, make one valid cell of all the rows between them."""
    width = len(grid.columns)
    rows = np.flatnonzero(np.diff(grid.lines, append=-1) != 1)  # those that may run over several lines
    suspects, has_prose = [], False
    for cells in grid.columns if width > 1 else ():
        if not (holds(cells := cells.take(rows), "\n") or holds(cells, "\r")):
            continue
        is_long = pc.match_substring_regex(cells, "[\r\n]").fill_null(False)
        has_row = pc.and_kleene(is_long, pc.greater_equal(pc.count_substring(cells, separator), width - 1))
        has_prose |= has_row != is_long
        for row, cell in zip(rows[has_row.to_numpy()], cells.filter(has_row).to_pylist(), strict=True):
            if count := _count_rows_within(cell, separator, width):
                suspects.append((int(row), count))
            has_prose |= not count
    for row, count in sorted(suspects):
        if not has_prose or count * (width - 1) >= _SEPARATORS_BEYOND_CHANCE:
            raise ValueError(
                f"{grid.place(row)}: a quote opens a cell that runs on to line {grid.lines[row] + count} or "
                "beyond, and those lines look like rows. If quotes are ordinary characters in this file, "
                "pass --quoting none; if that is one cell, pass --quoting strict."
            )


def _count_rows_within(cell: str, separator: str, width: int) -> int:
    """How many rows the cell's lines make, or 0 unless nearly all of them do."""
    first, *middle, last = re.split("\r\n|\r|\n", cell)
    lines = [first + last, *filter(None, middle)]
    count = sum(line.count(separator) == width - 1 for line in lines)
    return count if count >= 0.8 * len(lines) else 0


def with_quoted_words_marked(text: bytes, separator: str) -> bytes | None:
    """None if no cell is a word like "NA" in quotes. The parsers don't say which cells were quoted."""
    if not _matches(_QUOTED_WORD, text):
        return None
    ends = _cell_ends(separator)
    cell = rf'"(?<![^ {ends}]"){_QUOTED_WORD[1:]}(?![^ {ends}])'
    return re.sub(cell.encode(), rf'"\1{MARK}"'.encode(), text)


def with_quoted_words(grid: Grid) -> Grid:
    """Take the marks off. If a column has a word both quoted and bare, the bare one is missing, as in R."""
    plain, columns, emptied = without_marks(grid), [], {}
    for name, marked, cells in zip(plain.names, grid.columns, plain.columns, strict=True):
        if words := plain.certain.get(name):
            is_bare: Any = pc.is_in(marked, pa.array(words, marked.type))
            emptied[name] = frozenset(marked.filter(is_bare).unique().to_pylist())
            cells = pc.if_else(is_bare, None, cells)
        columns.append(cells)
    return replace(plain, columns=columns, emptied=emptied)
