"""What an additive model keeps besides its trees, and its form in a model file.

Such a model is a sum with one tree for each term: the curves, which test one column, and then the pairs.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from splitwood.arrays import Floats, Integers
from splitwood.data.schema import Schema
from splitwood.model.splits import Splits
from splitwood.model.tree import Tree

MOST_CORRELATED = 50  # of the curves
_DIGITS = 3


class Histogram(NamedTuple):
    """The training rows along a column of numbers or dates. A bar holds the values up to its upper edge."""

    edges: Floats  # (n_bars + 1,). The bars at the ends hold the values beyond them too.
    rows: Integers


class CurveSum(NamedTuple):
    """What a scorecard needs to know of a model's first curves, up to MOST_CORRELATED of them."""

    correlations: Floats  # of their values in training
    start: float  # the log odds that would start a model of just those curves


@dataclass(frozen=True)
class Points:
    """How a scorecard's points stand for odds, and what it gave up of the model that it was made from."""

    good: int  # the index of the class that more points make likelier
    base_score: float  # the points at which that class has the `base_odds`
    base_odds: float
    points_to_double: float
    kept_share: float  # of the variance of that model's log odds
    omitted: tuple[str, ...]  # the names of the terms that were left out

    @property
    def factor(self) -> float:
        """The points for one unit of the raw score, which is the log odds of the second class."""
        return (1 if self.good else -1) * self.points_to_double / math.log(2)

    @property
    def at_even_odds(self) -> float:
        return self.base_score - self.points_to_double * math.log2(self.base_odds)

    def of_values(self, values: Floats) -> Floats:
        """Return the whole points of some bands, given what they add to the raw score."""
        return np.round(values * self.factor) + 0

    def of_scores(self, scores: Floats) -> Floats:
        """Return the whole points of some raw scores."""
        return np.round(scores * self.factor + self.at_even_odds)


@dataclass(frozen=True, eq=False)
class TermDetails:
    """What the terms' trees don't hold."""

    # By tree, (n_leaves, n_scores): how far each value's 95% band reaches each way. None if it had no bags.
    half_widths: tuple[Floats, ...] | None
    histograms: Mapping[int, Histogram]  # by tested column that has no categories
    missing_rows: Mapping[int, int]  # by tested column, the training rows that lack it
    curve_sum: CurveSum | None  # if it has two classes and any curve
    points: Points | None = None  # if it is a scorecard

    def to_header(self) -> dict[str, Any]:
        half_widths, curves = self.half_widths, self.curve_sum
        return {
            "half_widths": half_widths and [own.ravel().tolist() for own in half_widths],
            "histograms": [
                [feature, edges.tolist(), rows.tolist()] for feature, (edges, rows) in self.histograms.items()
            ],
            "missing_rows": [[*pair] for pair in self.missing_rows.items()],
            "curve_sum": curves and {"correlations": curves.correlations.tolist(), "start": curves.start},
            "points": self.points and asdict(self.points),
        }

    @staticmethod
    def from_header(header: Any, width: int) -> "TermDetails":
        """Read the result of `to_header`, for a model with so many scores. `is_sound` then checks it."""
        half_widths, curves, points = header["half_widths"], header["curve_sum"], header["points"]
        if points is not None:
            points = Points(**points | {"omitted": tuple(points["omitted"])})
        return TermDetails(
            None
            if half_widths is None
            else tuple(np.array(own, float).reshape(-1, width) for own in half_widths),
            {
                feature: Histogram(np.array(edges, float), np.array(rows, int))
                for feature, edges, rows in header["histograms"]
            },
            {feature: int(rows) for feature, rows in header["missing_rows"]},
            None
            if curves is None
            else CurveSum(np.array(curves["correlations"], float), float(curves["start"])),
            points,
        )

    def is_sound(self, trees: Sequence[Tree], schema: Schema) -> bool:
        """Return whether it describes these trees, and they are terms."""
        tested, half_widths = [tree.tested_features() for tree in trees], self.half_widths
        numeric = {feature for own in tested for feature in own if not schema.columns[feature].has_categories}
        sizes, rows = [*map(len, tested)], trees[0].n_node_samples[0]
        curves = min(sizes.count(1), MOST_CORRELATED)
        return (
            (sizes == [0] or (sizes == sorted(sizes) and {*sizes} <= {1, 2}))
            and (
                half_widths is None or [len(own) for own in half_widths] == [tree.n_leaves for tree in trees]
            )
            and all(np.isfinite(own).all() and own.min() >= 0 for own in half_widths or ())
            and self.histograms.keys() >= numeric
            and all(0 <= self.missing_rows.get(feature, -1) <= rows for own in tested for feature in own)
            and all(map(_is_histogram, self.histograms.values()))
            and (self.curve_sum is None or _is_curve_sum(self.curve_sum, curves))
            and (self.points is None or _are_points(self.points))
        )


def _is_histogram(histogram: Histogram) -> bool:
    edges, rows = histogram
    has_shape = rows.ndim == 1 and len(rows) > 0 and edges.shape == (len(rows) + 1,)
    return has_shape and bool(np.isfinite(edges).all() and (np.diff(edges) > 0).all() and rows.min() >= 0)


def _is_curve_sum(curves: CurveSum, count: int) -> bool:
    correlations, start = curves
    return (
        correlations.shape == (count, count) and bool((np.abs(correlations) <= 1).all()) and abs(start) < 1e3
    )


def _are_points(points: Points) -> bool:
    return (
        type(points.good) is int
        and points.good in (0, 1)
        and math.isfinite(points.base_score)
        and all(0 < one < math.inf for one in (points.base_odds, points.points_to_double))
        and 0 <= points.kept_share <= 1
        and all(isinstance(name, str) for name in points.omitted)
    )


def term_tree(splits: Splits, rows: Floats, weights: Floats, values: Floats) -> Tree:
    """Return a term's tree, given its leaves' figures. `values` is (n_leaves, n_outputs, n_scores).

    A node's impurity is the variance of the values beneath it, so a term's importance is its own variance.
    """
    nodes = len(splits.child_count)
    bare = np.zeros(nodes)
    fields: dict[str, Any] = splits.split_fields()
    shape = Tree(
        **fields,
        n_node_samples=bare.astype(np.int32),
        weighted_n_node_samples=bare,
        impurity=bare,
        observed=values,
        value=values,
    )

    def by_node(by_leaf: Floats) -> Floats:
        amounts = np.zeros((nodes, *by_leaf.shape[1:]))
        amounts[shape.is_leaf] = by_leaf
        return shape.sum_upward(amounts)

    totals, size = by_node(weights), np.abs(values).max() or 1
    scaled, weighted = values / size, weights[:, None, None]  # so that no square overflows
    means, squares = (by_node(weighted * own) / totals[:, None, None] for own in (scaled, scaled**2))
    variances = np.where(shape.is_leaf, 0, np.maximum(squares - means**2, 0).mean(axis=(1, 2)))
    # Nothing reads the splits' figures to many digits, and short ones make a smaller file.
    means, variances = means.astype(np.float16) * size, variances.astype(np.float32) * min(size, 1e150) ** 2
    means[shape.is_leaf] = values
    return replace(
        shape,
        n_node_samples=by_node(rows).round().astype(np.int32),
        weighted_n_node_samples=totals,
        impurity=variances.astype(float),
        observed=(means := means.astype(float)),
        value=means,
    )


def rounded_like(values: Floats, size: float) -> Floats:
    """Round values to the decimals that give this size three digits, so that they are written briefly."""
    decimals = _DIGITS - 1 - math.floor(math.log10(size or 1))
    return np.reshape([round(value, decimals) + 0 for value in values.ravel().tolist()], values.shape)
