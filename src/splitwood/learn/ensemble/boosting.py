"""Gradient boosting: its settings, and the steps from a dataset to a model. docs/boosting.md describes it."""

import pkgutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from splitwood import _core, progress
from splitwood.arrays import Array, Integers, is_whole
from splitwood.data.bins import BYTE_BINS
from splitwood.data.dataset import Dataset
from splitwood.data.derivation import Derivation
from splitwood.data.folds import HeldOutShare
from splitwood.data.schema import Schema
from splitwood.data.sparse import SparseColumn
from splitwood.data.targets import Target
from splitwood.data.training_set import TrainingSet
from splitwood.learn.boosting.defaults import (
    LARGE,
    TREE_SETTINGS,
    TreeSettings,
    candidate_settings,
    is_auto,
    plain_settings,
)
from splitwood.learn.boosting.fitting import BoostingFit, Earlier
from splitwood.learn.boosting.folds import (
    BoostingFolds,
    trial_folds,
    with_validation_rows,
)
from splitwood.learn.boosting.hooks import Callback, Scorer
from splitwood.learn.boosting.losses import function_name
from splitwood.learn.boosting.objective import Loss, Objective
from splitwood.learn.boosting.rounds import (
    COMPACT_BITS,
    HELD_OUT,
    OUT_OF_BAG,
    OUT_OF_BAG_FALL,
    STOPPING,
    TRAINING,
    Boosted,
    recalibrated,
)
from splitwood.learn.boosting.schedule import Schedule
from splitwood.learn.boosting.start import check_table, objective_for
from splitwood.learn.boosting.tuning import Plan, blend_size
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
from splitwood.learn.deriving.combinations import find_combinations
from splitwood.learn.deriving.date_parts import find_date_parts
from splitwood.learn.deriving.sample import Sample
from splitwood.learn.ensemble.base import EnsembleLearner, WarmState
from splitwood.learn.ensemble.loss_learner import LossLearner
from splitwood.learn.learner import Trained
from splitwood.learn.requirements import NeedsWholeTable, Requirements
from splitwood.learn.setting_values import count_features, read_interaction_cst
from splitwood.learn.settings import internal, only_for
from splitwood.learn.tree.cart import Cart
from splitwood.model.ensemble import Ensemble

# Working memory besides the bins. The second is for each of more than two classes.
_BYTES_PER_ROW, _BYTES_PER_CLASS = 72, 32
_AUTO = word("auto")
_MOST_EFFORT, _FEWEST_ROWS_TO_COMBINE = 100, 200
# In rounds: those of a trial, or those of the final booster, which are smaller steps.
_TRIAL_PATIENCE, _FINAL_PATIENCE = 20, 50
_TREE_LIMITS = (
    *("max_depth", "max_leaf_nodes", "max_features", "max_bins"),
    *("min_samples_leaf", "min_samples_split", "min_impurity_decrease"),
)


@dataclass(frozen=True, eq=False)
class _BoostingState(WarmState):
    encoded_schema: Schema | None  # the same as `schema`, but after target encoding
    objective: Objective
    loss_settings: tuple[Any, ...]  # its name, quantile and power
    seed: int
    fingerprint: int | None  # of the table


@dataclass(frozen=True, kw_only=True, eq=False)
class Boosting(LossLearner):
    """Gradient boosting: each round adds a tree that takes a Newton step on the loss."""

    several_targets = ("regression",)
    allowed: ClassVar[Allowed] = LossLearner.allowed | {
        "scoring": (
            Constraint("a scorer's name or a function", lambda v: isinstance(v, str) or callable(v)),
            NONE,
        ),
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
        "threshold_penalty": (_AUTO, number(0)),
        "path_smoothing": (_AUTO, number(0)),
        "effort": (number(0, _MOST_EFFORT),),
        "early_stopping": (FLAG,),
        "n_iter_no_change": (_AUTO, whole(1), NONE),
        "validation_fraction": (SHARE_BELOW_ONE, NONE),
        "tol": (number(0),),
        "init": (
            word("zero"),
            Constraint("None (give another model's raw scores to fit as offset)", NONE.accepts),
        ),
        "alpha": (SHARE_BELOW_ONE, NONE),
    }

    alpha: float | None = only_for("regression")
    init: str | None = None
    effort: float = 1
    n_estimators: int | str = "auto"
    learning_rate: float | str = "auto"
    max_leaf_nodes: int | str | None = "auto"
    max_depth: int | None = None
    min_samples_leaf: int | float | str = "auto"
    min_samples_split: int | float = 2
    min_impurity_decrease: float = 0.0
    l1_regularization: float = 0.0
    l2_regularization: float | str = "auto"
    subsample: float | str = "auto"
    max_features: int | float | str | None = "auto"
    max_bins: int | str = "auto"
    random_cut_share: float | str = "auto"
    category_penalty: float | str = "auto"
    threshold_penalty: float | str = "auto"
    path_smoothing: float | str = "auto"
    interaction_cst: Any = None
    early_stopping: bool = True
    scoring: Any = None
    n_iter_no_change: int | str | None = "auto"
    tol: float = 0.0
    validation_fraction: float | None = None
    cv: Any = None
    warm_start: bool = False
    callback: Callback | None = internal(None)

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.cv, Iterator):  # the folds are used more than once
            object.__setattr__(self, "cv", list(self.cv))
        if self.n_iter_no_change is None:
            object.__setattr__(self, "early_stopping", False)
        if self.validation_fraction is not None and self.cv is not None:
            raise ValueError(
                "validation_fraction and cv both choose the held-out rows. Give only one of them."
            )

    def _resolve_aliases(self) -> None:
        if self.alpha is not None:
            if self.quantile is not None:
                raise ValueError("alpha is scikit-learn's name for quantile. Give only one of them.")
            object.__setattr__(self, "quantile", self.alpha)
            object.__setattr__(self, "alpha", None)

    @property
    def _cv(self) -> Any:
        return self.cv if self.validation_fraction is None else HeldOutShare(self.validation_fraction)

    def in_time_order(self, times: Array, n_splits: int) -> Self:
        """Folds in time take the place of a random share, which would train on the future."""
        return EnsembleLearner.in_time_order(replace(self, validation_fraction=None), times, n_splits)

    def saved_settings(self, data: TrainingSet) -> dict[str, Any]:
        scoring = function_name(self.scoring) if callable(self.scoring) else self.scoring
        return super().saved_settings(data) | {"scoring": scoring}

    def _requirements(self) -> Requirements:
        if isinstance(self.loss, Loss) and self.loss.refits_leaves:
            raise NeedsWholeTable("A loss that refits its leaves", "Let them take Newton steps")
        rows_to_share = LARGE if self.early_stopping else 0  # a race has thousands of short rounds
        return Requirements(self._max_bins, _BYTES_PER_ROW, _BYTES_PER_CLASS, rows_to_share=rows_to_share)

    @property
    def _max_bins(self) -> int:
        return BYTE_BINS if isinstance(self.max_bins, str) else self.max_bins

    def may_derive(self, schema: Schema, rows: int) -> bool:
        return super().may_derive(schema, rows) or (self.derive_columns and self._combines(rows))

    def _combines(self, rows: int) -> bool:
        # A combination of columns would get round any of these limits on interactions.
        is_limited = self.max_depth == 1 or self.max_leaf_nodes == 2 or self.interaction_cst is not None
        return self.early_stopping and not is_limited and self.effort > 0 and rows >= _FEWEST_ROWS_TO_COMBINE

    def _sample(self, dataset: Dataset, rows: Integers) -> Dataset:
        """A splitter's folds are of the whole table, so with one that is the sample."""
        return super()._sample(dataset, rows) if self.cv is None or is_whole(self.cv) else dataset

    def find_derivations(self, sample: Dataset) -> list[Derivation]:
        data, seed = self.prepare(sample).with_mean_weight_one(), self.search_seed()
        loss = self._find_loss(data)
        # A sample of rare counts may hold none.
        if data.classes == 1 or (loss.link == "exp" and not data.targets[data.rows].any(axis=0).all()):
            return []
        tried = Sample.of(data, loss, seed)
        found = [*find_date_parts(tried, self._dates(data.schema))]
        if self._combines(data.row_count) and (folds := trial_folds(data, self._cv, seed, self.effort)).masks:
            barred = self._constrained(data.schema)
            found += find_combinations(
                tried.extended(found), folds, barred, self.min_category_rows, self.effort
            )
        return found

    def _train(self, dataset: Dataset) -> Trained:
        given, earlier = self.prepare(dataset).with_mean_weight_one(), self.earlier
        state: _BoostingState | None = earlier.warm_state if earlier else None
        objective, seed = self._objective(given, state), state.seed if state else self.draw_seed()
        targets = tuple(replace(target, quantiles=objective.quantiles) for target in dataset.targets)
        fingerprint = given.fingerprint() if self.warm_start else None
        schedule, done = self._schedule(given, dataset, targets), earlier.details["n_iter"] if earlier else 0
        if schedule.most_rounds < done:
            raise ValueError(
                f"n_estimators is {schedule.most_rounds}, "
                f"but a warm start keeps the {done} rounds that there are."
            )
        if earlier and schedule.most_rounds == done:
            return earlier

        data, user_fold = self._with_validation_rows(dataset, given, objective, seed)
        before = None
        if earlier and state and isinstance(ensemble := earlier.model.structure, Ensemble):
            before = Earlier(
                ensemble, state.encoded_schema or earlier.model.schema, state.fingerprint == fingerprint
            )
        holds_out = bool(self.intervals) and not user_fold
        measures_out_of_bag = (
            not isinstance(self.subsample, str) and self.subsample < 1 and objective.loss.is_built_in
        )
        fit = BoostingFit(
            data,
            objective,
            schedule,
            self._max_bins,
            self._cv,
            seed,
            user_fold,
            before,
            holds_out,
            measures_out_of_bag,
        )
        candidates, table = self._candidates(given, objective, schedule.stops_early), fit.table()
        size = blend_size(self.effort) if schedule.stops_early and not earlier else 1
        # The user's own rows stop the final booster, so there a trial is needed only to choose something.
        is_settled = user_fold and len(candidates) == size == 1 and schedule.rate
        settled = (
            Plan(candidates, *schedule.without_trial(done))
            if is_settled or not schedule.stops_early
            else None
        )
        trial_steps = 0 if settled else min(len(candidates), 2)
        with progress.step(0, trial_steps + 1, trial_steps):
            plan = fit.plan(table, candidates, size, settled)
        with progress.step(trial_steps, trial_steps + 1):
            boosted = fit.boost(table, plan, self.callback)

        ensemble = recalibrated(_extended(before, boosted, objective), objective, table, given)
        model = self.make_model(ensemble, self._loss_name, given, targets, table.data.schema)
        settings = {name: plan.members[0][name] for name in TREE_SETTINGS} | {
            "n_estimators": schedule.most_rounds,
            "learning_rate": plan.rates[0],
            "max_bins": self._max_bins,
            "n_iter_no_change": schedule.patience,
        }
        details: dict[str, Any] = {"n_iter": done + len(boosted.losses), "settings": settings}
        curves = {
            "train_loss": boosted.losses[:, TRAINING],
            "validation_loss": boosted.losses[:, HELD_OUT],
            "validation_score": -boosted.losses[:, STOPPING],
        }
        if measures_out_of_bag or (earlier and "oob_scores" in earlier.details):
            out_of_bag = np.nan_to_num(boosted.losses[:, [OUT_OF_BAG, OUT_OF_BAG_FALL]])
            curves["oob_scores"], curves["oob_improvement"] = out_of_bag.T
            details["oob_score"] = float(curves["oob_scores"][-1])
        for name, curve in curves.items():
            details[name] = np.r_[earlier.details.get(name, np.zeros(done)) if earlier else [], curve]
        details["max_features"] = count_features(settings["max_features"], len(table.data.columns))
        encoded = table.data.schema if self.warm_start else None
        state = _BoostingState(
            *self._warm_fields(given), encoded, objective, self._loss_settings, seed, fingerprint
        )
        held_out = fit.held_out(table, plan, boosted) if holds_out else None
        return Trained(model, details, state, held_out, self._tree_like(settings))

    def _tree_like(self, settings: TreeSettings) -> Cart:
        """Return the regression tree that has the limits of the booster's own."""
        limits = {name: (self.settings() | settings)[name] for name in _TREE_LIMITS}
        return Cart(task="regression", prune=None, **limits)

    @property
    def _loss_settings(self) -> tuple[Any, ...]:
        return self._loss_name, self.quantile, self.power

    def _scorer(self, data: TrainingSet, targets: tuple[Target, ...]) -> Scorer | None:
        if self.scoring is None or self.scoring == "loss":
            return None
        # Looked up by name, since it needs scikit-learn, which learning otherwise does without.
        make_scorer = pkgutil.resolve_name("splitwood.evaluation.scorers:HeldOutScorer")
        is_raw = callable(self.loss) and self._find_loss(data).link == "identity"
        return make_scorer(self.scoring, targets, self.decision_for(data, targets), is_raw)

    def _earlier_settings(self) -> dict[str, Any]:
        """Return the user's settings, with a warm start's earlier values in place of "auto"."""
        earlier = self.earlier.details["settings"] if self.earlier else {}
        return {
            name: earlier.get(name, own) if is_auto(own) else own for name, own in self.settings().items()
        }

    def _schedule(self, data: TrainingSet, dataset: Dataset, targets: tuple[Target, ...]) -> Schedule:
        rate, patience = self._earlier_settings()["learning_rate"], self.n_iter_no_change
        has_own_rows = dataset.validation is not None
        usual_patience = _FINAL_PATIENCE if has_own_rows else _TRIAL_PATIENCE
        return Schedule(
            None if isinstance(rate, str) else rate,
            None if isinstance(self.n_estimators, str) else self.n_estimators,
            usual_patience if patience is None or isinstance(patience, str) else patience,
            data.row_count,
            self.effort,
            bool(self.early_stopping and (has_own_rows or self._cv is not None or not data.is_tiny)),
            self._scorer(data, targets),
            self.tol,
        )

    def _candidates(self, data: TrainingSet, objective: Objective, stops_early: bool) -> list[TreeSettings]:
        """Return the settings of each booster that is to be tried, with those that they all share."""
        shared = {
            "monotonic_cst": self._monotonic_cst(data, objective),
            "interactions": read_interaction_cst(self.interaction_cst, data.schema),
            "max_depth": self.max_depth,
            "min_samples_split": self.min_samples_split,
            "min_impurity_decrease": self.min_impurity_decrease,
            "l1_regularization": self.l1_regularization,
            "checks_dates": is_auto(self.max_features),
        }
        if not stops_early:
            return [plain_settings(data, objective, self.settings()) | shared]
        found = candidate_settings(data, objective, self._earlier_settings(), self.effort)
        return [settings | shared | {"step_bits": COMPACT_BITS} for settings in found]

    def _objective(self, data: TrainingSet, state: _BoostingState | None) -> Objective:
        """Return the loss with its start and units, which a warm start takes from the first fit."""
        loss = self._find_loss(data)
        if state is None:
            found = objective_for(loss, data)
            return found.with_shifted_start(-found.start / found.score_unit) if self.init else found
        if state.loss_settings != self._loss_settings:
            raise ValueError("A warm start keeps the loss. Fit without warm_start to change it.")
        check_table(loss, data)
        return replace(state.objective, loss=loss)

    def _with_validation_rows(
        self, dataset: Dataset, data: TrainingSet, objective: Objective, seed: int
    ) -> tuple[TrainingSet, BoostingFolds | None]:
        """Return the training set with any validation rows below it, and the fold that holds those out."""
        if dataset.validation is None:
            return data, None
        is_sparse = any(isinstance(values, SparseColumn) for values in data.columns)
        rows = dataset.read_validation(data.schema, is_sparse)
        both, fold = with_validation_rows(data, rows, self.class_weight, seed)
        check_table(objective.loss, both, "a y_val")
        return both, fold


def _extended(earlier: Earlier | None, boosted: Boosted, objective: Objective) -> Ensemble:
    """Return the new trees as an ensemble, after those of any earlier fit."""
    trees, per_round = tuple(boosted.trees), len(boosted.trees) // len(boosted.losses)
    weights, ends = np.full(len(trees), 1 / per_round), np.arange(per_round, len(trees) + 1, per_round)
    if earlier:
        old = earlier.ensemble
        trees, weights = (*old.trees, *trees), np.r_[old.weights, weights]
        ends = np.r_[old.stages, ends + len(old.trees)]
    return Ensemble(trees, "sum", weights, objective.link, objective.start + boosted.shift, ends)
