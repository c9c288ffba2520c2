"""CART (Breiman, Friedman, Olshen and Stone, 1984)."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Bunch, check_random_state

from splitwood.estimators.base import ClassProbabilities, TreeEstimator
from splitwood.estimators.folds import make_folds
from splitwood.estimators.parameters import (
    ALLOWED,
    check_parameters,
    count_features,
    is_whole,
    read_directions,
    word,
)
from splitwood.growth import monotonic
from splitwood.growth.grower import grow
from splitwood.growth.recipe import Recipe
from splitwood.growth.training import TrainingSet
from splitwood.model.fitted import Target
from splitwood.pruning.cost_complexity import prune_at, pruning_path
from splitwood.pruning.sizing import Sizing, grow_sized

# The best split of L levels of noise gains about 2/pi x L chance gains in training and loses as much on
# new rows, so the fair charge is near 4/pi. Any charge above 1 rules out a column of unique values.
AUTO_CATEGORY_PENALTY = 1.25

_REFERENCE = """

    Takes a table as it is: numbers, text, categories, dates and gaps. The parameters that scikit-learn's
    trees have mean the same here. docs/cart.md describes them all.

    Parameters
    ----------
    prune : "auto", "cost_complexity" or None
        "auto" picks the size and the leaves' shrinkage by cross-validation, unless `max_depth`,
        `max_leaf_nodes` or `ccp_alpha` is set. "cost_complexity" does so within the first two as well.
        None leaves the greedy tree as grown.
    cv : int, splitter or None
        The folds for that. By default 10, or 5 above 20,000 rows.
    category_penalty : "auto" or float
        The charge per level that stops a many-valued column from winning by chance. 0 turns it off.
    categorical_features : names, positions or None
        Columns to take as categories although they hold numbers.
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


class _Cart(TreeEstimator):
    _criteria: ClassVar[dict[str, str]]  # each accepted name, and the core's for it

    criterion: str
    splitter: str
    max_depth: int | None
    min_samples_split: int | float
    min_samples_leaf: int | float
    min_weight_fraction_leaf: float
    max_features: int | float | str | None
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    ccp_alpha: float | None
    monotonic_cst: Any
    prune: str | None
    cv: Any
    category_penalty: float | str
    random_state: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the tree. Rows that share one of `groups` stay together in the folds that size it."""
        data, targets, recipe = self._prepare(X, y, sample_weight)
        if self._is_sized_by_validation():
            tree, sizing = grow_sized(data, recipe, make_folds(data, self.cv, groups, recipe.seed))
        else:
            sizing = Sizing(float(self.ccp_alpha or 0), 0.0)
            tree = prune_at(grow(data, recipe), sizing.alpha) if sizing.alpha else grow(data, recipe)
            tree = monotonic.enforced(tree, recipe.directions)
        self.ccp_alpha_, self.shrinkage_ = sizing.alpha, sizing.shrinkage
        self.max_features_ = recipe.max_features
        return self._keep("cart", recipe.criterion, data, targets, tree)

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """`ccp_alphas`, at each of which the unpruned tree loses splits, and its `impurities` there."""
        data, _, recipe = self._prepare(X, y, sample_weight)
        alphas, impurities = pruning_path(grow(data, recipe))
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def _is_sized_by_validation(self) -> bool:
        if self.prune is None or self.ccp_alpha is not None:
            return False
        return self.prune == "cost_complexity" or (self.max_depth is None and self.max_leaf_nodes is None)

    def _check_parameters(self) -> None:
        check_parameters(self.get_params(deep=False), ALLOWED | {"criterion": (word(*self._criteria),)})

    def _prepare(self, X: Any, y: Any, sample_weight: Any) -> tuple[TrainingSet, tuple[Target, ...], Recipe]:
        self._check_parameters()
        data, targets = self._read(X, y, sample_weight)
        directions = read_directions(self.monotonic_cst, data.schema)
        if directions and (len(targets) > 1 or data.classes > 2):
            raise ValueError("monotonic_cst needs a single target that is a number or has two classes.")
        if self.criterion == "poisson":
            counts = data.targets[data.rows]
            if (counts < 0).any() or not counts.any(axis=0).all():
                raise ValueError(
                    "criterion='poisson' needs a target that is never negative and not all zero."
                )
        penalty = AUTO_CATEGORY_PENALTY if self.category_penalty == "auto" else float(self.category_penalty)
        recipe = Recipe(
            criterion=self._criteria[self.criterion],
            category_penalty=penalty,
            directions=directions,
            random_cuts=self.splitter == "random",
            max_features=count_features(self.max_features, len(data.columns)),
            seed=int(check_random_state(self.random_state).randint(np.iinfo(np.int32).max)),
            max_depth=self.max_depth,
            max_leaves=None
            if self.max_leaf_nodes is None
            else min(int(self.max_leaf_nodes), len(data.targets) + 1),
            min_split_rows=_rows_or_share(self.min_samples_split),
            min_leaf_rows=_rows_or_share(self.min_samples_leaf),
            min_leaf_weight_share=float(self.min_weight_fraction_leaf),
            min_impurity_decrease=float(self.min_impurity_decrease),
        )
        return data, targets, recipe


def _rows_or_share(limit: int | float) -> int | float:
    return int(limit) if is_whole(limit) else float(limit)


class DecisionTreeClassifier(ClassifierMixin, ClassProbabilities, _Cart):
    __doc__ = 'A CART tree that predicts classes, by "gini" or "entropy".' + _REFERENCE
    _criteria: ClassVar[dict[str, str]] = {"gini": "gini", "entropy": "entropy", "log_loss": "entropy"}

    def __init__(
        self,
        *,
        criterion: str = "gini",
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
        category_penalty: float | str = "auto",
        categorical_features: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self._store(locals())


class DecisionTreeRegressor(RegressorMixin, _Cart):
    __doc__ = (
        'A CART tree that predicts numbers, by "squared_error", "absolute_error" or "poisson".' + _REFERENCE
    )
    _criteria: ClassVar[dict[str, str]] = {
        name: name for name in ("squared_error", "absolute_error", "poisson")
    }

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
        category_penalty: float | str = "auto",
        categorical_features: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self._store(locals())
