"""The pruning methods that replace a subtree with a leaf wherever the leaf does no worse."""

from dataclasses import replace
from statistics import NormalDist

import numpy as np

from splitwood import _core
from splitwood.arrays import Floats, Integers
from splitwood.data.training_set import TrainingSet
from splitwood.model.tree import Tree
from splitwood.model.tree_predictor import Rows, TreePredictor


def prune_by_errors(tree: Tree, confidence: float, cases: float) -> Tree:
    """Prune by C4.5's error estimates, without subtree raising.

    `cases` is the effective number of rows that the tree was trained on.
    """
    scale = cases / tree.weighted_n_node_samples[0]
    deviate = -NormalDist().inv_cdf(confidence)
    as_leaf = _core.estimate_errors(
        scale * tree.weighted_n_node_samples, scale * tree.errors(), confidence, deviate
    )
    return _prune(tree, as_leaf, np.zeros(tree.node_count), _core.PRUNING_MARGIN + 1e-6)


def prune_and_raise(tree: Tree, confidence: float, data: TrainingSet) -> Tree:
    """Prune a C4.5 tree by error estimates with subtree raising, given the table that it was grown on."""
    from scipy.special import entr  # slow to import

    table = data.columns, data.schema.kinds, data.rows, data.targets, data.weights, data.classes
    fields, rows, counts = _core.prune_and_raise(tree, *table, confidence, -NormalDist().inv_cdf(confidence))
    weights = counts.reshape(len(rows), -1).sum(axis=1)
    shares = counts.reshape(len(rows), 1, -1) / weights[:, None, None]
    entropy = entr(shares).sum(axis=(1, 2)) / np.log(2)
    summary = {"n_node_samples": rows, "weighted_n_node_samples": weights, "impurity": entropy}
    return replace(tree, **fields, **summary, observed=shares, value=shares)  # type: ignore[arg-type]


def prune_on_held_out(tree: Tree, data: TrainingSet, rows: Integers, absolute: bool) -> Tree:
    """Apply reduced-error pruning (Quinlan, 1987) on these held-out rows.

    The error is the mistakes for classes, and the squared or `absolute` error for numbers.
    """
    predictor = TreePredictor(tree, data.schema)
    columns = [data.columns[feature][rows] for feature in predictor.features]
    predictions = tree.value.argmax(axis=2) if data.classes else tree.value[:, :, 0]
    as_leaf, stopped = np.zeros((2, tree.node_count))
    for owners, nodes, fractions in predictor.find_shares(Rows(columns, len(rows), data.threads)):
        truth = data.targets[rows[owners]]
        weights = fractions * (1 if data.weights is None else data.weights[rows[owners]])
        is_end = True
        while len(nodes):
            errors = (
                truth != predictions[nodes]
                if data.classes
                else np.abs(truth - predictions[nodes]) ** (1 if absolute else 2)
            )
            losses = weights * errors.sum(axis=1)
            np.add.at(as_leaf, nodes, losses)
            if is_end:
                np.add.at(stopped, nodes, losses)
            rising, is_end = nodes > 0, False
            nodes, truth, weights = tree.parent[nodes[rising]], truth[rising], weights[rising]
    return _prune(tree, as_leaf * (1 - 1e-12), stopped, 0)


def _prune(tree: Tree, as_leaf: Floats, stopped: Floats, margin: float) -> Tree:
    """From the bottom up, keep each split whose subtree costs less than a leaf by more than `margin`.

    `as_leaf` is each node's cost as a leaf. `stopped` is the cost of the rows that end at a split because it
    has no branch for them.
    """
    costs, splits = as_leaf.copy(), np.zeros(tree.node_count, dtype=bool)
    for parents, children in tree.families_upward():
        as_subtree = stopped[parents] + np.add.reduceat(
            costs[children], tree.first_child[parents] - children.start
        )
        splits[parents] = as_leaf[parents] > as_subtree + margin
        costs[parents] = np.where(splits[parents], as_subtree, as_leaf[parents])
    return tree.pruned_to(tree.with_ancestors(splits))
