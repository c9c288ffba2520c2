"""CART's time and memory."""

from functools import partial
from typing import Any

import numpy as np
import xgboost
from sklearn import tree

from benchmarks.measure import THREADS, Rows, make_documents, make_table, median_times, peak_memory, seconds
from splitwood import (
    C45Classifier,
    CHAIDClassifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
    LookaheadTreeClassifier,
)
from splitwood.arrays import Array

ROWS = 200_000
Classifier = partial(DecisionTreeClassifier, n_jobs=THREADS)
Regressor = partial(DecisionTreeRegressor, n_jobs=THREADS)


def _row(job: str, ours: float, peer: str, theirs: float) -> list[str]:
    return [job, seconds(ours), peer, seconds(theirs), f"{theirs / ours:.1f}×"]


def speed() -> Rows:
    (X, _, sign), new = make_table(ROWS), make_table(ROWS // 2, seed=1)[0]
    names = np.array([f"C{row // 12:06}" for row in range(ROWS)], dtype=object)
    full, peer = Classifier(prune=None), tree.DecisionTreeClassifier()
    others = {
        "The same with `max_bins=255`": Classifier(prune=None, max_bins=255).fit,
        "Default: five folds and the final tree": Classifier().fit,
        "Default, with `groups` of twelve rows": partial(Classifier().fit, groups=names),
    }
    yield ["Job", "Splitwood", "Peer", "Peer's time", "Speed-up"]
    theirs, ours, *times = median_times(
        *(partial(fit, X, sign) for fit in (peer.fit, full.fit, *others.values()))
    )
    yield _row("Full Gini tree", ours, "scikit-learn", theirs)
    for title, time in zip(others, times, strict=True):
        yield [title, seconds(time), "that same full tree", "", f"{theirs / time:.1f}×"]
    exact = xgboost.XGBClassifier(n_estimators=1, max_depth=10, tree_method="exact", n_jobs=THREADS)
    times = median_times(*(partial(model.fit, X, sign) for model in (Classifier(max_depth=10), exact)))
    yield _row("Depth 10", times[0], "XGBoost, exact", times[1])
    times = median_times(partial(full.predict, new), partial(peer.predict, new), rounds=9)
    yield _row(f"Predicting {len(new):,} rows with the full tree", times[0], "scikit-learn", times[1])
    yield _classroom_tree(X[:150, :16].copy(), sign[:150])


def _classroom_tree(X: Array, y: Array) -> list[str]:
    models = DecisionTreeClassifier(max_depth=3), tree.DecisionTreeClassifier(max_depth=3)
    ours, theirs = median_times(*(partial(model.fit, X, y) for model in models), rounds=201)
    title = f"A classroom tree: {len(X)} rows of {X.shape[1]} columns, depth 3"
    return [
        title,
        f"{1000 * ours:.2f} ms",
        "scikit-learn",
        f"{1000 * theirs:.2f} ms",
        f"{theirs / ours:.1f}×",
    ]


def sparse_trees() -> Rows:
    models = {
        "CART, in full": Classifier(prune=None),
        "ID3": ID3Classifier(n_jobs=THREADS),
        "C4.5": C45Classifier(n_jobs=THREADS),
        "CHAID": CHAIDClassifier(n_jobs=THREADS),
        "Lookahead": LookaheadTreeClassifier(n_jobs=THREADS),
        "scikit-learn, in full": tree.DecisionTreeClassifier(),
    }
    X, y = make_documents(20_000, 30_000)
    yield [*models]
    yield [*map(seconds, median_times(*(partial(model.fit, X, y) for model in models.values())))]


def criteria() -> Rows:
    X, number, sign = make_table(ROWS // 10)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(X))
    jobs: list[tuple[str, str, tuple[Any, ...]]] = [
        ("Gini, weighted", "gini", (sign, weights)),
        ("Gini, five classes", "gini", (np.digitize(number, [-1, 0, 0.5, 1.5]),)),
        ("Entropy", "entropy", (sign,)),
        ("Squared error", "squared_error", (number,)),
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
    sizes = ROWS // 20, ROWS // 2, 5 * ROWS  # which no other section times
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
