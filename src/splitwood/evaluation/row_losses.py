"""The loss that importances and learning curves go by: a deviance, the pinball loss, or squared residuals."""

import numpy as np

from splitwood.arrays import Floats
from splitwood.evaluation.deviance import LEAST_PREDICTION, mean_deviance
from splitwood.evaluation.null_models import best_constants, constant_shares, with_offset
from splitwood.evaluation.number_scores import pinball_losses
from splitwood.evaluation.truth import TrueLabels
from splitwood.learn.boosting.losses import pinball
from splitwood.learn.ensemble.permutation import loss_changes, residuals


def has_squared_loss(truth: TrueLabels) -> bool:
    """Return whether the loss is the squared error, or for classes the Brier score."""
    return truth.deviance_power is None and not truth.measure.quantiles


def mean_loss(values: Floats, truth: TrueLabels) -> float:
    """Return the weighted mean loss of predictions of shape (n_rows, n_classes or n_quantiles or 1)."""
    if truth.deviance_power is not None:
        return mean_deviance(values[:, 0], truth)
    if truth.measure.quantiles:
        return float(pinball_losses(values, truth).mean())
    misses = residuals(values, truth.values, bool(truth.labels))
    return float(np.average((misses**2).sum(axis=1), weights=truth.weights))


def baseline_loss(truth: TrueLabels) -> float:
    """Return the mean loss of the best constant, with any offset. For classes there must be an offset."""
    return mean_loss(
        constant_shares(truth) if truth.labels else with_offset(best_constants(truth), truth), truth
    )


def loss_rises(before: Floats, moves: Floats, y: Floats, truth: TrueLabels) -> Floats:
    """Return how some rows' losses change when their predictions move. `truth` says which loss."""
    if quantiles := truth.measure.quantiles:
        misses, shares = y[:, None] - before, np.array(quantiles)
        return (pinball(misses - moves, shares) - pinball(misses, shares)).mean(axis=1)
    if (power := truth.deviance_power) is None:
        return loss_changes(residuals(before, y, bool(truth.labels)), moves)
    least = LEAST_PREDICTION * before.mean()
    old, new = (np.where(means > 0, means, least)[:, 0] for means in (before, before + moves))

    def integral(exponent: float) -> Floats:
        return (new**exponent - old**exponent) / exponent if exponent else np.log(new / old)

    # The deviance's slope at a mean m is 2 (m - y) / m**power.
    return 2 * (integral(2 - power) - y * integral(1 - power))
