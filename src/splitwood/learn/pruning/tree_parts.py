"""Divides a tree of many classes into parts whose values are small enough to be held in full."""

from collections.abc import Iterator

import numpy as np

from splitwood.arrays import Integers, Mask
from splitwood.model.class_shares import VALUES_PER_BATCH
from splitwood.model.tree import Tree


def parts_reached(tree: Tree, leaves: Integers) -> Iterator[tuple[Tree, Mask, Integers, Integers]]:
    """Share out rows, given their `leaves`, among subtrees that each hold their rows' whole paths.

    Yield each subtree, which of the tree's nodes it has, its rows' positions, and their leaves in it.
    """
    # In preorder a node's descendants follow it, so rows with close numbers share most of their paths.
    numbers, sizes = tree.preorder()
    order = np.argsort(numbers[leaves], kind="stable")
    step = VALUES_PER_BATCH // tree.value[0].size + 1
    for rows in np.split(order, 1 + np.flatnonzero(np.diff(numbers[leaves[order]] // step))):
        first, last = numbers[leaves[rows[[0, -1]]]]
        splits = (numbers <= last) & (numbers + sizes > first) & ~tree.is_leaf
        kept = splits[tree.parent]
        kept[0] = True
        yield tree.pruned_to(splits).in_full(), kept, rows, np.flatnonzero(kept).searchsorted(leaves[rows])
