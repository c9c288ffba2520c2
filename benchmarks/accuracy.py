"""The best-sized and the readable tree beside scikit-learn's, mostly on the tables that come with it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn import datasets, tree
from sklearn.model_selection import GridSearchCV, ShuffleSplit

import splitwood
from benchmarks.measure import THREADS, Rows, make_table, median_times, seconds
from splitwood.arrays import Array

GRID = {"max_depth": [2, 3, 4, 6, 8, 12, None], "min_samples_leaf": [1, 3, 10, 30]}


def squared_error(model: Any, X: Array, y: Array) -> float:
    """Brier's score for classes."""
    if hasattr(model, "predict_proba"):
        return float(((model.predict_proba(X) - (y[:, None] == model.classes_)) ** 2).sum(axis=1).mean())
    return float(((model.predict(X) - y) ** 2).mean())


def _beside_peer(settings: dict[str, Any], make_peer: Callable[[Any], Any]) -> Rows:
    yield ["Table", "Rows", "Splitwood's loss / the peer's", "Splitwood's leaves", "The peer's leaves"]
    for name in "iris", "wine", "breast_cancer", "digits", "diabetes":
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        kind = "DecisionTreeRegressor" if name == "diabetes" else "DecisionTreeClassifier"
        losses, leaves = [], []
        for train, test in ShuffleSplit(20, test_size=0.3, random_state=0).split(X):
            ours = getattr(splitwood, kind)(**settings).fit(X[train], y[train])
            peer = make_peer(getattr(tree, kind)(random_state=0)).fit(X[train], y[train])
            models = ours, getattr(peer, "best_estimator_", peer)
            losses.append([squared_error(model, X[test], y[test]) for model in models])
            leaves.append([model.get_n_leaves() for model in models])
        ours_loss, peer_loss = np.sqrt(np.mean(losses, axis=0))
        yield [
            name,
            f"{len(y):,}",
            f"{ours_loss / peer_loss:.3f}",
            *(f"{n:.0f}" for n in np.median(leaves, axis=0)),
        ]


def compare() -> Rows:
    return _beside_peer({}, lambda peer: GridSearchCV(peer, GRID, scoring=lambda *fit: -squared_error(*fit)))


def readable() -> Rows:
    return _beside_peer(
        {"size": "readable", "max_leaf_nodes": 16}, lambda peer: peer.set_params(max_leaf_nodes=16)
    )


def readable_speed() -> Rows:
    yield ["Rows", "Readable tree", "scikit-learn's, unvalidated", "Its error on new rows", "scikit-learn's"]
    new, _, truth = make_table(50_000, seed=1)
    for rows in 1000, 50_000, 1_000_000:
        X, _, y = make_table(rows)
        models = (
            splitwood.DecisionTreeClassifier(size="readable", n_jobs=THREADS),
            tree.DecisionTreeClassifier(max_leaf_nodes=16),
        )
        times = median_times(*(partial(model.fit, X, y) for model in models))
        yield [f"{rows:,}", *map(seconds, times), *(f"{1 - model.score(new, truth):.1%}" for model in models)]
