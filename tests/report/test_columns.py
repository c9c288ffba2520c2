"""The figures of which columns matter, and how."""

import re
from html import unescape

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import splitwood as sw
from splitwood.evaluation.truth import read_truth
from splitwood.learn.boosting.losses import Loss
from splitwood.report import dependence, ranking, shap_summary
from splitwood.report.columns import column_figures
from splitwood.report.subject import make_subject


def figures_of(estimator, X=None, y=None, weights=None, names=None):
    """Return each figure's markup by its title."""
    model, truth = estimator.model_, None if y is None else read_truth(estimator, X, y, weights)[2]
    subject = make_subject(model, X, truth, 5, names, None)
    found = column_figures(subject, ranking.rank_columns(model, X, truth))
    return {re.search("<figcaption>(.*?)</", one)[1]: one for one in found}


def texts(markup):
    return [*map(unescape, re.findall("<text[^>]*>(.*?)</text>", markup))]


def with_noise(rows=2500, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "random": rng.normal(size=rows),
            "city": [f"c{one}" for one in rng.integers(0, 150, rows)],
            "flag": rng.integers(0, 2, rows),
        }
    )
    return X, rng.random(rows) < 0.25 + 0.5 * X.flag


@pytest.mark.parametrize(
    "estimator",
    [sw.RandomForestClassifier(30), sw.GradientBoostingClassifier(n_estimators=300, early_stopping=False)],
    ids=repr,
)
@pytest.mark.parametrize(("seed", "source"), [(0, "by refitting"), (1, "measured on the table")])
def test_a_table_ranks_an_estimator_s_columns_fairly(estimator, seed, source):
    model, (X, y) = estimator.fit(*with_noise()).model_, with_noise(seed=seed)
    assert model.feature_importances_[:2].sum() > 0.3
    assert ranking.rank_columns(model, X, read_truth(model, X, y, None)[2]).leading == [2]
    assert source in figures_of(estimator, X, y)["Permutation importance"]
    assert "even useless ones" in figures_of(estimator)["Importance"]


class OwnLoss(Loss):
    name = "own"

    def losses(self, y, raw):
        return (y - raw) ** 2 / 2

    def gradients(self, y, raw):
        return raw - y, np.ones_like(raw)


def test_what_can_t_be_refitted_is_ranked_by_impurity():
    X = pd.DataFrame({"x": np.arange(60.0)})
    assert "Importance" in figures_of(sw.GradientBoostingRegressor(loss=OwnLoss()).fit(X, X.x), X, X.x)
    assert "Importance" in figures_of(sw.RandomForestRegressor(5).fit(X[:12], X.x[:12]), X[:12], X.x[:12])
    y = 1.0 * (X.x == 59)  # which is all 0 in one fold's training rows
    assert figures_of(sw.GradientBoostingRegressor(loss="poisson", n_estimators=5).fit(X, y), X, y)


@pytest.mark.parametrize("tail_matters", [True, False])
def test_dependence_reaches_into_a_tail_that_matters(monkeypatch, tail_matters):
    X = pd.DataFrame({"debt": np.r_[np.linspace(0, 40, 2970), np.linspace(45, 200, 30)]})
    y, drawn = X.debt.clip(upper=30) + 100 * tail_matters * (X.debt > 44), []
    monkeypatch.setattr(dependence, "chart", lambda *given: drawn.extend(given[3]) or "<figcaption>debt</")
    figures_of(sw.RandomForestRegressor(5).fit(X, y), X, y)
    (line,) = drawn
    assert line.y[-1] == pytest.approx(30 + 100 * tail_matters, abs=1)
    assert 44 < line.x[-1] < 195 if tail_matters else line.x[-1] < 41


def test_a_class_has_one_colour_on_a_page():
    X = pd.DataFrame({"x": np.arange(600.0)})
    y = np.repeat(["ant", "bee", "cow", "dog", "eel"], [20, 40, 90, 150, 300])
    page = sw.export_html(sw.DecisionTreeClassifier().fit(X, y), X, y)
    keys = re.findall(r'background:(#\w+)"></i>(ant|bee|cow|dog|eel)<', page[page.index('id="scores"') :])
    assert len(keys) > 15
    assert len(set(keys)) == 5


def test_a_target_of_noise_has_no_leading_column():
    X, _ = with_noise()
    y = np.random.default_rng(5).normal(size=len(X))
    assert [*figures_of(sw.RandomForestRegressor(20).fit(X, y), X, y)] == ["Permutation importance"]


def test_the_shap_summary_gives_directions_and_sizes(monkeypatch):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.uniform(0, 100, 3000), "plan": rng.choice(["basic", "gold"], 3000)})
    y, strips, draw = 20 * (X.plan == "gold") - X.age, [], shap_summary.strip_plot
    monkeypatch.setattr(shap_summary, "strip_plot", lambda own, axis: strips.extend(own) or draw(own, axis))
    summary = figures_of(sw.GradientBoostingRegressor().fit(X, y), X, y, names=["Age", "Plan"])[
        "SHAP summary"
    ]
    assert re.search(r"Age: lowest for \d0 or more, highest for under \d0; Plan: lowest for basic", summary)
    (_, ages, by_age), (_, _, by_plan) = strips
    assert (np.diff(by_age) < -5).all()
    assert sorted(by_plan) == pytest.approx([-10, 10], abs=1)
    assert min(group.rows.sum() for group in ages) >= 5


def test_a_few_rows_and_ids_get_no_mark():
    rng = np.random.default_rng(0)
    city = np.repeat(["Oslo", "Rome", "Tinyville"], [98, 98, 4])
    X = pd.DataFrame({"city": city, "customer_id": rng.permutation(200) + 777_000})
    y = (city == "Oslo") + 3.0 * (city == "Tinyville") + (X.customer_id > 777_100)
    found = figures_of(sw.RandomForestRegressor(20).fit(X, y), X, y)
    assert [*found] == ["Permutation importance", "SHAP summary", "city"]
    assert found["SHAP summary"].count("<circle") == 2
    assert not re.search("Tinyville|777", " ".join(text for one in found.values() for text in texts(one)))
    assert "no chart of customer_id" in found["Permutation importance"]


def test_a_median_of_trees_has_no_shap_summary():
    X, y = with_noise(500)
    found = figures_of(sw.AdaBoostRegressor(n_estimators=5).fit(X, y * 1.0), X, y * 1.0)
    assert "flag" in found
    assert "SHAP summary" not in found


@pytest.mark.parametrize(
    "estimator",
    [
        sw.GradientBoostingRegressor(),
        sw.RandomForestRegressor(10),
        sw.DecisionTreeRegressor(max_depth=2, prune=None),
    ],
    ids=repr,
)
def test_a_rare_category_that_matters_is_shown(estimator):
    rng = np.random.default_rng(0)
    code = np.r_[rng.integers(100, 400, 9000), [100] * 500, [777] * 12, [888] * 12]
    X, y = pd.DataFrame({"product": code.astype(str)}), 30.0 * (code == 777) - 30.0 * (code == 888)
    y += rng.normal(size=len(y))
    chart = figures_of(estimator.fit(X, y), X, y)["product"]
    names = texts(chart)[:12]
    assert (names[0], names[-1]) == ("777", "888")
    assert "100" in names
    assert re.search(r"Not shown: 2\d\d categories", chart)


def test_dates_are_dates():
    X = pd.DataFrame({"joined": pd.date_range("2019-03-01", periods=1500)})
    y = np.arange(1500.0)
    found = figures_of(sw.RandomForestRegressor(5).fit(X, y), X, y)
    assert {"2020", "2021", "2022", "2023"} <= {*texts(found["joined"])}
    assert re.search(r"before 20\d\d-\d\d-\d\d,", found["SHAP summary"])


def test_counts_weigh_the_mean():
    X = pd.DataFrame({"deck": ["top", "top", "low", "low"], "adult": ["yes", "no", "yes", "no"]})
    y, counts = [10.0, 0, 0, 0], [90, 10, 90, 10]
    tree = sw.DecisionTreeRegressor(weight_type="frequency", prune=None).fit(X, y, counts)
    assert [float(text) for text in texts(figures_of(tree, X, y, counts)["deck"])[2:]] == [9, 0]


def test_a_sparse_table_without_its_targets():
    X = sparse.random(400, 5, 0.5, "csr", random_state=0)
    forest = sw.RandomForestRegressor(5).fit(X, X[:, 3].toarray().ravel())
    assert [*figures_of(forest, X)][:3] == ["Importance", "SHAP summary", "x3"]


def test_a_table_of_counts_is_ranked_by_its_cases():
    X = pd.DataFrame({"deck": ["top", "low"] * 4, "day": ["Mon", "Mon", "Tue", "Tue"] * 2})
    y, counts = ["yes"] * 4 + ["no"] * 4, [400, 100, 400, 100, 100, 400, 100, 400]
    model = sw.GradientBoostingClassifier(weight_type="frequency").fit(X, y, counts).model_
    assert ranking.rank_columns(model, X, read_truth(model, X, y, counts)[2]).leading == [0]
