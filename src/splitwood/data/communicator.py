"""Collective operations over the workers that hold a table's rows.

Each worker has a range of the rows, and all run the same fit in step. Every sum over rows goes through the
communicator, which adds it up over all workers. Those sums are exact, so every worker reaches the same model,
as does a single process. All workers must make the same calls in the same order, from one thread.
"""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import numpy as np

from splitwood import _core
from splitwood.arrays import Array, Floats, Integers

Item = TypeVar("Item")


class Communicator:
    """Collective operations over the workers.

    This base class is the single-process case, where each is the identity.
    splitwood.distributed.cluster.worker has the subclass for a cluster.
    """

    is_single = True
    rank, world_size = 0, 1
    first_row = rows = 0  # this worker's first row, and the whole table's rows; unset in a single process

    def allreduce(self, array: Array) -> Array:
        """Return the elementwise sum over the workers. To be exact it needs integers, or `on_grid` values."""
        return array

    def allgather(self, item: Item, to: int | None = None) -> list[Item]:
        """Return every worker's item, in rank order. With `to`, the other workers get an empty list."""
        return [item]

    def save_checkpoints(self, items: Mapping[int, Any]) -> None:
        """Store finished work, so that a fit that restarts after losing a worker needn't repeat it."""

    def load_checkpoints(self, keys: Iterable[int] | None = None) -> dict[int, Any]:
        """Return the checkpoints with these keys, or all. Workers may ask for different keys."""
        return {}

    def checkpoint_keys(self) -> set[int]:
        """Return the keys of the stored checkpoints."""
        return set()

    def sum(self, count: Any) -> int:
        """Return the sum of one integer over the workers."""
        return int(count) if self.is_single else int(self.allreduce(np.array([count], dtype=np.int64))[0])

    def exclusive_scan(self, counts: Any) -> Any:
        """Return the sum over the workers of lower rank, which hold the earlier rows."""
        return sum(self.allgather(counts)[: self.rank], 0 * counts)

    def max(self, value: Any) -> Any:
        """Return the elementwise maximum over the workers."""
        return np.max(self.allgather(value), axis=0)

    def concatenate(self, values: Array) -> Array:
        """Return all workers' arrays joined in rank order."""
        return values if self.is_single else np.concatenate(self.allgather(values))

    def codes(self, keys: Array) -> Integers:
        """Number the distinct keys of all workers from 0, in the order of their first rows."""
        distinct, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        if not self.is_single:
            everyone, firsts = np.unique(self.concatenate(distinct[firsts.argsort()]), return_index=True)
            places = everyone.searchsorted(distinct)[places]
        is_first = np.zeros(firsts.max() + 1, dtype=bool)
        is_first[firsts] = True
        return (is_first.cumsum() - 1)[firsts][places]

    def total(self, terms: Floats) -> float:
        """Return the sum of all workers' terms, which doesn't depend on their order."""
        return float(_core.exact_sums(terms, None, 1, self)[0])

    def totals(self, labels: Floats, weights: Floats | None, count: int) -> Floats:
        """Return what `np.bincount` would over all workers' rows, independent of their order."""
        if weights is None:
            return self.allreduce(np.bincount(labels.astype(np.intp), minlength=count)).astype(float)
        return _core.exact_sums(weights, labels, count, self)

    def mean(self, values: Floats, weights: Floats | None) -> float:
        """Return the weighted mean over all workers' rows."""
        if weights is None:
            return self.total(values) / self.sum(len(values))
        return self.total(values * weights) / self.total(weights)

    def on_grid(self, terms: Floats) -> Floats:
        """Return the terms rounded just enough that any sum of them is exact."""
        return _core.on_grid(terms, self.total(np.abs(terms)))


SINGLE_PROCESS = Communicator()
