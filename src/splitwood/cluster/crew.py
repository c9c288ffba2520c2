"""Puts a peer on each worker, takes them through a fit in step, and starts again if one is lost."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any

from dask import delayed

from splitwood import progress
from splitwood.cluster.hub import Hub
from splitwood.cluster.member import Member
from splitwood.cluster.messages import Reply, Request
from splitwood.cluster.posts import Post, assign_posts
from splitwood.cluster.watchdog import await_workers, watching
from splitwood.parts.coding import Block, Coding
from splitwood.parts.needs import Needs
from splitwood.parts.parts import Parts, Result
from splitwood.parts.shard import Job
from splitwood.parts.survey import Span, Survey
from splitwood.table.lazy import tasks

_MOST_RESTARTS_WITHOUT_PROGRESS = 4
_SECONDS_BETWEEN_CHECKS, _SECONDS_FOR_A_NEW_WORKER = 1, 10


class _WorkerLost(Exception):
    pass


class Cluster:
    def __init__(self, client: Any) -> None:
        self._client, self._has_sent = client, False

    def map(
        self, job: Callable[..., Result], readers: Sequence[Any], *by_part: Sequence[Any]
    ) -> Iterator[Result]:
        """As Parts.map."""
        with self._computing(tasks(job, readers, *by_part)) as futures:
            for done, future in enumerate(futures, 1):
                result = future.result()
                future.release()
                progress.report(done / len(futures))
                yield result

    def check(self, survey: Survey, needs: Needs) -> None:
        self._plan(survey, needs)

    def run(
        self, job: Job, parts: Parts, spans: Sequence[Span], coding: Coding, needs: Needs
    ) -> dict[str, Any]:
        hub, failures = Hub(), 0
        while True:
            posts, kept = self._plan(coding.survey, needs), len(hub.kept)
            try:
                with self._members(job, parts, spans, coding, posts) as members:
                    return self._lead(members, hub) | {"traffic_": hub.traffic}
            except _WorkerLost as loss:
                hub.traffic.restarts += 1
                failures = 1 + failures * (len(hub.kept) == kept)
                if failures > _MOST_RESTARTS_WITHOUT_PROGRESS:
                    raise ConnectionError(
                        f"Workers were lost {failures} times in a row. Their logs may say why; it is often "
                        f"memory."
                    ) from loss
            with suppress(TimeoutError):
                self._client.wait_for_workers(len(posts), _SECONDS_FOR_A_NEW_WORKER)

    def _plan(self, survey: Survey, needs: Needs) -> dict[str, Post]:
        return assign_posts(survey, needs, await_workers(self._client))

    @contextmanager
    def _computing(self, delayed_values: list[Any]) -> Iterator[list[Any]]:
        with warnings.catch_warnings():
            if self._has_sent:  # once is enough
                warnings.filterwarnings("ignore", "Sending large graph")
            futures, self._has_sent = self._client.compute(delayed_values), True
        try:
            with watching(self._client, futures):
                yield futures
        finally:
            for future in futures:
                future.release()

    @contextmanager
    def _members(
        self, job: Job, parts: Parts, spans: Sequence[Span], coding: Coding, posts: dict[str, Post]
    ) -> Iterator[list[Any]]:
        blocks = tasks(coding.encode, parts.readers, spans)
        by_range = {post.rows: _blocks_within(post.rows, blocks, spans) for post in posts.values()}
        futures, members = list[Any](), list[Any]()
        try:
            wanted = [block for own in by_range.values() for block in own]
            with self._computing(wanted) as computed, watching(self._client, futures):
                places = iter(computed)
                by_range = {rows: [next(places) for _ in own] for rows, own in by_range.items()}
                for address, post in posts.items():
                    where = {"workers": [address], "allow_other_workers": True, "actor": True, "pure": False}
                    futures.append(
                        self._client.submit(Member, job, coding, post, *by_range[post.rows], **where)
                    )
                members += [future.result() for future in futures]
            yield members
        finally:
            for member in members:
                with suppress(Exception):  # it may be lost already
                    self._await(member.stop(), [member])
            self._client.cancel(futures, force=True)

    def _lead(self, members: list[Any], hub: Hub) -> dict[str, Any]:
        replies = [Reply()] * len(members)
        for step in count():
            requests = self._exchange(members, step, replies)
            for request in requests:
                if request.kind == "failed":
                    raise request.content
            if all(request.kind == "done" for request in requests):
                break
            replies = hub.answer(requests)
        return requests[0].content

    def _exchange(self, members: list[Any], step: int, replies: list[Reply]) -> list[Request]:
        """A fit's own errors come back as requests, so any that is raised here is the cluster's."""
        try:
            calls = [member.exchange(step, reply) for member, reply in zip(members, replies, strict=True)]
            return [self._await(one, members) for one in calls]
        except Exception as error:
            raise _WorkerLost from error

    def _await(self, one: Any, members: list[Any]) -> Request:
        while True:
            with suppress(TimeoutError):
                return one.result(_SECONDS_BETWEEN_CHECKS)
            if one.done():
                return one.result()
            if not {member._address for member in members} <= self._client.nthreads().keys():
                raise ConnectionError("A worker has left the cluster.")


def _blocks_within(rows: range, blocks: list[Any], spans: Sequence[Span]) -> list[Any]:
    found = []
    for block, span in zip(blocks, spans, strict=True):
        begin, end = max(rows.start - span.first_row, 0), min(rows.stop - span.first_row, span.rows)
        if begin < end:
            found.append(
                block if end - begin == span.rows else delayed(Block.within)(block, slice(begin, end))
            )
    return found
