"""Decides, before any bins are made, whether a table fits on a machine or on a cluster's workers."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from splitwood.growth.bins import BYTE_BINS
from splitwood.parts.coding import MOST_CELLS_HELD_TWICE
from splitwood.parts.needs import Needs
from splitwood.parts.survey import Survey


class Room(NamedTuple):
    """What one peer has."""

    memory: float
    threads: int


def free_memory() -> int:
    """In bytes, within any limit on this process or its container."""
    import psutil

    process = psutil.Process()
    used, room = process.memory_info(), [psutil.virtual_memory().available]
    if sys.platform == "linux":
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
            room.append(limit - used.vms)
        for path in "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes":
            with suppress(OSError, ValueError):
                room.append(int(Path(path).read_text()) - used.rss)
    return max(min(room), 0)


def size_text(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.1f} MB"


def _cell_bytes(survey: Survey, max_bins: int | None) -> int:
    """For each row. Values are binned or sorted besides."""
    if max_bins is None:
        return sum(np.dtype(precision).itemsize + 2 for precision in survey.precisions)
    sizes = (
        len(column.levels) + 1 if column.kind == "category" else max_bins for column in survey.schema.columns
    )
    # A column of more than a byte is copied, listed or ranked too.
    return sum(1 if size <= BYTE_BINS else 20 for size in sizes)


def bytes_needed(survey: Survey, needs: Needs, rows: int, threads: int, trees_rows: int | None = None) -> int:
    """By one peer that holds so many rows, and grows its trees on `trees_rows` of them or on all."""
    classes = max(0 if target.classes is None else len(target.classes) for target in survey.targets)
    cells = _cell_bytes(survey, needs.max_bins)
    held = rows * (cells + 8 * len(survey.targets) + 24 * survey.has_weights + 40 * survey.has_groups)
    working = (needs.row_bytes + needs.class_bytes * classes * (classes > 2)) * min(rows, trees_rows or rows)
    return held + min(rows * cells, MOST_CELLS_HELD_TWICE) + working * (threads if needs.rows_per_tree else 1)


def _whole_table(survey: Survey, needs: Needs, room: Room) -> int:
    sample = needs.rows_per_tree and needs.rows_per_tree(survey.counted_rows)
    return bytes_needed(survey, needs, survey.rows, room.threads, sample)


def _as_bins(survey: Survey, needs: Needs, room: Room) -> str:
    fits = (
        needs.max_bins is None
        and _whole_table(survey, needs._replace(max_bins=BYTE_BINS), room) <= room.memory
    )
    return f" With max_bins={BYTE_BINS} it would fit." * (fits and needs.may_sample)


def check_machine(survey: Survey, needs: Needs, room: Room) -> None:
    if (needed := _whole_table(survey, needs, room)) > room.memory:
        raise ValueError(
            f"Training on {survey.rows:,} rows needs about {size_text(needed)}"
            f"{' even as bins' * (needs.max_bins is not None)}, and {size_text(room.memory)} is free."
            f"{_as_bins(survey, needs, room)} Share them among the machines of a Dask cluster: "
            "--scheduler ADDRESS, or in Python a Client."
        )


def is_copied_whole(survey: Survey, needs: Needs, room: Room, workers: int) -> bool:
    """Whether each worker gets the whole table, and not a shard. `room` is the least that any has."""
    if needs.rows_per_tree and _whole_table(survey, needs, room) <= room.memory:
        return True
    has = f"a worker has {size_text(room.memory)} to spare"
    rows = -(-survey.rows // workers)
    # While a shard is packed, its pieces are held too.
    shard = bytes_needed(survey, needs, rows, 1, needs.rows_per_tree and 1) + rows * _cell_bytes(
        survey, needs.max_bins
    )
    if shard > room.memory:
        raise ValueError(
            f"Each of {workers} workers would need about {size_text(shard)} for its share of the "
            f"{survey.rows:,} "
            f"rows, and {has}. Add workers or memory."
        )
    if needs.rows_per_tree is None:
        return False
    too_large = (
        f"Each tree is grown on one worker. The table needs about "
        f"{size_text(_whole_table(survey, needs, room))}, and {has}."
    )
    if not needs.may_sample or survey.has_groups:
        raise ValueError(
            f"{too_large} Out-of-bag figures, groups, and trees other than CART need all of it there."
        )
    spare = room.memory - shard - 8 * survey.rows * survey.has_weights
    most = int(max(spare, 0) * 1000 // (2 * bytes_needed(survey, needs, 1000, 1)))
    if needs.rows_per_tree(survey.counted_rows) > most:
        raise ValueError(
            f"{too_large}{_as_bins(survey, needs, room)} Set max_samples to at most {most:,} rows."
        )
    return False
