"""The scores and charts of a model of counts or amounts: deviance, Lorenz curve, actual against expected."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from splitwood.arrays import Floats
from splitwood.draw.ticks import percents
from splitwood.evaluation.deviance import Ranking, balance, deviance_name, rank
from splitwood.evaluation.truth import TrueLabels
from splitwood.explain.layout import number_texts
from splitwood.explain.outputs import has_exposure, quantity_text, size_noun
from splitwood.model.fitted import Model
from splitwood.model.saved_scores import DECILES, LORENZ_POINTS
from splitwood.report.charts import Axis, Series, chart, figure, grid
from splitwood.report.pooled_rows import bin_means, prediction_bins, row_weights
from splitwood.report.scored import Scored

_MOST_BINS = 1000
_POINTS_PER_DECILE = (LORENZ_POINTS - 1) // DECILES


def score_table(scored: Scored) -> str:
    deviance = scored.scores["deviance"]
    constant = {"mean": deviance["baseline"], "explained": 0, "gini": deviance["baseline_gini"]}
    fits = (
        {"Model": deviance} | ({"GLM": deviance["glm"]} if deviance["glm"] else {}) | {"Baseline": constant}
    )
    rows = [["Deviance", *number_texts(np.array([one["mean"] for one in fits.values()]))]]
    if deviance["explained"] is not None:
        rows.append(["Explained", *(explained_text(one["explained"]) for one in fits.values())])
    if deviance["gini"] is not None:
        rows.append(["Gini", *(f"{round(one['gini'], 3) + 0:.3f}" for one in fits.values())])
    rows.append(["Actual / expected", *(_balance_text(deviance["actual"], one) for one in fits.values())])
    note = f"A lower {deviance_name(deviance['power'])} is better. "
    note += "Gini is twice the area between the Lorenz curve and the diagonal. "
    note += "The GLM is a generalised linear model of the same columns. " * ("GLM" in fits)
    return figure(f"Scores, {scored.tag}", grid(["", *fits], rows), note + scored.baseline_note)


def explained_text(share: float) -> str:
    """Spell a share of the deviance, which is small for rare claims and may be negative."""
    decimals = 2 if abs(share) < 0.1 else 1
    return f"{round(100 * share, decimals) + 0:,.{decimals}f}%" if share else "0%"


def _balance_text(actual: float, fit: Mapping[str, Any]) -> str:
    ratio = balance(actual, fit.get("expected", 0))
    return "" if ratio is None else f"{ratio:,.3f}"


def saved_figures(model: Model, scored: Scored) -> Iterator[str]:
    """Yield the charts that saved scores allow, which have no rows to pool."""
    if not (deviance := scored.scores.get("deviance")) or not deviance["lorenz"]:
        return
    if scored.can_divide(DECILES):
        step = 1 if scored.can_divide(LORENZ_POINTS - 1) else _POINTS_PER_DECILE
        yield _lorenz_chart(model, {"": deviance["lorenz"][::step]}, scored.tag)
        expected, actual = ([one[name] for one in deviance["deciles"]] for name in ("predicted", "observed"))
        yield _decile_chart(model, actual, expected, scored.tag)


def row_figures(
    model: Model, predicted: Floats, truth: TrueLabels, cases: Floats, least: int, tag: str
) -> Iterator[str]:
    """Yield the same charts for a table, with the GLM's curve beside the model's."""

    def pooled_ranking(values: Floats) -> Ranking:
        # The rows of a bin tie, so that not even a row with a tenth of the exposure has a point to itself.
        bins = prediction_bins(values, cases, max(least, cases.sum() / _MOST_BINS))
        return rank(bin_means(bins, values, row_weights(truth))[bins], truth)

    if cases[truth.values != 0].sum() < least:
        return
    ranking = pooled_ranking(predicted)
    curves = {"": ranking.actual}
    if truth.glm_values is not None:
        curves = {"model": ranking.actual, "GLM": pooled_ranking(truth.glm_values[:, 0]).actual}
    yield _lorenz_chart(model, {name: sums / sums[-1] for name, sums in curves.items()}, tag)
    actual, expected = DECILES * np.diff(
        np.array([ranking.actual, ranking.expected])[:, ::_POINTS_PER_DECILE]
    )
    yield _decile_chart(model, actual, expected, tag)


def mean_text(model: Model) -> str:
    """Return what a decile's figure is."""
    return "mean " * (not has_exposure(model)) + quantity_text(model)


def _lorenz_chart(model: Model, curves: Mapping[str, Any], tag: str) -> str:
    lines = [Series(np.linspace(0, 1, len(shares)), shares, name) for name, shares in curves.items()]
    return chart(
        f"Ordered Lorenz curve, {tag}",
        Axis(f"share of the {size_noun(model)}, lowest predictions first", percents),
        Axis("share of the actual total", percents),
        [Series([0, 1], [0, 1], style="guide"), *lines],
        "The further it sags below the diagonal, the better the predictions rank the rows.",
    )


def _decile_chart(model: Model, actual: Sequence[float], expected: Sequence[float], tag: str) -> str:
    places = [*range(1, DECILES + 1)]
    return chart(
        f"Actual against expected, {tag}",
        Axis(f"tenth of the {size_noun(model)}, lowest predictions first", ticks=places),
        Axis(mean_text(model), spans=[0]),
        [Series(places, expected, "expected", "dots"), Series(places, actual, "actual", "dots")],
    )
