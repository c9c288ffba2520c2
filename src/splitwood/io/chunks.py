"""Cuts files into chunks of rows, each of which can be read by itself, here or on a worker."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from splitwood import progress
from splitwood.io.delimited import find_layout, read_delimited
from splitwood.io.formats import as_utf8, kind_of, read_file, read_grid, refuse_header_options, with_keys
from splitwood.io.grid import Grid
from splitwood.io.json_lines import read_json_lines
from splitwood.io.parquet import parquet_file, read_parquet
from splitwood.io.paths import STANDARD_INPUT, find_files, folder_keys
from splitwood.io.quotes import end_of_last_line, end_of_whole_rows, with_doubled_quotes
from splitwood.io.read_options import ReadOptions
from splitwood.wording import printable

CHUNK_BYTES = 32 << 20
# A table of more bytes than this is read in chunks, wherever that changes no result.
LARGE_BYTES = 100_000_000
_USUAL_PACKING = 4
_START_BYTES = 1 << 16


@dataclass(frozen=True)
class Chunk:
    """A whole file."""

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
    groups: range
    first_row: int

    def _read(self, reading: ReadOptions) -> Grid:
        refuse_header_options(self.origin, reading)
        return read_parquet(self.origin, self.path, self.groups, self.first_row)


@dataclass(frozen=True)
class Lines(Chunk):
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


def table_size(path: str) -> int:
    """About its bytes in memory; 0 for one that can be read only once."""
    names = find_files(path)
    if path == STANDARD_INPUT or not all(Path(name).is_file() for name in names):
        return 0
    return sum(map(_size, names))


def cut_into_chunks(path: str, reading: ReadOptions) -> list[Chunk]:
    chunks: list[Chunk] = []
    for name in find_files(path):
        kind, keys = _kind(name), folder_keys(name, path)
        own: Iterable[Chunk] = [Chunk(printable(name), str(Path(name).absolute()), _size(name))]
        if kind == "parquet" and reading.sheet is None:
            own = _row_groups(name)
        elif kind in ("text", "json") and _size(name) > CHUNK_BYTES and reading.sheet is None:
            own = _lines(name, kind == "json", reading)
        chunks += [replace(chunk, keys=chunk.keys | keys) for chunk in own]
    return chunks


def _size(name: str) -> int:
    if (kind := _kind(name)) == "parquet":
        return sum(chunk.size for chunk in _row_groups(name))
    return Path(name).stat().st_size * (_USUAL_PACKING if kind == "whole" else 1)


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


def _lines(name: str, is_json: bool, reading: ReadOptions) -> list[Lines]:
    origin, path, size = printable(name), Path(name).absolute(), Path(name).stat().st_size
    with path.open("rb") as file:
        block = file.read(CHUNK_BYTES)
        quiet = replace(reading, remark=ReadOptions.remark)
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
                raise ValueError(
                    f"{origin}, line {lines_before + 1}: the row is over {CHUNK_BYTES >> 20} MB long. Is a "
                    f"quote left open? If quotes are ordinary characters in this file, pass --quoting none."
                )
            chunks.append(Lines(origin, str(path), end, begin, lines_before, separator, header * (begin > 0)))
            begin, lines_before = begin + end, lines_before + _count_lines(block[:end])
            file.seek(begin)
            block = file.read(CHUNK_BYTES)
    keys = dict.fromkeys(name for chunk in chunks if is_json for name in chunk.read(reading).names)
    return [replace(chunk, keys=keys) for chunk in chunks]


def is_large(path: str) -> bool:
    """And can be cut."""
    return table_size(path) > LARGE_BYTES and (
        len(names := find_files(path)) > 1 or _kind(names[0]) != "whole"
    )


def read_grids(path: str, reading: ReadOptions) -> Iterator[tuple[Grid, ReadOptions]]:
    """A small table whole, and a large one by chunks. Each comes with the reading to go on with."""
    if not is_large(path):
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
