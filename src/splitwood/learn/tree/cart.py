"""CART (Breiman, Friedman, Olshen and Stone, 1984). docs/cart.md describes it."""

from dataclasses import dataclass, replace
from typing import Any

from splitwood import _core
from splitwood.criteria import cart_criteria, find_criterion
from splitwood.data.bins import BYTE_BINS
from splitwood.data.dataset import Dataset
from splitwood.data.sparse import SparseColumn
from splitwood.data.training_set import TrainingSet
from splitwood.learn.growth.params import TreeParams, can_use_histograms
from splitwood.learn.pruning.cross_validation import PruningChoice
from splitwood.learn.pruning.rare_classes import RARE, with_rare_classes
from splitwood.learn.requirements import TREE_BYTES_PER_ROW, NeedsWholeTable, Requirements
from splitwood.learn.setting_values import count_features, read_category_penalty, read_monotonic_cst
from splitwood.learn.settings import choice, only_for
from splitwood.learn.tree.base import SizeLimits, TreeLearner
from splitwood.learn.tree.readable import grow_readable
from splitwood.model.tree import Tree


@dataclass(frozen=True, kw_only=True, eq=False)
class Cart(SizeLimits, TreeLearner):
    """CART: two-way splits by the largest drop in impurity, sized by cross-validation."""

    criterion: str = choice(
        classification=("auto", *cart_criteria("classification"), "log_loss"),
        regression=cart_criteria("regression"),
    )
    size: str = "best"
    splitter: str = "best"
    max_features: int | float | str | None = None
    class_weight: Any = only_for("classification")
    monotonic_cst: Any = None
    missing: str = "learn"
    category_penalty: float | str = "auto"
    max_bins: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.size == "readable" and not self._is_validated():
            name = "prune" if self.ccp_alpha is None else "ccp_alpha"
            raise ValueError(
                f"size='readable' is cross-validated, so it can't take {name}={self.setting(name)!r}. "
                "Leave one of them out."
            )

    def tree_params(self, data: TrainingSet) -> TreeParams:
        monotonic_cst, criterion = read_monotonic_cst(self.monotonic_cst, data), self._impurity(data)
        if monotonic_cst and (data.targets.shape[1] > 1 or data.classes > 2):
            raise ValueError("monotonic_cst needs a single target that is a number or has two classes.")
        if monotonic_cst and self.missing == "surrogate":
            raise ValueError(
                "monotonic_cst can't hold with missing='surrogate': a surrogate may run either way."
            )
        if find_criterion(criterion).needs_counts:
            counts = data.targets[data.rows]
            if (counts < 0).any() or not data.comm.max(counts.any(axis=0)).all():
                raise ValueError(
                    f"criterion={criterion!r} needs a target that is never negative and not all zero."
                )
        is_sparse = any(isinstance(values, SparseColumn) for values in data.columns)
        return replace(
            super().tree_params(data),
            criterion=criterion,
            missing=_core.MissingRule[self.missing],
            category_penalty=read_category_penalty(self.category_penalty, self.size == "readable"),
            monotonic_cst=monotonic_cst,
            random_cuts=self.splitter == "random",
            max_features=count_features(self.max_features, len(data.usable)),
            max_bins=self.max_bins or (BYTE_BINS if is_sparse else None),
            exact_thresholds=_core.ExactThresholds.never if self.max_bins else _core.ExactThresholds.always,
        )

    def prepare(self, dataset: Dataset) -> TrainingSet:
        data = super().prepare(dataset)
        return replace(data, round_edges=True) if self._has_round_edges() else data

    def _has_round_edges(self) -> bool:
        """Return whether thresholds must be round from the start, since only the bins' edges can be any."""
        return self.size == "readable" and self.max_bins is not None

    def keeps_sparse(self, is_nearly_dense: bool = False) -> bool:
        # Histograms skip the zeros, but sorted columns are quicker where there are few.
        return (self.max_bins is not None or not is_nearly_dense) and self._can_use_histograms()

    def bins_needed(self) -> int | None:
        return self.max_bins if self._can_use_histograms() else None

    def _can_use_histograms(self) -> bool:
        criterion = "gini" if self.criterion == "auto" else self.criterion
        return can_use_histograms(criterion, _core.MissingRule[self.missing])

    def _requirements(self) -> Requirements:
        if self.max_bins is None:
            raise NeedsWholeTable("A tree that tries every threshold", f"Set max_bins={BYTE_BINS}")
        obstacles = {
            "missing": self.missing != "learn",
            "criterion": not self._can_use_histograms(),
            "prune": self.prune == "reduced_error",
        }
        for name, is_obstacle in obstacles.items():
            if is_obstacle:
                raise NeedsWholeTable(f"{name}={self.setting(name)!r}", "Leave it at its default")
        return Requirements(
            self.max_bins,
            TREE_BYTES_PER_ROW,
            finds_duplicates=self.needs_duplicates(),
            round_edges=self._has_round_edges(),
        )

    def _automatic_pruning(self) -> str | None:
        is_unlimited = self.max_depth is None and self.max_leaf_nodes is None
        return "cost_complexity" if is_unlimited or self.size == "readable" else None

    def _is_validated(self) -> bool:
        return self._pruning() == "cost_complexity" and self.ccp_alpha is None

    def _impurity(self, data: TrainingSet) -> str:
        if self.criterion != "auto":
            return find_criterion(self.criterion).name
        if not self._is_validated() or data.classes != 2:
            return "gini"
        # Gini peels off a few rows of a rare class, where entropy finds the broad segments that hold up.
        share = data.class_shares[1]
        return "entropy" if min(share, 1 - share) < RARE else "gini"

    def _grow_and_prune_cv(self, data: TrainingSet, params: TreeParams) -> tuple[Tree, PruningChoice]:
        if self.size == "readable":
            return grow_readable(data, params, self.cv, self.min_samples_leaf != 1)
        tree, choice = super()._grow_and_prune_cv(data, params)
        is_default = self.criterion == "auto" and self._automatic_pruning() is not None
        if is_default and data.classes > 2 and data.targets.shape[1] == 1:
            tree = with_rare_classes(tree, data, params, choice.alpha)
        return tree, choice
