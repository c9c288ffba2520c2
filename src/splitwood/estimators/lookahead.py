"""The best small tree that a bounded search can find. docs/lookahead.md describes it."""

from typing import Any

from splitwood.estimators.base import Classifier, Regressor
from splitwood.estimators.tree import TreeEstimator

_REFERENCE = """

    A greedy tree can't see that a weak split opens up a strong one. This searches ahead, on a table as it is.
    docs/lookahead.md describes all the parameters.

    Parameters
    ----------
    max_depth, max_leaf_nodes : int or None
        Between them they must allow at most 256 leaves.
    effort : float
        Scales the work of the search, which is counted and not timed.
    prune : "auto" or None
        "auto" picks a penalty per leaf, and the leaves' shrinkage, by cross-validation. None has neither.
    ccp_alpha : float or None
        A penalty of your own, as a drop in the criterion that each leaf must bring.
    """


class LookaheadTreeClassifier(Classifier, TreeEstimator):
    __doc__ = 'A small tree that predicts classes, with the least "gini" or "misclassification".' + _REFERENCE
    _method = "lookahead"

    def __init__(
        self,
        *,
        criterion: str = "gini",
        max_depth: int | None = 3,
        max_leaf_nodes: int | None = None,
        min_samples_leaf: int | float = 1,
        effort: float = 1.0,
        class_weight: Any = None,
        prune: str | None = "auto",
        ccp_alpha: float | None = None,
        cv: Any = None,
        category_penalty: float | str = "auto",
        positive: Any = None,
        threshold: float | None = None,
        costs: Any = None,
        weight_type: str = "sampling",
        categorical_features: Any = None,
        missing_values: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self._store(locals())


class LookaheadTreeRegressor(Regressor, TreeEstimator):
    __doc__ = "A small tree that predicts numbers, with the least squared error." + _REFERENCE
    _method = "lookahead"

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = 3,
        max_leaf_nodes: int | None = None,
        min_samples_leaf: int | float = 1,
        effort: float = 1.0,
        prune: str | None = "auto",
        ccp_alpha: float | None = None,
        cv: Any = None,
        category_penalty: float | str = "auto",
        weight_type: str = "sampling",
        categorical_features: Any = None,
        missing_values: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self._store(locals())
