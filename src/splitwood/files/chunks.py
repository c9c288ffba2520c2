"""Cuts files into chunks of rows, each of which can be read by itself, here or on a worker."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from splitwood import progress
from splitwood.files.delimited import find_layout, read_delimited
from splitwood.files.formats import (
    STANDARD_INPUT,
    as_utf8,
    find_encoding,
    find_files,
    kind_of,
    parquet_file,
    parquet_grid,
    read_file,
    read_grid,
)
from splitwood.files.grid import Grid
from splitwood.files.oddities import refuse_oddities
from splitwood.files.reading import Reading
from splitwood.files.records import read_json_lines
from splitwood.wording import printable

CHUNK_BYTES = 32 << 20
# A table of more bytes than this is read in chunks, wherever that changes no result.
LARGE_BYTES = 100_000_000
_START_BYTES, _MOST_EVIDENCE_BYTES = 1 << 16, 1 << 20


@dataclass(frozen=True)
class Chunk:
    """A whole file."""

    origin: str
    path: str
    size: int  # in bytes; for Parquet, eight a cell

    def read(self, reading: Reading) -> Grid:
        return replace(read_file(self.path, reading), origin=self.origin)


@dataclass(frozen=True)
class RowGroups(Chunk):
    groups: range
    first_row: int

    def read(self, reading: Reading) -> Grid:
        with parquet_file(self.origin, self.path) as file:
            table = file.read_row_groups(self.groups)
        return parquet_grid(self.origin, table, self.first_row)


@dataclass(frozen=True)
class Lines(Chunk):
    start: int
    lines_before: int
    encoding: str
    separator: str | None  # None for JSON Lines
    header: bytes  # in UTF-8; none for the first chunk, which has its own
    keys: tuple[str, ...] = ()  # of JSON Lines, of which a chunk may lack a rare one

    def read(self, reading: Reading) -> Grid:
        with Path(self.path).open("rb") as file:
            file.seek(self.start)
            text = as_utf8(self.origin, file.read(self.size), self.encoding, reading)
        if self.separator is None:
            grid = read_json_lines(self.origin, text, self.lines_before + 1)
            absent = [key for key in self.keys if key not in grid.names]
            nulls = [pa.nulls(grid.rows, pa.string())] * len(absent)
            return replace(grid, names=grid.names + absent, columns=grid.columns + nulls)
        reading, skipped = (
            replace(reading, separator=self.separator),
            self.lines_before - _count_lines(self.header),
        )
        return refuse_oddities(read_delimited(self.origin, self.header + text, reading, skipped), reading)


def table_size(path: str) -> int:
    """About its bytes in memory; 0 for one that can be read only once."""
    names = find_files(path)
    if path == STANDARD_INPUT or not all(Path(name).is_file() for name in names):
        return 0
    return sum(
        sum(chunk.size for chunk in _row_groups(name))
        if _kind(name) == "parquet"
        else Path(name).stat().st_size
        for name in names
    )


def cut_into_chunks(path: str, reading: Reading) -> list[Chunk]:
    chunks: list[Chunk] = []
    for name in find_files(path):
        kind, size = _kind(name), Path(name).stat().st_size
        if kind == "parquet" and reading.sheet is None:
            chunks += _row_groups(name)
        elif kind == "packed" or size <= CHUNK_BYTES or reading.sheet is not None:
            chunks.append(Chunk(printable(name), str(Path(name).absolute()), size))
        else:
            chunks += _lines(name, kind == "json", reading)
    return chunks


def _kind(name: str) -> str:
    with Path(name).open("rb") as file:
        return kind_of(file.read(_START_BYTES))


def _row_groups(name: str) -> Iterator[RowGroups]:
    origin = printable(name)
    with parquet_file(origin, name) as file:
        facts = file.metadata
    first = rows_before = rows = 0
    for group in range(facts.num_row_groups):
        rows += facts.row_group(group).num_rows
        if (size := 8 * rows * facts.num_columns) >= CHUNK_BYTES or group + 1 == facts.num_row_groups:
            yield RowGroups(
                origin, str(Path(name).absolute()), size, range(first, group + 1), rows_before + 1
            )
            first, rows_before, rows = group + 1, rows_before + rows, 0


def _count_lines(text: bytes) -> int:
    return text.count(b"\n") + (text.count(b"\r") - text.count(b"\r\n") if b"\r" in text else 0)


def _end_of_whole_rows(block: bytes, separator: str | None) -> int:
    """A quoted cell may hold line ends, and a quote within a plain cell opens nothing."""
    if separator is None or b'"' not in block:
        return block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1
    mark = re.escape(separator.encode()[-1:])
    opening = rb"(?:^|(?<=[%b\r\n])|(?<=%b )|(?<=\xef\xbb\xbf))" % (mark, mark)
    row = rb'(?:[^"\r\n]++|%b"(?:[^"]++|"")*+"|(?!%b)")*+(?:\r?\n|\r(?!\Z))' % (opening, opening)
    found = re.match(rb"(?:%b)*+" % row, block)
    return found.end() if found else 0


def _lines(name: str, is_json: bool, reading: Reading) -> list[Lines]:
    origin, path, size = printable(name), Path(name).absolute(), Path(name).stat().st_size
    with path.open("rb") as file:
        encoding = find_encoding(origin, _evidence(file), reading)
        file.seek(0)
        block = file.read(CHUNK_BYTES)
        start = as_utf8(origin, block[: _end_of_whole_rows(block, None)], encoding, reading)
        separator, header, keys = None, b"", tuple[str, ...]()
        if is_json:
            keys = tuple(read_json_lines(origin, start).names)
        else:
            separator, header_lines = find_layout(origin, start, reading)
            header = b"".join(start.splitlines(keepends=True)[header_lines])
        chunks, begin, lines_before = list[Lines](), 0, 0
        while block:
            end = len(block) if begin + len(block) >= size else _end_of_whole_rows(block, separator)
            if end == 0:
                raise ValueError(
                    f"{origin}, line {lines_before + 1}: the row is over {CHUNK_BYTES >> 20} MB long. Is a "
                    f"quote left open?"
                )
            chunks.append(
                Lines(
                    origin,
                    str(path),
                    end,
                    begin,
                    lines_before,
                    encoding,
                    separator,
                    header * (begin > 0),
                    keys,
                )
            )
            begin, lines_before = begin + end, lines_before + _count_lines(block[:end])
            file.seek(begin)
            block = file.read(CHUNK_BYTES)
    return chunks


def _evidence(file: BinaryIO) -> Iterator[bytes]:
    """Blocks of whole characters, until enough have been more than ASCII."""
    size = 0
    while size < _MOST_EVIDENCE_BYTES and (block := file.read(_START_BYTES)):
        while not block[-1:].isascii() and len(block) < 2 * _START_BYTES and (byte := file.read(1)):
            block += byte
        size += len(block) * (not block.isascii())
        yield block


def read_grids(path: str, reading: Reading) -> Iterator[tuple[Grid, Reading]]:
    """A small table whole, and a large one by chunks. Each comes with the reading to go on with."""
    if table_size(path) <= LARGE_BYTES:
        yield read_grid(path, reading), reading
        return
    chunks, told = cut_into_chunks(path, reading), set[str]()

    def remark_once(text: str) -> None:
        # The same remark on the same column, whatever its counts and examples.
        if (subject := re.sub(r"(^[^']*'[^']*'.{8}|^[^'\d]*).*", r"\1", text)) not in told:
            told.add(subject)
            reading.remark(f"{text} (This is of one part of the table, and isn't repeated for others.)")

    own = replace(reading, remark=remark_once)
    for done, chunk in enumerate(chunks, 1):
        yield chunk.read(own), own
        progress.report(done / len(chunks))
