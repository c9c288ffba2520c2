"""The report judges counts, amounts and quantiles by the scores that suit them."""

import re
from functools import cache
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import splitwood as sw
from page_layout import screen_faults
from splitwood.evaluation.measure import Measure
from splitwood.evaluation.row_losses import loss_rises, mean_loss
from splitwood.evaluation.truth import TrueLabels
from splitwood.report import deviance_quality

QUICK = {"n_estimators": 30, "early_stopping": False, "max_depth": 2}


def policies(seed, rows=3000):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"age": rng.integers(18, 80, rows), "noise": rng.normal(size=rows).round(2)})
    table["years"] = rng.uniform(0.01, 1, rows)
    table["claims"] = rng.poisson(table.years * np.where(table.age <= 30, 2, 0.5))
    table["cost"] = rng.gamma(4, 10 * table.age)
    return table


@cache
def fitted(name):
    table = policies(0)
    counts, costs = table.drop(columns="cost"), table.drop(columns=["claims", "years"])
    if name == "tree":
        return sw.fit(counts, "claims", exposure="years", max_depth=1).model
    if name == "poisson":
        return sw.fit(counts, "claims", "boosting", exposure="years", loss="poisson", **QUICK).model
    options = {"loss": "gamma"} if name == "gamma" else {"loss": "quantile", "quantile": [0.1, 0.5, 0.9]}
    return sw.fit(costs, "cost", "boosting", **options, **QUICK).model


def words(markup):
    return unescape(re.sub("<[^>]+>", "", markup))


def findings_of(page):
    return words(re.search('id="findings">(.*?)</section>', page)[1])


def cells_of(page, title):
    """Return a figure's table as a dict, by the names of its rows."""
    table = re.search(f"<figcaption>{title}</figcaption>.*?<table>(.*?)</table>", page)[1]
    rows = [[*map(words, re.findall("<t[hd].*?</t[hd]>", row))] for row in table.split("<tr>")[1:]]
    return {name: cells for name, *cells in rows}


@pytest.mark.parametrize(
    ("name", "target", "power"), [("poisson", "claims", 1), ("tree", "claims", 1), ("gamma", "cost", 2)]
)
def test_counts_and_amounts_are_judged_by_deviance(name, target, power):
    model, new = fitted(name), policies(1)
    page = sw.export_html(model, new, new[target])
    weights = new.years if power == 1 else np.ones(len(new))
    deviance = metrics.mean_tweedie_deviance(
        new[target] / weights, model.predict(new), sample_weight=weights, power=power
    )
    title = "Poisson deviance" if power == 1 else "Gamma deviance"
    cells = cells_of(page, "Scores, this table")
    assert cells[""] == ["Model", "GLM", "Baseline"]
    assert float(cells["Deviance"][0]) == pytest.approx(deviance, rel=1e-3)
    assert float(cells["Actual / expected"][0]) == pytest.approx(
        new[target].sum() / (model.predict(new) @ weights), abs=1e-3
    )
    for tag in "held out", "this table":
        assert f"Ordered Lorenz curve, {tag}" in page
        assert f"Actual against expected, {tag}" in page
    assert not re.search("R²|Residuals|RMSE", page)
    found = findings_of(page)
    assert all(text in found for text in (title, "for a GLM", "Gini", "on age", "90% intervals cover"))


def test_segments_are_rates_over_exposure(tmp_path):
    model, new = fitted("tree"), policies(1).rename(columns={"years": "time"})
    with pytest.raises(ValueError, match="exposure"):
        sw.export_html(model, new, new.claims)
    page = sw.export_html(model, new, new.claims, exposure="time")
    assert "The rate is claims per unit of years" in page
    assert "of the training exposure" in findings_of(page)
    sw.export_segments(model, path := tmp_path / "segments.xlsx", new, new.claims, exposure=new.time)
    first, young = sw.read_table(path, sheet="Segments").to_pylist()[0], new[new.age <= 30]
    assert first["Exposure in this table"] == pytest.approx(young.time.sum())
    assert first["Rate in this table"] == pytest.approx(young.claims.sum() / young.time.sum())


def test_a_table_without_claims_has_no_curve():
    page = sw.export_html(fitted("tree"), new := policies(1), 0 * new.claims)
    assert "Scores, this table" in page
    assert "Lorenz curve, this table" not in page


def test_quantiles_are_judged_by_pinball_loss_and_coverage():
    model, new = fitted("quantiles"), policies(1)
    page, upper = sw.export_html(model, new, new.cost, tree=0), model.predict(new)[:, 2]
    coverage, loss = (
        cells_of(page, f"{title}, this table")["0.9"][0] for title in ("Coverage", "Pinball loss")
    )
    assert coverage == f"{(new.cost <= upper).mean():.1%}"
    assert float(loss) == pytest.approx(metrics.mean_pinball_loss(new.cost, upper, alpha=0.9), rel=1e-3)
    assert "mean pinball loss" in findings_of(page)
    assert "Coverage by prediction, this table" in page
    assert not re.search("R²|Residuals|RMSE", page)


@pytest.mark.parametrize("loss", ["poisson", "squared_error", "log_loss"])
def test_an_offset_is_no_credit_to_the_model(loss):
    """The offset says all that there is to know, so no column is of use."""
    rng = np.random.default_rng(0)
    X, offset = pd.DataFrame({"noise": rng.normal(size=4000)}), rng.normal(size=4000)
    y = {"poisson": rng.poisson(np.exp(offset)), "squared_error": offset + rng.normal(size=4000)}.get(
        loss, offset > rng.logistic(size=4000)
    )
    kind = sw.GradientBoostingClassifier if loss == "log_loss" else sw.GradientBoostingRegressor
    model = kind(loss=loss, **QUICK).fit(X[:2000], y[:2000], offset=offset[:2000])
    found = findings_of(sw.export_html(model, X[2000:], y[2000:], offset=offset[2000:]))
    assert "better than the baseline" in found
    assert "the offset" in found
    assert "What it depends on" in sw.export_html(model, X.assign(offset=offset))
    with pytest.raises(ValueError, match="needs one"):
        sw.export_html(model, X)


@pytest.mark.parametrize("role", ["exposure", "offset"])
def test_a_refit_ranks_the_columns_with_the_exposure_or_offset(role):
    table = policies(0)
    X, given = table[["noise", "age"]], {role: table.years if role == "exposure" else np.log(table.years)}
    model = sw.GradientBoostingRegressor(loss="poisson", **QUICK).fit(X, table.claims, **given)
    page = sw.export_html(model, X, table.claims, **given)
    assert "by refitting" in page
    assert "It relies only on age." in findings_of(page)


@pytest.mark.parametrize(
    "measure", [Measure(), Measure(1.0), Measure(1.5), Measure(2.0), Measure(None, (0.1, 0.9))]
)
def test_importances_use_the_loss_that_the_scores_do(measure):
    rng = np.random.default_rng(0)
    truth = TrueLabels(rng.gamma(2, size=50), [], None, measure=measure)
    before, after = rng.uniform(1, 3, (2, 50, len(measure.quantiles) or 1))
    rises = loss_rises(before, after - before, truth.values, truth)
    assert rises.mean() == pytest.approx(mean_loss(after, truth) - mean_loss(before, truth))


def test_one_large_policy_has_no_decile_to_itself(monkeypatch):
    charts = {}
    monkeypatch.setattr(deviance_quality, "chart", lambda title, *rest: charts.update({title: rest[2]}) or "")
    table = policies(0, 300).drop(columns="cost")
    table.loc[0, ["age", "years", "claims"]] = 10, 40, 400
    model = sw.fit(
        table, "claims", "boosting", exposure="years", loss="poisson", min_samples_leaf=1, **QUICK
    ).model
    assert model.predict(table).argmax() == 0
    sw.export_html(model, table, table.claims)
    assert not any("held out" in title for title in charts)
    _, actual = charts["Actual against expected, training rows"]
    assert actual.y.max() < 9.99  # the policy's own rate is 10


def test_the_command_takes_other_columns(cli):
    sw.save(fitted("poisson"), "model")
    policies(1).rename(columns={"years": "time"}).to_csv("new.csv", index=False)
    assert "--exposure" in cli("report", "model", "new.csv", "-o", "page.html", ok=False).err
    assert "name a table" in cli("report", "model", "--exposure", "time", "-o", "page.html", ok=False).err
    cli("report", "model", "new.csv", "--exposure", "time", "-o", "page.html")
    new = policies(1)
    expected = cells_of(sw.export_html(fitted("poisson"), new, new.claims), "Scores, this table")
    assert cells_of(Path("page.html").read_text("utf-8"), "Scores, this table") == expected


@pytest.mark.parametrize(("name", "target"), [("poisson", "claims"), ("quantiles", "cost")])
@pytest.mark.parametrize("width", [390, 1280])
def test_the_page_fits_the_screen(visit, name, target, width):
    page = visit(fitted(name), new := policies(1), new[target], width=width)
    while (buttons := page.locator("button.more:visible")).count():
        buttons.first.click()
    assert screen_faults(page) == []
