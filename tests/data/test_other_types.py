"""A value that comes as another type than in training, or under a mask, is read rightly or refused."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import splitwood as sw
from spread import partition_at

X = np.arange(4.0)[:, None]
LISTED_NULL = pa.DictionaryArray.from_arrays([0, 1, 2, 1], ["1", "2", None])
MISSING = {
    "masked": np.ma.masked_equal([1, 2, 255, 2], 255),
    "masked floats": np.ma.masked_equal([1.0, 2, 9, 2], 9),
    "masked text": np.ma.masked_equal(["1", "2", "9", "2"], "9"),
    "masked, as a list": list(np.ma.masked_equal([1, 2, 9, 2], 9)),
    "null index": pa.chunked_array([pa.array([1, 2, None, 2]).dictionary_encode()]),
    "null in a dictionary": pa.chunked_array([LISTED_NULL[:2], LISTED_NULL[2:]]),
    "polars": pl.Series(["1", "2", None, "2"], dtype=pl.Categorical),
    "NA": pd.Series([1, 2, None, 2], dtype="Int64"),
    "NA among booleans": pd.Series([True, False, None, False], dtype="boolean"),
    "categorical": pd.Categorical([1, 2, None, 2]),
    "NaT": [1, 2, pd.NaT, 2],
    "None": [1, 2, None, 2],
    "empty": ["1", "2", "", "2"],
    "blank": np.array(["1", "2", " \t", "2"]),
}


@pytest.mark.parametrize("values", MISSING.values(), ids=MISSING)
@pytest.mark.parametrize("kind", [sw.DecisionTreeClassifier, sw.GradientBoostingRegressor])
def test_a_missing_target_or_weight_is_refused(kind, values):
    fitted = kind().fit(X, [1, 2, 1, 2])
    for use in kind().fit, fitted.score:
        with pytest.raises(ValueError, match=r"is missing .* in 1 row"):
            use(X, values)
        with pytest.raises(ValueError, match="sample_weight is missing"):
            use(X, [1, 2, 1, 2], values)


def test_a_missing_target_in_a_table_or_a_partition():
    with pytest.raises(ValueError, match="'b' is missing"):
        sw.DecisionTreeClassifier().fit(X, pa.table({"a": list("abab"), "b": LISTED_NULL}))
    partitioned = partition_at(pd.DataFrame({"x": X[:, 0], "y": ["a", "b", "a", ""]}), [2])
    with pytest.raises(ValueError, match="'y' is missing"):
        sw.DecisionTreeClassifier(max_bins=9).fit(partitioned[["x"]], partitioned.y)


@pytest.mark.parametrize(
    "table",
    [
        np.ma.masked_equal([[1], [2], [9], [2]], 9),
        np.ma.masked_equal([[1.0], [2], [9], [2]], 9),
        list(np.ma.masked_equal([[1], [2], [9], [2]], 9)),
        [["a"], ["b"], [np.ma.masked], ["b"]],
        pa.table({"x": MISSING["null in a dictionary"]}),
    ],
)
def test_a_masked_cell_is_missing(table):
    model = sw.DecisionTreeClassifier(prune=None).fit(table, list("abcb"))
    assert model.predict(table).tolist() == list("abcb")
    assert model.predict([[None]]).tolist() == ["c"]


def fitted_on(cells, **parameters):
    """The first of the cells is rare and predicts "first"; a new category would predict "other"."""
    rows = np.repeat(range(len(cells)), [10] + [20] * (len(cells) - 1))
    return sw.DecisionTreeClassifier(categorical_features=["x"], **parameters).fit(
        pd.DataFrame({"x": cells}).iloc[rows], np.where(rows == 0, "first", "other")
    )


SAME = [
    (["yes", "no"], [True, False]),
    (["N", "Y", "unknown"], [False, True]),
    (["TRUE", "FALSE"], [True, False]),
    ([1, 0], [True, False]),
    ([True, False], ["Yes", "no"]),
    ([True, False], [1.0, 0.0]),
    (np.float32([0.1, 0.7]), [0.1, 0.7]),
    ([0.1, 0.7], np.float32([0.1, 0.7])),
    ([1 / 3, 0.7], np.float32([1 / 3, 0.7])),
]


@pytest.mark.parametrize(("trained", "given"), SAME, ids=str)
def test_the_same_category_in_another_type(trained, given, cli):
    sw.save(model := fitted_on(trained), "m")
    table = pd.DataFrame({"x": given})
    assert model.predict(table).tolist() == ["first", "other"]
    table.to_parquet("t.parquet")
    assert cli("predict", "m", "t.parquet").table.prediction.tolist() == ["first", "other"]


@pytest.mark.parametrize(
    ("trained", "given", "cause"),
    [
        (["ja", "nein"], [True], "booleans"),
        ([True, False], ["ja"], "booleans"),
        (np.float32([1 / 3, 0.7]), [1 / 3], "float32"),
        ([16_777_217, 16_777_216], np.float32([16_777_217]), "float32"),
    ],
    ids=str,
)
def test_a_type_that_does_not_tell_the_category(trained, given, cause):
    with pytest.raises(ValueError, match=f"'x'.*{cause}"):
        fitted_on(trained).predict(pd.DataFrame({"x": given}))


def test_another_letter_is_a_new_category():
    assert fitted_on(["Y", "N"]).predict(pd.DataFrame({"x": ["T"]})).tolist() == ["other"]
