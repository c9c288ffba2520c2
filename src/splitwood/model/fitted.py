"""The fitted model: all that predicting, saving and explaining ever see."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from splitwood.arrays import Array, Floats, Integers
from splitwood.model.tree import Tree
from splitwood.model.walking import Walker
from splitwood.table.encoding import encode
from splitwood.table.schema import Schema, Writing
from splitwood.table.source import open_source
from splitwood.threads import count_threads

# Below this, asking how many cores there are takes longer than it saves.
_FEWEST_ROWS_FOR_THREADS = 10_000


@dataclass(frozen=True, eq=False)
class Target:
    """One of the things that a model predicts."""

    name: str | None = None
    classes: Array | None = None  # sorted; None for a number
    writing: Writing = Writing()


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What `load` returns, and what a fitted estimator holds as `model_`. It never changes."""

    method: str
    criterion: str
    schema: Schema
    targets: tuple[Target, ...]
    tree_: Tree
    parameters: Mapping[str, Any]  # the estimator's, as JSON holds them
    effective_rows: float  # how many rows of equal weight its training was worth

    def __repr__(self) -> str:
        task = "classification" if self.is_classifier else "regression"
        return f"<splitwood.Model: {self.method}, {task}, {self.get_n_leaves():,} leaves>"

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def is_classifier(self) -> bool:
        return self.targets[0].classes is not None

    @property
    def classes_(self) -> Any:
        """The classes; with several targets, a list of each one's."""
        if not self.is_classifier:
            raise AttributeError("A regression model has no classes or probabilities.")
        return _one_or_list([target.classes for target in self.targets])

    @property
    def n_features_in_(self) -> int:
        return len(self.schema.columns)

    @property
    def feature_names_in_(self) -> Array:
        if not self.schema.named:
            raise AttributeError("The model was fitted on a table without column names.")
        return np.array(self.schema.names, dtype=object)

    @property
    def feature_importances_(self) -> Floats:
        return self.tree_.importances(self.n_features_in_)

    @cached_property
    def used_features(self) -> list[int]:
        """The columns that the model tests. Predicting reads no others."""
        return self._walker.features

    @cached_property
    def _walker(self) -> Walker:
        return Walker(self.tree_, self.schema)

    @cached_property
    def _node_predictions(self) -> Array:
        return self.decide(self.tree_.value)

    def decide(self, values: Floats) -> Array:
        """Predictions from rows x outputs x classes, with a column per target if there are several."""
        columns = [
            values[:, output, 0]
            if target.classes is None
            else target.classes[values[:, output].argmax(axis=1)]
            for output, target in enumerate(self.targets)
        ]
        if len({column.dtype.kind for column in columns}) > 1:
            columns = [column.astype(object) for column in columns]
        return columns[0] if len(columns) == 1 else np.stack(columns, axis=1)

    def get_n_leaves(self) -> int:
        return self.tree_.n_leaves

    def get_depth(self) -> int:
        return self.tree_.max_depth

    def _encode(self, X: Any, n_jobs: int | None) -> tuple[list[Array], int, int]:
        source = open_source(X)
        threads = count_threads(n_jobs) if source.rows >= _FEWEST_ROWS_FOR_THREADS else 1
        return encode(self.schema, source, self.used_features), source.rows, threads

    def apply(self, X: Any, *, n_jobs: int | None = None) -> Integers:
        """The node at which each row ends. A row that is shared among branches follows the heaviest."""
        return self._walker.find_leaves(*self._encode(X, n_jobs))

    def predict_values(self, X: Any, *, n_jobs: int | None = None) -> Floats:
        """Rows x targets x classes (1 for regression): the probabilities or numbers."""
        return self._walker.find_values(*self._encode(X, n_jobs))

    def predict(self, X: Any, *, n_jobs: int | None = None) -> Array:
        """A tie goes to the first class."""
        if self.tree_.shares_gaps:
            return self.decide(self.predict_values(X, n_jobs=n_jobs))
        return self._node_predictions.take(self.apply(X, n_jobs=n_jobs), axis=0)

    def predict_proba(self, X: Any, *, n_jobs: int | None = None) -> Any:
        """Rows x classes; with several targets, a list of those."""
        classes = self.classes_ if len(self.targets) > 1 else [self.classes_]
        shares = self.predict_values(X, n_jobs=n_jobs)
        return _one_or_list([shares[:, output, : len(labels)] for output, labels in enumerate(classes)])

    def decision_path(self, X: Any, *, n_jobs: int | None = None) -> Any:
        """A sparse matrix of rows x nodes, with 1 where the row passes through the node."""
        from scipy.sparse import csr_matrix

        path, bounds = self.tree_.paths(self.apply(X, n_jobs=n_jobs))
        shape = (len(bounds) - 1, self.tree_.node_count)
        return csr_matrix((np.ones(len(path), dtype=np.int64), path, bounds), shape=shape)


def _one_or_list(items: list[Any]) -> Any:
    return items[0] if len(items) == 1 else items


def model_of(model: Any) -> Model:
    """The model itself, given it or a fitted estimator."""
    if isinstance(model, Model):
        return model
    if not hasattr(type(model), "_fitted_model"):
        raise TypeError(f"Expected a Splitwood estimator or a loaded model, not {type(model).__name__}.")
    return model._fitted_model()
