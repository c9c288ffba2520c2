"""A term as the core sees it: one column of codes, whose bins each hold a value."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from splitwood import _core
from splitwood.arrays import Array, Floats, Integers
from splitwood.data.bins import Bins
from splitwood.learn.boosting.target_encoding import principal_axis

_TAIL = 0.01  # the share of the rows at each end that a curve's straight line takes as equal


@dataclass(frozen=True, eq=False)
class Axis:
    """One of a term's columns. Missing values have its last code.

    A place is a position along the axis. A curve has one for each bin or category, and a pair has fewer.
    """

    feature: int
    bins: Bins | None  # None for a column of categories
    places: Integers  # by the code of the column's own bin or category
    has_missing: bool = True  # whether training has missing values, which then have the last place

    @property
    def size(self) -> int:
        return int(self.places.max()) + 1

    def codes_of(self, values: Array) -> Integers:
        """Return the code of each of the column's encoded values."""
        codes = self.bins.edges.searchsorted(values) if self.bins else values
        return np.where(np.isnan(values), len(self.places) - 1, codes).astype(np.int32)

    def ordered_by(self, values: Floats, rows: Array) -> Self:
        """Return a curve's axis, with any categories in the order of their `values`: (n_codes, n_scores)."""
        places = self.places
        if not self.bins:
            along = (values * principal_axis(values * np.sqrt(rows)[:, None])).sum(axis=1)
            places = np.r_[np.argsort(np.argsort(along[:-1], kind="stable")), len(places) - 1]
        return replace(self, places=places, has_missing=bool(rows[-1]))


@dataclass(frozen=True, eq=False)
class BinnedTerm:
    """A curve has one axis, whose places are its column's codes. A pair's bins are a grid, row by row."""

    axes: tuple[Axis, ...]
    column: _core.BinnedColumn
    direction: int = 0  # of a monotonic curve

    @classmethod
    def curve(cls, feature: int, column: _core.BinnedColumn, categories: int, direction: int) -> Self:
        ranges = column.copy_bins()
        bins = ranges and Bins(*ranges)
        # The core has one more code for missing values, and before that one for an unseen category.
        codes = len(bins.highest) + 1 if bins else categories + 2
        return cls((Axis(feature, bins, np.arange(codes)),), column, direction)

    @classmethod
    def pair(cls, first: Axis, second: Axis, first_places: Integers, second_places: Integers) -> Self:
        """Return the pair of two axes, given each row's place on them."""
        cells = first.size * second.size
        codes = (first_places * second.size + second_places).astype(np.min_scalar_type(cells - 1))
        column = _core.BinnedColumn.from_codes(codes, _core.Kind.category, False, None, cells - 2)
        return cls((first, second), column)

    @property
    def shape(self) -> tuple[int, int, int]:
        """The rows and columns of its ordered bins, and how many others follow, as the core takes them."""
        first, *others = self.axes
        if others:
            return first.size, others[0].size, 0
        return (len(first.places) - 1, 1, 1) if first.bins else (0, 1, len(first.places))


class TermTable:
    """The bins of some curves, or of some pairs, end to end. Arrays by bin are (n_scores, n_bins, BAGS)."""

    def __init__(self, terms: Sequence[BinnedTerm], threads: int) -> None:
        self.terms, self.has_pairs, self._threads = terms, len(terms[0].axes) > 1, threads
        columns = _core.BinnedTable([term.column for term in terms], False, threads)
        self.layout = _core.HistogramLayout(columns, False, threads)
        self.shapes = np.array([term.shape for term in terms], dtype=np.int32)
        self._sizes = self.shapes[:, 0] * self.shapes[:, 1] + self.shapes[:, 2]
        ends = np.cumsum(self._sizes)
        self._firsts, self.bins = ends - self._sizes, int(ends[-1])
        self.spans = [*map(slice, self._firsts.tolist(), ends.tolist())]

    def histograms(self, by_row: Floats) -> Floats:
        return _core.sum_by_bin(self.layout, by_row, self._threads)

    def plain_histograms(self, *by_row: Array) -> Floats:
        """Return a histogram of each of a few (n_rows,) arrays. They take the bags' places in one pass."""
        stacked = np.zeros((1, len(by_row[0]), _core.BAGS))
        for place, values in enumerate(by_row):
            stacked[0, :, place] = values
        return self.histograms(stacked)[0, :, : len(by_row)].T

    def add(self, by_bin: Floats, scores: Floats) -> None:
        """Add to each row's scores the values of its bins."""
        _core.add_steps(self.layout, by_bin, scores, self._threads)

    def total(self, histograms: Floats) -> Floats:
        """Return the sums over all the rows: (n_scores, 1, BAGS)."""
        return histograms[:, self.spans[0]].sum(axis=1, keepdims=True)

    def by_term(self, by_bin: Floats) -> Floats:
        """Return each term's sum over its bins."""
        return np.add.reduceat(by_bin, self._firsts, axis=1)

    def by_bin(self, by_term: Floats) -> Floats:
        return np.repeat(by_term, self._sizes, axis=1)

    def positions(self, weights: Floats) -> Floats:
        """Return where each bin of a curve lies along its column, from 0 to 1, given the bins' weights."""
        found = np.zeros(self.bins)
        for term, span in zip(self.terms, self.spans, strict=True):
            if not self.has_pairs and (bins := term.axes[0].bins) and len(bins.highest) > 2:
                found[span][:-1] = _positions(bins, weights[span][:-1])
        return found


def _positions(bins: Bins, weights: Floats) -> Floats:
    """The tails are clipped, so that no outlier tilts the line."""
    reached = weights.cumsum()
    ends = reached.searchsorted(reached[-1] * np.array([_TAIL, 1 - _TAIL])).clip(max=len(reached) - 1)
    middles = np.nan_to_num(bins.lowest) / 4 + np.nan_to_num(bins.highest) / 4  # so that none overflows
    low, high = middles[ends]
    return (middles.clip(low, high) - low) / (high - low or 1)
