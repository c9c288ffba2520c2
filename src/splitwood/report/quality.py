"""The report's scores, and the charts that show where the model errs."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import metrics

from splitwood.arrays import Floats, Integers
from splitwood.evaluation.events import cumulative_gains, score_event
from splitwood.evaluation.scores import Scores, score
from splitwood.evaluation.truth import TrueLabels
from splitwood.explain.layout import number_texts
from splitwood.model.fitted import Model
from splitwood.report.charts import Axis, Series, chart, figure, grid, percents
from splitwood.report.privacy import Privacy, pool
from splitwood.wording import counted, printable

_MOST_CLASSES_IN_MATRIX, _MOST_CURVES = 30, 6
_MOST_STEPS, _BARS = 1000, 25
_SHARES = np.linspace(0, 1, 101)
_DIAGONAL = Series([0, 1], [0, 1], style="guide")


def origin_note(is_training: bool | None, truth: TrueLabels) -> str:
    rows = f"{'weighted ' * (truth.weights is not None)}scores on {counted(len(truth.values), 'row')}"
    if is_training:
        return (
            f"These are {rows}: the training rows themselves. They flatter the model, "
            f"so expect worse on new rows."
        )
    origin = (
        "which may be the training rows"
        if is_training is None
        else "which aren't the whole training table, but may overlap it"
    )
    return f"These are {rows}, {origin}. They are fair if none of these rows was trained on."


def quality_figures(model: Model, values: Floats, truth: TrueLabels, privacy: Privacy) -> Iterator[str]:
    scores = score(values, truth, model.decision)
    weights = np.ones(len(values)) if truth.weights is None else truth.weights / truth.weights.max()
    cases, least = np.ones(len(values)) if privacy.cases is None else privacy.cases, privacy.min_rows
    if model.is_classifier:
        yield _class_scores(scores, _can_rank(truth.values == model.decision.positive, cases, least))
        yield from _confusion_matrix(scores, truth, model.decision.choose(values), cases, least)
        yield from _ranking_figures(model, values, truth, weights, cases, least)
    else:
        yield from _number_figures(scores, values[:, 0], truth.values, weights, cases, least)


def _can_rank(happened: Any, cases: Floats, least: int) -> bool:
    return min(cases[happened].sum(), cases[~happened].sum()) >= least


def _prediction_bins(predictions: Floats, cases: Floats, least: float) -> Integers:
    """Return each row's bin. The bins ascend by prediction, and each has at least `least` rows."""
    places = np.unique(predictions, return_inverse=True)[1]
    return pool(np.bincount(places, cases), least)[places]


def _bin_means(bins: Integers, amounts: Floats, weights: Floats) -> Floats:
    return np.bincount(bins, weights * amounts) / np.bincount(bins, weights)


def _class_scores(scores: Scores, can_rank: bool) -> str:
    rows = [["Accuracy", f"{scores['accuracy']:.1%}", f"{scores['baseline']['accuracy']:.1%}"]]
    if can_rank and (event := scores.get("event")):
        named = (
            ("ROC AUC", "roc_auc", 0.5),
            ("Average precision", "average_precision", event["rate"]),
            ("KS", "ks", 0),
        )
        rows += [[title, f"{event[name]:.3f}", f"{baseline:.3f}"] for title, name, baseline in named]
    if cost := scores.get("cost"):
        rows.append(["Cost a row", *number_texts(np.array([cost["mean"], cost["baseline"]["mean"]]))])
    return figure(
        "Scores", grid(["", "Model", "Baseline"], [*rows, ["Log loss", f"{scores['log_loss']:.3f}", ""]])
    )


def _confusion_matrix(
    scores: Scores, truth: TrueLabels, predictions: Integers, cases: Floats, least: int
) -> Iterator[str]:
    labels, matrix = [printable(str(label)) for label in truth.labels], np.array(scores["confusion_matrix"])
    if len(labels) <= _MOST_CLASSES_IN_MATRIX:
        counts = np.bincount(truth.values * len(labels) + predictions, cases, matrix.size).reshape(
            matrix.shape
        )
        # A rare class's empty cells would say where its rows went.
        is_few = (counts < least) & ((counts > 0) | (counts.sum(axis=1, keepdims=True) < least))
        is_few &= counts.any(axis=1, keepdims=True)
        matrix = np.where(is_few, 0, matrix)
        cells = np.where(matrix > 0, np.reshape(number_texts(matrix.ravel()), matrix.shape), "·")
        texts, totals = np.where(is_few, f"<{least}", cells).tolist(), matrix.sum(axis=1, keepdims=True)
        rows = [[label, *row] for label, row in zip(labels, texts, strict=True)]
        table = grid(["", *labels], rows, matrix / np.where(totals > 0, totals, 1))
        yield figure("Confusion matrix", table, "Rows are the actual classes, and columns the predicted.")


def _ranking_figures(
    model: Model, values: Floats, truth: TrueLabels, weights: Floats, cases: Floats, least: int
) -> Iterator[str]:
    """Yield ROC, lift and calibration charts for the positive class, or for each common class."""
    totals, event = (
        np.bincount(truth.values, weights, values.shape[1])[: values.shape[1]],
        model.decision.positive,
    )
    rocs, lifts, fits = [], [], []
    for place in np.argsort(-totals, kind="stable")[:_MOST_CURVES].tolist() if event is None else [event]:
        happened, chances, name = truth.values == place, values[:, place], printable(str(truth.labels[place]))
        if not _can_rank(happened, cases, least):
            continue
        # The rows of a bin tie, so that no step of a curve is a single row's.
        bins = _prediction_bins(chances, cases, max(least, cases.sum() / _MOST_STEPS))
        chances = _bin_means(bins, chances, weights)[bins]
        alarms, hits, _ = metrics.roc_curve(happened, chances, sample_weight=weights)
        along = np.linspace(0, 2, 101)
        rocs.append(
            Series(np.interp(along, alarms + hits, alarms), np.interp(along, alarms + hits, hits), name)
        )
        gains = cumulative_gains(
            happened[weights > 0], chances[weights > 0], weights[weights > 0], _SHARES[2:]
        )[0]
        lifts.append(Series(_SHARES[2:], gains / gains[-1] / _SHARES[2:], name))
        deciles = score_event(happened, chances, weights)["deciles"]
        fits.append(
            Series([one["predicted"] for one in deciles], [one["observed"] for one in deciles], name, "dots")
        )
    if not rocs:
        return
    top = max(max(*one.x, *one.y) for one in fits)
    yield chart(
        "ROC curve",
        Axis("false positive rate", percents),
        Axis("true positive rate", percents),
        [_DIAGONAL, *rocs],
    )
    flat = Series([0, 1], [1, 1], style="guide")
    yield chart(
        "Lift", Axis("top share of the rows", percents), Axis("times the overall rate"), [flat, *lifts]
    )
    ideal = Series([0, top], [0, top], style="guide")
    yield chart(
        "Calibration, by decile", Axis("predicted", percents), Axis("observed", percents), [ideal, *fits]
    )


def _number_figures(
    scores: Scores, predictions: Floats, actual: Floats, weights: Floats, cases: Floats, least: int
) -> Iterator[str]:
    both = scores, scores["baseline"]
    rows = [[name.upper(), *number_texts(np.array([one[name] for one in both]))] for name in ("mae", "rmse")]
    rows += [["R²", *(f"{round(one['r2'], 3) + 0:.3f}" for one in both)]] if scores["r2"] is not None else []
    yield figure("Scores", grid(["", "Model", "Baseline"], rows))
    residuals = actual - predictions
    # The axis ends at a round number, short of the largest residuals.
    inside = min(0.99, 1 - (least - 1) / cases.sum())
    reach = float(f"{np.quantile(np.abs(residuals), inside, weights=cases, method='inverted_cdf'):.2g}") or 1
    (heights, edges), (counts, _) = (
        np.histogram(residuals.clip(-reach, reach), _BARS, (-reach, reach), weights=amounts)
        for amounts in (weights, cases)
    )
    runs = _runs_of_bars(counts, least)
    spread = Series(edges[:-1], _bin_means(runs, heights / heights.sum(), np.ones(_BARS))[runs], style="bars")
    yield chart(
        "Residuals",
        Axis("actual less predicted"),
        Axis("share of the rows", percents),
        [spread],
        "The end bars hold the tails."
        + " Bars with few rows are averaged with their neighbours." * (least > 1),
    )

    bins = _prediction_bins(predictions, cases, max(2 * least, cases.sum() // 10))
    centres, means, squares = (
        _bin_means(bins, one, weights) for one in (predictions, residuals, residuals**2)
    )
    lines = [Series(centres, 0 * centres, style="guide"), Series(centres, means, "mean", "dots")]
    lines.append(Series(centres, np.sqrt(np.maximum(squares - means**2, 0)), "standard deviation", "dots"))
    yield chart("Residuals by prediction", Axis("predicted"), Axis("actual less predicted"), lines)


def _runs_of_bars(counts: Floats, least: int) -> Integers:
    """Return each bar's run. Bars join from both ends inward, so a thin tail doesn't flatten the peak."""
    if least == 1:
        return np.arange(len(counts))
    peak = int(counts.argmax())
    left, right = pool(counts[: peak + 1], least), pool(counts[:peak:-1], least)[::-1]
    runs = np.r_[left, left[-1] + 1 + right.max(initial=0) - right]
    return pool(np.bincount(runs, counts), least)[runs]
