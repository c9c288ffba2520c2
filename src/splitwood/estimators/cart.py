"""CART (Breiman, Friedman, Olshen and Stone, 1984)."""

from typing import Any

from splitwood.estimators.base import Classifier, Regressor
from splitwood.estimators.tree import TreeEstimator

_REFERENCE = """

    Takes a table as it is: numbers, text, categories, dates and gaps. The parameters that scikit-learn's
    trees have mean the same here. docs/cart.md describes them all.

    Parameters
    ----------
    prune : "auto", "cost_complexity", "reduced_error", "error_based" or None
        "auto" picks the size and the leaves' shrinkage by cross-validation, unless `max_depth`,
        `max_leaf_nodes` or `ccp_alpha` is set. "cost_complexity" does so within the first two as well.
        None leaves the greedy tree as grown.
    cv : int, splitter or None
        The folds for that. By default 10, or 5 above 20,000 rows.
    missing : "learn" or "surrogate"
        Each split learns where its gaps go, or sends them by the other columns that mimic it best.
    category_penalty : "auto" or float
        The charge per level that stops a many-valued column from winning by chance. 0 turns it off.
    max_bins : int or None
        Try only the thresholds between at most this many bins of each column. None tries them all.
    categorical_features : names, positions or None
        Columns to take as categories although they hold numbers.
    missing_values : dict by column, list, value or None
        Codes that mean missing, such as {"income": [-9]}. A list or a value is for every column.
    monotonic_cst : list, dict by column name, or None
        1 if the prediction must not fall as the column rises, -1 if it must not rise.
    n_jobs : int or None
        Threads; by default every core that this process may use. It never changes the model.

    Attributes
    ----------
    tree_ : the nodes' arrays, in level order
    ccp_alpha_, shrinkage_ : the pruning and shrinkage that were applied
    feature_importances_ : each column's share of the total drop in impurity
    """


class DecisionTreeClassifier(Classifier, TreeEstimator):
    __doc__ = 'A CART tree that predicts classes, by "gini" or "entropy".' + _REFERENCE
    _method = "cart"

    def __init__(
        self,
        *,
        criterion: str = "auto",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float | None = None,
        monotonic_cst: Any = None,
        prune: str | None = "auto",
        cv: Any = None,
        missing: str = "learn",
        category_penalty: float | str = "auto",
        max_bins: int | None = None,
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


class DecisionTreeRegressor(Regressor, TreeEstimator):
    __doc__ = (
        'A CART tree that predicts numbers, by "squared_error", "absolute_error" or "poisson".' + _REFERENCE
    )
    _method = "cart"

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float | None = None,
        monotonic_cst: Any = None,
        prune: str | None = "auto",
        cv: Any = None,
        missing: str = "learn",
        category_penalty: float | str = "auto",
        max_bins: int | None = None,
        weight_type: str = "sampling",
        categorical_features: Any = None,
        missing_values: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self._store(locals())
