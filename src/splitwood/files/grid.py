"""A file's cells under their column names, before they are typed."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, dropwhile, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from splitwood.arrays import Integers, Mask
from splitwood.files.reading import LONGEST_CELL, MOST_COLUMNS, Reading
from splitwood.table.cells import is_text
from splitwood.table.notation import CellError
from splitwood.table.source import cells_of
from splitwood.wording import counted, quoted, suggestion

HEADER_SEARCH_ROWS = 100
_PLAIN_NUMBER = re.compile(r"\s*-?[0-9][0-9.,]*\s*")
_CELLS_PER_BATCH = 500_000

Row = tuple[int, Sequence[str]]  # its line, and its cells


def name_key(name: str) -> str:
    """What is left of a name without its letter case, spaces and underscores."""
    return "".join(name.casefold().replace("_", " ").split())


@dataclass(frozen=True, eq=False)
class Grid:
    origin: str  # the file, as messages name it
    names: list[str]
    columns: list[Any]  # Arrow arrays: text with null for an empty cell, or Parquet's own types
    lines: Integers  # where each row starts in the file
    line_word: str = "line"
    unnamed: frozenset[str] = frozenset()  # the names that stand in for an empty header cell
    separator: str | None = None
    # For rows from several files: their names, and by row which it came from.
    files: tuple[str, ...] = ()
    file_by_row: Integers | None = None

    @property
    def rows(self) -> int:
        return len(self.lines)

    def __getitem__(self, name: str) -> Any:
        return self._by_name[name]

    @cached_property
    def _by_name(self) -> dict[str, Any]:
        return dict(zip(self.names, self.columns, strict=True))

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.names:
            names.setdefault(name_key(name), []).append(name)
        return names

    def find(self, name: str) -> str | None:
        """The file's spelling of a name."""
        if name in self._by_name:
            return name
        alike = self._by_key.get(name_key(name), [])
        return alike[0] if len(alike) == 1 else None

    def require(self, name: str, purpose: str) -> str:
        if (found := self.find(name)) is None:
            hint = (
                " If that is several names, pass --separator."
                if self.separator and len(self.names) == 1
                else ""
            )
            raise ValueError(
                f"{self.origin} has no column {quoted(name)} {purpose}. {suggestion(name, self.names)}{hint}"
            )
        return found

    def keeping(self, rows: Mask) -> "Grid":
        if rows.all():
            return self
        return replace(
            self,
            columns=[column.filter(rows) for column in self.columns],
            lines=self.lines[rows],
            file_by_row=None if self.file_by_row is None else self.file_by_row[rows],
        )

    def texts_in(self, row: int) -> list[str]:
        return [(column[row].as_py() or "").strip() for column in self.columns]

    def place(self, row: int) -> str:
        origin = self.origin if self.file_by_row is None else self.files[self.file_by_row[row]]
        return f"{origin}, {self.line_word} {self.lines[row]}"

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Give a fault in a cell its place in the file."""
        try:
            yield
        except CellError as error:
            raise ValueError(f"{self.place(error.row)}: {error.fault}") from None


def make_grid(
    origin: str, header: Sequence[str], columns: Sequence[Any], lines: Integers, line_word: str
) -> Grid:
    """Tidy the names, and leave out nameless empty columns."""
    check_width(origin, len(header))
    kept = [
        (at, name.strip())
        for at, name in enumerate(header)
        if name.strip() or not is_blank(columns[at]).all()
    ]
    names = [name or f"column {at + 1}" for at, name in kept]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        places = [str(at + 1) for (at, _), name in zip(kept, names, strict=True) if name == repeated[0]]
        raise ValueError(
            f"{origin}: the header names columns {' and '.join(places[:2])} both {quoted(repeated[0])}. "
            "Rename one, or add a header if the first line is data."
        )
    unnamed = frozenset(name for name, (_, given) in zip(names, kept, strict=True) if not given)
    grid = Grid(origin, names, [columns[at] for at, _ in kept], lines, line_word, unnamed)
    for name, column in zip(grid.names, grid.columns, strict=True):
        if is_text(column) and column.nbytes > LONGEST_CELL:
            row = pc.index(pc.greater(pc.binary_length(column), LONGEST_CELL), True).as_py()
            if row >= 0:
                raise ValueError(f"{grid.place(row)}: {long_cell_fault(f'the cell in {quoted(name)}')}")
    return grid


def joined(origin: str, grids: Sequence[Grid]) -> Grid:
    """End to end, with their columns matched by name."""
    if len(grids) == 1:
        return grids[0]
    model = max(grids, key=lambda grid: len(grid.names))
    tables = [pa.table(with_columns_of(model, grid).columns, model.names) for grid in grids]
    tables = _with_one_type([table for table in tables if len(table)] or tables[:1])
    try:
        table = pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException as error:
        raise ValueError(f"The files of {origin} give a column different types. {error}") from None
    files = tuple(dict.fromkeys(grid.origin for grid in grids))
    numbers = {name: number for number, name in enumerate(files)}
    return replace(
        model,
        origin=origin,
        columns=[column if is_text(column) else column.combine_chunks() for column in table.columns],
        lines=np.concatenate([grid.lines for grid in grids]),
        files=files,
        file_by_row=np.repeat(
            np.array([numbers[grid.origin] for grid in grids], np.int32), [grid.rows for grid in grids]
        ),
    )


def _with_one_type(tables: list[Any]) -> list[Any]:
    """Where files differ, a column of nothing but gaps has no type, and a category is its values."""
    for place, name in enumerate(tables[0].column_names):
        if len({table[name].type for table in tables}) == 1:
            continue
        are_coded = all(pa.types.is_dictionary(table[name].type) for table in tables)
        for number, table in enumerate(tables):
            if is_blank(cells := cells_of(table[name])).all():
                cells = pa.nulls(len(cells))
            elif pa.types.is_dictionary(cells.type) and not are_coded:
                cells = cells.dictionary_decode()
            tables[number] = table.set_column(place, name, cells)
    return tables


def with_columns_of(model: Grid, grid: Grid) -> Grid:
    """Only a nameless column may be absent, since one that is empty is left out."""
    columns = [
        pa.nulls(grid.rows, pa.string())
        if name in model.unnamed and name not in grid.names
        else grid[grid.require(name, f"as {model.origin} has")]
        for name in model.names
    ]
    return replace(grid, names=model.names, columns=columns, unnamed=model.unnamed)


def long_cell_fault(cell: str) -> str:
    return f"{cell} is past the limit of {LONGEST_CELL:,} bytes."


def check_width(origin: str, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise ValueError(f"{origin} has {columns:,} columns, past the limit of {MOST_COLUMNS:,}.")


def is_blank(column: Any) -> Mask:
    if not is_text(column):
        return column.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)
    blank = pc.or_(pc.utf8_is_space(column), pc.equal(column, ""))
    return blank.fill_null(True).to_numpy(zero_copy_only=False)


def without_empty_rows(grid: Grid, reading: Reading) -> Grid:
    if len(grid.columns) == 1:  # there, an empty line is a row with a gap
        return grid
    empty = np.arange(grid.rows)
    for column in grid.columns:
        empty = empty[is_blank(column if len(empty) == grid.rows else column.take(empty))]
        if not len(empty):
            return grid
    kept = grid.keeping(~np.isin(np.arange(grid.rows), empty))
    if kept.rows and (
        between := int(((grid.lines[empty] > kept.lines[0]) & (grid.lines[empty] < kept.lines[-1])).sum())
    ):
        reading.remark(f"Skipped {counted(between, 'empty row')} between the data rows.")
    return kept


def _filled(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _count_names(cells: Sequence[str], expected: set[str], is_first: bool) -> int:
    """One expected name beside numbers, below another wide row, is more likely a value in the data."""
    count = len(expected.intersection(map(name_key, cells)))
    return 0 if count == 1 and not is_first and any(map(_PLAIN_NUMBER.fullmatch, cells)) else count


def find_header(origin: str, head: Sequence[Row], reading: Reading) -> int:
    """Which of the first rows is the header: titles and notes above it have fewer cells, or other words."""
    filled = [_filled(cells) for _, cells in head]
    if not any(filled):
        raise ValueError(f"{origin} is empty.")
    check_width(origin, max(len(cells) for _, cells in head))
    expected = {name_key(name) for name in reading.expected}
    typical = int(np.median([count for count in filled if count]))
    wide = [at for at, count in enumerate(filled) if count and count > 0.6 * typical]
    matches = [_count_names(head[at][1], expected, is_first=at == wide[0]) for at in wide]
    header = wide[matches.index(max(matches))]
    # "Target:,Survived" above a table of three columns is nearly as wide as its header, and has the name too.
    for at, count in zip(wide, matches, strict=True):
        if count == max(matches) > 0 and filled[header] + 1 < typical <= filled[at]:
            header = at
    if skipped := [cells for _, cells in head[:header] if _filled(cells)]:
        first = quoted(next(cell for cell in skipped[0] if cell.strip()))
        reading.remark(f"Skipped {counted(len(skipped), 'line')} above the header, starting with {first}.")
    return header


def grid_from_rows(origin: str, rows: Iterable[Row], reading: Reading, line_word: str = "line") -> Grid:
    rows = iter(rows)
    head = list(islice(dropwhile(lambda row: not _filled(row[1]), rows), HEADER_SEARCH_ROWS))
    at = find_header(origin, head, reading)
    header = list(head[at][1])
    needed = max(place for place, name in enumerate(header) if name.strip()) + 1
    body = _even_rows(origin, chain(head[at + 1 :], rows), needed, len(header))
    chunks: list[list[Any]] = [[] for _ in header]
    lines: list[int] = []
    while batch := list(islice(body, _CELLS_PER_BATCH // len(header) + 1)):
        lines += [line for line, _ in batch]
        for chunk, cells in zip(chunks, zip(*(cells for _, cells in batch), strict=True), strict=True):
            text = pa.array(cells, pa.string())
            chunk.append(pc.if_else(pc.equal(text, ""), None, text))
    columns = [pa.chunked_array(chunk, pa.string()) for chunk in chunks]
    return without_empty_rows(
        make_grid(origin, header, columns, np.array(lines, dtype=np.int64), line_word), reading
    )


def _even_rows(origin: str, rows: Iterable[Row], needed: int, width: int) -> Iterator[Row]:
    """Rows of the header's width. Only separators at the end of a line may be spare or lacking."""
    blank_lines: list[int] = []  # held back, because those at the end of the file are no rows at all
    for line, cells in rows:
        if not cells:
            blank_lines.append(line)
            continue
        yield from ((blank, [""] * width) for blank in blank_lines)
        blank_lines.clear()
        if len(cells) == width:
            yield line, cells
        elif not _filled(cells[width:]) and (len(cells) >= needed or not _filled(cells)):
            yield line, [*cells[:width], *[""] * (width - len(cells))]
        else:
            raise ValueError(
                f"{origin}, line {line}: the row has {counted(len(cells), 'cell')}, "
                f"but the header has {needed}. "
                f"It starts with {quoted(cells[0])}. Mend or remove it; "
                "text that holds the separator needs quotes."
            )
