"""The exports read a cell as the library does, whatever type holds it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import splitwood as sw
from targets import RUNNERS, check

ESTIMATORS = [sw.DecisionTreeRegressor(prune=None), sw.RandomForestRegressor(3)]
EVERY_TARGET = pytest.mark.parametrize("target", RUNNERS)
BUT_ONNX = pytest.mark.parametrize("target", [name for name in RUNNERS if name != "onnx"])


def column(cells):
    return pd.DataFrame({"x": cells})


@BUT_ONNX
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize("pattern", ["%Y-%m", "%Y-%m-%d", "%Y-%m-%dT%H:%M:%S.25", "%Y-%m-%d %H:%M:%S-02:00"])
def test_dates_as_text(target, estimator, pattern):
    text = pd.date_range("2020", periods=40, freq="MS").strftime(pattern).tolist()
    estimator.fit(column([*text[5:30], None]), range(26))
    check(target, estimator, column([*text, None, "", "NA"]))
    check(target, estimator, column(pd.to_datetime(text)))


@BUT_ONNX
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize("zones", [("UTC", None), (None, "Asia/Tokyo")], ids=["lost", "gained"])
def test_a_zone_must_be_as_in_training(target, estimator, zones):
    trained, given = (column(pd.date_range("2020", periods=20, freq="h", tz=zone)) for zone in zones)
    estimator.fit(trained, range(20))
    for X in given, given.astype(str):
        with pytest.raises(Exception, match=r"x.* must .* zone"):
            RUNNERS[target](estimator.model_, X)


@EVERY_TARGET
@pytest.mark.parametrize("estimator", [*ESTIMATORS, sw.CHAIDRegressor()], ids=repr)
def test_infinity(target, estimator):
    X = column(np.repeat([-np.inf, -1, 2, np.inf, np.nan], 40))
    check(target, estimator.fit(X, np.arange(200) // 40), X[::20])


@pytest.mark.parametrize("target", ["sqlite", "python"])
def test_infinity_as_text(target):
    model = sw.DecisionTreeRegressor(prune=None).fit(column([-np.inf, 1, np.inf, np.nan]), range(4))
    check(target, model, column(["-inf", "1", "Infinity", "NA"]))


@EVERY_TARGET
@pytest.mark.parametrize(
    ("trained", "given"),
    [
        (["yes", "no"], [True, False]),
        (["N", "Y", "?"], [False, True]),
        ([True, False], ["yes", "No"]),
        (np.float32([0.1, 0.7]), [0.1, 0.7]),
        ([0.1, 0.7], np.float32([0.1, 0.7])),
    ],
    ids=str,
)
def test_a_category_in_another_type(target, trained, given):
    model = sw.DecisionTreeRegressor(prune=None, categorical_features=["x"])
    model.fit(column(trained), range(len(trained)))
    assert model.predict(column(given)).tolist() == [0, 1]
    check(target, model, column(given))


@pytest.mark.parametrize(("trained", "given"), [(["ja", "nein"], [True]), ([True, False], ["ja"])], ids=str)
def test_python_refuses_what_the_library_does(trained, given):
    model = sw.DecisionTreeRegressor(prune=None).fit(column(trained), [0, 1])
    with pytest.raises(ValueError, match="'x' must"):
        RUNNERS["python"](model.model_, column(given))


@EVERY_TARGET
@pytest.mark.parametrize(
    "estimator",
    [*ESTIMATORS, sw.ID3Regressor(), sw.CHAIDRegressor(), sw.DecisionTreeRegressor(missing="surrogate")],
    ids=repr,
)
@pytest.mark.parametrize(
    "categories", [["a", "b", "c", "d", "new"], [1, 2.5, 3, 4, 99]], ids=["text", "numbers"]
)
@pytest.mark.parametrize("pooled", [0, 3])
def test_a_new_category_is_the_unseen_category(target, estimator, categories, pooled):
    X = column([*categories[:4], None] * 40).assign(z=np.arange(200) % 5 // 2)
    estimator.set_params(categorical_features=["x"]).fit(X, [3, 1, 0, 2, 50] * 40)
    first, other = (model := estimator.model_).schema.columns
    names = tuple("(other)" if code == pooled else category for code, category in enumerate(first.categories))
    first = replace(first, categories=names, unseen_category="(other)")
    model = replace(model, schema=replace(model.schema, columns=(first, other)))
    new = column([*categories, None]).merge(pd.DataFrame({"z": range(3)}), how="cross")
    known = new.assign(x=new.x.where(new.x != categories[4], categories[pooled]))
    assert model.predict(new).tolist() == estimator.predict(known).tolist()
    check(target, model, new)
