"""Opens a table by its content, whatever its name."""

import codecs
import gzip
import io
import re
import sys
import zlib
from pathlib import Path

import numpy as np
import pyarrow as pa
from charset_normalizer import from_bytes

from splitwood.files.delimited import read_delimited
from splitwood.files.grid import Grid, check_width, make_grid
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
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = re.compile(rb'\s*\[?\s*\{\s*["}]')
_BINARY = re.compile(rb"[\x00-\x08\x0e-\x19]")


def read_grid(path: str, reading: Reading) -> Grid:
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
    if content.startswith(b"PAR1") and b"\0" in content:
        return _read_parquet(origin, content)
    text = _as_utf8(origin, content, reading)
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
                        f"{origin} unpacks to more than the limit of {MOST_UNPACKED_BYTES >> 30} GiB."
                    )
    except (OSError, EOFError, zlib.error) as error:
        raise ValueError(f"{origin} is a damaged gzip file: {error}") from None
    return unpacked.getvalue()


def _as_utf8(origin: str, content: bytes, reading: Reading) -> bytes:
    encoding = reading.encoding or _detect_encoding(content)
    advice = "If it is text, name its encoding with --encoding."
    if encoding is None:
        raise ValueError(f"{origin} is not text in UTF-8, UTF-16 or Windows-1252. {advice}")
    if encoding == "cp1252" and not reading.encoding:
        reading.remark(f"{origin} isn't UTF-8, so it is read as Windows-1252. --encoding overrides this.")
    try:
        text = (
            content
            if encoding in ("utf_8", "ascii") and not reading.encoding
            else content.decode(encoding).encode()
        )
    except (UnicodeError, LookupError) as error:
        raise ValueError(f"{origin} is not text in {encoding}: {error}") from None
    if len(_BINARY.findall(text[:4096])) > len(text[:4096]) / 10:
        raise ValueError(f"{origin} is not a table that can be read. {advice}")
    return text.removeprefix(codecs.BOM_UTF8)


def _detect_encoding(content: bytes) -> str | None:
    # Plain ASCII says nothing of the encoding, and is most of a large file.
    blocks = (content[start : start + _BLOCK] for start in range(0, len(content), _BLOCK))
    evidence = b"".join(block for at, block in enumerate(blocks) if at == 0 or not block.isascii())
    # No threshold: a table of codes and symbols is "chaotic" in any encoding.
    found = from_bytes(evidence, cp_isolation=_ENCODINGS, threshold=np.inf).best()
    return None if found is None else found.encoding


def _read_parquet(origin: str, content: bytes) -> Grid:
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(content))
        check_width(origin, file.metadata.num_columns)
        table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{origin} is a damaged Parquet file: {error}") from None
    columns = [cells_of(column) for column in table.columns]
    return make_grid(origin, table.column_names, columns, 1 + np.arange(len(table)), "row")
