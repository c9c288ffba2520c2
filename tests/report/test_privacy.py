"""A report names nobody, and has no figure that rests on a few rows."""

import json
import re
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import splitwood as sw
from samples import ESTIMATORS, PLAY, orders
from splitwood.report import curves, dependence, deviance_quality, number_quality, quality, quantile_quality
from splitwood.report.identifiers import categories_identify, numbers_identify
from splitwood.report.privacy import pool

KINDS = [kind for tasks in ESTIMATORS.values() for kind in tasks.values()]


def small(kind):
    if kind in (sw.StackingClassifier, sw.StackingRegressor):
        task = next(task for task, one in ESTIMATORS["stacking"].items() if one is kind)
        return kind([(name, small(ESTIMATORS[name][task])) for name in ("cart", "forest", "boosting")])
    return kind(**({"n_estimators": 5} if "n_estimators" in kind().get_params() else {}))


def data_of(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])


def segments_of(page):
    """Return the cells of the segments table, each as its first line."""
    body = re.search(r'id="segment-table">.*?<tbody>(.*?)</tbody>', page)[1]
    return [[*map(unescape, re.findall(r"<td[^>]*>([^<]*)", row))] for row in body.split("<tr>")[1:]]


def rows_of(node):
    text = " ".join(node["lines"])
    return int((re.search(r"([\d,]+) rows?", text) or re.search(r"of ([\d,]+)", text))[1].replace(",", ""))


def salaries(rows=200):
    rng = np.random.default_rng(7)
    X = pd.DataFrame({"age": rng.uniform(20, 65, rows), "years": rng.uniform(0, 40, rows)})
    return X, (30_000 + 900 * X.years + rng.normal(0, 5_000, rows)).round(2)


@pytest.fixture
def charts(monkeypatch):
    """Return each chart's series, by its title."""
    found = {}
    for module in curves, dependence, deviance_quality, number_quality, quality, quantile_quality:
        monkeypatch.setattr(module, "chart", lambda title, *rest: found.update({title: rest[2]}) or "")
    return found


@pytest.mark.parametrize("kind", KINDS)
def test_no_node_nor_remainder_is_small(kind):
    X = orders(300)
    y = (X.pop("late") == "yes") ^ (np.arange(300) % 11 == 0)
    nodes = data_of(sw.export_html(small(kind).fit(X, y), X, y, tree=0))["nodes"]
    assert len(nodes) > 1
    for node in nodes:
        assert rows_of(node) >= 5
        if kind is not sw.C45Classifier:  # whose rows are shared, and so rounded
            rest = rows_of(node) - sum(rows_of(one) for one in nodes[1:] if one["parent"] == node["id"])
            assert rest == 0 or rest >= 5


@pytest.mark.parametrize(
    "model",
    [
        sw.RandomForestRegressor(5),
        sw.DecisionTreeRegressor(prune=None),
        sw.DecisionTreeRegressor(prune=None, criterion="absolute_error"),
    ],
    ids=repr,
)
def test_no_row_s_target_is_there(model):
    X, pay = salaries()
    pay = pay.round()
    page = sw.export_html(model.fit(X, pay), X, pay, tree=0)
    assert len(data_of(page)["nodes"]) > 20
    numbers = {float(text.replace(",", "")) for text in re.findall(r"\d\d,?\d{3}(?:\.\d+)?", page)}
    assert len(numbers & set(pay)) <= 2  # by chance


def test_an_outlier_costs_only_its_own_branch():
    X, y = np.r_[np.arange(100.0), 5000][:, None], np.r_[[10.0] * 50, [20.0] * 50, 1e6]
    model = sw.DecisionTreeRegressor(prune=None).fit(X, y)
    data = data_of(sw.export_html(model, X, y))
    assert [(node["condition"], rows_of(node), *node["value"]) for node in data["nodes"]] == [
        ("", 100, 15),
        ("x0 <= 49.5", 50, 10),
        ("x0 > 49.5", 50, 20),
    ]
    assert [node["id"] for node in data["nodes"][1:]] == model.apply([[0], [99]]).tolist()
    new = segments_of(sw.export_html(model, X[1:], y[1:]))
    assert [row[5:7] for row in new] == [["50", "20"], ["withheld", ""]]  # or totals would give the outlier
    assert data["nodes"][0]["figure"] == "± 5"


def test_a_rare_category_costs_only_its_own_branch():
    X = pd.DataFrame({"city": ["Bern"] * 20 + ["Oslo"] * 20 + ["Tinyville"] * 2})
    y = X.city != "Bern"
    for table in (), (X, y):
        page = sw.export_html(sw.ID3Classifier().fit(X, y), *table)
        assert "Tinyville" not in page
        assert [rows_of(node) for node in data_of(page)["nodes"]] == [40, 20, 20]
    page = sw.export_html(sw.DecisionTreeClassifier().fit(X, y), X, y)
    assert "Tinyville" not in page
    X = pd.DataFrame({"city": np.repeat(["Bern", "Lima", "Rome", "Oslo", "Tinyville"], [20, 20, 20, 20, 2])})
    page = sw.export_html(sw.DecisionTreeClassifier().fit(X, X.city.isin(["Oslo", "Tinyville"])))
    assert "city in {Oslo and 1 unnamed}" in [row[1] for row in segments_of(page)]


@pytest.mark.parametrize("kind", KINDS)
def test_patients_are_unnamed_and_cities_named(kind):
    who = np.arange(960) // 12
    y, names = who * 7 % 10 < 3, [f"Ng Surname{one:02}" for one in who]
    model = small(kind).fit(X := pd.DataFrame({"x": names}), y)
    for page in sw.export_html(model, tree=0), sw.export_html(model, X, y, tree=0):
        assert "Surname" not in page
        assert data_of(page)["columns"] == {}
        assert all(regions == [] for node in data_of(page)["nodes"] for _, regions in node.get("tests", []))
    X = pd.DataFrame({"city": [f"San Town{one:02}" for one in who]})
    assert "San Town" in sw.export_html(small(kind).fit(X, y), X, y)


@pytest.mark.parametrize("model", [sw.DecisionTreeClassifier(missing="surrogate"), sw.CHAIDClassifier()])
def test_ids_that_are_numbers(model):
    ids = 777_000 + np.arange(600) // 6
    X, y = pd.DataFrame({"customer_id": ids, "account_no": ids + 100}), ids >= 777_050
    page = sw.export_html(model.fit(X, y), X, y)
    assert "(unnamed)" in page
    assert not re.search(r"777,?\d{3}", page)


@pytest.mark.parametrize(
    ("name", "values", "identifies"),
    [
        ("name", ["Ng", "Li"], True),
        ("LastName", ["Ng", "Li"], True),
        ("surname", ["Ng", "Li"], True),
        ("doctor", ["Ng", "Li", "Oz"], True),
        ("customerid", ["a", "b"], True),
        ("x0", ["a@b.org", "c@d.org"], True),
        ("x0", ["Mary Ng", "John Li", "Xi Oz"], True),
        ("x0", ["+44 20 7946 0000", "+44 20 7946 0001"], True),
        ("x0", [f"P{number}" for number in range(30)], True),
        ("admission_type_id", [*"12345678"], False),
        ("admission_id", [*"12345678"], True),
        ("source_id", [*"12345678"], True),
        ("lead_source_id", [*map(str, range(80))], True),
        ("patient_source_id", [*"12345678"], True),
        ("payment_method_id", ["pm_26752c", "pm_91f3aa"], True),
        ("lead_source_id", ["4400100", "4400137"], True),
        ("student", ["Yes", "No"], False),
        ("customer", ["new", "returning", "lapsed"], False),
        ("Contract", ["Month-to-month", "One year", "Two year"], False),
        ("customer_city", ["New York", "San Jose"], False),
        ("product_name", [f"Blue Widget {number}" for number in range(90)], False),
        ("income", ["10000-19999", "20000-29999"], False),
    ],
)
def test_which_categories_identify(name, values, identifies):
    assert categories_identify(name, values, 1000) == identifies


def test_which_numbers_identify():
    assert all(numbers_identify(name, [40]) for name in ("id", "PassengerId", "patient", "Account No"))
    assert not any(numbers_identify(name, [40]) for name in ("loan", "customer_age", "number_of_rooms"))
    assert not numbers_identify("student", [0.5])


@pytest.mark.parametrize(
    "kind", [sw.DecisionTreeClassifier, sw.GradientBoostingClassifier, sw.StackingClassifier]
)
def test_a_rare_class_is_unnamed(kind):
    X, y = np.arange(102.0)[:, None], np.array(["cold"] * 50 + ["flu"] * 50 + ["kuru"] * 2)
    model = small(kind).fit(X, y)
    for page in sw.export_html(model, tree=0), sw.export_html(model, X, np.r_[["pox"], y[1:]]):
        assert "cold" in page
        assert not re.search("kuru|pox", page)
    assert "<td>&lt;5</td>" in page


def test_curves_rest_on_several_rows(charts):
    X, y = np.arange(60.0)[:, None], np.arange(60.0)
    y[30] = 1e6
    sw.export_html(sw.DecisionTreeRegressor(prune=None).fit(np.r_[X[:30], [[29.1]], X[31:]], y), X, y)
    (dependence,) = charts["x0"]
    assert dependence.y.max() < 1e6 / 5
    (bars,) = charts["Residuals, this table"]
    assert np.abs(bars.x).max() < 1000

    X, pay = salaries(60)
    sw.export_html(sw.DecisionTreeRegressor(max_depth=2).fit(X, pay), X, pay)
    heights, widths = np.unique(charts["Residuals, training rows"][0].y.round(12), return_counts=True)
    assert (heights * widths * 60 > 4.99).all()

    y = (pay > 50_000) ^ (X.index % 4 == 0)
    sw.export_html(sw.RandomForestClassifier(20).fit(X, y), X, y)
    assert len(np.unique(charts["Lift, training rows"][1].y[:6].round(9))) == 1  # the top five rows are 8%


def test_pooling():
    assert pool(np.array([1, 4, 0, 9, 5, 2]), 5).tolist() == [0, 0, 1, 1, 2, 2]
    assert pool(np.array([1, 1]), 5).tolist() == [0, 0]


def test_a_table_of_few_rows_gets_no_scores():
    X, pay = salaries()
    model = sw.DecisionTreeRegressor(max_depth=2).fit(X, pay)
    assert "The table has fewer than 5 rows" in sw.export_html(model, X[:4], pay[:4])
    assert "RMSE" in sw.export_html(model, X[:5], pay[:5])


def test_counts_are_rows():
    X, y, counts = pd.DataFrame({"deck": ["top", "low"]}), ["yes", "no"], [40, 60]
    model = sw.DecisionTreeClassifier(weight_type="frequency").fit(X, y, counts)
    rows = segments_of(sw.export_html(model, X, y, [30, 70]))
    assert [(row[1][:10], row[3], row[6]) for row in rows] == [
        ("deck = top", "40", "30"),
        ("deck = low", "60", "70"),
    ]


def test_a_teacher_lowers_the_limit(cli):
    cli("fit", PLAY, "--target", "play", "--drop", "hours", "--model", "id3", "-o", "m")
    for words, count in ([], 3), (["--min-rows", 1], 8):
        cli("report", "m", PLAY, "-o", "page.html", *words)
        assert len(data_of(Path("page.html").read_text("utf-8"))["nodes"]) == count
    with pytest.raises(ValueError, match="min_rows must be"):
        sw.export_html(sw.load("m"), min_rows=0)


def test_copies_of_a_row_count_as_one():
    rng = np.random.default_rng(0)
    X, pay = rng.normal(size=(100, 3)), rng.integers(100_000, 999_999, 100)
    X, y = np.tile(X, (5, 1)), np.tile(pay, 5)
    page = sw.export_html(sw.RandomForestRegressor(5).fit(X, y), X, y, tree=0)
    assert "fewer than 25 rows" in page
    assert sum(f"{one:,}" in page or str(one) in page for one in pay) <= 2


@pytest.mark.parametrize(
    "model", [sw.DecisionTreeRegressor(max_depth=1), sw.RandomForestRegressor(3)], ids=str
)
def test_without_a_table_a_rare_category_in_a_large_branch_is_unnamed(model, tmp_path):
    town = np.repeat(["Oslo", "Rome", "Lima", "Smallville"], [200, 200, 200, 4])
    sw.save(
        model.fit(pd.DataFrame({"town": town}), 1.0 * np.isin(town, ["Lima", "Smallville"])), tmp_path / "m"
    )
    page = sw.export_html(sw.load(tmp_path / "m"), tree=0)
    assert "Lima" in page
    assert "Smallville" not in page


def test_surnames_under_an_unknown_heading_are_unnamed():
    names = np.repeat([f"Mc{a}{b}ley" for a in "ABCDE" for b in "aeiou"] + ["Okafor", "Núñez"], 30)
    X, y = pd.DataFrame({"handled by": names}), np.repeat(np.arange(27.0), 30)
    page = sw.export_html(sw.DecisionTreeRegressor().fit(X, y), X, y)
    assert not any(name in page for name in set(names))


def test_a_segment_of_few_new_rows_has_no_figures(tmp_path):
    X, y = np.arange(120.0)[:, None], np.repeat([10.0, 20, 30, 40], 30)
    model, new = sw.DecisionTreeRegressor().fit(X, y), np.r_[0:20, 40:42, 70:80, 100:106]
    table = X[new], np.where(y == 20, 777, y)[new]
    rows = segments_of(page := sw.export_html(model, *table))
    # The next smallest goes too, or the scores of all the rows would give the two away.
    assert [row[5] for row in rows] == ["withheld", "10", "withheld", "20"]
    assert rows[2][6:] == ["", "", ""]
    assert "777" not in page[page.index('id="findings"') : page.index('id="explore"')]
    sw.export_segments(model, tmp_path / "s.xlsx", *table)
    sheet = pd.read_excel(tmp_path / "s.xlsx", engine="openpyxl")
    assert sheet.loc[2, "Rows in this table":].isna().all()
    # Nor do the others' figures give the totals, from which it could be worked out.
    assert sheet["Rows in this table"][1] / sheet["Share in this table"][1] == pytest.approx(30)
    assert sheet["Mean in this table"][1] / sheet["Lift in this table"][1] == pytest.approx(500 / 30)
    new[-1] = 43
    sw.export_segments(model, tmp_path / "t.xlsx", X[new], y[new])
    pd.testing.assert_frame_equal(sheet, pd.read_excel(tmp_path / "t.xlsx", engine="openpyxl"))


def test_a_small_cell_of_a_confusion_matrix_can_t_be_worked_out():
    X = np.repeat([[0.0], [1]], [104, 101], axis=0)
    model = sw.DecisionTreeClassifier().fit(X, X[:, 0] > 0)

    def cells(misses):
        page = sw.export_html(model, X, np.repeat([True, False, True, False], [misses, 104 - misses, 79, 22]))
        return re.findall("<td[^>]*>([^<]*)", re.search('class="matrix".*?</table>', page)[0])

    assert cells(1) == cells(4) == ["100", "20", "&lt;5", "80"]
    assert cells(5) == ["99", "22", "5", "79"]


def test_a_small_branch_is_not_printed_nor_in_the_workbook(tmp_path):
    X = pd.DataFrame({"city": ["Bern"] * 20 + ["Oslo"] * 20 + ["Tinyville"] * 2})
    model = sw.ID3Regressor(prune=None).fit(X, [1] * 20 + [2] * 20 + [7654] * 2)
    assert not re.search("7,?654", sw.export_html(model))
    for least, means in (5, [2, 1]), (None, [7654, 2, 1]):
        sw.export_segments(model, tmp_path / "s.xlsx", min_rows=least)
        assert pd.read_excel(tmp_path / "s.xlsx", engine="openpyxl")["Mean in training"].tolist() == means


def test_saved_scores_follow_the_rules():
    x = np.arange(202.0)
    table = pd.DataFrame({"x": x % 101, "y": ["cold"] * 100 + ["flu"] * 100 + ["kuru"] * 2, "z": x // 50})
    page = sw.export_html(sw.fit(table, "y").model)
    assert "kuru" not in page
    assert "&lt;5</td>" in page[page.index("Confusion matrix, held out") :]

    def page_of(rows, events, **options):
        table = pd.DataFrame({"x": np.sin(x[:rows]), "y": x[:rows] < events, "w": 1.5 + x[:rows] % 3})
        return sw.export_html(sw.fit(table, "y", **options).model)

    assert "by decile" in page_of(50, 20)
    assert "by decile" not in page_of(49, 20)
    assert "ROC AUC" not in page_of(200, 4)
    assert "Confusion matrix" not in page_of(200, 80, weight="w")


def test_other_names_change_nothing_that_is_withheld():
    X = pd.DataFrame(
        {"doctor": np.repeat(["Ng", "Li", "Oz", "Oz"], [50, 50, 20, 2]), "city": ["Bern", "Oslo"] * 61}
    )
    y = np.where(X.doctor == "Ng", "flu", np.where(X.city == "Bern", "cold", "flu")).astype("U4")
    y[-2:] = "kuru"
    names = {"feature_names": ["type", "patient id"], "class_names": {"kuru": "rarity", "flu": "influenza"}}
    page = sw.export_html(sw.DecisionTreeClassifier().fit(X, y), X, y, **names)
    assert not re.search(r"\b(Ng|Oz|kuru|rarity)\b", page)
    assert "patient id = Bern" in page
    assert "influenza" in page


@pytest.mark.parametrize(
    ("name", "form", "is_named"),
    [("torque", "{}Nm@ 2000rpm", True), ("torque", "{} high st", False), ("customer", "{} kg", False)],
)
def test_many_measurements_are_not_ids(name, form, is_named):
    codes = np.arange(960) % 96
    X = pd.DataFrame({name: [form.format(code + 7100) for code in codes]})
    assert ("7100" in sw.export_html(sw.DecisionTreeClassifier().fit(X, codes < 20))) == is_named
