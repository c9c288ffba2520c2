"""The additive model. docs/additive.md describes it."""

from typing import Any, Self

from splitwood.distributed.partitions import Partition
from splitwood.estimators.ensemble import EnsembleEstimator
from splitwood.estimators.with_offset import OffsetClassifier, OffsetRegressor
from splitwood.explain.term_text import constraint_notices
from splitwood.notices import warn_of


class _Additive(EnsembleEstimator):
    _method = "additive"

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        offset: Any = None,
        exposure: Any = None,
    ) -> Self:
        """Fit the model to a table.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix of shape (n_rows, n_features)
            The training table, with numbers, text, categories, dates and missing values as they are.
        y : array-like of shape (n_rows,)
            The target, with no missing values.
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

        Returns
        -------
        self
            The fitted estimator.

        Examples
        --------
        >>> import splitwood as sw
        >>> X, y = [[1], [2], [3], [4]], ["a", "a", "b", "b"]
        >>> sw.AdditiveClassifier().fit(X, y).predict([[0], [5]]).tolist()
        ['a', 'b']
        """
        self._fit(self._learner(), Partition(X, y, sample_weight, groups, offset, exposure))
        warn_of(constraint_notices(self.model_))
        return self


class AdditiveClassifier(_Additive, OffsetClassifier):
    """An additive model for classification, which is read like a tree and predicts nearly like boosting.

    The model is a curve for each column that helps, plus a few tables for pairs of columns. Each is boosted
    from tiny trees in eight bags. `splitwood.terms` and `splitwood.plot_terms` show the whole model.

    It takes a table as it is, with numbers, text, categories, dates and missing values. docs/additive.md
    describes the method.

    Parameters
    ----------
    loss : {"log_loss", "exponential"} or callable, default="log_loss"
        The loss to minimise. "exponential" is AdaBoost's, for two classes. `function(y, raw)` returns the
        gradients and hessians of your own, in the shape of `raw`. `y` holds each class's position in
        `classes_`, and `raw` the scores of `decision_function`.
    interactions : int or "auto", default="auto"
        The most pairs of columns to add, up to 200. "auto" is 10, and 0 adds none. Each must help on held-out
        rows.
    monotonic_cst : list, dict or None, default=None
        Monotonic constraints, as a list with a value for each column or a dict by column name: 1 if the
        prediction must not fall as the column rises, -1 if it must not rise, and 0 for no constraint.
        Unordered categories can't be constrained. It needs two classes, and is about the probability of
        `positive`, or if that isn't set, of the last class.
        A constrained column is in no pair.
    max_leaf_nodes : int, default=64
        The most steps that a curve may have, from 4. A pair may have four times as many. A term gets only as
        many as make a difference.
    max_bins : int, default=255
        The most bins into which each numeric, date or ordered column is cut, from 2 to 1,024.
    learning_rate : float, default=0.5
        The share of the best step that a round takes, above 0 and at most 1.
    max_iter : int, default=300
        The most rounds for the curves, and again for the pairs. Held-out rows usually stop them sooner.
    min_category_rows : int, default=3
        The fewest rows that a category needs. Rarer ones, which are often names, are pooled into one and kept
        out of the model. 1 pools none, and nor does a table of under 20 rows.
    class_weight : dict, "balanced" or None, default=None
        Factors for the rows' weights, as `{class: weight}`. "balanced" gives every class the same total
        weight, taking `sample_weight` into account.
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
    weight_type : {"sampling", "frequency"}, default="sampling"
        What `sample_weight` means. "sampling" weights are relative, so their scale changes nothing.
        "frequency" weights are whole counts, and a row of weight 5 is fitted as five rows.
    derive_columns : bool, default=True
        Whether to add the parts of dates that help on held-out rows. docs/derived-columns.md describes them.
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
    estimators_ : tuple of DecisionTreeRegressor
        A tree for each term, in the order of `splitwood.terms`. Each predicts what it adds to the raw scores.
    n_iter_ : int
        The number of rounds that were kept, for the curves and the pairs together.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the terms' variances over the training rows.
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    n_classes_ : int
        The number of classes.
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

    Examples
    --------
    >>> import pandas as pd
    >>> import splitwood as sw
    >>> X = pd.read_csv("examples/penguins.csv").dropna(subset="sex")
    >>> y = X.pop("sex")
    >>> model = sw.AdditiveClassifier().fit(X, y)
    >>> sw.terms(model)[0].name
    'body_mass_g'
    """

    def __init__(
        self,
        *,
        loss: Any = "log_loss",
        interactions: int | str = "auto",
        monotonic_cst: Any = None,
        max_leaf_nodes: int = 64,
        max_bins: int = 255,
        learning_rate: float = 0.5,
        max_iter: int = 300,
        min_category_rows: int = 3,
        class_weight: Any = None,
        positive: Any = None,
        threshold: float | None = None,
        costs: Any = None,
        weight_type: str = "sampling",
        derive_columns: bool = True,
        categorical_features: Any = None,
        missing_values: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self._store(locals())


class AdditiveRegressor(_Additive, OffsetRegressor):
    """An additive model for regression, which is read like a tree and predicts nearly like boosting.

    The model is a curve for each column that helps, plus a few tables for pairs of columns. Each is boosted
    from tiny trees in eight bags. `splitwood.terms` and `splitwood.plot_terms` show the whole model.

    It takes a table as it is, with numbers, text, categories, dates and missing values. docs/additive.md
    describes the method.

    Parameters
    ----------
    loss : str or callable, default="squared_error"
        The loss to minimise. "absolute_error" and "huber" resist outliers, and "quantile" predicts a
        quantile. "poisson" is for counts, "gamma" for amounts above 0, and "tweedie" for amounts that are
        often 0. `function(y, raw)` returns the gradients and hessians of your own loss, in the shape of
        `raw`; the model then predicts `raw`.
    quantile : float, list of float or None, default=None
        With `loss="quantile"`, the quantile to predict; None is 0.5. An ascending list gives a column for
        each, and they never cross. With `loss="huber"`, the quantile of the absolute errors up to which they
        are squared; None is 0.9. Other losses ignore it.
    power : float or None, default=None
        With `loss="tweedie"`, the power of the mean that the variance grows as, from 1 (Poisson) to 2
        (Gamma). None is 1.5.
    interactions : int or "auto", default="auto"
        The most pairs of columns to add, up to 200. "auto" is 10, and 0 adds none. Each must help on held-out
        rows.
    monotonic_cst : list, dict or None, default=None
        Monotonic constraints, as a list with a value for each column or a dict by column name: 1 if the
        prediction must not fall as the column rises, -1 if it must not rise, and 0 for no constraint.
        Unordered categories can't be constrained.
        A constrained column is in no pair.
    max_leaf_nodes : int, default=64
        The most steps that a curve may have, from 4. A pair may have four times as many. A term gets only as
        many as make a difference.
    max_bins : int, default=255
        The most bins into which each numeric, date or ordered column is cut, from 2 to 1,024.
    learning_rate : float, default=0.5
        The share of the best step that a round takes, above 0 and at most 1.
    max_iter : int, default=300
        The most rounds for the curves, and again for the pairs. Held-out rows usually stop them sooner.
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
        Whether to add the parts of dates that help on held-out rows. docs/derived-columns.md describes them.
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
    estimators_ : tuple of DecisionTreeRegressor
        A tree for each term, in the order of `splitwood.terms`. Each predicts what it adds to the raw scores.
    n_iter_ : int
        The number of rounds that were kept, for the curves and the pairs together.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the terms' variances over the training rows.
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

    Examples
    --------
    >>> import pandas as pd
    >>> import splitwood as sw
    >>> X = pd.read_csv("examples/penguins.csv").dropna(subset="body_mass_g")
    >>> y = X.pop("body_mass_g")
    >>> model = sw.AdditiveRegressor(monotonic_cst={"flipper_length_mm": 1}).fit(X, y)
    >>> model.predict(X.iloc[[0, -1]]).round(-3).tolist()
    [4000.0, 4000.0]
    """

    def __init__(
        self,
        *,
        loss: Any = "squared_error",
        quantile: Any = None,
        power: float | None = None,
        interactions: int | str = "auto",
        monotonic_cst: Any = None,
        max_leaf_nodes: int = 64,
        max_bins: int = 255,
        learning_rate: float = 0.5,
        max_iter: int = 300,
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
