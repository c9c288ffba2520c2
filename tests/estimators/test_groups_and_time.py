import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GroupKFold, TimeSeriesSplit, cross_val_score

import splitwood as sw
from samples import numbers, panel
from splitwood.data.folds import shuffled_folds


def drifting(table):
    """Make a customer's rows differ a little, or they would be copies, which need no groups."""
    return table[["age", "income", "tenure"]] + np.random.default_rng(0).normal(0, 1e-4, (len(table), 3))


def test_groups_keep_a_tree_from_memorising_customers():
    table = panel()
    X, y, groups = drifting(table), table.churn, table.customer_id
    assert sw.DecisionTreeClassifier().fit(X, y).get_n_leaves() > 100
    assert sw.DecisionTreeClassifier().fit(X, y, groups=groups).get_n_leaves() <= 3
    assert sw.DecisionTreeClassifier(cv=GroupKFold()).fit(X, y, groups=groups).get_n_leaves() <= 3


@pytest.mark.parametrize("weighted", [False, True])
def test_a_forest_leaves_whole_groups_out_of_bag(weighted):
    table = panel()
    weights = np.random.default_rng(0).uniform(0.1, 2, len(table)) if weighted else None
    forest = sw.RandomForestClassifier(40, oob_score=True)
    X = drifting(table)
    assert forest.fit(X, table.churn, weights).oob_score_ > 0.95
    assert forest.fit(X, table.churn, weights, table.customer_id).oob_score_ == pytest.approx(0.5, abs=0.05)


def test_grouped_folds_share_out_a_rare_class():
    groups = np.repeat(np.arange(200), 3)
    labels = (np.arange(600) % 60 == 0).astype(np.intp)
    for train, test in shuffled_folds(600, 5, 0, labels, groups):
        assert labels[test].sum() == 2
        assert not set(groups[train]) & set(groups[test])


@pytest.mark.parametrize("grouped", [False, True])
def test_folds_in_time_never_look_ahead(grouped):
    table = panel(100).sample(frac=1, random_state=0)
    groups = table.customer_id if grouped else None
    folds = list(sw.TimeSplit(table.month).split(table, groups=groups))
    assert len(folds) == 5
    for train, test in folds:
        before, after = table.iloc[train], table.iloc[test]
        assert before.month.max() < after.month.min()
        assert set(before.customer_id).isdisjoint(after.customer_id) == grouped


def test_time_split_serves_scikit_learn_too():
    X, y = numbers()
    assert len(cross_val_score(sw.DecisionTreeRegressor(), X, y, cv=sw.TimeSplit(X[:, 3], 3))) == 3


def test_a_stack_hands_its_order_in_time_to_its_members():
    X, y = numbers()
    members = [
        ("tree", sw.DecisionTreeRegressor()),
        ("boosting", sw.GradientBoostingRegressor(n_estimators=9)),
    ]
    for cv in TimeSeriesSplit(3), sw.TimeSplit(np.arange(500) // 250):
        stack = sw.StackingRegressor(members, cv=cv).fit(X, y)
        assert all(isinstance(member.cv, sw.TimeSplit) for member in stack.estimators_)


@pytest.mark.parametrize(
    ("times", "message"),
    [(["a", "b"], "date or a number"), ([1, np.nan], "missing in 1 row"), (pd.Series([1, 2]), "has 2 times")],
)
def test_times_that_cannot_order_the_rows(times, message):
    with pytest.raises(ValueError, match=message):
        sw.DecisionTreeRegressor(cv=sw.TimeSplit(times)).fit(*numbers())


def test_chaid_counts_a_customer_once():
    table = panel(300)
    X = table[["age", "income", "tenure"]]
    assert sw.CHAIDClassifier().fit(X, table.churn).get_n_leaves() > 10
    assert sw.CHAIDClassifier().fit(X, table.churn, groups=table.customer_id).get_n_leaves() <= 3
