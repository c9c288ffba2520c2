"""What every single-tree method shares: growing one tree, and pruning it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from splitwood.arrays import Floats, is_whole
from splitwood.criteria import find_criterion
from splitwood.data.dataset import Dataset
from splitwood.data.folds import hold_out, make_folds
from splitwood.data.rare_categories import pooled
from splitwood.data.training_set import TrainingSet
from splitwood.learn.constraints import check_pruning
from splitwood.learn.growth import monotonic
from splitwood.learn.growth.grower import grow
from splitwood.learn.growth.params import TreeParams
from splitwood.learn.learner import Learner, Trained
from splitwood.learn.pruning.bottom_up import prune_by_errors, prune_on_held_out
from splitwood.learn.pruning.cost_complexity import prune_at, pruning_path
from splitwood.learn.pruning.cross_validation import PruningChoice, grow_and_prune_cv
from splitwood.learn.pruning.heavy_tails import log_transform_tails, with_larger_leaves, with_real_means
from splitwood.learn.pruning.rare_classes import pure_rare_class_nodes
from splitwood.learn.pruning.shrinkage import shrink
from splitwood.learn.settings import internal
from splitwood.model.tree import Tree

DEFAULT_CONFIDENCE = 0.25

# Grows one tree of an ensemble, given its sample and a seed.
TreeMaker = Callable[[TrainingSet, int], Tree]


@dataclass(frozen=True, kw_only=True, eq=False)
class SizeLimits:
    """scikit-learn's limits on a tree's size, which CART, ID3 and the forests all have."""

    max_depth: int | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int | float = 1
    min_weight_fraction_leaf: float = 0.0
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0


@dataclass(frozen=True, kw_only=True, eq=False)
class TreeLearner(Learner):
    """The base of the single-tree methods. Each writes `tree_params`, and may define prune="auto"."""

    max_depth: int | None = None
    prune: str | None = "auto"
    ccp_alpha: float | None = None
    cv: Any = None
    # A stack raises this, since none of its trees may test a rare category.
    min_category_rows: int = internal(1)

    def tree_params(self, data: TrainingSet) -> TreeParams:
        """Return what the grower needs to know. A method adds its own fields to these limits and seed."""
        return TreeParams("gini" if data.classes else "squared_error", **self.size_limits(data.global_rows))

    def fit_model(self, dataset: Dataset) -> Trained:
        data = self.prepare(self.with_derived_columns(dataset))
        data = pooled(data, self.min_category_rows) if self.min_category_rows > 1 else data
        params = self.tree_params(data)
        tree, choice = self._grow_and_prune(data, params)
        tree = tree.in_units_of(data.weight_unit)
        model = self.make_model(tree, self.criterion_name(params), data, dataset.targets)
        details = {
            "ccp_alpha": choice.alpha,
            "shrinkage": choice.shrinkage,
            "max_features": params.max_features or len(data.columns),
        }
        return Trained(model if choice.curve is None else replace(model, sizing_curve=choice.curve), details)

    def pruning_path(self, dataset: Dataset) -> tuple[Floats, Floats]:
        """Return the alphas at which the unpruned tree loses splits, and its impurity at each."""
        return pruning_path(self._grow_unpruned(self.prepare(self.with_derived_columns(dataset))))

    def grow_tree(self, dataset: Dataset) -> Tree:
        """Return just the tree of a fit, on the dataset's own columns and in its own codes."""
        data = self.prepare(dataset)
        return self._grow_and_prune(data, self.tree_params(data))[0].in_units_of(data.weight_unit)

    def tree_maker(self, params: TreeParams) -> TreeMaker:
        """Return the function with which an ensemble grows this learner's trees."""

        def make_tree(sample: TrainingSet, seed: int) -> Tree:
            sample = self.rescale_weights(sample)
            return self._grow_and_prune(sample, replace(params, seed=seed))[0].in_units_of(sample.weight_unit)

        return make_tree

    def criterion_name(self, params: TreeParams) -> str:
        """Return the name that the model gives for what chose its splits."""
        return params.criterion

    def bins_needed(self) -> int | None:
        """Return `max_bins` if the bins are all that the tree needs of a table, and else None."""
        return None

    def needs_duplicates(self) -> bool:
        return self._holds_rows_out() or self.intervals

    def _automatic_pruning(self) -> str | None:
        """Return the pruning method that prune="auto" stands for."""
        return None

    def _pruning(self) -> str | None:
        if self.prune != "auto":
            return self.prune
        return self._automatic_pruning() if self.ccp_alpha is None else None

    def _holds_rows_out(self) -> bool:
        method = self._pruning()
        return method == "reduced_error" or (method == "cost_complexity" and self.ccp_alpha is None)

    def _grow_unpruned(self, data: TrainingSet) -> Tree:
        return grow(data, self.tree_params(data))

    def _grow_and_prune(self, data: TrainingSet, params: TreeParams) -> tuple[Tree, PruningChoice]:
        method = self._pruning()
        check_pruning(method, data.classes > 0, data.targets.shape[1])
        if method == "cost_complexity" and self.ccp_alpha is None:
            return self._grow_validated(data, params)

        train, test = hold_out(data, self.cv, params.seed) if method == "reduced_error" else (None, None)
        tree = grow(data, params, train)
        tree = prune_at(tree, self.ccp_alpha) if self.ccp_alpha else tree
        if test is not None:
            tree = prune_on_held_out(tree, data, test, find_criterion(params.criterion).predicts_median)
        elif method == "error_based":
            tree = self._prune_by_errors(tree, data)
        tree = monotonic.enforced(tree, data.schema, params.monotonic_cst, params.in_forest)
        return tree, PruningChoice(float(self.ccp_alpha or 0), 0.0)

    def _grow_validated(self, data: TrainingSet, params: TreeParams) -> tuple[Tree, PruningChoice]:
        """Grow a tree whose size and shrinkage are chosen by cross-validation."""
        effective_share = data.effective_rows / data.row_count
        if (transformed := log_transform_tails(data, params)) is not None:
            tree, choice = self._grow_and_prune_cv(transformed, with_larger_leaves(params, data))
            tree = with_real_means(tree, data, choice.shrinkage, effective_share)
        else:
            tree, choice = self._grow_and_prune_cv(data, params)
            trusted = (
                pure_rare_class_nodes(tree, data) if data.classes and data.targets.shape[1] == 1 else None
            )
            tree = shrink(tree, choice.shrinkage, effective_share, trusted)
        if params.monotonic_cst:
            tree = monotonic.without_redundant_splits(
                monotonic.enforced(tree, data.schema, params.monotonic_cst)
            )
        return tree, choice

    def _grow_and_prune_cv(self, data: TrainingSet, params: TreeParams) -> tuple[Tree, PruningChoice]:
        return grow_and_prune_cv(data, params, make_folds(data, self.cv, params.seed))

    def _prune_by_errors(self, tree: Tree, data: TrainingSet) -> Tree:
        return prune_by_errors(tree, DEFAULT_CONFIDENCE, data.effective_rows)

    def size_limits(self, rows: int) -> dict[str, Any]:
        """Return the fields of TreeParams for the seed, and for whichever size limits this method has."""
        leaves = self.setting("max_leaf_nodes")
        split, leaf = self.setting("min_samples_split") or 2, self.setting("min_samples_leaf") or 1
        return {
            "seed": self.draw_seed(),
            "max_depth": self.max_depth,
            "max_leaves": None if leaves is None else min(int(leaves), rows + 1),
            "min_split_rows": int(split) if is_whole(split) else float(split),
            "min_leaf_rows": int(leaf) if is_whole(leaf) else float(leaf),
            "min_leaf_weight_share": float(self.setting("min_weight_fraction_leaf") or 0),
            "min_impurity_decrease": float(self.setting("min_impurity_decrease") or 0),
        }
