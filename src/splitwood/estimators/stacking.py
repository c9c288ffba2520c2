"""Stacking: a blend of Splitwood models, weighted by how they do on rows that they didn't see."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import TimeSeriesSplit
from sklearn.utils import Bunch

from splitwood import progress
from splitwood.arrays import Floats
from splitwood.data.folds import make_folds
from splitwood.data.rare_categories import FEWEST_ROWS, pooled
from splitwood.data.source import Source, open_source
from splitwood.data.time_split import TimeSplit
from splitwood.data.training_set import TrainingSet
from splitwood.distributed.partitions import is_partitioned
from splitwood.estimators.base import ClassProbabilities, Estimator
from splitwood.estimators.boosting import GradientBoostingClassifier, GradientBoostingRegressor
from splitwood.estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
from splitwood.estimators.forest import RandomForestClassifier, RandomForestRegressor
from splitwood.estimators.single_tree import TreeEstimator
from splitwood.estimators.tasks import ClassifierMixin, RegressorMixin
from splitwood.learn.ensemble.blending import blend, error_products
from splitwood.learn.parameters import is_whole
from splitwood.learn.pruning.sizing import TEST, TRAIN
from splitwood.model.fitted import Target
from splitwood.model.stack import Stack

# A blend has so few weights that more folds would only cost time.
_FOLDS = 3
_CLASSIFIERS = {
    "tree": DecisionTreeClassifier,
    "forest": RandomForestClassifier,
    "boosting": GradientBoostingClassifier,
}
_REGRESSORS = {
    "tree": DecisionTreeRegressor,
    "forest": RandomForestRegressor,
    "boosting": GradientBoostingRegressor,
}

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
    _takes_several_targets = False
    estimators: Any
    cv: Any
    min_category_rows: int
    verbose: int

    def _named(self) -> dict[str, Any]:
        """The members by name; none if they aren't pairs, which `fit` will say."""
        if self.estimators is None:
            kinds = _CLASSIFIERS if isinstance(self, ClassifierMixin) else _REGRESSORS
            return {name: kind(random_state=self.random_state) for name, kind in kinds.items()}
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

    def _members(self, rows: int) -> dict[str, Any]:
        """Unfitted copies, which read the table as the stack does, and keep to its order in time."""
        in_time = TimeSplit(np.arange(rows)) if isinstance(self.cv, TimeSeriesSplit) else self.cv
        named, given = self._named(), self.estimators
        if given is not None and (not isinstance(given, Sequence) or not named or len(named) != len(given)):
            raise ValueError(
                "estimators must be a list of (name, estimator) pairs, each with a name of its own."
            )
        members = {}
        for name, member in named.items():
            if (
                not isinstance(member, Estimator)
                or isinstance(member, _Stacking)
                or is_classifier(member) != is_classifier(self)
            ):
                kind = "classifier" if is_classifier(self) else "regressor"
                raise ValueError(f"{name!r} must be a Splitwood {kind} other than a stack, not {member!r}.")
            if member._categorical_features() is not None or member._missing_values() is not None:
                raise ValueError(
                    "All of a stack's members read the same columns, "
                    f"so give categorical_features and missing_values to the stack, not to {name!r}."
                )
            member._check_parameters()
            members[name] = clone(member).set_params(
                categorical_features=self.categorical_features,
                missing_values=self.missing_values,
                weight_type=self.weight_type,
                n_jobs=member.n_jobs or self.n_jobs,
            )
            if is_classifier(self) and member._positive() is None:
                members[name].set_params(positive=self._positive())
            for key, own in member.get_params().items() if isinstance(in_time, TimeSplit) else ():
                if key in ("cv", "estimator__cv") and (own is None or is_whole(own)):
                    members[name].set_params(**{key: TimeSplit(in_time.times, own or in_time.n_splits)})
        return members

    def _keeps_sparse(self, source: Source) -> bool:
        return True

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Rows that share one of `groups` stay in one fold, in the members' own folds too."""
        if is_partitioned(X):
            return self._fit_in_parts(X, y, sample_weight, groups)
        source = open_source(X)
        data, targets = self._read(source, y, sample_weight, groups)
        members, y = self._members(source.rows), data.as_given(_labels(data, targets[0]))
        folds = make_folds(data, self.cv, self._seed(), _FOLDS).parts
        weights = np.ones(len(data.targets)) if data.weights is None else data.weights * data.weight_unit
        origins = np.arange(len(y)) if data.origins is None else data.origins
        products, steps = np.zeros((len(members), len(members))), len(folds) + 1

        def fit_all(step: int, weights: Floats | None) -> list[Any]:
            fitted, by_row = [], None if weights is None else np.bincount(origins, weights, len(y))
            # Within one group there is none to hold out.
            counted = data.groups if weights is None or data.groups is None else data.groups[weights > 0]
            own_groups = groups if counted is not None and counted.min() < counted.max() else None
            for place, member in enumerate(members.values()):
                with progress.step(step * len(members) + place, steps * len(members)):
                    own = clone(member)
                    if isinstance(own, TreeEstimator):
                        own._min_category_rows = self.min_category_rows
                    elif self.min_category_rows != FEWEST_ROWS:
                        own.set_params(min_category_rows=self.min_category_rows)
                    fitted.append(own.fit(source, y, by_row, own_groups))
            return fitted

        with progress.bar("Growing", bool(self.verbose)):
            for step, masks in enumerate(folds):
                # A row of weight 0 is no row, which spares slicing the table and keeps every class's column.
                test, fitted = np.flatnonzero(masks & TEST), fit_all(step, weights * (masks & TRAIN))
                guesses = np.stack(
                    [one.model_.predict_values(source, n_jobs=one.n_jobs)[origins[test], 0] for one in fitted]
                )
                truth = data.targets[test] == np.arange(data.classes) if data.classes else data.targets[test]
                products += error_products(guesses - truth, weights[test] / weights.max())
            fitted = fit_all(len(folds), None if sample_weight is None else weights)
        shares = blend(products)
        stack = Stack(
            tuple(one.model_ for one, share in zip(fitted, shares, strict=True) if share), shares[shares > 0]
        )
        model = self._make_model(stack, "squared_error", pooled(data, self.min_category_rows), targets)
        self._keep(replace(model, provenance=stack.members[0].provenance))
        self.estimators_, self.weights_ = fitted, shares
        self.named_estimators_ = Bunch(**dict(zip(members, fitted, strict=True)))
        return self


def _labels(data: TrainingSet, target: Target) -> Any:
    return (
        data.targets[:, 0] if target.classes is None else target.classes[data.targets[:, 0].astype(np.intp)]
    )


class StackingClassifier(ClassifierMixin, ClassProbabilities, _Stacking):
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


class StackingRegressor(RegressorMixin, _Stacking):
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
