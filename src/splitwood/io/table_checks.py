"""Finds rows that aren't data but would pass for it: empty ones, a header too few or too many, and totals."""

from collections import Counter
from collections.abc import Callable
from itertools import compress, takewhile
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from splitwood.arrays import Integers, Mask
from splitwood.data.dates import parse_dates
from splitwood.data.numbers import parse_numbers
from splitwood.data.spelled import is_missing_text
from splitwood.io.grid import Grid, is_blank
from splitwood.io.read_options import ReadOptions
from splitwood.io.totals import refuse_totals
from splitwood.notices import InputError, Notice, Option, Part
from splitwood.wording import counted, quoted

_PROBE = 50
_FEWEST_ROWS_TO_COMPARE, _MOST_ROWS_TO_COMPARE = 4, 1000
_MOST_HEADER_ROWS_FOUND = 3


def checked_rows(
    grid: Grid,
    reading: ReadOptions,
    are_blank: Callable[[Integers], Mask] | None = None,
    is_start: bool = True,
) -> Grid:
    """Return the rows of data, and refuse a table with rows that only look like data.

    `are_blank` says which lines lack even separators; those are never rows. Unless `is_start`, the grid is a
    later chunk of its file.
    """
    is_empty = _find_empty_rows(grid)
    filled = grid.filtered(~is_empty)
    _check_table(filled.untagged, reading, is_start)
    if not is_empty.any():
        return grid
    if not reading.keeps_empty_rows:
        if filled.rows and (between := _count_between(is_empty)):
            text = f"Skipped {counted(between, 'empty row')} between the data rows."
            reading.notify(Notice("skipped_empty_rows", text))
        return filled
    is_kept = np.ones(grid.rows, dtype=bool)
    if are_blank:
        is_kept[is_empty] = ~are_blank(grid.lines[is_empty])
    if count := int((is_empty & is_kept).sum()):
        text = f"Kept {counted(count, 'row')} with no values, so that the rows line up with the file's."
        reading.notify(Notice("kept_empty_rows", text))
    return grid.filtered(is_kept)


def _count_between(is_empty: Mask) -> int:
    filled = np.flatnonzero(~is_empty)
    return int(is_empty[filled[0] : filled[-1]].sum())


def _find_empty_rows(grid: Grid) -> Mask:
    is_empty = np.zeros(grid.rows, dtype=bool)
    rows = np.arange(grid.rows if len(grid.columns) > 1 else 0)  # with one column, it is a missing value
    for column in grid.columns:
        if len(rows):
            rows = rows[is_blank(column if len(rows) == grid.rows else column.take(rows))]
    is_empty[rows] = True
    return is_empty


def _check_table(grid: Grid, reading: ReadOptions, is_start: bool) -> None:
    if grid.rows == 0:
        return
    doubts_header = is_start and reading.header_rows is None
    is_named = reading.names or sum(grid.find(name) is not None for name in set(reading.expected)) >= 2
    if doubts_header and not is_named:
        _refuse_missing_header(grid)
    _refuse_repeated_header(grid)
    _refuse_spilled_cells(grid)
    if grid.rows > 2:
        if doubts_header:
            _refuse_blank_units(grid)
        refuse_totals(grid)
    if is_start and reading.header_rows != 1 and grid.rows > _FEWEST_ROWS_TO_COMPARE:
        _refuse_second_header(grid, reading)


def _refuse_second_header(grid: Grid, reading: ReadOptions) -> None:
    """Refuse rows of headings below the header, where surveys put their questions or "Response"."""
    extra = min(_MOST_HEADER_ROWS_FOUND, grid.rows - _FEWEST_ROWS_TO_COMPARE)
    below = [cells.slice(extra, _MOST_ROWS_TO_COMPARE) for cells in grid.columns]
    examples = list(takewhile(bool, (_heading_in(grid, row, below) for row in range(extra))))
    if not examples:
        return
    rows = (reading.header_rows or 1) + len(examples)
    advice = _header_advice(rows, "move it down" if reading.header_rows else Option("header_rows", 1))
    if reading.names:
        advice = "If it is a header, remove it or leave out ", Option("names"), "."
    fault = f"{grid.place(0)}: the row, with {quoted(examples[0])}, is unlike those below it. "
    raise InputError("doubtful_header", fault, advice)


def _header_advice(rows: int, if_data: Part) -> Part:
    return (
        "If it belongs to the header, pass ",
        Option("header_rows", rows),
        "; if it is data, ",
        if_data,
        ".",
    )


def _heading_in(grid: Grid, row: int, below: list[Any]) -> str:
    """Return one of the row's cells if it is a row of headings, and otherwise ""."""
    texts = grid.texts_in(row)
    filled = [place for place, text in enumerate(texts) if not is_missing_text(text)]
    are_words = parse_numbers(pa.array([texts[place] for place in filled], pa.string())).unparsed
    words, times = list(compress(filled, are_words)), Counter(texts)
    like, unlike, headings = len(filled) - len(words), 0, []
    for place in words if len(words) >= 2 * like else ():
        text, others = texts[place], below[place]
        counts = Counter(
            cell.strip().casefold() for cell in others.to_pylist() if cell and not is_missing_text(cell)
        )
        is_above_numbers = bool(counts) and not parse_numbers(others).unparsed.any()
        if text.casefold() in counts or not parse_dates(pa.array([text])).unparsed[0]:
            like += len(counts) > 1  # a box to tick has its own label for its one value
        # By Good and Turing, the share of values that occur once is the chance that one more is new.
        elif is_above_numbers or 20 * sum(count == 1 for count in counts.values()) < counts.total():
            unlike += 1
            # A value may be rare, so one cell must also read like a heading.
            is_question = len(text.split()) >= 3 or text.endswith(("?", ":", "}"))
            if is_above_numbers or is_question or times[text] > 1 or text == grid.names[place]:
                headings.append(text)
    return headings[0] if headings and unlike >= 2 * max(like, 1) else ""


def _refuse_blank_units(grid: Grid) -> None:
    """Refuse a row of dashes for units, which would pass for missing values. Real units fail typing."""
    if len(grid.columns) > 1 and not any(cell.strip("-–—:") for cell in grid.texts_in(0)):
        fault = f"{grid.place(0)}: the row holds only dashes, as a row of units does. "
        raise InputError("doubtful_header", fault, _header_advice(2, Option("header_rows", 1)))


def _refuse_missing_header(grid: Grid) -> None:
    """Refuse a header that looks like data: numbers above every numeric column, unless they count up."""
    names = [name for name in grid.names if name not in grid.unnamed]
    labels = pa.array(names, pa.string())
    values = np.fmin(parse_numbers(labels).any_reading, parse_dates(labels).any_reading)
    known = values[~np.isnan(values)]
    is_years = all(
        name.isdecimal() and 1900 <= int(name) <= 2100 for name in np.array(names)[~np.isnan(values)]
    )
    if is_years or (len(known) > 2 and (np.diff(known) > 0).all()):
        return
    for name in np.array(names)[np.isnan(values)]:
        probe = grid[name].slice(0, _PROBE)
        if probe.null_count < len(probe) and not parse_numbers(probe).unparsed.any():
            return
    raise InputError(
        "no_header",
        f"{grid.origin} seems to have no header: {grid.line_word} {grid.lines[0] - 1} holds values such as "
        f"{quoted(names[int(np.isnan(values).argmin())])}. "
        "Name its columns with ",
        (Option("names"), ", or if those are its names, pass ", Option("header_rows", 1), "."),
    )


def _refuse_repeated_header(grid: Grid) -> None:
    if len(grid.names) - len(grid.unnamed) < 2:
        return
    rows = np.arange(grid.rows)
    for name in (name for name in grid.names if name not in grid.unnamed):
        cells = grid[name] if len(rows) == grid.rows else grid[name].take(rows)
        rows = rows[pc.equal(cells, name).fill_null(False).to_numpy(zero_copy_only=False)]
        if not len(rows):
            return
    raise InputError(
        "repeated_header",
        f"{grid.place(rows[0])}: the header is repeated, as when files are joined. Remove it; "
        "or if the file has no header, pass ",
        Option("names"),
        ".",
    )


def _refuse_spilled_cells(grid: Grid) -> None:
    """Refuse a few cells past the header's last name, which are a shifted row or a note, not a column."""
    if grid.names[-1] in grid.unnamed and len(grid.names) > 1:
        filled = np.flatnonzero(~is_blank(grid.columns[-1]))
        if len(filled) <= grid.rows / 2:
            cell = quoted(grid.columns[-1][filled[0]].as_py())
            raise ValueError(
                f"{grid.place(filled[0])}: {cell} lies past the header's last name. Is the row shifted?"
            )
