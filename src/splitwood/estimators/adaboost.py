"""AdaBoost over any Splitwood tree."""

from typing import Any

from splitwood.estimators.base import Regressor
from splitwood.estimators.ensemble import OverAnyTree, StagedClassifier, StagedEnsemble

_REFERENCE = """

    Each tree attends to the rows that the earlier ones got wrong. A perfect tree, or one that is no better
    than guessing, ends the fit early. docs/ensembles.md has the details.

    Parameters
    ----------
    estimator : a Splitwood tree or None
        By default a shallow CART tree: a stump for two classes, deeper for more, and depth 3 for numbers.
    learning_rate : float
        Scales each tree's weight.

    Attributes
    ----------
    estimators_, estimator_weights_, estimator_errors_ : by round
    """


class AdaBoostClassifier(StagedClassifier, OverAnyTree):
    __doc__ = "SAMME: a weighted vote of trees." + _REFERENCE
    _method = "adaboost"

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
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


class AdaBoostRegressor(Regressor, OverAnyTree, StagedEnsemble):
    __doc__ = "AdaBoost.R2: a weighted median of trees." + _REFERENCE
    _method = "adaboost"

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        loss: str = "linear",
        min_category_rows: int = 3,
        weight_type: str = "sampling",
        categorical_features: Any = None,
        missing_values: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self._store(locals())
