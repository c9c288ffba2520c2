"""The Dask actor that runs a worker's fit in a thread, and pauses it at each request to the coordinator."""

import asyncio
import queue
import threading
import weakref
from collections.abc import Iterable, Mapping
from concurrent.futures import Future
from typing import Any

from splitwood import progress
from splitwood.arrays import Array
from splitwood.data.communicator import SINGLE_PROCESS, Communicator, Item
from splitwood.distributed.bin_mapper import BinMapper, EncodedRows
from splitwood.distributed.cluster.assignments import Assignment
from splitwood.distributed.cluster.messages import PackedArray, Reply, Request
from splitwood.distributed.partitions import Job
from splitwood.threads import abandon_on, stop_if_abandoned

_SECONDS_TO_STOP = 5


class _RemoteCommunicator(Communicator):
    """A communicator that sends each operation to the coordinator, and blocks until the reply."""

    is_single = False

    def __init__(self, assignment: Assignment, rows: int) -> None:
        self.rank, self.world_size, self.first_row, self.rows = (
            assignment.rank,
            assignment.world_size,
            assignment.rows.start,
            rows,
        )
        self.request: Future[Request] = Future()
        self.replies: queue.SimpleQueue[Reply] = queue.SimpleQueue()
        self.abandoned, self.done = threading.Event(), 0.0

    def _ask(self, kind: Any, content: Any = None) -> Any:
        self.request.set_result(Request(kind, content, self.done))
        reply = self.replies.get()
        stop_if_abandoned()
        return reply.content

    def allreduce(self, array: Array) -> Array:
        return self._ask("allreduce", PackedArray.of(array)).unpack()

    def allgather(self, item: Item, to: int | None = None) -> list[Item]:
        return self._ask("allgather", (item, to))

    def save_checkpoints(self, items: Mapping[int, Any]) -> None:
        self._ask("save_checkpoints", items)

    def load_checkpoints(self, keys: Iterable[int] | None = None) -> dict[int, Any]:
        return self._ask("load_checkpoints", keys)

    def checkpoint_keys(self) -> set[int]:
        return self._ask("checkpoint_keys")

    def abandon(self) -> None:
        self.abandoned.set()
        self.replies.put(Reply())

    def work(self, job: Job, bin_mapper: BinMapper, block: EncodedRows, assignment: Assignment) -> None:
        abandon_on(self.abandoned)
        try:
            with progress.reported_to(lambda done: setattr(self, "done", done)):
                fitted = job(
                    bin_mapper.shard(block, SINGLE_PROCESS if assignment.is_whole else self, self),
                    assignment.threads,
                )
            last = Request("done", fitted if self.rank == 0 else None)
        except Exception as error:
            last = Request("failed", error.with_traceback(None))  # its frames would hold the shard
        if not self.request.done():
            self.request.set_result(last)


class Worker:
    def __init__(self, job: Job, bin_mapper: BinMapper, assignment: Assignment, *blocks: EncodedRows) -> None:
        self._comm, self._step = _RemoteCommunicator(assignment, bin_mapper.scan.rows), -1
        work = job, bin_mapper, bin_mapper.pack(blocks, len(assignment.rows)), assignment
        self._thread: threading.Thread | None = threading.Thread(
            target=self._comm.work, args=work, daemon=True
        )
        # This stops the thread if the client vanishes. It mustn't run at exit, since a thread that wakes up
        # inside the core while Python shuts down aborts the process.
        weakref.finalize(self, self._comm.abandon).atexit = False

    async def exchange(self, step: int, reply: Reply) -> Request:
        """Answer the last request, and wait for the next. A call that is repeated changes nothing."""
        if self._thread is None or step not in (self._step, self._step + 1):
            raise RuntimeError("This worker has missed part of the fit.")
        if step > self._step:
            self._step, self._comm.request = step, Future()
            self._comm.replies.put(reply) if step else self._thread.start()
        return await asyncio.shield(asyncio.wrap_future(self._comm.request))

    async def stop(self) -> None:
        self._comm.abandon()
        thread, self._thread = self._thread, None
        if thread is not None and thread.is_alive():
            await asyncio.to_thread(thread.join, _SECONDS_TO_STOP)
