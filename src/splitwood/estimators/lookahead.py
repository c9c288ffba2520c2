"""The best small tree that a bounded search can find. docs/lookahead.md describes it."""

from dataclasses import replace
from typing import Any, ClassVar

from sklearn.base import clone

from splitwood import progress
from splitwood.data.folds import make_folds
from splitwood.data.training_set import TrainingSet
from splitwood.estimators.base import ClassProbabilities
from splitwood.estimators.cart import AUTO_CATEGORY_PENALTY
from splitwood.estimators.single_tree import TreeEstimator
from splitwood.estimators.tasks import ClassifierMixin, RegressorMixin
from splitwood.learn.growth.lookahead import MOST_LEAVES, WORK, Lookahead
from splitwood.learn.growth.recipe import Recipe
from splitwood.learn.parameters import NONE, Option, number, word
from splitwood.learn.pruning.leaf_penalty import best_tree, grow_validated
from splitwood.learn.pruning.sizing import Folds, Sizing
from splitwood.model.tree import Tree

_FOLDS = 5
# Each fold takes a search, and past this many held-out rows more of them change nothing.
_ROWS_HELD_OUT = 4000
# In cells visited: about an hour of one core.
_MOST_WORK = 4e12

_REFERENCE = """

    A greedy tree can't see that a weak split opens up a strong one. This searches ahead, on a table as it is.
    docs/lookahead.md describes all the parameters.

    Parameters
    ----------
    max_depth, max_leaf_nodes : int or None
        Between them they must allow at most 256 leaves.
    effort : float
        Scales the work of the search, which is counted and not timed.
    prune : "auto" or None
        "auto" picks a penalty per leaf, and the leaves' shrinkage, by cross-validation. None has neither.
    ccp_alpha : float or None
        A penalty of your own, as a drop in the criterion that each leaf must bring.
    """
_OWN = {
    "effort": (Option("a number above 0", lambda value: number(0).accepts(value) and value > 0),),
    "prune": (word("auto", "cost_complexity"), NONE),
}


class _Lookahead(TreeEstimator):
    _method = "lookahead"
    _takes_several_targets = False

    criterion: str
    effort: float
    category_penalty: float | str
    verbose: int

    def _automatic_pruning(self) -> str:
        return "cost_complexity"

    def _recipe(self, data: TrainingSet) -> Recipe:
        penalty = AUTO_CATEGORY_PENALTY if self.category_penalty == "auto" else float(self.category_penalty)
        limits = self._size_limits(len(data.targets))
        return Recipe("gini" if data.classes else "squared_error", category_penalty=penalty, **limits)

    def _grow_and_prune(self, data: TrainingSet, recipe: Recipe) -> tuple[Tree, Sizing]:
        return (
            self._grow_validated(data, recipe) if self._holds_rows_out() else self._grow_sized(data, recipe)
        )

    def _grow_sized(self, data: TrainingSet, recipe: Recipe) -> tuple[Tree, Sizing]:
        lookahead = Lookahead(recipe, float(self.effort), self.criterion == "misclassification")
        if lookahead.leaves > MOST_LEAVES:
            raise ValueError(
                f"Lookahead searches trees of up to {MOST_LEAVES} leaves. Lower max_depth to "
                f"{MOST_LEAVES.bit_length() - 1} or max_leaf_nodes to {MOST_LEAVES}, or use CART."
            )
        folds = self._folds(data, recipe.seed) if self._holds_rows_out() else None
        _check_work(lookahead, data, 1 + (len(folds.parts) if folds else 0))
        with progress.bar("Searching", bool(self.verbose)):
            if folds:
                return grow_validated(data, lookahead, folds)
            penalty = float(self.ccp_alpha or 0)
            return best_tree(data, lookahead, penalty), Sizing(penalty, 0.0)

    def _grow_unpruned(self, data: TrainingSet) -> Tree:
        return clone(self).set_params(prune=None, ccp_alpha=None)._grow_and_prune(data, self._recipe(data))[0]

    def _folds(self, data: TrainingSet, seed: int) -> Folds:
        folds = make_folds(data, self.cv, seed, _FOLDS)
        enough = -(-_ROWS_HELD_OUT * _FOLDS // len(data.rows))
        return replace(folds, parts=folds.parts[:enough]) if self.cv is None else folds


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


class LookaheadTreeClassifier(ClassifierMixin, ClassProbabilities, _Lookahead):
    __doc__ = 'A small tree that predicts classes, with the least "gini" or "misclassification".' + _REFERENCE
    _allowed: ClassVar[dict[str, tuple[Option, ...]]] = _OWN | {
        "criterion": (word("gini", "misclassification"),)
    }

    def __init__(
        self,
        *,
        criterion: str = "gini",
        max_depth: int | None = 3,
        max_leaf_nodes: int | None = None,
        min_samples_leaf: int | float = 1,
        effort: float = 1.0,
        class_weight: Any = None,
        prune: str | None = "auto",
        ccp_alpha: float | None = None,
        cv: Any = None,
        category_penalty: float | str = "auto",
        positive: Any = None,
        threshold: float | None = None,
        costs: Any = None,
        weight_type: str = "sampling",
        categorical_features: Any = None,
        missing_values: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self._store(locals())


class LookaheadTreeRegressor(RegressorMixin, _Lookahead):
    __doc__ = "A small tree that predicts numbers, with the least squared error." + _REFERENCE
    _allowed: ClassVar[dict[str, tuple[Option, ...]]] = _OWN | {"criterion": (word("squared_error"),)}

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = 3,
        max_leaf_nodes: int | None = None,
        min_samples_leaf: int | float = 1,
        effort: float = 1.0,
        prune: str | None = "auto",
        ccp_alpha: float | None = None,
        cv: Any = None,
        category_penalty: float | str = "auto",
        weight_type: str = "sampling",
        categorical_features: Any = None,
        missing_values: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self._store(locals())
