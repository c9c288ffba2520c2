"""Chooses lookahead search's penalty per leaf by cross-validation, and grows the tree under it."""

import numpy as np

from splitwood import progress
from splitwood.arrays import Floats, Integers
from splitwood.data.folds import Folds
from splitwood.data.training_set import TrainingSet
from splitwood.learn.growth.grower import grow
from splitwood.learn.growth.lookahead import Lookahead
from splitwood.learn.growth.predictions import find_leaves
from splitwood.learn.pruning.cost_complexity import prune_at
from splitwood.learn.pruning.sizing import ALPHA_SHARES, STRENGTHS, CrossValidationScorer, Sizing, choose
from splitwood.model.tree import Tree


def best_tree(data: TrainingSet, lookahead: Lookahead, penalty: float) -> Tree:
    """The search keeps to bins and may miss a tree, so the greedy one competes too, and wins a tie."""
    with progress.unreported():
        greedy = grow(data, lookahead.recipe)
    trees = prune_at(greedy, penalty), greedy, *lookahead.search(data, data.rows, penalty)
    objectives = np.array([lookahead.loss(tree) + penalty * tree.n_leaves for tree in trees])
    is_best = objectives <= objectives.min() + 1e-12 * greedy.impurity[0]
    return min(
        (tree for tree, best in zip(trees, is_best, strict=True) if best), key=lambda tree: tree.n_leaves
    )


def grow_validated(data: TrainingSet, lookahead: Lookahead, folds: Folds) -> tuple[Tree, Sizing]:
    """The tree is still to be shrunk."""
    impurity, steps = data.root_impurity(lookahead.recipe.criterion), len(folds.masks) + 1
    if impurity == 0 or not folds.masks:
        return best_tree(data, lookahead, 0), Sizing(0.0, 0.0)
    judge = _SearchScorer(data, lookahead, folds, impurity * ALPHA_SHARES)
    for index, masks in enumerate(folds.masks):
        with progress.step(index, steps):
            judge.score_fold(masks)
    losses = judge.losses()
    sizing = judge.sizing(*_lowest(losses), losses)
    with progress.step(steps - 1, steps):
        tree = best_tree(data, lookahead, sizing.alpha)
    return tree, sizing


def _lowest(losses: Floats) -> tuple[int, int]:
    """The step and strength of the least loss, unless the bare root is within noise of it.

    The limits already keep the tree small, so unlike CART's it gives up no accuracy for fewer leaves.
    """
    if (cautious := choose(losses))[0] == 0:
        return cautious
    totals = losses.sum(axis=1)
    (steps,) = np.nonzero(totals.min(axis=0) <= totals.min() + 1e-12)
    step = int(steps[len(steps) // 2])
    return step, int(totals[:, step].argmin())


class _SearchScorer(CrossValidationScorer):
    """The best small tree isn't a pruning of the best large one, so each penalty is scored by its own."""

    def __init__(self, data: TrainingSet, lookahead: Lookahead, folds: Folds, alphas: Floats) -> None:
        super().__init__(data, lookahead.recipe, folds, alphas, STRENGTHS)
        self._lookahead = lookahead

    def _score(self, train: Integers, test: Integers) -> None:
        trees = self._lookahead.search(self._data, train)
        sizes, losses = np.array([(tree.n_leaves, self._lookahead.loss(tree)) for tree in trees]).T
        chosen = (losses + self._alphas[:, None] * sizes).argmin(axis=1)
        self.leaves += sizes[chosen]
        held_out = np.zeros((len(trees), *self._changes.shape[:2], 1))
        for place in np.unique(chosen):
            tree = trees[place]
            leaves = find_leaves(self._data, tree, test).astype(np.int64)
            self._add_losses(tree, np.zeros(tree.node_count, np.int32), test, leaves, held_out[place])
        self._changes += np.diff(held_out[chosen, :, :, 0].transpose(1, 2, 0), prepend=0)
