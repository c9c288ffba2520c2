"""Turns boosting's `scoring`, a scikit-learn scorer's name or a function, into a score of held-out rows."""

import inspect
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names

from splitwood.arrays import Array, Floats
from splitwood.data.targets import Target
from splitwood.learn.boosting.losses import function_name
from splitwood.model.decision import Decision
from splitwood.wording import quoted, suggestion


class HeldOutScorer:
    """A `Scorer` for `scoring`: a name, `scorer(estimator, X, y)` or `metric(y_true, y_pred)`."""

    def __init__(self, scoring: Any, targets: tuple[Target, ...], decision: Decision) -> None:
        if isinstance(scoring, str) and scoring not in (names := get_scorer_names()):
            raise ValueError(
                f"scoring names {quoted(scoring)}, which isn't a scorer. {suggestion(scoring, names)}"
            )
        self._name = scoring if isinstance(scoring, str) else function_name(scoring)
        self._function = get_scorer(scoring) if isinstance(scoring, str) else scoring
        self._classes, self._decision = targets[0].classes, decision
        parameters = inspect.signature(self._function).parameters
        self._takes_weights = "sample_weight" in parameters
        required = [
            one for one in parameters.values() if one.default is one.empty and one.kind < one.VAR_POSITIONAL
        ]
        self._is_metric = len(required) < 3
        self._sign = None if self._is_metric else 1.0

    def __call__(self, y: Floats, values: Floats, weights: Floats | None) -> float:
        score = self._score(y, values, weights)
        if self._sign is None:
            # A metric doesn't say which way is better, so it is asked about predictions nearer the truth.
            truth = y[:, :, None] if self._classes is None else y[:, :, None] == np.arange(values.shape[2])
            self._sign = -1.0 if self._score(y, 0.1 * values + 0.9 * truth, weights) < score else 1.0
        return self._sign * score

    def _score(self, y: Floats, values: Floats, weights: Floats | None) -> float:
        options = {"sample_weight": weights} if weights is not None and self._takes_weights else {}
        if self._classes is None:
            truth, predicted = _without_single_axis(y), _without_single_axis(values.reshape(len(y), -1))
            stand_in: Any = _Regressor(predicted)
        else:
            truth, shares = self._classes[y[:, 0].astype(np.intp)], values[:, 0]
            stand_in = _Classifier(shares, self._classes, self._decision)
            predicted = shares[:, 1] if len(self._classes) == 2 else shares
        arguments = (truth, predicted) if self._is_metric else (stand_in, np.arange(len(y))[:, None], truth)
        try:
            score = self._function(*arguments, **options)
            # LightGBM's metrics return their name, their value and their direction.
            score = float(score[1] if isinstance(score, tuple) else score)
        except (ValueError, TypeError, AttributeError) as error:
            raise ValueError(f"scoring={self._name!r} failed on the held-out rows: {error}") from error
        if not np.isfinite(score):
            raise ValueError(f"scoring={self._name!r} gave {score} on the held-out rows.")
        return score


def _without_single_axis(values: Floats) -> Floats:
    return values[:, 0] if values.shape[1] == 1 else values


class _Regressor(RegressorMixin, BaseEstimator):
    """Stands in for the estimator. Its `X` holds only the positions of the held-out rows."""

    def __init__(self, predicted: Floats) -> None:
        self.predicted = predicted

    def predict(self, X: Array) -> Floats:
        return self.predicted[X[:, 0]]


class _Classifier(ClassifierMixin, BaseEstimator):
    """Does the same for classes."""

    def __init__(self, shares: Floats, classes: Array, decision: Decision) -> None:
        self.shares, self.classes, self.decision, self.classes_ = shares, classes, decision, classes

    def predict_proba(self, X: Array) -> Floats:
        return self.shares[X[:, 0]]

    def predict(self, X: Array) -> Array:
        return self.classes[self.decision.choose(self.predict_proba(X))]
