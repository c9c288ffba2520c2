"""Scorecards: their points, bands, calibration and outputs."""

import re

import numpy as np
import openpyxl
import pandas as pd
import pytest

import splitwood as sw
from samples import awkward, mixed, orders
from targets import RUNNERS, check


def applicants(rows, seed=0, columns=20):
    """Many correlated scores that each tell a little, an age whose risk turns, a home and a grade."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame((rng.normal(size=(rows, 1)) + rng.normal(size=(rows, columns))).round(1)).add_prefix("s")
    odds = 0.08 * X.sum(axis=1) - 2
    X["age"], X["home"] = rng.integers(18, 90, rows) * 1.0, rng.choice(["own", "rent", "other"], rows)
    X["grade"] = pd.Categorical.from_codes(rng.integers(0, 5, rows), list("EDCBA"), ordered=True)
    odds += ((X.age - 65) / 35) ** 2 + 0.8 * (X.home == "rent") - 0.3 * X.grade.cat.codes
    is_missing = rng.random(rows) < 0.1
    X.loc[is_missing, "age"] = np.nan
    return X, np.where(odds + is_missing + rng.logistic(size=rows) > 0, "bad", "good")


@pytest.fixture(scope="module")
def model():
    return sw.AdditiveClassifier().fit(*applicants(12_000))


def test_points_are_whole_and_stand_for_the_odds(model):
    X, _ = applicants(2000, 1)
    card = sw.scorecard(model, base_score=500, base_odds=10, points_to_double=40)
    shares = card.predict_proba(X)
    np.testing.assert_allclose(shares[:, 1] / shares[:, 0], 10 * 2 ** ((card.points(X) - 500) / 40))
    assert all(type(row["points"]) is int for row in card.table)
    assert (np.diff(sw.scorecard(model, good="bad").points(X)[np.argsort(card.points(X))][::400]) < 0).all()


def test_the_table_gives_a_rows_points_by_hand():
    X, y = applicants(6000, columns=0)
    card = sw.scorecard(sw.AdditiveClassifier().fit(X[["home"]], y))
    start, *bands = card.table
    for home in "own", "rent", "other":
        (band,) = (row for row in bands if home in row["band"])
        assert card.points({"home": home}) == start["points"] + band["points"]
    assert sum("missing" in row["band"] for row in bands) == sum("new" in row["band"] for row in bands) == 1


@pytest.mark.parametrize(("columns", "bands"), [(12, 6), (3, 2)])
def test_bands_are_few_large_and_monotonic(model, columns, bands):
    table = sw.scorecard(model, max_columns=columns, max_bands=bands).table.to_pandas()
    assert table.column.nunique() == columns
    for name, own in table.groupby("column"):
        assert own.rows.sum() == 12_000
        known = own[~own.band.str.endswith("is missing")]
        assert len(known) <= bands
        assert known.rows.min() >= 20
        assert name == "home" or abs(np.sign(np.diff(known.points)).sum()) == len(known) - 1


@pytest.mark.parametrize("columns", [12, 4])
def test_it_is_calibrated_whatever_it_leaves_out(model, columns):
    X, y = applicants(60_000, 1)
    predicted = sw.scorecard(model, max_columns=columns).predict_proba(X)[:, 0]
    by_fifth = pd.DataFrame({"predicted": predicted, "observed": y == "bad"}).groupby(
        pd.qcut(predicted, 5), observed=True
    )
    np.testing.assert_allclose(by_fifth.mean().predicted, by_fifth.mean().observed, atol=0.03)


def test_it_says_what_it_gives_up(model):
    X, y = applicants(20_000, 1)
    card = sw.scorecard(model, X, y, max_columns=5)
    assert card.comparison["scorecard"]["roc_auc"] == sw.evaluate(card, X, y)["event"]["roc_auc"]
    assert 0 < card.comparison["model"]["roc_auc"] - card.comparison["scorecard"]["roc_auc"] < 0.06
    explained = np.corrcoef(card.decision_function(X), model.decision_function(X))[0, 1] ** 2
    assert card.points_scale.kept_share == pytest.approx(explained, abs=0.05)
    assert f"It leaves out {len(sw.terms(model)) - 5} terms" in " ".join(card.notes)


@pytest.mark.parametrize("target", RUNNERS)
@pytest.mark.parametrize(
    "rows", [applicants(2000, columns=2), awkward(), (orders(900), orders(900).pop("late"))]
)
def test_exports_agree(target, rows):
    X, y = rows
    X = X.drop(columns="late", errors="ignore")
    check(
        target,
        sw.scorecard(sw.AdditiveClassifier().fit(X, y)),
        X.head(200).astype({"grade": object} if "grade" in X else {}),
    )


def test_a_column_may_be_named_points():
    X, y = applicants(2000, columns=0)
    card = sw.scorecard(sw.AdditiveClassifier().fit(X.rename(columns={"age": "points"}), y))
    assert "points_input" in [one.name for one in sw.export_onnx(card).graph.input]
    with pytest.raises(ValueError, match="prefix"):
        sw.export_sql(card)


def test_it_saves_and_writes_its_table(tmp_path):
    X, y = awkward()
    card = sw.scorecard(sw.AdditiveClassifier().fit(X.rename(columns={"select": "=1+1"}), y))
    sw.save(card, tmp_path / "card")
    assert str(sw.scorecard(sw.load(tmp_path / "card"))) == str(card)
    card.write(tmp_path / "card.xlsx")
    book = openpyxl.load_workbook(tmp_path / "card.xlsx")
    assert [*book["Scorecard"].values][1:] == [tuple(row.values()) for row in card.table]
    assert {cell.data_type for row in book["Scorecard"] for cell in row} == {"s", "n"}
    card.write(tmp_path / "card.csv")
    written = pd.read_csv(tmp_path / "card.csv")
    assert written.points.tolist() == [row["points"] for row in card.table]
    assert not written.band.str.startswith("=").any()


def test_it_keeps_no_names_from_a_column_that_it_leaves_out(tmp_path):
    rng = np.random.default_rng(0)
    people, shared = rng.integers(0, 12, 6000), rng.normal(size=(6000, 1))
    X = pd.DataFrame(shared + 0.3 * rng.normal(size=(6000, 3))).add_prefix("s")
    y = 0.5 * X.sum(axis=1) + 2 * (people % 2) + rng.logistic(size=6000) > 1
    X["clerk"] = [f"Person {one}" for one in people]
    model = sw.AdditiveClassifier().fit(X, y)
    assert sw.terms(model)[0].name == "clerk"
    sw.save(sw.scorecard(model, max_columns=1), tmp_path / "card")
    card = sw.load(tmp_path / "card")
    assert "clerk" not in [term.name for term in sw.terms(card)]
    assert card.schema.columns[-1].categories == ()
    assert sw.evaluate(card, X, y)["event"]["roc_auc"] > 0.7


def test_what_is_refused(model):
    X, y = applicants(500)
    for call, message in (
        (lambda: sw.scorecard(sw.AdditiveClassifier().fit(*mixed())), "two classes, and this one has 3"),
        (lambda: sw.scorecard(sw.AdditiveRegressor().fit(X, X.s0)), "predicts a number"),
        (lambda: sw.scorecard(sw.AdditiveClassifier().fit(X, y, offset=X.s0)), "offset"),
        (lambda: sw.scorecard(model, points_to_double=0), "points_to_double must be"),
        (lambda: sw.scorecard(model, points_to_double=1e-3), "worth a point"),
        (lambda: sw.scorecard(model, good="fine"), "The good class"),
        (lambda: sw.scorecard(model, X), "both X and y"),
        (lambda: sw.scorecard(sw.scorecard(model), max_bands=3), "already"),
    ):
        with pytest.raises(ValueError, match=message):
            call()


def test_the_command(cli):
    X, y = applicants(3000, columns=2)
    X.assign(outcome=y).to_csv("loans.csv", index=False)
    cli("fit", "loans.csv", "--target", "outcome", "--model", "additive", "-o", "model")
    printed = cli(
        "scorecard", "model", "loans.csv", "-o", "card", "--table", "card.xlsx", "--base-score", 700
    ).out
    assert "At 700, the odds of good are 50 to 1" in printed
    assert "On its training rows, which flatter both, its AUC is" in printed
    assert printed.startswith(cli("show", "card").out)
    assert (
        cli("predict", "card", "loans.csv").table.points.tolist()
        == sw.scorecard(sw.load("card")).points(X).tolist()
    )
    assert "use --table" in cli("scorecard", "model", "-o", "card.csv", ok=False).err
    points = cli("predict", "card", "loans.csv").table.points[0]
    assert re.search(rf"this row +{points}\n", cli("explain", "card", "loans.csv", "--row", 0).out)


def test_good_is_good_even_if_it_is_the_rarer_class():
    X, y = applicants(2000)
    y = np.where(y == "bad", "Good", "Bad")
    card = sw.scorecard(sw.AdditiveClassifier().fit(X, y))
    assert card.points(X)[y == "Good"].mean() > card.points(X)[y == "Bad"].mean()


def test_bands_go_where_they_decide():
    X = {"x": np.arange(2000)}
    assert sw.scorecard(sw.AdditiveClassifier().fit(X, X["x"] >= 700)).score(X, X["x"] >= 700) > 0.98
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=9000), "rare": rng.random(9000) < 0.007})
    card = sw.scorecard(sw.AdditiveClassifier().fit(X, X.x + 4 * X.rare + rng.logistic(size=9000) > 3))
    assert {row["column"] for row in card.table} == {None, "x", "rare"}
