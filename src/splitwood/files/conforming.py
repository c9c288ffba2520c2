"""Reads a file by a model's schema instead of guessing again, so that no row depends on its neighbours."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from splitwood.arrays import Floats, Mask
from splitwood.files.grid import Grid, refuse
from splitwood.files.inference import Declared, as_arrow, infer_columns, relabel, without_declared_gaps
from splitwood.files.reading import Reading
from splitwood.files.spellings import loose_levels, tidy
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
from splitwood.table.spelled_numbers import CLOCK_UNIT
from splitwood.table.text_values import TextValues, expected_mark, proves_mark, read_text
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
                texts[name] = _read_text(grid.number_text(name), column, grid, reading)
                cells[column.name] = as_arrow(_in_trained_unit(texts[name], column, grid, reading), column)
            elif column.writing.unit == "%":
                values = read_numbers(cells_of(grid[name]), column).astype(float)
                is_bare = np.ones(len(values), dtype=bool)
                cells[column.name] = pa.array(_as_points(values, is_bare, grid[name], column, grid, reading))
            else:
                cells[column.name] = without_declared_gaps(grid[name], column)
    if reading.decimal is None:
        _check_decimal_marks(grid, texts, faults)
    refuse(faults)
    return cells


def _with_options(column: Column, reading: Reading, name: str) -> Column:
    writing = column.writing
    notation = reading.decimal if writing.unit != CLOCK_UNIT else reading.clock
    notation = (reading.date_order if column.kind == "date" else notation) or writing.notation
    gaps = (*writing.gaps, *reading.gaps_in(name, column.has_levels and column.level_type == "text"))
    first_year = reading.first_year or writing.first_year
    if column.kind == "number" and reading.clock and not writing.unit and not notation:
        notation = reading.clock  # for a column that training had in seconds
    return replace(column, writing=replace(writing, gaps=gaps, notation=notation, first_year=first_year))


def _read_text(text: Any, column: Column, grid: Grid, reading: Reading) -> TextValues:
    if column.kind == "date" or column.writing.unit == CLOCK_UNIT:
        return read_text(text, column)
    writing, trained, usual = column.writing, expected_mark(column), grid.usual_mark
    if reading.percent and not writing.unit and holds(text, "%"):
        writing = replace(writing, unit="%")
    # A file in the other dialect throughout: its separator and this column's cells agree on that.
    is_other = usual is not None and usual != trained and reading.decimal is None
    if is_other and proves_mark(text, str(usual)) and not proves_mark(text, trained):
        reading.remark(
            f"{quoted(column.name)} has the decimal mark '{usual}', where training had '{trained}'."
        )
        writing = replace(writing, notation=usual)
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


def _check_decimal_marks(grid: Grid, texts: dict[str, TextValues], faults: dict[str, str]) -> None:
    """A cell like 1.250 takes the model's decimal mark. If the file seems to use the other, it is refused."""
    reasons = {
        found.mark: f"{quoted(found.text[row].as_py())} in {grid.line_word} {grid.lines[row]} has the other"
        for found in texts.values()
        if (row := found.other_mark_row) is not None
    }
    is_proven = cache(
        lambda mark: any(proves_mark(one.text, mark) for one in texts.values() if one.column.kind == "number")
    )
    for name, found in texts.items():
        # Tabs and bars go with either mark, which matters only if training didn't show one.
        is_open = found.column.writing.notation is None and grid.separator not in (None, ",")
        is_unusual = grid.usual_mark != found.mark and (grid.usual_mark is not None or is_open)
        reason = reasons.get(found.mark, "")
        other_mark = "." if found.mark == "," else ","
        if not reason and is_unusual and (is_proven(other_mark) or not is_proven(found.mark)):
            reason = "files with this separator often have the other"
        with grid.noting(name, faults):
            found.refuse_doubt(reason)


def _conform_levels(grid: Grid, name: str, column: Column, reading: Reading) -> Any:
    is_numbers = column.level_type == "number" and is_text(grid[name])
    if is_single_precision(cells := cells_of(grid.number_text(name) if is_numbers else grid[name])):
        refuse_rounded(column)
    places, values = read_levels(cells)
    if unquoted := set(column.writing.unquoted_gaps) - grid.quoted_words(name):
        values = [None if value in unquoted else value for value in values]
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
