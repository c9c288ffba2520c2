"""Turns `n_jobs` into a number of threads, and runs jobs in parallel so that Ctrl-C can stop them."""

import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from splitwood import progress

MOST_THREADS = 1024

Item = TypeVar("Item")
Result = TypeVar("Result")
_worker = threading.local()


def count_threads(n_jobs: int | None) -> int:
    """Return the number of threads that `n_jobs` asks for.

    -1 means every core that this process may use, -2 leaves one free, and so on. None means as many as -1,
    but at most OMP_NUM_THREADS.
    """
    if n_jobs is not None and n_jobs > 0:
        return min(int(n_jobs), MOST_THREADS)
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
    cores = _count_cores(allowed, os.environ.get("LOKY_MAX_CPU_COUNT"))
    return max(1, cores + 1 + int(n_jobs)) if n_jobs else min(cores, _thread_limit())


@cache
def _count_cores(*limits: object) -> int:
    """Count the cores once for each state of the `limits`: it reads a container's quota from files."""
    from joblib import cpu_count  # slow to import

    return cpu_count()


def _thread_limit() -> int:
    """Return the limit in OMP_NUM_THREADS, which joblib sets in its workers. Of a list, the first applies."""
    text = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    # Dask's nanny sets both variables in its workers, and permanently in the process that starts them. That
    # limit isn't the user's.
    if text == "1" and "distributed.nanny" in sys.modules and "MALLOC_TRIM_THRESHOLD_" in os.environ:
        return MOST_THREADS
    return int(text) if text.isdecimal() and int(text) else MOST_THREADS


def stop_if_abandoned() -> None:
    """Raise CancelledError if this thread's work was cancelled.

    Ctrl-C reaches only the main thread, so the others poll this. The core does too.
    """
    if any(event.is_set() for event in getattr(_worker, "abandoned", ())):
        raise CancelledError


def abandon_on(event: threading.Event) -> None:
    """Make `stop_if_abandoned` raise in this thread once the event is set."""
    _worker.abandoned = (event,)


def map_in_threads(job: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """Return `job(item)` for each item in order, reporting progress. A failure or Ctrl-C stops every job."""
    results = []
    if min(threads, len(items)) <= 1:
        for done, item in enumerate(items):
            with progress.step(done, len(items)):
                results.append(job(item))
                progress.report(1)
        return results
    events = (*getattr(_worker, "abandoned", ()), threading.Event())

    def run(item: Item) -> Result:
        _worker.abandoned = events
        stop_if_abandoned()
        with progress.reported_to(lambda done: stop_if_abandoned()):
            return job(item)

    with ThreadPoolExecutor(min(threads, len(items))) as pool:
        try:
            for result in pool.map(run, items):
                results.append(result)
                progress.report(len(results) / len(items))
        finally:
            events[-1].set()
    return results
