import numpy as np
import pandas as pd
import pytest

import splitwood as sw
from samples import ESTIMATORS, loans, mixed


@pytest.mark.parametrize("kind", [tasks["classification"] for tasks in ESTIMATORS.values()])
def test_a_threshold_changes_the_answers_and_not_the_probabilities(kind, tmp_path):
    X, y = mixed(classes=2)
    shares, model = kind().fit(X, y).predict_proba(X), kind(threshold=0.2, positive=0).fit(X, y)
    sw.save(model, tmp_path / "model")
    for one in model, sw.load(tmp_path / "model"):
        np.testing.assert_array_equal(one.predict_proba(X), shares)
        np.testing.assert_array_equal(one.predict(X), np.where(shares[:, 0] >= 0.2, 0, 1))


def test_costs_beat_the_usual_threshold_on_a_rare_event():
    (X, y), (new, truth) = loans(), loans(seed=1)
    assert (y == "yes").mean() == pytest.approx(0.02, abs=0.005)

    def cost(model):
        predicted = model.predict(new)
        return (
            20 * ((truth == "yes") & (predicted == "no")).sum()
            + ((truth == "no") & (predicted == "yes")).sum()
        )

    model = sw.DecisionTreeClassifier(costs={"yes": 20}).fit(X, y)
    assert cost(model) < 0.8 * cost(sw.with_decision(model, threshold=0.5))
    assert sw.evaluate(model, new, truth)["cost"]["mean"] == pytest.approx(cost(model) / len(new))


MATRIX = [[0, 1, 1], [1, 0, 7], [3, 3, 0]]


@pytest.mark.parametrize(
    "costs", [MATRIX, {(1, 2): 7, 2: 3}, {1: {2: 7}, "2": 3}, pd.DataFrame(MATRIX).iloc[::-1, [1, 2, 0]]]
)
def test_each_way_of_writing_costs(costs, tmp_path):
    X, y = mixed()
    sw.save(model := sw.GradientBoostingClassifier(n_estimators=9, costs=costs).fit(X, y), tmp_path / "model")
    cheapest = (model.predict_proba(X) @ MATRIX).argmin(axis=1)
    np.testing.assert_array_equal(sw.load(tmp_path / "model").predict(X), cheapest)


@pytest.mark.parametrize(
    ("common", "rare", "event"),
    [("stay", "churn", "churn"), ("Yes", "No", "Yes"), (1, 0, 1), (True, False, True)],
)
def test_the_usual_event(common, rare, event):
    X, y = [[0]] * 4, [common] * 3 + [rare]
    assert sw.evaluate(sw.DecisionTreeClassifier().fit(X, y), X, y)["event"]["class"] == event


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"positive": "x"}, "positive class is 'x', but the classes are '0', '1', '2'"),
        ({"threshold": 0.3}, "for two classes"),
        ({"threshold": 30}, "from 0 to 1"),
        ({"threshold": 0.3, "costs": MATRIX}, "not both"),
        ({"costs": [[0, 1], [1, 0]]}, "3 rows"),
        ({"costs": {5: 1}}, "class in the costs is '5'"),
        ({"costs": {1: np.nan}}, "finite number"),
        ({"costs": np.eye(3)}, "right costs more"),
        ({"costs": np.zeros((3, 3))}, "no mistake costs more"),
    ],
)
def test_mistakes(settings, message):
    with pytest.raises(ValueError, match=message):
        sw.DecisionTreeClassifier(**settings).fit(*mixed())


def test_the_default_tree_finds_a_rare_event():
    new, truth = loans(seed=9)
    models = [sw.DecisionTreeClassifier().fit(*loans(6000, seed)) for seed in range(3)]
    assert np.mean([sw.evaluate(model, new, truth)["event"]["roc_auc"] for model in models]) > 0.7
