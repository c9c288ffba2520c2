"""Bagging (Breiman, 1996) with random subspaces (Ho, 1998)."""

from typing import Any

from splitwood.arrays import Integers
from splitwood.estimators.base import Classifier
from splitwood.estimators.ensemble import BaggedEstimator, BaggedRegressor, MetaEstimator
from splitwood.model.ensemble import Combine


class _Bagging(MetaEstimator, BaggedEstimator):
    _method = "bagging"

    @property
    def estimators_features_(self) -> list[Integers]:
        """The columns that were drawn for each tree, by position. Derived ones follow the table's own."""
        width = len(self._fitted_model().schema.columns)
        return [bag.features(width) for bag, _ in self._warm_state.bags]


class BaggingClassifier(Classifier, _Bagging):
    """A bagged ensemble of trees for classification.

    Each tree is grown on its own sample of the rows and columns. It may be any single Splitwood tree.

    It takes a table as it is, with numbers, text, categories, dates and missing values. docs/ensembles.md
    describes the method.

    Parameters
    ----------
    estimator : Splitwood tree or None, default=None
        The single-tree classifier to grow. None is an unpruned CART tree. Its `categorical_features` and
        `missing_values` apply unless the ensemble has its own. So do its `class_weight` and `positive`.
    n_estimators : int, default=50
        The number of trees. scikit-learn's default is 10.
    max_samples : int, float or None, default=None
        The number of rows drawn for each tree, with or without `bootstrap`. A float is a share of the table's
        rows, and None is as many as it has.
    max_features : int, float, {"sqrt", "log2"} or None, default=1.0
        The number of columns drawn once for each tree. A float is a share of the
        columns, "sqrt" and "log2" are those functions of their number, and None is all of them.
    bootstrap : bool, default=True
        Whether each tree's rows are drawn with replacement.
    bootstrap_features : bool, default=False
        Whether each tree's columns are drawn with replacement.
    combine : {"mean", "median", "vote"}, default="mean"
        How the trees' probabilities are combined: by their mean, by their medians rescaled to add up to 1, or
        as the shares of the trees' votes.
    oob_score : bool or callable, default=False
        Whether to score the model on out-of-bag rows, by accuracy. A function of `(y_true, y_pred)` gives
        another score. It needs `bootstrap`, or a `max_samples` that leaves rows out.
    oob_importance : bool, default=False
        Whether to compute `oob_importances_`. It needs `bootstrap`, or a `max_samples` that leaves rows out.
    warm_start : bool, default=False
        Whether `fit` keeps the trees of the last fit, and adds more up to `n_estimators`.
    positive : class label or None, default=None
        The class that is the event of interest, to which `threshold` refers. Of two classes, None takes the
        one that means yes, such as 1, True or "yes", or else the rarer.
    threshold : float or None, default=None
        For two classes, the least probability at which `predict` gives the positive class. None predicts the
        likeliest class. It doesn't change the probabilities.
    costs : dict, array-like of shape (n_classes, n_classes) or None, default=None
        The costs of mistakes, with which `predict` gives the class of least expected cost. A dict is
        `{actual: cost}` or `{(actual, predicted): cost}`, and other mistakes cost 1. An array has a row for
        each actual class. It can't be combined with `threshold`.
    min_category_rows : int, default=3
        The fewest rows that a category needs. Rarer ones, which are often names, are pooled into one and kept
        out of the model. 1 pools none, and nor does a table of under 20 rows.
    weight_type : {"sampling", "frequency"}, default="sampling"
        What `sample_weight` means. "sampling" weights are relative, so their scale changes nothing.
        "frequency" weights are whole counts, and a row of weight 5 is fitted as five rows.
    derive_columns : bool, default=True
        Whether a date may also offer its hour, weekday, month and day of the year, where those help on
        held-out rows. docs/derived-columns.md describes them.
    categorical_features : list of str, list of int, boolean mask or None, default=None
        The columns to treat as categories although they hold numbers, by name or position. Text and
        categorical columns are categories already.
    missing_values : dict, list, scalar or None, default=None
        Further values that mean missing. A dict gives them by column, as in `{"income": [-9]}`. A list or a
        single value applies to every column.
    n_jobs : int or None, default=None
        The number of threads, which never changes the model. -1 is every core that the process may use, and
        -2 all but one. None is every core, up to `OMP_NUM_THREADS`; in scikit-learn it is one.
    random_state : int, RandomState or None, default=0
        The seed of every random choice, such as folds and samples. Unlike in scikit-learn it is fixed by
        default, so fits repeat. None uses NumPy's global generator.
    verbose : int, default=0
        Above 0, `fit` shows a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted. With several targets, a list of such arrays.
    n_classes_ : int
        The number of classes. With several targets, an array of those numbers.
    estimators_ : tuple of estimators
        The fitted trees, which `len`, indexing and iteration reach too. Each takes all the columns.
    estimator_ : estimator
        An unfitted tree with the parameters that those were grown with.
    estimators_samples_ : list of ndarray
        The rows that were drawn for each tree, by position.
    estimators_features_ : list of ndarray
        The columns that were drawn for each tree, by position.
    oob_score_ : float
        The score on out-of-bag rows. It needs `oob_score`.
    oob_decision_function_ : ndarray of shape (n_rows, n_classes)
        Each training row's probabilities from the trees that didn't draw it, or NaN if all did. Several
        targets add a last axis. It needs `oob_score`.
    oob_importances_ : ndarray of shape (n_features_in_,)
        Each column's permutation importance on out-of-bag rows, which is near 0 for a useless column. It
        needs `oob_importance`.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the total gain of the splits. It favours columns with many values.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns. It exists only if they had names.
    derived_features_ : list of str
        The names of the columns that were derived from those, such as a date's weekday.
    n_outputs_ : int
        The number of targets.
    model_ : Model
        The fitted model, which `splitwood.save` writes and which predicts without scikit-learn.
    traffic_ : Traffic
        The fit's `round_trips`, `bytes` and `restarts`. It exists only after a fit on a Dask cluster.

    Examples
    --------
    >>> import pandas as pd
    >>> import splitwood as sw
    >>> X = pd.read_csv("examples/penguins.csv")
    >>> y = X.pop("species")
    >>> model = sw.BaggingClassifier(sw.ID3Classifier(max_depth=3), n_estimators=10).fit(X, y)
    >>> model.predict(X.iloc[[0, -1]]).tolist()
    ['Adelie', 'Chinstrap']
    >>> len(model.estimators_)
    10
    """

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 50,
        *,
        max_samples: int | float | None = None,
        max_features: int | float | str | None = 1.0,
        bootstrap: bool = True,
        bootstrap_features: bool = False,
        combine: Combine = "mean",
        oob_score: Any = False,
        oob_importance: bool = False,
        warm_start: bool = False,
        positive: Any = None,
        threshold: float | None = None,
        costs: Any = None,
        min_category_rows: int = 3,
        weight_type: str = "sampling",
        derive_columns: bool = True,
        categorical_features: Any = None,
        missing_values: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self._store(locals())


class BaggingRegressor(_Bagging, BaggedRegressor):
    """A bagged ensemble of trees for regression.

    Each tree is grown on its own sample of the rows and columns. It may be any single Splitwood tree.

    It takes a table as it is, with numbers, text, categories, dates and missing values. docs/ensembles.md
    describes the method.

    Parameters
    ----------
    estimator : Splitwood tree or None, default=None
        The single-tree regressor to grow. None is an unpruned CART tree. Its `categorical_features` and
        `missing_values` apply unless the ensemble has its own.
    n_estimators : int, default=50
        The number of trees. scikit-learn's default is 10.
    max_samples : int, float or None, default=None
        The number of rows drawn for each tree, with or without `bootstrap`. A float is a share of the table's
        rows, and None is as many as it has.
    max_features : int, float, {"sqrt", "log2"} or None, default=1.0
        The number of columns drawn once for each tree. A float is a share of the
        columns, "sqrt" and "log2" are those functions of their number, and None is all of them.
    bootstrap : bool, default=True
        Whether each tree's rows are drawn with replacement.
    bootstrap_features : bool, default=False
        Whether each tree's columns are drawn with replacement.
    combine : {"mean", "median"}, default="mean"
        How the trees' predictions are combined.
    oob_score : bool or callable, default=False
        Whether to score the model on out-of-bag rows, by R². A function of `(y_true, y_pred)` gives another
        score. It needs `bootstrap`, or a `max_samples` that leaves rows out.
    oob_importance : bool, default=False
        Whether to compute `oob_importances_`. It needs `bootstrap`, or a `max_samples` that leaves rows out.
    warm_start : bool, default=False
        Whether `fit` keeps the trees of the last fit, and adds more up to `n_estimators`.
    min_category_rows : int, default=3
        The fewest rows that a category needs. Rarer ones, which are often names, are pooled into one and kept
        out of the model. 1 pools none, and nor does a table of under 20 rows.
    intervals : bool, default=False
        Whether to fit prediction intervals, for `predict_interval`. They are conformal, from rows that the
        fit holds out, and wider where errors are larger. docs/intervals.md describes them.
    weight_type : {"sampling", "frequency"}, default="sampling"
        What `sample_weight` means. "sampling" weights are relative, so their scale changes nothing.
        "frequency" weights are whole counts, and a row of weight 5 is fitted as five rows.
    derive_columns : bool, default=True
        Whether a date may also offer its hour, weekday, month and day of the year, where those help on
        held-out rows. docs/derived-columns.md describes them.
    categorical_features : list of str, list of int, boolean mask or None, default=None
        The columns to treat as categories although they hold numbers, by name or position. Text and
        categorical columns are categories already.
    missing_values : dict, list, scalar or None, default=None
        Further values that mean missing. A dict gives them by column, as in `{"income": [-9]}`. A list or a
        single value applies to every column.
    n_jobs : int or None, default=None
        The number of threads, which never changes the model. -1 is every core that the process may use, and
        -2 all but one. None is every core, up to `OMP_NUM_THREADS`; in scikit-learn it is one.
    random_state : int, RandomState or None, default=0
        The seed of every random choice, such as folds and samples. Unlike in scikit-learn it is fixed by
        default, so fits repeat. None uses NumPy's global generator.
    verbose : int, default=0
        Above 0, `fit` shows a progress bar.

    Attributes
    ----------
    estimators_ : tuple of estimators
        The fitted trees, which `len`, indexing and iteration reach too. Each takes all the columns.
    estimator_ : estimator
        An unfitted tree with the parameters that those were grown with.
    estimators_samples_ : list of ndarray
        The rows that were drawn for each tree, by position.
    estimators_features_ : list of ndarray
        The columns that were drawn for each tree, by position.
    oob_score_ : float
        The score on out-of-bag rows. It needs `oob_score`.
    oob_prediction_ : ndarray of shape (n_rows,) or (n_rows, n_outputs)
        Each training row's prediction from the trees that didn't draw it, or NaN if all did. It needs
        `oob_score`.
    oob_importances_ : ndarray of shape (n_features_in_,)
        Each column's permutation importance on out-of-bag rows, which is near 0 for a useless column. It
        needs `oob_importance`.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the total gain of the splits. It favours columns with many values.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns. It exists only if they had names.
    derived_features_ : list of str
        The names of the columns that were derived from those, such as a date's weekday.
    n_outputs_ : int
        The number of targets.
    model_ : Model
        The fitted model, which `splitwood.save` writes and which predicts without scikit-learn.
    traffic_ : Traffic
        The fit's `round_trips`, `bytes` and `restarts`. It exists only after a fit on a Dask cluster.

    Examples
    --------
    >>> import pandas as pd
    >>> import splitwood as sw
    >>> X = pd.read_csv("examples/penguins.csv").dropna(subset="body_mass_g")
    >>> y = X.pop("body_mass_g")
    >>> model = sw.BaggingRegressor(sw.ID3Regressor(max_depth=3), n_estimators=10).fit(X, y)
    >>> model.predict(X.iloc[[0, -1]]).round(-2).tolist()
    [3900.0, 3700.0]
    >>> len(model.estimators_)
    10
    """

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 50,
        *,
        max_samples: int | float | None = None,
        max_features: int | float | str | None = 1.0,
        bootstrap: bool = True,
        bootstrap_features: bool = False,
        combine: Combine = "mean",
        oob_score: Any = False,
        oob_importance: bool = False,
        warm_start: bool = False,
        min_category_rows: int = 3,
        intervals: bool = False,
        weight_type: str = "sampling",
        derive_columns: bool = True,
        categorical_features: Any = None,
        missing_values: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self._store(locals())
