"""Keeps a large table's typed chunks on disk, since a fit reads each many times and parsing text is slow."""

import pickle
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, TypeVar

Item = TypeVar("Item")

_IN_MEMORY = ("tmpfs", "ramfs")
# Typed cells take up to four times their text, and the disk must not be left nearly full.
_ROOM_NEEDED = 8


class Spool:
    """A temporary file that has no name, so that nothing is left of it however the process ends.

    It is used only where there is ample room on a real disk. Without it, each item is made again.
    """

    def __init__(self, text_bytes: int) -> None:
        self._file: IO[bytes] | None = None
        self._starts: dict[int, int] = {}
        with suppress(OSError):
            folder = Path(tempfile.gettempdir()).resolve()
            if _ROOM_NEEDED * text_bytes < shutil.disk_usage(folder).free and not _is_in_memory(folder):
                self._file = tempfile.TemporaryFile()  # noqa: SIM115

    def get(self, key: int, make: Callable[[], Item]) -> Item:
        """Return the item with this key, which is made only if it isn't kept."""
        if self._file is None:
            return make()
        if key in self._starts:
            self._file.seek(self._starts[key])
            return pickle.load(self._file)
        item = make()
        try:
            start = self._file.seek(0, 2)
            pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()
            self._starts[key] = start
        except OSError:  # such as a quota
            self.close()
        return item

    def close(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            with suppress(OSError):
                file.close()


def _is_in_memory(folder: Path) -> bool:
    import psutil

    mounts = [one for one in psutil.disk_partitions(all=True) if folder.is_relative_to(one.mountpoint)]
    # Of several at one place, the last hides the others.
    return bool(mounts) and max(reversed(mounts), key=lambda one: len(one.mountpoint)).fstype in _IN_MEMORY
