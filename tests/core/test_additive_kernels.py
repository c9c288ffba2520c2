"""The additive model's kernels against plain NumPy."""

import numpy as np
import pytest
from scipy import sparse, special

from splitwood import _core
from splitwood.data.binning import bin_table
from splitwood.data.communicator import SINGLE_PROCESS
from splitwood.learn.ensemble.additive import Additive

BAGS = _core.BAGS


def layout_and_codes(is_sparse, rows=3000):
    """Columns of each kind that the layout treats differently, and each row's bin in each, end to end."""
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(0, 900, rows), rng.integers(0, 5, (rows, 2)), rng.random((rows, 10)) < 0.03] * 1.0
    X[rng.random(rows) < 0.1, 1] = np.nan
    data = Additive(task="regression").read(sparse.csc_array(X) if is_sparse else X, X[:, 0])
    binned = bin_table(
        data.schema, data.columns, np.arange(rows, dtype=np.int32), 1000, 1, SINGLE_PROCESS, False
    )
    sizes = [len(bins.highest) + 1 for bins in binned.bins]
    codes = [
        np.where(np.isnan(values), len(bins.highest), bins.edges.searchsorted(values))
        for values, bins in zip(X.T, binned.bins, strict=True)
    ]
    layout = _core.HistogramLayout(binned.table, False, 1)
    return layout, np.transpose(codes) + np.cumsum(sizes) - sizes, sum(sizes)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_sums_and_look_ups_by_bin(is_sparse, vector_bits):
    layout, codes, bins = layout_and_codes(is_sparse)
    rng = np.random.default_rng(1)
    by_row, by_bin = rng.random((3, len(codes), BAGS)), rng.normal(size=(3, bins, BAGS))
    expected = np.zeros_like(by_bin)
    for own in codes.T:
        np.add.at(expected, (slice(None), own), by_row)
    changes = by_bin[:, codes].sum(axis=2)
    found = []
    for threads in 1, 5:
        scores = by_row.copy()
        _core.add_steps(layout, by_bin, scores, threads)
        sums, sizes = (
            _core.sum_by_bin(layout, by_row, threads),
            _core.measure_steps(layout, by_bin, by_row, threads),
        )
        np.testing.assert_allclose(sums, expected, atol=1e-9)
        np.testing.assert_allclose(scores, by_row + changes, atol=1e-12)
        np.testing.assert_allclose(sizes[:, 0], (by_row * changes**2).sum(axis=1))
        np.testing.assert_allclose(sizes[:, 1], np.abs(changes).max(axis=1))
        found.append(np.r_[sums.ravel(), scores.ravel(), sizes.ravel()])
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize("kind", ["binary", "multiclass", "quantile"])
def test_derivatives(kind, vector_bits):
    rng, rows = np.random.default_rng(0), 1100
    classes, width = {"binary": (2, 1), "multiclass": (3, 3), "quantile": (0, 2)}[kind]
    scores, weights = rng.normal(size=(width, rows, BAGS)), rng.random(rows)
    counted = rng.integers(0, 256, rows).astype(np.uint8)
    if classes:
        y, parameters = rng.integers(0, classes, (rows, 1)) * 1.0, [0.5]
        shares = special.softmax(scores if width > 1 else np.r_[0 * scores, scores], axis=0)
        is_own = (np.arange(classes)[:, None] == y.T)[:, :, None]
        gradients, hessians = (is_own - shares)[-width:], (shares * (1 - shares))[-width:]
        losses = -(is_own * np.log(shares)).sum(axis=0)
    else:
        y, parameters = rng.normal(size=(rows, 2)), [0.1, 0.8]
        residuals = y.T[:, :, None] - scores
        gradients, hessians = np.reshape(parameters, (2, 1, 1)) - (residuals < 0), np.ones_like(scores)
        losses = (gradients * residuals).sum(axis=0)
    found, is_counted = np.empty((2 * width, rows, BAGS)), counted[:, None] >> np.arange(BAGS) & 1
    arguments = parameters, [np.inf] * len(parameters), y, weights, classes, counted, scores, found, 2
    loss = _core.bagged_derivatives(getattr(_core.LossKind, kind), *arguments)
    np.testing.assert_allclose(found, np.r_[gradients, hessians] * is_counted * weights[:, None], atol=1e-11)
    assert loss == pytest.approx((losses * (1 - is_counted) * weights[:, None]).sum())


def naive_mean_tree(
    shape, positions, gradients, hessians, power, flat_gain, l2_share, line_length, reach, jump_gain
):
    rows, columns, _ = shape
    centred, l2 = gradients - hessians * gradients.sum() / hessians.sum(), l2_share * hessians.sum()
    cells = rows * columns
    steps, (down, across) = centred / (hessians + l2), np.divmod(np.arange(cells), columns)
    trees, weights, gains = [np.zeros(cells)], [1e-100], []
    for row in range(rows - 1):
        for column in range(max(columns - 1, 1)):
            leaves = 2 * (down > row) + (across > column)
            sums = np.bincount(leaves, centred[:cells])
            values = sums / (np.bincount(leaves, hessians[:cells]) + l2)
            trees.append(values[leaves])
            gains.append(values @ sums)
            weights.append(gains[-1] ** power + flat_gain**power)
    steps[:cells] = np.average(trees, axis=0, weights=weights)
    if columns == 1 and rows > 1:
        own = hessians[:cells]
        along = positions[:cells] - np.average(positions[:cells], weights=own)
        steps[:cells] += (
            line_length * along * (along @ gradients[:cells]) / (along**2 @ own + 1e-6 * own.sum())
        )
        cut = 1 + np.argmax(gains)
        # The bins on each side of the best cut, from the nearest on, until they have the reach.
        sides = [
            side[: 1 + own[side].cumsum().searchsorted(reach * own.sum())]
            for side in (np.arange(cut)[::-1], np.arange(cut, cells))
        ]
        sizes = np.array([own[side].sum() + l2 for side in sides])
        (nearby,), stump = np.diff([centred[side].sum() for side in sides] / sizes), trees[cut]
        share = np.clip(nearby / (stump[-1] - stump[0]), 0, 1) ** 2 * max(
            1 - jump_gain * (1 / sizes).sum() / nearby**2, 0
        )
        steps[:cells] += share * ((1 + line_length) * stump - steps[:cells])
    return steps - np.average(steps, weights=hessians)


@pytest.mark.parametrize("settings", [(2, 0.7, 0.05, 1.5, 0.2, 0.5), (4, 0.0, 0.01, 0.0, 0.05, 0.0)])
def test_mean_trees(settings, vector_bits):
    shapes = np.array([(9, 1, 1), (1, 1, 1), (0, 1, 6), (5, 4, 0), (2, 2, 0)], dtype=np.int32)
    rng, sizes = np.random.default_rng(0), shapes[:, 0] * shapes[:, 1] + shapes[:, 2]
    gradients, hessians = rng.normal(size=(2, sizes.sum(), BAGS)), rng.random((2, sizes.sum(), BAGS))
    positions = rng.random(sizes.sum())
    steps, gains = _core.mean_trees(
        shapes, positions, gradients, hessians, _core.MeanTreeParams(*settings), 2
    )
    for score, term, bag in np.ndindex(gains.shape):
        own = slice(sizes[:term].sum(), sizes[: term + 1].sum())
        given = gradients[score, own, bag], hessians[score, own, bag]
        expected = naive_mean_tree(shapes[term], positions[own], *given, *settings)
        np.testing.assert_allclose(steps[score, own, bag], expected, atol=1e-9)
        assert gains[score, term, bag] == pytest.approx(expected @ given[0])


def test_arrays_of_the_wrong_shape_are_refused():
    layout, codes, bins = layout_and_codes(False, 50)
    by_row, by_bin = np.zeros((1, len(codes), BAGS)), np.zeros((1, bins, BAGS))
    params = _core.MeanTreeParams(1, 0, 0.1, 0, 0, 0)
    for call in (
        lambda: _core.sum_by_bin(layout, by_bin, 1),
        lambda: _core.add_steps(layout, by_row, by_row, 1),
        lambda: _core.measure_steps(layout, by_bin, by_bin, 1),
        lambda: _core.mean_trees(np.array([[3, 1, 1]], np.int32), np.zeros(4), by_bin, by_bin, params, 1),
    ):
        with pytest.raises(ValueError, match="wrong shape"):
            call()
