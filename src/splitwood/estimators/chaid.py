"""CHAID and Exhaustive CHAID. docs/methods.md describes them."""

from typing import Any, ClassVar

from splitwood.data.training_set import TrainingSet
from splitwood.estimators.base import ClassProbabilities
from splitwood.estimators.single_tree import TreeEstimator
from splitwood.estimators.tasks import ClassifierMixin, RegressorMixin
from splitwood.learn.parameters import ALLOWED, NONE, Option, word
from splitwood.learn.tree.chaid import ChaidRecipe, make_categories

# SPSS's smallest child, whose parent has twice as many rows, and the smallest table that suits it.
_USUAL_CHILD, _USUAL_TABLE = 50, 750

_REFERENCE = """

    Levels that don't differ significantly are merged, and the column with the lowest adjusted p-value splits
    the node, a branch per merged group.

    Parameters
    ----------
    alpha_merge, alpha_split : float
        Groups merge while a pair's p-value is above the first. A split needs at most the second.
    n_intervals : int
        Numbers and dates are first cut into this many intervals of about equal size.
    exhaustive : bool
        Merge all the way down, and keep the most significant stage.
    min_samples_split, min_samples_leaf : int, share or None
        By default 100 and 50 rows, scaled down for a table under 750.
    """


def _smallest_child(rows: int) -> int:
    """In proportion alone, a small table's intervals would be too small to split again."""
    scaled = int(_USUAL_CHILD * min(rows / _USUAL_TABLE, 1) ** 2)
    return max(scaled, min(5, rows // 10), 1)


class _CHAID(TreeEstimator):
    _method = "chaid"
    _allowed: ClassVar[dict[str, tuple[Option, ...]]] = {
        "criterion": (word("chi_square", "likelihood_ratio"),),
        **{name: (*ALLOWED[name], NONE) for name in ("min_samples_split", "min_samples_leaf")},
    }
    _takes_several_targets = False
    _counts_cases = True

    alpha_merge: float
    alpha_split: float
    n_intervals: int
    exhaustive: bool
    min_samples_split: int | float | None
    min_samples_leaf: int | float | None

    def _recipe(self, data: TrainingSet) -> ChaidRecipe:
        limits = self._size_limits(len(data.targets))
        if self.min_samples_leaf is None:
            child = _smallest_child(len(data.rows))
            parent = limits["min_split_rows"] * (
                1 if isinstance(limits["min_split_rows"], int) else len(data.rows)
            )
            limits["min_leaf_rows"] = (
                child if self.min_samples_split is None else max(1, min(child, int(parent // 2)))
            )
        columns = zip(data.columns, data.schema.columns, strict=True)
        return ChaidRecipe(
            "gini" if data.classes else "squared_error",
            categories=[
                make_categories(values, column, data.rows, int(self.n_intervals))
                for values, column in columns
            ],
            test=getattr(self, "criterion", "f_test"),
            alpha_merge=self.alpha_merge,
            alpha_split=self.alpha_split,
            exhaustive=bool(self.exhaustive),
            **limits,
        )

    def _criterion_name(self, recipe: Any) -> str:
        return recipe.test


class CHAIDClassifier(ClassifierMixin, ClassProbabilities, _CHAID):
    __doc__ = 'A CHAID tree for classes, by Pearson\'s "chi_square" or the "likelihood_ratio".' + _REFERENCE

    def __init__(
        self,
        *,
        criterion: str = "chi_square",
        alpha_merge: float = 0.05,
        alpha_split: float = 0.05,
        max_depth: int | None = 3,
        n_intervals: int = 10,
        exhaustive: bool = False,
        min_samples_split: int | float | None = None,
        min_samples_leaf: int | float | None = None,
        max_leaf_nodes: int | None = None,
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


class CHAIDRegressor(RegressorMixin, _CHAID):
    __doc__ = "A CHAID tree for numbers, by the F test of means." + _REFERENCE

    def __init__(
        self,
        *,
        alpha_merge: float = 0.05,
        alpha_split: float = 0.05,
        max_depth: int | None = 3,
        n_intervals: int = 10,
        exhaustive: bool = False,
        min_samples_split: int | float | None = None,
        min_samples_leaf: int | float | None = None,
        max_leaf_nodes: int | None = None,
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
