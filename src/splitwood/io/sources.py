"""Where a table comes from: a file, a folder, a pattern, standard input or a frame."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from splitwood import progress
from splitwood.caching import cached_property
from splitwood.io import chunks
from splitwood.io.formats import read_grid
from splitwood.io.frames import read_frame
from splitwood.io.grid import Grid
from splitwood.io.paths import STANDARD_INPUT, find_files, folder_keys
from splitwood.io.read_options import ReadOptions
from splitwood.notices import Notice


class TableSource:
    """A table that can be read whole or, if it is in files, in chunks. Each file is inspected only once."""

    def __init__(self, given: Any) -> None:
        self.path = os.fsdecode(given) if isinstance(given, str | os.PathLike) else None
        self._frame: Any = given if self.path is None else None

    @cached_property
    def files(self) -> list[chunks.TableFile]:
        """Its files, or none for a frame and for what can be read only once, such as a pipe."""
        if self.path is None or self.path == STANDARD_INPUT:
            return []
        names = find_files(self.path)
        return [*map(chunks.inspect_file, names)] if all(Path(name).is_file() for name in names) else []

    @property
    def size(self) -> int:
        """About how many bytes its files take in memory."""
        return sum(file.size for file in self.files)

    @property
    def is_large(self) -> bool:
        """Whether it is worth cutting into chunks, and can be cut."""
        return self.size > chunks.LARGE_BYTES and (len(self.files) > 1 or self.files[0].kind != "whole")

    def check_exists(self) -> None:
        """Raise the error that reading it would, if a file is absent."""
        for name in () if self.path is None or self.path == STANDARD_INPUT else find_files(self.path):
            Path(name).stat()

    def read(self, reading: ReadOptions) -> Grid:
        """Read the whole table."""
        return read_frame(self._frame, reading) if self.path is None else read_grid(self.path, reading)

    def cut_into_chunks(self, reading: ReadOptions) -> list[chunks.Chunk]:
        return [
            replace(chunk, keys=chunk.keys | folder_keys(file.name, str(self.path)))
            for file in self.files
            for chunk in chunks.cut_file(file, reading)
        ]

    def read_grids(self, reading: ReadOptions) -> Iterator[tuple[Grid, ReadOptions]]:
        """Yield a small table whole, and a large one by chunks, each with the options to type it by."""
        if not self.is_large:
            yield self.read(reading), reading
            return
        pieces, told = self.cut_into_chunks(reading), set[tuple[str, str | None]]()

        def notify_once(notice: Notice) -> None:
            if (subject := (notice.kind, notice.column)) not in told:
                told.add(subject)
                scope = " (This is of one chunk of the table, and isn't repeated for others.)"
                reading.notify(Notice(notice.kind, notice.parts, scope, column=notice.column))

        own = replace(reading, notify=notify_once)
        for done, chunk in enumerate(pieces, 1):
            yield chunk.read(own), own
            progress.report(done / len(pieces))
