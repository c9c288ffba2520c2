"""Remarks and progress, on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from splitwood import progress
from splitwood.wording import printable


def remark(text: str) -> None:
    print(printable(text), file=sys.stderr)


@contextmanager
def progress_bar(description: str) -> Iterator[None]:
    """A bar that pulses until the work reports how far it is. Only on a terminal, and gone afterwards."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = description, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=None)
        with progress.reported_to(lambda done: bar.update(task, total=1, completed=done)):
            yield
