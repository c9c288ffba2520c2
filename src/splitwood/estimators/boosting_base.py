"""The methods of gradient boosting's estimators, which take an offset where other estimators don't."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from splitwood.arrays import Array, Floats, Integers
from splitwood.data.dataset import ValidationRows
from splitwood.distributed.partitions import Partition
from splitwood.estimators.base import Regressor
from splitwood.estimators.ensemble import StagedClassifier, StagedEnsemble
from splitwood.estimators.members import BoostedTrees
from splitwood.learn.boosting.hooks import as_one_callback
from splitwood.model.intervals import USUAL_COVERAGE


class _Boosting(StagedEnsemble):
    _method = "boosting"
    _trees_type = BoostedTrees

    n_iter_: int
    train_loss_: Floats

    @property
    def n_estimators_(self) -> int:
        """The number of rounds that were kept, as `n_iter_` is."""
        self._fitted_model()
        return self.n_iter_

    @property
    def train_score_(self) -> Floats:
        """The mean loss on the training rows after each round, as `train_loss_` is."""
        self._fitted_model()
        return self.train_loss_

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        offset: Any = None,
        exposure: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        offset_val: Any = None,
        exposure_val: Any = None,
        callbacks: Any = None,
        monitor: Any = None,
    ) -> Self:
        """Fit the model to a table.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix of shape (n_rows, n_features)
            The training table, with numbers, text, categories, dates and missing values as they are. It may
            also be a Dask frame or array.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
            The target, with no missing values. A regressor takes several, in any units.
        sample_weight : array-like of shape (n_rows,), default=None
            The rows' weights, read as `weight_type` says. A row of weight 0 is the same as no row.
        groups : array-like of shape (n_rows,), default=None
            A label for each row, such as its customer. Rows with one label stay together in every fold and
            sample.
        offset : array-like of shape (n_rows,) or (n_rows, n_scores), default=None
            What is added to each row's raw score, so that the trees learn only the rest. It is a log odds for
            two classes, with a column for each of more, and a logarithm under the Poisson, Tweedie and Gamma
            losses. Every prediction then needs one too.
        exposure : array-like of shape (n_rows,), default=None
            For regression, how much time or volume each row's `y` is a total over, such as a policy's years.
            The model then predicts the rate for one unit, and its totals balance on these rows.
        X_val : DataFrame, array-like or sparse matrix, default=None
            Your own rows for early stopping, in place of `cv`. The model is then one booster on all of `X`,
            which can't be a Dask table.
        y_val : array-like of shape (n_validation_rows,), default=None
            The target of `X_val`.
        sample_weight_val : array-like of shape (n_validation_rows,), default=None
            The weights of the rows of `X_val`.
        offset_val : array-like, default=None
            Their offset, if `offset` is given.
        exposure_val : array-like of shape (n_validation_rows,), default=None
            Their exposure, if `exposure` is given.
        callbacks : list of callable, default=None
            Each is called after every round of the final booster, with an object that has `round` (from 1),
            `score` (higher is better), `train_loss` and `validation_loss`. A true result ends the fit, which
            with `X_val` keeps the best round so far.
        monitor : callable, default=None
            A callback in scikit-learn's form: `monitor(i, estimator, figures)`, with the round from 0 and a
            dict of those figures. The estimator's own attributes are set only when the fit ends.

        Returns
        -------
        self
            The fitted estimator.

        Examples
        --------
        >>> import splitwood as sw
        >>> X, y = [[1], [2], [3], [4]], ["a", "a", "b", "b"]
        >>> model = sw.GradientBoostingClassifier(n_estimators=3)
        >>> model.fit(X, y, X_val=[[0], [5]], y_val=["a", "b"]).n_iter_
        3
        """
        learner = self._learner()
        if callback := as_one_callback(callbacks, monitor, self):
            learner = replace(learner, callback=callback)
        validation = ValidationRows(X_val, y_val, sample_weight_val, offset_val, exposure_val)
        return self._fit(
            learner,
            Partition(X, y, sample_weight, groups, offset, exposure),
            validation if any(given is not None for given in validation) else None,
        )


class BoostingClassifier(_Boosting, StagedClassifier):
    """The methods of `GradientBoostingClassifier`."""

    def apply(self, X: Any) -> Integers:
        """Return the leaf at which each row ends in each tree.

        Parameters
        ----------
        X : DataFrame, array-like, sparse matrix, dict or list of dicts
            The rows, with the columns seen in `fit`. A dict by column name is one row.

        Returns
        -------
        ndarray of shape (n_rows, n_trees, n_classes), or (n_rows, n_trees, 1) for two classes
            The leaves' numbers, in scikit-learn's shape. The classes share their trees, and so their leaves.

        Examples
        --------
        >>> import splitwood as sw
        >>> X, y = [[1], [2], [3], [4]], ["a", "a", "b", "b"]
        >>> sw.GradientBoostingClassifier(n_estimators=3).fit(X, y).apply(X).shape
        (4, 3, 1)
        """
        scores = 1 if self.n_classes_ == 2 else self.n_classes_
        return super().apply(X)[:, :, None] * np.ones(scores, np.int32)

    def predict(self, X: Any, *, offset: Any = None) -> Array:
        """Predict each row's class.

        Parameters
        ----------
        X : DataFrame, array-like, sparse matrix, dict or list of dicts
            The rows, with the columns seen in `fit`. A dict by column name is one row.
        offset : array-like, float or str, default=None
            If `fit` had one: each row's offset, or the name of its column in `X`.

        Returns
        -------
        ndarray of shape (n_rows,)
            The likeliest class, unless `threshold` or `costs` is set. For a Dask table it is lazy.

        Examples
        --------
        >>> import splitwood as sw
        >>> X, y = [[1], [2], [3], [4]], ["a", "a", "b", "b"]
        >>> model = sw.GradientBoostingClassifier(n_estimators=3).fit(X, y)
        >>> model.predict([[0], [5]]).tolist()
        ['a', 'b']
        """
        return self._fitted_model().predict(X, offset=offset, n_jobs=self.n_jobs)

    def predict_proba(self, X: Any, *, offset: Any = None) -> Floats:
        """Predict each row's class probabilities.

        Parameters
        ----------
        X : DataFrame, array-like, sparse matrix, dict or list of dicts
            The rows, with the columns seen in `fit`. A dict by column name is one row.
        offset : array-like, float or str, default=None
            If `fit` had one: each row's offset, or the name of its column in `X`.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The probabilities, in the order of `classes_`.

        Examples
        --------
        >>> import splitwood as sw
        >>> X, y = [[1], [2], [3], [4]], ["a", "a", "b", "b"]
        >>> model = sw.GradientBoostingClassifier(n_estimators=3).fit(X, y)
        >>> model.predict_proba([[0]]).shape
        (1, 2)
        """
        return self._fitted_model().predict_proba(X, offset=offset, n_jobs=self.n_jobs)

    def decision_function(self, X: Any, *, offset: Any = None) -> Floats:
        """Return each row's raw scores, with any offset added.

        Parameters
        ----------
        X : DataFrame, array-like, sparse matrix, dict or list of dicts
            The rows, with the columns seen in `fit`. A dict by column name is one row.
        offset : array-like, float or str, default=None
            If `fit` had one: each row's offset, or the name of its column in `X`.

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
        return self._fitted_model().decision_function(X, offset=offset, n_jobs=self.n_jobs)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """Return the accuracy of the predictions.

        Parameters
        ----------
        X : DataFrame, array-like, sparse matrix, dict or list of dicts
            The rows, with the columns seen in `fit`. A dict by column name is one row.
        y : array-like of shape (n_rows,)
            The true target, with no missing values.
        sample_weight : array-like of shape (n_rows,), default=None
            The rows' weights in the score.
        offset : array-like, float or str, default=None
            If `fit` had one: each row's offset, or the name of its column in `X`.

        Returns
        -------
        float
            The weighted share of rows that are right.

        Examples
        --------
        >>> import splitwood as sw
        >>> X, y = [[1], [2], [3], [4]], ["a", "a", "b", "b"]
        >>> model = sw.GradientBoostingClassifier(n_estimators=3).fit(X, y)
        >>> model.score(X, y)
        1.0
        """
        return self._fitted_model().score(X, y, sample_weight, offset=offset, n_jobs=self.n_jobs)


class BoostingRegressor(_Boosting, Regressor):
    """The methods of `GradientBoostingRegressor`."""

    def predict(self, X: Any, *, offset: Any = None, exposure: Any = None) -> Array:
        """Predict each row's value.

        Parameters
        ----------
        X : DataFrame, array-like, sparse matrix, dict or list of dicts
            The rows, with the columns seen in `fit`. A dict by column name is one row.
        offset : array-like, float or str, default=None
            If `fit` had one: each row's offset, or the name of its column in `X`.
        exposure : array-like of shape (n_rows,), float or str, default=None
            If `fit` had one: each row's exposure, or the name of its column in `X`. None is one unit.

        Returns
        -------
        ndarray of shape (n_rows,), (n_rows, n_outputs) or (n_rows, n_quantiles)
            The predictions. For a Dask table they are lazy.

        Examples
        --------
        >>> import splitwood as sw
        >>> X, y = [[1], [2], [3], [4]], [10, 10, 20, 20]
        >>> model = sw.GradientBoostingRegressor(n_estimators=3).fit(X, y, offset=[1, 1, 11, 11])
        >>> model.predict([[0]], offset=[100]).round().tolist()
        [109.0]
        """
        return self._fitted_model().predict(X, offset=offset, exposure=exposure, n_jobs=self.n_jobs)

    def predict_interval(
        self, X: Any, coverage: float = USUAL_COVERAGE, *, offset: Any = None, exposure: Any = None
    ) -> Floats:
        """Return an interval for each row's target. It needs a fit with `intervals=True`.

        Parameters
        ----------
        X : DataFrame, array-like, sparse matrix, dict or list of dicts
            The rows, with the columns seen in `fit`. A dict by column name is one row.
        coverage : float, default=0.9
            The share of new rows whose target should lie within its interval.
        offset : array-like, float or str, default=None
            If `fit` had one: each row's offset, or the name of its column in `X`.
        exposure : array-like of shape (n_rows,), float or str, default=None
            If `fit` had one: each row's exposure, or the name of its column in `X`. None is one unit.

        Returns
        -------
        ndarray of shape (n_rows, 2) or (n_rows, n_outputs, 2)
            The lower and upper ends.

        Examples
        --------
        >>> import splitwood as sw
        >>> X, y = [[row] for row in range(60)], [row + row % 7 for row in range(60)]
        >>> model = sw.GradientBoostingRegressor(intervals=True).fit(X, y)
        >>> model.predict_interval([[5], [50]], 0.8).shape
        (2, 2)
        """
        model = self._fitted_model()
        return model.predict_interval(X, coverage, offset=offset, exposure=exposure, n_jobs=self.n_jobs)

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None, exposure: Any = None
    ) -> float:
        """Return the R² of the predictions. `splitwood.evaluate` has the scores that suit each loss.

        Parameters
        ----------
        X : DataFrame, array-like, sparse matrix, dict or list of dicts
            The rows, with the columns seen in `fit`. A dict by column name is one row.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
            The true target, with no missing values.
        sample_weight : array-like of shape (n_rows,), default=None
            The rows' weights in the score.
        offset : array-like, float or str, default=None
            If `fit` had one: each row's offset, or the name of its column in `X`.
        exposure : array-like of shape (n_rows,), float or str, default=None
            If `fit` had one: each row's exposure, or the name of its column in `X`. `y` holds totals.

        Returns
        -------
        float
            The coefficient of determination, averaged over the targets. For a list of quantiles, that of the
            nearest to the median.

        Examples
        --------
        >>> import splitwood as sw
        >>> X, y = [[1], [2], [3], [4]], [10, 10, 20, 20]
        >>> model = sw.GradientBoostingRegressor(n_estimators=3).fit(X, y)
        >>> model.score(X, y) > 0
        True
        """
        model = self._fitted_model()
        return model.score(X, y, sample_weight, offset=offset, exposure=exposure, n_jobs=self.n_jobs)
