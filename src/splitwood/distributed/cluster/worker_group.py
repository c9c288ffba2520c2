"""Starts an actor on each worker, takes them through a fit in step, and restarts it if one is lost."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count
from typing import Any

from dask import delayed

from splitwood import progress
from splitwood.data.lazy import tasks
from splitwood.distributed.bin_mapper import BinMapper, EncodedRows
from splitwood.distributed.cluster.assignments import Assignment, assign_rows
from splitwood.distributed.cluster.coordinator import Coordinator
from splitwood.distributed.cluster.messages import Reply, Request
from splitwood.distributed.cluster.watchdog import await_workers, watching
from splitwood.distributed.cluster.worker import Worker
from splitwood.distributed.partitions import Job, Partitions, Result
from splitwood.distributed.schema_scan import SchemaScan, Span
from splitwood.learn.learner import Trained
from splitwood.learn.requirements import Requirements

_MOST_RESTARTS_WITHOUT_PROGRESS = 4
_SECONDS_BETWEEN_CHECKS, _SECONDS_FOR_A_NEW_WORKER = 1, 10


class _WorkerLost(Exception):
    pass


class Cluster:
    """Reads partitions and runs fits on the workers of a Dask client."""

    def __init__(self, client: Any) -> None:
        self._client, self._has_sent = client, False

    def map(
        self, job: Callable[..., Result], readers: Sequence[Any], *by_partition: Sequence[Any]
    ) -> Iterator[Result]:
        """Do what `Partitions.map` does, on the workers."""
        with self._computing(tasks(job, readers, *by_partition)) as futures:
            for done, future in enumerate(futures, 1):
                result = future.result()
                future.release()
                progress.report(done / len(futures))
                yield result

    def reduce(
        self,
        combine: Callable[[list[Any]], Result],
        job: Callable[..., Any],
        readers: Sequence[Any],
        *by_partition: Sequence[Any],
    ) -> Result:
        """Do what `Partitions.reduce` does, on the workers."""
        (combined,) = tasks(combine, [delayed(list)(tasks(job, readers, *by_partition))])
        with self._computing([combined]) as (future,):
            return future.result()

    def check(self, scan: SchemaScan, requirements: Requirements) -> None:
        """Raise an error if the workers' memory can't hold the fit."""
        self._plan(scan, requirements)

    def run(
        self,
        job: Job,
        partitions: Partitions,
        spans: Sequence[Span],
        bin_mapper: BinMapper,
        requirements: Requirements,
    ) -> Trained:
        """Run the job on every worker's shard, and return the first worker's result."""
        coordinator, failures = Coordinator(), 0
        while True:
            assignments, checkpoints = self._plan(bin_mapper.scan, requirements), len(coordinator.checkpoints)
            try:
                with self._workers(job, partitions, spans, bin_mapper, assignments) as workers:
                    trained = self._coordinate(workers, coordinator)
                return replace(trained, details={**trained.details, "traffic": coordinator.traffic})
            except _WorkerLost as loss:
                coordinator.traffic.restarts += 1
                failures = 1 + failures * (len(coordinator.checkpoints) == checkpoints)
                if failures > _MOST_RESTARTS_WITHOUT_PROGRESS:
                    raise ConnectionError(
                        f"Workers were lost {failures} times in a row. Their logs may say why; it is often "
                        f"memory."
                    ) from loss
            with suppress(TimeoutError):
                self._client.wait_for_workers(len(assignments), _SECONDS_FOR_A_NEW_WORKER)

    def _plan(self, scan: SchemaScan, requirements: Requirements) -> dict[str, Assignment]:
        return assign_rows(scan, requirements, await_workers(self._client))

    @contextmanager
    def _computing(self, delayed_values: list[Any]) -> Iterator[list[Any]]:
        with warnings.catch_warnings():
            if self._has_sent:  # Dask's warning needs to be seen only once
                warnings.filterwarnings("ignore", "Sending large graph")
            futures, self._has_sent = self._client.compute(delayed_values), True
        try:
            with watching(self._client, futures):
                yield futures
        finally:
            for future in futures:
                future.release()

    @contextmanager
    def _workers(
        self,
        job: Job,
        partitions: Partitions,
        spans: Sequence[Span],
        bin_mapper: BinMapper,
        assignments: dict[str, Assignment],
    ) -> Iterator[list[Any]]:
        blocks = tasks(bin_mapper.encode, partitions.readers, spans)
        by_range = {
            assignment.rows: _blocks_within(assignment.rows, blocks, spans)
            for assignment in assignments.values()
        }
        futures, workers = list[Any](), list[Any]()
        try:
            wanted = [block for own in by_range.values() for block in own]
            with self._computing(wanted) as computed, watching(self._client, futures):
                places = iter(computed)
                by_range = {rows: [next(places) for _ in own] for rows, own in by_range.items()}
                for address, assignment in assignments.items():
                    where = {"workers": [address], "allow_other_workers": True, "actor": True, "pure": False}
                    futures.append(
                        self._client.submit(
                            Worker, job, bin_mapper, assignment, *by_range[assignment.rows], **where
                        )
                    )
                workers += [future.result() for future in futures]
            yield workers
        finally:
            for worker in workers:
                with suppress(Exception):  # it may be lost already
                    self._await(worker.stop(), [worker])
            self._client.cancel(futures, force=True)

    def _coordinate(self, workers: list[Any], coordinator: Coordinator) -> Trained:
        replies = [Reply()] * len(workers)
        for step in count():
            requests = self._exchange(workers, step, replies)
            for request in requests:
                if request.kind == "failed":
                    raise request.content
            if all(request.kind == "done" for request in requests):
                break
            replies = coordinator.answer(requests)
        return requests[0].content

    def _exchange(self, workers: list[Any], step: int, replies: list[Reply]) -> list[Request]:
        """Send each worker its reply, and return their next requests.

        A fit's own errors come back as requests, so any error raised here means that a worker was lost.
        """
        try:
            calls = [worker.exchange(step, reply) for worker, reply in zip(workers, replies, strict=True)]
            return [self._await(one, workers) for one in calls]
        except Exception as error:
            raise _WorkerLost from error

    def _await(self, one: Any, workers: list[Any]) -> Request:
        while True:
            with suppress(TimeoutError):
                return one.result(_SECONDS_BETWEEN_CHECKS)
            if one.done():
                return one.result()
            if not {worker._address for worker in workers} <= self._client.nthreads().keys():
                raise ConnectionError("A worker has left the cluster.")


def _blocks_within(rows: range, blocks: list[Any], spans: Sequence[Span]) -> list[Any]:
    found = []
    for block, span in zip(blocks, spans, strict=True):
        begin, end = max(rows.start - span.first_row, 0), min(rows.stop - span.first_row, span.rows)
        if begin < end:
            found.append(
                block if end - begin == span.rows else delayed(EncodedRows.within)(block, slice(begin, end))
            )
    return found
