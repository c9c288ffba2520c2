"""scikit-learn's `score` for a Dask table, which is added up a partition at a time."""

from functools import partial
from typing import Any

import numpy as np

from splitwood.data.source import as_array
from splitwood.data.targets import read_targets, read_weights
from splitwood.distributed.dask_tables import as_partitions
from splitwood.distributed.partitions import Partition
from splitwood.learn.ensemble.out_of_bag import r_squared
from splitwood.model.exposure import exposure_of_totals
from splitwood.model.fitted import Model


def score_partitions(model: Model, given: Partition) -> float:
    """Return the accuracy or R².

    X and y are computed together, since separately their rows could come in different orders.
    """
    if not (found := [*filter(None, as_partitions(given).map(partial(_summarise, model)))]):
        raise ValueError("The table has no rows of positive weight.")
    weights, scores, moments = map(np.array, zip(*found, strict=True))
    mean = partial(np.average, axis=0, weights=weights)
    if model.is_classifier:
        return float(mean(scores))
    return r_squared(mean(scores), mean(moments[:, 1] + (moments[:, 0] - mean(moments[:, 0])) ** 2))


def _summarise(model: Model, partition: Partition) -> tuple[float, Any, Any] | None:
    """Return a partition's weight, accuracy or squared errors, and its targets' means and variances."""
    X, y, sample_weight, _, offset, exposure = partition
    exposure = exposure_of_totals(model.targets[0], X, exposure, np.shape(X)[0])
    predicted = model.central_predictions(model.predict(X, offset=offset, exposure=exposure, n_jobs=1))
    predicted = predicted.reshape(-1, len(model.targets))
    weights = read_weights(1 if sample_weight is None else sample_weight, len(predicted), is_partition=True)
    if weights is None or not weights.any():
        return None
    mean, truth = (
        partial(np.average, axis=0, weights=weights),
        read_targets(y, len(predicted), model.is_classifier)[1],
    )
    if model.is_classifier:
        return weights.sum(), mean((predicted == as_array(y).reshape(predicted.shape)).all(axis=1)), ()
    return weights.sum(), mean((truth - predicted) ** 2), (mean(truth), mean((truth - mean(truth)) ** 2))
