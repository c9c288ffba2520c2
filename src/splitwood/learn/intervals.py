"""Fits prediction intervals to held-out predictions. splitwood.model.intervals says how they are applied."""

from dataclasses import replace
from typing import Any

import numpy as np

from splitwood import progress
from splitwood.arrays import Floats
from splitwood.data.dataset import Dataset
from splitwood.data.design_effects import clustering_effect
from splitwood.data.targets import Target, central_quantile, rows_that_count
from splitwood.data.training_set import FEWEST_ROWS_TO_VALIDATE
from splitwood.learn.conformal import conformal_quantiles
from splitwood.methods import METHODS
from splitwood.model.fitted import Model
from splitwood.model.intervals import LEVELS, USUAL_COVERAGE, Intervals

_ROWS_PER_KNOT, _MOST_KNOTS = 150, 12
# No row's usual error is below this share of the mean error, and no error counts beyond this quantile.
_LEAST_SCALE, _CLIPPED_AT = 0.02, 0.99
_STEPS_PER_UNIT = 10_000  # the conformal quantiles are rounded to four decimals
_MOSTLY_ZEROS = 0.9  # if more of the rows with the lowest errors are 0 than this, the lower end is 0
# With an exposure, the usual error grows in proportion up to this many times the largest that was held out.
_EXTRAPOLATION = 1e9
# With an exposure, the upper end is at least this many usual errors above the prediction. A total over a long
# exposure often exceeds its mean, even where a single policy's rare claims seldom do.
_LEAST_UPPER_MULTIPLIER = 1.5
_FEWEST_ROWS_FOR_SPREAD, _FEWEST_CATEGORY_ROWS = 200, 20
# The booster of the spread is kept if it explains this share of the deviance, plus that of so many rows.
_LEAST_GAIN, _CHANCE_ROWS = 0.01, 4
_SPREAD_SETTINGS = {
    "loss": "poisson",
    "effort": 0,
    "n_estimators": 60,
    "learning_rate": 0.15,
    "max_leaf_nodes": 8,
    "min_samples_leaf": 20,
    "n_iter_no_change": 10,
    "cv": 4,
    "derive_columns": False,
    "intervals": True,  # which makes it keep its held-out predictions
}
# The misses are split unevenly between the two sides only if that narrows the intervals by this much.
_LOWER_SHARES, _LEAST_NARROWING, _FEWEST_ROWS_TO_SKEW = (0.5, 0.25, 0.75, 0.05, 0.95), 0.03, 500


def fit_intervals(dataset: Dataset, predictions: Floats, learner: Any) -> tuple[Intervals, ...]:
    """Return each target's intervals, or none if there are too few rows.

    `predictions` is (n_rows, n_outputs), from models that didn't see the dataset's rows. With an exposure
    they are rates, and the intervals are for the totals. `learner` is the one that fitted those models.
    """
    rows = rows_that_count(None, dataset.targets, dataset.y, dataset.weights)
    if len(rows) < FEWEST_ROWS_TO_VALIDATE:
        return ()
    dataset, predictions = dataset.with_rows(rows), predictions[rows]
    y, weights = dataset.y, np.ones(len(rows)) if dataset.weights is None else dataset.weights
    if (exposure := dataset.exposure) is not None:
        y, predictions, weights = y * exposure[:, None], predictions * exposure[:, None], weights / exposure
    # A list of quantiles has one target, whose interval goes round the nearest to the median.
    is_list = predictions.shape != y.shape
    outputs = [central_quantile(learner.setting("quantile"))] if is_list else range(y.shape[1])
    # Rounding hides the last bits, which the weights' scale would otherwise move.
    weights = (weights / weights.mean()).astype(np.float32).astype(float)
    table = replace(dataset, targets=(Target("error"),), weights=weights, offset=None, exposure=None)
    fewest = max(learner.setting("min_category_rows") or 0, _FEWEST_CATEGORY_ROWS)
    booster = METHODS["boosting"].make_learner(
        "regression", n_jobs=learner.n_jobs, min_category_rows=fewest, **_SPREAD_SETTINGS
    )
    return tuple(
        _fit_one(table, own, predictions[:, output], weights, output, booster, exposure)
        for own, output in zip(y.T, outputs, strict=True)
    )


def _fit_one(
    table: Dataset,
    y: Floats,
    predicted: Floats,
    weights: Floats,
    output: int,
    booster: Any,
    exposure: Floats | None,
) -> Intervals:
    errors = y - predicted
    # Rows of one group err alike, so they tell less than their number suggests.
    clustering = 1.0 if table.groups is None else clustering_effect(errors, False, weights, table.groups)
    cases = len(y) / clustering
    is_total, by_exposure, factors = exposure is not None, None, np.ones(len(y))
    # A total that is never negative grows with its exposure, so its prediction tells enough.
    if exposure is not None and y.min() < 0 and errors.any():
        by_exposure = np.array(_extrapolated(*_mean_size_along(exposure, np.abs(errors), weights, cases)))
        factors = np.interp(exposure, by_exposure[0], by_exposure[1])
    knots, scales = _mean_size_along(predicted, np.abs(errors) / factors, weights, cases)
    if is_total and by_exposure is None and knots[-1] > 0:
        knots, scales = _extrapolated(knots, scales)
    usual = np.interp(predicted, knots, scales) * factors
    ratios = np.divide(errors, usual, out=np.zeros(len(y)), where=errors != 0)
    spread, spreads = _fit_spread(table, _clipped(np.abs(ratios)), weights, booster, cases)
    ratios /= spreads
    quantiles = conformal_quantiles(ratios[None], weights, LEVELS[None], clustering)[0]
    # Rounding outwards keeps a value that many rows share inside. A usual interval holds its prediction too.
    steps = quantiles * _STEPS_PER_UNIT
    quantiles = np.where(LEVELS < 0.5, np.floor(steps), np.ceil(steps)) / _STEPS_PER_UNIT
    missed = 1 - USUAL_COVERAGE + 1e-9
    is_low, is_high = missed >= LEVELS, missed >= 1 - LEVELS
    quantiles[is_low] = quantiles[is_low].clip(max=0)
    quantiles[is_high] = quantiles[is_high].clip(min=_LEAST_UPPER_MULTIPLIER if is_total else 0)
    even = Intervals(output, knots, scales, spread, quantiles, 0.5, bool(y.min() >= 0), len(y), by_exposure)
    # Where the lowest errors are rows of 0, as in claims, any lower end above 0 would nearly always miss.
    if even.is_never_negative and np.mean(y[ratios <= np.quantile(ratios, missed / 2)] == 0) > _MOSTLY_ZEROS:
        return replace(even, lower_share=0.0)
    if cases < _FEWEST_ROWS_TO_SKEW:
        return even

    def width(intervals: Intervals) -> float:
        widths = np.diff(intervals.bounds(predicted, spreads * factors, USUAL_COVERAGE))[:, 0]
        handicap = 1 if intervals.lower_share == 0.5 else 1 + _LEAST_NARROWING
        return handicap * np.average(widths, weights=weights)

    return min((replace(even, lower_share=share) for share in _LOWER_SHARES), key=width)


def _extrapolated(knots: Floats, scales: Floats) -> tuple[Floats, Floats]:
    """Extend the line in proportion, for exposures that are longer than any held-out row's."""
    return np.r_[knots, _EXTRAPOLATION * knots[-1]], np.r_[scales, _EXTRAPOLATION * scales[-1]]


def _clipped(sizes: Floats) -> Floats:
    """Cut down the largest sizes, so that one outlier can't widen its neighbours' intervals."""
    return np.minimum(sizes, np.quantile(sizes, _CLIPPED_AT, method="lower") or np.inf)


def _mean_size_along(values: Floats, sizes: Floats, weights: Floats, cases: float) -> tuple[Floats, Floats]:
    """Return the knots and values of a line through the mean absolute error of bands of the values."""
    count = int(np.clip(cases // _ROWS_PER_KNOT, 1, _MOST_KNOTS))
    edges = np.quantile(values, np.arange(1, count) / count, method="lower")
    bands = np.unique(edges.searchsorted(values), return_inverse=True)[1]
    points = []
    for band in range(bands.max() + 1):
        own, its_weights = values[bands == band], weights[bands == band]
        knot = np.clip(np.average(own, weights=its_weights), own.min(), own.max())
        points.append((knot, np.average(_clipped(sizes[bands == band]), weights=its_weights)))
    knots, scales = np.array(points).T
    scales = np.maximum(scales, _LEAST_SCALE * scales.mean())
    # Errors that grow with the values go on growing above the last band's middle.
    if len(knots) > 2 and scales[-1] > scales[-3] and values.max() > knots[-1]:
        slope = (scales[-1] - scales[-3]) / (knots[-1] - knots[-3])
        top = values.max()
        return np.r_[knots, top], np.r_[scales, scales[-1] + slope * (top - knots[-1])]
    return knots, scales


def _fit_spread(
    table: Dataset, sizes: Floats, weights: Floats, booster: Any, cases: float
) -> tuple[Model | None, Floats | float]:
    """Return a small booster of the errors' sizes and its own held-out predictions, if it predicts them."""
    if min(int(np.count_nonzero(sizes)), cases) < _FEWEST_ROWS_FOR_SPREAD:
        return None, 1.0
    with progress.unreported():
        trained = booster.fit_model(replace(table, y=sizes[:, None]))
    if len(trained.held_out.rows) < len(sizes):
        return None, 1.0
    spreads, mean = trained.held_out.predictions[:, 0], np.average(sizes, weights=weights)

    def deviance(predicted: Floats | float) -> float:
        return np.average(sizes * np.log(sizes / predicted + 1e-300) - sizes + predicted, weights=weights)

    if deviance(spreads) >= (1 - _LEAST_GAIN - _CHANCE_ROWS / cases) * deviance(mean):
        return None, 1.0
    return replace(trained.model, parameters={}, provenance=None, category_rows={}), spreads
