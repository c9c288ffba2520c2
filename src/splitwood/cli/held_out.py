"""Scores a method on rows that it wasn't trained on."""

import warnings
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
from sklearn.base import clone

from splitwood import progress
from splitwood.arrays import Array, Integers
from splitwood.cli.dataset import Dataset
from splitwood.cli.scores import Scores, score_classes, score_numbers
from splitwood.estimators.folds import shuffled_folds
from splitwood.estimators.resampling import BaggedEstimator
from splitwood.model.fitted import Model

_FOLDS = 5
# Past this, one fold of held-out rows gives a steady enough score.
_MOST_ROWS_FOR_ALL_FOLDS = 50_000

Folds = Sequence[tuple[Integers, Integers]]


def fit_and_score(estimator: Any, data: Dataset, settings: Mapping[str, Any]) -> tuple[Model, Scores | None]:
    """Out-of-bag rows serve where there are any, and spare the refits."""
    if isinstance(estimator, BaggedEstimator):
        estimator._check_parameters()
        if estimator._leaves_rows_out(len(data.counted_rows)):
            estimator.set_params(
                **{name: settings.get(name, True) for name in ("oob_score", "oob_importance")}
            )
        if estimator.oob_score:
            return _score_out_of_bag(estimator, data)
    folds = scoring_folds(data)
    with progress.step(0, len(folds) + 1):
        model = estimator.fit(data.table, data.y, data.weights).model_
    if not folds:
        return model, None
    guesses = []
    for index, (train, test) in enumerate(folds, 1):
        with progress.step(index, len(folds) + 1):
            guesses.append(refit(estimator, data, train).predict(data.table.take(test)))
    rows = np.concatenate([test for _, test in folds])
    return model, _score(model, data, rows, np.concatenate(guesses), describe_folds(folds))


def scoring_folds(data: Dataset) -> Folds:
    rows = data.counted_rows
    labels = np.unique(data.y[rows], return_inverse=True)[1] if data.task == "classification" else None
    folds = islice(
        shuffled_folds(len(rows), _FOLDS, 0, labels), _FOLDS if len(rows) <= _MOST_ROWS_FOR_ALL_FOLDS else 1
    )
    return [(rows[train], rows[test]) for train, test in folds]


def describe_folds(folds: Folds) -> str:
    return f"{len(folds)}-fold cross-validation" if len(folds) > 1 else f"a held-out 1/{_FOLDS} of the table"


def refit(estimator: Any, data: Dataset, rows: Integers) -> Any:
    """The whole fit again, sizing included, so that no choice has seen the rows that score it."""
    return clone(estimator).fit(
        data.table.take(rows), data.y[rows], None if data.weights is None else data.weights[rows]
    )


def _score_out_of_bag(estimator: Any, data: Dataset) -> tuple[Model, Scores | None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The out-of-bag score leaves out")  # the report gives the count
        model = estimator.fit(data.table, data.y, data.weights).model_
    found = estimator.oob_decision_function_ if model.is_classifier else estimator.oob_prediction_
    values = found.reshape(len(found), 1, -1)
    rows = data.counted_rows[~np.isnan(values[data.counted_rows, 0, 0])]
    return model, _score(model, data, rows, model.decide(values[rows]), "out of bag") if len(rows) else None


def _score(model: Model, data: Dataset, rows: Integers, guess: Array, how: str) -> Scores:
    truth, weights = data.y[rows], None if data.weights is None else data.weights[rows]
    if data.task == "regression":
        scores = score_numbers(truth, guess, weights)
    else:
        classes = model.classes_
        scores = score_classes(
            classes.searchsorted(truth), classes.searchsorted(guess), classes.tolist(), weights
        )
    return {"method": how, "rows": len(rows), "weighted": weights is not None} | scores
