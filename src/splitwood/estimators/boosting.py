"""Gradient boosting. docs/boosting.md describes it."""

from typing import Any

from splitwood.estimators.boosting_base import BoostingClassifier, BoostingRegressor


class GradientBoostingClassifier(BoostingClassifier):
    """Histogram gradient boosting for classification.

    Each round adds a tree that takes a Newton step on the loss. By default, trials on folds choose the
    parameters that are "auto" and the number of rounds, and one booster is then fitted on all the rows.

    It takes a table as it is, with numbers, text, categories, dates and missing values. docs/boosting.md
    describes the method.

    Parameters
    ----------
    loss : {"log_loss", "exponential"} or callable, default="log_loss"
        The loss to minimise. "exponential" is AdaBoost's, for two classes. `function(y, raw)` returns the
        gradients and hessians of your own, in the shape of `raw`. `y` holds each class's position in
        `classes_`, and `raw` the scores of `decision_function`.
    init : "zero" or None, default=None
        The raw score that the first tree starts from. None is the best constant. To start from another model,
        give its raw scores to `fit` as `offset`.
    effort : float, default=1
        How much time to spend on accuracy, from 0 to 100. It scales the settings and derived columns that are
        tried. From about 1.5 the model is the mean of several boosters, four at 10. 0 tries only the usual
        settings, and derives only the parts of dates.
    n_estimators : int or "auto", default="auto"
        The most rounds. "auto" is 3,000 with early stopping, and 200 without; scikit-learn's default is 100.
    learning_rate : float or "auto", default="auto"
        The factor that scales each tree's step, above 0 and at most 2. "auto" is about 0.02, or as much more
        as it takes to finish in 1,000 rounds or within `n_estimators`. From 100,000 rows or without early
        stopping it is about 0.1, scikit-learn's default.
    max_leaf_nodes : int, "auto" or None, default="auto"
        The most leaves that a tree may have. The best splits are made first. None sets no limit. "auto" races
        sizes around 12, or 31 from 3,000 rows, 63 from 100,000 and 127 from 1,000,000.
    max_depth : int or None, default=None
        The most splits between the root and a leaf. None sets no limit. scikit-learn's default is 3.
        `max_leaf_nodes` applies as well.
    min_samples_leaf : int, float or "auto", default="auto"
        The fewest rows that a leaf may hold. A float is a share of the table's rows. "auto" is usually 3, or
        20 from 100,000 rows; it is more for a quantile or a median, and less on a tiny table.
    min_samples_split : int or float, default=2
        The fewest rows that a node needs to be split. A float is a share of the table's rows.
    min_impurity_decrease : float, default=0.0
        The least gain that a split needs, over the number of rows that a tree sees. For the squared error
        that is the drop in the mean squared error.
    l1_regularization : float, default=0.0
        The L1 penalty on a leaf's value.
    l2_regularization : float or "auto", default="auto"
        The L2 penalty on a leaf's value. "auto" is usually 0.1.
    subsample : float or "auto", default="auto"
        The share of the rows that each tree sees. "auto" is from 0.7 to 1.
    max_features : int, float, {"auto", "sqrt", "log2"} or None, default="auto"
        The number of columns drawn at each node. A float is a share of the columns, "sqrt" and "log2" are
        those functions of their number, and None is all of them. "auto" is usually half of them, and at least
        4; scikit-learn's default is all.
    max_bins : int or "auto", default="auto"
        The most bins into which each numeric, date or ordered column is cut, from 2 to 65,535. Only the bins'
        edges are tried as thresholds. "auto" is 255.
    random_cut_share : float or "auto", default="auto"
        How often a column offers a random threshold or set of categories instead of its best, which smooths
        the model. "auto" is usually 0.35. It is 0 from 100,000 rows or without early stopping.
    category_penalty : float or "auto", default="auto"
        What each category past the second takes off a split's gain, in units of what noise would gain.
        "auto" is from 0 to 1.25.
    threshold_penalty : float or "auto", default="auto"
        The same for the log of a column's number of thresholds, so that columns of many values don't win by
        chance. "auto" is usually 1, and 0 without early stopping.
    path_smoothing : float or "auto", default="auto"
        A node of n rows moves only n / (n + path_smoothing) of the way from its parent's step to its own.
        "auto" is from 0 to 50.
    monotonic_cst : list, dict or None, default=None
        Monotonic constraints, as a list with a value for each column or a dict by column name: 1 if the
        prediction must not fall as the column rises, -1 if it must not rise, and 0 for no constraint.
        Unordered categories can't be constrained. It needs two classes, and is about the probability of
        `positive`, or if that isn't set, of the last class.
    interaction_cst : {"pairwise", "no_interactions"}, list of groups of columns or None, default=None
        Which columns may be tested on one path from a tree's root. Given groups, by name or position, a
        path's columns must all be in one group; the columns in no group form another. "pairwise" allows any
        two columns, and "no_interactions" only one.
    class_weight : dict, "balanced" or None, default=None
        Factors for the rows' weights, as `{class: weight}`. "balanced" gives every class the same total
        weight, taking `sample_weight` into account.
    early_stopping : bool, default=True
        Whether held-out rows choose the rounds and the "auto" parameters. Those rows are `X_val` if `fit`
        gets it, and else the folds of `cv`. With neither `X_val` nor `cv`, a table of under 20 rows isn't
        stopped early. scikit-learn's class of this name doesn't stop by default.
    scoring : str, callable or None, default=None
        What early stopping watches, if not the loss: a scikit-learn scorer's name, such as "roc_auc", a
        scorer, or a function `metric(y_true, y_pred)` of the probabilities, of the second
        class if there are two. A metric may be better when lower.
    n_iter_no_change : int, "auto" or None, default="auto"
        The patience of early stopping: a trial, or a fit with `X_val`, ends once this many rounds have hardly
        improved the held-out loss. "auto" is 20, or 50 with `X_val`. None turns early stopping off.
    tol : float, default=0.0
        The least improvement over `n_iter_no_change` rounds that keeps them going. One below a
        ten-thousandth or so of the improvement so far never does.
    validation_fraction : float or None, default=None
        The share of the rows to hold out in one fold, in place of `cv`.
    cv : int, splitter, iterable of (train, test) pairs or None, default=None
        The folds of the trials. None is 6 folds, or 4 from 3,000 rows, of which a long table uses only two;
        from 100,000 rows one fold holds out an eleventh. The model is fitted on all the rows.
    warm_start : bool, default=False
        Whether `fit` keeps the trees of the last fit, and adds more up to `n_estimators`. If the rows have
        changed, pass `X_val`, since the folds would hold out rows that earlier trees saw.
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
        Whether to add the parts of dates, and the differences, ratios, pairs and counts of columns, that help
        on held-out rows. docs/derived-columns.md describes them.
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
    estimators_ : tuple of DecisionTreeRegressor
        The fitted trees. Each predicts what it adds to all the raw scores, and `estimators_[i, k]` what tree
        i adds to score k. With more `effort`, a round has a tree for each booster of the blend.
    n_iter_, n_estimators_ : int
        The number of rounds that were kept.
    train_loss_, train_score_ : ndarray of shape (n_iter_,)
        The mean loss on the training rows after each round.
    validation_loss_ : ndarray of shape (n_iter_,)
        The mean loss on `X_val` after each round. Without it, that of the winning trial at the same stage of
        learning, or NaN if there was none.
    validation_score_ : ndarray of shape (n_iter_,)
        The same for `scoring`, or else the negated loss. Higher is better.
    oob_scores_ : ndarray of shape (n_iter_,)
        The mean loss, after each round, of the rows that its sample left out. It exists only if `subsample`
        is a number below 1, and the loss is neither your own nor the exponential. Earlier trees saw those
        rows, so it is optimistic. A round that left none out has 0.
    oob_improvement_ : ndarray of shape (n_iter_,)
        How much each round lowered the loss of those rows.
    oob_score_ : float
        The last of `oob_scores_`.
    max_features_ : int
        The number of columns that were drawn at each node.
    settings_ : dict
        The values that were used for the parameters that may be "auto". For a blend, its best booster's.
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
    >>> model = sw.GradientBoostingClassifier(n_estimators=50).fit(X, y)
    >>> model.predict(X.iloc[[0, -1]]).tolist()
    ['Adelie', 'Chinstrap']
    >>> model.n_iter_ <= 50
    True
    """

    def __init__(
        self,
        *,
        loss: Any = "log_loss",
        init: str | None = None,
        effort: float = 1,
        n_estimators: int | str = "auto",
        learning_rate: float | str = "auto",
        max_leaf_nodes: int | str | None = "auto",
        max_depth: int | None = None,
        min_samples_leaf: int | float | str = "auto",
        min_samples_split: int | float = 2,
        min_impurity_decrease: float = 0.0,
        l1_regularization: float = 0.0,
        l2_regularization: float | str = "auto",
        subsample: float | str = "auto",
        max_features: int | float | str | None = "auto",
        max_bins: int | str = "auto",
        random_cut_share: float | str = "auto",
        category_penalty: float | str = "auto",
        threshold_penalty: float | str = "auto",
        path_smoothing: float | str = "auto",
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        class_weight: Any = None,
        early_stopping: bool = True,
        scoring: Any = None,
        n_iter_no_change: int | str | None = "auto",
        tol: float = 0.0,
        validation_fraction: float | None = None,
        cv: Any = None,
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


class GradientBoostingRegressor(BoostingRegressor):
    """Histogram gradient boosting for regression.

    Each round adds a tree that takes a Newton step on the loss. By default, trials on folds choose the
    parameters that are "auto" and the number of rounds, and one booster is then fitted on all the rows.

    It takes a table as it is, with numbers, text, categories, dates and missing values. docs/boosting.md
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
    alpha : float or None, default=None
        scikit-learn's name for `quantile`.
    power : float or None, default=None
        With `loss="tweedie"`, the power of the mean that the variance grows as, from 1 (Poisson) to 2
        (Gamma). None is 1.5.
    init : "zero" or None, default=None
        The raw score that the first tree starts from. None is the best constant. To start from another model,
        give its raw scores to `fit` as `offset`.
    effort : float, default=1
        How much time to spend on accuracy, from 0 to 100. It scales the settings and derived columns that are
        tried. From about 1.5 the model is the mean of several boosters, four at 10. 0 tries only the usual
        settings, and derives only the parts of dates.
    n_estimators : int or "auto", default="auto"
        The most rounds. "auto" is 3,000 with early stopping, and 200 without; scikit-learn's default is 100.
    learning_rate : float or "auto", default="auto"
        The factor that scales each tree's step, above 0 and at most 2. "auto" is about 0.02, or as much more
        as it takes to finish in 1,000 rounds or within `n_estimators`. From 100,000 rows or without early
        stopping it is about 0.1, scikit-learn's default.
    max_leaf_nodes : int, "auto" or None, default="auto"
        The most leaves that a tree may have. The best splits are made first. None sets no limit. "auto" races
        sizes around 12, or 31 from 3,000 rows, 63 from 100,000 and 127 from 1,000,000.
    max_depth : int or None, default=None
        The most splits between the root and a leaf. None sets no limit. scikit-learn's default is 3.
        `max_leaf_nodes` applies as well.
    min_samples_leaf : int, float or "auto", default="auto"
        The fewest rows that a leaf may hold. A float is a share of the table's rows. "auto" is usually 3, or
        20 from 100,000 rows; it is more for a quantile or a median, and less on a tiny table.
    min_samples_split : int or float, default=2
        The fewest rows that a node needs to be split. A float is a share of the table's rows.
    min_impurity_decrease : float, default=0.0
        The least gain that a split needs, over the number of rows that a tree sees. For the squared error
        that is the drop in the mean squared error.
    l1_regularization : float, default=0.0
        The L1 penalty on a leaf's value.
    l2_regularization : float or "auto", default="auto"
        The L2 penalty on a leaf's value. "auto" is usually 0.1.
    subsample : float or "auto", default="auto"
        The share of the rows that each tree sees. "auto" is from 0.7 to 1.
    max_features : int, float, {"auto", "sqrt", "log2"} or None, default="auto"
        The number of columns drawn at each node. A float is a share of the columns, "sqrt" and "log2" are
        those functions of their number, and None is all of them. "auto" is usually half of them, and at least
        4; scikit-learn's default is all.
    max_bins : int or "auto", default="auto"
        The most bins into which each numeric, date or ordered column is cut, from 2 to 65,535. Only the bins'
        edges are tried as thresholds. "auto" is 255.
    random_cut_share : float or "auto", default="auto"
        How often a column offers a random threshold or set of categories instead of its best, which smooths
        the model. "auto" is usually 0.35. It is 0 from 100,000 rows or without early stopping.
    category_penalty : float or "auto", default="auto"
        What each category past the second takes off a split's gain, in units of what noise would gain.
        "auto" is from 0 to 1.25.
    threshold_penalty : float or "auto", default="auto"
        The same for the log of a column's number of thresholds, so that columns of many values don't win by
        chance. "auto" is usually 1, and 0 without early stopping.
    path_smoothing : float or "auto", default="auto"
        A node of n rows moves only n / (n + path_smoothing) of the way from its parent's step to its own.
        "auto" is from 0 to 50.
    monotonic_cst : list, dict or None, default=None
        Monotonic constraints, as a list with a value for each column or a dict by column name: 1 if the
        prediction must not fall as the column rises, -1 if it must not rise, and 0 for no constraint.
        Unordered categories can't be constrained.
    interaction_cst : {"pairwise", "no_interactions"}, list of groups of columns or None, default=None
        Which columns may be tested on one path from a tree's root. Given groups, by name or position, a
        path's columns must all be in one group; the columns in no group form another. "pairwise" allows any
        two columns, and "no_interactions" only one.
    early_stopping : bool, default=True
        Whether held-out rows choose the rounds and the "auto" parameters. Those rows are `X_val` if `fit`
        gets it, and else the folds of `cv`. With neither `X_val` nor `cv`, a table of under 20 rows isn't
        stopped early. scikit-learn's class of this name doesn't stop by default.
    scoring : str, callable or None, default=None
        What early stopping watches, if not the loss: a scikit-learn scorer's name, such as "r2", a
        scorer, or a function `metric(y_true, y_pred)`. A metric may be better when lower.
    n_iter_no_change : int, "auto" or None, default="auto"
        The patience of early stopping: a trial, or a fit with `X_val`, ends once this many rounds have hardly
        improved the held-out loss. "auto" is 20, or 50 with `X_val`. None turns early stopping off.
    tol : float, default=0.0
        The least improvement over `n_iter_no_change` rounds that keeps them going. One below a
        ten-thousandth or so of the improvement so far never does.
    validation_fraction : float or None, default=None
        The share of the rows to hold out in one fold, in place of `cv`.
    cv : int, splitter, iterable of (train, test) pairs or None, default=None
        The folds of the trials. None is 6 folds, or 4 from 3,000 rows, of which a long table uses only two;
        from 100,000 rows one fold holds out an eleventh. The model is fitted on all the rows.
    warm_start : bool, default=False
        Whether `fit` keeps the trees of the last fit, and adds more up to `n_estimators`. If the rows have
        changed, pass `X_val`, since the folds would hold out rows that earlier trees saw.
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
        Whether to add the parts of dates, and the differences, ratios, pairs and counts of columns, that help
        on held-out rows. docs/derived-columns.md describes them.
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
        The fitted trees. Each predicts what it adds to all the raw scores, and `estimators_[i, k]` what tree
        i adds to score k. With more `effort`, a round has a tree for each booster of the blend.
    n_iter_, n_estimators_ : int
        The number of rounds that were kept.
    train_loss_, train_score_ : ndarray of shape (n_iter_,)
        The mean loss on the training rows after each round.
    validation_loss_ : ndarray of shape (n_iter_,)
        The mean loss on `X_val` after each round. Without it, that of the winning trial at the same stage of
        learning, or NaN if there was none.
    validation_score_ : ndarray of shape (n_iter_,)
        The same for `scoring`, or else the negated loss. Higher is better.
    oob_scores_ : ndarray of shape (n_iter_,)
        The mean loss, after each round, of the rows that its sample left out. It exists only if `subsample`
        is a number below 1, and the loss is neither your own nor the exponential. Earlier trees saw those
        rows, so it is optimistic. A round that left none out has 0.
    oob_improvement_ : ndarray of shape (n_iter_,)
        How much each round lowered the loss of those rows.
    oob_score_ : float
        The last of `oob_scores_`.
    max_features_ : int
        The number of columns that were drawn at each node.
    settings_ : dict
        The values that were used for the parameters that may be "auto". For a blend, its best booster's.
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
    >>> model = sw.GradientBoostingRegressor(n_estimators=50).fit(X, y)
    >>> model.predict(X.iloc[[0, -1]]).round(-3).tolist()
    [4000.0, 4000.0]
    >>> model.n_iter_ <= 50
    True
    """

    def __init__(
        self,
        *,
        loss: Any = "squared_error",
        quantile: Any = None,
        alpha: float | None = None,
        power: float | None = None,
        init: str | None = None,
        effort: float = 1,
        n_estimators: int | str = "auto",
        learning_rate: float | str = "auto",
        max_leaf_nodes: int | str | None = "auto",
        max_depth: int | None = None,
        min_samples_leaf: int | float | str = "auto",
        min_samples_split: int | float = 2,
        min_impurity_decrease: float = 0.0,
        l1_regularization: float = 0.0,
        l2_regularization: float | str = "auto",
        subsample: float | str = "auto",
        max_features: int | float | str | None = "auto",
        max_bins: int | str = "auto",
        random_cut_share: float | str = "auto",
        category_penalty: float | str = "auto",
        threshold_penalty: float | str = "auto",
        path_smoothing: float | str = "auto",
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        early_stopping: bool = True,
        scoring: Any = None,
        n_iter_no_change: int | str | None = "auto",
        tol: float = 0.0,
        validation_fraction: float | None = None,
        cv: Any = None,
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
