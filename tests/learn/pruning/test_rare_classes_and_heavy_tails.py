import numpy as np
import pandas as pd
import pytest

import naive
import splitwood as sw


def four_classes(rows=6000, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 5)), columns=list("abcde"))
    X["code"] = np.where(rng.random(rows) < 0.004, "void", rng.choice(list("pqrs"), rows))
    return X, ((X.a + rng.normal(size=rows) > 0) + 2 * (X.b + rng.normal(size=rows) > 0)).to_numpy(copy=True)


@pytest.mark.parametrize("settings", [{}, {"max_bins": 255}, {"missing": "surrogate"}], ids=str)
@pytest.mark.parametrize(
    "marks",
    [["c > 2.6"], ["code == 'void'"], ["c > 1.3 and d > 1.3"], ["c > 2.6", "code == 'void'"]],
    ids=str,
)
def test_a_marked_rare_class_is_kept(marks, settings, tmp_path):
    (X, y), (fresh, truth) = four_classes(), four_classes(seed=1)
    plain = sw.DecisionTreeClassifier(**settings).fit(X, y).score(fresh, truth)
    for label, mark in enumerate(marks, 4):
        y[X.eval(mark)], truth[fresh.eval(mark)] = label, label
    sw.save(sw.DecisionTreeClassifier(**settings).fit(X, y), tmp_path / "m")
    model = sw.load(tmp_path / "m")
    assert (model.predict(fresh) == truth)[truth >= 4].mean() > 0.8
    assert (model.predict(fresh) == truth).mean() > plain - 0.015

    tree, passes = model.tree_, model.decision_path(X).toarray().T.astype(bool)
    np.testing.assert_array_equal(tree.n_node_samples, passes.sum(axis=1))
    expected = [naive.loss("gini", y[rows, None], np.ones(rows.sum())) / rows.sum() for rows in passes]
    np.testing.assert_allclose(tree.impurity, expected, atol=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_a_rare_class_that_nothing_marks_gets_no_leaf(seed):
    X, y = four_classes(3000, seed)
    y[:20] = 4
    X["name"] = np.random.default_rng(seed).permutation(3000) // 2
    assert 4 not in sw.DecisionTreeClassifier(categorical_features=["name"]).fit(X, y).predict(X)


@pytest.mark.parametrize("kind", [sw.DecisionTreeClassifier, sw.LookaheadTreeClassifier])
def test_shrinkage_spares_a_rare_class_s_pure_leaf(kind):
    rng = np.random.default_rng(7)
    X = pd.DataFrame(rng.normal(size=(3000, 4)), columns=list("abcd")).assign(flag=np.arange(3000) < 15)
    y = np.where(X.flag, "rare", np.where(X.a + X.b + rng.normal(0, 3, 3000) > 0, "up", "down"))
    assert kind().fit(X, y).predict_proba(X[:15])[:, 1].min() > 0.9


def heavy(seed, rows=5000):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 5))
    return X, np.exp(1.5 * (X[:, 0] > 0)) * rng.lognormal(0, 2, rows)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kind", [sw.DecisionTreeRegressor, sw.LookaheadTreeRegressor])
def test_a_heavy_tail_keeps_the_effect_and_the_total(kind, seed):
    X, y = heavy(seed)
    predicted = kind().fit(X, y).predict(X)
    assert predicted[X[:, 0] > 0].mean() > 2 * predicted[X[:, 0] <= 0].mean()
    assert predicted.max() < 200
    assert predicted.sum() == pytest.approx(y.sum(), rel=0.05)


def test_a_heavy_tailed_tree_s_statistics_are_the_real_target_s():
    (X, y), weights = heavy(0), np.random.default_rng(0).uniform(1, 2, 5000)
    model = sw.DecisionTreeRegressor().fit(X, y, weights)
    for node, rows in enumerate(model.decision_path(X).toarray().T.astype(bool)):
        assert model.tree_.observed[node, 0, 0] == pytest.approx(np.average(y[rows], weights=weights[rows]))
        variance = naive.loss("squared_error", y[rows, None], weights[rows]) / weights[rows].sum()
        assert model.tree_.impurity[node] == pytest.approx(variance)


def test_a_mistyped_target_spoils_no_prediction():
    X = np.random.default_rng(0).normal(size=(4000, 3))
    y = np.r_[1e7, 3 * X[1:, 0]] + np.random.default_rng(1).normal(size=4000)
    assert sw.DecisionTreeRegressor().fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > 0.85


def test_a_few_large_customers_are_not_taken_for_noise():
    X = np.random.default_rng(0).normal(size=(3000, 3))
    y = 200 * (X[:, 1] > 2.6) + np.random.default_rng(1).normal(size=3000)
    assert sw.DecisionTreeRegressor().fit(X, y).predict(X[X[:, 1] > 2.6]).min() > 190


@pytest.mark.parametrize("seed", range(3))
def test_a_flag_s_class_is_kept_among_many_rare_ones(seed):
    rng = np.random.default_rng(seed)
    X = np.c_[rng.random((3000, 4)), rng.random(3000) < 0.01]
    y = np.where(X[:, 4], 99, 6 * (X[:, 0] * 5).astype(int) + (X[:, 1] * 6 + rng.random(3000)).astype(int))
    flagged = np.c_[rng.random((500, 4)), np.ones(500)]
    assert (sw.DecisionTreeClassifier().fit(X, y).predict(flagged) == 99).all()


def test_a_segment_s_few_large_claims_raise_its_price():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(10_000, 3))
    is_risky = X[:, 1] > 1.28
    y = rng.normal(100, 10, 10_000) + is_risky * (rng.random(10_000) < 0.08) * rng.uniform(2e4, 4e4, 10_000)
    predicted = sw.DecisionTreeRegressor().fit(X, y).predict(X)
    assert predicted[is_risky].mean() == pytest.approx(2500, rel=0.25)
    assert predicted[~is_risky].mean() < 150


def test_outliers_in_a_large_tree_s_leaves_spoil_no_prediction():
    rng = np.random.default_rng(0)
    X = rng.random((8000, 3))
    mean = 100 * np.exp(2 * X[:, 0] + X[:, 1])
    y = mean * rng.lognormal(0, 0.1, 8000) + (rng.random(8000) < 0.004) * 5e4
    model = sw.DecisionTreeRegressor().fit(X[:4000], y[:4000])
    assert model.get_n_leaves() > 30
    assert np.abs(model.predict(X[4000:]) - mean[4000:] - 200).max() < 1000


def test_pruning_again_keeps_a_heavy_tail_s_effect():
    X, y = heavy(0)
    assert sw.prune(sw.DecisionTreeRegressor().fit(X, y), "cost_complexity", X, y).get_n_leaves() == 2
