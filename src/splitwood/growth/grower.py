"""The one growth loop: tally, scan, choose and route, a depth at a time."""

from collections import defaultdict

import numpy as np

from splitwood import _core, progress
from splitwood.arrays import Array, Floats, Integers
from splitwood.growth.leaf_budget import LeafBudget
from splitwood.growth.monotonic import Bounds, split_directions
from splitwood.growth.recipe import Recipe
from splitwood.growth.training import TrainingSet
from splitwood.model.splits import NO_FEATURE, Splits
from splitwood.model.tree import Tree


def grow(data: TrainingSet, recipe: Recipe, rows: Integers | None = None, min_loss: float = 0.0) -> Tree:
    """Grow a tree on some rows, or on all of them as the set's last tree.

    Nodes whose loss is below `min_loss` stay leaves, for callers that would prune them anyway.
    """
    parts = _grow_depths(data, recipe, rows, min_loss)
    # One field at a time, so that the tree is never held twice.
    fields = {name: np.concatenate(parts.pop(name)) for name in list(parts)}
    scores = fields.pop("score", None)
    values = fields.pop("value").reshape(-1, data.targets.shape[1], max(data.classes, 1))
    tree = Tree(**fields, observed=values, value=values)
    if scores is None or recipe.max_leaves is None:
        return tree
    return tree.keeping(tree.best_first(scores, recipe.max_leaves))


def _grow_depths(
    data: TrainingSet, recipe: Recipe, rows: Integers | None, min_loss: float
) -> dict[str, list[Array]]:
    chosen_rows = data.rows if rows is None else rows
    tree_rows, tree_weight = len(chosen_rows), data.weight_of(chosen_rows)
    rules = recipe.search_rules(tree_rows, tree_weight)
    frontier = data.frontier(chosen_rows, recipe.criterion, rules, last=rows is None)
    budget = None if recipe.max_leaves is None else LeafBudget(recipe.max_leaves)
    bounds = Bounds.of_root()
    parts: dict[str, list[Array]] = defaultdict(list)

    node_rows, weights, losses, values = frontier.tally()
    root_loss = losses[0]
    for depth in range(tree_rows):
        is_open = recipe.may_split(depth, node_rows, losses, tree_rows) & (losses >= min_loss)
        if budget:
            is_open &= budget.in_reach(depth)
        features, scores = _choose(frontier, recipe, np.flatnonzero(is_open), losses, depth)
        if budget:
            features[~budget.admit(scores)] = NO_FEATURE
        fields, gains = frontier.describe(features, scores)
        if recipe.min_impurity_decrease > 0:
            enough = gains + _core.TIE_TOLERANCE * losses >= recipe.min_impurity_decrease * tree_weight
            fields = Splits(**fields).fields_keeping(enough)
        splits = Splits(**fields)

        summary: dict[str, Array] = {
            "n_node_samples": node_rows,
            "weighted_n_node_samples": weights,
            "impurity": losses / weights,
            "value": values,
        }
        if budget:
            summary["score"] = scores
        for name, array in (fields | summary).items():
            parts[name].append(array)
        if not splits.child_count.any():
            break

        frontier.route(splits)
        node_rows, weights, losses, values = frontier.tally()
        if budget:
            budget.descend(splits.child_count)
        if recipe.directions:
            directions = split_directions(splits, recipe.directions)
            bounds = bounds.of_children(splits.child_count, directions, values[:, -1])
            frontier.bound(bounds.lowest, bounds.highest)
        progress.report(1 - losses.sum() / root_loss)
    return parts


def _choose(
    frontier: _core.Frontier, recipe: Recipe, open_nodes: Integers, losses: Floats, depth: int
) -> tuple[Integers, Floats]:
    """Each node's column and its score: NO_FEATURE and -inf where there is nothing to split on."""
    features, scores = np.full(len(losses), NO_FEATURE, dtype=np.intp), np.full(len(losses), -np.inf)
    by_column = frontier.scan(open_nodes)
    best = recipe.choose(by_column, losses[open_nodes], depth)
    scores[open_nodes] = by_column[best, np.arange(len(open_nodes))]
    features[open_nodes] = np.where(scores[open_nodes] > -np.inf, best, NO_FEATURE)
    return features, scores
