"""The true values that a model is scored against."""

from typing import Any, NamedTuple

import numpy as np

from splitwood.arrays import Array, Floats, Integers
from splitwood.data.encoding import encode
from splitwood.data.source import open_source
from splitwood.data.targets import read_targets_extending, read_weights
from splitwood.evaluation.measure import Measure
from splitwood.model.fitted import Model
from splitwood.model.intervals import USUAL_COVERAGE
from splitwood.model.provenance import checksum
from splitwood.model.selecting import model_of


class TrueLabels(NamedTuple):
    values: Array  # (n_rows,); numbers, or indices into `labels`
    labels: list[Any]  # the model's classes, then any that it never saw
    weights: Floats | None
    are_counts: bool = False  # whether a weight is a number of cases
    is_training: bool | None = False  # whether these are the model's training rows; None if it can't tell
    # The rest is by row too. With an exposure, `values` are rates and `weights` have been multiplied by it.
    exposure: Floats | None = None
    offset: Floats | None = None  # (n_rows, 1) or (n_rows, n_scores); the predictions already include it
    glm_values: Floats | None = None  # what the baseline GLM predicts, in the shape of the model's values
    bounds: Floats | None = None  # (n_rows, 2), the model's intervals; with an exposure, for the totals
    coverage: float = USUAL_COVERAGE  # what `bounds` are meant to cover
    measure: Measure = Measure()


def read_truth(model: Any, X: Any, y: Any, sample_weight: Any) -> tuple[Model, Floats, TrueLabels]:
    """Return the model, its (n_rows, n_classes) or (n_rows, 1) predictions, and the true values."""
    fitted = model_of(model)
    if len(fitted.targets) > 1:
        raise ValueError("Scores are for one target, and the model has several.")
    values = fitted.predict_values(X)[:, 0]
    if not len(values):
        raise ValueError("The table has no rows.")
    (target,), encoded = read_targets_extending(fitted.targets, y, len(values))
    weights = read_weights(sample_weight, len(values))
    are_counts = fitted.parameters.get("weight_type") == "frequency"
    if target.classes is None:
        truth = TrueLabels(encoded[:, 0], [], weights, are_counts)
    else:
        truth = TrueLabels(encoded[:, 0].astype(np.intp), target.classes.tolist(), weights, are_counts)
    return fitted, values, with_origin(truth, fitted, checksums(fitted, X, truth.values, truth.weights))


def checksums(model: Model, X: Any, y: Array, weights: Floats | None) -> Integers | None:
    """Return the rows' checksum, and that of the rows that they stand for if the weights are counts.

    Those of a table's chunks add up to the table's. It is None if the model has none to compare them with.
    """
    if model.provenance is None or not {*model.provenance.features} <= {*model.used_features}:
        return None
    columns: list[Any] = [y, *encode(model.schema, open_source(X), model.provenance.features)]
    plain = checksum(columns, None)
    return np.array([plain, plain if weights is None else checksum(columns, weights)])


def with_origin(truth: TrueLabels, model: Model, sums: Integers | None) -> TrueLabels:
    """Note whether the rows with these `checksums` are those that the model was trained on."""
    if model.provenance is None or sums is None:
        return truth._replace(is_training=None)
    return truth._replace(is_training=model.provenance.checksum in (sums % 2**32).tolist())
