"""A table as a list of partitions, each of which can be read more than once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa

from splitwood import progress
from splitwood.data.dataset import Dataset
from splitwood.data.lazy import is_lazy, tasks
from splitwood.learn.learner import Trained

Result = TypeVar("Result")
# Fits a learner to one shard, with the given number of threads.
Job = Callable[[Dataset, int], Trained]


class Partition(NamedTuple):
    """The arguments of `fit`, for some of the rows."""

    X: Any
    y: Any
    sample_weight: Any = None
    groups: Any = None
    offset: Any = None
    exposure: Any = None


@dataclass(frozen=True)
class Partitions:
    """A table that is read one partition at a time, on this machine or on a cluster."""

    # Functions that each return a Partition, or Dask's delayed Partitions.
    readers: Sequence[Any]
    cluster: Any = None  # a Cluster, whose workers then do the reading
    is_trial: bool = False  # whether the model is only to be scored, and so needs no provenance
    # If this is set, a fit that finds duplicate rows also picks this share of the rows for a later trial fit
    # to hold out. Its "held_out" detail is then a mask for each partition, or None.
    held_out_share: float = 0.0

    def map(self, job: Callable[..., Result], *by_partition: Sequence[Any]) -> Iterator[Result]:
        """Yield `job(partition, *items)` for each partition in order, with its items of `by_partition`."""
        if self.cluster is not None:
            yield from self.cluster.map(job, self.readers, *by_partition)
            return
        if self.readers and is_lazy(self.readers[0]):
            from dask import compute

            # They are computed together, since otherwise each would repeat any shuffle.
            results = list(reversed(compute(*tasks(job, self.readers, *by_partition))))
            while results:
                yield results.pop()
            return
        for done, (read, *items) in enumerate(zip(self.readers, *by_partition, strict=True), 1):
            with progress.unreported():
                result = job(read(), *items)
            progress.report(done / len(self.readers))
            yield result
        pa.default_memory_pool().release_unused()

    def reduce(
        self, combine: Callable[[list[Any]], Result], job: Callable[..., Any], *by_partition: Sequence[Any]
    ) -> Result:
        """Return `combine` of the results of `map`. On a cluster a worker does it, so those stay there."""
        if self.cluster is not None:
            return self.cluster.reduce(combine, job, self.readers, *by_partition)
        return combine(list(self.map(job, *by_partition)))


def is_partitioned(X: Any) -> bool:
    return isinstance(X, Partitions) or is_lazy(X)
