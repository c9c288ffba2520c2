"""The best constant predictions, with which scores are compared. Any offset is added to them."""

from typing import Any

import numpy as np

from splitwood.arrays import Floats
from splitwood.evaluation.truth import TrueLabels

_MOST_STEPS = 100


def weighted_quantile(values: Floats, weights: Floats | None, quantile: float) -> float:
    """Return a value with the least pinball loss."""
    return float(np.quantile(values, quantile, weights=weights, method="inverted_cdf"))


def best_log_constant(y: Floats, weights: Floats | None, offset: Floats, power: float) -> float:
    """Return the number to add to the offset so that its exponential has the least Tweedie deviance."""
    centred = offset - (centre := offset.mean())
    observed = np.average(y * np.exp((1 - power) * centred), weights=weights)
    with np.errstate(divide="ignore"):
        return float(np.log(observed / np.average(np.exp((2 - power) * centred), weights=weights)) - centre)


def best_constants(truth: TrueLabels) -> Floats:
    """Return the best constant for the mean, or for each quantile. Under a log link it is a factor."""
    y, weights, offset, quantiles = truth.values, truth.weights, truth.offset, truth.measure.quantiles
    if offset is not None and truth.has_log_link:
        return np.exp([best_log_constant(y.clip(0), weights, offset[:, 0], truth.deviance_power or 0)])
    remainders = y[:, None] if offset is None else y[:, None] - offset
    if not quantiles:
        return np.array([np.average(remainders[:, 0], weights=weights)])
    by_quantile = zip(np.broadcast_to(remainders, (len(y), len(quantiles))).T, quantiles, strict=True)
    return np.array([weighted_quantile(own, weights, quantile) for own, quantile in by_quantile])


def with_offset(constants: Floats, truth: TrueLabels) -> Floats:
    """Return what the `best_constants` predict for each row, as (n_rows, n_quantiles or 1)."""
    if truth.offset is None:
        return np.broadcast_to(constants, (len(truth.values), len(constants)))
    return constants * np.exp(truth.offset) if truth.has_log_link else constants + truth.offset


def constant_shares(truth: TrueLabels, scored: TrueLabels | None = None) -> Floats:
    """Return the (n_rows, n_classes) probabilities of a classifier's offset plus the best constants.

    The constants suit `truth`, and the rows are those of `scored`, if it is given.
    """
    odds = _odds(truth.offset)
    totals = np.bincount(truth.values, truth.weights, odds.shape[1])[: odds.shape[1]]
    wanted, factors = np.maximum(totals / (totals.sum() or 1), 1e-12), np.ones(odds.shape[1])
    for _ in range(_MOST_STEPS):  # iterative proportional fitting
        ratios = wanted / np.average(_shares(odds * factors), axis=0, weights=truth.weights)
        factors *= ratios / ratios.max()
        if np.ptp(np.log(ratios)) < 1e-8:
            break
    return _shares((odds if scored is None else _odds(scored.offset)) * factors)


def _odds(offset: Any) -> Floats:
    """Return the exponentials of raw scores. One column of them is the log odds of the second class."""
    scores = np.c_[np.zeros(len(offset)), offset] if offset.shape[1] == 1 else offset
    return np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -100))


def _shares(odds: Floats) -> Floats:
    return odds / odds.sum(axis=1, keepdims=True)
