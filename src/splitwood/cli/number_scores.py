"""Prints a regression's scores."""

from collections.abc import Sequence

import numpy as np

from splitwood.evaluation.deviance import balance, deviance_name
from splitwood.evaluation.scores import Scores
from splitwood.explain.layout import left, number_texts, percent_text, right, side_by_side

OFFSET_ALONE = "offset alone"


def number_lines(scores: Scores) -> list[str]:
    """Return the table of the scores that suit the model's loss, and the coverage of any intervals."""
    if "deviance" in scores:
        lines = _deviance_lines(scores)
    else:
        lines = _quantile_lines(scores) if "quantiles" in scores else _error_lines(scores)
    if interval := scores.get("interval"):
        lines.append(
            f"The {100 * interval['level']:g}% intervals cover {percent_text(interval['coverage'], 1)} of "
            f"the rows, and are {_number(interval['width'])} wide on average."
        )
    return lines


def decile_lines(scores: Scores) -> list[str]:
    """Return actual against expected, in all and by decile."""
    deviance = scores["deviance"]
    deciles, exposure = deviance["deciles"], deviance["exposure"]
    predicted, observed = ([one[name] for one in deciles] for name in ("predicted", "observed"))
    rates, kind = number_texts(np.array(predicted + observed)), "mean" if exposure is None else "rate"
    actual, expected = (_number(deviance[name]) for name in ("actual", "expected"))
    over = "" if exposure is None else f", over an exposure of {_number(exposure)}"
    return [
        f"By tenth of the {'rows' if exposure is None else 'exposure'}, from the lowest predicted {kind} up",
        *side_by_side(
            right(["decile", *(str(one["decile"]) for one in deciles)]),
            right([f"expected {kind}", *rates[: len(deciles)]]),
            right([f"actual {kind}", *rates[len(deciles) :]]),
            right(["actual / expected", *figure_texts([*map(balance, observed, predicted)], ".2f")]),
        ),
        f"In all, {actual} actual against {expected} expected{over}.",
    ]


def figure_texts(values: Sequence[float | None], form: str = "") -> list[str]:
    """Spell figures in a format, or by default with the same decimals. One that is None is n/a."""
    known = [value for value in values if value is not None]
    texts = iter(number_texts(np.array(known)) if known and not form else (f"{one:z{form}}" for one in known))
    return ["n/a" if value is None else next(texts) for value in values]


def _number(value: float) -> str:
    return number_texts(np.array([float(f"{value:.12g}")]))[0]  # a count may be a hair off whole


def _baseline_title(scores: Scores) -> str:
    baseline = scores["baseline"]
    return OFFSET_ALONE if "offset" in baseline else f"always {_number(baseline['guess'])}"


def _table(titles: Sequence[str], rows: dict[str, list[str]]) -> list[str]:
    columns = (right([title, *cells]) for title, *cells in zip(titles, *rows.values(), strict=True))
    return side_by_side(left(["", *rows]), *columns)


def _error_lines(scores: Scores) -> list[str]:
    both = scores, scores["baseline"]
    texts = figure_texts([figures[name] for name in ("mae", "rmse") for figures in both])
    rows = {"MAE": texts[:2], "RMSE": texts[2:], "R²": figure_texts([one["r2"] for one in both], ".3f")}
    return _table(["model", _baseline_title(scores)], rows)


def _deviance_lines(scores: Scores) -> list[str]:
    deviance = scores["deviance"]
    models = {"model": deviance} | ({"GLM": deviance["glm"]} if deviance["glm"] else {})
    means, explained, ginis, expected = (
        [one[name] for one in models.values()] for name in ("mean", "explained", "gini", "expected")
    )
    rows = {
        deviance_name(deviance["power"]): figure_texts([*means, deviance["baseline"]]),
        "Deviance explained": [*figure_texts(explained, ".2%"), ""],
        "Gini": figure_texts([*ginis, deviance["baseline_gini"]], ".3f"),
        "Actual / expected": [
            *figure_texts([balance(deviance["actual"], one) for one in expected], ".3f"),
            "",
        ],
    }
    return _table([*models, _baseline_title(scores)], rows)


def _quantile_lines(scores: Scores) -> list[str]:
    quantiles = scores["quantiles"]
    titles = {"pinball": "pinball loss", "glm": "linear model's"}
    titles["baseline"] = "offset's" if "offset" in scores["baseline"] else "constant's"
    if quantiles[0]["glm"] is None:
        del titles["glm"]
    losses = [figure_texts([one[name] for name in titles]) for one in quantiles]
    return [
        *side_by_side(
            right(["quantile", *(f"{one['quantile']:g}" for one in quantiles)]),
            right(["coverage", *(percent_text(one["coverage"], 1) for one in quantiles)]),
            *(right([*cells]) for cells in zip(titles.values(), *losses, strict=True)),
        ),
        "Coverage is the share of the rows at or below the prediction.",
    ]
