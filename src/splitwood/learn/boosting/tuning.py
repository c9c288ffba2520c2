"""Races boosting's candidate settings, and plans the final boosters from the winners."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from splitwood import progress
from splitwood.arrays import Floats
from splitwood.data.folds import TRAIN
from splitwood.learn.boosting.defaults import TreeSettings, core_params
from splitwood.learn.boosting.schedule import Schedule
from splitwood.learn.boosting.table import BoostingTable
from splitwood.learn.boosting.trials import Entry, Trials
from splitwood.learn.held_out import HeldOut, gather_held_out

_FOLDS_PER_RUNG = 2
# A setting joins a blend only if its loss is at most this many times the winner's.
_MOST_LOSS_IN_BLEND = 1.03


class Plan(NamedTuple):
    """The boosters to fit. The model is their mean."""

    members: list[TreeSettings]  # the best first
    rates: list[float]  # by member
    rounds: int
    curve: Floats | None = None  # (n_rounds, 2), HELD_OUT and STOPPING in the best member's trial
    growth: float = 1.0  # how many times as many rows there are as a trial trained on
    shift: Floats | None = None  # a quantile's correction to the intercept, from held-out rows
    held_out: HeldOut | None = None  # that trial's predictions, if intervals will need them

    def validation_losses(self) -> Floats:
        """Return the trial's `curve` at the same stage as each round, or NaN without a trial."""
        if self.curve is None:
            return np.full((self.rounds, 2), np.nan)
        stages = np.arange(1, self.rounds + 1) * len(self.curve) / self.rounds
        return np.column_stack([np.interp(stages, np.arange(1, len(own) + 1), own) for own in self.curve.T])


def blend_size(effort: float) -> int:
    """Return how many boosters the model averages: one at an effort of 1, two at 2, and four at 10."""
    return max(round(1.3 * math.sqrt(effort)), 1)


def tune(
    trials: Trials,
    tables: Sequence[BoostingTable],
    candidates: Sequence[TreeSettings],
    schedule: Schedule,
    size: int,
    *,
    halves: bool,
) -> Plan:
    """Return the plan for `size` boosters. `tables` are by fold.

    Unless `halves`, every candidate goes through all the folds. They race by their loss, which is quicker
    and less noisy than a scorer. Any scorer then finds the winners' best rounds.
    """
    data, objective, is_race = tables[0].data, trials.objective, len(candidates) > 1

    def entry(settings: TreeSettings, schedule: Schedule) -> Entry:
        params = core_params(data, objective, settings, schedule.trial_rate(settings))
        return Entry(tables, params, schedule.trial_stopping(settings))

    if is_race:
        with progress.unreported():
            (probe,) = trials.run(
                [entry(candidates[0], schedule.for_probe())], range(len(tables))[:_FOLDS_PER_RUNG]
            )
        schedule = schedule.after_probe(len(probe.curve))
    racing = replace(schedule, scorer=None) if is_race else schedule
    entries = [entry(settings, racing) for settings in candidates]
    ranked = trials.race(entries, _FOLDS_PER_RUNG if halves and is_race else len(tables), size + 1)
    best = next(iter(ranked.values()))
    good = [
        place
        for place, one in ranked.items()
        if one.loss - best.loss <= (_MOST_LOSS_IN_BLEND - 1) * abs(best.loss)
    ]
    # With too few good settings, they come round again with other seeds.
    chosen = [good[place % len(good)] for place in range(size)]
    members = [candidates[place] for place in chosen]
    winners = [ranked[place] for place in chosen]
    if is_race and schedule.scorer:
        with progress.unreported():
            winners = trials.run([entry(settings, schedule) for settings in members])
    growth = data.weight_of(data.rows) / np.mean([data.weight_of(mask & TRAIN != 0) for mask in trials.masks])
    rounds, rates = schedule.final(members, [len(one.curve) for one in winners], growth)
    losses, scores = winners[0].curve * objective.loss_unit, winners[0].scores
    curve = np.c_[losses, losses if scores is None else -scores[: len(losses)]]
    return Plan(members, rates, rounds, curve, growth, held_out=gather_held_out(data, winners[0].predictions))
