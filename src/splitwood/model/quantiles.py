"""Quantiles of the target, from the leaves of bagged regression trees (Meinshausen, 2006).

Each leaf keeps one training target, at a quantile of its rows that differs from tree to tree. Those quantiles
are spread evenly, so together the trees sample the distribution, without the model storing the rows. Trees
put like targets together, so on a noisy table the sample is too narrow. A shift at each quantile mends that.
"""

from typing import Any

import numpy as np

from splitwood import _core
from splitwood.arrays import Floats, Integers
from splitwood.model.tree import Tree

_GOLDEN = (5**0.5 - 1) / 2
# A smaller leaf holds the same nearest rows in every tree, and so would understate the spread.
NEIGHBOURS = 15
_LOWER_QUANTILES = [0.002, 0.01, 0.025, 0.05, 0.1, 0.175, 0.25, 0.375]
QUANTILE_GRID = np.array([*_LOWER_QUANTILES, 0.5, *(1 - quantile for quantile in reversed(_LOWER_QUANTILES))])
# A quantile's spread is the distance between the quantiles on each side of it, so it follows any skew.
_GRID_AND_SIDES = np.stack(
    [QUANTILE_GRID, np.maximum(QUANTILE_GRID - 0.25, 0.02), np.minimum(QUANTILE_GRID + 0.25, 0.98)]
)


def read_quantiles(quantiles: Any) -> Floats:
    """Return the user's `quantiles` as an array, after checking them."""
    shares = np.asarray(quantiles)
    is_list_of_numbers = shares.dtype.kind in "iuf" and shares.ndim <= 1 and shares.size
    if not is_list_of_numbers or not np.all((shares >= 0) & (shares <= 1)):
        raise ValueError(f"quantiles must be numbers from 0 to 1, such as [0.05, 0.95], not {quantiles!r}.")
    return shares


def share_for(tree_number: Any) -> Any:
    """Return the quantile at which this tree's leaves keep a target."""
    return (tree_number * _GOLDEN + 0.5) % 1


def sampled_targets(tree: Tree, nodes: Integers, shares: Floats) -> Floats:
    """Return the nodes' sampled targets: (n_nodes, n_shares, n_outputs).

    A small leaf takes its target from beneath an ancestor that is large enough.
    """
    found = _core.find_neighbours(
        tree.child_count, tree.n_node_samples, tree.weighted_n_node_samples, NEIGHBOURS, shares, nodes
    ).reshape(len(nodes), len(shares))
    values = tree.value[:, :, 0].take(found, axis=0)
    if tree.leaf_target is None:
        return values
    return np.where(np.isnan(kept := tree.leaf_target[found]), values, kept)


def quantiles_and_spreads(ascending: Floats, counts: Integers) -> tuple[Floats, Floats]:
    """Return the samples' quantiles and spreads, each (n_rows, n_outputs, len(QUANTILE_GRID)).

    `ascending` is (n_rows, n_outputs, n_samples), and `counts` says how many samples each row has.
    """
    counts = counts[:, None, None]
    places = np.clip(_GRID_AND_SIDES.ravel() * (counts + 1) - 1, 0, counts - 1)
    quantiles, below, above = np.split(_between(ascending, places), 3, axis=2)
    return quantiles, above - below


def shifted_quantiles(samples: Floats, shifts: Floats, shares: list[float]) -> Floats:
    """Return calibrated quantiles (n_rows, n_outputs, n_shares) of samples along the last axis."""
    ascending = np.sort(samples)
    quantiles, spreads = quantiles_and_spreads(ascending, np.array([samples.shape[2]]))
    # Sorted, so that no two quantiles cross, whichever are asked for.
    shifted = np.sort(quantiles + shifts * spreads)
    lowest, highest = (
        np.minimum(shifted[:, :, :1], ascending[:, :, :1]),
        np.maximum(shifted[:, :, -1:], ascending[:, :, -1:]),
    )
    on_grid = np.concatenate([lowest, shifted, highest], axis=2)
    return _between(
        on_grid,
        np.interp(shares, np.r_[0, QUANTILE_GRID, 1], np.arange(len(QUANTILE_GRID) + 2))[None, None],
    )


def _between(ascending: Floats, places: Floats) -> Floats:
    """Interpolate along the last axis at fractional positions."""
    lower, upper = (
        np.take_along_axis(ascending, end(places).astype(np.intp), 2) for end in (np.floor, np.ceil)
    )
    return lower + (upper - lower) * (places % 1)
