"""Scores a regression: its errors, and where they suit it a deviance, pinball losses and intervals."""

from collections.abc import Mapping
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from splitwood.arrays import Floats, Integers
from splitwood.data.targets import central_quantile
from splitwood.evaluation.deviance import deviance_name, score_deviance
from splitwood.evaluation.metrics import metric
from splitwood.evaluation.null_models import best_constants, with_offset
from splitwood.evaluation.truth import TrueLabels
from splitwood.learn.boosting.losses import pinball

_ROUNDING = 1e-12  # a total that is remade from its rate may be off by this share


class MainLoss(NamedTuple):
    """A loss's name, and its value for a model and for the two baselines."""

    name: str
    model: float
    baseline: float
    glm: float | None


def score_numbers(values: Floats, truth: TrueLabels, folds: Integers | None = None) -> dict[str, Any]:
    """Score predictions of shape (n_rows, n_quantiles or 1). With an exposure, they are rates.

    Returns
    -------
    scores : dict
        `mae`, `rmse` and `r2`, which for several quantiles are those of the nearest to the median.

        `baseline` has the same for the best constant, its `guess`. If the rows have an offset, that is added
        to the guess (or under a log link its exponential multiplies it), and `baseline["offset"]` is True.

        `deviance`, if `truth.deviance_power` isn't None, is as `score_deviance` describes.

        `quantiles`, for a model of any, has a dict for each: the `quantile`; the model's mean `pinball` loss;
        its `coverage`, the share of rows at or below the prediction; and the pinball losses of the constant
        `baseline` and of the `glm`, which may be None.

        `interval`, if `truth` has bounds, has the `level` that they are meant to cover, the `coverage` that
        they have, and their mean `width`.
    """
    constants, quantiles = best_constants(truth), truth.measure.quantiles
    baseline, central = with_offset(constants, truth), central_quantile(quantiles)
    about = {"guess": float(constants[central])} | ({} if truth.offset is None else {"offset": True})
    scores = _errors(truth, values[:, central]) | {"baseline": about | _errors(truth, baseline[:, central])}
    if truth.deviance_power is not None:
        scores["deviance"] = score_deviance(values[:, 0], baseline[:, 0], truth, folds)
    if quantiles:
        scores["quantiles"] = _score_quantiles(values, baseline, truth)
    if truth.bounds is not None:
        scores["interval"] = _score_interval(truth.bounds, truth)
    return scores


def main_loss(scores: Mapping[str, Any]) -> MainLoss:
    """Return the loss that a regression is judged by. That of several quantiles is their mean."""
    if deviance := scores.get("deviance"):
        glm = deviance["glm"] and deviance["glm"]["mean"]
        return MainLoss(deviance_name(deviance["power"]), deviance["mean"], deviance["baseline"], glm)
    if quantiles := scores.get("quantiles"):
        model, baseline, glm = ([one[name] for one in quantiles] for name in ("pinball", "baseline", "glm"))
        return MainLoss("Pinball loss", fmean(model), fmean(baseline), None if None in glm else fmean(glm))
    return MainLoss("RMSE", scores["rmse"], scores["baseline"]["rmse"], None)


def pinball_losses(values: Floats, truth: TrueLabels) -> Floats:
    """Return the mean pinball loss of each quantile's predictions."""
    losses = pinball(truth.values[:, None] - values, np.array(truth.measure.quantiles))
    return np.average(losses, axis=0, weights=truth.weights)


def coverages(values: Floats, truth: TrueLabels) -> Floats:
    """Return the share of the rows that are at or below each quantile's predictions."""
    return np.average(truth.values[:, None] <= values, axis=0, weights=truth.weights)


def _errors(truth: TrueLabels, predicted: Floats) -> dict[str, Any]:
    def figure(name: str) -> float:
        return float(metric(name, truth.values, predicted, sample_weight=truth.weights))

    return {
        "mae": figure("mean_absolute_error"),
        "rmse": figure("root_mean_squared_error"),
        "r2": figure("r2_score") if np.ptp(truth.values) > 0 else None,
    }


def _score_quantiles(values: Floats, baseline: Floats, truth: TrueLabels) -> list[dict[str, Any]]:
    figures = {
        "pinball": pinball_losses(values, truth),
        "coverage": coverages(values, truth),
        "baseline": pinball_losses(baseline, truth),
        "glm": None if truth.glm_values is None else pinball_losses(truth.glm_values, truth),
    }
    return [
        {"quantile": float(quantile)}
        | {name: None if own is None else float(own[place]) for name, own in figures.items()}
        for place, quantile in enumerate(truth.measure.quantiles)
    ]


def _score_interval(bounds: Floats, truth: TrueLabels) -> dict[str, float]:
    y, weights, slack = truth.values, truth.weights, 0.0
    if (exposure := truth.exposure) is not None and weights is not None:
        # The intervals are for each row's total, so a row counts once however long it was exposed.
        y, weights = y * exposure, np.divide(weights, exposure, out=np.zeros(len(y)), where=exposure > 0)
        slack = _ROUNDING
    low, high = bounds.T
    is_covered = (low <= y + slack * np.abs(y)) & (y - slack * np.abs(y) <= high)
    return {
        "level": truth.coverage,
        "coverage": float(np.average(is_covered, weights=weights)),
        "width": float(np.average(high - low, weights=weights)),
    }
