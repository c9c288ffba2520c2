"""Takes a bounded sample of a table's encoded rows."""

from typing import NamedTuple

import numpy as np

from splitwood.arrays import Array, Floats, Integers
from splitwood.evaluation.importances import take_rows
from splitwood.evaluation.truth import TrueLabels
from splitwood.model.fitted import Model
from splitwood.model.tree_predictor import Rows


class RowSample(NamedTuple):
    """Some of a table's rows in random order, so that the first few are a sample too."""

    columns: list[Array]  # encoded, one for each of the model's `used_features`
    indices: Integers
    weights: Floats
    threads: int
    offset: Floats | None

    def first(self, count: int) -> "RowSample":
        columns = [values[:count] for values in self.columns]
        offset = None if self.offset is None else self.offset[:count]
        return RowSample(columns, self.indices[:count], self.weights[:count], self.threads, offset)

    @property
    def rows(self) -> Rows:
        return Rows([*self.columns], len(self.indices), self.threads)


def sample_rows(
    model: Model, rows: Rows, truth: TrueLabels | None, most: int, offset: Floats | None = None
) -> RowSample:
    """Draw from the encoded rows that have any weight. `offset` is for rows with no `truth` to hold it."""
    offset = offset if truth is None else truth.offset
    weights = np.ones(rows.size) if truth is None or truth.weights is None else truth.weights
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(weights))[:most]
    offset = None if offset is None else offset[chosen]
    return RowSample(take_rows(model, rows, chosen), chosen, weights[chosen], rows.threads, offset)
