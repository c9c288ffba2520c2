import itertools

import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.datasets import load_iris
from sklearn.model_selection import GroupKFold, TimeSeriesSplit

import naive
import splitwood as sw
from samples import numbers
from splitwood.data import training_set as training
from splitwood.learn.pruning.shrinkage import shrink


@pytest.mark.parametrize("seed", range(5))
def test_noise_gets_a_tiny_tree(seed):
    X, y = numbers(600, seed=seed)[0], np.random.default_rng(seed + 9).random(600) < 0.4
    assert sw.DecisionTreeClassifier().fit(X, y).get_n_leaves() <= 3


def test_an_exact_rule_is_kept_whole_and_unshrunk():
    X = np.random.default_rng(0).integers(0, 10, (2000, 3))
    y = (X[:, 0] > 4) | ((X[:, 1] == 0) & (X[:, 2] == 0))
    model = sw.DecisionTreeClassifier().fit(X, y)
    assert (model.get_n_leaves(), model.shrinkage_, model.score(X, y)) == (4, 0, 1)


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error"])
def test_the_sized_tree_beats_the_full_one_and_is_one_of_its_prunings(criterion):
    (X, y), test = numbers(1000), numbers(3000, seed=1)
    sized, full = (
        sw.DecisionTreeRegressor(criterion=criterion, prune=prune).fit(X, y) for prune in ("auto", None)
    )
    assert sized.score(*test) > full.score(*test) + 0.03
    plain = sw.DecisionTreeRegressor(criterion=criterion, ccp_alpha=sized.ccp_alpha_).fit(X, y)
    np.testing.assert_array_equal(plain.tree_.value, sized.tree_.observed)


@pytest.mark.parametrize(
    "options", [{"max_depth": 3}, {"max_leaf_nodes": 9}, {"ccp_alpha": 0.0}, {"prune": None}], ids=str
)
def test_a_size_limit_gives_plain_means(options):
    X, y = numbers()
    model = sw.DecisionTreeRegressor(**options).fit(X, y)
    leaves = model.apply(X)
    np.testing.assert_allclose(model.predict(X), [y[leaves == leaf].mean() for leaf in leaves])


def test_cost_complexity_sizes_within_a_limit():
    X, y = numbers()[0], np.random.default_rng(5).normal(size=500)
    assert sw.DecisionTreeRegressor(max_depth=4, prune="cost_complexity").fit(X, y).get_n_leaves() == 1


@pytest.mark.parametrize(
    "y", [[0], [0, 1], [0, 0, 1, 1, 1], [0, 1, 2, 3, 4], [0] * 20 + [1] * 20 + [2]], ids=str
)
def test_tiny_tables_and_classes_of_one_row(y, recwarn):
    X = np.arange(len(y))[:, None]
    shares = sw.DecisionTreeClassifier().fit(X, y).predict_proba(X)
    assert shares.shape == (len(y), len(set(y)))
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert np.isfinite(sw.DecisionTreeRegressor().fit(X, y).predict(X)).all()
    assert not recwarn.list


@pytest.mark.parametrize(
    ("scale", "offset", "weight"), [(1e-120, 0, 1), (1e120, 0, 1), (1, 1e7, 1), (1, 0, 1e-200), (1, 0, 3e200)]
)
def test_units_change_nothing(scale, offset, weight):
    X, y = numbers(300)
    plain = sw.DecisionTreeRegressor(min_samples_leaf=3).fit(X, y)
    scaled = sw.DecisionTreeRegressor(min_samples_leaf=3).fit(X, y * scale + offset, np.full(300, weight))
    np.testing.assert_allclose((scaled.predict(X) - offset) / scale, plain.predict(X), atol=1e-6)
    np.testing.assert_allclose(scaled.feature_importances_, plain.feature_importances_, atol=1e-6)


def test_a_row_of_zero_weight_is_ignored():
    X, y = numbers()
    kept = np.arange(500) % 3 > 0
    weighted, dropped = (
        sw.DecisionTreeRegressor().fit(X, y, kept * 1.0),
        sw.DecisionTreeRegressor().fit(X[kept], y[kept]),
    )
    np.testing.assert_array_equal(weighted.predict(X), dropped.predict(X))


def test_sorting_afresh_for_each_fold_changes_nothing(monkeypatch):
    X, y = numbers()
    expected = sw.DecisionTreeRegressor().fit(X, y).predict(X)
    monkeypatch.setattr(training, "_MOST_CELLS_KEPT_SORTED", 0)
    np.testing.assert_array_equal(sw.DecisionTreeRegressor().fit(X, y).predict(X), expected)


@pytest.mark.parametrize("cv", [None, 4, GroupKFold(3)], ids=str)
def test_groups_stop_a_panel_from_being_memorised(cv):
    rng = np.random.default_rng(0)
    customer = np.repeat(np.arange(100), 12)
    X, y = rng.normal(size=(100, 3))[customer], (rng.random(100) < 0.5)[customer]
    X += rng.normal(0, 1e-3, X.shape)  # or they would be copies, which need no groups
    assert sw.DecisionTreeClassifier().fit(X, y).get_n_leaves() > 10
    assert sw.DecisionTreeClassifier(cv=cv).fit(X, y, groups=customer.astype(str)).get_n_leaves() <= 3


def test_a_splitter_and_its_folds_give_one_tree():
    X, y = numbers()
    a, b = (
        sw.DecisionTreeRegressor(cv=cv).fit(X, y)
        for cv in (TimeSeriesSplit(), list(TimeSeriesSplit().split(X)))
    )
    np.testing.assert_array_equal(a.predict(X), b.predict(X))
    assert a.get_n_leaves() > 2


def test_shrinkage_follows_its_formula():
    X, y = numbers(200)
    tree = sw.DecisionTreeRegressor(max_depth=4).fit(X, y).tree_
    shrunk, observed = shrink(tree, 10).value.ravel(), tree.observed.ravel()
    for row in X:
        path, expected = naive.path(tree, row), observed[0]
        for parent, child in itertools.pairwise(path):
            left, right = tree.n_node_samples[tree.children(parent)]
            size = 4 * left * right / (left + right)
            expected += (observed[child] - observed[parent]) * size / (size + 10)
        assert shrunk[path[-1]] == pytest.approx(np.clip(expected, observed.min(), observed.max()))


@pytest.mark.parametrize("strength", [1, 30, 512])
def test_shrunk_shares_are_probabilities(strength):
    X, y = numbers(1000)
    shares = shrink(
        sw.DecisionTreeClassifier(prune=None).fit(X, np.digitize(y, [-2, 0, 2])).tree_, strength
    ).value
    assert 0 <= shares.min() <= shares.max() <= 1
    np.testing.assert_allclose(shares.sum(axis=2), 1)


@pytest.mark.parametrize("row", range(0, 150, 25))
def test_a_class_of_one_row_with_a_balanced_weight_does_not_flatten_the_tree(row):
    X, y = load_iris(return_X_y=True)
    y[row] = 9
    assert sw.DecisionTreeClassifier(class_weight="balanced").fit(X, y).score(X, y) > 0.85


@pytest.mark.parametrize("outlier", [1e3, 1e7])
@pytest.mark.parametrize("seed", range(3))
def test_one_wild_target_does_not_flatten_the_tree(seed, outlier):
    X = numbers(2000, seed=seed)[0]
    clean = 10.0 * (X[:, 0] > 0) + 5 * (X[:, 1] > 0)
    y = clean + np.random.default_rng(seed + 9).normal(size=2000)
    y[0] = outlier
    predictions = sw.DecisionTreeRegressor().fit(X, y).predict(X)
    assert spearmanr(predictions, clean).statistic > 0.8
