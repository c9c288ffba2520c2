"""The methods and attributes that gradient boosting's two estimators share."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from splitwood.arrays import Floats, Integers
from splitwood.data.dataset import ValidationRows
from splitwood.distributed.partitions import Partition
from splitwood.estimators.ensemble import StagedClassifier, StagedEnsemble
from splitwood.estimators.members import BoostedTrees
from splitwood.estimators.with_offset import OffsetClassifier, OffsetRegressor
from splitwood.learn.boosting.hooks import as_one_callback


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


class BoostingClassifier(_Boosting, OffsetClassifier, StagedClassifier):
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


class BoostingRegressor(_Boosting, OffsetRegressor):
    """The methods of `GradientBoostingRegressor`."""
