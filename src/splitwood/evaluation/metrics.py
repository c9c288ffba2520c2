"""Calls scikit-learn's metrics, here or in a subprocess.

Importing them takes longer than fitting a small table, and a thread would hold the GIL throughout. So the
command has a subprocess import them while it fits.
"""

import multiprocessing
import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib import import_module
from typing import Any

from splitwood.imports import hiding

_connection: ContextVar[Any] = ContextVar("connection", default=None)


def metric(name: str, *arguments: Any, **keywords: Any) -> Any:
    """Return what the function of that name in `sklearn.metrics` does."""
    if connection := _connection.get():
        # The subprocess ends at any error or warning, which the call below then raises where it belongs.
        with suppress(OSError, EOFError):
            connection.send((name, arguments, keywords))
            return connection.recv()
        _connection.set(None)
    return getattr(import_module("sklearn.metrics"), name)(*arguments, **keywords)


@contextmanager
def metrics_in_subprocess() -> Iterator[None]:
    """Within this block, a forked process answers this thread's calls of `metric`, where there is `fork`.

    Call it before any thread is started.
    """
    if "fork" not in multiprocessing.get_all_start_methods():
        yield
        return
    ours, theirs = multiprocessing.Pipe()
    server = multiprocessing.get_context("fork").Process(target=_serve, args=(theirs, ours), daemon=True)
    with theirs:
        server.start()
    token = _connection.set(ours)
    try:
        yield
    finally:
        _connection.reset(token)
        ours.close()
        server.kill()
        server.join()


def _serve(connection: Any, callers_end: Any) -> None:
    """Answer calls until the caller's end of the pipe closes."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # so that Ctrl-C prints no traceback from here
    callers_end.close()
    with suppress(Exception):
        with hiding("pandas", "rich"):
            import_module("sklearn.metrics")
        warnings.simplefilter("error")
        while True:
            name, arguments, keywords = connection.recv()
            connection.send(metric(name, *arguments, **keywords))
