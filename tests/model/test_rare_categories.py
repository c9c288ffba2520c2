"""No file or export lists a category that one or two rows had, unless a single tree tests it."""

import numpy as np
import pandas as pd
import pytest
from worlds import REGRESSORS

import splitwood as sw
from spread import file_of

ENSEMBLES = [kind for kind in REGRESSORS if hasattr(kind, "estimators_") or kind is sw.StackingRegressor]


def staff(rows=400):
    rng = np.random.default_rng(7)
    town = np.where(
        np.arange(rows) < 40,
        [f"person-{row // 2}" for row in range(rows)],
        rng.choice(["Oslo", "Rome"], rows),
    )
    X = pd.DataFrame(
        {"name": [f"person-{row}" for row in range(rows)], "town": town, "years": rng.normal(size=rows)}
    )
    return X, X.years + 3 * (town == "Rome") + rng.normal(size=rows)


@pytest.mark.parametrize("times", [1, 3])
@pytest.mark.parametrize("kind", ENSEMBLES)
def test_an_ensemble_holds_no_name_even_from_a_copied_row(kind, times):
    X, y = staff()
    model = kind().fit(pd.concat([X] * times), np.tile(y, times))
    assert b"person-" not in file_of(model)
    assert b"Rome" in file_of(model)
    np.testing.assert_array_equal(
        model.predict(X[:40]), model.predict(X[:40].assign(town="Lima", name="new"))
    )


def test_a_tree_holds_only_the_names_that_it_lists():
    X, y = staff()
    model = sw.DecisionTreeRegressor(max_depth=3).fit(X, y)
    tree, schema = model.tree_, model.model_.schema
    listed = {
        schema.columns[1].categories[int(key)]
        for node in np.flatnonzero(tree.feature == 1)
        for key in tree.keys_at(node)[0]
    }
    assert schema.columns[0].categories == ()
    assert set(schema.columns[1].categories) == listed | {"Oslo", "Rome"}


def test_a_warm_start_goes_on_with_the_same_pool():
    X, y = staff()
    forest = sw.RandomForestRegressor(3, warm_start=True).fit(X, y).set_params(n_estimators=6).fit(X, y)
    np.testing.assert_array_equal(forest.predict(X), sw.RandomForestRegressor(6).fit(X, y).predict(X))


def test_a_tiny_table_keeps_its_categories():
    X = pd.DataFrame({"colour": ["red", "blue", "green", "grey"]})
    assert sw.ExtraTreesClassifier().fit(X, [0, 1, 0, 1]).predict(X).tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize("kind", ENSEMBLES)
def test_pooling_can_be_turned_off(kind):
    X = pd.DataFrame({"airport": np.repeat([f"A{number}" for number in range(20)], 2)})
    y = np.repeat(np.arange(20.0) % 2, 2)
    assert kind().fit(X, y).score(X, y) < 0.05
    assert b"(other)" not in file_of(kind(min_category_rows=1).fit(X, y))


@pytest.mark.parametrize("kind", [sw.RandomForestRegressor, sw.GradientBoostingRegressor])
def test_a_warm_start_learns_new_categories_beside_the_pool(kind):
    X, y = staff()
    model = kind(n_estimators=2, warm_start=True).fit(X, y)
    X["town"] = np.tile(["Lima", "Kyiv"], 200)
    model.set_params(n_estimators=60).fit(X, 100.0 * (X.town == "Lima"))
    assert model.predict(X[:2]) == pytest.approx([100, 0], abs=10)


def test_a_constraint_on_a_forgotten_column_is_no_fault():
    size = pd.Categorical(["S"] * 150 + ["M"] * 149 + ["L"], list("SML"), ordered=True)
    X = pd.DataFrame({"size": size, "x": np.random.default_rng(0).normal(size=300)})
    model = sw.DecisionTreeRegressor(monotonic_cst={"size": 1}).fit(X, y := 5.0 * (X.x > 0))
    assert sw.split_table(model, X, y)[0].feature == "x"
