"""Best-first growth under a leaf limit, a whole depth at a time.

Best-first growth reaches a split only through its ancestors, so it makes splits in order of priority: the
lowest score on the path to them. Once enough splits outrank one, it can never be made. The grower stops
at those, and `Tree.best_first` then picks among the rest exactly as one-at-a-time growth would.
"""

import numpy as np

from splitwood.arrays import Floats, Integers, Mask


class LeafBudget:
    """Tracks which nodes of the current depth best-first growth could still split."""

    def __init__(self, max_leaves: int) -> None:
        self._splits = max_leaves - 1
        self._top_priorities = np.empty(0)  # the highest priorities of all depths so far
        self._priorities = np.array([np.inf])  # (n_nodes,): the parent's, until `admit` sets each node's own
        self._always_fits = np.array([True])

    def _cutoff(self) -> float:
        return self._top_priorities.min() if len(self._top_priorities) >= self._splits else -np.inf

    def in_reach(self, depth: int) -> Mask:
        """Return which of the frontier's nodes are worth searching for a split."""
        return (self._priorities >= self._cutoff()) & (depth < self._splits)

    def admit(self, scores: Floats, child_count: Integers) -> Mask:
        """Record the frontier's scores, and return which of its splits may still be made."""
        self._priorities = np.minimum(self._priorities, scores)
        # A multiway split may not fit in the budget, so neither it nor its descendants can displace another.
        self._always_fits = self._always_fits & (child_count <= 2)
        self._top_priorities = np.sort(
            np.concatenate([self._top_priorities, self._priorities[self._always_fits]])
        )[::-1][: self._splits]
        return self._priorities >= self._cutoff()

    def descend(self, child_count: Integers) -> None:
        """Move to the next depth, where each node inherits its parent's priority."""
        self._priorities = np.repeat(self._priorities, child_count)
        self._always_fits = np.repeat(self._always_fits, child_count)
