"""ID3 (Quinlan, 1986). docs/methods.md describes it."""

from typing import Any

from splitwood.estimators.base import Classifier, Regressor
from splitwood.estimators.tree import TreeEstimator


class ID3Classifier(Classifier, TreeEstimator):
    """An ID3 decision tree for classification.

    A split has a branch for each category, and one for missing values. Numbers split at a threshold. The tree
    is unpruned by default, and favours columns with many categories.

    It takes a table as it is, with numbers, text, categories, dates and missing values. docs/methods.md
    describes the method.

    Parameters
    ----------
    criterion : {"entropy", "gini"}, default="entropy"
        The impurity that splits reduce. The drop in "entropy" is the information gain.
    max_depth : int or None, default=None
        The most splits between the root and a leaf. None sets no limit.
    min_samples_split : int or float, default=2
        The fewest rows that a node needs to be split. A float is a share of the table's rows.
    min_samples_leaf : int or float, default=1
        The fewest rows that a leaf may hold. A float is a share of the table's rows. Every branch must meet
        it, so one rare category can rule a column out.
    min_weight_fraction_leaf : float, default=0.0
        The smallest share of the total weight that a leaf may hold, from 0 to 0.5.
    max_leaf_nodes : int or None, default=None
        The most leaves that a tree may have. The best splits are made first. None sets no limit.
    min_impurity_decrease : float, default=0.0
        The least drop in impurity that a split must bring, weighted by the node's share of the total weight.
    class_weight : dict, list of dicts, "balanced" or None, default=None
        Factors for the rows' weights, as `{class: weight}`; with several targets, a list of one dict for
        each. "balanced" gives every class the same total weight, taking `sample_weight` into account.
    prune : {"auto", "cost_complexity", "reduced_error", "error_based"} or None, default=None
        How to prune the tree. "cost_complexity" chooses its size, and how far its leaves are shrunk toward
        their ancestors, by cross-validation. "reduced_error" prunes on held-out rows. "error_based" prunes by
        C4.5's estimates of the errors. None doesn't prune. "auto" is the same as None.
    ccp_alpha : float or None, default=None
        The cost per leaf for cost-complexity pruning: a subtree stays only if it lowers the impurity by more
        than this for each leaf that it adds. It takes the place of `prune="auto"` and of cross-validation, so
        0, scikit-learn's default, keeps the full tree.
    cv : int, splitter, iterable of (train, test) pairs or None, default=None
        The folds for pruning. None is 10 shuffled folds, or 5 above 20,000 rows, and leaves a table of under
        20 rows unpruned. "reduced_error" holds out the last fold, by default a third of the rows.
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

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted. With several targets, a list of such arrays.
    n_classes_ : int
        The number of classes. With several targets, an array of those numbers.
    tree_ : Tree
        The nodes in level order, under scikit-learn's array names. `tree_.observed` is `tree_.value` before
        shrinkage and constraints.
    ccp_alpha_ : float
        The cost per leaf that was applied, or 0 if there was none.
    shrinkage_ : float
        The strength with which nodes were shrunk toward their ancestors, or 0 if they weren't.
    max_features_ : int
        The number of columns tried at each node.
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
    >>> model = sw.ID3Classifier(max_depth=2).fit(X, y)
    >>> model.predict(X.iloc[[0, -1]]).tolist()
    ['Adelie', 'Chinstrap']
    >>> model.get_depth()
    2
    """

    _method = "id3"

    def __init__(
        self,
        *,
        criterion: str = "entropy",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        prune: str | None = None,
        ccp_alpha: float | None = None,
        cv: Any = None,
        positive: Any = None,
        threshold: float | None = None,
        costs: Any = None,
        weight_type: str = "sampling",
        derive_columns: bool = True,
        categorical_features: Any = None,
        missing_values: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self._store(locals())


class ID3Regressor(Regressor, TreeEstimator):
    """An ID3 decision tree for regression.

    A split has a branch for each category, and one for missing values. Numbers split at a threshold. The tree
    is unpruned by default, and favours columns with many categories.

    It takes a table as it is, with numbers, text, categories, dates and missing values. docs/methods.md
    describes the method.

    Parameters
    ----------
    criterion : {"variance", "std"}, default="variance"
        The impurity that splits reduce: the target's variance, or its standard deviation.
    max_depth : int or None, default=None
        The most splits between the root and a leaf. None sets no limit.
    min_samples_split : int or float, default=2
        The fewest rows that a node needs to be split. A float is a share of the table's rows.
    min_samples_leaf : int or float, default=1
        The fewest rows that a leaf may hold. A float is a share of the table's rows. Every branch must meet
        it, so one rare category can rule a column out.
    min_weight_fraction_leaf : float, default=0.0
        The smallest share of the total weight that a leaf may hold, from 0 to 0.5.
    max_leaf_nodes : int or None, default=None
        The most leaves that a tree may have. The best splits are made first. None sets no limit.
    min_impurity_decrease : float, default=0.0
        The least drop in impurity that a split must bring, weighted by the node's share of the total weight.
    prune : {"auto", "cost_complexity", "reduced_error"} or None, default=None
        How to prune the tree. "cost_complexity" chooses its size, and how far its leaves are shrunk toward
        their ancestors, by cross-validation. "reduced_error" prunes on held-out rows. None doesn't prune.
        "auto" is the same as None.
    ccp_alpha : float or None, default=None
        The cost per leaf for cost-complexity pruning: a subtree stays only if it lowers the impurity by more
        than this for each leaf that it adds. It takes the place of `prune="auto"` and of cross-validation, so
        0, scikit-learn's default, keeps the full tree.
    cv : int, splitter, iterable of (train, test) pairs or None, default=None
        The folds for pruning. None is 10 shuffled folds, or 5 above 20,000 rows, and leaves a table of under
        20 rows unpruned. "reduced_error" holds out the last fold, by default a third of the rows.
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

    Attributes
    ----------
    tree_ : Tree
        The nodes in level order, under scikit-learn's array names. `tree_.observed` is `tree_.value` before
        shrinkage and constraints.
    ccp_alpha_ : float
        The cost per leaf that was applied, or 0 if there was none.
    shrinkage_ : float
        The strength with which nodes were shrunk toward their ancestors, or 0 if they weren't.
    max_features_ : int
        The number of columns tried at each node.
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
    >>> model = sw.ID3Regressor(max_depth=2).fit(X, y)
    >>> model.predict(X.iloc[[0, -1]]).round(-2).tolist()
    [4000.0, 3600.0]
    >>> model.get_depth()
    2
    """

    _method = "id3"

    def __init__(
        self,
        *,
        criterion: str = "variance",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        prune: str | None = None,
        ccp_alpha: float | None = None,
        cv: Any = None,
        intervals: bool = False,
        weight_type: str = "sampling",
        derive_columns: bool = True,
        categorical_features: Any = None,
        missing_values: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self._store(locals())
