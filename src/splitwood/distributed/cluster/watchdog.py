"""Ends the wait for a cluster that has no workers. Dask itself would wait for ever."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

import dask
from dask.utils import parse_timedelta

_TIMEOUT_KEY, _DEFAULT_TIMEOUT = "splitwood.worker-timeout", "30s"
_SECONDS_BETWEEN_CHECKS = 0.5


def _timeout() -> float:
    return float(parse_timedelta(dask.config.get(_TIMEOUT_KEY, _DEFAULT_TIMEOUT)))


def _no_workers(seconds: float) -> ConnectionError:
    return ConnectionError(
        f"The cluster has had no workers for {seconds:g} seconds. Start some, or see in their logs why they "
        f"stopped. To wait longer, set {_TIMEOUT_KEY} in Dask's configuration."
    )


def await_workers(client: Any) -> dict[str, Any]:
    """Wait until the cluster has a worker, and return the scheduler's record of each by address."""
    start, seconds = time.monotonic(), _timeout()
    while not (found := client.scheduler_info(n_workers=-1)["workers"]):
        if time.monotonic() - start > seconds:
            raise _no_workers(seconds)
        time.sleep(_SECONDS_BETWEEN_CHECKS)
    return found


@contextmanager
def watching(client: Any, futures: list[Any]) -> Iterator[None]:
    """Cancel the futures, and raise ConnectionError, if the cluster stays without workers.

    This needs a thread, since a timeout on a future's result would also cut short a long transfer.
    """
    seconds, finished, gave_up = _timeout(), threading.Event(), threading.Event()

    def watch() -> None:
        last_seen = time.monotonic()
        with suppress(Exception):  # a client that loses its scheduler cancels the futures itself
            while not finished.wait(_SECONDS_BETWEEN_CHECKS):
                if client.nthreads():
                    last_seen = time.monotonic()
                elif time.monotonic() - last_seen > seconds:
                    gave_up.set()
                    client.cancel(futures)
                    return

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    except CancelledError as error:
        if gave_up.is_set():
            raise _no_workers(seconds) from None
        raise ConnectionError("The cluster dropped the fit's tasks. Is its scheduler running?") from error
    finally:
        finished.set()
