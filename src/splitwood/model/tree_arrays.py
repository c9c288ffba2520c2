"""A list of trees as the file holds it: each of their arrays, end to end."""

import math
import zlib
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from splitwood import progress
from splitwood.arrays import Array, Integers
from splitwood.model.splits import Splits, Surrogates
from splitwood.model.tree import Tree
from splitwood.threads import count_threads, map_in_threads

_MOST_NODES_FOR_ONE_THREAD = 100_000
# At the compression level that `pack` uses, zlib shrinks nothing more than about 230 times.
MOST_INFLATION = 300
_MOST_DISTINCT = 2**16
_SPLIT_ARRAYS = {
    "threshold": "<f8",
    "keys": "<f8",
    "child_count": "<i4",
    "feature": "<i4",
    "missing_branch": "<i4",
    "key_count": "<i4",
    "key_branches": "<i4",
}
TREE_ARRAYS = _SPLIT_ARRAYS | {
    "n_node_samples": "<i4",
    "weighted_n_node_samples": "<f8",
    "impurity": "<f8",
    "observed": "<f8",
    "value": "<f8",
    "leaf_target": "<f8",
}
SURROGATE_ARRAYS = _SPLIT_ARRAYS | {"count": "<i4", "agreement": "<f8"}
ARRAYS = (
    {"node_count": "<i4"}
    | TREE_ARRAYS
    | {f"surrogate_{name}": held for name, held in SURROGATE_ARRAYS.items()}
    | {"significance": "<f8"}
)


def header_key(name: str) -> str:
    """Return an array's name in the file, which was fixed by format 1."""
    return name.replace("missing_branch", "gap_branch")


def pack(trees: Sequence[Tree], is_compact: bool) -> tuple[dict[str, bytes], dict[str, int]]:
    """Return the compressed arrays by their keys in the header, and the lengths of their dictionaries.

    If `is_compact`, an array of few distinct values is stored as a dictionary of those and an index.
    """
    dictionaries = {}

    def compress(name: str) -> bytes:
        pieces = (np.ascontiguousarray(piece, ARRAYS[name]).ravel() for piece in _pieces(trees, name))
        if is_compact and (items := np.concatenate([np.empty(0, ARRAYS[name]), *pieces])).size:
            # By their bits, which tell -0 from 0.
            distinct, index = np.unique(items.view(f"<u{items.itemsize}"), return_inverse=True)
            pieces = (one for one in [items])
            if len(distinct) <= min(_MOST_DISTINCT, len(items) // 2):
                dictionaries[header_key(name)] = len(distinct)
                index = index.astype(_index_type(len(distinct)))
                pieces = (_byte_planes(one) for one in (distinct, index))
        packer = zlib.compressobj(1)
        return b"".join([*(packer.compress(piece.data) for piece in pieces), packer.flush()])

    threads = (
        count_threads(None) if sum(tree.node_count for tree in trees) > _MOST_NODES_FOR_ONE_THREAD else 1
    )
    with progress.unreported():
        packed = dict(
            zip(map(header_key, ARRAYS), map_in_threads(compress, list(ARRAYS), threads), strict=True)
        )
    return packed, dict(sorted(dictionaries.items()))


def _index_type(distinct: int) -> np.dtype[Any]:
    return np.dtype("u1" if distinct <= 256 else "<u2")


def _byte_planes(items: Array) -> Array:
    """Return the items' first bytes, then their second, and so on, which compresses better."""
    return items.view(np.uint8).reshape(len(items), -1).T.ravel()


def _from_byte_planes(planes: Array, stored_as: np.dtype[Any]) -> Array:
    return np.ascontiguousarray(planes.reshape(stored_as.itemsize, -1).T).view(stored_as).ravel()


def gather(trees: Sequence[Tree]) -> dict[str, Array]:
    """Return the concatenated arrays, as `unpack` would."""
    return {
        name: np.concatenate(
            [np.empty(0, held), *(piece.ravel() for piece in _pieces(trees, name))], dtype=held
        )
        for name, held in ARRAYS.items()
    }


def unpack(
    sizes: dict[str, int], dictionaries: dict[str, int], data: memoryview, trees: int, shape: tuple[int, int]
) -> tuple[dict[str, Array], memoryview]:
    """Return the arrays, and the data that is left. None is inflated past the length that others imply."""
    packed, arrays = {}, {"significance": np.empty(0)}
    for name in ARRAYS:
        if name == "significance" and name not in sizes:  # format 1 has none
            continue
        size = sizes[header_key(name)]
        packed[name], data = data[:size], data[size:]

    def read(name: str, length: int) -> int:
        """Inflate one array. If it holds counts, return their total."""
        stored_as, distinct = np.dtype(ARRAYS[name]), dictionaries.get(header_key(name))
        arrays[name] = (
            _inflate(packed[name], stored_as, length)
            if distinct is None
            else _inflate_indexed(packed[name], stored_as, length, distinct)
        )
        return max(int(arrays[name].sum(dtype=np.int64)), 0) if name.endswith("count") else 0

    def read_splits(prefix: str, count: int) -> None:
        keys = read(f"{prefix}key_count", count)
        if len(arrays[f"{prefix}key_count"]) != count:
            raise ValueError("its arrays differ in length")
        for name in _SPLIT_ARRAYS.keys() - {"key_count"}:
            read(prefix + name, keys if name in ("keys", "key_branches") else count)

    read_splits("", nodes := read("node_count", trees))
    widths = {"observed": math.prod(shape), "value": math.prod(shape), "leaf_target": shape[0]}
    for name in TREE_ARRAYS.keys() - _SPLIT_ARRAYS.keys():
        read(name, nodes * widths.get(name, 1))
    read_splits("surrogate_", surrogates := read("surrogate_count", nodes))
    read("surrogate_agreement", surrogates)
    if "significance" in packed:
        read("significance", 2 * nodes)
    return arrays, data


def _inflate(packed: memoryview, stored_as: np.dtype[Any], most_items: int) -> Array:
    most_bytes = most_items * stored_as.itemsize
    if most_bytes > MOST_INFLATION * len(packed):  # the array must be empty, or the file is damaged
        most_bytes = 0
    inflater = zlib.decompressobj()
    plain = inflater.decompress(packed, most_bytes + 1)
    if len(plain) > most_bytes or not inflater.eof:
        raise ValueError("an array is cut short, or longer than it may be")
    return np.frombuffer(plain, stored_as).astype(stored_as.newbyteorder("="), copy=False)


def _inflate_indexed(packed: memoryview, stored_as: np.dtype[Any], most_items: int, distinct: int) -> Array:
    if type(distinct) is not int or not 0 < distinct <= _MOST_DISTINCT:
        raise ValueError("an array's dictionary has a wrong length")
    index_type, start = _index_type(distinct), distinct * stored_as.itemsize
    plain = _inflate(packed, np.dtype(np.uint8), start + most_items * index_type.itemsize)
    dictionary = _from_byte_planes(plain[:start], stored_as).astype(stored_as.newbyteorder("="))
    return dictionary[_from_byte_planes(plain[start:], index_type)]


def _pieces(trees: Sequence[Tree], name: str) -> Iterator[Array]:
    """Yield one array of each tree, or nothing if that array would be redundant."""
    if name == "value" and all(tree.value is tree.observed for tree in trees):
        return
    if name == "weighted_n_node_samples" and all(
        np.array_equal(tree.weighted_n_node_samples, tree.n_node_samples) for tree in trees
    ):
        return
    if name == "leaf_target" and all(tree.leaf_target is None for tree in trees):
        return
    if name == "significance" and any(tree.significance is None for tree in trees):
        return
    for tree in trees:
        if name == "leaf_target" and tree.leaf_target is None:
            yield np.full(tree.value.shape[:2], np.nan)
        elif not name.startswith("surrogate_"):
            yield np.asarray(getattr(tree, name))
        elif tree.surrogates:
            field = name.removeprefix("surrogate_")
            yield getattr(tree.surrogates.splits if field in _SPLIT_ARRAYS else tree.surrogates, field)


def end_to_end(arrays: dict[str, Array], shape: tuple[int, int], stops: bool) -> Tree:
    """Put all the nodes in one Tree, to check them at once. Its methods don't apply to such a forest."""
    fields = {name: arrays[name] for name in TREE_ARRAYS}
    nodes = len(fields["child_count"])
    if not fields["weighted_n_node_samples"].size:
        fields["weighted_n_node_samples"] = fields["n_node_samples"].astype(float)
    observed = fields.pop("observed").reshape(nodes, *shape)
    value, kept = fields.pop("value"), fields.pop("leaf_target")
    surrogate_splits = {name: arrays[f"surrogate_{name}"] for name in SURROGATE_ARRAYS}
    count, agreement = surrogate_splits.pop("count"), surrogate_splits.pop("agreement")
    return Tree(
        **fields,
        observed=observed,
        value=value.reshape(observed.shape) if value.size else observed,
        leaf_target=kept.reshape(nodes, shape[0]) if kept.size else None,
        surrogates=Surrogates(count, Splits(**surrogate_splits), agreement) if len(count) else None,
        stops=stops,
        significance=tests.reshape(nodes, 2) if (tests := arrays["significance"]).size else None,
    )


def separate(joined: Tree, node_counts: Integers) -> tuple[Tree, ...]:
    """Return each tree, as views of the joined arrays."""
    bounds = np.append(0, np.cumsum(node_counts, dtype=np.int64)).tolist()
    return tuple(_tree_within(joined, slice(*ends)) for ends in pairwise(bounds))


def _span(first: Integers, counts: Integers, nodes: slice) -> slice:
    if nodes.start == nodes.stop:
        return slice(0, 0)
    return slice(int(first[nodes.start]), int(first[nodes.stop - 1] + counts[nodes.stop - 1]))


def _splits_within(splits: Splits, nodes: slice) -> dict[str, Array]:
    keys = _span(splits.first_key, splits.key_count, nodes)
    return {
        name: getattr(splits, name)[keys if name in ("keys", "key_branches") else nodes]
        for name in _SPLIT_ARRAYS
    }


def _tree_within(joined: Tree, nodes: slice) -> Tree:
    if surrogates := joined.surrogates:
        places = _span(surrogates.first, surrogates.count, nodes)
        surrogate_splits = Splits(**_splits_within(surrogates.splits, places))
        surrogates = Surrogates(surrogates.count[nodes], surrogate_splits, surrogates.agreement[places])
    observed = joined.observed[nodes]
    return Tree(
        **_splits_within(joined, nodes),
        n_node_samples=joined.n_node_samples[nodes],
        weighted_n_node_samples=joined.weighted_n_node_samples[nodes],
        impurity=joined.impurity[nodes],
        observed=observed,
        value=observed if joined.value is joined.observed else joined.value[nodes],
        leaf_target=None if joined.leaf_target is None else joined.leaf_target[nodes],
        surrogates=surrogates,
        stops=joined.stops,
        significance=None if joined.significance is None else joined.significance[nodes],
    )
