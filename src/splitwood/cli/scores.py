"""Scores predictions beside the best constant guess, and lays them out."""

from typing import Any

import numpy as np
from sklearn import metrics

from splitwood.arrays import Array, Floats
from splitwood.explain.layout import left, number_texts, right, side_by_side
from splitwood.wording import printable

_MOST_CLASSES_IN_MATRIX = 30

Scores = dict[str, Any]


def score_classes(truth: Array, guess: Array, labels: list[Any], weights: Floats | None) -> Scores:
    """`truth` and `guess` are places in `labels`."""
    codes = np.arange(len(labels) + 1)  # one spare, since scikit-learn warns of a single class
    matrix = metrics.confusion_matrix(truth, guess, labels=codes, sample_weight=weights)[:-1, :-1]
    figures = metrics.precision_recall_fscore_support(
        truth, guess, labels=codes[:-1], sample_weight=weights, zero_division=0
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


def score_numbers(truth: Floats, guess: Floats, weights: Floats | None) -> Scores:
    def errors(values: Floats) -> Scores:
        return {
            "mae": float(metrics.mean_absolute_error(truth, values, sample_weight=weights)),
            "rmse": float(metrics.root_mean_squared_error(truth, values, sample_weight=weights)),
            "r2": float(metrics.r2_score(truth, values, sample_weight=weights))
            if np.ptp(truth) > 0
            else None,
        }

    mean = float(np.average(truth, weights=weights))
    return errors(guess) | {"baseline": {"guess": mean} | errors(np.full(len(truth), mean))}


def score_lines(scores: Scores) -> list[str]:
    return _class_lines(scores) if "accuracy" in scores else _number_lines(scores)


def _number_lines(scores: Scores) -> list[str]:
    def column(title: str, figures: Scores, texts: list[str]) -> list[str]:
        return right(
            [title, *texts, "n/a" if figures["r2"] is None else f"{round(figures['r2'], 3) + 0:.3f}"]
        )

    baseline = scores["baseline"]
    texts = number_texts(
        np.array([figures[name] for figures in (scores, baseline) for name in ("mae", "rmse")])
    )
    guess = f"always {number_texts(np.array([baseline['guess']]))[0]}"
    return side_by_side(
        left(["", "MAE", "RMSE", "R²"]),
        column("model", scores, texts[:2]),
        column(guess, baseline, texts[2:]),
    )


def _class_lines(scores: Scores) -> list[str]:
    classes, baseline = scores["classes"], scores["baseline"]
    labels = [printable(str(figures["class"])) for figures in classes]
    guess = printable(str(baseline["guess"]))
    lines = [
        f"Accuracy {scores['accuracy']:.1%}, against the baseline's {baseline['accuracy']:.1%} "
        f"(always guess {guess})",
        "",
    ]
    columns = [
        right([title, *(f"{figures[title.lower()]:.3f}" for figures in classes)])
        for title in ("precision", "recall", "F1")
    ]
    support = right(["rows", *number_texts(np.array([figures["support"] for figures in classes]))])
    lines += side_by_side(left(["class", *labels]), *columns, support)
    if len(labels) > _MOST_CLASSES_IN_MATRIX:
        return [*lines, "", "The confusion matrix is too wide to print; --json has it."]
    matrix = np.array(scores["confusion_matrix"])
    cells = np.reshape(number_texts(matrix.ravel()), matrix.shape)
    columns = [right([label, *cells[:, code].tolist()]) for code, label in enumerate(labels)]
    return [*lines, "", "Confusion matrix", *side_by_side(left(["actual \\ predicted", *labels]), *columns)]
