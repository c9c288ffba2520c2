"""A range of a table's rows, encoded for one peer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from splitwood.arrays import Floats, Integers
from splitwood.data.communicator import Communicator
from splitwood.data.schema import Schema
from splitwood.data.sparse import Encoded
from splitwood.model.fitted import Target


class Copies(NamedTuple):
    rows: Integers  # those that count
    numbers: Integers  # for each of them; copies of one row share a number


@dataclass(frozen=True, eq=False)
class Shard:
    """What `fit` takes in place of all its arguments."""

    schema: Schema
    columns: list[Encoded]
    targets: tuple[Target, ...]
    encoded: Floats  # rows x targets
    weights: Floats | None
    groups: Integers | None
    copies: Copies | None
    comm: Communicator  # who hold the other rows
    worker_group: Communicator  # who share the work: the same, unless each has the whole table


# Fits to a shard with so many threads, and gives the attributes that this adds to the estimator.
Job = Callable[[Shard, int], dict[str, Any]]
