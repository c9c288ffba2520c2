"""Derived columns: the useful ones are found, no others are, and they are part of the model."""

import datetime
import pickle
from functools import cache

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import TimeSeriesSplit

import splitwood as sw
from splitwood.data.derivation import calculate

TREES = [
    sw.DecisionTreeRegressor(),
    sw.DecisionTreeRegressor(size="readable"),
    sw.RandomForestRegressor(n_estimators=20),
    sw.ExtraTreesRegressor(n_estimators=20),
    sw.GradientBoostingRegressor(),
]


def shop(rows=3000, days=200, seed=0):
    """Return sales in time order, which are higher at weekends and in opening hours."""
    rng = np.random.default_rng(seed)
    when = pd.Timestamp("2022-01-03") + pd.to_timedelta(np.sort(rng.integers(0, days * 86_400, rows)), "s")
    X = pd.DataFrame({"price": rng.normal(size=rows), "when": when, "town": rng.choice([*"abc"], rows)})
    y = 4 * (when.day_of_week >= 5) + 3 * ((when.hour >= 9) & (when.hour < 17)) + X.price
    return X, y + rng.normal(0, 0.5, rows)


def loans(rows=3000, seed=0):
    """Return a table whose target follows a ratio, a span of days, and a pair of categories."""
    rng, effects = np.random.default_rng(seed), np.random.default_rng(99).normal(size=(20, 20))
    income, branch, product = rng.lognormal(10, 1.5, rows), *rng.integers(0, 20, (2, rows))
    share, days = rng.uniform(0.3, 0.7, rows), rng.integers(0, 30, rows)
    opened = pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 1500, rows), "D")
    X = pd.DataFrame(
        {
            "debt": share * income,
            "income": income,
            "opened": opened,
            "closed": opened + pd.to_timedelta(days, "D"),
            "branch": [f"b{one}" for one in branch],
            "product": [f"p{one}" for one in product],
            "noise": rng.normal(size=rows),
        }
    )
    return X, 8 * share + days / 9 + effects[branch, product] + rng.normal(0, 0.2, rows)


@cache
def booster():
    return sw.GradientBoostingRegressor().fit(*loans()).model_


@cache
def tree():
    X, y = shop()
    return sw.DecisionTreeClassifier(size="readable").fit(X, np.where(y > 3.5, "busy", "quiet"))


def test_date_parts_are_those_of_the_calendar():
    seconds = np.r_[np.random.default_rng(0).uniform(-6e9, 6e9, 3000), -0.5, 0, 86_399.5]
    moments = [datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=one // 1) for one in seconds]
    expected = {
        "hour": [one.hour for one in moments],
        "weekday": [one.weekday() for one in moments],
        "month": [one.month - 1 for one in moments],
        "day_of_year": [one.timetuple().tm_yday for one in moments],
    }
    for part, values in expected.items():
        np.testing.assert_array_equal(calculate(part, [np.append(seconds, np.nan)]), [*values, np.nan])


def test_arithmetic_gives_a_missing_value_rather_than_infinity():
    found = calculate("/", [np.array([1, 0, 1, np.inf, 1e200, 6]), np.array([0, 0, 1e-200, 1, 1, 3])])
    np.testing.assert_array_equal(found, [*[np.nan] * 5, 2])


@pytest.mark.parametrize("estimator", TREES, ids=repr)
def test_a_weekend_is_learned_from_a_timestamp_and_holds_on_later_rows(estimator):
    X, y = shop()
    model = clone(estimator).fit(X[:2400], y[:2400])
    assert model.derived_features_ == ["hour(when)", "weekday(when)"]
    assert model.score(X[2400:], y[2400:]) > 0.88
    plain = clone(estimator).set_params(derive_columns=False).fit(X[:2400], y[:2400])
    assert plain.derived_features_ == []
    assert plain.score(X[2400:], y[2400:]) < 0.3


@pytest.mark.parametrize("estimator", TREES[::2], ids=repr)
def test_a_season_is_learned_and_holds_in_the_next_year(estimator):
    X, _ = shop(4000, 4 * 365)
    y = 5 * X.when.dt.month.isin([12, 1, 2]) + np.random.default_rng(0).normal(size=len(X))
    model = clone(estimator).fit(X[:3000], y[:3000])
    assert model.derived_features_ == ["month(when)"]
    assert model.score(X[3000:], y[3000:]) > 0.7


@pytest.mark.parametrize("days", [300, 1000])
def test_a_trend_is_not_taken_for_a_cycle(days):
    for seed in range(8):
        X, _ = shop(1000, days, seed)
        y = np.linspace(0, 6, len(X)) + X.price + np.random.default_rng(seed + 50).normal(size=len(X))
        assert sw.DecisionTreeRegressor(max_depth=2).fit(X, y).derived_features_ == []


def test_a_part_that_the_table_already_has_is_not_derived():
    X, y = shop()
    model = sw.DecisionTreeRegressor().fit(X.assign(day=X.when.dt.day_name()), y)
    assert model.derived_features_ == ["hour(when)"]


def test_boosting_finds_a_ratio_a_span_and_a_pair():
    names = set(booster().derived_features_)
    assert {"debt / income", "days(closed - opened)", "pair(branch, product)"} <= names
    X, y = loans(seed=1)
    plain = sw.GradientBoostingRegressor(derive_columns=False).fit(*loans())
    assert np.mean((booster().predict(X) - y) ** 2) < 0.5 * np.mean((plain.predict(X) - y) ** 2)


@pytest.mark.parametrize("rows", [300, 2000])
def test_nothing_is_derived_where_nothing_helps(rows):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.normal(size=(rows, 6))).assign(
            u=rng.choice([*"abcde"], rows), v=rng.choice([*"xyz"], rows)
        )
        y = (X[0] > 0) + (X.u == "a") + rng.normal(size=rows)
        assert sw.GradientBoostingRegressor(effort=0.1).fit(X.rename(columns=str), y).derived_features_ == []


def test_a_constrained_column_is_the_source_of_nothing():
    X, y = loans()
    model = sw.GradientBoostingRegressor(monotonic_cst={"debt": 1, "closed": 1}, effort=0.1).fit(X, y)
    assert model.derived_features_
    assert not any("debt" in name or "closed" in name for name in model.derived_features_)
    assert (model.predict(X.assign(debt=X.debt * 1.3)) >= model.predict(X)).all()
    X, y = shop()
    assert sw.DecisionTreeRegressor(monotonic_cst={"when": 1}).fit(X, y).derived_features_ == []
    constrained = sw.DecisionTreeRegressor(monotonic_cst={"price": 1}).fit(X, y)
    assert sw.prune(constrained, "cost_complexity", X, y).score(X, y) > 0.9


def test_credit_goes_to_the_sources():
    X, _ = loans(200, 1)
    found, shares = sw.shap_values(booster(), X), booster().feature_importances_
    assert found.feature_names == list(X)
    np.testing.assert_allclose(found.base_values + found.values.sum(axis=1), booster().predict(X))
    assert shares.sum() == pytest.approx(1)
    for amounts in shares, np.abs(found.values).mean(axis=0):
        assert amounts[:6].min() > 3 * amounts[6]
    forest = sw.RandomForestRegressor(n_estimators=20, oob_importance=True, oob_score=True).fit(*shop())
    assert forest.oob_importances_.argsort().tolist() == [2, 0, 1]
    assert forest.oob_score_ > 0.9


def test_a_model_needs_only_the_table_s_own_columns_in_any_form(tmp_path):
    X, _ = loans(50, 1)
    X.loc[:5, ["debt", "closed", "branch"]] = None
    X.loc[6, "product"] = "never seen"
    sw.save(booster(), tmp_path / "model")
    expected = booster().predict(X)
    for model in sw.load(tmp_path / "model"), pickle.loads(pickle.dumps(booster())):
        assert model.n_features_in_ == 7
        np.testing.assert_array_equal(model.predict(X[X.columns[::-1]]), expected)
        np.testing.assert_array_equal(model.predict(X.iloc[9].to_dict()), expected[[9]])
    total = booster().structure.start + sum(one.predict(X) for one in booster().estimators_)
    np.testing.assert_allclose(total, expected)


def test_arrays_and_sparse_matrices_derive_alike():
    from scipy.sparse import csr_matrix

    X, y = loans(1000)
    X = X[["debt", "income", "noise"]].to_numpy()
    dense, sparse = (
        sw.GradientBoostingRegressor(effort=0.1).fit(form(X), y) for form in (np.array, csr_matrix)
    )
    assert "x0 / x1" in dense.derived_features_
    np.testing.assert_array_equal(dense.predict(csr_matrix(X)), sparse.predict(X))
    for matrix in X[::-2], np.asfortranarray(X), X.astype(np.float32):
        np.testing.assert_array_equal(dense.predict(matrix[:5]), dense.predict(matrix)[:5])


def test_a_pair_of_few_rows_is_not_in_the_model():
    X, _ = loans()
    counts = X.groupby(["branch", "product"]).size()
    (pair,) = (one for one in booster().schema.derivations if one.operation == "pair")
    assert set(pair.keys) == set(counts.index[counts >= 3]) != set(counts.index)


@pytest.mark.parametrize(
    ("estimator", "make"),
    [
        (sw.GradientBoostingRegressor(effort=2), loans),
        (sw.DecisionTreeRegressor(max_bins=255), shop),
        (sw.RandomForestRegressor(n_estimators=5, max_bins=255), shop),
    ],
    ids=["boosting", "tree", "forest"],
)
def test_threads_and_partitions_change_no_bit(estimator, make):
    X, y = make(1500)
    weights, groups = np.arange(1500) % 7 / 3, np.arange(1500) // 3
    whole = clone(estimator).set_params(n_jobs=1).fit(X, y, weights, groups)
    lazy = dd.from_pandas(X.assign(y=y, w=weights, g=groups), 4)
    parted = clone(estimator).set_params(n_jobs=3).fit(lazy[list(X)], lazy.y, lazy.w, lazy.g)
    assert whole.derived_features_ == parted.derived_features_ != []
    np.testing.assert_array_equal(whole.predict(X), parted.predict(X))


@pytest.mark.parametrize("from_the_start", [True, False])
def test_a_warm_start_keeps_the_derived_columns(from_the_start):
    X, y = loans()
    model = sw.GradientBoostingRegressor(n_estimators=15, warm_start=from_the_start).fit(X, y)
    names, before = model.derived_features_, model.predict(X)
    model.set_params(n_estimators=60, warm_start=True).fit(X, y)
    assert model.derived_features_ == names != []
    np.testing.assert_allclose(list(model.staged_predict(X))[14], before, rtol=1e-12)
    assert model.score(*loans(seed=1)) > 0.8


def test_validation_rows_and_folds_in_time_order_work_with_derived_columns():
    X, y = loans()
    for model in (
        sw.GradientBoostingRegressor(effort=0.1).fit(X[:2500], y[:2500], X_val=X[2500:], y_val=y[2500:]),
        sw.GradientBoostingRegressor(effort=0.1, cv=TimeSeriesSplit(3)).fit(X, y),
    ):
        assert "debt / income" in model.derived_features_
        assert model.score(*loans(seed=1)) > 0.8


def test_a_tree_names_its_date_parts_everywhere():
    X, y = shop()
    y = np.where(y > 3.5, "busy", "quiet")
    assert "weekday(when) in {Sat, Sun}" in sw.export_text(tree())
    assert "weekday(sold)" in sw.export_text(tree(), feature_names={"when": "sold"})
    assert "weekday(when)" in sw.export_svg(tree())
    assert sw.split_table(tree(), X, y)[0].feature == "weekday(when)"
    assert "weekday(when)" in sw.export_html(tree(), X, y)
    assert "It derives " in sw.export_html(booster())
    for method in "reduced_error", "cost_complexity":
        assert sw.prune(tree(), method, X, y).score(X, y) > 0.85


@pytest.mark.parametrize("method", ["cart", "forest", "boosting", "c45", "chaid", "stacking"])
def test_the_command_derives_and_explains(cli, method):
    X, y = shop(1200)
    X.assign(day=np.where(y > 3.5, "busy", "quiet")).to_csv("shop.csv", index=False)
    out = cli("fit", "shop.csv", "--target", "day", "--model", method, "-o", "model").out
    assert method == "stacking" or "weekday(when)" in out
    found = cli("predict", "model", "shop.csv", "--reasons", 2, "--against", "busy").table
    assert (found.prediction == np.where(y > 3.5, "busy", "quiet")).mean() > 0.8
    assert found.reason_1.str.contains("when").any()
    assert "when" in cli("explain", "model", "shop.csv", "--row", 3).out
    cli("evaluate", "model", "shop.csv")
    cli("show", "model")
    cli("report", "model", "shop.csv", "-o", "report.html")


def test_an_unseen_pair_is_neutral():
    X, y = loans(1000, 1)
    for name in "branch", "product":
        assert booster().predict(X.assign(**{name: "never seen"})).mean() == pytest.approx(y.mean(), abs=0.25)


def test_a_strong_column_brings_little_junk_with_it():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1000, 6)), columns=[*"abcdef"])
    y = np.sign(X.a - X.b) + rng.normal(0, 0.3, 1000)
    first, *others = sw.GradientBoostingRegressor(effort=0.1).fit(X, y).derived_features_
    assert first == "a - b"
    assert len(others) <= 1


def test_a_zoned_date_s_parts_say_that_they_are_in_utc():
    X, y = shop()
    model = sw.DecisionTreeRegressor().fit(X.assign(when=X.when.dt.tz_localize("Asia/Tokyo")), y)
    assert model.derived_features_ == ["hour(when, UTC)", "weekday(when, UTC)"]


@pytest.mark.filterwarnings("ignore::splitwood.notices.NoticeWarning")
def test_fractions_are_refused_for_a_percentage_that_a_derived_column_uses():
    rate, limit = np.random.default_rng(0).uniform(2, 90, (2, 1500)).round(2)
    written = pd.DataFrame({"rate": [f"{value}%" for value in rate], "limit": limit, "y": rate > limit})
    model = sw.fit(written, "y", "boosting", n_estimators=3, max_leaf_nodes=3, max_features=None).model
    assert model.derived_features_
    assert not any((tree.feature == 0).any() for tree in model.trees)
    assert (model.predict(written.assign(rate=rate)) == written["y"]).mean() > 0.95
    with pytest.raises(ValueError, match="only fractions"):
        model.predict(written.assign(rate=rate / 100))
