"""Reads a file by a model's schema instead of guessing again, so that no row depends on its neighbours."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from splitwood.files.grid import Grid
from splitwood.files.inference import Preferences, as_arrow, relabel
from splitwood.files.reading import Reading
from splitwood.files.spellings import loose_key, loose_levels, tidy
from splitwood.table.cells import is_text, parse_text, read_levels
from splitwood.table.levels import NEW_LEVEL, level_text, look_up, refuse_lost_zeros
from splitwood.table.notation import GAP_SPELLINGS
from splitwood.table.schema import Column
from splitwood.table.source import cells_of
from splitwood.wording import counted, listed, quoted


def conform_columns(grid: Grid, columns: Sequence[Column], reading: Reading, purpose: str) -> dict[str, Any]:
    """Each column's cells under the model's name for it, as the type and in the spellings that it knows."""
    found = {column.name: grid[grid.require(column.name, purpose)] for column in columns}
    parsed = {
        column.name: parse_text(found[column.name], _with_options(column, reading))
        for column in columns
        if not column.has_levels and is_text(found[column.name])
    }
    cells = {}
    with grid.locating():
        for column in columns:
            name = column.name
            if name in parsed:
                parsed[name].refuse_strays(name, " Mend it, or pass --gap TEXT if it means a gap.")
                values, _ = parsed[name].settle(name, Preferences(grid, parsed, reading, column.notation))
                cells[name] = as_arrow(values, column.kind)
            elif column.has_levels:
                cells[name] = _conform_levels(found[name], column, reading)
            else:
                cells[name] = found[name]
    return cells


def _with_options(column: Column, reading: Reading) -> Column:
    notation = reading.date_order if column.kind == "date" else None
    return replace(column, gaps=(*column.gaps, *reading.gaps), notation=notation or column.notation)


def _conform_levels(cells: Any, column: Column, reading: Reading) -> Any:
    places, values = read_levels(cells_of(cells))
    codes = look_up(column, values)
    new = np.flatnonzero(codes == NEW_LEVEL)
    codes[new] = look_up(column, _respell(column, [values[place] for place in new], reading))
    levels = [
        None if np.isnan(code) else level_text(value) if code == NEW_LEVEL else column.levels[int(code)]
        for code, value in zip(codes, values, strict=True)
    ]
    counts = np.bincount(places + 1, minlength=len(values) + 1)[1:]
    if unseen := [place for place in new if codes[place] == NEW_LEVEL and counts[place]]:
        if not any(isinstance(value, str) and value[:1] == "0" and len(value) > 1 for value in values):
            refuse_lost_zeros(column, [values[place] for place in unseen])
        examples = listed(
            [quoted(levels[place]) for place in sorted(unseen, key=lambda place: -counts[place])], 4
        )
        rows = counted(int(counts[unseen].sum()), "row")
        reading.remark(f"{quoted(column.name)} has levels unseen in training, in {rows}: {examples}.")
    return relabel(places, levels)


def _respell(column: Column, values: list[Any], reading: Reading) -> list[Any]:
    """What texts that the model doesn't know would be without stray spaces and letter case."""
    if not values:
        return values
    loose = {} if column.keep_case else loose_levels(column.levels)
    gaps = (
        {*GAP_SPELLINGS, *map(loose_key, (*column.gaps, *reading.gaps))}
        if column.level_type != "text"
        else {""}
    )
    respelled, merged = [], []
    for value in values:
        if isinstance(value, str):
            key, text = loose_key(value), value
            value = None if key in gaps else loose.get(key, tidy(value))
            if value is not None and column.level_type == "number" and column.notation == ",":
                value = value.replace(",", ".")
            elif key in loose and value != text.strip():
                merged.append(f"{quoted(text)} as {quoted(value)}")
        respelled.append(value)
    if merged:
        reading.remark(f"In {quoted(column.name)}, read {listed(merged, 4)}.")
    return respelled


def as_table(cells: dict[str, Any], rows: int) -> Any:
    """An Arrow table that has its rows even with no columns, as a one-leaf model needs none."""
    return pa.table(cells) if cells else pa.table({"": pa.nulls(rows)})
