"""Trees as a model file holds them: in batches, each of which is compressed array by array."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from splitwood import progress
from splitwood.arrays import Array, Floats
from splitwood.caching import cached_property
from splitwood.model.array_codec import compress, count_items, decompress, inflate
from splitwood.model.splits import Splits
from splitwood.model.tree import Tree
from splitwood.model.tree_arrays import ARRAYS, SPLIT_ARRAYS, gather
from splitwood.model.tree_batches import LazyTrees, TreeBatch
from splitwood.threads import count_threads, map_in_threads

# A batch ends at so many nodes or values. Its arrays then stay in cache, and threads can share a file.
_NODES_PER_BATCH, _VALUES_PER_BATCH = 200_000, 4_000_000
_MOST_BATCHES_KEPT = 4
# Predicting needs only the leaves' values, so the splits' are kept apart.
_IN_TWO_PARTS = ("observed", "value")
STORED_ARRAYS = {
    stored: held
    for name, held in ARRAYS.items()
    for stored in ([f"leaf_{name}", f"split_{name}"] if name in _IN_TWO_PARTS else [name])
}

Result = TypeVar("Result")


def header_key(name: str) -> str:
    """Return an array's name in the file, which was fixed by format 1."""
    return name.replace("missing_branch", "gap_branch")


def in_threads(job: Callable[[Any], Result], batches: Sequence[Any]) -> list[Result]:
    with progress.unreported():
        return map_in_threads(job, batches, count_threads(None) if len(batches) > 1 else 1)


def pack(trees: Sequence[Tree]) -> list[dict[str, bytes]]:
    """Return each batch's compressed arrays, by their keys in the header."""
    batches: list[list[Tree]] = [[]]
    nodes = values = 0
    for tree in trees:
        if nodes >= _NODES_PER_BATCH or values >= _VALUES_PER_BATCH:
            batches.append([])
            nodes = values = 0
        batches[-1].append(tree)
        nodes, values = nodes + tree.node_count, values + tree.value.size
    return in_threads(_pack_batch, batches)


def _pack_batch(trees: Sequence[Tree]) -> dict[str, bytes]:
    arrays, width = gather(trees), math.prod(trees[0].value.shape[1:])
    is_leaf, packed = arrays["child_count"] == 0, {}
    for name, items in arrays.items():
        if name not in _IN_TWO_PARTS:
            packed[header_key(name)] = compress(items)
            continue
        by_node = items.reshape(-1, width)
        for part, nodes in ("leaf", is_leaf), ("split", ~is_leaf):
            packed[f"{part}_{name}"] = compress(
                by_node.compress(nodes[: len(by_node)], axis=0).ravel(), width
            )
    return packed


def _read_counts(read: Callable[[str, int], Array], trees: int) -> dict[str, int]:
    """Return each array's length, with one value a node. `read` takes an array's name and its length."""

    def total(name: str, length: int) -> int:
        return max(int(read(name, length).sum(dtype=np.int64)), 0)

    nodes = total("node_count", trees)
    surrogates = total("surrogate_count", nodes)
    lengths = dict.fromkeys(ARRAYS, nodes) | {"node_count": trees, "significance": 2 * nodes}
    for prefix, count in ("", nodes), ("surrogate_", surrogates):
        if len(key_counts := read(f"{prefix}key_count", count)) != count:
            raise ValueError("its arrays differ in length")
        keys = max(int(key_counts.sum(dtype=np.int64)), 0)
        lengths |= {
            prefix + name: keys if name in ("keys", "key_branches") else count for name in SPLIT_ARRAYS
        }
    return lengths | {"surrogate_agreement": surrogates}


def _cut(
    sizes: dict[str, int], names: Sequence[str], data: memoryview
) -> tuple[dict[str, memoryview], memoryview]:
    packed = {}
    for name in names:
        size = sizes[header_key(name)]
        if type(size) is not int or not 0 <= size <= len(data):
            raise ValueError("its arrays don't fill it")
        packed[name], data = data[:size], data[size:]
    return packed, data


def unpack_version_1(
    sizes: dict[str, int], data: memoryview, trees: int, shape: tuple[int, int]
) -> tuple[dict[str, Array], memoryview]:
    """Return all the trees' arrays, and the data that is left."""
    packed, data = _cut(sizes, [name for name in ARRAYS if name != "significance"], data)

    def read(name: str, length: int) -> Array:
        return inflate(packed[name], ARRAYS[name], length)

    lengths = _read_counts(read, trees)
    widths = dict.fromkeys(_IN_TWO_PARTS, math.prod(shape)) | {"leaf_target": shape[0]}
    arrays = {name: read(name, lengths[name] * widths.get(name, 1)) for name in packed}
    return arrays | {"significance": np.empty(0)}, data


@dataclass(frozen=True, eq=False)
class PackedBatch:
    """Some trees' compressed arrays. None is decompressed past the length that the others imply."""

    packed: dict[str, memoryview]
    trees: int
    shape: tuple[int, int]  # that of a node's values

    @staticmethod
    def cut(
        header: dict[str, Any], data: memoryview, shape: tuple[int, int]
    ) -> tuple["PackedBatch", memoryview]:
        """Return the batch that the data starts with, and what is left."""
        packed, data = _cut(header, list(STORED_ARRAYS), data)
        return PackedBatch(packed, count_items(packed["node_count"]), shape), data

    def _read(self, name: str, length: int) -> Array:
        if count_items(self.packed[name]) not in (0, length):
            raise ValueError("its arrays differ in length")
        return decompress(self.packed[name], STORED_ARRAYS[name])

    @cached_property
    def lengths(self) -> dict[str, int]:
        """The length of each stored array, after checking that it has that or is empty."""
        lengths = _read_counts(self._read, self.trees)
        nodes, width = lengths["child_count"], math.prod(self.shape)
        splits = int(np.count_nonzero(self._read("child_count", nodes)))
        for name in _IN_TWO_PARTS:
            lengths |= {f"leaf_{name}": (nodes - splits) * width, f"split_{name}": splits * width}
        lengths["leaf_target"] *= self.shape[0]
        if any(count_items(packed) not in (0, lengths[name]) for name, packed in self.packed.items()):
            raise ValueError("its arrays differ in length")
        return lengths

    def read(self, name: str) -> Array:
        return self._read(name, self.lengths[name])

    def arrays(self) -> dict[str, Array]:
        """Return every array, as `gather` gave them."""
        arrays = {name: self.read(name) for name in ARRAYS if name not in _IN_TWO_PARTS}
        is_leaf, width = arrays["child_count"] == 0, math.prod(self.shape)
        for name in _IN_TWO_PARTS:
            leaves, splits = self.read(f"leaf_{name}"), self.read(f"split_{name}")
            by_node = np.empty((len(is_leaf) if leaves.size else 0, width))
            if leaves.size:  # as one item a node, which NumPy copies faster than rows
                whole = np.dtype((np.void, 8 * width))
                if len(splits) != self.lengths[f"split_{name}"]:
                    raise ValueError("its arrays differ in length")
                nodes = by_node.view(whole)[:, 0]
                nodes[is_leaf], nodes[~is_leaf] = leaves.view(whole), splits.view(whole)
            arrays[name] = by_node.ravel()
        return arrays

    @cached_property
    def _leaf_values(self) -> Floats:
        return self.read("leaf_value" if self.packed["leaf_value"] else "leaf_observed").reshape(
            -1, *self.shape
        )

    def for_prediction(self) -> TreeBatch:
        weights = self.read(
            "weighted_n_node_samples" if self.packed["weighted_n_node_samples"] else "n_node_samples"
        )
        splits = Splits(**{name: self.read(name) for name in SPLIT_ARRAYS})
        return TreeBatch(
            splits, self.read("node_count"), weights.astype(float, copy=False), self._leaf_values
        )


class PackedTrees(LazyTrees):
    """A file's trees, which have no surrogates and never stop at a split.

    `check` is given what predicting needs at once. `unpack` makes and checks the trees, when one is wanted.
    """

    def __init__(
        self,
        batches: list[PackedBatch],
        check: Callable[[TreeBatch], None],
        unpack: Callable[[], tuple[Tree, ...]],
    ) -> None:
        # Only a large model is read again to be laid out, which saves holding it all at once.
        self._ready: dict[PackedBatch, TreeBatch] = {}

        def read(batch: PackedBatch) -> None:
            check(found := batch.for_prediction())
            if len(batches) <= _MOST_BATCHES_KEPT:
                self._ready[batch] = found

        in_threads(read, batches)
        self._batches, self._unpack, self._count = batches, unpack, sum(batch.trees for batch in batches)
        self.shape = batches[0].shape
        self.node_count = sum(batch.lengths["child_count"] for batch in batches)

    @cached_property
    def _trees(self) -> tuple[Tree, ...]:
        return self._unpack()

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, place: Any) -> Any:
        return self._trees[place]

    def batches(self) -> Iterator[TreeBatch]:
        for batch in self._batches:
            ready = self._ready.pop(batch, None)
            yield ready or batch.for_prediction()
