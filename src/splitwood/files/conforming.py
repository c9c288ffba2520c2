"""Reads a file by a model's schema instead of guessing again, so that no row depends on its neighbours."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from splitwood.arrays import Floats, Mask
from splitwood.files import decimal_marks
from splitwood.files.categories import relabel
from splitwood.files.grid import Grid, refuse
from splitwood.files.inference import Declared, as_arrow, infer_columns, without_declared_gaps
from splitwood.files.reading import Reading
from splitwood.files.spellings import loose_levels, tidy
from splitwood.files.tags import untagged
from splitwood.table.cells import count_levels, is_single_precision, is_text, read_levels, read_numbers
from splitwood.table.levels import (
    NEW_LEVEL,
    level_text,
    look_up,
    refuse_lost_zeros,
    refuse_misread,
    refuse_rounded,
)
from splitwood.table.notation import cell_error, holds
from splitwood.table.schema import Column
from splitwood.table.source import cells_of
from splitwood.table.spelled import Unreadable
from splitwood.table.text_values import TextValues, read_text
from splitwood.wording import counted, listed, quoted


def conform_columns(grid: Grid, columns: Sequence[Column], reading: Reading, purpose: str) -> dict[str, Any]:
    """Each column's cells under the model's name for it, as the type and in the spellings that it knows.

    The reading's declared gaps must be under the file's names, as `Grid.with_gap_columns` gives them.
    """
    names = grid.require_all([column.name for column in columns], purpose)
    faults, cells, texts = grid.faults_in(names), {}, dict[str, TextValues]()
    for name, column in zip(names, columns, strict=True):
        column = _with_options(column, reading, name)
        with grid.noting(name, faults):
            if column.has_levels and not column.levels:  # untested, so the model kept none to conform to
                declared = Declared(categorical=[name], keep_case=[name] * column.writing.keep_case)
                cells[column.name] = infer_columns(grid, [name], reading, declared)[name].cells
            elif column.has_levels:
                cells[column.name] = _conform_levels(grid, name, column, reading)
            elif is_text(grid[name]):
                texts[name] = _read_text(grid.as_numbers(name), column, grid, reading)
                cells[column.name] = as_arrow(_in_trained_unit(texts[name], column, grid, reading), column)
            elif column.writing.unit == "%":
                values = read_numbers(cells_of(grid[name]), column).astype(float)
                is_bare = np.ones(len(values), dtype=bool)
                cells[column.name] = pa.array(_as_points(values, is_bare, grid[name], column, grid, reading))
            else:
                cells[column.name] = without_declared_gaps(grid[name], column)
    if reading.decimal is None:
        trained = {name: column.writing for name, column in zip(names, columns, strict=True)}
        decimal_marks.note_doubts(grid, texts, trained, faults)
    refuse(faults)
    return cells


def _with_options(column: Column, reading: Reading, name: str) -> Column:
    writing = replace(
        column.writing,
        notation=(reading.date_order if column.kind == "date" else reading.decimal)
        or column.writing.notation,
        gaps=(
            *column.writing.gaps,
            *reading.gaps_in(name, column.has_levels and column.level_type == "text"),
        ),
        first_year=reading.first_year or column.writing.first_year,
        clock=reading.clock or column.writing.clock,
    )
    return replace(column, writing=writing)


def _read_text(text: Any, column: Column, grid: Grid, reading: Reading) -> TextValues:
    writing = column.writing
    if column.kind == "number":
        writing = replace(writing, notation=reading.decimal or decimal_marks.mark_for(text, writing, grid))
        if reading.percent and not writing.unit and holds(text, "%"):
            writing = replace(writing, unit="%")
    return read_text(text, replace(column, writing=writing))


def _in_trained_unit(found: TextValues, column: Column, grid: Grid, reading: Reading) -> Floats:
    values, trained = found.values, column.writing.unit
    if "%" in (trained, *found.units):
        has_sign = pc.match_substring(found.text, "%").fill_null(False).to_numpy(zero_copy_only=False)
        if trained == "%":
            return _as_points(values, ~has_sign, found.text, column, grid, reading)
        return np.where(has_sign, _times(values, 0.01), values) if reading.percent == "fraction" else values
    if column.kind == "number" and found.units != {trained} - {""} and np.isfinite(values).any():
        now, then = (quoted(unit) if unit else "no unit" for unit in (min(found.units, default=""), trained))
        reading.remark(
            f"{quoted(column.name)} has {now}, where training had {then}. Its numbers stand as they are."
        )
    return values


def _as_points(
    values: Floats, is_bare: Mask, cells: Any, column: Column, grid: Grid, reading: Reading
) -> Floats:
    """For a column that training wrote like 55%. A workbook holds that as 0.55, and 120% as 1.2."""
    if reading.percent is not None:
        return np.where(is_bare, _times(values, 100), values) if reading.percent == "fraction" else values
    largest = np.inf if grid.format == "workbook" else 1
    if (in_doubt := is_bare & (values != 0) & (np.abs(values) <= largest)).any():
        why = Unreadable(
            "has no percent sign, but training had them",
            "Say whether this file writes 20% as 0.2 or as 20: --percent fraction or --percent points.",
        )
        raise cell_error(cells, int(in_doubt.argmax()), column.name, why)
    return values


def _times(values: Floats, factor: float) -> Floats:
    return np.round(values * factor, 12)  # so that 0.07 becomes 7, not 7.000000000000001


def _conform_levels(grid: Grid, name: str, column: Column, reading: Reading) -> Any:
    is_numbers = column.level_type == "number" and is_text(grid[name])
    if is_single_precision(cells := cells_of(grid.as_numbers(name) if is_numbers else grid.tagged(name))):
        refuse_rounded(column)
    places, values = read_levels(cells)
    bare_gaps = () if grid.has_typed_text else column.writing.unquoted_gaps
    values = [None if one in bare_gaps else untagged(one) if isinstance(one, str) else one for one in values]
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
    """What texts that the model doesn't know would be without stray spaces, letter case and a final stop."""
    if not values:
        return []
    level_of = loose_levels([*column.levels, *column.writing.gaps], column.writing.keep_case)
    respelled = [level_of(value) if isinstance(value, str) else value for value in values]
    pairs = zip(values, respelled, strict=True)
    if merged := [
        f"{quoted(old)} as {quoted(new)}" for old, new in pairs if isinstance(old, str) and new != tidy(old)
    ]:
        reading.remark(f"In {quoted(column.name)}, read {listed(merged, 4)}.")
    return respelled


def as_table(cells: dict[str, Any], rows: int) -> Any:
    """An Arrow table that has its rows even with no columns, as a one-leaf model needs none."""
    return pa.table(cells) if cells else pa.table({"": pa.nulls(rows)})
