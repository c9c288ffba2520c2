"""The steps of one boosting fit: trials choose the settings, and the winner is fitted on all rows."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from splitwood import progress
from splitwood.arrays import Floats, Integers
from splitwood.data.folds import TRAIN, make_blocks
from splitwood.data.schema import Schema
from splitwood.data.training_set import TrainingSet
from splitwood.learn.boosting.defaults import TreeSettings, core_params, trial_bins
from splitwood.learn.boosting.folds import BoostingFolds, all_training, trial_folds
from splitwood.learn.boosting.losses import Objective
from splitwood.learn.boosting.rounds import Boosted, Fold, Stopping, boost, find_scores
from splitwood.learn.boosting.schedule import TOLERANCE, Schedule
from splitwood.learn.boosting.table import BoostingTable, coarsened, prepare
from splitwood.learn.boosting.tuning import Plan, tune
from splitwood.model.ensemble import Ensemble

_PLAN_KEY = -1  # among the checkpoints, whose other keys are rounds
_FOLDS_OF_TINY_TABLE = 6


@dataclass(frozen=True, eq=False)
class Earlier:
    """What a warm start continues."""

    ensemble: Ensemble
    schema: Schema  # after target encoding
    is_same_table: bool


@dataclass(frozen=True, eq=False)
class BoostingFit:
    """A table with all that its boosters share."""

    data: TrainingSet
    objective: Objective
    schedule: Schedule
    max_bins: int
    cv: Any
    seed: int
    user_fold: BoostingFolds | None  # if the user's validation rows are at the end of `data`
    earlier: Earlier | None

    @property
    def rounds_done(self) -> int:
        return len(self.earlier.ensemble.stages) if self.earlier else 0

    def table(self, mask: Integers | None = None) -> BoostingTable:
        """Return the table in bins, with codes that are learned from the training rows, or from `mask`'s."""
        blocks = cache(lambda: self.user_fold.blocks if self.user_fold else make_blocks(self.data, self.seed))
        rows = np.flatnonzero((self._training_mask if mask is None else mask) & TRAIN).astype(np.int32)
        earlier = self.earlier.schema if self.earlier else None
        return prepare(self.data, rows, blocks, self.max_bins, earlier)

    @property
    def _training_mask(self) -> Integers:
        return self.user_fold.masks[0] if self.user_fold else all_training(self.data)

    def plan(
        self, table: BoostingTable, candidates: list[TreeSettings], size: int, settled: Plan | None
    ) -> Plan:
        """Return the plan for `size` boosters that the trials choose, unless one is `settled`.

        Either way a quantile's plan gets its shift.
        """
        calibrates = self.objective.needs_held_out_rows and not self.user_fold
        if settled and not calibrates:
            return settled
        data, comm = self.data, self.data.comm
        if saved := comm.load_checkpoints(comm.checkpoint_keys() & {_PLAN_KEY}):
            return saved[_PLAN_KEY]
        # Earlier trees have seen the rows that folds of the same table would hold out, so those start afresh.
        repeated = (
            self.rounds_done if self.earlier and self.earlier.is_same_table and not self.user_fold else 0
        )
        start = None if repeated else self._starting_scores
        cv = _FOLDS_OF_TINY_TABLE if self.cv is None and data.is_tiny else self.cv
        folds = self.user_fold or trial_folds(data, cv, self.seed, 0 if settled else self.schedule.effort)
        # A calibration needs the model's own bins.
        most_bins = self.max_bins if calibrates else trial_bins(data, self.max_bins)
        tables = [coarsened(table, most_bins)] * len(folds.masks)
        if folds.encodes_apart and table.encoded_thresholds:
            tables = [coarsened(self.table(mask), most_bins) for mask in folds.masks]
        plan = settled or Plan(candidates[:1], *self.schedule.without_trial(self.rounds_done))
        if tables and not settled:
            schedule = self.schedule.after(self.rounds_done - repeated)
            plan = tune(
                tables, folds, self.objective, candidates, schedule, size, self.seed, start, halves=cv is None
            )
            plan = plan._replace(rounds=max(plan.rounds - repeated, 1))
        if tables and calibrates:
            plan = plan._replace(shift=self._quantile_shift(tables, folds, plan, repeated))
        comm.save_checkpoints({_PLAN_KEY: plan} if comm.rank == 0 else {})
        return plan

    def _quantile_shift(
        self, tables: list[BoostingTable], folds: BoostingFolds, plan: Plan, repeated: int
    ) -> Floats:
        """Fit the folds as the model will be, since a quantile's errors depend on how close the fit is."""
        stopping = Stopping(math.ceil((plan.rounds + repeated) / math.sqrt(plan.growth)))
        pairs = zip(tables, folds.masks, strict=True)
        started = [self._fold(table, mask, plan, member=0, afresh=repeated > 0) for table, mask in pairs]
        with progress.unreported():
            return boost(self.objective, started, stopping, self.seed, first_round=0, resumes=False).shift

    def boost(self, table: BoostingTable, plan: Plan, stops_early: bool) -> Boosted:
        """Fit the plan's boosters on all the training rows. Only the user's own rows can stop them early."""
        mask, stopping = self._training_mask, Stopping(plan.rounds)
        if self.user_fold and stops_early:
            stopping = Stopping(
                self.schedule.most_rounds - self.rounds_done, self.schedule.patience, TOLERANCE
            )
        members = [self._fold(table, mask, plan, member) for member in range(len(plan.members))]
        boosted = boost(self.objective, members, stopping, self.seed, self.rounds_done, resumes=True)
        if self.user_fold:
            return boosted
        losses = np.c_[boosted.losses[:, 0], plan.validation_losses()]
        return Boosted(boosted.trees, losses, boosted.shift if plan.shift is None else plan.shift)

    def _fold(
        self, table: BoostingTable, mask: Integers, plan: Plan, member: int, afresh: bool = False
    ) -> Fold:
        scores = self.objective.starting_scores(table.data) if afresh else self._starting_scores(table.data)
        params = core_params(table.data, self.objective, plan.members[member], plan.rates[member])
        return Fold(table, mask, scores, params)

    def _starting_scores(self, data: TrainingSet) -> Floats:
        if self.earlier is None:
            return self.objective.starting_scores(data)
        return find_scores(data, self.objective, self.earlier.ensemble.trees, self.earlier.ensemble.weights)
