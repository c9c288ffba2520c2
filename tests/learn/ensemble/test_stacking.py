from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold, KFold, LeaveOneGroupOut, TimeSeriesSplit, cross_val_predict

import splitwood as sw
from samples import numbers, orders


def members():
    return [("deep", sw.DecisionTreeRegressor(prune=None)), ("small", sw.DecisionTreeRegressor(max_depth=3))]


def test_the_weights_are_the_best_for_the_held_out_predictions():
    X, y = numbers()
    predictions = np.array([cross_val_predict(member, X, y, cv=KFold(4)) for _, member in members()])
    best = minimize(lambda w: ((w * predictions[0] + (1 - w) * predictions[1] - y) ** 2).mean(), 0.5).x[0]
    model = sw.StackingRegressor(members(), cv=KFold(4)).fit(X, y)
    np.testing.assert_allclose(model.weights_, [best, 1 - best], atol=1e-4)
    np.testing.assert_allclose(
        model.predict(X), model.weights_ @ [one.predict(X) for one in model.estimators_]
    )


def test_grouped_folds_find_out_a_member_that_memorises():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(200), 5)
    X, y = rng.normal(size=(200, 3))[groups] + rng.normal(0, 1e-3, (1000, 3)), rng.normal(size=200)[groups]
    assert sw.StackingRegressor(members()).fit(X, y).weights_[0] > 0.9
    assert sw.StackingRegressor(members(), cv=GroupKFold(4)).fit(X, y, groups=groups).weights_[0] < 0.5


def test_time_ordered_folds_need_not_cover_every_row():
    model = sw.StackingRegressor(members(), cv=TimeSeriesSplit(3)).fit(*numbers())
    assert model.score(*numbers(seed=1)) > 0.4


def test_a_stack_saves_and_loads_as_one_model(tmp_path):
    X = orders(400)
    y = X.pop("late")
    model = sw.StackingClassifier().fit(X[:200], y[:200])
    sw.save(model, tmp_path / "m")
    new = X[200:].assign(city=X.city.replace("Zürich", "Bern"))
    assert sw.load(tmp_path / "m").predict_proba(new).tolist() == model.predict_proba(new).tolist()
    assert model.score(X[200:], y[200:]) > 0.85
    stack = model.model_.structure
    sw.save(replace(model.model_, structure=replace(stack, weights=2 * stack.weights)), tmp_path / "m")
    with pytest.raises(ValueError, match="add up to 1"):
        sw.load(tmp_path / "m")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([], "list of"),
        ([sw.DecisionTreeRegressor()], "list of"),
        ([("a", Ridge())], "Splitwood regressor"),
        ([("a", sw.DecisionTreeClassifier())], "Splitwood regressor"),
    ],
)
def test_wrong_members(given, message):
    with pytest.raises(ValueError, match=message):
        sw.StackingRegressor(given).fit(*numbers(30))


def test_a_default_member_can_be_set_and_two_groups_suffice():
    X, y = numbers(200)
    stack = sw.StackingRegressor(cv=LeaveOneGroupOut()).set_params(forest__n_estimators=3)
    assert len(stack.fit(X, y, groups=np.arange(200) % 2).named_estimators_.forest.estimators_) == 3


@pytest.mark.parametrize("kind", [sw.RandomForestRegressor, sw.GradientBoostingRegressor])
def test_a_fitted_member_with_warm_start_begins_afresh(kind):
    X, y = numbers()
    fresh, used = kind(n_estimators=5, warm_start=True), kind(n_estimators=5, warm_start=True).fit(X, -y)
    expected, found = (sw.StackingRegressor([("only", one)]).fit(X, y).predict(X) for one in (fresh, used))
    np.testing.assert_array_equal(found, expected)


def test_a_member_can_go_on_growing_with_the_stack_s_missing_values():
    X, y = numbers()
    forest = sw.RandomForestRegressor(3, warm_start=True)
    (member,) = sw.StackingRegressor([("forest", forest)], missing_values=[0]).fit(X, y).estimators_
    assert member.missing_values == [0]
    assert len(member.set_params(n_estimators=5).fit(X, y).estimators_) == 5
