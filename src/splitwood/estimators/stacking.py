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

_REFERENCE = """

    Parameters
    ----------
    estimators : list of (name, estimator) pairs, or None
        Splitwood's own. By default a tree, a forest and a booster.
    cv : int, splitter or None
        The folds whose held-out predictions set the weights; by default 3.

    Attributes
    ----------
    estimators_, named_estimators_ : each one, fitted on all rows
    weights_ : each one's share of the blend
    """


class _Stacking(Estimator):
    _method = "stacking"
    estimators: Any

    def _named(self) -> dict[str, Any]:
        """The members by name; none if they aren't pairs, which `fit` will say."""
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
        """A member's parameters are `name__parameter`, as in scikit-learn."""
        parameters = super().get_params(deep=False)
        for name, member in self._named().items() if deep and self.estimators is not None else ():
            own = member.get_params() if isinstance(member, Estimator) else {}
            parameters |= {name: member} | {f"{name}__{key}": value for key, value in own.items()}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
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
                raise ValueError(f"{name!r} must be a Splitwood {kind} other than a stack, not {member!r}.")
        return super()._settings() | {
            "estimators": {name: member._learner() for name, member in named.items()}
        }

    def _keep(self, trained: Trained) -> Self:
        details = dict(trained.details)
        named, fitted = self._named(), {}
        reading = {"categorical_features": self.categorical_features, "missing_values": self.missing_values}
        for name, (learner, own) in details.pop("members").items():
            fitted[name] = _with_settings_of(learner, clone(named[name])).set_params(**reading)._keep(own)
        details |= {"estimators": list(fitted.values()), "named_estimators": Bunch(**fitted)}
        return super()._keep(replace(trained, details=details))


def _with_settings_of(learner: Learner, estimator: Any) -> Any:
    """Show on a member's estimator the settings that the stack handed down to its learner."""
    settings = learner.settings()
    if (tree := settings.pop("estimator", None)) is not None:
        _with_settings_of(tree, estimator.estimator)
    return estimator.set_params(**settings)


class StackingClassifier(Classifier, _Stacking):
    __doc__ = "A weighted mean of several classifiers' probabilities." + _REFERENCE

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
        categorical_features: Any = None,
        missing_values: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self._store(locals())


class StackingRegressor(Regressor, _Stacking):
    __doc__ = "A weighted mean of several regressors' predictions." + _REFERENCE

    def __init__(
        self,
        estimators: Any = None,
        *,
        cv: Any = None,
        min_category_rows: int = 3,
        weight_type: str = "sampling",
        categorical_features: Any = None,
        missing_values: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self._store(locals())
