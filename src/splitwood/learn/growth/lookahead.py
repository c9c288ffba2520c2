"""Small trees by lookahead search. core/lookahead/search.cpp has the search itself."""

import math
from dataclasses import dataclass, replace

import numpy as np

from splitwood import _core, progress
from splitwood.arrays import Integers
from splitwood.data.bins import BYTE_BINS
from splitwood.data.sparse import count_stored
from splitwood.data.training_set import TrainingSet
from splitwood.learn.growth.binned import tree_from_core
from splitwood.learn.growth.params import TreeParams
from splitwood.model.splits import NO_FEATURE
from splitwood.model.tree import Tree

MOST_LEAVES = 256
# The fields of TreeParams that the search honours.
_SETTINGS = {"category_penalty", "max_depth", "max_leaves", "min_leaf_rows"}
# At an effort of 1, a search may visit this many histogram entries, and look at this many rows.
WORK, _ROWS_SEARCHED = 1.5e9, 30_000
# The histogram entries that the smallest search of a node visits, for each class.
_ENTRIES_PER_COLUMN, _ENTRIES_PER_CATEGORY = 2000, 50
# Rollout tries up to this many tests at a node, and fewer if those would visit more entries than `WORK`.
_MOST_ROLLOUTS = 18


@dataclass(frozen=True)
class Lookahead:
    """A lookahead search, whose size limits are those of the greedy `params`."""

    params: TreeParams
    effort: float
    counts_errors: bool
    rollouts: int = 0  # if above 0, it searches by rollout, with so many tests at each node

    @staticmethod
    def by_rollout(data: TrainingSet, params: TreeParams) -> "Lookahead | None":
        """Return a search by rollout that suits the table's size, or None if there can't be one."""
        # CART spells out these even where they ask for nothing.
        if params.max_features == len(data.usable) and params.edges_only is None:
            params = replace(
                params, max_features=None, max_bins=None, exact_thresholds=_core.ExactThresholds.never
            )
        try:  # with a fixed seed, so that a long table's sample and so its splits never change
            search = Lookahead(replace(params, seed=0), 1, False, _MOST_ROLLOUTS)
        except ValueError:
            return None
        if data.targets.shape[1] > 1 or not data.usable or not 2 < search.leaves <= MOST_LEAVES:
            return None
        # A rollout scans the rows about as often as the tree's depth squared, and a histogram for each node.
        rows, depths = min(len(data.rows), _ROWS_SEARCHED), math.log2(search.leaves) + 1
        work = depths * len(data.usable) * (depths * rows + search.leaves * BYTE_BINS * (data.classes + 2))
        rollouts = min(int(WORK / work), _MOST_ROLLOUTS)
        return replace(search, rollouts=rollouts) if rollouts > 1 else None

    def __post_init__(self) -> None:
        # A node with fewer rows than two leaves need isn't split anyway.
        splits_all = self.params.min_split_rows <= max(2, 2 * self.params.min_leaf_rows)
        self.params.refuse_all_but(
            _SETTINGS | {"min_split_rows"} if splits_all else _SETTINGS, "Lookahead search"
        )
        if self.params.criterion not in ("gini", "squared_error", *["entropy"] * (self.rollouts > 0)):
            raise ValueError(f"Lookahead search can't honour criterion={self.params.criterion!r}.")

    @property
    def leaves(self) -> float:
        """The most leaves that the limits allow."""
        depth = self.params.max_depth
        return min(self.params.max_leaves or math.inf, math.inf if depth is None or depth > 60 else 2**depth)

    def loss(self, tree: Tree) -> float:
        """Return the tree's training loss per unit of weight."""
        losses = tree.errors() / tree.weighted_n_node_samples[0] if self.counts_errors else tree.losses()
        return float(losses[tree.is_leaf].sum())

    def work(self, data: TrainingSet) -> float:
        """Estimate the histogram entries that one search visits: the effort's, plus the unavoidable ones."""
        rows = min(len(data.rows), self._rows_searched)
        depths = min(self.params.max_depth or math.inf, 2 * math.log2(self.leaves))
        nodes, width = min(2**depths, rows), data.classes + 2
        categories = sum(min(len(column.categories), rows) for column in data.schema.columns)
        per_node = width * (_ENTRIES_PER_COLUMN * len(data.columns) + _ENTRIES_PER_CATEGORY * categories)
        cells = count_stored(data.columns).sum() * rows / len(data.targets)
        return WORK * self.effort + 10 * depths**2 * cells + nodes * per_node

    @property
    def _rows_searched(self) -> int:
        return round(_ROWS_SEARCHED * math.sqrt(max(self.effort, 0.01)))

    def search(self, data: TrainingSet, rows: Integers, penalty: float | None = None) -> list[Tree]:
        """Return the best tree under a penalty per leaf, or without one the best tree for each penalty."""
        core_params = _core.LookaheadParams()
        core_params.max_leaves = int(self.leaves)
        core_params.max_depth = min(self.params.max_depth or MOST_LEAVES, MOST_LEAVES)
        core_params.counts_errors, core_params.leaf_penalty = self.counts_errors, penalty
        core_params.work, core_params.most_rows_searched = WORK * self.effort, self._rows_searched
        core_params.rollouts, core_params.by_entropy = self.rollouts, self.params.criterion == "entropy"
        search = self.params.for_tree(len(rows), data.weight_of(rows)).search_params(data)
        binned, usable = data.binned(BYTE_BINS), np.array(data.usable, dtype=np.int32)
        table = binned.table
        if data.features is not None:  # the search tries every column of its table
            table = _core.BinnedTable([binned.columns[feature] for feature in usable], True, data.threads)
        trees = []
        for fields in _core.search_trees(
            table,
            rows,
            data.targets,
            data.weights,
            data.classes,
            search,
            core_params,
            data.threads,
            progress.report,
        ):
            fields["feature"] = np.where(
                fields["child_count"] > 0, usable.take(fields["feature"], mode="clip"), NO_FEATURE
            )
            trees.append(tree_from_core(fields, data))
        return trees
