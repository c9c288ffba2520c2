"""CHAID and Exhaustive CHAID. docs/methods.md describes them."""

from typing import Any

from splitwood.estimators.base import Classifier, Regressor
from splitwood.estimators.tree import TreeEstimator

_REFERENCE = """

    Levels that don't differ significantly are merged, and the column with the lowest adjusted p-value splits
    the node, a branch per merged group.

    Parameters
    ----------
    alpha_merge, alpha_split : float
        Groups merge while a pair's p-value is above the first. A split needs at most the second.
    n_intervals : int
        Numbers and dates are first cut into this many intervals of about equal size.
    exhaustive : bool
        Merge all the way down, and keep the most significant stage.
    min_samples_split, min_samples_leaf : int, share or None
        By default 100 and 50 rows, scaled down for a table under 750.
    """


class CHAIDClassifier(Classifier, TreeEstimator):
    __doc__ = 'A CHAID tree for classes, by Pearson\'s "chi_square" or the "likelihood_ratio".' + _REFERENCE
    _method = "chaid"

    def __init__(
        self,
        *,
        criterion: str = "chi_square",
        alpha_merge: float = 0.05,
        alpha_split: float = 0.05,
        max_depth: int | None = 3,
        n_intervals: int = 10,
        exhaustive: bool = False,
        min_samples_split: int | float | None = None,
        min_samples_leaf: int | float | None = None,
        max_leaf_nodes: int | None = None,
        prune: str | None = None,
        ccp_alpha: float | None = None,
        cv: Any = None,
        positive: Any = None,
        threshold: float | None = None,
        costs: Any = None,
        weight_type: str = "sampling",
        categorical_features: Any = None,
        missing_values: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self._store(locals())


class CHAIDRegressor(Regressor, TreeEstimator):
    __doc__ = "A CHAID tree for numbers, by the F test of means." + _REFERENCE
    _method = "chaid"

    def __init__(
        self,
        *,
        alpha_merge: float = 0.05,
        alpha_split: float = 0.05,
        max_depth: int | None = 3,
        n_intervals: int = 10,
        exhaustive: bool = False,
        min_samples_split: int | float | None = None,
        min_samples_leaf: int | float | None = None,
        max_leaf_nodes: int | None = None,
        prune: str | None = None,
        ccp_alpha: float | None = None,
        cv: Any = None,
        weight_type: str = "sampling",
        categorical_features: Any = None,
        missing_values: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self._store(locals())
