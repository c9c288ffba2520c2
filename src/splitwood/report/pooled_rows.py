"""Pools a table's rows by their predictions, so that no point of a chart is a few rows' own."""

import numpy as np

from splitwood.arrays import Array, Floats, Integers
from splitwood.evaluation.truth import TrueLabels
from splitwood.report.privacy import pool


def row_weights(truth: TrueLabels) -> Floats:
    """Return the rows' weights, scaled so that their sums can't overflow."""
    return np.ones(len(truth.values)) if truth.weights is None else truth.weights / truth.weights.max()


def prediction_bins(predictions: Floats, cases: Floats, least: float) -> Integers:
    """Return each row's bin. The bins ascend by prediction, and each has at least `least` rows."""
    places = np.unique(predictions, return_inverse=True)[1]
    return pool(np.bincount(places, cases), least)[places]


def bin_means(bins: Integers, amounts: Array, weights: Floats) -> Floats:
    return np.bincount(bins, weights * amounts) / np.bincount(bins, weights)
