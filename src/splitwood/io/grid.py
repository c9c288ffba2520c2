"""A file's cells under their column names, before they are typed."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from splitwood.arrays import Integers, Mask
from splitwood.caching import cached_property
from splitwood.data.cells import is_text
from splitwood.data.notation import CellError, holds
from splitwood.data.source import cells_of
from splitwood.io.read_options import EVERY_COLUMN, LONGEST_CELL, MOST_COLUMNS, ReadOptions, name_key
from splitwood.io.tags import TAG, untagged
from splitwood.notices import InputError, Notice, Option, Part, SeveralErrors
from splitwood.wording import closest, listed, quoted, suggestion

Format = Literal["text", "workbook", "json", "parquet", "arff", "frame"]
_MOST_FAULTS_IN_FULL = 10


def refuse(faults: Mapping[str, Notice]) -> None:
    """Raise one error for all the columns' faults, so that one run shows all there is to mend."""
    lines, rest = [*faults.values()][:_MOST_FAULTS_IN_FULL], [*faults][_MOST_FAULTS_IN_FULL:]
    if len(lines) == 1:
        raise InputError(lines[0].kind, lines[0].parts)
    if lines:
        more = [Notice("bad_columns", f"So do {listed([*map(quoted, rest)], 200)}.")] * bool(rest)
        raise SeveralErrors(Notice("bad_columns", f"{len(faults):,} columns need attention."), *lines, *more)


@dataclass(frozen=True, eq=False)
class Grid:
    """The cells of a table, with where each row came from."""

    origin: str  # the file, as messages name it
    names: list[str]
    columns: list[Any]  # Arrow arrays: text with null for an empty cell, or Parquet's own types
    lines: Integers  # (n_rows,); where each row starts in the file
    format: Format = "text"
    unnamed: frozenset[str] = frozenset()  # the names made up for empty header cells
    separator: str | None = None
    has_tags: bool = False  # whether `columns` may have tags.TAG, which grid[name] leaves out
    quotes_text: bool = False  # whether the file puts all its text in quotes, as R does
    unreadable: Mapping[str, Notice] = field(default_factory=dict)  # by column, why it can't be used
    # For rows from several files: their names, and by row which it came from.
    files: tuple[str, ...] = ()
    file_by_row: Integers | None = None

    @property
    def rows(self) -> int:
        return len(self.lines)

    def __getitem__(self, name: str) -> Any:
        return self.untagged._by_name[name] if self.has_tags else self._by_name[name]

    def tagged(self, name: str) -> Any:
        """Return a column with its tags."""
        return self._by_name[name]

    def as_numbers(self, name: str) -> Any:
        """Return a column of text in which a typed 1.234 is 1.2340, which fits only a decimal point."""
        return self[name] if self.format == "text" else self._without_tags(name, "0")

    def _without_tags(self, name: str, replacement: str) -> Any:
        cells = self._by_name[name]
        if self.has_tags and is_text(cells) and holds(cells, TAG):
            return pc.replace_substring(cells, TAG, replacement)
        return cells

    @cached_property
    def untagged(self) -> "Grid":
        return replace(self, columns=[self._without_tags(name, "") for name in self.names], has_tags=False)

    @property
    def has_typed_text(self) -> bool:
        """Whether a word like NA is always text, since the format has its own way to say missing."""
        return self.format not in ("text", "workbook")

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
        """Return the file's spelling of a name, or None if it has no such column."""
        if name in self._by_name:
            return name
        alike = self._by_key.get(name_key(name), [])
        return alike[0] if len(alike) == 1 else None

    @property
    def line_word(self) -> str:
        return "line" if self.format in ("text", "json") else "row"

    @property
    def usual_mark(self) -> str | None:
        """The decimal mark that goes with its separator, if one does."""
        return {",": ".", ";": ","}.get(self.separator or "") if len(self.names) > 1 else None

    def require(self, name: str, purpose: Part, others: Sequence[str] = ()) -> str:
        return self.require_all([name], purpose, others)[0]

    def require_all(self, names: Sequence[str], purpose: Part, others: Sequence[str] = ()) -> list[str]:
        """Return the file's spelling of each name. `purpose` ends the error for any that it lacks.

        That error suggests no column that is among the names or the `others`, since those have their own use.
        """
        found = {name: self.find(name) for name in names}
        if absent := [name for name in names if found[name] is None]:
            taken = {*filter(None, map(self.find, [*names, *others]))}
            nearest, hint = suggestion(absent[0], self.names, taken), tuple[Part, ...]()
            if self.separator and len(self.names) == 1:
                hint = " If that is several names, pass ", Option("separator"), "."
            elif self.separator and closest(absent[0], self.names) is None and not any(found.values()):
                hint = " If the file has no header, name its columns with ", Option("names"), "."
            fault = f"{self.origin} has no column {listed([*map(quoted, absent)])} "
            raise InputError("no_such_column", fault, purpose, f". {nearest}", hint)
        return [str(found[name]) for name in names]

    def with_missing_columns(self, reading: ReadOptions, predictors: Iterable[str]) -> ReadOptions:
        """Return the options with their declared missing values under this file's column names."""
        missing: dict[str, tuple[str, ...]] = {}
        for given, values in reading.column_missing.items():
            is_every = given == EVERY_COLUMN and self.find(given) is None
            for name in (
                filter(None, map(self.find, predictors))
                if is_every
                else [self.require(given, ("for ", Option("missing_values")))]
            ):
                missing[name] = (*missing.get(name, ()), *values)
        return replace(reading, column_missing=missing)

    def filtered(self, rows: Mask) -> "Grid":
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
    def noting(self, name: str, faults: dict[str, Notice]) -> Iterator[None]:
        """Add what is wrong with a column to `faults`, with a cell's place in the file."""
        try:
            yield
        except CellError as error:
            faults.setdefault(name, error.at(self.place(error.row)))
        except InputError as error:
            faults.setdefault(name, error.notice)
        except ValueError as error:
            faults.setdefault(name, Notice("bad_column", str(error)))

    def faults_in(self, names: Iterable[str]) -> dict[str, Notice]:
        """Return the faults of these columns that are known before any cell is typed."""
        return {name: self.unreadable[name] for name in names if name in self.unreadable}


def make_grid(
    origin: str, header: Sequence[str], columns: Sequence[Any], lines: Integers, form: Format
) -> Grid:
    """Tidy the names, and leave out nameless empty columns."""
    check_width(origin, len(header))
    kept = [
        (at, untagged(name).strip())
        for at, name in enumerate(header)
        if name.strip() or not is_blank(columns[at]).all()
    ]
    names = [name or f"column {at + 1}" for at, name in kept]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        places = [str(at + 1) for (at, _), name in zip(kept, names, strict=True) if name == repeated[0]]
        raise InputError(
            "repeated_name",
            f"{origin}: the header names columns {' and '.join(places[:2])} both {quoted(repeated[0])}. "
            "Rename one; or pass ",
            (Option("names"), " if the file has no header, or ", Option("header_rows", 2), " if it has two."),
        )
    unnamed = frozenset(name for name, (_, given) in zip(names, kept, strict=True) if not given)
    grid = Grid(
        origin,
        names,
        [columns[at] for at, _ in kept],
        lines,
        form,
        unnamed,
        has_tags=form in ("workbook", "json"),
    )
    for name, column in zip(grid.names, grid.columns, strict=True):
        if is_text(column) and column.nbytes > LONGEST_CELL:
            row = pc.index(pc.greater(pc.binary_length(column), LONGEST_CELL), True).as_py()
            if row >= 0:
                raise ValueError(f"{grid.place(row)}: {long_cell_fault(f'the cell in {quoted(name)}')}")
    return grid


def joined(origin: str, grids: Sequence[Grid]) -> Grid:
    """Concatenate grids, matching their columns by name."""
    if len(grids) == 1:
        return grids[0]
    widest = max(grids, key=lambda grid: len(grid.names))
    tables = [pa.table(with_columns_of(widest, grid).columns, widest.names) for grid in grids]
    tables = _with_one_type([table for table in tables if len(table)] or tables[:1])
    try:
        table = pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException as error:
        raise ValueError(f"The files of {origin} give a column different types. {error}") from None
    files = tuple(dict.fromkeys(grid.origin for grid in grids))
    numbers = {name: number for number, name in enumerate(files)}
    return replace(
        widest,
        origin=origin,
        columns=[column if is_text(column) else column.combine_chunks() for column in table.columns],
        lines=np.concatenate([grid.lines for grid in grids]),
        has_tags=any(grid.has_tags for grid in grids),
        unreadable={
            widest.find(name) or name: why for grid in grids for name, why in grid.unreadable.items()
        },
        files=files,
        file_by_row=np.repeat(
            np.array([numbers[grid.origin] for grid in grids], np.int32), [grid.rows for grid in grids]
        ),
    )


def _with_one_type(tables: list[Any]) -> list[Any]:
    """Where files' types differ, make an all-missing column untyped, and decode a dictionary column."""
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


def with_columns_of(widest: Grid, grid: Grid) -> Grid:
    """Return the grid with the columns of `widest`.

    Only a nameless column may be absent, since an empty one of those is left out.
    """
    columns = [
        pa.nulls(grid.rows, pa.string())
        if name in widest.unnamed and name not in grid.names
        else grid.tagged(grid.require(name, f"as {widest.origin} has"))
        for name in widest.names
    ]
    return replace(grid, names=widest.names, columns=columns, unnamed=widest.unnamed)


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
