"""The attributes and methods that the estimators of ensembles have besides the usual ones."""

from collections.abc import Iterator
from typing import Any

from splitwood.arrays import Array, Floats
from splitwood.estimators.base import Classifier, Estimator, Regressor
from splitwood.estimators.tree import TreeEstimator
from splitwood.methods import METHODS
from splitwood.model.exposure import offset_for
from splitwood.model.fitted import Model, margins


class EnsembleEstimator(Estimator):
    """The base of the estimators that grow many trees."""

    @property
    def estimators_(self) -> list[Model]:
        """The fitted trees, each as a `Model` of its own."""
        return self._fitted_model().estimators_


class MetaEstimator(EnsembleEstimator):
    """An ensemble whose `estimator` parameter chooses the kind of tree."""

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
    """An ensemble whose trees are each grown on a sample of the rows."""

    @property
    def oob_importances_(self) -> Floats:
        """Each column's permutation importance on out-of-bag rows, as (n_features_in_,).

        It is the rise in a tree's squared error or Brier score when the column is shuffled, in units of the
        error of always predicting the mean. It needs a fit with `oob_importance=True`.
        """
        if (importances := self._fitted_model().permutation_importances) is None:
            raise AttributeError("oob_importances_ needs a fit with oob_importance=True.")
        return importances


class BaggedRegressor(Regressor, BaggedEstimator):
    """A bagged ensemble that predicts numbers, and so also their quantiles."""

    def predict_quantiles(self, X: Any, quantiles: Any = (0.05, 0.5, 0.95)) -> Floats:
        """Predict quantiles of the target for each row.

        They are calibrated on out-of-bag rows, so their coverage holds on average over rows. A model with
        `monotonic_cst` refuses, since its quantiles could break the constraints.

        Parameters
        ----------
        X : DataFrame, array-like, sparse matrix, dict or list of dicts
            The rows, with the columns seen in `fit`. A dict by column name is one row.
        quantiles : float or array-like, default=(0.05, 0.5, 0.95)
            The quantiles to predict, from 0 to 1.

        Returns
        -------
        ndarray of shape (n_rows, n_quantiles)
            The predicted quantiles. Several targets add an axis before the last, and a single number for
            `quantiles` removes the last.

        Examples
        --------
        >>> import splitwood as sw
        >>> X, y = [[1], [2], [3], [4]], [10, 10, 20, 20]
        >>> model = sw.RandomForestRegressor().fit(X, y)
        >>> model.predict_quantiles(X, [0.1, 0.9]).shape
        (4, 2)
        """
        return self._fitted_model().predict_quantiles(X, quantiles, n_jobs=self.n_jobs)


class StagedEnsemble(EnsembleEstimator):
    """An ensemble whose trees were grown one after another."""

    def _stages(self, X: Any, offset: Any) -> Iterator[tuple[Floats, Floats]]:
        model = self._fitted_model()
        rows = model.encode(X, self.n_jobs)
        added = model.as_scores(offset_for(model.targets[0], X, offset, rows.size))
        return model.predictor.find_stages(rows, added)

    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[Array]:
        """Yield the predictions after each round.

        Parameters
        ----------
        X : DataFrame, array-like, sparse matrix, dict or list of dicts
            The rows, with the columns seen in `fit`. A dict by column name is one row.
        offset : array-like, float or str, default=None
            If gradient boosting was fitted with one: each row's offset, or the name of its column in `X`.

        Yields
        ------
        ndarray of shape (n_rows,)
            What `predict` gives with the trees up to that round.

        Examples
        --------
        >>> import splitwood as sw
        >>> X, y = [[1], [2], [3], [4]], ["a", "a", "b", "b"]
        >>> model = sw.GradientBoostingClassifier(n_estimators=3).fit(X, y)
        >>> [stage.shape for stage in model.staged_predict(X)]
        [(4,), (4,), (4,)]
        """
        return (self.model_.decide(values) for _, values in self._stages(X, offset))


class StagedClassifier(Classifier, StagedEnsemble):
    """A staged ensemble that predicts classes."""

    def decision_function(self, X: Any) -> Floats:
        """Return each row's raw scores.

        Parameters
        ----------
        X : DataFrame, array-like, sparse matrix, dict or list of dicts
            The rows, with the columns seen in `fit`. A dict by column name is one row.

        Returns
        -------
        ndarray of shape (n_rows, n_classes), or (n_rows,) for two classes
            The scores, whose softmax is the probabilities. For two classes, the log odds of the second.

        Examples
        --------
        >>> import splitwood as sw
        >>> X, y = [[1], [2], [3], [4]], ["a", "a", "b", "b"]
        >>> model = sw.GradientBoostingClassifier(n_estimators=3).fit(X, y)
        >>> (model.decision_function(X) > 0).tolist()
        [False, False, True, True]
        """
        return self._fitted_model().predict_margins(X, n_jobs=self.n_jobs)

    def staged_decision_function(self, X: Any, *, offset: Any = None) -> Iterator[Floats]:
        """Yield the raw scores after each round.

        Parameters
        ----------
        X : DataFrame, array-like, sparse matrix, dict or list of dicts
            The rows, with the columns seen in `fit`. A dict by column name is one row.
        offset : array-like, float or str, default=None
            If gradient boosting was fitted with one: each row's offset, or the name of its column in `X`.

        Yields
        ------
        ndarray of shape (n_rows, n_classes), or (n_rows,) for two classes
            What `decision_function` gives with the trees up to that round.

        Examples
        --------
        >>> import splitwood as sw
        >>> X, y = [[1], [2], [3], [4]], ["a", "a", "b", "b"]
        >>> model = sw.GradientBoostingClassifier(n_estimators=3).fit(X, y)
        >>> [stage.shape for stage in model.staged_decision_function(X)]
        [(4,), (4,), (4,)]
        """
        return (margins(scores) for scores, _ in self._stages(X, offset))

    def staged_predict_proba(self, X: Any, *, offset: Any = None) -> Iterator[Floats]:
        """Yield the class probabilities after each round.

        Parameters
        ----------
        X : DataFrame, array-like, sparse matrix, dict or list of dicts
            The rows, with the columns seen in `fit`. A dict by column name is one row.
        offset : array-like, float or str, default=None
            If gradient boosting was fitted with one: each row's offset, or the name of its column in `X`.

        Yields
        ------
        ndarray of shape (n_rows, n_classes)
            What `predict_proba` gives with the trees up to that round.

        Examples
        --------
        >>> import splitwood as sw
        >>> X, y = [[1], [2], [3], [4]], ["a", "a", "b", "b"]
        >>> model = sw.GradientBoostingClassifier(n_estimators=3).fit(X, y)
        >>> [stage.shape for stage in model.staged_predict_proba(X)]
        [(4, 2), (4, 2), (4, 2)]
        """
        return (values[:, 0] for _, values in self._stages(X, offset))
