"""Writes a table, given in one piece or more, as CSV or Parquet."""

import gzip
from collections.abc import Iterator
from itertools import chain
from typing import Any, BinaryIO, cast

import pyarrow as pa
import pyarrow.compute as pc

from splitwood.data.categories import category_text
from splitwood.io import formulas
from splitwood.output import atomic_file
from splitwood.wording import printable

_ROWS_PER_BATCH = 20_000


def is_parquet_name(path: str | None) -> bool:
    return path is not None and path.lower().endswith((".parquet", ".pq"))


def write_file(tables: Iterator[Any], path: str) -> None:
    """Write CSV, or Parquet or gzipped CSV if the name ends so."""
    with atomic_file(path) as stream:
        if is_parquet_name(path):
            write_parquet(tables, stream)
        elif path.lower().endswith(".gz"):
            with gzip.open(stream, "wb") as packed:
                write_csv(tables, cast(BinaryIO, packed))
        else:
            write_csv(tables, stream)


def write_parquet(tables: Iterator[Any], stream: BinaryIO) -> None:
    import pyarrow.parquet

    first = next(tables)
    with pyarrow.parquet.ParquetWriter(stream, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(first.schema))


def write_csv(tables: Iterator[Any], stream: BinaryIO) -> None:
    """Write UTF-8, with quotes only where they are needed. On a terminal, control codes are escaped."""
    for_terminal, first = stream.isatty(), next(tables)
    header = _fields(pa.array(first.column_names), for_terminal)
    stream.write((",".join(header.to_pylist()) + "\n").encode())
    for batch in (batch for table in chain([first], tables) for batch in table.to_batches(_ROWS_PER_BATCH)):
        if lines := pc.binary_join_element_wise(
            *(_fields(c, for_terminal) for c in batch.columns), ","
        ).to_pylist():
            # A row of one empty cell must not look like a blank line.
            stream.write("".join(f"{line or chr(34) * 2}\n" for line in lines).encode())


def _fields(cells: Any, for_terminal: bool) -> Any:
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return cells.cast(pa.string()).fill_null("")
    if pa.types.is_decimal(cells.type):
        return pa.array(["" if value is None else f"{value:f}" for value in cells.to_pylist()], pa.string())
    if cells.type not in (pa.string(), pa.large_string()):
        cells = pa.array([category_text(value) for value in cells.to_pylist()], pa.string())
    text = cells.cast(pa.string()).fill_null("")
    if for_terminal:
        text = pa.array(map(printable, text.to_pylist()), pa.string())
    text = formulas.protect(text)
    enclosed = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    # Semicolons and tabs too, since some spreadsheets split on them.
    return pc.if_else(pc.match_substring_regex(text, '[",;\t\r\n]'), enclosed, text)
