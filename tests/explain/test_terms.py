"""An additive model's terms, as tables, reasons, pictures, SQL and a report."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import splitwood as sw
from samples import PENGUINS, ROOT, awkward, mixed, orders
from splitwood.model.additive import CurveSum, Points
from targets import RUNNERS, check


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.integers(18, 80, 3000) * 1.0, "income": rng.lognormal(10, 2, 3000).round()})
    X["plan"] = rng.choice(["basic", "plus", "pro"], len(X))
    score = (X.age - 50) / 20 * np.where(X.plan == "pro", -1, 2) + np.log(X.income) - 10 + (X.plan == "plus")
    return X.mask(rng.random(X.shape) < 0.05), np.where(score + rng.logistic(size=len(X)) > 1, "bad", "good")


@pytest.fixture(scope="module")
def model(table):
    return sw.AdditiveClassifier().fit(*table)


def test_a_rows_terms_add_up_to_its_score(model, table):
    found = sw.term_values(model, table[0])
    assert found.term_names == [term.name for term in sw.terms(model)]
    assert "age & plan" in found.term_names
    totals = found.base_values + found.values.sum(axis=1)
    np.testing.assert_allclose(totals[:, 1], model.decision_function(table[0]), atol=1e-12)
    np.testing.assert_allclose(found.values.mean(axis=0), 0, atol=0.005)


def test_a_terms_table_is_what_the_model_adds_for_the_positive_class(model, table):
    term, found = sw.terms(model)["income"], sw.term_values(model, table[0])
    assert term.units == "log odds of bad"
    steps, income = term.table.to_pandas(), table[0].income
    known = steps.dropna(subset="up_to")
    values = found.values[income.notna(), found.term_names.index("income"), 0]
    np.testing.assert_array_equal(known.value.iloc[known.up_to.searchsorted(income.dropna())], values)
    assert steps.rows.sum() == len(income)
    assert sum(term.importance for term in sw.terms(model)) == pytest.approx(1)


def test_without_pairs_the_terms_are_the_shap_values():
    X, y = mixed(2000)
    model = sw.AdditiveClassifier(interactions=0, categorical_features=[2, 3]).fit(X, y)
    features = [int(term.name[1:]) for term in sw.terms(model)]
    np.testing.assert_allclose(
        sw.term_values(model, X).values, sw.shap_values(model, X).values[:, features], atol=0.01
    )


def test_reasons_name_the_terms(model, table):
    X = table[0].dropna().head(50)
    reasons = sw.predict(model, X, reasons=9).to_pandas()
    assert reasons.filter(like="reason").stack().str.fullmatch(r"age = \d+ & plan = \w+").any()
    totals = reasons.filter(like="effect").sum(axis=1) + sw.term_values(model, X).base_values[:, 0]
    np.testing.assert_allclose(totals, -model.decision_function(X))


def test_other_models_and_unknown_names_are_refused(model, table):
    with pytest.raises(ValueError, match="Only an additive model"):
        sw.terms(sw.DecisionTreeClassifier().fit(*table))
    with pytest.raises(KeyError, match="income"):
        sw.plot_terms(model, "incme")


@pytest.mark.parametrize("target", RUNNERS)
def test_exports_agree(target, model, table):
    X = table[0].head(300).copy()
    X.loc[:20, "plan"] = "never seen"
    check(target, model, X)


def test_sql_has_one_case_a_term(model):
    query = sw.export_sql(model, dialect="sqlite")
    terms = re.findall(r"\+ CASE\n(.*?) END", query, re.DOTALL)
    assert [own.count("WHEN") + 1 for own in terms] == [len(term.table) for term in sw.terms(model)]
    assert not any("CASE" in own for own in terms)


def texts(svg):
    return ["".join(one.itertext()) for one in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def test_the_picture_has_a_chart_for_each_term(model, figures):
    shown = texts(sw.export_svg(model, feature_names={"age": "Age"}, title="Risk"))
    assert {"Risk", "Age", "income", "Age & plan", "missing", "pro"} <= {*shown}
    assert {"1000", "10,000", "100,000"} & {*shown}  # a skewed column has a log scale
    drawn = [text.get_text() for text in sw.plot_terms(model, ["income"]).axes[0].texts]
    assert "income" in drawn
    assert "age" not in drawn
    assert "<svg" in model.model_._repr_mimebundle_()["text/html"]


@pytest.mark.parametrize("rows", [awkward(), (orders(900).drop(columns="late"), orders(900).late), mixed()])
def test_odd_tables_are_drawn(rows, figures, tmp_path):
    model = sw.AdditiveClassifier().fit(*rows)
    assert {term.name for term in sw.terms(model)} <= {*texts(sw.export_svg(model))}
    sw.plot_terms(model).savefig(tmp_path / "terms.png")
    assert "</script><b>" not in sw.export_html(model, *rows)


def test_the_report_has_the_terms_but_no_names():
    rng = np.random.default_rng(0)
    people = rng.integers(0, 40, 3000)
    X = pd.DataFrame({"email": [f"person{one}@example.com" for one in people], "x": rng.normal(size=3000)})
    X["town"] = np.where(np.arange(3000) < 4, "Tinyville", rng.choice(["Bigton", "Largeham"], 3000))
    y = people % 2 * 2 + X.x + (X.town == "Bigton") * 2 + rng.logistic(size=3000) > 2
    model = sw.AdditiveClassifier().fit(X, y)
    assert "Tinyville" in sw.export_svg(model)
    for page in sw.export_html(model, X, y), sw.export_html(sw.scorecard(model)):
        assert 'aria-label="What town adds to the' in page
        assert "There is no chart of email" in page
        assert "Tinyville" not in page
        assert "example.com" not in page


def test_a_long_tables_bars_count_every_row():
    """The report hides a bar of few rows, so an estimate from a sample would give some away."""
    rng = np.random.default_rng(0)
    x = np.r_[np.arange(13, 85, 4), rng.uniform(0, 10, 60_000), rng.uniform(90, 100, 60_000)]
    model = sw.AdditiveRegressor(max_iter=2).fit({"x": x}, x).model_
    edges, rows = model.term_details.histograms[0]
    inner = pd.cut(x, [-np.inf, *edges[1:-1], np.inf])
    assert rows.tolist() == inner.value_counts().tolist()


@pytest.mark.parametrize(
    "change",
    [
        {"half_widths": ()},
        {"histograms": {}},
        {"missing_rows": {}},
        {"missing_rows": dict.fromkeys(range(3), 10**7)},
        {"curve_sum": CurveSum(np.ones((1, 1)), 0.0)},
        {"points": Points(1, 600, 50, 0, 1, ())},
    ],
)
def test_a_file_whose_terms_are_wrong_is_refused(model, change, tmp_path):
    fitted = model.model_
    sw.save(replace(fitted, term_details=replace(fitted.term_details, **change)), tmp_path / "model")
    with pytest.raises(ValueError, match="its terms are wrong"):
        sw.load(tmp_path / "model")


def test_the_command(cli):
    fitted = cli("fit", PENGUINS, "--target", "body_mass_g", "--model", "additive", "-o", "model").out
    assert re.search(r"Additive model: \d+ terms, which add to the body_mass_g", fitted)
    assert re.search(r"\d +flipper_length_mm <= ", cli("show", "model", "--all").out)
    assert "(the model's own terms)" in cli("explain", "model", PENGUINS, "--row", 0).out
    assert cli("export", "model", "--to", "svg").out == (ROOT / "docs/terms.svg").read_text("utf-8")
    compared = cli("compare", PENGUINS, "--target", "species", "--model", "additive", "--model", "cart").out
    assert re.search(r"^additive ", compared, re.MULTILINE)
