"""ID3 (Quinlan, 1986). docs/methods.md describes it."""

from typing import Any

from splitwood.estimators.base import Classifier, Regressor
from splitwood.estimators.tree import TreeEstimator


class ID3Classifier(Classifier, TreeEstimator):
    """A tree with a branch per level, chosen by information gain. Unpruned unless asked.

    Numbers split at thresholds, and gaps get a branch of their own.
    """

    _method = "id3"

    def __init__(
        self,
        *,
        criterion: str = "entropy",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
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


class ID3Regressor(Regressor, TreeEstimator):
    """A tree with a branch per level, chosen by the drop in "variance" or in "std". Unpruned unless asked.

    Numbers split at thresholds, and gaps get a branch of their own.
    """

    _method = "id3"

    def __init__(
        self,
        *,
        criterion: str = "variance",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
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
