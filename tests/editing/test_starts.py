"""Starting from a fitted tree."""

import numpy as np
import pandas as pd
import pytest

import splitwood as sw
from samples import ESTIMATORS, numbers
from splitwood.methods import method_names
from splitwood.notices import NoticeWarning


@pytest.mark.parametrize(
    "estimator",
    [
        *(ESTIMATORS[method]["classification"]() for method in method_names("tree") if method != "c45"),
        sw.DecisionTreeClassifier(missing="surrogate", class_weight="balanced", threshold=0.7),
    ],
    ids=repr,
)
def test_a_copy_predicts_alike_and_an_edit_leaves_the_rest_alone(table, estimator):
    X, y = table
    start = estimator.fit(X, y)
    editor = sw.TreeEditor(X, y, start)
    assert not editor.model.is_edited
    assert (editor.model.predict(X) == start.predict(X)).all()
    np.testing.assert_allclose(editor.model.predict_proba(X), start.predict_proba(X), atol=1e-12)
    outside = X[start.decision_path(X)[:, 1].toarray().ravel() == 0]
    np.testing.assert_allclose(editor.grow(1).model.predict_proba(outside), start.predict_proba(outside))


def test_c45_s_missing_values_take_one_branch(table):
    X, y = table
    start = sw.C45Classifier().fit(X, y)
    with pytest.warns(NoticeWarning, match="heaviest branch"):
        model = sw.TreeEditor(X, y, start).model
    assert (model.apply(X) == start.apply(X)).all()
    assert model.tree_.n_node_samples[model.tree_.is_leaf].sum() == len(X)


def test_smoothing_survives_a_move():
    X, y = numbers(2000)
    start = sw.DecisionTreeRegressor(size="readable").fit(X, y)
    threshold = start.tree_.threshold[0]
    editor = sw.TreeEditor(X, y, start).move(0, threshold + 0.05).move(0, threshold)
    assert not np.allclose(start.tree_.value, start.tree_.observed)
    np.testing.assert_allclose(editor.model.predict(X), start.predict(X), atol=1e-7)


def test_branches_that_the_table_doesn_t_reach_are_removed(table):
    X, y = table
    start = sw.TreeEditor(X, y).split(0, "amount", at=[500, 1000, 2000]).split(4, "zip").model
    rows = ~X.amount.between(500, 1000) & ((X.amount <= 2000) | (X.zip == "02134"))
    with pytest.warns(NoticeWarning, match="lost 2 leaves"):
        model = sw.TreeEditor(X[rows], y[rows], start).model
    assert [rule.conditions for rule in sw.rules(model)] == [
        ("amount <= 500",),
        ("500 < amount <= 2000",),
        ("amount > 2000",),
    ]


def test_a_monotonic_constraint_still_holds():
    X, y = numbers(2000)
    editor = sw.TreeEditor(X, y, sw.DecisionTreeRegressor(max_depth=2, monotonic_cst={0: -1}).fit(X, y))
    editor.split(0, 1, at=0).split(2, 0, at=0).grow(1)
    higher = X + np.float32([0.5, 0, 0, 0])
    assert (editor.model.predict(higher) <= editor.model.predict(X) + 1e-12).all()
    with pytest.raises(ValueError, match="two-way"):
        editor.split(0, 0, at=[0, 1])
    assert (
        sw.TreeEditor(X, y, editor.model, monotonic_cst=None).split(0, 0, at=[0, 1]).model.get_n_leaves() == 3
    )


def test_only_the_start_s_columns_can_be_used(table):
    X, y = table
    start = sw.DecisionTreeClassifier(max_depth=1).fit(X.drop(columns="zip"), y)
    unused = "change" if start.tree_.feature[0] != 3 else "amount"
    editor = sw.TreeEditor(X.drop(columns=unused), y, start)
    assert {one.feature for one in editor.candidates(0)}.isdisjoint({"zip", unused})
    for name in "zip", unused:
        with pytest.raises(ValueError, match="both the table and the starting tree"):
            editor.split(0, name)


def test_several_targets():
    X, y = numbers()
    Y = np.c_[y, X[:, 3]]
    editor = sw.TreeEditor(X, Y, sw.DecisionTreeRegressor(max_depth=2).fit(X, Y)).split(1, 3).grow(2)
    leaves = editor.model.apply(X)
    np.testing.assert_allclose(
        editor.model.tree_.observed[leaves, :, 0],
        pd.DataFrame(Y).groupby(leaves).transform("mean"),
        atol=1e-9,
    )


def test_what_can_t_be_started_from(table):
    X, y = table
    with pytest.raises(ValueError, match="for a single tree"):
        sw.TreeEditor(X, y, sw.RandomForestClassifier(2).fit(X, y))
    with pytest.raises(ValueError, match="'late', which the starting tree doesn't"):
        sw.TreeEditor(X, y.mask(X.amount > 3000, "late"), sw.DecisionTreeClassifier().fit(X, y))
