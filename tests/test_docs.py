"""The docs' examples run, and print what the docs say."""

import inspect
import re
import shlex
import shutil
from unittest.mock import patch

import pytest

import splitwood as sw
from samples import PENGUINS, ROOT
from splitwood.methods import METHODS

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^```(python|console|text)\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.fixture
def registry():
    """An example may register a method, which other tests mustn't see."""
    with patch.dict(METHODS):
        yield


@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(p.read_text("utf-8"))], ids=lambda p: p.name
)
def test_examples(page, cli, capfd, figures, registry):
    shutil.copytree(ROOT / "examples", "examples")
    printed = ""
    for language, code in EXAMPLE.findall(page.read_text("utf-8")):
        if language == "python":
            exec(code, {})
            printed = capfd.readouterr().out
        assert language != "text" or code == printed
        for command, shown in re.findall(r"^\$ splitwood (.*)\n((?:(?!\$ ).*\n)*)", code, re.MULTILINE):
            pattern = "".join(
                "(?:.*\n)*" if line == "..." else re.escape(line) + "\n" for line in shown.splitlines()
            )
            printed = cli(*shlex.split(command)).out
            assert re.fullmatch(pattern, printed), printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        text = (page.parent / (path or page.name)).read_text("utf-8", "replace")
        assert not anchor or anchor in [
            title.lower().replace(" ", "-") for title in re.findall(r"^#+ (.*)", text, re.M)
        ]


def test_the_picture_is_current(cli):
    cli("fit", PENGUINS, "--target", "species", "-o", "model")
    assert cli("export", "model", "--to", "svg").out == (ROOT / "docs/penguins.svg").read_text("utf-8")


def test_the_migration_tables_name_what_exists():
    kinds = [getattr(sw, name) for name in sw.__all__ if name.endswith(("Classifier", "Regressor"))]
    known = {*sw.__all__, *(name for kind in kinds for name in dir(kind))}
    known |= {
        name for kind in kinds for call in (kind, kind.fit) for name in inspect.signature(call).parameters
    }
    ours = re.findall(r"\|([^|\n]*)\|$", (ROOT / "docs/migrating.md").read_text("utf-8"), re.MULTILINE)
    assert len(named := {*re.findall(r"`(\w+)[^`]*`", " ".join(ours))}) > 40
    assert named <= known
