import numpy as np
import pandas as pd
import pytest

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
