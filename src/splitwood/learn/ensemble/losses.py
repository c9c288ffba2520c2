"""Each boosting loss's starting score, link and units. core/boosting/loss.cpp has their derivatives."""

import math
from dataclasses import dataclass

import numpy as np

from splitwood import _core
from splitwood.arrays import Floats
from splitwood.data.training_set import TrainingSet
from splitwood.model.ensemble import Link, weighted_quantiles

REGRESSION_LOSSES = ("squared_error", "absolute_error", "huber", "quantile", "poisson")
# For a class that no counted row has.
_LEAST_SHARE = 1e-12
# To a robust loss a wilder target is no different, but it would round every other row out of the mean loss.
_FARTHEST = 1e9


@dataclass(frozen=True, eq=False)
class Loss:
    """The core works on targets of about unit size, so that no setting depends on their units."""

    kind: _core.LossKind
    link: Link
    start: Floats  # the model's score before any tree
    quantile: float = 0.5
    scale: float = 1.0  # of the targets; a power of two, which divides them exactly
    reported: float = 1.0  # turns the core's mean loss into the user's
    mean: float = 1.0  # of counts

    @property
    def needs_held_out_rows(self) -> bool:
        """A model is drawn toward its training rows, so they can't tell what share of new ones it covers."""
        return self.kind == _core.LossKind.quantile and self.quantile != 0.5

    @property
    def has_huge_counts(self) -> bool:
        """Whether a few counts have raised the mean far above the usual one."""
        return self.kind == _core.LossKind.poisson and self.core_start[0] > math.log(2)

    @property
    def score_unit(self) -> float:
        return self.scale if self.link == "identity" else 1.0

    @property
    def core_start(self) -> Floats:
        if self.link == "identity":
            return np.zeros(1)
        return self.start if self.link != "exp" else np.log([self.mean / self.scale])

    def core_targets(self, targets: Floats) -> Floats:
        if self.kind == _core.LossKind.squared:
            return (targets - self.start) / self.scale
        if self.link == "identity":
            with np.errstate(over="ignore"):
                return np.clip((targets - self.start) / self.scale, -_FARTHEST, _FARTHEST)
        return targets if self.scale == 1 else targets / self.scale


def make_loss(name: str, quantile: float | None, data: TrainingSet) -> Loss:
    kinds, comm = _core.LossKind, data.comm
    if data.classes:
        logs = np.log(np.maximum(data.class_totals / data.class_totals.sum(), _LEAST_SHARE))
        if data.classes == 2:
            return Loss(kinds.binary, "logistic", logs[1:] - logs[0])
        return Loss(kinds.multiclass, "softmax", logs)
    y, weights = (
        data.counted(data.targets[:, 0]),
        None if data.weights is None else data.counted(data.weights),
    )
    if name == "poisson":
        if (y < 0).any() or not (mean := comm.mean(y, weights)):
            raise ValueError("loss='poisson' needs a target that is never negative and not all zero.")
        # Beside a few huge counts, the mean would make the usual rows too light to outweigh the penalty.
        counts = data.drawn(data.targets[:, 0])
        usual = float(np.median(counts[counts > 0])) if counts.any() else mean
        scale = _power_of_two(np.clip(usual, mean / _FARTHEST, mean))
        return Loss(kinds.poisson, "exp", np.log([mean]), scale=scale, reported=scale, mean=mean)
    drawn = data.drawn(data.targets[:, 0])
    if name == "squared_error":
        mean = drawn[0] + comm.mean(y - drawn[0], weights)
        scale = _power_of_two(comm.mean(np.abs(y - mean), weights))
        return Loss(kinds.squared, "identity", np.array([mean]), scale=scale, reported=scale**2)
    share = 0.5 if name == "absolute_error" else quantile or (0.9 if name == "huber" else 0.5)
    weights = np.ones(len(drawn)) if data.weights is None else data.drawn(data.weights)
    start = next(weighted_quantiles(drawn[:, None], weights[:, None], [0.5 if name == "huber" else share]))
    distances = np.abs(drawn - start)[drawn != start]
    scale = _power_of_two(float(np.quantile(distances, 0.99, method="lower")) if len(distances) else 0)
    kind = kinds.huber if name == "huber" else kinds.quantile
    return Loss(kind, "identity", start, share, scale, scale * (2 if name == "absolute_error" else 1))


def _power_of_two(size: float) -> float:
    return math.ldexp(1, math.frexp(size)[1]) if size > 0 else 1.0
