"""Whole weights are searched as counts. Fractions take histograms, and must give the same tree."""

import numpy as np
import pytest
from scipy import sparse

from splitwood import _core
from splitwood.data.binning import bin_table
from splitwood.data.communicator import SINGLE_PROCESS
from splitwood.data.encoding import learn_schema
from splitwood.data.source import open_source


def make_table(rng, rows):
    X = rng.standard_normal((rows, 12))
    X[:, 1], X[:, 2], X[:, 3] = X[:, 1].round(), X[:, 2] > 0, rng.integers(5, size=rows)
    X[:, 6:] *= rng.random((rows, 6)) < [0.002, 0.01, 0.03, 0.1, 0.1, 0.1]
    X[:, 9] = X[:, 9].round()
    X[rng.random(X.shape) < np.isin(np.arange(12), [1, 4, 9]) * [[0.2] * 6 + [0.01] * 6]] = np.nan
    return X


def grow(X, y, weights, min_leaf_rows, exact, max_features, threads=1):
    schema, columns = learn_schema(open_source(X), [3], keep_sparse=True)
    rows = np.flatnonzero(weights).astype(np.int32)
    table = bin_table(schema, columns, np.arange(len(y)), 255, 1, SINGLE_PROCESS).table
    search, growth = _core.SearchParams(), _core.GrowthParams()
    search.min_leaf_rows, growth.min_split_rows = min_leaf_rows, 2 * min_leaf_rows
    growth.exact_thresholds, growth.max_features = _core.ExactThresholds[exact], max_features
    targets, classes = y[:, None].astype(float), y.max() + 1
    return _core.grow_binned(
        table, rows, targets, weights, classes, "gini", search, growth, SINGLE_PROCESS, threads
    )


@pytest.mark.parametrize("classes", [2, 3, 30])
@pytest.mark.parametrize("exact", ["never", "when_few_bins", "always"])
@pytest.mark.parametrize(("min_leaf_rows", "max_features", "heaviest"), [(1, 3, 3), (1, 12, 900), (4, 1, 2)])
def test_counts_give_the_tree_that_histograms_give(classes, exact, min_leaf_rows, max_features, heaviest):
    rng = np.random.default_rng(classes)
    X = make_table(rng, 4000)
    score = np.nan_to_num(X, nan=1) @ rng.standard_normal(12) + rng.standard_normal(4000)
    y, weights = score.argsort().argsort() * classes // 4000, rng.integers(heaviest + 1, size=4000) * 1.0
    expected = grow(X, y, weights / 1024, min_leaf_rows, exact, max_features)
    expected["weighted_n_node_samples"] *= 1024
    for table, bits, threads in (X, 512, 1), (X, 0, 2), (sparse.csr_array(X), 512, 2):
        _core.limit_vector_bits(bits)
        try:
            np.testing.assert_equal(
                grow(table, y, weights, min_leaf_rows, exact, max_features, threads), expected
            )
        finally:
            _core.limit_vector_bits(512)
