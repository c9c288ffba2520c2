import numpy as np
import pytest
from sklearn import ensemble, tree

import splitwood as sw
from samples import mixed, numbers
from splitwood import _core


@pytest.mark.parametrize(("edges", "rate"), [([0], 1), ([-1, 1], 0.5)])
def test_samme_matches_scikit_learn(edges, rate):
    X, y = numbers()
    y, weights = np.digitize(y, edges), np.random.default_rng(0).uniform(0.5, 2, 500)
    ours = sw.AdaBoostClassifier(sw.DecisionTreeClassifier(max_depth=2), n_estimators=20, learning_rate=rate)
    theirs = ensemble.AdaBoostClassifier(
        tree.DecisionTreeClassifier(max_depth=2, random_state=0), n_estimators=20, learning_rate=rate
    )
    for model in ours, theirs:
        model.fit(X, y, weights)
    np.testing.assert_allclose(ours.estimator_weights_, theirs.estimator_weights_)
    np.testing.assert_allclose(ours.estimator_errors_, theirs.estimator_errors_)
    np.testing.assert_array_equal(list(ours.staged_predict(X)), list(theirs.staged_predict(X)))


@pytest.mark.parametrize("loss", ["linear", "square", "exponential"])
def test_r2_follows_druckers_rules(loss):
    X, y = numbers()
    model = sw.AdaBoostRegressor(n_estimators=9, loss=loss).fit(X, y)
    predictions, weights = np.array([member.predict(X) for member in model.estimators_]), np.ones(500)
    for predicted, estimator_weight in zip(predictions, model.estimator_weights_, strict=True):
        losses = np.abs(predicted - y) / np.abs(predicted - y).max()
        losses = {"linear": losses, "square": losses**2, "exponential": 1 - np.exp(-losses)}[loss]
        error = np.average(losses, weights=weights)
        assert estimator_weight == pytest.approx(np.log((1 - error) / error))
        weights *= (error / (1 - error)) ** (1 - losses)
    estimator_weights = np.broadcast_to(model.estimator_weights_[:, None], predictions.shape)
    np.testing.assert_array_equal(
        model.predict(X),
        np.quantile(predictions, 0.5, axis=0, weights=estimator_weights, method="inverted_cdf"),
    )


@pytest.mark.parametrize("kind", [sw.AdaBoostClassifier, sw.AdaBoostRegressor])
def test_each_stage_is_the_shorter_fit(kind):
    X, y = mixed()
    model = kind(n_estimators=6).fit(X, y)
    for method in ("predict", "predict_proba", "decision_function")[
        : 3 if kind is sw.AdaBoostClassifier else 1
    ]:
        stages = list(getattr(model, f"staged_{method}")(X))
        assert len(stages) == 6
        for rounds in 1, 4, 6:
            np.testing.assert_array_equal(
                stages[rounds - 1], getattr(kind(n_estimators=rounds).fit(X, y), method)(X)
            )


def test_probabilities_are_near_the_truth():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (20_000, 3))
    chance = 1 / (1 + np.exp(1.5 - X @ [1, 2, 0.5]))
    model = sw.AdaBoostClassifier(n_estimators=100).fit(X, rng.random(20_000) < chance)
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], chance, atol=0.06)


@pytest.mark.parametrize("kind", [sw.AdaBoostClassifier, sw.AdaBoostRegressor])
@pytest.mark.parametrize("rate", [5, 1000])
def test_weights_never_underflow(kind, rate):
    X, y = mixed(classes=2)
    model = kind(n_estimators=200, learning_rate=rate).fit(X, y)
    assert np.isfinite(model.model_.predict_values(X)).all()
    assert np.isfinite(model.estimator_weights_).all()
    if kind is sw.AdaBoostClassifier:
        assert {member.n_node_samples[0] for member in model.model_.trees} == {300}


def test_a_perfect_round_ends_it_and_decides():
    X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 5 + [[0, 1]] * 3)
    X = np.c_[X, np.random.default_rng(1).normal(size=23)]
    y = X[:, 0] != X[:, 1]
    model = sw.AdaBoostClassifier(sw.DecisionTreeClassifier(max_depth=2), n_estimators=500).fit(X, y)
    assert 1 < len(model.estimators_) < 500
    assert model.estimator_errors_[-1] == 0
    np.testing.assert_array_equal(model.predict(X + 0.3), model.estimators_[-1].predict(X + 0.3))
    assert len(sw.AdaBoostRegressor().fit(X, np.ones(23)).estimators_) == 1


def test_a_useless_round_ends_it(tmp_path):
    X = np.zeros((6, 1))
    model = sw.AdaBoostClassifier().fit(X, list("aabbcc"))
    assert len(model.estimators_) == 1
    sw.save(model, tmp_path / "m")
    np.testing.assert_allclose(sw.load(tmp_path / "m").predict_proba(X), 1 / 3)
    np.testing.assert_allclose(
        sw.AdaBoostClassifier().fit(X, list("aabbbb")).predict_proba(X[:1]), [[1 / 3, 2 / 3]]
    )


@pytest.mark.parametrize("kind", [sw.AdaBoostClassifier, sw.BaggingClassifier])
def test_the_table_is_sorted_once(kind, monkeypatch):
    sorts, sort = [], _core.SortedTable
    monkeypatch.setattr(_core, "SortedTable", lambda *arguments: sorts.append(1) or sort(*arguments))
    X, y = numbers(30_000, 70)
    kind(sw.DecisionTreeClassifier(max_depth=1), n_estimators=4).fit(X, y > 0)
    assert len(sorts) == 1
