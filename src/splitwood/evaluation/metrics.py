"""Calls scikit-learn's metrics, here or in a subprocess.

Importing them takes longer than fitting a small table, and a thread would hold the GIL throughout. So the
command has a subprocess import them while it fits.
"""

import gc
import pickle
import subprocess
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib import import_module
from typing import Any

from splitwood.imports import hiding

_server: ContextVar[Any] = ContextVar("server", default=None)


def metric(name: str, *arguments: Any, **keywords: Any) -> Any:
    """Return what the function of that name in `sklearn.metrics` does."""
    if server := _server.get():
        # The subprocess ends at any error or warning, which the call below then raises where it belongs.
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            _send((name, arguments, keywords), server.stdin)
            return pickle.load(server.stdout)
        _server.set(None)
    return getattr(import_module("sklearn.metrics"), name)(*arguments, **keywords)


@contextmanager
def metrics_in_subprocess() -> Iterator[None]:
    """Within this block, a subprocess answers this thread's calls of `metric`, if one can be started."""
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    try:
        # Without -P, files in the user's folder could pass for modules.
        server = subprocess.Popen([sys.executable, "-P", "-m", __name__], stderr=subprocess.DEVNULL, **pipes)
    except OSError:
        yield
        return
    token = _server.set(server)
    try:
        yield
    finally:
        _server.reset(token)
        with suppress(BrokenPipeError), server:  # which closes the pipes, and waits
            server.kill()


def _send(message: Any, pipe: Any) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def _serve() -> None:
    """Answer calls until the caller's end of the pipe closes."""
    gc.disable()
    with hiding("pandas"), hiding("rich"):
        import_module("sklearn.metrics")
    warnings.simplefilter("error")
    while True:
        name, arguments, keywords = pickle.load(sys.stdin.buffer)
        _send(metric(name, *arguments, **keywords), sys.stdout.buffer)


if __name__ == "__main__":
    _serve()
