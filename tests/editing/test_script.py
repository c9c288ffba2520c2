"""The script on another table, and the editor of a file."""

import runpy
import sys

import numpy as np
import pandas as pd
import pytest

import splitwood as sw
from samples import awkward, loans, panel


def replay(editor, X, y, **more):
    exec(editor.script(), names := {"X": X, "y": y, **more})
    return names["model"]


def run_program(path, data, monkeypatch):
    monkeypatch.setattr(sys, "argv", [str(path), str(data), str(output := path.with_name("again"))])
    runpy.run_path(str(path), run_name="__main__")
    return sw.load(output)


def test_an_untouched_subtree_is_grown_again_and_an_edited_one_is_kept():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((2000, 3)), columns=["side", "old", "new"])
    editor = sw.TreeEditor(X, X.old > 0.5).split(0, "side", at=0.5).grow(1).grow(2).decide(6, False)
    model = replay(editor, X, X.new > 0.5)
    assert model.tree_.feature[:3].tolist() == [0, 2, 1]
    assert [rule.conditions for rule in sw.rules(model) if model.tree_.is_decided[rule.node]] == [
        ("side > 0.5", "old > 0.5")
    ]


def test_an_edit_finds_its_node_when_others_grow_differently():
    X, y = loans()
    editor = (
        sw.TreeEditor(X, y)
        .split(0, "home", at="own")
        .grow(1, max_depth=1)
        .split(2, "debt", at=0.5)
        .decide(6, "yes")
    )
    model = replay(editor, X, np.where(X.home == "own", "no", y))
    assert model.tree_.is_decided.tolist() == [False] * 4 + [True]


def test_categories_may_come_and_go():
    X, y = loans()
    editor = sw.TreeEditor(X, y).split(0, "home", at=["rent", "other"])
    later = X.assign(home=X.home.replace("other", "boat"))
    assert (replay(editor, later, y).apply(later) == np.where(later.home == "rent", 1, 2)).all()


def test_replaced_edits_are_left_out():
    editor = sw.TreeEditor(*loans()).split(0, "home").split(1, "debt", at=0.3).split(0, "late", at=1)
    assert [line for line in editor.script().splitlines() if line.startswith("editor.")] == [
        "editor.split(0, 'late', at=1)"
    ]


def test_awkward_text_stays_text():
    X, y = awkward()
    X = X.rename(columns={"select": "x')\nraise SystemExit #"})
    editor = (
        sw.TreeEditor(X, y)
        .grow(0)
        .move(0)
        .decide(-1 + sw.TreeEditor(X, y).grow(0).model.tree_.node_count, "<b>")
    )
    assert sw.export_text(replay(editor, X, y)) == sw.export_text(editor.model)


def test_the_program_repeats_a_file_s_edits(tmp_path, monkeypatch):
    X, y = loans(4000)
    X.assign(id=range(len(X)), bad=y, debt=X.debt.mask(X.index % 9 == 0, -9)).to_csv(
        data := tmp_path / "loans.csv", sep=";", decimal=",", index=False
    )
    editor = sw.TreeEditor.from_table(data, "bad", missing_values={"debt": [-9]}, costs={"yes": 20})
    editor.split(0, "debt", at=0.5, missing="own").grow(2).decide(3, "yes").save(
        tmp_path / "policy.splitwood"
    )
    assert editor.model.tree_.n_node_samples[0] + editor.scores["validation"]["rows"] == len(X)
    assert "id" not in editor.model.feature_names_in_
    again = run_program(tmp_path / "policy_edits.py", data, monkeypatch)
    assert sw.export_text(again) == sw.export_text(sw.load(tmp_path / "policy.splitwood"))
    assert again.predict({"debt": -9, "late": 0, "home": "own"}).tolist() == ["yes"]


def test_a_start_from_a_file(tmp_path, monkeypatch):
    X, y = loans(4000)
    table = X.assign(bad=y, w=X.index % 3 + 1, secret=X.index % 7)
    sw.save(sw.fit(table, "bad", drop="secret", weight="w", max_depth=2).model, start := tmp_path / "start")
    table.rename(columns=str.upper).to_csv(data := tmp_path / "loans.csv", index=False)
    editor = sw.TreeEditor.from_table(data, "bad", start, test=table[:500]).collapse(1)
    assert editor.model.tree_.weighted_n_node_samples[0] == table.w.sum()
    assert {one.feature for one in editor.candidates(0)} == {"late", "debt", "home"}
    editor.save(tmp_path / "policy")
    assert sw.export_text(run_program(tmp_path / "policy_edits.py", data, monkeypatch)) == sw.export_text(
        editor.model
    )
    assert "fitted on them too" in repr(sw.TreeEditor.from_table(data, "bad", start))


def test_customers_are_held_out_whole():
    editor = sw.TreeEditor.from_table(panel(), "churn").grow(0, prune=None)
    assert editor.scores["training"]["accuracy"] == 1
    assert editor.scores["validation"]["accuracy"] < 0.6


def test_a_failed_save_leaves_both_files_as_they_were(tmp_path):
    (script := tmp_path / "edits.py").write_text("old")
    with pytest.raises((OSError, ValueError), match="absent"):
        sw.TreeEditor(*loans(100)).save(tmp_path / "absent/model", script)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
