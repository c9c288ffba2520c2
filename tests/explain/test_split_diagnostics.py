import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import naive
import splitwood as sw
from samples import PLAY, STUDENTS, mixed


def scores(model, X, y, **options):
    return {record.feature: record.score for record in sw.split_table(model.fit(X, y), X, y, **options)}


def test_the_weather_table():
    X = pd.read_csv(PLAY)
    play, hours = X.pop("play"), X.pop("hours")
    gains = {"outlook": 0.2467, "humidity": 0.1518, "windy": 0.0481, "temperature": 0.0292}
    ratios = {"outlook": 0.1564, "humidity": 0.1518, "windy": 0.0488, "temperature": 0.0188}
    drops = {"outlook": 1.6622, "temperature": 0.4797, "windy": 0.2821, "humidity": 0.2723}
    assert scores(sw.ID3Classifier(), X, play) == pytest.approx(gains, abs=1e-4)
    assert scores(sw.C45Classifier(), X, play) == pytest.approx(ratios, abs=1e-4)
    assert scores(sw.ID3Classifier(), X, play, criterion="gain_ratio") == pytest.approx(ratios, abs=1e-4)
    assert scores(sw.ID3Regressor(), X, hours, criterion="std") == pytest.approx(drops, abs=1e-4)


@pytest.mark.parametrize(
    "model",
    [sw.DecisionTreeClassifier(), sw.ID3Classifier(), sw.C45Classifier(), sw.CHAIDClassifier()],
    ids=str,
)
def test_the_students(model):
    X = pd.read_csv(STUDENTS)
    y = X.pop("cricket")
    for criterion, expected in (
        ("gini", [0.09, 0.0089]),
        ("entropy", [0.1366, 0.0129]),
        ("chi_square", [5.4, 0.5357]),
    ):
        assert list(scores(model, X, y, criterion=criterion).values()) == pytest.approx(expected, abs=1e-4)
    best = sw.split_table(model, X, y, criterion="gini")[0]
    assert best.purity == pytest.approx(0.59)
    assert {branch.condition: branch.counts for branch in best.branches} == {
        "gender = female": {"no": 8, "yes": 2},
        "gender = male": {"no": 7, "yes": 13},
    }


@pytest.mark.parametrize(
    "model",
    [
        sw.DecisionTreeClassifier(max_depth=3),
        sw.DecisionTreeRegressor(max_depth=3, criterion="absolute_error", min_samples_leaf=0.05),
        sw.DecisionTreeRegressor(max_depth=3, missing="surrogate"),
        sw.ID3Regressor(max_depth=2, criterion="std"),
        sw.C45Classifier(max_depth=3, prune=None),
        sw.CHAIDClassifier(criterion="likelihood_ratio"),
        sw.CHAIDRegressor(exhaustive=True),
    ],
    ids=str,
)
def test_the_first_record_is_the_split_that_was_made(model, tmp_path):
    X, y = mixed(600)
    weights = np.random.default_rng(0).uniform(1, 9, 600)
    sw.save(model.set_params(categorical_features=[2, 3]).fit(X, y, weights), tmp_path / "m")
    tree, text = model.tree_, sw.export_text(model)
    for node in np.flatnonzero(tree.child_count):
        best = sw.split_table(sw.load(tmp_path / "m"), X, y, node, sample_weight=weights)[0]
        assert (best.feature, len(best.branches)) == (f"x{tree.feature[node]}", tree.child_count[node])
        assert any(branch.condition in text for branch in best.branches)
        if not tree.shares_missing and tree.surrogates is None:
            assert [branch.weight for branch in best.branches] == pytest.approx(
                tree.weighted_n_node_samples[tree.children(node)]
            )


def test_chi_square_finds_its_own_best_cut():
    X, y = mixed(80, classes=4)
    y[y == 3] = np.arange(20) % 4
    found = scores(sw.DecisionTreeClassifier(max_depth=1), X, y, criterion="chi_square")
    for column in range(4):
        tables = (pd.crosstab(left, y) for left in naive.partitions(X[:, column], False))
        assert found[f"x{column}"] == pytest.approx(
            max(stats.chi2_contingency(table, correction=False)[0] for table in tables)
        )


@pytest.mark.parametrize(
    ("options", "fault"),
    [({"node": 99}, "nodes are 0 to 2"), ({"node": -1}, "no node"), ({"criterion": "std"}, "one of gini")],
)
def test_mistakes(options, fault):
    with pytest.raises(ValueError, match=fault):
        scores(sw.DecisionTreeClassifier(max_depth=1), *mixed(), **options)


@pytest.mark.parametrize("method", ["cart", "id3", "c45", "chaid"])
def test_every_method_on_the_command_line(method, cli, penguins):
    X, y = penguins
    X.assign(species=y).to_csv("t.csv", index=False)
    cli("fit", "t.csv", "--target", "species", "--model", method, "-o", "m")
    predicted = cli("predict", "m", "t.csv").table
    assert predicted.prediction.tolist() == sw.load("m").predict(X).tolist()
    assert (predicted.prediction == y).mean() > 0.85
    assert cli("show", "m", "--nodes").out.splitlines()[2].split()[:2] == ["0", "all"]
    records = json.loads(cli("splits", "m", "t.csv", "--node", 1, "--json").out)
    expected = sw.split_table(sw.load("m"), X, y, node=1)
    assert [(record["feature"], record["split"]) for record in records] == [
        (record.feature, record.split) for record in expected
    ]
    assert "purity" in cli("splits", "m", "t.csv", "--criterion", "gini").out


def test_surrogates_and_impossible_tasks_on_the_command_line(cli):
    fit = "fit", PLAY, "--target", "hours"
    assert "These methods can: cart, id3, chaid" in cli(*fit, "--model", "c45", ok=False).err
    cli(*fit, "--set", "missing=surrogate", "--set", "max_depth=1", "-o", "m")
    assert "Surrogates for" in cli("splits", "m", PLAY).out


@pytest.mark.parametrize("criterion", ["gini", "entropy", "gain_ratio", "chi_square"])
def test_pure_nodes_have_nothing_to_gain(criterion):
    X, y = mixed(60, classes=2)
    model = sw.DecisionTreeClassifier(prune=None, categorical_features=[2]).fit(X, y)
    for node in np.flatnonzero(model.tree_.impurity == 0):
        assert [record.score for record in sw.split_table(model, X, y, node, criterion)] == pytest.approx(
            [0] * 4
        )


def test_chi_square_is_that_of_the_counts_shown():
    X = pd.read_csv(STUDENTS)
    model = sw.ID3Classifier().fit(X, y := X.pop("cricket"))
    assert sw.split_table(model, X, y, 0, "chi_square", np.full(30, 10))[0].score == pytest.approx(54)
