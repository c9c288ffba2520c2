import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from worlds import events, with_copies

from splitwood import _core
from splitwood.learn.ensemble.forest import RandomForest
from splitwood.learn.tree.cart import Cart


def copies_of(X, y, **arguments):
    learner = Cart(task="classification")
    return learner.prepare(learner.read(X, y, arguments.get("weights"), arguments.get("groups")))


def test_hashes_are_equal_just_where_rows_are():
    rng = np.random.default_rng(0)
    X = rng.choice([0, -0.0, 1, 0.5, np.nan, -np.nan], (3000, 4))
    hashes = _core.hash_rows(list(X.T), len(X), 2)
    rows = [tuple(np.nan_to_num(row, nan=9) + 0) for row in X]
    np.testing.assert_array_equal(pd.factorize(hashes)[0], pd.factorize(pd.Series(rows))[0])
    np.testing.assert_array_equal(_core.hash_rows(list(X.T.astype(np.float32)), len(X), 1), hashes)


@pytest.mark.parametrize(
    "own",
    [
        np.r_[np.arange(998.0), np.nan, 5],
        np.repeat(["2024-01-01", "2024-02-01"], 500),
        pd.to_datetime(np.arange(1000) * 1234, unit="ms"),
    ],
    ids=["an id with slips", "the export's date", "a timestamp"],
)
def test_a_copy_may_have_a_column_of_its_own(own):
    X, y, _ = events(500)
    found = copies_of(pd.concat([X, X]).assign(own=own), np.r_[y, y]).duplicates
    np.testing.assert_array_equal(found, np.tile(np.arange(500), 2))


@pytest.mark.parametrize("how", ["some", "all", "new ids"])
def test_copies_share_a_number(how):
    X, y = with_copies(*events(500)[:2], how)
    expected = X.groupby(list("abcd"), sort=False).ngroup()
    np.testing.assert_array_equal(copies_of(X, y).duplicates, expected)


def test_in_a_sparse_matrix_too():
    X = sparse.random(300, 50, 0.2, "csr", random_state=0)
    learner = RandomForest(task="classification")
    data = learner.prepare(learner.read(sparse.vstack([X, X]), np.arange(600) % 2, None))
    np.testing.assert_array_equal(data.duplicates, np.arange(600) % 300)


@pytest.mark.parametrize(
    ("rows", "columns", "values"), [(3000, 3, 2), (500, 6, 3), (3000, 4, 10), (2000, 1, 1000)]
)
@pytest.mark.parametrize("noise", [0, 0.2])
def test_rows_alike_by_chance_are_not_copies(rows, columns, values, noise):
    rng = np.random.default_rng(0)
    X = rng.integers(0, values, (rows, columns))
    assert copies_of(X, (X[:, 0] >= values / 2) ^ (rng.random(rows) < noise)).duplicates is None


def test_groups_that_share_a_copy_are_held_out_together():
    X, y, _ = events(200)
    data = copies_of(pd.concat([X, X]), np.r_[y, y], groups=np.arange(400) // 4)
    np.testing.assert_array_equal(data.cv_groups, np.arange(400) % 200 // 4)


@pytest.mark.parametrize(("again", "is_shuffled"), [(150, False), (500, False), (500, True)])
def test_a_copy_may_name_the_export_that_it_came_from(again, is_shuffled):
    (X, y, _), rows = events(500), np.r_[0:500, 0:again]
    order = np.random.default_rng(0).permutation(len(rows)) if is_shuffled else np.arange(len(rows))
    table = X.iloc[rows].assign(source=["old"] * 500 + ["new"] * again).iloc[order]
    np.testing.assert_array_equal(copies_of(table, y[rows][order]).duplicates, pd.factorize(rows[order])[0])
