"""Lookahead search beside ConTree, which proves its trees optimal.

SPLITWOOD_TABLES names a folder with these public tables as Parquet, each with its target as the last column.
"""

import os
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import splitwood as sw
from benchmarks.measure import THREADS, Rows, make_table, median_times, megabytes, peak_memory, seconds

TABLES = ("magic_telescope", "phoneme", "segment", "spambase", "letter")
SECONDS_FOR_PEER, MEMORY_ROWS = 300, 200_000
OPTIONS: dict[str, Any] = {"max_depth": 3, "prune": None, "n_jobs": THREADS}


def optimality() -> Rows:
    if not (folder := os.environ.get("SPLITWOOD_TABLES")):
        return
    from pycontree import ConTree

    yield [
        "Table",
        "Greedy",
        "Lookahead, Gini",
        "Lookahead, mistakes",
        "ConTree",
        "Lookahead's time",
        "ConTree's",
    ]
    found = []
    for name in TABLES:
        table = pd.read_parquet(Path(folder, f"{name}.parquet"))
        X, y = table.iloc[:, :-1].to_numpy(float), pd.factorize(table.iloc[:, -1])[0]
        models = [
            sw.DecisionTreeClassifier(**OPTIONS),
            sw.LookaheadTreeClassifier(**OPTIONS),
            sw.LookaheadTreeClassifier(criterion="misclassification", **OPTIONS),
            ConTree(max_depth=3, time_limit=SECONDS_FOR_PEER),
        ]
        times = median_times(*(partial(model.fit, X, y) for model in models), rounds=1)
        found.append([*(100 * np.mean(model.predict(X) == y) for model in models), *times[2:]])
        yield _row(f"{name}, {len(X):,} × {X.shape[1]}", found[-1])
    yield _row("Mean accuracy, total time", [*np.mean(found, axis=0)[:4], *np.sum(found, axis=0)[4:]])


def _row(title: str, figures: list[float]) -> list[str]:
    return [title, *(f"{accuracy:.2f}%" for accuracy in figures[:4]), *map(seconds, figures[4:])]


def _make_job(kind: Any, options: dict[str, Any], rows: int) -> Any:
    X, _, y = make_table(rows)
    return partial(kind(**options).fit, X, y)


def memory() -> Rows:
    yield ["", "Time", "Peak extra memory"]
    for name, kind, options in (
        ("Greedy", sw.DecisionTreeClassifier, OPTIONS),
        ("Lookahead, penalty off", sw.LookaheadTreeClassifier, OPTIONS),
        ("Lookahead, default", sw.LookaheadTreeClassifier, {"n_jobs": THREADS}),
    ):
        make_job = partial(_make_job, kind, options)
        yield [
            name,
            seconds(*median_times(make_job(MEMORY_ROWS))),
            megabytes(peak_memory(make_job, MEMORY_ROWS)),
        ]
