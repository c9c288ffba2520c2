"""The compact layout against a naive traversal of each tree."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import naive
import splitwood as sw
from samples import mixed, numbers


def assert_matches_naive_traversal(model, X):
    leaves = np.array([[naive.path(tree, row)[-1] for tree in model.model_.trees] for row in X])
    np.testing.assert_array_equal(model.apply(X), leaves)
    values = [tree.value[ends] for tree, ends in zip(model.model_.trees, leaves.T, strict=True)]
    np.testing.assert_array_equal(model.model_.predict_values(X), sum(values) / len(values))


@pytest.mark.parametrize("depth", [1, 5, None])
@pytest.mark.parametrize("missing", [0, 0.1])
def test_numbers_on_and_beside_the_thresholds(depth, missing, vector_bits):
    X, y = numbers(1500)
    rng = np.random.default_rng(0)
    X[:, :2][rng.random((1500, 2)) < missing] = np.nan
    model = sw.RandomForestRegressor(4, max_depth=depth).fit(X, y)
    tree = model.model_.trees[0]
    cuts = rng.choice(tree.threshold[~tree.is_leaf], (300, 4))
    new = np.r_[cuts, np.nextafter(cuts[:40], np.inf), X[:40], [[np.inf, -np.inf, np.inf, 0]]]
    new[rng.random(new.shape) < missing] = np.nan
    assert_matches_naive_traversal(model, new)
    assert_matches_naive_traversal(model, new.astype(np.float32)[::-3])
    assert_matches_naive_traversal(model, new[:1])


def test_missing_and_unseen_categories(vector_bits):
    X, y = mixed()
    model = sw.RandomForestClassifier(5, categorical_features=[2, 3]).fit(X, y)
    new = mixed(seed=1)[0]
    new[::9, 2] = 77
    assert_matches_naive_traversal(model, new)


@pytest.mark.parametrize("leaves", [2, 8, 9, 65, 130, 256, 257])
@pytest.mark.parametrize("classes", [2, 3])
def test_small_trees_in_full_and_short_tiles(leaves, classes, vector_bits):
    X, y = mixed(2500, classes=classes)
    model = sw.RandomForestClassifier(9, max_leaf_nodes=leaves, categorical_features=[2, 3]).fit(X, y)
    assert model.model_.trees[0].n_leaves == leaves
    new = mixed(530, seed=1)[0]
    new[::9, 2] = 77
    assert_matches_naive_traversal(model, new)
    by_row = [model.predict_proba(new[row : row + 1])[0] for row in range(20)]
    np.testing.assert_array_equal(by_row, model.predict_proba(new[:20]))


@pytest.mark.parametrize("leaves", [2, 9, 33, 63, 64, 65, 97, 128, 129])
@pytest.mark.parametrize("rows", [17, 512 + 33])
def test_one_value_a_leaf_in_tables_of_any_size(leaves, rows, vector_bits):
    X, y = numbers(2500)
    model = sw.RandomForestRegressor(3, max_leaf_nodes=leaves).fit(X, y * 1e3 - 7)
    assert model.model_.trees[0].n_leaves == leaves
    assert_matches_naive_traversal(model, X[:rows])


def test_more_trees_than_one_row_takes_at_once(vector_bits):
    X, y = numbers(60)
    model = sw.RandomForestRegressor(530, max_depth=2).fit(X, y)
    assert_matches_naive_traversal(model, X[:3])
    assert_matches_naive_traversal(model, X[:27])


@pytest.mark.parametrize("depth", [7, None])
def test_sets_of_many_categories(depth, vector_bits):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 1500, (30_000, 2))
    y = rng.normal(size=1500)[X].sum(axis=1)
    model = sw.RandomForestRegressor(2, max_depth=depth, categorical_features=[0, 1]).fit(X, y)
    X = np.where(rng.random(X.shape) < 0.1, rng.choice([np.nan, 9999], X.shape), X)
    np.testing.assert_array_equal(model.apply(X[:99]).T, [tree.apply(X[:99]) for tree in model.estimators_])


@pytest.mark.parametrize("values", [[0, 5e-324, 1e-320], [-1.7e308, 0, 1.7e308], 3.0 ** np.arange(-99, 99)])
def test_thresholds_of_any_spread(values, vector_bits):
    X = np.r_[values, -np.inf, np.inf, np.nan][:, None]
    model = sw.RandomForestRegressor(2, max_bins=None, bootstrap=False, min_samples_leaf=1)
    assert_matches_naive_traversal(model.fit(X, np.arange(len(X))), np.tile(X, (3, 1)))


@pytest.mark.parametrize("spread", [1, 7])
def test_ordered_categories(spread):
    X, y = mixed(missing=0.05)
    X[:, 2] = X[:, 2] * spread + np.arange(300) % spread
    table = pd.DataFrame({"x": X[:, 0], "size": pd.Categorical(X[:, 2], ordered=True)})
    model = sw.ExtraTreesClassifier(5).fit(table, y)
    new = table.assign(size=np.where(np.arange(300) % 5, X[:, 2], 99))
    np.testing.assert_array_equal(model.apply(new).T, [tree.apply(new) for tree in model.estimators_])


def test_more_thresholds_than_a_code_can_rank(vector_bits):
    X = np.random.default_rng(0).random((70_000, 1))
    model = sw.RandomForestRegressor(2, max_bins=None, bootstrap=False).fit(X, X[:, 0])
    np.testing.assert_array_equal(model.predict(X), X[:, 0])
    np.testing.assert_array_equal(
        model.apply([[np.nan]] * 70)[:, 0], model.estimators_[0].apply([[np.nan]] * 70)
    )


def test_more_categories_than_a_code_can_hold():
    codes = np.r_[np.arange(66_000), np.arange(9000) % 3]
    model = sw.RandomForestRegressor(2, max_depth=2, categorical_features=[0]).fit(codes[:, None], codes == 1)
    np.testing.assert_allclose(model.predict([[0], [1], [2]]), [0, 1, 0], atol=1e-9)


def test_trees_that_are_one_leaf(vector_bits):
    model = sw.RandomForestClassifier(3).fit(np.zeros((9, 2)), ["a"] * 9)
    assert model.predict(np.ones((300, 2))).tolist() == ["a"] * 300


def test_any_layout_any_threads_and_many_callers_agree():
    X, y = numbers(9000)
    X[X < 0.3] = 0
    model = sw.RandomForestRegressor(6).fit(X, y).model_
    tables = [X, np.asfortranarray(X), X.astype(float), sparse.csr_array(X), pd.DataFrame(X), X.tolist()] * 2
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda table: model.predict(table, n_jobs=3), tables))
    np.testing.assert_array_equal(results, [model.predict(X, n_jobs=1)] * len(tables))
