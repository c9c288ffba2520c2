import json
from pathlib import Path

import pytest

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
