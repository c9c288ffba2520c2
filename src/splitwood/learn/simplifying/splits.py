"""Simplifies each split of a two-way tree, from the root down."""

from dataclasses import replace

import numpy as np

from splitwood.arrays import Integers, Mask
from splitwood.data.bins import Bins
from splitwood.data.training_set import TrainingSet
from splitwood.learn.growth.grafting import tree_of_rows
from splitwood.learn.growth.params import TreeParams
from splitwood.learn.simplifying.branch_costs import BranchCosts, measure_branches
from splitwood.learn.simplifying.thresholds import round_between_values, round_within_noise
from splitwood.model.splits import NOT_SEEN, Splits
from splitwood.model.tree import Tree

# A category stays in a list longer than this only if it gains so many times the mean loss: a 5% test.
_SHORT_LIST, _SIGNIFICANT = 3, 3.84


def simplified(tree: Tree, data: TrainingSet, params: TreeParams) -> Tree:
    """Return the tree with round thresholds and short lists of categories, and its nodes recounted."""
    # No row may move if only its bin is known, or if surrogates were chosen to agree with the split.
    if params.edges_only or tree.surrogates:
        return _rounded_in_place(tree, data, params.edges_only)
    params = params.for_tree(data.row_count, data.weight_of(data.rows))
    rows_at = [data.rows]
    splits = [Splits.single()] * tree.node_count
    for node in np.flatnonzero(~tree.is_leaf).tolist():
        rows = rows_at[node]
        splits[node], is_second = _simplify(tree, node, data, rows, params)
        rows_at += [rows[~is_second], rows[is_second]]
    return tree_of_rows(Splits.join(splits), data, rows_at, params.criterion)


def _simplify(
    tree: Tree, node: int, data: TrainingSet, rows: Integers, params: TreeParams
) -> tuple[Splits, Mask]:
    """Return a node's new split, and which of its rows take the second branch.

    Changes above may have brought values that the split didn't list, so it is described afresh.
    """
    costs, is_known, is_second = measure_branches(tree, node, data, rows, params)
    feature, threshold = int(tree.feature[node]), float(tree.threshold[node])
    missing_branch = NOT_SEEN if is_known.all() else int(is_second[~is_known][0])
    if tree.key_count[node]:
        keys, firsts, places = np.unique(costs.values, return_index=True, return_inverse=True)
        branches = _with_shorter_list(costs.is_second[firsts], places, costs)
        is_second[is_known] = branches[places]
        return Splits.single(feature, threshold, missing_branch, keys, branches.astype(int)), is_second
    if (kind := data.schema.columns[feature].kind) != "ordered":
        threshold = round_within_noise(threshold, costs, data.columns[feature][data.rows], kind == "date")
        is_second[is_known] = costs.values > threshold
    return Splits.single(feature, threshold, missing_branch), is_second


def _with_shorter_list(is_second: Mask, places: Integers, costs: BranchCosts) -> Mask:
    """Return each category's branch, once the shorter list has lost those that may be there by chance."""
    side = 2 * is_second.sum() <= len(is_second)
    gains = np.bincount(places, costs.extra_losses) * (1 if side else -1)
    (listed,) = np.nonzero(is_second == side)
    weakest = listed[np.argsort(gains[listed], kind="stable")][:-_SHORT_LIST]
    count = np.count_nonzero(
        gains[weakest] < max(_SIGNIFICANT * costs.noise, costs.negligible / max(len(listed), 1))
    )
    while count:
        shorter = is_second.copy()
        shorter[weakest[:count]] = not side
        if costs.keeps_leaves(shorter[places]):
            return shorter
        count //= 2
    return is_second


def _rounded_in_place(tree: Tree, data: TrainingSet, max_bins: int | None) -> Tree:
    thresholds = tree.threshold.copy()
    has_threshold = np.isfinite(thresholds)
    for feature in np.unique(tree.feature[has_threshold]).tolist():
        kind = data.schema.columns[feature].kind
        if kind == "ordered" or (bins := _bins_of(feature, data, max_bins)) is None:
            continue
        for node in np.flatnonzero(has_threshold & (tree.feature == feature)).tolist():
            thresholds[node] = round_between_values(float(thresholds[node]), bins, kind == "date")
    return replace(tree, threshold=thresholds)


def _bins_of(feature: int, data: TrainingSet, max_bins: int | None) -> Bins | None:
    """Return the column's bins, or without `max_bins` a bin for each distinct value."""
    if max_bins:
        return data.binned(max_bins).bins[feature]
    distinct = np.unique(data.columns[feature][data.rows]).astype(float)
    known = distinct[~np.isnan(distinct)]
    return Bins(known[:0], known, known)
