"""Writes a command's table where -o says."""

import gzip
import sys
from collections.abc import Iterator
from typing import Any, BinaryIO, cast

from splitwood.io.write_table import write_csv, write_parquet
from splitwood.output import atomic_file


def is_parquet(output: str | None) -> bool:
    return output is not None and output.lower().endswith((".parquet", ".pq"))


def write_table(table: Any, output: str | None) -> None:
    write_tables(iter([table]), output)


def write_tables(tables: Iterator[Any], output: str | None) -> None:
    """CSV, unless the name says otherwise. None and - are standard output."""
    if output is None or output == "-":
        write_csv(tables, sys.stdout.buffer)
        sys.stdout.buffer.flush()
        return
    with atomic_file(output) as stream:
        if is_parquet(output):
            write_parquet(tables, stream)
        elif output.lower().endswith(".gz"):
            with gzip.open(stream, "wb") as packed:
                write_csv(tables, cast(BinaryIO, packed))
        else:
            write_csv(tables, stream)
