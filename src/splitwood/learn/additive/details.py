"""Gathers what an additive model keeps of its training rows, to be drawn and to be made a scorecard."""

import math
from collections.abc import Sequence

import numpy as np

from splitwood.arrays import Array, Floats
from splitwood.data.bins import draw_at_most
from splitwood.data.round_values import round_step
from splitwood.data.sparse import as_dense
from splitwood.data.training_set import TrainingSet
from splitwood.learn.additive.trees import TermTree
from splitwood.learn.boosting.intercept import calibration_shift
from splitwood.learn.boosting.objective import Objective
from splitwood.learn.boosting.rounds import find_scores
from splitwood.model.additive import MOST_CORRELATED, CurveSum, Histogram, TermDetails

_ROWS_SAMPLED = 50_000

_BARS, _TAIL = 24, 0.005
# A column is drawn in growing steps if the middle 80% of its distinct rows take less of its range than this.
_LEAST_BULK = 0.15
_LOG_STEPS = (1, 2, 3, 5, 7)


def find_details(
    data: TrainingSet, objective: Objective, terms: Sequence[TermTree], has_bands: bool
) -> TermDetails:
    drawn = draw_at_most(_ROWS_SAMPLED, 0, len(data.rows), len(data.rows))
    rows = data.rows if drawn is None else data.rows[drawn]
    features = sorted({feature for one in terms for feature in one.tree.tested_features()})
    cells, histograms, missing_rows = {}, {}, {}
    for feature in features:
        column, every = data.schema.columns[feature], as_dense(data.columns[feature])
        cells[feature], every = every[rows].astype(float), data.with_positive_weight(every)
        missing_rows[feature] = int(np.isnan(every).sum())
        if not column.has_categories:
            histograms[feature] = _histogram(every, cells[feature], column.kind == "number")
    curves = [one for one in terms if len(one.tree.tested_features()) == 1][:MOST_CORRELATED]
    curve_sum = None
    if data.classes == 2 and curves:
        values = [
            one.tree.value[one.leaves[axis.codes_of(cells[axis.feature])], 0, 0]
            for one in curves
            for axis in one.term.axes
        ]
        weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
        scores = find_scores(data, objective, [one.tree for one in curves], np.ones(len(curves)))
        (start,) = objective.start + calibration_shift(objective, data, True, scores)
        curve_sum = CurveSum(_correlations(np.array(values), weights), round(float(start), 3))
    half_widths = tuple(one.half_widths for one in terms) if has_bands and terms else None
    return TermDetails(half_widths, histograms, missing_rows, curve_sum)


def _correlations(values: Floats, weights: Floats) -> Floats:
    scaled = (values - np.average(values, axis=1, weights=weights)[:, None]) * np.sqrt(weights)
    scaled /= np.sqrt((scaled**2).sum(axis=1, keepdims=True)) + 1e-100
    found = np.einsum("ir,jr->ij", scaled, scaled).round(2)
    np.fill_diagonal(found, 1)
    return found


def _histogram(values: Array, sample: Floats, may_be_uneven: bool) -> Histogram:
    """Count the values between round edges that suit a sample of them. Each tail goes in the bar at its end.

    The counts are exact, since a report hides the bars of few rows.
    """
    edges = _edges(sample[np.abs(sample) < 1e300], may_be_uneven)
    bars = edges[1:-1].searchsorted(values[~np.isnan(values)])
    return Histogram(edges, np.bincount(bars, minlength=len(edges) - 1))


def _edges(values: Floats, may_be_uneven: bool) -> Floats:
    if not len(values):
        return np.array([0.0, 1.0])
    low, lower, upper, high = np.quantile(values, [_TAIL, 0.1, 0.9, 1 - _TAIL], method="nearest")
    if not high - low > 1e-9 * abs(high):
        low, high = lower, upper = values.min(), values.max()
    are_whole = not (values % 1).any()
    if are_whole and high - low < 1.5 * _BARS and high < 1e15:
        return np.arange(low - 0.5, high + 1)
    if may_be_uneven and upper - lower < _LEAST_BULK * (high - low):
        return _growing_edges(values.clip(low, high), are_whole)
    step = round_step(max((high - low) / _BARS, abs(high) * 1e-9, 1e-300))
    first, last = math.floor(low / step), math.floor(high / step) + 1
    return np.array([float(f"{place * step:.15g}") for place in range(first, last + 1)])


def _growing_edges(values: Array, are_whole: bool) -> Floats:
    """Return 0 and numbers such as 1, 2, 3, 5, 7 and 10, of either sign, as far as the values reach."""
    sizes = np.abs(values[values != 0])
    last = math.ceil(math.log10(sizes.max()))
    first = max(math.floor(math.log10(np.quantile(sizes, 0.05))), 0 if are_whole else last - 6)
    steps = [float(f"{step}e{power}") for power in range(first, last + 2) for step in _LOG_STEPS]
    edges = np.r_[np.negative(steps[::-1]), 0, steps]
    return edges[edges.searchsorted(values.min()) - 1 : edges.searchsorted(values.max()) + 1]
