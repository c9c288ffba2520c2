"""Every export against the library, for each loss and with offsets and exposure."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

import splitwood as sw
from splitwood.data.schema import Column, TextFormat
from targets import RUNNERS, check

every_export = pytest.mark.parametrize("target", RUNNERS)
RNG = np.random.default_rng(0)
X = pd.DataFrame({"age": RNG.uniform(18, 80, 300), "zone": RNG.choice([*"abcd"], 300)})
YEARS, OFFSET = RNG.uniform(0.1, 2, 300), RNG.normal(0, 0.5, 300)
MEAN = np.exp(X.age / 40 + (X.zone == "a")).to_numpy()
AMOUNT, COUNT = RNG.gamma(2, MEAN / 2), RNG.poisson(MEAN * YEARS)
NEW = X.assign(age=X.age.mask(X.index % 7 == 0), offset=OFFSET, years=np.r_[0, YEARS[1:]])[:40]


def squared(y, raw):
    return raw - y, np.ones_like(raw)


def booster(**settings):
    return sw.GradientBoostingRegressor(n_estimators=4, learning_rate=0.5, **settings)


FITS = {
    "gamma": lambda **roles: booster(loss="gamma").fit(X, AMOUNT, **roles),
    "tweedie": lambda **roles: booster(loss="tweedie").fit(X, COUNT, **roles),
    "function": lambda **roles: booster(loss=squared).fit(X, AMOUNT, **roles),
    "targets": lambda **roles: booster().fit(X, pd.DataFrame({"a": AMOUNT, "b": 1e4 * COUNT}), **roles),
    "counts": lambda **roles: booster(loss="poisson").fit(X, np.c_[AMOUNT, COUNT], **roles),
    "quantiles": lambda **roles: booster(loss="quantile", quantile=[0.1, 0.5, 0.9]).fit(X, AMOUNT, **roles),
    "one quantile": lambda **roles: booster(loss="quantile", quantile=[0.9]).fit(X, AMOUNT, **roles),
    "classes": lambda **roles: sw.GradientBoostingClassifier(n_estimators=4).fit(X, COUNT > 4, **roles),
    "tree": lambda **roles: sw.DecisionTreeRegressor(max_depth=3).fit(X, COUNT, **roles),
    "forest": lambda **roles: sw.RandomForestRegressor(3, max_depth=3).fit(X, COUNT, **roles),
}


@cache
def fitted(name, *roles):
    return FITS[name](**{role: {"offset": OFFSET, "exposure": YEARS}[role] for role in roles}).model_


def module_of(model, **options):
    exec(sw.export_python(model, **options), module := {})
    return module


@every_export
@pytest.mark.parametrize("name", [name for name in FITS if name not in ("tree", "forest")])
def test_each_loss_with_an_offset(target, name):
    check(target, fitted(name, "offset"), NEW)


@every_export
@pytest.mark.parametrize("name", ["tweedie", "counts", "tree", "forest"])
def test_rates_and_totals(target, name):
    check(target, fitted(name, "exposure"), NEW)
    check(target, fitted(name, "exposure"), NEW, exposure="years")


@every_export
def test_the_columns_may_be_features_or_have_any_name(target):
    model, name = fitted("tweedie", "offset", "exposure"), 'it\'s "{this}"\n--'
    check(target, model, NEW.rename(columns={"offset": name}).dropna(), offset=name, exposure="age")


@every_export
def test_quantiles_that_would_cross_are_sorted(target):
    model = fitted("quantiles")
    crossed = replace(model, structure=replace(model.structure, start=np.array([9.0, 2.0, 3.0])))
    assert (np.diff(crossed.predictor.find_scores(crossed.encode(NEW, 1))) < 0).any()
    check(target, crossed, NEW)


@every_export
@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("offset", np.nan),
        ("offset", -np.inf),
        ("offset", -9),
        ("years", np.nan),
        ("years", -1),
        ("years", np.inf),
    ],
)
def test_an_unusable_offset_or_exposure_stops_it(target, column, cell):
    model = fitted("tweedie", "offset", "exposure")
    declared = Column("offset", text_format=TextFormat(missing=("-9",)))
    model = replace(model, targets=(replace(model.targets[0], offset=declared),))
    rows = NEW.assign(**{column: NEW[column].mask(NEW.index == 3, cell)})
    with pytest.raises(Exception, match=rf"Column {column} must hold the \w+ as|'{column}' is missing"):
        RUNNERS[target](model, rows, exposure="years")


@every_export
def test_a_table_without_the_offset_stops_it(target):
    model = fitted("gamma", "offset")
    with pytest.raises(Exception, match="offset"):
        RUNNERS[target](model, NEW.drop(columns="offset"))


def test_a_rate_is_called_one():
    model = fitted("tree", "exposure")
    for text in (
        lambda **options: sw.export_sql(model, **options).splitlines()[0],
        lambda **options: module_of(model, **options)["__doc__"],
        lambda **options: sw.export_onnx(model, **options).doc_string,
    ):
        assert "is a rate" in text()
        assert "is a rate" not in text(exposure="years")


def test_the_module_takes_what_predict_does():
    model, row = fitted("counts", "offset", "exposure"), NEW.iloc[1].to_dict()
    predict = module_of(model)["predict"]
    for roles in {"offset": 0}, {"offset": "years", "exposure": 3}, {"exposure": "years"}:
        assert predict(row, **roles) == pytest.approx(model.predict(row, **roles)[0], rel=1e-12)
    assert predict(row, offset=[1, 2]) == pytest.approx(model.predict(row, offset=[[1, 2]])[0], rel=1e-12)
    assert predict({name: str(cell) for name, cell in row.items()}, exposure="years") == predict(
        row, exposure="years"
    )
    assert module_of(model, exposure="years")["predict"](row, exposure=None) == predict(row)
    with pytest.raises(ValueError, match="must be 1 or 2 numbers, not 3"):
        predict(row, offset=[1, 2, 3])


def test_only_the_module_takes_an_offset_for_each_class():
    offsets = np.c_[OFFSET, -OFFSET, YEARS]
    model = sw.GradientBoostingClassifier(n_estimators=3).fit(X, COUNT % 3, offset=offsets)
    module, row = module_of(model), X.iloc[0].to_dict()
    expected = model.predict_proba(X[:1], offset=offsets[:1])[0]
    assert module["predict_proba"](row, offset=offsets[0]) == pytest.approx(expected, rel=1e-12)
    assert module["predict"](row, offset=[0, 0, 50]) == 2
    with pytest.raises(ValueError, match="must be 3 numbers, not 1"):
        module["predict"](row, offset=1)
    for export in sw.export_sql, sw.export_onnx:
        with pytest.raises(ValueError, match="can't take an offset for each class"):
            export(model)


@pytest.mark.parametrize("export", [sw.export_sql, sw.export_python, sw.export_onnx])
def test_mistakes(export):
    plain, with_both = fitted("gamma"), fitted("tweedie", "offset", "exposure")
    for role in "offset", "exposure":
        with pytest.raises(ValueError, match=f"wasn't fitted with an {role}"):
            export(plain, **{role: "years"})
        with pytest.raises(TypeError, match=f"{role} must be the name of a column"):
            export(with_both, **{role: YEARS})


def test_columns_that_a_format_would_confuse():
    model = fitted("tree", "exposure")
    with pytest.raises(ValueError, match="can't tell the columns"):
        sw.export_sql(model, exposure="AGE")
    with pytest.raises(ValueError, match="also the name of one of the query's results"):
        sw.export_sql(model, exposure="prediction")
    with pytest.raises(ValueError, match="'zone' both as categories and as numbers"):
        sw.export_onnx(model, exposure="zone")


def test_the_command(cli):
    X.assign(years=YEARS, base=OFFSET, claims=COUNT).to_csv("claims.csv", index=False)
    roles = "--exposure", "years", "--offset", "base"
    cli(
        "fit",
        "claims.csv",
        "--target",
        "claims",
        *roles,
        "--model",
        "boosting",
        "--set",
        "n_estimators=4",
        "-o",
        "m",
    )
    assert "--exposure a column such as 'years'" in cli("export", "m", "--to", "sql").err
    query, table = cli("export", "m", "--to", "sql", "--exposure", "years").out, pd.read_csv("claims.csv")
    with duckdb.connect() as connection:
        found = connection.register("data", table).sql(query).df().prediction
    np.testing.assert_allclose(found, sw.load("m").predict(table, exposure="years"), rtol=1e-11)
    assert (
        "is for SQL, Python and ONNX"
        in cli("export", "m", "-o", "a.svg", "--exposure", "years", ok=False).err
    )
    assert not Path("a.svg").exists()
