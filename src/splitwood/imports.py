"""Keeps a library from importing a slow package that it can do without."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import PathFinder
from typing import Any


@contextmanager
def hiding(*packages: str) -> Iterator[None]:
    """Within this block the packages seem not to be installed, unless they are imported already.

    Libraries remember that, so this is only for a process that is Splitwood's own.
    """

    class Finder(PathFinder):
        @classmethod
        def find_spec(cls, fullname: str, path: Any = None, target: Any = None) -> Any:
            return None if fullname in packages else super().find_spec(fullname, path, target)

    _replace_finder(PathFinder, Finder)
    try:
        yield
    finally:
        _replace_finder(Finder, PathFinder)


def _replace_finder(old: Any, new: Any) -> None:
    sys.meta_path[:] = [new if finder is old else finder for finder in sys.meta_path]
