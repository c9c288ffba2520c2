"""The table and targets that trees are grown on."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from splitwood import _core
from splitwood.arrays import Array, Floats, Integers
from splitwood.model.tree import Tree
from splitwood.model.walking import Walker
from splitwood.table.schema import Schema

# Sorting again adds a tenth to the time of a deep tree. On a large table that beats holding two copies.
_MOST_CELLS_KEPT_SORTED = 2_000_000
_ROWS_PER_COPY = 8192


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Encoded once, however many trees are grown on parts of it."""

    schema: Schema
    columns: list[Array]
    targets: Floats  # rows x outputs; classes are codes
    classes: int  # the most of any output; 0 for regression
    weights: Floats | None  # None when every row weighs 1
    threads: int
    weight_unit: float = 1.0  # what a weight of 1 here stands for
    whole_table: Integers | None = None  # the rows that count, if the weights pick out one node's

    @staticmethod
    def create(
        schema: Schema,
        columns: list[Array],
        targets: Floats,
        classes: int,
        weights: Floats | None,
        threads: int,
    ) -> "TrainingSet":
        if weights is None or (weights == 1).all():
            return TrainingSet(schema, columns, targets, classes, None, threads)
        # Dividing by a power of two is exact, and keeps squared weights within a double's range.
        unit = math.ldexp(0.5, math.frexp(weights.max())[1])
        return TrainingSet(schema, columns, targets, classes, weights / unit, threads, unit)

    @cached_property
    def rows(self) -> Integers:
        """The rows that count: one that weighs nothing is no row at all."""
        if self.weights is None:
            return np.arange(len(self.targets), dtype=np.int32)
        return np.flatnonzero(self.weights).astype(np.int32)

    @property
    def table_rows(self) -> Integers:
        return self.rows if self.whole_table is None else self.whole_table

    @property
    def effective_rows(self) -> float:
        """How many rows of equal weight would be as informative (Kish, 1965)."""
        return (
            len(self.rows)
            if self.weights is None
            else float(self.weights.sum() ** 2 / (self.weights**2).sum())
        )

    def in_effective_rows(self) -> "TrainingSet":
        """With weights that add up to `effective_rows`, so that their scale can't pass for evidence."""
        if self.weights is None:
            return self
        scale = self.effective_rows / self.weights.sum()
        return replace(self, weights=self.weights * scale, weight_unit=self.weight_unit / scale)

    def weight_of(self, rows: Integers) -> float:
        return float(len(rows) if self.weights is None else self.weights[rows].sum())

    @cached_property
    def _sorted(self) -> _core.SortedTable:
        return _core.SortedTable(self.columns, self.schema.kinds, self.threads)

    def frontier(
        self, rows: Integers, criterion: str, rules: _core.SearchRules, last: bool
    ) -> _core.Frontier:
        """The root of a new tree. The `last` one takes over the sorted table's memory."""
        table = self._sorted
        take = last or len(self.targets) * len(self.columns) > _MOST_CELLS_KEPT_SORTED
        if take:
            del self.__dict__["_sorted"]
        return _core.Frontier(
            table, rows, self.targets, self.weights, self.classes, criterion, rules, self.threads, take
        )

    def root_impurity(self, criterion: str) -> float:
        blank = _core.SortedTable([np.zeros(len(self.targets), dtype=np.float32)], [_core.Kind.number], 1)
        root = _core.Frontier(
            blank, self.rows, self.targets, self.weights, self.classes, criterion, _core.SearchRules(), 1
        )
        _, weights, losses, _ = root.tally()
        return losses[0] / weights[0]

    def find_leaves(self, tree: Tree, rows: Integers) -> Integers:
        walker = Walker(tree, self.schema)
        leaves = []
        for part in np.array_split(rows, len(rows) // _ROWS_PER_COPY + 1):
            columns = [self.columns[feature][part] for feature in walker.features]
            leaves.append(walker.find_leaves(columns, len(part), self.threads))
        return np.concatenate(leaves)
