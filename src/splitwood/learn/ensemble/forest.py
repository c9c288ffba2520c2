"""Random forests (Breiman, 2001) and extremely randomised trees (Geurts, Ernst and Wehenkel, 2006)."""

from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar

from splitwood import _core
from splitwood.criteria import cart_criteria
from splitwood.data.bins import BYTE_BINS
from splitwood.data.training_set import TrainingSet
from splitwood.learn.constraints import ALLOWED, BIN_COUNT, NONE, Allowed, word
from splitwood.learn.ensemble.bagging import BaggedLearner
from splitwood.learn.ensemble.bags import Bag, grow_in_batches
from splitwood.learn.ensemble.sampling import Population
from splitwood.learn.growth.binned import can_grow_together
from splitwood.learn.growth.params import TreeParams
from splitwood.learn.setting_values import read_interaction_cst
from splitwood.learn.settings import choice, only_for
from splitwood.learn.tree.base import SizeLimits
from splitwood.learn.tree.cart import Cart
from splitwood.model.tree import Tree

# When a node tries thresholds within a bin, by `max_bins`. With a number of bins it never does.
_EXACT_THRESHOLDS: dict[Any, _core.ExactThresholds] = {
    "auto": _core.ExactThresholds.when_few_bins,
    None: _core.ExactThresholds.always,
}
_TREE_SETTINGS = (
    *(one.name for one in fields(SizeLimits)),
    *("criterion", "ccp_alpha", "monotonic_cst", "category_penalty", "random_state"),
)


@dataclass(frozen=True, kw_only=True, eq=False)
class RandomForest(SizeLimits, BaggedLearner):
    """Bagged CART trees that each try a random subset of the columns at every node."""

    splitter: ClassVar[str] = "best"
    allowed: ClassVar[Allowed] = {
        "max_bins": (word("auto"), BIN_COUNT, NONE),
        "max_features": (word("auto"), *ALLOWED["max_features"]),
        "class_weight": (word("balanced_subsample"), *ALLOWED["class_weight"]),
    }

    criterion: str = choice(
        classification=(*cart_criteria("classification"), "log_loss", "auto"),
        regression=cart_criteria("regression"),
    )
    max_features: int | float | str | None = "auto"
    class_weight: Any = only_for("classification")
    ccp_alpha: float | None = None
    monotonic_cst: Any = None
    interaction_cst: Any = None
    max_bins: Any = "auto"
    category_penalty: float | str = "auto"

    def tree(self) -> Cart:
        settings = {name: getattr(self, name) for name in _TREE_SETTINGS}
        max_bins = BYTE_BINS if self.max_bins in _EXACT_THRESHOLDS else self.max_bins
        return Cart(task=self.task, prune=None, splitter=self.splitter, max_bins=max_bins, **settings)

    def _tree_as_grown(self, params: TreeParams) -> Cart:
        return replace(self.tree(), max_features=params.max_features or None)

    def keeps_sparse(self, is_nearly_dense: bool = False) -> bool:
        return self.tree().keeps_sparse(is_nearly_dense)

    def _bins_needed(self) -> int | None:
        return None if self.max_bins in _EXACT_THRESHOLDS else super()._bins_needed()

    def _grow(
        self, data: TrainingSet, population: Population, bags: list[Bag], params: TreeParams
    ) -> list[Tree]:
        if self.ccp_alpha or params.monotonic_cst or not can_grow_together(params):
            return super()._grow(data, population, bags, params)
        return grow_in_batches(data, population, bags, params)

    def _tree_params(self, data: TrainingSet) -> TreeParams:
        max_features, columns = self.max_features, len(data.columns)
        if max_features == "auto":
            max_features = max(1, round(1.5 * columns**0.5 if data.classes else columns * 2 / 3))
        params = replace(self.tree(), max_features=max_features).tree_params(data)
        return replace(
            params,
            exact_thresholds=_EXACT_THRESHOLDS.get(self.max_bins, _core.ExactThresholds.never),
            in_forest=True,
            interactions=read_interaction_cst(self.interaction_cst, data.schema),
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class ExtraTrees(RandomForest):
    """A forest whose thresholds are drawn at random, and whose trees see every row."""

    splitter = "random"

    bootstrap: bool = False
