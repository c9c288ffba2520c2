import signal
import threading

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import splitwood as sw
from samples import mixed, numbers, orders
from splitwood import progress

FORESTS = [sw.RandomForestRegressor, sw.ExtraTreesRegressor]


def test_one_exact_tree_on_all_rows_is_the_cart_tree():
    X, y = numbers(3000)
    options = {"min_samples_leaf": 20}
    forest = sw.RandomForestRegressor(1, max_bins=None, max_features=None, bootstrap=False, **options).fit(
        X, y
    )
    tree = sw.DecisionTreeRegressor(prune=None, **options).fit(X, y)
    np.testing.assert_array_equal(forest.estimators_[0].tree_.threshold, tree.tree_.threshold)


@pytest.mark.parametrize("kind", [*FORESTS, sw.BaggingRegressor, sw.AdaBoostRegressor])
def test_only_the_seed_changes_the_model(kind):
    X, y = mixed(2000, classes=20)
    one, many, other = (
        kind(n_estimators=5, n_jobs=jobs, random_state=seed, categorical_features=[2])
        .fit(X, y)
        .predict(X + 0.05)
        for jobs, seed in ((1, 0), (4, 0), (4, 1))
    )
    assert one.tolist() == many.tolist() != other.tolist()


def test_binning_loses_no_rare_value():
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(0, 2000, 40_000), rng.normal(size=40_000)]
    y = X[:, 0] == 1234
    assert (
        sw.RandomForestClassifier(20).fit(X[:30_000], y[:30_000]).predict(X[30_000:]).tolist()
        == y[30_000:].tolist()
    )


@pytest.mark.parametrize("bins", ["auto", 255])
def test_binning_costs_nothing_on_a_skewed_column(bins):
    rng = np.random.default_rng(0)
    X = rng.lognormal(0, 2, (40_000, 2))
    y = X[:, 0] * rng.normal(1, 0.1, 40_000)
    errors = [
        np.abs(
            sw.RandomForestRegressor(10, max_bins=most, max_features=None)
            .fit(X[::2], y[::2])
            .predict(X[1::2])
            - y[1::2]
        ).mean()
        for most in (bins, None)
    ]
    assert errors[0] < 1.05 * errors[1]


def test_ties_favour_no_column():
    X, y = numbers()
    shares = sw.RandomForestRegressor(30, max_features=None).fit(X[:, [2, 2]], y).feature_importances_
    assert shares == pytest.approx([0.5, 0.5], abs=0.1)


def test_extra_trees_interpolate_between_values():
    model = sw.ExtraTreesRegressor(400).fit([[0], [10]], [0, 1])
    assert model.predict([[2], [5], [8]]) == pytest.approx([0.2, 0.5, 0.8], abs=0.07)


@pytest.mark.parametrize(
    ("options", "weight", "rows"),
    [
        ({}, 500, (290, 340)),
        ({"max_samples": 0.2}, 100, (80, 100)),
        ({"max_samples": 70, "bootstrap": False}, 70, (70, 70)),
        ({"bootstrap": False}, 500, (500, 500)),
    ],
)
def test_sample_sizes(options, weight, rows):
    for tree in sw.RandomForestRegressor(4, **options).fit(*numbers()).model_.trees:
        assert tree.weighted_n_node_samples[0] == weight
        assert rows[0] <= tree.n_node_samples[0] <= rows[1]


@pytest.mark.parametrize("kind", FORESTS)
def test_a_weight_of_zero_drops_a_row_and_the_scale_of_weights_changes_nothing(kind):
    X, y = numbers(900)
    weights = np.random.default_rng(0).choice([0, 1, 3.0], 900)
    kept = weights > 0
    whole, part = kind(5).fit(X, y, weights), kind(5).fit(X[kept], y[kept], weights[kept] * 1000)
    np.testing.assert_allclose(whole.predict(X), part.predict(X), atol=1e-9)


def test_weights_hold_on_average():
    y = np.arange(400) % 2
    model = sw.RandomForestRegressor(200).fit(np.zeros((400, 1)), y, 1 + 8 * y)
    assert model.predict([[0]])[0] == pytest.approx(0.9, abs=0.005)


def test_balanced_classes_find_more_of_the_rare_one_and_still_leave_it_out_of_bag():
    X, y = numbers(6000)
    y = y > 2.5
    plain, balanced = (
        sw.RandomForestClassifier(40, min_samples_leaf=3, class_weight=given, oob_score=True).fit(X, y)
        for given in (None, "balanced")
    )
    recalls = [(model.oob_decision_function_[y, 1] > 0.5).mean() for model in (plain, balanced)]
    assert recalls[1] > recalls[0] + 0.1


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
def test_several_numbers(criterion):
    X, y = numbers()
    Y = np.c_[np.exp(y / 3), X[:, 3] > 0]
    model = sw.RandomForestRegressor(30, criterion=criterion, oob_score=True, oob_importance=True).fit(X, Y)
    assert model.oob_prediction_.shape == (500, 2)
    assert model.oob_score_ > 0.6
    assert model.predict_quantiles(X[:7]).shape == (7, 2, 3)


@pytest.mark.parametrize("combine", ["mean", "median", "vote"])
def test_several_sets_of_classes(combine):
    X = numbers()[0]
    Y = pd.DataFrame({"size": np.digitize(X[:, 0], [-1, 1]), "sign": np.where(X[:, 1] > 0, "up", "down")})
    model = sw.RandomForestClassifier(30, oob_score=True, combine=combine).fit(X, Y)
    assert model.predict(X).tolist() == Y.to_numpy().tolist()
    assert model.oob_decision_function_.shape == (500, 3, 2)
    assert model.oob_score_ > 0.95


@pytest.mark.parametrize("kind", FORESTS)
@pytest.mark.parametrize("combine", ["mean", "median"])
def test_monotonic(kind, combine):
    X, y = numbers()
    model = kind(10, monotonic_cst=[0, 0, 1, -1], combine=combine).fit(X, y)
    for column, direction in (2, 1), (3, -1):
        curves = [
            model.predict(np.where(np.arange(4) == column, value, X)) for value in np.linspace(-3, 3, 25)
        ]
        assert (direction * np.diff(curves, axis=0) >= 0).all()
        assert np.ptp(curves, axis=0).any()


@pytest.mark.parametrize("bins", ["auto", None, 16])
@pytest.mark.parametrize("kind", [sw.RandomForestClassifier, sw.ExtraTreesClassifier])
def test_sparse_input_gives_the_dense_forest(kind, bins):
    X = sparse.random_array((4000, 12), density=0.1, rng=0).tocsr()
    y = np.digitize(X[:, :6].sum(axis=1), [0.1, 0.7])
    options = {"max_bins": bins, "bootstrap": True, "oob_importance": True}
    stored, dense = (kind(3, **options).fit(table, y) for table in (X, X.toarray()))
    np.testing.assert_array_equal(stored.predict_proba(X), dense.predict_proba(X.toarray()))
    np.testing.assert_array_equal(stored.oob_importances_, dense.oob_importances_)


@pytest.mark.parametrize("kind", [sw.RandomForestClassifier, sw.BaggingClassifier])
def test_a_warm_start_adds_the_trees_that_one_fit_would(kind):
    X = orders()
    y = X.pop("late")
    warm = kind(n_estimators=3, warm_start=True).fit(X, y)
    first = warm.model_.trees[0]
    warm.set_params(n_estimators=30, oob_score=True).fit(X, y)
    cold = kind(n_estimators=30, oob_score=True).fit(X, y)
    assert warm.model_.trees[0] is first
    np.testing.assert_array_equal(warm.oob_decision_function_, cold.oob_decision_function_)


def test_a_warm_start_on_other_rows_keeps_the_earlier_trees_meaning():
    old = pd.DataFrame({"city": ["m", "z"] * 20})
    new = pd.DataFrame({"city": ["a", "z"] * 20})
    model = sw.RandomForestClassifier(3, warm_start=True).fit(old, old.city == "z")
    model.set_params(n_estimators=6).fit(new, new.city == "z")
    assert (
        model.estimators_[0].predict(old[:2]).tolist()
        == model.estimators_[5].predict(new[:2]).tolist()
        == [False, True]
    )
    with pytest.raises(ValueError, match="rows and weights of the earlier fits"):
        model.set_params(oob_score=True).fit(new[1:], new.city[1:] == "z")
    with pytest.raises(ValueError, match="earlier trees don't know"):
        model.fit(new, np.arange(40) % 3)
    with pytest.raises(ValueError, match="keeps the 6 trees"):
        model.set_params(n_estimators=2).fit(new, new.city == "z")


@pytest.mark.parametrize(
    "options",
    [{}, {"min_samples_leaf": 30}, {"max_depth": 2}, {"max_depth": 3, "criterion": "absolute_error"}],
    ids=str,
)
def test_quantiles_cover(options, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.random((6000, 4))
    y = X[:, 0] + (0.2 + X[:, 1]) * rng.exponential(size=6000)
    model = sw.RandomForestRegressor(**options).fit(X[:3000], y[:3000])
    found = model.predict_quantiles(X[3000:], [0.1, 0.5, 0.9])
    assert (y[3000:, None] <= found).mean(axis=0) == pytest.approx([0.1, 0.5, 0.9], abs=0.06)
    sw.save(model, tmp_path / "m")
    np.testing.assert_array_equal(sw.load(tmp_path / "m").predict_quantiles(X[3000:], 0.9), found[:, 2])


def test_quantiles_follow_the_weights():
    y = np.arange(100.0)
    model = sw.RandomForestRegressor(bootstrap=False).fit(np.zeros((100, 1)), y, np.where(y < 50, 3, 1))
    assert model.predict_quantiles([[0]], [0, 0.375, 0.75, 1])[0] == pytest.approx([0, 25, 50, 99], abs=2.5)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"n_estimators": 0}, "n_estimators must be"),
        ({"max_bins": 1}, "max_bins must be"),
        ({"combine": "vote"}, "'mean', 'median'"),
        ({"bootstrap": False, "oob_score": True}, "rows that trees don't see"),
        ({"bootstrap": False, "max_samples": 501}, "at most 500"),
        ({"max_samples": 10**12}, "at most 50,000"),
    ],
)
def test_bad_settings_are_explained(options, words):
    with pytest.raises(ValueError, match=words):
        sw.RandomForestRegressor(**options).fit(*numbers())


def test_what_needs_one_tree_says_so():
    X, y = numbers()
    model = sw.RandomForestRegressor(3, max_depth=2).fit(X, y)
    for call, words in [
        (lambda: sw.export_text(model), "3 trees. Say which"),
        (lambda: sw.export_text(model, tree=3), "trees are 0 to 2"),
        (lambda: sw.prune(model, "cost_complexity", ccp_alpha=1), "for a single tree"),
        (lambda: sw.split_table(model.estimators_[0], X, y), "for a single tree"),
        (lambda: model.predict_quantiles(X, [5, 95]), "from 0 to 1"),
    ]:
        with pytest.raises(ValueError, match=words):
            call()
    assert sw.export_text(model, tree=2) == sw.export_text(model.estimators_[2])
    passes, starts = model.decision_path(X)
    assert starts.tolist() == [0, 7, 14, 21]
    assert passes.sum() == 500 * 9


@pytest.mark.parametrize("jobs", [1, 2])
def test_progress_rises_to_the_end(jobs):
    reports = []
    with progress.reported_to(reports.append):
        sw.RandomForestRegressor(8, n_jobs=jobs).fit(*numbers())
    assert reports == [done / 8 for done in range(1, 9)]


def test_ctrl_c_stops_every_thread_and_leaves_no_model():
    model, reports = sw.RandomForestRegressor(5000, n_jobs=3), []

    def interrupt(done):
        reports.append(done)
        signal.raise_signal(signal.SIGINT)

    before = threading.active_count()
    with pytest.raises(KeyboardInterrupt), progress.reported_to(interrupt):
        model.fit(*numbers(20_000))
    assert len(reports) == 1
    assert threading.active_count() == before
    assert not hasattr(model, "model_")


def test_rows_of_weight_zero_in_a_sparse_table():
    X = sparse.random(400, 6, density=0.3, random_state=0, format="csr")
    weights = (X[:, 0].toarray().ravel() > 0) * 1.0  # so no counted row has a zero there
    dense, kept = (
        sw.RandomForestRegressor(5).fit(table, X @ np.arange(6.0), weights).predict(X)
        for table in (X.toarray(), X)
    )
    np.testing.assert_allclose(kept, dense)


def test_one_huge_weight_does_not_shrink_the_samples():
    X, y = numbers(1000)
    assert (
        sw.RandomForestRegressor(20).fit(X, y, np.r_[1e7, np.ones(999)]).model_.trees[0].n_node_samples[0]
        > 300
    )


def test_out_of_bag_results_refuse_a_warm_start_on_other_rows():
    X, y = numbers(200)
    forest = sw.RandomForestRegressor(30, warm_start=True, oob_score=True).fit(X, y)
    with pytest.raises(ValueError, match="rows and weights of the earlier"):
        forest.set_params(n_estimators=40).fit(X[::-1], y)


@pytest.mark.parametrize("columns", [1, 2])
def test_quantiles_cover_their_share_with_few_columns(columns):
    rng = np.random.default_rng(0)
    X = rng.random((6000, columns))
    y = X[:, 0] + rng.normal(size=6000)
    low, high = sw.RandomForestRegressor().fit(X[::2], y[::2]).predict_quantiles(X[1::2], [0.05, 0.95]).T
    assert 0.82 < ((low <= y[1::2]) & (y[1::2] <= high)).mean() < 0.95


@pytest.mark.parametrize("forest", [sw.RandomForestClassifier, sw.ExtraTreesClassifier, *FORESTS])
@pytest.mark.parametrize("options", [{}, {"min_samples_leaf": 0.02, "max_samples": 0.5, "bootstrap": True}])
def test_trees_grown_in_batches_are_those_grown_one_by_one(forest, options, monkeypatch):
    X, y = numbers(300)
    y, weights = y.round(), np.arange(300) % 4 * 2.5
    together = forest(20, n_jobs=2, **options).fit(X, y, weights)
    monkeypatch.setattr("splitwood.learn.ensemble.forest.can_grow_together", lambda params: False)
    apart = forest(20, n_jobs=2, **options).fit(X, y, weights)
    for own, other in zip(together.model_.trees, apart.model_.trees, strict=True):
        for name in own.__dataclass_fields__:
            np.testing.assert_equal(getattr(own, name), getattr(other, name))
