"""Columns that are binned in bulk get the bins and codes that they would get one at a time."""

import numpy as np
import pytest
from scipy import sparse

from splitwood import _core
from splitwood.data.bins import Bins, bin_short_columns, draw_at_most, find_bins
from splitwood.data.communicator import SINGLE_PROCESS
from splitwood.data.encoding import learn_schema
from splitwood.data.schema import Column
from splitwood.data.source import open_source
from splitwood.data.sparse import SparseColumn, as_dense


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize(("length", "most_drawn"), [(1, 9), (50, 99), (900, 999), (14_000, 3000)])
def test_bulk_binning_agrees_with_binning_each_column(dtype, is_sparse, length, most_drawn):
    rng = np.random.default_rng(length)
    X = rng.standard_normal((length, 9)).astype(dtype)
    X[:, 1], X[:, 2], X[:, 3], X[:, 4] = X[:, 1].round(1), 0, np.nan, X[:, 4] > 2
    X[:, 5:] *= rng.random((length, 4)) < [0.01, 0.1, 0.6, 0.9]
    X[::7, 6], X[::11, 7], X[::13, 8] = np.nan, np.inf, -np.inf
    _, columns = learn_schema(open_source(sparse.csr_array(X) if is_sparse else X), keep_sparse=True)
    rows = np.flatnonzero(np.arange(length) % 5 < 4).astype(np.int32)
    drawn, kind = draw_at_most(most_drawn, 0, len(rows), len(rows)), _core.Kind.number
    for values, found in zip(
        columns, bin_short_columns(columns, [kind] * 9, rows, drawn, 255, 2), strict=True
    ):
        bins = find_bins(values.take(rows), drawn, kind, 255, SINGLE_PROCESS)
        np.testing.assert_equal(found.copy_bins(), tuple(bins))
        expected = _core.BinnedColumn(values, values, length, kind, bins, 0)
        np.testing.assert_array_equal(found.copy_codes(), expected.copy_codes())


@pytest.mark.parametrize("table", [np.asarray, sparse.csr_array])
def test_a_matrix_is_read_in_bulk_but_for_the_columns_with_settings(table):
    X = np.array([[0.0, 1, 9, 2], [3, 0, 4, 0]])
    schema, columns = learn_schema(open_source(table(X)), [1], {2: 9}, keep_sparse=True)
    assert schema.columns[::3] == (Column("x0"), Column("x3"))
    assert schema.columns[1].categories == ("0", "1")
    np.testing.assert_equal([*map(as_dense, columns)], [[0, 3], [1, 0], [np.nan, 4], [2, 0]])


@pytest.mark.parametrize(("begin", "end"), [(-1, 1), (2, 1), (0, 4), (1, 3)])
def test_a_bad_span_of_a_sparse_matrix_is_refused(begin, end):
    with pytest.raises(ValueError, match=r"out of range|must ascend"):
        _core.hash_rows([SparseColumn(np.array([0, 1, 0], np.int32), np.ones(3), 2, begin, end)], 2, 1)


@pytest.mark.parametrize("max_bins", [20, 255, 5000])
@pytest.mark.parametrize(
    "reshape",
    [lambda x: x, lambda x: np.exp(9 * x), lambda x: 1.7e9 + x, lambda x: x * 1e300, lambda x: x * 1e-300],
    ids=["normal", "skewed", "narrow", "huge", "tiny"],
)
def test_a_long_column_s_codes_are_its_places_among_the_edges(reshape, max_bins, vector_bits):
    values = reshape(np.random.default_rng(0).normal(size=20_000))
    edges, *ranges = _core.choose_bins(np.sort(values), None, _core.Kind.number, max_bins)
    values = np.r_[values, edges, np.nextafter(edges, np.inf), np.inf, -np.inf, 0.0, -0.0, np.nan, -np.nan]
    column = _core.BinnedColumn(values, values, len(values), _core.Kind.number, Bins(edges, *ranges), 0)
    expected = np.where(np.isnan(values), len(edges) + 1, edges.searchsorted(values))
    np.testing.assert_array_equal(column.copy_codes(), expected)
