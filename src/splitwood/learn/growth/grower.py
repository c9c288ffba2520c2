"""Grows one tree: from sorted columns a depth at a time, unless histograms are asked for."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from splitwood import _core, progress
from splitwood.arrays import Floats, Integers
from splitwood.data.binning import Binned
from splitwood.data.training_set import TrainingSet
from splitwood.learn.growth.binned import grow_binned, tree_from_core
from splitwood.learn.growth.leaf_budget import LeafBudget
from splitwood.learn.growth.params import Depth, DepthSplits, TreeParams
from splitwood.model.class_shares import ClassShares, is_worth_listing
from splitwood.model.splits import AnySplits, Splits, Surrogates
from splitwood.model.tree import Tree

MOST_SURROGATES = 5


def grow(data: TrainingSet, params: TreeParams, rows: Integers | None = None, min_loss: float = 0.0) -> Tree:
    """Grow a tree on `rows`. None means all rows, and that no more trees will be grown on this set.

    Nodes whose loss is below `min_loss` stay leaves, for callers that would prune them anyway.
    """
    is_last, rows = rows is None, data.rows if rows is None else rows
    params = params.for_tree(data.comm.sum(len(rows)), data.weight_of(rows))
    if params.uses_histograms:
        return grow_binned(data, params, rows, min_loss)
    bins = params.edges_only
    by_depth = _grow_depths(
        data.frontier(rows, params.criterion, params.search_params(data), is_last, bins),
        data,
        params,
        min_loss,
    )
    surrogates = Surrogates.join(by_depth.pop("surrogates")) if "surrogates" in by_depth else None
    # Joining one field at a time avoids holding the tree twice.
    fields = {name: _joined(by_depth.pop(name)) for name in list(by_depth)}
    scores = fields.pop("score", None)
    tree = tree_from_core(fields, data, surrogates=surrogates, stops=params.stops)
    if scores is not None and params.max_leaves is not None:
        tree = tree.pruned_to(tree.best_first(scores, params.max_leaves))
    if bins:
        on_edges = partial(moved_to_edges, data.binned(bins))
        surrogate_splits = tree.surrogates and replace(
            tree.surrogates, splits=on_edges(tree.surrogates.splits)
        )
        tree = replace(on_edges(tree), surrogates=surrogate_splits)
    return params.finish(tree, data, rows)


def _joined(parts: list[Any]) -> Any:
    return ClassShares.join(parts) if isinstance(parts[0], ClassShares) else np.concatenate(parts)


def moved_to_edges(binned: Binned, splits: AnySplits) -> AnySplits:
    """Turn splits of the coarsened columns into splits of the real ones, at the edges of their bins."""

    def moved(values: Floats, features: Integers) -> Floats:
        values, is_finite = values.copy(), np.isfinite(values)
        for feature in np.unique(features[is_finite]):
            if len(edges := binned.columns[feature].lossy_edges):
                places = is_finite & (features == feature)
                values[places] = edges[edges.searchsorted(values[places], side="right") - 1]
        return values

    keys = moved(splits.keys, np.repeat(splits.feature, splits.key_count))
    return replace(splits, threshold=moved(splits.threshold, splits.feature), keys=keys)


def _grow_depths(
    frontier: _core.Frontier, data: TrainingSet, params: TreeParams, min_loss: float
) -> dict[str, list[Any]]:
    """Grow with the exact engine, and return each of the tree's fields as an array for each depth."""
    budget = None if params.max_leaves is None else LeafBudget(params.max_leaves)
    by_depth: dict[str, list[Any]] = defaultdict(list)
    has_surrogates = params.missing == _core.MissingRule.surrogate
    paths = [frozenset[int]()] if params.interactions.groups else []
    root = depth = Depth(0, *frontier.summarise(), paths)
    lists_classes = is_worth_listing(root.rows[0], data.classes)
    while True:
        is_open = params.may_split(depth)
        if min_loss:
            is_open &= depth.losses >= min_loss
        if budget:
            is_open &= budget.in_reach(depth.number)
        if len(nodes := is_open.nonzero()[0]) or has_surrogates:
            splits, scores, gains = params.find_splits(frontier, data, depth, nodes)
        else:
            splits, scores, gains = DepthSplits.leaves(len(is_open))
        if params.min_impurity_decrease > 0:
            least = params.min_impurity_decrease * params.tree_weight - _core.TIE_TOLERANCE * depth.losses
            splits, scores = splits.subset(gains >= least), np.where(gains >= least, scores, -np.inf)
        if budget:
            splits = splits.subset(budget.admit(scores, splits.child_count))
            by_depth["score"].append(scores)
        surrogates = None
        if has_surrogates:
            count, fields, agreement = frontier.find_surrogates(splits, MOST_SURROGATES)
            by_depth["surrogates"].append(surrogates := Surrogates(count, Splits(**fields), agreement))

        for name, array in splits.split_fields().items():
            by_depth[name].append(array)
        by_depth["n_node_samples"].append(depth.rows)
        by_depth["weighted_n_node_samples"].append(depth.weights)
        by_depth["impurity"].append(depth.losses / depth.weights)
        by_depth["value"].append(
            ClassShares.of(depth.values.reshape(len(depth.rows), -1, data.classes))
            if lists_classes
            else depth.values
        )
        if not np.count_nonzero(splits.child_count):
            return by_depth

        frontier.route(splits, surrogates)
        number = depth.number + 1
        del depth  # with many classes, its values are large
        paths = [
            path | {int(feature)}
            for path, feature, children in zip(paths, splits.feature, splits.child_count, strict=False)
            for _ in range(children)
        ]
        depth = Depth(number, *frontier.summarise(), paths)
        if budget:
            budget.descend(splits.child_count)
        progress.report(max(0, 1 - depth.losses.sum() / root.losses[0]))
