"""The baseline GLM, against scikit-learn's and on awkward tables."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import QuantileRegressor, TweedieRegressor
from sklearn.metrics import mean_pinball_loss, mean_tweedie_deviance

import splitwood as sw
from splitwood.evaluation import glm as glm_module
from splitwood.evaluation.glm import fit_glm
from splitwood.evaluation.measure import Measure
from splitwood.evaluation.truth import TrueLabels
from splitwood.model.linear import LinearModel

POISSON = Measure(1.0)


def policies(rows=4000, seed=0):
    """Return a table, its true rates and its exposure."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"age": random.uniform(20, 80, rows), "area": random.choice(["a", "b", "c"], rows)})
    rates = np.exp(1 - X.age / 50 + X.area.map({"a": 0, "b": 0.5, "c": -0.4})).to_numpy()
    return X, rates, random.uniform(0.2, 1, rows)


def truth_of(y, measure=POISSON, weights=None, **rest):
    return TrueLabels(np.asarray(y, dtype=float), [], weights, measure=measure, **rest)


def counts(means):
    return np.random.default_rng(1).poisson(means)


@pytest.mark.parametrize("power", [1.0, 1.5, 2.0])
def test_it_agrees_with_scikit_learn(power):
    X, rates, weights = policies()
    y = np.random.default_rng(1).gamma(3, 100 * rates) * (1 if power == 2 else counts(np.ones(len(X))))
    coded = pd.get_dummies(X.assign(age=X.age / 50), drop_first=True, dtype=float)
    theirs = TweedieRegressor(power=power, alpha=0, solver="newton-cholesky").fit(coded, y, weights)
    ours = fit_glm(X, truth_of(y, Measure(power), weights)).predict_values(X)[:, 0]
    np.testing.assert_allclose(ours, theirs.predict(coded), rtol=0.01)


def test_quantiles_agree_with_scikit_learn_and_never_cross():
    X, rates, weights = policies(1000)
    y = np.random.default_rng(1).gamma(3, rates)
    coded = pd.get_dummies(X, drop_first=True, dtype=float)
    ours = fit_glm(X, truth_of(y, Measure(quantiles=(0.1, 0.9)), weights)).predict_values(X)
    assert (ours[:, 0] <= ours[:, 1]).all()
    for own, quantile in zip(ours.T, (0.1, 0.9), strict=True):
        theirs = QuantileRegressor(quantile=quantile, alpha=0).fit(coded, y, weights).predict(coded)
        losses = [mean_pinball_loss(y, one, alpha=quantile, sample_weight=weights) for one in (own, theirs)]
        assert losses[0] == pytest.approx(losses[1], rel=0.002)


def test_a_median_that_most_rows_share_is_found_exactly():
    X, rates, _ = policies()
    found = fit_glm(X, truth_of(counts(rates / 20), Measure(quantiles=(0.5,))))
    assert not found.predict_values(X).any()


def test_an_exposure_is_a_log_offset_and_the_totals_balance():
    X, rates, years = policies()
    claims, offset = counts(rates * years), np.log(years)[:, None]
    by_exposure = fit_glm(X, truth_of(claims / years, Measure(), years, exposure=years))
    by_offset = fit_glm(X, truth_of(claims, offset=offset)).predict_values(X, offset)[:, 0]
    np.testing.assert_allclose(by_exposure.predict_values(X)[:, 0] * years, by_offset, rtol=1e-4)
    assert by_offset.sum() == pytest.approx(claims.sum())


@pytest.mark.parametrize("measure", [Measure(1.5), Measure(quantiles=(0.8,))])
def test_units_do_not_matter(measure):
    X, rates, weights = policies(500)
    y = np.random.default_rng(1).gamma(3, rates)
    plain = fit_glm(X, truth_of(y, measure, weights)).predict_values(X)
    other = X.assign(age=X.age * 1e200)
    scaled = fit_glm(other, truth_of(y * 1e9, measure, weights * 1e-12)).predict_values(other)
    np.testing.assert_allclose(scaled, plain * 1e9, rtol=1e-5)


def test_missing_values_and_dates_have_effects_and_nothing_is_extrapolated():
    X, rates, _ = policies()
    days, is_missing = np.arange(len(X)) % 1000, np.arange(len(X)) % 7 == 0
    X = X.assign(start=pd.Timestamp("2020") + pd.to_timedelta(days, "D"), empty=np.nan, same=1, one="x")
    X["bonus"] = np.where(is_missing, np.nan, 1)
    rates = rates * np.exp(days / 1000 + is_missing)
    found = fit_glm(X, truth_of(counts(rates)))
    assert found.names == ["age", "area", "start", "bonus"]
    np.testing.assert_allclose(fitted := found.predict_values(X)[:, 0], rates, rtol=0.12)
    wild = X.head(4).assign(age=[-1e300, np.inf, np.nan, 50], area=["b", None, "new", "c"])
    predicted = found.predict_values(wild.assign(start=pd.Timestamp("2200")))
    assert fitted.min() * 0.999 <= predicted.min()
    assert predicted.max() <= fitted.max() * 1.001


def test_a_category_without_claims_keeps_a_sensible_rate():
    X = pd.DataFrame({"area": ["small"] * 20 + ["large"] * 980})
    y = np.r_[np.zeros(20), counts(np.full(980, 0.1))]
    assert 0.03 < fit_glm(X, truth_of(y)).predict_values(X)[0, 0] < 0.1


def test_rare_names_are_not_kept_however_often_a_row_is_copied():
    X, rates, _ = policies(600)
    X.loc[:2, "area"] = "Ada Lovelace"
    rows = np.arange(600).repeat(5)
    found = fit_glm(X.iloc[rows], truth_of(counts(rates)[rows]))
    assert found.to_header()["terms"][1]["levels"] == ["a", "b", "c"]
    assert fit_glm(X, truth_of(counts(rates)), fewest_rows=500).names == ["age"]


def test_a_long_table_is_sampled_without_bias_and_always_alike(monkeypatch):
    monkeypatch.setattr(glm_module, "MOST_ROWS", 4000)
    X, rates, _ = policies(40_000)
    y = counts(rates / 30)
    first, second = (fit_glm(X, truth_of(y)) for _ in range(2))
    assert first.to_header() == second.to_header()
    assert first.predict_values(X).sum() == pytest.approx(y.sum(), rel=0.03)


def test_a_wide_sparse_table_keeps_the_columns_that_matter():
    X = sparse.random(1500, 600, density=0.1, format="csr", random_state=0)
    rates = np.exp(2 * X[:, [599]].toarray()[:, 0])
    found = fit_glm(X, truth_of(y := counts(rates)))
    assert 599 in found.features
    assert len(found.features) <= 200
    assert mean_tweedie_deviance(y, found.predict_values(X), power=1) < 1.2


def test_rows_that_no_glm_suits():
    X, rates, years = policies(50)
    assert fit_glm(X, truth_of(rates, Measure())) is None
    assert fit_glm(X, truth_of(0 * rates)) is None
    assert fit_glm(X, truth_of(rates - 1, Measure(), years, exposure=years)) is None
    assert fit_glm(X, truth_of(rates, offset=np.linspace(-1e5, 1e5, 50)[:, None])) is None
    assert fit_glm(X.head(1), truth_of([3])).predict_values(X) == pytest.approx(3)


@pytest.fixture(scope="module")
def stump():
    """Return a tree that tests only the area, with its GLM, and its rows."""
    X, rates, _ = policies()
    tree = sw.DecisionTreeRegressor(criterion="poisson", max_depth=1).fit(X, y := counts(rates))
    return replace(tree.model_, glm=fit_glm(X, truth_of(y))), X, y


def test_it_is_saved_and_scored_unless_a_column_is_absent(stump, tmp_path):
    model, X, y = stump
    sw.save(model, tmp_path / "model")
    loaded = sw.load(tmp_path / "model")
    deviance = sw.evaluate(loaded, X, y)["deviance"]
    assert deviance["glm"] == sw.evaluate(model, X, y)["deviance"]["glm"]
    assert deviance["glm"]["mean"] < deviance["mean"]
    tested = X.iloc[:, loaded.used_features]
    assert sw.evaluate(loaded, tested, y)["deviance"] == deviance | {"glm": None}


@pytest.mark.parametrize(
    "damage",
    [
        lambda header: header.pop("limits"),
        lambda header: header.update(link="probit"),
        lambda header: header.update(intercepts=["1"]),
        lambda header: header.update(limits=[[1], [0]]),
        lambda header: header.update(terms=[None]),
        lambda header: header["terms"].append(header["terms"][0]),
        lambda header: header["terms"][0].update(feature=9),
        lambda header: header["terms"][0].update(span=[0, float("nan")]),
        lambda header: header["terms"][1]["effects"].pop(),
        lambda header: header["terms"][1].update(levels=["a", "a", "b"]),
    ],
)
def test_a_damaged_header_is_refused(stump, damage):
    header = json.loads(json.dumps(stump[0].glm.to_header()))
    damage(header)
    with pytest.raises(ValueError, match="baseline GLM"):
        LinearModel.from_header(header, stump[0].schema)
