"""Lets long work report its progress, without knowing who listens."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Listener = Callable[[float], None]

_listener: ContextVar[Listener] = ContextVar("listener", default=lambda done: None)
_shows_stages = ContextVar("shows_stages", default=False)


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


def step(index: int, steps: int, length: int = 1) -> AbstractContextManager[None]:
    """Within this block, reports concern one of `steps` equal parts of the work, or `length` of them."""
    outer = _listener.get()
    return reported_to(lambda done: outer((index + done * length) / steps))


def unreported() -> AbstractContextManager[None]:
    """Within this block, reports are dropped. It is for work that is too small to move the bar."""
    return reported_to(lambda done: None)


@contextmanager
def bar(description: str, shown: bool = True) -> Iterator[None]:
    """Show a bar on standard error during the block. It pulses until the work reports its progress."""
    if not shown:
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = description, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as display:
        task = display.add_task(description, total=None)
        with reported_to(lambda done: display.update(task, total=1, completed=done)):
            yield


def stage(description: str) -> AbstractContextManager[None]:
    """Mark a stage of a long task, such as reading. It gets a bar only within `showing_stages`."""
    return bar(description, _shows_stages.get())


@contextmanager
def showing_stages(shown: bool) -> Iterator[None]:
    token = _shows_stages.set(shown)
    try:
        yield
    finally:
        _shows_stages.reset(token)
