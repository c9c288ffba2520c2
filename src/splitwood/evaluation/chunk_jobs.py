"""Chains jobs over a table's chunks, so that on a cluster only the last one's result leaves the workers."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar, cast

from splitwood.data.lazy import opaque, tasks
from splitwood.distributed.partitions import Partitions

Result = TypeVar("Result")


def _itself(value: Any) -> Any:
    return value


class ChunkJobs(NamedTuple):
    """Runs jobs here, or on a cluster if there is one.

    On a cluster, `map` and `call` return delayed values, which only another job or `fetch` may take.
    """

    cluster: Any

    def map(self, job: Callable[..., Result], items: Sequence[Any], *results: Any) -> Iterable[Result]:
        """Return job(item, *results) for each item, to iterate once. `results` come from earlier jobs."""
        readers, shared = [partial(_itself, item) for item in items], [[one] * len(items) for one in results]
        return Partitions(readers).map(job, *shared) if self.cluster is None else tasks(job, readers, *shared)

    def call(self, job: Callable[..., Result], *results: Any) -> Result:
        return job(*results) if self.cluster is None else opaque(job)(*results)

    def fetch(self, result: Result) -> Result:
        if self.cluster is None:
            return result
        (fetched,) = Partitions([result], self.cluster).map(_itself)
        return cast(Result, fetched)
