"""An ensemble's trees as fitted estimators of their own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from splitwood.arrays import Array
from splitwood.learn.learner import DrawnSeed, Trained
from splitwood.learn.tree.base import TreeLearner
from splitwood.methods import METHODS
from splitwood.model.fitted import Model


def unfitted(learner: TreeLearner) -> Any:
    """Return the estimator that has the learner's settings."""
    return METHODS[learner.method].estimator_class(learner.task)(**learner.settings())


def fitted_trees(
    models: Sequence[Model], learners: Sequence[tuple[int, TreeLearner]], seeds: Sequence[int] | None
) -> Iterator[Any]:
    """Yield each tree's estimator. `learners` has each fit's, after the count of trees that it left."""
    begin = 0
    for end, learner in learners:
        for place in range(begin, end):
            tree = unfitted(learner)._keep(Trained(models[place]))
            tree.random_state = tree.random_state if seeds is None else DrawnSeed(seeds[place])
            yield tree
        begin = end


class BoostedTrees(tuple[Any, ...]):
    """A booster's trees. As in scikit-learn's array of them, `[tree, k]` is what one adds to score k."""

    @property
    def shape(self) -> tuple[int, int]:
        """The number of trees, and of the scores that each adds to."""
        return len(self), self[0].n_outputs_

    @property
    def flat(self) -> Iterator[Any]:
        """Each tree for each score."""
        return (self[place] for place in np.ndindex(self.shape))

    def ravel(self) -> Array:
        """Return `flat` as an array."""
        return np.fromiter(self.flat, object)

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, tuple):
            return super().__getitem__(key)
        if not all(isinstance(part, int | np.integer) for part in key):
            return self.ravel().reshape(self.shape)[key]
        place, score = key
        tree = self[place]
        model, score = tree.model_, range(tree.n_outputs_)[score]
        if tree.n_outputs_ == 1:
            return tree
        value = model.tree.value[:, [score]]
        structure = replace(model.tree, observed=value, value=value)
        own = replace(model, structure=structure, targets=(model.targets[score],))
        return type(tree)(**tree.get_params())._keep(Trained(own))
