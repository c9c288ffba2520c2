"""Lets long work say how far it is, without knowing who listens."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Listener = Callable[[float], None]

_listener: ContextVar[Listener] = ContextVar("listener", default=lambda done: None)


def report(done: float) -> None:
    """Say what share of the current piece of work is done."""
    _listener.get()(done)


@contextmanager
def reported_to(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def step(index: int, steps: int) -> AbstractContextManager[None]:
    """Within this block, reports concern one of `steps` equal parts of the work."""
    outer = _listener.get()
    return reported_to(lambda done: outer((index + done) / steps))
