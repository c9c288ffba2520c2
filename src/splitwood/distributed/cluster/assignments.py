"""Assigns a range of the table's rows to each worker."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

from splitwood import _core
from splitwood.distributed.memory_budget import MemoryBudget, is_copied_whole
from splitwood.distributed.schema_scan import SchemaScan
from splitwood.learn.requirements import Requirements

# The share of a worker's memory limit to plan on. Dask pauses a worker that passes 0.8.
_USABLE_MEMORY = 0.75


class Assignment(NamedTuple):
    """One worker's rank, rows and threads in a fit."""

    rank: int
    world_size: int
    rows: range
    is_whole: bool  # whether every worker has the whole table
    threads: int


def assign_rows(
    scan: SchemaScan, requirements: Requirements, workers: dict[str, Any]
) -> dict[str, Assignment]:
    """Return each worker's assignment by address, given the scheduler's record of each.

    A shard starts at a multiple of `BLOCK_ROWS`, so that boosting's sums match those of one machine.
    """
    blocks = -(-scan.rows // _core.BLOCK_ROWS)
    memory = min(_USABLE_MEMORY * (worker["memory_limit"] or math.inf) for worker in workers.values())
    budget = MemoryBudget(memory, max(worker["nthreads"] for worker in workers.values()))
    is_whole = is_copied_whole(scan, requirements, budget, len(workers))
    addresses = sorted(workers)[: None if is_whole else blocks]
    size = len(addresses)
    ends = [min(blocks * rank // size * _core.BLOCK_ROWS, scan.rows) for rank in range(size + 1)]
    return {
        address: Assignment(
            rank,
            size,
            range(scan.rows) if is_whole else range(*rows),
            is_whole,
            workers[address]["nthreads"],
        )
        for rank, (address, rows) in enumerate(zip(addresses, pairwise(ends), strict=True))
    }
