"""Writes a command's table where -o says."""

import sys
from collections.abc import Iterator
from typing import Any

from splitwood.io.write_table import write_csv, write_file


def write_tables(tables: Iterator[Any], output: str | None) -> None:
    """Write the tables as one, to a file, or as CSV to standard output if `output` is None or -."""
    if output is None or output == "-":
        write_csv(tables, sys.stdout.buffer)
        sys.stdout.buffer.flush()
    else:
        write_file(tables, output)
