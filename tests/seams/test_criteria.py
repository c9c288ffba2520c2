"""Every registered criterion is in the core, and its split search agrees with its own impurity."""

import numpy as np
import pytest

from samples import ROOT
from splitwood.criteria import CRITERIA
from splitwood.learn.growth.grower import grow
from splitwood.learn.growth.params import TreeParams
from splitwood.learn.tree.cart import Cart


def test_each_header_has_a_record():
    assert {path.stem for path in (ROOT / "core/criteria").glob("*.hpp")} == set(CRITERIA)


@pytest.mark.parametrize("max_bins", [None, 255], ids=["exact", "histograms"])
@pytest.mark.parametrize("criterion", CRITERIA.values(), ids=list(CRITERIA))
def test_the_root_s_split_is_the_best_by_the_criterion_s_impurity(criterion, max_bins):
    rng = np.random.default_rng(0)
    X, weights = rng.integers(0, 8, (200, 2)).astype(float), rng.uniform(0.5, 1, 200)
    y, learner = 1 + (X[:, 1] + rng.integers(0, 5, 200)) // 4, Cart(task=criterion.task)
    data, params = (
        learner.prepare(learner.read(X, y, weights)),
        TreeParams(criterion.name, max_depth=1, max_bins=max_bins),
    )

    def loss(rows):
        node = grow(data, params, np.flatnonzero(rows).astype(np.int32), min_loss=np.inf)
        return node.impurity[0] * node.weighted_n_node_samples[0]

    best = min(loss(column <= cut) + loss(column > cut) for column in X.T for cut in range(7))
    tree = grow(data, params)
    assert (tree.impurity * tree.weighted_n_node_samples)[1:].sum() == pytest.approx(best)
