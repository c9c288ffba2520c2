"""Reads the columns that a fitted model needs from a grid."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from splitwood.data.cells import read_numbers
from splitwood.data.source import cells_of
from splitwood.data.targets import Target, target_column
from splitwood.io.apply_schema import apply_schema, as_table
from splitwood.io.grid import Grid
from splitwood.io.inference import Typed
from splitwood.io.read_options import ReadOptions
from splitwood.model.fitted import Model
from splitwood.wording import quoted


def reading_for(model: Model, reading: ReadOptions, *other_names: str) -> ReadOptions:
    """Return the options with what the model knows of its files: their column names and encoding."""
    return replace(reading, expected=[*model.schema.names, *other_names], usual_encoding=model.encoding)


class FeatureReader:
    """Reads a model's features from the chunks of one table.

    It reads only the columns that the model tests, unless `reads_all`.
    """

    def __init__(self, model: Model, reads_all: bool = False) -> None:
        self._model = model
        self._features = range(model.n_features_in_) if reads_all else model.used_features
        # A model without column names gets the table's. That copy is kept, since its predictor is costly.
        self._named = {tuple(model.schema.names): model} if model.schema.named else {}

    def read(self, grid: Grid, reading: ReadOptions, besides: Sequence[str] = ()) -> tuple[Model, Any]:
        """Return the model that predicts the typed table, and that table.

        A model without column names takes the grid's columns in order, apart from those in `besides`.
        """
        names = self._names_in(grid, besides)
        needed = [replace(self._model.schema.columns[at], name=names[at]) for at in self._features]
        cells = apply_schema(grid, needed, grid.with_missing_columns(reading, names), "which the model needs")
        if names not in self._named:
            pairs = zip(self._model.schema.given, names, strict=True)
            columns = tuple(replace(column, name=name) for column, name in pairs)
            schema = replace(self._model.schema.with_given(columns), named=True)
            self._named[names] = replace(self._model, schema=schema)
        return self._named[names], as_table(cells, grid.rows, needed)

    def _names_in(self, grid: Grid, besides: Sequence[str]) -> tuple[str, ...]:
        if self._model.schema.named:
            return tuple(self._model.schema.names)
        names = tuple(name for name in grid.names if name not in besides)
        if len(names) != self._model.n_features_in_:
            raise ValueError(
                f"The model was fitted on {self._model.n_features_in_} columns without names, "
                f"so it reads by position, but {grid.origin} has {len(names)}."
            )
        return names


def target_cells(grid: Grid, target: Target, name: str, reading: ReadOptions) -> Any:
    reading = grid.with_missing_columns(reading, ())
    return cells_of(apply_schema(grid, [target_column(target, name)], reading, "with the true values")[name])


def role_values(typed: Typed, role: str) -> Any:
    """Return the numbers of a weight, an exposure or an offset, which aren't yet checked for being valid."""
    if typed.column.kind != "number":
        raise ValueError(f"The {role} {quoted(typed.column.name)} must hold numbers.")
    return read_numbers(typed.cells, typed.column)
