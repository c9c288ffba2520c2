import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import splitwood as sw
from samples import loans, panel


def fit(cli, *words):
    outcome = cli("fit", "table.csv", "--json", "-o", "model", *words)
    return json.loads(outcome.out), outcome.err


@pytest.mark.parametrize(
    "words",
    [(), ("--group", "Customer_ID"), ("--drop", "customer_id"), ("--model", "forest"), ("--time", "month")],
    ids=str,
)
def test_a_panel_with_random_labels_scores_as_chance(cli, words):
    panel().to_csv("table.csv", index=False)
    found, remarks = fit(cli, "--target", "churn", *words)
    assert found["scores"]["accuracy"] == pytest.approx(0.5, abs=0.05)
    assert found["scores"]["event"]["roc_auc"] == pytest.approx(0.5, abs=0.05)
    assert found["leaves"] <= 3 or found["trees"] > 1
    assert ("looks like an id and repeats" in remarks) == ("--group" not in words)
    assert "customer_id" not in sw.load("model").feature_names_in_


@pytest.mark.parametrize(
    ("name", "spell", "is_id"),
    [
        ("Customer", str, True),
        ("PatientNo", str, True),
        ("ref", "C{:05}".format, True),
        ("x", "{:08x}-aaaa-bbbb-cccc-123456789012".format, True),
        ("hhid", str, True),
        ("heat_index", str, False),
        ("number", str, False),
        ("town", "town {0}x".format, False),
        ("region_id", lambda code: code % 8, False),
    ],
)
def test_what_counts_as_a_repeating_id(cli, name, spell, is_id):
    table = panel(60).sample(frac=1, random_state=0)
    table.assign(**{name: table.pop("customer_id").map(spell)}).to_csv("table.csv", index=False)
    assert fit(cli, "--target", "churn")[0]["group"] == (name if is_id else None)


def test_roles_can_be_undone(cli):
    panel(100).to_csv("table.csv", index=False)
    assert fit(cli, "--target", "churn", "--no-group")[0]["scores"]["accuracy"] > 0.9
    fit(cli, "--target", "churn", "--time", "month", "--keep", "month", "--keep", "customer_id")
    assert {"month", "customer_id"} <= set(sw.load("model").feature_names_in_)


def test_time_shows_a_drift_that_shuffling_hides(cli):
    days = np.random.default_rng(0).permutation(600)
    table = pd.DataFrame(
        {"day": pd.Timestamp("2020") + pd.to_timedelta(days, "D"), "x": days / 7, "y": days * 1.5}
    )
    table.to_csv("table.csv", index=False)
    assert fit(cli, "--target", "y")[0]["scores"]["rmse"] < 10
    for method in "cart", "forest", "stacking":
        assert fit(cli, "--target", "y", "--time", "day", "--model", method)[0]["scores"]["rmse"] > 50


@pytest.fixture
def files(cli):
    for name, seed in ("table.csv", 0), ("new.csv", 1):
        X, y = loans(6000, seed)
        X.assign(default=y, weight=np.arange(6000) % 5 + 1).to_csv(name, index=False)
    return "--target", "default", "--weight", "weight"


def test_a_test_file_scores_as_evaluate_does(cli, files):
    scores = fit(cli, *files, "--test", "new.csv", "--cost", "yes=20")[0]["scores"]
    again = json.loads(cli("evaluate", "model", "new.csv", "--json").out)
    assert again["weighted"]
    assert scores | {"target": "default"} == again | {"method": "the test file"}
    words = "compare", "table.csv", *files, "--test", "new.csv", "--cost", "yes=20", "--model", "cart"
    (cart,) = (one for one in json.loads(cli(*words, "--json").out)["methods"] if one["name"] == "cart")
    assert cart["roc_auc"]["mean"] == pytest.approx(scores["event"]["roc_auc"])
    assert cart["cost"]["mean"] == pytest.approx(scores["cost"]["mean"])
    assert "captured" in cli(*words).out


def test_decisions_and_leaves_in_predictions(cli, files):
    Path("costs.csv").write_text("actual;YES;no\nno;1;\nyes;0;19,0\n")
    fit(cli, *files, "--costs", "costs.csv")
    table = cli("predict", "model", "new.csv", "--leaf").table
    assert ((table.prediction == "yes") == (table.probability_yes > 0.05)).all()
    assert set(table.prediction) == {"yes", "no"}
    assert set(cli("predict", "model", "new.csv", "--threshold", "100%").table.prediction) == {"no"}
    assert "stable" in cli("evaluate", "model", "new.csv", "--leaves", "-o", "gains.csv").out
    gains = pd.read_csv("gains.csv").set_index("leaf")["size"]
    assert gains.to_dict() == pd.read_csv("new.csv").weight.groupby(table.leaf).sum().to_dict()


def test_a_table_of_counts(cli):
    Path("table.csv").write_text("sex,lived,n\nf,yes,344\nf,no,126\nm,yes,367\nm,no,1364\n")
    found, _ = fit(cli, "--target", "lived", "--frequency", "n")
    assert (found["leaves"], found["scores"]["accuracy"]) == (2, pytest.approx(1708 / 2201))
    leaves = json.loads(cli("evaluate", "model", "table.csv", "--leaves", "--json").out)["leaves"]
    assert leaves[0]["low"] == pytest.approx(leaves[0]["training_low"])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--group", "home"], "has 3 groups"),
        (["--time", "home"], "needs dates or numbers"),
        (["--positive", "maybe"], "classes are 'no', 'yes'"),
        (["--keep", "weight"], "both --weight and --keep"),
        (["--cost", "yes"], "ACTUAL=COST"),
        (["--costs", "new.csv"], "isn't square"),
        (["--costs", "gap.csv"], "no cost of taking 'no' for 'yes'"),
        (["--frequency", "late"], "not both"),
        (["--group", "default"], "both --target and --group"),
        (["--test", "gap.csv"], "'default'"),
        (["--test", "new.csv", "-o", "new.csv"], "won't be overwritten"),
    ],
)
def test_slips(cli, files, words, message):
    Path("gap.csv").write_text(",no,yes\nno,0,\nyes,5,0\n")
    assert message in cli("fit", "table.csv", *files, *words, ok=False).err


def test_loans_nest_in_customers_and_a_product_stays_a_predictor(cli):
    table = panel(150).assign(loan_id=np.arange(1800) // 2)
    table.to_csv("table.csv", index=False)
    assert fit(cli, "--target", "churn")[0]["group"] == "customer_id"
    assert (
        "100% of its rows share their customer_id"
        in fit(cli, "--target", "churn", "--test", "table.csv")[0]["scores"]["method"]
    )
    products = np.random.default_rng(0).integers(0, 25, 1800)
    table[["age"]].assign(product_id=products, y=products > 9).to_csv("table.csv", index=False)
    assert fit(cli, "--target", "y")[0]["group"] is None


def test_a_changing_rate_does_not_pass_for_skill(cli):
    rng, month = np.random.default_rng(0), np.arange(3600) // 300
    table = pd.DataFrame({"month": month, "x": rng.integers(0, 2, 3600), "y": rng.random(3600) < month / 20})
    table.to_csv("table.csv", index=False)
    event = fit(cli, "--target", "y", "--time", "month", "--set", "min_samples_split=9999")[0]["scores"][
        "event"
    ]
    assert (event["roc_auc"], event["deciles"][0]["lift"]) == pytest.approx((0.5, 1))
