"""The base class of boosting's losses, and a loss as it is fitted to one table."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from splitwood import _core
from splitwood.arrays import Floats, Integers
from splitwood.data.training_set import TrainingSet
from splitwood.model.ensemble import Link, apply_link

# The share that a class is given if no row of positive weight has it.
_LEAST_SHARE = 1e-12


class Loss:
    """The function that boosting minimises. `y` is (n_rows,), with classes as codes from 0.

    `raw` holds the scores before the link: (n_rows,), or (n_rows, n_classes) under the softmax link. With
    several targets, both are (n_rows, n_targets).
    """

    name: str  # for the model's file, which holds no code
    link: Link = "identity"
    max_step: float = math.inf  # the longest Newton step of a leaf, before the learning rate
    # Whether to correct the intercept, so that each class's or count's predicted total is the true one.
    calibrates_intercept: ClassVar[bool] = False
    kernel: ClassVar[_core.LossKind] = _core.LossKind.custom

    def __init_subclass__(cls) -> None:
        own = vars(cls).keys() & {"initial_score", "losses", "gradients", "leaf_values"}
        if own and cls.kernel != _core.LossKind.custom:
            raise TypeError(
                f"A built-in loss runs in the core, which would ignore {min(own)}. Subclass Loss."
            )

    def check_target(self, y: Floats, called: str) -> None:
        """Raise a ValueError if the loss can't take these values, which a message calls `called`."""

    def initial_score(self, data: TrainingSet) -> Floats:
        """Return the raw score before any tree: by default that of the mean, or of the classes' shares.

        `data` has one target. Sums over rows must go through `data.comm`.
        """
        if data.classes:
            logs = np.log(np.maximum(data.class_shares, _LEAST_SHARE))
            return logs if self.link == "softmax" else np.diff(logs)
        mean = data.comm.mean(*targets_and_weights(data))
        if self.link == "exp" and not mean > 0:
            raise ValueError(f"loss={self.name!r} needs a target that is never negative and not all zero.")
        return np.log([mean]) if self.link == "exp" else np.array([mean])

    def gradients(self, y: Floats, raw: Floats) -> tuple[Floats, Floats]:
        """Return the gradients and the hessians of the loss, each in the shape of `raw`."""
        raise NotImplementedError

    def losses(self, y: Floats, raw: Floats) -> Floats | None:
        """Return each row's loss, (n_rows,). Without it, the loss is integrated from the gradients."""
        return None

    def leaf_values(self, y: Floats, raw: Floats, weights: Floats, leaves: Integers, n_leaves: int) -> Floats:
        """Return each leaf's step, given the sampled rows and their leaves. Only one score is supported.

        A loss without useful hessians overrides this. Otherwise each leaf takes a Newton step.
        """
        raise NotImplementedError

    @property
    def refits_leaves(self) -> bool:
        """Whether the loss sets its leaves' values itself, by overriding `leaf_values`."""
        return type(self).leaf_values is not Loss.leaf_values

    @property
    def has_hessians(self) -> bool:
        """Whether its hessians tell how long a step should be."""
        return not self.refits_leaves and self.kernel != _core.LossKind.quantile

    @property
    def has_constant_hessians(self) -> bool:
        return self.is_built_in and self.link == "identity"

    @property
    def is_built_in(self) -> bool:
        return self.kernel != _core.LossKind.custom

    def objective(self, data: TrainingSet) -> "Objective":
        """Return the loss together with its starting score and units on a table with one target."""
        links = (
            ("identity", "exp") if not data.classes else ("softmax", "logistic")[: 1 + (data.classes == 2)]
        )
        if self.link not in links:
            raise ValueError(
                f"The loss {self.name!r} has the {self.link} link, which doesn't suit this target."
            )
        start = np.array(self.initial_score(data), dtype=float, ndmin=1)
        return Objective(self, start, start)

    def target_size(self, data: TrainingSet, objective: "Objective") -> float:
        """Return what to divide one of several targets by, so that its units don't decide its say."""
        return float(np.exp(objective.start[0]) if self.link == "exp" else objective.scale * objective.spread)


@dataclass(frozen=True, eq=False)
class Objective:
    """A loss fitted to one table. The core gets targets of about unit size, so settings have no units."""

    loss: Loss
    start: Floats  # the model's raw scores before any tree
    core_start: Floats  # the same in the core's units
    # The core's targets are the user's, less `origin`, over `scale`. Each may have an entry for each score.
    origin: Floats | float = 0.0
    scale: Floats | float = 1.0  # with one target a power of two, which divides it exactly
    limit: float = math.inf  # the core's targets are clipped to this size
    gradient_unit: float = 1.0  # what a gradient of 1 in the core stands for
    hessian_unit: float = 1.0  # a row's usual hessian, which the automatic L2 penalty is in units of
    loss_unit: float = 1.0  # what a loss of 1 in the core stands for
    # The targets' spread in the core's units. Steps are rounded in it, so alike whatever the user's units.
    spread: float = 1.0
    parameters: tuple[float, ...] = (0.5,)  # the kernel's, by target or quantile; see core/boosting/loss.hpp
    quantiles: tuple[float, ...] = ()  # if a list of them is predicted
    min_leaf_rows: int = 1  # the fewest from which a leaf's value can be found
    # Whether its quantile is calibrated on held-out rows, as training rows are overfitted.
    needs_held_out_rows: bool = False
    has_huge_counts: bool = False  # whether a few counts have raised the mean far above the usual count
    balances_totals: bool = False  # whether the intercept is corrected even if the loss doesn't ask for it

    @property
    def link(self) -> Link:
        return "sort" if self.quantiles else self.loss.link

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of one row's scores in the model: (n_targets, n_classes or n_quantiles)."""
        targets = 1 if self.quantiles else len(self.parameters)
        return targets, len(self.start) // targets

    @property
    def calibrates_intercept(self) -> bool:
        return self.loss.calibrates_intercept or self.balances_totals

    @property
    def score_unit(self) -> Floats | float:
        return self.scale if self.loss.link == "identity" else 1.0

    @property
    def subtracts_offset(self) -> bool:
        """Whether an offset is taken off the targets, since the loss depends on the residuals alone."""
        return self.loss.is_built_in and self.loss.link == "identity"

    def with_shifted_start(self, shift: Floats) -> "Objective":
        """Return the objective with this added to its start, in the core's units."""
        return replace(self, start=self.start + shift * self.score_unit, core_start=self.core_start + shift)

    def with_offset(self, data: TrainingSet, scores: Floats) -> Floats:
        """Add any offset to (n_rows, n_scores) raw scores in the core's units, in place, and return them."""
        if data.offset is not None and not self.subtracts_offset:
            scores += data.offset
        return scores

    def starting_scores(self, data: TrainingSet) -> Floats:
        """Return the (n_rows, n_scores) raw scores before any tree, in the core's units."""
        return self.with_offset(data, np.tile(self.core_start, (len(data.targets), 1)))

    def core_targets(self, data: TrainingSet) -> Floats:
        """Return the targets in the core's units, with a column for each target or quantile."""
        targets = data.targets
        if data.offset is not None and self.subtracts_offset:
            targets = targets - data.offset
        if np.ndim(self.origin) == 0 and (self.origin, self.scale, self.limit) == (0, 1, math.inf):
            return targets
        with np.errstate(over="ignore"):
            scaled = (targets - self.origin) / self.scale
        return scaled if self.limit == math.inf else np.clip(scaled, -self.limit, self.limit)

    def predictions(self, data: TrainingSet, rows: Integers | slice, scores: Floats) -> Floats:
        """Return what a model would predict for these rows, given their raw scores in the core's units."""
        raw = (scores - self.core_start) * self.score_unit + self.start
        if data.offset is not None and self.subtracts_offset:
            raw += data.offset[rows]
        return apply_link(self.link, raw.reshape(len(raw), *self.shape))


def targets_and_weights(data: TrainingSet) -> tuple[Floats, Floats | None]:
    """Return the first target and the weights, for the rows of positive weight."""
    weights = None if data.weights is None else data.with_positive_weight(data.weights)
    return data.with_positive_weight(data.targets[:, 0]), weights
