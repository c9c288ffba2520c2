"""A dict, a list of dicts or a dict of columns gives what the same values in a frame give."""

import datetime
import itertools
from collections import defaultdict
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import splitwood as sw
from samples import orders

DAY = datetime.datetime(2024, 1, 1)
# Each makes a value from a whole number.
VALUES = {
    "int": int,
    "float": lambda n: n / 10,
    "int or float": lambda n: n if n % 2 else n + 0.1,
    "long int": lambda n: 10**20 * n,
    "bool": lambda n: n > 4,
    "text": lambda n: f"kind {n}",
    "number as text": lambda n: f"{n}.5",
    "padded code": lambda n: f"00{n}",
    "number or text": lambda n: n if n % 2 else str(n),
    "decimal": lambda n: Decimal(n) / 10,
    "float32": lambda n: np.float32(n / 10),
    "float32 or float": lambda n: np.float32(n / 10) if n % 2 else n / 10,
    "int8": np.int8,
    "numpy bool": lambda n: np.bool_(n > 4),
    "numpy text": lambda n: np.str_(f"kind {n}"),
    "date": lambda n: DAY.date() + datetime.timedelta(n),
    "datetime": lambda n: DAY + datetime.timedelta(hours=n),
    "zoned": lambda n: pd.Timestamp(DAY, tz="Europe/Oslo") + pd.Timedelta(hours=n),
    "iso text": lambda n: f"2024-01-1{n}",
    "datetime64": lambda n: np.datetime64("2024-01-01") + n,
    "period": lambda n: pd.Period("2024Q1") + n,
    "timedelta": lambda n: datetime.timedelta(minutes=n),
    "timedelta64": lambda n: np.timedelta64(n, "m"),
    "time": datetime.time,
}


@pytest.fixture(scope="module")
def table():
    return orders()


@pytest.fixture(scope="module")
def tree():
    X = pd.DataFrame({"a": [1, 1, 2, 2], "b": ["x", "y"] * 2, "unused": 0})
    return sw.DecisionTreeRegressor(prune=None).fit(X, [0, 1, 2, 3])


@pytest.mark.parametrize("missing", [[], [None], [np.nan]], ids=str)
@pytest.mark.parametrize("kind", VALUES)
def test_records_fit_and_predict_as_a_frame_does(kind, missing):
    records = [{"x": value} for value in [*map(VALUES[kind], range(10)), *missing]]
    frame, y = pd.DataFrame(records), np.arange(len(records))
    by_frame, by_records = (sw.DecisionTreeRegressor(prune=None).fit(X, y) for X in (frame, records))
    expected = by_frame.predict(frame).tolist()
    assert len(set(expected)) > 1
    assert sw.export_text(by_records) == sw.export_text(by_frame)
    assert by_frame.predict(records).tolist() == expected
    assert [by_frame.predict(record).item() for record in records] == expected
    assert by_frame.predict({"x": [record["x"] for record in records]}).tolist() == expected


def outcome(call, X):
    try:
        return call(X).tolist()
    except (ValueError, TypeError) as error:
        return str(error)


def assert_as_general_path(model, tables):
    for X in tables:
        general = outcome(lambda X: model.predictor.find_values(model.encode(X, 1)), X)
        assert outcome(model.predict_values, X) == outcome(model.predict_values, X) == general, X


@pytest.mark.parametrize("options", [{}, {"categorical_features": ["x"]}, {"missing_values": [3]}], ids=str)
@pytest.mark.parametrize("kind", ["int", "float", "long int", "bool", "text", "padded code", "date", "zoned"])
def test_the_short_way_for_records_gives_the_general_answers_and_errors(kind, options):
    records = [{"x": VALUES[kind](n)} for n in range(10)] + [{"x": None}]
    model = sw.DecisionTreeRegressor(prune=None, **options).fit(records, np.arange(11)).model_
    values = [make(3) for make in VALUES.values()] + [
        None,
        np.nan,
        np.inf,
        "",
        "NA",
        np.float64(3),
        2**53 + 1,
    ]
    pairs = itertools.combinations([3, 0.5, True, "kind 3", "new", "3", None, np.nan, DAY], 2)
    lists = [[{"x": value}] for value in values] + [[{"x": one}, {"x": other}] for one, other in pairs]
    assert_as_general_path(model, [{"x": value} for value in values] + lists + [*map(pd.DataFrame, lists)])


@pytest.mark.parametrize("method", [sw.GradientBoostingClassifier, sw.StackingClassifier])
def test_a_record_is_predicted_as_it_is_in_a_long_table(table, method):
    X = table.drop(columns="late")
    model = method().fit(X, table.late)
    X = X.assign(city=X.city.where(X.index % 3 > 0, "new"), zip=X.zip.where(X.index % 4 > 0))
    by_record = [model.predict_proba(record)[0] for record in X.to_dict("records")]
    np.testing.assert_array_equal(by_record, model.predict_proba(X))


@pytest.mark.parametrize("value", ["2", "2.0", Decimal(2), np.uint8(2), np.float16(2), np.array(2.0)])
def test_a_number_may_come_in_any_type(tree, value):
    assert tree.predict({"a": value, "b": "y"}).tolist() == [3]


@pytest.mark.parametrize("missing", [np.nan, np.float32("nan"), pd.NA, pd.NaT, "", np.ma.masked], ids=repr)
def test_every_missing_value_is_none(tree, missing):
    assert tree.apply({"a": missing, "b": missing}) == tree.apply({"a": None, "b": None})


def test_a_date_beside_a_datetime_does_not_cut_off_its_time():
    X = pd.DataFrame({"x": [DAY, DAY + datetime.timedelta(hours=12)]})
    tree = sw.DecisionTreeRegressor(prune=None).fit(X, [0, 1])
    records = [{"x": DAY.date()}, {"x": DAY + datetime.timedelta(hours=12)}]
    assert tree.predict(records).tolist() == tree.predict(pd.DataFrame(records)).tolist() == [0, 1]


def test_times_with_and_without_a_zone_are_refused_together():
    tree = sw.DecisionTreeRegressor(prune=None).fit({"x": [DAY, DAY.replace(hour=12)]}, [0, 1])
    with pytest.raises(ValueError, match="zone"):
        tree.predict([{"x": DAY}, {"x": DAY.replace(tzinfo=datetime.UTC)}])


def test_every_prediction_takes_records(table, tmp_path):
    X, y = table.drop(columns="late"), table.late
    booster = sw.GradientBoostingClassifier(n_estimators=5).fit(X, y)
    forest = sw.RandomForestRegressor(n_estimators=5).fit(X, X.amount)
    sw.save(booster, tmp_path / "model")
    calls = [
        booster.predict,
        booster.predict_proba,
        booster.decision_function,
        booster.apply,
        forest.predict_quantiles,
        sw.load(tmp_path / "model").predict_proba,
        lambda rows: forest.decision_path(rows)[0].toarray(),
        lambda rows: [*booster.staged_predict_proba(rows)][-1],
        lambda rows: sw.shap_values(booster, rows).values,
    ]
    records = X.to_dict("records")
    for call in calls:
        np.testing.assert_array_equal(call(records), call(X))
        np.testing.assert_array_equal(call(records[7]), call(X[7:8]))


def test_keys_come_in_any_order_and_unused_ones_hold_anything(tree):
    records = [{"a": 1, "b": "y", "unused": [1, 2]}, {"b": "x", 7: {"k": object()}, "a": 2}]
    assert tree.predict(records).tolist() == [1, 2]
    assert tree.predict(records[0]).tolist() == [1]


def test_no_records_give_no_predictions(tree):
    assert tree.predict([]).shape == (0,)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ({}, "The record lacks 'a', 'b'"),
        ({"a": 1, "B": "x"}, "The record lacks 'b'.*Did you mean 'B'"),
        ([{"a": 1, "b": "x"}, {"a": 1, "B": "x"}], "Record 1 lacks the key 'b'"),
        ([{"a": 1, "b": "x"}, defaultdict(str, a=1)], "Record 1 lacks the key 'b'"),
        ({"a": 1, "b": ["x"]}, "'b' must hold one value a row, but row 0 has a list"),
        ([{"a": np.ones(1), "b": "x"}], "'a' must hold one value"),
        ([{"a": 1, "b": "x"}, [1, "x"]], "each must be a dict"),
        ({"a": [1, 2], "b": ["x"]}, "'a' has 2 values and 'b' has 1"),
        ({"a": np.ones((1, 1)), "b": ["x"]}, "'a' must have one dimension"),
        ({"a": pd.Series([1, 2]), "b": pd.Series(["x", "y"], [1, 0])}, "indexes differ"),
    ],
)
def test_a_mistake_is_named(tree, X, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tree.predict(X)


def test_a_key_that_some_records_lack_stops_a_fit():
    with pytest.raises(ValueError, match="Record 1 lacks the key 'age'"):
        sw.DecisionTreeClassifier().fit([{"age": 1}, {"aeg": 2}], [0, 1])


@pytest.mark.parametrize("column", [list, tuple, np.array, pd.Series, pl.Series, pa.array, pd.Categorical])
def test_a_dict_of_columns_is_a_table(tree, column):
    assert tree.predict({"b": column(["y", "x"]), "a": column([1, 2])}).tolist() == [1, 2]


def test_records_never_match_by_position():
    tree = sw.DecisionTreeRegressor(prune=None).fit([[0, 5], [1, 5]], [0, 1])
    assert tree.predict({"x1": 0, "x0": 1}).tolist() == [1]
    with pytest.raises(ValueError, match="keys are x0, x1"):
        tree.predict({"a": 1, "b": 5})


@pytest.mark.parametrize("value", [np.float16(1.5), np.longdouble(1.5), np.uint64(2**64 - 1)], ids=repr)
@pytest.mark.parametrize("neighbour", [300, 1.0, np.int8(1)], ids=repr)
def test_a_number_is_read_alike_beside_one_of_another_type(value, neighbour):
    values = [-1, 1, 1.5, 2, 300, 2.0**64]
    model = sw.DecisionTreeRegressor(prune=None).fit({"a": values}, range(6))
    expected = [values.index(float(value)), values.index(neighbour)]
    assert model.predict([{"a": value}, {"a": neighbour}]).tolist() == expected
    assert model.predict(pd.DataFrame({"a": [neighbour, value]}, dtype=object)).tolist() == expected[::-1]


def test_bytes_for_a_number_are_read_as_text():
    model = sw.DecisionTreeRegressor(prune=None).fit({"a": [1, 2]}, [10, 20])
    assert model.predict({"a": b"2"}).tolist() == [20]
    with pytest.raises(ValueError, match=r"'female'.*not a number"):
        model.predict({"a": b"female"})


@pytest.mark.parametrize("held", [bool, np.int64, np.float32])
def test_a_few_sparse_rows_are_predicted_as_among_many(held):
    X = sparse.csr_array((np.random.default_rng(0).random((200, 30)) < 0.05).astype(held))
    model = sw.RandomForestRegressor(3).fit(X, X @ np.arange(30.0))
    np.testing.assert_array_equal(model.predict(X[:9]), model.predict(X)[:9])
    with pytest.raises(ValueError, match="has 29 features"):
        model.predict(X[:1, 1:])
