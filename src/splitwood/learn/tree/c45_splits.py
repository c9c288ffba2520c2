"""How C4.5 chooses its splits, as in release 8 (Quinlan, 1993 and 1996)."""

from dataclasses import dataclass, field, replace

import numpy as np

from splitwood import _core
from splitwood.arrays import Array, Floats, Integers, Mask
from splitwood.data.sparse import values_among
from splitwood.data.training_set import TrainingSet
from splitwood.learn.growth.params import (
    ROOT,
    Candidate,
    Depth,
    DepthSplits,
    TreeParams,
    best_column,
    describe,
    rank_features,
)
from splitwood.learn.growth.scans import Scan, choose_columns
from splitwood.model.tree import Tree

# C4.5's own tolerances. The first is for rounding. The second is for a gain to count as average, and for a
# subtree to count as better.
_ROUNDING, _TOLERANCE = 1e-6, 1e-3
_CLOSEST = 1e-5  # numbers this close count as equal
# Each side of a threshold needs this share of the known weight per class, up to this cap.
_SIDE_SHARE, _SIDE_CAP = 0.1, 25
# A column with this many categories per row would raise the average gain, so it is left out of it.
_MANY_CATEGORIES_PER_ROW = 0.3


@dataclass(frozen=True)
class C45Params(TreeParams):
    """Chooses the best gain ratio among the columns whose gain is at least average."""

    criterion: str = "entropy"
    missing: _core.MissingRule = _core.MissingRule.share
    branch_per_category: bool = True
    stops: bool = True
    min_cases: float = 2
    resolutions: tuple[float, ...] = ()
    # (n_columns,): how many categories each has, or -1 if it is split by a threshold.
    category_counts: Integers = field(default_factory=lambda: np.zeros(0, int))

    def search_params(self, data: TrainingSet) -> _core.SearchParams:
        core_params = super().search_params(data)
        core_params.min_leaf_weight, core_params.two_branches_suffice = self.min_cases - _ROUNDING, True
        core_params.min_side_share, core_params.min_side_cap = (
            _SIDE_SHARE / (data.classes or data.targets.shape[1]) * (1 - 1e-9),  # or the classes' indicators
            _SIDE_CAP - _ROUNDING,
        )
        core_params.least_improvement = _ROUNDING
        core_params.plain_midpoints, core_params.resolutions = True, list(self.resolutions)
        return core_params

    def may_split(self, depth: Depth) -> Mask:
        errors = depth.weights * (1 - depth.values.max(axis=1))
        return (
            super().may_split(depth)
            & (depth.weights >= 2 * self.min_cases - _ROUNDING)
            & (errors > _ROUNDING)
        )

    def find_splits(
        self, frontier: _core.Frontier, data: TrainingSet, depth: Depth, nodes: Integers
    ) -> DepthSplits:
        is_averaged = self._is_averaged(data)

        def choose(found: Scan) -> tuple[Integers, Floats]:
            drops, _, ratios, is_eligible = self._measure(found, depth, is_averaged)
            best = best_column(np.where(is_eligible, ratios, 0), _ROUNDING)
            chosen = best, np.arange(len(best))
            return best, np.where(is_eligible[chosen] & (ratios[chosen] > _ROUNDING), drops[chosen], -np.inf)

        return describe(frontier, len(depth.rows), nodes, *choose_columns(frontier, nodes, 3, choose))

    def rank_columns(self, frontier: _core.Frontier, data: TrainingSet, root: Depth) -> list[Candidate]:
        measured = self._measure(Scan(ROOT, frontier.scan(ROOT, 3)), root, self._is_averaged(data))
        drops, gains, ratios, is_eligible = (array[:, 0] for array in measured)
        candidates = []
        for feature in rank_features(
            np.where(drops > -np.inf, ratios + (ratios.max() + 1) * is_eligible, -np.inf), _ROUNDING
        ):
            if drops[feature] == -np.inf:
                candidates.append(Candidate(feature, None))
                continue
            split = describe(frontier, 1, ROOT, np.array([feature]), drops[[feature]]).splits
            split = replace(
                split, threshold=_training_values(split.feature, split.threshold, data, data.table_rows)
            )
            note = "gain below average" if gains[feature] > 0 else "no gain left"
            candidates.append(
                Candidate(
                    feature, split, gains[feature] * root.weights[0], note * bool(~is_eligible[feature]), True
                )
            )
        return candidates

    def _is_averaged(self, data: TrainingSet) -> Mask:
        """Return which columns count toward the average gain."""
        has_many = self.category_counts >= _MANY_CATEGORIES_PER_ROW * len(data.table_rows)
        return ~has_many | (has_many if data.features is None else has_many[data.features]).all()

    def _measure(self, found: Scan, depth: Depth, is_averaged: Mask) -> tuple[Array, Array, Array, Array]:
        """Return the drop in loss, the gain, the gain ratio and eligibility, each (n_columns, n_nodes)."""
        drops, information, cuts = found.statistics
        has_split = drops > -np.inf
        # Naming one of many thresholds costs bits, which come off the gain.
        gains = np.where(has_split, drops - np.log2(np.maximum(cuts, 1)), 0) / depth.weights[found.nodes]
        is_category = self.category_counts[found.columns, None] >= 0
        is_valid = has_split & (is_category | (gains > _ROUNDING))
        ratios = np.divide(gains, information, out=np.zeros_like(gains), where=is_valid & (information > 0))

        counted = is_valid & is_averaged[found.columns, None]
        average = (gains * counted).sum(axis=0) / np.maximum(counted.sum(axis=0), 1)
        return drops, gains, ratios, is_valid & counted.any(axis=0) & (gains >= average - _TOLERANCE)

    def finish(self, tree: Tree, data: TrainingSet, rows: Integers) -> Tree:
        """Collapse the subtrees that correct no training error, and move thresholds onto training values."""
        errors = tree.errors()
        tree = tree.pruned_to(
            tree.with_ancestors(tree.sum_upward(errors * tree.is_leaf) < errors - _TOLERANCE)
        )
        return replace(tree, threshold=_training_values(tree.feature, tree.threshold, data, rows))


def resolution(values: Array) -> float:
    """Return the distance within which a column's numbers count as equal.

    It is C4.5's 0.00001, or less for a column in tiny units, which otherwise couldn't be split. It is 0 if no
    two values are that close, which lets the search skip the comparison.
    """
    steps = np.diff(np.unique(values[np.isfinite(values)]).astype(float) / 2)  # halves, which can't overflow
    closest = min(_CLOSEST, steps.sum() * 2e-4)
    return closest if len(steps) and steps.min() <= closest * 0.501 else 0.0


def _training_values(features: Integers, midpoints: Floats, data: TrainingSet, rows: Integers) -> Floats:
    """Return for each midpoint the largest training value that isn't above it."""
    thresholds, has_threshold = midpoints.copy(), ~np.isnan(midpoints)
    for feature in np.unique(features[has_threshold]):
        values, nodes = (
            np.sort(values_among(data.columns[feature], rows)).astype(float),
            has_threshold & (features == feature),
        )
        if lowest := values.searchsorted(-np.inf, side="right"):
            # A threshold can't be infinite, so minus infinity is replaced by a finite value below all others.
            above = values[lowest]
            values[:lowest] = _core.threshold_between(-np.inf, above, _core.Kind.number, False)
        places = np.searchsorted(values, midpoints[nodes], side="right")
        thresholds[nodes] = values[np.maximum(places, lowest) - 1]
    return thresholds
