"""Keeps a validated tree's smoothing through edits. learn/pruning/shrinkage.py describes the method.

A model's file doesn't hold the strength, so each split's is read back from the values that it gave.
"""

import numpy as np

from splitwood.arrays import Floats
from splitwood.data.training_set import TrainingSet
from splitwood.learn.pruning.shrinkage import inverse_split_sizes, within_range
from splitwood.model.tree import Tree

_LEAST_SHARE_KEPT = 1e-6
_ROUNDING = 1e-9


def shrinkage_of(tree: Tree, data: TrainingSet, is_monotonic: bool) -> Floats:
    """Return the strength with which each split was smoothed, which is 0 at a leaf."""
    strengths, splits = np.zeros(tree.node_count), np.flatnonzero(~tree.is_leaf)
    if not len(splits) or tree.value is tree.observed:
        return strengths
    # The differences between neighbouring branches, as observed and as predicted.
    observed, predicted = (np.diff(values[1:], axis=0) for values in (tree.observed, tree.value))
    parents = tree.parent[2:]
    are_siblings = parents == tree.parent[1:-1]
    whole, kept = (
        np.bincount(parents, (observed * own).sum(axis=(1, 2)) * are_siblings, tree.node_count)[splits]
        for own in (observed, predicted)
    )
    shares = np.divide(kept, whole, out=np.ones(len(splits)), where=whole > 0).clip(_LEAST_SHARE_KEPT)
    inverse_sizes = _inverse_sizes(tree, data)[tree.first_child[splits]]
    found = np.where(shares > 1 - _ROUNDING, 0, (1 / shares - 1) / inverse_sizes)
    if is_monotonic:  # leaves that the constraint pooled would pass for strong smoothing
        found = np.minimum(found, np.quantile(found, 0.5, method="lower"))
    strengths[splits] = [float(f"{strength:.9g}") for strength in found.tolist()]  # a script spells them
    return strengths


def smoothed_values(tree: Tree, shrinkage: Floats, root_value: Floats | None, data: TrainingSet) -> Floats:
    """Return what each node predicts. The branches of an unsmoothed split predict their rows' own figures."""
    observed, parent = tree.observed, tree.parent
    values = observed.copy()
    values[0] = observed[0] if root_value is None else root_value
    if not shrinkage.any():
        return values
    kept = 1 / (1 + shrinkage[parent] * _inverse_sizes(tree, data))[:, None, None]
    limits = np.stack([data.targets.min(axis=0), data.targets.max(axis=0)])[:, :, None]
    for nodes in tree.depths[1:]:
        above = parent[nodes]
        shrunk = within_range(values[above] + kept[nodes] * (observed[nodes] - observed[above]), limits)
        values[nodes] = np.where(kept[nodes] < 1, shrunk, observed[nodes])
    return values


def _inverse_sizes(tree: Tree, data: TrainingSet) -> Floats:
    """Return `inverse_split_sizes` in rows of the whole table's average weight, whichever subtree this is."""
    in_table = data.weight_of(data.rows) * data.weight_unit / data.row_count
    return inverse_split_sizes(tree) * in_table * tree.n_node_samples[0] / tree.weighted_n_node_samples[0]
