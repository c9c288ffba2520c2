"""scikit-learn's two kinds of estimator, with a `score` that takes a Dask table a partition at a time."""

from functools import partial
from typing import Any

import numpy as np
from sklearn import base

from splitwood.arrays import Floats
from splitwood.data.lazy import is_lazy
from splitwood.data.source import as_array
from splitwood.data.targets import read_targets, read_weights, refuse_missing
from splitwood.distributed.partitions import Partition
from splitwood.model.fitted import Model, model_of


class ClassifierMixin(base.ClassifierMixin):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy."""
        if not is_lazy(X):
            return super().score(X, y, _checked_weights(y, sample_weight))
        weights, accuracies, _ = _summaries(model_of(self), Partition(X, y, sample_weight))
        return float(np.average(accuracies, weights=weights))


class RegressorMixin(base.RegressorMixin):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², averaged over the targets."""
        if not is_lazy(X):
            return super().score(X, y, _checked_weights(y, sample_weight))
        weights, errors, moments = _summaries(model_of(self), Partition(X, y, sample_weight))
        mean = partial(np.average, axis=0, weights=weights)
        error, spread = mean(errors), mean(moments[:, 1] + (moments[:, 0] - mean(moments[:, 0])) ** 2)
        return float(np.where(spread > 0, 1 - error / np.where(spread > 0, spread, 1), error == 0).mean())


def _checked_weights(y: Any, sample_weight: Any) -> Floats | None:
    """scikit-learn's metrics would read what lies under a mask, and take a blank for a class."""
    refuse_missing(y)
    return None if sample_weight is None else read_weights(sample_weight, len(y))


def _summaries(model: Model, given: Partition) -> list[Floats]:
    """Computed apart, the predictions and y could come in different orders."""
    from splitwood.distributed.cluster.collections import as_partitions

    if not (found := [*filter(None, as_partitions(given).map(partial(_summarise, model)))]):
        raise ValueError("The table has no rows that weigh anything.")
    return [*map(np.array, zip(*found, strict=True))]


def _summarise(model: Model, part: Partition) -> tuple[float, Any, Any] | None:
    """Its weight; its accuracy or squared errors; and its targets' means and variances."""
    guess = model.predict(part.X, n_jobs=1).reshape(-1, len(model.targets))
    weights = read_weights(
        1 if part.sample_weight is None else part.sample_weight, len(guess), is_partition=True
    )
    if weights is None or not weights.any():
        return None
    mean, truth = (
        partial(np.average, axis=0, weights=weights),
        read_targets(part.y, len(guess), model.is_classifier)[1],
    )
    if model.is_classifier:
        return weights.sum(), mean((guess == as_array(part.y).reshape(guess.shape)).all(axis=1)), ()
    return weights.sum(), mean((truth - guess) ** 2), (mean(truth), mean((truth - mean(truth)) ** 2))
