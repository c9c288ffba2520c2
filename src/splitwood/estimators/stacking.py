"""Stacking: a blend of Splitwood models, weighted by how they do on rows that they didn't see."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

from sklearn.base import clone
from sklearn.utils import Bunch

from splitwood.estimators.base import Classifier, Estimator, Regressor
from splitwood.learn.ensemble.stacking import DEFAULT_MEMBERS
from splitwood.learn.learner import Learner, Trained
from splitwood.methods import METHODS


class _Stacking(Estimator):
    _method = "stacking"
    estimators: Any

    def _named(self) -> dict[str, Any]:
        """Return the members by name. If they aren't pairs there are none, and `fit` reports the mistake."""
        if self.estimators is None:
            return {
                name: METHODS[method].estimator_class(self._task)(random_state=self.random_state)
                for name, method in DEFAULT_MEMBERS.items()
            }
        try:
            return {name: member for name, member in self.estimators if isinstance(name, str)}
        except (TypeError, ValueError):
            return {}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the stack's parameters.

        Parameters
        ----------
        deep : bool, default=True
            Whether to include the members given in `estimators`, and their parameters as `name__parameter`.

        Returns
        -------
        dict
            The parameters by name.

        Examples
        --------
        >>> import splitwood as sw
        >>> sw.StackingClassifier([("tree", sw.C45Classifier())]).get_params()["tree__confidence"]
        0.25
        """
        parameters = super().get_params(deep=False)
        for name, member in self._named().items() if deep and self.estimators is not None else ():
            own = member.get_params() if isinstance(member, Estimator) else {}
            parameters |= {name: member} | {f"{name}__{key}": value for key, value in own.items()}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters of the stack or of its members.

        Parameters
        ----------
        **parameters : dict
            The stack's own parameters, members by name, or their parameters as `name__parameter`. The default
            members can be set in this way too.

        Returns
        -------
        self
            The estimator.

        Examples
        --------
        >>> import splitwood as sw
        >>> sw.StackingClassifier().set_params(forest__n_estimators=20).estimators[1]
        ('forest', RandomForestClassifier(n_estimators=20))
        """
        self.estimators = parameters.pop("estimators", self.estimators)
        self.random_state = parameters.pop("random_state", self.random_state)
        named = self._named()
        if named.keys() & {name.partition("__")[0] for name in parameters}:
            self.estimators = [(name, parameters.pop(name, member)) for name, member in named.items()]
        return super().set_params(**parameters)

    def _settings(self) -> dict[str, Any]:
        named, given = self._named(), self.estimators
        if given is not None and (not isinstance(given, Sequence) or not named or len(named) != len(given)):
            raise ValueError(
                "estimators must be a list of (name, estimator) pairs, each with a name of its own."
            )
        for name, member in named.items():
            if (
                not isinstance(member, Estimator)
                or isinstance(member, _Stacking)
                or member._task != self._task
            ):
                kind = "classifier" if self._task == "classification" else "regressor"
                raise ValueError(
                    f"{name!r} must be a Splitwood {kind} other than a stack, not {member!r}. "
                    f"For any other, use sklearn.ensemble.{type(self).__name__}."
                )
        return super()._settings() | {
            "estimators": {name: member._learner() for name, member in named.items()}
        }

    def _keep(self, trained: Trained) -> Self:
        details = dict(trained.details)
        named, fitted = self._named(), {}
        for name, (learner, own) in details.pop("members").items():
            fitted[name] = _with_settings_of(learner, clone(named[name]))._keep(own)
        details |= {"estimators": list(fitted.values()), "named_estimators": Bunch(**fitted)}
        return super()._keep(replace(trained, details=details))


def _with_settings_of(learner: Learner, estimator: Any) -> Any:
    """Copy onto a member's estimator the settings that the stack passed down to its learner."""
    settings = learner.settings()
    if (tree := settings.pop("estimator", None)) is not None:
        _with_settings_of(tree, estimator.estimator)
    return estimator.set_params(**settings)


class StackingClassifier(Classifier, _Stacking):
    """A weighted average of several Splitwood models for classification.

    The weights are those with the least squared error on the members' cross-validated predictions. Unlike in
    scikit-learn, there is no final estimator.

    It takes a table as it is, with numbers, text, categories, dates and missing values. docs/boosting.md
    describes the method.

    Parameters
    ----------
    estimators : list of (str, estimator) pairs, or None, default=None
        The members, each a Splitwood classifier other than a stack. None is a CART tree, a random forest and
        a booster, named "tree", "forest" and "boosting". Give `categorical_features` and `missing_values` to
        the stack, not to its members.
    cv : int, splitter, iterable of (train, test) pairs or None, default=None
        The folds whose held-out predictions set the members' weights. None is 3 shuffled folds, where
        scikit-learn has 5; on a table of under 20 rows the weights are then equal.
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
        False keeps every member from deriving columns, such as a date's weekday.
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
    estimators_ : list of estimators
        The members, fitted on all rows.
    named_estimators_ : Bunch
        The same members, by name.
    weights_ : ndarray of shape (n_members,)
        Each member's weight. They aren't negative, and add up to 1.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the total gain of the splits. It favours columns with many values.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns. It exists only if they had names.
    derived_features_ : list of str
        Always empty, since each member derives its own columns.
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
    >>> members = [("tree", sw.DecisionTreeClassifier()), ("forest", sw.RandomForestClassifier(20))]
    >>> model = sw.StackingClassifier(members).fit(X, y)
    >>> model.predict(X.iloc[[0, -1]]).tolist()
    ['Adelie', 'Chinstrap']
    >>> list(model.named_estimators_)
    ['tree', 'forest']
    """

    def __init__(
        self,
        estimators: Any = None,
        *,
        cv: Any = None,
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


class StackingRegressor(Regressor, _Stacking):
    """A weighted average of several Splitwood models for regression.

    The weights are those with the least squared error on the members' cross-validated predictions. Unlike in
    scikit-learn, there is no final estimator.

    It takes a table as it is, with numbers, text, categories, dates and missing values. docs/boosting.md
    describes the method.

    Parameters
    ----------
    estimators : list of (str, estimator) pairs, or None, default=None
        The members, each a Splitwood regressor other than a stack. None is a CART tree, a random forest and a
        booster, named "tree", "forest" and "boosting". Give `categorical_features` and `missing_values` to
        the stack, not to its members.
    cv : int, splitter, iterable of (train, test) pairs or None, default=None
        The folds whose held-out predictions set the members' weights. None is 3 shuffled folds, where
        scikit-learn has 5; on a table of under 20 rows the weights are then equal.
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
        False keeps every member from deriving columns, such as a date's weekday.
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
    estimators_ : list of estimators
        The members, fitted on all rows.
    named_estimators_ : Bunch
        The same members, by name.
    weights_ : ndarray of shape (n_members,)
        Each member's weight. They aren't negative, and add up to 1.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the total gain of the splits. It favours columns with many values.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns. It exists only if they had names.
    derived_features_ : list of str
        Always empty, since each member derives its own columns.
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
    >>> members = [("tree", sw.DecisionTreeRegressor()), ("forest", sw.RandomForestRegressor(20))]
    >>> model = sw.StackingRegressor(members).fit(X, y)
    >>> model.predict(X.iloc[[0, -1]]).round(-2).tolist()
    [3800.0, 3600.0]
    >>> list(model.named_estimators_)
    ['tree', 'forest']
    """

    def __init__(
        self,
        estimators: Any = None,
        *,
        cv: Any = None,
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
