"""Finds the header among a file's first rows, and makes a grid of the rows below it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, dropwhile, islice, zip_longest
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from splitwood.io.grid import Format, Grid, check_width, make_grid
from splitwood.io.read_options import ReadOptions, name_key
from splitwood.notices import InputError, Notice, Option, Part
from splitwood.wording import counted, quoted

HEADER_SEARCH_ROWS = 100
_PLAIN_NUMBER = re.compile(r"\s*-?[0-9][0-9.,]*\s*")
_CELLS_PER_BATCH = 500_000

Row = tuple[int, Sequence[str]]  # its line, and its cells


class Header(NamedTuple):
    names: list[str]
    # Its indices among the first rows. The data start at `stop`.
    start: int
    stop: int


def first_rows(rows: Iterator[Row], reading: ReadOptions) -> list[Row]:
    """Return the rows among which the header is sought."""
    is_above = (lambda row: not row[1]) if reading.names else (lambda row: not _filled(row[1]))
    return list(islice(dropwhile(is_above, rows), HEADER_SEARCH_ROWS))


def find_header(origin: str, head: Sequence[Row], reading: ReadOptions) -> Header:
    if not head:
        raise ValueError(f"{origin} is empty.")
    check_width(origin, max(len(cells) for _, cells in head))
    if reading.names:
        has_them = [*map(name_key, head[0][1])] == [*map(name_key, reading.names)]
        return Header(list(reading.names), 0, int(has_them))
    start = _find_first_header_row(head, reading)
    stop = min(start + (reading.header_rows or 1), len(head))
    return Header(_names_in([cells for _, cells in head[start:stop]]), start, stop)


def _names_in(rows: list[Sequence[str]]) -> list[str]:
    """Return the first row's cells as names. One that is blank or repeated is joined to those below it."""
    times = Counter(cell.strip() for cell in rows[0])
    return [
        first
        if first.strip() and times[first.strip()] == 1
        else " ".join(dict.fromkeys(filter(None, map(str.strip, (first, *below)))))
        for first, *below in zip_longest(*rows, fillvalue="")
    ]


def _filled(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _count_names(cells: Sequence[str], expected: set[str], is_first: bool) -> int:
    """Count the expected names in a row.

    One such name beside numbers, below another wide row, is more likely a value in the data.
    """
    count = len(expected.intersection(map(name_key, cells)))
    return 0 if count == 1 and not is_first and any(map(_PLAIN_NUMBER.fullmatch, cells)) else count


def _find_first_header_row(head: Sequence[Row], reading: ReadOptions) -> int:
    """Return the header's index. Titles and notes above it have fewer cells, or lack the expected names."""
    filled = [_filled(cells) for _, cells in head]
    expected = {name_key(name) for name in reading.expected}
    typical = int(np.median([count for count in filled if count]))
    wide = [at for at, count in enumerate(filled) if count and count > 0.6 * typical]
    if (reading.header_rows or 1) > 1:  # whose top row may leave most of the names to the next
        wide = [at for at, count in enumerate(filled) if at in wide or (count > 1 and at + 1 == wide[0])]
    matches = [_count_names(head[at][1], expected, is_first=at == wide[0]) for at in wide]
    header = wide[matches.index(max(matches))]
    # "Target:,Survived" above a table of three columns is nearly as wide as its header, and has the name too.
    for at, count in zip(wide, matches, strict=True):
        if count == max(matches) > 0 and filled[header] + 1 < typical <= filled[at]:
            header = at
    # The expected names may be in a lower row of the header.
    header = min(at for at in wide if at > header - (reading.header_rows or 1))
    if skipped := [cells for _, cells in head[:header] if _filled(cells)]:
        first = quoted(next(cell for cell in skipped[0] if cell.strip()))
        text = f"Skipped {counted(len(skipped), 'line')} above the header, starting with {first}."
        reading.notify(Notice("skipped_title", text))
    return header


def grid_from_rows(origin: str, rows: Iterable[Row], reading: ReadOptions, form: Format) -> Grid:
    head = first_rows(rows := iter(rows), reading)
    names, _, stop = find_header(origin, head, reading)
    body = _even_rows(
        origin, chain(head[stop:], rows), names, Option("names") if reading.names else "the header"
    )
    chunks: list[list[Any]] = [[] for _ in names]
    lines: list[int] = []
    while batch := list(islice(body, _CELLS_PER_BATCH // len(names) + 1)):
        lines += [line for line, _ in batch]
        for chunk, cells in zip(chunks, zip(*(cells for _, cells in batch), strict=True), strict=True):
            text = pa.array(cells, pa.string())
            chunk.append(pc.if_else(pc.equal(text, ""), None, text))
    columns = [pa.chunked_array(chunk, pa.string()) for chunk in chunks]
    return make_grid(origin, names, columns, np.array(lines, dtype=np.int64), form)


def _even_rows(origin: str, rows: Iterable[Row], names: list[str], named_by: Part) -> Iterator[Row]:
    """Yield rows of the header's width. Only separators at the end of a line may be spare or lacking."""
    width, needed = len(names), max(place for place, name in enumerate(names) if name.strip()) + 1
    blank_lines: list[int] = []  # held back, because those at the end of the file are no rows at all
    for line, cells in rows:
        if not cells:
            blank_lines.append(line)
            continue
        yield from ((blank, [""] * width) for blank in blank_lines)
        blank_lines.clear()
        if len(cells) == width:
            yield line, cells
        elif not _filled(cells[width:]) and (len(cells) >= needed or not _filled(cells)):
            yield line, [*cells[:width], *[""] * (width - len(cells))]
        else:
            raise InputError(
                "uneven_row",
                f"{origin}, line {line}: the row has {counted(len(cells), 'cell')}, but ",
                named_by,
                f" has {needed}. It starts with {quoted(cells[0])}. Mend or remove it; "
                "text that holds the separator needs quotes.",
            )
