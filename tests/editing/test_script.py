"""The script on another table, and the editor of a file."""

import errno
import os
import runpy
import sys
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import splitwood as sw
from samples import awkward, loans, panel
from splitwood.notices import NoticeWarning


def replay(editor, X, y, **more):
    exec(editor.script(), names := {"X": X, "y": y, **more})
    return names["model"]


def run_program(path, data, monkeypatch, *flags):
    monkeypatch.setattr(sys, "argv", [str(path), str(data), str(output := path.with_name("again")), *flags])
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


def test_a_rule_outlives_a_month_without_its_category():
    X, y = loans()
    editor = sw.TreeEditor(X, y).split(0, "home", at=["rent", "other"]).decide(1, "yes")
    with pytest.warns(NoticeWarning, match="no 'other'"):
        model = replay(editor, X[X.home != "other"], y[X.home != "other"])
    assert set(model.predict(X[X.home == "other"])) == {"yes"}


def test_the_event_stays_the_same_class():
    X, _ = loans()
    editor = sw.TreeEditor(
        X, np.where(X.debt > 0.6, "a", "b"), threshold=0.2, monotonic_cst={"debt": -1}
    ).split(0, "debt")
    model = replay(editor, X, np.where(X.debt > 0.4, "a", "b"))
    assert model.decision.positive == editor.model.decision.positive == 0
    assert model.predict([{"debt": 0.1}, {"debt": 0.9}]).tolist() == ["b", "a"]


def test_edits_that_would_mean_something_else_are_refused():
    X, y = loans()
    with pytest.raises(ValueError, match="'late' was of the kind 'number'"):
        replay(sw.TreeEditor(X, y).split(0, "late", at=1), X.astype({"late": str}), y)
    start = sw.TreeEditor(X, y).split(0, "late", at=0).split(2, "debt", at=0.5).model
    editor = sw.TreeEditor(X, y, start).move(0, at=1)
    with pytest.raises(ValueError, match="isn't the one"):
        replay(editor, X, y, start=editor.model)
    with pytest.warns(NoticeWarning), pytest.raises(ValueError, match="No node is at"):
        replay(editor, X[X.late > 0], y[X.late > 0], start=start)


def test_barred_columns_are_named():
    barred = [0]
    editor = sw.TreeEditor(*loans()).grow(0, drop=barred)
    barred[0] = 1
    assert "drop=['late']" in editor.script()


def test_replaced_edits_are_left_out():
    editor = sw.TreeEditor(*loans()).split(0, "home").split(1, "debt", at=0.3).split(0, "late", at=1)
    assert [line for line in editor.script().splitlines() if line.startswith("editor.")][1:] == [
        "editor.split(0, 'late', at=1)"
    ]


def test_a_replaced_edit_stays_if_a_move_depended_on_it():
    X, y = loans()
    start = sw.TreeEditor(X, y).split(0, "debt", at=0.6).split(1, "debt", at=0.5).model
    editor = sw.TreeEditor(X, y, start).collapse(1).move(0, at=0.4).split(1, "home", at="own")
    assert sw.export_text(replay(editor, X, y, start=start)) == sw.export_text(editor.model)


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
    assert run_program(tmp_path / "policy_edits.py", data, monkeypatch, "--all-rows").tree_.n_node_samples[
        0
    ] == len(X)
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
    sw.TreeEditor.from_table(data, "bad", sw.load(start)).collapse(0).save(tmp_path / "policy")
    assert (
        run_program(tmp_path / "policy_edits.py", data, monkeypatch, "--start", str(start)).get_n_leaves()
        == 1
    )
    assert "fitted on them too" in repr(sw.TreeEditor.from_table(data, "bad", start))


def test_customers_are_held_out_whole():
    editor = sw.TreeEditor.from_table(panel(), "churn").grow(0, prune=None)
    assert editor.scores["training"]["accuracy"] == 1
    assert editor.scores["validation"]["accuracy"] < 0.6
    resumed = sw.TreeEditor.from_table(panel(), "churn", editor.undo().model).grow(0, prune=None)
    assert resumed.scores["validation"]["accuracy"] < 0.6
    assert "grouped" in [notice.kind for notice in resumed.notes]


def test_no_file_of_another_kind_is_overwritten(tmp_path):
    X, y = loans(400)
    X.assign(bad=y).to_csv(data := tmp_path / "loans.csv", index=False)
    sw.TreeEditor(X, y).save(start := tmp_path / "start")
    editor = sw.TreeEditor.from_table(data, "bad", start)
    for paths, message in [
        ((data,), "isn't a model"),
        ((tmp_path / "new", data), "isn't a script"),
        ((start,), "starting tree"),
    ]:
        with pytest.raises(ValueError, match=message):
            editor.save(*paths)


def test_the_script_takes_the_work_up_again(tmp_path, monkeypatch):
    X, y = loans(4000)
    X.assign(bad=y).to_csv(data := tmp_path / "loans.csv", index=False)
    sw.TreeEditor.from_table(data, "bad").split(0, "late", at=0).save(tmp_path / "policy")

    def edit_further(editor, path, script):
        editor.split(2, "debt", at=0.5).save(path, script)

    monkeypatch.setattr(sw.TreeEditor, "serve", edit_further)
    run_program(tmp_path / "policy_edits.py", data, monkeypatch, "--edit")
    assert run_program(tmp_path / "policy_edits.py", data, monkeypatch).get_n_leaves() == 3


def test_a_failed_save_leaves_both_files_as_they_were(tmp_path, monkeypatch):
    editor = sw.TreeEditor(*loans(400))
    editor.save(tmp_path / "model")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr(os, "fsync", Mock(side_effect=OSError(errno.ENOSPC, "No space left on device")))
    with pytest.raises(ValueError, match="model: No space"):
        editor.split(0, "debt").save(tmp_path / "model")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
