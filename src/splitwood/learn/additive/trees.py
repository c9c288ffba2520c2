"""Turns each term's bins into one small tree, which is what the model keeps.

CART is grown on the bins, with their boosted values as its target. So a curve gets its steps where it bends
and where the rows are, and a monotonic one stays so.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from splitwood.arrays import Array, Floats, Integers
from splitwood.data.schema import Column, Schema
from splitwood.data.training_set import TrainingSet
from splitwood.learn.additive.bags import BAGS, Bags
from splitwood.learn.additive.binned_terms import Axis, BinnedTerm
from splitwood.learn.additive.rounds import BoostedTerms
from splitwood.learn.growth.grower import grow
from splitwood.learn.growth.params import TreeParams
from splitwood.learn.pruning.cost_complexity import alpha_for_leaves, prune_at
from splitwood.model.additive import rounded_like, term_tree
from splitwood.model.splits import NO_FEATURE, NOT_SEEN, Splits
from splitwood.model.tree import Tree

_LEAST_HESSIAN = 0.05  # of a usual row, as a share of that before any term
# The 97.5% point of Student's t, from 1 degree of freedom up. Importing SciPy would slow a small fit.
_STUDENTS_T = 12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365
_MOST_PLACES = 1024  # that CART tells apart on an axis


class TermTree(NamedTuple):
    """A term in the model's units. Its values' mean over the training rows is 0."""

    tree: Tree
    half_widths: Floats  # (n_leaves, n_scores)
    term: BinnedTerm
    leaves: Integers  # by bin


class _BinSums(NamedTuple):
    """What a term's bins hold."""

    rows: Floats
    weights: Floats
    costs: Floats  # how much a squared error in the bin raises the loss
    values: Floats  # (n_bins, n_scores, BAGS)


def term_trees(bags: Bags, boosted: BoostedTerms, penalty: float, most_leaves: int) -> Iterator[TermTree]:
    """Yield the trees of the terms that aren't flat. A leaf must lower twice the loss by the `penalty`."""
    data, table, values = bags.data, boosted.table, boosted.values
    if bags.objective.link == "softmax":  # what all the classes share changes no probability
        values = values - values.mean(axis=0)
    weights = np.ones(len(data.targets)) if data.weights is None else data.weights
    bags.evaluate()
    hessians = np.einsum("krb,kb->r", bags.hessians, boosted.hessian_scale[:, 0]) / (bags.width * BAGS)
    rows, weights, hessians = table.plain_histograms(weights > 0, weights, hessians)
    weights = np.where(rows > 0, np.maximum(weights, 1e-12), 0)
    # Where the model is certain the hessians vanish, but new rows may not be so easy.
    costs = np.maximum(hessians, 0) + weights * (
        max(hessians.sum() / weights.sum(), _LEAST_HESSIAN * bags.starting_hessian) or 1
    )
    for term, span in zip(table.terms, table.spans, strict=True):
        sums = _BinSums(rows[span], weights[span], costs[span], values[:, span].swapaxes(0, 1))
        if found := _fit_tree(term, sums, penalty, most_leaves, bags):
            yield found


def _fit_tree(
    term: BinnedTerm, sums: _BinSums, penalty: float, most_leaves: int, bags: Bags
) -> TermTree | None:
    means, axes = sums.values.mean(axis=2), term.axes
    if len(axes) == 1:
        axes = (axes[0].ordered_by(means, sums.rows),)
        places = [axes[0].places]
    else:
        places = [*np.divmod(np.arange(len(means)), axes[1].size)]
    (filled,) = np.nonzero(sums.rows)
    grown = _grow([own[filled] for own in places], means[filled], sums.costs[filled], penalty, most_leaves)
    if grown.node_count == 1:
        return None
    grid, ranges = _leaves_and_ranges(grown, axes)
    leaves = grid[tuple(places)]

    def by_leaf(amounts: Floats) -> Floats:
        totals = np.zeros((grown.node_count, *amounts.shape[1:]))
        np.add.at(totals, leaves[filled], amounts[filled])
        return totals[grown.is_leaf]

    rows, weights, costs = by_leaf(np.c_[sums.rows, sums.weights, sums.costs]).T
    by_bag = by_leaf(sums.values * sums.costs[:, None, None]) / costs[:, None, None]
    by_bag -= np.average(by_bag, axis=0, weights=weights)
    values, unit = by_bag.mean(axis=2), bags.objective.score_unit
    size = math.sqrt(np.average((values**2).mean(axis=1), weights=weights))
    # A large term gets up to four more digits, so that rounding costs no more than a leaf may.
    size = max(min(size, 100 * math.sqrt(12 * penalty / costs.sum()) or size), 1e-4 * size)
    values, half_widths = (
        rounded_like(values * unit, size * float(np.mean(unit))),
        _half_widths(by_bag, bags.folds) * unit,
    )
    half_widths = rounded_like(half_widths, 10 * float(np.median(half_widths)))
    splits = _splits_on_columns(grown, axes, ranges, bags.data.schema)
    tree = term_tree(splits, rows, weights, values.reshape(-1, *bags.objective.shape))
    return TermTree(tree, half_widths, term, leaves)


def _half_widths(by_bag: Floats, folds: int) -> Floats:
    """Return how far the 95% band reaches each way, by the jackknife, since each bag leaves out a fold."""
    if folds < 2:
        return np.zeros(by_bag.shape[:2])
    return _STUDENTS_T[folds - 2] * np.sqrt((folds - 1) * by_bag[:, :, :folds].var(axis=2))


def _grow(places: list[Integers], values: Floats, costs: Floats, penalty: float, most_leaves: int) -> Tree:
    schema = Schema(tuple(Column(str(axis)) for axis in range(len(places))), named=False)
    data = TrainingSet.create(schema, [own.astype(float) for own in places], values, 0, costs, 1)
    penalty /= values.shape[1] * data.weight_unit  # CART's loss is the mean over the scores
    # A pair's first split may gain nothing by itself, so the tree is grown out and then pruned.
    tree = grow(data, TreeParams("squared_error", max_bins=_MOST_PLACES, in_forest=True), min_loss=penalty)
    return prune_at(tree, max(penalty / tree.weighted_n_node_samples[0], alpha_for_leaves(tree, most_leaves)))


def _leaves_and_ranges(grown: Tree, axes: tuple[Axis, ...]) -> tuple[Integers, Integers]:
    """Return the leaf at each place of the grid, and each node's range of places: (n_nodes, n_axes, 2)."""
    leaves = np.zeros([axis.size for axis in axes], dtype=np.intp)
    ranges = [[(0, axis.size) for axis in axes]]
    for node, (axis, threshold) in enumerate(
        zip(grown.feature.tolist(), grown.threshold.tolist(), strict=True)
    ):
        own = ranges[node]
        if axis == NO_FEATURE:
            leaves[tuple(slice(*ends) for ends in own)] = node
            continue
        (start, stop), cut = own[axis], math.floor(threshold) + 1
        ranges += ([*own[:axis], side, *own[axis + 1 :]] for side in ((start, cut), (cut, stop)))
    return leaves, np.array(ranges)


def _splits_on_columns(grown: Tree, axes: tuple[Axis, ...], ranges: Integers, schema: Schema) -> Splits:
    """Return the tree's splits on the table's own columns and values, where it has them on places."""
    feature, threshold = grown.feature.copy(), grown.threshold.copy()
    missing_branch, key_count = np.full(grown.node_count, NOT_SEEN, np.int32), np.zeros_like(grown.key_count)
    keys = dict[int, tuple[Array, Array]]()
    for number, axis in enumerate(axes):
        (nodes,) = np.nonzero(grown.feature == number)
        (starts, stops), cuts = ranges[nodes, number].T, ranges[grown.first_child[nodes], number, 1]
        known = axis.places[:-1] if axis.bins else axis.places[: len(schema.columns[axis.feature].categories)]
        feature[nodes] = axis.feature
        missing_branch[nodes[axis.has_missing & (stops == axis.size)]] = 1
        if axis.bins:
            threshold[nodes] = np.append(axis.bins.edges, np.inf)[known.searchsorted(cuts) - 1]
            continue
        for node, start, cut, stop in np.c_[nodes, starts, cuts, stops].tolist():
            (listed,) = np.nonzero((known >= start) & (known < stop))
            sides = known[listed] >= cut
            threshold[node] = np.nan if sides.any() else np.inf  # the latter asks "is it missing?"
            if sides.any():
                keys[node], key_count[node] = (listed, sides), len(listed)
    in_order = [keys[node] for node in sorted(keys)]
    return Splits(
        grown.child_count,
        feature,
        threshold,
        missing_branch,
        key_count,
        np.concatenate([np.empty(0), *(listed for listed, _ in in_order)]),
        np.concatenate([np.empty(0, np.int32), *(sides for _, sides in in_order)]),
    )
