import datetime
import decimal
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import splitwood as sw
from samples import orders

FORMS = {
    "reordered, with extras": lambda X: X[X.columns[::-1]].assign(extra=1),
    "objects": lambda X: X.astype(object),
    "nullable": lambda X: X.convert_dtypes(),
    "arrow-backed": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "own categories": lambda X: X.assign(
        city=pd.Categorical(X.city, ["Zürich", "unused", "São Paulo", "Oslo, Norway"])
    ),
    "other time units": lambda X: X.assign(day=X.day.astype("M8[ms]")),
    "date objects": lambda X: X.assign(day=X.day.dt.date),
    "decimals": lambda X: X.assign(amount=[decimal.Decimal(str(amount)) for amount in X.amount]),
    "polars": pl.from_pandas,
    "polars categories": lambda X: pl.from_pandas(X).cast({"city": pl.Categorical}),
    "arrow": lambda X: pa.concat_tables([pa.table(X[:50]), pa.table(X[50:])]),
    "object array": lambda X: X.to_numpy(),
    "lists": lambda X: X.to_numpy().tolist(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_is_the_same_table(form):
    X = orders()
    y = X.pop("late")
    model = sw.DecisionTreeClassifier(max_depth=6).fit(X, y)
    assert model.feature_importances_.all()
    other = FORMS[form](X)
    np.testing.assert_array_equal(model.predict_proba(other), model.predict_proba(X))
    if "reordered" not in form:
        np.testing.assert_array_equal(
            sw.DecisionTreeClassifier(max_depth=6).fit(other, y).apply(other), model.apply(X)
        )


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([1, 2, 3], "number"),
        (["1", "2", "3"], "category"),
        ([True, None, False], "category"),
        ([1, "two", None], "category"),
        ([b"a", b"\xff", None], "category"),
        ([uuid.UUID(int=number) for number in range(3)], "category"),
        ([10**30, 1, 2], "category"),
        (pd.to_timedelta([1, 2, None], "D"), "number"),
        ([datetime.time(1), datetime.time(2), None], "number"),
        (pd.period_range("2024-01", periods=3, freq="M"), "date"),
        (pd.cut([1, 5, np.nan], [0, 2, 9]), "ordered"),
        (pd.arrays.SparseArray([0.0, 1, 2]), "number"),
    ],
    ids=str,
)
def test_a_frames_types_are_believed(values, kind):
    X = pd.DataFrame({"x": values})
    model = sw.DecisionTreeClassifier(prune=None).fit(X, list("abc"))
    assert model.model_.schema.columns[0].kind == kind
    assert model.predict(X).tolist() == list("abc")


@pytest.mark.parametrize(
    ("trained", "later"),
    [
        ([1, 2], [1.0, 2.0]),
        ([1, 2], ["1.0", "2"]),
        (["1", "2"], [1, 2]),
        ([True, False], ["TRUE", "0"]),
        (["true", "false"], [True, False]),
        ([2**60, 2**60 + 1],) * 2,
    ],
)
def test_categories_match_by_value(trained, later):
    model = sw.DecisionTreeClassifier(prune=None, categorical_features=["x"]).fit(
        pd.DataFrame({"x": trained}), ["a", "b"]
    )
    assert model.predict(pd.DataFrame({"x": later})).tolist() == ["a", "b"]


@pytest.mark.parametrize(
    "wrap", [sparse.csr_matrix, sparse.coo_array, lambda X: X.astype(str), np.ma.masked_array]
)
def test_other_arrays(wrap):
    X = np.random.default_rng(0).integers(0, 15, (100, 3))
    expected = sw.DecisionTreeRegressor(max_depth=3).fit(X, X @ [1, 2, 3]).predict(X)
    np.testing.assert_array_equal(
        sw.DecisionTreeRegressor(max_depth=3).fit(wrap(X), X @ [1, 2, 3]).predict(wrap(X)), expected
    )


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda X: X.rename(columns={"amount": "amont"}), "lacks 'amount'.*Did you mean 'amont'"),
        (lambda X: X.assign(amount="lots"), "'lots' in column 'amount' is not a number"),
        (lambda X: X.assign(amount=X.day), "'amount' must hold numbers"),
        (lambda X: X.assign(day=45000), "'day' must hold dates"),
        (lambda X: X.astype({"zip": int}), "'zip' holds codes with leading zeros"),
        (lambda X: X.to_numpy()[:, 1:], "X has 4 features"),
    ],
)
def test_a_table_that_does_not_suit_the_model(change, fault):
    X = orders()
    model = sw.DecisionTreeClassifier(max_depth=6).fit(X, X.pop("late"))
    with pytest.raises(ValueError, match=fault):
        model.predict(change(X))


def test_a_column_of_missing_values_may_have_any_type_and_no_rows_give_no_predictions():
    X = orders()
    model = sw.DecisionTreeClassifier(max_depth=6).fit(X, X.pop("late"))
    leaves = [
        model.apply(X[:1].assign(**dict.fromkeys(X, missing)))
        for missing in (None, np.nan, pd.NA, pd.NaT, "")
    ]
    assert len(np.unique(leaves)) == 1
    assert model.predict_proba(X[:0]).shape == (0, 2)
