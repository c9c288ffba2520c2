"""A leaf's decision holds wherever a prediction is made or shown."""

import json
from dataclasses import replace

import numpy as np
import pytest

import splitwood as sw
from targets import RUNNERS, check


@pytest.fixture
def policy(table):
    """Leaf 1 is told the class that its rows don't say."""
    X, y = table
    editor = sw.TreeEditor(X, y, threshold=0.6).split(0, "amount", at=1200).split(2, "city")
    plain = editor.model
    assert set(plain.predict(X[X.amount <= 1200])) == {"no"}
    return editor.decide(1, "yes").model, plain, np.where(X.amount <= 1200, "yes", plain.predict(X))


def test_the_library(table, policy):
    (X, y), (model, plain, expected) = table, policy
    for same in model, sw.TreeEditor(X, y, model).model:
        assert (same.predict(X) == expected).all()
    with pytest.raises(ValueError, match="set by hand"):
        sw.prune(model, "cost_complexity", ccp_alpha=0)
    assert (model.predict_proba(X) == plain.predict_proba(X)).all()
    assert set(sw.with_decision(model, threshold=1).predict(X[X.amount <= 1200])) == {"yes"}
    assert sw.predict(model, X)["prediction"].to_pylist() == expected.tolist()
    assert sw.evaluate(model, X, y)["accuracy"] == pytest.approx((expected == y).mean())
    assert sw.rules(model)[0].prediction == "yes"
    assert {one.leaf: one.prediction for one in sw.gains_table(model, X, y)}[1] == "yes"
    assert f"{(expected == y).mean():.1%}" in sw.export_html(model, X, y)
    assert sw.TreeEditor(X, y, model).decide(1, None).model.tree_.decisions is None


def test_the_rule_is_the_reason_against_a_row(table, policy):
    X, model = table[0], policy[0]
    found = sw.predict(model, X[X.amount <= 1200], reasons=1, against="no")
    assert all("amount" in reason for reason in found["reason_1"].to_pylist())


def test_the_command(table, policy, cli):
    (X, y), (model, _, expected) = table, policy
    X.assign(late=y).to_csv("orders.csv", index=False)
    sw.save(model, "model")
    assert (cli("predict", "model", "orders.csv").table.prediction == expected).all()
    assert json.loads(cli("evaluate", "model", "orders.csv", "--json").out)["accuracy"] == pytest.approx(
        (expected == y).mean()
    )
    explained = cli("explain", "model", "orders.csv", "--row", X.amount.argmin()).out
    assert "late = yes" in explained
    assert "set by hand" in explained
    assert cli("show", "model").out.startswith("Edited tree")


@pytest.mark.parametrize("target", RUNNERS)
def test_exports(table, policy, target):
    X = table[0]
    check(target, policy[0], X)
    limit = sw.TreeEditor(X.drop(columns="amount"), X.amount).split(0, "city").decide(2, 500).model
    assert set(limit.predict(X)[limit.apply(X) == 2]) == {500}
    check(target, limit, X)


def test_a_typed_row_in_the_report(policy, browser, tmp_path):
    (path := tmp_path / "report.html").write_text(sw.export_html(policy[0]), "utf-8")
    page = browser.new_page()
    page.goto(path.as_uri())
    page.fill("#field-3", "100")
    assert page.inner_text("#answer").startswith("The tree predicts yes")


@pytest.mark.parametrize("decisions", [{0: 1}, {1: 2}, {1: 0.5}, {1: -1}])
def test_a_wrong_decision_in_a_file_is_refused(policy, decisions, tmp_path):
    tree = policy[0].tree
    wrong = np.array([decisions.get(node, np.nan) for node in range(tree.node_count)])
    sw.save(replace(policy[0], structure=replace(tree, decisions=wrong)), tmp_path / "model")
    with pytest.raises(ValueError, match="a leaf's decision is wrong"):
        sw.load(tmp_path / "model")
