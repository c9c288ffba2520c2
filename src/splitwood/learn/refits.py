"""Held-out predictions for a method whose own fit makes none: it is fitted again on folds."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from splitwood import progress
from splitwood.arrays import Floats, Integers, is_whole
from splitwood.data.bin_codes import BinCodes
from splitwood.data.communicator import SINGLE_PROCESS
from splitwood.data.dataset import Dataset
from splitwood.data.folds import TEST, TRAIN, make_folds
from splitwood.data.schema import recoded
from splitwood.data.time_split import TimeSplit, is_time_series_split
from splitwood.learn.held_out import HeldOut, gather_held_out
from splitwood.model.deriving_predictor import DerivingPredictor
from splitwood.model.fitted import Model
from splitwood.model.tree_predictor import Rows

_FOLDS, _ENOUGH_ROWS = 5, 4000
_CELLS_AT_ONCE = 4_000_000


def predict_by_refits(learner: Any, dataset: Dataset) -> HeldOut | None:
    """Return a sample of held-out predictions, from folds that follow the learner's `cv` and the groups."""
    if dataset.comm.is_single and dataset.worker_group.rank > 0:  # the first worker has the same rows
        return None
    dataset = replace(learner.with_derived_columns(dataset), worker_group=SINGLE_PROCESS)
    data, cv = learner.prepare(dataset), learner.setting("cv")
    # A fold's own folds can follow a count or the order in time, but not a list of rows.
    follows = is_whole(cv) or isinstance(cv, TimeSplit) or is_time_series_split(cv)
    changes = {"derive_columns": False, "cv": cv if follows else None, "verbose": 0, "earlier": None}
    inner = replace(learner, **{name: own for name, own in changes.items() if hasattr(learner, name)})
    by_fold = []
    for mask in make_folds(data, cv, learner.search_seed(), _FOLDS, _ENOUGH_ROWS).masks:
        with progress.unreported():
            model = deepcopy(inner).fit_model(replace(dataset, is_trained=mask & TRAIN != 0)).model
        rows = np.flatnonzero(mask & TEST)
        origins = rows if data.origins is None else data.origins[rows]
        by_fold.append((rows, predict_rows(model, dataset, origins, data.threads)))
    return gather_held_out(data, by_fold)


def predict_rows(model: Model, dataset: Dataset, rows: Integers, threads: int) -> Floats:
    """Return `predict_values` for rows of a dataset, whose categories the model may code otherwise."""
    predictor = model.predictor
    if isinstance(predictor, DerivingPredictor) and dataset.schema.derivations:
        predictor = predictor.inner

    def column(feature: int, some: Integers) -> Any:
        values, shared, own = (
            dataset.columns[feature],
            dataset.schema.columns[feature],
            model.schema.columns[feature],
        )
        values = values[some] if isinstance(values, BinCodes) else values.take(some)
        return values if own.categories == shared.categories else recoded(values, shared.recoding(own))

    found = []
    for some in np.array_split(rows, len(rows) * len(predictor.features) // _CELLS_AT_ONCE + 1):
        table = Rows([column(feature, some) for feature in predictor.features], len(some), threads)
        found.append(predictor.find_values(table))
    return np.concatenate(found)
