"""The predicting methods of the estimators that have raw scores, and so take an offset."""

from typing import Any

from splitwood.arrays import Array, Floats
from splitwood.estimators.base import Classifier, Regressor
from splitwood.model.intervals import USUAL_COVERAGE


class OffsetClassifier(Classifier):
    """A classifier whose raw scores may start from an offset."""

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


class OffsetRegressor(Regressor):
    """A regressor whose raw scores may start from an offset."""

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
