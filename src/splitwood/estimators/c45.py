"""C4.5, release 8. docs/methods.md describes it."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from splitwood.data.training_set import TrainingSet
from splitwood.estimators.base import ClassProbabilities
from splitwood.estimators.single_tree import DEFAULT_CONFIDENCE, TreeEstimator
from splitwood.estimators.tasks import ClassifierMixin
from splitwood.learn.parameters import Option, whole
from splitwood.learn.pruning.bottom_up import prune_and_raise, prune_by_errors
from splitwood.learn.pruning.sizing import Sizing
from splitwood.learn.tree.c45 import C45Recipe, resolution
from splitwood.model.tree import Tree
from splitwood.wording import quoted


class C45Classifier(ClassifierMixin, ClassProbabilities, TreeEstimator):
    """A tree with a branch per level, chosen by gain ratio and pruned by estimated errors, as Weka's J48.

    A row with a gap is shared among a split's branches, in training and in prediction.

    Parameters
    ----------
    confidence : float
        Of the error estimates. Lower prunes more.
    min_samples_leaf : int
        The cases that at least two of a split's branches must hold.
    subtree_raising : bool
        Whether pruning may put a node's largest branch in its place.
    """

    _method = "c45"
    _allowed: ClassVar[dict[str, tuple[Option, ...]]] = {"min_samples_leaf": (whole(1),)}
    _takes_several_targets = False
    _counts_cases = True

    confidence: float
    min_samples_leaf: int
    subtree_raising: bool

    def __init__(
        self,
        *,
        confidence: float = DEFAULT_CONFIDENCE,
        min_samples_leaf: int = 2,
        subtree_raising: bool = True,
        max_depth: int | None = None,
        class_weight: Any = None,
        prune: str | None = "auto",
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

    def _adapted(self, data: TrainingSet) -> TrainingSet:
        data = super()._adapted(data)
        if data.weights is None and any(np.isnan(column).any() for column in data.columns):
            return replace(data, weights=np.ones(len(data.targets)))  # for shared rows to take fractions of
        return data

    def _recipe(self, data: TrainingSet) -> C45Recipe:
        limits = self._size_limits(len(data.targets))
        limits["min_leaf_rows"] = 1  # its minimum is a weight, which `min_cases` holds
        columns = zip(data.columns, data.schema.columns, strict=True)
        resolutions = tuple(
            0.0 if column.has_categories else resolution(values[data.rows]) for values, column in columns
        )
        return C45Recipe(
            resolutions=resolutions, min_cases=min(self.min_samples_leaf, len(data.targets)), **limits
        )

    def _grow_and_prune(self, data: TrainingSet, *arguments: Any) -> tuple[Tree, Sizing]:
        try:
            return super()._grow_and_prune(data, *arguments)
        except OverflowError:
            columns = zip(data.columns, data.schema.columns, strict=True)
            _, name = max(
                (np.isnan(values).sum() * max(len(column.categories), 2), column.name)
                for values, column in columns
            )
            raise ValueError(
                f"C4.5 copies a row with a gap into every branch, which here would take several gigabytes. "
                f"{quoted(name)} has the most levels and gaps. Fill its gaps, drop it, or lower max_depth."
            ) from None

    def _criterion_name(self, recipe: Any) -> str:
        return "gain_ratio"

    def _automatic_pruning(self) -> str:
        return "error_based"

    def _prune_by_errors(self, tree: Tree, data: TrainingSet) -> Tree:
        if self.subtree_raising:
            return prune_and_raise(tree, self.confidence, data)
        return prune_by_errors(tree, self.confidence, data.effective_rows)
