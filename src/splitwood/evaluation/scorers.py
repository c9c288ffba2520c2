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

_WEIGHT_NAMES = "sample_weight", "weight"  # scikit-learn's and LightGBM's


class HeldOutScorer:
    """A `Scorer` for `scoring`: a name, `scorer(estimator, X, y)` or `metric(y_true, y_pred)`."""

    def __init__(self, scoring: Any, targets: tuple[Target, ...], decision: Decision, is_raw: bool) -> None:
        """`is_raw` says that the predictions are raw scores, which needn't be in the target's units."""
        if isinstance(scoring, str) and scoring not in (names := get_scorer_names()):
            raise ValueError(
                f"scoring names {quoted(scoring)}, which isn't a scorer. {suggestion(scoring, names)}"
            )
        self._name = scoring if isinstance(scoring, str) else function_name(scoring)
        self._function = get_scorer(scoring) if isinstance(scoring, str) else scoring
        self._classes, self._decision = targets[0].classes, decision
        parameters = inspect.signature(self._function).parameters
        required = [
            name
            for name, one in parameters.items()
            if one.default is one.empty and one.kind < one.VAR_POSITIONAL
        ]
        self._weight_name = next((name for name in _WEIGHT_NAMES if name in parameters), None)
        self._needs_weights = self._weight_name in required
        self._is_metric = len(required) - self._needs_weights < 3
        self._is_raw, self._sign = is_raw, None if self._is_metric else 1.0

    def __call__(self, y: Floats, values: Floats, weights: Floats | None) -> float:
        score, sign = self._score(y, values, weights)
        self._sign = sign or self._sign or self._find_sign(score, y, values, weights)
        return self._sign * score

    def _find_sign(self, score: float, y: Floats, values: Floats, weights: Floats | None) -> float:
        """Return -1 if a metric that doesn't give its direction falls as predictions near the truth."""
        if self._is_raw:
            raise ValueError(
                f"With a loss of your own, scoring={self._name!r} must say which way is better. Return "
                "(name, value, is_higher_better), or wrap it in scikit-learn's make_scorer."
            )
        truth = y[:, :, None] if self._classes is None else y[:, :, None] == np.arange(values.shape[2])
        return -1.0 if self._score(y, 0.1 * values + 0.9 * truth, weights)[0] < score else 1.0

    def _score(self, y: Floats, values: Floats, weights: Floats | None) -> tuple[float, float | None]:
        """Return the score, and 1 or -1 if it comes with its direction, as LightGBM's metrics do."""
        name = self._weight_name
        options = {name: weights} if name and (weights is not None or self._needs_weights) else {}
        if self._classes is None:
            truth, predicted = _without_single_axis(y), _without_single_axis(values.reshape(len(y), -1))
            stand_in: Any = _Regressor(predicted)
        else:
            truth, shares = self._classes[y[:, 0].astype(np.intp)], values[:, 0]
            stand_in = _Classifier(shares, self._classes, self._decision)
            predicted = shares[:, 1] if len(self._classes) == 2 else shares
        arguments = (truth, predicted) if self._is_metric else (stand_in, np.arange(len(y))[:, None], truth)
        try:
            score, sign = self._function(*arguments, **options), None
            if isinstance(score, tuple):
                _, score, is_higher_better = score
                sign = 1.0 if is_higher_better else -1.0
            score = float(score)
        except (ValueError, TypeError, AttributeError) as error:
            raise ValueError(f"scoring={self._name!r} failed on the held-out rows: {error}") from error
        if not np.isfinite(score):
            raise ValueError(f"scoring={self._name!r} gave {score} on the held-out rows.")
        return score, sign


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
