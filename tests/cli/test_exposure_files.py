"""Exposure, offsets and lists of quantiles, from files."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import splitwood as sw
from splitwood.evaluation.amounts import TargetTally
from splitwood.io import chunks, excerpt

QUICK = {"n_estimators": 30, "early_stopping": False, "max_depth": 2}
QUICK_FLAGS = [word for name, value in QUICK.items() for word in ("--set", f"{name}={value}")]


def policies(rows=4000, seed=0):
    """Return policies whose yearly rate of claims is 0.8 for the young, and 0.2 for the others."""
    random = np.random.default_rng(seed)
    age, years = random.uniform(18, 70, rows).round(2), random.uniform(0.1, 2, rows).round(3)
    claims = random.poisson(np.where(age < 35, 0.8, 0.2) * years)
    return pd.DataFrame(
        {
            "age": age,
            "fuel": random.choice(["diesel", "petrol", "electric"], rows),
            "years": years,
            "claims": claims,
            "amount": random.gamma(2 * claims, 500).round(2),
        }
    )


TABLE = policies()
COUNTS = TABLE.drop(columns="amount")
LOGGED = COUNTS.assign(known=np.log(COUNTS.years)).drop(columns="years")


def written(table, name="policies.csv", **options):
    table.to_csv(name, index=False, **options)
    return name


def printed(outcome):
    """Return the table that the command printed, to the last bit."""
    return pd.read_csv(io.StringIO(outcome.out), dtype=str).map(float)


def in_chunks(monkeypatch, size):
    monkeypatch.setattr(chunks, "LARGE_BYTES", 0)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", size)


def test_a_count_over_an_exposure_is_a_rate(cli):
    path = written(COUNTS, sep=";", decimal=",")
    fitted = cli("fit", path, "--target", "claims", "--exposure", "years", "-o", "m")
    assert "regression of claims, as a rate for each unit of years" in fitted.out
    assert "--set criterion=poisson" in fitted.err
    model = sw.load("m")
    assert model.schema.names == ["age", "fuel"]
    rates = printed(cli("predict", "m", path)).prediction
    assert rates.groupby(COUNTS.age < 35).mean().tolist() == pytest.approx([0.2, 0.8], rel=0.1)
    totals = printed(cli("predict", "m", path, "--exposure", "years")).prediction
    assert totals.tolist() == (rates * COUNTS.years).tolist()
    assert totals.sum() == pytest.approx(COUNTS.claims.sum())

    scores = json.loads(cli("evaluate", "m", path, "--json").out)
    assert scores["training_rows"]
    assert scores["deviance"]["glm"]
    assert scores["interval"]["level"] == 0.9
    table = sw.read_table(path, like=model)
    assert scores == {"target": "claims"} | sw.evaluate(model, table, table["claims"])
    renamed = written(COUNTS.rename(columns={"years": "term"}), "renamed.csv")
    assert "--exposure" in cli("evaluate", "m", renamed, ok=False).err
    assert json.loads(cli("evaluate", "m", renamed, "--exposure", "term", "--json").out) == scores


@pytest.mark.parametrize(
    ("table", "target", "exposure", "settings", "loss", "power"),
    [
        (COUNTS, "claims", "years", {}, "poisson", 1),
        (TABLE.drop(columns="claims"), "amount", "years", {}, "tweedie", 1.5),
        (TABLE.drop(columns="claims").round({"amount": 0}), "amount", "years", {}, "tweedie", 1.5),
        (TABLE.query("claims > 0").drop(columns="years"), "amount", "claims", {}, "gamma", 2),
        (COUNTS, "claims", "years", {"power": 1.3}, "tweedie", 1.3),
        (COUNTS, "claims", None, {"loss": "poisson"}, "poisson", 1),
    ],
)
def test_the_loss_suits_the_target(table, target, exposure, settings, loss, power):
    result = sw.fit(table[:1000], target, "boosting", exposure=exposure, intervals=False, **QUICK, **settings)
    assert (result.model.criterion, result.scores["deviance"]["power"]) == (loss, power)
    assert result.model.glm is not None
    assert result.scores["deviance"]["glm"]


def test_blanks_in_place_of_zeros_are_refused_unless_they_have_no_exposure():
    table = TABLE[:1000].assign(amount=TABLE.amount.where(TABLE.claims > 0))
    with pytest.raises(ValueError, match=r"'amount' is missing in \d+% of the rows.*write 0"):
        sw.fit(table, "amount", exposure="years", drop="claims")
    assert sw.fit(table, "amount", exposure="claims", drop="years").scores["deviance"]["power"] == 2


def test_a_loss_makes_boosting_the_default_and_a_negative_total_is_noted():
    table = TABLE[:500].drop(columns="claims")
    assert sw.fit(table, "amount", power=1.3, **QUICK).model.criterion == "tweedie"
    notes = sw.fit(table.assign(amount=np.r_[-5, table.amount[1:]]), "amount", exposure="years").notes
    assert any("negative in 1 row" in str(note) for note in notes)


def test_a_stacks_members_get_the_suited_losses():
    options = {f"boosting__{name}": value for name, value in QUICK.items()} | {"cart__max_depth": 1}
    table, members = COUNTS[:300], ["cart", "boosting"]
    model = sw.fit(table, "claims", "stacking", exposure="years", estimators=members, **options).model
    assert {member.criterion for member in model.structure.members} == {"poisson"}


def test_large_counts_are_counts_and_whole_money_is_not():
    random = np.random.default_rng(0)
    assert TargetTally.of(random.poisson(200, 500).astype(float)).are_counts
    assert not TargetTally.of(random.gamma(2, 2000, 500).round()).are_counts
    assert not TargetTally.of(np.array([-1.0, 0, 1, 2])).are_amounts


def test_an_offset_chooses_boosting_and_is_needed_to_predict(cli):
    fitted = cli("fit", written(LOGGED), "--target", "claims", "--offset", "known", *QUICK_FLAGS, "-o", "m")
    assert "--set loss=poisson, and 'known' is added to the prediction's logarithm" in fitted.err
    totals = printed(cli("predict", "m", "policies.csv")).prediction
    assert (totals / COUNTS.years).groupby(COUNTS.age < 35).mean().tolist() == pytest.approx(
        [0.2, 0.8], rel=0.2
    )
    assert sw.predict(sw.load("m"), LOGGED[:2].to_dict("records"))["prediction"].to_pylist() == [*totals[:2]]

    other = written(LOGGED.rename(columns={"known": "log_term"}), "other.csv")
    fault = cli("predict", "m", other, "-o", "out.csv", ok=False).err
    assert "no column 'known'" in fault
    assert "--offset" in fault
    assert not Path("out.csv").exists()
    assert printed(cli("predict", "m", other, "--offset", "log_term")).prediction.equals(totals)
    gap = written(LOGGED.assign(known=LOGGED.known.mask(LOGGED.index == 7)), "gap.csv")
    assert "The offset 'known' is missing or infinite in 1 row" in cli("predict", "m", gap, ok=False).err
    assert "wasn't fitted with an --exposure" in cli("predict", "m", gap, "--exposure", "age", ok=False).err


def test_an_offset_adds_to_the_log_odds_of_two_classes():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.normal(size=2000), "prior": random.normal(0, 2, 2000)})
    table["y"] = random.logistic(table.x + table.prior) > 0
    result = sw.fit(table, "y", offset="prior", **QUICK)
    assert result.scores["event"]["roc_auc"] > 0.87
    found = sw.predict(result.model, {"x": [0, 0], "prior": [0, 1]})["probability_True"].to_numpy()
    assert np.diff(np.log(found / (1 - found))) == pytest.approx(1)
    assert len(sw.predict(result.model, [])) == 0
    with pytest.raises(ValueError, match="is for a number or two classes, and 'fuel' has 3"):
        sw.fit(LOGGED, "fuel", offset="known")


def changed(**cells):
    table = COUNTS[:300].astype(dict.fromkeys(cells, object))
    table.loc[5, list(cells)] = list(cells.values())
    return table


@pytest.mark.parametrize(
    ("table", "flags", "message"),
    [
        (changed(years=-1), "", "The exposure 'years' is negative in 1 row"),
        (changed(years=None), "", "The exposure 'years' is missing or infinite in 1 row"),
        (changed(years=0, claims=1), "", "The exposure 'years' is 0 in 1 row whose target isn't"),
        (changed(years=1).assign(years="long"), "", "The exposure 'years' must hold numbers"),
        (changed(years=1).assign(years=0, claims=0), "", "The exposure 'years' is 0 in every row"),
        (changed(years=1).assign(claims=["a", "b"] * 150), "", "--exposure is for a count or an amount"),
        (changed(years=1), "--task classification", "--exposure is for a count or an amount"),
        (changed(years=1), "--keep years", "'years' is given to both --exposure and --keep"),
        (changed(years=1), "--weight years", "'years' is given to both --weight and --exposure"),
        (changed(years=1), "--offset age --model forest", "--offset is for --model boosting, not forest"),
        (changed(years=1), "--model boosting --set loss=gamma", "The target 'claims' is 0 in"),
        (changed(claims=-1), "--model boosting --set loss=poisson", "'claims' is negative in 1 row"),
    ],
)
def test_a_bad_exposure_is_named(cli, table, flags, message):
    words = "fit", written(table), "--target", "claims", "--exposure", "years", *flags.split(), "-o", "m"
    assert message in cli(*words, ok=False).err
    assert not Path("m").exists()


def test_rows_without_exposure_are_ignored_and_frequencies_repeat_rows():
    def tree(table, **options):
        result = sw.fit(table, "claims", exposure="years", max_depth=1, intervals=False, **options)
        return result.model.predict(COUNTS[:20]), result.scores["rows"]

    table = COUNTS[:500]
    plain, rows = tree(table)
    padded, padded_rows = tree(pd.concat([table, table[:50].assign(years=0.0, claims=0)]))
    assert padded == pytest.approx(plain)
    assert padded_rows == rows
    times = np.arange(500) % 3 + 1
    repeated = tree(table.loc[table.index.repeat(times)])[0]
    assert tree(table.assign(n=times), frequency="n")[0] == pytest.approx(repeated)


def test_a_test_table_has_its_own_exposure():
    test = policies(2000, seed=1)
    scores = sw.fit(COUNTS, "claims", exposure="years", test=test, max_depth=1).scores
    assert scores["deviance"]["actual"] == pytest.approx(test.claims.sum())
    assert scores["deviance"]["glm"]
    assert scores["interval"]["coverage"] > 0.87


@pytest.mark.parametrize("is_large", [False, True])
def test_a_list_of_quantiles_is_scored_and_written(cli, monkeypatch, is_large):
    if is_large:
        in_chunks(monkeypatch, 30_000)
    random = np.random.default_rng(0)
    x = random.uniform(size=3000)
    path = written(pd.DataFrame({"x": x, "y": random.normal(3 * x)}))
    flags = "--model", "boosting", "--set", "quantile=[0.1,0.5,0.9]", "--set", "effort=0", "--json", "-o", "m"
    scores = json.loads(cli("fit", path, "--target", "y", *flags).out)["scores"]["quantiles"]
    assert [one["coverage"] for one in scores] == pytest.approx([0.1, 0.5, 0.9], abs=0.05)
    assert all(one["glm"] for one in scores)
    found = printed(cli("predict", "m", path))
    assert list(found) == ["prediction_0.1", "prediction_0.5", "prediction_0.9"]
    assert (found.to_numpy() == sw.load("m").predict(x[:, None])).all()


@pytest.mark.parametrize(("table", "role"), [(COUNTS, {"exposure": "years"}), (LOGGED, {"offset": "known"})])
def test_chunks_give_the_same_model_and_scores(cli, monkeypatch, table, role):
    path = written(table)

    def fitted():
        sw.save(sw.fit(path, "claims", "boosting", **role, **QUICK).model, "m")
        return sw.load("m")

    whole = fitted()
    scores = json.loads(cli("evaluate", "m", path, "--json").out)
    in_chunks(monkeypatch, 20_000)
    assert json.loads(cli("evaluate", "m", path, "--json").out) == scores
    small = fitted()
    assert (small.predict(table) == whole.predict(table)).all()
    in_chunks(monkeypatch, 50_000)
    large = fitted()
    assert (small.predict_interval(table) == large.predict_interval(table)).all()
    assert small.held_out_scores == large.held_out_scores
    assert small.held_out_scores["deviance"]["glm"]


def test_one_zero_outside_the_excerpt_rules_out_gamma(cli, monkeypatch):
    in_chunks(monkeypatch, 20_000)
    monkeypatch.setattr(excerpt, "MOST_ROWS", 200)
    table = COUNTS.assign(claims=np.random.default_rng(0).gamma(2, 500, len(COUNTS)))
    table.loc[2345, "claims"] = 0
    model = sw.fit(written(table), "claims", "boosting", exposure="years", intervals=False, **QUICK).model
    assert model.criterion == "tweedie"


def test_compare_takes_settings(cli):
    words = (
        "compare",
        written(COUNTS[:800]),
        "--target",
        "claims",
        "--exposure",
        "years",
        "--model",
        "boosting",
    )
    cli(*words, *QUICK_FLAGS, "--set", "loss=tweedie", "--set", "power=1.3", "-o", "m")
    assert sw.load("m").held_out_scores["deviance"]["power"] == 1.3
    assert sw.load("m").intervals
    assert "has a parameter 'los'" in cli(*words, "--model", "cart", "--set", "los=1", ok=False).err


def test_workers_give_the_same_file(cli, monkeypatch):
    in_chunks(monkeypatch, 50_000)
    words = "fit", written(COUNTS), "--target", "claims", "--exposure", "years", "--set", "max_bins=255"
    cli(*words, "--set", "max_depth=2", "-o", "here")
    cli(*words, "--set", "max_depth=2", "--workers", 2, "-o", "there")
    assert sw.load("there").intervals
    assert Path("there").read_bytes() == Path("here").read_bytes()
