"""Finds a linear model's coefficients by Newton's method. The matrix's first column is the intercept's."""

from collections.abc import Callable
from functools import partial

import numpy as np

from splitwood.arrays import Floats
from splitwood.evaluation.null_models import best_log_constant, weighted_quantile
from splitwood.learn.boosting.losses import pinball

# Ridge penalties, against a loss to which a row adds about 1. A GLM's is a prior that an effect on the log
# scale has a standard deviation of 0.5, which keeps a category without claims from a rate of 0.
_GLM_PENALTY = 4.0
_QUANTILE_PENALTY = 0.1
# The pinball loss's corner is rounded off over these widths in turn, as shares of the typical residual.
_BANDWIDTHS = (0.5, 0.1, 0.02)
_MOST_STEPS = 25
_MOST_HALVINGS = 30
_TOLERANCE = 1e-3  # the gain in the total loss that isn't worth another step

# From the linear scores to the total loss, and each row's gradient and hessian.
_Loss = Callable[[Floats], tuple[float, Floats, Floats]]


def solve_tweedie(matrix: Floats, y: Floats, weights: Floats, offset: Floats, power: float) -> Floats:
    """Return the coefficients that minimise the Tweedie deviance of this power, under a log link."""
    intercept = best_log_constant(y, weights, offset, power)
    # Each row is measured against its baseline, and the weights against Pearson's dispersion. Then the
    # penalty means the same whatever the units of the target, the weights and the exposure.
    baseline = np.exp(offset + intercept)
    ratios, weights = y / baseline, weights * (baseline / baseline.max()) ** (2 - power)
    weights = weights / max(np.mean(weights * (ratios - 1) ** 2), 1e-6 * weights.mean())

    def loss(scores: Floats) -> tuple[float, Floats, Floats]:
        fitted, observed = np.exp((2 - power) * scores), ratios * np.exp((1 - power) * scores)
        total = weights @ (_integral(scores, 2 - power) - ratios * _integral(scores, 1 - power))
        hessians = (2 - power) * fitted + (power - 1) * observed
        return float(total), weights * (fitted - observed), weights * hessians

    coefficients = _minimise(matrix, loss, _GLM_PENALTY, np.zeros(matrix.shape[1]))
    coefficients[0] += intercept
    return coefficients


def _integral(scores: Floats, rate: float) -> Floats:
    """Return the integral of exp(rate * s) from 0 to each score."""
    return np.expm1(rate * scores) / rate if rate else scores


def solve_quantile(matrix: Floats, y: Floats, weights: Floats, quantile: float) -> Floats:
    """Return the coefficients that minimise the pinball loss, to within about a thousandth of it."""
    constant = np.r_[weighted_quantile(y, weights, quantile), np.zeros(matrix.shape[1] - 1)]
    if not (residuals := y - constant[0]).any():
        return constant
    coefficients, unit = np.zeros(len(constant)), np.median(np.abs(residuals[residuals != 0]))
    weights = weights * (weights.sum() / (weights @ weights))  # to add up to their effective number
    for bandwidth in _BANDWIDTHS:
        loss = partial(_smooth_pinball, residuals / unit, weights, quantile, bandwidth)
        coefficients = _minimise(matrix, loss, _QUANTILE_PENALTY, coefficients)
    coefficients *= unit
    coefficients[0] = weighted_quantile(y - matrix[:, 1:] @ coefficients[1:], weights, quantile)
    # The smoothing misses a quantile that many rows share, such as a median claim of 0.
    return min(constant, coefficients, key=lambda one: weights @ pinball(y - matrix @ one, quantile))


def _smooth_pinball(
    y: Floats, weights: Floats, quantile: float, bandwidth: float, scores: Floats
) -> tuple[float, Floats, Floats]:
    excess = (scores - y) / bandwidth
    above = (1 + np.tanh(excess / 2)) / 2
    total = bandwidth * (weights @ (np.logaddexp(0, excess) - quantile * excess))
    return float(total), weights * (above - quantile), weights * above * (1 - above) / bandwidth


def _minimise(matrix: Floats, loss: _Loss, penalty: float, coefficients: Floats) -> Floats:
    """Take Newton's steps from these coefficients, each halved until it lowers the penalised loss."""
    ridge = np.r_[1e-9, np.full(len(coefficients) - 1, penalty)]

    def penalised(trial: Floats) -> tuple[float, Floats, Floats]:
        total, gradients, hessians = loss(matrix @ trial)
        return total + float(ridge @ trial**2) / 2, gradients, hessians

    total, gradients, hessians = penalised(coefficients)
    for _ in range(_MOST_STEPS):
        rooted = matrix * np.sqrt(hessians)[:, None]
        step = np.linalg.solve(rooted.T @ rooted + np.diag(ridge), gradients @ matrix + ridge * coefficients)
        for _ in range(_MOST_HALVINGS):
            if (found := penalised(coefficients - step))[0] <= total:
                break
            step /= 2
        else:
            break
        gain, coefficients = total - found[0], coefficients - step
        total, gradients, hessians = found
        if gain < _TOLERANCE:
            break
    return coefficients
