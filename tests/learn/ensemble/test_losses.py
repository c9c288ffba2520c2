"""Boosting's losses for counts and amounts, offsets, a function as the loss, and several outputs."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit, softmax
from sklearn.metrics import mean_pinball_loss, mean_tweedie_deviance, r2_score

import splitwood as sw
from splitwood.learn.boosting.losses import Loss

Booster = sw.GradientBoostingRegressor
PLAIN = {"n_estimators": 8, "early_stopping": False, "min_samples_leaf": 20}


def policies(rows=4000, seed=0):
    """Return the columns, the true rate of claims, the years at risk, and a generator."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3))
    return X, 0.5 * np.exp(0.7 * (X[:, 0] > 0) + 0.4 * X[:, 1].clip(-1, 1)), rng.uniform(0.05, 2, rows), rng


def reloaded(model, folder):
    sw.save(model, folder / "model")
    return sw.load(folder / "model")


class NaiveTweedie(Loss):
    name, link, max_step, calibrates_intercept = "naive", "exp", 4, True

    def __init__(self, power):
        self.power = power

    def gradients(self, y, raw):
        observed, expected = y * np.exp((1 - self.power) * raw), np.exp((2 - self.power) * raw)
        return expected - observed, (self.power - 1) * observed + (2 - self.power) * expected


@pytest.mark.parametrize("power", [1, 1.2, 1.5, 1.9, 2])
def test_the_kernels_match_a_naive_loss_and_report_the_deviance(power):
    X, rate, weights, rng = policies(1500)
    y = 300 * rng.gamma(2 * rng.poisson(rate) + (power == 2))
    settings = PLAIN | {"l2_regularization": 0}
    fused = Booster(loss="tweedie", power=power, **settings).fit(X, y, weights)
    naive = Booster(loss=NaiveTweedie(power), **settings).fit(X, y, weights)
    np.testing.assert_allclose(fused.predict(X), naive.predict(X), rtol=1e-6)
    # The last step corrects the total, which the recorded loss is from before.
    predicted = fused.predict(X) * np.average(y, weights=weights) / np.exp(fused.model_.structure.start)
    assert fused.train_loss_[-1] == pytest.approx(
        mean_tweedie_deviance(y, predicted, sample_weight=weights, power=power), rel=1e-6
    )


@pytest.mark.parametrize(
    "model",
    [
        Booster(loss="poisson", effort=0),
        Booster(loss="tweedie", effort=0),
        Booster(effort=0),
        sw.DecisionTreeRegressor(),
        sw.DecisionTreeRegressor(criterion="poisson"),
        sw.RandomForestRegressor(30),
        sw.ExtraTreesRegressor(30, criterion="poisson"),
        sw.CHAIDRegressor(),
    ],
    ids=repr,
)
def test_with_an_exposure_it_finds_the_rate_and_balances_the_total(model, tmp_path):
    X, rate, years, rng = policies()
    claims = rng.poisson(rate * years)
    loaded = reloaded(model.fit(X, claims, exposure=years), tmp_path)
    assert r2_score(rate, loaded.predict(X)) > 0.6
    assert loaded.predict(X, exposure=years).sum() == pytest.approx(claims.sum(), rel=1e-6)
    np.testing.assert_allclose(model.predict(X, exposure=years), loaded.predict(X) * years)


@pytest.mark.parametrize("max_bins", [None, 255])
def test_uneven_amounts_give_a_column_of_noise_no_edge(max_bins):
    X, rate, years, rng = policies(20_000)
    paid = rng.poisson(0.2 * rate * years) * rng.lognormal(7, 1.2, len(X))
    table = pd.DataFrame({"x": X[:, 0], "postcode": pd.Categorical(rng.integers(0, 300, len(X)))})
    tree = sw.DecisionTreeRegressor(criterion="poisson", max_depth=1, max_bins=max_bins)
    assert tree.fit(table, paid, exposure=years).tree_.feature[0] == 0


def test_the_logarithm_of_the_exposure_as_an_offset_fits_alike():
    X, rate, years, rng = policies()
    claims, settings = rng.poisson(rate * years), PLAIN | {"loss": "poisson", "l2_regularization": 0}
    by_offset = Booster(**settings).fit(X, claims, offset=np.log(365 * years))
    by_exposure = Booster(**settings).fit(X, claims, exposure=years)
    np.testing.assert_allclose(
        by_offset.predict(X, offset=np.log(365 * years)), by_exposure.predict(X, exposure=years), rtol=1e-6
    )


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "huber"])
def test_a_huge_offset_is_the_same_as_subtracting_it(loss):
    X, rate, years, _ = policies(1000)
    offset = np.round(years * 1e12)
    y = np.round(10 * rate)
    model = Booster(loss=loss, **PLAIN).fit(X, y + offset, offset=offset)
    expected = Booster(loss=loss, **PLAIN).fit(X, y).predict(X)
    np.testing.assert_array_equal(model.predict(X, offset=0), expected)
    np.testing.assert_allclose(list(model.staged_predict(X, offset=3))[-1], expected + 3)


def test_a_classifier_learns_only_what_its_offset_lacks():
    X, _, _, rng = policies(6000)
    offset = 2 * X[:, 2] - 5
    y = rng.random(len(X)) < expit(offset + 4 + (X[:, 0] > 0))
    model = sw.GradientBoostingClassifier(effort=0).fit(X, y, offset=offset)
    assert np.abs(model.decision_function(X, offset=0) - 4 - (X[:, 0] > 0)).mean() < 0.2
    shares = model.predict_proba(X, offset=offset)[:, 1]
    np.testing.assert_allclose(logit(shares), model.decision_function(X, offset=offset), atol=1e-6)
    assert shares.sum() == pytest.approx(y.sum(), rel=2e-3)
    assert model.score(X, y, offset=offset) > 0.75


def test_many_categories_are_ranked_by_what_the_offset_leaves():
    rng = np.random.default_rng(0)
    dealer = rng.integers(0, 400, 12_000)
    offset, effect = 50 * rng.normal(size=400)[dealer], dealer % 2
    X = pd.DataFrame({"dealer": [f"d{one}" for one in dealer]})
    model = Booster(effort=0).fit(X, offset + effect + rng.normal(0, 0.3, len(X)), offset=offset)
    assert r2_score(effect, model.predict(X, offset=0)) > 0.95


def test_validation_rows_take_their_own_offset_and_exposure():
    X, rate, years, rng = policies()
    claims, offset = rng.poisson(rate * years * np.exp(X[:, 2])), X[:, 2]
    own = {"X_val": X[3000:], "y_val": claims[3000:], "offset_val": offset[3000:]}
    given = {"offset": offset[:3000], "exposure": years[:3000]}
    model = Booster(loss="poisson", effort=0)
    model.fit(X[:3000], claims[:3000], **given, **own, exposure_val=years[3000:])
    predicted = model.predict(X[3000:], offset=offset[3000:])
    deviance = mean_tweedie_deviance((claims / years)[3000:], predicted, sample_weight=years[3000:], power=1)
    assert model.validation_loss_[-1] == pytest.approx(deviance, rel=2e-3)
    with pytest.raises(ValueError, match="exposure and exposure_val go together"):
        model.fit(X[:3000], claims[:3000], **given, **own)


def test_a_dask_table_is_predicted_with_its_own_offset_and_exposure():
    X, rate, years, _ = policies(300)
    table = pd.DataFrame(X, columns=[*"abc"]).assign(years=years)
    model = Booster(loss="poisson", **PLAIN).fit(table[[*"abc"]], rate, offset=X[:, 2], exposure=years)
    expected, frame = model.predict(table, offset="c", exposure=years), dd.from_pandas(table, 3)
    np.testing.assert_array_equal(model.predict(frame, offset="c", exposure=frame.years).compute(), expected)
    array = da.from_array(X, (70, 2))
    model.fit(X, rate, offset=X[:, 2], exposure=years)
    np.testing.assert_array_equal(
        model.predict(array, offset=array[:, 2], exposure=years).compute(), expected
    )
    with pytest.raises(ValueError, match="exposure must have the same partitions"):
        model.predict(frame, offset=0, exposure=years[:100])


@pytest.mark.parametrize(
    ("model", "given", "message"),
    [
        (Booster(), {"exposure": [-1] + [1] * 29}, "exposure is negative in 1 row"),
        (Booster(), {"exposure": [1, 0] + [1] * 28}, "exposure is 0 in 1 row whose target isn't"),
        (Booster(), {"offset": [np.nan] * 30}, "offset is missing or infinite in 30 rows"),
        (Booster(), {"offset": np.ones((30, 2))}, "offset must have one number for each row"),
        (Booster(loss="poisson"), {"offset": [365] * 30}, "Give its logarithm"),
        (Booster(loss="poisson"), {"offset": np.arange(60, 90)}, "factor of 4e.12.*Give its logarithm"),
        (Booster(), {"exposure": "years"}, "takes numbers, not a name"),
        (Booster(loss="gamma"), {}, "Gamma loss needs a target that is always above 0.*tweedie"),
        (Booster(loss="tweedie", power=2.5), {}, "power must be a number from 1 to 2"),
        (Booster(loss="poisson", power=1.5), {}, "power is for loss='tweedie'"),
        (Booster(quantile=[0.1, 0.9]), {}, "list of quantiles is for loss='quantile'"),
        (Booster(loss="quantile", quantile=[0.9, 0.1]), {}, "ascending list"),
        (Booster(loss="quantile", quantile=[0.1, 0.9], monotonic_cst=[1]), {}, "one target or quantile"),
        (Booster(weight_type="frequency"), {"exposure": 2}, "can't go with weight_type='frequency'"),
        (Booster(loss="quantile"), {"exposure": 2}, "quantile loss takes no exposure"),
        (
            sw.StackingRegressor([("a", Booster(loss="quantile", quantile=[0.1, 0.9]))]),
            {},
            "one number a row",
        ),
        (sw.AdaBoostRegressor(), {"exposure": 2}, "AdaBoost takes no exposure"),
        (sw.GradientBoostingClassifier(), {"exposure": 2}, "exposure is for a count or an amount"),
    ],
)
def test_what_has_no_meaning_is_refused(model, given, message):
    with pytest.raises(ValueError, match=message):
        model.fit(np.arange(30)[:, None], np.arange(30) % 2, **given)


def test_a_prediction_needs_the_offset_that_the_fit_had():
    X, rate, *_ = policies(100)
    model = Booster(**PLAIN, warm_start=True).fit(X, rate, offset=X[:, 2])
    with pytest.raises(ValueError, match="each prediction needs one"):
        model.predict(X)
    with pytest.raises(ValueError, match="warm start needs an offset"):
        model.set_params(n_estimators=20).fit(X, rate)


def test_a_function_stops_where_the_built_in_loss_does(tmp_path):
    X, rate, weights, rng = policies(1000)
    y = 1e6 + rate + rng.normal(0, 0.3, len(X))
    mine = Booster(loss=lambda y, raw: (raw - y, np.ones_like(y)), effort=0).fit(X, y, weights)
    built_in = Booster(effort=0).fit(X, y, weights)
    assert mine.n_iter_ == pytest.approx(built_in.n_iter_, rel=0.2)
    errors = [np.average((raw - y) ** 2, weights=weights) / 2 for raw in mine.staged_predict(X)]
    np.testing.assert_allclose(mine.train_loss_, errors, rtol=1e-6)
    loaded = reloaded(mine, tmp_path)
    assert loaded.criterion == "lambda()"
    np.testing.assert_array_equal(loaded.predict(X), mine.predict(X))


def test_the_size_of_a_function_s_hessians_changes_nothing():
    X, rate, *_ = policies(300)
    plain, tiny = (
        Booster(loss=lambda y, raw, c=c: (c * (raw - y), np.full(len(y), c)), **PLAIN).fit(X, rate)
        for c in (1, 1e-9)
    )
    np.testing.assert_allclose(tiny.predict(X), plain.predict(X))


def test_a_function_may_declare_the_exp_link_and_take_weights():
    def poisson(y, raw, weight):
        return weight * (np.exp(raw) - y), weight * np.exp(raw)

    poisson.link = "exp"
    X, rate, years, _ = policies(500)
    model = Booster(loss=poisson, effort=0).fit(X, rate * years, exposure=years)
    assert model.score(X, rate * years, exposure=years) > 0.98
    with pytest.raises(ValueError, match="true values need one"):
        model.score(X, rate * years)


def test_named_targets_of_validation_rows_are_matched_by_name():
    X, rate, years, _ = policies(300)
    y = pd.DataFrame({"rate": rate, "years": 100 * years})
    straight, swapped = (Booster(**PLAIN).fit(X, y, X_val=X, y_val=own) for own in (y, y[["years", "rate"]]))
    np.testing.assert_array_equal(swapped.validation_loss_, straight.validation_loss_)


def test_a_function_never_sees_a_row_without_weight():
    X, rate, years, _ = policies(300)
    years[::3] = 0
    model = Booster(loss=lambda y, raw: (raw - np.log(y), np.ones_like(y)), effort=0)
    assert r2_score(np.log(rate), model.fit(X, rate * years, exposure=years).predict(X)) > 0.9


def test_under_its_own_exp_link_the_baseline_takes_the_offset_for_a_logarithm():
    X, *_ = policies(300)
    y = 7 * np.exp(X[:, 2])
    model = Booster(loss=NaiveTweedie(1), **PLAIN).fit(X, y, offset=X[:, 2])
    assert sw.evaluate(model, X, y, offset=X[:, 2])["baseline"]["rmse"] == pytest.approx(0, abs=1e-9)


def test_a_quantile_of_rare_claims_covers_the_zeros():
    for seed in range(4):
        X, rate, _, rng = policies(12_000, seed)
        y = rng.gamma(rng.poisson(0.15 * rate), 1000)
        model = Booster(loss="quantile", quantile=0.9, effort=0).fit(X[:4000], y[:4000])
        assert (y[4000:] <= model.predict(X[4000:])).mean() > 0.88


def test_several_quantiles_are_scored_by_the_nearest_to_the_median():
    X, rate, years, _ = policies(300)
    model = Booster(loss="quantile", quantile=[0.5, 0.9], **PLAIN).fit(X, rate * years)
    assert model.score(X, rate) == r2_score(rate, model.predict(X)[:, 0])


def test_a_function_of_logarithms_starts_at_the_logarithm_of_the_mean():
    def poisson(y, raw):
        return np.exp(raw) - y, np.exp(raw)

    X, rate, years, rng = policies(1000)
    y = rng.poisson(1e5 * rate * years)
    model = Booster(loss=poisson, **PLAIN).fit(X, y, offset=np.log(years))
    assert model.model_.structure.start == pytest.approx(np.log(y.sum() / years.sum()))


@pytest.mark.parametrize("classes", [2, 3])
def test_a_function_of_classes_gives_probabilities(classes):
    def log_loss(y, raw):
        shares = expit(raw) if classes == 2 else softmax(raw, axis=1)
        return shares - (y if classes == 2 else y[:, None] == np.arange(classes)), shares * (1 - shares)

    X = policies(600)[0]
    y = np.array([*"abc"])[np.digitize(X[:, 0] + X[:, 1], [0, 1][: classes - 1])]
    mine, built_in = (sw.GradientBoostingClassifier(loss=one, **PLAIN) for one in (log_loss, "log_loss"))
    np.testing.assert_allclose(
        mine.fit(X, y).predict_proba(X), built_in.fit(X, y).predict_proba(X), atol=0.05
    )


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda g, h: (g, h[:5]), r"hessians of shape \(5,\)"),
        (lambda g, h: (g + np.inf, h), "gradients that are NaN or infinite"),
        (lambda g, h: (g, -h), "hessians below 0"),
        (lambda g, h: g, "ndarray, not a pair"),
        (lambda g, h: ("a", h), "gradients that aren't numbers"),
    ],
)
def test_a_wrong_result_names_the_function_and_the_round(spoil, message):
    rounds = []

    def careless(y, raw):
        derivatives = raw - y, np.ones_like(y)
        rounds.extend([1] * int(np.ptp(raw) > 0))
        return spoil(*derivatives) if len(rounds) == 2 else derivatives

    with pytest.raises(ValueError, match=rf"In round 3 the loss 'careless\(\)' gave {message}"):
        Booster(loss=careless, **PLAIN).fit(*policies(200)[:2])


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "huber", "poisson", "gamma"])
def test_the_units_of_several_targets_change_nothing(loss, tmp_path):
    X, rate, _, rng = policies(1000)
    truth = np.c_[rate, np.exp(X[:, 2] / 2)]
    y, units = truth * rng.gamma(50, 1 / 50, truth.shape), [3e-7, 7e9]
    settings = PLAIN | {"loss": loss, "n_estimators": 60}
    plain, scaled = Booster(**settings).fit(X, y), reloaded(Booster(**settings).fit(X, y * units), tmp_path)
    assert min(r2_score(truth, plain.predict(X), multioutput="raw_values")) > 0.85
    # An error's sign can turn on its last bit, and a median's tree on that.
    gaps = np.abs(scaled.predict(X) / units - plain.predict(X))
    assert gaps.mean() < (0.03 if loss == "absolute_error" else 1e-6)


def test_several_quantiles_cover_what_they_say_and_never_cross(tmp_path):
    rng = np.random.default_rng(0)
    X, shares = rng.uniform(size=(24_000, 3)), [0.1, 0.48, 0.5, 0.9]
    y = 5 * X[:, 0] + rng.normal(size=len(X)) * (0.2 + 2 * X[:, 1])
    model = Booster(loss="quantile", quantile=np.array(shares), effort=0).fit(X[:4000], y[:4000])
    predicted = reloaded(model, tmp_path).predict(X[4000:])
    assert (np.diff(predicted) >= 0).all()
    np.testing.assert_allclose((y[4000:, None] <= predicted).mean(axis=0), shares, atol=0.03)
    best = 5 * X[4000:, 0] + 1.2816 * (0.2 + 2 * X[4000:, 1])
    ours, least = (mean_pinball_loss(y[4000:], one, alpha=0.9) for one in (predicted[:, 3], best))
    assert ours < 1.06 * least
