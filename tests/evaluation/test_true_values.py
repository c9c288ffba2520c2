"""True values are read against a model as its training target was."""

import numpy as np
import pandas as pd
import pytest

import splitwood as sw
from samples import PENGUINS


@pytest.fixture
def table():
    return pd.read_csv(PENGUINS).dropna()


RESPELLINGS = {
    "spaces": lambda sex: sex.replace("male", "male "),
    "case": lambda sex: sex.mask((sex == "male") & (sex.index % 9 == 0), "MALE"),
    "digits": lambda sex: sex.map({"female": "0", "male": "1"}),
    "fractions": lambda sex: sex.map({"female": 0.5, "male": 1.5}),
    "intervals": lambda sex: pd.cut((sex == "male") + 0.5, [0, 1, 2]),
}


@pytest.mark.parametrize("respell", RESPELLINGS.values(), ids=RESPELLINGS)
def test_every_function_reads_the_labels_as_fit_did(table, respell):
    def figures(data):
        model = sw.fit(data, "sex", max_depth=3, prune=None).model
        return (
            sw.evaluate(model, data, data.sex)["confusion_matrix"],
            sorted(
                (one.leaf, one.size, round(abs(one.rate - 0.5), 9))
                for one in sw.gains_table(model, data, data.sex)
            ),
            [one.score for one in sw.split_table(model, data, data.sex)],
            sw.prune(model, "reduced_error", X=data, y=data.sex).get_n_leaves(),
            sw.export_html(model, data, data.sex).count("<tr"),
        )

    assert figures(table.assign(sex=respell(table.sex))) == figures(table)


def test_a_spelling_that_training_never_saw_and_a_new_class(table):
    model = sw.fit(table, "sex").model
    assert sw.evaluate(model, table, table.sex.str.upper()) == sw.evaluate(model, table, table.sex)
    scores = sw.evaluate(model, table[:3], ["Male", "other ", "other"])
    assert [(one["class"], one["support"]) for one in scores["classes"]] == [
        ("female", 0),
        ("male", 1),
        ("other", 2),
    ]


@pytest.mark.parametrize(
    "labels", [("0", "1"), ("1.0", "2.0"), ("2", "10"), (0, 1), (2.5, 10.0), (False, True)], ids=str
)
def test_a_frames_target_keeps_its_type(tmp_path, labels):
    frame = pd.DataFrame({"x": [1.5, 2.5] * 30, "y": [*labels] * 30})
    sw.save(sw.fit(frame, "y", class_weight={labels[1]: 3}).model, tmp_path / "model")
    model = sw.load(tmp_path / "model")
    assert repr(model.predict(frame).tolist()) == repr(frame.y.tolist())
    assert sw.compare(frame, "y", "id3").best.predict(frame).tolist() == frame.y.tolist()
    assert sw.evaluate(model, frame, frame.y.astype(float))["accuracy"] == 1


def test_numbers_are_read_in_the_targets_format():
    frame = pd.DataFrame({"x": np.arange(60) % 20 / 2})
    frame["y"] = [f"${1000 + 100 * x:,.2f}" for x in frame.x]
    assert sw.evaluate(sw.fit(frame, "y", prune=None).model, frame, frame.y)["rmse"] == pytest.approx(0)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_declared_missing_value_is_not_scored(task):
    frame = pd.DataFrame({"x": [1.5, 2.5, 3.5] * 20, "y": [0, 1, -9] * 20})
    model = sw.fit(frame, "y", task=task, missing_values={"y": -9}).model
    with pytest.raises(ValueError, match=r"missing.* in 20 rows"):
        sw.evaluate(model, frame, frame.y)


@pytest.mark.parametrize("method", ["cart", "c45", "chaid", "forest", "adaboost", "boosting", "stacking"])
def test_classes_that_are_fractions(table, method):
    rated = table.assign(sex=table.sex.map({"female": 2.5, "male": 10.5}))
    result = sw.fit(rated, "sex", method, positive=10.5, test=rated[:50])
    assert result.model.classes_.tolist() == [2.5, 10.5]
    assert (result.model.predict(rated) == rated.sex)[:50].mean() == result.scores["accuracy"]
    classes = sw.evaluate(result.model, rated[:2], [2.5, 0.5])["classes"]
    assert [one["class"] for one in classes] == [2.5, 10.5, 0.5]
