"""`fit` and `compare` in the library do what the command does."""

import json
import pickle
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import splitwood as sw
from samples import PENGUINS, orders
from splitwood.io import chunks
from splitwood.learn.learner import Learner
from splitwood.learn.tree.cart import Cart
from splitwood.methods import METHODS, Method
from splitwood.notices import InputError
from splitwood.records import Records

CASES = {
    "defaults": ("species", {}, ""),
    "columns": (
        "body_mass_g",
        {"drop": "island", "categorical": ["year"], "max_depth": 3, "missing_values": {"year": [2008]}},
        "--drop island --categorical year --set max_depth=3 --gap year=2008",
    ),
    "decision": (
        "sex",
        {"positive": "male", "threshold": 0.3, "weight": "year"},
        "--positive male --threshold 30% --weight year",
    ),
    "costs": ("sex", {"costs": {"male": 4}, "time": "year"}, "--cost male=4 --time year"),
    "test": ("species", {"model": "c45", "test": PENGUINS}, "--model c45 --test"),
    "bagging": (
        "species",
        {"model": "bagging", "n_estimators": 9, "estimator": "c45", "estimator__max_depth": 2},
        "--model bagging --set n_estimators=9 --set estimator=c45 --set estimator.max_depth=2",
    ),
    "stacking": (
        "species",
        {"model": "stacking", "estimators": ["cart", "id3"], "id3__max_depth": 2},
        "--model stacking --set estimators=cart,id3 --set id3.max_depth=2",
    ),
}


@pytest.mark.parametrize(("target", "options", "flags"), CASES.values(), ids=CASES)
def test_fit_equals_the_command(cli, capfd, target, options, flags):
    words = [*flags.split(), *[PENGUINS] * ("test" in options)]
    printed = json.loads(cli("fit", PENGUINS, "--target", target, *words, "--json", "-o", "command").out)
    result = sw.fit(PENGUINS, target, **options)
    assert tuple(capfd.readouterr()) == ("", "")
    assert (result.to_dict(), result.scores) == (printed, printed["scores"])
    sw.save(result.model, "library")
    assert Path("library").read_bytes() == Path("command").read_bytes()
    assert sw.fit(pd.read_csv(PENGUINS), target, **options).scores == printed["scores"]


def test_compare_equals_the_command(cli, capfd):
    words = "--target", "sex", "--model", "cart", "--model", "id3", "--json", "-o", "command"
    printed = json.loads(cli("compare", PENGUINS, *words).out)
    found = sw.compare(PENGUINS, "sex", ["cart", "id3"])
    sw.save(found.best, "library")
    assert tuple(capfd.readouterr()) == ("", "")
    assert Path("library").read_bytes() == Path("command").read_bytes()
    own = found.to_dict()
    for method in *own["methods"], *printed["methods"]:
        del method["seconds"]
    assert own == printed
    assert isinstance(found.table, Records)
    assert list(found.table.to_pandas().model) == [method["name"] for method in printed["methods"]]
    assert found.best.tree_.n_node_samples[0] == 333


def test_compare_gives_a_setting_to_the_methods_that_have_it():
    found = sw.compare(PENGUINS, "species", ["id3", "forest"], n_estimators=3, max_depth=1)
    sizes = {row["model"]: (row["trees"], row["leaves"]) for row in found.table}
    assert sizes["forest"] == (3, 6)
    assert sizes["id3"][0] == 1
    with pytest.raises(TypeError, match="no option 'n_estimators'"):
        sw.compare(PENGUINS, "species", "id3", n_estimators=3)


def messy_frame():
    row = np.arange(240)
    rng = np.random.default_rng(0)
    price, share, day, kind, code = (rng.integers(0, 9, 240) for _ in range(5))
    return pd.DataFrame(
        {
            "id": row,
            " price ": [f"{1000 + 250 * one:,}.50 €" for one in price],
            "share": [f"{10 * one}%" for one in share],
            "day": [f"{13 + one}.01.2024" for one in day],
            "kind": np.where(kind > 4, np.where(row % 7, "Tea", "tea "), "coffee"),
            "code": np.where(code > 4, -9, code),
            "y": 1.0 * (price > 4) + 2 * (share > 4) + 4 * (day > 4) + 8 * (kind > 4) + 16 * (code > 4),
        }
    )


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_a_frame_is_typed_like_its_file_and_its_model_predicts_it(tmp_path, convert):
    frame = convert(messy := messy_frame())
    messy.to_csv(tmp_path / "t.csv", index=False)
    options = {"missing_values": {"code": -9}, "prune": None}
    result, of_file = sw.fit(frame, "y", **options), sw.fit(tmp_path / "t.csv", "y", **options)
    assert result.scores == of_file.scores
    assert [note.kind for note in result.notes] == [note.kind for note in of_file.notes]
    assert [one["kind"] for one in result.columns] == [
        "unused",
        "number",
        "number",
        "date",
        "category",
        "number",
    ]
    assert result.model.predict(frame).tolist() == messy.y.tolist()


def test_a_frame_with_numbered_columns():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)))
    frame[3] = frame[1] > 0
    assert sw.fit(frame, 3, drop=0).model.predict(frame).tolist() == frame[3].tolist()


def test_a_large_table_is_streamed(cli, monkeypatch):
    Path("parts").mkdir()
    for number, rows in enumerate(np.split(np.arange(3000), 3)):
        orders(3000).iloc[rows].to_csv(f"parts/{number}.csv", index=False)
    monkeypatch.setattr(chunks, "LARGE_BYTES", 0)
    words = "--target", "late", "--model", "boosting", "--set", "n_estimators=3", "--json"
    result = sw.fit(Path("parts"), "late", "boosting", n_estimators=3)
    assert result.scores["method"].startswith("a held-out 1/5")
    assert result.to_dict() == json.loads(cli("fit", "parts/*.csv", *words).out)


def test_an_error_on_a_worker_keeps_its_kind_and_options(tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n01/02/2024,a\n03/04/2024,b\n")
    code = (
        "import splitwood as sw\n"
        "try: sw.fit('t.csv', 'y', workers=1)\n"
        "except ValueError as error: print(error.kind, error.options, error)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert done.stdout.startswith("unreadable_cell ('date_order',) t.csv, line 2: ")
    assert "date_order='dmy'" in done.stdout


def test_options_are_spelled_for_the_caller_and_users_text_is_not(cli):
    table = pd.DataFrame({"--keep keep=[...]": range(60), "x": np.arange(60) % 7, "y": [*"ab"] * 30})
    table.to_csv("t.csv", index=False)
    start, heard = "Set aside '--keep keep=[...]' (a row counter). ", []
    (note,) = sw.fit("t.csv", "y", prune=None, notify=heard.append).notes
    assert heard == [note]
    copy = pickle.loads(pickle.dumps(note))
    assert (copy.kind, copy.options, str(copy)) == (
        "set_aside",
        ("keep",),
        f"{start}keep=[...] overrides this.",
    )
    assert f"{start}--keep COLUMN overrides this." in cli("fit", "t.csv", "--target", "y").err


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"max_dept": 3}, TypeError, "Did you mean 'max_depth'"),
        ({"wieght": "year"}, TypeError, "Did you mean 'weight'"),
        ({"model": "forrest"}, ValueError, "Did you mean 'forest'"),
        ({"drop": "yeer"}, InputError, r"no column 'yeer' for drop=\.\.\.\. Did you mean 'year'"),
        ({"weight": np.ones(344)}, InputError, "weight=... takes a column's name"),
        ({"task": "ranking"}, InputError, "'classification' or 'regression'"),
        ({"group": "island", "no_group": True}, InputError, "no_group=True, not both"),
        ({"categorical_features": ["year"]}, InputError, "option of its own: categorical="),
        ({"workers": 0}, InputError, "from 1 to 1024"),
        ({"date_order": "myd"}, InputError, "'dmy' or 'mdy' or 'ymd'"),
        ({"model": "stacking", "id3__max_depth": 2}, ValueError, "id3 isn't among the estimators"),
    ],
    ids=str,
)
def test_a_wrong_option_is_explained(options, error, message):
    with pytest.raises(error, match=message):
        sw.fit(PENGUINS, "species", **options)


def test_what_is_not_a_table_is_refused(penguins):
    with pytest.raises(TypeError, match="a path, or a pandas, Polars or Arrow frame, not ndarray"):
        sw.fit(np.zeros((9, 2)), "y")
    with pytest.raises(ValueError, match="must be in files"):
        sw.fit(penguins[0], "sex", workers=2)


def test_results_show_themselves_with_users_text_escaped():
    name = "<script>\x1b"
    frame = pd.DataFrame({f"{name}id": range(60), "x": np.arange(60) % 7, name: np.arange(60) % 7 > 3})
    fitted, compared = sw.fit(frame, name), sw.compare(frame, name, "id3")
    assert "Accuracy 100.0%" in repr(fitted)
    assert "always guess" in repr(compared)
    for result, picture in (fitted, "<svg"), (compared, "<table"):
        html = result._repr_mimebundle_()["text/html"]
        assert picture in html
        assert "Set aside &#x27;&lt;script&gt;" in html
        assert "<script" not in html
        assert "\x1b" not in html + repr(result)


@dataclass(frozen=True, kw_only=True, eq=False)
class Stump(Learner):
    method = "stump"

    depth: int = 1

    def train(self, dataset):
        trained = Cart(task=self.task, max_depth=self.depth).train(dataset)
        return replace(trained, model=replace(trained.model, method=self.method))


def test_a_method_added_at_run_time(cli, monkeypatch):
    monkeypatch.setitem(METHODS, "stump", Method("stump", "Stump", "tree", Stump))
    assert sw.fit(PENGUINS, "species", "stump", depth=2).model.get_depth() == 2
    assert sw.compare(PENGUINS, "species", "stump").best.method == "stump"
    assert "Tree: 2 leaves" in cli("fit", PENGUINS, "--target", "species", "--model", "stump").out


@pytest.mark.parametrize("convert", [lambda frame: frame, pa.Table.from_pandas], ids=["pandas", "arrow"])
def test_editing_a_frame_later_changes_no_result(convert):
    x = np.arange(200) % 20
    frame = pd.DataFrame({"x": x / 2, "n": x % 3, "kind": pd.Categorical([*"ab"] * 100), "y": x * 1.5})
    frame = frame.assign(day=pd.Timestamp("2024-01-01"), count=pd.array(x % 2, "Int64"))
    data, original = convert(frame), frame.copy()
    found, model = sw.compare(data, "y", "id3"), sw.fit(data, "y").model
    tables = [
        sw.read_table(data),
        sw.read_table(data, like=model),
        sw.predict(model, data, carry=list(frame)),
    ]
    before = [table.to_pylist() for table in tables]
    frame.loc[:, "x"] *= 100
    frame.loc[:, "y"] *= 100
    for name, value in {"n": 7, "kind": "b", "day": pd.Timestamp("2000-01-01"), "count": 7}.items():
        frame.loc[0, name] = value
    assert [table.to_pylist() for table in tables] == before
    assert sw.export_text(found.best) == sw.export_text(sw.compare(original, "y", "id3").best)


def test_editing_an_option_later_changes_no_result():
    costs = {"male": 4}
    found = sw.compare(PENGUINS, "sex", "id3", costs=costs)
    costs["male"] = 400
    assert found.best.decision.costs.max() == 4


def test_small_cart_obeys_the_users_settings():
    def leaves(**settings):
        found = sw.compare(PENGUINS, "sex", "cart", **settings)
        return {row["model"]: row["leaves"] for row in found.table if row["kind"] == "tree"}

    assert leaves(max_leaf_nodes=3, prune=None) == {"cart": 3}
    assert leaves(size="readable", max_leaf_nodes=2) == {"cart": 2}
    assert leaves(min_samples_leaf=200) == {"cart": 1, "small cart": 1}
    assert sw.compare(PENGUINS, "sex", "cart", max_leaf_nodes=3).best.get_n_leaves() <= 3


def test_a_missing_value_that_the_target_holds_is_pointed_out(cli):
    pd.DataFrame({"x": [1.5, 2.5, 3.5] * 20, "y": [0, 1, -9] * 20}).to_csv("t.csv", index=False)
    notes = " ".join(map(str, sw.fit("t.csv", "y", missing_values=[-9]).notes))
    assert "missing_values={'*': ['-9'], 'y': ['-9']}" in notes
    assert "No cell" not in notes
    assert "--gap '*=-9' --gap 'y=-9'" in cli("fit", "t.csv", "--target", "y", "--gap", "*=-9").err
    declared = sw.fit("t.csv", "y", missing_values={"*": ["-9"], "y": ["-9"]})
    assert (declared.data.rows, [note.kind for note in declared.notes]) == (
        40,
        ["dropped_rows", "task", "size"],
    )


def test_the_reason_for_the_task_is_noted(cli):
    text = "is classification, since it has only 3 different numbers. task='regression' overrides this."
    assert text in repr(sw.fit(PENGUINS, "year"))
    assert text in repr(sw.compare(PENGUINS, "year", "id3"))
    assert "overrides" not in repr(sw.fit(PENGUINS, "year", task="regression"))
    assert "The task for" not in cli("fit", PENGUINS, "--target", "year").err


class Broken(Stump):
    def train(self, dataset):
        raise ValueError("It has no <roots>.")


def test_why_a_method_failed_is_shown(cli, monkeypatch):
    monkeypatch.setitem(METHODS, "stump", Method("stump", "Stump", "tree", Broken))
    found = sw.compare(PENGUINS, "species", ["stump", "id3"])
    assert found.notes[-1].kind == "method_failed"
    assert "stump failed: It has no <roots>." in repr(found)
    assert "stump failed: It has no &lt;roots&gt;." in found._repr_mimebundle_()["text/html"]
    printed = cli("compare", PENGUINS, "--target", "species", "--model", "stump", "--model", "id3")
    assert (printed.out + printed.err).count("It has no") == 1


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (sw.fit, {"model": sw.RandomForestClassifier()}, "such as 'forest', not RandomForestClassifier"),
        (sw.compare, {"models": sw.DecisionTreeClassifier}, "such as 'cart', not DecisionTreeClassifier"),
        (sw.compare, {"models": sw.RandomForestClassifier()}, "not RandomForestClassifier"),
        (sw.compare, {"models": ["cart", ["id3"]]}, "not list"),
        (sw.fit, {"sample_weight": "year"}, "Use weight="),
        (sw.fit, {"groups": "island"}, "Use group="),
        (sw.fit, {"models": ["cart"]}, "Use model="),
        (sw.compare, {"model": "cart"}, "Use models="),
    ],
)
def test_habits_from_elsewhere_are_corrected(function, options, message):
    with pytest.raises((TypeError, InputError), match=message):
        function(PENGUINS, "species", **options)


def test_a_result_is_not_a_model(tmp_path):
    for result, name in (sw.fit(PENGUINS, "sex"), "model"), (sw.compare(PENGUINS, "sex", "id3"), "best"):
        for use in (
            sw.export_text,
            lambda one: sw.predict(one, PENGUINS),
            lambda one: sw.save(one, tmp_path / "m"),
        ):
            with pytest.raises(TypeError, match=rf"Pass its \.{name}\."):
                use(result)


def test_wide_tables_are_narrowed_for_a_notebook(penguins):
    found = sw.compare(PENGUINS, "sex", "id3")
    html = found.table._repr_html_()
    assert html.count("<th ") == len(found.score_names) + 5
    assert f"±{found.table[0]['brier_std']:.2g}" in html
    gains = sw.gains_table(sw.DecisionTreeClassifier().fit(*penguins), *penguins)
    assert (gains._repr_html_().count("<th "), gains.to_pandas().shape[1]) == (12, 17)
