"""TreeSHAP against Shapley's formula, summed over every set of columns."""

import copy
import gc
import weakref
from itertools import combinations
from math import comb

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit, softmax

import splitwood as sw
from samples import mixed, numbers
from splitwood.explain.shap import contributions
from splitwood.model.splits import SHARED

CATEGORICAL = {"categorical_features": [2, 3]}


def expected(model, row, known, path, node=0):
    """Predict from the `known` columns alone. A known column's branch comes from `path`."""
    tree = model.tree_
    if tree.is_leaf[node]:
        return tree.value[node, 0]
    children, feature = tree.children(node), tree.feature[node]
    if feature in known and not (np.isnan(row[feature]) and tree.missing_branch[node] == SHARED):
        branch = path(node)
        return tree.value[node, 0] if branch is None else expected(model, row, known, path, children[branch])
    weights = tree.weighted_n_node_samples[children]
    return np.average(
        [expected(model, row, known, path, child) for child in children], axis=0, weights=weights
    )


def naive_branch(tree, codes, node):
    value, (keys, sides) = codes[tree.feature[node]], tree.keys_at(node)
    if np.isnan(value):
        branch = tree.missing_branch[node]
    elif not len(keys):
        is_new = value < 0 and tree.feature[node] > 1 and np.isfinite(tree.threshold[node])
        branch = -1 if is_new else int(value > tree.threshold[node])
    elif tree.feature[node] > 1:
        branch = dict(zip(keys, sides, strict=True)).get(value, -1)
    else:
        branch = sides[keys.searchsorted(value)]
    return branch if branch >= 0 else None if tree.stops else tree.heaviest_branch[node]


@pytest.mark.parametrize(
    "estimator",
    [
        sw.DecisionTreeClassifier(max_depth=7, **CATEGORICAL),
        sw.DecisionTreeClassifier(**CATEGORICAL),
        sw.DecisionTreeRegressor(max_depth=6, **CATEGORICAL),
        sw.ID3Classifier(max_depth=4, **CATEGORICAL),
        sw.C45Classifier(**CATEGORICAL),
        sw.CHAIDClassifier(**CATEGORICAL),
    ],
    ids=repr,
)
@pytest.mark.parametrize("copies", [1, 500], ids=["integrals", "tables"])
def test_against_every_coalition(estimator, copies, vector_bits):
    model, new = estimator.fit(*mixed()).model_, mixed(18, seed=1, missing=0.2)[0]
    new[::5, 2] = 9
    found = sw.shap_values(model, np.tile(new, (copies, 1)))
    for row, values, base in zip(new, found.values[-18:], found.base_values[-18:], strict=True):
        codes = np.where(row == 9, -1, row)
        worth = {
            frozenset(known): expected(
                model, row, known, lambda node, codes=codes: naive_branch(model.tree_, codes, node)
            )
            for size in range(5)
            for known in combinations(range(4), size)
        }
        shapley = [
            sum(
                (worth[known | {one}] - worth[known]) / (4 * comb(3, len(known)))
                for known in worth
                if one not in known
            )
            for one in range(4)
        ]
        np.testing.assert_allclose(np.ravel(values), np.ravel(shapley), atol=1e-12)
        np.testing.assert_allclose(base, worth[frozenset()], atol=1e-12)


@pytest.mark.parametrize(
    ("estimator", "classes", "link"),
    [
        (sw.DecisionTreeClassifier(missing="surrogate", max_depth=5), 3, None),
        (sw.RandomForestClassifier(9), 3, None),
        (sw.RandomForestClassifier(9, combine="vote"), 3, None),
        (sw.BaggingClassifier(sw.C45Classifier(), 3), 3, None),
        (sw.AdaBoostClassifier(), 3, lambda scores: softmax(scores, axis=1)),
        (sw.GradientBoostingClassifier(n_estimators=9), 3, lambda scores: softmax(scores, axis=1)),
        (sw.GradientBoostingClassifier(n_estimators=9), 2, expit),
        (sw.GradientBoostingRegressor(n_estimators=9, loss="poisson"), 5, np.exp),
        (sw.StackingRegressor(), 5, None),
    ],
)
def test_they_add_up(estimator, classes, link):
    X, y = mixed(classes=classes)
    found = sw.shap_values(estimator.set_params(**CATEGORICAL).fit(X, y), X)
    totals = found.values.sum(axis=1) + found.base_values
    np.testing.assert_allclose(
        link(totals) if link else totals, getattr(estimator, "predict_proba", estimator.predict)(X), atol=1e-9
    )


def in_small_batches(model, X):
    """So few rows are routed one by one, and get no tables."""
    return np.concatenate([sw.shap_values(model, X[begin : begin + 15]).values for begin in range(0, 90, 15)])


@pytest.mark.parametrize("missing", [0, 0.2])
@pytest.mark.parametrize(
    ("estimator", "classes"),
    [
        (sw.DecisionTreeClassifier(missing="surrogate", prune=None), 3),
        (sw.C45Classifier(), 2),
        (sw.ID3Classifier(), 3),
        (sw.CHAIDRegressor(), 5),
        (sw.RandomForestClassifier(3), 12),
        (sw.GradientBoostingClassifier(n_estimators=4, max_leaf_nodes=40, early_stopping=False), 3),
    ],
    ids=repr,
)
def test_other_rows_change_only_the_rounding(estimator, classes, missing):
    estimator.set_params(**CATEGORICAL).fit(*mixed(1500, classes=classes))
    X = mixed(9000, seed=1, missing=missing)[0]
    X[::7, 2] = 9
    np.testing.assert_allclose(
        sw.shap_values(estimator, X).values[:90], in_small_batches(estimator, X), rtol=0, atol=1e-12
    )


def test_long_paths_with_and_without_tables(vector_bits):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 25))
    model = sw.ExtraTreesRegressor(2, min_samples_leaf=8).fit(X[:3000], np.exp(X[:3000, :9].sum(axis=1) / 3))
    found = sw.shap_values(model, X)
    np.testing.assert_allclose(found.values[:90], in_small_batches(model, X), rtol=0, atol=1e-12)
    np.testing.assert_allclose(found.values.sum(axis=1) + found.base_values, model.predict(X))


def test_more_thresholds_than_codes():
    X = np.arange(40_000.0)[:, None]
    found = sw.shap_values(sw.DecisionTreeRegressor(prune=None).fit(X, X[:, 0]), X[::400])
    np.testing.assert_allclose(found.values[:, 0] + found.base_values, X[::400, 0], atol=1e-6)


def test_calls_of_the_core_add_up(monkeypatch):
    X, y = mixed()
    model = sw.RandomForestClassifier(4).fit(X, y)
    whole = sw.shap_values(model, X)
    for name in "_NODES_PER_CALL", "_SUMS_PER_CALL", "_FEWEST_ROWS_PER_CALL":
        monkeypatch.setattr(f"splitwood.explain.shap.{name}", 70)
    parts = sw.shap_values(copy.copy(model.model_), X)  # the first call's trees are kept for its model
    np.testing.assert_allclose(parts.values, whole.values, rtol=0, atol=1e-12)
    np.testing.assert_allclose(parts.base_values, whole.base_values)


def test_a_very_deep_tree_on_many_sparse_columns():
    X, y = sparse.csr_array(np.eye(300)), 1.02 ** np.arange(300)
    model = sw.DecisionTreeRegressor(prune=None).fit(X, y)
    found = sw.shap_values(model, X[::30])
    assert model.get_depth() > 200
    np.testing.assert_allclose(found.values.sum(axis=1) + found.base_values, y[::30])


@pytest.mark.parametrize("depth", [5, None])
def test_threads_change_nothing(depth):
    X, y = numbers(3000)
    model = sw.RandomForestRegressor(2, max_depth=depth).fit(X, y)
    np.testing.assert_array_equal(*(sw.shap_values(model, X, n_jobs=count).values for count in (1, 3)))


def test_a_median_is_refused():
    with pytest.raises(ValueError, match="isn't a sum"):
        sw.shap_values(sw.AdaBoostRegressor().fit(*numbers()), numbers()[0])


def test_the_shap_package_plots_them(penguins, figures):
    shap = pytest.importorskip("shap")
    explanation = sw.shap_values(sw.RandomForestClassifier(5).fit(*penguins), penguins[0]).to_shap()[
        :, :, "Gentoo"
    ]
    assert any(
        "Torgersen" in label.get_text()
        for label in shap.plots.waterfall(explanation[0], show=False).get_figure().axes[0].get_yticklabels()
    )
    figures.figure()
    assert len(shap.plots.beeswarm(explanation, show=False).get_yticklabels()) == 7


def test_one_row_after_another_is_explained_alike_and_frees_the_model():
    X, y = mixed(600)
    model = sw.GradientBoostingClassifier(n_estimators=5, early_stopping=False).fit(X, y).model_
    expected = sw.shap_values(model, X).values
    for row in range(12):
        np.testing.assert_allclose(sw.shap_values(model, X[[row]]).values[0], expected[row], atol=1e-12)
        for output in row % 3, row % 3, 2:
            found, _ = contributions(model, model.encode(X[[row]], 1), output)
            np.testing.assert_allclose(found[0, :, 0], expected[row, :, output], atol=1e-12)
    alive = weakref.ref(model)
    del model
    gc.collect()
    assert alive() is None
