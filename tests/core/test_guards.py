"""The core refuses what would make it read out of bounds, even though Python checks first."""

from dataclasses import replace

import numpy as np
import pytest

import splitwood as sw
from splitwood import _core

X = np.arange(8.0)
KINDS = [_core.Kind.number]


def frontier(rows=range(8), targets=X % 2, weights=None):
    table = _core.SortedTable([X], KINDS, 1)
    rows = np.array(rows, dtype=np.int32)
    return _core.Frontier(table, rows, targets[:, None], weights, 2, "gini", _core.SearchRules(), 1)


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


def test_steps_out_of_order():
    with pytest.raises(ValueError, match="scan follows tally"):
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
