"""Corrects a booster's intercept, so that its predicted totals are right and its quantile has its coverage.

Short steps, early stopping and the averaging of log odds all leave a rare event's total too low.
"""

import math

import numpy as np

from splitwood.arrays import Floats, Integers, Mask
from splitwood.data.training_set import TrainingSet
from splitwood.learn.boosting.losses import pinball
from splitwood.learn.boosting.objective import Objective
from splitwood.learn.conformal import conformal_quantiles
from splitwood.learn.held_out import FoldPredictions
from splitwood.model.ensemble import apply_link

# A predicted total within this relative error of the observed one is good enough.
_TOLERANCE, _MOST_STEPS = 1e-3, 20
_VALUES_AT_ONCE = 65_536
_LEAST_ZERO_SHARE = 0.05  # a target is often 0 if more of its rows than this are
# A shift up to 0 may raise the pinball loss by this share, and overshoots so that rounding can't undo it.
_MOST_COST, _OVERSHOOT = 0.02, 1.001


def calibration_shift(
    objective: Objective, data: TrainingSet, is_trained: Mask | bool, scores: Floats
) -> Floats:
    """Return the shift that makes each class's or count's predicted training total equal the observed.

    `scores` is (n_rows, n_scores). They and the shift are in the core's units.
    """
    comm, targets = data.comm, objective.core_targets(data)
    weights = np.ones(len(targets)) if data.weights is None else data.weights.copy()
    weights *= is_trained

    def totals(values: Floats) -> Floats:
        return np.array([comm.total(weights * own) for own in values.T])

    if objective.link == "identity":
        return totals(targets - scores) / comm.total(weights)
    if objective.link == "exp":
        return np.log(totals(targets) / totals(apply_link("exp", scores)))
    observed, factors = comm.totals(targets[:, 0], weights, data.classes), np.ones(data.classes)
    # Whole multiples of this add up exactly, however the rows are divided among workers.
    unit = math.ldexp(1, math.frexp(observed.sum())[1] - 61)
    # This is iterative scaling. Newton's method would move the boundary of a model that is nearly certain.
    for _ in range(_MOST_STEPS):
        expected = comm.allreduce(_expected_totals(scores, weights, factors, unit)) * unit
        ratios = np.divide(observed, expected, out=np.ones(data.classes), where=observed * expected > 0)
        if np.abs(ratios - 1).max() < _TOLERANCE:
            break
        factors *= ratios
    return np.diff(np.log(factors)) if objective.link == "logistic" else np.log(factors)


def _expected_totals(scores: Floats, weights: Floats, factors: Floats, unit: float) -> Integers:
    """Return each class's predicted total, in multiples of `unit`, with its odds scaled by its factor."""
    totals, step = np.zeros(len(factors), dtype=np.int64), _VALUES_AT_ONCE // len(factors)
    for begin in range(0, len(scores), step):
        own = scores[begin : begin + step].T
        if len(own) < len(factors):  # the likelier of two classes has odds of 1
            odds = np.maximum(np.exp(-np.abs(own)), np.concatenate([own <= 0, own >= 0]))
        else:
            odds = np.exp((own := own.copy()) - own.max(axis=0))
        odds *= factors[:, None]
        odds *= weights[begin : begin + step] / (unit * odds.sum(axis=0))
        totals += odds.astype(np.int64).sum(axis=1)
    return totals


def quantile_shift(objective: Objective, data: TrainingSet, by_fold: FoldPredictions) -> Floats:
    """Return the objective's quantiles of the errors on held-out rows, in the target's units."""
    rows, values = map(np.concatenate, zip(*by_fold, strict=True))
    order = np.argsort(rows, kind="stable")  # the order of ties mustn't depend on the workers
    rows, values = rows[order], values[order].reshape(len(rows), len(objective.start))
    errors = data.comm.concatenate(data.targets[rows] - values)
    if not len(errors):
        return np.zeros(len(objective.start))
    weights = None if data.weights is None else data.comm.concatenate(data.weights[rows])
    return conformal_quantiles(errors.T, weights, np.array(objective.parameters))


def is_often_zero(data: TrainingSet) -> bool:
    """Return whether the target is never negative, and 0 in a good share of the rows."""
    y = data.with_positive_weight(data.targets)
    return (
        not data.comm.sum((y < 0).any())
        and data.comm.sum((y == 0).sum()) > _LEAST_ZERO_SHARE * data.row_count
    )


def shift_up_to_zero(objective: Objective, data: TrainingSet, predicted: Floats) -> Floats:
    """Return the shift that raises quantiles from just below 0, where they would miss every row of 0.

    `predicted` is (n_rows, n_quantiles), for the training rows.
    """
    errors, quantiles = data.targets - predicted, np.array(objective.parameters)
    losses = np.array([data.comm.mean(own, data.weights) for own in pinball(errors, quantiles).T])
    most = _MOST_COST * losses / (1 - quantiles)  # a shift adds at most 1 - quantile times itself to the loss
    lowest = data.with_positive_weight(np.where(predicted > -most, predicted, 0)).min(axis=0, initial=0)
    return _OVERSHOOT * data.comm.max(-lowest)
