"""No text overlaps or is cut off, on a desktop, on a phone or on paper."""

import re
from functools import cache
from string import ascii_uppercase

import numpy as np
import pandas as pd
import pytest

import splitwood as sw
from page_layout import paper_faults, screen_faults

CASES = ["event", "rare event", "numbers", "26 classes", "long names", "many long classes", "ensemble"]
PHONE, PAPER = 390, 703  # A4 less its margins


@cache
def case(name):
    """Return a model of the first rows of a table, and the other rows."""
    rng, rows = np.random.default_rng(0), 4000
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 90, rows),
            "income": rng.lognormal(13, 1, rows).round(),
            "joined": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 1500, rows), "D"),
            "city": rng.choice([f"Saint {letter}ville" for letter in ascii_uppercase[:15]], rows),
            "balance": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(0, 1e-3, rows)),
        }
    )
    signal = X.age / 25 + np.log(X.income) + X.joined.dt.year % 2 + (X.city < "Saint G") + (X.balance > 0)
    ranks = (signal + rng.normal(0, 0.5, rows)).rank(pct=True) - 1e-9
    y = {
        "rare event": ranks > 0.96,
        "numbers": np.exp(signal),
        "26 classes": pd.Series([*ascii_uppercase])[(ranks * 26).astype(int)].to_numpy(),
        "long names": np.where(
            ranks > 0.6, "left us for a competitor within the first year", "<b>" + "W" * 50
        ),
        "many long classes": [f"referred to outpatient department {int(rank * 12)}" for rank in ranks],
    }.get(name, ranks > 0.6)
    if name == "long names":
        X.city = X.city + ' upon the "Very" Long & Winding River'
        X.columns = [
            "MonthsSinceTheMostRecentInquiryExcludingTheLastSevenDays",
            "net_" * 15 + "pay",
            "joined <us>",
            "in which of these places did you last live for a year or more, by city",
            "Größe € ≤ $x",
        ]
    leaves = 52 if name == "26 classes" else 16
    method, options = ("boosting", {"n_estimators": 20}) if name == "ensemble" else ("cart", {})
    options = options or {"max_leaf_nodes": leaves, "min_samples_leaf": 10, "prune": None}
    table = X.assign(outcome=y)
    model = sw.fit(table[:3000], "outcome", method, keep=[*X], no_group=True, **options).model
    return model, table[3000:], table.outcome[3000:]


def show_everything(page):
    while (buttons := page.locator("button.more:visible")).count():
        buttons.first.click()


def printed_faults(page, path, expected=()):
    page.pdf(path=path, prefer_css_page_size=True)
    return paper_faults(path, expected)


@pytest.mark.parametrize("name", CASES)
def test_on_a_desktop(visit, name):
    page = visit(*case(name))
    show_everything(page)
    assert screen_faults(page) == []
    if case(name)[0].get_n_leaves() == 16:
        assert page.locator(".node.leaf").count() == 16
        hidden = (
            "port => Math.max(port.scrollWidth - port.clientWidth, port.scrollHeight - port.clientHeight)"
        )
        assert page.locator("#viewport").evaluate(hidden) <= 1
    if name != "ensemble":
        page.click("#unfold")
        page.click("#node-1")
        assert screen_faults(page) == []


@pytest.mark.parametrize("name", CASES)
def test_on_a_phone(visit, name):
    page = visit(*case(name), width=PHONE)
    assert page.evaluate("document.documentElement.scrollHeight") < (9 if "long" in name else 7) * 844
    show_everything(page)
    assert screen_faults(page) == []


@pytest.mark.parametrize("name", CASES)
def test_on_paper(visit, name, tmp_path):
    model = case(name)[0]
    page = visit(*case(name), width=PAPER)
    page.emulate_media(media="print")
    assert page.locator(":is(button, input, form, nav):visible").count() == 0
    assert screen_faults(page) == []
    texts = page.locator(
        ":is(#findings li, td.rule, #lists p, figcaption, #outline th, #picture text):visible"
    )
    rules = [] if model.is_ensemble else [*map(str, sw.rules(model))]
    lists = [text.partition(": ")[2] for text in page.locator("#lists p").all_text_contents()]
    assert bool(lists) == (name == "long names")
    whole = [
        re.sub(r"list (\d+)", lambda found: f"{{{lists[int(found[1]) - 1]}}}", text)
        for text in page.locator("td.rule").all_text_contents()
    ]
    assert sorted(whole) == sorted(rules)
    assert printed_faults(page, tmp_path / "page.pdf", texts.all_text_contents()) == []
    if rules and not page.locator("#picture").count():
        assert page.locator("#outline .end:visible").count() == len(rules)


def test_a_small_tree_is_printed_as_a_picture_and_a_large_one_folded(visit, tmp_path):
    _, X, y = case("numbers")
    X = X[["age", "income"]]
    page = visit(sw.DecisionTreeRegressor(max_depth=2).fit(X, y))
    page.emulate_media(media="print")
    assert page.is_visible("#picture svg")
    assert not page.is_visible("#outline")
    page = visit(sw.DecisionTreeRegressor(min_samples_leaf=5, prune=None).fit(X, y))
    assert (
        printed_faults(page, tmp_path / "page.pdf", ["The tree is folded to fit", "the 100 largest of"]) == []
    )


@pytest.mark.parametrize(
    ("style", "on_screen", "on_paper"),
    [
        ("#findings li { height: 0; margin: 0 }", "overlap", "overlap"),
        ("td.rule { display: block; height: 5px; overflow: hidden }", "cut off", "not printed"),
        ("h1 { position: relative; left: 90vw; white-space: nowrap }", "the page scrolls", None),
        ("time { white-space: normal } td.rule { display: block; width: 4em !important }", "broken", None),
        ("figure svg text { translate: 300px }", "cut off", None),
        ("figure svg text { font-size: 40px !important }", "overlap", "overlap"),
        ("@page { margin: 0 } h1 { position: relative; left: -20px }", "cut off", "off the page"),
    ],
)
def test_the_checks_can_fail(visit, tmp_path, style, on_screen, on_paper):
    page = visit(case("event")[0])
    rules = page.locator("td.rule").all_text_contents()
    page.add_style_tag(content=style)
    assert any(fault.startswith(on_screen) for fault in screen_faults(page))
    if on_paper:
        assert any(fault.startswith(on_paper) for fault in printed_faults(page, tmp_path / "page.pdf", rules))
