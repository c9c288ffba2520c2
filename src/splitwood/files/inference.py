"""Decides from the whole file what each column holds."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from splitwood.arrays import Floats
from splitwood.files.grid import Grid
from splitwood.files.preferences import preferences
from splitwood.files.reading import Reading
from splitwood.files.spellings import merge_spellings, tidy
from splitwood.table.cells import count_levels, is_text, parse_iso_levels, read_levels, typed_column
from splitwood.table.dates import parse_dates
from splitwood.table.notation import Parsed
from splitwood.table.numbers import first_padded_code, parse_numbers
from splitwood.table.schema import Column, Writing
from splitwood.table.source import cells_of
from splitwood.wording import listed, quoted

_FEWEST_ROWS_FOR_THREADS = 10_000
_FEW_VALUES = 12
_LARGEST_EXACT_INTEGER = 2.0**53


@dataclass(frozen=True, eq=False)
class Typed:
    """A column's cells as an Arrow array of its true type, and what a model should remember of their text."""

    cells: Any
    column: Column


@dataclass(frozen=True)
class Declared:
    """What is known of some columns beforehand."""

    categorical: Collection[str] = ()
    numeric: Collection[str] = ()
    keep_case: Collection[str] = ()
    # If the grid is an excerpt: how often each text of a column occurs in the whole table.
    spellings: Mapping[str, Mapping[str, int]] = field(default_factory=dict)


def infer_columns(
    grid: Grid, names: Sequence[str], reading: Reading, declared: Declared | None = None
) -> dict[str, Typed]:
    declared = declared or Declared()
    writing = Writing(reading.date_order, gaps=tuple(reading.gaps))

    def parse(name: str) -> Parsed | str | None:
        if not is_text(grid[name]):
            if name in declared.categorical or not holds_text(grid[name]):
                return None
            return parse_iso_levels(*read_levels(cells_of(grid[name])), writing)  # as in the library
        return (
            parse_numbers(grid[name], writing)
            if name in declared.numeric
            else _parse(grid[name], name in declared.categorical, writing)
        )

    # Arrow releases the GIL, but on short columns threads would only fight over it.
    with ThreadPoolExecutor(pa.cpu_count() if grid.rows > _FEWEST_ROWS_FOR_THREADS else 1) as pool:
        results = dict(zip(names, pool.map(parse, names), strict=True))
    accepted = {
        name: found for name, found in results.items() if isinstance(found, Parsed) and not found.strays.any()
    }
    typed = {}
    with grid.locating():
        for name, found in results.items():
            if name in accepted:
                typed[name] = _settle(
                    name, accepted[name], preferences(accepted[name], accepted, grid, reading), reading
                )
                continue
            if isinstance(found, Parsed):
                _judge_strays(name, found, name in declared.numeric, reading)
            elif found:
                reading.remark_on_cells(
                    name,
                    f"{quoted(name)} is text, to keep the zeros of codes such as {found}. "
                    "--numeric overrides this.",
                )
            if holds_text(grid[name]):
                typed[name] = _merge_levels(name, grid[name], declared, reading)
            else:
                cells = cells_of(grid[name])
                typed[name] = Typed(cells, typed_column(cells, name))
    return typed


def _parse(text: Any, as_levels: bool, writing: Writing) -> Parsed | str | None:
    """The column as numbers or dates, whichever reads more of it. Else a code with leading zeros, if any."""
    best = parse_numbers(text, writing)
    if best.strays.sum() < len(text) / 2 and (code := first_padded_code(text)):
        return None if as_levels else code
    if as_levels:  # numbers still, so that 3, 3.0 and a gap spelled NA mean what they do elsewhere
        return best if _are_distinct_values(best) else None
    if best.strays.any():
        dates = parse_dates(text, writing)
        best = dates if dates.strays.sum() < best.strays.sum() else best
    return None if np.isnan(best.any_reading).all() else best


def _are_distinct_values(parsed: Parsed) -> bool:
    """Whether reading the cells as numbers loses nothing, unlike with long ids or the
    versions 1.1 and 1.10.
    """
    known = ~np.isnan(parsed.any_reading)
    values = parsed.any_reading[known]
    if (
        parsed.strays.any()
        or parsed.notes
        or not known.any()
        or np.abs(values).max() >= _LARGEST_EXACT_INTEGER
    ):
        return False
    return (values == np.round(values)).all() or len(parsed.text.filter(known).unique()) == len(
        np.unique(values)
    )


def _judge_strays(name: str, parsed: Parsed, must_parse: bool, reading: Reading) -> None:
    """Refuse a column of numbers or dates with a few other cells. Any other mixture is text."""
    values = parsed.any_reading[~np.isnan(parsed.any_reading)]
    strays = int(parsed.strays.sum())
    share = strays / (strays + len(values))
    is_slip = must_parse or share <= 0.05 or (strays <= 2 and share <= 0.5)
    if len(np.unique(values)) > _FEW_VALUES:
        is_slip |= share <= 0.1 or len(parsed.text.filter(parsed.strays).unique()) <= 5
        is_slip |= parsed.is_mixed
    if is_slip:
        is_units_row = parsed.strays[0] and strays == 1
        first = "If this is a row of units, remove it. Or" if is_units_row else "Mend it, or"
        options = f"--gap TEXT if it means a gap, --categorical {quoted(name)} or --drop {quoted(name)}"
        parsed.refuse_strays(name, f" {first} pass {options}.")
    if share < 0.5:
        example = quoted(parsed.text[int(parsed.strays.argmax())].as_py())
        reading.remark_on_cells(
            name,
            f"{quoted(name)} is text: {share:.0%} of its cells, such as {example}, aren't {parsed.kind}s.",
        )


def _settle(name: str, parsed: Parsed, preferred: Iterable[str | None], reading: Reading) -> Typed:
    values, notation = parsed.settle(name, preferred)
    for note in parsed.notes:
        reading.remark_on_cells(name, f"In {quoted(name)}, {note}.")
    column = Column(name, parsed.kind, writing=Writing(notation, parsed.unit, tuple(reading.gaps)))
    return Typed(as_arrow(values, column), column)


def as_arrow(values: Floats, column: Column) -> Any:
    if column.kind != "date":
        return pa.array(values)
    gaps = np.isnan(values)
    whole, fraction = np.divmod(np.where(gaps, 0, values), 1)
    ticks = whole.astype(np.int64) * 10**6 + np.round(fraction * 1e6).astype(np.int64)
    return pa.array(ticks, pa.timestamp("us", column.writing.unit or None), mask=gaps)


def holds_text(cells: Any) -> bool:
    return is_text(cells) or (
        pa.types.is_dictionary(cells.type) and not cells.type.ordered and is_text(cells_of(cells).dictionary)
    )


def count_spellings(text: Any) -> dict[str, int]:
    return _in_use(*read_levels(cells_of(text)))


def _in_use(places: Any, spellings: list[str]) -> dict[str, int]:
    counts = count_levels(places, len(spellings)).tolist()
    return {text: count for text, count in zip(spellings, counts, strict=True) if count}


def _merge_levels(name: str, text: Any, declared: Declared, reading: Reading) -> Typed:
    places, spellings = read_levels(cells_of(text))
    present, keep_case = (
        declared.spellings.get(name) or _in_use(places, spellings),
        name in declared.keep_case,
    )
    aliases = merge_spellings(present, keep_case)
    levels = [aliases.get(text, text) for text in spellings]
    merged = [
        f"{quoted(text)} into {quoted(level)}"
        for text, level in aliases.items()
        if level and (level in present or tidy(text) != level)
    ]
    if merged:
        hint = (
            " --keep-case keeps letter case apart." if any(tidy(a) != b for a, b in aliases.items()) else ""
        )
        reading.remark_on_cells(name, f"In {quoted(name)}, merged {listed(merged, 4)}.{hint}")
    return Typed(
        relabel(places, levels),
        Column(
            name, "category", writing=Writing(aliases=tuple(sorted(aliases.items())), keep_case=keep_case)
        ),
    )


def relabel(places: Any, levels: Sequence[str | None]) -> Any:
    """A dictionary array in which equal levels are one, and blank ones are gaps."""
    codes: dict[str, int] = {}
    moved = np.array([*(codes.setdefault(level, len(codes)) if level else -1 for level in levels), -1])[
        places
    ]
    return pa.DictionaryArray.from_arrays(
        moved.astype(np.int32), pa.array(codes, pa.large_string()), mask=moved < 0
    )
