"""A score that is reported for rows not trained on is the score on fresh rows."""

import json

import numpy as np
import pytest
from worlds import METHODS, SIZED, amounts, events, with_copies

import splitwood as sw

COPIES = ["none", "some", "all", "new ids"]


@pytest.mark.parametrize("copies", ["none", "all"])
@pytest.mark.parametrize("method", METHODS)
def test_the_command_s_accuracy(cli, method, copies):
    X, y = with_copies(*events(700)[:2], copies)
    X.assign(y=np.where(y, "yes", "no")).to_csv("t.csv", index=False)
    reported = json.loads(cli("fit", "t.csv", "--target", "y", "--model", method, "--json", "-o", "m").out)
    fresh, _, chance = events(5000, seed=9)
    truth = np.where(sw.load("m").predict(fresh) == "yes", chance, 1 - chance).mean()
    assert reported["scores"]["accuracy"] == pytest.approx(truth, abs=0.06)  # three standard errors


@pytest.mark.parametrize("copies", COPIES)
@pytest.mark.parametrize("kind", [sw.RandomForestRegressor, sw.ExtraTreesRegressor, sw.BaggingRegressor])
def test_the_out_of_bag_score(kind, copies):
    model = kind(bootstrap=True, oob_score=True).fit(*with_copies(*amounts(1000)[:2], copies))
    X, y, _ = amounts(5000, seed=9)
    assert model.oob_score_ == pytest.approx(
        model.score(X.assign(ticket=0)[model.feature_names_in_], y), abs=0.03
    )


@pytest.mark.parametrize("copies", COPIES)
def test_boosting_s_validation_loss(copies):
    model = sw.GradientBoostingRegressor().fit(*with_copies(*amounts(1000)[:2], copies))
    X, y, _ = amounts(5000, seed=9)
    fresh = np.mean((model.predict(X.assign(ticket=0)[model.feature_names_in_]) - y) ** 2)
    assert model.validation_loss_[-1] == pytest.approx(fresh, rel=0.15)


@pytest.mark.parametrize("copies", COPIES[1:])
@pytest.mark.parametrize("kind", SIZED)
def test_copies_make_no_model_worse(kind, copies):
    fresh, _, chance = events(5000, seed=9)

    def brier(how):
        model = kind().fit(*with_copies(*events(600)[:2], how))
        predicted = model.predict_proba(fresh.assign(ticket=0)[model.feature_names_in_])[:, 1]
        return np.mean((predicted - chance) ** 2 + chance * (1 - chance))

    assert brier(copies) < 1.05 * brier("none")


@pytest.mark.parametrize("kind", SIZED)
def test_a_table_too_small_to_validate_is_learned(kind):
    assert kind().fit([[0, 0], [1, 1]], [0, 1]).predict([[2, 2], [0, 0]]).tolist() == [1, 0]
    corners = [[0, 0], [0, 1], [1, 0], [1, 1]]
    if kind is not sw.AdditiveClassifier:  # which adds a pair only if held-out rows say so
        assert kind().fit(corners, [0, 1, 1, 0]).predict(corners).tolist() == [0, 1, 1, 0]
