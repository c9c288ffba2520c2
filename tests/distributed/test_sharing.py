"""The sums, draws and bins that no partitioning changes, beside naive ones."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from splitwood import _core
from splitwood.data import bins
from splitwood.data.communicator import SINGLE_PROCESS
from splitwood.data.sparse import SparseColumn

TERMS = st.lists(st.floats(-1e300, 1e300), max_size=30)


@given(TERMS)
def test_exact_sums(terms):
    total = SINGLE_PROCESS.total(np.array(terms, dtype=float))
    assert total == SINGLE_PROCESS.total(np.array(sorted(terms), dtype=float))
    assert total == pytest.approx(math.fsum(terms), rel=3e-16, abs=0)


def test_exact_sums_of_what_cancels_or_is_not_finite():
    assert SINGLE_PROCESS.total(np.array([1e300, 5e-324, -1e300])) == 5e-324
    assert np.isnan(SINGLE_PROCESS.total(np.array([1, np.inf])))
    assert SINGLE_PROCESS.totals(np.array([2.0, 0, 2]), np.array([1.5, -2, 3]), 3).tolist() == [-2, 0, 4.5]


@given(TERMS)
def test_terms_on_a_grid_add_without_error(terms):
    rounded = SINGLE_PROCESS.on_grid(np.array(terms, dtype=float)).tolist()
    assert Fraction(sum(rounded)) == sum(map(Fraction, rounded))
    assert rounded == pytest.approx(terms, abs=max(1e-15 * sum(map(abs, terms)), 1e-300))


@given(st.lists(st.integers(0, 2), min_size=1, max_size=200), st.integers(1, 7), st.integers(0, 200))
def test_fold_assignment_is_even_and_the_same_in_two_partitions(labels, count, cut):
    labels = np.array(labels, dtype=np.int32)
    sizes, before = (np.bincount(some, minlength=3).tolist() for some in (labels, labels[:cut]))
    lots = _core.assign_folds(len(labels), labels, [0, 0, 0], sizes, count, 5)
    for own in lots, *(lots[labels == label] for label in range(3)):
        assert np.ptp(np.bincount(own, minlength=count)) <= 1
    assert (
        _core.assign_folds(len(labels[cut:]), labels[cut:], before, sizes, count, 5).tolist()
        == lots[cut:].tolist()
    )


@pytest.mark.parametrize("rows", [3, 10, 300])
def test_fold_assignment_is_a_fair_shuffle(rows):
    places = np.array([_core.assign_folds(rows, None, [0], [rows], rows, seed) for seed in range(3000)])
    assert (np.sort(places) == np.arange(rows)).all()
    assert (places[:, 0] < places[:, 1]).mean() == pytest.approx(0.5, abs=0.03)
    assert places[:, 2].mean() / (rows - 1) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("values", ["few", "many"])
def test_a_long_column_s_bins_hold_every_value_in_any_form(values):
    rng, rows = np.random.default_rng(0), 600_000
    column = rng.normal(size=rows).round(1 if values == "few" else 9) * (rng.random(rows) < 0.1)
    column[[7, 9]] = 50, np.nan

    def chosen(*partitions):
        firsts = np.cumsum([0, *map(len, partitions)])
        drawn = [
            bins.draw_rows(first, len(partition), rows)
            for first, partition in zip(firsts, partitions, strict=False)
        ]
        found, is_sampled = bins.choose_bins(
            [*map(bins.sketch_column, partitions, drawn, [255] * 3)], _core.Kind.number, 255
        )
        assert is_sampled == (values == "many")
        return bins.widest([bins.widened(found, partition) for partition in partitions])

    whole, stored = chosen(column), np.flatnonzero(column).astype(np.int32)
    for other in chosen(*np.split(column, [1, 250_001])), chosen(SparseColumn(stored, column[stored], rows)):
        np.testing.assert_equal(other, whole)
    known = column[~np.isnan(column)]
    codes = whole.edges.searchsorted(known)
    assert whole.highest.tolist() == [known[codes == code].max() for code in range(len(whole.highest))]
    if values != "many":
        assert whole.lowest[-1] == 50
