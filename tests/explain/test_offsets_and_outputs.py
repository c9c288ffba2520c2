"""Explanations of rates, offsets, several targets and lists of quantiles."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import splitwood as sw
from splitwood.explain.adverse import find_reasons_against
from splitwood.explain.reasons import find_reasons

QUICK = {"n_estimators": 20, "early_stopping": False}


@pytest.fixture
def policies():
    """Claims at a rate of 0.5 a year, or 2 for the young."""
    rng, rows = np.random.default_rng(0), 1500
    X = pd.DataFrame({"age": rng.integers(18, 80, rows), "noise": rng.normal(size=rows)})
    years = rng.uniform(0.1, 2, rows)
    return X, pd.Series(rng.poisson(years * np.where(X.age <= 30, 2, 0.5)), name="claims"), years


def totals(found):
    return found.values.sum(axis=1) + found.base_values


@pytest.mark.parametrize("loss", ["poisson", "squared_error"])
def test_an_offset_is_a_term_of_its_own(policies, loss):
    X, y, years = policies
    model = sw.GradientBoostingRegressor(loss=loss, **QUICK).fit(X, y, offset=(offset := np.log(years)))
    found = sw.shap_values(model, X, offset=offset)
    assert found.feature_names == ["age", "noise", "offset"]
    assert np.array_equal(found.values[:, -1], offset)
    predicted = model.predict(X, offset=offset)
    assert np.allclose(totals(found), np.log(predicted) if loss == "poisson" else predicted)
    assert np.array_equal(sw.shap_values(model, X.assign(offset=offset)).values, found.values)

    reasons = find_reasons(model.model_, X, 3, offset + 100)
    assert np.allclose(reasons.totals, totals(found) + 100)
    assert not any("offset" in text for text in reasons.texts.ravel() if text)
    with pytest.raises(ValueError, match="needs one"):
        sw.shap_values(model, X)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_classifier_s_offset_adds_to_its_scores(policies, classes):
    X, y, years = policies
    y, offset = y.clip(upper=classes - 1), np.log(years)[:, None] * (np.arange(3) if classes > 2 else 1)
    model = sw.GradientBoostingClassifier(**QUICK).fit(X, y, offset=offset)
    scores = totals(sw.shap_values(model, X, offset=offset))
    shares = softmax(scores, axis=1) if classes > 2 else 1 / (1 + np.exp(-scores))
    assert np.allclose(shares, model.predict_proba(X, offset=offset))
    assert "its offset plus one constant" in sw.export_html(model, X, y, offset=offset)
    against = find_reasons_against(model.model_, X, 1, 0, offset)
    assert all(text.startswith("age") for text in against.texts[X.age <= 25, 0])


def test_quantiles_that_were_sorted_still_add_up(policies):
    X, y, years = policies
    model = sw.GradientBoostingRegressor(loss="quantile", quantile=[0.4, 0.5, 0.6], **QUICK)
    model = model.fit(X, y + years).model_
    model = replace(model, structure=replace(model.structure, start=model.structure.start.mean().repeat(3)))
    raw = model.predictor.find_scores(model.encode(X, None))[:, 0]
    assert (np.diff(raw) < 0).any()

    found = sw.shap_values(model, X)
    assert found.output_names == ["quantile 0.4", "quantile 0.5", "quantile 0.6"]
    assert np.allclose(totals(found), model.predict(X))
    assert np.allclose(find_reasons(model, X, 1, output=2).totals, model.predict(X)[:, 2])
    with pytest.warns(match="Each effect is on the prediction"):
        table = sw.predict(model, X, reasons=1).to_pandas()
    assert np.allclose(table["effect_1_0.6"].abs(), np.abs(found.values[:, :, 2]).max(axis=1))


@pytest.mark.parametrize("kind", ["targets", "quantiles", "tree"])
def test_explain_has_a_column_for_each_number(cli, policies, kind):
    X, y, _ = policies
    both = pd.DataFrame({"claims": y, "size": 1000 * X.noise})
    model = {
        "targets": lambda: sw.GradientBoostingRegressor(**QUICK).fit(X, both),
        "quantiles": lambda: sw.GradientBoostingRegressor(loss="quantile", quantile=[0.1, 0.9], **QUICK).fit(
            X, y
        ),
        "tree": lambda: sw.DecisionTreeRegressor(max_depth=2).fit(X, both),
    }[kind]()
    assert np.allclose(totals(sw.shap_values(model, X)), model.predict(X))
    sw.save(model, "model")
    X.to_csv("rows.csv", index=False)
    found = json.loads(cli("explain", "model", "rows.csv", "--row", 3, "--json").out)
    assert found["prediction"] == pytest.approx(model.predict(X)[3])
    assert np.sum([found["base_value"], *found["contributions"].values()], axis=0) == pytest.approx(
        found["prediction"]
    )
    text = cli("explain", "model", "rows.csv", "--row", 3).out
    assert text.split("(SHAP values)\n")[1].split("\n")[0].split() == " ".join(found["outputs"]).split()
    assert "Node" in cli("show", "model", "--tree", 0, "--rules").out


def test_explain_reads_the_offset_from_its_column(cli, policies):
    X, y, years = policies
    table = X.assign(claims=y, log_years=np.log(years))
    table.to_csv("rows.csv", index=False)
    table.rename(columns={"log_years": "other"}).to_csv("renamed.csv", index=False)
    model = sw.fit("rows.csv", "claims", "boosting", offset="log_years", loss="poisson", **QUICK).model
    sw.save(model, "model")

    found = json.loads(cli("explain", "model", "renamed.csv", "--row", 5, "--offset", "other", "--json").out)
    assert found["contributions"]["log_years (offset)"] == pytest.approx(table.log_years[5])
    assert found["prediction"] == pytest.approx(model.predict(table)[5])
    assert np.exp(found["base_value"] + sum(found["contributions"].values())) == pytest.approx(
        found["prediction"]
    )
    assert f"x {years[5]:.3f}" in cli("explain", "model", "rows.csv", "--row", 5).out
    assert "--offset" in cli("explain", "model", "renamed.csv", "--row", 5, ok=False).err
    assert "starting from the offset in log_years" in cli("show", "model").out


def test_a_tree_shows_rates_and_exposure(cli, policies):
    X, y, years = policies
    X.assign(claims=y, years=years).to_csv("rows.csv", index=False)
    model = sw.fit("rows.csv", "claims", exposure="years", max_depth=1, prune=None).model
    young = (X.age <= 30).to_numpy()
    exposure, rate = years[young].sum(), y[young].sum() / years[young].sum()

    header, _, first, *_ = (text := sw.export_text(model)).splitlines()
    assert header.split() == ["rows", "exposure", "rate"]
    assert [*map(float, first.split()[-4:-1])] == pytest.approx([young.sum(), exposure, rate], rel=2e-3)
    assert "A rate is claims per unit of years." in text
    assert f"per unit of years (exposure {exposure:.1f})" in sw.export_rules(model)
    picture = sw.export_dot(model)
    assert f"exposure {exposure:.0f}" in picture
    assert not any(word in picture for word in ("mean", "by weight", "±"))

    branch = sw.split_table(model, X.assign(years=years), y)[0].branches[0]
    assert (branch.weight, branch.mean) == pytest.approx((exposure, rate))
    assert sw.split_table(model, X, y, exposure=years)[0].branches[0] == branch
    sw.save(model, "model")
    printed = json.loads(cli("splits", "model", "rows.csv", "--json").out)[0]["branches"][0]
    assert (printed["weight"], printed["mean"]) == pytest.approx((exposure, rate))
    assert "per unit of years" in cli("explain", "model", "rows.csv", "--row", 0).out.splitlines()[0]
