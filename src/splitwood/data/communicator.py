"""The processes that hold a table's rows between them.

Each peer has a range of the rows, and all run the same fit in step. Wherever it sums over rows, it asks here
for the sum over all peers. Those sums are exact, so every peer comes to the same model, and so does a single
machine, which is a peer alone. All peers must make the same calls in the same order, from one thread.
"""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import numpy as np

from splitwood import _core
from splitwood.arrays import Array, Floats, Integers

Item = TypeVar("Item")


class Communicator:
    """One alone. splitwood.distributed.cluster.worker has the others."""

    is_single = True
    rank, world_size = 0, 1
    first_row = rows = 0  # of this peer, and of the whole table; unless alone

    def allreduce(self, amounts: Array) -> Array:
        """Item by item. They must be whole numbers, or on a grid."""
        return amounts

    def allgather(self, item: Item, to: int | None = None) -> list[Item]:
        """Each peer's, in the order of their rows. With `to`, only that peer gets them."""
        return [item]

    def save_checkpoints(self, items: Mapping[int, Any]) -> None:
        """Finished work, which a fit that starts again after losing a peer needn't repeat."""

    def load_checkpoints(self, keys: Iterable[int] | None = None) -> dict[int, Any]:
        """Those of the kept items, or all. Each peer may ask for its own."""
        return {}

    def checkpoint_keys(self) -> set[int]:
        return set()

    def sum(self, count: Any) -> int:
        return int(count) if self.is_single else int(self.allreduce(np.array([count], dtype=np.int64))[0])

    def exclusive_scan(self, counts: Any) -> Any:
        """The sum over the peers that hold earlier rows."""
        return sum(self.allgather(counts)[: self.rank], 0 * counts)

    def max(self, value: Any) -> Any:
        return np.max(self.allgather(value), axis=0)

    def concatenate(self, values: Array) -> Array:
        return values if self.is_single else np.concatenate(self.allgather(values))

    def codes(self, keys: Array) -> Integers:
        """Number the distinct keys of all peers from 0, in the order of their first rows."""
        distinct, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        if not self.is_single:
            everyone, firsts = np.unique(self.concatenate(distinct[firsts.argsort()]), return_index=True)
            places = everyone.searchsorted(distinct)[places]
        is_first = np.zeros(firsts.max() + 1, dtype=bool)
        is_first[firsts] = True
        return (is_first.cumsum() - 1)[firsts][places]

    def total(self, terms: Floats) -> float:
        return float(_core.exact_sums(terms, None, 1, self)[0])

    def totals(self, labels: Floats, weights: Floats | None, count: int) -> Floats:
        """As `np.bincount`."""
        terms = np.broadcast_to(1.0, len(labels)) if weights is None else weights
        return _core.exact_sums(terms, labels, count, self)

    def mean(self, values: Floats, weights: Floats | None) -> float:
        if weights is None:
            return self.total(values) / self.sum(len(values))
        return self.total(values * weights) / self.total(weights)

    def on_grid(self, terms: Floats) -> Floats:
        """Rounded just enough that any sum of them is exact."""
        return _core.on_grid(terms, self.total(np.abs(terms)))


SINGLE_PROCESS = Communicator()
