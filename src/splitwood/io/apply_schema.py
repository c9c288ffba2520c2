"""Reads a file by a model's schema instead of inferring types, so that no row depends on another."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from splitwood.arrays import Floats, Mask
from splitwood.data.categories import (
    NEW_CATEGORY,
    category_text,
    look_up,
    refuse_lost_zeros,
    refuse_misread,
    refuse_rounded,
)
from splitwood.data.cells import (
    count_values,
    is_single_precision,
    is_text,
    read_categories,
    read_numbers,
)
from splitwood.data.notation import cell_error, holds
from splitwood.data.schema import Column
from splitwood.data.source import PERCENT_METADATA, cells_of
from splitwood.data.spelled import Unreadable
from splitwood.data.spelled_numbers import PERCENT_CHOICES
from splitwood.data.spellings import loose_categories, tidy
from splitwood.data.text_values import TextValues, read_text
from splitwood.io import decimal_marks
from splitwood.io.categories import relabel
from splitwood.io.grid import Grid, refuse
from splitwood.io.inference import Declared, as_arrow, infer_columns, without_declared_missing
from splitwood.io.read_options import ReadOptions
from splitwood.io.tags import untagged
from splitwood.notices import Notice, Part
from splitwood.wording import counted, listed, quoted


def apply_schema(
    grid: Grid, columns: Sequence[Column], reading: ReadOptions, purpose: Part
) -> dict[str, Any]:
    """Return each column's cells under the model's name for it, in the model's type and spellings.

    The declared missing values must be under the file's names, as `Grid.with_missing_columns` gives them.
    """
    names = grid.require_all([column.name for column in columns], purpose, reading.expected)
    faults, cells, texts = grid.faults_in(names), {}, dict[str, TextValues]()
    for name, column in zip(names, columns, strict=True):
        column = _with_options(column, reading, name)
        with grid.noting(name, faults):
            if column.has_categories and not column.categories:  # a model keeps none of an untested column
                declared = Declared(categorical=[name], keep_case=[name] * column.text_format.keep_case)
                cells[column.name] = infer_columns(grid, [name], reading, declared)[name].cells
            elif column.has_categories:
                cells[column.name] = _apply_categories(grid, name, column, reading)
            elif is_text(grid[name]):
                texts[name] = _read_text(grid.as_numbers(name), column, grid, reading)
                cells[column.name] = as_arrow(_in_trained_unit(texts[name], column, grid, reading), column)
            elif column.text_format.unit == "%":
                values = read_numbers(cells_of(grid[name]), column).astype(float)
                is_bare = np.ones(len(values), dtype=bool)
                cells[column.name] = pa.array(_as_points(values, is_bare, grid[name], column, grid, reading))
            else:
                cells[column.name] = without_declared_missing(grid[name], column)
    if reading.decimal is None:
        trained = {name: column.text_format for name, column in zip(names, columns, strict=True)}
        decimal_marks.note_doubts(grid, texts, trained, faults)
    refuse(faults)
    return cells


def _with_options(column: Column, reading: ReadOptions, name: str) -> Column:
    text_format = replace(
        column.text_format,
        notation=(reading.date_order if column.kind == "date" else reading.decimal)
        or column.text_format.notation,
        missing=(
            *column.text_format.missing,
            *reading.missing_in(name, column.has_categories and column.category_type == "text"),
        ),
        first_year=reading.first_year or column.text_format.first_year,
        clock=reading.clock or column.text_format.clock,
    )
    return replace(column, text_format=text_format)


def _read_text(text: Any, column: Column, grid: Grid, reading: ReadOptions) -> TextValues:
    text_format = column.text_format
    if column.kind == "number":
        text_format = replace(
            text_format, notation=reading.decimal or decimal_marks.mark_for(text, text_format, grid)
        )
        if reading.percent and not text_format.unit and holds(text, "%"):
            text_format = replace(text_format, unit="%")
    return read_text(text, replace(column, text_format=text_format))


def _in_trained_unit(found: TextValues, column: Column, grid: Grid, reading: ReadOptions) -> Floats:
    values, trained = found.values, column.text_format.unit
    if "%" in (trained, *found.units):
        has_sign = pc.match_substring(found.text, "%").fill_null(False).to_numpy(zero_copy_only=False)
        if trained == "%":
            return _as_points(values, ~has_sign, found.text, column, grid, reading)
        return np.where(has_sign, _times(values, 0.01), values) if reading.percent == "fraction" else values
    if column.kind == "number" and found.units != {trained} - {""} and np.isfinite(values).any():
        now, then = (quoted(unit) if unit else "no unit" for unit in (min(found.units, default=""), trained))
        text = f"{quoted(column.name)} has {now}, where training had {then}. Its numbers stand as they are."
        reading.notify(Notice("other_unit", text, column=column.name))
    return values


def _as_points(
    values: Floats, is_bare: Mask, cells: Any, column: Column, grid: Grid, reading: ReadOptions
) -> Floats:
    """Return percentage points, for a column that training wrote like 55%.

    A workbook holds that as 0.55, and 120% as 1.2.
    """
    if reading.percent is not None:
        return np.where(is_bare, _times(values, 100), values) if reading.percent == "fraction" else values
    largest = np.inf if grid.format == "workbook" else 1
    if (in_doubt := is_bare & (values != 0) & (np.abs(values) <= largest)).any():
        why = Unreadable(
            "has no percent sign, but training had them",
            "Say whether this file writes 20% as 0.2 or as 20: ",
            *PERCENT_CHOICES,
        )
        raise cell_error(cells, int(in_doubt.argmax()), column.name, why)
    return values


def _times(values: Floats, factor: float) -> Floats:
    return np.round(values * factor, 12)  # so that 0.07 becomes 7, not 7.000000000000001


def _apply_categories(grid: Grid, name: str, column: Column, reading: ReadOptions) -> Any:
    is_numbers = column.category_type == "number" and is_text(grid[name])
    if is_single_precision(cells := cells_of(grid.as_numbers(name) if is_numbers else grid.tagged(name))):
        refuse_rounded(column)
    places, values = read_categories(cells)
    bare_missing = () if grid.has_typed_text else column.text_format.unquoted_missing
    values = [
        None if one in bare_missing else untagged(one) if isinstance(one, str) else one for one in values
    ]
    codes = look_up(column, values)
    new = np.flatnonzero(codes == NEW_CATEGORY)
    codes[new] = look_up(column, _respell(column, [values[place] for place in new], reading))
    categories = [
        None
        if np.isnan(code)
        else category_text(value)
        if code == NEW_CATEGORY
        else column.categories[int(code)]
        for code, value in zip(codes, values, strict=True)
    ]
    counts = count_values(places, len(values))
    if unseen := [place for place in new if codes[place] == NEW_CATEGORY and counts[place]]:
        if not any(isinstance(value, str) and value[:1] == "0" and len(value) > 1 for value in values):
            refuse_lost_zeros(column, [values[place] for place in unseen])
        refuse_misread(column, [values[place] for place in unseen])
        examples = listed(
            [quoted(categories[place]) for place in sorted(unseen, key=lambda place: -counts[place])], 4
        )
        rows = counted(int(counts[unseen].sum()), "row")
        text = f"{quoted(column.name)} has categories rare or unseen in training, in {rows}: {examples}."
        reading.notify(Notice("unseen_categories", text, column=column.name))
    return relabel(places, categories)


def _respell(column: Column, values: list[Any], reading: ReadOptions) -> list[Any]:
    """Match unknown texts to the model's categories, ignoring stray spaces, letter case and a final stop."""
    if not values:
        return []
    category_of = loose_categories(
        [*column.categories, *column.text_format.missing], column.text_format.keep_case
    )
    respelled = [category_of(value) if isinstance(value, str) else value for value in values]
    pairs = zip(values, respelled, strict=True)
    if merged := [
        f"{quoted(old)} as {quoted(new)}" for old, new in pairs if isinstance(old, str) and new != tidy(old)
    ]:
        text = f"In {quoted(column.name)}, read {listed(merged, 4)}."
        reading.notify(Notice("merged_spellings", text, column=column.name))
    return respelled


def as_table(cells: dict[str, Any], rows: int, columns: Sequence[Column]) -> Any:
    """Return an Arrow table of cells that were read as these columns, with any percentages marked as such."""
    if not cells:  # a one-leaf model needs no column, but it needs the number of rows
        return pa.table({"": pa.nulls(rows)})
    table, marked = pa.table(cells), {column.name for column in columns if column.text_format.unit == "%"}
    fields = [one.with_metadata(PERCENT_METADATA) if one.name in marked else one for one in table.schema]
    return pa.table(table.columns, schema=pa.schema(fields))
