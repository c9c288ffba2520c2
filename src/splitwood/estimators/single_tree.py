"""What every single-tree estimator shares: growing and pruning."""

from dataclasses import replace
from typing import Any, Self

from sklearn.utils import Bunch

from splitwood.data.folds import hold_out, make_folds
from splitwood.data.rare_categories import pooled
from splitwood.data.training_set import TrainingSet
from splitwood.distributed.partitions import is_partitioned
from splitwood.estimators.base import Estimator
from splitwood.learn.ensemble.bagging import TreeMaker
from splitwood.learn.growth import monotonic
from splitwood.learn.growth.grower import grow
from splitwood.learn.growth.recipe import Recipe
from splitwood.learn.parameters import check_pruning, is_whole
from splitwood.learn.pruning.bottom_up import prune_by_errors, prune_on_held_out
from splitwood.learn.pruning.cost_complexity import prune_at, pruning_path
from splitwood.learn.pruning.heavy_tails import compressed, with_larger_leaves, with_real_means
from splitwood.learn.pruning.rare_classes import marked_nodes
from splitwood.learn.pruning.shrinkage import shrink
from splitwood.learn.pruning.sizing import Sizing, grow_sized
from splitwood.model.tree import Tree

DEFAULT_CONFIDENCE = 0.25


class TreeEstimator(Estimator):
    """A method supplies its name, its recipe, and what "auto" pruning means for it."""

    max_depth: int | None
    ccp_alpha: float | None
    prune: str | None
    cv: Any
    _min_category_rows = 1  # a stack raises it, since its trees mustn't test a rare category either

    def _recipe(self, data: TrainingSet) -> Recipe:
        raise NotImplementedError

    def _automatic_pruning(self) -> str | None:
        return None

    def _pruning(self) -> str | None:
        if self.prune != "auto":
            return self.prune
        return self._automatic_pruning() if self.ccp_alpha is None else None

    def _needs_copies(self) -> bool:
        return self._holds_rows_out()

    def _holds_rows_out(self) -> bool:
        return self._pruning() == "reduced_error" or (
            self._pruning() == "cost_complexity" and self.ccp_alpha is None
        )

    def _edges_only(self) -> int | None:
        return None

    def _criterion_name(self, recipe: Recipe) -> str:
        return recipe.criterion

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the tree. Rows that share one of `groups` stay together when some are held out."""
        if is_partitioned(X):
            return self._fit_in_parts(X, y, sample_weight, groups)
        data, targets = self._read(X, y, sample_weight, groups)
        data = pooled(data, self._min_category_rows) if self._min_category_rows > 1 else data
        recipe = self._recipe(data)
        tree, sizing = self._grow_and_prune(data, recipe)
        model = self._make_model(
            tree.in_units_of(data.weight_unit), self._criterion_name(recipe), data, targets
        )
        self._keep(replace(model, sizing_curve=sizing.curve))
        self.ccp_alpha_, self.shrinkage_ = sizing.alpha, sizing.shrinkage
        self.max_features_ = recipe.max_features or len(data.columns)
        return self

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """`ccp_alphas`, at each of which the unpruned tree loses splits, and its `impurities` there."""
        data, _ = self._read(X, y, sample_weight)
        alphas, impurities = pruning_path(self._grow_unpruned(data))
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def _grow_unpruned(self, data: TrainingSet) -> Tree:
        return grow(data, self._recipe(data))

    def _grow_and_prune(self, data: TrainingSet, recipe: Recipe) -> tuple[Tree, Sizing]:
        method = self._pruning()
        check_pruning(method, data.classes > 0, data.targets.shape[1])
        if method == "cost_complexity" and self.ccp_alpha is None:
            return self._grow_validated(data, recipe)

        train, test = hold_out(data, self.cv, recipe.seed) if method == "reduced_error" else (None, None)
        tree = grow(data, recipe, train)
        tree = prune_at(tree, self.ccp_alpha) if self.ccp_alpha else tree
        if test is not None:
            tree = prune_on_held_out(tree, data, test, recipe.criterion == "absolute_error")
        elif method == "error_based":
            tree = self._prune_by_errors(tree, data)
        tree = monotonic.enforced(tree, data.schema, recipe.monotonic_cst, recipe.in_forest)
        return tree, Sizing(float(self.ccp_alpha or 0), 0.0)

    def _grow_validated(self, data: TrainingSet, recipe: Recipe) -> tuple[Tree, Sizing]:
        """Sized and shrunk by cross-validation."""
        worth = data.effective_rows / data.row_count
        if (transformed := compressed(data, recipe)) is not None:
            tree, sizing = self._grow_sized(transformed, with_larger_leaves(recipe, data))
            tree = with_real_means(tree, data, sizing.shrinkage, worth)
        else:
            tree, sizing = self._grow_sized(data, recipe)
            trusted = marked_nodes(tree, data) if data.classes and data.targets.shape[1] == 1 else None
            tree = shrink(tree, sizing.shrinkage, worth, trusted)
        if recipe.monotonic_cst:
            tree = monotonic.without_idle_splits(monotonic.enforced(tree, data.schema, recipe.monotonic_cst))
        return tree, sizing

    def _grow_sized(self, data: TrainingSet, recipe: Recipe) -> tuple[Tree, Sizing]:
        return grow_sized(data, recipe, make_folds(data, self.cv, recipe.seed))

    def _prune_by_errors(self, tree: Tree, data: TrainingSet) -> Tree:
        return prune_by_errors(tree, DEFAULT_CONFIDENCE, data.effective_rows)

    def _tree_maker(self, recipe: Recipe) -> TreeMaker:
        """For an ensemble of this estimator's trees."""

        def make_tree(sample: TrainingSet, seed: int) -> Tree:
            sample = self._adapted(sample)
            return self._grow_and_prune(sample, replace(recipe, seed=seed))[0].in_units_of(sample.weight_unit)

        return make_tree

    def _size_limits(self, rows: int) -> dict[str, Any]:
        """The recipe's fields for whichever of scikit-learn's limits this estimator has."""
        given = self.get_params(deep=False)
        leaves = given.get("max_leaf_nodes")
        split, leaf = given.get("min_samples_split") or 2, given.get("min_samples_leaf") or 1
        return {
            "seed": self._seed(),
            "max_depth": self.max_depth,
            "max_leaves": None if leaves is None else min(int(leaves), rows + 1),
            "min_split_rows": int(split) if is_whole(split) else float(split),
            "min_leaf_rows": int(leaf) if is_whole(leaf) else float(leaf),
            "min_leaf_weight_share": float(given.get("min_weight_fraction_leaf", 0)),
            "min_impurity_decrease": float(given.get("min_impurity_decrease", 0)),
        }

    def _repr_mimebundle_(self, **options: Any) -> Any:
        """A notebook draws the tree, once there is one."""
        if "model_" not in self.__dict__:
            return super()._repr_mimebundle_(**options)
        return self.model_._repr_mimebundle_() | {"text/plain": repr(self)}

    @property
    def tree_(self) -> Tree:
        return self._fitted_model().tree_

    def get_n_leaves(self) -> int:
        return self._fitted_model().get_n_leaves()

    def get_depth(self) -> int:
        return self._fitted_model().get_depth()
