"""C4.5, release 8. docs/methods.md describes it."""

from typing import Any

from splitwood.estimators.base import Classifier
from splitwood.estimators.tree import TreeEstimator
from splitwood.learn.tree.base import DEFAULT_CONFIDENCE


class C45Classifier(Classifier, TreeEstimator):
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
