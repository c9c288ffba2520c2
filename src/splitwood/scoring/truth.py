"""The true values that a model is scored against."""

from typing import Any, NamedTuple

import numpy as np

from splitwood.arrays import Array, Floats
from splitwood.estimators.targets import read_targets_anew, read_weights
from splitwood.model.fitted import Model, model_of


class Truth(NamedTuple):
    values: Array  # numbers, or places in `labels`
    labels: list[Any]  # the model's classes, then any that it never saw
    weights: Floats | None
    are_counts: bool = False  # whether a weight is a number of cases


def read_truth(model: Any, X: Any, y: Any, sample_weight: Any) -> tuple[Model, Floats, Truth]:
    """The model, what it predicts as rows x classes or x 1, and the truth."""
    fitted = model_of(model)
    if len(fitted.targets) > 1:
        raise ValueError("Scores are for one target, and the model has several.")
    values = fitted.predict_values(X)[:, 0]
    if not len(values):
        raise ValueError("The table has no rows.")
    (target,), encoded = read_targets_anew(fitted.targets, y, len(values))
    weights = read_weights(sample_weight, len(values))
    are_counts = fitted.parameters.get("weight_type") == "frequency"
    if target.classes is None:
        return fitted, values, Truth(encoded[:, 0], [], weights, are_counts)
    return fitted, values, Truth(encoded[:, 0].astype(np.intp), target.classes.tolist(), weights, are_counts)
