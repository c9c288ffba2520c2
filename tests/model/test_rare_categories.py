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
        schema.columns[1].levels[int(key)]
        for node in np.flatnonzero(tree.feature == 1)
        for key in tree.keys_at(node)[0]
    }
    assert schema.columns[0].levels == ()
    assert set(schema.columns[1].levels) == listed | {"Oslo", "Rome"}


def test_a_warm_start_goes_on_with_the_same_pool():
    X, y = staff()
    forest = sw.RandomForestRegressor(3, warm_start=True).fit(X, y).set_params(n_estimators=6).fit(X, y)
    np.testing.assert_array_equal(forest.predict(X), sw.RandomForestRegressor(6).fit(X, y).predict(X))


def test_a_tiny_table_keeps_its_categories():
    X = pd.DataFrame({"colour": ["red", "blue", "green", "grey"]})
    assert sw.ExtraTreesClassifier().fit(X, [0, 1, 0, 1]).predict(X).tolist() == [0, 1, 0, 1]
