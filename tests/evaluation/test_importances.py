"""Permutation importances, on tables whose truth is known."""

import numpy as np
import pandas as pd
import pytest

import splitwood as sw
from splitwood.evaluation.importances import importances, loss_increase, with_importances
from splitwood.io.sources import TableSource
from splitwood.report.ranking import rank_columns


def noisy(rows=4000, seed=0):
    """`flag` explains 25% of the variance of y and `level` 10%, so shuffling them costs 50% and 20%."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "random": rng.normal(size=rows),
            "city": [f"c{one}" for one in rng.integers(0, 150, rows)],
            "level": rng.integers(0, 2, rows),
            "flag": rng.integers(0, 2, rows),
        }
    )
    return X.assign(y=X.flag + 0.4**0.5 * X.level + rng.normal(0, 0.65**0.5, rows))


@pytest.mark.parametrize("method", ["boosting", "forest", "extra-trees"])
def test_noise_ranks_last_and_near_zero(method, tmp_path):
    settings = {} if method == "boosting" else {"n_estimators": 40}
    sw.save(sw.fit(noisy(), "y", method, **settings).model, tmp_path / "m")
    found = importances(model := sw.load(tmp_path / "m"), shuffled=True)
    assert [*found][:2] == ["flag", "level"]
    assert (found["flag"], found["level"]) == pytest.approx((0.5, 0.2), rel=0.35)
    assert (found["random"], found["city"]) == pytest.approx((0, 0), abs=0.02)
    assert rank_columns(model, None, None).leading == [3, 2]


def test_a_small_forest_s_noise_columns_seldom_count():
    def importances_for(seed):
        table = pd.DataFrame(np.random.default_rng(seed).normal(size=(400, 8)), columns=[*"xabcdefy"])
        return sw.fit(table.assign(y=table.y + 0.7 * table.x), "y", "forest").model.permutation_importances

    found = np.array([*map(importances_for, range(10))])
    assert (found[:, 0] > 0.2).all()
    assert np.count_nonzero(found[:, 1:]) <= 3  # of 60


def test_a_rare_class_and_a_test_table():
    train, test = (noisy(20_000, seed).assign(y=lambda X: X.y > 2.8) for seed in (0, 1))
    found = importances(sw.fit(train, "y", "boosting", test=test).model, shuffled=True)
    assert found["flag"] > 0
    assert found["random"] == 0
    assert found["city"] < found["flag"] / 5


def test_the_training_table_is_no_test_table():
    table = noisy(300)
    assert sw.fit(table, "y", "boosting", test=table).model.permutation_importances is None


def test_chunks_of_a_sorted_file_are_shuffled_together(tmp_path, monkeypatch):
    noisy(8000).sort_values("flag").to_parquet(tmp_path / "t.parquet", row_group_size=500)
    monkeypatch.setattr(TableSource, "is_large", True)
    result = sw.fit(tmp_path / "t.parquet", "y", "boosting")
    assert "a held-out 1/" in result.scores["method"]
    assert result.model.permutation_importances == pytest.approx([0, 0, 0.2, 0.5], abs=0.12)


def test_weights_count():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 2, (4000, 3)), columns=["a", "b", "half"])
    y = np.where(X.half, X.a, X.b).astype(float)
    model = sw.RandomForestRegressor(5, max_features=None).fit(X, y).model_
    rises = loss_increase(model, model.encode(X, None), y, X.half.to_numpy(float), 30_000)
    assert with_importances(model, [rises]).permutation_importances == pytest.approx([2, 0, 0], abs=0.15)


def test_a_single_tree_has_none():
    assert sw.fit(noisy(300), "y").model.permutation_importances is None
