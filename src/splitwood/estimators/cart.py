"""CART (Breiman, Friedman, Olshen and Stone, 1984)."""

from typing import Any, ClassVar

from splitwood import _core
from splitwood.data.bins import BYTE_BINS
from splitwood.data.source import Source
from splitwood.data.sparse import SparseColumn
from splitwood.data.training_set import TrainingSet
from splitwood.estimators.base import ClassProbabilities
from splitwood.estimators.single_tree import TreeEstimator
from splitwood.estimators.tasks import ClassifierMixin, RegressorMixin
from splitwood.learn.growth.recipe import Recipe, can_use_histograms
from splitwood.learn.parameters import Option, count_features, read_monotonic_cst, word
from splitwood.learn.pruning.rare_classes import RARE, with_rare_classes
from splitwood.learn.pruning.sizing import Sizing
from splitwood.learn.requirements import NeedsWholeTable, Requirements
from splitwood.model.tree import Tree

# The best split of L levels of noise gains about 2/pi x L chance gains in training and loses as much on
# new rows, so the fair charge is near 4/pi. Any charge above 1 rules out a column of unique values.
AUTO_CATEGORY_PENALTY = 1.25
# Past this, an exact tree on sparse input is grown from tallies, which skip the zeros.
_MOST_CELLS_MADE_DENSE = 5_000_000
_BYTES_PER_ROW = 150  # while it grows from bins, besides those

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


class _Cart(TreeEstimator):
    _method = "cart"

    criterion: str
    splitter: str
    max_features: int | float | str | None
    max_leaf_nodes: int | None
    monotonic_cst: Any
    missing: str
    category_penalty: float | str
    max_bins: int | None

    def _keeps_sparse(self, source: Source) -> bool:
        is_worth_it = self.max_bins is not None or source.rows * source.width > _MOST_CELLS_MADE_DENSE
        return is_worth_it and can_use_histograms(self.criterion, _core.MissingRule[self.missing])

    def _edges_only(self) -> int | None:
        """`max_bins`, if the bins are all that it needs of a table."""
        return self.max_bins if can_use_histograms(self.criterion, _core.MissingRule[self.missing]) else None

    def _needs(self) -> Requirements:
        if self.max_bins is None:
            raise NeedsWholeTable("A tree that tries every threshold", f"Set max_bins={BYTE_BINS}")
        if self._edges_only() is None or self.prune == "reduced_error":
            name = (
                "criterion"
                if self.criterion == "absolute_error"
                else "missing"
                if self.missing != "learn"
                else "prune"
            )
            raise NeedsWholeTable(f"{name}={getattr(self, name)!r}", "Leave it at its default")
        return Requirements(self.max_bins, row_bytes=_BYTES_PER_ROW, finds_copies=self._needs_copies())

    def _automatic_pruning(self) -> str | None:
        return "cost_complexity" if self.max_depth is None and self.max_leaf_nodes is None else None

    def _impurity(self, data: TrainingSet) -> str:
        if self.criterion != "auto":
            return "entropy" if self.criterion == "log_loss" else self.criterion
        if self._pruning() != "cost_complexity" or self.ccp_alpha is not None or data.classes != 2:
            return "gini"
        # Gini peels off a few rows of a rare class, where entropy finds the broad segments that hold up.
        share = data.class_totals[1] / data.class_totals.sum()
        return "entropy" if min(share, 1 - share) < RARE else "gini"

    def _grow_sized(self, data: TrainingSet, recipe: Recipe) -> tuple[Tree, Sizing]:
        tree, sizing = super()._grow_sized(data, recipe)
        is_free = self.criterion == "auto" and self._automatic_pruning() is not None
        if is_free and data.classes > 2 and data.targets.shape[1] == 1:
            tree = with_rare_classes(tree, data, recipe, sizing.alpha)
        return tree, sizing

    def _recipe(self, data: TrainingSet) -> Recipe:
        monotonic_cst = read_monotonic_cst(self.monotonic_cst, data)
        if monotonic_cst and (data.targets.shape[1] > 1 or data.classes > 2):
            raise ValueError("monotonic_cst needs a single target that is a number or has two classes.")
        if monotonic_cst and self.missing == "surrogate":
            raise ValueError(
                "monotonic_cst can't hold with missing='surrogate': a surrogate may run either way."
            )
        if self.criterion == "poisson":
            counts = data.targets[data.rows]
            if (counts < 0).any() or not data.comm.max(counts.any(axis=0)).all():
                raise ValueError(
                    "criterion='poisson' needs a target that is never negative and not all zero."
                )
        is_sparse = any(isinstance(values, SparseColumn) for values in data.columns)
        return Recipe(
            self._impurity(data),
            _core.MissingRule[self.missing],
            category_penalty=AUTO_CATEGORY_PENALTY
            if self.category_penalty == "auto"
            else float(self.category_penalty),
            monotonic_cst=monotonic_cst,
            random_cuts=self.splitter == "random",
            max_features=count_features(self.max_features, len(data.usable)),
            max_bins=self.max_bins or (BYTE_BINS if is_sparse else None),
            refining=_core.Refining.never if self.max_bins else _core.Refining.always,
            **self._size_limits(data.length),
        )


class DecisionTreeClassifier(ClassifierMixin, ClassProbabilities, _Cart):
    __doc__ = 'A CART tree that predicts classes, by "gini" or "entropy".' + _REFERENCE
    _allowed: ClassVar[dict[str, tuple[Option, ...]]] = {
        "criterion": (word("auto", "gini", "entropy", "log_loss"),)
    }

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


class DecisionTreeRegressor(RegressorMixin, _Cart):
    __doc__ = (
        'A CART tree that predicts numbers, by "squared_error", "absolute_error" or "poisson".' + _REFERENCE
    )
    _allowed: ClassVar[dict[str, tuple[Option, ...]]] = {
        "criterion": (word("squared_error", "absolute_error", "poisson"),)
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
