"""Keeps a library from importing a slow package that it can do without."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class _Refusal:
    def __init__(self, package: str) -> None:
        self._package = package

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == self._package:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)


@contextmanager
def hiding(package: str) -> Iterator[None]:
    """Within this block the package seems not to be installed, unless it is imported already.

    Libraries remember that, so this is only for a process that is Splitwood's own.
    """
    sys.meta_path.insert(0, refusal := _Refusal(package))
    try:
        yield
    finally:
        sys.meta_path.remove(refusal)
