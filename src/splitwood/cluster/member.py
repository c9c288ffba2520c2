"""A peer on a worker: a Dask actor that runs the fit in a thread, and pauses it at each request."""

import asyncio
import queue
import threading
import weakref
from collections.abc import Iterable, Mapping
from concurrent.futures import Future
from typing import Any

from splitwood import progress
from splitwood.arrays import Array
from splitwood.cluster.messages import Amounts, Reply, Request
from splitwood.cluster.posts import Post
from splitwood.growth.peers import ALONE, Item, Peers
from splitwood.parts.coding import Block, Coding
from splitwood.parts.shard import Job
from splitwood.threads import abandon_on, stop_if_abandoned

_SECONDS_TO_STOP = 5


class _Link(Peers):
    alone = False

    def __init__(self, post: Post, rows: int) -> None:
        self.number, self.count, self.first_row, self.rows = post.number, post.members, post.rows.start, rows
        self.request: Future[Request] = Future()
        self.replies: queue.SimpleQueue[Reply] = queue.SimpleQueue()
        self.abandoned, self.done = threading.Event(), 0.0

    def _ask(self, kind: Any, content: Any = None) -> Any:
        self.request.set_result(Request(kind, content, self.done))
        reply = self.replies.get()
        stop_if_abandoned()
        return reply.content

    def add(self, amounts: Array) -> Array:
        return self._ask("add", Amounts.of(amounts)).whole()

    def gather(self, item: Item, to: int | None = None) -> list[Item]:
        return self._ask("gather", (item, to))

    def keep(self, items: Mapping[int, Any]) -> None:
        self._ask("keep", items)

    def recall(self, keys: Iterable[int] | None = None) -> dict[int, Any]:
        return self._ask("recall", keys)

    def kept(self) -> set[int]:
        return self._ask("kept")

    def abandon(self) -> None:
        self.abandoned.set()
        self.replies.put(Reply())

    def work(self, job: Job, coding: Coding, block: Block, post: Post) -> None:
        abandon_on(self.abandoned)
        try:
            with progress.reported_to(lambda done: setattr(self, "done", done)):
                fitted = job(coding.shard(block, ALONE if post.is_whole else self, self), post.threads)
            last = Request("done", fitted if self.number == 0 else None)
        except Exception as error:
            last = Request("failed", error.with_traceback(None))  # whose frames would hold the shard
        if not self.request.done():
            self.request.set_result(last)


class Member:
    def __init__(self, job: Job, coding: Coding, post: Post, *blocks: Block) -> None:
        self._link, self._step = _Link(post, coding.survey.rows), -1
        work = job, coding, coding.pack(blocks, len(post.rows)), post
        self._thread: threading.Thread | None = threading.Thread(
            target=self._link.work, args=work, daemon=True
        )
        weakref.finalize(self, self._link.abandon)  # for a client that vanishes

    async def exchange(self, step: int, reply: Reply) -> Request:
        """Answer the last request, and wait for the next. A call that is repeated changes nothing."""
        if self._thread is None or step not in (self._step, self._step + 1):
            raise RuntimeError("This member has missed part of the fit.")
        if step > self._step:
            self._step, self._link.request = step, Future()
            self._link.replies.put(reply) if step else self._thread.start()
        return await asyncio.shield(asyncio.wrap_future(self._link.request))

    async def stop(self) -> None:
        self._link.abandon()
        thread, self._thread = self._thread, None
        if thread is not None and thread.is_alive():
            await asyncio.to_thread(thread.join, _SECONDS_TO_STOP)
