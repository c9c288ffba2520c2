"""Random forests (Breiman, 2001) and extremely randomised trees (Geurts, Ernst and Wehenkel, 2006)."""

from typing import Any

from splitwood.estimators.base import Classifier
from splitwood.estimators.ensemble import BaggedEstimator, BaggedRegressor
from splitwood.estimators.members import unfitted
from splitwood.model.ensemble import Combine


class _Forest(BaggedEstimator):
    @property
    def estimator(self) -> Any:
        """An unfitted tree with the forest's parameters. `estimator_` has those of the last fit."""
        return unfitted(self._learner().tree())


class RandomForestClassifier(Classifier, _Forest):
    """A random forest for classification.

    Each CART tree is grown on a bootstrap sample, and tries a random subset of the columns at each node.

    It takes a table as it is, with numbers, text, categories, dates and missing values. docs/ensembles.md
    describes the method.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    criterion : {"gini", "entropy", "log_loss", "auto"}, default="gini"
        The impurity that splits reduce. "log_loss" is the same as "entropy", and "auto" as "gini".
    max_depth : int or None, default=None
        The most splits between the root and a leaf. None sets no limit.
    min_samples_split : int or float, default=2
        The fewest rows that a node needs to be split. A float is a share of the table's rows.
    min_samples_leaf : int or float, default=1
        The fewest rows that a leaf may hold. A float is a share of the table's rows.
    min_weight_fraction_leaf : float, default=0.0
        The smallest share of the total weight that a leaf may hold, from 0 to 0.5.
    max_features : int, float, {"auto", "sqrt", "log2"} or None, default="auto"
        The number of columns drawn at each node. A float is a share of the columns, "sqrt" and "log2" are
        those functions of their number, and None is all of them. "auto" is 1.5 times the square root;
        scikit-learn's default is "sqrt".
    max_leaf_nodes : int or None, default=None
        The most leaves that a tree may have. The best splits are made first. None sets no limit.
    min_impurity_decrease : float, default=0.0
        The least drop in impurity that a split must bring, weighted by the node's share of the total weight.
    bootstrap : bool, default=True
        Whether each tree's rows are drawn with replacement.
    max_samples : int, float or None, default=None
        The number of rows drawn for each tree, with or without `bootstrap`. A float is a share of the table's
        rows, and None is as many as it has.
    oob_score : bool or callable, default=False
        Whether to score the model on out-of-bag rows, by accuracy. A function of `(y_true, y_pred)` gives
        another score. It needs `bootstrap`, or a `max_samples` that leaves rows out.
    oob_importance : bool, default=False
        Whether to compute `oob_importances_`. It needs `bootstrap`, or a `max_samples` that leaves rows out.
    warm_start : bool, default=False
        Whether `fit` keeps the trees of the last fit, and adds more up to `n_estimators`.
    class_weight : dict, list of dicts, {"balanced", "balanced_subsample"} or None, default=None
        Factors for the rows' weights, as `{class: weight}`; with several targets, a list of one dict for
        each. "balanced" gives every class the same total weight, taking `sample_weight` into account.
        "balanced_subsample" is the same. Rows of a light class are drawn less often, since a fully grown tree
        would ignore their weights.
    ccp_alpha : float or None, default=None
        The cost per leaf for cost-complexity pruning: a subtree stays only if it lowers the impurity by more
        than this for each leaf that it adds. None and 0 prune nothing.
    monotonic_cst : list, dict or None, default=None
        Monotonic constraints, as a list with a value for each column or a dict by column name: 1 if the
        prediction must not fall as the column rises, -1 if it must not rise, and 0 for no constraint.
        Unordered categories can't be constrained. It needs two classes, and is about the probability of
        `positive`, or if that isn't set, of the last class.
    interaction_cst : {"pairwise", "no_interactions"}, list of groups of columns or None, default=None
        Which columns may be tested on one path from a tree's root. Given groups, by name or position, a
        path's columns must all be in one group; the columns in no group form another. "pairwise" allows any
        two columns, and "no_interactions" only one.
    max_bins : int, "auto" or None, default="auto"
        The most bins into which each numeric, date or ordered column is cut, from 2 to 65,535. Only the bins'
        edges are tried as thresholds. None tries every threshold. "auto" uses 255 bins, and tries every
        threshold once a node's rows fall in 16 bins or fewer.
    combine : {"mean", "median", "vote"}, default="mean"
        How the trees' probabilities are combined: by their mean, by their medians rescaled to add up to 1, or
        as the shares of the trees' votes.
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
    >>> model = sw.RandomForestClassifier(oob_score=True).fit(X, y)
    >>> model.predict(X.iloc[[0, -1]]).tolist()
    ['Adelie', 'Chinstrap']
    >>> round(model.oob_score_, 1)
    1.0
    """

    _method = "forest"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = "auto",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        max_samples: int | float | None = None,
        oob_score: Any = False,
        oob_importance: bool = False,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float | None = None,
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        max_bins: int | str | None = "auto",
        combine: Combine = "mean",
        category_penalty: float | str = "auto",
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


class RandomForestRegressor(BaggedRegressor, _Forest):
    """A random forest for regression.

    Each CART tree is grown on a bootstrap sample, and tries a random subset of the columns at each node.

    It takes a table as it is, with numbers, text, categories, dates and missing values. docs/ensembles.md
    describes the method.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    criterion : {"squared_error", "absolute_error", "poisson"}, default="squared_error"
        The impurity that splits reduce. With "absolute_error" a leaf predicts its median, and the fit is
        slower. "poisson" needs a target that is never negative.
    max_depth : int or None, default=None
        The most splits between the root and a leaf. None sets no limit.
    min_samples_split : int or float, default=2
        The fewest rows that a node needs to be split. A float is a share of the table's rows.
    min_samples_leaf : int or float, default=1
        The fewest rows that a leaf may hold. A float is a share of the table's rows.
    min_weight_fraction_leaf : float, default=0.0
        The smallest share of the total weight that a leaf may hold, from 0 to 0.5.
    max_features : int, float, {"auto", "sqrt", "log2"} or None, default="auto"
        The number of columns drawn at each node. A float is a share of the columns, "sqrt" and "log2" are
        those functions of their number, and None is all of them. "auto" is two thirds of them; scikit-learn's
        default is all.
    max_leaf_nodes : int or None, default=None
        The most leaves that a tree may have. The best splits are made first. None sets no limit.
    min_impurity_decrease : float, default=0.0
        The least drop in impurity that a split must bring, weighted by the node's share of the total weight.
    bootstrap : bool, default=True
        Whether each tree's rows are drawn with replacement.
    max_samples : int, float or None, default=None
        The number of rows drawn for each tree, with or without `bootstrap`. A float is a share of the table's
        rows, and None is as many as it has.
    oob_score : bool or callable, default=False
        Whether to score the model on out-of-bag rows, by R². A function of `(y_true, y_pred)` gives another
        score. It needs `bootstrap`, or a `max_samples` that leaves rows out.
    oob_importance : bool, default=False
        Whether to compute `oob_importances_`. It needs `bootstrap`, or a `max_samples` that leaves rows out.
    warm_start : bool, default=False
        Whether `fit` keeps the trees of the last fit, and adds more up to `n_estimators`.
    ccp_alpha : float or None, default=None
        The cost per leaf for cost-complexity pruning: a subtree stays only if it lowers the impurity by more
        than this for each leaf that it adds. None and 0 prune nothing.
    monotonic_cst : list, dict or None, default=None
        Monotonic constraints, as a list with a value for each column or a dict by column name: 1 if the
        prediction must not fall as the column rises, -1 if it must not rise, and 0 for no constraint.
        Unordered categories can't be constrained.
    interaction_cst : {"pairwise", "no_interactions"}, list of groups of columns or None, default=None
        Which columns may be tested on one path from a tree's root. Given groups, by name or position, a
        path's columns must all be in one group; the columns in no group form another. "pairwise" allows any
        two columns, and "no_interactions" only one.
    max_bins : int, "auto" or None, default="auto"
        The most bins into which each numeric, date or ordered column is cut, from 2 to 65,535. Only the bins'
        edges are tried as thresholds. None tries every threshold. "auto" uses 255 bins, and tries every
        threshold once a node's rows fall in 16 bins or fewer.
    combine : {"mean", "median"}, default="mean"
        How the trees' predictions are combined.
    category_penalty : float or "auto", default="auto"
        The penalty on a split's gain for each category after the second, in units of what a category of pure
        noise would gain. It stops a column with many categories from winning by chance. "auto" is 1.25, and 0
        turns it off.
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
    >>> model = sw.RandomForestRegressor(oob_score=True).fit(X, y)
    >>> model.predict(X.iloc[[0, -1]]).round(-2).tolist()
    [3700.0, 3700.0]
    >>> round(model.oob_score_, 1)
    0.9
    """

    _method = "forest"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = "auto",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        max_samples: int | float | None = None,
        oob_score: Any = False,
        oob_importance: bool = False,
        warm_start: bool = False,
        ccp_alpha: float | None = None,
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        max_bins: int | str | None = "auto",
        combine: Combine = "mean",
        category_penalty: float | str = "auto",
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


class ExtraTreesClassifier(Classifier, _Forest):
    """A forest of extremely randomised trees for classification.

    Each tree sees every row. At each node it draws a subset of the columns and a random split of each, and
    takes the best of those.

    It takes a table as it is, with numbers, text, categories, dates and missing values. docs/ensembles.md
    describes the method.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    criterion : {"gini", "entropy", "log_loss", "auto"}, default="gini"
        The impurity that splits reduce. "log_loss" is the same as "entropy", and "auto" as "gini".
    max_depth : int or None, default=None
        The most splits between the root and a leaf. None sets no limit.
    min_samples_split : int or float, default=2
        The fewest rows that a node needs to be split. A float is a share of the table's rows.
    min_samples_leaf : int or float, default=1
        The fewest rows that a leaf may hold. A float is a share of the table's rows.
    min_weight_fraction_leaf : float, default=0.0
        The smallest share of the total weight that a leaf may hold, from 0 to 0.5.
    max_features : int, float, {"auto", "sqrt", "log2"} or None, default="auto"
        The number of columns drawn at each node. A float is a share of the columns, "sqrt" and "log2" are
        those functions of their number, and None is all of them. "auto" is 1.5 times the square root;
        scikit-learn's default is "sqrt".
    max_leaf_nodes : int or None, default=None
        The most leaves that a tree may have. The best splits are made first. None sets no limit.
    min_impurity_decrease : float, default=0.0
        The least drop in impurity that a split must bring, weighted by the node's share of the total weight.
    bootstrap : bool, default=False
        Whether each tree's rows are drawn with replacement.
    max_samples : int, float or None, default=None
        The number of rows drawn for each tree, with or without `bootstrap`. A float is a share of the table's
        rows, and None is as many as it has.
    oob_score : bool or callable, default=False
        Whether to score the model on out-of-bag rows, by accuracy. A function of `(y_true, y_pred)` gives
        another score. It needs `bootstrap`, or a `max_samples` that leaves rows out.
    oob_importance : bool, default=False
        Whether to compute `oob_importances_`. It needs `bootstrap`, or a `max_samples` that leaves rows out.
    warm_start : bool, default=False
        Whether `fit` keeps the trees of the last fit, and adds more up to `n_estimators`.
    class_weight : dict, list of dicts, {"balanced", "balanced_subsample"} or None, default=None
        Factors for the rows' weights, as `{class: weight}`; with several targets, a list of one dict for
        each. "balanced" gives every class the same total weight, taking `sample_weight` into account.
        "balanced_subsample" is the same. Rows of a light class are drawn less often, since a fully grown tree
        would ignore their weights.
    ccp_alpha : float or None, default=None
        The cost per leaf for cost-complexity pruning: a subtree stays only if it lowers the impurity by more
        than this for each leaf that it adds. None and 0 prune nothing.
    monotonic_cst : list, dict or None, default=None
        Monotonic constraints, as a list with a value for each column or a dict by column name: 1 if the
        prediction must not fall as the column rises, -1 if it must not rise, and 0 for no constraint.
        Unordered categories can't be constrained. It needs two classes, and is about the probability of
        `positive`, or if that isn't set, of the last class.
    interaction_cst : {"pairwise", "no_interactions"}, list of groups of columns or None, default=None
        Which columns may be tested on one path from a tree's root. Given groups, by name or position, a
        path's columns must all be in one group; the columns in no group form another. "pairwise" allows any
        two columns, and "no_interactions" only one.
    max_bins : int, "auto" or None, default="auto"
        The most bins into which each numeric, date or ordered column is cut, from 2 to 65,535. Only the bins'
        edges are tried as thresholds. None tries every threshold. "auto" uses 255 bins, and tries every
        threshold once a node's rows fall in 16 bins or fewer.
    combine : {"mean", "median", "vote"}, default="mean"
        How the trees' probabilities are combined: by their mean, by their medians rescaled to add up to 1, or
        as the shares of the trees' votes.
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
    >>> model = sw.ExtraTreesClassifier(n_estimators=20).fit(X, y)
    >>> model.predict(X.iloc[[0, -1]]).tolist()
    ['Adelie', 'Chinstrap']
    >>> len(model.estimators_)
    20
    """

    _method = "extra-trees"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = "auto",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        max_samples: int | float | None = None,
        oob_score: Any = False,
        oob_importance: bool = False,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float | None = None,
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        max_bins: int | str | None = "auto",
        combine: Combine = "mean",
        category_penalty: float | str = "auto",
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


class ExtraTreesRegressor(BaggedRegressor, _Forest):
    """A forest of extremely randomised trees for regression.

    Each tree sees every row. At each node it draws a subset of the columns and a random split of each, and
    takes the best of those.

    It takes a table as it is, with numbers, text, categories, dates and missing values. docs/ensembles.md
    describes the method.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    criterion : {"squared_error", "absolute_error", "poisson"}, default="squared_error"
        The impurity that splits reduce. With "absolute_error" a leaf predicts its median, and the fit is
        slower. "poisson" needs a target that is never negative.
    max_depth : int or None, default=None
        The most splits between the root and a leaf. None sets no limit.
    min_samples_split : int or float, default=2
        The fewest rows that a node needs to be split. A float is a share of the table's rows.
    min_samples_leaf : int or float, default=1
        The fewest rows that a leaf may hold. A float is a share of the table's rows.
    min_weight_fraction_leaf : float, default=0.0
        The smallest share of the total weight that a leaf may hold, from 0 to 0.5.
    max_features : int, float, {"auto", "sqrt", "log2"} or None, default="auto"
        The number of columns drawn at each node. A float is a share of the columns, "sqrt" and "log2" are
        those functions of their number, and None is all of them. "auto" is two thirds of them; scikit-learn's
        default is all.
    max_leaf_nodes : int or None, default=None
        The most leaves that a tree may have. The best splits are made first. None sets no limit.
    min_impurity_decrease : float, default=0.0
        The least drop in impurity that a split must bring, weighted by the node's share of the total weight.
    bootstrap : bool, default=False
        Whether each tree's rows are drawn with replacement.
    max_samples : int, float or None, default=None
        The number of rows drawn for each tree, with or without `bootstrap`. A float is a share of the table's
        rows, and None is as many as it has.
    oob_score : bool or callable, default=False
        Whether to score the model on out-of-bag rows, by R². A function of `(y_true, y_pred)` gives another
        score. It needs `bootstrap`, or a `max_samples` that leaves rows out.
    oob_importance : bool, default=False
        Whether to compute `oob_importances_`. It needs `bootstrap`, or a `max_samples` that leaves rows out.
    warm_start : bool, default=False
        Whether `fit` keeps the trees of the last fit, and adds more up to `n_estimators`.
    ccp_alpha : float or None, default=None
        The cost per leaf for cost-complexity pruning: a subtree stays only if it lowers the impurity by more
        than this for each leaf that it adds. None and 0 prune nothing.
    monotonic_cst : list, dict or None, default=None
        Monotonic constraints, as a list with a value for each column or a dict by column name: 1 if the
        prediction must not fall as the column rises, -1 if it must not rise, and 0 for no constraint.
        Unordered categories can't be constrained.
    interaction_cst : {"pairwise", "no_interactions"}, list of groups of columns or None, default=None
        Which columns may be tested on one path from a tree's root. Given groups, by name or position, a
        path's columns must all be in one group; the columns in no group form another. "pairwise" allows any
        two columns, and "no_interactions" only one.
    max_bins : int, "auto" or None, default="auto"
        The most bins into which each numeric, date or ordered column is cut, from 2 to 65,535. Only the bins'
        edges are tried as thresholds. None tries every threshold. "auto" uses 255 bins, and tries every
        threshold once a node's rows fall in 16 bins or fewer.
    combine : {"mean", "median"}, default="mean"
        How the trees' predictions are combined.
    category_penalty : float or "auto", default="auto"
        The penalty on a split's gain for each category after the second, in units of what a category of pure
        noise would gain. It stops a column with many categories from winning by chance. "auto" is 1.25, and 0
        turns it off.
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
    >>> model = sw.ExtraTreesRegressor(n_estimators=20).fit(X, y)
    >>> model.predict(X.iloc[[0, -1]]).round(-2).tolist()
    [3800.0, 3800.0]
    >>> len(model.estimators_)
    20
    """

    _method = "extra-trees"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: int | float | str | None = "auto",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        max_samples: int | float | None = None,
        oob_score: Any = False,
        oob_importance: bool = False,
        warm_start: bool = False,
        ccp_alpha: float | None = None,
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        max_bins: int | str | None = "auto",
        combine: Combine = "mean",
        category_penalty: float | str = "auto",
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
