"""Every node of a grown tree against a search of all splits."""

import numpy as np
import pytest

import naive
import splitwood as sw

CRITERIA = ["gini", "entropy", "squared_error", "absolute_error", "poisson"]


@pytest.fixture(params=[None, 255], ids=["sorted", "binned"])
def estimator(request):
    def make(criterion, **options):
        kind = sw.DecisionTreeClassifier if criterion in ("gini", "entropy") else sw.DecisionTreeRegressor
        return kind(criterion=criterion, prune=None, category_penalty=0, max_bins=request.param, **options)

    return make


def assert_every_split_is_best(model, X, y, weights, categorical=(), min_rows=1):
    tree, criterion = model.tree_, model.criterion
    passes = model.decision_path(X).toarray().astype(bool)
    for node in range(tree.node_count):
        rows = passes[:, node]
        part = y[rows], weights[rows]
        assert tree.n_node_samples[node] == rows.sum()
        own_loss = naive.loss(criterion, *part)
        assert tree.impurity[node] * tree.weighted_n_node_samples[node] == pytest.approx(own_loss, abs=1e-9)
        best = max(
            naive.best_gain(criterion, X[rows, column], column in categorical, *part, min_rows)
            for column in range(X.shape[1])
        )
        if tree.child_count[node]:
            left = passes[rows, tree.first_child[node]]
            assert naive.gain(criterion, *part, left) == pytest.approx(best, abs=1e-9)
        else:
            assert best == -np.inf or own_loss < 1e-12


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("outputs", "values", "min_rows"), [(1, 2, 1), (1, 2, 3), (1, 4, 2), (2, 3, 1)])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_numbers_with_ties_and_missing_values(criterion, outputs, values, min_rows, weighted, estimator):
    rng = np.random.default_rng(outputs + values + min_rows)
    X = np.c_[rng.normal(size=45), rng.integers(-2, 3, (45, 2))]
    X[:, :2][rng.random((45, 2)) < 0.2] = np.nan
    y = rng.integers(0, values, (45, outputs))
    weights = rng.uniform(0.1, 3, 45) if weighted else np.ones(45)
    model = estimator(criterion, min_samples_leaf=min_rows).fit(X, y, weights)
    assert_every_split_is_best(model, X, y, weights, min_rows=min_rows)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("criterion", "values"), [("gini", 2), ("gini", 5), ("entropy", 2), ("entropy", 4), ("squared_error", 9)]
)
def test_categories_with_missing_values(criterion, values, seed, estimator):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, [6, 3], (50, 2)).astype(float)
    X[rng.random(X.shape) < 0.15] = np.nan
    y, weights = rng.integers(0, values, (50, 1)), rng.uniform(0.1, 3, 50)
    model = estimator(criterion, categorical_features=[0]).fit(X, y, weights)
    assert_every_split_is_best(model, X, y, weights, categorical=[0])


@pytest.mark.parametrize("criterion", CRITERIA[:4])
def test_a_nearly_weightless_row_does_not_steal_the_split(criterion, estimator):
    X, y = np.arange(21.0)[:, None], np.r_[[0] * 10, [1] * 10, 0]
    model = estimator(criterion, max_depth=1).fit(X, y, np.r_[np.full(20, 0.1), 1e-30])
    assert model.tree_.threshold[0] == 9.5


def test_ties_go_to_the_first_column_and_the_lowest_threshold(estimator):
    X = np.c_[np.arange(6.0), -np.arange(6.0)]
    tree = estimator("squared_error", max_depth=1).fit(X, [0.1, 0.1, 0.7, 0.7, 0.1, 0.1]).tree_
    assert (tree.feature[0], tree.threshold[0]) == (0, 1.5)


@pytest.mark.parametrize(
    ("weights", "median"),
    [([1, 1, 1, 1], 3), ([3, 1, 1, 1], 1.5), ([1, 1, 1, 5], 9), ([0.1, 0.2, 0.2, 0.1], 3)],
)
def test_weighted_median(weights, median, estimator):
    assert estimator("absolute_error").fit(np.zeros((4, 1)), [1, 2, 4, 9], weights).predict([[0]]) == median


def test_cuts_that_gain_nothing_do_not_grow_a_chain(estimator):
    rng = np.random.default_rng(0)
    y = np.where(rng.random(2000) < 0.1, rng.exponential(100, 2000), 0)
    assert estimator("absolute_error").fit(rng.normal(size=(2000, 5)), y).get_depth() < 100


def test_poisson_with_uneven_weights(estimator):
    tree = estimator("poisson").fit([[0], [1]], [3, 0], [1, 1e15]).tree_
    assert tree.value[0, 0, 0] == pytest.approx(3e-15, rel=1e-12, abs=0)
    assert np.isfinite(tree.impurity).all()
