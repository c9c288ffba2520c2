"""Every single-tree method grows the same tree from a sparse matrix as from its dense form."""

import numpy as np
import pytest
from scipy import sparse

import splitwood as sw
from splitwood.data import source


def table(seed, missing=0.0, rows=400):
    """Return 60 mostly empty columns, some with negative or tied values, and a number that they explain."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 60)).round(1)
    X[:, ::3] = np.abs(X[:, ::3]).round()
    X[:, 1] *= -np.sign(X[:, 1])
    X[rng.random(X.shape) > np.r_[[0.4] * 4, 1, [0.03] * 55]] = 0
    number = X[:, :12] @ rng.normal(size=12) + rng.normal(size=rows) / 3
    X[:, :6][rng.random((rows, 6)) < missing] = np.nan
    return X, number


def target(estimator, number, classes):
    if "Regressor" in type(estimator).__name__:
        return number
    return np.digitize(number, np.quantile(number, np.arange(1, classes) / classes))


@pytest.fixture
def fit_both(monkeypatch):
    def fit(estimator, X, y, weights=None):
        dense = estimator.fit(X, y, weights).model_
        with monkeypatch.context() as patch:
            patch.setattr(source, "MOST_SPARSE_CELLS", len(X))  # so that making it dense is refused
            stored = estimator.fit(sparse.csr_array(X), y, weights).model_
        assert dense.get_n_leaves() > 2
        for ours, theirs in zip(stored.trees, dense.trees, strict=True):
            for name in "feature", "threshold", "missing_branch", "n_node_samples":
                np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name))
            np.testing.assert_allclose(ours.value, theirs.value, atol=1e-9)

    return fit


@pytest.mark.parametrize(
    "estimator",
    [
        sw.ID3Classifier(),
        sw.ID3Classifier(criterion="gini", min_samples_leaf=7),
        sw.ID3Classifier(min_weight_fraction_leaf=0.033, max_leaf_nodes=12),
        sw.ID3Regressor(criterion="variance", min_samples_leaf=3),
        sw.C45Classifier(),
        sw.C45Classifier(prune=None, min_samples_leaf=5),
        sw.CHAIDClassifier(alpha_split=0.5),
        sw.CHAIDRegressor(exhaustive=True),
    ],
    ids=repr,
)
@pytest.mark.parametrize(("classes", "missing"), [(2, 0), (2, 0.05), (3, 0.05), (6, 0)])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_classic_methods(estimator, classes, missing, is_weighted, fit_both):
    X, number = table(classes, missing)
    weights = np.random.default_rng(0).choice([0, 0.3, 1, 2.7], len(X)) if is_weighted else None
    fit_both(estimator, X, target(estimator, number, classes), weights)


@pytest.mark.parametrize("kind", [sw.ID3Classifier, sw.C45Classifier, sw.CHAIDClassifier])
def test_with_a_column_of_categories(kind, fit_both):
    X, number = table(0, 0.05)
    X[:, 0] = np.where(
        np.isnan(X[:, 0]), np.nan, np.digitize(number, [-1, 0, 1]) * (np.arange(len(X)) % 3 > 0)
    )
    fit_both(kind(categorical_features=[0]), X, target(kind(), number, 3))


@pytest.mark.parametrize("kind", [sw.ID3Regressor, sw.CHAIDRegressor])
def test_zeros_that_weigh_next_to_nothing(kind, fit_both):
    X, number = table(0)
    fit_both(kind(max_depth=2), X, number + 1e6 * (X[:, 0] == 0), np.where(X[:, 0] == 0, 1e-13, 1))


def test_lookahead_counts_the_work_of_the_stored_values_alone(monkeypatch):
    monkeypatch.setattr("splitwood.learn.tree.lookahead._MOST_WORK", 2e9)
    X = sparse.eye_array(20_000, 2000, format="csr")
    assert sw.LookaheadTreeClassifier(effort=0.01, prune=None).fit(X, np.arange(20_000) == 5).get_depth() == 1


def test_several_targets(fit_both):
    X, number = table(0)
    fit_both(sw.ID3Classifier(), X, np.c_[number > 0, X[:, 0] > 0])
    fit_both(sw.ID3Regressor(criterion="variance", max_depth=5), X, np.c_[number, X[:, 2]])


def test_samples_of_rows_and_columns(fit_both):
    X, number = table(1, 0.05)
    fit_both(sw.BaggingClassifier(sw.C45Classifier(), n_estimators=4, max_features=0.6), X, number > 0)


@pytest.mark.parametrize(
    "estimator",
    [
        sw.LookaheadTreeClassifier(effort=0.02, prune=None),
        sw.LookaheadTreeRegressor(effort=0.02),
        sw.DecisionTreeRegressor(size="readable"),
    ],
    ids=repr,
)
@pytest.mark.parametrize("missing", [0, 0.05])
def test_searches(estimator, missing, fit_both):
    X, number = table(0, missing)
    fit_both(estimator, X, target(estimator, number, 2))


@pytest.mark.parametrize("kind", [sw.ID3Classifier, sw.C45Classifier, sw.CHAIDClassifier])
def test_stored_zeros_and_an_empty_matrix(kind):
    X, number = table(0)
    stored = sparse.csr_array(X)
    stored.data[::4] = 0
    expected = kind().fit(stored.toarray(), number > 0).predict_proba(X)
    np.testing.assert_allclose(kind().fit(stored, number > 0).predict_proba(X), expected)
    assert kind().fit(sparse.csr_array(X.shape), number > 0).get_n_leaves() == 1
