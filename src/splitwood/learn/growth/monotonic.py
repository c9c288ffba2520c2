"""Monotonic constraints.

While a tree grows, each split on a constrained column must go the right way. Leaves of different subtrees may
still be out of order, and those are then pooled to their weighted mean, as in isotonic regression.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from splitwood import _core
from splitwood.data.schema import Schema
from splitwood.model.tree import Tree

# The work grows with the square of the leaves. So a larger tree pools only this many of its heaviest nodes,
# and clips the values beneath them.
_MOST_LEAVES_POOLED, _MOST_LEAVES_POOLED_IN_FOREST = 1024, 128


def enforced(tree: Tree, schema: Schema, monotonic_cst: Sequence[int], in_forest: bool = False) -> Tree:
    """Return the tree with values that obey `monotonic_cst`, which has a sign for each column or is empty."""
    if not monotonic_cst:
        return tree
    most = _MOST_LEAVES_POOLED_IN_FOREST if in_forest else _MOST_LEAVES_POOLED
    value, before = tree.value.copy(), np.ascontiguousarray(tree.value[:, 0, -1])
    signs = [
        *monotonic_cst,
        *[0] * (len(schema.columns) - len(monotonic_cst)),
    ]  # a model lists none for derived ones
    value[:, 0, -1] = after = _core.make_monotonic(tree, schema.kinds, before, signs, most)
    if value.shape[2] == 2:
        value[after != before, 0, 0] = 1 - after[after != before]
    return replace(tree, value=value)


def without_redundant_splits(tree: Tree) -> Tree:
    """Drop the splits whose whole subtree predicts one value after the constraints were enforced."""
    moves = (tree.value != tree.value[tree.parent]).any(axis=(1, 2)).astype(np.int64)
    return tree.pruned_to(tree.sum_upward(moves) > moves)
