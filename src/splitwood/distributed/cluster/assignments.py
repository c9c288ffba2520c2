"""Which rows each worker gets."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

from splitwood import _core
from splitwood.distributed.memory_budget import MemoryBudget, is_copied_whole
from splitwood.distributed.schema_scan import SchemaScan
from splitwood.learn.requirements import Requirements

# Of a worker's limit. Dask pauses one that passes 0.8.
_USABLE_MEMORY = 0.75


class Assignment(NamedTuple):
    """A member's place in the crew."""

    rank: int
    world_size: int
    rows: range
    is_whole: bool  # whether every member has the whole table
    threads: int


def assign_rows(
    scan: SchemaScan, requirements: Requirements, workers: dict[str, Any]
) -> dict[str, Assignment]:
    """By address, given what the scheduler knows of each. Shards start on a stripe, for boosting's sums."""
    stripes = -(-scan.rows // _core.STRIPE_ROWS)
    memory = min(_USABLE_MEMORY * (worker["memory_limit"] or math.inf) for worker in workers.values())
    budget = MemoryBudget(memory, max(worker["nthreads"] for worker in workers.values()))
    is_whole = is_copied_whole(scan, requirements, budget, len(workers))
    addresses = sorted(workers)[: None if is_whole else stripes]
    size = len(addresses)
    ends = [min(stripes * rank // size * _core.STRIPE_ROWS, scan.rows) for rank in range(size + 1)]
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
