"""The size that `fit` gives CART, and what it says of it."""

import json
import re

import pytest
from worlds import amounts, events

import splitwood as sw


def table(rows):
    X, y, _ = amounts(rows)
    return X.assign(y=y)


def size_note(result):
    return " ".join(str(note) for note in result.notes if note.kind == "size")


@pytest.mark.parametrize(
    ("settings", "size"),
    [
        ({}, "readable"),
        ({"min_samples_leaf": 20, "max_depth": None}, "readable"),
        ({"size": "readable", "max_leaf_nodes": 4}, "readable"),
        ({"size": "best"}, "best"),
        ({"max_depth": 2}, "best"),
        ({"max_leaf_nodes": 4}, "best"),
        ({"prune": None}, "best"),
        ({"ccp_alpha": 0.1}, "best"),
    ],
    ids=str,
)
def test_it_is_readable_unless_a_setting_sizes_it(settings, size):
    result = sw.fit(table(200), "y", **settings)
    assert result.model.parameters["size"] == size
    assert bool(size_note(result)) == (size == "readable")
    assert any(note.kind == "greedy" for note in result.notes) == (
        settings in ({"max_depth": 2}, {"max_leaf_nodes": 4})
    )


def test_the_note_has_the_best_size_s_gain():
    readable, best = (sw.fit(table(4000), "y", size=size) for size in ("readable", "best"))
    gain = 1 - best.scores["rmse"] / readable.scores["rmse"]
    leaves = re.search(rf"has about (\d+) leaves and {gain:.0%} less RMSE", size_note(readable))[1]
    assert 0.5 < int(leaves) / best.model.get_n_leaves() < 2


def test_the_note_where_little_is_given_up():
    X, y, _ = events(3000, strength=3)
    assert "(size='best') does about as well" in size_note(sw.fit(X.assign(y=y), "y"))


def test_the_command(cli):
    table(2000).to_csv("t.csv", index=False)
    start = "fit", "t.csv", "--target", "y"
    assert re.fullmatch(r".*--size best.*less RMSE.*--model boosting\.", cli(*start).out.splitlines()[-1])
    readable, best = cli(*start, "--json"), cli(*start, "--json", "--size", "BEST")
    assert json.loads(readable.out)["leaves"] == 16 < json.loads(best.out)["leaves"]
    assert "--size best" in readable.err
    assert "--size is for --model cart" in cli(*start, "--model", "forest", "--size", "best", ok=False).err


def test_saved_scores_go_when_they_no_longer_hold():
    X, y, _ = events(300)
    result = sw.fit(X.assign(y=y), "y")
    assert sw.with_decision(result.model, positive=True).held_out_scores == result.scores
    assert sw.with_decision(result.model, threshold=0.2).held_out_scores is None
    assert sw.prune(result.model, "cost_complexity", max_leaf_nodes=1).held_out_scores is None
    compared = sw.compare(X.assign(y=y), "y", "cart")
    assert compared.best.held_out_scores == {"method": compared.scored_by} | compared.scores
