"""ID3 (Quinlan, 1986). docs/methods.md describes it."""

from typing import Any, ClassVar

from splitwood import _core
from splitwood.data.training_set import TrainingSet
from splitwood.estimators.base import ClassProbabilities
from splitwood.estimators.single_tree import TreeEstimator
from splitwood.estimators.tasks import ClassifierMixin, RegressorMixin
from splitwood.learn.growth.recipe import Recipe
from splitwood.learn.parameters import Option, word


class _ID3(TreeEstimator):
    _method = "id3"
    criterion: str

    def _recipe(self, data: TrainingSet) -> Recipe:
        criterion = "squared_error" if self.criterion == "variance" else self.criterion
        limits = self._size_limits(len(data.targets))
        return Recipe(criterion, _core.MissingRule.own_branch, branch_per_category=True, stops=True, **limits)


class ID3Classifier(ClassifierMixin, ClassProbabilities, _ID3):
    """A tree with a branch per level, chosen by information gain. Unpruned unless asked.

    Numbers split at thresholds, and gaps get a branch of their own.
    """

    _allowed: ClassVar[dict[str, tuple[Option, ...]]] = {"criterion": (word("entropy", "gini"),)}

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


class ID3Regressor(RegressorMixin, _ID3):
    """A tree with a branch per level, chosen by the drop in "variance" or in "std". Unpruned unless asked.

    Numbers split at thresholds, and gaps get a branch of their own.
    """

    _allowed: ClassVar[dict[str, tuple[Option, ...]]] = {"criterion": (word("variance", "std"),)}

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
