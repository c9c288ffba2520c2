"""A sample of a fit's held-out predictions, on which its prediction intervals rest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from splitwood.arrays import Floats, Integers
from splitwood.data.bins import draw_at_most
from splitwood.data.training_set import TrainingSet

# More rows would hardly move an interval. A wide table gets fewer, to limit the memory.
_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 20_000, 4000, 2_000_000

# Each fold's held-out rows, and their predictions in the shape of `Model.predict_values`.
FoldPredictions = Sequence[tuple[Integers, Floats]]


class HeldOut(NamedTuple):
    """Rows of the whole table, each predicted by a model that didn't see it."""

    rows: Integers  # ascending; with frequency weights, a row appears once for each case
    predictions: Floats  # (n_rows, n_outputs)
    weights: Floats | None


def calibration_rows(rows: int, columns: int, first: int = 0, all_rows: int | None = None) -> Integers:
    """Return the sample's positions among `rows` held-out rows, which follow `first` others of `all_rows`."""
    most = int(np.clip(_MOST_CELLS // columns, _FEWEST_ROWS, _MOST_ROWS))
    places = draw_at_most(most, first, rows, rows if all_rows is None else all_rows)
    return np.arange(rows) if places is None else places


def gather_held_out(data: TrainingSet, by_fold: FoldPredictions) -> HeldOut | None:
    """Return a sample from all workers, or None if there are no folds."""
    if not by_fold:
        return None
    rows, values = map(np.concatenate, zip(*by_fold, strict=True))
    comm, order = data.comm, np.argsort(rows, kind="stable")
    place = comm.exclusive_scan(len(rows)), comm.sum(len(rows))
    order = order[calibration_rows(len(rows), len(data.schema.given), *place)]
    rows, values = rows[order], values[order].reshape(len(order), values.shape[1] * values.shape[2])
    return HeldOut(
        comm.concatenate((rows if data.origins is None else data.origins[rows]) + np.int64(comm.first_row)),
        comm.concatenate(values),
        None if data.weights is None else comm.concatenate(data.weights[rows]),
    )
