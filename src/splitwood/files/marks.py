"""Carries one fact about a cell through the parsers: that the file leaves no doubt of its meaning."""

import datetime
import json
from dataclasses import replace
from typing import Any

import pyarrow.compute as pc

from splitwood.files.grid import Grid
from splitwood.table.levels import level_text

# It follows such a cell's text. Unicode reserves this code for a program's own use, so no file holds it.
MARK = "\ufdd0"


def spell(value: Any) -> str:
    """A typed cell as text. A true 1.234 is marked, so that it is never taken for a thousand."""
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, datetime.timedelta):
        value = value.total_seconds()
    text = level_text(value) or ""
    return text + MARK if isinstance(value, float) and text[-4:-3] == "." else text


def without_marks(grid: Grid) -> Grid:
    """With the marked texts listed in `certain` instead."""
    names, columns, certain = [name.removesuffix(MARK) for name in grid.names], [], {}
    for name, cells in zip(names, grid.columns, strict=True):
        if len(marked := cells.filter(pc.ends_with(cells, MARK))):
            certain[name] = frozenset(pc.utf8_rtrim(marked.unique(), MARK).to_pylist())
            cells = pc.utf8_rtrim(cells, MARK)
        columns.append(cells)
    return replace(grid, names=names, columns=columns, certain=certain)
