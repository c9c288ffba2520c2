"""The scores in `compare`'s table, for one method on one fold."""

from functools import partial

import numpy as np

from splitwood.arrays import Floats
from splitwood.data.targets import central_quantile
from splitwood.evaluation.deviance import balance, mean_deviance, rank, share_explained
from splitwood.evaluation.events import ranking_scores
from splitwood.evaluation.null_models import best_constants, with_offset
from splitwood.evaluation.number_scores import coverages, pinball_losses
from splitwood.evaluation.scores import log_loss
from splitwood.evaluation.truth import TrueLabels
from splitwood.model.decision import Decision

Figures = dict[str, float | None]


def score_fold(values: Floats, truth: TrueLabels, decision: Decision, by_deviance: bool) -> Figures:
    """Return the scores of rows that all have weight. The first is the one to rank by."""
    if truth.labels:
        return _for_classes(values, truth, decision)
    mean, quantiles = partial(np.average, weights=truth.weights), truth.measure.quantiles
    errors = values[:, central_quantile(quantiles)] - truth.values
    figures: Figures = {}
    if by_deviance:
        figures = _for_deviance(values[:, 0], truth)
    elif quantiles:
        figures["pinball"] = float(pinball_losses(values, truth).mean())
        figures["coverage_error"] = float(np.abs(coverages(values, truth) - quantiles).mean())
    return figures | {"rmse": float(np.sqrt(mean(errors**2))), "mae": float(mean(np.abs(errors)))}


def _for_deviance(predicted: Floats, truth: TrueLabels) -> Figures:
    deviance = mean_deviance(predicted, truth)
    null = mean_deviance(with_offset(best_constants(truth), truth)[:, 0], truth)
    ranking = rank(predicted, truth)
    return {
        "deviance": deviance,
        "explained": share_explained(deviance, null, truth),
        "gini": ranking.gini,
        "balance": balance(float(ranking.actual[-1]), float(ranking.expected[-1])),
    }


def _for_classes(values: Floats, truth: TrueLabels, decision: Decision) -> Figures:
    actual, weights = truth.values, truth.weights
    mean = partial(np.average, weights=weights)
    classes, predicted = values.shape[1], decision.choose(values)
    squares = ((values - (actual[:, None] == np.arange(classes))) ** 2).sum(axis=1) + (actual >= classes)
    # Halved, so that it runs from 0 to 1 and for two classes is the usual score.
    figures: Figures = {"brier": float(mean(squares)) / 2}
    if decision.positive is not None:
        figures |= ranking_scores(actual == decision.positive, values[:, decision.positive], weights)
        figures["log_loss"] = log_loss(actual, values, weights)
    figures["accuracy"] = float(mean(predicted == actual))
    if decision.costs is not None:
        figures["cost"] = float(
            mean(decision.cost_by_prediction(actual)[np.arange(len(predicted)), predicted])
        )
    return figures
