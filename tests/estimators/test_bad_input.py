import numpy as np
import pandas as pd
import polars as pl
import pytest

import splitwood as sw

X, Y = pd.DataFrame({"age": [1.0, 2, 3, 4], "town": list("abab")}), [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("criterion", "squared_error"),
        ("max_depth", 0),
        ("max_depth", 2.5),
        ("max_depth", True),
        ("min_samples_split", 1),
        ("min_samples_leaf", 1.5),
        ("max_leaf_nodes", 1),
        ("ccp_alpha", np.nan),
        ("category_penalty", -1),
        ("prune", "yes"),
        ("cv", 1),
        ("cv", []),
        ("cv", [([0, 1], [9])]),
        ("n_jobs", 0),
        ("random_state", -1),
        ("class_weight", {0: -1}),
        ("class_weight", {"0": 2}),
        ("class_weight", {0: 0, 1: 0}),
        ("categorical_features", ["agee"]),
        ("categorical_features", [2]),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        sw.DecisionTreeClassifier(**{name: value}).fit(X, Y)


def test_huge_limits_are_no_limits():
    huge = dict.fromkeys(["max_depth", "max_leaf_nodes", "max_features", "n_jobs"], 10**30)
    assert sw.DecisionTreeClassifier(**huge).fit(X, Y).get_n_leaves() == 2
    assert sw.DecisionTreeClassifier(min_samples_leaf=10**30).fit(X, Y).get_n_leaves() == 1


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        ((X[:0], []), "no rows"),
        ((X.set_axis(["a", "a"], axis=1), Y), "More than one column is named 'a'"),
        ((X.assign(age=[[1]] * 4), Y), "'age' holds lists"),
        ((pl.LazyFrame({"a": Y}), Y), "Collect"),
        ((X.age, Y), "Reshape"),
        ((X, Y[:3]), "each of X's 4 rows"),
        ((X, ["a", None, "b", np.nan]), "missing .* in 2 rows"),
        ((X, pd.array([1, None, 0, 1])), "missing .* in 1 row"),
        ((X, ["a", 1, "b", 2]), "all text"),
        ((X, [0.5, 1, 2, 3]), "regressor"),
        ((np.zeros((3000, 1)), np.arange(3000)), "limit of 2,000 classes"),
        ((X, Y, [1, 1, 1, -1]), "negative"),
        ((X, Y, [1, 1, 1, np.nan]), "missing or infinite"),
        ((np.eye(30), np.arange(30) % 2, None, [1] * 30), "at least two groups"),
    ],
)
def test_bad_data_is_explained(arguments, fault):
    with pytest.raises((ValueError, TypeError), match=fault):
        sw.DecisionTreeClassifier().fit(*arguments)


@pytest.mark.parametrize(
    ("y", "fault"),
    [
        (list("abcd"), "classifier"),
        ([1, 2, 3, np.inf], "infinity"),
        ([1e200, 0, 0, 0], "Rescale"),
        ([-1, 0, 1, 2], "negative"),
    ],
)
def test_bad_regression_targets(y, fault):
    with pytest.raises(ValueError, match=fault):
        sw.DecisionTreeRegressor(criterion="poisson").fit(X, y)


def test_a_number_that_is_both_a_name_and_a_position():
    with pytest.raises(ValueError, match="both a position"):
        sw.DecisionTreeClassifier(categorical_features=[1]).fit(X.set_axis([1, 2], axis=1), Y)
