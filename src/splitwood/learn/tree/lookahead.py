"""The best small tree that a bounded search can find. docs/lookahead.md describes it."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

from splitwood.data.folds import make_folds
from splitwood.data.training_set import TrainingSet
from splitwood.learn.constraints import NONE, Allowed, Constraint, number, word
from splitwood.learn.growth.lookahead import MOST_LEAVES, WORK, Lookahead
from splitwood.learn.growth.params import TreeParams
from splitwood.learn.pruning.cross_validation import PruningChoice
from splitwood.learn.pruning.leaf_penalty import best_tree, grow_validated
from splitwood.learn.setting_values import read_category_penalty
from splitwood.learn.settings import choice, only_for
from splitwood.learn.tree.base import TreeLearner
from splitwood.model.tree import Tree

_FOLDS = 5
# Each fold takes a search, and past this many held-out rows more folds change nothing.
_ROWS_HELD_OUT = 4000
# The most histogram entries that a fit may visit, which takes one core about an hour.
_MOST_WORK = 4e12


@dataclass(frozen=True, kw_only=True, eq=False)
class LookaheadTree(TreeLearner):
    """Searches several splits deep, to find weak splits that open up strong ones."""

    allowed: ClassVar[Allowed] = {
        "effort": (Constraint("a number above 0", lambda value: number(0).accepts(value) and value > 0),),
        "prune": (word("auto", "cost_complexity"), NONE),
    }
    several_targets = ()

    criterion: str = choice(classification=("gini", "misclassification"), regression=("squared_error",))
    max_depth: int | None = 3
    max_leaf_nodes: int | None = None
    min_samples_leaf: int | float = 1
    effort: float = 1.0
    class_weight: Any = only_for("classification")
    category_penalty: float | str = "auto"
    verbose: int = 0

    def keeps_sparse(self, is_nearly_dense: bool = False) -> bool:
        return not is_nearly_dense

    def tree_params(self, data: TrainingSet) -> TreeParams:
        return replace(
            super().tree_params(data), category_penalty=read_category_penalty(self.category_penalty)
        )

    def _automatic_pruning(self) -> str:
        return "cost_complexity"

    def _grow_and_prune(self, data: TrainingSet, params: TreeParams) -> tuple[Tree, PruningChoice]:
        return (
            self._grow_validated(data, params)
            if self._holds_rows_out()
            else self._grow_and_prune_cv(data, params)
        )

    def _grow_and_prune_cv(self, data: TrainingSet, params: TreeParams) -> tuple[Tree, PruningChoice]:
        lookahead = Lookahead(params, float(self.effort), self.criterion == "misclassification")
        if lookahead.leaves > MOST_LEAVES:
            raise ValueError(
                f"Lookahead searches trees of up to {MOST_LEAVES} leaves. Lower max_depth to "
                f"{MOST_LEAVES.bit_length() - 1} or max_leaf_nodes to {MOST_LEAVES}, or use CART."
            )
        folds = (
            make_folds(data, self.cv, params.seed, _FOLDS, _ROWS_HELD_OUT) if self._holds_rows_out() else None
        )
        _check_work(lookahead, data, 1 + (len(folds.masks) if folds else 0))
        with self.progress_bar("Searching"):
            if folds:
                return grow_validated(data, lookahead, folds)
            penalty = float(self.ccp_alpha or 0)
            return best_tree(data, lookahead, penalty), PruningChoice(penalty, 0.0)

    def _grow_unpruned(self, data: TrainingSet) -> Tree:
        return replace(self, prune=None, ccp_alpha=None)._grow_and_prune(data, self.tree_params(data))[0]


def _check_work(lookahead: Lookahead, data: TrainingSet, searches: int) -> None:
    if searches * lookahead.work(data) <= _MOST_WORK:
        return
    spare = (_MOST_WORK / searches - replace(lookahead, effort=1).work(data)) / WORK
    advice = (
        f"effort to {int(spare / 2):,} or less"
        if spare > 2
        else "max_depth, max_leaf_nodes or cv, or drop some columns"
    )
    raise ValueError(f"This search would take hours. Lower {advice}.")
