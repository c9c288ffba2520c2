"""The booster's histograms and its shortcuts in the search, against a search of every cut in NumPy."""

import numpy as np
import pytest
from scipy import sparse

import splitwood as sw
from splitwood import _core

COUNT_BITS = 20


def best_proxy_gain(rows, hessians, gradients, fewest, l2):
    """The arrays are by bin, and the last bin holds the missing values."""
    stats = np.c_[rows, hessians, gradients].astype(float)
    orders = stats, np.roll(stats, 1, axis=0)
    first = np.concatenate([order.cumsum(axis=0)[:-1] for order in orders])
    second = np.concatenate([order[::-1].cumsum(axis=0)[-2::-1] for order in orders])
    allowed = np.minimum(first[:, 0], second[:, 0]) >= fewest
    sides = first[allowed], second[allowed]
    return sum((side[:, 2:] ** 2).sum(axis=1) / (side[:, 1] + l2) for side in sides).max(initial=0)


@pytest.mark.parametrize("words", [2, 4, 8])
@pytest.mark.parametrize("codes", [2, 3, 4, 5, 9, 10, 17, 256, 1001])
def test_the_bound_is_never_below_the_best_gain_and_is_close_to_it(codes, words, vector_bits):
    rng = np.random.default_rng(codes * words)
    for trial in range(60):
        rows = rng.poisson(rng.choice([0.3, 5, 200]), codes)
        rows[-1] *= trial % 2
        # A small node's sums are mostly in the lower halves of their words, which the bound doesn't read.
        size = 1.0 if trial < 30 else 2.0 ** -rng.integers(5, 45)
        share = size * rows / max(rows.sum(), 1)
        hessians = rows + (share * rng.uniform(0.3, 1, codes) * 2.0 ** (61 - COUNT_BITS)).astype(np.int64)
        gradients = (share[:, None] * rng.uniform(-0.6, 1, (codes, words - 1)) * 2.0**61).astype(np.int64)
        fewest, l2 = int(rng.choice([1, 3, 40])), rng.choice([0, 1e9])
        bins = np.c_[hessians << COUNT_BITS | rows, gradients]
        found = _core.bound_proxy_gain(bins, COUNT_BITS, fewest, l2)
        expected = best_proxy_gain(rows, hessians, gradients, fewest, l2)
        assert found >= expected
        assert size < 1 or found == np.inf or found == pytest.approx(expected, rel=1e-3)


def grow(X, y, rows, depth, fewest):
    """Return each row's mean in a regression tree, for columns of whole numbers."""
    best, side, own = 0, None, y[rows] - y[rows].mean()
    for values in X[rows].T.astype(int) if depth else []:
        counts, sums = np.bincount(values).cumsum(), np.bincount(values, own).cumsum()
        (cuts,) = np.nonzero((counts >= fewest) & (counts <= len(rows) - fewest))
        gains = sums[cuts] ** 2 / (counts[cuts] * (len(rows) - counts[cuts]))
        if gains.max(initial=0) > best:
            best, side = gains.max(), values <= cuts[gains.argmax()]
    if side is None:
        return np.full(len(rows), y[rows].mean())
    means = np.empty(len(rows))
    for branch in side, ~side:
        means[branch] = grow(X, y, rows[branch], depth - 1, fewest)
    return means


def one_tree(X, y, fewest, threads):
    plain = {"subsample": 1.0, "max_features": None, "l2_regularization": 0, "early_stopping": False}
    shape = {"max_depth": 4, "max_leaf_nodes": None, "min_samples_leaf": fewest}
    model = sw.GradientBoostingRegressor(n_estimators=1, learning_rate=1.0, n_jobs=threads, **plain, **shape)
    return model.fit(X, y).predict(X)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    ("rows", "columns", "values"),
    [(3000, 1, 250), (5000, 7, 250), (2100, 9, 200), (3000, 70, 250), (1500, 200, 5), (90_000, 17, 40)],
)
def test_any_shape_of_table_gets_the_best_splits(rows, columns, values, threads, vector_bits):
    rng = np.random.default_rng(columns)
    X = rng.integers(0, values, (rows, columns)).astype(np.float32)
    y = np.sin(X * 5 / values) @ rng.uniform(0.8, 1, columns) + rng.normal(size=rows)
    fewest = rows // 60  # so that no cut is near enough to an end to be discounted
    expected = grow(X, y, np.arange(rows), 4, fewest)
    np.testing.assert_allclose(one_tree(X, y, fewest, threads), expected, atol=1e-9)


@pytest.mark.parametrize("threads", [1, 3])
def test_threads_share_the_bins_of_sparse_columns(threads):
    rng = np.random.default_rng(0)
    X = rng.integers(1, 200, (2000, 400)) * (rng.random((2000, 400)) < 0.08).astype(np.float32)
    y = (X > 50) @ rng.uniform(0.8, 1, 400) + rng.normal(size=2000)
    expected = grow(X, y, np.arange(2000), 4, 35)
    np.testing.assert_allclose(one_tree(sparse.csr_array(X), y, 35, threads), expected, atol=1e-9)


def test_an_outlier_that_blunts_the_bound_changes_no_split():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 100, (2000, 12)).astype(float)
    y = X[:, 3] / 30 + rng.normal(size=2000) + 1e4 * (X[:, 0] > 95)
    np.testing.assert_allclose(one_tree(X, y, 35, 1), grow(X, y, np.arange(2000), 4, 35), atol=1e-6)
