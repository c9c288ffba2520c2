import numpy as np
import pandas as pd
import pytest

import splitwood as sw
from naive_c45 import C45
from samples import mixed
from splitwood.model import tree_predictor as walking


@pytest.mark.parametrize(("prune", "raising"), [(None, False), ("auto", False), ("auto", True)])
@pytest.mark.parametrize(
    ("seed", "missing", "classes"),
    [(0, 0, 2), (1, 0.1, 2), (2, 0.2, 3), (3, 0.1, 5), (4, 0, 4), (5, 0.01, 4), (6, 0.02, 5)],
)
def test_the_same_tree_as_by_recursion(seed, missing, classes, prune, raising):
    X, y = mixed(140, seed, missing, classes)
    ours = sw.C45Classifier(categorical_features=[2, 3], prune=prune, subtree_raising=raising).fit(X, y)
    plain = C45(X, y, [2, 3], raising=raising, prune=prune)
    new = mixed(200, 9, 0.2)[0]
    new[::9, 2] = 77
    assert ours.get_n_leaves() == len(plain.leaves(plain.root))
    np.testing.assert_allclose(ours.predict_proba(new), [plain.shares(row) for row in new], atol=1e-9)


def test_raising_is_at_work_in_those_tables():
    X, y = mixed(140, 3, 0.1, 5)
    with_it, without = (
        sw.C45Classifier(categorical_features=[2, 3], subtree_raising=r).fit(X, y) for r in (True, False)
    )
    assert with_it.get_n_leaves() != without.get_n_leaves()


@pytest.mark.parametrize(
    ("values", "leaves"), [([0, 1, 1.000001, 2], 1), ([0, 1, 1.0001, 2], 2), ([0, 1e-9, 2e-9, 3e-9], 2)]
)
def test_values_that_count_as_equal(values, leaves):
    X, y = np.repeat(values, [1, 20, 20, 1])[:, None], np.repeat([0, 1], 21)
    assert sw.C45Classifier().fit(X, y).get_n_leaves() == leaves


def test_the_scale_of_the_weights_changes_nothing():
    (X, y), weights = mixed(), np.random.default_rng(0).uniform(1, 3, 300)
    small, large = (sw.C45Classifier().fit(X, y, weights * scale) for scale in (0.001, 2000))
    np.testing.assert_allclose(small.predict_proba(X), large.predict_proba(X))
    assert large.tree_.weighted_n_node_samples[0] == pytest.approx(2000 * weights.sum())


def test_blending_in_batches(monkeypatch):
    X, y = mixed(missing=0.3)
    model = sw.C45Classifier().fit(X, y)
    expected = model.predict_proba(X)
    monkeypatch.setattr(walking, "_VALUES_PER_BATCH", 20)
    np.testing.assert_array_equal(model.predict_proba(X), expected)
    np.testing.assert_allclose(model.predict_proba([[np.nan] * 4])[0], np.bincount(y) / len(y))


def test_sharing_past_the_limit_is_refused():
    codes = np.r_[np.arange(30_000) // 3, np.full(10_000, np.nan)]
    with pytest.raises(ValueError, match="'x' has the most categories and missing values"):
        sw.C45Classifier(categorical_features=["x"]).fit(pd.DataFrame({"x": codes}), np.nan_to_num(codes) % 2)
