"""The true values that a model is scored against."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from splitwood.arrays import Array, Floats, Integers
from splitwood.criteria import USUAL_POWER
from splitwood.data.encoding import encode
from splitwood.data.exposure import as_rates
from splitwood.data.source import open_source
from splitwood.data.targets import read_targets_extending, read_weights
from splitwood.evaluation.measure import Measure, measure_of
from splitwood.model.exposure import exposure_of_totals, offset_for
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
    decided: Floats | None = None  # the class that the row's leaf was told to predict, or NaN
    coverage: float = USUAL_COVERAGE  # what `bounds` are meant to cover
    measure: Measure = Measure()

    @property
    def has_log_link(self) -> bool:
        """Whether an offset is on the log scale, rather than in the target's units."""
        return self.measure.power is not None or self.measure.has_log_link

    @property
    def deviance_power(self) -> float | None:
        """The power of the deviance that scores these rows, if one does. Poisson's suits any rate."""
        if self.labels or self.measure.quantiles:
            return None
        power = self.measure.power or (None if self.exposure is None else 1.0)
        if power is None:
            return None
        # Rows that a deviance isn't defined for are scored by the nearest measure that is.
        least = np.min(self.values, initial=np.inf, where=True if self.weights is None else self.weights > 0)
        return None if least < 0 else USUAL_POWER if least == 0 and power == 2 else power

    def take(self, rows: Any) -> "TrueLabels":
        """Return the truth for some of the rows."""
        by_row = {name: own[rows] for name, own in self._asdict().items() if isinstance(own, np.ndarray)}
        return self._replace(**by_row)


def read_truth(
    model: Any,
    X: Any,
    y: Any,
    sample_weight: Any,
    offset: Any = None,
    exposure: Any = None,
    interval: float | None = None,
) -> tuple[Model, Floats, TrueLabels]:
    """Return the model, its predictions as (n_rows, n_classes or n_quantiles or 1), and the true values.

    The arguments are those of `evaluate`.
    """
    fitted = model_of(model)
    if len(fitted.targets) > 1:
        raise ValueError("Scores are for one target, and the model has several.")
    if not (rows := open_source(X).rows):
        raise ValueError("The table has no rows.")
    offset = offset_for(fitted.targets[0], X, offset, rows)
    exposure = exposure_of_totals(fitted.targets[0], X, exposure, rows)
    values = fitted.predict_values(X, offset=offset)[:, 0]
    (target,), encoded = read_targets_extending(fitted.targets, y, rows)
    numbers, weights = as_rates(encoded[:, 0], read_weights(sample_weight, rows), exposure)
    if exposure is not None:
        weights = read_weights(weights, rows, "exposure")
    truth = TrueLabels(
        numbers if target.classes is None else numbers.astype(np.intp),
        [] if target.classes is None else target.classes.tolist(),
        weights,
        fitted.parameters.get("weight_type") == "frequency",
        exposure=exposure,
        offset=offset,
        glm_values=glm_values(fitted, X, offset),
        bounds=interval_bounds(fitted, X, interval, offset, exposure),
        decided=fitted.decided_for(X),
        coverage=USUAL_COVERAGE if interval is None else float(interval),
        measure=measure_of(fitted),
    )
    return fitted, values, with_origin(truth, fitted, checksums(fitted, X, truth.values, truth.weights))


def interval_bounds(
    model: Model, X: Any, coverage: float | None, offset: Any, exposure: Any
) -> Floats | None:
    """Return the intervals to score. If no `coverage` is asked for, they are left out rather than refused."""
    if coverage is not None:
        return model.predict_interval(X, coverage, offset=offset, exposure=exposure)
    with suppress(ValueError):  # there may be none, or they may need absent columns or more held-out rows
        return model.predict_interval(X, offset=offset, exposure=exposure)
    return None


def glm_values(model: Model, X: Any, offset: Floats | None) -> Floats | None:
    """Return what the model's GLM predicts, or None if it has none or can't read its columns in X."""
    if model.glm is not None:
        with suppress(ValueError):
            return model.glm.reading_like(model.schema).predict_values(X, offset)
    return None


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
