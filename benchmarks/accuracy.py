"""The default tree beside a tuned scikit-learn tree, on the tables that come with scikit-learn."""

from typing import Any

import numpy as np
from sklearn import datasets, tree
from sklearn.model_selection import GridSearchCV, ShuffleSplit

import splitwood
from benchmarks.measure import Rows
from splitwood.arrays import Array

GRID = {"max_depth": [2, 3, 4, 6, 8, 12, None], "min_samples_leaf": [1, 3, 10, 30]}


def _squared_error(model: Any, X: Array, y: Array) -> float:
    """Brier's score for classes."""
    if hasattr(model, "predict_proba"):
        return float(((model.predict_proba(X) - (y[:, None] == model.classes_)) ** 2).sum(axis=1).mean())
    return float(((model.predict(X) - y) ** 2).mean())


def compare() -> Rows:
    yield ["Table", "Rows", "Splitwood's loss / the peer's", "Splitwood's leaves", "The peer's leaves"]
    for name in "iris", "wine", "breast_cancer", "digits", "diabetes":
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        kind = "DecisionTreeRegressor" if name == "diabetes" else "DecisionTreeClassifier"
        search = GridSearchCV(
            getattr(tree, kind)(random_state=0), GRID, scoring=lambda *fit: -_squared_error(*fit)
        )
        losses, leaves = [], []
        for train, test in ShuffleSplit(20, test_size=0.3, random_state=0).split(X):
            ours = getattr(splitwood, kind)().fit(X[train], y[train])
            models = ours, search.fit(X[train], y[train]).best_estimator_
            losses.append([_squared_error(model, X[test], y[test]) for model in models])
            leaves.append([model.get_n_leaves() for model in models])
        ours_loss, peer_loss = np.sqrt(np.mean(losses, axis=0))
        yield [
            name,
            f"{len(y):,}",
            f"{ours_loss / peer_loss:.3f}",
            *(f"{n:.0f}" for n in np.median(leaves, axis=0)),
        ]
