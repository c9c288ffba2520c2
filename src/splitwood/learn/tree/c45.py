"""C4.5, release 8 (Quinlan, 1993 and 1996). docs/methods.md describes it."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from splitwood.data.sparse import stored_values, values_among
from splitwood.data.training_set import TrainingSet
from splitwood.learn.constraints import Allowed, whole
from splitwood.learn.growth.params import TreeParams
from splitwood.learn.pruning.bottom_up import prune_and_raise, prune_by_errors
from splitwood.learn.pruning.cross_validation import PruningChoice
from splitwood.learn.settings import only_for
from splitwood.learn.tree.base import DEFAULT_CONFIDENCE, TreeLearner
from splitwood.learn.tree.c45_splits import C45Params, resolution
from splitwood.model.tree import Tree
from splitwood.wording import quoted


@dataclass(frozen=True, kw_only=True, eq=False)
class C45(TreeLearner):
    """C4.5: a branch for each category, chosen by gain ratio and pruned by estimated errors."""

    allowed: ClassVar[Allowed] = {"min_samples_leaf": (whole(1),)}
    several_targets = ()
    counts_cases = True

    confidence: float = DEFAULT_CONFIDENCE
    min_samples_leaf: int = 2
    subtree_raising: bool = True
    class_weight: Any = only_for("classification")

    def tree_params(self, data: TrainingSet) -> C45Params:
        limits = self.size_limits(len(data.targets))
        limits["min_leaf_rows"] = 1  # C4.5's minimum is a weight, which `min_cases` holds
        columns = zip(data.columns, data.schema.columns, strict=True)
        resolutions = tuple(
            0.0 if column.has_categories else resolution(values_among(values, data.rows))
            for values, column in columns
        )
        counts = [len(one.categories) if one.kind == "category" else -1 for one in data.schema.columns]
        return C45Params(
            resolutions=resolutions,
            category_counts=np.array(counts),
            min_cases=min(self.min_samples_leaf, len(data.targets)),
            **limits,
        )

    def keeps_sparse(self, is_nearly_dense: bool = False) -> bool:
        return not is_nearly_dense

    def rescale_weights(self, data: TrainingSet) -> TrainingSet:
        data = super().rescale_weights(data)
        if data.weights is None and any(np.isnan(stored_values(column)).any() for column in data.columns):
            # A row that is shared among branches leaves a fraction of its weight in each.
            return replace(data, weights=np.ones(len(data.targets)))
        return data

    def criterion_name(self, params: TreeParams) -> str:
        return "gain_ratio"

    def _grow_and_prune(self, data: TrainingSet, params: TreeParams) -> tuple[Tree, PruningChoice]:
        try:
            return super()._grow_and_prune(data, params)
        except OverflowError:
            columns = zip(data.columns, data.schema.columns, strict=True)
            _, name = max(
                (np.isnan(stored_values(values)).sum() * max(len(column.categories), 2), column.name)
                for values, column in columns
            )
            raise ValueError(
                "C4.5 copies a row with a missing value into every branch, which here would take several "
                f"gigabytes. {quoted(name)} has the most categories and missing values. Fill those in, drop "
                "the column, or lower max_depth."
            ) from None

    def _automatic_pruning(self) -> str:
        return "error_based"

    def _prune_by_errors(self, tree: Tree, data: TrainingSet) -> Tree:
        if self.subtree_raising:
            return prune_and_raise(tree, self.confidence, data)
        return prune_by_errors(tree, self.confidence, data.effective_rows)
