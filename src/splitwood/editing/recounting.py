"""Makes a draft's figures true of the rows that reach its root."""

from dataclasses import replace

import numpy as np

from splitwood.arrays import Floats, Integers, Mask
from splitwood.data.training_set import TrainingSet
from splitwood.editing.draft import Draft, with_splits
from splitwood.editing.smoothing import smoothed_values
from splitwood.learn.growth.grafting import tree_of_rows
from splitwood.learn.growth.predictions import find_leaves
from splitwood.model.splits import Splits
from splitwood.model.tree import Tree


def recounted(
    draft: Draft, data: TrainingSet, rows: Integers, criterion: str, root_value: Floats | None = None
) -> tuple[Draft, Mask]:
    """Return the draft with the figures of these rows, and which of its nodes were removed for having none.

    `root_value` is what the root predicts, if that isn't the rows' own figure.
    """
    tree, leaves = _with_a_branch_for_every_row(draft.tree, data, rows)
    draft = replace(draft, tree=tree)
    if (is_empty := _counts(tree, leaves) == 0).any():
        draft = draft.without_branches(is_empty, data.schema)
        tree = draft.tree
        leaves = find_leaves(data, tree, rows)
    counted = tree_of_rows(tree, data, _rows_by_node(tree, rows, leaves), criterion)
    counted = replace(counted.in_units_of(data.weight_unit), surrogates=tree.surrogates, stops=tree.stops)
    values = smoothed_values(counted, draft.shrinkage, root_value, data)
    return replace(draft, tree=replace(counted, value=values)), is_empty


def _counts(tree: Tree, leaves: Integers) -> Integers:
    return tree.sum_upward(np.bincount(leaves, minlength=tree.node_count))


def _rows_by_node(tree: Tree, rows: Integers, leaves: Integers) -> list[Integers]:
    """Return each node's rows. Sorted by their leaves in depth-first order, those are one slice."""
    places = tree.preorder()[0]
    keys = places.astype(np.min_scalar_type(tree.node_count))[leaves]  # small integers sort in linear time
    in_order = rows[np.argsort(keys, kind="stable")]
    starts = np.r_[0, np.bincount(keys, minlength=tree.node_count).cumsum()][places]
    return [
        in_order[start : start + count] for start, count in zip(starts, _counts(tree, leaves), strict=True)
    ]


def _with_a_branch_for_every_row(tree: Tree, data: TrainingSet, rows: Integers) -> tuple[Tree, Integers]:
    """Return the tree and the rows' leaves, once each split lists the values that now reach it.

    A value that a split didn't list took its heaviest branch. That is written into the split, since the
    heaviest branch may be another after the recount.
    """
    heaviest, stops = tree.heaviest_branch, tree.stops
    tree = replace(tree, stops=True)
    leaves = find_leaves(data, tree, rows)
    while len(stopped := np.flatnonzero(tree.child_count[leaves])):
        stopped = stopped[np.argsort(leaves[stopped], kind="stable")]
        nodes, starts = np.unique(leaves[stopped], return_index=True)
        listing = {
            node: _listing(tree, node, data.columns[tree.feature[node]][rows[own]], int(heaviest[node]))
            for node, own in zip(nodes.tolist(), np.split(stopped, starts[1:]), strict=True)
        }
        tree = with_splits(tree, listing)
        leaves[stopped] = find_leaves(data, tree, rows[stopped])
    return replace(tree, stops=stops), leaves


def _listing(tree: Tree, node: int, values: Floats, branch: int) -> Splits:
    """Return the node's split with these categories or missing values added to a branch."""
    split, is_missing = tree.take(np.array([node])), np.isnan(values)
    added = np.unique(values[~is_missing])
    keys, branches = np.r_[split.keys, added], np.r_[split.key_branches, np.full(len(added), branch)]
    missing_branch = branch if is_missing.any() else int(split.missing_branch[0])
    order = np.argsort(keys)
    return Splits.single(split.feature[0], split.threshold[0], missing_branch, keys[order], branches[order])
