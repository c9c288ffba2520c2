"""Gradient boosting: its settings, and the steps from a dataset to a model. docs/boosting.md describes it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from splitwood import _core, progress
from splitwood.arrays import Floats, Integers, is_whole
from splitwood.data.bins import BYTE_BINS
from splitwood.data.dataset import Dataset
from splitwood.data.folds import TRAIN
from splitwood.data.schema import Schema
from splitwood.data.training_set import TrainingSet
from splitwood.learn.constraints import (
    ALLOWED,
    BIN_COUNT,
    FLAG,
    MOST_TREES,
    NONE,
    SHARE_BELOW_ONE,
    Allowed,
    Constraint,
    above_zero,
    number,
    whole,
    word,
)
from splitwood.learn.ensemble.base import EnsembleLearner, WarmState
from splitwood.learn.ensemble.boosting_defaults import TOLERANCE, automatic_settings
from splitwood.learn.ensemble.boosting_folds import BoostingFolds, make_boosting_folds, with_validation_rows
from splitwood.learn.ensemble.boosting_rounds import Boosted, Fold, Stopping, boost, find_scores, recalibrated
from splitwood.learn.ensemble.boosting_table import BoostingTable, prepare
from splitwood.learn.ensemble.losses import REGRESSION_LOSSES, Loss, Objective, find_loss
from splitwood.learn.learner import Trained
from splitwood.learn.requirements import NeedsWholeTable, Requirements
from splitwood.learn.setting_values import AUTO_CATEGORY_PENALTY, count_features, read_monotonic_cst
from splitwood.learn.settings import choice, only_for
from splitwood.model.ensemble import Ensemble

# Working memory besides the bins. The second is for each of more than two classes.
_BYTES_PER_ROW, _BYTES_PER_CLASS = 72, 32
_AUTO = word("auto")


def _is_custom(loss: Any) -> bool:
    return isinstance(loss, Loss) and loss.kernel == _core.LossKind.custom


@dataclass(frozen=True, eq=False)
class _BoostingState(WarmState):
    encoded_schema: Schema | None  # the same as `schema`, but after target encoding
    objective: Objective
    quantile: float | None  # the setting
    seed: int
    fingerprint: int | None  # of the table


@dataclass(frozen=True, kw_only=True, eq=False)
class Boosting(EnsembleLearner):
    """Gradient boosting: each round adds a tree that takes a Newton step on the loss."""

    takes_several_targets = False
    allowed: ClassVar[Allowed] = {
        "loss": (Constraint("a Loss of your own", _is_custom),),
        "quantile": (SHARE_BELOW_ONE, NONE),
        "n_estimators": (_AUTO, whole(1, MOST_TREES)),
        "learning_rate": (_AUTO, above_zero(2)),
        "max_leaf_nodes": (_AUTO, whole(2, _core.MOST_BOOSTED_LEAVES), NONE),
        "min_samples_leaf": (_AUTO, *ALLOWED["min_samples_leaf"]),
        "l1_regularization": (number(0),),
        "l2_regularization": (_AUTO, number(0)),
        "subsample": (_AUTO, above_zero(1)),
        "max_features": (_AUTO, *ALLOWED["max_features"]),
        "max_bins": (_AUTO, BIN_COUNT),
        "random_cut_share": (_AUTO, number(0, 1)),
        "early_stopping": (FLAG,),
        "n_iter_no_change": (_AUTO, whole(1)),
    }

    loss: str | Loss = choice(classification=("log_loss",), regression=tuple(REGRESSION_LOSSES))
    quantile: float | None = only_for("regression")
    n_estimators: int | str = "auto"
    learning_rate: float | str = "auto"
    max_leaf_nodes: int | str | None = "auto"
    max_depth: int | None = None
    min_samples_leaf: int | float | str = "auto"
    l1_regularization: float = 0.0
    l2_regularization: float | str = "auto"
    subsample: float | str = "auto"
    max_features: int | float | str | None = "auto"
    max_bins: int | str = "auto"
    random_cut_share: float | str = "auto"
    monotonic_cst: Any = None
    class_weight: Any = only_for("classification")
    early_stopping: bool = True
    n_iter_no_change: int | str = "auto"
    cv: Any = None
    warm_start: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.loss, Loss) and self.quantile is not None:
            raise ValueError(
                "quantile is for the built-in losses. Give a Loss of your own its settings itself."
            )

    @property
    def _loss_name(self) -> str:
        return self.loss if isinstance(self.loss, str) else self.loss.name

    def keeps_sparse(self, cells: int) -> bool:
        return True

    def saved_settings(self, data: TrainingSet) -> dict[str, Any]:
        return super().saved_settings(data) | {"loss": self._loss_name}

    def _requirements(self) -> Requirements:
        if isinstance(self.loss, Loss) and self.loss.refits_leaves:
            raise NeedsWholeTable("A loss that refits its leaves", "Let them take Newton steps")
        max_bins = BYTE_BINS if isinstance(self.max_bins, str) else self.max_bins
        return Requirements(max_bins, _BYTES_PER_ROW, _BYTES_PER_CLASS)

    def train(self, dataset: Dataset) -> Trained:
        given, earlier = self.prepare(dataset).with_mean_weight_one(), self.earlier
        state: _BoostingState | None = earlier.warm_state if earlier else None
        objective, seed = self._objective(given, state), state.seed if state else self.draw_seed()
        fingerprint = given.fingerprint() if self.warm_start else None
        settings = automatic_settings(given, objective, self.settings())
        core_params = self._core_params(given, settings, objective)
        rounds, done = settings["n_estimators"], self._rounds_done
        if rounds < done:
            raise ValueError(
                f"n_estimators is {rounds}, but a warm start keeps the {done} rounds that there are."
            )
        if earlier and rounds == done:
            return earlier

        data, folds = self._folds(dataset, given, objective, settings["folds"], seed)
        stops_early = self.early_stopping and folds.holds_out(data.comm)
        stopping = Stopping(rounds - done, settings["n_iter_no_change"] if stops_early else None, TOLERANCE)
        with self.progress_bar():
            encoded = (earlier.warm_state.encoded_schema or earlier.model.schema) if earlier else None
            table_for = partial(
                prepare, data, blocks=folds.blocks, max_bins=settings["max_bins"], earlier=encoded
            )
            table = table_for(given.rows)
            is_same_table = state is not None and state.fingerprint == fingerprint
            boosted = self._boost(
                table, table_for, folds, objective, core_params, stopping, seed, is_same_table
            )

        ensemble = recalibrated(self._extended(boosted, objective), objective, table, given)
        model = self.make_model(ensemble, self._loss_name, given, dataset.targets, table.data.schema)
        details: dict[str, Any] = {"n_iter": done + len(boosted.losses), "settings": settings}
        for name, losses in zip(("train_loss", "validation_loss"), boosted.losses.T, strict=True):
            details[name] = np.r_[earlier.details[name] if earlier else [], losses]
        encoded = table.data.schema if self.warm_start else None
        state = _BoostingState(
            *self._warm_fields(given), encoded, objective, self.quantile, seed, fingerprint
        )
        return Trained(model, details, state)

    def _objective(self, data: TrainingSet, state: _BoostingState | None) -> Objective:
        """Return the loss with its start and units, which a warm start takes from the first fit."""
        loss = find_loss(self.loss, self.quantile, data.classes)
        if loss.needs_counts:
            counts = data.with_positive_weight(data.targets)
            if (counts < 0).any() or not data.comm.sum(counts.any()):
                raise ValueError(
                    f"loss={loss.name!r} needs a target that is never negative and not all zero."
                )
        if state is None:
            return loss.objective(data)
        if (state.objective.loss.name, state.quantile) != (loss.name, self.quantile):
            raise ValueError("A warm start keeps the loss. Fit without warm_start to change it.")
        return replace(state.objective, loss=loss)

    @property
    def _rounds_done(self) -> int:
        return self.earlier.details["n_iter"] if self.earlier else 0

    @property
    def _earlier_trees(self) -> Ensemble | None:
        structure = self.earlier and self.earlier.model.structure
        return structure if isinstance(structure, Ensemble) else None

    def _folds(
        self, dataset: Dataset, data: TrainingSet, objective: Objective, count: int, seed: int
    ) -> tuple[TrainingSet, BoostingFolds]:
        """Return the training set, with any validation rows below it, and the rows of each booster."""
        if dataset.validation is not None:
            both, folds = with_validation_rows(
                data, dataset.targets, dataset.validation, self.class_weight, seed
            )
            if objective.loss.needs_counts and (both.targets[len(data.targets) :] < 0).any():
                raise ValueError(f"loss={self._loss_name!r} needs a y_val that is never negative.")
            return both, folds
        if data.is_tiny and self.cv is None and objective.needs_held_out_rows:
            return data, make_boosting_folds(data, True, count, seed, 1)
        if self.early_stopping:
            return data, make_boosting_folds(data, True, self.cv, seed, count)
        return data, make_boosting_folds(data, objective.needs_held_out_rows, None, seed, 1)

    def _core_params(
        self, data: TrainingSet, settings: dict[str, Any], objective: Objective
    ) -> _core.BoostParams:
        core_params, rows, leaf = _core.BoostParams(), data.row_count, settings["min_samples_leaf"]
        core_params.monotonic_cst = list(read_monotonic_cst(self.monotonic_cst, data))
        if core_params.monotonic_cst and data.classes > 2:
            raise ValueError("monotonic_cst needs a target that is a number or has two classes.")
        core_params.learning_rate, core_params.row_share = settings["learning_rate"], settings["subsample"]
        # With a high learning rate even a bounded step can swing further each round.
        core_params.max_step = objective.loss.max_step / max(1.0, 4 * core_params.learning_rate)
        core_params.max_leaves = max(2, min(settings["max_leaf_nodes"] or _core.MOST_BOOSTED_LEAVES, rows))
        core_params.max_depth = min(self.max_depth or rows, rows)
        core_params.min_leaf_rows = min(int(leaf), rows) if is_whole(leaf) else int(np.ceil(leaf * rows))
        core_params.l1, core_params.l2 = (
            self.l1_regularization / objective.gradient_unit,
            settings["l2_regularization"],
        )
        core_params.max_features = count_features(settings["max_features"], len(data.columns))
        core_params.checks_dates = self.max_features == "auto"
        core_params.category_penalty = AUTO_CATEGORY_PENALTY * data.rows_per_copy
        core_params.random_cut_share = settings["random_cut_share"]
        return core_params

    def _boost(
        self,
        table: BoostingTable,
        table_for: Callable[[Integers], BoostingTable],
        folds: BoostingFolds,
        objective: Objective,
        core_params: _core.BoostParams,
        stopping: Stopping,
        seed: int,
        is_same_table: bool,
    ) -> Boosted:
        def run(tables: list[BoostingTable], masks: list[Integers], stopping: Stopping) -> Boosted:
            count = len(masks) if is_same_table else 1
            started = [
                Fold(own, mask, self._starting_scores(own.data, objective, number % count, count))
                for number, (own, mask) in enumerate(zip(tables, masks, strict=True))
            ]
            return boost(objective, started, core_params, stopping, seed, self._rounds_done)

        if folds.refit is None:
            return run([table] * len(folds.masks), folds.masks, stopping)
        with progress.step(0, 2):
            # Later rows mustn't help to encode each other, so each fold encodes from its own training rows.
            tables = [
                table_for(np.flatnonzero(mask & TRAIN)) if table.encoded_thresholds else table
                for mask in folds.masks
            ]
            trial = run(tables, folds.masks, stopping)
        with progress.step(1, 2):
            final = run([table], [folds.refit], Stopping(len(trial.losses)))
        shift = trial.shift if objective.needs_held_out_rows else final.shift
        return Boosted(final.trees, np.c_[final.losses[:, 0], trial.losses[:, 1]], shift)

    def _starting_scores(self, data: TrainingSet, objective: Objective, fold: int, folds: int) -> Floats:
        """Return one fold's raw scores before its first new round.

        In a warm start each fold continues from its own trees, or from all of them if the folds changed.
        """
        if (earlier := self._earlier_trees) is None:
            return np.tile(objective.core_start, (len(data.targets), 1))
        trees, weights = earlier.trees, earlier.weights
        if (np.diff(earlier.stages, prepend=0) == folds).all():
            trees, weights = trees[fold::folds], np.ones(len(trees) // folds)
        return find_scores(data, objective, trees, weights)

    def _extended(self, boosted: Boosted, objective: Objective) -> Ensemble:
        """Return the new trees as an ensemble, after those of any earlier fit."""
        trees, per_round = tuple(boosted.trees), len(boosted.trees) // len(boosted.losses)
        weights, ends = np.full(len(trees), 1 / per_round), np.arange(per_round, len(trees) + 1, per_round)
        if (old := self._earlier_trees) is not None:
            trees, weights = old.trees + trees, np.r_[old.weights, weights]
            ends = np.r_[old.stages, ends + len(old.trees)]
        return Ensemble(trees, "sum", weights, objective.link, objective.start + boosted.shift, ends)
