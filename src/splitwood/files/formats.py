"""Opens a table by its content, whatever its name."""

import codecs
import glob
import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from charset_normalizer import from_bytes

from splitwood.files.delimited import read_delimited
from splitwood.files.grid import Grid, check_width, joined, make_grid
from splitwood.files.oddities import refuse_oddities
from splitwood.files.reading import MOST_UNPACKED_BYTES, Reading
from splitwood.files.records import read_json_lines, read_workbook
from splitwood.model.file import MAGIC
from splitwood.table.source import cells_of
from splitwood.wording import printable

STANDARD_INPUT = "-"
# Left free, the detector garbles Western text with rarer code pages.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_BLOCK = 1 << 16
_ADVICE = "If it is text, name its encoding with --encoding."
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = re.compile(rb'\s*\[?\s*\{\s*["}]')
_BINARY = re.compile(rb"[\x00-\x08\x0e-\x19]")


def find_files(path: str) -> list[str]:
    """The file, or those that a pattern such as parts/*.csv matches, with part-2 before part-10."""
    if path == STANDARD_INPUT or Path(path).exists() or not re.search(r"[*?[]", path):
        return [path]
    found = [name for name in glob.glob(os.path.expanduser(path), recursive=True) if Path(name).is_file()]  # noqa: PTH111, PTH207
    if not found:
        raise ValueError(f"No file matches {printable(path)}.")
    return sorted(found, key=lambda name: (re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name), name))


def read_grid(path: str, reading: Reading) -> Grid:
    return joined(
        printable(path),
        [with_keys(read_file(name, reading), folder_keys(name, path)) for name in find_files(path)],
    )


def folder_keys(name: str, pattern: str) -> dict[str, str | None]:
    """The columns that a partitioned table keeps in its folders' names, such as year=2024."""
    if name == pattern:
        return {}
    pairs = (map(unquote, folder.split("=", 1)) for folder in Path(name).parts[:-1] if "=" in folder[1:])
    return {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs}


def with_keys(grid: Grid, keys: dict[str, str | None]) -> Grid:
    added = {
        key: pa.repeat(pa.scalar(value, pa.string()), grid.rows)
        for key, value in keys.items()
        if key not in grid.names
    }
    return (
        replace(grid, names=[*grid.names, *added], columns=[*grid.columns, *added.values()])
        if added
        else grid
    )


def kind_of(start: bytes) -> str:
    """From a file's first bytes: "parquet", "packed" for what can only be read whole, "json" or "text"."""
    if start.startswith(b"PAR1") and b"\0" in start:
        return "parquet"
    if start.startswith((b"\x1f\x8b", MAGIC, *_WORKBOOKS)) or b"\0" in start:
        return "packed"
    return "json" if _JSON.match(start.removeprefix(codecs.BOM_UTF8)) else "text"


def read_file(path: str, reading: Reading) -> Grid:
    origin = "Standard input" if path == STANDARD_INPUT else printable(path)
    content = sys.stdin.buffer.read() if path == STANDARD_INPUT else Path(path).read_bytes()
    if content.startswith(b"\x1f\x8b"):
        content = _gunzip(origin, content)
    if content.startswith(MAGIC):
        raise ValueError(f"{origin} is a Splitwood model, not a table.")
    if content.startswith(_WORKBOOKS):
        return refuse_oddities(read_workbook(origin, content, reading), reading)
    if reading.sheet is not None:
        raise ValueError(f"--sheet is for workbooks, and {origin} isn't one.")
    if kind_of(content) == "parquet":
        with parquet_file(origin, pa.BufferReader(content)) as file:
            table = file.read()
        return parquet_grid(origin, table)
    blocks = (content[start : start + _BLOCK] for start in range(0, len(content), _BLOCK))
    text = as_utf8(origin, content, find_encoding(origin, blocks, reading), reading)
    if _JSON.match(text):
        return read_json_lines(origin, text)
    return refuse_oddities(read_delimited(origin, text, reading), reading)


def _gunzip(origin: str, content: bytes) -> bytes:
    unpacked = io.BytesIO()
    try:
        with gzip.open(io.BytesIO(content)) as stream:
            while unpacked.write(stream.read(1 << 24)):
                if unpacked.tell() > MOST_UNPACKED_BYTES:
                    raise ValueError(
                        f"{origin} unpacks to more than the limit of {MOST_UNPACKED_BYTES >> 30} GiB. "
                        f"Unpack it, and it is read in chunks."
                    )
    except (OSError, EOFError, zlib.error) as error:
        raise ValueError(f"{origin} is a damaged gzip file: {error}") from None
    return unpacked.getvalue()


def find_encoding(origin: str, blocks: Iterable[bytes], reading: Reading) -> str:
    if reading.encoding:
        return reading.encoding
    # Plain ASCII says nothing of the encoding, and is most of a large file.
    evidence = b"".join(block for at, block in enumerate(blocks) if at == 0 or not block.isascii())
    # No threshold: a table of codes and symbols is "chaotic" in any encoding.
    if (found := from_bytes(evidence, cp_isolation=_ENCODINGS, threshold=np.inf).best()) is None:
        raise ValueError(f"{origin} is not text in UTF-8, UTF-16 or Windows-1252. {_ADVICE}")
    if found.encoding == "cp1252":
        reading.remark(f"{origin} isn't UTF-8, so it is read as Windows-1252. --encoding overrides this.")
    return found.encoding


def as_utf8(origin: str, content: bytes, encoding: str, reading: Reading) -> bytes:
    try:
        text = (
            content
            if encoding in ("utf_8", "ascii") and not reading.encoding
            else content.decode(encoding).encode()
        )
    except (UnicodeError, LookupError) as error:
        raise ValueError(f"{origin} is not text in {encoding}: {error}") from None
    if len(_BINARY.findall(text[:4096])) > len(text[:4096]) / 10:
        raise ValueError(f"{origin} is not a table that can be read. {_ADVICE}")
    return text.removeprefix(codecs.BOM_UTF8)


@contextmanager
def parquet_file(origin: str, source: Any) -> Iterator[Any]:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(source) as file:
            check_width(origin, file.metadata.num_columns)
            yield file
    except (pa.ArrowException, OSError) as error:
        if isinstance(error, MemoryError | FileNotFoundError):
            raise
        raise ValueError(f"{origin} is a damaged Parquet file: {error}") from None


def parquet_grid(origin: str, table: Any, first_row: int = 1) -> Grid:
    columns = [cells_of(column) for column in table.columns]
    return make_grid(origin, table.column_names, columns, first_row + np.arange(len(table)), "row")
