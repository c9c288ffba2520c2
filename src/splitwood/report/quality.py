"""A classifier's scores, and the charts that show where it errs."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import metrics

from splitwood.arrays import Floats
from splitwood.data.round_values import round_step
from splitwood.draw.palette import class_colour
from splitwood.draw.ticks import percents
from splitwood.evaluation.events import cumulative_gains, score_event
from splitwood.evaluation.truth import TrueLabels
from splitwood.explain.layout import number_texts, rate_texts
from splitwood.explain.rates import class_text
from splitwood.model.fitted import Model
from splitwood.report.charts import Axis, Series, chart, figure, grid
from splitwood.report.pooled_rows import bin_means, prediction_bins, row_weights
from splitwood.report.scored import Scored

_MOST_CLASSES_IN_MATRIX = 30
_MOST_CURVES = 6
_LONGEST_HEADING = 10
_MOST_STEPS = 1000
_SHARES = np.linspace(0, 1, 101)
_DIAGONAL = Series([0, 1], [0, 1], style="guide")


def score_figures(scored: Scored) -> Iterator[str]:
    """Yield the table of scores and the confusion matrix."""
    table = grid(["", "Model", "Baseline"], _class_scores(scored))
    yield figure(f"Scores, {scored.tag}", table, scored.baseline_note)
    if scored.counts is not None and len(scored.labels) <= _MOST_CLASSES_IN_MATRIX:
        yield _confusion_matrix(scored, scored.counts)


def decile_figures(scored: Scored) -> Iterator[str]:
    """Yield the charts that saved scores allow, which have no rows."""
    if deciles := scored.deciles:
        predicted, observed, lifts = (
            [one[name] for one in deciles] for name in ("predicted", "observed", "lift")
        )
        places = [*range(1, 11)]
        yield chart(
            f"Lift by decile, {scored.tag}",
            Axis("tenth of the rows, likeliest first", ticks=places),
            Axis("times the overall rate", spans=[0]),
            [Series([1, 10], [1, 1], style="guide"), Series(places, lifts, style="dots")],
        )
        yield _calibration([Series(predicted, observed, style="dots")], scored.tag)


def _can_rank(happened: Any, cases: Floats, least: int) -> bool:
    return min(cases[happened].sum(), cases[~happened].sum()) >= least


def _class_scores(scored: Scored) -> list[list[str]]:
    scores = scored.scores
    rows = []
    if event := scored.event:
        named = (
            ("ROC AUC", "roc_auc", 0.5),
            ("Average precision", "average_precision", event["rate"]),
            ("KS", "ks", 0),
        )
        rows += [
            [title, f"{event[name]:.3f}", f"{scores['baseline'].get(name) or usual:.3f}"]
            for title, name, usual in named
        ]
    if cost := scores.get("cost"):
        rows.append(["Cost a row", *number_texts(np.array([cost["mean"], cost["baseline"]["mean"]]))])
    rows.append(["Accuracy", *rate_texts([scores["accuracy"], scores["baseline"]["accuracy"]])])
    baseline = f"{scored.baseline_log_loss:.3f}" if event or "event" not in scores else ""
    return [*rows, ["Log loss", f"{scores['log_loss']:.3f}", baseline]]


def _confusion_matrix(scored: Scored, counts: Floats) -> str:
    names = scored.labels
    least = scored.min_rows
    # A rare class's empty cells would say where its rows went.
    is_few = (counts < least) & ((counts > 0) | (counts.sum(axis=1, keepdims=True) < least))
    is_few &= counts.any(axis=1, keepdims=True)
    matrix = np.where(is_few, 0, scored.scores["confusion_matrix"])
    note = "Rows are the actual classes, and columns the predicted."
    if is_few.any() and matrix.any():
        # The number of rows and the accuracy would give a small cell away, if the others were exact.
        step = round_step(2 * least * matrix.sum() / counts[~is_few].sum())
        matrix = np.where(matrix > 0, np.floor(matrix / step + 0.5).clip(1) * step, 0)
        note += f" Counts are rounded to the nearest {step:,g}, so that the small ones can't be worked out."
    cells = np.where(matrix > 0, np.reshape(number_texts(matrix.ravel()), matrix.shape), "·")
    texts = np.where(is_few, f"<{least}", cells)
    totals = matrix.sum(axis=1, keepdims=True)
    headings = names
    if max(map(len, names)) > (_LONGEST_HEADING if len(names) < 7 else 3):
        headings = [f"({place + 1})" for place in range(len(names))]
        names = [f"{heading} {name}" for heading, name in zip(headings, names, strict=True)]
    rows = [[name, *row] for name, row in zip(names, texts.tolist(), strict=True)]
    table = grid(["", *headings], rows, matrix / np.where(totals > 0, totals, 1))
    # The style sheet shrinks the text until so many characters fit across.
    width = min(max(map(len, names)), 16) + (np.char.str_len(np.r_[[headings], texts]).max(axis=0) + 1).sum()
    return figure(
        f"Confusion matrix, {scored.tag}",
        f'<div class="matrix" style="--characters:{width};--classes:{len(names)}">{table}</div>',
        note,
    )


def row_figures(
    model: Model, values: Floats, truth: TrueLabels, cases: Floats, least: int, tag: str
) -> Iterator[str]:
    """Yield ROC, lift and calibration charts for the positive class, or for each common class."""
    weights = row_weights(truth)
    totals = np.bincount(truth.values, weights, values.shape[1])[: values.shape[1]]
    event = model.decision.positive
    rocs = []
    lifts = []
    fits = []
    for place in np.argsort(-totals, kind="stable")[:_MOST_CURVES].tolist() if event is None else [event]:
        happened = truth.values == place
        chances = values[:, place]
        # A lone curve needs no legend.
        key = {"name": class_text(model, place), "colour": class_colour(place)} if event is None else {}
        if not _can_rank(happened, cases, least):
            continue
        # The rows of a bin tie, so that no step of a curve is a single row's.
        bins = prediction_bins(chances, cases, max(least, cases.sum() / _MOST_STEPS))
        chances = bin_means(bins, chances, weights)[bins]
        alarms, hits, _ = metrics.roc_curve(happened, chances, sample_weight=weights)
        along = np.linspace(0, 2, 101)
        rocs.append(
            Series(np.interp(along, alarms + hits, alarms), np.interp(along, alarms + hits, hits), **key)
        )
        gains = cumulative_gains(
            happened[weights > 0], chances[weights > 0], weights[weights > 0], _SHARES[2:]
        )[0]
        lifts.append(Series(_SHARES[2:], gains / gains[-1] / _SHARES[2:], **key))
        deciles = score_event(happened, chances, weights)["deciles"]
        fits.append(
            Series(
                [one["predicted"] for one in deciles],
                [one["observed"] for one in deciles],
                style="dots",
                **key,
            )
        )
    if not rocs:
        return
    yield chart(
        f"ROC curve, {tag}",
        Axis("false positive rate", percents),
        Axis("true positive rate", percents),
        [_DIAGONAL, *rocs],
    )
    flat = Series([0, 1], [1, 1], style="guide")
    yield chart(
        f"Lift, {tag}",
        Axis("top share of the rows", percents),
        Axis("times the overall rate"),
        [flat, *lifts],
    )
    yield _calibration(fits, tag)


def _calibration(fits: list[Series], tag: str) -> str:
    top = max(max(*one.x, *one.y) for one in fits)
    series = [Series([0, top], [0, top], style="guide"), *fits]
    return chart(
        f"Calibration by decile, {tag}", Axis("predicted", percents), Axis("observed", percents), series
    )
