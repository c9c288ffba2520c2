"""A table as a list of parts, each of which can be read again."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa

from splitwood import progress
from splitwood.data.dataset import Dataset
from splitwood.data.lazy import is_lazy, tasks
from splitwood.learn.learner import Trained

Result = TypeVar("Result")
# Fits a learner to one shard, with so many threads.
Job = Callable[[Dataset, int], Trained]


class Partition(NamedTuple):
    """The arguments of `fit`, for some of the rows."""

    X: Any
    y: Any
    sample_weight: Any = None
    groups: Any = None


@dataclass(frozen=True)
class Partitions:
    # Functions that each read a part. Or Dask's delayed values, each of which is one.
    readers: Sequence[Any]
    cluster: Any = (
        None  # a splitwood.distributed.cluster.worker_group.Cluster, whose workers then do the reading
    )
    is_trial: bool = False  # whether the model is only to be scored, and so needs no provenance
    # With this, a fit that finds copies also picks such a share of the rows for a trial to hold out. Its
    # "held_out" detail then marks them, part by part, or is None.
    held_out_share: float = 0.0

    def map(self, job: Callable[..., Result], *by_part: Sequence[Any]) -> Iterator[Result]:
        """job(a part, its item of each of `by_part`), in order."""
        if self.cluster is not None:
            yield from self.cluster.map(job, self.readers, *by_part)
            return
        if self.readers and is_lazy(self.readers[0]):
            from dask import compute

            # All at once, or each would repeat any shuffle.
            results = list(reversed(compute(*tasks(job, self.readers, *by_part))))
            while results:
                yield results.pop()
            return
        for done, (read, *items) in enumerate(zip(self.readers, *by_part, strict=True), 1):
            with progress.unreported():
                result = job(read(), *items)
            progress.report(done / len(self.readers))
            yield result
        pa.default_memory_pool().release_unused()


def is_partitioned(X: Any) -> bool:
    return isinstance(X, Partitions) or is_lazy(X)
