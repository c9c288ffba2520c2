"""Reads the columns that a fitted model needs from a grid."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from splitwood.data.cells import read_numbers
from splitwood.data.schema import Column
from splitwood.data.source import cells_of
from splitwood.data.targets import Target, target_column
from splitwood.io.apply_schema import apply_schema, as_table
from splitwood.io.grid import Grid
from splitwood.io.inference import Typed
from splitwood.io.read_options import ReadOptions
from splitwood.model.fitted import Model
from splitwood.notices import ignore
from splitwood.wording import quoted


def reading_for(model: Model, reading: ReadOptions, *other_names: str) -> ReadOptions:
    """Return the options with what the model knows of its files: their column names and encoding."""
    return replace(reading, expected=[*model.schema.names, *other_names], usual_encoding=model.encoding)


class FeatureReader:
    """Reads a model's features from the chunks of one table.

    It reads only the columns that the model tests, unless `reads_all`. `further` are others to read, by
    position, such as its intervals need. Those that are `optional` are left out if they can't be read.
    """

    def __init__(
        self,
        model: Model,
        reads_all: bool = False,
        further: Mapping[int, Column] | None = None,
        optional: Collection[int] = (),
    ) -> None:
        self._model = model
        self._further, self._optional = further or {}, optional
        self._features = range(model.n_features_in_) if reads_all else model.used_features
        # A model without column names gets the table's. That copy is kept, since its predictor is costly.
        self._named = {tuple(model.schema.names): model} if model.schema.named else {}

    def read(self, grid: Grid, reading: ReadOptions, besides: Sequence[str] = ()) -> tuple[Model, Any]:
        """Return the model that predicts the typed table, and that table.

        A model without column names takes the grid's columns in order, apart from those in `besides`.
        """
        names = self._names_in(grid, besides)
        needed = [replace(self._model.schema.columns[at], name=names[at]) for at in self._features]
        reading = grid.with_missing_columns(reading, names)
        cells = apply_schema(grid, needed, reading, "which the model needs")
        further = {
            at: replace(own, name=names[at]) for at, own in self._further.items() if names[at] not in cells
        }
        # These know only a sample's categories, so one that is new to them is no news.
        read = partial(
            apply_schema, grid, reading=replace(reading, notify=ignore), purpose="which the intervals need"
        )
        if required := [column for at, column in further.items() if at not in self._optional]:
            cells |= read(required)
        for at in (at for at in further if at in self._optional and grid.find(names[at])):
            with suppress(ValueError):
                cells |= read([further[at]])
        if names not in self._named:
            self._named[names] = _with_names(self._model, names)
        return self._named[names], as_table(cells, grid.rows, [*needed, *further.values()])

    def _names_in(self, grid: Grid, besides: Sequence[str]) -> tuple[str, ...]:
        if self._model.schema.named:
            return tuple(self._model.schema.names)
        names = tuple(name for name in grid.names if name not in besides)
        if len(names) != self._model.n_features_in_:
            raise ValueError(
                f"The model was fitted on {self._model.n_features_in_} columns without names, "
                f"so it reads by position, but {grid.origin} has {len(names)}."
                + " Import it again with its columns' names."
                * bool(self._model.origin)
            )
        return names


def interval_columns(model: Model) -> dict[int, Column]:
    """Return the columns that the width of the model's intervals depends on, by position."""
    spreads = [one.spread for one in model.intervals if one.spread]
    return {at: spread.schema.columns[at] for spread in spreads for at in spread.used_features}


def _with_names(model: Model, names: Sequence[str]) -> Model:
    columns = tuple(
        replace(column, name=name) for column, name in zip(model.schema.given, names, strict=True)
    )
    intervals = tuple(
        replace(one, spread=one.spread and _with_names(one.spread, names)) for one in model.intervals
    )
    return replace(model, schema=replace(model.schema.with_given(columns), named=True), intervals=intervals)


def target_cells(grid: Grid, target: Target, name: str, reading: ReadOptions) -> Any:
    reading = grid.with_missing_columns(reading, ())
    return cells_of(apply_schema(grid, [target_column(target, name)], reading, "with the true values")[name])


def role_values(typed: Typed, role: str) -> Any:
    """Return the numbers of a weight, an exposure or an offset, which aren't yet checked for being valid."""
    if typed.column.kind != "number":
        raise ValueError(f"The {role} {quoted(typed.column.name)} must hold numbers.")
    return read_numbers(typed.cells, typed.column)
