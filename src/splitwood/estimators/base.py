"""What every single-tree estimator shares: reading its input, and answering from its model."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, is_classifier
from sklearn.utils.validation import check_is_fitted

from splitwood.arrays import Array, Floats, Integers
from splitwood.estimators.targets import read_targets, read_weights, weigh_classes
from splitwood.growth.training import TrainingSet
from splitwood.model.fitted import Model, Target
from splitwood.model.tree import Tree
from splitwood.table.encoding import learn_schema
from splitwood.table.source import open_source
from splitwood.threads import count_threads


class TreeEstimator(MultiOutputMixin, BaseEstimator):
    categorical_features: Any
    n_jobs: int | None
    model_: Model

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's arguments untouched, under their own names, as scikit-learn requires."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _read(self, X: Any, y: Any, sample_weight: Any) -> tuple[TrainingSet, tuple[Target, ...]]:
        source = open_source(X)
        schema, columns = learn_schema(source, self.categorical_features)
        targets, encoded = read_targets(y, source.rows, is_classifier(self))
        weights = read_weights(sample_weight, source.rows)
        if (class_weight := getattr(self, "class_weight", None)) is not None:
            weights = weigh_classes(class_weight, targets, encoded, weights)
        classes = max(0 if target.classes is None else len(target.classes) for target in targets)
        threads = count_threads(self.n_jobs)
        return TrainingSet.create(schema, columns, encoded, classes, weights, threads), targets

    def _keep(
        self, method: str, criterion: str, data: TrainingSet, targets: tuple[Target, ...], tree: Tree
    ) -> Self:
        tree = replace(tree, weighted_n_node_samples=tree.weighted_n_node_samples * data.weight_unit)
        schema = data.schema.with_levels_of(set(np.unique(tree.feature).tolist()))
        self.model_ = Model(method, criterion, schema, targets, tree)
        self.n_features_in_ = len(schema.columns)
        self.n_outputs_ = len(targets)
        return self

    def _fitted_model(self) -> Model:
        check_is_fitted(self, "model_")
        return self.model_

    @property
    def tree_(self) -> Tree:
        return self._fitted_model().tree_

    @property
    def feature_names_in_(self) -> Array:
        return self._fitted_model().feature_names_in_

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the total drop in impurity."""
        return self._fitted_model().feature_importances_

    def get_n_leaves(self) -> int:
        return self._fitted_model().get_n_leaves()

    def get_depth(self) -> int:
        return self._fitted_model().get_depth()

    def predict(self, X: Any) -> Array:
        """Each row's class or value."""
        return self._fitted_model().predict(X, n_jobs=self.n_jobs)

    def apply(self, X: Any) -> Integers:
        """The leaf that each row reaches."""
        return self._fitted_model().apply(X, n_jobs=self.n_jobs)

    def decision_path(self, X: Any) -> Any:
        """A sparse matrix of rows x nodes, with 1 where the row passes through the node."""
        return self._fitted_model().decision_path(X, n_jobs=self.n_jobs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = True
        return tags


class ClassProbabilities(TreeEstimator):
    @property
    def classes_(self) -> Any:
        """The classes, sorted; with several targets, a list of each one's."""
        return self._fitted_model().classes_

    @property
    def n_classes_(self) -> Any:
        classes = self.classes_
        return np.array([len(labels) for labels in classes]) if isinstance(classes, list) else len(classes)

    def predict_proba(self, X: Any) -> Any:
        """Rows x classes; with several targets, a list of those."""
        return self._fitted_model().predict_proba(X, n_jobs=self.n_jobs)

    def predict_log_proba(self, X: Any) -> Any:
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return [np.log(part) for part in shares] if isinstance(shares, list) else np.log(shares)
