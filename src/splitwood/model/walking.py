"""Takes encoded rows down a tree."""

from collections.abc import Iterator

import numpy as np

from splitwood import _core
from splitwood.arrays import Array, Floats, Integers
from splitwood.model.tree import Tree
from splitwood.table.schema import Schema

_VALUES_PER_BATCH = 2_000_000


class Walker:
    def __init__(self, tree: Tree, schema: Schema) -> None:
        weights = tree.weighted_n_node_samples if tree.shares_gaps else np.empty(0)
        self._kernel = _core.Walker(
            tree, tree.surrogates, tree.heaviest_branch, weights, tree.stops, schema.kinds
        )
        self._tree = tree
        self.features = self._kernel.features  # the methods take just these columns

    def find_leaves(self, columns: list[Array], rows: int, threads: int) -> Integers:
        return self._kernel.find_leaves(columns, rows, threads)

    def find_shares(
        self, columns: list[Array], rows: int, threads: int
    ) -> Iterator[tuple[Integers, Integers, Floats]]:
        """Batches of rows, the nodes at which they end, and how much of the row ends there."""
        if not self._tree.shares_gaps:
            yield np.arange(rows), self.find_leaves(columns, rows, threads), np.ones(rows)
            return
        begin, enough = 0, _VALUES_PER_BATCH // self._tree.value[0].size + 1
        while begin < rows:
            yield (batch := self._kernel.find_shares(columns, begin, rows, enough))
            begin = int(batch[0][-1]) + 1

    def find_values(self, columns: list[Array], rows: int, threads: int) -> Floats:
        """What the tree predicts: rows x outputs x classes."""
        value = self._tree.value
        if not self._tree.shares_gaps:
            return value.take(self.find_leaves(columns, rows, threads), axis=0)
        blended = np.empty((rows, *value.shape[1:]))
        for owners, nodes, fractions in self.find_shares(columns, rows, threads):
            starts = np.flatnonzero(np.diff(owners, prepend=-1))
            blended[owners[starts]] = np.add.reduceat(value[nodes] * fractions[:, None, None], starts)
        return np.minimum(blended, 1, out=blended)  # only class shares are blended, and rounding can pass 1
