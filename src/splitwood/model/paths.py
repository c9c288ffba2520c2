"""Rows' paths through a model's trees, as sparse matrices."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from splitwood.arrays import Integers
from splitwood.model.tree import Tree


def path_matrix(tree: Tree, leaves: Integers) -> Any:
    """Return a CSR matrix of shape (n_rows, n_nodes), with 1 at each node on the way to the row's leaf."""
    from scipy.sparse import csr_matrix

    path, bounds = tree.paths(leaves)
    ones = np.ones(len(path), dtype=np.int64)
    return csr_matrix((ones, path, bounds), shape=(len(leaves), tree.node_count))


def joined_path_matrices(trees: Sequence[Tree], leaves: Integers) -> tuple[Any, Integers]:
    """Return the trees' matrices side by side, and the column at which each starts."""
    from scipy.sparse import hstack

    matrices = [*map(path_matrix, trees, leaves.T)]
    return hstack(matrices, format="csr"), np.cumsum([0, *(tree.node_count for tree in trees)])
