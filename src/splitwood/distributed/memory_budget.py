"""Decides, before any bins are made, whether a table fits on a machine or on a cluster's workers."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from splitwood.data.bins import BYTE_BINS
from splitwood.data.targets import count_classes
from splitwood.distributed.bin_mapper import MOST_CELLS_HELD_TWICE
from splitwood.distributed.schema_scan import SchemaScan
from splitwood.learn.requirements import Requirements
from splitwood.notices import InputError, Option


class MemoryBudget(NamedTuple):
    """The bytes of memory and the threads that one machine or worker has."""

    memory: float
    threads: int


def free_memory() -> int:
    """Return the bytes that are free, within any limit on this process or its container."""
    import psutil

    process = psutil.Process()
    used, budget = process.memory_info(), [psutil.virtual_memory().available]
    if sys.platform == "linux":
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
            budget.append(limit - used.vms)
        for path in "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes":
            with suppress(OSError, ValueError):
                budget.append(int(Path(path).read_text()) - used.rss)
    return max(min(budget), 0)


def size_text(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.1f} MB"


def _row_bytes(scan: SchemaScan, max_bins: int | None) -> int:
    """Return the bytes that one row's features take. Raw values also need their bins or sort order."""
    if max_bins is None:
        return sum(np.dtype(precision).itemsize + 2 for precision in scan.precisions)
    sizes = (
        len(column.categories) + 1 if column.kind == "category" else max_bins
        for column in scan.schema.columns
    )
    # A column whose bins need over a byte also gets a copy, a row list or a target encoding.
    return sum(1 if size <= BYTE_BINS else 20 for size in sizes)


def bytes_needed(
    scan: SchemaScan, requirements: Requirements, rows: int, threads: int, trees_rows: int | None = None
) -> int:
    """Return the memory for a worker that holds `rows`, and grows each tree on `trees_rows` or on all."""
    classes = count_classes(scan.targets)
    cells = _row_bytes(scan, requirements.max_bins)
    held = rows * (cells + 8 * len(scan.targets) + 24 * scan.has_weights + 40 * scan.has_groups)
    working = (requirements.row_bytes + requirements.class_bytes * classes * (classes > 2)) * min(
        rows, trees_rows or rows
    )
    return (
        held
        + min(rows * cells, MOST_CELLS_HELD_TWICE)
        + working * (threads if requirements.rows_per_tree else 1)
    )


def _whole_table(scan: SchemaScan, requirements: Requirements, budget: MemoryBudget) -> int:
    sample = requirements.rows_per_tree and requirements.rows_per_tree(scan.counted_rows)
    return bytes_needed(scan, requirements, scan.rows, budget.threads, sample)


def _binning_advice(scan: SchemaScan, requirements: Requirements, budget: MemoryBudget) -> str:
    fits = (
        requirements.max_bins is None
        and _whole_table(scan, requirements._replace(max_bins=BYTE_BINS), budget) <= budget.memory
    )
    return f" With max_bins={BYTE_BINS} it would fit." * (fits and requirements.may_sample)


def check_machine(scan: SchemaScan, requirements: Requirements, budget: MemoryBudget) -> None:
    if (needed := _whole_table(scan, requirements, budget)) > budget.memory:
        raise InputError(
            "out_of_memory",
            f"Training on {scan.rows:,} rows needs about {size_text(needed)}"
            f"{' even as bins' * (requirements.max_bins is not None)}, "
            f"and {size_text(budget.memory)} is free."
            f"{_binning_advice(scan, requirements, budget)} "
            "Share them among the machines of a Dask cluster: ",
            Option("scheduler"),
            ", or for an estimator a Client.",
        )


def is_copied_whole(scan: SchemaScan, requirements: Requirements, budget: MemoryBudget, workers: int) -> bool:
    """Return whether each worker gets the whole table rather than a shard, given the smallest budget."""
    wants_all = requirements.rows_per_tree or scan.rows < requirements.rows_to_share
    if wants_all and _whole_table(scan, requirements, budget) <= budget.memory:
        return True
    has = f"a worker has {size_text(budget.memory)} to spare"
    rows = -(-scan.rows // workers)
    # While a shard is packed, its partitions are held too.
    shard = bytes_needed(scan, requirements, rows, 1, requirements.rows_per_tree and 1) + rows * _row_bytes(
        scan, requirements.max_bins
    )
    if shard > budget.memory:
        raise ValueError(
            f"Each of {workers} workers would need about {size_text(shard)} for its share of the "
            f"{scan.rows:,} rows, and {has}. Add workers or memory."
        )
    if requirements.rows_per_tree is None:
        return False
    too_large = (
        f"Each tree is grown on one worker. The table needs about "
        f"{size_text(_whole_table(scan, requirements, budget))}, and {has}."
    )
    if not requirements.may_sample or scan.has_groups:
        raise ValueError(
            f"{too_large} Out-of-bag figures, groups, and trees other than CART need all of it there."
        )
    spare = budget.memory - shard - 8 * scan.rows * scan.has_weights
    most = int(max(spare, 0) * 1000 // (2 * bytes_needed(scan, requirements, 1000, 1)))
    if requirements.rows_per_tree(scan.counted_rows) > most:
        raise ValueError(
            f"{too_large}{_binning_advice(scan, requirements, budget)} "
            f"Set max_samples to at most {most:,} rows."
        )
    return False
