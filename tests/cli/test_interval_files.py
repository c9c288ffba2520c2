"""The prediction intervals that `fit` gives a regression unasked."""

import io
import json

import numpy as np
import pandas as pd
import pytest

import splitwood as sw
from splitwood.io import chunks

QUICK = {"n_estimators": 30, "early_stopping": False, "max_depth": 3}


def noisy(rows, seed):
    """Return rows whose mean depends on `x`, and whose spread on `site`."""
    random = np.random.default_rng(seed)
    x, site = random.uniform(size=rows), random.choice(["calm", "wild"], rows)
    y = 10 * (x > 0.5) + random.normal(size=rows) * np.where(site == "wild", 3, 0.5)
    return pd.DataFrame({"x": x, "site": site, "y": y})


def covered(model, table):
    found = sw.predict(model, table, interval=0.9).to_pandas()
    return ((found.lower <= table.y.to_numpy()) & (table.y.to_numpy() <= found.upper)).to_numpy()


def test_the_command_writes_and_scores_intervals(cli, monkeypatch):
    noisy(3000, 0).to_csv("old.csv", index=False)
    (new := noisy(4000, 1)).to_csv("new.csv", index=False)
    cli("fit", "old.csv", "--target", "y", "--set", "max_depth=1", "-o", "m")
    text = cli("predict", "m", "new.csv", "--interval", 0.8).out
    found = pd.read_csv(io.StringIO(text))
    assert list(found) == ["prediction", "lower", "upper"]
    inside = new.y.between(found.lower, found.upper)
    assert inside.groupby(new.site).mean().tolist() == pytest.approx([0.8, 0.8], abs=0.07)
    scores = json.loads(cli("evaluate", "m", "new.csv", "--interval", 0.8, "--json").out)["interval"]
    assert (scores["level"], scores["coverage"]) == (0.8, pytest.approx(inside.mean()))

    # The tree doesn't test the site, so only the intervals need it.
    new.drop(columns="site").to_csv("bare.csv", index=False)
    assert "interval" not in json.loads(cli("evaluate", "m", "bare.csv", "--json").out)
    for name in "predict", "evaluate":
        fault = cli(name, "m", "bare.csv", "--interval", 0.8, ok=False).err
        assert "'site' which the intervals need" in fault
        assert "such as 0.9" in cli(name, "m", "new.csv", "--interval", 90, ok=False).err
    monkeypatch.setattr(chunks, "LARGE_BYTES", 0)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 30_000)
    assert cli("predict", "m", "new.csv", "--interval", 0.8).out == text


@pytest.mark.parametrize(
    ("method", "options", "is_large"),
    [
        ("forest", {"n_estimators": 40, "min_samples_leaf": 20}, False),
        ("cart", {"max_depth": 1, "test": noisy(200, 2)}, False),
        ("boosting", QUICK, True),
        ("boosting", QUICK | {"test": noisy(200, 2)}, True),
    ],
)
def test_every_validation_gives_intervals_that_cover(cli, monkeypatch, method, options, is_large):
    noisy(5000, 0).to_csv("old.csv", index=False)
    if is_large:
        monkeypatch.setattr(chunks, "LARGE_BYTES", 0)
        monkeypatch.setattr(chunks, "CHUNK_BYTES", 50_000)
    result = sw.fit("old.csv", "y", method, **options)
    assert ("interval" in result.scores) == ("test" in options)
    assert covered(result.model, noisy(4000, 1)).mean() == pytest.approx(0.9, abs=0.03)


def test_intervals_cover_new_groups():
    def patients(seed):
        random = np.random.default_rng(seed)
        patient = np.arange(400).repeat(5)
        height, level = random.normal(size=(2, 400))[:, patient]
        return pd.DataFrame({"patient": patient, "height": height, "y": random.normal(level, 0.1)})

    model = sw.fit(patients(0), "y", group="patient", size="best", prune=None).model
    assert covered(model, patients(1)).mean() == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize("is_large", [False, True])
def test_a_model_that_relies_on_a_date_has_the_intervals_of_later_rows(cli, monkeypatch, is_large):
    days = np.arange(1300)
    y = days / 20 + np.random.default_rng(0).normal(size=1300)
    table = pd.DataFrame({"day": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"), "y": y})
    table[:1200].to_csv("old.csv", index=False)
    if is_large:
        monkeypatch.setattr(chunks, "LARGE_BYTES", 0)
    model = sw.fit("old.csv", "y", max_depth=6, max_bins=255).model
    # Shuffled folds would reach about 2 above the prediction, and the trend climbs by 5 in these days.
    assert (table.y[1200:] <= model.predict_interval(table[1200:])[:, 1]).mean() > 0.95


def test_intervals_can_be_left_out(cli):
    noisy(200, 0).to_csv("old.csv", index=False)
    cli("fit", "old.csv", "--target", "y", "--set", "intervals=False", "-o", "m")
    assert "no prediction intervals" in cli("predict", "m", "old.csv", "--interval", 0.9, ok=False).err
    cli("fit", "old.csv", "--target", "site", "-o", "m")
    assert "for a regression" in cli("evaluate", "m", "old.csv", "--interval", 0.9, ok=False).err
