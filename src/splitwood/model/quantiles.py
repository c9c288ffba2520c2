"""What the leaves of bagged regression trees say about the target's spread (Meinshausen, 2006).

A leaf offers one training target, at a share of its weight that differs from tree to tree. The shares are
spread evenly, so together the trees trace the distribution, without the model storing the rows. Trees put
like targets together, so that distribution is too narrow on a noisy table. A shift for each level mends that.
"""

from typing import Any

import numpy as np

from splitwood import _core
from splitwood.arrays import Floats, Integers
from splitwood.model.tree import Tree

_GOLDEN = (5**0.5 - 1) / 2
# A smaller leaf holds the same nearest rows in every tree, and so would understate the spread.
NEIGHBOURS = 15
_LOWER_LEVELS = [0.002, 0.01, 0.025, 0.05, 0.1, 0.175, 0.25, 0.375]
QUANTILE_GRID = np.array([*_LOWER_LEVELS, 0.5, *(1 - quantile for quantile in reversed(_LOWER_LEVELS))])
# A level's spread is the distance between the quantiles on each side of it, so it follows any skew.
_LEVELS_AND_SIDES = np.stack(
    [QUANTILE_GRID, np.maximum(QUANTILE_GRID - 0.25, 0.02), np.minimum(QUANTILE_GRID + 0.25, 0.98)]
)


def share_for(tree_number: Any) -> Any:
    return (tree_number * _GOLDEN + 0.5) % 1


def offered_targets(tree: Tree, nodes: Integers, shares: Floats) -> Floats:
    """Nodes x shares x outputs. A small leaf offers a target from beneath a large enough ancestor."""
    found = _core.find_neighbours(
        tree.child_count, tree.n_node_samples, tree.weighted_n_node_samples, NEIGHBOURS, shares, nodes
    ).reshape(len(nodes), len(shares))
    values = tree.value[:, :, 0].take(found, axis=0)
    if tree.leaf_target is None:
        return values
    return np.where(np.isnan(kept := tree.leaf_target[found]), values, kept)


def quantiles_and_spreads(ascending: Floats, counts: Integers) -> tuple[Floats, Floats]:
    """Both rows x outputs x levels, from rows x outputs x offers, of which each row has `counts`."""
    counts = counts[:, None, None]
    places = np.clip(_LEVELS_AND_SIDES.ravel() * (counts + 1) - 1, 0, counts - 1)
    quantiles, below, above = np.split(_between(ascending, places), 3, axis=2)
    return quantiles, above - below


def shifted_quantiles(offers: Floats, shifts: Floats, shares: list[float]) -> Floats:
    """Rows x outputs x shares, from rows x outputs x offers, and shifts by output and level."""
    ascending = np.sort(offers)
    quantiles, spreads = quantiles_and_spreads(ascending, np.array([offers.shape[2]]))
    # Sorted, so that no two quantiles cross, whichever are asked for.
    shifted = np.sort(quantiles + shifts * spreads)
    lowest, highest = (
        np.minimum(shifted[:, :, :1], ascending[:, :, :1]),
        np.maximum(shifted[:, :, -1:], ascending[:, :, -1:]),
    )
    by_category = np.concatenate([lowest, shifted, highest], axis=2)
    return _between(
        by_category,
        np.interp(shares, np.r_[0, QUANTILE_GRID, 1], np.arange(len(QUANTILE_GRID) + 2))[None, None],
    )


def _between(ascending: Floats, places: Floats) -> Floats:
    """Interpolated along the last axis."""
    lower, upper = (
        np.take_along_axis(ascending, end(places).astype(np.intp), 2) for end in (np.floor, np.ceil)
    )
    return lower + (upper - lower) * (places % 1)
