"""Trials: quick boosters on folds, whose held-out loss compares settings or columns and counts the rounds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from splitwood import _core, progress
from splitwood.arrays import Floats, Integers
from splitwood.data.folds import TEST
from splitwood.learn.boosting.objective import Objective
from splitwood.learn.boosting.rounds import HELD_OUT, STOPPING, Boosters, Fold, Stopping, rounds_to_keep
from splitwood.learn.boosting.table import BoostingTable
from splitwood.model.ensemble import Ensemble
from splitwood.threads import map_in_threads

_ROUNDS_AT_ONCE = 5
# Above this many cells a trial has work for all the threads, and two at once would need twice the memory.
_MOST_CELLS_SIDE_BY_SIDE = 5_000_000


class Entry(NamedTuple):
    """What a trial tries."""

    tables: Sequence[BoostingTable]  # by fold
    params: _core.BoostParams
    stopping: Stopping


@dataclass(frozen=True, eq=False)
class Trial:
    """The held-out loss of an entry, on the folds that it has been through."""

    sums: Floats  # (n_rounds, n_folds), of the weighted losses
    weight: float  # of the held-out rows
    scores: Floats | None = None  # (n_rounds,), if a scorer rather than the loss tells the best round
    # If asked for, each fold's held-out rows and their predictions at about the best round.
    predictions: tuple[tuple[Integers, Floats], ...] = ()

    @property
    def curve(self) -> Floats:
        """The mean held-out loss after each round, up to the best one."""
        means = self.sums.sum(axis=1) / self.weight
        return means[: (means.argmin() if self.scores is None else self.scores.argmax()) + 1]

    @property
    def loss(self) -> float:
        return float(self.curve[-1])

    def joined(self, other: "Trial") -> "Trial":
        """Pool two sets of folds. The set that stopped first keeps its last loss."""
        rounds = max(len(self.sums), len(other.sums))
        padded = [np.pad(one.sums, ((0, rounds - len(one.sums)), (0, 0)), "edge") for one in (self, other)]
        return Trial(
            np.hstack(padded), self.weight + other.weight, None, self.predictions + other.predictions
        )


@dataclass(frozen=True, eq=False)
class Trials:
    """Runs trials on the folds of one table, with the same draws for every entry."""

    objective: Objective
    masks: Sequence[Integers]
    seed: int
    starts: Sequence[Floats] = ()  # each fold's raw scores before the first round, if not the objective's
    keeps_predictions: bool = False

    def run(self, entries: Sequence[Entry], folds: Sequence[int] = ()) -> list[Trial]:
        """Try each entry on these folds, or on all."""
        data = entries[0].tables[0].data
        is_small = len(data.targets) * len(data.columns) <= _MOST_CELLS_SIDE_BY_SIDE
        at_once = min(data.threads, len(entries)) if data.comm.is_single and is_small else 1
        folds = folds or range(len(self.masks))
        return map_in_threads(
            lambda entry: self._run(entry, folds, data.threads // at_once), entries, at_once
        )

    def race(self, entries: Sequence[Entry], folds_per_rung: int, finalists: int) -> dict[int, Trial]:
        """Return the trials of the entries that last through all the folds, by position, best first.

        This is successive halving (Jamieson and Talwalkar, 2016): only the better half goes on to more folds.
        """
        trials: dict[int, Trial] = {}
        rungs = range(0, len(self.masks), folds_per_rung)
        for number, first in enumerate(rungs):
            places = list(trials)[: max(-(-len(trials) // 2), finalists)] or range(len(entries))
            with progress.step(number, len(rungs)):
                found = self.run(
                    [entries[place] for place in places], range(len(self.masks))[first:][:folds_per_rung]
                )
            pooled = {
                at: trials[at].joined(one) if trials else one for at, one in zip(places, found, strict=True)
            }
            trials = dict(sorted(pooled.items(), key=lambda item: item[1].loss))
        return trials

    def _run(self, entry: Entry, folds: Sequence[int], threads: int) -> Trial:
        data, stopping = entry.tables[0].data, entry.stopping
        if not stopping.scorer:  # a trial's losses stay in the core's units
            stopping = replace(
                stopping, least_improvement=stopping.least_improvement / self.objective.loss_unit
            )
        started = [
            Fold(
                entry.tables[fold],
                self.masks[fold],
                self.starts[fold].copy() if self.starts else self.objective.starting_scores(data),
                entry.params,
            )
            for fold in folds
        ]
        boosters = Boosters(self.objective, started, self.seed + folds[0], 0, threads, stopping.scorer)
        weight = sum(data.weight_of(self.masks[fold] & TEST != 0) for fold in folds)
        tested = [np.flatnonzero(fold.mask & TEST) for fold in started if self.keeps_predictions]
        sums, last, kept = np.empty((0, len(folds), STOPPING + 1)), None, []
        while last is None:
            new = boosters.advance(min(_ROUNDS_AT_ONCE, stopping.most_rounds - len(sums)))
            boosters.drop_trees()
            sums = np.concatenate([sums, new.swapaxes(0, 1)[:, :, : STOPPING + 1]])
            means = sums[:, :, STOPPING].sum(axis=1) / weight
            if stopping.patience is None or means.argmin() >= len(means) - new.shape[1]:
                kept = [(rows, fold.scores[rows]) for rows, fold in zip(tested, started, strict=False)]
            last = rounds_to_keep(means, stopping, self.objective)
            progress.report(len(sums) / stopping.most_rounds)
        predictions = tuple((rows, self.objective.predictions(data, rows, own)) for rows, own in kept)
        return Trial(sums[:, :, HELD_OUT], weight, -means if stopping.scorer else None, predictions)


def column_gains(
    objective: Objective,
    table: BoostingTable,
    mask: Integers,
    params: _core.BoostParams,
    rounds: int,
    seed: int,
) -> Floats:
    """Return each column's share of the gain in a booster of so many rounds."""
    data = table.data
    fold = Fold(table, mask, objective.starting_scores(data), params)
    boosters = Boosters(objective, [fold], seed, 0, data.threads)
    boosters.advance(rounds)
    return Ensemble(tuple(boosters.take_trees()), "sum", np.ones(rounds)).importances(len(data.columns))
