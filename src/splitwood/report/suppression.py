"""Takes out of a model the nodes that rest on too few training rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from splitwood.arrays import Floats, Integers, Mask
from splitwood.criteria import Criterion, find_criterion
from splitwood.model.fitted import Model
from splitwood.model.stack import Stack
from splitwood.model.tree import Tree


class Folded(NamedTuple):
    """What a page may show of a tree. The arrays are by node of these two trees, which have one shape."""

    routes: Tree  # with the model's own weights, which say where missing values and new categories go
    figures: Tree  # with the figures to show
    numbers: Integers  # each node's number in the model
    split_nodes: Integers  # the number of the node whose split it shows
    is_shown: Mask  # false for a small branch, which is there only to keep its siblings' places
    is_cut: Mask  # whether the model has a split at the node that isn't shown


def node_rows(tree: Tree) -> Floats:
    """Return each node's training rows. A row that is shared among branches counts only in part."""
    rows = tree.n_node_samples.astype(float)
    weights = tree.weighted_n_node_samples
    return np.minimum(rows, np.round(weights * (rows[0] / weights[0]), 6)) if tree.shares_missing else rows


def fold(model: Model, min_rows: int, id_features: set[int]) -> Folded:
    """Fold the tree so that each shown node has `min_rows`, as has any excess over its shown children.

    A split needs two branches of that size. If it has one, that branch's next such split takes its place,
    so that setting an outlier apart doesn't cost the whole subtree. If there is none, the node is a leaf.
    """
    tree = model.tree
    rows = node_rows(model.tree)
    is_large = rows >= min_rows
    large_children = np.bincount(tree.parent[1:], is_large[1:], tree.node_count)
    is_whole = large_children == tree.child_count
    # A branch for each id would give each person's figures, in the order of their ids.
    is_by_person = np.isin(tree.feature, list(id_features)) & (tree.child_count > 2)
    # The node whose split is shown in each one's place, or -1.
    splitter = np.where((large_children > 1) & ~is_by_person, np.arange(tree.node_count), -1)
    for node in np.flatnonzero((large_children == 1) & ~is_by_person)[::-1].tolist():
        splitter[node] = next(splitter[child] for child in tree.children(node) if is_large[child])

    order = [0]
    for node in order:
        if splitter[node] >= 0 and is_large[node]:
            order += tree.children(splitter[node])
    nodes = np.array(order)
    is_split = (splitter[nodes] >= 0) & is_large[nodes]
    split_nodes = np.where(is_split, splitter[nodes], nodes)
    routes = Tree(
        **tree.take(split_nodes).subset(is_split).split_fields(),
        n_node_samples=tree.n_node_samples[nodes],
        weighted_n_node_samples=tree.weighted_n_node_samples[nodes],
        impurity=tree.impurity[nodes],
        observed=tree.observed[nodes],
        value=tree.value[nodes],
        surrogates=tree.surrogates
        and tree.surrogates.take(split_nodes).subset(is_split, np.ones(len(nodes), dtype=bool)),
        stops=tree.stops,
        # A test of a split that has a hidden branch would say something of that branch's rows.
        significance=None
        if tree.significance is None
        else np.where((is_split & is_whole[split_nodes])[:, None], tree.significance[split_nodes], np.nan),
        decisions=None if tree.decisions is None else tree.decisions[nodes],
    )
    is_cut = np.where(is_split, split_nodes != nodes, ~tree.is_leaf[nodes])
    criterion = _criterion_of(model)
    figures = _without_remainders(routes, rows[nodes], min_rows, criterion)
    figures = _without_exact_medians(figures) if min_rows > 1 and criterion.predicts_median else figures
    return Folded(routes, figures, nodes, split_nodes, is_large[nodes], is_cut)


def _criterion_of(model: Model) -> Criterion:
    """Return the criterion of the model's nodes. Any without known traits are pooled as means are."""
    return model.node_criterion or find_criterion("squared_error")


def _without_remainders(tree: Tree, rows: Floats, min_rows: int, criterion: Criterion) -> Tree:
    """Leave a few hidden rows out of their ancestors' figures, until there are enough of them.

    Otherwise a node less its shown children would give those rows away.
    """
    counts = tree.n_node_samples.copy()
    weights = tree.weighted_n_node_samples.copy()
    impurity = tree.impurity.copy()
    observed = tree.observed.copy()
    value = tree.value.copy()
    rows, is_large = rows.copy(), rows >= min_rows
    power = criterion.variance_power or 1  # this power makes the impurity a variance
    for node in np.flatnonzero(~tree.is_leaf)[::-1].tolist():
        children = [child for child in tree.children(node) if is_large[child]]
        if not 1e-4 < rows[node] - rows[children].sum() < min_rows:
            continue
        shares = weights[children] / weights[children].sum()
        for array in counts, weights, rows:
            array[node] = array[children].sum()
        if not criterion.predicts_median:  # medians don't subtract
            for array in observed, value:
                array[node] = np.tensordot(shares, array[children], 1)
        between = ((observed[children] - observed[node]) ** 2).sum(axis=2).mean(axis=1)
        impurity[node] = (shares @ (impurity[children] ** power + between)) ** (1 / power)
    # Otherwise a small branch would still stretch the scale of the bars and colours.
    source = np.where(is_large, np.arange(tree.node_count), tree.parent)
    return replace(
        tree,
        n_node_samples=counts,
        weighted_n_node_samples=weights,
        impurity=impurity[source],
        observed=observed[source],
        value=value[source],
    )


def _without_exact_medians(tree: Tree) -> Tree:
    """Round medians to the leading digit or two of their spread, since each is some row's target."""
    spread = np.median(np.abs(tree.value - tree.value[0])) or tree.impurity[0]
    if not spread > 0:
        return tree
    decimals = -int(np.floor(np.log10(spread / 3)))
    return replace(tree, observed=tree.observed.round(decimals), value=tree.value.round(decimals))


def without_small_leaves(model: Model, min_rows: int) -> Model:
    """Return the whole model, in which a small node predicts as its nearest large ancestor does."""

    def pooled(tree: Tree) -> Tree:
        source = np.arange(tree.node_count)
        is_small = node_rows(tree) < min_rows
        for nodes in tree.depths[1:]:
            source[nodes] = np.where(is_small[nodes], source[tree.parent[nodes]], source[nodes])
        tree = replace(tree, value=tree.value[source])
        return _without_exact_medians(tree) if _criterion_of(model).predicts_median else tree

    if min_rows == 1:
        return model
    if isinstance(structure := model.structure, Tree):
        return replace(model, structure=pooled(structure))
    if isinstance(structure, Stack):
        members = tuple(without_small_leaves(member, min_rows) for member in structure.members)
        return replace(model, structure=replace(structure, members=members))
    return replace(model, structure=replace(structure, trees=tuple(map(pooled, structure.trees))))
