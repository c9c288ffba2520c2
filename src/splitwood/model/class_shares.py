"""The class shares of a large tree's nodes, without the zeros. Most nodes hold only a few of many classes."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from splitwood.arrays import Floats, Integers, Mask, is_whole

_FEWEST_CLASSES, _FEWEST_CELLS = 8, 100_000
VALUES_PER_BATCH = 500_000


def is_worth_listing(rows: int, classes: int) -> bool:
    """Return whether a tree on this many rows should keep only the classes that each node holds."""
    return classes >= _FEWEST_CLASSES and rows * classes >= _FEWEST_CELLS


class ClassShares(NDArrayOperatorsMixin):
    """It reads as a read-only array of (n_nodes, n_outputs, n_classes).

    Taking some nodes expands only those. Any other use expands them all, into an array that isn't kept.
    """

    dtype, ndim = np.dtype(float), 3

    def __init__(
        self, counts: Integers, places: Integers, shares: Floats, node_shape: tuple[int, ...]
    ) -> None:
        """Each node has `counts` of the `shares`, at these `places` among its outputs' classes."""
        self._width = math.prod(node_shape)
        self._starts = np.zeros(len(counts) + 1, np.int32 if len(shares) < 2**31 else np.int64)
        np.cumsum(counts, out=self._starts[1:])
        self._places, self._shares = places.astype(np.min_scalar_type(self._width), copy=False), shares
        self.shape = (len(counts), *node_shape)

    @staticmethod
    def of(values: Floats) -> "ClassShares":
        by_node = values.reshape(len(values), -1)
        nodes, places = np.divmod(cells := np.flatnonzero(by_node), by_node.shape[1])
        return ClassShares(
            np.bincount(nodes, minlength=len(values)), places, by_node.take(cells), values.shape[1:]
        )

    @staticmethod
    def join(parts: Sequence["ClassShares"]) -> "ClassShares":
        return ClassShares(
            np.concatenate([np.diff(part._starts) for part in parts]),
            np.concatenate([part._places for part in parts]),
            np.concatenate([part._shares for part in parts]),
            parts[0].shape[1:],
        )

    def subset(self, nodes: Mask) -> "ClassShares":
        is_kept = np.repeat(nodes, counts := np.diff(self._starts))
        return ClassShares(counts[nodes], self._places[is_kept], self._shares[is_kept], self.shape[1:])

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def size(self) -> int:
        return len(self) * self._width

    def __array__(self, dtype: Any = None, copy: Any = None) -> Floats:
        return self._expand(np.diff(self._starts), slice(None)).astype(dtype or float, copy=False)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(output, ClassShares) for output in options.get("out", ())):
            raise ValueError("A tree's class shares are read-only.")
        return getattr(ufunc, method)(*map(in_full, inputs), **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # such as the protocols that pickle and NumPy look for
            raise AttributeError(name)
        (values := np.asarray(self)).flags.writeable = False  # or `fill` would seem to work
        return getattr(values, name)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple):
            if key and is_whole(key[0]):
                return self[key[0]][key[1:]]
            is_one_output = len(key) == 2 and np.ndim(key[0]) == 1 and is_whole(key[1])
            return self[key[0]][:, key[1]] if is_one_output else np.asarray(self)[key]
        firsts = self._starts[:-1][key]
        counts = np.ravel(self._starts[1:][key] - firsts)
        ends = counts.cumsum()
        entries = np.repeat(np.ravel(firsts) - (ends - counts), counts) + np.arange(counts.sum())
        return self._expand(counts, entries).reshape(*firsts.shape, *self.shape[1:])

    def take(self, nodes: Any, axis: int | None = None) -> Floats:
        return self[nodes] if axis == 0 else np.asarray(self).take(nodes, axis)

    def compress(self, nodes: Mask, axis: int | None = None) -> Floats:
        return np.asarray(self.subset(nodes)) if axis == 0 else np.asarray(self).compress(nodes, axis)

    def _expand(self, counts: Integers, entries: Integers | slice) -> Floats:
        values = np.zeros(len(counts) * self._width)
        cells = np.repeat(np.arange(0, len(values), self._width), counts)
        cells += self._places[entries].astype(np.intp)
        values[cells] = self._shares[entries]
        return values.reshape(len(counts), *self.shape[1:])


def in_full(values: Any) -> Any:
    """Return class shares as an array, and anything else as it is."""
    return np.asarray(values) if isinstance(values, ClassShares) else values


def in_batches(values: Any) -> Iterator[Floats]:
    """Yield the nodes' values as arrays, a few nodes at a time if they have to be expanded."""
    step = VALUES_PER_BATCH // values[0].size + 1 if isinstance(values, ClassShares) else len(values)
    return (values[first : first + step] for first in range(0, len(values), step))


def values_of(values: Any, nodes: Mask) -> Any:
    """Return some nodes' values, in the form that they came in."""
    return values.subset(nodes) if isinstance(values, ClassShares) else values[nodes]
