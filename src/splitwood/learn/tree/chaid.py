"""CHAID (Kass, 1980) and Exhaustive CHAID. docs/methods.md describes them."""

from dataclasses import dataclass
from functools import cache, partial
from typing import ClassVar

from splitwood.criteria import find_criterion
from splitwood.data.training_set import TrainingSet
from splitwood.learn.constraints import ALLOWED, NONE, Allowed
from splitwood.learn.growth.params import TreeParams
from splitwood.learn.settings import choice
from splitwood.learn.tree.base import TreeLearner
from splitwood.learn.tree.chaid_splits import ChaidParams
from splitwood.learn.tree.chaid_tables import make_categories

# SPSS's default minimum for a child (a parent needs twice that), and the smallest table that it suits.
_USUAL_CHILD, _USUAL_TABLE = 50, 750


@dataclass(frozen=True, kw_only=True, eq=False)
class Chaid(TreeLearner):
    """CHAID: merges categories that don't differ significantly, and splits on the lowest p-value."""

    allowed: ClassVar[Allowed] = {
        name: (*ALLOWED[name], NONE) for name in ("min_samples_split", "min_samples_leaf")
    }
    several_targets = ()
    counts_cases = True

    criterion: str | None = choice(classification=("chi_square", "likelihood_ratio"))
    alpha_merge: float = 0.05
    alpha_split: float = 0.05
    max_depth: int | None = 3
    n_intervals: int = 10
    exhaustive: bool = False
    min_samples_split: int | float | None = None
    min_samples_leaf: int | float | None = None
    max_leaf_nodes: int | None = None
    prune: str | None = None

    @property
    def _test(self) -> str:
        return self.criterion or "f_test"

    def keeps_sparse(self, is_nearly_dense: bool = False) -> bool:
        return not is_nearly_dense

    def tree_params(self, data: TrainingSet) -> ChaidParams:
        limits = self.size_limits(len(data.targets))
        if self.min_samples_leaf is None:
            child, parent = _smallest_child(len(data.rows)), limits["min_split_rows"]
            parent *= 1 if isinstance(parent, int) else len(data.rows)
            limits["min_leaf_rows"] = (
                child if self.min_samples_split is None else max(1, min(child, int(parent // 2)))
            )
        return ChaidParams(
            find_criterion(self._test).name,
            categories=cache(partial(make_categories, data, int(self.n_intervals))),
            test=self._test,
            alpha_merge=self.alpha_merge,
            alpha_split=self.alpha_split,
            exhaustive=bool(self.exhaustive),
            **limits,
        )

    def criterion_name(self, params: TreeParams) -> str:
        return self._test


def _smallest_child(rows: int) -> int:
    """Scale SPSS's limit by the square of a small table's size, so that its intervals can split again."""
    scaled = int(_USUAL_CHILD * min(rows / _USUAL_TABLE, 1) ** 2)
    return max(scaled, min(5, rows // 10), 1)
