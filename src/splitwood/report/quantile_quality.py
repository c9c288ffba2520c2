"""The scores and the chart of a model of quantiles: pinball loss and coverage."""

from collections.abc import Iterator

import numpy as np

from splitwood.arrays import Floats
from splitwood.evaluation.number_scores import central_quantile
from splitwood.evaluation.truth import TrueLabels
from splitwood.explain.layout import number_texts, rate_text
from splitwood.explain.outputs import quantile_name
from splitwood.report.charts import Axis, Series, chart, class_colour, figure, grid
from splitwood.report.pooled_rows import bin_means, prediction_bins, row_weights
from splitwood.report.scored import Scored
from splitwood.report.ticks import percents

_MOST_LINES = 5
_BINS = 10


def score_table(scored: Scored) -> str:
    quantiles = scored.scores["quantiles"]
    has_glm = quantiles[0]["glm"] is not None
    titles = {"pinball": "Model"} | ({"glm": "Linear"} if has_glm else {}) | {"baseline": "Baseline"}
    losses = number_texts(np.array([one[name] for one in quantiles for name in titles]))
    rows = [
        [str(one["quantile"]), rate_text(one["coverage"]), *own]
        for one, own in zip(quantiles, np.reshape(losses, (len(quantiles), -1)).tolist(), strict=True)
    ]
    note = "Coverage is the share of the rows at or below the prediction, which should match the quantile. "
    note += "The other columns are pinball losses, of which lower is better. "
    note += "Linear is a linear quantile regression on the same columns. " * has_glm
    table = grid(["Quantile", "Coverage", *titles.values()], rows)
    return figure(f"Scores, {scored.tag}", table, note + scored.baseline_note)


def drawn_quantiles(count: int) -> list[int]:
    """Return the places of as many of the quantiles as a chart has room for, the outermost among them."""
    return np.unique(np.linspace(0, count - 1, _MOST_LINES).round().astype(int)).tolist()


def row_figures(values: Floats, truth: TrueLabels, cases: Floats, least: int, tag: str) -> Iterator[str]:
    """Yield a chart of whether the coverage holds for low and high predictions alike."""
    quantiles, weights = truth.measure.quantiles, row_weights(truth)
    central = central_quantile(quantiles)
    bins = prediction_bins(values[:, central], cases, max(2 * least, cases.sum() // _BINS))
    centres = bin_means(bins, values[:, central], weights)
    places = drawn_quantiles(len(quantiles))
    guides = [Series(centres[[0, -1]], [quantiles[at]] * 2, style="guide") for at in places]
    lines = [
        Series(
            centres,
            bin_means(bins, truth.values <= values[:, at], weights),
            quantile_name(quantiles[at]),
            "dots",
            class_colour(at),
        )
        for at in places
    ]
    yield chart(
        f"Coverage by prediction, {tag}",
        Axis(f"predicted {quantile_name(quantiles[central])}"),
        Axis("share at or below the prediction", percents, spans=[0, 1]),
        [*guides, *lines],
        "Each line should follow its dashed one.",
    )
