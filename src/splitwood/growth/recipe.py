"""What a method tells the grower: how to score splits, which to choose, and when to stop."""

import math
from dataclasses import dataclass

import numpy as np

from splitwood import _core
from splitwood.arrays import Floats, Integers, Mask


@dataclass(frozen=True)
class Recipe:
    """CART's recipe. Row limits given as floats are shares of the rows that a tree is grown on."""

    criterion: str
    category_penalty: float = 0.0
    directions: tuple[int, ...] = ()  # monotonic constraints by column, or none
    random_cuts: bool = False
    max_features: int | None = None
    seed: int = 0

    max_depth: int | None = None
    max_leaves: int | None = None
    min_split_rows: int | float = 2
    min_leaf_rows: int | float = 1
    min_leaf_weight_share: float = 0.0
    min_impurity_decrease: float = 0.0

    def search_rules(self, rows: int, weight: float) -> _core.SearchRules:
        return _core.SearchRules(
            min_leaf_rows=_in_rows(self.min_leaf_rows, rows),
            min_leaf_weight=self.min_leaf_weight_share * weight,
            category_penalty=self.category_penalty,
            directions=self.directions,
            random_cuts=self.random_cuts,
            seed=self.seed,
        )

    def may_split(self, depth: int, node_rows: Integers, losses: Floats, tree_rows: int) -> Mask:
        if self.max_depth is not None and depth >= self.max_depth:
            return np.zeros(len(node_rows), dtype=bool)
        fewest = max(_in_rows(self.min_split_rows, tree_rows), 2 * _in_rows(self.min_leaf_rows, tree_rows))
        return (node_rows >= fewest) & (losses > 0)

    def choose(self, scores: Floats, losses: Floats, depth: int) -> Integers:
        """Each node's column, given the scores as columns x nodes. A tie goes to the first."""
        if self.max_features is not None and self.max_features < len(scores):
            scores = self._sample_columns(scores, depth)
        return (scores >= scores.max(axis=0) - _core.TIE_TOLERANCE * losses).argmax(axis=0)

    def _sample_columns(self, scores: Floats, depth: int) -> Floats:
        """Hide all but `max_features` columns. If none of those can split a node, draw on until one can."""
        assert self.max_features is not None
        draws = np.random.default_rng([self.seed, depth]).random(scores.shape)
        last_drawn = np.partition(draws, self.max_features - 1, axis=0)[self.max_features - 1]
        first_usable = np.where(scores > -np.inf, draws, 1).min(axis=0)
        return np.where(draws <= np.maximum(last_drawn, first_usable), scores, -np.inf)


def _in_rows(limit: int | float, rows: int) -> int:
    return min(limit, rows + 1) if isinstance(limit, int) else math.ceil(limit * rows)
