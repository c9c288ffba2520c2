"""Scores how well probabilities pick out an event, whatever the threshold."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from splitwood.arrays import Floats, Integers, Mask
from splitwood.evaluation.metrics import metric

MOST_ROWS_RANKED = 2_000_000
RANKING_SCORES = "roc_auc", "average_precision", "ks"


def score_event(
    is_event: Mask, probabilities: Floats, weights: Floats | None, folds: Integers | None = None
) -> dict[str, Any]:
    """Return an event's rate, ranking scores, calibration and deciles.

    The scores that compare the two outcomes are None if the rows hold only one. Rows are ranked only within
    their `folds`, or the differences between the folds' models would pass for skill.
    """
    if folds is None and len(probabilities) > MOST_ROWS_RANKED:
        is_event, probabilities, weights = _pooled(is_event, probabilities, weights)
    weights = np.ones(len(probabilities)) if weights is None else weights / weights.max()
    folds = np.zeros(len(probabilities), dtype=np.intp) if folds is None else folds
    masks = [(folds == fold) & (weights > 0) for fold in np.unique(folds[weights > 0])]
    by_fold = [(is_event[rows], probabilities[rows], weights[rows]) for rows in masks]
    sizes = np.array([weights[rows].sum() for rows in masks])
    gains = np.average(
        [cumulative_gains(*fold_rows, np.linspace(0, 1, 11)) for fold_rows in by_fold], axis=0, weights=sizes
    )
    deciles, rankings = _deciles(*gains), [ranking_scores(*fold_rows) for fold_rows in by_fold]
    (ranked,) = np.nonzero([one["roc_auc"] is not None for one in rankings])
    return {
        "rate": float(np.average(is_event, weights=weights)),
        "predicted_rate": float(np.average(probabilities, weights=weights)),
        **{
            name: float(np.average([rankings[at][name] for at in ranked], weights=sizes[ranked]))
            if len(ranked)
            else None
            for name in rankings[0]
        },
        "calibration_error": float(np.mean([abs(one["predicted"] - one["observed"]) for one in deciles])),
        "deciles": deciles,
    }


def _pooled(is_event: Mask, probabilities: Floats, weights: Floats | None) -> tuple[Mask, Floats, Floats]:
    """Merge rows with the same outcome and the same probability to about five digits, without sorting."""
    keys = np.abs(probabilities.astype(np.float32)).view(np.int32) >> 7
    totals = np.bincount(keys, weights)
    (used,) = totals.nonzero()
    events = np.bincount(keys[is_event], None if weights is None else weights[is_event], len(totals))[used]
    means = (
        np.bincount(keys, probabilities if weights is None else probabilities * weights)[used] / totals[used]
    )
    return (
        np.repeat([True, False], len(used)),
        np.tile(means, 2),
        np.r_[events, np.maximum(totals[used] - events, 0)].astype(float),
    )


def ranking_scores(is_event: Mask, probabilities: Floats, weights: Floats | None) -> dict[str, Any]:
    if is_event.all() or not is_event.any():
        return dict.fromkeys(RANKING_SCORES)
    false_positive_rates, true_positive_rates, _ = metric(
        "roc_curve", is_event, probabilities, sample_weight=weights
    )
    return {
        "roc_auc": float(metric("auc", false_positive_rates, true_positive_rates)),
        "average_precision": float(
            metric("average_precision_score", is_event, probabilities, sample_weight=weights)
        ),
        "ks": float(np.abs(true_positive_rates - false_positive_rates).max()),
    }


def cumulative_gains(is_event: Mask, probabilities: Floats, weights: Floats, shares: Floats) -> list[Floats]:
    """Return the observed and predicted events in each top share of the weight, over the whole weight.

    Rows with one probability, such as a leaf's, are shared evenly, so the order of the rows doesn't matter.
    """
    running = running_sums(-probabilities, weights, (1, is_event, probabilities))
    reached, *sums = (own / weights.sum() for own in running)
    return [np.interp(shares, reached, cumulative) for cumulative in sums]


def running_sums(keys: Floats, weights: Floats, amounts: Iterable[Any]) -> list[Floats]:
    """Return each of the amounts' weighted sums, from 0, up to each distinct key in ascending order."""
    places = np.unique(keys, return_inverse=True)[1]
    return [np.r_[0, np.bincount(places, weights * own).cumsum()] for own in amounts]


def _deciles(observed: Floats, predicted: Floats) -> list[dict[str, Any]]:
    rates, total = np.clip(10 * np.diff([observed, predicted]), 0, 1), observed[-1]
    return [
        {
            "decile": place + 1,
            "predicted": float(rates[1, place]),
            "observed": float(rates[0, place]),
            "lift": float(rates[0, place] / total) if total else None,
            "captured": float(observed[place + 1] / total) if total else None,
        }
        for place in range(10)
    ]
