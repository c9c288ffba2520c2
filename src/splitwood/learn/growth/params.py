"""What a method tells the grower: how to score splits, which to choose, and when to stop."""

import math
from collections.abc import Sequence, Set
from dataclasses import dataclass, fields, replace
from typing import NamedTuple, Self

import numpy as np

from splitwood import _core
from splitwood.arrays import Floats, Integers, Mask
from splitwood.criteria import find_criterion
from splitwood.data.training_set import TrainingSet
from splitwood.learn.growth.scans import Scan, choose_columns
from splitwood.learn.setting_values import NO_INTERACTION_LIMITS, Interactions
from splitwood.model.splits import NO_FEATURE, NOT_SEEN, Splits
from splitwood.model.tree import Tree


class Depth(NamedTuple):
    """The statistics of the nodes at one depth. Each array has an entry for each node."""

    number: int
    rows: Integers
    weights: Floats
    losses: Floats
    values: Floats
    paths: Sequence[frozenset[int]] = ()  # the columns tested above it, under interaction constraints


class DepthSplits(NamedTuple):
    """A split, or a leaf, for each node at one depth."""

    splits: Splits
    scores: Floats  # (n_nodes,), the priority in best-first growth; -inf at a leaf
    gains: Floats

    @staticmethod
    def leaves(count: int) -> "DepthSplits":
        whole = np.array([[0], [NO_FEATURE], [NOT_SEEN], [0]], dtype=np.int32).repeat(count, axis=1)
        thresholds, scores, gains = np.array([[np.nan], [-np.inf], [0]]).repeat(count, axis=1)
        splits = Splits(whole[0], whole[1], thresholds, whole[2], whole[3], gains[:0], whole[0, :0])
        return DepthSplits(splits, scores, gains)


class Candidate(NamedTuple):
    """One column's best split of one node."""

    feature: int
    split: Splits | None
    gain: float = 0.0  # by the method's own measure
    note: str = ""  # why it ranks lower than its score suggests
    ignores_missing: bool = False  # whether it was scored on the known rows alone
    statistic: float | None = None
    log_p: float | None = None


@dataclass(frozen=True)
class TreeParams:
    """The rules for growing a tree. This base class takes the column with the best gain.

    That is CART, or with `branch_per_category` ID3. A limit on rows that is a float is a share of the rows
    that the tree is grown on.
    """

    criterion: str
    missing: _core.MissingRule = _core.MissingRule.learn
    branch_per_category: bool = False
    stops: bool = False  # whether a row with no branch stops at the split, as in Tree
    category_penalty: float = 0.0
    monotonic_cst: tuple[int, ...] = ()  # (n_columns,), or empty
    interactions: Interactions = NO_INTERACTION_LIMITS
    random_cuts: bool = False
    max_features: int | None = None
    seed: int = 0
    # With `max_bins` the tree is grown from histograms. `exact_thresholds` says when to look within a bin.
    max_bins: int | None = None
    exact_thresholds: _core.ExactThresholds = _core.ExactThresholds.never
    in_forest: bool = False  # core/hist/growth.hpp says what that changes

    max_depth: int | None = None
    max_leaves: int | None = None
    min_split_rows: int | float = 2
    min_leaf_rows: int | float = 1
    min_leaf_weight_share: float = 0.0
    min_impurity_decrease: float = 0.0
    tree_weight: float = 0.0  # set by `for_tree`

    @property
    def uses_histograms(self) -> bool:
        return self.max_bins is not None and can_use_histograms(self.criterion, self.missing)

    @property
    def edges_only(self) -> int | None:
        """The value of `max_bins` if only the bins' edges may be thresholds, and else None."""
        return self.max_bins if self.exact_thresholds == _core.ExactThresholds.never else None

    @property
    def uses_exact_sums(self) -> bool:
        """Whether the tree is grown from exact sums, so that its rows may be spread over workers."""
        return self.uses_histograms and self.edges_only is not None and not self.in_forest

    def refuse_all_but(self, honoured: Set[str], engine: str) -> None:
        """Raise a ValueError if these parameters ask for anything that an engine would silently ignore."""
        if type(self) is not TreeParams:
            raise ValueError(
                f"{engine} chooses splits by their gain, so it can't follow a {type(self).__name__}."
            )
        for name, default in _DEFAULTS.items():
            if name not in honoured and (value := getattr(self, name)) != default:
                raise ValueError(f"{engine} can't honour {name}={value!r}.")

    def in_rows(self, rows: int) -> Self:
        """Return the parameters with their shares of rows turned into counts, for a table of this size."""
        return self.for_tree(rows, self.tree_weight)

    def for_tree(self, rows: int, weight: float) -> Self:
        """Return the parameters with their limits set for a tree on this many rows, of this total weight."""
        split, leaf = (
            min(limit, rows + 1) if isinstance(limit, int) else math.ceil(limit * rows)
            for limit in (self.min_split_rows, self.min_leaf_rows)
        )
        return replace(self, min_split_rows=max(split, 2 * leaf), min_leaf_rows=leaf, tree_weight=weight)

    def usual_leaf_rows(self, rows: int) -> float:
        """Return the fewest rows that the limits allow an average leaf, in a tree on this many rows."""
        leaves = min(self.max_leaves or rows, 2 ** min(self.max_depth or 32, 32))
        return max(self.in_rows(rows).min_split_rows / 2, rows / leaves)

    def search_params(self, data: TrainingSet) -> _core.SearchParams:
        """Return the rules for the core's split search."""
        core_params = _core.SearchParams()
        core_params.missing, core_params.branch_per_category = self.missing, self.branch_per_category
        core_params.min_leaf_rows = int(self.min_leaf_rows)
        core_params.min_leaf_weight = self.min_leaf_weight_share * self.tree_weight
        # Duplicating every row doubles what noise gains, so the penalty grows likewise.
        core_params.category_penalty = self.category_penalty * data.rows_per_copy
        core_params.monotonic_cst = list(self.monotonic_cst)
        core_params.random_cuts, core_params.seed = self.random_cuts, self.seed
        core_params.features = [] if data.features is None else data.features.tolist()
        core_params.interactions = _core.Interactions(*self.interactions)
        return core_params

    def may_split(self, depth: Depth) -> Mask:
        """Return which nodes of this depth the limits allow to be split."""
        if self.max_depth is not None and depth.number >= self.max_depth:
            return np.zeros(len(depth.rows), dtype=bool)
        return (depth.rows >= self.min_split_rows) & (depth.losses > 0)

    def find_splits(
        self, frontier: _core.Frontier, data: TrainingSet, depth: Depth, nodes: Integers
    ) -> DepthSplits:
        """Choose the splits of one depth. Only `nodes` may be split, and the others become leaves."""

        def choose(found: Scan) -> tuple[Integers, Floats]:
            scores = found.statistics[0]
            best = best_column(scores, _core.TIE_TOLERANCE * depth.losses[found.nodes])
            return best, scores[best, np.arange(len(best))]

        if (count := self.max_features or len(data.usable)) < len(data.usable) or depth.paths:
            drawn = self._scan_drawn_columns(frontier, data, nodes, count, depth)
            chosen = choose(Scan(nodes, drawn[None]))
        else:
            chosen = choose_columns(frontier, nodes, 1, choose)
        return describe(frontier, len(depth.rows), nodes, *chosen)

    def rank_columns(self, frontier: _core.Frontier, data: TrainingSet, root: Depth) -> list[Candidate]:
        """Return each column's best split of a dense table's root, in the order of `find_splits`."""
        scores = frontier.scan(ROOT)[0, :, 0]
        candidates = []
        for feature in rank_features(scores, _core.TIE_TOLERANCE * root.losses[0]):
            split, _, (gain,) = describe(frontier, 1, ROOT, np.array([feature]), scores[[feature]])
            is_penalised = scores[feature] < gain - _core.TIE_TOLERANCE * root.losses[0]
            score = scores[feature] / root.weights[0]
            note = f"{score:.4g} after the penalty for its categories" if is_penalised else ""
            found = scores[feature] > -np.inf
            candidates.append(
                Candidate(feature, split, gain, note, self.missing == _core.MissingRule.surrogate)
                if found
                else Candidate(feature, None)
            )
        return candidates

    def finish(self, tree: Tree, data: TrainingSet, rows: Integers) -> Tree:
        """Make the method's own last changes to a tree that was grown on these rows."""
        return tree

    def _scan_drawn_columns(
        self, frontier: _core.Frontier, data: TrainingSet, nodes: Integers, count: int, depth: Depth
    ) -> Floats:
        """Score only `count` random columns at each node, drawing more until one can split it."""
        draws = np.full((len(data.columns), len(nodes)), np.inf)
        draws[data.usable] = np.random.default_rng([self.seed, depth.number]).random(
            (len(data.usable), len(nodes))
        )
        limits = _core.Interactions(*self.interactions)
        for place, node in enumerate(nodes if depth.paths else ()):
            if allowed := limits.allowed_after(list(depth.paths[node])):
                draws[np.delete(np.arange(len(draws)), allowed), place] = np.inf
        is_drawn = draws <= np.minimum(np.partition(draws, count - 1, axis=0)[count - 1], 1)
        scores = frontier.scan(nodes, wanted=is_drawn)[0]
        if (is_stuck := scores.max(axis=0) == -np.inf).any():
            others = frontier.scan(nodes, wanted=is_stuck & ~is_drawn)[0][:, is_stuck]
            first_usable = np.where(others > -np.inf, draws[:, is_stuck], 1).min(axis=0)
            scores[:, is_stuck] = np.where(draws[:, is_stuck] <= first_usable, others, -np.inf)
        return scores


# The fields that ask something of an engine. Every engine takes the others.
_DEFAULTS = {
    one.name: one.default
    for one in fields(TreeParams)
    if one.name not in ("criterion", "seed", "tree_weight")
}
ROOT = np.zeros(1, dtype=np.intp)


def can_use_histograms(criterion: str, missing: _core.MissingRule) -> bool:
    """Return whether histograms suffice. Medians and surrogate splits need the sorted rows."""
    return find_criterion(criterion).uses_histograms and missing == _core.MissingRule.learn


def best_column(scores: Floats, tolerance: Floats | float) -> Integers:
    """Return each node's best column, given scores of shape (n_columns, n_nodes). Ties go to the first."""
    return (scores >= scores.max(axis=0) - tolerance).argmax(axis=0)


def rank_features(scores: Floats, tolerance: float) -> list[int]:
    """Return one node's columns from best to worst, starting with the one that `best_column` gives."""
    leader = int(best_column(scores, tolerance))
    return [leader, *(column for column in np.argsort(-scores, kind="stable").tolist() if column != leader)]


def describe(
    frontier: _core.Frontier, count: int, nodes: Integers, columns: Integers, scores: Floats
) -> DepthSplits:
    """Build the splits of `count` nodes, given the chosen column and its score for each of `nodes`."""
    features, all_scores = np.where(scores > -np.inf, columns, NO_FEATURE), scores
    if len(nodes) < count:
        chosen, features, all_scores = features, np.full(count, NO_FEATURE), np.full(count, -np.inf)
        features[nodes], all_scores[nodes] = chosen, scores
    fields, gains = frontier.describe(features, all_scores)
    return DepthSplits(Splits(**fields), all_scores, gains)
