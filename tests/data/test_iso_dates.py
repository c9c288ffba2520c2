"""Text that is wholly ISO dates is a date, and times with a zone don't mix with times without."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import splitwood as sw
from spread import file_of, partition_at

DAYS = pd.date_range("2022-01-01", periods=60)
TEXT = DAYS.strftime("%Y-%m-%d").tolist()
Y = np.where(np.arange(60) >= 40, 100.0, 0.0)
HOLDERS = {
    "pandas": lambda cells: pd.DataFrame({"day": cells}),
    "objects": lambda cells: pd.DataFrame({"day": cells}, dtype=object),
    "categorical": lambda cells: pd.DataFrame({"day": cells}, dtype="category"),
    "polars": lambda cells: pl.DataFrame({"day": cells}),
    "polars categorical": lambda cells: pl.DataFrame({"day": cells}, {"day": pl.Categorical}),
    "arrow dictionary": lambda cells: pa.table({"day": pa.array(cells).dictionary_encode()}),
    "numpy": lambda cells: np.array([cell or "" for cell in cells])[:, None],
    "lists": lambda cells: [[cell] for cell in cells],
}


def tree(**parameters):
    return sw.DecisionTreeRegressor(max_depth=2, **parameters)


def kind_of(estimator):
    return estimator.model_.schema.columns[0].kind


@pytest.mark.parametrize("hold", HOLDERS.values(), ids=HOLDERS)
def test_a_later_day_is_later(hold):
    model = tree().fit(hold([None, "", "NA", *TEXT[3:]]), Y)
    assert model.predict(hold(["2024-01-05", "2021-01-01", None])).tolist() == [100, 0, 0]


@pytest.mark.parametrize(
    "pattern",
    ["%Y-%m", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S.%f123", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M+02:00"],
)
def test_text_gives_the_model_that_dates_do(pattern):
    text = pd.Series(pd.date_range("2020", periods=60, freq="MS").strftime(pattern))
    models = [tree().fit(cells.to_frame("day"), Y) for cells in (text, pd.to_datetime(text))]
    assert file_of(models[0]) == file_of(models[1])


@pytest.mark.parametrize("other", ["soon", "2022-02-30", "31/01/2022", "2022-01-01b"])
@pytest.mark.parametrize("row", [0, 59])
def test_one_other_cell_leaves_categories(other, row):
    X = pd.DataFrame({"day": TEXT})
    X.loc[row] = other
    assert kind_of(tree().fit(X, Y)) == "category"


def test_declared_categories_stay_and_predict_as_such():
    X = pd.DataFrame({"day": TEXT})
    model = tree(categorical_features=["day"]).fit(X[30:].loc[np.repeat(range(30, 60), 9)], Y[30:].repeat(9))
    assert kind_of(model) == "category"
    assert model.predict(pd.DataFrame({"day": [TEXT[30], TEXT[59]]})).tolist() == [0, 100]
    assert kind_of(tree().fit(X.astype(pd.CategoricalDtype(TEXT, ordered=True)), Y)) == "ordered"


@pytest.mark.parametrize(("last", "kind"), [(TEXT[-1], "date"), ("soon", "category")])
def test_partitions_decide_as_the_whole_does(last, kind):
    table = pd.DataFrame({"day": ["NA"] * 5 + [None] * 5 + TEXT[10:-1] + [last], "y": Y})
    whole, partitioned = (
        tree(max_bins=255).fit(one[["day"]], one.y) for one in (table, partition_at(table, [5, 10, 30, 59]))
    )
    assert kind_of(partitioned) == kind
    assert file_of(partitioned) == file_of(whole)
    assert (
        partitioned.predict(partition_at(table, [5, 10])[["day"]]).compute().tolist()
        == whole.predict(table).tolist()
    )


def test_a_dictionary_in_a_file(cli):
    pd.DataFrame({"day": pd.Categorical(TEXT), "y": Y + np.arange(60) / 100}).to_parquet("t.parquet")
    pd.DataFrame({"day": pd.Categorical(["2024-01-05"])}).to_parquet("new.parquet")
    cli("fit", "t.parquet", "--target", "y", "-o", "m")
    assert cli("predict", "m", "new.parquet").table.prediction[0] == pytest.approx(100, abs=1)
    cli("fit", "t.parquet", "--target", "y", "--categorical", "day", "-o", "m")
    assert sw.load("m").schema.columns[0].kind == "category"


def test_a_fold_keeps_the_kind_of_the_whole_column(cli):
    table = pd.DataFrame({"day": pd.Categorical([*TEXT[:6] * 10, "soon"]), "y": np.arange(61) % 6 + 0.5})
    table.to_parquet("t.parquet")
    cli("fit", "t.parquet", "--target", "y", "-o", "m")
    assert sw.load("m").schema.columns[0].kind == "category"
    assert kind_of(sw.StackingRegressor().fit(table[["day"]], table.y)) != "date"


def test_time_split():
    by_text, by_date = (sw.TimeSplit(times[::-1], 3).split(Y) for times in (TEXT, DAYS))
    assert [test.tolist() for _, test in by_text] == [test.tolist() for _, test in by_date]
    with pytest.raises(ValueError, match="date or a number"):
        sw.TimeSplit(["May", "June"])


ZONED = pd.DataFrame({"at": DAYS.tz_localize("America/Los_Angeles")})
LOCAL = pd.DataFrame({"at": DAYS})


@pytest.mark.parametrize(("trained", "given"), [(ZONED, LOCAL), (LOCAL, ZONED)], ids=["lost", "gained"])
def test_a_zone_must_be_as_in_training(trained, given, cli):
    sw.save(model := tree().fit(trained, Y), "m")
    for X in given, given.astype(str), pl.from_pandas(given):
        with pytest.raises(ValueError, match=r"'at'.*zone"):
            model.predict(X)
    given.to_csv("t.csv", index=False), given.to_parquet("t.parquet")
    for name in "t.csv", "t.parquet":
        assert "zone" in cli("predict", "m", name, ok=False).err
    assert len(model.predict(given.shift(60))) == 60  # missing values have no zone to differ in


def test_any_zone_will_do(cli):
    ZONED.assign(y=np.where(Y, "b", "a")).to_csv("t.csv", index=False)
    cli("fit", "t.csv", "--target", "y", "-o", "m")
    elsewhere = ZONED.assign(at=ZONED["at"].dt.tz_convert("Asia/Tokyo"))
    assert ((sw.load("m").predict(elsewhere) == "b") == (Y > 0)).all()


def test_some_times_with_a_zone_and_some_without():
    table = pd.concat([ZONED[:30].astype(str), LOCAL[30:].astype(str)]).assign(y=Y)
    for one in table, partition_at(table, [30]):
        with pytest.raises(ValueError, match=r"'at'.*zone"):
            tree(max_bins=255).fit(one[["at"]], one.y)
