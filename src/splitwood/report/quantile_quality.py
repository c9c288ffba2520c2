"""The scores and the chart of a model of quantiles: pinball loss and coverage."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from splitwood.arrays import Floats
from splitwood.data.targets import central_quantile
from splitwood.draw.palette import class_colour
from splitwood.draw.ticks import percents
from splitwood.evaluation.truth import TrueLabels
from splitwood.explain.layout import number_texts, rate_text
from splitwood.explain.outputs import quantile_name, size_noun
from splitwood.model.fitted import Model
from splitwood.report.charts import Axis, Series, chart, figure, grid
from splitwood.report.pooled_rows import bin_means, prediction_bins, row_weights
from splitwood.report.scored import Scored

_MOST_LINES = 5
_BINS = 10


def score_tables(model: Model, scored: Scored) -> Iterator[str]:
    quantiles = scored.scores["quantiles"]
    has_glm = quantiles[0]["glm"] is not None
    titles = {"pinball": "Model"} | ({"glm": "Linear"} if has_glm else {}) | {"baseline": "Baseline"}
    texts = iter(number_texts(np.array([one[name] for one in quantiles for name in titles])))
    losses = [[str(one["quantile"]), *islice(texts, len(titles))] for one in quantiles]
    note = "Lower is better. " + "Linear is a linear quantile regression on the same columns. " * has_glm
    yield figure(
        f"Pinball loss, {scored.tag}",
        grid(["Quantile", *titles.values()], losses),
        note + scored.baseline_note,
    )
    shares = [[str(one["quantile"]), rate_text(one["coverage"])] for one in quantiles]
    note = f"The share of the {size_noun(model)} at or below the prediction, which should match the quantile."
    yield figure(f"Coverage, {scored.tag}", grid(["Quantile", "Coverage"], shares), note)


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
