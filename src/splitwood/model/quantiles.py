"""What each leaf of a bagged regression tree says about the target's spread (Meinshausen, 2006).

A leaf offers one training target, at a share of its weight that differs from tree to tree. The shares are
spread evenly, so together the trees trace the distribution, without the model storing the rows.
"""

import numpy as np

from splitwood.arrays import Floats
from splitwood.model.tree import Tree

_GOLDEN = (5**0.5 - 1) / 2
# A smaller leaf holds the same nearest rows in every tree, and so would understate the spread.
_FEWEST_ROWS = 15


def share_for(tree_number: int) -> float:
    return (tree_number * _GOLDEN + 0.5) % 1


def offered_targets(tree: Tree, tree_number: int) -> Floats:
    """Nodes x outputs. A small leaf offers a target from beneath its first ancestor that has enough rows."""
    nodes = np.arange(tree.node_count)
    for depth in tree.depths[1:]:
        nodes[depth] = np.where(
            tree.n_node_samples[depth] < _FEWEST_ROWS, nodes[tree.parent[depth]], nodes[depth]
        )
    within_family = tree.weighted_n_node_samples / tree.weighted_n_node_samples[tree.parent]
    reached = np.cumsum(within_family)
    shares = np.full(tree.node_count, share_for(tree_number))
    walking = np.flatnonzero(tree.is_leaf & ~tree.is_leaf[nodes])
    while len(walking):
        first = tree.first_child[nodes[walking]]
        goal = reached[first - 1] + shares[walking]
        chosen = np.clip(reached.searchsorted(goal), first, first + tree.child_count[nodes[walking]] - 1)
        nodes[walking] = chosen
        shares[walking] = np.clip(
            (goal - reached[chosen - 1]) / np.maximum(within_family[chosen], 1e-100), 0, 1
        )
        walking = walking[tree.child_count[chosen] > 0]
    values = tree.value[nodes, :, 0]
    return (
        values
        if tree.leaf_target is None
        else np.where(np.isnan(kept := tree.leaf_target[nodes]), values, kept)
    )
