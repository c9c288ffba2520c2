"""The attributes and methods that the estimators of ensembles have besides the usual ones."""

from collections.abc import Iterator
from typing import Any

from splitwood.arrays import Array, Floats
from splitwood.estimators.base import Classifier, Estimator, Regressor
from splitwood.estimators.tree import TreeEstimator
from splitwood.methods import METHODS
from splitwood.model.fitted import Model, margins


class EnsembleEstimator(Estimator):
    @property
    def estimators_(self) -> list[Model]:
        """Each tree as a model of its own."""
        return self._fitted_model().estimators_


class OverAnyTree(EnsembleEstimator):
    """An ensemble of whichever tree `estimator` is."""

    estimator: Any

    def _settings(self) -> dict[str, Any]:
        if (tree := self.estimator) is None:
            return super()._settings()
        if not isinstance(tree, TreeEstimator) or tree._task != self._task:
            example, kind = METHODS["cart"].estimator_class(self._task).__name__, type(tree)
            raise ValueError(
                f"estimator must be a single Splitwood tree for the same task, such as "
                f"splitwood.{example}(), not {kind.__module__.partition('.')[0]}'s {kind.__name__}."
            )
        return super()._settings() | {"estimator": tree._learner()}


class BaggedEstimator(EnsembleEstimator):
    @property
    def oob_importances_(self) -> Floats:
        """How much worse the trees predict unseen rows when a column is shuffled; near 0 for
        a useless one.
        """
        if (importances := self._fitted_model().oob_importances) is None:
            raise AttributeError("oob_importances_ needs a fit with oob_importance=True.")
        return importances


class BaggedRegressor(Regressor, BaggedEstimator):
    def predict_quantiles(self, X: Any, quantiles: Any = (0.05, 0.5, 0.95)) -> Floats:
        """Rows x quantiles of the target, given the row."""
        return self._fitted_model().predict_quantiles(X, quantiles, n_jobs=self.n_jobs)


class StagedEnsemble(EnsembleEstimator):
    """An ensemble whose trees were grown one after another."""

    def _stages(self, X: Any) -> Iterator[tuple[Floats, Floats]]:
        model = self._fitted_model()
        return model.predictor.find_stages(model.encode(X, self.n_jobs))

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """The predictions after each round."""
        return (self.model_.decide(values) for _, values in self._stages(X))


class StagedClassifier(Classifier, StagedEnsemble):
    def decision_function(self, X: Any) -> Floats:
        """Rows x classes of scores, whose softmax is the probabilities; for two classes, the
        second's log odds.
        """
        return self._fitted_model().predict_margins(X, n_jobs=self.n_jobs)

    def staged_decision_function(self, X: Any) -> Iterator[Floats]:
        return (margins(scores) for scores, _ in self._stages(X))

    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        return (values[:, 0] for _, values in self._stages(X))
