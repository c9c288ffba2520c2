"""Finds the pairs of columns that are worth boosting, much as FAST does (Lou and others, 2013)."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from splitwood.arrays import Floats, Integers, Mask
from splitwood.data.bins import draw_at_most
from splitwood.data.sparse import as_dense
from splitwood.learn.additive.bags import BAGS, Bags
from splitwood.learn.additive.binned_terms import Axis, BinnedTerm, TermTable
from splitwood.learn.additive.rounds import find_steps

_PLACES, _PLACES_IN_SCREENING = 32, 10  # on each axis of a pair's grid
_VALUES_SCREENED, _FEWEST_ROWS_SCREENED = 40_000, 5000  # a row has a value for each score
_NESTED_SHARE = 0.9
_GAIN_POWER = 4  # so that a pair is judged by nearly its best tree
_SHARE_BY_SLOPE = 0.3  # of an axis's cuts, which go where the column's own curve is steep


class PairedColumn:
    """A column that may be in pairs, where it has fewer places than its own curve has bins."""

    def __init__(self, curve: BinnedTerm, values: Floats, bags: Bags) -> None:
        """`values` is its curve's value in each bin: (n_bins, n_scores)."""
        (axis,) = curve.axes
        self._values = values
        codes = axis.codes_of(as_dense(bags.data.columns[axis.feature]))
        self._codes = codes.astype(np.min_scalar_type(len(values)))
        self._rows = np.bincount(bags.data.with_positive_weight(codes), minlength=len(values))
        self._axis = axis.ordered_by(values, self._rows)

    def lies_within(self, groups: Integers | None) -> bool:
        """Return whether each category belongs to one group, so that held-out rows can't judge it."""
        if groups is None or self._axis.bins:
            return False
        group_of = np.zeros(len(self._values), dtype=groups.dtype)
        group_of[self._codes] = groups
        return bool(np.mean(group_of[self._codes] == groups) > _NESTED_SHARE)

    def coarsened(self, size: int, rows: Integers | slice = slice(None)) -> tuple[Axis, Integers]:
        """Return an axis of at most this size, and the place of each of the rows on it."""
        axis, counts = self._axis, self._rows[:-1]
        room = size - axis.has_missing
        known = (
            _cut_bins(counts, self._values[:-1], room) if axis.bins else _pooled(counts, axis.places, room)
        )
        places = np.r_[known, known.max() + (axis.has_missing and counts.any())].astype(np.int32)
        return Axis(axis.feature, axis.bins, places, axis.has_missing), places[self._codes[rows]]


def _cut_bins(rows: Integers, values: Floats, size: int) -> Integers:
    """Return each bin's place. The cuts are spread over the rows, but closer where the curve is steep."""
    if len(rows) <= size:
        return np.arange(len(rows))
    by_rows, slopes = (rows[1:] + rows[:-1]) / (2 * rows.sum()), np.abs(np.diff(values, axis=0)).sum(axis=1)
    masses = (1 - _SHARE_BY_SLOPE) * by_rows + _SHARE_BY_SLOPE * slopes / (slopes.sum() or 1)
    # No boundary can take two cuts, so what it has beyond one cut's mass goes to the others.
    for _ in range(3):
        masses = np.minimum(masses, masses.sum() / (size - 1))
    reached, is_first = masses.cumsum(), np.zeros(len(rows), dtype=bool)
    is_first[1 + reached.searchsorted((np.arange(size - 1) + 0.5) / (size - 1) * reached[-1])] = True
    return is_first.cumsum()


def _pooled(rows: Integers, order: Integers, size: int) -> Integers:
    """Return each category's place: one of its own for the commonest, and one for all the rest.

    Grouping the rest by their values would leak the held-out rows' targets, which those have seen.
    """
    present, ranks = np.count_nonzero(rows), order[:-1].astype(float)
    by_rows = np.argsort(-rows, kind="stable")
    if present <= size:
        ranks[by_rows[present:]] = ranks[by_rows[0]]
    else:
        rest = by_rows[size - 1 :]
        ranks[rest] = np.floor(np.average(ranks[rest], weights=rows[rest])) + 0.5
    return np.unique(ranks, return_inverse=True)[1]


def find_pairs(bags: Bags, columns: Sequence[PairedColumn], count: int) -> tuple[list[BinnedTerm], Mask]:
    """Return the likeliest pairs, and which of them are among each bag's best `count`: (n_pairs, BAGS).

    A bag chooses by its own training rows, so that its held-out rows can judge the choice fairly.
    """
    rows, most = bags.data.rows, max(_VALUES_SCREENED // bags.width, _FEWEST_ROWS_SCREENED)
    drawn = draw_at_most(most, 0, len(rows), len(rows))
    rows = rows if drawn is None else rows[drawn]
    columns = [column for column in columns if not column.lies_within(bags.data.groups)]
    coarse = {column: column.coarsened(_PLACES_IN_SCREENING, rows) for column in columns}
    if not (pairs := [*combinations((column for column in columns if coarse[column][0].size > 1), 2)]):
        return [], np.zeros((0, BAGS), dtype=bool)
    gains = _screen(bags, [_pair(coarse[first], coarse[second]) for first, second in pairs], rows)
    is_chosen = np.argsort(np.argsort(-gains, axis=0, kind="stable"), axis=0) < count
    votes = is_chosen.sum(axis=1)
    best = np.lexsort((-gains.sum(axis=1), -votes))[: min(2 * count, np.count_nonzero(votes))]
    fine = {column: column.coarsened(_PLACES) for column in {one for at in best for one in pairs[at]}}
    return [_pair(*(fine[column] for column in pairs[at])) for at in best], is_chosen[best]


def _pair(first: tuple[Axis, Integers], second: tuple[Axis, Integers]) -> BinnedTerm:
    return BinnedTerm.pair(first[0], second[0], first[1], second[1])


def _screen(bags: Bags, pairs: list[BinnedTerm], rows: Integers) -> Floats:
    """Return what each pair's trees would gain on these rows: (n_pairs, BAGS)."""
    table = TermTable(pairs, bags.data.threads)
    bags.evaluate()
    gradients, hessians = np.split(table.histograms(bags.derivatives.take(rows, axis=1)), 2)
    return find_steps(bags, table, np.zeros(table.bins), gradients, hessians, _GAIN_POWER)[1].sum(axis=0)
