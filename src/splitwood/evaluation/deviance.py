"""Scores predictions of counts and amounts: their deviance, their Lorenz curve, and their balance."""

from typing import Any, NamedTuple

import numpy as np

from splitwood.arrays import Floats, Integers
from splitwood.evaluation.events import running_sums
from splitwood.evaluation.truth import TrueLabels
from splitwood.model.saved_scores import DECILES, LORENZ_POINTS

# A prediction of 0 or less would have an infinite deviance, so it counts as this share of the mean.
LEAST_PREDICTION = 1e-3


class Ranking(NamedTuple):
    """Running sums over the rows from the lowest prediction up, at equal steps of their weight."""

    actual: Floats  # (LORENZ_POINTS,), over the whole weight
    expected: Floats
    gini: float | None  # None if every value is 0


def deviance_name(power: float) -> str:
    """Return what the Tweedie deviance of this power is called."""
    return {1.0: "Poisson deviance", 2.0: "Gamma deviance"}.get(power, f"Tweedie deviance (power {power:g})")


def score_deviance(
    predicted: Floats, baseline: Floats, truth: TrueLabels, folds: Integers | None
) -> dict[str, Any]:
    """Score a model's means or rates, beside the constant `baseline`'s and the GLM's.

    Returns
    -------
    scores : dict
        `power` is the Tweedie deviance's. `mean` is the model's mean deviance, for a unit of exposure if
        there is one, and `baseline` the best constant's. `explained` is 1 - mean / baseline, or None.

        `gini` is twice the area between the diagonal and the `lorenz` curve. That is 21 numbers from 0 to 1:
        the share of the actual total in the 0%, 5% and so on of the exposure with the lowest predictions.
        Both are None if every value is 0. `baseline_gini` is 0, unless an offset ranks the rows.

        `actual` and `expected` are the weighted totals, and `exposure` is the exposure's, or None.

        `deciles` has a dict for each tenth of the exposure, from the lowest predictions up: its `decile`,
        from 1, and its `predicted` and `observed` means or rates.

        `glm` is None, or has the GLM's own `mean`, `explained`, `gini` and `expected`.
    """
    weight = len(predicted) if truth.weights is None else float(truth.weights.sum())
    null = mean_deviance(baseline, truth)

    def figures(values: Floats, ranking: Ranking) -> dict[str, Any]:
        mean = mean_deviance(values, truth)
        return {
            "mean": mean,
            "explained": share_explained(mean, null, truth),
            "gini": ranking.gini,
            "expected": weight * float(np.average(values, weights=truth.weights)),
        }

    ranking = rank(predicted, truth, folds)
    step, total = (LORENZ_POINTS - 1) // DECILES, ranking.actual[-1]
    rates = DECILES * np.diff([ranking.expected[::step], ranking.actual[::step]])
    glm = None if truth.glm_values is None else truth.glm_values[:, 0]
    return {
        "power": truth.deviance_power,
        **figures(predicted, ranking),
        "baseline": null,
        "baseline_gini": 0.0 if truth.offset is None and total else rank(baseline, truth, folds).gini,
        "actual": weight * float(np.average(truth.values, weights=truth.weights)),
        "exposure": None if truth.exposure is None else weight,
        "deciles": [
            {"decile": place, "predicted": expected, "observed": actual}
            for place, (expected, actual) in enumerate(rates.T.tolist(), 1)
        ],
        "lorenz": (ranking.actual / total).tolist() if total else None,
        "glm": None if glm is None else figures(glm, rank(glm, truth, folds)),
    }


def balance(actual: float, expected: float) -> float | None:
    """Return actual over expected, or None if nothing was expected."""
    return actual / expected if expected > 0 else None


def share_explained(deviance: float, null: float, truth: TrueLabels) -> float | None:
    """Return the share of the baseline's deviance that a model explains, if there is any to explain."""
    return 1 - deviance / null if null and np.ptp(truth.values) > 0 else None


def mean_deviance(predicted: Floats, truth: TrueLabels) -> float:
    """Return the weighted mean of the Tweedie deviance that suits the rows."""
    power, y, weights = truth.deviance_power, truth.values, truth.weights
    assert power is not None
    if weights is not None and not (counts := weights > 0).all():
        y, predicted, weights = y[counts], predicted[counts], weights[counts]
    if not y.any() and not predicted.any():
        return 0.0
    least = max(LEAST_PREDICTION * np.average(y, weights=weights), np.finfo(float).tiny)
    means = np.where(predicted > 0, predicted, least)
    ratios = y / means
    if power == 1:
        halves = ratios * np.log(np.where(ratios > 0, ratios, 1)) - ratios + 1
    elif power == 2:
        halves = ratios - np.log(ratios) - 1
    else:
        halves = (ratios ** (2 - power) - (2 - power) * ratios + 1 - power) / ((1 - power) * (2 - power))
    return max(2 * float(np.average(halves * means ** (2 - power), weights=weights)), 0.0)


def rank(predicted: Floats, truth: TrueLabels, folds: Integers | None = None) -> Ranking:
    """Order the rows by their predictions. Those with the same one, such as a leaf's, are shared evenly.

    Rows are ranked only within their `folds`, or the differences between the folds' models would count.
    """
    weights = np.ones(len(predicted)) if truth.weights is None else truth.weights / truth.weights.max()
    weights /= weights.sum()
    shares, curves, area = np.linspace(0, 1, LORENZ_POINTS), np.zeros((2, LORENZ_POINTS)), 0.0
    for fold in [None] if folds is None else np.unique(folds[weights > 0]):
        rows = (weights > 0) & (folds == fold)
        reached, *sums = running_sums(
            predicted[rows], weights[rows], (1, truth.values[rows], predicted[rows])
        )
        reached /= reached[-1]
        curves += [np.interp(shares, reached, own) for own in sums]
        area += float(np.trapezoid(sums[0], reached))
    actual, expected = curves
    return Ranking(actual, expected, 1 - 2 * area / float(actual[-1]) if actual[-1] else None)
