"""AdaBoost over any Splitwood tree."""

from collections.abc import Iterator
from typing import Any

from splitwood.estimators.base import Regressor
from splitwood.estimators.ensemble import MetaEstimator, StagedClassifier, StagedEnsemble
from splitwood.evaluation.plain_score import score_of


class _AdaBoost(MetaEstimator, StagedEnsemble):
    _method = "adaboost"

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """Yield the accuracy or the R² after each round.

        Parameters
        ----------
        X : DataFrame, array-like, sparse matrix, dict or list of dicts
            The rows, with the columns seen in `fit`. A dict by column name is one row.
        y : array-like of shape (n_rows,)
            The true target, with no missing values.
        sample_weight : array-like of shape (n_rows,), default=None
            The rows' weights in the score.

        Yields
        ------
        float
            What `score` gives with the trees up to that round.

        Examples
        --------
        >>> import splitwood as sw
        >>> X, y = [[1], [2], [3], [4]], ["a", "a", "b", "b"]
        >>> [*sw.AdaBoostClassifier().fit(X, y).staged_score(X, y)]
        [1.0]
        """
        return (score_of(self.model_, predicted, y, sample_weight) for predicted in self.staged_predict(X))


class AdaBoostClassifier(StagedClassifier, _AdaBoost):
    """An AdaBoost ensemble of trees for classification.

    Each tree concentrates on the rows that the earlier ones got wrong. This is SAMME, a weighted vote of the
    trees. A perfect tree, or one that is no better than chance, ends the fit early.

    It takes a table as it is, with numbers, text, categories, dates and missing values. docs/ensembles.md
    describes the method.

    Parameters
    ----------
    estimator : Splitwood tree or None, default=None
        The single-tree classifier to grow. None is a CART tree of depth 2 * ceil(log2(n_classes)) - 1: a
        stump for two classes, and unlike in scikit-learn deeper for more. Its `categorical_features` and
        `missing_values` apply unless the ensemble has its own. So do its `class_weight` and `positive`.
    n_estimators : int, default=50
        The most rounds, each of which adds a tree.
    learning_rate : float, default=1.0
        The factor that scales each tree's weight.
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
        The class labels, sorted.
    n_classes_ : int
        The number of classes.
    estimators_ : tuple of estimators
        The fitted trees, which `len`, indexing and iteration reach too. Each takes all the columns.
    estimator_ : estimator
        An unfitted tree with the parameters that those were grown with.
    estimator_weights_ : ndarray of shape (n_trees,)
        Each tree's weight.
    estimator_errors_ : ndarray of shape (n_trees,)
        Each tree's weighted error in its own round.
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

    Examples
    --------
    >>> import pandas as pd
    >>> import splitwood as sw
    >>> X = pd.read_csv("examples/penguins.csv")
    >>> y = X.pop("species")
    >>> model = sw.AdaBoostClassifier(n_estimators=10).fit(X, y)
    >>> model.predict(X.iloc[[0, -1]]).tolist()
    ['Adelie', 'Chinstrap']
    >>> len(model.estimator_weights_)
    10
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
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


class AdaBoostRegressor(Regressor, _AdaBoost):
    """An AdaBoost ensemble of trees for regression.

    Each tree concentrates on the rows that the earlier ones got wrong. This is AdaBoost.R2, which predicts
    the trees' weighted median. A perfect tree, or one that is no better than chance, ends the fit early.

    It takes a table as it is, with numbers, text, categories, dates and missing values. docs/ensembles.md
    describes the method.

    Parameters
    ----------
    estimator : Splitwood tree or None, default=None
        The single-tree regressor to grow. None is a CART tree of depth 3. Its `categorical_features` and
        `missing_values` apply unless the ensemble has its own.
    n_estimators : int, default=50
        The most rounds, each of which adds a tree.
    learning_rate : float, default=1.0
        The factor that scales each tree's weight.
    loss : {"linear", "square", "exponential"}, default="linear"
        How a row's error, as a share of the largest, becomes the loss that raises its weight.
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
    estimator_weights_ : ndarray of shape (n_trees,)
        Each tree's weight.
    estimator_errors_ : ndarray of shape (n_trees,)
        Each tree's weighted error in its own round.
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

    Examples
    --------
    >>> import pandas as pd
    >>> import splitwood as sw
    >>> X = pd.read_csv("examples/penguins.csv").dropna(subset="body_mass_g")
    >>> y = X.pop("body_mass_g")
    >>> model = sw.AdaBoostRegressor(n_estimators=10).fit(X, y)
    >>> model.predict(X.iloc[[0, -1]]).round(-2).tolist()
    [3900.0, 3500.0]
    >>> len(model.estimator_weights_)
    10
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        loss: str = "linear",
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
