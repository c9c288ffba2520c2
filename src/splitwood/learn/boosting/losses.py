"""Boosting's losses. A new loss is one subclass of `Loss`; docs/architecture.md has a recipe.

The built-in ones name a `kernel` in core/boosting/loss.cpp, which finds their gradients in the same pass
that updates the scores.
"""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from splitwood import _core
from splitwood.arrays import Floats, Integers
from splitwood.data.training_set import TrainingSet
from splitwood.model.ensemble import Link, weighted_quantiles

# The share that a class is given if no row of positive weight has it.
_LEAST_SHARE = 1e-12
# Targets are clipped at this many times their scale. A robust loss treats a larger one no differently, but it
# would round every other row out of the mean loss.
_FARTHEST = 1e9
# The longest step in log odds or log rate, where a Newton step from far away can overshoot without bound.
_MAX_LOG_STEP = 4.0


class Loss:
    """The function that boosting minimises. `y` is (n_rows,), with classes as codes from 0.

    `raw` holds the scores before the link: (n_rows,), or (n_rows, n_classes) under the softmax link.
    """

    name: ClassVar[str]  # for the model's file, which holds no code
    link: ClassVar[Link] = "identity"
    max_step: ClassVar[float] = math.inf  # the longest Newton step of a leaf, before the learning rate
    # Whether to correct the intercept, so that each class's or count's predicted total is the true one.
    calibrates_intercept: ClassVar[bool] = False
    needs_counts: ClassVar[bool] = False  # whether the target must be 0 or more
    kernel: ClassVar[_core.LossKind] = _core.LossKind.custom

    def __init_subclass__(cls) -> None:
        own = vars(cls).keys() & {"initial_score", "losses", "gradients", "leaf_values"}
        if own and cls.kernel != _core.LossKind.custom:
            raise TypeError(
                f"A built-in loss runs in the core, which would ignore {min(own)}. Subclass Loss."
            )

    def initial_score(self, data: TrainingSet) -> Floats:
        """Return the raw score before any tree: by default that of the mean, or of the classes' shares.

        Sums over rows must go through `data.comm`.
        """
        if data.classes:
            logs = np.log(np.maximum(data.class_shares, _LEAST_SHARE))
            return logs if self.link == "softmax" else np.diff(logs)
        mean = data.comm.mean(*_targets_and_weights(data))
        if self.link == "exp" and not mean > 0:
            raise ValueError(
                f"The loss {self.name!r} has the exp link, so the target's mean must be above 0."
            )
        return np.log([mean]) if self.link == "exp" else np.array([mean])

    def losses(self, y: Floats, raw: Floats) -> Floats:
        """Return each row's loss, whose mean on held-out rows decides when to stop."""
        raise NotImplementedError

    def gradients(self, y: Floats, raw: Floats) -> tuple[Floats, Floats]:
        """Return the gradients and the hessians of the loss, each in the shape of `raw`."""
        raise NotImplementedError

    def leaf_values(self, y: Floats, raw: Floats, weights: Floats, leaves: Integers, n_leaves: int) -> Floats:
        """Return each leaf's step, given the sampled rows and their leaves. Only one score is supported.

        A loss without useful hessians overrides this. Otherwise each leaf takes a Newton step.
        """
        raise NotImplementedError

    @property
    def refits_leaves(self) -> bool:
        """Whether the loss sets its leaves' values itself, by overriding `leaf_values`."""
        return type(self).leaf_values is not Loss.leaf_values

    def objective(self, data: TrainingSet) -> "Objective":
        """Return the loss together with its starting score and units on this table."""
        links = (
            ("identity", "exp") if not data.classes else ("softmax", "logistic")[: 1 + (data.classes == 2)]
        )
        if self.link not in links:
            raise ValueError(
                f"The loss {self.name!r} has the {self.link} link, which doesn't suit this target."
            )
        start = np.array(self.initial_score(data), dtype=float, ndmin=1)
        return Objective(self, start, start)


@dataclass(frozen=True, eq=False)
class Objective:
    """A loss fitted to one table. The core gets targets of about unit size, so settings have no units."""

    loss: Loss
    start: Floats  # the model's raw score before any tree
    core_start: Floats  # the same in the core's units
    offset: float = 0.0
    scale: float = 1.0  # a power of two, which divides the targets exactly
    limit: float = math.inf  # the core's targets are clipped to this size
    gradient_unit: float = 1.0  # what a gradient of 1 in the core stands for
    loss_unit: float = 1.0  # what a loss of 1 in the core stands for
    # The targets' spread in the core's units. Steps are rounded in it, so alike whatever the user's units.
    spread: float = 1.0
    quantile: float = 0.5
    min_leaf_rows: int = 1  # the fewest from which a leaf's value can be found
    needs_held_out_rows: bool = (
        False  # whether its quantile is calibrated on them, as training rows are overfitted
    )
    has_huge_counts: bool = False  # whether a few counts have raised the mean far above the usual count

    @property
    def link(self) -> Link:
        return self.loss.link

    @property
    def score_unit(self) -> float:
        return self.scale if self.link == "identity" else 1.0

    def starting_scores(self, data: TrainingSet) -> Floats:
        """Return the (n_rows, n_scores) raw scores before any tree, in the core's units."""
        return np.tile(self.core_start, (len(data.targets), 1))

    def core_targets(self, targets: Floats) -> Floats:
        """Return the targets in the core's units."""
        if (self.offset, self.scale, self.limit) == (0, 1, math.inf):
            return targets
        with np.errstate(over="ignore"):
            scaled = (targets - self.offset) / self.scale
        return scaled if self.limit == math.inf else np.clip(scaled, -self.limit, self.limit)


class BinaryLogLoss(Loss):
    name, link, kernel = "log_loss", "logistic", _core.LossKind.binary
    max_step, calibrates_intercept = _MAX_LOG_STEP, True


class MulticlassLogLoss(Loss):
    name, link, kernel = "log_loss", "softmax", _core.LossKind.multiclass
    max_step, calibrates_intercept = _MAX_LOG_STEP, True


class SquaredError(Loss):
    name, kernel = "squared_error", _core.LossKind.squared

    def objective(self, data: TrainingSet) -> Objective:
        y, weights = _targets_and_weights(data)
        # Measuring from one of the targets keeps a large offset from costing precision.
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
        )


class Poisson(Loss):
    name, link, kernel = "poisson", "exp", _core.LossKind.poisson
    max_step, calibrates_intercept, needs_counts = _MAX_LOG_STEP, True, True

    def objective(self, data: TrainingSet) -> Objective:
        y, weights = _targets_and_weights(data)
        mean = data.comm.mean(y, weights)
        # Beside a few huge counts, the mean would make the usual rows too light to outweigh the penalty.
        counts = data.global_sample(data.targets[:, 0])
        usual = float(np.median(counts[counts > 0])) if counts.any() else mean
        scale = _power_of_two(np.clip(usual, mean / _FARTHEST, mean))
        start, core_start = np.log([mean]), np.log([mean / scale])
        return Objective(
            self,
            start,
            core_start,
            scale=scale,
            gradient_unit=scale,
            loss_unit=scale,
            has_huge_counts=core_start[0] > math.log(2),
        )


@dataclass(frozen=True)
class Quantile(Loss):
    """The pinball loss."""

    name, kernel = "quantile", _core.LossKind.quantile
    quantile: float = 0.5

    def objective(self, data: TrainingSet) -> Objective:
        return replace(
            _robust_objective(self, data, self.quantile),
            quantile=self.quantile,
            min_leaf_rows=round(
                4 / min(self.quantile, 1 - self.quantile)
            ),  # a few must lie beyond the quantile
            needs_held_out_rows=self.quantile != 0.5,
        )


class AbsoluteError(Loss):
    """Twice the pinball loss of the median."""

    name, kernel = "absolute_error", _core.LossKind.quantile

    def objective(self, data: TrainingSet) -> Objective:
        objective = _robust_objective(self, data, 0.5)
        return replace(objective, loss_unit=2 * objective.scale)


@dataclass(frozen=True)
class Huber(Loss):
    """Each round sets its delta to this `quantile` of the absolute residuals (Friedman, 2001)."""

    name, kernel = "huber", _core.LossKind.huber
    quantile: float = 0.9

    def objective(self, data: TrainingSet) -> Objective:
        objective = _robust_objective(self, data, 0.5)
        return replace(objective, gradient_unit=objective.scale, quantile=self.quantile)


REGRESSION_LOSSES = {loss.name: loss for loss in (SquaredError, AbsoluteError, Huber, Quantile, Poisson)}


def find_loss(loss: str | Loss, quantile: float | None, classes: int) -> Loss:
    """Return the loss that the settings `loss` and `quantile` name."""
    if isinstance(loss, Loss):
        return loss
    if classes:
        return BinaryLogLoss() if classes == 2 else MulticlassLogLoss()
    if quantile is not None and loss in (Quantile.name, Huber.name):
        return Quantile(quantile) if loss == Quantile.name else Huber(quantile)
    return REGRESSION_LOSSES[loss]()


def _targets_and_weights(data: TrainingSet) -> tuple[Floats, Floats | None]:
    weights = None if data.weights is None else data.with_positive_weight(data.weights)
    return data.with_positive_weight(data.targets[:, 0]), weights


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
