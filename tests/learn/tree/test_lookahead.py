import itertools
import signal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import splitwood as sw
from samples import PENGUINS, mixed, numbers, orders
from splitwood import progress

Classifier, Regressor = sw.LookaheadTreeClassifier, sw.LookaheadTreeRegressor
CATEGORICAL = {"categorical_features": [2, 3]}


def training_loss(model, X, y, weights=None):
    if model.criterion == "misclassification":
        errors = model.predict(X) != y
    elif hasattr(model, "classes_"):
        errors = ((model.predict_proba(X) - (y[:, None] == model.classes_)) ** 2).sum(axis=1)
    else:
        errors = (model.predict(X) - y) ** 2
    return np.average(errors, weights=weights)


def naive_best(X, y, weights, depth, leaves, criterion):
    """Return the least loss of all trees, with missing values on either side."""
    shares = np.bincount(y, weights) / weights.sum()
    best = (
        weights.sum()
        * {
            "gini": 1 - (shares**2).sum(),
            "misclassification": 1 - shares.max(),
            "squared_error": np.cov(y, aweights=weights, ddof=0),
        }[criterion]
    )
    for column in X.T if depth and leaves > 1 else ():
        for value, missing in itertools.product(
            np.unique(column[~np.isnan(column)]), {False, np.isnan(column).any()}
        ):
            first = (column <= value) | (np.isnan(column) & missing)
            for own in (
                range(max(1, leaves - 2 ** (depth - 1)), min(leaves, 2 ** (depth - 1) + 1))
                if not first.all()
                else ()
            ):
                sides = zip((first, ~first), (own, leaves - own), strict=True)
                best = min(
                    best,
                    sum(
                        naive_best(X[rows], y[rows], weights[rows], depth - 1, size, criterion)
                        for rows, size in sides
                    ),
                )
    return best


@pytest.mark.parametrize("criterion", ["gini", "misclassification", "squared_error"])
@pytest.mark.parametrize(("depth", "leaves"), [(2, 4), (2, 3), (3, 8), (3, 5)])
@pytest.mark.parametrize("classes", [2, 3])
def test_on_a_small_table_it_finds_the_best_of_all_trees(criterion, depth, leaves, classes):
    rng = np.random.default_rng(leaves)
    X, y, weights = (
        rng.integers(0, 3, (60, 3)).astype(float),
        rng.integers(0, classes, 60),
        rng.uniform(1, 2, 60),
    )
    X[:9, 0] = np.nan
    kind = Regressor if criterion == "squared_error" else Classifier
    model = kind(criterion=criterion, max_depth=depth, max_leaf_nodes=leaves, prune=None).fit(X, y, weights)
    assert training_loss(model, X, y, weights) == pytest.approx(
        naive_best(X, y, weights, depth, leaves, criterion) / weights.sum()
    )


@settings(max_examples=40)
@given(
    st.integers(0, 99),
    st.sampled_from([0, 2, 5]),
    st.sampled_from([(1, None), (3, None), (5, None), (None, 2), (None, 9), (4, 6)]),
    st.sampled_from([1, 12]),
    st.sampled_from([1e-6, 0.02]),
)
def test_it_keeps_its_limits_and_is_never_worse_than_greedy(seed, classes, limits, smallest, effort):
    X, y = mixed(250, seed, classes=classes or 20)
    weights = np.random.default_rng(seed).exponential(size=250) * (y % 7 > 0)
    options = {
        "max_depth": limits[0],
        "max_leaf_nodes": limits[1],
        "min_samples_leaf": smallest,
        "prune": None,
        **CATEGORICAL,
    }
    ours = (Classifier if classes else Regressor)(effort=effort, **options).fit(X, y, weights)
    greedy = (sw.DecisionTreeClassifier if classes else sw.DecisionTreeRegressor)(**options).fit(
        X, y, weights
    )
    assert training_loss(ours, X, y, weights) <= training_loss(greedy, X, y, weights) + 1e-9
    assert ours.get_depth() <= (limits[0] or 99)
    assert ours.get_n_leaves() <= (limits[1] or 99)
    tree = ours.tree_
    arrivals = np.bincount(ours.apply(X[weights > 0]), minlength=tree.node_count)[tree.is_leaf]
    assert arrivals.tolist() == tree.n_node_samples[tree.is_leaf].tolist()
    assert arrivals.min() >= smallest


def parity(ways, form, share, rows=2000, columns=15, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((rows, columns))
    if form == "categories":
        X = (X * 6).astype(int)
    bits = np.isin(X, [0, 3, 4][: round(6 * share)]) if form == "categories" else share > X
    X = pd.DataFrame(bits if form == "bits" else X)
    return X.astype(str) if form == "categories" else X, bits[:, -ways:].sum(axis=1) % 2


@pytest.mark.parametrize("share", [0.5, 0.3])
@pytest.mark.parametrize("form", ["bits", "numbers", "categories"])
@pytest.mark.parametrize("ways", [2, 3])
def test_xor_among_noise(ways, form, share):
    model = Classifier(cv=2, effort=0.3).fit(*parity(ways, form, share))
    assert model.score(*parity(ways, form, share, seed=1)) > 0.99
    assert model.tree_.tested_features() == set(range(15 - ways, 15))


def test_a_long_table_is_searched_in_a_sample_and_fitted_in_full():
    X, y = parity(3, "numbers", 0.4, 20_000, 6)
    model = Regressor(effort=0.02, max_depth=None, max_leaf_nodes=8).fit(X, y)
    assert model.tree_.n_node_samples[0] == 20_000
    assert model.score(X, y) > 0.97


def test_the_penalty():
    X, y = numbers(300)
    noise = np.random.default_rng(1).integers(0, 2, 300)
    assert Classifier().fit(X, noise).get_n_leaves() == 1
    assert Classifier(prune=None).fit(X, noise).get_n_leaves() == 8
    sizes = [Regressor(ccp_alpha=alpha).fit(X, y).get_n_leaves() for alpha in (0, 0.15, 5)]
    assert sizes[0] > sizes[1] > sizes[2] == 1


def test_the_threads_change_nothing(tmp_path):
    X = orders(1500)
    y = X.pop("late")
    for threads in 1, 3:
        sw.save(Classifier(max_depth=4, effort=0.05, n_jobs=threads).fit(X, y), tmp_path / str(threads))
    assert (tmp_path / "1").read_bytes() == (tmp_path / "3").read_bytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_depth": 9}, "Lower max_depth to 8"),
        ({"max_depth": None}, "max_leaf_nodes to 256"),
        ({"effort": 1e6}, "hours. Lower effort to"),
    ],
)
def test_what_would_take_hours_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        Regressor(**options).fit(*numbers())


def test_progress_and_ctrl_c():
    reports = []
    with progress.reported_to(reports.append):
        Regressor(effort=0.05, n_jobs=1).fit(*numbers())
    assert reports == sorted(reports)
    assert reports[-1] == pytest.approx(1)
    with (
        pytest.raises(KeyboardInterrupt),
        progress.reported_to(lambda done: signal.raise_signal(signal.SIGINT)),
    ):
        Regressor(effort=100, max_depth=6).fit(*numbers(5000, 20))


def test_the_command(cli):
    assert (
        "Accuracy"
        in cli(
            "fit",
            PENGUINS,
            "--target",
            "species",
            "--model",
            "lookahead",
            "--set",
            "effort=0.1",
            "-o",
            "model",
        ).out
    )
    assert "flipper_length_mm" in cli("splits", "model", PENGUINS).out
    assert "CASE" in cli("export", "model", "--to", "sql").out
    assert "lookahead" in cli("compare", PENGUINS, "--target", "species", "--model", "lookahead").out


@pytest.mark.parametrize(("ways", "noise"), [(3, 40), (2, 250)])
def test_xor_of_flags_among_many_numbers(ways, noise):
    X, y = parity(ways, "bits", 0.5, columns=ways)
    X = np.c_[np.random.default_rng(1).random((len(X), noise)), X]
    assert Classifier(prune=None, max_depth=ways).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("seed", range(4))
def test_large_leaves_in_a_sampled_table(seed):
    X, y = parity(2, "numbers", 0.5, 12_000, 6, seed)
    noisy = y ^ (np.random.default_rng(9).random(len(y)) < 0.1)
    model = Classifier(prune=None, min_samples_leaf=0.1, effort=0.02).fit(X, noisy)
    assert model.score(X, y) > 0.98
    assert model.tree_.n_node_samples.min() >= 1200


def test_pruning_afterwards_knows_the_search():
    X, y = parity(2, "bits", 0.5, 500, 5)
    model = Classifier(prune=None).fit(X, y)
    assert model.cost_complexity_pruning_path(X, y).impurities[0] == 0
    with pytest.raises(ValueError, match="fit it with prune='auto'"):
        sw.prune(model, "cost_complexity", X, y)
