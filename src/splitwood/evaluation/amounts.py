"""Tells a target of counts from one of amounts, by figures that add up over a table's chunks."""

from typing import NamedTuple

import numpy as np

from splitwood.arrays import Floats

_SMALL, _LARGE = 10, 1000


class TargetTally(NamedTuple):
    """How many of a target's numbers are of each kind."""

    negative: int = 0
    zero: int = 0
    positive: int = 0
    # These are among the positive ones.
    fractional: int = 0
    small: int = 0
    large: int = 0

    @staticmethod
    def of(y: Floats) -> "TargetTally":
        positive = y[y > 0]
        kinds = y < 0, y == 0, y > 0, positive % 1, positive <= _SMALL, positive > _LARGE
        return TargetTally(*(int(np.count_nonzero(kind)) for kind in kinds))

    def plus(self, other: "TargetTally") -> "TargetTally":
        return TargetTally(*map(int.__add__, self, other))

    @property
    def are_amounts(self) -> bool:
        """Whether they could be counts or amounts: never negative, and not all zero."""
        return self.positive > 0 and not self.negative

    @property
    def are_counts(self) -> bool:
        """Whether they look like counts. Money may be whole too, but is large or leaps from 0."""
        is_gradual = 10 * self.small >= min(self.zero, self.positive)
        return self.are_amounts and not self.fractional and is_gradual and 4 * self.large < self.positive
