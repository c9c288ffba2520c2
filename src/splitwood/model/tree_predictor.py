"""Predicts encoded rows with one tree."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from splitwood import _core
from splitwood.arrays import Array, Floats, Integers
from splitwood.data.schema import Schema
from splitwood.data.sparse import Encoded
from splitwood.model.tree import Tree

_VALUES_PER_BATCH = 2_000_000


class Rows(NamedTuple):
    """An encoded table, and the number of threads to predict it with."""

    # Just the columns that are tested, in order. Or a matrix of all the columns.
    columns: list[Encoded] | Array
    size: int
    threads: int

    def within(self, span: slice) -> "Rows":
        columns = (
            [values[span] for values in self.columns]
            if isinstance(self.columns, list)
            else self.columns[span]
        )
        return Rows(columns, span.stop - span.start, self.threads)

    def narrowed(self, features: list[int], wanted: list[int]) -> "Rows":
        """Return just the `wanted` columns, for a tree or a member that tests only some of the `features`."""
        if not isinstance(self.columns, list):
            return self
        return self._replace(columns=[self.columns[bisect_left(features, feature)] for feature in wanted])


class TreePredictor:
    def __init__(self, tree: Tree, schema: Schema) -> None:
        weights = tree.weighted_n_node_samples if tree.shares_missing else np.empty(0)
        self._kernel = _core.TreePredictor(
            tree, tree.surrogates, tree.heaviest_branch, weights, tree.stops, schema.kinds
        )
        self._tree = tree
        self.features = self._kernel.features

    def find_leaves(self, rows: Rows, chosen: Integers | None = None) -> Integers:
        return self._kernel.find_leaves(*rows, chosen)

    def find_permuted_leaves(
        self, rows: Rows, chosen: Integers, donors: Integers
    ) -> tuple[Integers, Integers, Integers]:
        """Find where the chosen rows would end elsewhere, given their donors' values in one column.

        Return the row's index, the column and the node of each such case, for permutation importance.
        """
        return self._kernel.find_permuted_leaves(rows.columns, rows.size, chosen, donors)

    @property
    def kernel(self) -> _core.TreePredictor:
        return self._kernel

    def find_shares(self, rows: Rows) -> Iterator[tuple[Integers, Integers, Floats]]:
        """Yield batches of rows, the nodes at which they end, and the fraction of each that ends there."""
        if not self._tree.shares_missing:
            yield np.arange(rows.size), self.find_leaves(rows), np.ones(rows.size)
            return
        begin, enough = 0, _VALUES_PER_BATCH // self._tree.value[0].size + 1
        while begin < rows.size:
            yield (batch := self._kernel.find_shares(rows.columns, begin, rows.size, enough))
            begin = int(batch[0][-1]) + 1

    def find_values(self, rows: Rows) -> Floats:
        """Return the predicted numbers or probabilities: (n_rows, n_outputs, n_classes)."""
        value = self._tree.value
        if not self._tree.shares_missing:
            return value.take(self.find_leaves(rows), axis=0)
        blended = np.empty((rows.size, *value.shape[1:]))
        for owners, nodes, fractions in self.find_shares(rows):
            starts = np.flatnonzero(np.diff(owners, prepend=-1))
            blended[owners[starts]] = np.add.reduceat(value[nodes] * fractions[:, None, None], starts)
        return np.minimum(blended, 1, out=blended)  # only class shares are blended, and rounding can pass 1
