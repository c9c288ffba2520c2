"""CART with size="readable"."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from worlds import amounts, events, with_copies

import naive
import splitwood as sw
from samples import PENGUINS, orders
from splitwood.learn.growth.grower import grow
from splitwood.learn.growth.lookahead import Lookahead
from splitwood.learn.growth.params import TreeParams
from splitwood.learn.tree.cart import Cart


def classifier(**settings):
    return sw.DecisionTreeClassifier(size="readable", **settings)


def regressor(**settings):
    return sw.DecisionTreeRegressor(size="readable", **settings)


def leaf_rows(model):
    return model.tree_.n_node_samples[model.tree_.is_leaf]


def thresholds(model):
    return model.tree_.threshold[~model.tree_.is_leaf & np.isfinite(model.tree_.threshold)]


def leaf_loss(tree):
    return tree.losses()[tree.is_leaf].sum()


def naive_best(criterion, X, y, weights, leaves, root=None):
    """Return the least loss of any tree with up to so many leaves, and with this column at its root."""
    losses = [naive.loss(criterion, y, weights)]
    for first in (
        (one for column in (X.T if root is None else [X[:, root]]) for one in naive.partitions(column, False))
        if leaves > 1
        else ()
    ):
        for own in range(1, leaves):
            sides = (first, own), (~first, leaves - own)
            losses.append(sum(naive_best(criterion, X[at], y[at], weights[at], size) for at, size in sides))
    return min(losses)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
def test_rollout_beside_the_greedy_and_the_best_tree(criterion):
    found = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X, weights = rng.integers(0, 3, (80, 3)).astype(float), rng.integers(1, 4, 80).astype(float)
        y = (X[:, 0] + X[:, 1] * X[:, 2] + (rng.random(80) < 0.2)) % 3
        learner = Cart(task="regression" if criterion == "squared_error" else "classification")
        data, params = learner.prepare(learner.read(X, y, weights)), TreeParams(criterion, max_leaves=4)
        (tree,) = Lookahead.by_rollout(data, params).search(data, data.rows, 0)
        leaves = np.array([naive.path(tree, row)[-1] for row in X])
        own = sum(naive.loss(criterion, y[leaves == at, None], weights[leaves == at]) for at in set(leaves))
        assert leaf_loss(tree) * weights.sum() == pytest.approx(own)
        greedy = grow(data, params, data.rows)
        best = naive_best(criterion, X, y[:, None], weights, 4, tree.feature[0])
        found.append((best, own, leaf_loss(greedy) * weights.sum()))
    best, own, greedy = np.array(found).T
    assert (best - 1e-9 <= own).all()
    assert (own <= greedy + 1e-9).all()
    assert own.sum() < greedy.sum() - 1


def test_it_beats_the_greedy_tree_on_new_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 6))
    y = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(0, 0.5, 8000)
    ours, greedy = (
        model.fit(X[:4000], y[:4000]).score(X[4000:], y[4000:])
        for model in (regressor(), sw.DecisionTreeRegressor(max_leaf_nodes=16))
    )
    assert ours > greedy + 0.03


def test_its_limits():
    X, y, mean = amounts(20_000)
    model = regressor().fit(X, y)
    assert model.get_n_leaves() == 16
    assert leaf_rows(model).min() >= 50
    assert model.shrinkage_ > 0
    assert regressor(max_leaf_nodes=5).fit(X, y).get_n_leaves() == 5
    assert regressor(max_depth=2).fit(X, y).get_depth() == 2
    assert leaf_rows(regressor(min_samples_leaf=0.1).fit(X, y)).min() >= 2000
    assert classifier().fit(X, pd.qcut(mean, 12, labels=False)).get_n_leaves() == 24


def test_a_heavy_tail_gets_no_tiny_leaf():
    assert leaf_rows(regressor().fit(*amounts(20_000, skewed=True)[:2])).min() >= 50


def test_noise_seldom_grows_a_tree():
    assert (
        sum(classifier().fit(*events(400, seed, strength=0)[:2]).get_n_leaves() > 1 for seed in range(30))
        <= 1
    )


def test_copies_pass_for_no_more_evidence():
    X, y, _ = events(600)
    assert (
        classifier().fit(*with_copies(X, y, "all")).get_n_leaves()
        <= classifier().fit(X, y).get_n_leaves() + 1
    )


def test_a_signal_that_groups_explain_away_is_not_kept():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), 50)
    X, y = rng.normal(size=(40, 3))[groups] + rng.normal(0, 0.01, (2000, 3)), rng.normal(size=40)[groups]
    assert regressor().fit(X, y).get_n_leaves() == 16
    assert regressor().fit(X, y, groups=groups).get_n_leaves() == 1


def test_the_seed_and_the_threads_change_no_split():
    X = pd.read_csv(PENGUINS).dropna(subset="body_mass_g")
    y = X.pop("body_mass_g")
    models = [regressor(random_state=seed, n_jobs=1 + seed % 3).fit(X, y) for seed in range(8)]
    assert len({tuple(rule.conditions for rule in sw.rules(model)) for model in models}) == 1


@pytest.mark.parametrize("classes", [2, 4])
def test_a_rare_class_may_have_a_tiny_leaf(classes):
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(20_000, 3)), np.arange(20_000) < 12]
    score = X[:, 0] + rng.normal(size=20_000)
    y = np.where(X[:, 3], classes - 1, np.digitize(score, [-1, 1]) if classes > 2 else 0)
    model = classifier().fit(X, y)
    assert (model.predict(X[:12]) == classes - 1).all()
    assert model.get_n_leaves() <= 16
    assert np.sort(leaf_rows(model))[1] >= 50


def test_round_thresholds_cost_nothing_on_new_rows(monkeypatch):
    fresh, _, mean = amounts(20_000, seed=99)

    def fits():
        models = [regressor().fit(*amounts(2000, seed)[:2]) for seed in range(8)]
        error = np.mean([(model.predict(fresh) - mean) ** 2 for model in models])
        return error, np.concatenate([*map(thresholds, models)])

    error, rounded = fits()
    monkeypatch.setattr("splitwood.learn.tree.readable.simplified", lambda tree, *_: tree)
    plain_error, plain = fits()
    assert np.mean(rounded == (20 * rounded).round() / 20) > 0.75 > 0.1 > np.mean(plain == plain.round(2))
    assert error < 1.01 * plain_error


def test_a_sharp_threshold_is_found_within_a_bin():
    x = np.random.default_rng(0).permutation(20_000)[:, None]
    assert thresholds(classifier().fit(x, x[:, 0] > 12_347)).tolist() == [12_347]


@pytest.mark.parametrize("seed", range(4))
def test_a_noiseless_rule_takes_no_spare_leaf(seed):
    X = np.random.default_rng(seed).uniform(0, 100, (3000, 3)).round(2)
    model = regressor().fit(X, (X > [50, 40, 25]) @ [500, 300, 200])
    assert (model.get_n_leaves(), set(thresholds(model))) == (8, {50, 40, 25})


@pytest.mark.parametrize(
    ("values", "threshold"),
    [
        ([0, 1], 0),
        ([1.7, 1.8, 1.9, 3.0, 3.1, 3.2], 2.5),  # and not 2, which is hard by one class
        ([0.0, 0.1, 0.2, 0.3], 0.15),  # as a float32, 0.1 is above 0.1
        ([2**40, 2**40 + 1], 2**40),
    ],
)
@pytest.mark.parametrize("settings", [{}, {"criterion": "entropy", "min_impurity_decrease": 1e-9}])
def test_the_threshold_between(values, threshold, settings):
    x = np.repeat(values, 30)[:, None]
    assert thresholds(classifier(**settings).fit(x, np.arange(len(x)) < len(x) / 2)).tolist() == [threshold]


def test_bins_get_round_edges_on_partitions_too():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(20_000, 2)), columns=["a", "b"])
    y = X.a + np.sin(2 * X.b) + rng.normal(size=20_000)
    whole = regressor(max_bins=64).fit(X, y)
    assert whole.get_n_leaves() == 16
    assert (thresholds(whole) == thresholds(whole).round(2)).all()
    parts = regressor(max_bins=64).fit(*(dd.from_pandas(one, npartitions=3) for one in (X, y)))
    assert sw.export_text(parts) == sw.export_text(whole)


def test_a_date_ends_a_period():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"day": pd.Timestamp("2019") + pd.to_timedelta(rng.integers(0, 1500, 1000), "D")})
    assert "day <= 2020-12-31 " in sw.export_text(
        regressor().fit(X, (X.day > "2021") + rng.normal(size=1000))
    )


def test_a_list_keeps_the_categories_that_matter(monkeypatch):
    rng = np.random.default_rng(0)
    code = rng.choice(60, 3000, p=np.r_[np.full(10, 0.08), np.full(50, 0.004)])
    X, y = pd.DataFrame({"code": code.astype(str)}), 0.6 * (code < 4) + rng.normal(size=3000)

    def listed():
        model = regressor(max_leaf_nodes=2, category_penalty=0).fit(X, y)
        leaves = model.apply(X)
        return set(code[leaves == leaves[code == 0][0]].tolist())

    short = listed()
    monkeypatch.setattr("splitwood.learn.tree.readable.simplified", lambda tree, *_: tree)
    assert {0, 1, 2, 3} <= short
    assert len(short) <= 5 < 7 < len(listed())


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"criterion": "absolute_error"},
        {"criterion": "poisson"},
        {"missing": "surrogate"},
        {"max_bins": 32},
        {"monotonic_cst": {"units": 1}},
        {"min_weight_fraction_leaf": 0.1},
    ],
    ids=str,
)
@pytest.mark.parametrize("seed", range(3))
def test_the_nodes_describe_the_rows_that_reach_them(settings, seed):
    rng = np.random.default_rng(seed + 1)
    X = orders(800).drop(columns="late").assign(units=rng.integers(0, 500, 800), x=rng.normal(size=800))
    y = 5 + X.units / 200 + np.sin(2 * X.x) + (X.city == X.city.mode()[0]) + rng.normal(0, 0.2, 800)
    X.loc[rng.random(800) < 0.1, "x"], weights = np.nan, rng.integers(0, 3, 800)
    model = regressor(**settings).fit(X, y, sample_weight=weights)
    tree, leaves = model.tree_, model.apply(X)
    assert 4 <= tree.n_leaves <= 16
    assert np.bincount(leaves, weights, tree.node_count) == pytest.approx(
        tree.weighted_n_node_samples * tree.is_leaf
    )
    assert tree.weighted_n_node_samples.min() >= settings.get("min_weight_fraction_leaf", 0) * weights.sum()
    on_units = tree.threshold[tree.feature == X.columns.get_loc("units")]
    assert on_units.size
    assert (on_units == on_units.round()).all()


def test_a_wide_table():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 300))
    model = classifier().fit(X, (X[:, 217] > 0) & (X[:, 5] > 0))
    assert (model.model_.used_features, thresholds(model).tolist()) == ([5, 217], [0, 0])


@pytest.mark.parametrize("setting", [{"prune": None}, {"ccp_alpha": 0.1}], ids=str)
def test_another_way_of_pruning_is_refused(setting):
    with pytest.raises(ValueError, match=f"size='readable' is cross-validated.*{min(setting)}="):
        classifier(**setting).fit([[0], [1]], [0, 1])
