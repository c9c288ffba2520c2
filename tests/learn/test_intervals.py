"""Prediction intervals cover what they say, on simulated tables whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit, TimeSeriesSplit

import splitwood as sw

Booster, Tree, Forest = sw.GradientBoostingRegressor, sw.DecisionTreeRegressor, sw.RandomForestRegressor


def table(rows, seed=0):
    """The noise is six times as large in one region, which doesn't change the mean."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.uniform(size=rows), "region": rng.choice(["calm", "wild"], rows)})
    return X, 10 * X.x + rng.normal(size=rows) * np.where(X.region == "wild", 3, 0.5)


def covered(bounds, y):
    return (bounds[..., 0] <= np.asarray(y)) & (np.asarray(y) <= bounds[..., 1])


@pytest.mark.parametrize(
    "model",
    [
        Booster(effort=0),
        Booster(early_stopping=False, n_estimators=50),
        Booster(loss="quantile", quantile=[0.7, 0.9], effort=0),
        Tree(),
        Tree(prune=None),
        Tree(cv=PredefinedSplit(np.where(np.arange(2500) < 900, -1, 0))),
        sw.CHAIDRegressor(),
        sw.LookaheadTreeRegressor(max_depth=2),
        Forest(40),
        sw.ExtraTreesRegressor(10),
        sw.BaggingRegressor(n_estimators=30),
        sw.AdaBoostRegressor(n_estimators=5),
        sw.StackingRegressor([("tree", Tree()), ("forest", Forest(5))]),
    ],
    ids=lambda model: type(model).__name__,
)
def test_they_cover_in_each_region_and_are_saved(model, tmp_path):
    (X, y), (new, truth) = table(2500), table(10_000, 1)
    sw.save(model.set_params(intervals=True).fit(X, y), tmp_path / "model")
    for coverage in 0.6, 0.9:
        bounds = sw.load(tmp_path / "model").predict_interval(new, coverage)
        assert covered(bounds, truth).mean() == pytest.approx(coverage, abs=0.04)
    assert pd.Series(covered(bounds, truth)).groupby(new.region).mean().between(0.84, 0.95).all()
    np.testing.assert_array_equal(bounds, model.predict_interval(new))


@pytest.mark.parametrize("model", [Booster(effort=0), Tree(), Forest(5)], ids=repr)
def test_asking_for_them_changes_no_prediction(model):
    X, y = table(300)
    with_intervals = clone(model).set_params(intervals=True)
    np.testing.assert_array_equal(with_intervals.fit(X, y).predict(X), model.fit(X, y).predict(X))
    with pytest.raises(ValueError, match=r"no prediction intervals.*intervals=True"):
        model.predict_interval(X)


def test_on_small_tables_they_cover_on_average():
    new, truth = table(1000, 99)
    models = [Tree(max_depth=3, intervals=True).fit(*table(40, seed)) for seed in range(60)]
    assert 0.88 < np.mean([covered(model.predict_interval(new), truth) for model in models]) < 0.94
    with pytest.raises(ValueError, match=r"40 held-out rows.*0.951 at most"):
        models[0].predict_interval(new, 0.99)


@pytest.mark.parametrize("model", [Booster(effort=0), Tree(prune=None), Forest(30)], ids=repr)
def test_with_groups_they_cover_new_groups(model):
    rng = np.random.default_rng(0)
    groups = np.arange(10_000) // 8
    X = rng.normal(size=(1250, 3))[groups] + rng.normal(0, 0.001, (10_000, 3))
    y = X[:, 0] + rng.normal(size=1250)[groups] + rng.normal(0, 0.1, 10_000)
    model.set_params(intervals=True).fit(X[:4000], y[:4000], groups=groups[:4000])
    assert covered(model.predict_interval(X[4000:]), y[4000:]).mean() == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("model", [Booster(effort=0), Tree()], ids=repr)
def test_in_time_order_they_allow_for_drift(model):
    rng = np.random.default_rng(0)
    time = np.arange(1200.0)[:, None]
    y = time[:, 0] / 50 + rng.normal(size=1200)
    shares = [
        covered(
            model.set_params(intervals=True, cv=cv).fit(time[:1000], y[:1000]).predict_interval(time[1000:]),
            y[1000:],
        )
        for cv in (None, TimeSeriesSplit(5))
    ]
    assert shares[0].mean() < 0.6 < 0.8 < shares[1].mean()


@pytest.mark.parametrize("early_stopping", [False, True])
def test_after_a_warm_start_on_more_rows_they_rest_on_unseen_ones(early_stopping):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 8))
    y = X[:, 0] + rng.normal(size=5000)
    model = Booster(n_estimators=150, early_stopping=False, warm_start=True, intervals=True, effort=0)
    model.fit(X[:900], y[:900]).set_params(n_estimators=160, early_stopping=early_stopping)
    model.fit(X[:1000], y[:1000])
    assert covered(model.predict_interval(X[1000:]), y[1000:]).mean() == pytest.approx(0.9, abs=0.035)


def test_with_an_exposure_they_are_for_the_total():
    rng = np.random.default_rng(0)
    X, years = rng.uniform(size=(12_000, 2)), rng.choice([1, 30], 12_000)
    y = rng.gamma(years * (1 + X[:, 0]))
    model = Booster(loss="gamma", effort=0, intervals=True).fit(X[:4000], y[:4000], exposure=years[:4000])
    bounds = model.predict_interval(X[4000:], exposure=years[4000:])
    assert pd.Series(covered(bounds, y[4000:])).groupby(years[4000:]).mean().between(0.87, 0.93).all()
    assert bounds.min() >= 0


def test_for_a_signed_total_they_widen_with_the_exposure(tmp_path):
    rng = np.random.default_rng(0)
    X, years = rng.uniform(size=(14_000, 2)), rng.choice([1, 30], 14_000, p=[0.7, 0.3])
    y = rng.normal(0.01 * years * (X[:, 0] - 0.5), years**0.5)
    sw.save(Tree(intervals=True).fit(X[:4000], y[:4000], exposure=years[:4000]), tmp_path / "model")
    model = sw.load(tmp_path / "model")
    bounds = model.predict_interval(X[4000:], exposure=years[4000:])
    assert pd.Series(covered(bounds, y[4000:])).groupby(years[4000:]).mean().between(0.87, 0.93).all()
    assert covered(model.predict_interval(X, exposure=900), rng.normal(0, 30, len(X))).mean() > 0.88


def test_for_rare_claims_they_run_from_zero_to_beyond_the_prediction():
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(9000, 2))
    y = rng.gamma(2 * rng.poisson(0.02 + 0.1 * X[:, 0]), 500)
    model = Booster(loss="tweedie", effort=0, intervals=True).fit(X[:5000], y[:5000])
    bounds = model.predict_interval(X[5000:])
    assert (bounds[:, 0] == 0).mean() > 0.995
    assert covered(bounds, model.predict(X[5000:])).all()
    assert 0.9 < covered(bounds, y[5000:]).mean() < 0.95


@pytest.mark.parametrize("rate", [0.05, 0.3, 5])
def test_they_cover_a_far_longer_exposure_than_any_in_training(rate):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(3000, 2))
    rates, years = rate * (1 + X[:, 0]), rng.uniform(0.2, 1, 3000)
    model = Booster(loss="poisson", effort=0, intervals=True).fit(
        X, rng.poisson(rates * years), exposure=years
    )
    for longer in 30, 10_000:
        assert covered(model.predict_interval(X, exposure=longer), rng.poisson(rates * longer)).mean() > 0.88


def test_with_few_groups_they_cover_on_average():
    shares, groups = [], np.arange(6000) // 20
    for seed in range(25):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(300, 3))[groups] + rng.normal(0, 0.1, (6000, 3))
        y = X[:, 0] + rng.normal(size=300)[groups] + rng.normal(0, 0.3, 6000)
        model = Booster(effort=0, intervals=True).fit(X[:600], y[:600], groups=groups[:600])
        shares.append(covered(model.predict_interval(X[600:]), y[600:]).mean())
    assert np.mean(shares) == pytest.approx(0.9, abs=0.035)


def test_each_of_several_targets_has_its_own():
    (X, y), (new, truth) = table(2000), table(5000, 1)
    own = {"X_val": X[1000:], "y_val": np.c_[y, -1e6 * y][1000:]}
    model = Booster(effort=0, intervals=True).fit(X[:1000], np.c_[y, -1e6 * y][:1000], **own)
    inside = covered(model.predict_interval(new), np.c_[truth, -1e6 * truth])
    np.testing.assert_allclose(inside.mean(axis=0), [0.9, 0.9], atol=0.03)


def test_weights_say_which_rows_they_are_for():
    (X, y), (new, truth) = table(3000), table(8000, 1)
    counts = np.where(X.region == "wild", 1, 6)
    for weight_type in "sampling", "frequency":
        model = Tree(max_depth=3, intervals=True, weight_type=weight_type).fit(X[["x"]], y, counts)
        inside = covered(model.predict_interval(new[["x"]]), truth)
        assert np.average(inside, weights=np.where(new.region == "wild", 1, 6)) == pytest.approx(
            0.9, abs=0.03
        )


@pytest.mark.parametrize("model", [Booster(effort=0), Tree(), Forest(5)], ids=repr)
def test_a_constant_target_and_a_sparse_table_have_them(model):
    X = sparse.random_array((300, 40), density=0.05, rng=0).tocsr()
    bounds = model.set_params(intervals=True).fit(X, np.full(300, 7.0)).predict_interval(X)
    np.testing.assert_allclose(bounds, 7)
    y = X.sum(axis=1)
    assert covered(model.fit(X, y).predict_interval(X), y).mean() > 0.85


def test_pruning_reads_totals_as_rates_and_drops_the_intervals():
    rng = np.random.default_rng(0)
    X, years = rng.integers(0, 2, (800, 2)), rng.choice([1, 50], 800)
    y = rng.poisson(years * (1 + X[:, 0]))
    tree = Tree(prune=None, max_depth=1, intervals=True).fit(X, y, exposure=years)
    pruned = sw.prune(tree, "reduced_error", X, y, exposure=years)
    assert (pruned.get_n_leaves(), pruned.model_.intervals) == (2, ())
    with pytest.raises(ValueError, match="fitted with an exposure"):
        sw.prune(tree, "reduced_error", X, y)
