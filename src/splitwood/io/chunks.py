"""Cuts files into chunks of rows, each of which can be read by itself, here or on a worker."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from splitwood.io.delimited import find_layout, read_delimited
from splitwood.io.formats import as_utf8, kind_of, read_file, refuse_header_options, with_keys
from splitwood.io.grid import Grid
from splitwood.io.json_lines import read_json_lines
from splitwood.io.parquet import parquet_file, read_parquet
from splitwood.io.quotes import end_of_last_line, end_of_whole_rows, with_doubled_quotes
from splitwood.io.read_options import ReadOptions
from splitwood.notices import InputError, Option, ignore
from splitwood.wording import printable

CHUNK_BYTES = 32 << 20
# A table of more bytes than this is read in chunks, wherever that changes no result.
LARGE_BYTES = 100_000_000
_USUAL_COMPRESSION = 4
_START_BYTES = 1 << 16


@dataclass(frozen=True)
class Chunk:
    """Rows that can be read by themselves. This base class is a whole file."""

    origin: str
    path: str
    size: int  # in bytes; for Parquet, eight a cell

    # Columns that its own rows may lack, and their values: its folders' keys, or JSON Lines' rare ones.
    keys: dict[str, str | None] = field(default_factory=dict, kw_only=True)

    def read(self, reading: ReadOptions) -> Grid:
        return with_keys(self._read(reading), self.keys)

    def _read(self, reading: ReadOptions) -> Grid:
        return replace(read_file(self.path, reading), origin=self.origin)


@dataclass(frozen=True)
class RowGroups(Chunk):
    """Some row groups of a Parquet file."""

    groups: range
    first_row: int

    def _read(self, reading: ReadOptions) -> Grid:
        refuse_header_options(self.origin, reading)
        return read_parquet(self.origin, self.path, self.groups, self.first_row)


@dataclass(frozen=True)
class Lines(Chunk):
    """A range of whole rows in a text file."""

    start: int
    lines_before: int
    separator: str | None  # None for JSON Lines
    header: bytes  # in UTF-8; none for the first chunk, which has its own

    def _read(self, reading: ReadOptions) -> Grid:
        with Path(self.path).open("rb") as file:
            file.seek(self.start)
            text = as_utf8(self.origin, file.read(self.size), reading)
        if self.separator is None:
            refuse_header_options(self.origin, reading)
            return read_json_lines(self.origin, text, self.lines_before + 1)
        reading, skipped = (
            replace(reading, separator=self.separator),
            self.lines_before - _count_lines(self.header),
        )
        return read_delimited(self.origin, self.header + text, reading, skipped)


class TableFile(NamedTuple):
    """What a file's first bytes and metadata say of it."""

    name: str
    kind: str  # as `kind_of` gives it
    size: int  # about its bytes in memory
    row_groups: Sequence[RowGroups] = ()  # a Parquet file's chunks


def inspect_file(name: str) -> TableFile:
    with Path(name).open("rb") as file:
        kind = kind_of(file.read(_START_BYTES))
    if kind == "parquet":
        groups = list(_row_groups(name))
        return TableFile(name, kind, sum(chunk.size for chunk in groups), groups)
    return TableFile(name, kind, Path(name).stat().st_size * (_USUAL_COMPRESSION if kind == "whole" else 1))


def cut_file(file: TableFile, reading: ReadOptions) -> Sequence[Chunk]:
    if file.kind == "parquet" and reading.sheet is None:
        return file.row_groups
    if file.kind in ("text", "json") and file.size > CHUNK_BYTES and reading.sheet is None:
        return _lines(file.name, file.kind == "json", reading)
    return [Chunk(printable(file.name), str(Path(file.name).absolute()), file.size)]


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


def _lines(name: str, is_json: bool, reading: ReadOptions) -> list[Lines]:
    origin, path, size = printable(name), Path(name).absolute(), Path(name).stat().st_size
    with path.open("rb") as file:
        block = file.read(CHUNK_BYTES)
        quiet = replace(reading, notify=ignore)
        start = as_utf8(origin, block[: end_of_last_line(block, len(block))], quiet)
        separator, header = None, b""
        if not is_json:
            separator, header_lines = find_layout(origin, start, reading)
            header = b"".join(start.splitlines(keepends=True)[header_lines])
        chunks, begin, lines_before = list[Lines](), 0, 0
        while block:
            if begin + len(block) >= size:
                end = len(block)
            elif separator is None or reading.quoting == "none":
                end = end_of_last_line(block, len(block))
            else:
                end = end_of_whole_rows(with_doubled_quotes(block, reading.quoting), separator)
            # Blank lines go to the next chunk, since at a file's end they would be no rows.
            if begin + end < size and (filled := len(block[:end].rstrip(b"\r\n"))):
                end = filled + 1 + block.startswith(b"\r\n", filled)
            if end == 0:
                raise InputError(
                    "bad_quotes",
                    f"{origin}, line {lines_before + 1}: the row is over {CHUNK_BYTES >> 20} MB long. Is a "
                    "quote left open? If quotes are ordinary characters in this file, pass ",
                    Option("quoting", "none"),
                    ".",
                )
            chunks.append(Lines(origin, str(path), end, begin, lines_before, separator, header * (begin > 0)))
            begin, lines_before = begin + end, lines_before + _count_lines(block[:end])
            file.seek(begin)
            block = file.read(CHUNK_BYTES)
    keys = dict.fromkeys(name for chunk in chunks if is_json for name in chunk.read(reading).names)
    return [replace(chunk, keys=keys) for chunk in chunks]
