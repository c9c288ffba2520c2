"""A list of trees as a few long arrays, with each of the trees' own end to end."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from splitwood.arrays import Array, Integers
from splitwood.model.splits import Splits, Surrogates
from splitwood.model.tree import Tree

SPLIT_ARRAYS = {
    "threshold": "<f8",
    "keys": "<f8",
    "child_count": "<i4",
    "feature": "<i4",
    "missing_branch": "<i4",
    "key_count": "<i4",
    "key_branches": "<i4",
}
TREE_ARRAYS = SPLIT_ARRAYS | {
    "n_node_samples": "<i4",
    "weighted_n_node_samples": "<f8",
    "impurity": "<f8",
    "observed": "<f8",
    "value": "<f8",
    "leaf_target": "<f8",
}
SURROGATE_ARRAYS = SPLIT_ARRAYS | {"count": "<i4", "agreement": "<f8"}
ARRAYS = (
    {"node_count": "<i4"}
    | TREE_ARRAYS
    | {f"surrogate_{name}": held for name, held in SURROGATE_ARRAYS.items()}
    | {"significance": "<f8"}
)


def gather(trees: Sequence[Tree]) -> dict[str, Array]:
    """Return the concatenated arrays. One that would be redundant is empty."""
    return {
        name: np.concatenate(
            [np.empty(0, held), *(piece.ravel() for piece in _pieces(trees, name))], dtype=held
        )
        for name, held in ARRAYS.items()
    }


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
            yield getattr(tree.surrogates.splits if field in SPLIT_ARRAYS else tree.surrogates, field)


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
        for name in SPLIT_ARRAYS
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
