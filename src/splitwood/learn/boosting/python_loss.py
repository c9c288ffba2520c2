"""Boosts with a loss that is written in Python: each round hands its gradients and hessians to the core."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from splitwood import _core
from splitwood.arrays import Array, Floats, Integers
from splitwood.data.training_set import TrainingSet
from splitwood.learn.boosting.objective import Loss

_MOST_DOUBLINGS, _START_TOLERANCE = 60, 1e-7


class LossOnTable:
    """A loss with a table's targets. It takes (n_rows, n_scores) raw scores, and checks what it returns."""

    def __init__(self, loss: Loss, data: TrainingSet) -> None:
        self._loss, self._y = loss, _targets_of(data)

    def derivatives(self, scores: Floats, round_number: int) -> tuple[Floats, Floats]:
        return _derivatives(self._loss, self._y, _as_given(scores), round_number)

    def losses(self, scores: Floats, round_number: int) -> Floats | None:
        given = self._loss.losses(self._y, _as_given(scores))
        return given if given is None else _checked(given, (len(scores),), "losses", self._loss, round_number)


class PythonBooster:
    """Does for any loss what the core's booster does for a built-in one."""

    def __init__(
        self, booster: _core.Booster, loss: Loss, data: TrainingSet, scores: Floats, first_round: int
    ) -> None:
        """The booster updates `scores` in place."""
        self._booster, self._loss, self._data, self._round = booster, loss, data, first_round
        self._y, self._raw, self._shape = _targets_of(data), _as_given(scores), scores.shape
        self._derivatives = _derivatives(loss, self._y, self._raw, first_round)
        self._integrates, self._sums = loss.losses(self._y, self._raw) is None, np.zeros(2)
        if self._integrates:
            # Gradients tell only how the loss changes. It starts at what a quadratic loss would have.
            gradients, hessians = self._derivatives
            curvature = self._sum(hessians).sum() / (self._sum(np.ones(self._shape)).sum() or 1)
            self._sums = self._sum(gradients**2) / (2 * curvature or 1)

    def advance(self, rounds: int) -> Floats:
        """Grow a tree a round, and return each round's losses as the core does, but none out of bag."""
        return np.array([[*self._advance(), np.nan, np.nan] for _ in range(rounds)])

    def _advance(self) -> Floats:
        loss, y, raw, (gradients, hessians) = self._loss, self._y, self._raw, self._derivatives
        before = raw.copy() if self._integrates else None
        self._booster.add_tree(
            gradients.reshape(self._shape),
            hessians.reshape(self._shape),
            self._refit if loss.refits_leaves else None,
        )
        self._round += 1
        if before is None:
            self._derivatives = _derivatives(loss, y, raw, self._round)
            return self._sum(_checked(loss.losses(y, raw), (len(y),), "losses", loss, self._round - 1))
        # The trapezoid rule. Its first half comes first, since the loss may write into the same array again.
        steps = np.subtract(raw, before, out=before)
        changes = gradients * steps
        self._derivatives = _derivatives(loss, y, raw, self._round)
        changes += np.multiply(self._derivatives[0], steps, out=steps)
        self._sums = self._sums + self._sum(changes) / 2
        return self._sums

    def _sum(self, values: Floats) -> Floats:
        """Return the weighted sums over the training rows and over the validation rows."""
        return np.array(self._booster.sum_losses(values if values.ndim == 1 else values.sum(axis=1)))

    def _refit(self, leaves: Integers, n_leaves: int) -> Floats:
        (rows,) = np.nonzero(leaves >= 0)
        weights = np.ones(len(rows)) if self._data.weights is None else self._data.weights[rows]
        values = self._loss.leaf_values(self._y[rows], self._raw[rows], weights, leaves[rows], n_leaves)
        return _checked(values, (n_leaves,), "leaf values", self._loss, self._round)


def zero_of_gradients(loss: Loss, data: TrainingSet) -> Floats:
    """Return each target's constant score at which its gradients add up to 0, and so its loss is least.

    The mean won't do, since only the loss knows whether its scores are, say, logarithms.
    """
    y, start = _targets_of(data), np.zeros(data.targets.shape[1])
    zeros = np.zeros(data.targets.shape) + (0 if data.offset is None else data.offset)

    def mean(values: Floats, output: int) -> float:
        return data.comm.mean(np.ascontiguousarray(values.reshape(zeros.shape)[:, output]), data.weights)

    def slope(output: int, score: float) -> float:
        start[output] = score
        with np.errstate(all="ignore"):
            gradients = np.asarray(loss.gradients(y, _as_given(zeros + start))[0], dtype=float)
        # A loss overflows only far beyond its minimum, where it rises away from 0.
        return mean(gradients, output) if data.comm.sum(not np.abs(gradients).max() < 1e200) == 0 else score

    gradients, hessians = _derivatives(loss, y, _as_given(zeros), 0)
    at_zero = [(mean(gradients, output), mean(hessians, output)) for output in range(len(start))]
    for output, (gradient, hessian) in enumerate(at_zero):
        step = -gradient / (hessian or 1)
        start[output] = _find_zero(partial(slope, output), step) if step else 0
    return start


def mean_hessian(loss: Loss, data: TrainingSet, start: Floats) -> float:
    """Return the mean hessian before any tree."""
    raw = np.zeros(data.targets.shape) + start + (0 if data.offset is None else data.offset)
    hessians = _derivatives(loss, _targets_of(data), _as_given(raw), 0)[1]
    return data.comm.mean(hessians.reshape(raw.shape).mean(axis=1), data.weights) or 1


def _find_zero(slope: Callable[[float], float], step: float) -> float:
    """Return where a rising function is 0, searching from 0 in this direction, or else 0."""
    from scipy.optimize import brentq

    near, far = 0.0, step
    for _ in range(_MOST_DOUBLINGS):
        if slope(far) * step >= 0:
            return brentq(slope, near, far, xtol=1e-300, rtol=_START_TOLERANCE, maxiter=200, disp=False)
        near, far = far, 2 * far
    return 0.0


def _targets_of(data: TrainingSet) -> Array:
    """Return the targets for a loss. A row without weight may hold anything, so it gets a real row's."""
    targets = data.targets
    if data.weights is not None and data.row_count < data.global_rows:
        targets = np.where(data.weights[:, None] > 0, targets, data.global_sample(targets)[0])
    return _as_given(targets.astype(np.intp) if data.classes else targets)


def _as_given(values: Array) -> Array:
    """Return a view that a loss can't change, without its second axis if that has one entry."""
    view = values[:] if values.shape[1] > 1 else values[:, 0]
    view.flags.writeable = False
    return view


def _derivatives(loss: Loss, y: Floats, raw: Floats, number: int) -> tuple[Floats, Floats]:
    given: Any = loss.gradients(y, raw)
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise ValueError(
            f"In round {number + 1} the loss {loss.name!r} gave {type(given).__name__}, not a pair of "
            "arrays: the gradients and the hessians."
        )
    return (
        _checked(given[0], raw.shape, "gradients", loss, number),
        _checked(given[1], raw.shape, "hessians", loss, number, least=0),
    )


def _checked(
    values: Any, shape: tuple[int, ...], what: str, loss: Loss, number: int, least: float = -np.inf
) -> Floats:
    gave = f"In round {number + 1} the loss {loss.name!r} gave {what}"
    try:
        values = np.require(values, float, ["C", "A", "E"])
    except (TypeError, ValueError):
        raise ValueError(f"{gave} that aren't numbers.") from None
    if values.shape != shape:
        raise ValueError(f"{gave} of shape {values.shape}, not {shape}.")
    lowest, highest = values.min(initial=0), values.max(initial=0)
    if not -np.inf < lowest <= highest < np.inf:
        raise ValueError(f"{gave} that are NaN or infinite.")
    if lowest < least:
        raise ValueError(f"{gave} below {least}.")
    return values
