"""The steps of one boosting fit: trials choose the settings, and the winner is fitted on all rows."""

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from splitwood import progress
from splitwood.arrays import Floats, Integers
from splitwood.caching import cached_property
from splitwood.data.folds import TRAIN, make_blocks
from splitwood.data.schema import Schema
from splitwood.data.training_set import TrainingSet
from splitwood.learn.boosting.defaults import LARGE, TreeSettings, core_params, trial_bins
from splitwood.learn.boosting.folds import BoostingFolds, all_training, one_fold, trial_folds
from splitwood.learn.boosting.hooks import Callback, RoundState
from splitwood.learn.boosting.intercept import quantile_shift
from splitwood.learn.boosting.objective import Objective
from splitwood.learn.boosting.rounds import (
    HELD_OUT,
    STOPPING,
    TRAINING,
    Boosted,
    Fold,
    Stopping,
    boost,
    find_scores,
)
from splitwood.learn.boosting.schedule import TOLERANCE, Schedule
from splitwood.learn.boosting.table import BoostingTable, coarsened, prepare
from splitwood.learn.boosting.trials import Entry, Trials
from splitwood.learn.boosting.tuning import Plan, tune
from splitwood.learn.held_out import FoldPredictions, HeldOut, gather_held_out
from splitwood.model.ensemble import Ensemble

_PLAN_KEY = -1  # among the checkpoints, whose other keys are rounds
_FOLDS_OF_TINY_TABLE = 6
_CALIBRATION_PARTS = 16  # a long table's quantile may be calibrated on one part in this many
_FEW_GROUPS = 200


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
    keeps_predictions: bool  # whether trials keep their held-out predictions, for intervals
    measures_out_of_bag: bool = False

    @property
    def rounds_done(self) -> int:
        return len(self.earlier.ensemble.stages) if self.earlier else 0

    def table(self, mask: Integers | None = None) -> BoostingTable:
        """Return the table in bins, with codes that are learned from the training rows, or from `mask`'s."""
        blocks = cache(lambda: self.user_fold.blocks if self.user_fold else make_blocks(self.data, self.seed))
        rows = np.flatnonzero((self._training_mask if mask is None else mask) & TRAIN).astype(np.int32)
        earlier = self.earlier.schema if self.earlier else None
        return prepare(self.data, self.objective, rows, blocks, self.max_bins, earlier)

    @cached_property
    def _final_holdout(self) -> BoostingFolds | None:
        """The fold whose held-out rows the model itself doesn't train on, if there is one.

        A long table can spare a few rows to calibrate a quantile, which saves a second fit.
        """
        is_plain = self.cv is None and not self.schedule.stops_early and not self.user_fold
        if self.objective.needs_held_out_rows and is_plain and self.data.row_count >= LARGE:
            fold = one_fold(self.data, self.seed, _CALIBRATION_PARTS)
            return fold if fold.masks else None
        return self.user_fold

    @property
    def _calibrates_on_folds(self) -> bool:
        return self.objective.needs_held_out_rows and not self._final_holdout

    @property
    def _training_mask(self) -> Integers:
        return self._final_holdout.masks[0] if self._final_holdout else all_training(self.data)

    def plan(
        self, table: BoostingTable, candidates: list[TreeSettings], size: int, settled: Plan | None
    ) -> Plan:
        """Return the plan for `size` boosters that the trials choose, unless one is `settled`.

        Either way a quantile's plan gets its shift.
        """
        if settled and not self._calibrates_on_folds:
            return settled
        comm = self.data.comm
        if saved := comm.load_checkpoints(comm.checkpoint_keys() & {_PLAN_KEY}):
            return saved[_PLAN_KEY]
        tables, trials = self._trials(table, 0 if settled else self.schedule.effort)
        plan = settled or Plan(candidates[:1], *self.schedule.without_trial(self.rounds_done))
        if tables and not settled:
            schedule = self.schedule.after(self.rounds_done - self._repeated_rounds)
            plan = tune(trials, tables, candidates, schedule, size, halves=self._cv is None)
            plan = plan._replace(rounds=max(plan.rounds - self._repeated_rounds, 1))
        if tables and self._calibrates_on_folds:
            predictions = self._predict_folds(tables, trials, plan)
            plan = plan._replace(
                shift=quantile_shift(self.objective, self.data, predictions),
                held_out=gather_held_out(self.data, predictions) if self.keeps_predictions else None,
            )
        comm.save_checkpoints({_PLAN_KEY: plan} if comm.rank == 0 else {})
        return plan

    @property
    def _cv(self) -> Any:
        return _FOLDS_OF_TINY_TABLE if self.cv is None and self.data.is_tiny else self.cv

    @property
    def _repeated_rounds(self) -> int:
        """Earlier trees have seen the rows that folds of the same table hold out, so those start afresh."""
        return self.rounds_done if self.earlier and self.earlier.is_same_table and not self.user_fold else 0

    def _trials(self, table: BoostingTable, effort: float) -> tuple[list[BoostingTable], Trials]:
        """Return each fold's table, and what runs trials on those folds."""
        folds = self.user_fold or trial_folds(self.data, self._cv, self.seed, effort)
        # A calibration needs the model's own bins.
        most_bins = self.max_bins if self._calibrates_on_folds else trial_bins(self.data, self.max_bins)
        tables = [coarsened(table, most_bins)] * len(folds.masks)
        if folds.encodes_apart and table.encoded_thresholds:
            tables = [coarsened(self.table(mask), most_bins) for mask in folds.masks]
        is_afresh = self._repeated_rounds or not self.earlier
        starts = [] if is_afresh else [self._starting_scores(one.data) for one in tables]
        return tables, Trials(
            self.objective, folds.masks, self.seed, starts, self.keeps_predictions and not starts
        )

    def _predict_folds(self, tables: list[BoostingTable], trials: Trials, plan: Plan) -> FoldPredictions:
        """Fit the folds as the model will be, since their errors depend on how close the fit is.

        They start afresh, since a warm start's earlier trees may have seen the held-out rows.
        """
        stopping = Stopping(math.ceil((plan.rounds + self.rounds_done) / math.sqrt(plan.growth)))
        entry = Entry(
            tables, core_params(tables[0].data, self.objective, plan.members[0], plan.rates[0]), stopping
        )
        with progress.unreported():
            return replace(trials, starts=(), keeps_predictions=True).run([entry])[0].predictions

    def boost(self, table: BoostingTable, plan: Plan, callback: Callback | None) -> Boosted:
        """Fit the plan's boosters on all the training rows. Only the user's own rows can stop them early."""
        mask, schedule, stopping = self._training_mask, self.schedule, Stopping(plan.rounds)
        if self.user_fold and schedule.stops_early:
            stopping = Stopping(
                schedule.most_rounds - self.rounds_done, schedule.patience, TOLERANCE, None, schedule.tol
            )
        if self.user_fold:
            stopping = replace(stopping, scorer=schedule.scorer)
        of_trial = plan.validation_losses()

        def after_round(rounds: int, losses: Floats) -> bool:
            held_out, negated = losses[[HELD_OUT, STOPPING]] if self.user_fold else of_trial[rounds - 1]
            score = -float(losses[TRAINING] if np.isnan(negated) else negated)
            state = RoundState(self.rounds_done + rounds, score, float(losses[TRAINING]), float(held_out))
            return bool(callback and callback(state))

        members = [
            Fold(
                table, mask, self._starting_scores(table.data), core_params(table.data, self.objective, *own)
            )
            for own in zip(plan.members, plan.rates, strict=True)
        ]
        for member in members:
            member.params.measures_out_of_bag = self.measures_out_of_bag
        boosted = boost(
            self.objective, members, stopping, self.seed, self.rounds_done, after_round if callback else None
        )
        if self.user_fold:
            return boosted
        losses = boosted.losses.copy()
        losses[:, [HELD_OUT, STOPPING]] = of_trial[: len(losses)]
        return Boosted(boosted.trees, losses, boosted.shift if plan.shift is None else plan.shift)

    def held_out(self, table: BoostingTable, plan: Plan, boosted: Boosted) -> HeldOut | None:
        """Return held-out predictions like those of the model that was boosted."""
        found, rounds = plan.held_out, len(boosted.losses)
        # Among few groups, a trial's best round is partly luck, which would flatter its predictions.
        groups, comm = self.data.groups, self.data.comm
        has_few_groups = groups is not None and comm.max(groups.max(initial=0)) < _FEW_GROUPS
        if found is None or rounds < plan.rounds or has_few_groups:  # a callback may have ended the fit
            tables, trials = self._trials(table, 1)
            predictions = self._predict_folds(tables, trials, plan._replace(rounds=rounds)) if tables else ()
            found = gather_held_out(self.data, predictions)
        if found is None or not self.objective.needs_held_out_rows:
            return found
        return found._replace(predictions=found.predictions + boosted.shift)

    def _starting_scores(self, data: TrainingSet) -> Floats:
        if self.earlier is None:
            return self.objective.starting_scores(data)
        return find_scores(data, self.objective, self.earlier.ensemble.trees, self.earlier.ensemble.weights)
