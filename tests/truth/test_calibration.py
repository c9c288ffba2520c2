"""Probabilities and totals are right on average."""

import numpy as np
import pandas as pd
import pytest
from worlds import CLASSIFIERS, REGRESSORS, SIZED, amounts, events

import splitwood as sw

# AdaBoost's numbers are votes and medians, which promise no total.
AVERAGING = [kind for kind in CLASSIFIERS + REGRESSORS if not kind.__name__.startswith("AdaBoost")]


@pytest.mark.parametrize("kind", AVERAGING)
def test_the_total_on_fresh_rows(kind):
    if kind in CLASSIFIERS:
        (X, y, mean), (fresh, _, truth) = (events(4000, seed, intercept=-3) for seed in (0, 9))
        predicted = kind().fit(X, y).predict_proba(fresh)[:, 1]
    else:
        (X, y, mean), (fresh, _, truth) = (amounts(4000, seed, skewed=True) for seed in (0, 9))
        predicted = kind().fit(X, y).predict(fresh)
    assert predicted.sum() / truth.sum() == pytest.approx(y.sum() / mean.sum(), abs=0.1)


@pytest.mark.parametrize("kind", SIZED)
def test_probabilities_in_each_fifth(kind):
    X, _, truth = events(10_000, seed=9)
    predicted = kind().fit(*events(4000)[:2]).predict_proba(X)[:, 1]
    for fifth in np.array_split(np.argsort(predicted, kind="stable"), 5):
        assert predicted[fifth].mean() == pytest.approx(truth[fifth].mean(), abs=0.05)


@pytest.mark.parametrize(
    "settings",
    [{}, {"early_stopping": False}, {"cv": sw.TimeSplit(np.arange(10_000))}],
    ids=["folds", "no stopping", "time"],
)
@pytest.mark.parametrize("classes", [2, 3])
def test_boosting_expects_the_rare_events_that_it_saw(classes, settings):
    X, y, _ = events(10_000, intercept=-7)
    y = np.where(y, 2, (X.b > 0) * (classes - 2))
    expected = sw.GradientBoostingClassifier(**settings).fit(X, y).predict_proba(X)[:, -1].sum()
    assert expected == pytest.approx((y == 2).sum(), rel=0.01)


def test_poisson_boosting_prices_its_losses_by_their_weights():
    X, is_claim, _ = events(8000, intercept=-3)
    rng = np.random.default_rng(0)
    exposure, losses = rng.uniform(0.1, 1, 8000), is_claim * rng.lognormal(7, 1.5, 8000)
    model = sw.GradientBoostingRegressor(loss="poisson").fit(X, losses / exposure, exposure)
    assert model.predict(X) @ exposure == pytest.approx(losses.sum(), rel=1e-4)


@pytest.mark.parametrize("huge", [1e4, 1e8])
def test_poisson_boosting_learns_small_counts_beside_huge_ones(huge):
    rng = np.random.default_rng(0)
    X = np.c_[rng.random(6000) < 0.05, rng.normal(size=(6000, 9))]
    mean = np.where(X[:, 0], huge, np.exp(0.7 * X[:, 1]))
    predicted = (
        sw.GradientBoostingRegressor(loss="poisson").fit(X[:3000], rng.poisson(mean[:3000])).predict(X[3000:])
    )
    assert np.abs(np.log(predicted / mean[3000:])).mean() < 0.2


@pytest.mark.parametrize(("noise_columns", "is_date"), [(0, False), (0, True), (8, True)])
def test_boosting_takes_no_timestamp_for_the_hour(noise_columns, is_date):
    rng = np.random.default_rng(0)
    when = pd.Timestamp("2020") + pd.to_timedelta(np.sort(rng.integers(0, 24_000, 4000)), "h")
    X = pd.DataFrame(
        {"when": when if is_date else when.astype(int), "weekday": when.day_of_week, "hour": when.hour}
    )
    X = X.assign(**{f"noise{place}": rng.normal(size=4000) for place in range(noise_columns)})
    y = 10 * (X.weekday >= 5) + 5 * X.hour.between(9, 17) + rng.normal(size=4000)
    assert sw.GradientBoostingRegressor().fit(X[:3000], y[:3000]).score(X[3000:], y[3000:]) > 0.95


@pytest.mark.parametrize("kind", [sw.RandomForestClassifier, sw.ExtraTreesClassifier])
@pytest.mark.parametrize("leaf_rows", [1, 5])
def test_a_balanced_forest_finds_a_rare_class(kind, leaf_rows):
    (X, y, _), (fresh, truth, _) = (events(8000, seed, intercept=-7, strength=2) for seed in (0, 9))
    plain, balanced = (
        kind(40, class_weight=weights, min_samples_leaf=leaf_rows).fit(X, y).predict(fresh[truth]).mean()
        for weights in (None, "balanced")
    )
    assert plain < 0.3 < 0.45 < balanced


def test_validation_rows_have_no_say_in_the_totals():
    (X, y, _), (X_val, y_val, _) = events(2000, intercept=-3), events(2000, seed=1)
    model = sw.GradientBoostingClassifier(n_estimators=30).fit(X, y, X_val=X_val, y_val=y_val)
    assert model.predict_proba(X)[:, 1].sum() == pytest.approx(y.sum(), rel=0.002)


def test_totals_balance_beside_a_column_of_many_categories():
    rng = np.random.default_rng(0)
    town = rng.integers(0, 400, 6000)
    X, y = pd.DataFrame({"town": town.astype(str)}), rng.poisson(0.02 * rng.lognormal(0, 1, 400)[town])
    assert sw.GradientBoostingRegressor(loss="poisson").fit(X, y).predict(X).sum() == pytest.approx(y.sum())
    chances = sw.GradientBoostingClassifier().fit(X, y > 0).predict_proba(X)[:, 1]
    assert chances.sum() == pytest.approx((y > 0).sum(), rel=0.002)
