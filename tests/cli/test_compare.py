import json

import numpy as np
import pandas as pd
import pytest

import splitwood as sw
from samples import PENGUINS, PLAY, orders


def test_every_method_that_suits_is_ranked_and_the_winner_saved(cli):
    orders(120).to_csv("orders.csv", index=False)
    found = json.loads(cli("compare", "orders.csv", "--target", "late", "--json", "-o", "m").out)
    names, losses = zip(*((one["name"], one["brier"]["mean"]) for one in found["methods"]), strict=True)
    assert {"always guess", "logistic", "cart", "c45", "forest", "boosting", "stacking"} < set(names)
    assert list(losses) == sorted(losses)
    assert sw.load("m").method == found["winner"]
    assert len(cli("predict", "m", "orders.csv").table) == 120


def test_its_scores_are_those_of_fit(cli):
    start = PENGUINS, "--target", "body_mass_g", "--model", "cart", "--json"
    found = {one["name"]: one for one in json.loads(cli("compare", *start).out)["methods"]}
    assert set(found) == {"always guess", "linear", "cart", "small cart"}
    assert found["small cart"]["mae"]["mean"] == pytest.approx(
        json.loads(cli("fit", *start).out)["scores"]["mae"], 0.01
    )


def test_it_says_what_a_readable_tree_gives_up(cli):
    out = cli("compare", PENGUINS, "--target", "species", "--model", "cart", "--model", "forest").out
    assert "more error than the best ensemble (forest)" in out


def test_a_baseline_may_lead(cli):
    x = np.random.default_rng(0).normal(size=(100, 2))
    pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": x.sum(axis=1)}).to_csv("line.csv", index=False)
    assert (
        "linear. The best that can be saved is"
        in cli("compare", "line.csv", "--target", "y", "--model", "cart").out
    )


def test_a_method_that_does_not_suit(cli):
    assert (
        "c45" in cli("compare", PENGUINS, "--target", "body_mass_g", "--model", "c45", ok=False).err.lower()
    )
    assert "always guess" in cli("compare", PLAY, "--target", "play", "--model", "id3").out
