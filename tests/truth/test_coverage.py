"""A quantile covers the share of fresh rows that it names."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from worlds import amounts, with_copies

import splitwood as sw

QUANTILES = [0.05, 0.25, 0.5, 0.9, 0.95]
BAGGED = [
    sw.RandomForestRegressor(),
    sw.RandomForestRegressor(min_samples_leaf=20),
    sw.ExtraTreesRegressor(),
    sw.BaggingRegressor(),
    sw.ExtraTreesRegressor(max_depth=5),
]


@pytest.mark.parametrize("table", ["plain", "skewed", "copied"])
@pytest.mark.parametrize("model", BAGGED, ids=str)
def test_a_bagged_model_s_quantiles_cover(model, table):
    X, y, _ = amounts(4000, 9, table == "skewed")
    tables = [
        with_copies(*amounts(1000, seed, table == "skewed")[:2], "all" if table == "copied" else "none")
        for seed in range(5)
    ]
    found = np.array(
        [
            clone(model).set_params(random_state=seed).fit(*one).predict_quantiles(X, QUANTILES)
            for seed, one in enumerate(tables)
        ]
    )
    np.testing.assert_allclose((y[:, None] <= found).mean(axis=(0, 1)), QUANTILES, atol=0.035)
    assert ((found[..., 0] <= y) & (y <= found[..., -1])).mean() == pytest.approx(0.9, abs=0.03)


def test_a_pickle_has_the_shifts_but_not_the_rows_that_they_came_from():
    X, y, _ = amounts(300)
    X["a"] += np.pi
    forest = sw.RandomForestRegressor(10).fit(X, y)
    pickled = pickle.dumps(forest)
    assert not any(value.tobytes() in pickled for value in X.a.to_numpy())
    np.testing.assert_array_equal(pickle.loads(pickled).predict_quantiles(X), forest.predict_quantiles(X))


def test_quantiles_neither_cross_nor_leave_the_range_nor_depend_on_the_others_asked_for(tmp_path):
    X, y, _ = amounts(500, skewed=True)
    sw.save(forest := sw.RandomForestRegressor().fit(X, y), tmp_path / "m")
    found = forest.predict_quantiles(X, np.linspace(0, 1, 101))
    assert (np.diff(found) >= 0).all()
    assert y.min() <= found.min() < found.max() <= y.max()
    np.testing.assert_array_equal(sw.load(tmp_path / "m").predict_quantiles(X, 0.5), found[:, 50])


@pytest.mark.parametrize(
    "model",
    [
        sw.RandomForestRegressor(3, monotonic_cst={"a": 1}),
        sw.BaggingRegressor(sw.DecisionTreeRegressor(prune=None, monotonic_cst={"a": 1}), 3),
    ],
)
def test_a_bagged_model_refuses_quantiles_that_could_break_its_constraints(model):
    X, y, _ = amounts(100)
    with pytest.raises(ValueError, match="monotonic_cst"):
        model.fit(X, y).predict_quantiles(X)


@pytest.mark.parametrize("quantile", [0.1, 0.9])
@pytest.mark.parametrize("settings", [{}, {"early_stopping": False}, {"monotonic_cst": {"a": 1}}], ids=str)
def test_a_booster_s_quantile_covers(settings, quantile):
    X, y, _ = amounts(4000, 9)
    booster = sw.GradientBoostingRegressor(loss="quantile", quantile=quantile, **settings)
    models = [clone(booster).fit(*amounts(800, seed)[:2]) for seed in range(6)]
    assert np.mean([y <= model.predict(X) for model in models]) == pytest.approx(quantile, abs=0.025)
    if "monotonic_cst" in settings:
        assert (
            np.diff([models[0].predict(X[:50].assign(a=a)) for a in np.linspace(-3, 3, 30)], axis=0) >= 0
        ).all()


def test_a_booster_s_quantile_covers_on_a_tiny_table():
    X, y, _ = amounts(2000, 99)
    booster = sw.GradientBoostingRegressor(loss="quantile", quantile=0.8)
    covered = [y <= booster.fit(*amounts(19, seed)[:2]).predict(X) for seed in range(20)]
    assert np.mean(covered) == pytest.approx(0.8, abs=0.08)
