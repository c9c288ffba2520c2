"""Reads JSON Lines. Its typed values are turned into text, and then typed like any other cells."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from splitwood.io.grid import Grid, check_width, make_grid
from splitwood.io.read_options import MOST_SHEET_CELLS
from splitwood.io.tags import spell

# The longest that the shortest spelling of a double gets, without an exponent.
_LONGEST_DOUBLE = 19


def read_json_lines(origin: str, text: bytes, first_line: int = 1) -> Grid:
    columns: dict[str, list[str | None]] = {}
    lines: list[int] = []
    for line, record in _records(origin, text, first_line):
        if not lines and record and all(isinstance(value, dict | list) for value in record.values()):
            raise ValueError(
                f"{origin} holds whole columns. Save one row a line: orient='records', lines=True in pandas."
            )
        for name, value in record.items():
            cells = columns.setdefault(name, [])
            cells += [None] * (len(lines) - len(cells)) + [spell(value) or None]
        lines.append(line)
        check_width(origin, len(columns))
        if len(columns) * len(lines) > max(MOST_SHEET_CELLS, len(text)):
            raise ValueError(
                f"{origin} has so many different keys that it is past {MOST_SHEET_CELLS:,} cells."
            )
    arrays = [pa.array(cells + [None] * (len(lines) - len(cells)), pa.string()) for cells in columns.values()]
    return make_grid(origin, list(columns), arrays, np.array(lines, dtype=np.int64), "json")


def _records(origin: str, text: bytes, first_line: int) -> Iterator[tuple[int, dict[str, Any]]]:
    decoder = json.JSONDecoder(object_pairs_hook=_distinct_keys, parse_float=_exact)
    for line, content in enumerate(text.splitlines(), first_line):
        if not content.strip():
            continue
        try:
            record = decoder.decode(content.decode())
        except (ValueError, RecursionError) as error:
            reason = getattr(error, "msg", error)
            raise ValueError(
                f"{origin}, line {line}: JSON Lines needs one whole object a line ({reason})."
            ) from None
        if not isinstance(record, dict):
            raise ValueError(
                f"{origin}, line {line}: JSON Lines needs one object a line, not a list or a value."
            )
        yield line, record


def _distinct_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError("a key is repeated")
    return record


def _exact(digits: str) -> float | str:
    """Keep a decimal as text if a double would round it, so that it can be copied to the output whole."""
    return digits if len(digits) > _LONGEST_DOUBLE else float(digits)
