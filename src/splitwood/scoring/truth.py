"""The true values that a model is scored against."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from splitwood.arrays import Array, Floats
from splitwood.estimators.targets import read_targets_anew, read_weights
from splitwood.model.fitted import Model, model_of
from splitwood.model.provenance import checksum
from splitwood.table.encoding import encode
from splitwood.table.source import open_source


class Truth(NamedTuple):
    values: Array  # numbers, or places in `labels`
    labels: list[Any]  # the model's classes, then any that it never saw
    weights: Floats | None
    are_counts: bool = False  # whether a weight is a number of cases
    is_training: bool | None = False  # whether these are the model's training rows; None if it can't tell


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
        truth = Truth(encoded[:, 0], [], weights, are_counts)
    else:
        truth = Truth(encoded[:, 0].astype(np.intp), target.classes.tolist(), weights, are_counts)
    return fitted, values, with_origin(truth, fitted, telling_columns(fitted, X))


def telling_columns(model: Model, X: Any) -> list[Array] | None:
    """The columns of X that the model's checksum of its training rows covers, if it has one."""
    if model.provenance is None or not {*model.provenance.features} <= {*model.used_features}:
        return None
    return [*encode(model.schema, open_source(X), model.provenance.features)]


def with_origin(truth: Truth, model: Model, columns: Sequence[Array] | None) -> Truth:
    """Note whether the rows, with these `telling_columns`, are those that the model was trained on."""
    if model.provenance is None or columns is None:
        return truth._replace(is_training=None)
    # A table of counts was learned as the rows that it stands for.
    counts = [None] if truth.weights is None else [None, truth.weights]
    sums = (checksum([truth.values, *columns], own) for own in counts)
    return truth._replace(is_training=model.provenance.checksum in sums)
