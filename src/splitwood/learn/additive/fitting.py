"""The recipe: boost a curve for each column, drop those that add nothing, and then do the same with pairs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from splitwood import progress
from splitwood.arrays import Floats, Integers, Mask
from splitwood.learn.additive.bags import BAGS, Bags
from splitwood.learn.additive.binned_terms import BinnedTerm, TermTable
from splitwood.learn.additive.pairs import PairedColumn, find_pairs
from splitwood.learn.additive.rounds import BoostedTerms, boost_terms, measure_of_progress

# What a term must gain on held-out rows: in chance gains, and as a share of the model's progress.
_CURVE_GAIN, _CURVE_SHARE = 1.0, 1e-3
_PAIR_GAIN, _PAIR_SHARE = 0.5, 2e-3
_GAIN_OF_ALL_PAIRS = 6  # in chance gains, since the best of many pairs gains a little by luck
_MOST_COLUMNS_PAIRED = 30
# The chosen pairs were chosen on all the rows, so their held-out loss would let them go on too long. They get
# at most this many times the rounds of the fair trial.
_ROUNDS_OVER_TRIAL = 1.5


@dataclass(frozen=True, eq=False)
class AdditiveFit:
    """The bags, with what all their boosting shares."""

    bags: Bags
    learning_rate: float
    most_rounds: int

    def run(self, curves: Sequence[BinnedTerm], most_pairs: int) -> list[BoostedTerms]:
        """Return the curves and then the pairs, if any are kept. They are left in the bags' scores."""
        with progress.step(0, 4):
            every = self._boost(curves, self.most_rounds)
        if not self.bags.folds:
            return [every]
        gains, so_far = self._held_out_gains(every, every.losses[0])
        (useful,) = np.nonzero(gains > max(_CURVE_GAIN, _CURVE_SHARE * so_far))
        with progress.step(1, 4):
            kept = [every] if len(useful) == len(curves) else self._only(every, useful, self.most_rounds)
        # A pair could undo a monotonic curve.
        free = [at for at in np.argsort(-gains, kind="stable") if not curves[at].direction]
        return kept + (self._add_pairs(every, free[:_MOST_COLUMNS_PAIRED], most_pairs) if most_pairs else [])

    def _add_pairs(self, every: BoostedTerms, paired: list[int], most: int) -> list[BoostedTerms]:
        values, table = every.values.mean(axis=2).T, every.table
        columns = [PairedColumn(table.terms[at], values[table.spans[at]], self.bags) for at in paired]
        pairs, is_used = find_pairs(self.bags, columns, most)
        if not pairs:
            return []
        with progress.step(2, 4):
            trial = self._boost(pairs, self.most_rounds, is_used)
        gains, so_far = self._held_out_gains(trial, every.losses[0])
        best = np.argsort(-gains, kind="stable")[:most]
        best = best[
            (gains[best] > max(_PAIR_GAIN, _PAIR_SHARE * so_far)) & (gains.sum() > _GAIN_OF_ALL_PAIRS)
        ]
        if len(best) == len(pairs) and is_used.all():
            return [trial]
        with progress.step(3, 4):
            return self._only(
                trial, best, min(math.floor(_ROUNDS_OVER_TRIAL * trial.rounds), self.most_rounds)
            )

    def _boost(self, terms: Sequence[BinnedTerm], rounds: int, is_used: Mask | None = None) -> BoostedTerms:
        table = TermTable(terms, self.bags.data.threads)
        return boost_terms(self.bags, table, self.learning_rate, rounds, is_used)

    def _only(self, boosted: BoostedTerms, kept: Integers, rounds: int) -> list[BoostedTerms]:
        """Take the terms out of the scores, and boost just those that are kept in their place."""
        boosted.subtract_from(self.bags.scores)
        return [self._boost([boosted.table.terms[at] for at in kept], rounds)] if len(kept) else []

    def _held_out_gains(self, boosted: BoostedTerms, first_loss: float) -> tuple[Floats, float]:
        """Return each term's held-out gain, and the model's progress since `first_loss`, in chance gains.

        A gain is twice the rise in the loss if the term were left out, by a quadratic expansion.
        """
        bags, table, values = self.bags, boosted.table, boosted.values
        bags.evaluate(on_held_out=True)
        gradients, hessians = np.split(table.histograms(bags.derivatives), 2)
        hessians *= boosted.hessian_scale
        gains = table.by_term(values * (2 * gradients + hessians * values)).sum(axis=(0, 2))
        chance = bags.chance_gain(table.total(hessians).sum()) * BAGS / bags.folds + 1e-100
        return gains / chance, measure_of_progress(first_loss, boosted.losses[-1]) / chance
