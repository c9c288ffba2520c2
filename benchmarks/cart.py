"""CART's time and memory."""

from functools import partial
from typing import Any

import numpy as np
import xgboost
from sklearn import tree

from benchmarks.measure import THREADS, Rows, make_table, median_times, peak_memory, seconds
from splitwood import DecisionTreeClassifier, DecisionTreeRegressor

ROWS = 200_000
Classifier = partial(DecisionTreeClassifier, n_jobs=THREADS)
Regressor = partial(DecisionTreeRegressor, n_jobs=THREADS)


def _row(job: str, ours: float, peer: str, theirs: float) -> list[str]:
    return [job, seconds(ours), peer, seconds(theirs), f"{theirs / ours:.1f}×"]


def speed() -> Rows:
    (X, number, sign), new = make_table(ROWS), make_table(ROWS // 2, seed=1)[0]
    yield ["Job", "Splitwood", "Peer", "Peer's time", "Speed-up"]
    full, peer = Classifier(prune=None), tree.DecisionTreeClassifier()
    times = median_times(*(partial(model.fit, X, sign) for model in (full, Classifier(), peer)))
    yield _row("Full Gini tree", times[0], "scikit-learn", times[2])
    yield _row(
        "Default: five folds and the final tree", times[1], "scikit-learn, one unpruned tree", times[2]
    )
    times = median_times(
        *(partial(m.fit, X, number) for m in (Regressor(prune=None), tree.DecisionTreeRegressor()))
    )
    yield _row("Full regression tree", times[0], "scikit-learn", times[1])
    exact = xgboost.XGBClassifier(n_estimators=1, max_depth=10, tree_method="exact", n_jobs=THREADS)
    times = median_times(*(partial(model.fit, X, sign) for model in (Classifier(max_depth=10), exact)))
    yield _row("Depth 10", times[0], "XGBoost, exact", times[1])
    binned = Classifier(prune=None, max_bins=255)
    times = median_times(*(partial(model.fit, X, sign) for model in (binned, full)))
    yield _row("Full Gini tree, `max_bins=255`", times[0], "the exact one", times[1])
    times = median_times(partial(full.predict, new), partial(peer.predict, new), rounds=9)
    yield _row(f"Predicting {len(new):,} rows with the full tree", times[0], "scikit-learn", times[1])


def criteria() -> Rows:
    X, number, sign = make_table(ROWS // 4)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(X))
    jobs: list[tuple[str, str, tuple[Any, ...]]] = [
        ("Gini, weighted", "gini", (sign, weights)),
        ("Gini, five classes", "gini", (np.digitize(number, [-1, 0, 0.5, 1.5]),)),
        ("Entropy", "entropy", (sign,)),
        ("Squared error, two targets", "squared_error", (np.c_[number, sign],)),
        ("Poisson", "poisson", (np.exp(number / 2),)),
        ("Absolute error", "absolute_error", (number,)),
    ]
    yield ["Full tree", "Splitwood", "Peer", "Peer's time", "Speed-up"]
    for title, criterion, arguments in jobs:
        classify = criterion in ("gini", "entropy")
        ours = (Classifier if classify else Regressor)(criterion=criterion, prune=None)
        peer = (tree.DecisionTreeClassifier if classify else tree.DecisionTreeRegressor)(criterion=criterion)
        times = median_times(*(partial(model.fit, X, *arguments) for model in (ours, peer)))
        yield _row(title, times[0], "scikit-learn", times[1])


def scaling() -> Rows:
    sizes = ROWS // 10, ROWS, 10 * ROWS
    tables = [make_table(rows) for rows in sizes]
    yield ["Full tree", *(f"{rows:,} rows" for rows in sizes), "Each tenfold step"]
    for title, model, target in ("Gini", Classifier(prune=None), 2), ("Regression", Regressor(prune=None), 1):
        times = median_times(*(partial(model.fit, table[0], table[target]) for table in tables))
        yield [title, *map(seconds, times), f"{times[1] / times[0]:.1f}× and {times[2] / times[1]:.1f}×"]


def _make_job(classes: int, prune: str | None, rows: int) -> Any:
    X, y, _ = make_table(rows)
    if classes:
        y = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes))
    return partial((Classifier if classes else Regressor)(prune=prune).fit, X, y)


def memory() -> Rows:
    yield ["Task", "Full tree", "Default"]
    table_size = make_table(ROWS)[0].nbytes
    for title, classes in ("Regression", 0), ("2 classes", 2), ("10 classes", 10), ("100 classes", 100):
        peaks = (peak_memory(partial(_make_job, classes, prune), ROWS) for prune in (None, "auto"))
        yield [title, *(f"{peak / table_size:.1f}×" for peak in peaks)]


def grouping() -> Rows:
    yield ["Rows", "Without groups", "With groups", "Added"]
    for rows in ROWS // 10, ROWS:
        X, _, y = make_table(rows)
        names = np.array([f"C{row // 12:06}" for row in range(rows)], dtype=object)
        fit = partial(Classifier().fit, X, y)
        plain, grouped = median_times(fit, partial(fit, groups=names))
        yield [f"{rows:,}", seconds(plain), seconds(grouped), f"{grouped / plain - 1:+.0%}"]
