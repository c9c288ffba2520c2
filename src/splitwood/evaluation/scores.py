"""Scores predictions beside those of the best constant."""

from typing import Any

import numpy as np

from splitwood.arrays import Array, Floats, Integers
from splitwood.evaluation.events import RANKING_SCORES, score_event
from splitwood.evaluation.metrics import metric
from splitwood.evaluation.null_models import constant_shares
from splitwood.evaluation.number_scores import score_numbers
from splitwood.evaluation.truth import TrueLabels, read_truth
from splitwood.model.decision import Decision

Scores = dict[str, Any]


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    offset: Any = None,
    exposure: Any = None,
    interval: float | None = None,
) -> Scores:
    """Score a model's predictions, beside those of the best constant.

    Parameters
    ----------
    model : Model or fitted estimator
        A model of one target.
    X : frame or array-like of shape (n_rows, n_features)
        The rows to score, such as `read_table(path, like=model)` gives.
    y : array-like of shape (n_rows,)
        Their true values, none of them missing.
    sample_weight : array-like of shape (n_rows,), default=None
        Each row's weight. They are counts of cases if the model's were.
    offset : array-like, float or str, default=None
        For a model that was fitted with one: each row's offset, or the name of its column in `X`.
    exposure : array-like, float or str, default=None
        The same for a model that was fitted with an exposure. `y` then holds totals. Either is by default the
        column of `X` that has the name it had in training.
    interval : float, default=None
        The coverage at which to score the model's prediction intervals. None is 0.9, if it has them.

    Returns
    -------
    scores : dict
        What `splitwood evaluate` prints as JSON. Any model has `rows`, `baseline` and `training_rows`, which
        says whether these are the rows that it was trained on. A regression has `mae`, `rmse` and `r2`, and
        where they apply `deviance`, `quantiles` and `interval`. A classification has `accuracy`, `log_loss`,
        `classes` and `confusion_matrix`; `event` if it has a positive class; and `cost` if it has costs.
        docs/validation.md explains them.

    Examples
    --------
    >>> import splitwood as sw
    >>> table = sw.read_table("examples/penguins.csv")
    >>> model = sw.fit(table, "species", max_depth=2).model
    >>> scores = sw.evaluate(model, table, table["species"])
    >>> round(scores["accuracy"], 2), scores["training_rows"]
    (0.96, True)
    """
    fitted, values, truth = read_truth(model, X, y, sample_weight, offset, exposure, interval)
    return score(values, truth, fitted.decision)


def score(values: Floats, truth: TrueLabels, decision: Decision, folds: Integers | None = None) -> Scores:
    """Score `values` of shape (n_rows, n_classes or n_quantiles or 1).

    `folds` says which model predicted each row. `score_numbers` describes a regression's scores.
    """
    about: Scores = {
        "rows": len(values),
        "weighted": truth.weights is not None,
        "training_rows": truth.is_training,
    }
    if not truth.labels:
        return about | score_numbers(values, truth, folds)
    predicted, weights = decision.choose(values, truth.decided), truth.weights
    scores = about | _score_classes(truth.values, predicted, truth.labels, weights)
    scores["log_loss"] = log_loss(truth.values, values, weights)
    if decision.threshold is not None:
        scores["threshold"] = decision.threshold
    if decision.costs is not None:
        by_prediction = decision.cost_by_prediction(truth.values)
        rows, constant = np.arange(len(predicted)), np.average(by_prediction, axis=0, weights=weights)
        scores["cost"] = {
            "mean": float(np.average(by_prediction[rows, predicted], weights=weights)),
            "of_likeliest": float(np.average(by_prediction[rows, values.argmax(axis=1)], weights=weights)),
            "baseline": {"guess": truth.labels[constant.argmin()], "mean": float(constant.min())},
        }
    if (event := decision.positive) is not None:
        scores["event"] = {"class": truth.labels[event]} | score_event(
            truth.values == event, values[:, event], weights, folds
        )
    if truth.offset is not None:
        scores["baseline"] |= _score_offset_alone(truth, decision, folds)
    return scores


def _score_offset_alone(truth: TrueLabels, decision: Decision, folds: Integers | None) -> Scores:
    """Score the probabilities that the offset gives with the best constant."""
    shares = constant_shares(truth)
    scores = {
        "offset": True,
        "accuracy": float(np.average(decision.choose(shares) == truth.values, weights=truth.weights)),
        "log_loss": log_loss(truth.values, shares, truth.weights),
    }
    if (event := decision.positive) is None:
        return scores
    ranking = score_event(truth.values == event, shares[:, event], truth.weights, folds)
    return scores | {name: ranking[name] for name in RANKING_SCORES}


def log_loss(truth: Array, shares: Floats, weights: Floats | None) -> float:
    """Return the log loss. scikit-learn's would want a column for each class that the model never saw."""
    given = np.take_along_axis(shares, truth[:, None] % shares.shape[1], axis=1)[:, 0]
    given[truth >= shares.shape[1]] = 0
    np.log(np.maximum(given, np.finfo(float).eps, out=given), out=given)
    return 0.0 - float(np.average(given, weights=weights))


def _score_classes(truth: Array, predicted: Array, labels: list[Any], weights: Array | None) -> Scores:
    """Score predicted classes. `truth` and `predicted` are indices into `labels`."""
    # scikit-learn gets a row for each pair that occurs, since it would copy a long table many times over.
    totals = np.bincount(truth * len(labels) + predicted, weights)
    (truth, predicted), weights = np.divmod(np.flatnonzero(totals), len(labels)), totals[totals > 0]
    codes = np.arange(len(labels) + 1)  # one spare, since scikit-learn warns of a single class
    matrix = metric("confusion_matrix", truth, predicted, labels=codes, sample_weight=weights)[:-1, :-1]
    figures = metric(
        "precision_recall_fscore_support",
        truth,
        predicted,
        labels=codes[:-1],
        average=None,
        sample_weight=weights,
        zero_division=0,
    )
    support = matrix.sum(axis=1)
    names = ("precision", "recall", "f1", "support")
    return {
        "accuracy": float(matrix.trace() / support.sum()),
        "baseline": {"guess": labels[support.argmax()], "accuracy": float(support.max() / support.sum())},
        "classes": [
            {"class": label}
            | {name: float(values[code]) for name, values in zip(names, figures, strict=True)}
            for code, label in enumerate(labels)
        ],
        "confusion_matrix": matrix.tolist(),
    }
