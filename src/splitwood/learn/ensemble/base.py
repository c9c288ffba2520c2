"""What the ensembles of trees share: pooling rare categories, warm starts, and a choice of tree."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from splitwood.arrays import Array
from splitwood.data.dataset import Dataset
from splitwood.data.encoding import encode_extending
from splitwood.data.exposure import marked
from splitwood.data.rare_categories import FEWEST_ROWS, pooled
from splitwood.data.schema import Schema
from splitwood.data.source import open_source
from splitwood.data.targets import count_classes, read_targets_extending
from splitwood.data.training_set import TrainingSet
from splitwood.learn.learner import Learner, Trained
from splitwood.learn.settings import internal
from splitwood.learn.tree.base import TreeLearner
from splitwood.learn.tree.cart import Cart
from splitwood.wording import quoted

# An ensemble that leaves one of these at None takes its tree's.
_INHERITED = ("categorical_features", "missing_values", "class_weight", "positive")


@dataclass(frozen=True, eq=False)
class WarmState:
    """What any ensemble's warm start needs besides the model."""

    # The model drops the categories of columns that it doesn't test, but a warm start needs their codes. This
    # is None without warm_start, so that rare categories aren't kept needlessly.
    schema: Schema | None
    missing_values: str  # the setting's repr


@dataclass(frozen=True, kw_only=True, eq=False)
class EnsembleLearner(Learner):
    """A method that grows many trees on one table."""

    min_category_rows: int = FEWEST_ROWS
    verbose: int = 0
    earlier: Trained | None = internal(None)  # the fit that a warm start continues

    def _read_table(self, X: Any, y: Any) -> Dataset:
        """A warm start uses the codes that the earlier trees know."""
        if (earlier := self.earlier) is None:
            return super()._read_table(X, y)
        if repr(self.setting("missing_values")) != earlier.warm_state.missing_values:
            raise ValueError("missing_values can't change in a warm start. Fit without warm_start.")
        source, targets = open_source(X), earlier.model.targets
        schema, columns = encode_extending(_schema_of(earlier), source, self.keeps_sparse())
        found, encoded = read_targets_extending(targets, y, source.rows)
        for new, old in zip(found, targets, strict=True):
            if new.classes is not None and len(new.classes) > count_classes([old]):
                raise ValueError(
                    f"y holds the class {quoted(new.classes[-1])}, "
                    "which the earlier trees don't know. Fit without warm_start."
                )
        return Dataset(schema, columns, marked(targets, None, None), encoded)

    def prepare(self, dataset: Dataset) -> TrainingSet:
        known = None if self.earlier is None else _schema_of(self.earlier)
        return pooled(super().prepare(dataset), self.min_category_rows, known).for_many_trees()

    def _warm_fields(self, data: TrainingSet) -> tuple[Schema | None, str]:
        """Return the fields of `WarmState` after a fit on this training set."""
        return data.schema if self.setting("warm_start") else None, repr(self.setting("missing_values"))


def _schema_of(earlier: Trained) -> Schema:
    return earlier.warm_state.schema or earlier.model.schema


@dataclass(frozen=True, kw_only=True, eq=False)
class MetaLearner(EnsembleLearner):
    """An ensemble of whichever single-tree learner `estimator` is; by default unpruned CART."""

    estimator: TreeLearner | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if (tree := self.estimator) is None:
            return
        if not isinstance(tree, TreeLearner) or tree.task != self.task:
            raise ValueError(f"estimator must be a single tree for {self.task}.")
        is_ignored = {
            "threshold": tree.threshold is not None,
            "intervals": tree.intervals,
            "costs": tree.costs is not None,
            "weight_type": tree.weight_type not in ("sampling", self.weight_type),
        }
        for name in filter(is_ignored.get, is_ignored):
            raise ValueError(f"{name} applies to the ensemble as a whole. Give it there, not to its tree.")

    def tree(self) -> TreeLearner:
        return self.estimator or Cart(task=self.task, prune=None)

    def with_tree_settings(self, settings: Mapping[str, Any]) -> Self:
        """Return the ensemble with these settings of its tree changed, and the others as they were."""
        return replace(self, estimator=replace(self.tree(), **settings))

    def setting(self, name: str) -> Any:
        own = super().setting(name)
        if name == "derive_columns":
            return own and self.tree().derive_columns
        if name == "monotonic_cst":
            return self.tree().setting(name)
        return self.estimator.setting(name) if own is None and self.estimator and name in _INHERITED else own

    def keeps_sparse(self, is_nearly_dense: bool = False) -> bool:
        return self.tree().keeps_sparse(is_nearly_dense)

    def in_time_order(self, times: Array, n_splits: int) -> Self:
        return replace(self, estimator=self.estimator and self.estimator.in_time_order(times, n_splits))

    def saved_settings(self, data: TrainingSet) -> dict[str, Any]:
        tree = self.estimator
        saved = tree and {"method": tree.method, "parameters": tree.saved_settings(data)}
        return super().saved_settings(data) | {"estimator": saved}
