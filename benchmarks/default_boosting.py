"""Default boosting beside default CatBoost, on public tables.

SPLITWOOD_TABLES names a folder of Parquet files. Its index.json lists each one's "name", "target" and "task",
which is "regression" or anything else for classes, and "has_copies" if its copied rows are to be dropped.
CatBoost is slow on some of them, so catboost_losses.json records its losses on the same splits.
"""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import splitwood as sw
from benchmarks.accuracy import squared_error
from benchmarks.measure import THREADS, Rows
from splitwood.arrays import Array

MOST_ROWS, FEW_ROWS = 30_000, 5000
# This is added to each relative loss, so that a table that every model solves can't dominate a ratio.
FLOOR = 0.02


def read_entries(folder: Path) -> list[dict[str, Any]]:
    return json.loads((folder / "index.json").read_text("utf-8"))


def read_table(folder: Path, entry: dict[str, Any]) -> tuple[pd.DataFrame, Array]:
    X = pd.read_parquet(folder / f"{entry['name']}.parquet")
    X = X.drop_duplicates() if entry.get("has_copies") else X
    y = X.pop(entry["target"]).to_numpy(float if entry["task"] == "regression" else str)
    return X, y


def splits(rows: int) -> Iterator[list[Array]]:
    """The training and test rows of each split."""
    for seed in range(3 if rows < FEW_ROWS else 1):
        order = np.random.RandomState(seed).permutation(rows)[:MOST_ROWS]
        yield np.split(order, [int(0.7 * len(order))])


def _losses(folder: Path, entry: dict[str, Any], effort: int) -> Iterator[float]:
    """For each split, the loss over that of predicting the training mean."""
    (X, y), is_number = read_table(folder, entry), entry["task"] == "regression"
    outcomes = y[:, None] if is_number else y[:, None] == np.unique(y)
    estimator = sw.GradientBoostingRegressor if is_number else sw.GradientBoostingClassifier
    for train, test in splits(len(y)):
        model = estimator(effort=effort, n_jobs=THREADS).fit(X.iloc[train], y[train])
        baseline = ((outcomes[test] - outcomes[train].mean(axis=0)) ** 2).sum(axis=1).mean()
        yield np.sqrt(squared_error(model, X.iloc[test], y[test]) / baseline)


def compare() -> Rows:
    if not (folder := os.environ.get("SPLITWOOD_TABLES")):
        return
    entries = read_entries(Path(folder))
    recorded = json.loads(Path(__file__).with_name("catboost_losses.json").read_text("utf-8"))
    theirs = np.array([recorded[entry["name"]] for entry in entries])
    yield ["`effort`", "Loss over CatBoost's, geometric mean", "Median", "Worst", "Tables won"]
    for effort in 1, 10:
        losses = np.array([np.mean(list(_losses(Path(folder), entry, effort))) for entry in entries])
        ratios = (losses + FLOOR) / (theirs + FLOOR)
        yield [
            str(effort),
            f"{np.exp(np.log(ratios).mean()):.3f}",
            f"{np.median(ratios):.3f}",
            f"{ratios.max():.3f}, {entries[ratios.argmax()]['name']}",
            f"{(ratios < 1).sum()} of {len(entries)}",
        ]
