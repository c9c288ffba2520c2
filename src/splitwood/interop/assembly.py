"""Turns another library's model into a Model, and checks it as a file's would be."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from splitwood.arrays import Floats, Integers
from splitwood.data.schema import Column, Schema
from splitwood.data.targets import Target
from splitwood.interop.columns import Coding, branches_at, read_columns
from splitwood.interop.foreign import NO_CHILD, ForeignModel, ForeignTree, refusal
from splitwood.model.decision import TIE, Decision, first_best, usual_event
from splitwood.model.ensemble import Ensemble
from splitwood.model.fitted import Model
from splitwood.model.splits import NO_FEATURE, NOT_SEEN
from splitwood.model.tree import Tree
from splitwood.model.tree_arrays import separate
from splitwood.model.validation import check_model, check_table, check_trees, require

# A node must weigh something, and LightGBM and XGBoost can leave one with nothing.
_LEAST_WEIGHT = 1e-30
# Of a column with more categories, a split lists only those that it must.
_MOST_LISTED_IN_FULL = 256
_MOST_KEYS = 200_000_000


def assemble(foreign: ForeignModel, target_name: str | None = None, offset: str | None = None) -> Model:
    """Return the Model. A ValueError that isn't an InputError means that `foreign` makes no sense."""
    require(len(foreign.trees) > 0, "it has no trees")
    nodes, owners = _end_to_end(foreign)
    columns, codings = read_columns(foreign, nodes)
    schema = Schema(columns, foreign.names is not None, foreign.library)
    classes, target = (
        foreign.classes or (),
        Target(target_name, offset=Column(offset) if offset else None, quantiles=foreign.quantiles),
    )
    targets = tuple(replace(target, classes=own) for own in classes) or (target,) * foreign.n_targets
    check_table(schema, targets)

    joined, node_counts = _joined_trees(foreign, nodes, owners, codings)
    check_trees(joined, node_counts, schema, () if foreign.is_booster else targets)
    trees = separate(joined, node_counts)
    structure: Tree | Ensemble = trees[0]
    if foreign.combine:
        structure = Ensemble(
            trees,
            foreign.combine,
            np.ones(len(trees)) if foreign.tree_weights is None else foreign.tree_weights,
            foreign.link,
            foreign.start,
            foreign.round_ends,
            tree_scores=None if foreign.tree_scores is None else foreign.tree_scores.astype(np.int32),
        )
    model = Model(
        foreign.method,
        foreign.criterion,
        schema,
        targets,
        structure,
        dict(foreign.parameters),
        float(trees[0].n_node_samples[0]),
        # Unless the labels say otherwise, the event is the second class, as it is to these libraries.
        decision=Decision(usual_event(classes[0], np.ones(2)) if len(classes) == 1 else None),
        class_factors=_class_factors(trees[0]) if len(classes) == 1 and not foreign.combine else None,
    )
    check_model(model)
    return model


def _class_factors(tree: Tree) -> Floats | None:
    """Return each class's weight, if that is all that tells the nodes' weights from their rows."""
    weights = tree.observed[:, 0] * tree.weighted_n_node_samples[:, None]
    inverses, _, rank, _ = np.linalg.lstsq(weights, tree.n_node_samples)
    is_exact = rank == len(inverses) and np.allclose(weights @ inverses, tree.n_node_samples, rtol=1e-9)
    return 1 / inverses if is_exact and inverses.min() > 0 and not np.allclose(inverses, 1) else None


def _joined_trees(
    foreign: ForeignModel, nodes: ForeignTree, owners: Integers, codings: Mapping[int, Coding]
) -> tuple[Tree, Integers]:
    """Return all the trees end to end, each in level order, and the number of nodes in each."""
    depths = _depths(nodes, owners)
    nodes = _with_subtree_sums(nodes, depths) if foreign.is_booster else nodes
    order = np.concatenate(depths)
    order = order[np.argsort(owners[order], kind="stable")]

    is_split = nodes.left != NO_CHILD
    weights = np.maximum(nodes.weights, _LEAST_WEIGHT)
    # The margin is that of Tree.heaviest_branch.
    heaviest = (weights[nodes.left] < weights[nodes.right] * (1 - 1e-12)).astype(np.int32)
    missing_branch = (~nodes.missing_goes_left).astype(np.int32)
    has_keys = is_split & np.isin(nodes.feature, list(codings))
    require(has_keys[list(nodes.category_sets)], "a split lists categories of a column that has none")
    keys, branches, key_count = [np.empty(0)], [np.empty(0, np.int32)], np.zeros(len(weights), np.int32)
    total = 0
    for node in order[has_keys[order]].tolist():
        sides, missing_branch[node] = branches_at(foreign, nodes, node, codings[nodes.feature[node]])
        is_listed = (sides != heaviest[node]) | (len(sides) <= _MOST_LISTED_IN_FULL)
        is_listed |= sides != sides[-1]
        is_listed[0] |= not is_listed.any()  # a split needs a key
        keys.append(np.flatnonzero(is_listed).astype(float))
        branches.append(sides[is_listed])
        key_count[node] = len(keys[-1])
        if (total := total + len(keys[-1])) > _MOST_KEYS:
            raise refusal(f"a model whose splits list over {_MOST_KEYS:,} categories in all")
    # A missing value takes the heaviest branch anyway, so the text needn't say so at every split.
    is_usual = (missing_branch == heaviest) & (has_keys | (nodes.threshold < np.inf))
    values = (
        nodes.values[order] if foreign.is_booster or not foreign.classes else _untied(nodes.values[order])
    )
    tree = Tree(
        child_count=2 * is_split[order].astype(np.int32),
        feature=np.where(is_split, nodes.feature, NO_FEATURE)[order].astype(np.int32),
        threshold=np.where(is_split & ~has_keys, nodes.threshold, np.nan)[order],
        missing_branch=np.where(is_split & ~is_usual, missing_branch, NOT_SEEN)[order].astype(np.int32),
        key_count=key_count[order],
        keys=np.concatenate(keys),
        key_branches=np.concatenate(branches),
        n_node_samples=np.clip(np.round(nodes.rows[order]), 1, np.iinfo(np.int32).max).astype(np.int32),
        weighted_n_node_samples=weights[order],
        impurity=(nodes.impurity_or_gain / weights if foreign.is_booster else nodes.impurity_or_gain)[order],
        observed=values,
        value=values,
    )
    return tree, np.bincount(owners[order]).astype(np.int32)


def _end_to_end(foreign: ForeignModel) -> tuple[ForeignTree, Integers]:
    """Return the nodes of all the trees, numbered throughout, and each node's tree."""
    sizes = np.array([len(tree.left) for tree in foreign.trees])
    arrays = []
    for by_tree in list(zip(*foreign.trees, strict=True))[:-1]:
        require((sizes == [*map(len, by_tree)]) & (sizes > 0), "a tree's lists differ in length")
        arrays.append(np.concatenate(by_tree))
    roots, owners = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes)), sizes)
    left, right, feature, threshold, missing_goes_left, rows, weights, values, losses = arrays
    is_leaf = left == NO_CHILD
    for child in left, right:
        require(is_leaf | ((child > 0) & (child < sizes[owners])), "a split's branch doesn't exist")
    require(is_leaf | ((feature >= 0) & (feature < foreign.n_features)), "a split's column doesn't exist")
    require((rows >= 0) & np.isfinite(rows + weights), "a node's size isn't a number")
    sets: dict[int, Integers] = {}
    for root, tree in zip(roots.tolist(), foreign.trees, strict=True):
        require(all(0 <= node < len(tree.left) for node in tree.category_sets), "a split doesn't exist")
        sets |= {root + node: own for node, own in tree.category_sets.items() if tree.left[node] != NO_CHILD}
    left, right = (np.where(is_leaf, NO_CHILD, child + roots[owners]) for child in (left, right))
    return ForeignTree(
        left, right, feature, threshold, missing_goes_left, rows, weights, values, losses, sets
    ), owners


def _depths(nodes: ForeignTree, owners: Integers) -> list[Integers]:
    """Return the nodes at each depth of all the trees. XGBoost keeps pruned ones, which are left out."""
    depths, is_seen = [np.flatnonzero(np.diff(owners, prepend=-1))], np.zeros(len(owners), dtype=bool)
    while len(splits := depths[-1][nodes.left[depths[-1]] != NO_CHILD]):
        children = np.column_stack([nodes.left[splits], nodes.right[splits]]).ravel()
        is_tree = not is_seen[children].any() and len(np.unique(children)) == len(children)
        require(is_tree, "its nodes don't form a tree")
        is_seen[children] = True
        depths.append(children)
    return depths


def _with_subtree_sums(nodes: ForeignTree, depths: list[Integers]) -> ForeignTree:
    """Give a booster's splits the size and mean value of their leaves, and the gain of their subtrees."""
    rows, weights = nodes.rows.astype(float), np.maximum(nodes.weights, _LEAST_WEIGHT)
    values, gains = (
        nodes.values.copy(),
        np.where(nodes.left == NO_CHILD, 0, np.maximum(nodes.impurity_or_gain, 0)),
    )
    for level in reversed(depths):
        splits = level[nodes.left[level] != NO_CHILD]
        left, right = nodes.left[splits], nodes.right[splits]
        rows[splits], weights[splits] = rows[left] + rows[right], weights[left] + weights[right]
        gains[splits] += gains[left] + gains[right]
        share = (weights[left] / weights[splits])[:, None, None]
        values[splits] = share * values[left] + (1 - share) * values[right]
    return nodes._replace(rows=rows, weights=weights, values=values, impurity_or_gain=gains)


def _untied(shares: Floats) -> Floats:
    """Widen a lead that is only rounding, since scikit-learn heeds it and Splitwood would see a tie."""
    theirs, ours = shares.argmax(axis=2), first_best(shares)
    nodes, outputs = np.nonzero(theirs != ours)
    shares[nodes, outputs, theirs[nodes, outputs]] += 2 * TIE
    return shares
