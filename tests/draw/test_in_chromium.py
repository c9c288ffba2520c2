"""The SVG as a browser draws it."""

import numpy as np
import pandas as pd
import pytest

import splitwood as sw
from page_layout import screen_faults
from samples import AWKWARD

NAMES = ["NetFractionRevolvingBurden", "MSinceMostRecentInqexcl7days", "Income (€, a year)", "region"]
WIDE = ["W" * 70, "a question that goes on and on, as those in a survey do, to its end", "Доход", "地域"]
# The bounds of each line of text, less the space above and below its letters, and of each rounded box.
MEASURE = """() => {
  const bounds = (one, trim) => {
    const { x, y, width, height } = one.getBBox();
    return [x, y + trim * height, x + width, y + (1 - trim) * height];
  };
  const all = (selector) => [...document.querySelectorAll(selector)];
  return [all("tspan").map((one) => bounds(one, 0.1)), all("rect[rx]").map((one) => bounds(one, 0)),
          bounds(document.querySelector("rect"), 0), all("tspan").map((one) => one.textContent.trim())];
}"""


@pytest.fixture(scope="module")
def page(browser):
    return browser.new_page()


def fitted(kind, names, seed=0):
    rng = np.random.default_rng(seed)
    numbers, codes = rng.normal(size=(3, 3000)), rng.integers(0, 30, 3000)
    categories = np.array([*AWKWARD, *(f"Northern territory {code}" for code in range(23))])[codes]
    X = pd.DataFrame(
        dict(zip(names, [*numbers[:2].round(1), (4e5 * numbers[2]).round(), categories], strict=True))
    )
    X = X.mask(rng.random(X.shape) < 0.03)
    score = pd.Series(numbers.sum(axis=0) + np.sin(codes) + rng.normal(size=3000), name=names[1] + "?")
    if kind == "number":
        return sw.DecisionTreeRegressor(max_leaf_nodes=16, max_depth=7).fit(X, 1e6 * score)
    if kind == "chaid":
        return sw.CHAIDClassifier(max_depth=2).fit(X, score > 1)
    count = {"event": 2, "few": 6, "many": 26}[kind]
    y = pd.qcut(score, count, labels=False).map(lambda code: f"{code} {names[0]}")
    return sw.DecisionTreeClassifier(max_leaf_nodes=16, max_depth=7).fit(X, y)


def meet(first, second):
    return ((first[:, None, :2] < second[:, 2:]) & (first[:, None, 2:] > second[:, :2])).all(axis=2)


def within(first, second):
    return ((first[:, None, :2] >= second[:, :2]) & (first[:, None, 2:] <= second[:, 2:])).all(axis=2)


@pytest.mark.parametrize("names", [NAMES, WIDE], ids=["long", "wide"])
@pytest.mark.parametrize("kind", ["event", "few", "many", "number", "chaid"])
def test_no_text_overlaps_or_leaves_its_card(page, kind, names):
    model = fitted(kind, names)
    for direction in "auto", "down", "right":
        page.set_content(sw.export_svg(model, direction=direction, title=" ".join(names * 2)))
        texts, boxes, (_, _, width, _), lines = map(np.array, page.evaluate(MEASURE))
        page.set_viewport_size({"width": int(width) + 100, "height": 900})
        assert screen_faults(page) == []
        # A card's band is a box within its own, which holds all that touches it.
        outer = boxes[within(boxes, boxes).sum(axis=1) == 1]
        assert lines[(meet(texts, outer) & ~within(texts, outer)).any(axis=1)].tolist() == []


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["event", "few", "number"])
def test_sixteen_leaves_fit_a_page_with_their_names_whole(page, kind, seed):
    model = fitted(kind, NAMES, seed)
    page.set_content(sw.export_svg(model))
    _, _, (_, _, width, height), lines = page.evaluate(MEASURE)
    smallest = min(
        map(float, page.eval_on_selector_all("text", "all => all.map(one => one.getAttribute('font-size'))"))
    )
    assert model.get_n_leaves() == 16
    assert smallest * min(190 / width, 277 / height) * 72 / 25.4 >= 7
    for feature in model.model_.used_features:
        assert any(NAMES[feature] in line for line in lines)
