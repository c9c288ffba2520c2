"""Opens a table by its content, whatever its name."""

import codecs
import gzip
import io
import re
import sys
import zlib
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from splitwood.io import arff
from splitwood.io.delimited import read_delimited
from splitwood.io.grid import Grid, joined
from splitwood.io.json_lines import read_json_lines
from splitwood.io.parquet import read_parquet
from splitwood.io.paths import STANDARD_INPUT, find_files, folder_keys
from splitwood.io.raw_bytes import check_utf8, matches
from splitwood.io.read_options import MOST_UNPACKED_BYTES, ReadOptions
from splitwood.io.workbooks import read_workbook
from splitwood.model.file import MAGIC
from splitwood.notices import InputError, Notice, Option
from splitwood.wording import printable

_UNICODE = ["utf-8", "utf-8-sig", "utf-16"]
# UTF-8 that Western text in Windows-1252 doesn't spell by chance: é, € or two letters of another script.
_UTF8_SIGNS = r"\xc3[\x80-\xbf]|\xe2[\x80-\xbf]{2}|([\xc4-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}){2}"
_BLOCK = 1 << 16
_ADVICE = "If it is text, name its encoding with ", Option("encoding"), "."
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = re.compile(rb'\s*+\[?\s*+\{\s*["}]')
_BINARY = re.compile(rb"[\x00-\x08\x0e-\x19]")


def read_grid(path: str, reading: ReadOptions) -> Grid:
    return joined(
        printable(path),
        [with_keys(read_file(name, reading), folder_keys(name, path)) for name in find_files(path)],
    )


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


def _is_parquet(content: bytes) -> bool:
    """Return whether a file starts as Parquet does. A CSV file may start with PAR1 too, but has no NUL."""
    return content.startswith(b"PAR1") and content.find(b"\0", 0, _BLOCK) >= 0


def kind_of(start: bytes) -> str:
    """Return "parquet", "json", "text", or "whole" for a file that can't be cut, given its start."""
    if _is_parquet(start):
        return "parquet"
    if start.startswith((b"\x1f\x8b", MAGIC, *_WORKBOOKS)) or b"\0" in start:
        return "whole"
    if arff.START.match(start.removeprefix(codecs.BOM_UTF8)):
        return "whole"
    return "json" if _JSON.match(start.removeprefix(codecs.BOM_UTF8)) else "text"


def read_file(path: str, reading: ReadOptions) -> Grid:
    origin = "Standard input" if path == STANDARD_INPUT else printable(path)
    content = sys.stdin.buffer.read() if path == STANDARD_INPUT else Path(path).read_bytes()
    if content.startswith(b"\x1f\x8b"):
        content = _gunzip(origin, content)
    if content.startswith(MAGIC):
        raise ValueError(f"{origin} is a Splitwood model, not a table.")
    if content.startswith(_WORKBOOKS):
        return read_workbook(origin, content, reading)
    refuse_sheet(origin, reading)
    if _is_parquet(content):
        refuse_header_options(origin, reading)
        return read_parquet(origin, pa.BufferReader(content))
    text = as_utf8(origin, content, reading)
    if not (_JSON.match(text) or arff.START.match(text)):
        return read_delimited(origin, text, reading)
    refuse_header_options(origin, reading)
    return read_json_lines(origin, text) if _JSON.match(text) else arff.read_arff(origin, text)


def refuse_header_options(origin: str, reading: ReadOptions) -> None:
    if reading.names or reading.header_rows:
        options = Option("names"), " and ", Option("header_rows")
        raise InputError("bad_option", f"{origin} names its own columns, so ", options, " don't apply.")


def refuse_sheet(origin: str, reading: ReadOptions) -> None:
    if reading.sheet is not None:
        raise InputError("bad_option", Option("sheet"), f" is for workbooks, and {origin} isn't one.")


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


def as_utf8(origin: str, content: bytes, reading: ReadOptions) -> bytes:
    """Return the content in UTF-8, without a byte-order mark."""
    encoding = reading.encoding or _detect_encoding(origin, content, reading)
    try:
        if encoding in ("ascii", "utf-8"):
            check_utf8(text := content)
        else:
            text = content.decode(encoding).encode()
    except (UnicodeError, LookupError, pa.ArrowInvalid):
        raise InputError(
            "bad_encoding", f"{origin} is not text in {encoding} throughout. ", _ADVICE
        ) from None
    if len(_BINARY.findall(text[:4096])) > len(text[:4096]) / 10:
        raise InputError("bad_encoding", f"{origin} is not a table that can be read. ", _ADVICE)
    return text.removeprefix(codecs.BOM_UTF8)


def _detect_encoding(origin: str, content: bytes, reading: ReadOptions) -> str:
    # Plain ASCII says nothing of the encoding, so the detector gets what follows it.
    starts = range(0, len(content), _BLOCK)
    if (start := next((at for at in starts if not content[at : at + _BLOCK].isascii()), None)) is None:
        return "ascii"
    import chardet

    # Only Unicode can be told for sure. Without the line ends, a last byte passes for half a character.
    sample = content[start : start + 16 * _BLOCK] + b"\n\n"
    found = chardet.detect(sample, include_encodings=_UNICODE, no_match_encoding=None)["encoding"]
    if found is None and reading.usual_encoding is None and matches(_UTF8_SIGNS, content):
        raise InputError(
            "bad_encoding",
            f"{origin} is partly UTF-8 and partly not, as when files are joined, so either reading would "
            "garble some of it. Save it in one encoding, or name its encoding with ",
            Option("encoding"),
            ".",
        )
    if found is None:
        name = f"{reading.usual_encoding}, as in training" if reading.usual_encoding else "Windows-1252"
        text = f"{origin} isn't UTF-8, so it is read as {name}. "
        reading.notify(Notice("encoding", text, Option("encoding"), " overrides this."))
    return found or reading.usual_encoding or "cp1252"
