"""Codes that the user declares missing give the model that real missing values would."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import splitwood as sw
from samples import ESTIMATORS, mixed
from splitwood.distributed.partitions import Partition, Partitions

X, Y = mixed()
CODED = np.nan_to_num(X, nan=-9)


@pytest.mark.parametrize("method", ESTIMATORS)
def test_every_method(method, tmp_path):
    def fitted(table, **settings):
        return ESTIMATORS[method]["classification"](categorical_features=[2], random_state=0, **settings).fit(
            table, Y
        )

    expected = fitted(X).predict_proba(X)
    sw.save(fitted(CODED, missing_values=-9), tmp_path / "model")
    for table in X, CODED:
        np.testing.assert_array_equal(sw.load(tmp_path / "model").predict_proba(table), expected)


def test_a_matrix_of_numbers_dense_or_sparse():
    zeros = np.nan_to_num(missing := X + 10)
    expected = sw.DecisionTreeClassifier(max_depth=4).fit(missing, Y).predict_proba(missing)
    for table in zeros, sparse.csr_array(zeros):
        tree = sw.DecisionTreeClassifier(max_depth=4, missing_values=[0]).fit(table, Y)
        np.testing.assert_array_equal(tree.predict_proba(table), expected)


def test_a_table_in_partitions():
    partitioned = Partitions(
        [lambda rows=rows: Partition(CODED[rows], Y[rows]) for rows in (slice(100), slice(100, None))]
    )
    tree = sw.DecisionTreeClassifier(max_bins=20, missing_values=-9)
    expected = sw.DecisionTreeClassifier(max_bins=20).fit(X, Y).predict_proba(X)
    np.testing.assert_array_equal(tree.fit(partitioned, None).predict_proba(CODED), expected)


@pytest.mark.parametrize(
    ("cells", "code", "kind"),
    [
        (["1.5", "2.5", "?"], "?", "number"),
        (["2024-01-01", "2024-02-01", "never"], "never", "date"),
        (["1", "2", "9"], 9, "category"),
        (
            pd.Categorical(["low", "high", "refused"], ["low", "high", "refused"], ordered=True),
            "refused",
            "ordered",
        ),
        (pd.to_timedelta([1, 2, -1], "s"), pd.Timedelta(-1, "s"), "number"),
    ],
)
def test_one_column_of_each_type(cells, code, kind):
    table = pd.DataFrame({"x": cells, "z": 0})
    tree = sw.DecisionTreeRegressor(prune=None, missing_values={"x": [code]}).fit(table, [0, 1, 2])
    assert tree.model_.schema.columns[0].kind == kind
    assert tree.predict(table).tolist() == [0, 1, 2]
    assert tree.predict(pd.DataFrame({"x": [None]})).tolist() == [2]


def test_a_typo_in_the_name():
    with pytest.raises(ValueError, match="Did you mean 'income'"):
        sw.DecisionTreeRegressor(missing_values={"incom": -9}).fit(pd.DataFrame({"income": [1, 2]}), [0, 1])


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"x": 7_100_200_300_400_500_000 + np.arange(4)}),
        pl.DataFrame({"x": pl.Series([10**30 + code for code in range(4)], dtype=pl.Int128)}),
        pl.DataFrame({"x": pl.Series([1, 2, 3, None], dtype=pl.Int128)}),
        pa.table(
            {"x": [pa.MonthDayNano(fields) for fields in ((0, 0, 10**9), (0, 1, 0), (1, 0, 0))] + [None]}
        ),
    ],
    ids=["long codes", "huge Int128", "Int128", "intervals"],
)
def test_uncommon_types_keep_their_values_apart(table):
    assert sw.DecisionTreeRegressor(prune=None).fit(table, range(4)).predict(table).tolist() == [0, 1, 2, 3]


def test_a_warm_start_keeps_its_missing_values():
    forest = sw.RandomForestClassifier(2, warm_start=True, missing_values=-9).fit(CODED, Y)
    forest.set_params(n_estimators=3).fit(CODED, Y)
    with pytest.raises(ValueError, match="can't change"):
        forest.set_params(n_estimators=4, missing_values=0).fit(CODED, Y)


@pytest.mark.parametrize("cuts", [[25, 50, 75], [50, 75]])
def test_long_codes_stay_apart_across_partitions(cuts):
    codes = np.arange(100) // 25
    table, y = (7_100_200_300_400_500_000 + codes)[:, None], codes % 2
    partitioned = Partitions(
        [lambda rows=rows: Partition(table[rows], y[rows]) for rows in np.split(np.arange(100), cuts)]
    )
    assert sw.DecisionTreeClassifier(max_bins=20).fit(partitioned, None).predict(table).tolist() == y.tolist()
