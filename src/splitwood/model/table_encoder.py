"""Turns whatever a model is given to predict into encoded rows."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from splitwood.data.encoding import encode, refuse_fractions
from splitwood.data.origins import XGBOOST
from splitwood.data.schema import Schema
from splitwood.data.source import as_floats, is_sparse_matrix, open_source
from splitwood.model.records import MOST_RECORDS, RecordEncoder
from splitwood.model.tree import Tree
from splitwood.model.tree_predictor import Rows
from splitwood.threads import count_threads

# In rows x trees. Below this, asking how many cores there are takes longer than it saves.
_FEWEST_PATHS_FOR_THREADS = 10_000
_MOST_CELLS_MADE_DENSE = 2_000_000
_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))


class TableEncoder:
    """Encodes the `features` that a model needs. Only a percentage makes it call `trees`."""

    def __init__(
        self, schema: Schema, features: list[int], tree_count: int, trees: Callable[[], Sequence[Tree]]
    ) -> None:
        self._schema, self._features, self._tree_count = schema, features, tree_count
        self.percent_features = _percent_features(schema, features, trees)
        self._records = RecordEncoder(schema, features, bool(self.percent_features))
        # Asking every column of a wide table for its `missing_numbers` would slow the first prediction.
        is_plain = all(
            column.kind == "number" and not (column.text_format.missing and column.missing_numbers)
            for column in schema.given
        )
        # The shape of a row, if a matrix of floats needs no encoding.
        self._matrix_row = (len(schema.given),) if is_plain and not self.percent_features else None

    def encode(self, X: Any, n_jobs: int | None) -> Rows:
        """Return a list of columns, unless X is a matrix that will do as it is."""
        if type(X) is np.ndarray and X.shape[1:] == self._matrix_row and X.dtype in _FLOATS:
            return self._rows(X, len(X), n_jobs)
        source = open_source(X)
        table = encode(self._schema, source, self._features, keep_sparse=True)
        for feature in self.percent_features:
            refuse_fractions(self._schema, source, feature, table[self._features.index(feature)])
        return self._rows(table, source.rows, n_jobs)

    def for_prediction(self, X: Any, n_jobs: int | None) -> Rows:
        """Encode in the quickest way, which for a few records is as a matrix."""
        if type(X) is not np.ndarray and (matrix := self._records(X)) is not None:
            return self._rows(matrix, len(matrix), n_jobs)
        return self.encode(as_floats(X.toarray()) if self._is_a_few_sparse_rows(X) else X, n_jobs)

    def _is_a_few_sparse_rows(self, X: Any) -> bool:
        if self._schema.origin == XGBOOST:  # to which the cells left out aren't zeros
            return False
        if not is_sparse_matrix(X) or X.shape[1:] != self._matrix_row or X.dtype.kind == "c":
            return False
        return X.shape[0] <= min(MOST_RECORDS, _MOST_CELLS_MADE_DENSE / X.shape[1])

    def _rows(self, table: Any, rows: int, n_jobs: int | None) -> Rows:
        is_large = rows > 1 and rows * self._tree_count >= _FEWEST_PATHS_FOR_THREADS
        return Rows(table, rows, count_threads(n_jobs) if is_large else 1)


def _percent_features(schema: Schema, features: list[int], trees: Callable[[], Sequence[Tree]]) -> list[int]:
    """Return the features that training wrote like 55% and that can't be fractions.

    They are split above 1%, or are a derived column's sources, whose own scale no threshold shows.
    """
    sources = {source for one in schema.columns if one.derivation for source in one.derivation.sources}
    return [
        feature
        for feature in features
        if schema.columns[feature].text_format.unit == "%"
        and (
            feature in sources
            or any(
                ((tree.feature == feature) & (tree.threshold > 1) & (tree.threshold < np.inf)).any()
                for tree in trees()
            )
        )
    ]
