"""Breiman's cost-complexity pruning: the smallest subtree that minimises impurity + alpha x leaves."""

import numpy as np

from splitwood import _core
from splitwood.arrays import Floats
from splitwood.model.tree import Tree


def collapse_alphas(tree: Tree) -> Floats:
    """For each node, the lowest alpha at which it isn't split."""
    return _core.collapse_prices(tree.child_count, tree.gains())


def prune_at(tree: Tree, alpha: float) -> Tree:
    return tree.keeping(collapse_alphas(tree) > alpha)


def pruning_path(tree: Tree) -> tuple[Floats, Floats]:
    """The alphas at which the tree changes, from 0, and its impurity at each."""
    alphas, step = np.unique(collapse_alphas(tree), return_inverse=True)
    return alphas, tree.losses()[tree.is_leaf].sum() + np.cumsum(np.bincount(step, tree.gains()))
