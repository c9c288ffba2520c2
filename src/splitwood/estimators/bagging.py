"""Bagging (Breiman, 1996) with random subspaces (Ho, 1998)."""

from typing import Any

from splitwood.estimators.base import Classifier
from splitwood.estimators.ensemble import BaggedEstimator, BaggedRegressor, OverAnyTree
from splitwood.model.ensemble import Combine

_REFERENCE = """, each grown on its own sample of the rows and columns.

    docs/ensembles.md describes all the parameters.

    Parameters
    ----------
    estimator : a Splitwood tree or None
        By default an unpruned CART tree.
    max_samples, max_features : int or float
        Each tree's rows and columns, as a number or a share.
    combine : "mean", "median" or, for classes, "vote"
    oob_score, oob_importance : bool
        Whether to score the model, and each column, on the rows that each tree didn't see.
    """


class BaggingClassifier(Classifier, OverAnyTree, BaggedEstimator):
    __doc__ = "Trees that predict classes" + _REFERENCE
    _method = "bagging"

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 50,
        *,
        max_samples: int | float | None = None,
        max_features: int | float | str | None = 1.0,
        bootstrap: bool = True,
        combine: Combine = "mean",
        oob_score: Any = False,
        oob_importance: bool = False,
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


class BaggingRegressor(OverAnyTree, BaggedRegressor):
    __doc__ = "Trees that predict numbers" + _REFERENCE
    _method = "bagging"

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 50,
        *,
        max_samples: int | float | None = None,
        max_features: int | float | str | None = 1.0,
        bootstrap: bool = True,
        combine: Combine = "mean",
        oob_score: Any = False,
        oob_importance: bool = False,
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
