"""The client's part in a fit: it answers the peers' requests, and keeps their finished work."""

from dataclasses import dataclass
from typing import Any

from splitwood import progress
from splitwood.distributed.cluster.messages import Amounts, Reply, Request, added


@dataclass
class Traffic:
    """Of a fit on a cluster."""

    round_trips: int = 0
    bytes: int = 0  # of the sums, to and from all workers
    restarts: int = 0


class Coordinator:
    def __init__(self) -> None:
        self.traffic, self.checkpoints = Traffic(), dict[int, Any]()

    def answer(self, requests: list[Request]) -> list[Reply]:
        """One from each peer, all of one kind."""
        kind, contents = requests[0].kind, [request.content for request in requests]
        if any(request.kind != kind for request in requests):
            raise RuntimeError("The workers are out of step. Do they all have the same version of Splitwood?")
        self.traffic.round_trips += 1
        progress.report(requests[0].progress)
        if kind == "add":
            total = Amounts.of(added(contents))
            self.traffic.bytes += sum(part.nbytes + total.nbytes for part in contents)
            return [Reply(total)] * len(requests)
        if kind == "gather":
            items = [item for item, _ in contents]
            return [Reply(items if to in (None, number) else []) for number, (_, to) in enumerate(contents)]
        if kind == "recall":
            return [
                Reply(self.checkpoints if keys is None else {key: self.checkpoints[key] for key in keys})
                for keys in contents
            ]
        if kind == "kept":
            return [Reply(set(self.checkpoints))] * len(requests)
        assert kind == "keep"
        for items in contents:
            self.checkpoints.update(items)
        return [Reply()] * len(requests)
