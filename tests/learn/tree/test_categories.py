import numpy as np
import pandas as pd
import pytest

import splitwood as sw


def root_column(model):
    return model.feature_names_in_[model.tree_.feature[0]]


@pytest.mark.parametrize("categories", [40, 600, 3000])
@pytest.mark.parametrize("target", ["two", "rare", "five", "squared_error", "absolute_error", "entropy"])
def test_noise_with_many_categories_loses_to_a_weak_signal(target, categories):
    rng = np.random.default_rng(categories)
    X = pd.DataFrame({"postcode": rng.permutation(3000) % categories, "signal": rng.normal(size=3000)})
    z = X.signal + 3 * rng.normal(size=3000)
    y = {"two": z > 0, "entropy": z > 0, "rare": z > 5, "five": np.digitize(z, [-3, -1, 1, 3])}.get(target, z)
    kind = sw.DecisionTreeRegressor if "error" in target else sw.DecisionTreeClassifier
    model = kind(max_depth=1, categorical_features=["postcode"])
    if "error" in target or target == "entropy":
        model.set_params(criterion=target)
    assert root_column(model.fit(X, y)) == "signal"
    if categories > 100:
        assert root_column(model.set_params(category_penalty=0).fit(X, y)) == "postcode"


@pytest.mark.parametrize(("categories", "classes"), [(9, 4), (13, 3), (300, 2), (300, 7), (2000, 26)])
@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_categories_that_decide_the_class_take_one_leaf_per_class(criterion, categories, classes):
    codes = np.repeat(np.random.default_rng(0).permutation(categories), 8)
    X = pd.DataFrame({"shop": codes.astype(str)})
    model = sw.DecisionTreeClassifier(prune=None, criterion=criterion).fit(X, codes % classes)
    assert (model.get_n_leaves(), model.score(X, codes % classes)) == (classes, 1)


def test_a_column_of_names_is_never_memorised():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"name": [f"n{row}" for row in range(400)], "member": rng.random(400) < 0.5})
    model = sw.DecisionTreeClassifier(prune=None).fit(X, X.member ^ (rng.random(400) < 0.3))
    assert model.feature_importances_.tolist() == [0, 1]


def test_rare_categories_among_hard_rows_are_not_memorised():
    # The rows that have a cabin are a coin toss, and the many without one are all alike.
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"cabin": [f"c{row}" for row in range(100)] + [None] * 900})
    model = sw.DecisionTreeClassifier(max_depth=1).fit(X, np.r_[rng.random(100) < 0.5, np.zeros(900, bool)])
    assert "cabin is missing" in sw.export_text(model)
    assert len(set(model.apply(pd.DataFrame({"cabin": ["c1", "c2", "never seen"]})))) == 1


def test_a_common_category_is_found_in_a_long_tail():
    rng = np.random.default_rng(0)
    job = np.where(rng.random(3000) < 0.05, "pilot", np.arange(3000).astype(str))
    X = pd.DataFrame({"job": job, "noise": rng.normal(size=3000)})
    model = sw.DecisionTreeRegressor(max_depth=1).fit(X, (job == "pilot") + rng.normal(size=3000))
    assert "job = pilot" in sw.export_text(model)


def test_ordered_categories_keep_their_order():
    sizes = pd.Categorical(["small", "medium", "large"] * 10, ["small", "medium", "large"], ordered=True)
    model = sw.DecisionTreeClassifier(prune=None).fit(pd.DataFrame({"size": sizes}), sizes == "medium")
    assert model.get_n_leaves() == 3
    assert "size <= small" in sw.export_text(model)


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("heavier", ["a", "b"])
def test_new_categories_and_new_missing_values_follow_the_heavier_branch(heavier, ordered):
    y = np.array(["a", "a", "b", "b"])
    X = pd.DataFrame({"category": pd.Categorical(y, ordered=ordered)})
    model = sw.DecisionTreeClassifier(prune=None).fit(X, y, 1 + (y == heavier))
    assert model.predict(pd.DataFrame({"category": ["new", None, ""]})).tolist() == [heavier] * 3


@pytest.mark.parametrize("side", [0, 1])
def test_missing_values_learn_their_side(side):
    X, y = np.r_[np.arange(10.0), np.nan][:, None], np.r_[np.arange(10) > 2, side]
    model = sw.DecisionTreeClassifier(prune=None).fit(X, y)
    assert (model.get_n_leaves(), model.predict([[np.nan]])[0]) == (2, side)


@pytest.mark.parametrize("max_bins", [None, 255])
@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_the_penalty_spares_a_category_that_marks_a_rare_class(criterion, max_bins):
    rng = np.random.default_rng(0)
    code = np.where(np.arange(6000) < 24, "void", rng.choice(list("pqrs"), 6000))
    X = pd.DataFrame({"noise": rng.normal(size=6000), "code": code})
    model = sw.DecisionTreeClassifier(criterion=criterion, max_depth=1, max_bins=max_bins)
    assert root_column(model.fit(X, code == "void")) == "code"
