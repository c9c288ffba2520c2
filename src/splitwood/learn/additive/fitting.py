"""The recipe: boost a curve for each column, drop those that add nothing, and then do the same with pairs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from splitwood import progress
from splitwood.arrays import Integers, Mask
from splitwood.learn.additive.bags import Bags
from splitwood.learn.additive.binned_terms import BinnedTerm, TermTable
from splitwood.learn.additive.held_out_gains import HeldOutGains, held_out_gains
from splitwood.learn.additive.pairs import PairedColumn, find_pairs
from splitwood.learn.additive.rounds import BoostedTerms, boost_terms, tolerance_scale

# What a term must gain on held-out rows, in two units. A chance gain is what one parameter of pure noise
# gains in training. A share is of `tolerance_scale`, which is usually the fall in the loss so far.
_CURVE_GAIN, _CURVE_SHARE = 1.0, 1e-3
_PAIR_GAIN, _PAIR_SHARE = 0.5, 2e-3
_GAIN_OF_ALL_PAIRS = 6  # in chance gains, since the best of many pairs gains a little by luck
# What dropping columns may cost in all, in the same two units. Many weak ones can be worth much together.
_DROPPED_GAIN, _DROPPED_SHARE = 2.0, 0.02
# With about this many useless columns, luck needs no allowance beyond that for a single one.
_FEW_USELESS = 4
_MOST_COLUMNS_PAIRED = 30
# Curves that leave less of the loss than this separate the classes. Pairs would only add certainty.
_SEPARATED = 0.025
# The kept pairs were chosen on all the rows, so their held-out loss would let them go on too long. They get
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
        gains = held_out_gains(self.bags, every)
        with progress.step(1, 4):
            kept = self._useful_curves(every, gains)
        if not most_pairs or (self.bags.data.classes and every.losses[-1] < _SEPARATED * every.losses[0]):
            return kept
        # A pair could undo a monotonic curve.
        free = [at for at in np.argsort(-gains.by_term, kind="stable") if not curves[at].direction]
        return kept + self._useful_pairs(every, kept, free[:_MOST_COLUMNS_PAIRED], most_pairs)

    def _useful_curves(self, every: BoostedTerms, gains: HeldOutGains) -> list[BoostedTerms]:
        """Leave the scores with only the curves that help, and with more if those do clearly worse."""
        first, last = every.losses[0], every.losses[-1]
        so_far = tolerance_scale(self.bags, first, last)
        allowed = last + max(_DROPPED_GAIN * gains.chance, _DROPPED_SHARE * so_far)
        if first <= allowed:
            every.subtract_from(self.bags.scores)
            return []
        # The more columns are noise, the more the luckiest of them gain.
        luck = math.log(max(np.count_nonzero(gains.by_term <= 0) / _FEW_USELESS, math.e))
        strict = max(_CURVE_GAIN * luck * gains.chance, _CURVE_SHARE * so_far)
        in_scores = [every]
        # A lenient choice keeps lucky columns, whose held-out loss would let them go on too long.
        for least, rounds in (strict, self.most_rounds), (0, every.rounds), (-np.inf, every.rounds):
            (useful,) = np.nonzero(gains.by_term > least)
            if len(useful) != sum(len(one.table.terms) for one in in_scores):
                in_scores = self._in_place_of(in_scores, every, useful, rounds)
            if (in_scores[0].losses[-1] if in_scores else first) <= allowed:
                break
        return in_scores

    def _useful_pairs(
        self, every: BoostedTerms, kept: list[BoostedTerms], paired: list[int], most: int
    ) -> list[BoostedTerms]:
        """Add to the scores the pairs that help, among those of the `paired` columns."""
        values, table = every.values.mean(axis=2).T, every.table
        useful = {term for one in kept for term in one.table.terms}
        # A dropped curve is noise that has seen the held-out rows, so it mustn't shape a pair's grid.
        columns = [
            PairedColumn(table.terms[at], values[table.spans[at]] * (table.terms[at] in useful), self.bags)
            for at in paired
        ]
        pairs, is_used = find_pairs(self.bags, columns, most)
        if not pairs:
            return []
        with progress.step(2, 4):
            trial = self._boost(pairs, self.most_rounds, is_used)
        gains, chance = held_out_gains(self.bags, trial)
        least = max(
            _PAIR_GAIN * chance, _PAIR_SHARE * tolerance_scale(self.bags, every.losses[0], trial.losses[-1])
        )
        best = np.argsort(-gains, kind="stable")[:most]
        best = best[(gains[best] > least) & (gains.sum() > _GAIN_OF_ALL_PAIRS * chance)]
        if len(best) == len(pairs) and is_used.all():
            return [trial]
        rounds = min(math.floor(_ROUNDS_OVER_TRIAL * trial.rounds), self.most_rounds)
        with progress.step(3, 4):
            return self._in_place_of([trial], trial, best, rounds)

    def _boost(self, terms: Sequence[BinnedTerm], rounds: int, is_used: Mask | None = None) -> BoostedTerms:
        table = TermTable(terms, self.bags.data.threads)
        return boost_terms(self.bags, table, self.learning_rate, rounds, is_used)

    def _in_place_of(
        self, old: list[BoostedTerms], among: BoostedTerms, kept: Integers, rounds: int
    ) -> list[BoostedTerms]:
        """Take the old terms out of the scores, and boost some of those that were tried afresh."""
        for one in old:
            one.subtract_from(self.bags.scores)
        return [self._boost([among.table.terms[at] for at in kept], rounds)] if len(kept) else []
