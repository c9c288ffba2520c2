"""The report in real Chromium."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import splitwood as sw
from samples import AWKWARD, awkward, orders


def test_folding_searching_clicking_and_zooming(visit, penguins):
    model = sw.DecisionTreeClassifier(prune=None).fit(*penguins)
    page = visit(model, *penguins, min_rows=1)
    page.click("#unfold")
    assert page.locator(".node").count() == model.tree_.node_count
    page.click("#node-0 .toggle")
    assert page.locator(".node").count() == 1
    page.fill("#search", "DEPTH")
    assert "bill_depth_mm" in page.locator(".node.match[aria-selected=true]").inner_text()
    page.click("#unfold")
    assert page.locator("#competitors li").count() == 5
    for rule in sw.rules(model):
        page.click(f"#node-{rule.node}")
        assert tuple(page.locator("#details ul").first.locator("li").all_inner_texts()) == rule.conditions
    width = page.locator("#node-0").bounding_box()["width"]
    page.click("#zoom-in")
    assert page.locator("#node-0").bounding_box()["width"] == pytest.approx(1.25 * width, abs=1)


def test_keyboard_and_phone(visit, penguins):
    page = visit(sw.DecisionTreeClassifier().fit(*penguins), *penguins, width=360)
    page.click("#to-live")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.focus("#fold")
    for key in "Tab", "ArrowRight", "Enter":
        page.keyboard.press(key)
    assert page.locator("#node-1:focus").get_attribute("aria-expanded") == "false"
    assert "Node 1" in page.inner_text("#details")


@pytest.mark.parametrize(
    "model",
    [
        sw.DecisionTreeClassifier(prune=None),
        sw.DecisionTreeClassifier(max_depth=4, missing="surrogate", threshold=0.2),
        sw.ID3Classifier(),
        sw.C45Classifier(costs={"yes": 3}),
        sw.CHAIDClassifier(),
    ],
    ids=repr,
)
def test_a_typed_row_agrees_with_predict(visit, model):
    X = orders(400)
    y = X.pop("late")
    page = visit(model.fit(X, y), min_rows=1)
    new = X[:8].assign(city=["Bern", None, *X.city[2:8]], amount=X.amount[:8].where(X.index[:8] % 3 > 0))
    for place, row in enumerate(new.to_dict("records")):
        for feature in model.model_.used_features:
            value = row[X.columns[feature]]
            text = "" if pd.isna(value) else f"{value:%Y-%m-%dT%H:%M}" if feature == 0 else str(value)
            page.fill(f"#field-{feature}", text)
        one, answer = new[place : place + 1], page.inner_text("#answer")
        assert f"predicts {model.predict(one)[0]} " in answer
        assert float(answer.split("yes ")[-1].split("%")[0]) == pytest.approx(
            100 * model.predict_proba(one)[0, 1], abs=0.051
        )
        assert page.locator(f"#node-{model.apply(one)[0]}.lit").count() == 1


def test_names_stay_text(visit):
    X, y = awkward()
    page = visit(sw.ID3Classifier(max_depth=1).fit(X.iloc[:, :1], pd.Series(y, name="</title><b>$y")), X, y)
    assert page.title() == "What predicts </title><b>$y"
    for part in "#tree", "#columns", "#segments":
        assert [category for category in AWKWARD if category not in page.inner_text(part)] == []


def test_a_typed_code_that_means_missing(visit):
    X, y = pd.DataFrame({"income": [-9, 1, 2] * 10}), ["unknown", "low", "high"] * 10
    page = visit(sw.DecisionTreeClassifier(prune=None, missing_values=-9).fit(X, y))
    for text, expected in ("-9", "unknown"), ("-8", "low"):
        page.fill("#field-0", text)
        assert f"predicts {expected} " in page.inner_text("#answer")


def test_a_typed_row_stops_at_a_split_on_names(visit):
    X = pd.DataFrame({"patient": [f"née {row // 12}" for row in range(960)], "pulse": np.arange(960) % 12})
    y = (X.pulse > 3) & (X.index // 12 % 3 > 0)
    page = visit(sw.DecisionTreeClassifier().fit(X, y), X, y)
    assert page.locator("#fields label").all_inner_texts() == ["pulse"]
    page.fill("#field-1", "9")
    assert "can't follow" in page.inner_text("#answer")


@pytest.mark.parametrize(
    "model",
    [
        sw.DecisionTreeClassifier(prune=None),
        sw.DecisionTreeClassifier(prune=None, missing="surrogate"),
        sw.ID3Classifier(),
        sw.C45Classifier(),
    ],
    ids=repr,
)
def test_a_folded_tree_agrees_with_predict_or_says_that_it_may_not(visit, model):
    X = orders(400).drop(columns="day")
    y = X.pop("late")
    page, sure = visit(model.fit(X, y), X, y), 0
    for place, row in enumerate(X[:15].to_numpy()):
        for field in page.locator("#fields input").all():
            value = row[int(field.get_attribute("id").removeprefix("field-"))]
            field.fill("" if pd.isna(value) else str(value))
        if "may differ" not in (answer := page.inner_text("#answer")):
            sure += 1
            assert f"predicts {model.predict(X)[place]} " in answer
            assert page.locator(f"#node-{model.apply(X)[place]}.lit").count() == 1
    assert sure


def test_a_model_of_too_few_rows(visit):
    page = visit(sw.DecisionTreeRegressor(prune=None).fit([[1], [2]], [3, 4]), [[1], [2]], [3, 4])
    assert "Too few rows" in page.inner_text("#tree")


def test_the_unseen_category(visit):
    X = pd.DataFrame({"city": ["Bern", "Oslo", "zz"] * 10})
    model = sw.DecisionTreeClassifier().fit(X, X.city == "zz").model_
    column = replace(
        model.schema.columns[0], categories=("Bern", "Oslo", "(other)"), unseen_category="(other)"
    )
    model = replace(model, schema=replace(model.schema, columns=(column,)))
    assert "(other)" in sw.export_svg(model)
    page = visit(model, X, X.city == "zz")
    assert "city = (other)" in page.inner_text("#tree")
    page.fill("#field-0", "Rome")
    assert "predicts True" in page.inner_text("#answer")


def test_segments_sort_and_lead_to_their_leaves(visit, penguins):
    page = visit(sw.DecisionTreeClassifier(max_depth=3, prune=None).fit(*penguins))
    page.click("#segment-table th.first button")
    sizes = [int(text.split()[0]) for text in page.locator("#segment-table td.first").all_inner_texts()]
    assert sizes == sorted(sizes, reverse=True)
    leaf = page.locator("#segment-table td.leaf button").last
    leaf.click()
    assert f"Leaf {leaf.inner_text()}:" in page.inner_text("#details")


def test_the_page_is_whole_without_its_script(browser, penguins):
    model = sw.DecisionTreeClassifier(max_depth=2).fit(*penguins)
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.set_content(sw.export_html(model))
        assert sorted(page.locator("td.rule").all_inner_texts()) == sorted(map(str, sw.rules(model)))
        assert page.locator("#outline tr:visible").count() == model.tree_.node_count
        assert page.locator("button:visible").count() == 0
