"""How CHAID (Kass, 1980) and Exhaustive CHAID (Biggs, de Ville and Suen, 1991) choose their splits."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from splitwood import _core
from splitwood.arrays import Array, Floats, Integers
from splitwood.data.training_set import TrainingSet
from splitwood.learn.growth.params import Candidate, Depth, DepthSplits, TreeParams
from splitwood.learn.growth.predictions import find_leaves
from splitwood.learn.growth.scans import scan_each
from splitwood.learn.tree.chaid_merging import Merging, sum_by
from splitwood.learn.tree.chaid_tables import Categories, NodeTables
from splitwood.learn.tree.significance import ChiSquare, FTest, SignificanceTest, log_bonferroni
from splitwood.model.splits import NOT_SEEN, Splits
from splitwood.model.tree import Tree

_MANY_CATEGORIES = {False: 20, True: 10}  # by whether the merging is exhaustive
TESTS: dict[str, SignificanceTest] = {
    "chi_square": ChiSquare(),
    "likelihood_ratio": ChiSquare(True),
    "f_test": FTest(),
}


@dataclass(frozen=True, kw_only=True)
class ChaidParams(TreeParams):
    """Chooses splits by `test`. `criterion` only measures impurity, for importances and pruning."""

    categories: Callable[[int], Categories]  # by feature
    test: str = "chi_square"
    alpha_merge: float = 0.05
    alpha_split: float = 0.05
    exhaustive: bool = False
    branch_per_category: bool = True

    def find_splits(
        self, frontier: _core.Frontier, data: TrainingSet, depth: Depth, nodes: Integers
    ) -> DepthSplits:
        splits, scores = [Splits.single()] * len(depth.rows), np.full(len(depth.rows), -np.inf)
        for node, features in zip(nodes.tolist(), _columns_to_try(frontier, data, nodes), strict=True):
            if not features:
                continue
            best = self._rank(data, frontier.rows_of(node), features)[0]
            if best.split is not None and best.log_p is not None and best.log_p <= math.log(self.alpha_split):
                splits[node], scores[node] = best.split, -best.log_p
        return DepthSplits(Splits.join(splits), scores, np.zeros(len(scores)))

    def rank_columns(self, frontier: _core.Frontier, data: TrainingSet, root: Depth) -> list[Candidate]:
        return self._rank(data, frontier.rows_of(0), data.usable)

    def finish(self, tree: Tree, data: TrainingSet, rows: Integers) -> Tree:
        """Record each split's test, by repeating it on the split's own column."""
        tests, leaves = np.full((tree.node_count, 2), np.nan), find_leaves(data, tree, rows)
        rows, bounds = rows[np.argsort(leaves, kind="stable")], np.cumsum(np.bincount(leaves))
        reaching = dict(enumerate(np.split(rows, bounds)))
        for node in np.flatnonzero(~tree.is_leaf)[::-1].tolist():
            reaching[node] = np.concatenate([reaching.pop(child) for child in tree.children(node)])
            (found,) = self._rank(data, reaching[node], [int(tree.feature[node])])
            tests[node] = found.statistic or 0, min(found.log_p or 0, 0)
        return replace(super().finish(tree, data, rows), significance=tests)

    def _rank(self, data: TrainingSet, rows: Integers, features: Iterable[int]) -> list[Candidate]:
        """Return each column's merged split of these rows, from the most significant."""
        tables = NodeTables(data, rows)
        candidates = [self._merge(feature, *tables.of(self.categories(feature))) for feature in features]
        # Rounding must not break a tie, which goes to the first column.
        return sorted(candidates, key=lambda one: np.inf if one.log_p is None else float(f"{one.log_p:.10g}"))

    def _merge(self, feature: int, present: Integers, table: Floats, rows: Array) -> Candidate:
        categories, test = self.categories(feature), TESTS[self.test]
        if len(present) < 2:
            return Candidate(feature, None)
        has_missing = bool(present[-1] == len(categories.keys))
        floating = has_missing and categories.ordered
        merging = Merging(test, self.alpha_merge, int(self.min_leaf_rows), self.exhaustive)
        groups = merging.group(table, rows, categories.ordered, floating)
        if groups.max() == 0:
            return Candidate(feature, None)
        statistic, log_p = test.whole(sum_by(groups, table))
        log_p += log_bonferroni(
            len(present), int(groups.max()) + 1, categories.ordered, floating, self.exhaustive
        )
        if len(present) > _MANY_CATEGORIES[self.exhaustive] and not categories.ordered:
            # Here the Bonferroni multipliers are too small, and a column of ids could win. The test of the
            # unmerged table needs no multiplier.
            log_p = max(log_p, test.whole(table)[1])
        note = "" if log_p <= math.log(self.alpha_split) else "not significant"
        split = _split(feature, categories, present, groups, has_missing)
        return Candidate(feature, split, note=note, statistic=statistic, log_p=log_p)


def _columns_to_try(frontier: _core.Frontier, data: TrainingSet, nodes: Integers) -> list[Sequence[int]]:
    """Open the nodes, and return each one's columns. Most of a sparse table's can't fill two branches."""
    if not frontier.is_sparse:
        frontier.scan(nodes, 0)
        return [data.usable] * len(nodes)
    has_categories = np.array([column.has_categories for column in data.schema.columns])
    return [
        found.columns[(found.statistics[0, :, 0] > -np.inf) | has_categories[found.columns]].tolist()
        for found in scan_each(frontier, nodes, 1)
    ]


def _split(
    feature: int, categories: Categories, present: Integers, groups: Integers, has_missing: bool
) -> Splits:
    missing_branch = int(groups[-1]) if has_missing else NOT_SEEN
    keys, branches = (
        categories.keys[present[: len(present) - has_missing]],
        groups[: len(present) - has_missing],
    )
    if branches.max() > 0 and not categories.ordered:
        return Splits.single(feature, missing_branch=missing_branch, keys=keys, key_branches=branches)
    return Splits.of_intervals(feature, keys[np.flatnonzero(np.diff(branches))], missing_branch)
