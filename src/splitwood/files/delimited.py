"""CSV, TSV and their kin."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from splitwood.files import formulas
from splitwood.files.grid import (
    HEADER_SEARCH_ROWS,
    Grid,
    Row,
    check_width,
    find_header,
    grid_from_rows,
    long_cell_fault,
    make_grid,
    without_empty_rows,
)
from splitwood.files.reading import LONGEST_CELL, Reading

_SEPARATORS = [",", ";", "\t", "|"]
_SAMPLE_BYTES, _SAMPLE_LINES = 20_000, 50
_DECLARED_SEPARATOR = re.compile(rb'"?sep=([^\r\n"])"?[\r\n]')
_LINE_END = re.compile(rb"\r\n|\r|\n")


def find_layout(origin: str, text: bytes, reading: Reading) -> tuple[str, slice]:
    """From a file's start: its separator, and which lines hold its header."""
    separator, is_declared = _find_separator(text, reading)
    head = list(islice(_rows(origin, text, separator, is_declared), HEADER_SEARCH_ROWS))
    at = find_header(origin, head, replace(reading, remark=lambda text: None))
    return separator, slice(head[at][0] - 1, head[at + 1][0] - 1 if at + 1 < len(head) else None)


def _find_separator(text: bytes, reading: Reading) -> tuple[str, bool]:
    """And whether the first line declares one."""
    declared = _DECLARED_SEPARATOR.match(text)
    return reading.separator or (declared[1].decode() if declared else _sniff(text)), bool(declared)


def read_delimited(origin: str, text: bytes, reading: Reading, skipped: int = 0) -> Grid:
    """`text` is UTF-8. If it is a header and a later part of the file, so many lines were `skipped`."""
    separator, is_declared = _find_separator(text, reading)
    rows = partial(_rows, origin, text, separator, is_declared, skipped)
    grid = _read_regular(origin, text, separator, list(islice(rows(), HEADER_SEARCH_ROWS)), reading, skipped)
    grid = grid or grid_from_rows(origin, rows(), reading)
    if b"'" in text and re.search(formulas.PROTECTED, text):
        names = formulas.restore(pa.array(grid.names)).to_pylist()
        grid = replace(grid, names=names, columns=[formulas.restore(column) for column in grid.columns])
    return replace(grid, separator=separator)


def _sniff(text: bytes) -> str:
    from clevercsv import Detector

    lines = [line for line in _LINE_END.split(text[:_SAMPLE_BYTES]) if line.strip()]
    if len(text) > _SAMPLE_BYTES and len(lines) > 1:
        lines.pop()  # cut short
    sample = b"\n".join(lines[:_SAMPLE_LINES]).decode(errors="ignore").replace("\0", "")
    dialect = Detector().detect(sample, _SEPARATORS) if sample else None
    return dialect.delimiter if dialect and dialect.delimiter else ","


def _rows(origin: str, text: bytes, separator: str, skip_first: bool, skipped: int = 0) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    lines = io.TextIOWrapper(io.BytesIO(text), "utf-8", newline="")
    # Only after a quoted cell is `skipinitialspace` needed; otherwise it would hide a spelling to remember.
    spaced = f'{separator} "'.encode() in text[: 50 * _SAMPLE_BYTES]
    padded = re.compile(rf'" +(?={re.escape(separator)}|\r?$)')
    source = (padded.sub('"', line) for line in lines) if spaced else lines
    reader = csv.reader(source, delimiter=separator, skipinitialspace=spaced, strict=True)
    line = 1 + skipped
    try:
        for cells in reader:
            if line > skip_first:
                check_width(origin, len(cells))
                yield line, cells
            line = reader.line_num + 1 + skipped
    except csv.Error as error:
        fault = (
            "a quote that opens a cell isn't closed at the cell's end. "
            "A quote within a cell is written twice."
        )
        if "field limit" in str(error):
            fault = f"{long_cell_fault('a cell')} Is a quote left open?"
        raise ValueError(f"{origin}, line {line}: {fault}") from None


def _read_regular(
    origin: str, text: bytes, separator: str, head: list[Row], reading: Reading, skipped: int
) -> Grid | None:
    """The grid at Arrow's speed, if every line below the header is one full row. Else None."""
    if len(head) < HEADER_SEARCH_ROWS or not separator.isascii() or not any(cells for _, cells in head):
        return None
    remarks: list[str] = []
    at = find_header(origin, head, replace(reading, remark=remarks.append))
    if at + 1 == len(head) or len(head[at][1]) == 1:
        return None
    header, first_line = head[at][1], head[at + 1][0]
    begin, end = next(islice(_LINE_END.finditer(text), first_line - skipped - 2, None)).end(), len(text)
    while end > begin and text[end - 1] in b"\r\n":
        end -= 1
    has_quotes = text.find(b'"', begin) >= 0
    if has_quotes and (text.count(b'"', begin) % 2 or f'{separator} "'.encode() in text):
        return None
    keys = [str(place) for place in range(len(header))]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(memoryview(text)[begin:end]),
            pyarrow.csv.ReadOptions(column_names=keys, block_size=max(1 << 21, 4000 * len(keys))),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    # Arrow forgives an unclosed quote by swallowing lines.
    if has_quotes and len(table) != text.count(b"\n", begin, end) + 1:
        return None
    for remark in remarks:
        reading.remark(remark)
    return without_empty_rows(
        make_grid(origin, header, table.columns, first_line + np.arange(len(table)), "line"), reading
    )
