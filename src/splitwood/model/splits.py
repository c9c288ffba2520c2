"""The tests at a list of nodes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from splitwood.arrays import Floats, Integers, Mask

NO_FEATURE = -2
NOT_SEEN = -1


@dataclass(frozen=True, eq=False)
class Splits:
    """One item per node, but for the two level arrays, which list every node's levels end to end.

    A split on levels gives a branch for each level that reached it in training. Any other split sends
    `value <= threshold` to branch 0 and the rest to branch 1; a threshold of infinity asks "is it missing?".
    """

    child_count: Integers  # 0 at a leaf
    feature: Integers  # NO_FEATURE at a leaf
    threshold: Floats  # NaN at a leaf and at a split on levels
    gap_branch: Integers  # NOT_SEEN if no gap reached the node in training
    level_count: Integers
    level_codes: Integers  # ascending within a node
    level_branches: Integers

    @cached_property
    def first_level(self) -> Integers:
        return np.cumsum(self.level_count, dtype=np.int64) - self.level_count

    def levels_at(self, node: int) -> tuple[Integers, Integers]:
        """The node's level codes, and the branch of each."""
        span = slice(self.first_level[node], self.first_level[node] + self.level_count[node])
        return self.level_codes[span], self.level_branches[span]

    def fields_keeping(self, splits: Mask, nodes: Mask | slice = slice(None)) -> dict[str, Any]:
        """The fields of `nodes`, with a leaf wherever `splits` is false. Each kept split's node is kept."""
        kept_levels = np.repeat(splits, self.level_count)
        splits = splits[nodes]
        return {
            "child_count": np.where(splits, self.child_count[nodes], 0),
            "feature": np.where(splits, self.feature[nodes], NO_FEATURE),
            "threshold": np.where(splits, self.threshold[nodes], np.nan),
            "gap_branch": np.where(splits, self.gap_branch[nodes], NOT_SEEN),
            "level_count": np.where(splits, self.level_count[nodes], 0),
            "level_codes": self.level_codes[kept_levels],
            "level_branches": self.level_branches[kept_levels],
        }
