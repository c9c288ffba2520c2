"""Remarks and progress, on standard error."""

import sys
from contextlib import AbstractContextManager

from splitwood import progress
from splitwood.wording import printable


def remark(text: str) -> None:
    print(printable(text), file=sys.stderr)


def progress_bar(description: str) -> AbstractContextManager[None]:
    """Only on a terminal."""
    return progress.bar(description, sys.stderr.isatty())
