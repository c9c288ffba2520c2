"""Reads CSV, TSV and other delimited text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from splitwood.arrays import Integers, Mask
from splitwood.data.notation import holds
from splitwood.io import formulas, quotes
from splitwood.io.grid import Grid, check_width, long_cell_fault, make_grid
from splitwood.io.header import HEADER_SEARCH_ROWS, Row, find_header, first_rows, grid_from_rows
from splitwood.io.read_options import LONGEST_CELL, ReadOptions, name_key
from splitwood.io.table_checks import checked_rows
from splitwood.notices import InputError, Notice, Option, ignore

# Where several fit, the first wins: cells hold commas and bars far more often than tabs or semicolons.
_SEPARATORS = ["\t", ";", ",", "|"]
_SAMPLE_BYTES = 1_000_000
_DECLARED_SEPARATOR = re.compile(rb'"?sep=([^\r\n"])"?[\r\n]')
_LINE_END = re.compile(rb"\r\n|\r|\n")


def find_layout(origin: str, text: bytes, reading: ReadOptions) -> tuple[str, slice]:
    """Return a file's separator and which lines hold its header, given its start."""
    separator = _find_separator(text := quotes.with_doubled_quotes(text, reading.quoting), reading)
    head = first_rows(_rows(origin, text, separator, reading), reading)
    _, start, stop = find_header(origin, head, replace(reading, notify=ignore))
    return separator, slice(head[start][0] - 1, head[stop][0] - 1 if stop < len(head) else None)


def read_delimited(origin: str, text: bytes, reading: ReadOptions, skipped: int = 0) -> Grid:
    """Read UTF-8 text. If it is a header and a later chunk, `skipped` counts the lines between them."""
    text = quotes.with_doubled_quotes(text, reading.quoting)
    separator, has_quotes = _find_separator(text, reading), reading.quoting != "none" and b'"' in text
    tagged = quotes.with_quoted_words_tagged(text, separator) if has_quotes else None
    rows = partial(_rows, origin, text := tagged or text, separator, reading, skipped)
    grid = _read_regular(origin, text, separator, first_rows(rows(), reading), reading, skipped)
    grid = replace(grid or grid_from_rows(origin, rows(), reading, "text"), separator=separator)
    if has_quotes and reading.quoting is None:
        quotes.refuse_swallowed_rows(grid, separator)
    if has_quotes:
        names = [name for name in grid.names if name not in grid.unnamed]
        grid = replace(
            grid, has_tags=bool(tagged), quotes_text=quotes.quotes_all_text(text[:_SAMPLE_BYTES], names)
        )
    if b"'" in text and re.search(formulas.PROTECTED, text):
        names = formulas.restore(pa.array(grid.names)).to_pylist()
        grid = replace(grid, names=names, columns=[formulas.restore(column) for column in grid.columns])

    def are_blank(lines: Integers) -> Mask:
        contents = text.splitlines()
        return np.array([not contents[line - 1 - skipped].strip(b" ") for line in lines.tolist()])

    return checked_rows(grid, reading, are_blank, is_start=not skipped)


def _find_separator(text: bytes, reading: ReadOptions) -> str:
    """Return the separator that finds the expected names, and gives the most rows the header's width."""
    if reading.separator:
        return reading.separator
    if declared := _DECLARED_SEPARATOR.match(text):
        return declared[1].decode()
    lines = [line.decode(errors="ignore") for line in text[:_SAMPLE_BYTES].splitlines()[:HEADER_SEARCH_ROWS]]
    expected = {name_key(name) for name in reading.expected} - {""}

    def fit_of(separator: str) -> tuple[int, int, bool]:
        """Return how many names it finds, how many rows get the header's width, and if it wins a tie."""
        # Line by line, so that one stray quote spoils no other.
        rows = [next(_reader([line], separator, reading, True, False)) for line in lines if line.strip()]
        names = [len(expected.intersection(map(name_key, cells))) for cells in rows]
        widths = Counter(map(len, rows))
        if reading.names:
            return 0, widths[len(reading.names)], separator == ","
        if not any(names):
            commonest = max((count for width, count in widths.items() if width > 1), default=0)
            return 0, commonest, commonest == 0 and separator == ","
        width = len(rows[names.index(max(names))])
        return max(names), widths[width], width > 1 or separator == ","

    return max(_SEPARATORS, key=fit_of)


def _reader(lines: Any, separator: str, reading: ReadOptions, is_spaced: bool, is_strict: bool) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    quoting: Any = csv.QUOTE_NONE if reading.quoting == "none" else csv.QUOTE_MINIMAL
    return csv.reader(
        lines, delimiter=separator, quoting=quoting, skipinitialspace=is_spaced, strict=is_strict
    )


def _rows(origin: str, text: bytes, separator: str, reading: ReadOptions, skipped: int = 0) -> Iterator[Row]:
    lines = io.TextIOWrapper(io.BytesIO(text), "utf-8", newline="")
    # Only after a quoted cell is `skipinitialspace` needed; otherwise it would hide a spelling to remember.
    spaced = reading.quoting != "none" and f'{separator} "'.encode() in text[:_SAMPLE_BYTES]
    padded = re.compile(rf'" +(?={re.escape(separator)}|\r?$)')
    reader = _reader(
        (padded.sub('"', line) for line in lines) if spaced else lines, separator, reading, spaced, True
    )
    line, declaring_lines = 1 + skipped, int(bool(_DECLARED_SEPARATOR.match(text)))
    try:
        for cells in reader:
            if line > declaring_lines:
                check_width(origin, len(cells))
                yield line, cells
            line = reader.line_num + 1 + skipped
    except csv.Error as error:
        fault = "a quote that opens a cell isn't closed at the cell's end."
        if "field limit" in str(error):
            fault = f"{long_cell_fault('a cell')} Is a quote left open?"
        raise InputError(
            "bad_quotes",
            f"{origin}, line {line}: {fault} A quote within a cell is written twice. If a backslash comes "
            "before it, as in Spark, pass ",
            (Option("quoting", "backslash"), "; if quotes are plain text, ", Option("quoting", "none"), "."),
        ) from None


def _read_regular(
    origin: str, text: bytes, separator: str, head: list[Row], reading: ReadOptions, skipped: int
) -> Grid | None:
    """Parse the grid with Arrow, or return None unless each row is full and its quotes are sound."""
    if len(head) < HEADER_SEARCH_ROWS or not separator.isascii():
        return None
    notices: list[Notice] = []
    names, _, stop = find_header(origin, head, replace(reading, notify=notices.append))
    if stop == len(head) or len(names) == 1:
        return None
    first_line, end = head[stop][0], len(text)
    begin = max(
        (found.end() for found in islice(_LINE_END.finditer(text), first_line - skipped - 1)), default=0
    )
    while end > begin and text[end - 1] in b"\r\n":
        end -= 1
    body, has_quotes = memoryview(text)[begin:end], reading.quoting != "none" and text.find(b'"', begin) >= 0
    with ThreadPoolExecutor(1) as pool:
        is_sound = pool.submit(lambda: not has_quotes or quotes.is_well_quoted(body, separator))
        table = _parse(body, separator, len(names), has_quotes)
    if table is None or not is_sound.result():
        return None
    lines = first_line + np.arange(len(table))
    if has_quotes and (extra_lines := text.count(b"\n", begin, end) + 1 - len(table)):
        within = _line_ends_within(table)
        if within.sum() != extra_lines:  # lines that end in a carriage return alone
            return None
        lines += within.cumsum() - within
    for notice in notices:
        reading.notify(notice)
    return make_grid(origin, names, table.columns, lines, "text")


def _parse(body: memoryview, separator: str, width: int, has_quotes: bool) -> Any:
    keys = [str(place) for place in range(width)]
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=keys, block_size=max(1 << 21, 4000 * width)),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                quote_char='"' if has_quotes else False,
                newlines_in_values=has_quotes,
                ignore_empty_lines=False,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None


def _line_ends_within(table: Any) -> Integers:
    """Return how many line ends each row's cells hold."""
    counts = np.zeros(len(table), np.int64)
    for cells in table.columns:
        if holds(cells, "\n"):
            counts += pc.count_substring(cells, "\n").fill_null(0).to_numpy()
    return counts
