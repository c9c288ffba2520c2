"""Bagging (Breiman, 1996) with random subspaces (Ho, 1998)."""

from typing import Any, ClassVar

from splitwood.estimators.base import ClassProbabilities
from splitwood.estimators.many_trees import OverAnyTree
from splitwood.estimators.resampling import BaggedEstimator, BaggedRegressor
from splitwood.estimators.tasks import ClassifierMixin, RegressorMixin
from splitwood.learn.parameters import Option, count_features, word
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


class _Bagging(OverAnyTree, BaggedEstimator):
    _method = "bagging"
    max_features: int | float | str | None

    def _columns_per_tree(self, columns: int) -> int:
        return count_features(self.max_features, columns)


class BaggingClassifier(ClassifierMixin, ClassProbabilities, _Bagging):
    __doc__ = "Trees that predict classes" + _REFERENCE
    _allowed: ClassVar[dict[str, tuple[Option, ...]]] = {"combine": (word("mean", "median", "vote"),)}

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


class BaggingRegressor(RegressorMixin, _Bagging, BaggedRegressor):
    __doc__ = "Trees that predict numbers" + _REFERENCE
    _allowed: ClassVar[dict[str, tuple[Option, ...]]] = {"combine": (word("mean", "median"),)}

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
