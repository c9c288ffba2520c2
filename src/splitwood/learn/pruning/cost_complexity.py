"""Breiman's cost-complexity pruning: the smallest subtree that minimises impurity + alpha x leaves."""

import numpy as np

from splitwood import _core
from splitwood.arrays import Floats
from splitwood.model.tree import Tree


def effective_alphas(tree: Tree) -> Floats:
    """Return for each node the lowest alpha at which pruning makes it a leaf or removes it."""
    return _core.effective_alphas(tree.child_count, tree.gains())


def prune_at(tree: Tree, alpha: float) -> Tree:
    return tree.pruned_to((effective_alphas(tree) > alpha) & ~tree.is_leaf)


def pruning_path(tree: Tree) -> tuple[Floats, Floats]:
    """Return the alphas at which the pruned tree changes, starting from 0, and its impurity at each."""
    alphas, step = np.unique(effective_alphas(tree), return_inverse=True)
    return alphas, tree.total_loss() + np.cumsum(np.bincount(step, tree.gains()), dtype=np.float64)


def alpha_for_leaves(tree: Tree, max_leaves: float) -> float:
    """Return the lowest alpha that leaves at most this many leaves, or -1 if the tree is small enough."""
    alphas = effective_alphas(tree)
    order = np.argsort(-alphas, kind="stable")
    is_too_many = 1 + np.cumsum(np.maximum(tree.child_count[order] - 1, 0)) > max_leaves
    return float(alphas[order[is_too_many.argmax()]]) if is_too_many.any() else -1.0
