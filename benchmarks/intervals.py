"""The coverage and width of 90% prediction intervals, beside MAPIE's conformalised quantile regression.

It uses the regression tables in SPLITWOOD_TABLES, which benchmarks/default_boosting.py describes.
"""

import logging
import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from mapie.regression import ConformalizedQuantileRegressor

import splitwood as sw
from benchmarks.default_boosting import read_entries, read_table, splits
from benchmarks.measure import THREADS, Rows
from splitwood.arrays import Array

COVERAGE = 0.9
OURS = {
    "Gradient boosting": sw.GradientBoostingRegressor,
    "Random forest": sw.RandomForestRegressor,
    "CART": sw.DecisionTreeRegressor,
}


def _mapie(X: pd.DataFrame, y: Array, train: Array, test: Array) -> Array:
    """Its intervals, from LightGBM on three quarters of the training rows, calibrated on the rest."""
    logging.disable(logging.INFO)
    coded = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    coded.columns = [f"x{place}" for place in range(X.shape[1])]
    fitting, calibrating = np.split(train, [3 * len(train) // 4])
    boosters = [
        LGBMRegressor(objective="quantile", alpha=share, verbose=-1, n_jobs=THREADS).fit(
            coded.iloc[fitting], y[fitting]
        )
        for share in ((1 - COVERAGE) / 2, (1 + COVERAGE) / 2, 0.5)
    ]
    conformal = ConformalizedQuantileRegressor(boosters, COVERAGE, prefit=True)
    conformal.conformalize(coded.iloc[calibrating], y[calibrating])
    return conformal.predict_interval(coded.iloc[test])[1][:, :, 0]


def measure(folder: Path, entry: dict[str, Any]) -> Array:
    """The coverage and the mean width for each of OURS and then for MAPIE, averaged over the splits."""
    X, y = read_table(folder, entry)
    found = []
    for train, test in splits(len(y)):
        models = [kind(intervals=True, n_jobs=THREADS).fit(X.iloc[train], y[train]) for kind in OURS.values()]
        bounds = [model.predict_interval(X.iloc[test], COVERAGE) for model in models]
        low, high = np.array([*bounds, _mapie(X, y, train, test)]).transpose(2, 0, 1)
        found.append([((low <= y[test]) & (y[test] <= high)).mean(axis=1), (high - low).mean(axis=1)])
    return np.mean(found, axis=0)


def compare() -> Rows:
    if not (folder := os.environ.get("SPLITWOOD_TABLES")):
        return
    entries = [entry for entry in read_entries(Path(folder)) if entry["task"] == "regression"]
    coverage, widths = np.array([measure(Path(folder), entry) for entry in entries]).transpose(1, 2, 0)
    yield ["Model", "Mean coverage", "Its range", "Width over MAPIE's, geometric mean", "Tables no wider"]
    for title, covered, ratios in zip(
        [*OURS, "MAPIE on LightGBM"], coverage, widths / widths[-1], strict=True
    ):
        yield [
            title,
            f"{covered.mean():.1%}",
            f"{covered.min():.1%} to {covered.max():.1%}",
            f"{np.exp(np.log(ratios).mean()):.2f}",
            f"{(ratios <= 1).sum()} of {len(entries)}" if title in OURS else "",
        ]
