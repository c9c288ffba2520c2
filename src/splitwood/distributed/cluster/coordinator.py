"""The client's side of a fit, which answers the workers' requests and keeps their checkpoints."""

from dataclasses import dataclass
from typing import Any

from splitwood import progress
from splitwood.distributed.cluster.messages import PackedArray, Reply, Request, sum_arrays


@dataclass
class Traffic:
    """The communication that a fit on a cluster took."""

    round_trips: int = 0
    bytes: int = 0  # of the allreduce calls, to and from all workers
    restarts: int = 0


class Coordinator:
    """Carries out the collective operations, and holds the checkpoints across restarts."""

    def __init__(self) -> None:
        self.traffic, self.checkpoints = Traffic(), dict[int, Any]()

    def answer(self, requests: list[Request]) -> list[Reply]:
        """Return a reply for each worker, given one request from each, all of the same kind."""
        kind, contents = requests[0].kind, [request.content for request in requests]
        if any(request.kind != kind for request in requests):
            raise RuntimeError("The workers are out of step. Do they all have the same version of Splitwood?")
        self.traffic.round_trips += 1
        progress.report(requests[0].progress)
        if kind == "allreduce":
            total = PackedArray.of(sum_arrays(contents))
            self.traffic.bytes += sum(array.nbytes + total.nbytes for array in contents)
            return [Reply(total)] * len(requests)
        if kind == "allgather":
            items = [item for item, _ in contents]
            return [Reply(items if to in (None, rank) else []) for rank, (_, to) in enumerate(contents)]
        if kind == "load_checkpoints":
            return [
                Reply(self.checkpoints if keys is None else {key: self.checkpoints[key] for key in keys})
                for keys in contents
            ]
        if kind == "checkpoint_keys":
            return [Reply(set(self.checkpoints))] * len(requests)
        assert kind == "save_checkpoints"
        for items in contents:
            self.checkpoints.update(items)
        return [Reply()] * len(requests)
