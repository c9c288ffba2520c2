"""Simulated tables whose truth is known. Each gives the predictors, the target, and its true mean."""

import numpy as np
import pandas as pd

import splitwood as sw

METHODS = [
    "cart",
    "id3",
    "c45",
    "chaid",
    "lookahead",
    "forest",
    "extra-trees",
    "bagging",
    "adaboost",
    "boosting",
    "additive",
    "stacking",
]
CLASSIFIERS = [getattr(sw, name) for name in sw.__all__ if name.endswith("Classifier")]
REGRESSORS = [getattr(sw, name) for name in sw.__all__ if name.endswith("Regressor")]
# The estimators that size themselves on held-out rows.
SIZED = [
    sw.DecisionTreeClassifier,
    sw.LookaheadTreeClassifier,
    sw.GradientBoostingClassifier,
    sw.AdditiveClassifier,
    sw.StackingClassifier,
]


def predictors(rows, rng):
    X = pd.DataFrame(rng.normal(size=(rows, 4)).round(3), columns=list("abcd"))
    return X.assign(region=rng.choice(["north", "south", "east"], rows))


def events(rows, seed=0, intercept=0.0, strength=1.0):
    rng = np.random.default_rng(seed)
    X = predictors(rows, rng)
    chance = 1 / (1 + np.exp(-intercept - strength * (1.2 * X.a + 0.8 * (X.region == "north"))))
    return X, (rng.random(rows) < chance).to_numpy(), chance.to_numpy()


def amounts(rows, seed=0, skewed=False):
    rng = np.random.default_rng(seed)
    X, noise = predictors(rows, rng), rng.normal(size=rows)
    if skewed:
        return X, np.exp(X.a + noise).to_numpy(), np.exp(X.a + 0.5).to_numpy()
    mean = 3 * X.a + 2 * np.sin(2 * X.b) + (X.region == "north")
    return X, (mean + noise * (1 + 0.5 * abs(X.c))).to_numpy(), mean.to_numpy()


def with_copies(X, y, how):
    """Return the table with duplicate rows, shuffled so that a copy doesn't follow its row."""
    rng, rows = np.random.default_rng(1), np.arange(len(X))
    order = rng.permutation(
        np.r_[rows, rows[: len(X) * {"none": 0, "some": 1, "all": 2, "new ids": 2}[how] // 2]]
    )
    X = X.iloc[order].reset_index(drop=True)
    return X.assign(ticket=rng.permutation(len(X)) * 7) if how == "new ids" else X, y[order]
