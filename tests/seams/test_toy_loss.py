"""A loss is one Python class: it fits, saves and predicts, and gives the trees of the core's own kernels."""

import numpy as np
import pytest
from scipy.special import expit, logsumexp, softmax

import splitwood as sw
from splitwood.learn.boosting.losses import Loss, Quantile
from spread import assert_same_fit, partition_at, shop


class LogCosh(Loss):
    name = "log_cosh"

    def losses(self, y, raw):
        return np.logaddexp(raw - y, y - raw) - np.log(2)

    def gradients(self, y, raw):
        return np.tanh(raw - y), np.ones_like(raw)


def table(rows=800):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 3))
    return X, np.sin(2 * X[:, 0]) + X[:, 1], rng.normal(0, 0.2, rows), rng.uniform(0.5, 1.5, rows)


def test_it_fits_saves_and_predicts(tmp_path):
    X, truth, noise, _ = table()
    truth += 1000
    y = truth + noise + np.where(np.arange(len(X)) % 40 == 0, 30, 0)
    robust = sw.GradientBoostingRegressor(loss=LogCosh()).fit(X, y)
    errors = [
        np.abs(one.predict(X) - truth).mean() for one in (robust, sw.GradientBoostingRegressor().fit(X, y))
    ]
    assert errors[0] < 0.2 < errors[1]
    assert robust.n_iter_ < robust.settings_["n_estimators"]

    sw.save(robust, tmp_path / "model")
    loaded = sw.load(tmp_path / "model")
    assert loaded.criterion == loaded.parameters["loss"] == "log_cosh"
    np.testing.assert_array_equal(loaded.predict(X), robust.predict(X))


def test_its_training_loss_is_that_of_the_model():
    X, truth, noise, weights = table()
    y, booster = (
        truth + noise,
        sw.GradientBoostingRegressor(loss=LogCosh(), n_estimators=5, early_stopping=False),
    )
    booster.fit(X, y, weights)
    expected = [np.average(LogCosh().losses(y, raw), weights=weights) for raw in booster.staged_predict(X)]
    np.testing.assert_allclose(booster.train_loss_, expected)


def test_partitions_give_the_same_model():
    assert_same_fit(
        sw.GradientBoostingRegressor(loss=LogCosh(), n_estimators=3), shop(), "number", [700, 4000]
    )


class Squares(LogCosh):
    def losses(self, y, raw):
        return (raw - y) ** 2

    def gradients(self, y, raw):
        return raw - y, np.ones_like(raw)


class Logistic(Loss):
    name, link, max_step, calibrates_intercept = "logistic", "logistic", 4, True

    def losses(self, y, raw):
        return np.logaddexp(0, raw) - y * raw

    def gradients(self, y, raw):
        return expit(raw) - y, expit(raw) * expit(-raw)


class Softmax(Logistic):
    name = link = "softmax"

    def losses(self, y, raw):
        return logsumexp(raw, axis=1) - raw[np.arange(len(y)), y.astype(int)]

    def gradients(self, y, raw):
        shares = softmax(raw, axis=1)
        return shares - (y[:, None] == np.arange(raw.shape[1])), shares * (1 - shares)


class Median(Loss):
    name = "median"

    def initial_score(self, data):
        return np.quantile(data.targets[:, 0], 0.5, weights=data.weights, method="inverted_cdf")

    def losses(self, y, raw):
        return np.abs(raw - y)

    def gradients(self, y, raw):
        return np.sign(raw - y) / 2, np.ones_like(raw)

    def leaf_values(self, y, raw, weights, leaves, n_leaves):
        rows = [leaves == leaf for leaf in range(n_leaves)]
        return [np.quantile((y - raw)[own], 0.5, weights=weights[own], method="inverted_cdf") for own in rows]


@pytest.mark.parametrize(
    ("loss", "built_in", "classes"),
    [
        (Squares(), "squared_error", 0),
        (Median(), "absolute_error", 0),
        (Logistic(), "log_loss", 2),
        (Softmax(), "log_loss", 4),
        (Softmax(), "log_loss", 10),
    ],
)
def test_given_gradients_grow_the_trees_of_the_fused_path(loss, built_in, classes, monkeypatch):
    # A built-in loss rounds its steps in the target's spread, and a given one in its own units.
    monkeypatch.setattr("splitwood.learn.ensemble.boosting.COMPACT_BITS", 53)
    X, truth, noise, weights = table()
    y = np.argsort(np.argsort(truth + noise)) * classes // len(X) if classes else truth + noise
    kind = sw.GradientBoostingClassifier if classes else sw.GradientBoostingRegressor
    given, fused = (
        kind(loss=one, n_estimators=4, min_samples_leaf=20).fit(X, y, weights) for one in (loss, built_in)
    )
    np.testing.assert_array_equal(given.apply(X), fused.apply(X))
    np.testing.assert_allclose(*(one.model_.predict_values(X) for one in (given, fused)), atol=1e-9)
    np.testing.assert_allclose(given.validation_loss_, fused.validation_loss_, rtol=1e-8)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda g, h: (g[1:], h), r"gradients of shape \(799,\), not \(800,\)"),
        (lambda g, h: (g * np.nan, h), "gradients that are NaN"),
        (lambda g, h: (g, -h), "hessians below 0"),
    ],
)
def test_wrong_gradients_are_refused(spoil, message):
    class Spoilt(LogCosh):
        def gradients(self, y, raw):
            return spoil(*super().gradients(y, raw))

    with pytest.raises(ValueError, match=f"In round 1 the loss 'log_cosh' gave {message}"):
        sw.GradientBoostingRegressor(loss=Spoilt()).fit(*table()[:2])


def test_a_loss_cannot_change_the_scores_or_the_targets():
    class Meddling(LogCosh):
        def gradients(self, y, raw):
            raw -= y

    with pytest.raises(ValueError, match="read-only"):
        sw.GradientBoostingRegressor(loss=Meddling()).fit(*table()[:2])


def test_what_cannot_be_honoured_is_refused():
    with pytest.raises(ValueError, match="logistic link, which doesn't suit"):
        sw.GradientBoostingRegressor(loss=Logistic()).fit(*table()[:2])
    frame = partition_at(shop(), [700])
    with pytest.raises(ValueError, match="refits its leaves needs all the rows"):
        sw.GradientBoostingRegressor(loss=Median()).fit(frame[["price"]], frame.number)
    with pytest.raises(ValueError, match="quantile is for the built-in losses"):
        sw.GradientBoostingRegressor(loss=Median(), quantile=0.9).fit(*table()[:2])
    with pytest.raises(ValueError, match="a Loss of your own"):
        sw.GradientBoostingRegressor(loss=Quantile(7)).fit(*table()[:2])
    with pytest.raises(TypeError, match="would ignore gradients"):
        type("Mine", (Quantile,), {"gradients": LogCosh.gradients})


def test_a_warm_start_uses_the_loss_that_it_is_given():
    class Frozen(LogCosh):
        def gradients(self, y, raw):
            return np.zeros_like(raw), np.ones_like(raw)

    X, y, *_ = table()
    booster = sw.GradientBoostingRegressor(
        loss=LogCosh(), n_estimators=3, early_stopping=False, warm_start=True
    )
    before = booster.fit(X, y).predict(X)
    np.testing.assert_array_equal(
        booster.set_params(loss=Frozen(), n_estimators=6).fit(X, y).predict(X), before
    )
