"""The best small tree that a bounded search can find. docs/lookahead.md describes it."""

from typing import Any

from splitwood.estimators.base import Classifier, Regressor
from splitwood.estimators.tree import TreeEstimator


class LookaheadTreeClassifier(Classifier, TreeEstimator):
    """A small decision tree for classification, found by lookahead search.

    A greedy tree can't see that a weak split opens up a strong one. This one searches several splits deep,
    within a bounded amount of work.

    It takes a table as it is, with numbers, text, categories, dates and missing values. docs/lookahead.md
    describes the method.

    Parameters
    ----------
    criterion : {"gini", "misclassification"}, default="gini"
        The loss that the whole tree minimises. "misclassification" counts mistakes, and gives poorer
        probabilities.
    max_depth : int or None, default=3
        The most splits between the root and a leaf. None sets no limit. Together with `max_leaf_nodes` it
        must allow at most 256 leaves.
    max_leaf_nodes : int or None, default=None
        The most leaves that a tree may have. None sets no limit. `max_depth` applies too, so set that to None
        for a limit on leaves alone.
    min_samples_leaf : int or float, default=1
        The fewest rows that a leaf may hold. A float is a share of the table's rows.
    effort : float, default=1.0
        A factor for the work of the search. 1 is about a second for each search at depth 3. The work is
        counted and not timed, so the tree is the same on any machine.
    class_weight : dict, "balanced" or None, default=None
        Factors for the rows' weights, as `{class: weight}`. "balanced" gives every class the same total
        weight, taking `sample_weight` into account.
    prune : {"auto", "cost_complexity"} or None, default="auto"
        "auto" and "cost_complexity" choose the penalty per leaf, and how far the leaves are shrunk toward
        their ancestors, by cross-validation. None applies neither.
    ccp_alpha : float or None, default=None
        The penalty per leaf in the search: the drop in the criterion that each leaf must bring. It takes the
        place of cross-validation.
    cv : int, splitter, iterable of (train, test) pairs or None, default=None
        The folds that choose the penalty per leaf. None is 5 shuffled folds, of which a table over 5,000 rows
        runs only enough to hold out 4,000. A table of under 20 rows then gets no penalty.
    category_penalty : float or "auto", default="auto"
        The penalty on a split's gain for each category after the second, in units of what a category of pure
        noise would gain. It stops a column with many categories from winning by chance. "auto" is 1.25, and 0
        turns it off.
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
    verbose : int, default=0
        Above 0, `fit` shows a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    n_classes_ : int
        The number of classes.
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
    >>> model = sw.LookaheadTreeClassifier(max_depth=2, prune=None).fit(X, y)
    >>> model.predict(X.iloc[[0, -1]]).tolist()
    ['Adelie', 'Chinstrap']
    >>> model.get_n_leaves()
    4
    """

    _method = "lookahead"

    def __init__(
        self,
        *,
        criterion: str = "gini",
        max_depth: int | None = 3,
        max_leaf_nodes: int | None = None,
        min_samples_leaf: int | float = 1,
        effort: float = 1.0,
        class_weight: Any = None,
        prune: str | None = "auto",
        ccp_alpha: float | None = None,
        cv: Any = None,
        category_penalty: float | str = "auto",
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


class LookaheadTreeRegressor(Regressor, TreeEstimator):
    """A small decision tree for regression, found by lookahead search.

    A greedy tree can't see that a weak split opens up a strong one. This one searches several splits deep,
    within a bounded amount of work.

    It takes a table as it is, with numbers, text, categories, dates and missing values. docs/lookahead.md
    describes the method.

    Parameters
    ----------
    criterion : {"squared_error"}, default="squared_error"
        The loss that the whole tree minimises.
    max_depth : int or None, default=3
        The most splits between the root and a leaf. None sets no limit. Together with `max_leaf_nodes` it
        must allow at most 256 leaves.
    max_leaf_nodes : int or None, default=None
        The most leaves that a tree may have. None sets no limit. `max_depth` applies too, so set that to None
        for a limit on leaves alone.
    min_samples_leaf : int or float, default=1
        The fewest rows that a leaf may hold. A float is a share of the table's rows.
    effort : float, default=1.0
        A factor for the work of the search. 1 is about a second for each search at depth 3. The work is
        counted and not timed, so the tree is the same on any machine.
    prune : {"auto", "cost_complexity"} or None, default="auto"
        "auto" and "cost_complexity" choose the penalty per leaf, and how far the leaves are shrunk toward
        their ancestors, by cross-validation. None applies neither.
    ccp_alpha : float or None, default=None
        The penalty per leaf in the search: the drop in the criterion that each leaf must bring. It takes the
        place of cross-validation.
    cv : int, splitter, iterable of (train, test) pairs or None, default=None
        The folds that choose the penalty per leaf. None is 5 shuffled folds, of which a table over 5,000 rows
        runs only enough to hold out 4,000. A table of under 20 rows then gets no penalty.
    category_penalty : float or "auto", default="auto"
        The penalty on a split's gain for each category after the second, in units of what a category of pure
        noise would gain. It stops a column with many categories from winning by chance. "auto" is 1.25, and 0
        turns it off.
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
    >>> model = sw.LookaheadTreeRegressor(max_depth=2, prune=None).fit(X, y)
    >>> model.predict(X.iloc[[0, -1]]).round(-2).tolist()
    [4000.0, 3400.0]
    >>> model.get_n_leaves()
    4
    """

    _method = "lookahead"

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = 3,
        max_leaf_nodes: int | None = None,
        min_samples_leaf: int | float = 1,
        effort: float = 1.0,
        prune: str | None = "auto",
        ccp_alpha: float | None = None,
        cv: Any = None,
        category_penalty: float | str = "auto",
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
