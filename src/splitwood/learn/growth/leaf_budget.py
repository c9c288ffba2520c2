"""Best-first growth under a leaf limit, a whole depth at a time.

Best-first growth reaches a split only through its ancestors, so it makes splits in order of priority: the
lowest score on the path to them. Once enough splits outrank one, it can never be made. The grower stops
at those, and `Tree.best_first` then picks among the rest exactly as one-at-a-time growth would.
"""

import numpy as np

from splitwood.arrays import Floats, Integers, Mask


class LeafBudget:
    def __init__(self, max_leaves: int) -> None:
        self._splits = max_leaves - 1
        self._leaders = np.empty(0)  # the highest priorities of the depths so far
        self._priorities = np.array([np.inf])  # of the frontier: inherited, then each node's own
        self._is_sure = np.array([True])

    def _bar(self) -> float:
        return self._leaders.min() if len(self._leaders) >= self._splits else -np.inf

    def in_reach(self, depth: int) -> Mask:
        return (self._priorities >= self._bar()) & (depth < self._splits)

    def admit(self, scores: Floats, child_count: Integers) -> Mask:
        """Which of the frontier's splits may yet be made."""
        self._priorities = np.minimum(self._priorities, scores)
        # A split with many branches may not fit, and then takes no other's place.
        self._is_sure = self._is_sure & (child_count <= 2)
        self._leaders = np.sort(np.concatenate([self._leaders, self._priorities[self._is_sure]]))[::-1][
            : self._splits
        ]
        return self._priorities >= self._bar()

    def descend(self, child_count: Integers) -> None:
        self._priorities = np.repeat(self._priorities, child_count)
        self._is_sure = np.repeat(self._is_sure, child_count)
