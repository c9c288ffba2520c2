"""How well probabilities pick out an event, whatever the threshold."""

from typing import Any

import numpy as np
from sklearn import metrics

from splitwood.arrays import Floats, Integers, Mask

MOST_ROWS_RANKED = 2_000_000


def score_event(
    happened: Mask, chances: Floats, weights: Floats | None, folds: Integers | None = None
) -> dict[str, Any]:
    """The figures that compare the two outcomes are None if the rows hold only one.

    Rows are ranked only within their `folds`, or the differences between the folds' models would pass for
    skill.
    """
    if folds is None and len(chances) > MOST_ROWS_RANKED:
        happened, chances, weights = _pooled(happened, chances, weights)
    weights = np.ones(len(chances)) if weights is None else weights / weights.max()
    folds = np.zeros(len(chances), dtype=np.intp) if folds is None else folds
    masks = [(folds == fold) & (weights > 0) for fold in np.unique(folds[weights > 0])]
    parts = [(happened[rows], chances[rows], weights[rows]) for rows in masks]
    sizes = np.array([weights[rows].sum() for rows in masks])
    gains = np.average(
        [cumulative_gains(*part, np.linspace(0, 1, 11)) for part in parts], axis=0, weights=sizes
    )
    deciles, rankings = _deciles(*gains), [ranking_scores(*part) for part in parts]
    (ranked,) = np.nonzero([one["roc_auc"] is not None for one in rankings])
    return {
        "rate": float(np.average(happened, weights=weights)),
        "predicted_rate": float(np.average(chances, weights=weights)),
        **{
            name: float(np.average([rankings[at][name] for at in ranked], weights=sizes[ranked]))
            if len(ranked)
            else None
            for name in rankings[0]
        },
        "calibration_error": float(np.mean([abs(one["predicted"] - one["observed"]) for one in deciles])),
        "deciles": deciles,
    }


def _pooled(happened: Mask, chances: Floats, weights: Floats | None) -> tuple[Mask, Floats, Floats]:
    """A row for each outcome and each probability to about five digits, which needs no sorting."""
    keys = np.abs(chances.astype(np.float32)).view(np.int32) >> 7
    totals = np.bincount(keys, weights)
    (used,) = totals.nonzero()
    events = np.bincount(keys[happened], None if weights is None else weights[happened], len(totals))[used]
    means = np.bincount(keys, chances if weights is None else chances * weights)[used] / totals[used]
    return (
        np.repeat([True, False], len(used)),
        np.tile(means, 2),
        np.r_[events, np.maximum(totals[used] - events, 0)].astype(float),
    )


def ranking_scores(happened: Mask, chances: Floats, weights: Floats | None) -> dict[str, Any]:
    if happened.all() or not happened.any():
        return dict.fromkeys(("roc_auc", "average_precision", "ks"))
    alarms, hits, _ = metrics.roc_curve(happened, chances, sample_weight=weights)
    return {
        "roc_auc": float(metrics.auc(alarms, hits)),
        "average_precision": float(metrics.average_precision_score(happened, chances, sample_weight=weights)),
        "ks": float(np.abs(hits - alarms).max()),
    }


def cumulative_gains(happened: Mask, chances: Floats, weights: Floats, shares: Floats) -> list[Floats]:
    """The events, observed and predicted, in each top share of the weight, over the whole weight.

    Rows with one probability, such as a leaf's, are shared evenly, so the order of the rows doesn't matter.
    """
    places = np.unique(-chances, return_inverse=True)[1]
    reached, *sums = (
        np.r_[0, np.bincount(places, weights * amounts).cumsum()] / weights.sum()
        for amounts in (1, happened, chances)
    )
    return [np.interp(shares, reached, cumulative) for cumulative in sums]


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
