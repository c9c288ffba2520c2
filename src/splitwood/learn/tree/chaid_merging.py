"""CHAID's merging of one column's categories at one node."""

from dataclasses import dataclass

import numpy as np

from splitwood.arrays import Floats, Integers
from splitwood.learn.tree.significance import SignificanceTest

# Comparing every pair is quadratic in the categories. Past this many, neighbours are merged in bulk first.
MOST_CATEGORIES_PAIRED = 128
_CELLS_PER_BATCH = 1_000_000


@dataclass(frozen=True)
class Merging:
    """The rules by which categories are merged. A `table` has a row of statistics for each category."""

    test: SignificanceTest
    alpha: float
    min_rows: int
    exhaustive: bool

    def group(self, table: Floats, rows: Integers, ordered: bool, floating: bool) -> Integers:
        """Return each category's group, numbered from 0 in order of first appearance.

        If `ordered`, only neighbours merge. If `floating`, the last category is the missing values, which may
        join any group.
        """
        known = len(table) - floating
        if len(table) == 2:
            return np.array([0, rows.min() >= self.min_rows])
        labels = self._merge_in_bulk(table[:known], rows[:known], ordered)
        if labels.max() < MOST_CATEGORIES_PAIRED:
            groups = _Groups(self.test, sum_by(labels, table[:known]), ordered)
            labels = self._merge_alike(groups, fewest=2 - floating, missing=table[known:])[labels]
        if floating:
            labels = np.append(labels, self._place_missing(sum_by(labels, table[:known]), table[-1]))
        labels = self._merge_small(labels, table, rows, ordered, floating)
        firsts = np.unique(labels, return_index=True)[1]
        return np.argsort(np.argsort(firsts))[labels]

    def _merge_in_bulk(self, table: Floats, rows: Integers, ordered: bool) -> Integers:
        """Merge the most similar neighbours, many at a time, until few groups are left or all differ."""
        labels, parity = np.arange(len(table)), 0
        if len(table) > MOST_CATEGORIES_PAIRED and not ordered:
            labels = np.argsort(np.argsort(self.test.sort_key(table), kind="stable"))
        while labels.max() >= MOST_CATEGORIES_PAIRED:
            groups, is_small = sum_by(labels, table), np.bincount(labels, rows) < self.min_rows
            similarity = _similarity(self.test, groups[:-1], groups[1:])
            may_merge = (similarity > self.alpha) | is_small[:-1] | is_small[1:] | self.exhaustive
            if not may_merge.any():
                break
            merges = may_merge & (similarity >= np.quantile(similarity[may_merge], 0.75, method="lower"))
            merges[parity::2] = False  # so that no group is in two pairs
            labels, parity = np.r_[0, np.cumsum(~merges)][labels], 1 - parity
        return labels

    def _merge_alike(self, groups: "_Groups", fewest: int, missing: Floats) -> Integers:
        """Merge the most similar pair repeatedly, and return the labels of the final or best stage."""
        best = np.inf, groups.labels()
        while True:
            if (
                self.exhaustive
                and (log_p := self.test.whole(np.vstack([groups.table(), missing]))[1]) < best[0]
            ):
                best = log_p, groups.labels()
            first, second, similarity = groups.most_alike()
            if groups.count <= fewest or not (self.exhaustive or similarity > self.alpha):
                return best[1] if self.exhaustive else groups.labels()
            groups.merge(first, second)

    def _place_missing(self, groups: Floats, missing: Floats) -> int:
        """Return the missing values' group: the most similar, or a new one if that is more significant."""
        nearest = int(_similarity(self.test, groups, missing).argmax())
        joined = groups + np.outer(np.arange(len(groups)) == nearest, missing)
        is_better = (
            len(groups) > 1 and self.test.whole(joined)[1] <= self.test.whole(np.vstack([groups, missing]))[1]
        )
        return nearest if is_better else len(groups)

    def _merge_small(
        self, labels: Integers, table: Floats, rows: Integers, ordered: bool, floating: bool
    ) -> Integers:
        """Merge each group that has too few rows with the most similar group that it may join."""
        while labels.max() > 0 and (sizes := np.bincount(labels, rows)).min() < self.min_rows:
            small, groups = sizes.argmin(), sum_by(labels, table)
            places = np.arange(len(groups))
            allowed = places != small
            missing_alone = labels[-1] if floating and (labels == labels[-1]).sum() == 1 else -1
            if ordered and small != missing_alone:
                allowed &= (np.abs(places - small) == 1) | (places == missing_alone)
            nearest = np.where(allowed, _similarity(self.test, groups, groups[small]), -np.inf).argmax()
            # An ordered group keeps its position when the missing values join it.
            gone, kept = (nearest, small) if nearest == missing_alone else (small, nearest)
            labels = np.where(labels == gone, kept, labels)
            labels -= labels > gone
        return labels


def sum_by(labels: Integers, table: Floats) -> Floats:
    sums = np.zeros((labels.max() + 1, table.shape[1]))
    np.add.at(sums, labels, table)
    return sums


def _similarity(test: SignificanceTest, first: Floats, second: Floats) -> Floats:
    """Return the p-value, less a tiny multiple of the statistic that keeps the order if it underflows."""
    statistic, p = test.pairs(first, second)
    return p - 1e-300 * statistic


class _Groups:
    """The groups and each pair's similarity. A merged group takes the earlier of its two positions."""

    def __init__(self, test: SignificanceTest, table: Floats, ordered: bool) -> None:
        self._test, self._table, self._ordered = test, table, ordered
        self.count = len(table)
        self._merged_into = places = np.arange(self.count)
        self._is_alive = np.ones(self.count, dtype=bool)
        self._similarity = np.full((self.count, self.count), -np.inf)
        pairs = (places[:-1], places[1:]) if ordered else np.nonzero(places[:, None] < places)
        batch = _CELLS_PER_BATCH // table.shape[1] + 1
        for start in range(0, len(pairs[0]), batch):
            first, second = (side[start : start + batch] for side in pairs)
            self._similarity[first, second] = self._similarity[second, first] = _similarity(
                test, table[first], table[second]
            )

    def table(self) -> Floats:
        return self._table[self._is_alive]

    def labels(self) -> Integers:
        return (np.cumsum(self._is_alive) - 1)[self._merged_into]

    def most_alike(self) -> tuple[int, int, float]:
        first, second = divmod(int(self._similarity.argmax()), len(self._table))
        return first, second, self._similarity[first, second]

    def merge(self, first: int, second: int) -> None:
        self._table[first] += self._table[second]
        self._merged_into[self._merged_into == second] = first
        self._is_alive[second] = False
        self._similarity[second] = self._similarity[:, second] = -np.inf
        self.count -= 1
        similarity = _similarity(self._test, self._table, self._table[first])
        allowed = self._is_alive
        if self._ordered:
            rank = np.cumsum(allowed)
            allowed = allowed & (np.abs(rank - rank[first]) == 1)
        similarity[~allowed] = similarity[first] = -np.inf
        self._similarity[first] = self._similarity[:, first] = similarity
