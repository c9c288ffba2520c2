import threading
from contextlib import ExitStack

import pytest

from samples import orders
from splitwood.editing.browser.server import Server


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
