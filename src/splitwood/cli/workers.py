"""--workers and --scheduler."""

import logging
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

from splitwood.cli.terminal import remark
from splitwood.threads import count_threads
from splitwood.wording import counted

_SECONDS_TO_CONNECT = 10


class Workers(NamedTuple):
    processes: int | None = None
    scheduler: str | None = None


def _ignore_ctrl_c() -> None:
    """A terminal sends it to the workers too, but it is this process that stops them."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


@contextmanager
def cluster_of(workers: Workers) -> Iterator[Any]:
    """None without any."""
    if not any(workers):
        yield None
        return
    try:
        from distributed import Client, LocalCluster
    except ModuleNotFoundError:
        raise ModuleNotFoundError("Workers need Dask. Install Splitwood with its dask extra.") from None
    from splitwood.cluster.crew import Cluster

    with ExitStack() as stack:
        place: Any = workers.scheduler
        if workers.processes:
            threads = max(1, count_threads(None) // workers.processes)
            place = stack.enter_context(
                LocalCluster(
                    n_workers=workers.processes,
                    threads_per_worker=threads,
                    host="127.0.0.1",
                    dashboard_address=None,
                    scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
                    silence_logs=logging.CRITICAL,
                )
            )
        try:
            client = stack.enter_context(Client(place, timeout=_SECONDS_TO_CONNECT, set_as_default=True))
        except OSError:
            raise ValueError(f"No Dask scheduler answers at {workers.scheduler}.") from None
        if workers.processes:
            client.register_worker_callbacks(_ignore_ctrl_c)
        count = len(client.nthreads())
        remark(
            f"Fitting on {counted(count, 'worker')}." if count else "Waiting for the cluster to get a worker."
        )
        yield Cluster(client)
