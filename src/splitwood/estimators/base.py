"""What every single-tree estimator shares: reading its input, growing, pruning, and answering."""

import warnings
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import Bunch, check_random_state
from sklearn.utils.validation import check_is_fitted

from splitwood.arrays import Array, Floats, Integers
from splitwood.estimators.folds import hold_out, make_folds
from splitwood.estimators.parameters import ALLOWED, Option, check_parameters, check_pruning, is_whole, plain
from splitwood.estimators.targets import read_targets, read_weights, weigh_classes
from splitwood.growth import monotonic
from splitwood.growth.grower import grow
from splitwood.growth.recipe import Recipe
from splitwood.growth.training import TrainingSet
from splitwood.model.fitted import Model, Target
from splitwood.model.tree import Tree
from splitwood.pruning.bottom_up import prune_by_errors, prune_on_held_out
from splitwood.pruning.cost_complexity import prune_at, pruning_path
from splitwood.pruning.sizing import Sizing, grow_sized
from splitwood.table.encoding import learn_schema
from splitwood.table.schema import Schema
from splitwood.table.source import open_source
from splitwood.threads import count_threads

DEFAULT_CONFIDENCE = 0.25
# These concern one call or one machine, so a model doesn't remember them.
_NOT_REMEMBERED = ("cv", "n_jobs", "categorical_features")


class TreeEstimator(BaseEstimator):
    """A method supplies its name, its recipe, and what "auto" pruning means for it."""

    _method: ClassVar[str]
    _allowed: ClassVar[dict[str, tuple[Option, ...]]] = {}  # beyond, or in place of, the shared rules
    _takes_several_targets: ClassVar[bool] = True
    _counts_cases: ClassVar[bool] = False  # whether its formulas take a sum of weights for a number of rows

    max_depth: int | None
    ccp_alpha: float | None
    prune: str | None
    cv: Any
    categorical_features: Any
    n_jobs: int | None
    random_state: Any
    model_: Model

    def _recipe(self, data: TrainingSet) -> Recipe:
        raise NotImplementedError

    def _automatic_pruning(self) -> str | None:
        return None

    def _criterion_name(self, recipe: Recipe) -> str:
        return recipe.criterion

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the tree. Rows that share one of `groups` stay together when some are held out."""
        data, targets = self._read(X, y, sample_weight)
        recipe = self._recipe(data)
        tree, sizing = self._grow_and_prune(data, recipe, groups)
        tree = replace(tree, weighted_n_node_samples=tree.weighted_n_node_samples * data.weight_unit)
        schema = data.schema.with_levels_of(tree.tested_features())
        remembered = (ALLOWED | self._allowed).keys() - _NOT_REMEMBERED
        parameters = {
            name: value for name, value in self.get_params(deep=False).items() if name in remembered
        }
        if "monotonic_cst" in parameters:
            parameters["monotonic_cst"] = recipe.directions or None
        self.model_ = Model(
            self._method,
            self._criterion_name(recipe),
            schema,
            targets,
            tree,
            plain(parameters),
            data.effective_rows,
        )
        self.n_features_in_, self.n_outputs_ = len(schema.columns), len(targets)
        self.ccp_alpha_, self.shrinkage_ = sizing.alpha, sizing.shrinkage
        self.max_features_ = recipe.max_features or len(schema.columns)
        return self

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """`ccp_alphas`, at each of which the unpruned tree loses splits, and its `impurities` there."""
        data, _ = self._read(X, y, sample_weight)
        alphas, impurities = pruning_path(grow(data, self._recipe(data)))
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def _grow_and_prune(self, data: TrainingSet, recipe: Recipe, groups: Any) -> tuple[Tree, Sizing]:
        method = self.prune
        if method == "auto":
            method = self._automatic_pruning() if self.ccp_alpha is None else None
        check_pruning(method, data.classes > 0, data.targets.shape[1])
        if method == "cost_complexity" and self.ccp_alpha is None:
            return grow_sized(data, recipe, make_folds(data, self.cv, groups, recipe.seed))

        train, test = (
            hold_out(data, self.cv, groups, recipe.seed) if method == "reduced_error" else (None, None)
        )
        tree = grow(data, recipe, train)
        tree = monotonic.enforced(
            prune_at(tree, self.ccp_alpha) if self.ccp_alpha else tree, recipe.directions
        )
        if test is not None:
            tree = prune_on_held_out(tree, data, test, recipe.criterion == "absolute_error")
        elif method == "error_based":
            tree = self._prune_by_errors(tree, data)
        return tree, Sizing(float(self.ccp_alpha or 0), 0.0)

    def _prune_by_errors(self, tree: Tree, data: TrainingSet) -> Tree:
        return prune_by_errors(tree, DEFAULT_CONFIDENCE, data.effective_rows)

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's arguments untouched, under their own names, as scikit-learn requires."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _read(self, X: Any, y: Any, sample_weight: Any) -> tuple[TrainingSet, tuple[Target, ...]]:
        check_parameters(self.get_params(deep=False), ALLOWED | self._allowed)
        source = open_source(X)
        schema, columns = learn_schema(source, self.categorical_features)
        targets, encoded = read_targets(y, source.rows, is_classifier(self))
        if not self._takes_several_targets:
            if len(targets) > 1:
                raise ValueError(
                    f"{type(self).__name__} predicts one target. The CART and ID3 estimators take several."
                )
            if (getattr(y, "ndim", None) or np.asarray(y).ndim) == 2:
                warnings.warn(
                    "A column-vector y was passed when a 1d array was expected.", DataConversionWarning, 3
                )
        return self._training_set(schema, columns, targets, encoded, sample_weight), targets

    def _training_set(
        self,
        schema: Schema,
        columns: list[Array],
        targets: tuple[Target, ...],
        encoded: Floats,
        sample_weight: Any,
    ) -> TrainingSet:
        weights = read_weights(sample_weight, len(encoded))
        if (class_weight := getattr(self, "class_weight", None)) is not None:
            weights = weigh_classes(class_weight, targets, encoded, weights)
        classes = max(0 if target.classes is None else len(target.classes) for target in targets)
        data = TrainingSet.create(schema, columns, encoded, classes, weights, count_threads(self.n_jobs))
        return data.in_effective_rows() if self._counts_cases else data

    def _size_limits(self, rows: int) -> dict[str, Any]:
        """The recipe's fields for whichever of scikit-learn's limits this estimator has."""
        given = self.get_params(deep=False)
        leaves = given.get("max_leaf_nodes")
        split, leaf = given.get("min_samples_split") or 2, given.get("min_samples_leaf") or 1
        return {
            "seed": int(check_random_state(self.random_state).randint(np.iinfo(np.int32).max)),
            "max_depth": self.max_depth,
            "max_leaves": None if leaves is None else min(int(leaves), rows + 1),
            "min_split_rows": int(split) if is_whole(split) else float(split),
            "min_leaf_rows": int(leaf) if is_whole(leaf) else float(leaf),
            "min_leaf_weight_share": float(given.get("min_weight_fraction_leaf", 0)),
            "min_impurity_decrease": float(given.get("min_impurity_decrease", 0)),
        }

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
        tags.target_tags.multi_output = self._takes_several_targets
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = self._takes_several_targets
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
