"""Gradient boosting. docs/boosting.md describes it."""

from typing import Any, Self

from splitwood.data.dataset import ValidationRows
from splitwood.estimators.base import Regressor
from splitwood.estimators.ensemble import StagedClassifier, StagedEnsemble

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


class _Boosting(StagedEnsemble):
    _method = "boosting"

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
        has_validation = X_val is not None or y_val is not None
        return self._fit(
            X,
            y,
            sample_weight,
            groups,
            ValidationRows(X_val, y_val, sample_weight_val) if has_validation else None,
        )


class GradientBoostingClassifier(_Boosting, StagedClassifier):
    __doc__ = "Boosted trees that predict classes." + _REFERENCE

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


class GradientBoostingRegressor(Regressor, _Boosting):
    __doc__ = "Boosted trees that predict numbers." + _REFERENCE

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
