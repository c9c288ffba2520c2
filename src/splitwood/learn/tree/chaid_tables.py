"""CHAID's categories, and the table of each one's targets at a node."""

from typing import NamedTuple

import numpy as np

from splitwood import _core
from splitwood.arrays import Array, Floats, Integers
from splitwood.caching import cached_property
from splitwood.data.design_effects import weighting_effect
from splitwood.data.sparse import Encoded, SparseColumn, stored_values, values_among
from splitwood.data.training_set import TrainingSet

# Below this share of a node's weight, a sparse column's zeros would be lost in the rounding of a difference.
_LIGHTEST_ZEROS = 1e-4
_ALL = slice(None)


class Categories(NamedTuple):
    """A column as CHAID sees it: numbers and dates are cut into intervals."""

    codes: Encoded  # (n_rows,); the code for missing values comes after all others
    keys: Floats  # (n_codes,), the category's own code, or the interval's upper end
    ordered: bool
    zero_code: int = 0  # that of the rows which sparse `codes` leave out


def make_categories(data: TrainingSet, intervals: int, feature: int) -> Categories:
    values, column = data.columns[feature], data.schema.columns[feature]
    if column.has_categories:
        keys = np.arange(len(column.categories), dtype=float)
        return Categories(
            np.nan_to_num(values, nan=len(keys)).astype(np.int32), keys, column.kind == "ordered"
        )
    listed = values_among(values, data.rows)
    known, counts = np.unique(listed[~np.isnan(listed)], return_counts=True)
    counts[known == 0] += len(data.rows) - len(listed)
    cuts = np.arange(len(known) - 1)  # each follows the value at its place
    if len(cuts) >= intervals:  # the first cut at or after each quantile
        quantiles = np.arange(1, intervals) * counts.sum() / intervals
        cuts = np.unique(np.minimum(np.cumsum(counts).searchsorted(quantiles), len(cuts) - 1))
    kind, is_single = _core.Kind[column.kind], known.dtype == np.float32
    keys = np.array(
        [*(_core.threshold_between(known[cut], known[cut + 1], kind, is_single) for cut in cuts), np.inf]
    )
    codes = keys.searchsorted(stored_values(values)).astype(np.int32)  # NaN sorts after infinity
    if isinstance(values, SparseColumn):
        return Categories(
            SparseColumn(values.rows, codes, len(values)), keys, True, int(keys.searchsorted(0))
        )
    return Categories(codes, keys, True)


class NodeTables:
    """Tabulates the targets of one node's rows by any column's categories."""

    def __init__(self, data: TrainingSet, rows: Integers) -> None:
        self._data, self._rows = data, rows
        y, weights = data.targets[rows, 0], None if data.weights is None else data.weights[rows]
        self._weights = weights
        # The terms to add up by category, where None counts rows. They follow the weight in each class.
        self._terms: list[Floats | None] = []
        if data.classes:
            self._classes, y = _renumber(y.astype(np.intp))
            self._labels = y
        else:
            y = y - np.average(y, weights=weights)
            y /= np.abs(y).max() or 1
            self._terms = [weights, *(y**power * (1 if weights is None else weights) for power in (1, 2))]
        self._width = len(self._terms) or self._classes
        if weights is not None:
            shares = weights / weights.max()
            self._terms += [None, shares, shares**2]
            self._unit = weights.max() * weighting_effect(y, data.classes > 0, weights) * data.clustering

    def of(self, categories: Categories) -> tuple[Integers, Floats, Floats]:
        """Return the codes that the node holds, and each one's row of the table and number of rows.

        The table has the weight in each class, or else the weight, the sum and the sum of squares.
        """
        present = np.arange(len(categories.keys) + 1)
        if isinstance(categories.codes, SparseColumn):
            sums = self._sparse_sums(categories)
        else:
            codes = categories.codes.take(self._rows)
            if len(present) > len(codes):  # so that a small node's cost doesn't grow with all the categories
                present, codes = np.unique(codes, return_inverse=True)
            sums = self._sums(codes, len(present), _ALL)
        table = sums[:, : self._width]
        if self._weights is None:
            counts = table.sum(axis=1) if self._data.classes else table[:, 0]
        else:
            counts, totals, squares = sums[:, self._width :].T
            if self._data.cases is None:
                # Each category gets its own effective size, since survey weights differ greatly between
                # strata.
                table = table * (totals / np.maximum(squares, 1e-300) / self._unit)[:, None]
        return present[counts > 0], table[counts > 0], counts[counts > 0]

    def _sums(self, codes: Integers, size: int, places: Array | slice) -> Floats:
        """Add up the rows at these places in the node, by their codes."""

        def add(bins: Integers, terms: Floats | None, length: int) -> Array:
            return np.bincount(bins, None if terms is None else terms[places], length).reshape(size, -1)

        sums = [add(codes, terms, size) for terms in self._terms]
        if self._data.classes:
            cells = codes * self._classes + self._labels[places]
            sums.insert(0, add(cells, self._weights, size * self._classes))
        return np.hstack(sums, dtype=float)

    def _sparse_sums(self, categories: Categories) -> Floats:
        places = self._places[categories.codes.rows]
        codes, places = categories.codes.values[places >= 0], places[places >= 0]
        sums = self._sums(codes, len(categories.keys) + 1, places)
        if len(places) == len(self._rows):
            return sums
        zeros = self._whole - sums.sum(axis=0)
        zeros[np.abs(zeros) < 1e-13 * np.abs(self._whole)] = 0  # or a class could be there by rounding
        if self._weights is not None and zeros[-2] < _LIGHTEST_ZEROS * self._whole[-2]:
            others = np.delete(np.arange(len(self._rows)), places)
            zeros = self._sums(np.zeros_like(others), 1, others)[0]
        sums[categories.zero_code] += zeros
        return sums

    @cached_property
    def _whole(self) -> Floats:
        return self._sums(np.zeros(len(self._rows), np.intp), 1, _ALL)[0]

    @cached_property
    def _places(self) -> Integers:
        """Each row's place in the node, or -1."""
        places = np.full(len(self._data.targets), -1, np.int32)
        places[self._rows] = np.arange(len(self._rows))
        return places


def _renumber(codes: Integers) -> tuple[int, Integers]:
    """Return how many of the codes occur, and each one's place among those."""
    is_present = np.bincount(codes) > 0
    return int(is_present.sum()), codes if is_present.all() else (np.cumsum(is_present) - 1)[codes]
