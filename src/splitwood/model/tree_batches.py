"""Trees in the form that the core lays out for prediction: their splits, and their leaves' values."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from splitwood.arrays import Floats, Integers
from splitwood.model.splits import Splits
from splitwood.model.tree import Tree


@dataclass(frozen=True, eq=False)
class TreeBatch:
    """Some trees end to end, with only what predicting needs."""

    splits: Splits
    node_counts: Integers  # (n_trees,)
    node_weights: Floats  # (n_nodes,)
    leaf_values: Floats  # (n_leaves, n_outputs, n_classes or 1)

    @staticmethod
    def of(tree: Tree) -> "TreeBatch":
        counts = np.array([tree.node_count], np.int32)
        return TreeBatch(
            tree, counts, tree.weighted_n_node_samples, tree.value.compress(tree.is_leaf, axis=0)
        )


class LazyTrees(Sequence[Tree]):
    """Trees that are made only when one is asked for. Laying them out for prediction needs none."""

    shape: tuple[int, ...]  # that of a node's values
    node_count: int

    @abstractmethod
    def batches(self) -> Iterator[TreeBatch]: ...
