"""A last correction to a booster's starting score, so that its totals balance and its quantile covers.

Short steps, early stopping and the averaging of log odds all leave a rare event's total too low.
"""

import numpy as np

from splitwood.arrays import Floats, Integers
from splitwood.ensemble.conformal import covering_quantiles
from splitwood.ensemble.losses import Loss
from splitwood.growth.training import TrainingSet
from splitwood.model.ensemble import LARGEST_EXPONENT

# A total that is this close, as a share of itself, balances.
_TOLERANCE, _MOST_STEPS = 1e-3, 20


def balancing_shift(loss: Loss, data: TrainingSet, rows: Integers, scores: Floats) -> Floats:
    """What makes the predicted total of each class, or of a count, the observed one.

    `scores` is for these `rows`, in the core's units.
    """
    peers, targets = data.peers, loss.core_targets(data.targets[rows, 0])
    weights = np.ones(len(targets)) if data.weights is None else data.weights[rows]
    if loss.link == "exp":
        rates = np.exp(np.minimum(scores[:, 0], LARGEST_EXPONENT))
        return np.log([peers.total(weights * targets) / peers.total(weights * rates)])
    by_class = np.stack([-scores[:, 0] / 2, scores[:, 0] / 2]) if loss.link == "logistic" else scores.T.copy()
    odds = np.exp(by_class - by_class.max(axis=0))
    observed, factors = peers.totals(targets, weights, data.classes), np.ones(data.classes)
    # Iterative scaling. Newton's method would move the boundary of a model that is nearly certain.
    for _ in range(_MOST_STEPS):
        shares = odds * factors[:, None]
        shares *= weights / shares.sum(axis=0)
        expected = np.array([*map(peers.total, shares)])
        ratios = np.divide(observed, expected, out=np.ones(data.classes), where=observed * expected > 0)
        if np.abs(ratios - 1).max() < _TOLERANCE:
            break
        factors *= ratios
    return np.diff(np.log(factors)) if loss.link == "logistic" else np.log(factors)


def covering_shift(loss: Loss, data: TrainingSet, rows: Integers, scores: Floats) -> Floats:
    """The quantile of the errors on these held-out `rows`, in the core's units."""
    errors = data.peers.join(loss.core_targets(data.targets[rows, 0]) - scores)
    if not len(errors):
        return np.zeros(1)
    weights = None if data.weights is None else data.peers.join(data.weights[rows])
    return covering_quantiles(errors[None], weights, np.array([loss.quantile]))
