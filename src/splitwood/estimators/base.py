"""The estimators' base classes, which turn parameters into a learner and predict with its model."""

import warnings
from dataclasses import replace
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.validation import check_is_fitted

from splitwood.arrays import Array, Floats, Integers
from splitwood.data.dataset import ValidationRows
from splitwood.distributed.dask_tables import as_partitions
from splitwood.distributed.fitting import train_on_partitions
from splitwood.distributed.partitions import Partition, is_partitioned
from splitwood.learn.learner import Learner, Trained
from splitwood.learn.requirements import NeedsWholeTable
from splitwood.methods import METHODS, Task
from splitwood.model.fitted import Model
from splitwood.model.intervals import USUAL_COVERAGE


class Estimator(BaseEstimator):
    """A scikit-learn estimator over one of the learners in splitwood.learn."""

    _method: ClassVar[str]
    _task: ClassVar[Task]

    n_jobs: int | None
    random_state: Any
    model_: Model
    _detail_names: tuple[str, ...] = ()
    _warm_state: Any = None

    @classmethod
    @cache
    def _get_param_names(cls) -> list[str]:
        """Cache the names, since scikit-learn would inspect the constructor on every call."""
        return super()._get_param_names()

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's arguments untouched, under their own names, as scikit-learn requires."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _settings(self) -> dict[str, Any]:
        settings = {
            name: getattr(self, name)
            for name in METHODS[self._method].learner_class.setting_names(self._task)
        }
        if settings.get("warm_start") and "model_" in self.__dict__:
            details = {name: getattr(self, f"{name}_") for name in self._detail_names}
            settings["earlier"] = Trained(self.model_, details, self._warm_state)
        return settings

    def _learner(self) -> Any:
        return METHODS[self._method].make_learner(self._task, **self._settings())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the model to a table.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix of shape (n_rows, n_features)
            The training table, with numbers, text, categories, dates and missing values as they are.
            Boosting, forests, bagging and CART with `max_bins` also take a Dask frame or array.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
            The target, with no missing values. CART, ID3, and forests and bagging of those take several.
        sample_weight : array-like of shape (n_rows,), default=None
            The rows' weights, read as `weight_type` says. A row of weight 0 is the same as no row.
        groups : array-like of shape (n_rows,), default=None
            A label for each row, such as its customer. Rows with one label stay together in every fold and
            sample.

        Returns
        -------
        self
            The fitted estimator.

        Examples
        --------
        >>> import splitwood as sw
        >>> X, y = [[1], [2], [3], [4]], ["a", "a", "b", "b"]
        >>> model = sw.DecisionTreeClassifier().fit(X, y)
        >>> model.n_features_in_
        1
        """
        return self._fit(self._learner(), Partition(X, y, sample_weight, groups))

    def _fit(self, learner: Learner, given: Partition, validation: ValidationRows | None = None) -> Self:
        X, y = given.X, given.y
        if is_partitioned(X):
            if validation is not None:
                raise NeedsWholeTable("X_val", "Leave it out, and pass groups if some rows belong together")
            learner.requirements()  # raises before any partition is computed, if the method can't use them
            return self._keep(train_on_partitions(learner, as_partitions(given)))
        dataset = learner.read(*given)
        if validation is not None:
            dataset = replace(dataset, validation=validation)
        is_column = len(dataset.targets) == 1 and not learner.takes_several_targets
        if is_column and (getattr(y, "ndim", None) or np.asarray(y).ndim) == 2:
            warnings.warn(
                "A column-vector y was passed when a 1d array was expected.", DataConversionWarning, 3
            )
        return self._keep(learner.train(dataset))

    def _keep(self, trained: Trained) -> Self:
        """Store the model and the details of a fit as attributes, in place of those of any earlier fit."""
        for name in self._detail_names:
            self.__dict__.pop(f"{name}_", None)
        self.__dict__.update({f"{name}_": value for name, value in trained.details.items()})
        self._detail_names, self._warm_state = tuple(trained.details), trained.warm_state
        model = trained.model
        self.model_, self.n_features_in_, self.n_outputs_ = model, model.n_features_in_, len(model.targets)
        return self

    def _fitted_model(self) -> Model:
        if "model_" not in self.__dict__:  # the full check would take longer than predicting a row
            check_is_fitted(self, "model_")
        return self.model_

    @property
    def feature_names_in_(self) -> Array:
        """The names of the columns seen in `fit`, as (n_features_in_,). It exists only if they had names."""
        return self._fitted_model().feature_names_in_

    @property
    def derived_features_(self) -> list[str]:
        """The names of the derived columns. In a tree's `feature`, their numbers follow the table's own."""
        return self._fitted_model().derived_features_

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the total gain of the splits, as (n_features_in_,)."""
        return self._fitted_model().feature_importances_

    def predict(self, X: Any) -> Array:
        """Predict each row's class or value.

        Parameters
        ----------
        X : DataFrame, array-like, sparse matrix, dict or list of dicts
            The rows, with the columns seen in `fit`. A dict by column name is one row.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_outputs)
            The predictions. A class is the likeliest, unless `threshold` or `costs` is set. For a Dask table
            they are lazy.

        Examples
        --------
        >>> import splitwood as sw
        >>> X, y = [[1], [2], [3], [4]], ["a", "a", "b", "b"]
        >>> model = sw.DecisionTreeClassifier().fit(X, y)
        >>> model.predict([[0], [5]]).tolist()
        ['a', 'b']
        """
        return self._fitted_model().predict(X, n_jobs=self.n_jobs)

    def apply(self, X: Any) -> Integers:
        """Return the node at which each row ends.

        Parameters
        ----------
        X : DataFrame, array-like, sparse matrix, dict or list of dicts
            The rows, with the columns seen in `fit`. A dict by column name is one row.

        Returns
        -------
        ndarray of shape (n_rows,), or (n_rows, n_trees) for an ensemble
            The nodes' numbers. Each is a leaf, unless an ID3 or C4.5 split has no branch for the row. A row
            that C4.5 shares among branches follows the heaviest.

        Examples
        --------
        >>> import splitwood as sw
        >>> X, y = [[1], [2], [3], [4]], ["a", "a", "b", "b"]
        >>> model = sw.DecisionTreeClassifier().fit(X, y)
        >>> model.apply(X).tolist()
        [1, 1, 2, 2]
        """
        return self._fitted_model().apply(X, n_jobs=self.n_jobs)

    def decision_path(self, X: Any) -> Any:
        """Return the nodes through which each row passes.

        Parameters
        ----------
        X : DataFrame, array-like, sparse matrix, dict or list of dicts
            The rows, with the columns seen in `fit`. A dict by column name is one row.

        Returns
        -------
        sparse matrix of shape (n_rows, n_nodes)
            1 where the row passes through the node. An ensemble returns a pair: its trees' matrices side by
            side, and the n_trees + 1 column offsets that bound them.

        Examples
        --------
        >>> import splitwood as sw
        >>> X, y = [[1], [2], [3], [4]], ["a", "a", "b", "b"]
        >>> model = sw.DecisionTreeClassifier().fit(X, y)
        >>> model.decision_path([[0]]).toarray().tolist()
        [[1, 1, 0]]
        """
        return self._fitted_model().decision_path(X, n_jobs=self.n_jobs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.target_tags.multi_output = self._task in METHODS[self._method].learner_class.several_targets
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = tags.target_tags.multi_output
        return tags


class Classifier(ClassifierMixin, Estimator):
    """The base of the estimators that predict classes."""

    _task = "classification"

    @property
    def classes_(self) -> Any:
        """The class labels, sorted. With several targets, a list of such arrays."""
        return self._fitted_model().classes_

    @property
    def n_classes_(self) -> Any:
        """The number of classes. With several targets, an array of those numbers."""
        classes = self.classes_
        return np.array([len(labels) for labels in classes]) if isinstance(classes, list) else len(classes)

    def predict_proba(self, X: Any) -> Any:
        """Predict each row's class probabilities.

        Parameters
        ----------
        X : DataFrame, array-like, sparse matrix, dict or list of dicts
            The rows, with the columns seen in `fit`. A dict by column name is one row.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The probabilities, in the order of `classes_`. With several targets, a list of such arrays.

        Examples
        --------
        >>> import splitwood as sw
        >>> X, y = [[1], [2], [3], [4]], ["a", "a", "b", "b"]
        >>> model = sw.DecisionTreeClassifier().fit(X, y)
        >>> model.predict_proba([[0]]).tolist()
        [[1.0, 0.0]]
        """
        return self._fitted_model().predict_proba(X, n_jobs=self.n_jobs)

    def predict_log_proba(self, X: Any) -> Any:
        """Predict the natural logarithms of each row's class probabilities.

        Parameters
        ----------
        X : DataFrame, array-like, sparse matrix, dict or list of dicts
            The rows, with the columns seen in `fit`. A dict by column name is one row.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The logarithms, in the order of `classes_`. With several targets, a list of such arrays.

        Examples
        --------
        >>> import splitwood as sw
        >>> X, y = [[1], [2], [3], [4]], ["a", "a", "b", "b"]
        >>> model = sw.DecisionTreeClassifier().fit(X, y)
        >>> model.predict_log_proba([[0]]).tolist()
        [[0.0, -inf]]
        """
        probabilities = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return (
                [np.log(one) for one in probabilities]
                if isinstance(probabilities, list)
                else np.log(probabilities)
            )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of the predictions.

        Parameters
        ----------
        X : DataFrame, array-like, sparse matrix, dict or list of dicts
            The rows, with the columns seen in `fit`. A dict by column name is one row.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
            The true target, with no missing values.
        sample_weight : array-like of shape (n_rows,), default=None
            The rows' weights in the score.

        Returns
        -------
        float
            The weighted share of rows that are right. With several targets, all of a row's must be.

        Examples
        --------
        >>> import splitwood as sw
        >>> X, y = [[1], [2], [3], [4]], ["a", "a", "b", "b"]
        >>> model = sw.DecisionTreeClassifier().fit(X, y)
        >>> model.score(X, ["a", "a", "a", "b"])
        0.75
        """
        return self._fitted_model().score(X, y, sample_weight, n_jobs=self.n_jobs)


class Regressor(RegressorMixin, Estimator):
    """The base of the estimators that predict numbers."""

    _task = "regression"

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, *, exposure: Any = None
    ) -> Self:
        """Fit the model to a table.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix of shape (n_rows, n_features)
            The training table, with numbers, text, categories, dates and missing values as they are.
            Forests, bagging and CART with `max_bins` also take a Dask frame or array.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
            The target, with no missing values. CART, ID3, and forests and bagging of those take several.
        sample_weight : array-like of shape (n_rows,), default=None
            The rows' weights, read as `weight_type` says. A row of weight 0 is the same as no row.
        groups : array-like of shape (n_rows,), default=None
            A label for each row, such as its customer. Rows with one label stay together in every fold and
            sample.
        exposure : array-like of shape (n_rows,), default=None
            How much time or volume each row's `y` is a total over, such as a policy's years.
            The model then predicts the rate for one unit, and its totals balance on these rows.

        Returns
        -------
        self
            The fitted estimator.

        Examples
        --------
        >>> import splitwood as sw
        >>> X, y = [[1], [2], [3], [4]], [10, 10, 20, 20]
        >>> model = sw.DecisionTreeRegressor().fit(X, y, exposure=[2, 2, 2, 2])
        >>> model.predict([[1], [4]]).tolist()
        [5.0, 10.0]
        """
        return self._fit(self._learner(), Partition(X, y, sample_weight, groups, None, exposure))

    def predict(self, X: Any, *, exposure: Any = None) -> Array:
        """Predict each row's value.

        Parameters
        ----------
        X : DataFrame, array-like, sparse matrix, dict or list of dicts
            The rows, with the columns seen in `fit`. A dict by column name is one row.
        exposure : array-like of shape (n_rows,), float or str, default=None
            If `fit` had one: each row's exposure, or the name of its column in `X`. None is one unit.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_outputs)
            The predictions. For a Dask table they are lazy.

        Examples
        --------
        >>> import splitwood as sw
        >>> X, y = [[1], [2], [3], [4]], [10, 10, 20, 20]
        >>> model = sw.DecisionTreeRegressor().fit(X, y)
        >>> model.predict([[0], [5]]).tolist()
        [10.0, 20.0]
        """
        return self._fitted_model().predict(X, exposure=exposure, n_jobs=self.n_jobs)

    def predict_interval(self, X: Any, coverage: float = USUAL_COVERAGE, *, exposure: Any = None) -> Floats:
        """Return an interval for each row's target. It needs a fit with `intervals=True`.

        Parameters
        ----------
        X : DataFrame, array-like, sparse matrix, dict or list of dicts
            The rows, with the columns seen in `fit`. A dict by column name is one row.
        coverage : float, default=0.9
            The share of new rows whose target should lie within its interval.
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
        >>> model = sw.DecisionTreeRegressor(intervals=True).fit(X, y)
        >>> model.predict_interval([[5], [50]], 0.8).shape
        (2, 2)
        """
        return self._fitted_model().predict_interval(X, coverage, exposure=exposure, n_jobs=self.n_jobs)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, exposure: Any = None) -> float:
        """Return the R² of the predictions.

        Parameters
        ----------
        X : DataFrame, array-like, sparse matrix, dict or list of dicts
            The rows, with the columns seen in `fit`. A dict by column name is one row.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
            The true target, with no missing values.
        sample_weight : array-like of shape (n_rows,), default=None
            The rows' weights in the score.
        exposure : array-like of shape (n_rows,), float or str, default=None
            If `fit` had one: each row's exposure, or the name of its column in `X`. `y` holds totals.

        Returns
        -------
        float
            The coefficient of determination, averaged over the targets.

        Examples
        --------
        >>> import splitwood as sw
        >>> X, y = [[1], [2], [3], [4]], [10, 10, 20, 20]
        >>> model = sw.DecisionTreeRegressor().fit(X, y)
        >>> model.score(X, y)
        1.0
        """
        return self._fitted_model().score(X, y, sample_weight, exposure=exposure, n_jobs=self.n_jobs)
