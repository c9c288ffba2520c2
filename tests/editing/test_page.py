"""The editor in real Chromium."""

import numpy as np
import pandas as pd
import pytest

import splitwood as sw
from samples import awkward

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture
def visit(browser, serve):
    """Return a function that opens an editor's page, which must raise nothing and load nothing else."""
    context, faults = browser.new_context(viewport={"width": 1366, "height": 768}), []

    def load(editor, server=None):
        server, page = server or serve(editor), context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on(
            "request", lambda request: request.url.startswith(server.origin) or faults.append(request.url)
        )
        page.goto(server.address)
        page.wait_for_selector("#candidates h3")
        return page

    yield load
    context.close()
    assert faults == []


def does(page, action, text):
    """Click a button or press a key, and wait for the page to say what came of it."""
    page.click(action) if action.startswith("#") else page.keyboard.press(action)
    expect(page.locator("#message")).to_contain_text(text)


def test_a_whole_edit(table, visit, tmp_path):
    X, y = table
    editor = sw.TreeEditor(X[:450], y[:450], X_val=X[450:], y_val=y[450:])
    page = visit(editor)
    expect(page.locator("#caveat")).to_contain_text("guided the edits")
    expect(page.locator("#candidates tbody b")).to_have_text([one.feature for one in editor.candidates(0)])

    page.click("#candidates button:has-text('amount')")
    page.fill(".threshold", "1000")
    low, late = X.amount <= 1000, y == "yes"
    figures = [
        text
        for rows in (low[:450], low[450:])
        for text in (str(rows.sum()), f"{late[rows.index][rows].mean():.1%}")
    ]
    expect(page.locator("#preview tbody tr:first-child td")).to_have_text(["1. ≤ 1000", *figures])
    expect(page.locator("#recurs")).to_contain_text("of 100 resamples")
    does(page, "#apply", "Split node 0")

    page.click("#node-2")
    page.select_option("#choose", label="city")
    page.wait_for_selector("#categories")
    does(page, "#apply", "Split node 2")
    page.click("#node-1")
    page.click("#growth summary")
    page.check("#barred label:has-text('zip') input")
    does(page, "#grow", "from node 1")
    assert not editor.model.tree_.is_leaf[1]
    assert 2 not in editor.model.used_features
    leaves = editor.model.get_n_leaves()

    page.click("#node-0")
    page.locator(".handle circle").hover()
    box = page.locator(".handle circle").bounding_box()
    page.mouse.down()
    page.mouse.move(box["x"] + 40, box["y"] + 30, steps=5)
    page.mouse.up()
    dragged = float(page.input_value(".threshold"))
    does(page, "#apply", "Moved node 0")
    assert editor.model.tree_.threshold[0] == dragged > 1000
    assert editor.model.get_n_leaves() == leaves

    page.click("#node-2")
    for city, branch in {"Zürich": "2", "São Paulo": "2", '"Oslo, Norway"': "1"}.items():
        page.get_by_label(f"Branch of {city}").select_option(label=branch)
    does(page, "#apply", "Moved node 2")
    high = X[X.amount > dragged]
    assert (
        editor.model.apply(high) == editor.model.tree_.first_child[2] + (high.city != "Oslo, Norway")
    ).all()

    does(page, "#collapse", "Collapsed node 2")
    page.select_option("#decision", label="no")
    does(page, "#decide", "Set leaf 2")
    expect(page.locator("#node-2")).to_contain_text("set by hand")
    does(page, "#undo", "Undid")
    page.reload()
    expect(page.locator("#node-2")).to_have_attribute("aria-selected", "true")
    does(page, "#redo", "Redid")
    does(page, "#save", "Saved")

    saved = sw.load(tmp_path / "policy.splitwood")
    assert set(saved.predict(high)) == {"no"}
    exec((tmp_path / "policy_edits.py").read_text("utf-8"), names := {"X": X[:450], "y": y[:450]})
    np.testing.assert_allclose(names["model"].predict_proba(X), saved.predict_proba(X))


def test_by_keyboard(table, visit, tmp_path):
    editor = sw.TreeEditor(*table).split(0, "amount", at=1000)
    page = visit(editor)
    page.wait_for_selector(".handle")
    page.focus("#fold")
    page.keyboard.press("Tab")
    page.keyboard.press("e")
    for _ in range(5):
        page.keyboard.press("Tab")
    expect(page.locator(".handle")).to_be_focused()
    page.keyboard.press("ArrowRight")
    does(page, "Enter", "Moved node 0")
    assert 1000 < editor.model.tree_.threshold[0] < 1100
    page.keyboard.press("ArrowDown")
    does(page, "g", "from node 1")
    does(page, "Delete", "Collapsed node 1")
    does(page, "Control+z", "Undid")
    does(page, "Control+s", "Saved")
    assert sw.load(tmp_path / "policy.splitwood").get_n_leaves() > 2


def test_an_empty_branch_and_a_stale_tab(table, visit, serve):
    editor = sw.TreeEditor(*table).split(0, "amount", at=1000).split(1, "city")
    server = serve(editor)
    first, second = visit(editor, server), visit(editor, server)
    first.fill(".threshold", "1e9")
    expect(first.locator("#preview")).to_contain_text("would be empty")
    does(first, "#apply", "would be empty")
    second.click("#node-1")
    second.wait_for_selector("#recurs")
    does(first, "#undo", "Undid")
    does(second, "#grow", "another tab")
    expect(second.locator(".node")).to_have_count(3)
    assert editor.model.get_n_leaves() == 2


def test_many_categories(visit):
    codes = np.arange(3000) % 300
    X = pd.DataFrame({"shop": [f"{'north' if code % 2 else 'south'} {code}" for code in codes]})
    editor = sw.TreeEditor(X, codes * 1.5)
    page = visit(editor)
    page.click("#candidates button")
    page.select_option("#cut", index=10)
    expect(page.locator("#preview tbody tr:last-child td").nth(1)).to_have_text("100")
    page.fill("#find-category", "NORTH")
    page.select_option("#together", label="branch 3")
    does(page, "#apply", "Split node 0")
    assert editor.model.tree_.n_node_samples.tolist() == [3000, 1450, 50, 1500]


def test_users_text_stays_text(visit):
    X, y = awkward()
    name = "<img src=x onerror=alert(1)>"
    page = visit(sw.TreeEditor(X.set_axis([name, "select"], axis=1), y).split(0, name))
    expect(page.locator("#categories")).to_contain_text("</script><b>")
    page.select_option("#others", "1")
    does(page, "#apply", name)
    assert page.locator("img").count() == 0
