from concurrent.futures import ThreadPoolExecutor

import numpy as np

import naive
import splitwood as sw
from samples import numbers
from splitwood import _core


def table(rng, rows, categories, missing):
    X = np.c_[rng.normal(size=(rows, 2)).round(1), rng.integers(0, categories, rows)]
    X[rng.random(X.shape) < missing] = np.nan
    return X


def test_paths_match_a_plain_traversal():
    rng = np.random.default_rng(0)
    X, new = table(rng, 400, 30, 0.03), table(rng, 700, 35, 0.2)
    model = sw.DecisionTreeRegressor(prune=None, categorical_features=[2], category_penalty=0)
    tree = model.fit(X, rng.normal(size=400)).tree_
    new[:50, 0] = tree.threshold[(tree.feature == 0) & np.isfinite(tree.threshold)][:50]
    expected = [naive.path(tree, row) for row in new]
    assert model.apply(new).tolist() == [path[-1] for path in expected]
    assert [row.indices.tolist() for row in model.decision_path(new)] == expected


def test_many_threads_can_predict_at_once():
    X, y = numbers(12_000)
    expected = sw.DecisionTreeRegressor(max_depth=8, n_jobs=1).fit(X, y).predict(X)
    model = sw.DecisionTreeRegressor(max_depth=8, n_jobs=3).fit(X, y)
    with ThreadPoolExecutor(4) as pool:
        for predictions in pool.map(model.predict, [X] * 8):
            np.testing.assert_array_equal(predictions, expected)


def test_a_neighbour_lies_at_its_share_of_the_first_large_ancestor():
    X, y = numbers(200)
    tree = sw.DecisionTreeRegressor(prune=None).fit(X, y, np.random.default_rng(0).uniform(1, 2, 200)).tree_
    weights, shares = tree.weighted_n_node_samples, np.array([0.01, 0.37, 0.99])

    def leaves_beneath(node):
        return [leaf for child in tree.children(node) for leaf in leaves_beneath(child)] or [node]

    def neighbours(node):
        while tree.n_node_samples[node] < 15:
            node = tree.parent[node]
        leaves = np.array(leaves_beneath(node))
        return leaves[weights[leaves].cumsum().searchsorted(shares * weights[node])]

    leaves = np.flatnonzero(tree.is_leaf).astype(np.int32)
    found = _core.find_neighbours(tree.child_count, tree.n_node_samples, weights, 15, shares, leaves)
    np.testing.assert_array_equal(found, np.concatenate([*map(neighbours, leaves)]))
