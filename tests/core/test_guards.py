"""The core refuses what would make it read out of bounds, even though Python checks first."""

from dataclasses import replace

import numpy as np
import pytest

import splitwood as sw
from splitwood import _core
from splitwood.data.bins import Bins
from splitwood.data.communicator import Communicator
from splitwood.data.sparse import SparseColumn

X = np.arange(8.0)
KINDS = [_core.Kind.number]


def frontier(rows=range(8), targets=X % 2, weights=None, column=X):
    table = _core.SortedTable([column], KINDS, 1)
    rows = np.array(rows, dtype=np.int32)
    return _core.Frontier(table, rows, targets[:, None], weights, 2, "gini", _core.SearchParams(), 1)


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        ({"rows": [0, 8]}, "rows must ascend"),
        ({"rows": [1, 1]}, "rows must ascend"),
        ({"rows": []}, "nothing to train"),
        ({"targets": X}, "target is out of range"),
        ({"targets": X[:3]}, "needs a target"),
        ({"weights": X}, "must be positive"),
    ],
)
def test_bad_training_rows(arguments, fault):
    with pytest.raises(ValueError, match=fault):
        frontier(**arguments)


def test_a_sparse_node_that_was_not_opened():
    grown = frontier(column=SparseColumn(np.array([3], np.int32), X[3:4], 8))
    grown.summarise()
    with pytest.raises(ValueError, match="needs scan_sparse"):
        grown.scan(np.zeros(1, dtype=np.intp))
    grown.scan_sparse(np.zeros(0, dtype=np.intp), 1)
    with pytest.raises(ValueError, match="can't split"):
        grown.describe(np.zeros(1, dtype=np.intp), np.zeros(1))


def test_steps_out_of_order():
    with pytest.raises(ValueError, match="scan follows summarise"):
        frontier().scan(np.zeros(1, dtype=np.intp))


@pytest.mark.parametrize(
    ("field", "values", "fault"),
    [
        ("feature", [1, -2, -2], "column is out of range"),
        ("missing_branch", [2, -1, -1], "branch is out of range"),
        ("child_count", [3, 0, 0], "level order"),
        ("key_count", [5, 0, 0], "keys are out of range"),
        ("feature", [0], "differ in length"),
    ],
)
def test_bad_trees(field, values, fault):
    tree = sw.DecisionTreeClassifier(max_depth=1).fit(X[:, None], X > 3).tree_
    wrong = replace(tree, **{field: np.array(values, dtype=np.int32)})
    with pytest.raises(ValueError, match=fault):
        _core.TreePredictor(wrong, None, tree.heaviest_branch, np.empty(0), False, KINDS)


def unaligned(values, padding=0):
    """Return a copy that starts at an odd address, with `padding` bytes between its items."""
    step = values.itemsize + padding
    copy = np.ndarray(values.size, values.dtype, bytearray(1 + step * values.size), 1, step)
    copy[:] = values.ravel()
    assert not copy.flags.aligned
    return copy.reshape(values.shape)


@pytest.mark.parametrize("padding", [0, 1])
def test_unaligned_arrays_are_copied(padding):
    column, targets = unaligned(X, padding), unaligned((X[:, None] > 2) * 1.0, padding)
    rows = unaligned(np.arange(8, dtype=np.int32), padding)
    table = _core.SortedTable([column], KINDS, 1)
    grown = _core.Frontier(table, rows, targets, None, 2, "gini", _core.SearchParams(), 1)
    column[:] = targets[:] = np.nan  # the core reads its copies from here on
    grown.summarise()
    root = np.zeros(1, dtype=np.intp)
    splits, _ = grown.describe(root, grown.scan(root).ravel())
    assert splits["threshold"] == [2.5]

    tree = sw.DecisionTreeClassifier(max_depth=1, prune=None).fit(X[:, None], X > 3).tree_
    moved = replace(tree, threshold=unaligned(tree.threshold, padding))
    predictor = _core.TreePredictor(moved, None, tree.heaviest_branch, np.empty(0), False, KINDS)
    np.testing.assert_array_equal(predictor.find_leaves(unaligned(X[:, None], padding), 8, 1), 1 + (X > 3))


def test_a_criterion_for_one_output_refuses_several():
    table, rows = _core.SortedTable([X], KINDS, 1), np.arange(8, dtype=np.int32)
    with pytest.raises(ValueError, match="takes one target"):
        _core.Frontier(table, rows, np.zeros((8, 2)), None, 2, "misclassification", _core.SearchParams(), 1)


def booster(scores):
    bins = Bins(*_core.choose_bins(X, None, KINDS[0], 8))
    table = _core.BinnedTable([_core.BinnedColumn(X, X, 8, KINDS[0], bins, 0)], False, 1)
    data = _core.HistogramLayout(table, False, 1), X[:, None], None, 0, np.ones(8, dtype=np.int8)
    return _core.Booster(
        *data, scores, _core.LossKind.squared, [0.5], _core.BoostParams(), 0, 0, Communicator(), 1
    )


def test_an_unaligned_array_is_not_updated_in_place():
    with pytest.raises(ValueError, match="must be aligned"):
        booster(unaligned(np.zeros((8, 1))))


def test_gradients_need_the_shape_of_the_scores():
    with pytest.raises(ValueError, match="each score needs a gradient"):
        booster(np.zeros((8, 1))).add_tree(np.ones((1, 8)), np.ones((8, 1)), None)


def test_built_in_rounds_may_follow_given_gradients():
    expected, scores = np.zeros((2, 8, 1))
    booster(expected).advance(3)
    mixed = booster(scores)
    mixed.advance(1)
    mixed.add_tree(scores - X[:, None], np.ones((8, 1)), None)
    mixed.advance(1)
    np.testing.assert_allclose(scores, expected)
