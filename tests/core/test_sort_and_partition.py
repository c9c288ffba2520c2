import numpy as np
import pytest

import splitwood as sw
from samples import numbers
from splitwood import _core

COLUMNS = {
    "normal": lambda rng, rows: rng.normal(size=rows),
    "float32": lambda rng, rows: rng.normal(size=rows).astype(np.float32),
    "differing in the last bits": lambda rng, rows: -1 - rng.integers(0, 2**28, rows) * 2.0**-52,
    "any magnitude": lambda rng, rows: rng.normal(size=rows) * 10.0 ** rng.integers(-320, 307, rows),
    "ties, zeros and NaN": lambda rng, rows: rng.choice([-0.0, 0.0, 0.1, -0.1, np.nan, -np.nan, 7], rows),
}


@pytest.mark.parametrize("rows", [2, 100, 6000])
@pytest.mark.parametrize("kind", COLUMNS)
def test_a_full_tree_finds_numpys_order(kind, rows):
    values = COLUMNS[kind](np.random.default_rng(0), rows)
    ranks = np.unique(values, return_inverse=True)[1]
    model = sw.DecisionTreeRegressor(prune=None).fit(values[:, None], ranks)
    np.testing.assert_array_equal(model.predict(values[:, None]), ranks)
    assert model.get_n_leaves() == ranks.max() + 1
    if not np.isnan(values).any():  # in any other order, the root couldn't halve the ranks
        assert abs(model.tree_.n_node_samples[1] - rows / 2) <= max(1, rows / 50)


def test_vector_instructions_change_nothing():
    X, y = numbers(5000)
    X = X.round(1)
    X[::7, 1] = np.nan
    fast = sw.DecisionTreeRegressor(prune=None).fit(X, y).tree_
    _core.limit_vector_bits(0)
    try:
        plain = sw.DecisionTreeRegressor(prune=None).fit(X, y).tree_
    finally:
        _core.limit_vector_bits(512)
    for name in "feature", "threshold", "missing_branch", "value":
        np.testing.assert_array_equal(getattr(fast, name), getattr(plain, name))


@pytest.mark.parametrize(
    "layout", [np.asfortranarray, lambda X: X[::-1].copy()[::-1], lambda X: X.astype(">f8")]
)
def test_memory_layout_changes_nothing(layout):
    X, y = numbers()
    expected = sw.DecisionTreeRegressor(max_depth=5).fit(X, y).predict(X)
    np.testing.assert_array_equal(
        sw.DecisionTreeRegressor(max_depth=5).fit(layout(X), y).predict(layout(X)), expected
    )
