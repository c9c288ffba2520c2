"""What every estimator shares: reading its input, keeping its model, and answering from it."""

import warnings
from dataclasses import replace
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from splitwood.arrays import Array, Floats, Integers
from splitwood.data.communicator import SINGLE_PROCESS, Communicator
from splitwood.data.encoding import learn_schema
from splitwood.data.frequency import as_cases
from splitwood.data.groups import group_codes
from splitwood.data.rare_categories import count_categories, find_rare
from splitwood.data.schema import Schema
from splitwood.data.source import Source, open_source
from splitwood.data.sparse import Encoded, repeated
from splitwood.data.targets import read_targets, read_weights, weigh_classes
from splitwood.data.training_set import TrainingSet
from splitwood.distributed.partitions import is_partitioned
from splitwood.distributed.shard import Shard
from splitwood.learn.parameters import ALLOWED, Option, check_parameters, plain, read_monotonic_cst
from splitwood.learn.requirements import NeedsWholeTable, Requirements
from splitwood.model.decision import Decision, make_decision, usual_event
from splitwood.model.fitted import Model, Structure, Target
from splitwood.model.forgetting import counts_for, without_unlisted_categories, without_untested_columns
from splitwood.model.provenance import telling_features
from splitwood.model.tree import Tree
from splitwood.threads import count_threads

# These concern one call or one machine, or are in the schema, so a model doesn't list them.
_NOT_REMEMBERED = ("cv", "n_jobs", "categorical_features", "missing_values", "verbose", "warm_start")


class Estimator(BaseEstimator):
    _method: ClassVar[str]
    _allowed: ClassVar[dict[str, tuple[Option, ...]]] = {}  # beyond, or in place of, the shared rules
    _takes_several_targets: ClassVar[bool] = True
    _counts_cases: ClassVar[bool] = False  # whether its formulas take a sum of weights for a number of rows

    categorical_features: Any
    missing_values: Any
    n_jobs: int | None
    random_state: Any
    weight_type: str
    model_: Model

    @classmethod
    @cache
    def _get_param_names(cls) -> list[str]:
        """scikit-learn would inspect the constructor on every call, which shows in a small fit."""
        return super()._get_param_names()

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's arguments untouched, under their own names, as scikit-learn requires."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _check_parameters(self) -> None:
        check_parameters(self.get_params(deep=False), ALLOWED | self._allowed)

    def _seed(self) -> int:
        return int(check_random_state(self.random_state).randint(np.iinfo(np.int32).max))

    def _keeps_sparse(self, source: Source) -> bool:
        return False

    def _read(
        self, X: Any, y: Any, sample_weight: Any, groups: Any = None
    ) -> tuple[TrainingSet, tuple[Target, ...]]:
        self._check_parameters()
        if isinstance(X, Shard):
            self._check_outputs(len(X.targets))
            data = self._weighed(X.schema, X.columns, X.targets, X.encoded, X.weights, X.comm, X.groups)
            return data.with_copies(X.copies.numbers if X.copies else None), X.targets
        if is_partitioned(X):
            raise NeedsWholeTable(type(self).__name__)
        source = open_source(X)
        schema, columns = learn_schema(
            source, self._categorical_features(), self._missing_values(), self._keeps_sparse(source)
        )
        targets, encoded = read_targets(y, source.rows, is_classifier(self))
        self._check_outputs(len(targets))
        if not self._takes_several_targets and (getattr(y, "ndim", None) or np.asarray(y).ndim) == 2:
            warnings.warn(
                "A column-vector y was passed when a 1d array was expected.", DataConversionWarning, 3
            )
        return self._training_set(schema, columns, targets, encoded, sample_weight, groups), targets

    def _check_outputs(self, count: int) -> None:
        if count > 1 and not self._takes_several_targets:
            raise ValueError(
                f"{type(self).__name__} predicts one target. CART, ID3 and the forests take several."
            )

    def _needs(self) -> Requirements:
        """To learn from a table in parts."""
        raise NeedsWholeTable(type(self).__name__)

    def _fit_in_parts(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Self:
        from splitwood.distributed.fitting import fit_partitions

        return fit_partitions(self, X, y, sample_weight, groups)

    def _training_set(
        self,
        schema: Schema,
        columns: list[Encoded],
        targets: tuple[Target, ...],
        encoded: Floats,
        sample_weight: Any,
        groups: Any = None,
    ) -> TrainingSet:
        weights, facts = read_weights(sample_weight, len(encoded)), dict[str, Any]()
        codes = None if groups is None else group_codes(groups, len(encoded))
        if weights is not None and self.weight_type == "frequency":
            origins, counts = as_cases(weights, len(columns))
            facts = {"origins": origins, "origin_count": len(weights), "cases": float(counts.sum())}
            columns, encoded, weights = (
                [repeated(values, origins) for values in columns],
                encoded[origins],
                counts,
            )
            codes = None if codes is None else codes[origins]
        data = self._weighed(schema, columns, targets, encoded, weights, SINGLE_PROCESS, codes, **facts)
        return data.with_copies_found() if self._needs_copies() else data

    def _needs_copies(self) -> bool:
        """Whether the fit must know which rows are copies, to deal them into folds or bags."""
        return True

    def _weighed(
        self,
        schema: Schema,
        columns: list[Encoded],
        targets: tuple[Target, ...],
        encoded: Floats,
        weights: Floats | None,
        comm: Communicator,
        groups: Integers | None,
        **facts: Any,
    ) -> TrainingSet:
        """`facts` are further fields of the set."""
        classes = max(0 if target.classes is None else len(target.classes) for target in targets)
        if (class_weight := self._class_weight()) is not None:
            plain_weights, weights = weights, weigh_classes(class_weight, targets, encoded, weights, comm)
            if len(targets) == 1:
                before, after = (comm.totals(encoded[:, 0], one, classes) for one in (plain_weights, weights))
                facts["class_factors"] = after / np.where(before > 0, before, 1)
        data = TrainingSet.create(
            schema, columns, encoded, classes, weights, count_threads(self.n_jobs), comm
        )
        data = replace(data, groups=groups, units=groups, **facts)
        event = self._decision(data, targets).positive  # a slip in it is told before the fit, not after
        return self._adapted(replace(data, event_is_first=event == 0 and self._positive() is not None))

    def _positive(self) -> Any:
        return getattr(self, "positive", None)

    def _decision(self, data: TrainingSet, targets: tuple[Target, ...]) -> Decision:
        given = [self._positive(), getattr(self, "threshold", None), getattr(self, "costs", None)]
        if (classes := targets[0].classes) is None or len(targets) > 1:
            if any(setting is not None for setting in given):
                raise ValueError("positive, threshold and costs are for one target that has classes.")
            return Decision()
        totals = data.class_totals
        if data.class_factors is not None:
            totals = totals / np.where(data.class_factors > 0, data.class_factors, 1)
        return make_decision(classes, usual_event(classes, totals), *given)

    def _categorical_features(self) -> Any:
        return self.categorical_features

    def _missing_values(self) -> Any:
        return self.missing_values

    def _class_weight(self) -> Any:
        return getattr(self, "class_weight", None)

    def _adapted(self, data: TrainingSet) -> TrainingSet:
        """With its weights as this method needs them."""
        return data.in_effective_rows() if self._counts_cases else data

    def _remembered(self, data: TrainingSet) -> dict[str, Any]:
        """The parameters, as a model's file holds them."""
        names = (ALLOWED | self._allowed).keys() - _NOT_REMEMBERED
        parameters = {name: value for name, value in self.get_params(deep=False).items() if name in names}
        if "monotonic_cst" in parameters:
            parameters["monotonic_cst"] = read_monotonic_cst(parameters["monotonic_cst"], data) or None
        return plain(parameters)

    def _make_model(
        self,
        structure: Structure,
        criterion: str,
        data: TrainingSet,
        targets: tuple[Target, ...],
        schema: Schema | None = None,
    ) -> Model:
        """`schema` is the one that the trees were grown on, if it isn't the table's."""
        trees = [structure] if isinstance(structure, Tree) else structure.trees
        rare = find_rare(counts := count_categories(data))
        schema = without_untested_columns(schema or data.schema, trees, rare)
        if isinstance(structure, Tree):
            schema, structure = without_unlisted_categories(schema, structure, rare)
        return Model(
            self._method,
            criterion,
            schema,
            targets,
            structure,
            self._remembered(data),
            data.effective_rows,
            decision=self._decision(data, targets),
            class_factors=data.class_factors,
            provenance=data.provenance(telling_features(trees[0], schema), schema),
            rows_per_copy=data.rows_per_copy,
            category_rows=counts_for(schema, data.schema, counts),
        )

    def _keep(self, model: Model) -> None:
        self.model_, self.n_features_in_, self.n_outputs_ = model, model.n_features_in_, len(model.targets)

    def _fitted_model(self) -> Model:
        if "model_" not in self.__dict__:  # the full check would take longer than predicting a row
            check_is_fitted(self, "model_")
        return self.model_

    @property
    def feature_names_in_(self) -> Array:
        return self._fitted_model().feature_names_in_

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the total drop in impurity."""
        return self._fitted_model().feature_importances_

    def predict(self, X: Any) -> Array:
        """Each row's class or value."""
        return self._fitted_model().predict(X, n_jobs=self.n_jobs)

    def apply(self, X: Any) -> Integers:
        """The leaf that each row reaches; for an ensemble, rows x trees."""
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


class ClassProbabilities(Estimator):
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
