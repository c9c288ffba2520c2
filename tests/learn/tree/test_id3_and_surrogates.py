import numpy as np
import pandas as pd
import pytest

import naive
import splitwood as sw
from samples import mixed


def loss(criterion, y, weights):
    if criterion == "std":
        return np.sqrt(weights.sum() * naive.loss("squared_error", y[:, None], weights))
    return naive.loss(criterion.replace("variance", "squared_error"), y[:, None], weights)


@pytest.mark.parametrize("criterion", ["entropy", "gini", "variance", "std"])
def test_every_id3_split_is_the_best(criterion):
    (X, y), weights = mixed(70), np.random.default_rng(0).uniform(0.5, 2, 70)
    kind = sw.ID3Classifier if criterion in ("entropy", "gini") else sw.ID3Regressor
    model = kind(criterion=criterion, categorical_features=[2, 3]).fit(X, y, weights)
    passes = model.decision_path(X).toarray().astype(bool)

    def remaining(rows, branches):
        return sum(
            loss(criterion, y[rows & (branches == b)], weights[rows & (branches == b)])
            for b in set(branches[rows])
        )

    for node in np.flatnonzero(model.tree_.child_count):
        rows = passes[:, node]
        ways = [np.nan_to_num(X[:, column], nan=-1) for column in (2, 3)]
        ways += [np.where(np.isnan(X[:, c]), 2, X[:, c] > value) for c in (0, 1) for value in X[rows, c]]
        ours = remaining(rows, passes[:, model.tree_.children(node)].argmax(axis=1))
        assert ours == pytest.approx(min(remaining(rows, way) for way in ways), abs=1e-6)


def test_an_unseen_category_or_missing_value_stops_at_the_split():
    model = sw.ID3Classifier().fit(pd.DataFrame({"x": list("aaabc")}), [0, 0, 0, 1, 1])
    new = pd.DataFrame({"x": ["z", None]})
    assert (model.apply(new).tolist(), model.predict_proba(new).tolist()) == ([0, 0], [[0.6, 0.4]] * 2)


@pytest.mark.parametrize("leaves", [2, 3, 5, 8, 20])
def test_id3_keeps_its_size_limits(leaves):
    X, y = mixed()
    model = sw.ID3Classifier(categorical_features=[2, 3], max_leaf_nodes=leaves, min_samples_leaf=3).fit(X, y)
    assert leaves - 2 <= model.get_n_leaves() <= leaves
    assert model.tree_.n_node_samples.min() >= 3


def correlated(rows=200, seed=0):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=rows)
    X = np.c_[
        z,
        rng.normal(size=rows) - 2 * z,
        rng.normal(size=rows),
        np.digitize(z + rng.normal(size=rows), [-1, 0, 1]),
    ]
    X[rng.random(X.shape) < 0.15] = np.nan
    return X.round(1), z + 0.3 * rng.normal(size=rows)


@pytest.mark.parametrize("seed", range(4))
def test_surrogates_against_a_search_of_all_splits(seed):
    X, y = correlated(seed=seed)
    options = {"missing": "surrogate", "categorical_features": [3], "category_penalty": 0}
    model = sw.DecisionTreeRegressor(max_depth=3, **options).fit(X, y)
    tree, passes = model.tree_, model.decision_path(X).toarray().astype(bool)
    np.testing.assert_array_equal(passes.sum(axis=0), tree.n_node_samples)
    for node in np.flatnonzero(tree.child_count):
        rows, primary = passes[:, node], tree.feature[node]
        known = [rows & ~np.isnan(column) for column in X.T]
        gains = [
            naive.best_gain("squared_error", X[k, c], c == 3, y[k, None], np.ones(k.sum()))
            for c, k in enumerate(known)
        ]
        assert gains[primary] == pytest.approx(max(gains))

        goes_left, expected = passes[:, tree.first_child[node]], {}
        majority = max(goes_left[known[primary]].mean(), 1 - goes_left[known[primary]].mean())
        for column in set(range(4)) - {primary}:
            both = known[primary] & known[column]
            ways = [
                *naive.partitions(X[both, column], column == 3),
                *[np.ones(both.sum(), bool)] * (column == 3),
            ]
            ways = [way for way in ways if column == 3 or min(way.sum(), (~way).sum()) >= 2]
            agreeing = max(
                ((side == goes_left[both]).sum() for way in ways for side in (way, ~way)), default=0
            )
            if agreeing / known[primary].sum() > majority + 1e-9:
                expected[column] = agreeing / known[primary].sum()
        places = tree.surrogates.at(node)
        assert dict(
            zip(tree.surrogates.splits.feature[places], tree.surrogates.agreement[places], strict=True)
        ) == pytest.approx(expected)
        assert (np.diff(tree.surrogates.agreement[places]) <= 0).all()


def test_a_missing_value_follows_the_surrogates_then_the_larger_side():
    X = pd.DataFrame({"a": np.arange(10.0), "b": -np.arange(10.0)})
    model = sw.DecisionTreeClassifier(prune=None, missing="surrogate").fit(X, X.a > 3)
    assert model.predict(pd.DataFrame({"a": np.nan, "b": [0, -9, np.nan]})).tolist() == [False, True, True]


def test_at_most_five_surrogates():
    X = np.arange(10.0)[:, None] * np.ones(9)
    tree = sw.DecisionTreeClassifier(prune=None, missing="surrogate").fit(X, X[:, 0] > 3).tree_
    assert tree.surrogates.splits.feature.tolist() == [1, 2, 3, 4, 5]
