"""Hierarchical shrinkage (Agarwal and others, 2022): a node trusts its ancestors more when rows are few.

Each split moves its children's values away from its own by only n / (n + strength) of the observed
difference. The paper's n is the parent's size. Ours is the harmonic mean of the children's sizes, times
their number: the same for an even split, but small when one child is, since the difference is then as
uncertain as that child's value.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from splitwood.arrays import Floats, Mask
from splitwood.model.tree import Tree


def shrink(tree: Tree, strength: float, effective_share: float = 1.0, trusted: Mask | None = None) -> Tree:
    """Return the tree with shrunk values. A split with a `trusted` child gets a strength of at most 1.

    `effective_share` is the table's effective number of rows divided by its actual number.
    """
    if strength == 0:
        return tree
    tree = tree.in_full()
    return replace(tree, value=next(shrunk_values(tree, [strength], effective_share, trusted)))


def shrunk_values(
    tree: Tree, strengths: Iterable[float], effective_share: float = 1.0, trusted: Mask | None = None
) -> Iterator[Floats]:
    """Yield the nodes' shrunk values for each strength. The other arguments are as for `shrink`."""
    parent, observed = tree.parent, tree.value
    inverse_sizes = inverse_split_sizes(tree)[:, None, None] / effective_share
    is_trusted = (
        None if trusted is None else np.bincount(parent, trusted, len(parent))[parent, None, None] > 0
    )
    for strength in strengths:
        if strength == 0:
            yield observed
            continue
        values = observed.take(parent, axis=0)
        np.subtract(observed, values, out=values)
        values /= 1 + inverse_sizes * (
            strength if is_trusted is None else np.where(is_trusted, min(strength, 1), strength)
        )
        values[0] = observed[0]
        for nodes in tree.depths[1:]:
            values[nodes] += values.take(parent[nodes], axis=0)
        yield within_range(values, observed)


def inverse_split_sizes(tree: Tree) -> Floats:
    """Return for each node 1 / n of its parent's split, with sizes in rows of average weight."""
    share = tree.weighted_n_node_samples / tree.weighted_n_node_samples[0]
    inverse_rows = 1 / np.maximum(share * tree.n_node_samples[0], 1e-100)
    totals = np.bincount(tree.parent[1:], inverse_rows[1:], minlength=tree.node_count)
    return (totals / np.maximum(tree.child_count, 1).astype(float) ** 2)[tree.parent]


def within_range(values: Floats, observed: Floats) -> Floats:
    """Clip the values to valid shares, or to the observed range.

    A lightly shrunk split below a heavily shrunk one can overshoot.
    """
    if values.shape[2] == 1:
        return np.clip(values, observed.min(axis=0), observed.max(axis=0), out=values)
    if values.min() < 0:
        np.maximum(values, 0, out=values)
        values /= np.einsum("noc->no", values)[:, :, None]
    return np.minimum(values, 1, out=values)
