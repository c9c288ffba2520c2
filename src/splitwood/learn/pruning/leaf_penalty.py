"""Chooses lookahead search's penalty per leaf by cross-validation, and grows the tree under it."""

from collections.abc import Sequence

import numpy as np

from splitwood import progress
from splitwood.arrays import Floats, Integers
from splitwood.data.folds import Folds
from splitwood.data.training_set import TrainingSet
from splitwood.learn.growth.grower import grow
from splitwood.learn.growth.lookahead import Lookahead
from splitwood.learn.growth.predictions import find_leaves
from splitwood.learn.pruning.cost_complexity import prune_at
from splitwood.learn.pruning.cross_validation import (
    ALPHA_SHARES,
    STRENGTHS,
    CrossValidationScorer,
    PruningChoice,
    choose,
)
from splitwood.model.tree import Tree


def best_tree(data: TrainingSet, lookahead: Lookahead, penalty: float) -> Tree:
    """Return the best tree under this penalty per leaf.

    The search uses bins and may miss a tree, so the exact greedy tree competes too, and wins a tie.
    """
    with progress.unreported():
        greedy = grow(data, lookahead.params)
    trees = prune_at(greedy, penalty), greedy, *lookahead.search(data, data.rows, penalty)
    return cheapest(trees, [*map(lookahead.loss, trees)], penalty)


def cheapest(trees: Sequence[Tree], losses: Sequence[float], penalty: float) -> Tree:
    """Return the tree with the least loss plus penalty. Of equals it takes the smallest, then the first."""
    objectives = np.array(losses) + penalty * np.array([tree.n_leaves for tree in trees])
    is_best = objectives <= objectives.min() + 1e-12 * trees[0].impurity[0]
    return min(
        (tree for tree, best in zip(trees, is_best, strict=True) if best), key=lambda tree: tree.n_leaves
    )


def grow_validated(data: TrainingSet, lookahead: Lookahead, folds: Folds) -> tuple[Tree, PruningChoice]:
    """Return the tree under the cross-validated penalty, and its sizing. The caller applies shrinkage."""
    impurity, steps = data.root_impurity(lookahead.params.criterion), len(folds.masks) + 1
    if impurity == 0 or not folds.masks:
        return best_tree(data, lookahead, 0), PruningChoice(0.0, 0.0)
    scorer = _SearchScorer(data, lookahead, folds, impurity * ALPHA_SHARES)
    for index, mask in enumerate(folds.masks):
        with progress.step(index, steps):
            scorer.score_fold(mask)
    losses = scorer.losses()
    choice = scorer.choice(*_lowest(losses), losses)
    with progress.step(steps - 1, steps):
        tree = best_tree(data, lookahead, choice.alpha)
    return tree, choice


def _lowest(losses: Floats) -> tuple[int, int]:
    """Return the indices of the alpha and the strength with the least loss.

    The bare root wins if it is within noise of that. Otherwise, unlike for CART, no accuracy is traded for
    fewer leaves, since the limits already keep the tree small.
    """
    if (cautious := choose(losses))[0] == 0:
        return cautious
    totals = losses.sum(axis=1)
    (steps,) = np.nonzero(totals.min(axis=0) <= totals.min() + 1e-12)
    step = int(steps[len(steps) // 2])
    return step, int(totals[:, step].argmin())


class _SearchScorer(CrossValidationScorer):
    """Scores each penalty by its own tree, since the best small tree isn't a pruning of a large one."""

    def __init__(self, data: TrainingSet, lookahead: Lookahead, folds: Folds, alphas: Floats) -> None:
        super().__init__(data, lookahead.params, folds, alphas, STRENGTHS)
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
