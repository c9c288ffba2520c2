"""The one number that `score` gives: the accuracy, or R²."""

from typing import Any

from sklearn.metrics import accuracy_score, r2_score

from splitwood.arrays import Array
from splitwood.data.lazy import is_lazy
from splitwood.data.targets import read_weights, refuse_missing
from splitwood.distributed.partitions import Partition
from splitwood.distributed.scoring import score_partitions
from splitwood.model.exposure import exposure_of_totals
from splitwood.model.fitted import Model


def plain_score(
    model: Model, X: Any, y: Any, sample_weight: Any, offset: Any, exposure: Any, n_jobs: int | None
) -> float:
    """Return what `Model.score` describes."""
    if is_lazy(X):
        return score_partitions(model, Partition(X, y, sample_weight, None, offset, exposure))
    exposure = exposure_of_totals(model.targets[0], X, exposure, len(y))
    return score_of(
        model, model.predict(X, offset=offset, exposure=exposure, n_jobs=n_jobs), y, sample_weight
    )


def score_of(model: Model, predicted: Array, y: Any, sample_weight: Any) -> float:
    """Return the score of some of the model's predictions."""
    # scikit-learn's metrics would read the values under a mask, and take a blank for a class.
    refuse_missing(y)
    weights = None if sample_weight is None else read_weights(sample_weight, len(y))
    metric = accuracy_score if model.is_classifier else r2_score
    return float(metric(y, model.central_predictions(predicted), sample_weight=weights))
