import json
from pathlib import Path

import pytest

import splitwood as sw
from samples import PENGUINS


@pytest.mark.parametrize("method", ["cart", "c45", "boosting", "stacking"])
def test_explain_and_reasons_agree(cli, method):
    cli("fit", PENGUINS, "--target", "species", "--model", method, "-o", "model")
    table = cli("predict", "model", PENGUINS, "--reasons", 2).table
    for row in 3, 300:
        found = json.loads(cli("explain", "model", PENGUINS, "--row", row, "--json").out)
        reason, effect = next(iter(found["contributions"].items()))
        assert (reason, effect) == (table.reason_1[row], pytest.approx(table.effect_1[row]))
        assert found["prediction"] == table.prediction[row]
        assert reason in cli("explain", "model", PENGUINS, "--row", row).out


def test_pictures_and_the_report(cli):
    cli("fit", PENGUINS, "--target", "body_mass_g", "-o", "model")
    for name, start in ("a.svg", b"<svg"), ("a.png", b"\x89PNG"), ("a.pdf", b"%PDF"), ("a.dot", b"digraph"):
        cli("export", "model", "-o", name)
        assert Path(name).read_bytes().startswith(start)
    cli("report", "model", PENGUINS, "-o", "page.html")
    assert "the training rows themselves" in Path("page.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["export", "model", "--to", "svg"], "such as --tree 0"),
        (["export", "model", "--to", "svg", "--tree", "3"], "trees are 0 to 2"),
        (["export", "model"], "Say what to export"),
        (["export", "model", "--to", "svg", "-o", "a.png"], "misnamed"),
        (["show", "model", "--rules"], "such as --tree 0"),
        (["explain", "model", PENGUINS, "--row", "344"], "rows are 0 to 343"),
        (["predict", "model", PENGUINS, "--leaf"], "single tree"),
    ],
)
def test_slips(cli, words, message):
    cli("fit", PENGUINS, "--target", "species", "--model", "forest", "--set", "n_estimators=3", "-o", "model")
    assert message in cli(*words, ok=False).err


def test_explain_says_when_a_missing_value_was_shared_among_branches(cli):
    cli("fit", PENGUINS, "--target", "species", "--model", "c45", "-o", "m")
    said = [
        "is shared among all branches" in cli("explain", "m", PENGUINS, "--row", row).out for row in (0, 3)
    ]
    assert said == [False, True]


@pytest.mark.parametrize("method", ["cart", "c45", "boosting", "stacking"])
def test_every_row_that_misses_the_class_has_a_reason_against_it(cli, method):
    cli("fit", PENGUINS, "--target", "species", "--model", method, "-o", "model")
    table = cli("predict", "model", PENGUINS, "--reasons", 2, "--against", "gentoo").table
    assert (table.effect_1[table.prediction != "Gentoo"].astype(float) < 0).all()


@pytest.mark.parametrize(
    ("target", "words", "message"),
    [
        ("species", ["--against", "Gentoo"], "such as --reasons 4"),
        ("species", ["--reasons", 2, "--against", "Emperor"], "is 'Emperor', but the classes are 'Adelie'"),
        ("body_mass_g", ["--reasons", 2, "--against", "3000"], "This model predicts a number"),
    ],
)
def test_a_wrong_use_of_against_writes_nothing(cli, target, words, message):
    cli("fit", PENGUINS, "--target", target, "-o", "model")
    assert message in cli("predict", "model", PENGUINS, *words, "-o", "out.csv", ok=False).err
    assert not Path("out.csv").exists()


@pytest.mark.parametrize(
    ("trained", "cells", "conditions"),
    [
        ([1, 1, 3], ["1", "NA"], ["x <= 2", "x <= 2 or missing"]),
        ([1, None, 3], ["1", "NA"], ["x <= 2 or missing", "x <= 2 or missing"]),
        (["a", "a", "b"], ["a", "NA", "z"], ["x = a", "x = a or missing", "x = a or new"]),
    ],
)
def test_a_path_names_missing_and_new_only_if_training_or_the_row_has_them(cli, trained, cells, conditions):
    sw.save(sw.DecisionTreeClassifier(prune=None).fit({"x": trained}, [0, 0, 1]), "m")
    Path("rows.csv").write_text("x,other\n" + "".join(f"{cell},1\n" for cell in cells))
    found = [cli("explain", "m", "rows.csv", "--row", row, "--json").out for row in range(len(cells))]
    assert [json.loads(one)["path"][1]["condition"] for one in found] == conditions


@pytest.fixture
def incomes(cli):
    X = {"age>=18": [0, 1], "town": [1, 1]}
    sw.save(sw.DecisionTreeClassifier(prune=None).fit(X, ["<=50K", "1"]), "m")


def test_either_side_of_a_name_may_have_equals_signs(cli, incomes):
    names = (
        "--class-name",
        "1=pay >= 50K",
        "--class-name",
        "<=50K=low",
        "--feature-name",
        "age>=18=adult (=1)",
    )
    text = cli("show", "m", "--rules", *names).out
    assert all(part in text for part in ("= pay >= 50K (", "= low (", "if  adult (=1) > 0"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--class-name", "2=pay >= 50K"], "starts with none that the model has"),
        (["--class-name", "1="], "takes CLASS=NAME"),
        (["--class-name", "1=all", "--class-name", "<=50K=all"], "2 classes would be named 'all'"),
        (["--feature-name", "age>=18=town"], "2 columns would be named 'town'"),
    ],
)
def test_wrong_names(cli, incomes, words, message):
    assert message in cli("show", "m", *words, ok=False).err
