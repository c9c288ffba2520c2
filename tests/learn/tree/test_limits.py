"""The stopping limits mean what they mean in scikit-learn."""

import numpy as np
import pytest
from sklearn import tree as sklearn_tree

import splitwood as sw
from samples import numbers
from splitwood import progress


def assert_same_leaves(ours, theirs, X):
    a, b = ours.apply(X), theirs.apply(X)
    assert len(set(a)) == len(set(b)) == len(set(zip(a, b, strict=True))) > 1


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "limits",
    [
        {"max_depth": 4},
        {"min_samples_leaf": 9},
        {"min_samples_leaf": 0.031},
        {"min_samples_split": 40},
        {"min_samples_split": 0.2},
        {"min_weight_fraction_leaf": 0.043},
        {"min_impurity_decrease": 0.004},
        {"max_leaf_nodes": 2},
        {"max_leaf_nodes": 37},
        {"max_leaf_nodes": 12, "max_depth": 4},
        {"ccp_alpha": 0.01},
        {"max_depth": 4, "criterion": "poisson"},
    ],
    ids=str,
)
def test_regression(limits, weighted):
    X, y = numbers(800)
    y, weights = y + 10, np.random.default_rng(1).uniform(0.5, 2, 800) if weighted else None
    ours = sw.DecisionTreeRegressor(prune=None, **limits).fit(X, y, weights)
    theirs = sklearn_tree.DecisionTreeRegressor(random_state=0, **limits).fit(X, y, weights)
    assert_same_leaves(ours, theirs, X)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 3, 2: 0.5}], ids=str)
@pytest.mark.parametrize("criterion", ["gini", "entropy", "log_loss"])
def test_classification(criterion, class_weight):
    X, y = numbers(1500)
    y, weights = np.digitize(y, [-1, 1]), np.random.default_rng(1).uniform(0.5, 2, 1500)
    options = {
        "criterion": criterion,
        "class_weight": class_weight,
        "max_leaf_nodes": 15,
        "min_samples_leaf": 20,
    }
    ours = sw.DecisionTreeClassifier(**options).fit(X, y, weights)
    if class_weight == "balanced":  # by weight, where scikit-learn's tree counts rows
        options["class_weight"] = dict(enumerate(1 / np.bincount(y, weights)))
    theirs = sklearn_tree.DecisionTreeClassifier(**options).fit(X, y, weights)
    assert_same_leaves(ours, theirs, X)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_)


def test_pruning_path():
    X, y = numbers(300)
    ours, theirs = (
        m.DecisionTreeRegressor(min_samples_leaf=5).cost_complexity_pruning_path(X, y)
        for m in (sw, sklearn_tree)
    )
    np.testing.assert_allclose(ours.ccp_alphas, theirs.ccp_alphas)
    np.testing.assert_allclose(ours.impurities, theirs.impurities)
    leaves = [
        sw.DecisionTreeRegressor(min_samples_leaf=5, ccp_alpha=a).fit(X, y).get_n_leaves()
        for a in ours.ccp_alphas
    ]
    assert (np.diff(leaves) < 0).all()
    assert leaves[-1] == 1


def test_a_split_that_gains_nothing_is_made_for_the_sake_of_those_below():
    X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 10)
    for options in {"prune": None}, {"max_leaf_nodes": 4}, {}:
        assert sw.DecisionTreeClassifier(**options).fit(X, X[:, 0] ^ X[:, 1]).score(X, X[:, 0] ^ X[:, 1]) == 1


@pytest.mark.parametrize("options", [{"max_features": 1}, {"splitter": "random"}], ids=str)
def test_random_trees_follow_the_seed_and_still_fit(options):
    X, y = numbers(200)
    X = np.c_[X, np.zeros((200, 5)), X[:, 0].round()]
    X[::5, 0] = np.nan
    models = [
        sw.DecisionTreeRegressor(prune=None, random_state=seed, categorical_features=[9], **options).fit(X, y)
        for seed in (0, 0, 1)
    ]
    assert models[0].apply(X).tolist() == models[1].apply(X).tolist() != models[2].apply(X).tolist()
    np.testing.assert_array_equal(models[0].predict(X), y)


def test_progress_stays_in_range_and_ends_near_the_end():
    reports = []
    with progress.reported_to(reports.append):
        sw.DecisionTreeRegressor(cv=3).fit(*numbers())
    assert 0 <= min(reports) < 0.25 < 0.75 < reports[-1] <= 1
