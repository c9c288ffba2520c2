"""Random forests (Breiman, 2001) and extremely randomised trees (Geurts, Ernst and Wehenkel, 2006)."""

from typing import Any

from splitwood.estimators.base import Classifier
from splitwood.estimators.ensemble import BaggedEstimator, BaggedRegressor
from splitwood.model.ensemble import Combine

_REFERENCE = """

    Takes a table as it is: numbers, text, categories, dates and gaps. The parameters that scikit-learn's
    forests have mean the same here. docs/ensembles.md describes them all.

    Parameters
    ----------
    max_features : "auto", "sqrt", "log2", int, float or None
        The columns drawn at each node. "auto" is 1.5 times the root of their number for classes, and two
        thirds of them for numbers.
    max_bins : "auto", int or None
        "auto" tries the thresholds between 255 bins of each column, and those within a bin once a node's
        rows crowd into a few. A number tries only those between so many bins, and None tries every one.
    combine : "mean", "median" or, for classes, "vote"
    oob_score, oob_importance : bool
        Whether to score the model, and each column, on the rows that each tree didn't see.
    n_jobs : int or None
        Threads; by default every core that this process may use. It never changes the model.

    Attributes
    ----------
    estimators_ : each tree as a model of its own
    feature_importances_ : each column's share of the drop in impurity, which favours many-valued columns
    oob_importances_ : how much shuffling each column costs on unseen rows, which doesn't
    """


class RandomForestClassifier(Classifier, BaggedEstimator):
    __doc__ = "A random forest that predicts classes." + _REFERENCE
    _method = "forest"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = "auto",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        max_samples: int | float | None = None,
        oob_score: Any = False,
        oob_importance: bool = False,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float | None = None,
        monotonic_cst: Any = None,
        max_bins: int | str | None = "auto",
        combine: Combine = "mean",
        category_penalty: float | str = "auto",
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


class RandomForestRegressor(BaggedRegressor):
    __doc__ = "A random forest that predicts numbers." + _REFERENCE
    _method = "forest"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = "auto",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        max_samples: int | float | None = None,
        oob_score: Any = False,
        oob_importance: bool = False,
        warm_start: bool = False,
        ccp_alpha: float | None = None,
        monotonic_cst: Any = None,
        max_bins: int | str | None = "auto",
        combine: Combine = "mean",
        category_penalty: float | str = "auto",
        min_category_rows: int = 3,
        weight_type: str = "sampling",
        categorical_features: Any = None,
        missing_values: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self._store(locals())


class ExtraTreesClassifier(Classifier, BaggedEstimator):
    __doc__ = "Trees with random thresholds that predict classes." + _REFERENCE
    _method = "extra-trees"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = "auto",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        max_samples: int | float | None = None,
        oob_score: Any = False,
        oob_importance: bool = False,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float | None = None,
        monotonic_cst: Any = None,
        max_bins: int | str | None = "auto",
        combine: Combine = "mean",
        category_penalty: float | str = "auto",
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


class ExtraTreesRegressor(BaggedRegressor):
    __doc__ = "Trees with random thresholds that predict numbers." + _REFERENCE
    _method = "extra-trees"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = "auto",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        max_samples: int | float | None = None,
        oob_score: Any = False,
        oob_importance: bool = False,
        warm_start: bool = False,
        ccp_alpha: float | None = None,
        monotonic_cst: Any = None,
        max_bins: int | str | None = "auto",
        combine: Combine = "mean",
        category_penalty: float | str = "auto",
        min_category_rows: int = 3,
        weight_type: str = "sampling",
        categorical_features: Any = None,
        missing_values: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self._store(locals())
