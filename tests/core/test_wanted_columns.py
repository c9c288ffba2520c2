import numpy as np
import pytest

from splitwood import _core


def test_scanning_some_columns_and_then_the_rest_gives_the_scores_of_one_scan():
    rng = np.random.default_rng(0)
    table = _core.SortedTable([*rng.standard_normal((5, 200))], [_core.Kind.number] * 5, 1)
    rows, y, root = np.arange(0, 200, 2, dtype=np.int32), rng.standard_normal((200, 1)), np.zeros(1, np.intp)
    whole, in_parts = (
        _core.Frontier(table, rows, y, None, 0, "squared_error", _core.SearchParams(), 1) for _ in range(2)
    )
    for frontier in whole, in_parts:
        frontier.summarise()
    scores, wanted = whole.scan(root)[0], np.arange(5)[:, None] % 2 == 0
    for some in wanted, ~wanted:
        np.testing.assert_array_equal(in_parts.scan(root, wanted=some)[0], np.where(some, scores, -np.inf))
    with pytest.raises(ValueError, match="needs a flag"):
        in_parts.scan(root, wanted=wanted[:3])
