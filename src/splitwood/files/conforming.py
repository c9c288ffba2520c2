"""Reads a file by a model's schema instead of guessing again, so that no row depends on its neighbours."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from splitwood.arrays import Floats
from splitwood.files.grid import Grid
from splitwood.files.inference import Declared, as_arrow, infer_columns, relabel
from splitwood.files.preferences import preferences
from splitwood.files.reading import Reading
from splitwood.files.spellings import loose_key, loose_levels, tidy
from splitwood.table.cells import (
    check_zone,
    count_levels,
    is_single_precision,
    is_text,
    parse_text,
    read_levels,
)
from splitwood.table.dates import ORDERS
from splitwood.table.levels import (
    NEW_LEVEL,
    level_text,
    look_up,
    refuse_lost_zeros,
    refuse_misread,
    refuse_rounded,
)
from splitwood.table.notation import Parsed
from splitwood.table.schema import Column
from splitwood.table.source import cells_of
from splitwood.wording import counted, listed, quoted


def conform_columns(grid: Grid, columns: Sequence[Column], reading: Reading, purpose: str) -> dict[str, Any]:
    """Each column's cells under the model's name for it, as the type and in the spellings that it knows."""
    columns = [_with_options(column, reading) for column in columns]
    cells = {column.name: grid[grid.require(column.name, purpose)] for column in columns}
    parsed = {
        column.name: parse_text(cells[column.name], column)
        for column in columns
        if not column.has_levels and is_text(cells[column.name])
    }
    with grid.locating():
        for column in columns:
            if column.name in parsed:
                cells[column.name] = as_arrow(_settle(column, grid, parsed, reading), column)
            elif column.has_levels and not column.levels:  # untested, so the model kept none to conform to
                name = grid.require(column.name, purpose)
                declared = Declared(categorical=[name], keep_case=[name] * column.writing.keep_case)
                cells[column.name] = infer_columns(grid, [name], reading, declared)[name].cells
            elif column.has_levels:
                cells[column.name] = _conform_levels(cells[column.name], column, reading)
    return cells


def _with_options(column: Column, reading: Reading) -> Column:
    notation = (reading.date_order if column.kind == "date" else reading.decimal) or column.writing.notation
    return replace(
        column, writing=replace(column.writing, gaps=(*column.writing.gaps, *reading.gaps), notation=notation)
    )


def _settle(column: Column, grid: Grid, parsed: dict[str, Parsed], reading: Reading) -> Floats:
    name, found, trained = quoted(column.name), parsed[column.name], column.writing
    in_unit = f" The model was trained on it in {quoted(trained.unit)}." if trained.unit else ""
    found.refuse_strays(column.name, f"{in_unit} Mend it, or pass --gap TEXT if it means a gap.")
    values, notation = found.settle(column.name, preferences(found, parsed, grid, reading, trained.notation))

    if notation and trained.notation and notation != trained.notation:
        # Many dates fit either order, so one mistyped date could flip them all. Few numbers fit either mark.
        if notation in ORDERS:
            raise ValueError(
                f"The dates in {name} fit only the order {notation}, not the expected {trained.notation}. "
                f"If that is right, pass --date-order {notation}."
            )
        reading.remark(f"{name} has the decimal mark '{notation}', where training had '{trained.notation}'.")
    known = values[~np.isnan(values)]
    if found.unit != trained.unit and np.isfinite(known).any():
        check_zone(column, found.unit == "UTC")
        if trained.unit == "%" and grid.separator is None and 0 < np.abs(known).max() < 1:
            raise ValueError(
                f"The model was trained on {name} written like 55%, but here it holds fractions, as cells "
                "formatted as percentages do. Multiply them by 100, or save the sheet as CSV."
            )
        now, then = (quoted(unit) if unit else "no unit" for unit in (found.unit, trained.unit))
        reading.remark(f"{name} has {now}, where training had {then}. Its numbers are taken as they stand.")
    return values


def _conform_levels(cells: Any, column: Column, reading: Reading) -> Any:
    if is_single_precision(cells := cells_of(cells)):
        refuse_rounded(column)
    places, values = read_levels(cells)
    codes = look_up(column, values)
    new = np.flatnonzero(codes == NEW_LEVEL)
    codes[new] = look_up(column, _respell(column, [values[place] for place in new], reading))
    levels = [
        None if np.isnan(code) else level_text(value) if code == NEW_LEVEL else column.levels[int(code)]
        for code, value in zip(codes, values, strict=True)
    ]
    counts = count_levels(places, len(values))
    if unseen := [place for place in new if codes[place] == NEW_LEVEL and counts[place]]:
        if not any(isinstance(value, str) and value[:1] == "0" and len(value) > 1 for value in values):
            refuse_lost_zeros(column, [values[place] for place in unseen])
        refuse_misread(column, [values[place] for place in unseen])
        examples = listed(
            [quoted(levels[place]) for place in sorted(unseen, key=lambda place: -counts[place])], 4
        )
        rows = counted(int(counts[unseen].sum()), "row")
        reading.remark(f"{quoted(column.name)} has levels rare or unseen in training, in {rows}: {examples}.")
    return relabel(places, levels)


def _respell(column: Column, values: list[Any], reading: Reading) -> list[Any]:
    """What texts that the model doesn't know would be without stray spaces and letter case."""
    loose = loose_levels(column.levels) if values and not column.writing.keep_case else {}
    respelled = [
        loose.get(loose_key(value), tidy(value)) if isinstance(value, str) else value for value in values
    ]
    pairs = zip(values, respelled, strict=True)
    if merged := [
        f"{quoted(old)} as {quoted(new)}" for old, new in pairs if isinstance(old, str) and new != tidy(old)
    ]:
        reading.remark(f"In {quoted(column.name)}, read {listed(merged, 4)}.")
    return respelled


def as_table(cells: dict[str, Any], rows: int) -> Any:
    """An Arrow table that has its rows even with no columns, as a one-leaf model needs none."""
    return pa.table(cells) if cells else pa.table({"": pa.nulls(rows)})
