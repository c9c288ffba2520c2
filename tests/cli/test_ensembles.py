import json

import numpy as np
import pytest

import splitwood as sw
from samples import PENGUINS
from splitwood.learn.ensemble.forest import RandomForest
from splitwood.methods import METHODS


def test_help_lists_every_method(cli):
    assert "|".join(METHODS) in cli("fit", "--help").out
    assert (
        "Did you mean 'forest'?"
        in cli("fit", PENGUINS, "--target", "sex", "--model", "forrest", ok=False).err
    )


@pytest.mark.parametrize("target", ["species", "body_mass_g"])
@pytest.mark.parametrize("method", ["forest", "extra-trees", "bagging", "adaboost"])
def test_fit_predict_evaluate_and_show(method, target, cli):
    summary = json.loads(
        cli(
            "fit",
            PENGUINS,
            "--target",
            target,
            "--model",
            method,
            "--set",
            "n_estimators=20",
            "-o",
            "m",
            "--json",
        ).out
    )
    assert summary["scores"]["accuracy" if target == "species" else "r2"] > 0.8
    assert summary["scores"]["method"] == (
        "out of bag" if method in ("forest", "bagging") else "5-fold cross-validation"
    )
    assert len(cli("predict", "m", PENGUINS).table) == 344
    assert "Scores on" in cli("evaluate", "m", PENGUINS).out
    assert "shuffled" in cli("show", "m").out
    assert "Tree:" in cli("show", "m", "--tree", 1).out
    assert "trees are 0 to" in cli("show", "m", "--tree", 20, ok=False).err
    assert "--tree 0" in cli("show", "m", "--nodes", ok=False).err
    assert "for a single tree" in cli("splits", "m", PENGUINS, ok=False).err


def test_out_of_bag_scores_need_no_refit_and_skip_rows_that_every_tree_saw(cli, monkeypatch):
    fits, train = [], RandomForest.train
    monkeypatch.setattr(RandomForest, "train", lambda *given: fits.append(train(*given)) or fits[-1])
    outcome = cli(
        "fit", PENGUINS, "--target", "species", "--model", "forest", "--set", "n_estimators=2", "--json"
    )
    scores, (forest,) = json.loads(outcome.out)["scores"], fits
    assert scores["rows"] == np.isfinite(forest.details["oob_decision_function"][:, 0]).sum() < 344
    assert scores["accuracy"] == pytest.approx(forest.details["oob_score"])


def test_the_tree_of_an_ensemble_can_be_set(cli):
    start = "fit", PENGUINS, "--target", "species", "--model", "bagging", "--set", "n_estimators=3"
    cli(*start, "--set", "estimator=c45", "--set", "estimator.max_depth=1", "-o", "m")
    assert sw.load("m").get_depth() == 1
    assert sw.load("m").parameters["estimator"]["method"] == "c45"
    assert "one of cart, id3" in cli(*start, "--set", "estimator=forest", ok=False).err
    assert "doesn't apply to cart" in cli(*start, "--set", "estimator.confidence=0.1", ok=False).err
