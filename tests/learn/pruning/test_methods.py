"""Every way of pruning, for every kind of tree."""

import numpy as np
import pytest
from sklearn.base import clone

import splitwood as sw
from samples import mixed, numbers

CATEGORICAL = {"categorical_features": [2, 3], "prune": None}
FULL = {
    "cart": sw.DecisionTreeClassifier(class_weight={0: 1, 1: 1}, **CATEGORICAL),
    "surrogates": sw.DecisionTreeClassifier(missing="surrogate", **CATEGORICAL),
    "id3": sw.ID3Classifier(**CATEGORICAL),
    "c45": sw.C45Classifier(min_samples_leaf=1, **CATEGORICAL),
    "chaid": sw.CHAIDClassifier(alpha_split=1, min_samples_leaf=3, max_depth=None, **CATEGORICAL),
}
TRAIN, HELD_OUT, TEST = (mixed(rows, seed) for seed, rows in enumerate([600, 300, 2000]))


@pytest.fixture(params=FULL)
def full(request):
    return clone(FULL[request.param]).fit(*TRAIN)


@pytest.mark.parametrize("method", ["cost_complexity", "reduced_error", "error_based"])
def test_at_fit_time_and_afterwards(method, full, tmp_path):
    leaves = full.get_n_leaves()
    table = HELD_OUT if method == "reduced_error" else TRAIN
    later = sw.prune(full, method, *table)
    for small in clone(full).set_params(prune=method).fit(*TRAIN), later:
        assert 1 < small.get_n_leaves() < leaves
        assert small.score(*TEST) > full.score(*TEST) - 0.05
    assert full.get_n_leaves() == leaves

    sw.save(full, tmp_path / "m")
    sw.save(sw.prune(sw.load(tmp_path / "m"), method, *table), tmp_path / "m")
    np.testing.assert_array_equal(
        sw.load(tmp_path / "m").predict_proba(TEST[0]), later.predict_proba(TEST[0])
    )
    assert sw.export_text(sw.load(tmp_path / "m")) == sw.export_text(later)


def test_pruning_later_equals_pruning_at_once(full):
    for later, options in [
        (sw.prune(full, "error_based", *TRAIN), {"prune": "error_based"}),
        (sw.prune(full, "cost_complexity", ccp_alpha=0.004), {"ccp_alpha": 0.004}),
    ]:
        at_once = clone(full).set_params(**options).fit(*TRAIN)
        np.testing.assert_allclose(later.predict_proba(TEST[0]), at_once.predict_proba(TEST[0]))


@pytest.mark.parametrize("most", [1, 7, 30, 10**6])
def test_by_leaf_count_gives_the_largest_tree_of_the_sequence_that_fits(most, full):
    alphas = full.cost_complexity_pruning_path(*TRAIN).ccp_alphas
    sizes = [
        full.get_n_leaves(),
        *(sw.prune(full, "cost_complexity", ccp_alpha=alpha + 1e-15).get_n_leaves() for alpha in alphas),
    ]
    assert sw.prune(full, "cost_complexity", max_leaf_nodes=most).get_n_leaves() == max(
        size for size in sizes if size <= most
    )


@pytest.mark.parametrize("estimator", [FULL["cart"], FULL["id3"], sw.ID3Regressor(**CATEGORICAL)], ids=str)
def test_reduced_error_against_recursion(estimator):
    model, (X, y) = clone(estimator).fit(*TRAIN), HELD_OUT
    tree, passes, ends = model.tree_, model.decision_path(X).toarray().astype(bool), model.apply(X)

    def best(node):
        value = tree.value[node, 0]
        errors = y != value.argmax() if len(value) > 1 else (y - value[0]) ** 2
        below = [(errors[ends == node].sum(), 0), *map(best, tree.children(node))]
        as_leaf, as_tree = errors[passes[:, node]].sum(), sum(cost for cost, _ in below)
        return (as_leaf, 1) if as_leaf <= as_tree + 1e-9 else (as_tree, sum(leaves for _, leaves in below))

    small = sw.prune(model, "reduced_error", X, y)
    errors = small.predict(X) != y if hasattr(small, "classes_") else (small.predict(X) - y) ** 2
    assert (errors.sum(), small.get_n_leaves()) == pytest.approx(best(0))


@pytest.mark.parametrize(
    ("method", "options", "fault"),
    [
        ("cheap", {}, "method must be"),
        ("error_based", {}, "Use cost_complexity or reduced_error"),
        ("reduced_error", {}, "needs X and y"),
        ("cost_complexity", {}, "needs ccp_alpha, max_leaf_nodes"),
        ("cost_complexity", {"confidence": 0.1}, "doesn't apply"),
        ("cost_complexity", {"ccp_alpha": -1}, "ccp_alpha must be"),
    ],
)
def test_mistakes(method, options, fault):
    with pytest.raises(ValueError, match=fault):
        sw.prune(sw.DecisionTreeRegressor(max_depth=2).fit(*numbers()), method, **options)


def test_raising_needs_the_training_rows():
    model = clone(FULL["c45"]).fit(*TRAIN)
    for table in (), HELD_OUT:
        with pytest.raises(ValueError, match="training rows"):
            sw.prune(model, "error_based", *table, subtree_raising=True)
    with pytest.raises(ValueError, match="training rows and weights"):
        sw.prune(model, "error_based", *TRAIN, np.full(600, 3))


def test_error_based_pruning_remembers_the_effective_number_of_rows():
    weights = np.random.default_rng(0).lognormal(0, 1.5, 600)
    later = sw.prune(sw.ID3Classifier().fit(*TRAIN, weights), "error_based")
    assert later.get_n_leaves() == sw.ID3Classifier(prune="error_based").fit(*TRAIN, weights).get_n_leaves()
