"""What each column does to a class's probability on a row's own path through one tree."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from splitwood.arrays import Array, Floats, Integers, Mask
from splitwood.data.categories import NEW_CATEGORY
from splitwood.data.schema import Column
from splitwood.model.fitted import Model
from splitwood.model.regions import Region, read_routing, read_test
from splitwood.model.tree import Tree


class PathEffects(NamedTuple):
    """Both arrays are (n_rows, n_used_features)."""

    effects: Floats
    conditions: Integers  # places in `regions`; 0 where the path doesn't test the column
    regions: list[Region]  # a column's conditions on a path, merged


class _Step(NamedTuple):
    """Some of a split's rows, which go the same way for the same cause."""

    taken: Mask
    feature: int
    region: Region
    child: int  # the split itself, for rows that stop there
    share: float = 1.0


def path_effects(
    model: Model, cells: list[Array], size: int, event: int, from_best: bool, blames_known: bool = True
) -> PathEffects:
    """Credit each change in the class's probability to the column that chose the branch.

    `cells` are the tested features, encoded. A row's effects add up to its probability less the root's. With
    `from_best`, a node is worth its best leaf, so they add up to the row's probability less the highest.
    Unless `blames_known`, they leave out any fall that comes only of having a value in a column.
    """
    tree = model.tree
    places = {feature: place for place, feature in enumerate(sorted(tree.tested_features()))}
    answers = tree.value[:, 0, event]
    if model.decided_classes is not None:  # such a leaf is certain, so its own rule counts as a reason
        answers = np.where(tree.is_decided, model.decided_classes == event, answers)
    worth = _best_below(tree, answers) if from_best else answers
    # In double precision, in which the predictor compares them.
    by_feature = {feature: cells[place].astype(float, copy=False) for feature, place in places.items()}
    effects = np.zeros((len(places), size))
    conditions = np.zeros((len(places), size), dtype=np.intp)
    regions = [Region()]
    waiting = [(0, np.arange(size), np.ones(size))] if tree.node_count > 1 else []
    while waiting:
        node, rows, fractions = waiting.pop()
        arrivals = np.zeros((tree.child_count[node], len(rows)))
        spares_known = not blames_known and _only_parts_missing(model, node)
        for taken, feature, region, child, share in _steps(model, node, by_feature, rows):
            if not taken.any():
                continue
            own = rows[taken]
            parts = fractions[taken] * share
            place = places[feature]
            changes = parts * ((answers if child == node else worth)[child] - worth[node])
            if spares_known:
                changes[(changes < 0) & ~np.isnan(by_feature[int(tree.feature[node])][own])] = 0
            effects[place, own] += changes
            earlier, which = np.unique(conditions[place, own], return_inverse=True)
            conditions[place, own] = len(regions) + which
            regions += [regions[number] & region if number else region for number in earlier.tolist()]
            if child != node:
                arrivals[child - tree.first_child[node], taken] = parts
        for child, parts in zip(tree.children(node), arrivals, strict=True):
            if tree.child_count[child] and (arrived := parts > 0).any():
                waiting.append((child, rows[arrived], parts[arrived]))
    return PathEffects(effects.T, conditions.T, regions)


def _only_parts_missing(model: Model, node: int) -> bool:
    """Whether a split sends all the known values one way."""
    tree = model.tree
    branches = read_test(tree, node, model.schema.columns[tree.feature[node]]).branches
    return sum(bool(region.has_interval or region.categories) for region in branches) <= 1


def _best_below(tree: Tree, answers: Floats) -> Floats:
    best = answers.copy()
    for splits, children in tree.families_upward():
        best[splits] = np.maximum.reduceat(best[children], tree.first_child[splits] - children.start)
    return best


def _steps(model: Model, node: int, cells: dict[int, Floats], rows: Integers) -> Iterator[_Step]:
    tree = model.tree
    tests, shared = read_routing(tree, node, model.schema, sharing=True)
    own = tests[0]
    left = np.ones(len(rows), dtype=bool)
    for test in tests:
        values = cells[test.feature][rows]
        column = model.schema.columns[test.feature]
        # The last surrogate also routes the rows that none has a branch for, which isn't its doing.
        by_default = np.zeros(len(rows), dtype=bool)
        if tree.surrogates and test is not own and test is tests[-1]:
            last = read_test(tree.surrogates.splits, tree.surrogates.at(node)[-1], column)
            by_default = _holds(last.unrouted, values, column)
        for child, region in zip(tree.children(node), test.branches, strict=True):
            taken = left & _holds(region, values, column)
            left &= ~taken
            yield _Step(taken & ~by_default, test.feature, region, child)
            yield _Step(taken & by_default, own.feature, own.unrouted, child)
    if shared:
        missing = left & np.isnan(cells[own.feature][rows])
        weights = tree.weighted_n_node_samples
        left &= ~missing
        for child in tree.children(node):
            yield _Step(missing, own.feature, Region(missing=True), child, weights[child] / weights[node])
    yield _Step(left, own.feature, own.unrouted, node)


def _holds(region: Region, values: Floats, column: Column) -> Mask:
    if column.kind == "category":
        inside = np.isin(values, [*region.categories], invert=region.new)
    else:
        inside = ((region.low < values) | (region.low == -np.inf)) & (values <= region.high)
        if column.has_categories:
            inside[values == NEW_CATEGORY] = region.new
    inside[np.isnan(values)] = region.missing
    return inside
