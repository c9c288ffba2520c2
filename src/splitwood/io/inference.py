"""Decides from the whole file what each column holds."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from splitwood.arrays import Floats
from splitwood.data.categories import category_text, category_type
from splitwood.data.cells import (
    are_long_codes,
    is_text,
    natural_kind,
    parse_iso_categories,
    read_categories,
    read_numbers,
    typed_column,
)
from splitwood.data.dates import parse_dates
from splitwood.data.notation import Parsed, holds
from splitwood.data.numbers import first_padded_code, parse_numbers
from splitwood.data.schema import Column, TextFormat
from splitwood.data.source import cells_of
from splitwood.data.spelled import MISSING_WORDS
from splitwood.data.spelled_dates import ORDERS
from splitwood.data.spelled_numbers import CLOCK_UNIT, DECIMAL_MARKS, LARGEST_EXACT_INTEGER, TIME_OF_DAY
from splitwood.data.text_values import without_missing_numbers
from splitwood.io.categories import as_categories, holds_text
from splitwood.io.grid import Grid, is_blank, refuse
from splitwood.io.read_options import EVERY_COLUMN, ReadOptions
from splitwood.notices import Notice, Option
from splitwood.wording import listed, quoted

_FEWEST_ROWS_FOR_THREADS = 10_000
_FEW_VALUES = 12
_PROBE = 20


@dataclass(frozen=True, eq=False)
class Typed:
    """A column's cells as an Arrow array of its true type, and what a model should remember of their text."""

    cells: Any
    column: Column
    is_ambiguous: bool = False  # whether its own cells fit several notations


@dataclass(frozen=True)
class Declared:
    """What is known of some columns beforehand."""

    categorical: Collection[str] = ()
    numeric: Collection[str] = ()
    keep_case: Collection[str] = ()
    # If the grid is an excerpt: how often each text of a column occurs in the whole table.
    spellings: Mapping[str, Mapping[str, int]] | None = None
    # By column, the missing values that were declared for every predictor, and so not for it.
    exempt: Mapping[str, Sequence[str]] = field(default_factory=dict)


def infer_columns(
    grid: Grid, names: Sequence[str], reading: ReadOptions, declared: Declared | None = None
) -> dict[str, Typed]:
    """Infer each named column's type and text format, and convert its cells.

    The declared missing values must be under the file's names, as `Grid.with_missing_columns` gives them.
    """
    declared = declared or Declared()
    coded: dict[str, Any] = {}  # columns of words, as dictionaries, so that their cells are gone through once

    def parse(name: str) -> Parsed | str | None:
        text_format = TextFormat(
            reading.date_order, missing=reading.missing_in(name), first_year=reading.first_year
        )
        if not is_text(grid[name]):
            # ARFF declares its categories. Other dictionaries may be dates, as in the library.
            if name in declared.categorical or not holds_text(grid[name]) or grid.format == "arff":
                return None
            return parse_iso_categories(*read_categories(cells_of(grid[name])), text_format)
        if name in declared.numeric:
            return parse_numbers(grid.as_numbers(name), text_format)
        if _are_words(grid[name][:_PROBE]):
            coded[name] = cells_of(grid.tagged(name).dictionary_encode())
            if _are_words(coded[name].dictionary):
                return None
        return _parse(grid.as_numbers(name), name in declared.categorical, text_format)

    # Arrow releases the GIL, but on short columns threads would only fight over it.
    with ThreadPoolExecutor(pa.cpu_count() if grid.rows > _FEWEST_ROWS_FOR_THREADS else 1) as pool:
        results = dict(zip(names, pool.map(parse, names), strict=True))
    accepted = {
        name: found
        for name, found in results.items()
        if isinstance(found, Parsed) and not found.unparsed.any()
    }
    proven = {found.proven for found in accepted.values()}
    typed, faults = {}, grid.faults_in(names)
    for name, found in results.items():
        with grid.noting(name, faults):
            if name in accepted:
                typed[name] = _settle(name, accepted[name], proven, grid, reading)
                continue
            if isinstance(found, Parsed):
                is_declared_text = (
                    grid.format in ("parquet", "arff", "frame") and name not in declared.numeric
                )
                _check_unparsed(name, found, name in declared.numeric, is_declared_text, reading)
            elif found:
                advice = Option("numeric"), " overrides this."
                reading.notify(
                    Notice("digits_as_text", f"{quoted(name)} is text, {found}. ", advice, column=name)
                )
            if not holds_text(grid[name]):
                typed[name] = _keep_type(cells_of(grid[name]), name, name in declared.numeric, reading)
                continue
            text, counts = coded.get(name, grid.tagged(name)), (declared.spellings or {}).get(name)
            typed[name] = Typed(*as_categories(text, grid, name, reading, name in declared.keep_case, counts))
    refuse(faults)
    _report_missing_words(typed, grid, reading)
    held = _report_exempt_values(typed, declared.exempt, reading)
    if declared.spellings is None:  # an excerpt may lack a rare code
        _report_unused_missing_values(typed, grid, reading, held)
    return typed


def _keep_type(cells: Any, name: str, is_numeric: bool, reading: ReadOptions) -> Typed:
    """Return a column in the type that the file gives it."""
    column = typed_column(cells, name)
    if is_numeric and column.has_categories and natural_kind(cells, name) == "number":  # long codes
        cells, column = pa.array(read_numbers(cells, Column(name))), Column(name)
    column = replace(
        column, text_format=replace(column.text_format, missing=reading.missing_in(name, is_text=True))
    )
    return Typed(without_declared_missing(cells, column), column)


def _are_words(text: Any) -> bool:
    """Return whether no cell could be a number or a date."""
    return not pc.any(pc.match_substring_regex(text, r"(?i)[0-9∞]|^\W*inf(inity)?\s*$")).as_py()


def _parse(text: Any, as_categories: bool, text_format: TextFormat) -> Parsed | str | None:
    """Parse a column as numbers or dates, whichever reads more of it.

    For a column of text, return why its digits aren't numbers, or None if that needs no saying.
    """
    best = parse_numbers(text, text_format)
    if best.unparsed.sum() < len(text) / 2 and (code := first_padded_code(text)):
        return None if as_categories else f"to keep the zeros of codes such as {code}"
    if as_categories:  # numbers still, so that 3, 3.0 and a missing NA mean what they do elsewhere
        return best if _are_distinct_values(best) else None
    if best.unparsed.any():
        dates = parse_dates(text, text_format)
        best = dates if dates.unparsed.sum() < best.unparsed.sum() else best
    elif (is_long := np.abs(best.any_reading) >= LARGEST_EXACT_INTEGER).any():
        digits = pc.utf8_trim_whitespace(text.filter(is_long))
        if pc.all(pc.match_substring_regex(digits, "^-?[0-9]+$")).as_py() and are_long_codes(digits):
            return "since its codes are too long to tell apart as numbers"
    return None if np.isnan(best.any_reading).all() else best


def _are_distinct_values(parsed: Parsed) -> bool:
    """Return whether reading the cells as numbers loses nothing, as it would for long ids or 1.1 and 1.10."""
    known = ~np.isnan(parsed.any_reading)
    values = parsed.any_reading[known]
    if (
        parsed.unparsed.any()
        or parsed.notes
        or not known.any()
        or np.abs(values).max() >= LARGEST_EXACT_INTEGER
    ):
        return False
    return (values == np.round(values)).all() or len(parsed.text.filter(known).unique()) == len(
        np.unique(values)
    )


def _check_unparsed(
    name: str, parsed: Parsed, must_parse: bool, is_declared_text: bool, reading: ReadOptions
) -> None:
    """Refuse a column of numbers or dates with a few other cells. Any other mixture is text."""
    values = parsed.any_reading[~np.isnan(parsed.any_reading)]
    unparsed = int(parsed.unparsed.sum())
    share = unparsed / (unparsed + len(values))
    is_typo = must_parse or share <= 0.05 or (unparsed <= 2 and share <= 0.5)
    if len(np.unique(values)) > _FEW_VALUES:
        is_typo |= share <= 0.1 or len(parsed.text.filter(parsed.unparsed).unique()) <= 5
        is_typo |= parsed.is_mixed
    if is_typo and not is_declared_text:
        is_units_row = parsed.unparsed[0] and unparsed == 1
        first = (
            ("If this is a row of units, pass ", ("header_rows", 2), ". Or")
            if is_units_row
            else ("Mend it, or",)
        )
        parsed.refuse_unparsed(
            name,
            *first,
            *(" pass ", ("missing_values", [...]), " if it means a missing value, "),
            *(("categorical", [name]), " or ", ("drop", [name]), "."),
        )
    if share < 0.5:
        example = quoted(parsed.text[int(parsed.unparsed.argmax())].as_py())
        text = f"{quoted(name)} is text: {share:.0%} of its cells, such as {example}, aren't {parsed.kind}s."
        reading.notify(Notice("mixed_column", text, column=name))


def _settle(name: str, parsed: Parsed, proven: set[str | None], grid: Grid, reading: ReadOptions) -> Typed:
    """Choose a parsed column's notation. `proven` has those that the file's columns leave no doubt of."""
    values, notation = parsed.settle(name, _preferences(parsed, proven, grid, reading))
    clock = None
    if parsed.unit == CLOCK_UNIT:
        notation, clock = None, notation or reading.clock
    elif notation is None and parsed.kind == "number":  # which a later file's cells may yet need
        notation = reading.decimal or _only(proven, DECIMAL_MARKS)
    for note in parsed.notes:
        reading.notify(Notice("text_format", f"In {quoted(name)}, {note}.", column=name))
    first_year = reading.first_year if parsed.kind == "date" else None
    text_format = TextFormat(
        notation,
        parsed.unit,
        reading.missing_in(name),
        first_year=first_year,
        clock=clock,
        separator=grid.separator or "",
    )
    column = Column(name, parsed.kind, text_format=text_format)
    return Typed(as_arrow(without_missing_numbers(values, column), column), column, len(parsed.readings) > 1)


def _preferences(
    parsed: Parsed, proven: set[str | None], grid: Grid, reading: ReadOptions
) -> Iterator[str | None]:
    """Yield the notations to try for a column that can be read in two, the most trusted first."""
    if parsed.kind == "date":
        yield from (reading.date_order, _only(proven, ORDERS))
    elif parsed.unit == CLOCK_UNIT:
        yield from (reading.clock, TIME_OF_DAY)
    else:
        yield from (reading.decimal, _only(proven, DECIMAL_MARKS))
        # A comma file has decimal points. So does typed text, unless the cell in doubt has a comma.
        if grid.separator == "," or (grid.separator is None and not holds(parsed.text, ",")):
            yield "."


def _only(proven: set[str | None], notations: Iterable[str]) -> str | None:
    found = proven.intersection(notations)
    return found.pop() if len(found) == 1 else None


def without_declared_missing(cells: Any, column: Column) -> Any:
    """Return typed cells with null for those that the column declares missing."""
    if not column.text_format.missing:
        return cells
    cells = cells_of(cells)
    if not column.has_categories:
        return pc.if_else(np.isnan(read_numbers(cells, column)), None, cells)
    places, values = read_categories(cells)
    declared = replace(column, category_type=category_type(values)).codes
    is_missing = np.array([*(category_text(value) in declared for value in values), True])
    return cells.take(pa.array(np.arange(len(cells)), mask=is_missing[places]))


def as_arrow(values: Floats, column: Column) -> Any:
    if column.kind != "date":
        return pa.array(values)
    missing = np.isnan(values)
    whole, fraction = np.divmod(np.where(missing, 0, values), 1)
    ticks = whole.astype(np.int64) * 10**6 + np.round(fraction * 1e6).astype(np.int64)
    return pa.array(ticks, pa.timestamp("us", column.text_format.unit or None), mask=missing)


def _report_missing_words(typed: dict[str, Typed], grid: Grid, reading: ReadOptions) -> None:
    text_formats = {name: one.column.text_format for name, one in typed.items()}
    for word in MISSING_WORDS:
        if names := [
            name
            for name, own in text_formats.items()
            if (word, "") in own.aliases and word not in own.missing
        ]:
            hint = " In quotes it would be a category." * (grid.format == "text")
            text = f"{word} is taken as missing in {listed([*map(quoted, names)])}.{hint}"
            reading.notify(Notice("missing_word", text))


def _report_exempt_values(
    typed: dict[str, Typed], exempt: Mapping[str, Sequence[str]], reading: ReadOptions
) -> set[str]:
    """Report the predictors' missing values that the target or the weight holds, and return them."""
    found = set[str]()
    for name, values in exempt.items():
        if held := [value for value in values if _holds_value(typed[name], value)]:
            text = (
                f"{quoted(name)} holds {listed([*map(quoted, held)])}, which is missing only in predictors. "
            )
            option = Option("missing_values", {EVERY_COLUMN: [*values], name: held})
            advice = "If it is missing there too, pass ", option, "."
            reading.notify(Notice("undeclared_missing_value", text, advice, column=name))
            found.update(held)
    return found


def _holds_value(typed: Typed, value: str) -> bool:
    column = replace(typed.column, text_format=replace(typed.column.text_format, missing=(value,)))
    return is_blank(without_declared_missing(typed.cells, column)).sum() > is_blank(typed.cells).sum()


def _report_unused_missing_values(
    typed: dict[str, Typed], grid: Grid, reading: ReadOptions, held_elsewhere: set[str]
) -> None:
    is_found: dict[str, bool] = {}
    for name in reading.column_missing.keys() & typed.keys():
        has_more_missing = is_blank(typed[name].cells).sum() > is_blank(grid[name]).sum()
        is_found |= {
            value: is_found.get(value, False) or has_more_missing for value in reading.column_missing[name]
        }
    if unused := sorted(
        quoted(value) for value, found in is_found.items() if not found and value not in held_elsewhere
    ):
        option = Option("missing_values")
        advice = option, " names. Give ", option, " each value separately."
        reading.notify(Notice("unused_missing_value", f"No cell holds {listed(unused)}, which ", advice))
