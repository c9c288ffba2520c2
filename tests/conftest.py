import io
import shutil
import signal
import sys
from dataclasses import dataclass

import pandas as pd
import pytest
from hypothesis import settings

from samples import PENGUINS
from splitwood import _core
from splitwood.cli import run as run_command

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("repeatable")
# A shell's background job starts with Ctrl-C ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def penguins():
    X = pd.read_csv(PENGUINS)
    return X, X.pop("species")


@dataclass
class Outcome:
    out: str
    err: str

    @property
    def table(self):
        return pd.read_csv(io.StringIO(self.out), keep_default_na=False)


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    """Run the command in this process, in a scratch folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SPLITWOOD_TRACEBACK", raising=False)

    def run(*words, ok=True):
        monkeypatch.setattr(sys, "argv", ["splitwood", *map(str, words)])
        with pytest.raises(SystemExit) as stopped:
            run_command()
        outcome = Outcome(*capfd.readouterr())
        assert (stopped.value.code == 0) == ok, outcome.err
        return outcome

    return run


@pytest.fixture(params=[0, 256, 512])
def vector_bits(request):
    _core.limit_vector_bits(request.param)
    yield request.param
    _core.limit_vector_bits(512)


@pytest.fixture
def figures():
    """Matplotlib's pyplot, with no window."""
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    yield pyplot
    pyplot.close("all")


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
