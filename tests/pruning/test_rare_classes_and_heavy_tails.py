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
    guess = kind().fit(X, y).predict(X)
    assert guess[X[:, 0] > 0].mean() > 2 * guess[X[:, 0] <= 0].mean()
    assert guess.max() < 200
    assert guess.sum() == pytest.approx(y.sum(), rel=0.05)


def test_a_heavy_tailed_tree_s_figures_are_the_real_target_s():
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
