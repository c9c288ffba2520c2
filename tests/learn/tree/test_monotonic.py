import numpy as np
import pandas as pd
import pytest
from scipy.optimize import isotonic_regression

import splitwood as sw
from samples import numbers


@pytest.mark.parametrize("prune", ["auto", None])
@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "absolute_error", "poisson"])
def test_predictions_never_go_the_wrong_way(criterion, prune):
    values, y = numbers(600)
    X = pd.DataFrame({"a": values[:, 0], "b": values[:, 1], "c": values[:, 2], "kind": (values[:, 3] > 0)})
    X.loc[::11, "c"] = np.nan
    classify = criterion in ("gini", "entropy")
    kind = sw.DecisionTreeClassifier if classify else sw.DecisionTreeRegressor
    model = kind(criterion=criterion, prune=prune, monotonic_cst={"c": 1, "a": -1}).fit(
        X, y > 0 if classify else y + 10
    )
    predict = (lambda table: model.predict_proba(table)[:, 1]) if classify else model.predict
    rising, falling = (
        np.array([predict(X.assign(**{name: v})) for v in np.linspace(-3, 3, 40)]) for name in "ca"
    )
    assert (np.diff(rising, axis=0) >= 0).all()
    assert (np.diff(falling, axis=0) <= 0).all()
    if prune:
        tree = model.tree_
        assert all(
            np.ptp(tree.value[[node, *tree.children(node)], 0, -1]) > 0
            or tree.child_count[tree.children(node)].any()
            for node in np.flatnonzero(tree.child_count)
        )
    assert rising[-1].mean() > rising[0].mean()


def test_a_constrained_column_can_still_split_on_being_missing():
    X, y = np.array([[1.0], [2], [np.nan], [np.nan]]), [5, 5, 0, 0]
    assert sw.DecisionTreeRegressor(prune=None, monotonic_cst=[1]).fit(X, y).predict(X).tolist() == y


@pytest.mark.parametrize(
    ("constraints", "fault"),
    [
        ({"island": 1}, "no order"),
        ({"yaer": 1}, "Did you mean 'year'"),
        ([1], "has 1 values"),
        ({"year": 2}, "-1, 0 or 1"),
        ({"year": 1}, "two classes"),
    ],
)
def test_impossible_constraints(constraints, fault, penguins):
    with pytest.raises(ValueError, match=fault):
        sw.DecisionTreeClassifier(monotonic_cst=constraints).fit(*penguins)


def cells(rates):
    layout = zip([0, 0, 1, 1], [0, 1, 0, 1], [900, 100, 900, 100], rates, strict=True)
    table = pd.DataFrame(
        [(x, z, row < rows * rate) for x, z, rows, rate in layout for row in range(rows)], columns=list("xzy")
    )
    tree = sw.DecisionTreeClassifier(max_depth=2, monotonic_cst={"x": 1}).fit(table[["x", "z"]], table.y)
    return tree.predict_proba(pd.DataFrame({"x": [0, 0, 1, 1], "z": [0, 1, 0, 1]}))[:, 1]


def test_rates_in_order_are_kept_and_only_those_out_of_order_are_pooled():
    np.testing.assert_allclose(cells([0.1, 0.6, 0.7, 0.9]), [0.1, 0.6, 0.7, 0.9])
    np.testing.assert_allclose(cells([0.1, 0.6, 0.7, 0.4]), [0.1, 0.5, 0.7, 0.5])


@pytest.mark.parametrize("seed", range(5))
def test_on_one_column_the_leaves_are_the_isotonic_regression(seed):
    X, y = numbers(300, seed=seed)
    model = sw.DecisionTreeRegressor(max_depth=5, min_samples_leaf=4, monotonic_cst=[1]).fit(X[:, 2:3], y)
    order = np.argsort(X[:, 2])
    means = model.tree_.observed[model.apply(X[order, 2:3]), 0, 0]
    expected = isotonic_regression(means).x
    assert (
        np.mean((model.predict(X[order, 2:3]) - means) ** 2)
        <= 1.05 * np.mean((expected - means) ** 2) + 1e-12
    )


@pytest.mark.parametrize(
    "make",
    [
        sw.DecisionTreeClassifier,
        sw.RandomForestClassifier,
        sw.GradientBoostingClassifier,
        lambda positive, **own: sw.BaggingClassifier(
            sw.DecisionTreeClassifier(prune=None, **own), positive=positive
        ),
        lambda positive, **own: sw.StackingClassifier(
            [("tree", sw.DecisionTreeClassifier(**own))], positive=positive
        ),
    ],
)
def test_a_sign_is_about_the_named_event(make):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"score": rng.integers(50, 95, 2000)})
    y = np.where(rng.random(2000) < (100 - X.score) / 55, "Bad", "Good")
    model = make(positive="Bad", monotonic_cst={"score": -1}).fit(X, y)
    chances = model.predict_proba(pd.DataFrame({"score": range(50, 95)}))[:, 0]
    assert (np.diff(chances) <= 1e-12).all()
    assert chances[5] > chances[40] + 0.3
