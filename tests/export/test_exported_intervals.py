"""Every export's prediction intervals against the library's."""

import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

import splitwood as sw
from samples import PENGUINS
from splitwood.model.intervals import LEVELS, Intervals
from targets import RUNNERS, check

every_export = pytest.mark.parametrize("target", RUNNERS)
RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "size": RNG.uniform(0, 10, 1500),
        "kind": RNG.choice(["a", "b", "it's"], 1500),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.integers(0, 90, 1500), "D"),
    }
)
NOISE = np.where(X.day > "2024-02-15", 3, 0.3) * np.where(X.kind == "it's", 2, 1)
Y = (4 * X["size"] + 9 * (X.kind == "a") + NOISE * RNG.normal(size=1500)).to_numpy()
YEARS = RNG.uniform(0.2, 3, 1500)
NEW = X.assign(years=YEARS, offset=YEARS - 1)[:60].mask(RNG.random((60, 5)) < [0.1, 0.1, 0.1, 0, 0])
NEW.loc[0, "kind"] = "never seen"


@cache
def made_up(knots=(5.0, 12.0, 12.0, 25.0), has_spread=True, is_never_negative=False):
    """Return a tree whose spread knows a column and a category that the tree doesn't."""
    known = (X.kind != "it's").to_numpy()
    model = sw.DecisionTreeRegressor(max_depth=4).fit(X[known], Y[known]).model_
    spread = sw.GradientBoostingRegressor(n_estimators=5, loss="poisson", max_depth=2).fit(X, NOISE).model_
    assert (model.used_features, spread.used_features) == ([0, 1], [1, 2])
    scales, ratios = np.arange(1.0, len(knots) + 1), 30 * (LEVELS - 0.4) ** 3 + 8 * (LEVELS - 0.5)
    spread = spread if has_spread else None
    intervals = Intervals(0, np.array(knots), scales, spread, ratios, 0.3, is_never_negative, 99)
    return replace(model, intervals=(intervals,))


@every_export
@pytest.mark.parametrize(
    "settings", [{}, {"is_never_negative": True}, {"knots": (7.0,), "has_spread": False}], ids=str
)
def test_each_part_of_an_interval(target, settings):
    check(target, made_up(**settings), NEW, interval=0.93)


BOOSTER = {"n_estimators": 5, "learning_rate": 0.5, "intervals": True}
FITS = {
    "tree": lambda: sw.DecisionTreeRegressor(max_depth=5, intervals=True).fit(X, Y),
    "forest": lambda: sw.RandomForestRegressor(8, max_depth=4, intervals=True).fit(X, np.c_[Y, -100 * Y]),
    "targets": lambda: sw.GradientBoostingRegressor(**BOOSTER).fit(X, pd.DataFrame({"a": Y, "b": NOISE})),
    "quantiles": lambda: sw.GradientBoostingRegressor(loss="quantile", quantile=[0.2, 0.5], **BOOSTER).fit(
        X, Y
    ),
    "totals": lambda: sw.GradientBoostingRegressor(loss="tweedie", **BOOSTER).fit(
        X, np.maximum(Y, 0) * YEARS, exposure=YEARS, offset=YEARS - 1
    ),
}


@cache
def fitted(name):
    return FITS[name]().model_


@every_export
@pytest.mark.parametrize("name", FITS)
def test_fitted_intervals(target, name):
    assert fitted(name).intervals[0].spread is not None
    check(target, fitted(name), NEW, interval=0.8, **{"exposure": "years"} if name == "totals" else {})


@every_export
@pytest.mark.parametrize("given", [{}, {"exposure": "years"}], ids=str)
def test_a_signed_total(target, given):
    tree = sw.DecisionTreeRegressor(max_depth=2, intervals=True)
    model = tree.fit(X, (Y - Y.mean()) * YEARS, exposure=YEARS).model_
    assert model.intervals[0].by_exposure is not None
    check(target, model, NEW, interval=0.8, **given)


def test_the_module_takes_any_coverage_that_the_model_does():
    exec(sw.export_python(model := made_up()), module := {})
    row = X.iloc[0].to_dict()
    for coverage in (), (0.01,), (0.5,), (0.98,):
        expected = model.predict_interval(X[:1], *coverage)[0]
        assert module["predict_interval"](row, *coverage) == pytest.approx(expected, rel=1e-12)
    for coverage in 0, 0.981, 90, np.nan:
        with pytest.raises(ValueError, match=r"at most 0\.98,"):
            module["predict_interval"](row, coverage)


def test_intervals_leave_the_rest_of_an_export_as_it_was():
    model = made_up()
    bare = replace(model, intervals=())
    assert sw.export_sql(model) == sw.export_sql(bare)
    assert sw.export_onnx(model) == sw.export_onnx(bare)
    source, plain = sw.export_python(model), sw.export_python(bare)
    assert source.partition("\nimport")[2].startswith(plain.partition("\nimport")[2])
    exec(source, module := {})
    assert (module["COLUMNS"], module["INTERVAL_COLUMNS"]) == (["size", "kind"], ["size", "kind", "day"])
    assert module["predict"]({"size": 3, "kind": "a"}) == model.predict({"size": 3, "kind": "a"})[0]


@pytest.mark.parametrize("export", [sw.export_sql, sw.export_python, sw.export_onnx])
def test_mistakes(export):
    for model, coverage, message in (
        (made_up(), 90, "such as 0.9"),
        (made_up(), 0, "above 0"),
        (made_up(), 0.99, "99 held-out rows"),
        (replace(made_up(), intervals=()), 0.9, "has no prediction intervals"),
        (sw.DecisionTreeClassifier(prune=None).fit([[0], [1]], [0, 1]), 0.9, "predicts classes"),
    ):
        with pytest.raises(ValueError, match=message):
            export(model, interval=coverage)


def test_a_table_that_has_a_column_named_lower():
    with duckdb.connect() as connection:
        connection.register("data", NEW.assign(lower=1))
        with pytest.raises(duckdb.BinderException, match="lower"):
            connection.execute(sw.export_sql(made_up(), interval=0.9))
        found = connection.sql(sw.export_sql(made_up(), interval=0.9, prefix="m_")).columns
    assert found[-4:] == ["m_prediction", "m_lower", "m_upper", "m_leaf"]


def test_the_command(cli):
    cli("fit", PENGUINS, "--target", "body_mass_g", "-o", "model")
    table = pd.read_csv(PENGUINS)
    expected = sw.load("model").predict_interval(table, 0.8)
    with duckdb.connect() as connection:
        query = cli("export", "model", "--to", "sql", "--interval", "0.8").out
        found = connection.register("data", table).sql(query).df()
    np.testing.assert_allclose(found[["lower", "upper"]], expected, rtol=1e-11)
    cli("export", "model", "-o", "mass.py")
    code = (
        "import mass, csv, sys\nfor row in csv.DictReader(sys.stdin): print(*mass.predict_interval(row, 0.8))"
    )
    printed = subprocess.check_output(
        [sys.executable, "-S", "-E", "-c", code], input=Path(PENGUINS).read_text(), text=True
    )
    np.testing.assert_allclose(np.loadtxt(printed.splitlines()), expected, rtol=1e-11)
