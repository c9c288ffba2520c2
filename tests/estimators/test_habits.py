"""What code that was written for scikit-learn reads and passes."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model, tree
from sklearn.base import clone

import splitwood as sw

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 6)).astype(np.float32)
NUMBER = X[:, 0] + X[:, 1] ** 2 + RNG.normal(size=200) / 3
SIGN, THIRD = (NUMBER > 1) * 1, np.digitize(NUMBER, [0, 1.5])
PLAIN = {"n_estimators": 5, "early_stopping": False}


def test_tree_reads_as_scikit_learn_s():
    ours, theirs = (
        kind(max_depth=3, min_samples_leaf=10).fit(X, NUMBER).tree_
        for kind in (sw.DecisionTreeRegressor, tree.DecisionTreeRegressor)
    )
    for name in "n_features", "n_outputs", "n_classes", "max_n_classes", "node_count", "max_depth":
        assert getattr(ours, name) == getattr(theirs, name)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))
    np.testing.assert_allclose(
        ours.compute_feature_importances(False), theirs.compute_feature_importances(False)
    )
    assert (ours.compute_node_depths()[ours.apply(X)] == theirs.compute_node_depths()[theirs.apply(X)]).all()
    assert (ours.decision_path(X).sum(axis=1) == theirs.decision_path(X).sum(axis=1)).all()
    assert (ours.threshold[ours.children_left == -1] == -2).all()
    assert ours.children_left is ours.children_left
    assert not ours.children_right.flags.writeable


def test_missing_go_to_left():
    for y in [0, 1, 1, 0], [0, 0, 1, 1]:
        nodes = sw.DecisionTreeClassifier(prune=None).fit([[0], [1], [2], [np.nan]], y).tree_
        assert nodes.missing_go_to_left.tolist() == [y[3] == 0, False, False]


@pytest.mark.parametrize("kind", [sw.RandomForestClassifier, sw.ExtraTreesRegressor, sw.BaggingClassifier])
def test_a_tree_grows_again_from_its_sample(kind):
    forest = kind(n_estimators=4, bootstrap=True, max_samples=0.6).fit(X, THIRD)
    assert len(forest) == len(forest.estimators_samples_) == 4
    assert forest[-1] is forest.estimators_[3]
    for own, rows in zip(forest, forest.estimators_samples_, strict=True):
        assert len(rows) == 120
        np.testing.assert_allclose(clone(own).fit(X[rows], THIRD[rows]).tree_.value, own.tree_.value)


@pytest.mark.parametrize("weight_type", ["sampling", "frequency"])
def test_samples_are_numbered_as_in_the_table(weight_type):
    weights = np.arange(200) % 3
    forest = sw.RandomForestRegressor(3, weight_type=weight_type).fit(X, NUMBER, weights)
    for own, rows in zip(forest, forest.estimators_samples_, strict=True):
        assert weights[rows].all()
        assert set(own.tree_.value[own.tree_.is_leaf].ravel().round(9)) == set(NUMBER[rows].round(9))


def test_a_warm_start_s_trees_keep_their_own_parameters_and_samples():
    forest = sw.RandomForestClassifier(2, max_depth=1, warm_start=True).fit(X, SIGN)
    forest = pickle.loads(pickle.dumps(forest)).set_params(n_estimators=3, max_depth=4).fit(X[:50], SIGN[:50])
    assert [own.max_depth for own in forest] == [1, 1, 4]
    assert [*map(len, forest.estimators_samples_)] == [200, 200, 50]


def test_an_unfitted_forest_is_true():
    assert sw.RandomForestClassifier()


def test_bootstrap_features():
    bagging = sw.BaggingRegressor(n_estimators=8, bootstrap_features=True).fit(X, NUMBER)
    for own, features in zip(bagging, bagging.estimators_features_, strict=True):
        assert len(features) == 6
        assert set(own.tree_.feature) - {-2} == set(features)
    assert any(len(set(features)) < 6 for features in bagging.estimators_features_)


@pytest.mark.parametrize(
    "ensemble",
    [
        sw.BaggingRegressor(linear_model.Ridge()),
        sw.AdaBoostRegressor(linear_model.Ridge()),
        sw.StackingRegressor([("ridge", linear_model.Ridge())]),
    ],
)
def test_other_estimators_are_sent_to_scikit_learn(ensemble):
    with pytest.raises(ValueError, match=rf"use sklearn\.ensemble\.{type(ensemble).__name__}"):
        ensemble.fit(X, NUMBER)


def test_a_booster_s_trees_by_round_and_class():
    booster = sw.GradientBoostingClassifier(**PLAIN).fit(X, THIRD)
    trees = booster.estimators_
    assert trees.shape == booster.apply(X).shape[1:] == (booster.n_estimators_, 3)
    assert len(trees[:, 0]) == 5
    steps = np.reshape([own.predict(X) for own in trees.flat], (5, 3, -1)).sum(axis=0).T
    assert np.ptp(booster.decision_function(X) - steps, axis=0).max() < 1e-12


def test_a_booster_s_limits_on_splits():
    for own in sw.GradientBoostingRegressor(min_samples_split=60, **PLAIN).fit(X, NUMBER):
        assert own.tree_.n_node_samples[~own.tree_.is_leaf].min() >= 60
    whole = {"subsample": 1, "max_features": None, "l2_regularization": 0, "min_samples_leaf": 1}
    y, limit = 1000 * NUMBER, 40_000
    ours = sw.GradientBoostingRegressor(
        n_estimators=1, early_stopping=False, max_leaf_nodes=None, min_impurity_decrease=limit, **whole
    )
    theirs = tree.DecisionTreeRegressor(min_impurity_decrease=limit).fit(X, y)
    assert 2 < ours.fit(X, y)[0].get_n_leaves() == theirs.get_n_leaves()


def test_validation_fraction_holds_out_that_share_of_each_class():
    seen = []

    def metric(y, predicted):
        seen.append(np.bincount(y))
        return float(np.mean((y - predicted) ** 2))

    sw.GradientBoostingClassifier(n_estimators=2, validation_fraction=0.3, scoring=metric, effort=0).fit(
        X, SIGN
    )
    assert np.abs(seen[-1] - 0.3 * np.bincount(SIGN)).max() <= 1


@pytest.mark.parametrize("own_rows", [{}, {"X_val": X[150:], "y_val": 100 * NUMBER[150:]}])
def test_tol_and_no_patience(own_rows):
    def rounds(**settings):
        booster = sw.GradientBoostingRegressor(n_estimators=900, learning_rate=0.02, effort=0, **settings)
        return booster.fit(X[:150], 100 * NUMBER[:150], **own_rows).n_iter_

    assert rounds(n_iter_no_change=3, tol=2000) < rounds(n_iter_no_change=3) < 900
    assert rounds(n_iter_no_change=None) == 900


def test_alpha_is_the_quantile():
    first, second = (
        sw.GradientBoostingRegressor(loss="quantile", **{name: 0.9}, **PLAIN)
        for name in ("alpha", "quantile")
    )
    assert (first.fit(X, NUMBER).predict(X) == second.fit(X, NUMBER).predict(X)).all()
    table = pd.DataFrame({"x": X[:, 0], "y": NUMBER})
    assert (
        sw.fit(table, "y", loss="quantile", alpha=0.9, n_estimators=5).scores["quantiles"][0]["quantile"]
        == 0.9
    )


def test_the_median_has_one_model_under_both_its_names():
    first, second = (
        sw.GradientBoostingRegressor(loss=loss, **PLAIN).fit(X, NUMBER)
        for loss in ("quantile", "absolute_error")
    )
    assert (first.predict(X) == second.predict(X)).all()


def test_starting_from_zero():
    booster = sw.GradientBoostingRegressor(init="zero", **PLAIN).fit(X, 50 + NUMBER)
    np.testing.assert_allclose(booster.predict(X), sum(own.predict(X) for own in booster))


def test_the_exponential_loss_gives_true_probabilities():
    rng = np.random.default_rng(0)
    x = rng.integers(3, size=(30_000, 1))
    truth = np.array([0.1, 0.5, 0.8])
    booster = sw.GradientBoostingClassifier(loss="exponential", effort=0).fit(
        x, rng.random(30_000) < truth[x[:, 0]]
    )
    np.testing.assert_allclose(booster.predict_proba([[0], [1], [2]])[:, 1], truth, atol=0.015)


def test_out_of_bag_losses_are_those_of_the_rows_that_a_round_left_out():
    # With a leaf for each row, a tree gives back the targets of just the rows that it saw.
    x, y = np.arange(200.0)[:, None], RNG.permutation(200) * 1.0
    booster = sw.GradientBoostingRegressor(
        n_estimators=1,
        early_stopping=False,
        subsample=0.5,
        learning_rate=1,
        max_leaf_nodes=None,
        min_samples_leaf=1,
        l2_regularization=0,
    ).fit(x, y)
    errors = (booster.predict(x) - y) ** 2
    is_out = errors > 1e-6
    assert 70 < is_out.sum() < 130
    scale = booster.train_loss_[0] / errors.mean()
    assert booster.oob_score_ == booster.oob_scores_[0] == pytest.approx(scale * errors[is_out].mean())
    assert booster.oob_improvement_[0] == pytest.approx(scale * ((y - y.mean()) ** 2 - errors)[is_out].mean())
    assert not hasattr(sw.GradientBoostingRegressor(**PLAIN).fit(x, y), "oob_scores_")


def test_monitor():
    booster = sw.GradientBoostingClassifier(**PLAIN)
    assert booster.fit(X, SIGN, monitor=lambda i, own, figures: own is booster and i == 2).n_estimators_ == 3


@pytest.mark.parametrize("kind", [sw.GradientBoostingClassifier, sw.AdaBoostClassifier])
def test_a_loaded_model_scores_and_decides(kind, tmp_path):
    fitted = kind(n_estimators=5).fit(X, THIRD)
    sw.save(fitted, tmp_path / "model")
    loaded = sw.load(tmp_path / "model")
    assert (loaded.decision_function(X) == fitted.decision_function(X)).all()
    assert loaded.score(X, THIRD, SIGN) == np.mean((fitted.predict(X) == THIRD)[SIGN == 1])


def test_staged_score():
    fitted = sw.AdaBoostRegressor(n_estimators=4).fit(X, NUMBER)
    assert [*fitted.staged_score(X, NUMBER)][3:] == [fitted.score(X, NUMBER)]
