"""What default boosting chooses, and what an explicit setting leaves alone."""

from functools import cache

import numpy as np
import pytest
from sklearn.model_selection import KFold

import splitwood as sw
from splitwood.learn.boosting.schedule import Schedule
from splitwood.learn.boosting.trials import Trial


def table(rows, seed=0, noise=0.5):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 6))
    return X, np.sin(2 * X[:, 0]) + (X[:, 1] > 0) * (X[:, 2] > 0) + np.abs(X[:, 3]) + rng.normal(
        0, noise, rows
    )


@cache
def default():
    return sw.GradientBoostingRegressor().fit(*table(1500))


def test_the_default_is_one_booster_on_all_the_rows():
    model = default().model_
    assert len(model.trees) == default().n_iter_ <= 1000
    assert (model.structure.weights == 1).all()
    assert model.trees[0].n_node_samples[0] == pytest.approx(
        1500 * default().settings_["subsample"], rel=0.03
    )


def test_a_large_table_leaves_no_row_unused():
    X, y = table(100_000)
    model = sw.GradientBoostingRegressor(n_estimators=4, subsample=1.0).fit(X[:, :2], y)
    assert [tree.n_node_samples[0] for tree in model.model_.trees] == [100_000] * 4
    assert np.isfinite(model.validation_loss_).all()


@pytest.mark.parametrize(
    "setting", [{"n_estimators": 10_000}, {"max_depth": 40}, {"warm_start": True}], ids=str
)
def test_a_limit_that_is_not_reached_changes_nothing(setting):
    X, y = table(1500)
    np.testing.assert_array_equal(
        sw.GradientBoostingRegressor(**setting).fit(X, y).predict(X), default().predict(X)
    )


def test_explicit_settings_are_kept_by_every_candidate():
    given = {
        "learning_rate": 0.07,
        "max_leaf_nodes": 5,
        "subsample": 0.6,
        "path_smoothing": 4,
        "min_samples_leaf": 30,
    }
    model = sw.GradientBoostingRegressor(effort=4, **given).fit(*table(600))
    assert model.settings_.items() >= given.items()
    assert max(tree.n_leaves for tree in model.model_.trees) == 5
    assert min(tree.n_node_samples.min() for tree in model.model_.trees) >= 30


def test_few_rounds_still_reach_a_useful_model():
    model = sw.GradientBoostingRegressor(n_estimators=50).fit(*table(1500))
    assert model.n_iter_ == 50
    assert model.score(*table(3000, 1)) > default().score(*table(3000, 1)) - 0.04


def test_the_race_finds_stumps_for_an_additive_table_and_larger_trees_for_a_rule():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (2500, 8))
    additive = np.sign(X).sum(axis=1) + rng.normal(0, 2, len(X))
    rule = np.sign(X[:, :4] + 0.3).prod(axis=1)
    leaves = [
        sw.GradientBoostingRegressor(derive_columns=False).fit(X, y).settings_["max_leaf_nodes"]
        for y in (additive, rule)
    ]
    assert leaves[0] <= 6
    assert leaves[1] >= 12


def test_the_validation_loss_foretells_that_on_new_rows():
    X, y = table(20_000, 1)
    assert default().validation_loss_.shape == (default().n_iter_,)
    assert default().validation_loss_[-1] == pytest.approx(np.mean((default().predict(X) - y) ** 2), rel=0.12)


def test_more_effort_blends_boosters_and_does_no_worse():
    X, y = table(20_000, 1)
    blend = sw.GradientBoostingRegressor(effort=10).fit(*table(1500))
    assert len(blend.model_.trees) == 4 * blend.n_iter_
    assert blend.score(X, y) > default().score(X, y) - 0.002
    np.testing.assert_allclose(list(blend.staged_predict(X[:50]))[-1], blend.predict(X[:50]))


@pytest.mark.parametrize("effort", [-1, 101, "high", None, np.nan])
def test_a_wrong_effort_is_named(effort):
    with pytest.raises(ValueError, match="effort must be"):
        sw.GradientBoostingRegressor(effort=effort).fit(*table(50))


def test_the_file_takes_few_bytes_a_leaf_and_loses_nothing(tmp_path):
    model = sw.GradientBoostingRegressor(max_leaf_nodes=31).fit(*table(8000, noise=0.1)).model_
    sw.save(model, tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 14 * model.get_n_leaves()
    for old, new in zip(model.trees, sw.load(tmp_path / "model").trees, strict=True):
        for name in "value", "threshold", "impurity", "n_node_samples", "weighted_n_node_samples":
            assert getattr(old, name).tobytes() == getattr(new, name).tobytes()


def test_the_rounds_fit_the_size_limits_by_a_higher_rate():
    schedule, settings = Schedule(None, None, 20, 10_000, 1, True), {"max_leaf_nodes": 100, "max_depth": None}
    assert schedule.final([settings], [20], 1)[1] == [0.02]
    rounds, (rate,) = schedule.final([settings], [400], 1)
    assert rounds == 800
    assert rate == pytest.approx(0.15 / 2, rel=0.1)


def test_folds_that_stopped_early_keep_their_last_loss():
    pooled = Trial(np.array([[4.0], [2.0]]), 1).joined(Trial(np.array([[5.0], [4.0], [1.0], [3.0]]), 1))
    assert pooled.curve.tolist() == [4.5, 3, 1.5]


def test_speculative_splits_leave_no_trace_of_the_threads():
    X, y = table(40_000)
    settings = {"n_estimators": 8, "max_leaf_nodes": 63, "early_stopping": False}
    one, *others = (
        sw.GradientBoostingClassifier(n_jobs=threads, **settings)
        .fit(np.tile(X, 3), np.digitize(y, [0, 3]))
        .model_
        for threads in (1, 2, 5)
    )
    for other in others:
        np.testing.assert_array_equal(
            one.decision_function(np.tile(X, 3)), other.decision_function(np.tile(X, 3))
        )


def test_folds_may_come_from_a_generator():
    X, y = table(400)
    lazy, listed = (
        sw.GradientBoostingRegressor(cv=form(KFold(3).split(X))).fit(X, y) for form in (iter, list)
    )
    np.testing.assert_array_equal(lazy.predict(X), listed.predict(X))


@pytest.mark.parametrize("setting", [{"max_depth": 1}, {"max_leaf_nodes": 2}], ids=str)
def test_stumps_stay_additive(setting):
    X, _ = table(1000)
    assert sw.GradientBoostingRegressor(**setting).fit(X, X[:, 0] * X[:, 1]).derived_features_ == []
