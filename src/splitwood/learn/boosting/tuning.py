"""Races boosting's candidate settings, and plans the final boosters from the winners."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from splitwood import progress
from splitwood.arrays import Floats
from splitwood.data.folds import TRAIN
from splitwood.data.training_set import TrainingSet
from splitwood.learn.boosting.defaults import TreeSettings, core_params
from splitwood.learn.boosting.folds import BoostingFolds
from splitwood.learn.boosting.losses import Objective
from splitwood.learn.boosting.schedule import Schedule
from splitwood.learn.boosting.table import BoostingTable
from splitwood.learn.boosting.trials import Entry, Trials

_FOLDS_PER_RUNG = 2
# A setting joins a blend only if its loss is at most this many times the winner's.
_MOST_LOSS_IN_BLEND = 1.03


class Plan(NamedTuple):
    """The boosters to fit. The model is their mean."""

    members: list[TreeSettings]  # the best first
    rates: list[float]  # by member
    rounds: int
    curve: Floats | None = None  # the held-out loss after each round of the best member's trial
    growth: float = 1.0  # how many times as many rows there are as a trial trained on
    shift: Floats | None = None  # a quantile's correction to the intercept, from held-out rows

    def validation_losses(self) -> Floats:
        """Return the trial's held-out loss at the same stage as each round, or NaN without a trial."""
        if self.curve is None:
            return np.full(self.rounds, np.nan)
        stages = np.arange(1, self.rounds + 1) * len(self.curve) / self.rounds
        return np.interp(stages, np.arange(1, len(self.curve) + 1), self.curve)


def blend_size(effort: float) -> int:
    """Return how many boosters the model averages: one at an effort of 1, two at 2, and four at 10."""
    return max(round(1.3 * math.sqrt(effort)), 1)


def tune(
    tables: Sequence[BoostingTable],
    folds: BoostingFolds,
    objective: Objective,
    candidates: Sequence[TreeSettings],
    schedule: Schedule,
    size: int,
    seed: int,
    start: Callable[[TrainingSet], Floats] | None,
    *,
    halves: bool,
) -> Plan:
    """Return the plan for `size` boosters. `tables` are by fold, and `start` gives their first raw scores.

    Unless `halves`, every candidate goes through all the folds.
    """
    data = tables[0].data
    trials = Trials(objective, folds.masks, seed, [start(table.data) for table in tables] if start else ())

    def entry(settings: TreeSettings, schedule: Schedule) -> Entry:
        params = core_params(data, objective, settings, schedule.trial_rate(settings))
        return Entry(tables, params, schedule.trial_stopping(settings))

    if len(candidates) > 1:
        with progress.unreported():
            (probe,) = trials.run(
                [entry(candidates[0], schedule.for_probe())], range(len(tables))[:_FOLDS_PER_RUNG]
            )
        schedule = schedule.after_probe(len(probe.curve))
    entries = [entry(settings, schedule) for settings in candidates]
    ranked = trials.race(entries, _FOLDS_PER_RUNG if halves and len(entries) > 1 else len(tables), size + 1)
    best = next(iter(ranked.values()))
    good = [
        place
        for place, one in ranked.items()
        if one.loss - best.loss <= (_MOST_LOSS_IN_BLEND - 1) * abs(best.loss)
    ]
    # With too few good settings, they come round again with other seeds.
    chosen = [good[place % len(good)] for place in range(size)]
    members = [candidates[place] for place in chosen]
    growth = data.weight_of(data.rows) / np.mean([data.weight_of(mask & TRAIN != 0) for mask in folds.masks])
    rounds, rates = schedule.final(members, [len(ranked[place].curve) for place in chosen], growth)
    return Plan(members, rates, rounds, best.curve * objective.loss_unit, growth)
