"""A regression's scores, and the charts that show where it errs."""

from collections.abc import Iterator

import numpy as np

from splitwood.arrays import Floats, Integers
from splitwood.draw.ticks import percents
from splitwood.evaluation.truth import TrueLabels
from splitwood.explain.layout import number_texts, rate_text
from splitwood.explain.outputs import has_exposure
from splitwood.model.fitted import Model
from splitwood.report import deviance_quality, quantile_quality
from splitwood.report.charts import Axis, Series, chart, figure, grid
from splitwood.report.pooled_rows import bin_means, prediction_bins, row_weights
from splitwood.report.privacy import pool
from splitwood.report.scored import Scored

_BARS = 25


def score_figures(model: Model, scored: Scored) -> Iterator[str]:
    """Yield the table of the scores that suit the model's loss, and that of its intervals."""
    if "deviance" in scored.scores:
        yield deviance_quality.score_table(scored)
    elif "quantiles" in scored.scores:
        yield from quantile_quality.score_tables(model, scored)
    else:
        table = grid(["", "Model", "Baseline"], _errors(scored))
        yield figure(f"Scores, {scored.tag}", table, scored.baseline_note)
    if interval := scored.scores.get("interval"):
        rows = [["Coverage", rate_text(interval["coverage"])]]
        rows.append(["Mean width", *number_texts(np.array([interval["width"]]))])
        what = "total" if has_exposure(model) else "value"
        note = f"Coverage is the share of the rows whose {what} lies within its interval."
        table = grid(["", f"{100 * interval['level']:g}% intervals"], rows)
        yield figure(f"Prediction intervals, {scored.tag}", table, note)


def row_figures(
    model: Model, values: Floats, truth: TrueLabels, cases: Floats, least: int, tag: str
) -> Iterator[str]:
    """Yield the charts that need each row's prediction."""
    if truth.deviance_power is not None:
        return deviance_quality.row_figures(model, values[:, 0], truth, cases, least, tag)
    if truth.measure.quantiles:
        return quantile_quality.row_figures(values, truth, cases, least, tag)
    return _residual_figures(values[:, 0], truth.values, row_weights(truth), cases, least, tag)


def _errors(scored: Scored) -> list[list[str]]:
    both = scored.scores, scored.scores["baseline"]
    rows = [[name.upper(), *number_texts(np.array([one[name] for one in both]))] for name in ("mae", "rmse")]
    if scored.scores["r2"] is not None:
        rows.append(["R²", *(f"{round(one['r2'], 3) + 0:.3f}" for one in both)])
    return rows


def _residual_figures(
    predictions: Floats, actual: Floats, weights: Floats, cases: Floats, least: int, tag: str
) -> Iterator[str]:
    residuals = actual - predictions
    # The axis ends at a round number, short of the largest residuals.
    inside = min(0.99, 1 - (least - 1) / cases.sum())
    reach = float(f"{np.quantile(np.abs(residuals), inside, weights=cases, method='inverted_cdf'):.2g}") or 1
    (heights, edges), (counts, _) = (
        np.histogram(residuals.clip(-reach, reach), _BARS, (-reach, reach), weights=amounts)
        for amounts in (weights, cases)
    )
    runs = _runs_of_bars(counts, least)
    spread = Series(edges[:-1], bin_means(runs, heights / heights.sum(), np.ones(_BARS))[runs], style="bars")
    yield chart(
        f"Residuals, {tag}",
        Axis("actual less predicted"),
        Axis("share of the rows", percents),
        [spread],
        "The end bars hold the tails."
        + " Bars with few rows are averaged with their neighbours." * (least > 1),
    )

    bins = prediction_bins(predictions, cases, max(2 * least, cases.sum() // 10))
    centres, means, squares = (
        bin_means(bins, one, weights) for one in (predictions, residuals, residuals**2)
    )
    lines = [Series(centres, 0 * centres, style="guide"), Series(centres, means, "mean", "dots")]
    lines.append(Series(centres, np.sqrt(np.maximum(squares - means**2, 0)), "standard deviation", "dots"))
    yield chart(f"Residuals by prediction, {tag}", Axis("predicted"), Axis("actual less predicted"), lines)


def _runs_of_bars(counts: Floats, least: int) -> Integers:
    """Return each bar's run. Bars join from both ends inward, so a thin tail doesn't flatten the peak."""
    if least == 1:
        return np.arange(len(counts))
    peak = int(counts.argmax())
    left, right = pool(counts[: peak + 1], least), pool(counts[:peak:-1], least)[::-1]
    runs = np.r_[left, left[-1] + 1 + right.max(initial=0) - right]
    return pool(np.bincount(runs, counts), least)[runs]
