"""The tables that are timed, and how."""

import multiprocessing
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from splitwood.arrays import Array

THREADS = 2
Rows = Iterator[list[str]]  # a table for the docs, header first


def make_table(rows: int, seed: int = 0) -> tuple[Array, Array, Array]:
    """28 float32 columns, half of them useless; a noisy number that the rest explain; and its sign."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, 28), dtype=np.float32)
    curves = np.cos(2 * X[:, 0]) + X[:, 1] * X[:, 2] + np.maximum(X[:, 3], X[:, 4]) - 0.4 * X[:, 5] ** 2
    number = curves + 0.2 * X[:, 6:14].sum(axis=1) + 0.8 * rng.standard_normal(rows)
    return X, number, (number > np.median(number)).astype(np.int64)


def widened(X: Array, columns: int) -> Array:
    """The table with columns of noise added, up to this many in all."""
    return np.c_[
        X, np.random.default_rng(2).standard_normal((len(X), columns - X.shape[1]), dtype=np.float32)
    ]


def make_documents(rows: int, columns: int) -> tuple[Any, Any]:
    """Counts of 60 words a row, drawn by Zipf's law; and a class that the words add up to."""
    rng = np.random.default_rng(0)
    words = (columns ** rng.random((rows, 60))).astype(np.int32) - 1
    bounds = np.arange(rows + 1, dtype=np.int32) * 60
    counts = sparse.csr_array((np.ones(words.size, np.float32), words.ravel(), bounds), (rows, columns))
    counts.sum_duplicates()
    score = counts @ rng.standard_normal(columns)
    return counts, (score > np.median(score)).astype(np.int64)


def median_times(*jobs: Callable[[], object], rounds: int = 3) -> list[float]:
    """Each job's median time. The jobs take turns, so that a busy moment can't favour one."""
    times = np.empty((rounds, len(jobs)))
    for turn, place in np.ndindex(times.shape):
        start = time.perf_counter()
        jobs[place]()
        times[turn, place] = time.perf_counter() - start
    return np.median(times, axis=0).tolist()


def seconds(value: float) -> str:
    return f"{value:.3f} s" if value < 0.1 else f"{value:.2f} s"


def resident(field: str, process: int | str = "self") -> int:
    """A process's memory in bytes: now ("VmRSS") or at its peak ("VmHWM"). Linux only."""
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[0])


def megabytes(size: float) -> str:
    return f"{size / 1e6:.0f} MB"


def _rise_in_memory(make_job: Callable[[int], Callable[[], object]], rows: int) -> int:
    make_job(1000)()  # loads the code
    job = make_job(rows)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = resident("VmRSS")
    job()
    return resident("VmHWM") - before


def peak_memory(make_job: Callable[[int], Callable[[], object]], rows: int) -> int:
    """The most bytes that a job on so many rows adds to a fresh process, which already holds its table."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_rise_in_memory, (make_job, rows))
