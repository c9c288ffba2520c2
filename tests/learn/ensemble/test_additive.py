"""The additive model, on simulated tables whose terms are known."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import splitwood as sw
from samples import awkward, mixed, orders
from splitwood.learn.boosting.losses import Loss


def world(rows, seed=0, noise=1.0):
    """A wave, a jump and three regions, beside five columns of noise."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-2, 2, (rows, 7)), columns=["wave", "jump", *"abcde"])
    X["region"] = rng.choice(["north", "south", "east"], rows)
    mean = np.sin(2 * X.wave) + 1.5 * (X.jump > 0.5) + X.region.map({"north": 1, "south": 0, "east": -1})
    return X, mean.to_numpy() + noise * rng.normal(size=rows), mean.to_numpy()


def names(model):
    return [term.name for term in sw.terms(model)]


def curve(model, name, values):
    found = sw.term_values(model, world(len(values))[0].assign(**{name: values}))
    return found.values[:, found.term_names.index(name)]


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def test_curves_are_smooth_where_the_truth_is_and_jump_where_it_does():
    model = sw.AdditiveRegressor().fit(*world(8000)[:2])
    grid = np.linspace(-1.9, 1.9, 400)
    wave, jump = curve(model, "wave", grid), curve(model, "jump", grid)
    assert rms(wave - np.sin(2 * grid)) < 0.08
    assert np.abs(np.diff(wave)).max() < 0.3
    assert np.diff(curve(model, "jump", [0.45, 0.55]))[0] == pytest.approx(1.5, abs=0.2)
    assert np.ptp(jump[grid < 0.4]) < 0.2


def test_noise_gets_few_curves_and_no_pairs():
    found = [names(sw.AdditiveRegressor().fit(*world(1500, seed)[:2])) for seed in range(12)]
    assert all({"wave", "jump", "region"} <= {*own} for own in found)
    assert np.mean([len(own) - 3 for own in found]) < 0.8
    assert sum("&" in name for own in found for name in own) <= 1


def test_a_thousand_columns_of_noise_are_dropped():
    X, y, mean = world(1500)
    noise = pd.DataFrame(np.random.default_rng(1).integers(0, 20, (len(X), 1000))).add_prefix("noise")
    model = sw.AdditiveRegressor().fit(X := X.join(noise), y)
    assert len(names(model)) < 12
    assert rms(model.predict(X) - mean) < 0.3


def test_many_weak_columns_are_kept_for_what_they_add_together():
    rng = np.random.default_rng(0)
    factor = rng.normal(size=6000)
    X, y = factor[:, None] + 6 * rng.normal(size=(6000, 150)), factor + rng.normal(size=6000)
    assert sw.AdditiveRegressor().fit(X[:1500], y[:1500]).score(X[1500:], y[1500:]) > 0.3


def test_a_pair_is_found_though_its_columns_do_nothing_alone():
    X, y, _ = world(3000)
    y = y + np.sign(X.a * X.b)
    assert names(sw.AdditiveRegressor().fit(X, y))[-1] == "a & b"
    assert "a & b" not in names(sw.AdditiveRegressor(interactions=0).fit(X, y))


@pytest.mark.parametrize(("interactions", "pairs"), [("auto", 10), (3, 3), (14, 14)])
def test_the_number_of_pairs_is_limited(interactions, pairs):
    X = np.random.default_rng(0).uniform(-1, 1, (4000, 6))
    model = sw.AdditiveRegressor(interactions=interactions).fit(X, X.sum(axis=1) ** 2)
    assert sum(len(term.columns) == 2 for term in sw.terms(model)) == pairs


def test_a_column_of_many_useless_categories_gets_no_pair():
    X, y, mean = world(4000)
    X["shop"] = np.random.default_rng(1).integers(0, 500, len(X)).astype(str)
    model = sw.AdditiveRegressor().fit(X, y)
    assert not any("shop" in name and "&" in name for name in names(model))
    assert rms(model.predict(X) - mean) < 0.15


@pytest.mark.parametrize("rows", [24, 40, 400])
@pytest.mark.parametrize("classes", [2, 4])
def test_classes_that_separate_keep_their_column(rows, classes):
    X, y = {"age": np.arange(rows), "shoe": np.arange(rows) * 7 % 5}, np.arange(rows) * classes // rows
    assert sw.AdditiveClassifier().fit(X, y).score(X, y) > 0.9


def test_the_band_covers_the_true_curve():
    grid, covered = np.linspace(-1.8, 1.8, 37), []
    for seed in range(25):
        X, y, _ = world(2000, seed)
        steps = sw.terms(sw.AdditiveRegressor().fit(X, y))["wave"].table.to_pandas()
        at = steps.iloc[steps.up_to.searchsorted(grid)]
        truth = np.sin(2 * grid) - np.sin(2 * X.wave).mean()
        covered.append((at.lower <= truth) & (truth <= at.upper))
    assert 0.85 < np.mean(covered) < 0.99


@pytest.mark.parametrize("estimator", [sw.AdditiveRegressor, sw.AdditiveClassifier])
@pytest.mark.parametrize("direction", [1, -1])
def test_monotonic_curves(estimator, direction):
    X, y, _ = world(3000)
    y = y + direction * X.wave + X.wave * X.a
    X.loc[::20, "wave"] = np.nan
    model = estimator(monotonic_cst={"wave": direction}).fit(
        X, y > 0 if estimator is sw.AdditiveClassifier else y
    )
    assert [name for name in names(model) if "wave" in name] == ["wave"]
    values = curve(model, "wave", np.linspace(-3, 3, 300)).reshape(300, -1)[:, -1]
    assert (direction * np.diff(values) >= 0).all()
    assert np.ptp(values) > 1


def test_monotonic_curves_need_one_score():
    with pytest.raises(ValueError, match="two classes"):
        sw.AdditiveClassifier(monotonic_cst=[1, 0, 0, 0]).fit(*mixed())


def test_missing_values_have_their_own_step():
    X, y, _ = world(3000)
    X.loc[::5, ["wave", "region"]] = None
    y[::5] += 6
    for name in "wave", "region":
        model = sw.AdditiveRegressor().fit(X[[name]], y)
        (step,) = (one for one in sw.terms(model)[name].table if "missing" in one["condition"])
        assert (step["condition"], step["rows"]) == (f"{name} is missing", 600)
        assert step["value"] == pytest.approx(4.8, abs=0.3)


@pytest.mark.parametrize("loss", ["poisson", "tweedie", "gamma"])
def test_rates_over_an_exposure(loss):
    X, _, mean = world(8000)
    rng = np.random.default_rng(1)
    exposure, rate = rng.uniform(0.2, 3, len(X)), np.exp(mean / 2)
    y = rng.gamma(2 * exposure, rate / 2) if loss == "gamma" else rng.poisson(exposure * rate)
    model = sw.AdditiveRegressor(loss=loss).fit(X, y, exposure=exposure)
    assert rms(np.log(model.predict(X) / rate)) < 0.07
    assert model.predict(X, exposure=exposure).sum() == pytest.approx(y.sum(), rel=2e-3)


@pytest.mark.parametrize("loss", ["absolute_error", "huber", "quantile"])
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_robust_losses_ignore_outliers(loss, unit):
    X, y, mean = world(4000)
    y[::100] += 1e4
    assert rms(sw.AdditiveRegressor(loss=loss).fit(X, unit * y).predict(X) / unit - mean) < 0.2


@pytest.mark.parametrize("quantile", [0.9, [0.1, 0.5, 0.9]])
def test_quantiles_cover_new_rows(quantile):
    model = sw.AdditiveRegressor(loss="quantile", quantile=quantile).fit(*world(4000)[:2])
    X, y, mean = world(20_000, 1)
    predicted = model.predict(X).reshape(len(X), -1)
    np.testing.assert_allclose((y[:, None] <= predicted).mean(axis=0), quantile, atol=0.02)
    assert rms(predicted[:, -1] - mean - 1.2816) < 0.25


def test_losses_of_your_own():
    class Median(Loss):
        name = "median"

        def gradients(self, y, raw):
            return np.sign(raw - y), np.ones_like(raw)

        def leaf_values(self, *arguments):
            raise AssertionError("there are no leaves to refit")

    X, y, mean = world(3000)
    for loss in lambda y, raw: (raw - y, np.ones_like(raw)), Median():
        model = sw.AdditiveRegressor(loss=loss).fit(X, y)
        assert rms(model.predict(X) - mean) < 0.2
    classifier = sw.AdditiveClassifier(loss="exponential").fit(X, y > 0)
    assert classifier.score(X, mean > 0) > 0.93


@pytest.mark.parametrize("estimator", [sw.AdditiveRegressor, sw.AdditiveClassifier])
def test_an_offset_leaves_the_terms_only_the_rest(estimator):
    X, _, mean = world(6000)
    noise = np.random.default_rng(1).logistic(size=len(X))
    y, offset = mean + noise, np.sin(2 * X.wave.to_numpy())
    model = estimator().fit(X, y > 0 if estimator is sw.AdditiveClassifier else y, offset=offset)
    assert sum(term.importance for term in sw.terms(model) if "wave" in term.columns) < 0.01
    found = sw.term_values(model, X, offset=offset)
    raw = getattr(model, "decision_function", model.predict)(X, offset=offset)
    np.testing.assert_allclose((found.base_values + found.values.sum(axis=1)).reshape(len(X), -1)[:, -1], raw)


def test_several_classes_get_their_probabilities():
    X, _, mean = world(9000)
    scores = np.c_[mean, -mean, X.a, 0 * mean - 2]
    y = (scores + np.random.default_rng(1).gumbel(size=scores.shape)).argmax(axis=1)
    truth = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
    assert rms(sw.AdditiveClassifier().fit(X, y).predict_proba(X) - truth) < 0.03


def test_threads_and_sparseness_change_nothing():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30_000, 12)).round(1) * (rng.random((30_000, 12)) < 0.08)
    y = X[:, 0] + X[:, 1] * (X[:, 2] == 0) + rng.normal(size=len(X)) > 0
    one, several = (sw.AdditiveClassifier(n_jobs=threads).fit(X, y).predict_proba(X) for threads in (1, 4))
    np.testing.assert_array_equal(one, several)
    np.testing.assert_allclose(
        sw.AdditiveClassifier().fit(sparse.csr_array(X), y).predict_proba(X), one, atol=0.02
    )


def test_two_groups_and_rows_without_weight():
    X, y, mean = world(2000)
    weights = np.arange(len(X)) % 4 > 0
    model = sw.AdditiveRegressor().fit(X, np.where(weights, y, 1e9), weights, groups=np.arange(len(X)) % 2)
    assert rms(model.predict(X) - mean) < 0.2
    assert sum(step["rows"] for step in sw.terms(model)[0].table) == weights.sum()


@pytest.mark.parametrize(
    "y", [[3.0] * 60, np.random.default_rng(3).normal(size=60)], ids=["constant", "noise"]
)
def test_a_model_of_no_terms(y, tmp_path):
    X = {"a": np.arange(60) % 2, "empty": [np.nan] * 60}
    sw.save(sw.AdditiveRegressor().fit(X, y), tmp_path / "model")
    model = sw.load(tmp_path / "model")
    assert (names(model), sw.term_values(model, X).values.shape) == ([], (60, 0))
    assert model.predict(X) == pytest.approx(np.mean(y), abs=0.02)
    assert "0 terms" in sw.export_html(model, X, y)
    with pytest.raises(ValueError, match="no term to draw"):
        sw.export_svg(model)


def test_extreme_numbers():
    X, y, mean = world(2000)
    X = X.assign(wave=X.wave * 8e307, jump=X.jump.where(X.jump < 1.8, np.inf) * 1e-300)
    model = sw.AdditiveRegressor().fit(X, y + 1e9)
    assert rms(model.predict(X) - 1e9 - mean) < 0.2
    assert "nan" not in sw.export_svg(model)


@pytest.mark.parametrize("table", [awkward(), (orders(900).drop(columns="late"), orders(900).late)])
def test_the_file_keeps_everything(table, tmp_path):
    model = sw.AdditiveClassifier().fit(*table)
    sw.save(model, path := tmp_path / "model")
    loaded = sw.load(path)
    np.testing.assert_array_equal(loaded.predict_proba(table[0]), model.predict_proba(table[0]))
    assert [term.table for term in sw.terms(loaded)] == [term.table for term in sw.terms(model)]
    assert sw.export_svg(loaded) == sw.export_svg(model)
    assert sw.scorecard(loaded).table == sw.scorecard(model).table
    assert path.stat().st_size < 15_000


@pytest.mark.parametrize("size", [1, 300])
def test_one_strong_column_hides_no_other(size):
    X, y, mean = world(2000, noise=0.1)
    flag = size * 1.003 * (X.a > 0)
    X = X.assign(a=X.a > 0)
    assert rms(sw.AdditiveRegressor().fit(X, y + flag).predict(X) - mean - flag) < 0.1


def test_a_large_term_keeps_the_digits_that_the_noise_allows():
    flag = np.arange(1000) % 2
    y = 300.9 * flag + 0.01 * np.random.default_rng(0).normal(size=1000)
    model = sw.AdditiveRegressor().fit({"flag": flag}, y)
    np.testing.assert_allclose(model.predict({"flag": [0, 1]}), [0, 300.9], atol=0.02)


def test_few_leaves_still_leave_a_pair():
    X, y, _ = world(3000, noise=0.2)
    assert "a & b" in names(sw.AdditiveRegressor(max_leaf_nodes=4).fit(X, y + X.a * X.b))


@pytest.mark.parametrize("seed", range(3))
def test_the_groups_own_column_gets_no_pair(seed):
    rng = np.random.default_rng(seed)
    groups, x = rng.integers(0, 200, 3000), rng.normal(size=3000)
    y = x + 2 * rng.normal(size=200)[groups] + rng.logistic(size=3000) > 1
    assert names(sw.AdditiveClassifier().fit({"customer": groups.astype(str), "x": x}, y, groups=groups)) == [
        "x"
    ]


@pytest.mark.parametrize("loss", ["absolute_error", "huber"])
@pytest.mark.parametrize("seed", range(5))
def test_a_target_that_is_mostly_zero(loss, seed):
    rng = np.random.default_rng(seed)
    x = rng.random(4000)
    y = np.where(rng.random(4000) < 0.05 + 0.7 * x, rng.gamma(2, 1000, 4000), 0)
    low, high = sw.AdditiveRegressor(loss=loss).fit({"x": x}, y).predict({"x": [0.05, 0.95]})
    assert low < 250
    assert high > 600


def test_a_constraint_the_wrong_way_round_gets_a_notice():
    X, y, _ = world(1000)
    labels = np.where(y > 1, "bad", "good")
    with pytest.warns(UserWarning, match="'jump' added nothing.*'good'"):
        sw.AdditiveClassifier(monotonic_cst={"jump": 1}).fit(X, labels)
    assert "jump" in names(sw.AdditiveClassifier(monotonic_cst={"jump": 1}, positive="bad").fit(X, labels))
