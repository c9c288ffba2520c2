"""Boosting's losses. A new loss is one subclass of `Loss`; docs/architecture.md has a recipe.

The built-in ones name a `kernel` in core/boosting/loss.cpp, which finds their gradients in the same pass
that updates the scores.
"""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from splitwood import _core
from splitwood.arrays import Floats
from splitwood.criteria import USUAL_POWER
from splitwood.data.targets import central_quantile
from splitwood.data.training_set import TrainingSet
from splitwood.learn.boosting.objective import Loss, Objective, targets_and_weights
from splitwood.model.ensemble import weighted_quantiles

# Targets are clipped at this many times their scale. A robust loss treats a larger one no differently, but it
# would round every other row out of the mean loss.
_FARTHEST = 1e9
# The longest step in log odds or log rate, where a Newton step from far away can overshoot without bound.
_MAX_LOG_STEP = 4.0
_LARGEST_LOG_LOSS = 100.0  # of the exponential loss, so that its square stays finite
# Tweedie's deviance divides by the power's distance from 1 and from 2, so this close it is taken for those.
_NEAREST_POWER = 1e-6


class BinaryLogLoss(Loss):
    name, link, kernel = "log_loss", "logistic", _core.LossKind.binary
    max_step, calibrates_intercept = _MAX_LOG_STEP, True


class MulticlassLogLoss(Loss):
    name, link, kernel = "log_loss", "softmax", _core.LossKind.multiclass
    max_step, calibrates_intercept = _MAX_LOG_STEP, True


class Exponential(Loss):
    """AdaBoost's loss, of half the log odds (Friedman, Hastie and Tibshirani, 2000)."""

    name, link = "exponential", "logistic"
    max_step = _MAX_LOG_STEP

    def losses(self, y: Floats, raw: Floats) -> Floats:
        return np.exp(np.minimum((0.5 - y) * raw, _LARGEST_LOG_LOSS))

    def gradients(self, y: Floats, raw: Floats) -> tuple[Floats, Floats]:
        losses = self.losses(y, raw)
        return (0.5 - y) * losses, losses / 4


class SquaredError(Loss):
    name, kernel = "squared_error", _core.LossKind.squared

    def objective(self, data: TrainingSet) -> Objective:
        y, weights = targets_and_weights(data)
        # Measuring from one of the targets keeps a large mean from costing precision.
        origin = data.global_sample(data.targets[:, 0])[0]
        mean = origin + data.comm.mean(y - origin, weights)
        scale = _power_of_two(spread := data.comm.mean(np.abs(y - mean), weights))
        return Objective(
            self,
            np.array([mean]),
            np.zeros(1),
            mean,
            scale,
            gradient_unit=scale,
            loss_unit=scale**2,
            spread=spread / scale or 1,
            balances_totals=data.is_rate,
        )

    def target_size(self, data: TrainingSet, objective: Objective) -> float:
        """The standard deviation, which gives every target the same loss at the start."""
        squares = data.with_positive_weight(objective.core_targets(data)[:, 0]) ** 2
        return float(objective.scale) * (
            math.sqrt(data.comm.mean(squares, targets_and_weights(data)[1])) or 1
        )


class Poisson(Loss):
    name, link, kernel = "poisson", "exp", _core.LossKind.poisson
    max_step, calibrates_intercept = _MAX_LOG_STEP, True
    power = 1.0  # the variance grows as the mean to this power

    def check_target(self, y: Floats, called: str) -> None:
        if (y < 0).any():
            raise ValueError(f"loss={self.name!r} needs {called} that is never negative.")

    def objective(self, data: TrainingSet) -> Objective:
        mean = math.exp((start := self.initial_score(data))[0])
        # Beside a few huge counts, the mean would make the usual rows too light to outweigh the penalty.
        counts = data.global_sample(data.targets[:, 0])
        usual = float(np.median(counts[counts > 0])) if counts.any() else mean
        scale = _power_of_two(np.clip(usual, mean / _FARTHEST, mean))
        core_start = start - math.log(scale)
        return Objective(
            self,
            start,
            core_start,
            scale=scale,
            gradient_unit=scale ** (2 - self.power),
            loss_unit=scale ** (2 - self.power),
            parameters=(self.power,),
            has_huge_counts=self.power == 1 and core_start[0] > math.log(2),
        )


class Gamma(Poisson):
    name, kernel, power = "gamma", _core.LossKind.gamma, 2.0

    def check_target(self, y: Floats, called: str) -> None:
        if (y <= 0).any():
            raise ValueError(
                f"The Gamma loss needs {called} that is always above 0, and this one is "
                f"{'negative' if (y < 0).any() else '0'} in some rows. Drop those rows, or if they are "
                "amounts of 0, use loss='tweedie' with a power below 2."
            )


@dataclass(frozen=True)
class Tweedie(Poisson):
    """A Poisson number of Gamma amounts, added up (Jørgensen, 1987)."""

    name, kernel = "tweedie", _core.LossKind.tweedie
    power: float = USUAL_POWER


@dataclass(frozen=True)
class Quantile(Loss):
    """The pinball loss."""

    name, kernel = "quantile", _core.LossKind.quantile
    quantile: float = 0.5

    def objective(self, data: TrainingSet) -> Objective:
        return replace(
            _robust_objective(self, data, self.quantile),
            parameters=(self.quantile,),
            # A few rows must lie beyond the quantile.
            min_leaf_rows=round(4 / min(self.quantile, 1 - self.quantile)),
            needs_held_out_rows=self.quantile != 0.5,
        )


@dataclass(frozen=True)
class Quantiles(Loss):
    """The mean pinball loss of several quantiles of one target, which share their trees."""

    name, kernel = "quantile", _core.LossKind.quantile
    quantiles: tuple[float, ...]

    def objective(self, data: TrainingSet) -> Objective:
        each = [Quantile(quantile).objective(data) for quantile in self.quantiles]
        middle, start = each[central_quantile(self.quantiles)], np.concatenate([one.start for one in each])
        return replace(
            middle,
            loss=self,
            start=start,
            core_start=np.zeros(len(each)),
            origin=start,
            loss_unit=middle.loss_unit / len(each),
            parameters=self.quantiles,
            quantiles=self.quantiles,
            min_leaf_rows=max(one.min_leaf_rows for one in each),
            needs_held_out_rows=any(one.needs_held_out_rows for one in each),
        )


class AbsoluteError(Loss):
    """Twice the pinball loss of the median."""

    name, kernel = "absolute_error", _core.LossKind.quantile

    def objective(self, data: TrainingSet) -> Objective:
        objective = Quantile(0.5).objective(data)
        return replace(objective, loss=self, loss_unit=2 * objective.loss_unit)


@dataclass(frozen=True)
class Huber(Loss):
    """Each round sets its delta to this `quantile` of the absolute residuals (Friedman, 2001)."""

    name, kernel = "huber", _core.LossKind.huber
    quantile: float = 0.9

    def objective(self, data: TrainingSet) -> Objective:
        objective = _robust_objective(self, data, 0.5)
        return replace(objective, gradient_unit=objective.loss_unit, parameters=(self.quantile,))


class FunctionLoss(Loss):
    """A user's `function(y, raw)`, which returns the gradients and the hessians."""

    def __init__(self, function: Callable[..., Any], classes: int) -> None:
        self._function, self.name = function, function_name(function)
        if classes:
            self.link = "logistic" if classes == 2 else "softmax"
        elif hasattr(function, "link"):
            self.link = function.link
        self.max_step = math.inf if self.link == "identity" else _MAX_LOG_STEP
        # LightGBM passes the weights to a function that asks for them. Here they are applied afterwards.
        weight = inspect.signature(function).parameters.get("weight")
        self._wants_weights = weight is not None and weight.default is weight.empty

    def gradients(self, y: Floats, raw: Floats) -> tuple[Floats, Floats]:
        return self._function(y, raw, np.ones(len(y))) if self._wants_weights else self._function(y, raw)


def pinball(residuals: Floats, quantile: Any) -> Floats:
    """Return the pinball loss of each true value less its prediction."""
    return np.abs(residuals * (quantile - (residuals < 0)))


def function_name(function: Any) -> str:
    """Return a function's name with brackets after it, which tell it from a built-in of the same name."""
    function = getattr(function, "func", function)  # that of a functools.partial
    return f"{getattr(function, '__name__', type(function).__name__).strip('<>')}()"


REGRESSION_LOSSES = {
    loss.name: loss for loss in (SquaredError, AbsoluteError, Huber, Quantile, Poisson, Tweedie, Gamma)
}


def find_loss(loss: Any, classes: int, quantile: Any = None, power: float | None = None) -> Loss:
    """Return the loss that the settings `loss`, `quantile` and `power` name."""
    if not isinstance(loss, str):
        return loss if isinstance(loss, Loss) else FunctionLoss(loss, classes)
    if classes and loss == Exponential.name:
        if classes != 2:
            raise ValueError(f"loss='exponential' is for two classes, not {classes}. Use 'log_loss'.")
        return Exponential()
    if classes:
        return BinaryLogLoss() if classes == 2 else MulticlassLogLoss()
    if quantile is not None and loss in (Quantile.name, Huber.name):
        if isinstance(quantile, tuple):
            return Quantiles(quantile)
        return Quantile(quantile) if loss == Quantile.name else Huber(quantile)
    if power is not None and loss == Tweedie.name:
        is_inside = 1 + _NEAREST_POWER < power < 2 - _NEAREST_POWER
        return Tweedie(float(power)) if is_inside else Poisson() if power < USUAL_POWER else Gamma()
    return REGRESSION_LOSSES[loss]()


def _robust_objective(loss: Loss, data: TrainingSet, quantile: float) -> Objective:
    """Start at that quantile of the target, with a scale that outliers don't stretch."""
    sample = data.global_sample(data.targets[:, 0])
    weights = np.ones(len(sample)) if data.weights is None else data.global_sample(data.weights)
    start = next(weighted_quantiles(sample[:, None], weights[:, None], [quantile]))
    distances = np.abs(sample - start)[sample != start]
    spread = float(np.quantile(distances, 0.99, method="lower")) if len(distances) else 0
    scale = _power_of_two(spread)
    return Objective(
        loss, start, np.zeros(1), start[0], scale, _FARTHEST, loss_unit=scale, spread=spread / scale or 1
    )


def _power_of_two(size: float) -> float:
    return math.ldexp(1, math.frexp(size)[1]) if size > 0 else 1.0
