"""Boosts some terms in all the bags, until the held-out loss stops falling.

In a round every term takes a step from the same gradients: the mean of its tiny trees, as
core/additive/mean_tree.hpp describes. Terms of correlated columns would then overshoot together, so a line
search sets the length of their joint step. That takes tens of rounds, where one term at a time takes
thousands.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from splitwood import _core, progress
from splitwood.arrays import Floats, Mask
from splitwood.data.training_set import FEWEST_ROWS_TO_VALIDATE
from splitwood.learn.additive.bags import BAGS, Bags
from splitwood.learn.additive.binned_terms import TermTable
from splitwood.threads import stop_if_abandoned

# Boosting ends once so many rounds have gained less than this share of the improvement, or of the loss.
_PATIENCE, _TOLERANCE = 10, 1e-3
# The loss counts as at least this share of the improvement, or one that falls toward 0 would never let a fit
# end. That of separable classes always does, but a number's may really be tiny.
_LEAST_LEFT, _LEAST_LEFT_FOR_CLASSES = 1e-7, 0.05
# The rounds without held-out rows. More would make a few rows' classes seem certain.
_PLAIN_ROUNDS, _PLAIN_ROUNDS_FOR_CLASSES = 20, 4
# These are as core/additive/mean_tree.hpp has them. Gains are in units of what pure noise would gain.
_L2_ROWS, _GAIN_POWER, _FLAT_GAIN, _LINE_LENGTH = 10, 2, 5, 1.5
_JUMP_REACH, _JUMP_GAIN = 0.05, 5
_LEAST_SIZE = 0.1  # of a term that is still 0, beside the largest term's 1
_TINY = 1e-100


@dataclass(frozen=True, eq=False)
class BoostedTerms:
    """What boosting some terms gave, in the core's units."""

    table: TermTable
    values: Floats  # (n_scores, n_bins, BAGS)
    intercepts: Floats  # (n_scores, 1, BAGS), which were added to the scores too
    losses: tuple[float, ...]  # the held-out loss at the start, and after each round that was kept
    hessian_scale: Floats  # (n_scores, 1, BAGS); see `_rescaled`

    @property
    def rounds(self) -> int:
        return len(self.losses) - 1

    def subtract_from(self, scores: Floats) -> None:
        self.table.add(-_with_intercepts(self.table, self.values, self.intercepts), scores)


def boost_terms(
    bags: Bags, table: TermTable, learning_rate: float, most_rounds: int, is_used: Mask | None = None
) -> BoostedTerms:
    """Add the terms to the bags' scores. `is_used`, (n_terms, BAGS), says which of them each bag has."""
    values, intercepts = np.zeros((bags.width, table.bins, BAGS)), np.zeros((bags.width, 1, BAGS))
    if not bags.folds:
        most_rounds = min(most_rounds, _PLAIN_ROUNDS_FOR_CLASSES if bags.data.classes else _PLAIN_ROUNDS)
    stepper, losses = _Stepper(bags, table, learning_rate, is_used), list[float]()
    while True:
        losses.append(stepper.evaluate())
        if losses[-1] < min(losses[:-1], default=np.inf) or len(losses) == 1 or not bags.folds:
            best = BoostedTerms(table, values, intercepts, tuple(losses), stepper.hessian_scale)
        if len(losses) > most_rounds or (bags.folds and _has_stalled(bags, losses)):
            break
        steps, shifts = stepper.step(values)
        values, intercepts = values + steps, intercepts + shifts
        stop_if_abandoned()
        progress.report(len(losses) / most_rounds)
    table.add(_with_intercepts(table, best.values - values, best.intercepts - intercepts), bags.scores)
    return best


def _has_stalled(bags: Bags, losses: list[float]) -> bool:
    if len(losses) <= _PATIENCE:
        return False
    before, now = min(losses[:-_PATIENCE]), min(losses)
    return not before - now > _TOLERANCE * tolerance_scale(bags, losses[0], now)


def tolerance_scale(bags: Bags, first: float, loss: float) -> float:
    """Return what a gain is judged beside: the improvement so far, or what is left of the loss if less.

    One outlier can make the loss huge, and one strong column the improvement.
    """
    least_left = _LEAST_LEFT_FOR_CLASSES if bags.data.classes else _LEAST_LEFT
    return min(first - loss, max(abs(loss), least_left * (first - loss)))


def find_steps(
    bags: Bags,
    table: TermTable,
    positions: Floats,
    gradients: Floats,
    hessians: Floats,
    gain_power: int = _GAIN_POWER,
) -> tuple[Floats, Floats]:
    """Return each bin's step and each term's gain, both in any unit, from the last gradients' histograms."""
    l2_share = _L2_ROWS / (bags.data.independent_rows if bags.folds else FEWEST_ROWS_TO_VALIDATE)
    # A tiny table can't tell what chance gains.
    flat_gain, jump_gain = (0 if table.has_pairs else _FLAT_GAIN, _JUMP_GAIN) if bags.folds else (0, np.inf)
    params = _core.MeanTreeParams(gain_power, flat_gain, l2_share, _LINE_LENGTH, _JUMP_REACH, jump_gain)
    unit = math.sqrt(bags.chance_gain(table.total(hessians).sum())) or 1
    return _core.mean_trees(table.shapes, positions, gradients / unit, hessians, params, bags.data.threads)


def _with_intercepts(table: TermTable, values: Floats, intercepts: Floats) -> Floats:
    """Put the intercepts in the first term, since each row is in just one of its bins."""
    values = values.copy()
    values[:, table.spans[0]] += intercepts
    return values


class _Update(NamedTuple):
    by_bin: Floats  # with the intercepts
    # How fast the training loss was expected to fall along it at first, and that slope to flatten.
    slope: Floats
    curvature: Floats


class _Stepper:
    """Takes one round's step after another."""

    def __init__(self, bags: Bags, table: TermTable, learning_rate: float, is_used: Mask | None) -> None:
        self._bags, self._table, self._rate = bags, table, learning_rate
        # Each category takes a whole step at once, so a column of many would overfit before the others fit.
        scales = np.maximum(table.shapes[:, 2:] - 3, 1.0) ** -0.25
        self._rate_scales = scales if is_used is None else scales * is_used
        self._monotonic = [
            (slice(span.start, span.stop - 1), term.direction)  # missing values are free
            for term, span in zip(table.terms, table.spans, strict=True)
            if term.direction
        ]
        self.hessian_scale = np.ones((bags.width, 1, BAGS))
        self._last: _Update | None = None
        self._hessians = self._positions = self._held_out_gradients = np.zeros(0)
        self._integrated_loss = 0.0

    def evaluate(self) -> float:
        """Find the gradients for the next step, and return the held-out loss."""
        bags = self._bags
        if (loss := bags.evaluate()) is not None:
            return loss
        # Gradients tell only how the loss changes. It starts at what a quadratic loss would have.
        bags.evaluate(on_held_out=True)
        gradients = self._table.histograms(bags.negative_gradients)
        if self._last:
            self._integrated_loss -= (self._last.by_bin * (gradients + self._held_out_gradients)).sum() / 2
        else:
            self._integrated_loss = bags.chance_gain(bags.hessians.sum()) * bags.data.row_count / 2
        self._held_out_gradients = gradients
        bags.evaluate()
        return self._integrated_loss

    def step(self, values: Floats) -> tuple[Floats, Floats]:
        """Add a step to the scores, and return its change to the terms' values and to the intercepts."""
        bags, table, longest_allowed = self._bags, self._table, self._bags.objective.loss.max_step
        gradients, hessians = self._histograms()
        all_gradients, all_hessians = table.total(gradients), table.total(hessians)
        steps, _ = find_steps(bags, table, self._positions, gradients, hessians)
        # A term that has grown learns faster, which leaves those of pure noise behind.
        sizes = np.maximum(table.by_term(hessians * values * values), 0)
        shares = sizes / (sizes.max(axis=1, keepdims=True) + _TINY)
        steps *= table.by_bin(self._rate_scales * np.sqrt(shares + _LEAST_SIZE))
        self._keep_monotonic(values, steps, hessians)

        measured = _core.measure_steps(table.layout, steps, bags.hessians, bags.data.threads)
        curvature, longest = measured[:, :1] * self.hessian_scale + _TINY, measured[:, 1:] + _TINY
        slope = np.einsum("kbg,kbg->kg", gradients, steps)[:, None]
        length = self._rate * np.clip(slope / curvature, 0, longest_allowed / longest)
        steps *= length
        self._keep_monotonic(values, steps, hessians)
        all_hessians = all_hessians * self.hessian_scale + _TINY
        shifts = self._rate * np.clip(all_gradients / all_hessians, -longest_allowed, longest_allowed)

        self._last = _Update(
            _with_intercepts(table, steps, shifts),
            length * slope + shifts * all_gradients,
            length**2 * curvature + shifts**2 * all_hessians,
        )
        table.add(self._last.by_bin, bags.scores)
        return steps, shifts

    def _histograms(self) -> tuple[Floats, Floats]:
        bags, table, loss = self._bags, self._table, self._bags.objective.loss
        if self._last and loss.has_constant_hessians:
            gradients = table.histograms(bags.negative_gradients)
        else:
            gradients, self._hessians = np.split(table.histograms(bags.derivatives), 2)
        if not self._last:
            self._positions = table.positions(self._hessians.sum(axis=(0, 2)))
        elif not loss.has_hessians:
            self.hessian_scale = _rescaled(self.hessian_scale, gradients, self._last)
        return gradients, self._hessians

    def _keep_monotonic(self, values: Floats, steps: Floats, hessians: Floats) -> None:
        """Change the steps, so that they flatten a constrained curve wherever they would turn it."""
        for span, direction in self._monotonic:
            wanted, weights = values[:, span] + steps[:, span], hessians[:, span]
            rises = np.maximum(direction * np.diff(wanted, axis=1, prepend=wanted[:, :1]), 0)
            curve = direction * rises.cumsum(axis=1)
            level = ((wanted - curve) * weights).sum(axis=1) / (weights.sum(axis=1) + _TINY)
            steps[:, span] = curve + level[:, None] - values[:, span]


def _rescaled(scale: Floats, gradients: Floats, last: _Update) -> Floats:
    """Return what to multiply the hessians by, for a loss that has no useful ones, such as a quantile's.

    The last step shows the true curvature, in how much it lowered the slope along itself.
    """
    fall = last.slope - (gradients * last.by_bin).sum(axis=1, keepdims=True)
    return scale * np.where(last.curvature > _TINY**0.5, np.clip(fall / (last.curvature + _TINY), 0.7, 2), 1)
