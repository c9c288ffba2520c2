import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import splitwood as sw
from samples import loans, panel, random_walk
from splitwood.learn.tree.cart import Cart


def fit(cli, *words):
    outcome = cli("fit", "table.csv", "--json", "-o", "model", *words)
    return json.loads(outcome.out), outcome.err


@pytest.mark.parametrize(
    "words",
    [(), ("--group", "Customer_ID"), ("--drop", "customer_id"), ("--model", "forest"), ("--time", "month")],
    ids=str,
)
def test_a_panel_with_random_labels_scores_as_chance(cli, words):
    (table := panel()).to_csv("table.csv", index=False)
    found, notices = fit(cli, "--target", "churn", *words)
    assert found["scores"]["accuracy"] == pytest.approx(0.5, abs=0.05)
    assert found["scores"]["event"]["roc_auc"] == pytest.approx(0.5, abs=0.05)
    if "forest" in words:  # it isn't pruned, so it learns its customers by heart and still scores as chance
        assert sw.evaluate(sw.load("model"), table, table.churn)["accuracy"] > 0.8
    else:
        assert found["leaves"] <= 3
    assert ("looks like an id and repeats" in notices) == ("--group" not in words)
    assert "customer_id" not in sw.load("model").feature_names_in_


@pytest.mark.parametrize(
    ("name", "spell", "is_id"),
    [
        ("Customer", str, True),
        ("PatientNo", str, True),
        ("ref", "C{:05}".format, True),
        ("x", "{:08x}-aaaa-bbbb-cccc-123456789012".format, True),
        ("hhid", str, True),
        ("contact", "user{}@example.com".format, True),
        ("district_id", str, False),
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


@pytest.mark.parametrize(
    ("name", "spell"), [("catchment", "near {}x".format), ("cell", "P{:04}".format), ("zip_id", int)]
)
def test_a_place_is_a_predictor(cli, name, spell):
    rng = np.random.default_rng(0)
    place, (latitude, longitude, effect) = rng.integers(0, 150, 2000), rng.normal(size=(3, 150)).round(3)
    table = pd.DataFrame(
        {name: map(spell, place), "latitude": latitude[place], "longitude": longitude[place]}
    )
    table = table.assign(rooms=rng.integers(1, 6, 2000), age=rng.integers(0, 90, 2000))
    table.assign(y=effect[place] + rng.normal(0, 0.3, 2000)).to_csv("table.csv", index=False)
    found, _ = fit(cli, "--target", "y", "--size", "best")
    assert found["group"] is None
    assert name in found["importances"]
    assert found["scores"]["r2"] > 0.8


def test_customers_without_a_telling_name_are_caught_by_their_rows(cli):
    table = panel(60)
    table.insert(0, "who", table.pop("customer_id"))
    table.to_csv("table.csv", index=False)
    assert fit(cli, "--target", "churn")[0]["group"] == "who"
    table.assign(who=table.who.map("C{}".format), churn=np.arange(720) % 5).to_csv("table.csv", index=False)
    assert fit(cli, "--target", "churn")[0]["group"] == "who"


@pytest.mark.parametrize("method", ["cart", "forest", "boosting"])
def test_a_model_that_leans_on_a_date_is_scored_forward_too(cli, method):
    table, words = random_walk(), ("--target", "y", "--model", method)
    table.assign(day=table.day.mask(table.index == 5)).to_csv("table.csv", index=False)
    found, _ = fit(cli, *words)
    assert found["forward_scores"]["time"] == "day"
    assert found["forward_scores"]["rmse"] > 3 * found["scores"]["rmse"]
    table.assign(y=table.x + np.random.default_rng(1).normal(0, 0.3, 1000)).to_csv("table.csv", index=False)
    assert fit(cli, *words)[0]["forward_scores"] is None


def test_forward_scores_in_text(cli):
    table = random_walk(300)
    table.assign(y=table.y > table.y.median()).to_csv("table.csv", index=False)
    for command in "fit", "compare":
        words = command, "table.csv", "--target", "y", "--model", "cart"
        assert "Forward in time, on 250 rows (5 later periods of day" in cli(*words).out
    assert "Forward" not in cli(*words, "--time", "day", "--keep", "day").out


@pytest.mark.parametrize("method", ["cart", "forest", "boosting", "stacking"])
def test_the_training_rows_are_recognised_in_any_form(cli, method):
    X, y = loans(600)
    table = X.assign(y=np.where(X.debt > 0.7, "yes", y))
    table.to_csv("table.csv", index=False)
    table.sample(frac=1, random_state=0).iloc[:, ::-1].to_parquet("again.parquet", index=False)
    table.assign(debt=table.debt + 0.001).to_csv("new.csv", index=False)
    scores = fit(cli, "--target", "y", "--model", method, "--test", "again.parquet")[0]["scores"]
    assert scores["training_rows"]
    assert sw.evaluate(sw.load("model"), X, table.y)["training_rows"]
    for path, is_training in ("again.parquet", True), ("new.csv", False):
        assert json.loads(cli("evaluate", "model", path, "--json").out)["training_rows"] is is_training
        assert ("training rows" in cli("evaluate", "model", path).out) is is_training


def test_a_test_file_of_the_training_rows_is_not_called_new(cli):
    Path("table.csv").write_text("sex,lived,n\nf,yes,344\nf,no,126\nm,yes,367\nm,no,1364\n")
    for command in "fit", "compare":
        words = "--target", "lived", "--frequency", "n", "--model", "cart", "--test", "table.csv"
        text = cli(command, "table.csv", *words).out
        assert "These are the training rows" in text
        assert "not trained on" not in text


def test_the_event_is_known_to_every_fit(cli, monkeypatch):
    events, train = [], Cart.train
    monkeypatch.setattr(Cart, "train", lambda tree, rows: events.append(tree.positive) or train(tree, rows))
    pd.DataFrame({"x": np.arange(60) % 7, "y": ["Rare", *"ab" * 29, "a"]}).to_csv("table.csv", index=False)
    found, _ = fit(cli, "--target", "y", "--positive", "rare")
    assert found["scores"]["event"]["class"] == "Rare"
    assert (events[0], events.count("Rare"), events.count(None)) == ("Rare", 5, 1)  # one fold lacks it


def test_roles_can_be_undone(cli):
    table = panel(100)
    table.assign(visits=table.month.dt.month).to_csv("table.csv", index=False)  # or its rows would be copies
    assert fit(cli, "--target", "churn", "--no-group", "--size", "best")[0]["scores"]["accuracy"] > 0.9
    fit(cli, "--target", "churn", "--time", "month", "--keep", "month", "--keep", "customer_id")
    assert {"month", "customer_id"} <= set(sw.load("model").feature_names_in_)


def test_time_shows_a_drift_that_shuffling_hides(cli):
    days = np.random.default_rng(0).permutation(600)
    table = pd.DataFrame(
        {"day": pd.Timestamp("2020") + pd.to_timedelta(days, "D"), "x": days / 7, "y": days * 1.5}
    )
    table.to_csv("table.csv", index=False)
    assert fit(cli, "--target", "y")[0]["scores"]["rmse"] < 20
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
    (cart,) = (one for one in json.loads(cli(*words, "--json").out)["methods"] if one["name"] == "small cart")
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
        (["--costs", "blank.csv"], "no cost of taking 'no' for 'yes'"),
        (["--frequency", "late"], "not both"),
        (["--group", "default"], "both --target and --group"),
        (["--test", "blank.csv"], "'default'"),
        (["--test", "new.csv", "-o", "new.csv"], "won't be overwritten"),
    ],
)
def test_slips(cli, files, words, message):
    Path("blank.csv").write_text(",no,yes\nno,0,\nyes,5,0\n")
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


def test_a_date_in_unix_seconds_is_scored_forward_too(cli):
    table = random_walk()
    table["timestamp"] = 1_600_000_000 + np.random.default_rng(0).integers(1, 9000, len(table)).cumsum()
    table.drop(columns="day").to_csv("t.csv", index=False)
    found = json.loads(cli("fit", "t.csv", "--target", "y", "--json").out)
    assert found["forward_scores"]["time"] == "timestamp"


@pytest.mark.parametrize(("days", "time"), [(1500, "Year"), (360, "Month")])
def test_a_date_in_three_columns_is_scored_forward_too(cli, days, time):
    day = (table := random_walk(days)).pop("day").dt
    table.assign(Year=day.year, Month=day.month, Day=day.day).to_csv("t.csv", index=False)
    found = json.loads(cli("fit", "t.csv", "--target", "y", "--json").out)
    assert found["forward_scores"]["time"] == time
    assert found["forward_scores"]["rmse"] > 2 * found["scores"]["rmse"]
