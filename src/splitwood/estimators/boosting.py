"""Gradient boosting. docs/boosting.md describes it."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from splitwood import _core, progress
from splitwood.arrays import Floats, Integers
from splitwood.data.bins import BYTE_BINS
from splitwood.data.schema import Schema
from splitwood.data.training_set import TrainingSet
from splitwood.distributed.partitions import is_partitioned
from splitwood.estimators.many_trees import ClassesInStages, InStages
from splitwood.estimators.tasks import ClassifierMixin, RegressorMixin
from splitwood.learn.ensemble.boosting import Boosted, Fold, Stopping, boost, find_scores, rebalanced
from splitwood.learn.ensemble.boosting_defaults import CATEGORY_PENALTY, TOLERANCE, automatic_settings
from splitwood.learn.ensemble.boosting_folds import BoostingFolds, make_boosting_folds, with_validation_rows
from splitwood.learn.ensemble.boosting_table import BoostingTable, prepare
from splitwood.learn.ensemble.losses import REGRESSION_LOSSES, Loss, make_loss
from splitwood.learn.parameters import (
    ALLOWED,
    BIN_COUNT,
    FLAG,
    MOST_TREES,
    NONE,
    SHARE_BELOW_ONE,
    Option,
    above_zero,
    count_features,
    is_whole,
    number,
    read_monotonic_cst,
    whole,
    word,
)
from splitwood.learn.pruning.sizing import TRAIN
from splitwood.learn.requirements import NeedsWholeTable, Requirements
from splitwood.model.ensemble import Ensemble
from splitwood.model.fitted import Model

_REFERENCE = """

    Takes a table as it is: numbers, text, categories, dates and gaps. Each parameter that is "auto" follows
    the table's size; `settings_` holds the values used. docs/boosting.md describes them all.

    Parameters
    ----------
    n_estimators : int or "auto"
        The most rounds.
    early_stopping : bool
        Whether to stop once the loss on held-out rows stops falling. Those are `X_val` and `y_val` if `fit`
        gets them, and else the folds of `cv`, each with a booster of its own; the model is their average.
    max_features : int, float or "auto"
        The columns drawn at each node.
    monotonic_cst : list, dict by column name, or None
        1 if the prediction must not fall as the column rises, -1 if it must not rise.

    Attributes
    ----------
    n_iter_ : the rounds that were kept
    train_loss_, validation_loss_ : the mean loss after each of them
    """
# Besides the bins; the second for each of more than two classes.
_BYTES_PER_ROW, _BYTES_PER_CLASS = 72, 32
_AUTO = word("auto")
_OWN: dict[str, tuple[Option, ...]] = {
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


class _Boosting(InStages):
    _method = "boosting"
    _takes_several_targets = False

    loss: str
    max_bins: int | str
    max_depth: int | None
    l1_regularization: float
    monotonic_cst: Any
    early_stopping: bool
    cv: Any
    n_iter_: int
    train_loss_: Floats
    validation_loss_: Floats
    # What a warm start goes on from.
    warm_start: bool
    _loss: Loss
    _first_seed: int
    _checksum: int | None
    _ranked_schema: Schema | None

    def _keeps_sparse(self, source: Any) -> bool:
        return True

    def _needs(self) -> Requirements:
        return Requirements(
            BYTE_BINS if isinstance(self.max_bins, str) else self.max_bins, _BYTES_PER_ROW, _BYTES_PER_CLASS
        )

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Grow the trees. Rows that share one of `groups` stay together when some are held out."""
        if is_partitioned(X):
            if X_val is not None or y_val is not None:
                raise NeedsWholeTable("X_val", "Leave it out, and pass groups if some rows belong together")
            return self._fit_in_parts(X, y, sample_weight, groups)
        data, targets = self._read_or_resume(X, y, sample_weight, groups)
        data, earlier = data.with_mean_weight_one(), self._earlier_model()
        seed, checksum = (
            self._first_seed if earlier else self._seed(),
            data.fingerprint() if self.warm_start else None,
        )
        is_same_table = earlier is not None and checksum == self._checksum
        if earlier is not None and self._loss_name(earlier.parameters) != self._loss_name(self.get_params()):
            raise ValueError("A warm start keeps the loss. Fit without warm_start to change it.")
        loss = self._loss if earlier else make_loss(self.loss, getattr(self, "quantile", None), data)
        settings = self._settings(data, loss)
        rules, done = self._rules(data, settings, loss), self.n_iter_ if earlier else 0
        if settings["n_estimators"] <= done:
            if settings["n_estimators"] < done:
                raise ValueError(
                    f"n_estimators is {settings['n_estimators']}, "
                    f"but a warm start keeps the {done} rounds that there are."
                )
            return self

        given = data
        if X_val is not None or y_val is not None:
            data, plan = with_validation_rows(
                data, targets, X_val, y_val, sample_weight_val, self._class_weight(), seed
            )
            if self.loss == "poisson" and (data.targets[-len(y_val) :] < 0).any():
                raise ValueError("loss='poisson' needs a y_val that is never negative.")
        elif data.is_tiny and self.cv is None and loss.needs_held_out_rows:
            plan = make_boosting_folds(data, True, settings["folds"], seed, 1)
        elif self.early_stopping:
            plan = make_boosting_folds(data, True, self.cv, seed, settings["folds"])
        else:
            plan = make_boosting_folds(data, loss.needs_held_out_rows, None, seed, 1)
        patience = settings["n_iter_no_change"] if self.early_stopping and plan.holds_out(data.comm) else None
        with self._progress_bar():
            ranks = (self._ranked_schema or earlier.schema) if earlier else None
            table_for = partial(
                prepare, data, blocks=plan.blocks, max_bins=settings["max_bins"], earlier=ranks
            )
            table = table_for(given.rows)
            stopping = Stopping(settings["n_estimators"] - done, patience, TOLERANCE)
            boosted = self._boost(table, table_for, plan, loss, rules, stopping, seed, is_same_table)

        ensemble = rebalanced(_extend(earlier, boosted, loss), loss, table, given)
        self._keep(self._make_model(ensemble, self.loss, given, targets, table.data.schema))
        history = (
            np.concatenate([np.c_[self.train_loss_, self.validation_loss_], boosted.losses])
            if earlier
            else boosted.losses
        )
        self.train_loss_, self.validation_loss_ = history.T.copy()
        self.n_iter_, self.settings_, self._loss = len(history), settings, loss
        self._first_seed, self._checksum = seed, checksum
        self._ranked_schema = self._whole_schema and table.data.schema
        return self

    @staticmethod
    def _loss_name(parameters: Any) -> tuple[Any, Any]:
        return parameters["loss"], parameters.get("quantile")

    def _settings(self, data: TrainingSet, loss: Loss) -> dict[str, Any]:
        given = {
            name: value
            for name, value in self.get_params().items()
            if not (isinstance(value, str) and value == "auto")
        }
        automatic = automatic_settings(data, loss, given)
        return {name: given.get(name, value) for name, value in automatic.items()}

    def _rules(self, data: TrainingSet, settings: dict[str, Any], loss: Loss) -> _core.BoostRules:
        rules, rows, leaf = _core.BoostRules(), data.row_count, settings["min_samples_leaf"]
        rules.monotonic_cst = list(read_monotonic_cst(self.monotonic_cst, data))
        if rules.monotonic_cst and data.classes > 2:
            raise ValueError("monotonic_cst needs a target that is a number or has two classes.")
        rules.learning_rate, rules.row_share = settings["learning_rate"], settings["subsample"]
        rules.max_leaves = max(2, min(settings["max_leaf_nodes"] or _core.MOST_BOOSTED_LEAVES, rows))
        rules.max_depth = min(self.max_depth or rows, rows)
        rules.min_leaf_rows = min(int(leaf), rows) if is_whole(leaf) else int(np.ceil(leaf * rows))
        has_units = loss.kind in (_core.LossKind.squared, _core.LossKind.huber, _core.LossKind.poisson)
        rules.l1, rules.l2 = (
            self.l1_regularization / (loss.scale if has_units else 1),
            settings["l2_regularization"],
        )
        rules.max_features = count_features(settings["max_features"], len(data.columns))
        rules.checks_dates = self.max_features == "auto"
        rules.category_penalty = CATEGORY_PENALTY * data.rows_per_copy
        rules.random_cut_share = settings["random_cut_share"]
        return rules

    def _boost(
        self,
        table: BoostingTable,
        table_for: Callable[[Integers], BoostingTable],
        plan: BoostingFolds,
        loss: Loss,
        rules: _core.BoostRules,
        stopping: Stopping,
        seed: int,
        is_same_table: bool,
    ) -> Boosted:
        earlier = self._earlier_model()

        def run(tables: list[BoostingTable], masks: list[Any], stopping: Stopping) -> Boosted:
            count = len(masks) if is_same_table else 1
            parts = [
                Fold(its_table, own, _starting_scores(its_table.data, loss, earlier, number % count, count))
                for number, (its_table, own) in enumerate(zip(tables, masks, strict=True))
            ]
            return boost(loss, parts, rules, stopping, seed, self.n_iter_ if earlier else 0)

        if plan.refit is None:
            return run([table] * len(plan.parts), plan.parts, stopping)
        with progress.step(0, 2):
            # Later rows mustn't help to rank each other's levels, so each fold ranks from its training rows.
            tables = [
                table_for(np.flatnonzero(masks & TRAIN)) if table.snap else table for masks in plan.parts
            ]
            trial = run(tables, plan.parts, stopping)
        with progress.step(1, 2):
            final = run([table], [plan.refit], Stopping(len(trial.losses)))
        shift = trial.shift if loss.needs_held_out_rows else final.shift
        return Boosted(final.trees, np.c_[final.losses[:, 0], trial.losses[:, 1]], shift)


def _starting_scores(data: TrainingSet, loss: Loss, earlier: Model | None, part: int, parts: int) -> Floats:
    """After a warm start each fold's booster goes on from its own trees, or if the folds differ from all."""
    if earlier is None:
        return np.tile(loss.core_start, (len(data.targets), 1))
    ensemble = earlier.structure
    assert isinstance(ensemble, Ensemble)
    trees, weights = ensemble.trees, ensemble.weights
    if (np.diff(ensemble.stages, prepend=0) == parts).all():
        trees, weights = trees[part::parts], np.ones(len(trees) // parts)
    return find_scores(data, loss, trees, weights)


def _extend(earlier: Model | None, boosted: Boosted, loss: Loss) -> Ensemble:
    trees, per_round = tuple(boosted.trees), len(boosted.trees) // len(boosted.losses)
    weights, ends = np.full(len(trees), 1 / per_round), np.arange(per_round, len(trees) + 1, per_round)
    if earlier is not None and isinstance(old := earlier.structure, Ensemble):
        trees, weights, ends = (
            old.trees + trees,
            np.r_[old.weights, weights],
            np.r_[old.stages, ends + len(old.trees)],
        )
    return Ensemble(trees, "sum", weights, loss.link, loss.start + boosted.shift, ends)


class GradientBoostingClassifier(ClassifierMixin, ClassesInStages, _Boosting):
    __doc__ = "Boosted trees that predict classes." + _REFERENCE
    _allowed: ClassVar[dict[str, tuple[Option, ...]]] = _OWN | {"loss": (word("log_loss"),)}

    def __init__(
        self,
        *,
        loss: str = "log_loss",
        n_estimators: int | str = "auto",
        learning_rate: float | str = "auto",
        max_leaf_nodes: int | str | None = "auto",
        max_depth: int | None = None,
        min_samples_leaf: int | float | str = "auto",
        l1_regularization: float = 0.0,
        l2_regularization: float | str = "auto",
        subsample: float | str = "auto",
        max_features: int | float | str | None = "auto",
        max_bins: int | str = "auto",
        random_cut_share: float | str = "auto",
        monotonic_cst: Any = None,
        class_weight: Any = None,
        early_stopping: bool = True,
        n_iter_no_change: int | str = "auto",
        cv: Any = None,
        warm_start: bool = False,
        positive: Any = None,
        threshold: float | None = None,
        costs: Any = None,
        min_category_rows: int = 3,
        weight_type: str = "sampling",
        categorical_features: Any = None,
        missing_values: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self._store(locals())


class GradientBoostingRegressor(RegressorMixin, _Boosting):
    __doc__ = "Boosted trees that predict numbers." + _REFERENCE
    _allowed: ClassVar[dict[str, tuple[Option, ...]]] = _OWN | {
        "loss": (word(*REGRESSION_LOSSES),),
        "quantile": (SHARE_BELOW_ONE, NONE),
    }

    def __init__(
        self,
        *,
        loss: str = "squared_error",
        quantile: float | None = None,
        n_estimators: int | str = "auto",
        learning_rate: float | str = "auto",
        max_leaf_nodes: int | str | None = "auto",
        max_depth: int | None = None,
        min_samples_leaf: int | float | str = "auto",
        l1_regularization: float = 0.0,
        l2_regularization: float | str = "auto",
        subsample: float | str = "auto",
        max_features: int | float | str | None = "auto",
        max_bins: int | str = "auto",
        random_cut_share: float | str = "auto",
        monotonic_cst: Any = None,
        early_stopping: bool = True,
        n_iter_no_change: int | str = "auto",
        cv: Any = None,
        warm_start: bool = False,
        min_category_rows: int = 3,
        weight_type: str = "sampling",
        categorical_features: Any = None,
        missing_values: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self._store(locals())
