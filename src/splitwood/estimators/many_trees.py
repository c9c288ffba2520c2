"""What the estimators of ensembles share."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

from sklearn.base import is_classifier

from splitwood import progress
from splitwood.arrays import Array, Floats
from splitwood.data.encoding import encode_anew
from splitwood.data.rare_categories import pooled
from splitwood.data.schema import Schema
from splitwood.data.source import Source, open_source
from splitwood.data.targets import read_targets_anew
from splitwood.data.training_set import TrainingSet
from splitwood.estimators.base import ClassProbabilities, Estimator
from splitwood.estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
from splitwood.estimators.single_tree import TreeEstimator
from splitwood.model.fitted import Model, Target, margins
from splitwood.wording import quoted


class EnsembleEstimator(Estimator):
    n_estimators: int
    verbose: int
    # The model forgets the levels of columns that it doesn't test, but a warm start needs their codes.
    _whole_schema: Schema | None
    min_category_rows: int

    @property
    def estimators_(self) -> list[Model]:
        """Each tree as a model of its own."""
        return self._fitted_model().estimators_

    def _progress_bar(self) -> AbstractContextManager[None]:
        return progress.bar("Growing", bool(self.verbose))

    def _earlier_model(self) -> Model | None:
        return self.__dict__.get("model_") if getattr(self, "warm_start", False) else None

    def _read_or_resume(
        self, X: Any, y: Any, sample_weight: Any, groups: Any
    ) -> tuple[TrainingSet, tuple[Target, ...]]:
        """After a warm start the table is read in the codes that the earlier trees know."""
        if (earlier := self._earlier_model()) is None:
            data, targets = self._read(X, y, sample_weight, groups)
            self._first_missing_values = repr(self._missing_values())
        else:
            self._check_parameters()
            if repr(self._missing_values()) != self._first_missing_values:
                raise ValueError("missing_values can't change in a warm start. Fit without warm_start.")
            source = open_source(X)
            schema, columns = encode_anew(
                self._whole_schema or earlier.schema, source, self._keeps_sparse(source)
            )
            found, encoded = read_targets_anew(targets := earlier.targets, y, source.rows)
            for new, old in zip(found, targets, strict=True):
                if (
                    new.classes is not None
                    and old.classes is not None
                    and len(new.classes) > len(old.classes)
                ):
                    raise ValueError(
                        f"y holds the class {quoted(new.classes[-1])}, "
                        "which the earlier trees don't know. Fit without warm_start."
                    )
            data = self._training_set(schema, columns, targets, encoded, sample_weight, groups)
        data = pooled(
            data, self.min_category_rows, None if earlier is None else self._whole_schema or earlier.schema
        )
        self._whole_schema = data.schema if getattr(self, "warm_start", False) else None
        return data.for_many_trees(), targets


class OverAnyTree(EnsembleEstimator):
    """An ensemble of whichever tree `estimator` is."""

    estimator: Any

    def _tree(self) -> TreeEstimator:
        return self.estimator or (DecisionTreeClassifier if is_classifier(self) else DecisionTreeRegressor)(
            prune=None
        )

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.estimator is None:
            return
        if not isinstance(self.estimator, TreeEstimator) or is_classifier(self.estimator) != is_classifier(
            self
        ):
            example = f"splitwood.DecisionTree{'Classifier' if is_classifier(self) else 'Regressor'}()"
            kind = type(self.estimator)
            raise ValueError(
                f"estimator must be a single Splitwood tree for the same task, such as {example}, "
                f"not {kind.__module__.partition('.')[0]}'s {kind.__name__}."
            )
        self.estimator._check_parameters()

    def _categorical_features(self) -> Any:
        chosen = self.categorical_features
        return getattr(self.estimator, "categorical_features", None) if chosen is None else chosen

    def _missing_values(self) -> Any:
        chosen = self.missing_values
        return getattr(self.estimator, "missing_values", None) if chosen is None else chosen

    def _class_weight(self) -> Any:
        chosen = super()._class_weight()
        return getattr(self.estimator, "class_weight", None) if chosen is None else chosen

    def _positive(self) -> Any:
        chosen = super()._positive()
        return getattr(self.estimator, "positive", None) if chosen is None else chosen

    def _keeps_sparse(self, source: Source) -> bool:
        return self._tree()._keeps_sparse(source)

    def _remembered(self, data: TrainingSet) -> dict[str, Any]:
        tree = self.estimator and {
            "method": self.estimator._method,
            "parameters": self.estimator._remembered(data),
        }
        return super()._remembered(data) | {"estimator": tree}


class InStages(EnsembleEstimator):
    """An ensemble whose trees were grown one after another."""

    def _stages(self, X: Any) -> Iterator[tuple[Floats, Floats]]:
        model = self._fitted_model()
        return model.predictor.find_stages(model.encode(X, self.n_jobs))

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """The predictions after each round."""
        return (self.model_.decide(values) for _, values in self._stages(X))


class ClassesInStages(ClassProbabilities, InStages):
    def decision_function(self, X: Any) -> Floats:
        """Rows x classes of scores, whose softmax is the probabilities; for two classes, the
        second's log odds.
        """
        return self._fitted_model().predict_margins(X, n_jobs=self.n_jobs)

    def staged_decision_function(self, X: Any) -> Iterator[Floats]:
        return (margins(scores) for scores, _ in self._stages(X))

    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        return (values[:, 0] for _, values in self._stages(X))
