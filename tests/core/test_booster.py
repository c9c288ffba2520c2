"""The booster's rounds, against Newton boosting written out in NumPy."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.utils import check_random_state

import splitwood as sw

RATE, L2, FEWEST, DEPTH, ROUNDS = 0.2, 1.5, 12, 3, 5
PLAIN = {
    "n_estimators": ROUNDS,
    "learning_rate": RATE,
    "l2_regularization": L2,
    "min_samples_leaf": FEWEST,
    "max_depth": DEPTH,
    "max_leaf_nodes": None,
    "subsample": 1.0,
    "max_features": None,
    "random_cut_share": 0,
    "early_stopping": False,
}


def table(rows=600):
    """Few enough values that each has a bin."""
    rng = np.random.default_rng(0)
    X = rng.integers(0, 20, (rows, 3)).astype(float)
    signal = np.sin(X[:, 0] / 3) + X[:, 1] * X[:, 2] / 150 + 0.5 * rng.normal(size=rows)
    X[rng.random(rows) < 0.15, 1] = np.nan
    weights = rng.uniform(0.5, 1.5, rows)
    return X, signal, weights / weights.mean()


def leaves(X, residuals, hessians, rows, l1, depth=0):
    def purity(some):
        return (np.maximum(np.abs(residuals[some].sum(axis=0)) - l1, 0) ** 2).sum() / (
            hessians[some].sum() + L2
        )

    sides = [
        (values <= value) | (np.isnan(values) & missing_first)
        for values in X[rows].T
        for value in np.unique(values)
        for missing_first in (False, True)
    ]
    gains = [
        purity(rows[side]) + purity(rows[~side]) - purity(rows)
        if FEWEST <= side.sum() <= len(rows) - FEWEST
        else 0
        for side in sides
    ]
    if depth == DEPTH or max(gains) <= 0:
        return [rows]
    side = sides[np.argmax(gains)]
    return [
        leaf for part in (side, ~side) for leaf in leaves(X, residuals, hessians, rows[part], l1, depth + 1)
    ]


def boost(X, weights, start, derive, l1=0, leaf_value=None, centred=False, sketch=None):
    scores = np.tile(start, (len(X), 1))
    for number in range(ROUNDS):
        residuals, hessians = (part * weights[:, None] for part in derive(scores))
        shared = hessians[:, 0] if len(start) == 1 else hessians.sum(axis=1) / 2
        steps = np.zeros_like(scores)
        searched = residuals @ sketch(number) if sketch else residuals
        for rows in leaves(X, searched, shared, np.arange(len(X)), l1):
            total = residuals[rows].sum(axis=0)
            newton = np.sign(total) * np.maximum(np.abs(total) - l1, 0) / (hessians[rows].sum(axis=0) + L2)
            steps[rows] = leaf_value(rows, scores) if leaf_value else newton
        if centred:
            steps = np.clip(steps, -4, 4)
            steps += (residuals - hessians * steps).sum(axis=0) / (hessians.sum(axis=0) + L2)
        scores += RATE * steps
    return scores


def assert_equal_but_for_the_start(found, expected):
    """A last correction moves every row's score alike."""
    np.testing.assert_allclose(found - found[0], expected - expected[0], atol=1e-9)


@pytest.mark.parametrize("l1", [0, 2])
def test_squared_error(l1, vector_bits):
    X, y, weights = table()
    expected = boost(X, weights, [np.average(y, weights=weights)], lambda s: (y[:, None] - s, 1), l1)[:, 0]
    model = sw.GradientBoostingRegressor(l1_regularization=l1, **PLAIN).fit(X, y, weights)
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-9)
    assert model.train_loss_[-1] == pytest.approx(np.average((y - expected) ** 2, weights=weights))


def test_two_classes(vector_bits):
    X, y, weights = table()
    y, share = y > 1, np.average(y > 1, weights=weights)
    expected = boost(
        X,
        weights,
        [np.log(share / (1 - share))],
        lambda s: (y[:, None] - expit(s), expit(s) * expit(-s)),
        centred=True,
    )[:, 0]
    model = sw.GradientBoostingClassifier(**PLAIN).fit(X, y, weights)
    assert_equal_but_for_the_start(model.decision_function(X), expected)
    losses = np.logaddexp(0, np.where(y, -expected, expected))
    assert model.train_loss_[-1] == pytest.approx(np.average(losses, weights=weights), rel=1e-9)


@pytest.mark.parametrize("classes", [3, 6])
def test_more_classes(classes, vector_bits):
    X, y, weights = table()
    y = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes))
    truth = y[:, None] == np.arange(classes)

    def derive(scores):
        shares = softmax(scores, axis=1)
        return truth - shares, shares * (1 - shares)

    expected = boost(X, weights, np.log(np.average(truth, 0, weights)), derive, centred=True)
    model = sw.GradientBoostingClassifier(**PLAIN).fit(X, y, weights)
    assert_equal_but_for_the_start(np.diff(model.predict_log_proba(X)), np.diff(expected))


def test_poisson(vector_bits):
    X, y, weights = table()
    y = np.exp(y / 2)
    y *= 0.75 / np.average(y, weights=weights)  # the size that the core rescales to
    expected = boost(X, weights, [np.log(0.75)], lambda s: (y[:, None] - np.exp(s), np.exp(s)), centred=True)
    model = sw.GradientBoostingRegressor(loss="poisson", **PLAIN).fit(X, y, weights)
    rates = np.exp(expected[:, 0])
    np.testing.assert_allclose(model.predict(X), rates * (y @ weights) / (rates @ weights), rtol=1e-9)


def test_quantiles():
    X, y, weights = table()

    def quantile(values, weights):
        return np.quantile(values, 0.8, weights=weights, method="inverted_cdf")

    expected = boost(
        X,
        weights,
        [quantile(y, weights)],
        lambda s: (0.8 * (y[:, None] > s) - 0.2 * (y[:, None] < s), 1),
        leaf_value=lambda rows, scores: quantile(y[rows] - scores[rows, 0], weights[rows]),
    )
    model = sw.GradientBoostingRegressor(loss="quantile", quantile=0.8, **PLAIN)
    assert_equal_but_for_the_start(model.fit(X, y, weights, X_val=X, y_val=y).predict(X), expected[:, 0])


def test_huber(vector_bits):
    X, y, weights = table()
    y[::25] += 10

    def quantile(values, share, weights):
        return np.quantile(values, share, weights=weights, method="inverted_cdf")

    def delta(scores):
        is_off = y != scores[:, 0]
        return quantile(np.abs(y - scores[:, 0])[is_off], 0.9, weights[is_off])

    def step_from_the_median(rows, scores):
        residuals, limit = y[rows] - scores[rows, 0], delta(scores)
        median = quantile(residuals, 0.5, weights[rows])
        return median + np.average(np.clip(residuals - median, -limit, limit), weights=weights[rows])

    expected = boost(
        X,
        weights,
        [quantile(y, 0.5, weights)],
        lambda s: (np.clip(y[:, None] - s, -delta(s), delta(s)), 1),
        leaf_value=step_from_the_median,
    )[:, 0]
    model = sw.GradientBoostingRegressor(loss="huber", **PLAIN).fit(X, y, weights)
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-9)
    assert model.train_loss_[-1] == pytest.approx(np.average(np.abs(y - expected), weights=weights))


def split_mix(seed, part):
    bits = (seed + (part + 1) * 0x9E3779B97F4A7C15) % 2**64
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits = (bits ^ bits >> shift) * factor % 2**64
    return bits ^ bits >> 31


@pytest.mark.parametrize("classes", [8, 12])
def test_many_classes_choose_splits_on_a_sketch_of_their_gradients(classes, vector_bits):
    X, y, weights = table()
    y = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes))
    truth, seed = y[:, None] == np.arange(classes), int(check_random_state(0).randint(2**31 - 1))

    def derive(scores):
        shares = softmax(scores, axis=1)
        return truth - shares, shares * (1 - shares)

    def seven_random_mixtures(number):
        signs = [split_mix(split_mix(~seed, number), place) >> 63 for place in range(8 * classes)]
        return np.where(signs, 1, -1).reshape(classes, 8)[:, 1:] / np.sqrt(7)

    start = np.log(np.average(truth, 0, weights))
    expected = boost(X, weights, start, derive, centred=True, sketch=seven_random_mixtures)
    model = sw.GradientBoostingClassifier(**PLAIN).fit(X, y, weights)
    assert_equal_but_for_the_start(np.diff(model.predict_log_proba(X)), np.diff(expected))


def first_split(x, y):
    stump = PLAIN | {"n_estimators": 1, "max_depth": 1, "min_samples_leaf": 1, "l2_regularization": 0}
    found = sw.GradientBoostingRegressor(**stump).fit(x[:, None], y).predict(x[:, None])
    return found == found[np.nanargmin(x)]


@pytest.mark.parametrize("missing", [0, 10])
def test_a_cut_near_a_column_s_end_is_discounted(missing):
    x, changed = np.append(np.arange(2000.0) // 8, [np.nan] * missing), 0
    sides = np.array([(x <= value) | (np.isnan(x) & first) for first in (0, 1) for value in range(249)], bool)
    rows = sides.sum(axis=1)
    discounts = np.sqrt(np.minimum(64 * np.minimum(rows, len(x) - rows) / len(x), 1))
    for seed in range(20):
        y = np.random.default_rng(seed).normal(size=len(x)) * (1 + (np.nan_to_num(x / 125, nan=1) - 1) ** 8)
        gains = (sides @ (y - y.mean())) ** 2 / (rows * (len(x) - rows))
        # Each place for the missing values offers one cut, and those compete on their true gains.
        offered = (gains * discounts).reshape(2, -1).argmax(axis=1) + np.array([0, 249])
        best = offered[gains[offered].argmax()]
        assert (first_split(x, y) == sides[best]).all()
        changed += gains[best] < gains.max()
    assert changed >= 2


def test_a_true_step_near_a_column_s_end_is_found_exactly():
    x = np.arange(5000.0) // 20
    y = 3 * (x == 249) + np.random.default_rng(0).normal(size=len(x))
    assert (first_split(x, y) == (x < 249)).all()
