"""ID3 (Quinlan, 1986). docs/methods.md describes it."""

from dataclasses import dataclass, replace
from typing import Any

from splitwood import _core
from splitwood.criteria import find_criterion
from splitwood.data.training_set import TrainingSet
from splitwood.learn.growth.params import TreeParams
from splitwood.learn.settings import choice, only_for
from splitwood.learn.tree.base import SizeLimits, TreeLearner


@dataclass(frozen=True, kw_only=True, eq=False)
class ID3(SizeLimits, TreeLearner):
    """ID3: a branch for each category, and one more for missing values. It is unpruned by default."""

    criterion: str = choice(classification=("entropy", "gini"), regression=("variance", "std"))
    class_weight: Any = only_for("classification")
    prune: str | None = None

    def keeps_sparse(self, is_nearly_dense: bool = False) -> bool:
        # The zeros are swept as one sum, which a criterion that has no histograms can't take.
        return not is_nearly_dense and find_criterion(self.criterion).uses_histograms

    def tree_params(self, data: TrainingSet) -> TreeParams:
        return replace(
            super().tree_params(data),
            criterion=find_criterion(self.criterion).name,
            missing=_core.MissingRule.own_branch,
            branch_per_category=True,
            stops=True,
        )
