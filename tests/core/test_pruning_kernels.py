import numpy as np
import pytest

import naive
import splitwood as sw
from samples import numbers
from splitwood import _core
from splitwood.learn.pruning.cost_complexity import prune_at, pruning_path


@pytest.mark.parametrize("seed", range(4))
def test_each_pruning_is_the_cheapest_subtree(seed):
    tree = sw.DecisionTreeRegressor(prune=None).fit(*numbers(70, seed=seed)).tree_
    alphas, impurities = pruning_path(tree)
    for alpha, impurity in zip((alphas + np.r_[alphas[1:], 99]) / 2, impurities, strict=True):
        pruned = prune_at(tree, alpha)
        cost, leaves = naive.cheapest_subtree(tree, alpha)
        assert pruned.n_leaves == leaves
        assert impurity + alpha * leaves == pytest.approx(cost)


def loss(error, delta):
    if delta == 0:
        return error
    return error**2 if error <= delta else delta**2 * (1 + np.log(error**2 / delta**2))


@pytest.mark.parametrize(("classes", "delta"), [(3, np.inf), (0, np.inf), (0, 0.0), (0, 0.7)])
def test_path_losses_match_predicting_with_each_pruning(classes, delta):
    rng = np.random.default_rng(0)
    X, y = numbers(200)
    y = np.digitize(y, [-1, 1]).astype(float) if classes else y
    kind = sw.DecisionTreeClassifier if classes else sw.DecisionTreeRegressor
    model = kind(prune=None).fit(X[:120], y[:120])
    tree, X, y = model.tree_, X[120:], y[120:]
    weights, blocks = rng.uniform(1, 2, 80), rng.integers(0, 2, 80, dtype=np.int32)
    first_step = np.concatenate(
        [np.full(d.stop - d.start, depth // 2) for depth, d in enumerate(tree.depths)]
    )

    changes, expected = np.zeros((2, 4)), np.zeros((2, 4))
    unfolding = tree.parent, first_step.astype(np.int32), tree.value.ravel()
    _core.add_path_losses(
        *unfolding, model.apply(X), blocks, y[:, None], weights, classes, np.array([delta]), 0, changes
    )
    for row, truth, weight, block in zip(X, y, weights, blocks, strict=True):
        for step in range(4):
            node = [node for node in naive.path(tree, row) if first_step[node] <= step][-1]
            error = tree.value[node, 0] - (np.eye(classes)[int(truth)] if classes else truth)
            expected[block, step] += weight * sum(loss(abs(part), delta) for part in error)
    np.testing.assert_allclose(changes.cumsum(axis=1), expected)
