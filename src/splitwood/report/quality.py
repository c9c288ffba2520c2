"""The report's scores, and the charts that show where the model errs."""

from collections.abc import Iterator

import numpy as np
from sklearn import metrics

from splitwood.arrays import Floats
from splitwood.explain.layout import number_texts
from splitwood.model.fitted import Model
from splitwood.report.charts import Axis, Series, chart, figure, grid, percents
from splitwood.scoring.events import cumulative_gains, score_event
from splitwood.scoring.scores import Scores, score
from splitwood.scoring.truth import Truth
from splitwood.wording import counted, printable

_MOST_CLASSES_IN_MATRIX, _MOST_CURVES = 30, 6
_SHARES = np.linspace(0, 1, 101)
_DIAGONAL = Series([0, 1], [0, 1], style="guide")


def origin_note(is_training: bool | None, truth: Truth) -> str:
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


def quality_figures(model: Model, values: Floats, truth: Truth) -> Iterator[str]:
    scores = score(values, truth, model.decision)
    weights = np.ones(len(values)) if truth.weights is None else truth.weights / truth.weights.max()
    if model.is_classifier:
        yield from _class_figures(scores, truth)
        yield from _ranking_figures(model, values, truth, weights)
    else:
        yield from _number_figures(scores, values[:, 0], truth.values, weights)


def _class_figures(scores: Scores, truth: Truth) -> Iterator[str]:
    rows = [["Accuracy", f"{scores['accuracy']:.1%}", f"{scores['baseline']['accuracy']:.1%}"]]
    if (event := scores.get("event")) and event["roc_auc"] is not None:
        named = (
            ("ROC AUC", "roc_auc", 0.5),
            ("Average precision", "average_precision", event["rate"]),
            ("KS", "ks", 0),
        )
        rows += [[title, f"{event[name]:.3f}", f"{guessing:.3f}"] for title, name, guessing in named]
    if cost := scores.get("cost"):
        rows.append(["Cost a row", *number_texts(np.array([cost["mean"], cost["baseline"]["mean"]]))])
    yield figure(
        "Scores", grid(["", "Model", "Guessing"], [*rows, ["Log loss", f"{scores['log_loss']:.3f}", ""]])
    )
    labels, matrix = [printable(str(label)) for label in truth.labels], np.array(scores["confusion_matrix"])
    if len(labels) <= _MOST_CLASSES_IN_MATRIX:
        cells = np.where(matrix > 0, np.reshape(number_texts(matrix.ravel()), matrix.shape), "·").tolist()
        totals = matrix.sum(axis=1, keepdims=True)
        rows = [[label, *row] for label, row in zip(labels, cells, strict=True)]
        table = grid(["", *labels], rows, matrix / np.where(totals > 0, totals, 1))
        yield figure("Confusion matrix", table, "Rows are the actual classes, and columns the predicted.")


def _ranking_figures(model: Model, values: Floats, truth: Truth, weights: Floats) -> Iterator[str]:
    """For the event, or else for each of the commonest classes against the rest."""
    totals, event = (
        np.bincount(truth.values, weights, values.shape[1])[: values.shape[1]],
        model.decision.positive,
    )
    rocs, lifts, fits = [], [], []
    for place in np.argsort(-totals, kind="stable")[:_MOST_CURVES].tolist() if event is None else [event]:
        happened, chances, name = truth.values == place, values[:, place], printable(str(truth.labels[place]))
        if not (weights[happened].any() and weights[~happened].any()):
            continue
        alarms, hits, _ = metrics.roc_curve(happened, chances, sample_weight=weights)
        along = np.linspace(0, 2, 101)  # evenly along the curve, so that it says nothing of single rows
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
        "ROC curve", Axis("false alarms", percents), Axis("events found", percents), [_DIAGONAL, *rocs]
    )
    flat = Series([0, 1], [1, 1], style="guide")
    yield chart(
        "Lift", Axis("top share of the rows", percents), Axis("times the overall rate"), [flat, *lifts]
    )
    ideal = Series([0, top], [0, top], style="guide")
    yield chart(
        "Calibration, by decile", Axis("predicted", percents), Axis("observed", percents), [ideal, *fits]
    )


def _number_figures(scores: Scores, guesses: Floats, actual: Floats, weights: Floats) -> Iterator[str]:
    both = scores, scores["baseline"]
    rows = [[name.upper(), *number_texts(np.array([one[name] for one in both]))] for name in ("mae", "rmse")]
    rows += [["R²", *(f"{round(one['r2'], 3) + 0:.3f}" for one in both)]] if scores["r2"] is not None else []
    yield figure("Scores", grid(["", "Model", "Guessing"], rows))
    residuals = actual - guesses
    reach = float(np.quantile(np.abs(residuals), 0.99)) or 1
    counts, edges = np.histogram(residuals.clip(-reach, reach), 25, (-reach, reach), weights=weights)
    spread = Series(edges[:-1], counts / counts.sum(), style="bars")
    yield chart(
        "Residuals",
        Axis("actual less predicted"),
        Axis("share of the rows", percents),
        [spread],
        "The end bars hold the tails.",
    )

    cuts = np.unique(np.quantile(guesses, np.linspace(0, 1, min(11, len(guesses) // 10 + 2))[1:-1]))
    lots = np.unique(cuts.searchsorted(guesses[weights > 0]), return_inverse=True)[1]
    centres, means, squares = (
        np.bincount(lots, (weights * amounts)[weights > 0]) / np.bincount(lots, weights[weights > 0])
        for amounts in (guesses, residuals, residuals**2)
    )
    lines = [Series(centres, 0 * centres, style="guide"), Series(centres, means, "mean", "dots")]
    lines.append(Series(centres, np.sqrt(np.maximum(squares - means**2, 0)), "standard deviation", "dots"))
    yield chart("Residuals by prediction", Axis("predicted"), Axis("actual less predicted"), lines)
