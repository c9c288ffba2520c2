import threading
import warnings
from contextlib import ExitStack

import pytest

from samples import orders
from splitwood.editing.browser.server import Server
from splitwood.notices import NoticeWarning


@pytest.fixture(autouse=True)
def quiet_notices():
    """Many edits have a notice. The tests that are about one ask for it with `pytest.warns`."""
    with warnings.catch_warnings(action="ignore", category=NoticeWarning):
        yield


@pytest.fixture
def table():
    X = orders(600)
    return X, X.pop("late")


@pytest.fixture
def serve(tmp_path):
    """Return a function that serves an editor from a thread, and saves into the test's folder."""
    with ExitStack() as stack:

        def start(editor):
            server = Server(editor._page(tmp_path / "policy.splitwood", None))
            threading.Thread(target=server.http.serve_forever, args=(0.02,), daemon=True).start()
            stack.callback(server.http.shutdown)
            return server

        yield start
