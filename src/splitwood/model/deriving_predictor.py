"""Predicts with trees that test derived columns, from rows that hold only the table's own."""

from collections.abc import Callable
from typing import Any

from splitwood.data.derived_columns import Deriver, RowDeriver
from splitwood.data.schema import Schema
from splitwood.model.tree_predictor import Rows

_MOST_ROWS_AS_A_MATRIX = 8


class DerivingPredictor:
    """Has the methods of another predictor, and derives that one's columns before each call."""

    def __init__(self, inner: Any, schema: Schema) -> None:
        self.inner, self._derive = inner, Deriver(schema, inner.features)
        self.features = self._derive.sources
        self._derive_rows = RowDeriver(schema, self._derive)

    def tested_rows(self, rows: Rows) -> Rows:
        """Return the rows with the columns of `inner.features`."""
        given = rows.columns
        sources = dict(zip(self.features, given, strict=True)) if isinstance(given, list) else [*given.T]
        return rows._replace(columns=self._derive(sources))

    def _completed(self, rows: Rows) -> Rows:
        if isinstance(rows.columns, list) or not 0 < rows.size <= _MOST_ROWS_AS_A_MATRIX:
            return self.tested_rows(rows)
        return Rows(self._derive_rows(rows.columns), rows.size, rows.threads)

    def find_values(self, rows: Rows) -> Any:
        return self.inner.find_values(self._completed(rows))

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if not name.startswith("find_"):  # only those take the rows first
            raise AttributeError(name)
        method = getattr(self.inner, name)
        return lambda rows, *arguments: method(self._completed(rows), *arguments)
