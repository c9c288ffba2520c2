"""Which rows each worker gets."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

from splitwood import _core
from splitwood.parts.needs import Needs
from splitwood.parts.room import Room, is_copied_whole
from splitwood.parts.survey import Survey

# Of a worker's limit. Dask pauses one that passes 0.8.
_USABLE_MEMORY = 0.75


class Post(NamedTuple):
    """A member's place in the crew."""

    number: int
    members: int
    rows: range
    is_whole: bool  # whether every member has the whole table
    threads: int


def assign_posts(survey: Survey, needs: Needs, workers: dict[str, Any]) -> dict[str, Post]:
    """By address, given what the scheduler knows of each. Shards start on a stripe, for boosting's sums."""
    stripes = -(-survey.rows // _core.STRIPE_ROWS)
    memory = min(_USABLE_MEMORY * (worker["memory_limit"] or math.inf) for worker in workers.values())
    room = Room(memory, max(worker["nthreads"] for worker in workers.values()))
    is_whole = is_copied_whole(survey, needs, room, len(workers))
    addresses = sorted(workers)[: None if is_whole else stripes]
    size = len(addresses)
    ends = [min(stripes * number // size * _core.STRIPE_ROWS, survey.rows) for number in range(size + 1)]
    return {
        address: Post(
            number,
            size,
            range(survey.rows) if is_whole else range(*rows),
            is_whole,
            workers[address]["nthreads"],
        )
        for number, (address, rows) in enumerate(zip(addresses, pairwise(ends), strict=True))
    }
