from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import splitwood as sw
from samples import mixed, numbers, orders
from splitwood import _core
from splitwood.data.bins import find_bins
from splitwood.data.communicator import SINGLE_PROCESS
from splitwood.model.splits import Splits


def assert_same_tree(ours, theirs):
    for field in fields(Splits):
        np.testing.assert_array_equal(getattr(ours, field.name), getattr(theirs, field.name), field.name)
    for name in "n_node_samples", "weighted_n_node_samples", "impurity", "value":
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-9, atol=1e-12)


def tree_for(criterion, **options):
    kind = sw.DecisionTreeClassifier if criterion in ("gini", "entropy") else sw.DecisionTreeRegressor
    return kind(criterion=criterion, **{"prune": None} | options)


def edges(values, most):
    values = np.asarray(values)
    bins = find_bins(values, None, _core.Kind.number, most, SINGLE_PROCESS)
    return _core.BinnedColumn(values, values, len(values), _core.Kind.number, bins, 0).lossy_edges


LIMITS = [
    {},
    {"max_depth": 3},
    {"max_leaf_nodes": 9},
    {"min_samples_leaf": 7},
    {"min_samples_split": 30},
    {"min_weight_fraction_leaf": 0.04},
    {"min_impurity_decrease": 0.004},
    {"ccp_alpha": 0.004},
    {"prune": "auto"},
]


@pytest.mark.parametrize("limits", LIMITS, ids=str)
@pytest.mark.parametrize(
    ("criterion", "classes"),
    [("gini", 2), ("gini", 4), ("entropy", 2), ("entropy", 3), ("squared_error", 30), ("poisson", 30)],
)
def test_a_bin_for_each_value_gives_the_exact_tree(criterion, classes, limits):
    X, y = mixed(classes=classes)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    exact, binned = (
        tree_for(criterion, categorical_features=[2, 3], max_bins=bins, **limits).fit(X, y, weights)
        for bins in (None, 255)
    )
    assert binned.get_n_leaves() == exact.get_n_leaves() > 2
    if classes in (
        3,
        4,
    ):  # a node with two of the classes may list the same sets of categories the other way round
        np.testing.assert_allclose(binned.predict_proba(X), exact.predict_proba(X))
    else:
        assert_same_tree(binned.tree_, exact.tree_)


@pytest.mark.parametrize("categories", [40, 300, 70_000])
def test_many_categories_are_pooled_and_penalised_as_in_the_exact_tree(categories):
    rng = np.random.default_rng(0)
    codes = np.r_[np.arange(categories), rng.zipf(1.3, 3000) % categories]
    X = np.c_[codes, rng.integers(0, 9, len(codes))]
    y = 3 * (codes % 3) * (codes < 30) + X[:, 1] / 4 + rng.normal(size=len(codes))
    exact, binned = (
        tree_for("squared_error", max_depth=6, categorical_features=[0], max_bins=bins).fit(X, y)
        for bins in (None, 255)
    )
    assert exact.tree_.key_count.any()
    assert_same_tree(binned.tree_, exact.tree_)


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_constraints_hold_as_in_the_exact_tree(criterion):
    X, y = mixed(classes=2)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    exact, binned = (
        tree_for(criterion, monotonic_cst=[1, -1, 0, 0], max_depth=4, max_bins=bins).fit(X, y, weights)
        for bins in (None, 255)
    )
    assert_same_tree(binned.tree_, exact.tree_)


@pytest.mark.parametrize(
    "options",
    [{}, {"criterion": "absolute_error"}, {"missing": "surrogate"}, {"splitter": "random"}],
    ids=str,
)
@pytest.mark.parametrize("bins", [2, 16, 300])
def test_thresholds_are_edges_and_send_rows_where_training_did(bins, options):
    X, y = numbers(1500)
    X[::7, 0] = np.nan
    model = sw.DecisionTreeRegressor(prune=None, max_bins=bins, **options).fit(X, y)
    tree = model.tree_
    for column in range(4):
        used = set(tree.threshold[tree.feature == column]) - {np.inf}
        assert used
        assert used <= set(edges(X[:, column], bins))
        assert len(used) < bins
    np.testing.assert_array_equal(
        np.bincount(model.apply(X))[tree.is_leaf], tree.n_node_samples[tree.is_leaf]
    )


def test_the_split_diagnostics_show_the_binned_split():
    X, y = numbers()
    model = sw.DecisionTreeRegressor(max_depth=1, max_bins=4).fit(X, y)
    assert f"<= {model.tree_.threshold[0]}" in sw.split_table(model, X, y)[0].split


def test_dates_and_ordered_categories_are_binned():
    X = orders(400)
    y = X.pop("late")
    X["size"] = pd.qcut(X.pop("amount"), 30).cat.rename_categories(str)
    model = sw.DecisionTreeClassifier(prune=None, max_bins=8).fit(X, y)
    tree = model.tree_
    assert {0, 4} <= tree.tested_features()
    np.testing.assert_array_equal(
        np.bincount(model.apply(X))[tree.is_leaf], tree.n_node_samples[tree.is_leaf]
    )


def test_edges_reach_into_a_long_tail():
    values = np.random.default_rng(0).lognormal(0, 2, 100_000)
    sizes = np.bincount(edges(values, 255).searchsorted(values))
    assert len(sizes) == 255
    assert sizes[-1] == 1
    assert sizes.max() < 3 * len(values) / 255


def test_a_common_value_wastes_no_bins_and_a_rare_repeated_one_has_its_own():
    rest = np.random.default_rng(0).uniform(1, 100, 10_000)
    values = np.r_[np.zeros(90_000), rest, np.full(8, 42.0)]
    found = edges(values, 255)
    codes = found.searchsorted(values)
    assert len(found) == 254
    assert (codes == codes[0]).sum() == 90_000
    assert (codes == codes[-1]).sum() == 8


@pytest.mark.parametrize(
    "values", [[-1e308, -1, 0, 1, 1e308], [0, 5e-324, 1e-323, 2e-323, 1], 1 + np.arange(5) * 2.0**-52]
)
def test_edges_between_extreme_values(values):
    assert len(set(edges(values, 3).searchsorted(values))) == 3


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "poisson"])
def test_sparse_columns_give_the_dense_tree(criterion):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 12)) * (rng.random((2000, 12)) < np.linspace(0.01, 0.2, 12))
    X[rng.random(X.shape) < 0.003] = np.nan
    y = np.digitize(np.nansum(X, axis=1) + rng.normal(0, 0.3, 2000), [-0.5, 0.5])
    weights = rng.uniform(0.5, 2, 2000) * (rng.random(2000) < 0.9)
    dense, stored = (
        tree_for(criterion, max_bins=50, max_depth=25).fit(table, y, weights)
        for table in (X, sparse.csr_array(X))
    )
    assert_same_tree(stored.tree_, dense.tree_)
    np.testing.assert_array_equal(stored.apply(sparse.coo_array(X)), dense.apply(X))


@pytest.mark.parametrize("density", [0.01, 0.05, 0.3])
def test_an_exact_tree_is_the_same_on_sparse_columns(density):
    X = sparse.random_array((500, 200), density=density, rng=0, format="csr")
    y = X @ np.random.default_rng(0).normal(size=200) > 0
    dense, stored = (sw.DecisionTreeClassifier(prune=None).fit(table, y) for table in (X.toarray(), X))
    assert_same_tree(stored.tree_, dense.tree_)


def test_a_huge_sparse_table_is_never_made_dense():
    X = sparse.eye_array(200_000, 3_000, format="csr")
    y = np.arange(200_000) == 5
    assert sw.DecisionTreeClassifier(prune=None).fit(X, y).predict(X).tolist() == y.tolist()
    with pytest.raises(ValueError, match="limit of 500,000,000 cells"):
        sw.DecisionTreeClassifier(missing="surrogate").fit(X, y)


@pytest.mark.parametrize(
    "options", [{}, {"max_leaf_nodes": 50}, {"max_features": 3}, {"splitter": "random"}], ids=str
)
def test_threads_and_vector_widths_change_nothing(options, vector_bits):
    X, y = numbers(30_000, 12)
    many = sw.DecisionTreeRegressor(prune=None, max_bins=255, n_jobs=3, **options).fit(X, y)
    _core.limit_vector_bits(0)
    one = sw.DecisionTreeRegressor(prune=None, max_bins=255, n_jobs=1, **options).fit(X, y)
    assert_same_tree(many.tree_, one.tree_)
