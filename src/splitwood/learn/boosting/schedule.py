"""Sets the learning rates and rounds of the trials, and from their outcome those of the final boosters."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from splitwood.learn.boosting.defaults import LARGE, TreeSettings
from splitwood.learn.boosting.hooks import Scorer
from splitwood.learn.boosting.rounds import Stopping

# Early stopping ignores an improvement below this share of the improvement so far.
TOLERANCE = 1e-4
_MOST_ROUNDS, _ROUNDS_WITHOUT_STOPPING, _RATE_WITHOUT_TRIAL = 3000, 200, 0.1

_MIDDLING = 30_000  # in rows
_TRIAL_RATE, _MOST_TRIAL_ROUNDS = 0.15, 600
_STUMP_LEAVES = 3
_ROUNDS_TO_COMPARE, _PROBE_PATIENCE, _SLOWEST_PACE, _FASTEST_PACE = 60, 10, 0.35, 2
# At half the rate the best round comes a little more than twice as late: 2 to this power.
_EXPONENT = 1.12
# The automatic rate is as low as these sizes allow, at an effort of 1. On a large table they are doubled.
_MOST_TREES, _MOST_LEAVES = 1000, 80_000


@dataclass(frozen=True)
class Schedule:
    """The user's `learning_rate` and `n_estimators`, None for "auto", and what else the rest depends on."""

    rate: float | None
    cap: int | None
    patience: int
    rows: int
    effort: float
    stops_early: bool
    scorer: Scorer | None = None
    tol: float = 0.0  # the least improvement that counts
    pace: float = 1.0  # multiplies the trials' rates

    @property
    def most_rounds(self) -> int:
        return self.cap or (_MOST_ROUNDS if self.stops_early else _ROUNDS_WITHOUT_STOPPING)

    def after(self, rounds: int) -> "Schedule":
        """Return the schedule for what is left after so many rounds."""
        return replace(self, cap=self.most_rounds - rounds) if rounds else self

    def without_trial(self, rounds_done: int) -> tuple[list[float], int]:
        """Return the rate of one booster, in a list, and its further rounds."""
        return [self.rate or _RATE_WITHOUT_TRIAL], self.most_rounds - rounds_done

    def for_probe(self) -> "Schedule":
        """Return the schedule of a first, short trial, which tells whether the table is quickly learned."""
        return replace(
            self,
            cap=min(self.most_rounds, _FASTEST_PACE * _ROUNDS_TO_COMPARE),
            rate=None,
            scorer=None,
            tol=0.0,
            patience=_PROBE_PATIENCE,
        )

    def after_probe(self, best_round: int) -> "Schedule":
        """Pace the trials to peak after enough rounds, but no more. Too few would favour small trees."""
        is_capped = best_round >= self.most_rounds  # then the probe's peak is unknown
        return self if is_capped else replace(self, pace=max(best_round / _ROUNDS_TO_COMPARE, _SLOWEST_PACE))

    def trial_rate(self, settings: TreeSettings) -> float:
        """Return a rate that is high enough to make a trial cheap. Stumps and long tables can take more."""
        pace = _FASTEST_PACE if self.rows >= LARGE else self.pace
        return max(_TRIAL_RATE * pace * (2 if _are_stumps(settings) else 1), self.rate or 0)

    def trial_stopping(self, settings: TreeSettings) -> Stopping:
        """Return how a trial stops. It needn't go further than the final booster's rounds could."""
        most = math.inf if self.rate else _MOST_TRIAL_ROUNDS / max(self.pace, 1)
        reach = self.most_rounds * (self.rate or self._highest_rate(settings))
        rounds = math.ceil(min(most, reach / self.trial_rate(settings)))
        return Stopping(rounds, self.patience, 3 * TOLERANCE, self.scorer, self.tol)

    def final(
        self, members: Sequence[TreeSettings], best_rounds: Sequence[int], growth: float
    ) -> tuple[int, list[float]]:
        """Return the rounds of the final boosters, which they share, and the rate of each.

        `best_rounds` are their trials', and `growth` is how many times as many rows they will train on.
        """
        stretched = [rounds * math.sqrt(min(growth, 2)) for rounds in best_rounds]
        pairs = list(zip(members, stretched, strict=True))
        rounds = max(self._rounds(*pair) for pair in pairs)
        rounds = min(rounds, self.most_rounds)
        rates = [
            self.rate
            or min(
                _rounded(self.trial_rate(settings) * (own / rounds) ** (1 / _EXPONENT)),
                self._highest_rate(settings),
            )
            for settings, own in pairs
        ]
        return rounds, rates

    def _rounds(self, settings: TreeSettings, trial_rounds: float) -> int:
        rate = self.rate or self._lowest_rate(settings)
        rounds = math.ceil(trial_rounds * (self.trial_rate(settings) / rate) ** _EXPONENT)
        if self.rate:
            return rounds
        leaves = min(settings["max_leaf_nodes"] or self.rows, 2 ** min(settings["max_depth"] or 30, 30))
        most = min(_MOST_TREES, _MOST_LEAVES / leaves) * (2 if self.rows >= LARGE else 1) * self._slowdown
        # Past the highest rate, only more rounds can reach the same point.
        fewest = trial_rounds * (self.trial_rate(settings) / self._highest_rate(settings)) ** _EXPONENT
        return min(rounds, math.ceil(max(most, fewest)))

    @property
    def _slowdown(self) -> float:
        return max(self.effort, 0.2) ** 0.25

    def _lowest_rate(self, settings: TreeSettings) -> float:
        rate = 0.02 if self.rows < _MIDDLING else 0.04 if self.rows < LARGE else 0.1
        return min(rate * (2 if _are_stumps(settings) else 1) / self._slowdown, self._highest_rate(settings))

    def _highest_rate(self, settings: TreeSettings) -> float:
        return _TRIAL_RATE * (2 if _are_stumps(settings) else 1)


def _are_stumps(settings: TreeSettings) -> bool:
    return (settings["max_leaf_nodes"] or math.inf) <= _STUMP_LEAVES or settings["max_depth"] == 1


def _rounded(rate: float) -> float:
    return float(f"{rate:.2g}")
