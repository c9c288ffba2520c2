import shutil
import subprocess
from dataclasses import replace
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.inspection import DecisionBoundaryDisplay, PartialDependenceDisplay, permutation_importance

import splitwood as sw
from samples import AWKWARD, awkward, mixed, numbers, orders
from splitwood.draw import painting
from splitwood.draw.layout import squeezed, tidy_centres


@given(st.lists(st.tuples(st.integers(0, 2), st.floats(1, 50)), max_size=40))
def test_no_two_nodes_of_a_depth_overlap(steps):
    parents, depths, sizes = [0], [0], np.array([9, *(size for _, size in steps)])
    for advance, _ in steps:
        parents.append(min(parents[-1] + advance, len(parents) - 1))
        depths.append(depths[parents[-1]] + 1)
    centres = tidy_centres(parents, sizes)
    assert (centres - sizes / 2).min() == pytest.approx(0, abs=1e-9)
    width = np.bincount(depths, sizes).max() + 1
    narrow = squeezed(centres, sizes, np.array(depths), width)
    assert (abs(narrow - width / 2) <= (width - sizes) / 2 + 1e-9).all()
    for one, other in combinations(range(len(parents)), 2):
        assert (
            depths[one] != depths[other]
            or min(centres[other] - centres[one], narrow[other] - narrow[one])
            > (sizes[one] + sizes[other]) / 2 - 1e-9
        )


def long_labels():
    X, y = mixed(600, classes=12)
    categories = pd.Series(X[:, 2]).map(
        lambda code: f"WWW MMM a category with a very long name, number {code}"
    )
    return sw.CHAIDClassifier(max_depth=2).fit(pd.DataFrame({"W" * 45: categories, "x": X[:, 0]}), y)


@pytest.mark.parametrize(
    ("make", "direction"),
    [
        (long_labels, "down"),
        (long_labels, "right"),
        (lambda: sw.DecisionTreeRegressor(max_leaf_nodes=200).fit(*numbers()), "auto"),
    ],
)
@pytest.mark.parametrize("fonts", [painting._FONTS, ()], ids=["installed", "Matplotlib's"])
def test_drawn_text_never_overlaps(make, direction, fonts, figures, monkeypatch):
    monkeypatch.setattr(painting, "_FONTS", fonts)
    ax = sw.plot_tree(make(), direction=direction)
    ax.figure.canvas.draw()
    texts = np.array([text.get_window_extent().extents for text in ax.texts])
    left, bottom, right, top = texts.T
    meets = (
        (left[:, None] < right)
        & (right[:, None] > left)
        & (bottom[:, None] < top - 1)
        & (top[:, None] - 1 > bottom)
    )
    assert len(texts) > 20
    assert meets.sum() == len(texts)
    assert left.min() >= 0
    assert right.max() <= ax.figure.bbox.width


def shown(svg):
    return "".join(ElementTree.fromstring(svg.encode()).itertext())


@pytest.mark.filterwarnings("ignore:No installed font")
def test_names_appear_as_typed(figures):
    X, y = awkward()
    model = sw.ID3Classifier(max_depth=1).fit(X.iloc[:, :1], y)
    ax = sw.plot_tree(model, direction="right")
    ax.figure.canvas.draw()
    for text in (
        shown(sw.export_svg(model)),
        sw.export_rules(model),
        " ".join(one.get_text() for one in ax.texts),
    ):
        assert [category for category in AWKWARD if category not in text] == []


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_graphviz_shows_names_as_typed():
    X, y = awkward()
    dot = sw.export_dot(sw.ID3Classifier(max_depth=1).fit(X.iloc[:, :1], y))
    text = shown(
        subprocess.run(["dot", "-Tsvg"], input=dot, capture_output=True, encoding="utf-8", check=True).stdout
    )
    assert [category for category in AWKWARD if category not in text] == []


@pytest.mark.parametrize("export", [sw.export_svg, sw.export_dot])
def test_one_tree_of_an_ensemble(export):
    model = sw.GradientBoostingClassifier(n_estimators=2).fit(*mixed())
    assert all(part in export(model, tree=1) for part in ("step", "2: "))
    with pytest.raises(ValueError, match="Say which, such as tree=0"):
        export(model)


def test_dates_folds_and_notebooks():
    X = orders()
    model = sw.DecisionTreeClassifier(prune=None)
    assert "<svg" not in str(model._repr_mimebundle_())
    model.fit(X[["day"]], X.late)
    assert "≤ 202" in shown(model._repr_mimebundle_()["image/svg+xml"])
    assert "leaves folded" in sw.export_svg(model, max_depth=1)


def test_scikit_learns_inspection_tools(penguins, figures):
    X, y = penguins
    model = sw.GradientBoostingClassifier(n_estimators=20).fit(X := X.dropna(), y := y[X.index])
    columns = ["bill_length_mm", "island"]
    display = PartialDependenceDisplay.from_estimator(
        model, X, columns, target="Adelie", categorical_features=columns[1:]
    )
    curve = display.pd_results[0].average[0]
    assert curve[0] > curve[-1]
    assert (
        columns[0]
        in X.columns[permutation_importance(model, X, y, n_repeats=2).importances_mean.argsort()[-2:]]
    )
    pair = X[["bill_length_mm", "bill_depth_mm"]]
    assert DecisionBoundaryDisplay.from_estimator(
        sw.DecisionTreeClassifier().fit(pair, y), pair
    ).response.shape[:2] == (100, 100)


def test_letters_that_no_font_has_get_one_notice(cli, figures, monkeypatch, caplog):
    own = [font for font in painting.font_manager.fontManager.ttflist if font.name == "DejaVu Sans"]
    own = [font for font in own if font.weight == 400]  # as many scripts' fonts have no bold
    own = [replace(font, name="Plain Sans") for font in own]
    monkeypatch.setattr(painting, "_FONTS", ["Plain Sans"])
    monkeypatch.setattr(painting.font_manager.fontManager, "ttflist", own)
    model = sw.DecisionTreeClassifier(max_depth=1).fit({"年齢": [1, 2]}, ["नहीं", "हाँ"])
    with pytest.warns(UserWarning, match="No installed font") as caught:
        sw.plot_tree(model).figure.canvas.draw()
    assert [one.message.notice.kind for one in caught] == ["missing_font"]
    sw.save(model, "m")
    for name in "a.png", "a.pdf":
        (line,) = cli("export", "m", "-o", name).err.splitlines()
        assert "Use SVG, or install a font" in line
    assert not cli("export", "m", "-o", "a.svg").err
    assert not caplog.records
