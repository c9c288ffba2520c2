"""What an engine does with names, types and collations mustn't change a prediction unnoticed."""

import os
import sqlite3
from pathlib import Path

import duckdb
import numpy as np
import onnxruntime
import pandas as pd
import psycopg
import pytest

import splitwood as sw
from samples import ROOT, numbers
from targets import RUNNERS, check

ENGINES = ["duckdb", "sqlite", "postgresql"]
TREE_AND_FOREST = pytest.mark.parametrize(
    "estimator",
    [sw.DecisionTreeRegressor(prune=None), sw.RandomForestRegressor(2, bootstrap=False)],
    ids=["tree", "forest"],
)


def column(cells):
    return pd.DataFrame({"x": cells})


def predictions(engine, model, *statements):
    if engine == "postgresql" and "SPLITWOOD_POSTGRES" not in os.environ:
        pytest.skip("SPLITWOOD_POSTGRES names no server")
    connect = {"duckdb": duckdb.connect, "sqlite": sqlite3.connect, "postgresql": psycopg.connect}[engine]
    connection = connect(os.environ["SPLITWOOD_POSTGRES"] if engine == "postgresql" else ":memory:")
    try:
        for statement in statements:
            connection.execute(statement)
        query = f"SELECT prediction FROM ({sw.export_sql(model, 'data', engine)}) AS scored ORDER BY place"
        return [value for (value,) in connection.execute(query).fetchall()]
    finally:
        connection.close()  # which undoes it all


def table(kind, *literals):
    rows = ", ".join(f"({place}, {literal})" for place, literal in enumerate(literals))
    return f"CREATE TEMPORARY TABLE data (place INTEGER, x {kind})", f"INSERT INTO data VALUES {rows}"


@pytest.mark.parametrize("engine", ENGINES)
def test_names_that_an_engine_confuses(engine):
    names = ["t", "T"] if engine != "postgresql" else ["é" * 32 + "a", "é" * 32 + "b"]
    model = sw.DecisionTreeRegressor(prune=None).fit(pd.DataFrame([[0, 0], [0, 1]], columns=names), [0, 1])
    with pytest.raises(ValueError, match="can't tell the columns"):
        sw.export_sql(model, dialect=engine)


@TREE_AND_FOREST
@pytest.mark.parametrize("name", ["prediction", "Prediction"])
def test_a_predictor_named_like_a_result(estimator, name):
    estimator.fit(data := pd.DataFrame({name: [3.0, 4.0]}), [0, 1])
    with pytest.raises(ValueError, match="prefix"):
        sw.export_sql(estimator)
    scored = duckdb.connect().register("data", data).sql(sw.export_sql(estimator, prefix="new_")).df()
    assert scored.sort_values(name)[[name, "new_prediction"]].to_numpy().tolist() == [[3, 0], [4, 1]]


@TREE_AND_FOREST
@pytest.mark.parametrize("engine", ["duckdb", "sqlite"])
def test_a_column_that_ignores_case(engine, estimator):
    estimator.fit(column(["A", "a", "na", None] * 5), [0, 1, 2, 3] * 5)
    found = predictions(engine, estimator, *table("TEXT COLLATE NOCASE", "'A'", "'a'", "'na'", "'NA'"))
    assert found == [0, 1, 2, 3]


@TREE_AND_FOREST
@pytest.mark.parametrize("engine", ["duckdb", "postgresql"])
def test_an_enum_that_lacks_a_category(engine, estimator):
    estimator.fit(column([*"abc"] * 5), [0, 1, 2] * 5)
    for place, kept in enumerate("abc"):
        create = f"CREATE TYPE few AS ENUM ('{kept}')"
        assert predictions(engine, estimator, create, *table("few", f"'{kept}'")) == [place]


@TREE_AND_FOREST
@pytest.mark.parametrize("engine", ENGINES)
def test_durations(engine, estimator):
    estimator.fit(column(pd.to_timedelta([30, 90, None], "s")), [0, 1, 2])
    assert predictions(engine, estimator, *table("float8", 30, 90, "NULL")) == [0, 1, 2]
    with pytest.raises(Exception, match="x must hold intervals"):
        predictions(engine, estimator, *table("BIGINT", 30 * 10**9))
    for kind in () if engine == "sqlite" else ("INTERVAL", "TIME", "TEXT"):
        assert predictions(engine, estimator, *table(kind, "'00:00:30'", "'00:01:30'", "NULL")) == [0, 1, 2]


@pytest.mark.parametrize("engine", ["duckdb", "postgresql"])
def test_minutes_that_an_engine_took_for_hours(engine, cli):
    Path("t.csv").write_text("x,y\n1:30,fast\n15:10,slow\n")
    cli("fit", "t.csv", "--target", "y", "--clock", "m:ss", "-o", "model")
    assert predictions(engine, sw.load("model"), *table("INTERVAL", "'90 seconds'")) == ["fast"]
    for kind, literal in ("TIME", "'1:30'"), ("BIGINT", 90 * 10**6):
        with pytest.raises(Exception, match="x must hold"):
            predictions(engine, sw.load("model"), *table(kind, literal))


@pytest.mark.parametrize("engine", ["duckdb", "postgresql"])
@pytest.mark.parametrize("zone", ["UTC", "Asia/Tokyo", "America/Lima"])
@pytest.mark.parametrize("categorical", [None, ["x"]])
def test_the_connection_s_zone(engine, zone, categorical):
    X, setting = (
        column(pd.date_range("2024-05-01 01:00", periods=2, freq="h", tz="UTC")),
        f"SET TimeZone = '{zone}'",
    )
    model = sw.DecisionTreeRegressor(prune=None, categorical_features=categorical).fit(X, [0, 1])
    zoned = table("TIMESTAMPTZ", "'2024-05-01 03:00+02'", "'2024-05-01 02:00Z'")
    assert predictions(engine, model, setting, *zoned) == [0, 1]
    with pytest.raises(Exception, match="x must hold"):
        predictions(engine, model, setting, *table("TIMESTAMP", "'2024-05-01 01:00'"))
    model.fit(X.assign(x=X.x.dt.tz_localize(None)), [0, 1])
    with pytest.raises(Exception, match="x must hold"):
        predictions(engine, model, setting, *zoned)


@TREE_AND_FOREST
@pytest.mark.parametrize("target", RUNNERS)
@pytest.mark.parametrize("given", [2134, 2134.0])
def test_a_code_without_its_zeros(target, estimator, given):
    estimator.fit(column(["02134", "94110"] * 5), [0, 1] * 5)
    check(target, estimator, column(["02134", "94110"]))
    with pytest.raises(Exception, match=r"x must hold|lost the leading zeros"):
        RUNNERS[target](estimator.model_, column([given]))


@TREE_AND_FOREST
@pytest.mark.parametrize("target", RUNNERS)
@pytest.mark.parametrize(
    ("cells", "categorical"),
    [
        ([1.0, 5.0, -9.0], None),
        (np.float32([1, 5, -9.9]), None),
        (np.float32([1, 5, 99_999_999]), None),
        ([1, 5, -9], ["x"]),
        (["a", "b", "unknown"], None),
        (pd.to_datetime(["2020-01-01", "2021-01-01", "1900-01-01"]), None),
    ],
    ids=["number", "float32", "long float32", "numbered category", "category", "date"],
)
def test_a_declared_missing_value(target, estimator, cells, categorical):
    X, code = column(cells), [-9.9, 99_999_999] if isinstance(cells, np.ndarray) else cells[2]
    estimator = type(estimator)(**estimator.get_params() | {"categorical_features": categorical})
    estimator.set_params(missing_values={"x": code}).fit(pd.concat([X] * 5), [0, 1, 2] * 5)
    assert estimator.predict(X.mask(X.iloc[2] == X)).tolist() == estimator.predict(X).tolist() == [0, 1, 2]
    check(target, estimator, X)


@pytest.mark.parametrize("target", RUNNERS)
def test_a_stack_keeps_its_file_s_spellings(target, cli):
    Path("t.csv").write_text(
        "x,n,y\n" + "".join(f"red,{n},0\nRED,{n},0\nblue,{n},1\nNA,{n},2\n" for n in range(20))
    )
    cli("fit", "t.csv", "--target", "y", "--drop", "n", "--model", "stacking", "-o", "model")
    X = column(["red", "RED", "blue", "NA", "null"])
    assert sw.load("model").predict(X).tolist() == [
        0,
        0,
        1,
        2,
        2,
    ]
    check(target, sw.load("model"), X)


@pytest.mark.parametrize("target", [name for name in RUNNERS if name != "python"])  # which sees one row
@pytest.mark.parametrize("method", ["cart", "forest"])
def test_fractions_for_percentages(target, method, cli):
    Path("t.csv").write_text("x,y\n" + "".join(f"{share}%,{share > 50}\n" for share in range(0, 99, 3)))
    cli("fit", "t.csv", "--target", "y", "--keep", "x", "--model", method, "-o", "model")
    model = sw.load("model")
    for cells in [0.2, 90], [0.2, 0, np.nan]:
        check(target, model, column(cells))
    with pytest.raises(Exception, match="x must hold percentages"):
        RUNNERS[target](model, column([np.nan, 0.2, 0.9]))
    with pytest.raises(ValueError, match="only fractions"):
        model.predict(np.array([[0.2], [0.9]]))


@TREE_AND_FOREST
@pytest.mark.parametrize("engine", ENGINES)
def test_a_table_that_was_scored_before(engine, estimator):
    estimator.fit(column([1.0, 2.0]), [0, 1])
    with pytest.raises(Exception, match=r"(?i)ambiguous.*prediction|prediction.*ambiguous"):
        RUNNERS[engine](estimator.model_, column([1.0, 2.0]).assign(prediction=7.0))


def test_a_large_forest_is_a_table_in_duckdb():
    X, y = numbers(1000)
    X = pd.DataFrame(X.astype(float), columns=["tree", "row", "node", "value"])  # as the query's own
    forest = sw.RandomForestRegressor(60, min_samples_leaf=1).fit(X, y)
    query = sw.export_sql(forest)
    assert query.count("WHEN") < 10
    scored = duckdb.connect().register("data", X).sql(query).df()
    pd.testing.assert_frame_equal(scored, X.assign(prediction=forest.predict(X)), rtol=1e-12)
    assert duckdb.connect().register("data", X[:0]).sql(query).df().shape == (0, 5)
    many = pd.concat([X] * 25)  # too many to walk every tree at once
    scored = duckdb.connect().register("data", many).sql(query).df()
    np.testing.assert_allclose(scored.prediction, forest.predict(many), rtol=1e-11, atol=1e-13)


@pytest.mark.parametrize("seed", range(5))
def test_no_onnx_node_has_a_leaf_and_a_node_of_one_number(seed):
    X, y = numbers(60, seed=seed)
    forest = sw.RandomForestClassifier(10, max_leaf_nodes=3 + seed).fit(X, y > 0)
    (trees,) = (node for node in sw.export_onnx(forest).graph.node if node.op_type == "TreeEnsemble")
    fields = {one.name: np.array(one.ints) for one in trees.attribute}
    assert (fields["nodes_truenodeids"] != fields["nodes_falsenodeids"]).all()
    check("onnx", forest, pd.DataFrame(X).add_prefix("x"))


@pytest.mark.parametrize(
    "cells",
    [
        *(pd.to_datetime(["2020-01-01", "2021-01-01", None]).as_unit(unit) for unit in ("s", "ms", "ns")),
        pd.to_datetime(["2020-01-01 01:00", "2020-01-01 02:00", None]).tz_localize("Asia/Tokyo"),
        pd.to_timedelta([30, 90, None], "s"),
        pd.Categorical(["a", "b", None]),
        pd.array([True, False, None]),
        pd.array([1, 2, None]),
    ],
    ids=lambda cells: str(cells.dtype),
)
def test_the_manual_s_onnx_recipe(cells):
    page = (ROOT / "docs/deploying.md").read_text("utf-8")
    exec(page[page.index("def as_input") : page.index("birds = pd.read_csv")], params := {"pd": pd, "np": np})
    model = sw.DecisionTreeRegressor(prune=None).fit(X := column(cells), [0, 1, 2])
    session = onnxruntime.InferenceSession(sw.export_onnx(model).SerializeToString())
    feed = {"x": params["as_input"](X.x, session.get_inputs()[0].type)}
    assert session.run(None, feed)[0].tolist() == [0, 1, 2]


def test_onnx_refuses_dates_that_aren_t_seconds():
    X = column(pd.to_datetime(["2020-01-01", "2021-01-01"]).as_unit("ms"))
    proto = sw.export_onnx(sw.DecisionTreeRegressor(prune=None).fit(X, [0, 1]))
    with pytest.raises(Exception, match="x must be given in seconds"):
        onnxruntime.InferenceSession(proto.SerializeToString()).run(None, {"x": X.x.to_numpy(float)})
