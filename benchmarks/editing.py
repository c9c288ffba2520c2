"""How long the tree editor takes to answer. No peer in Python edits a tree."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import splitwood as sw
from benchmarks.measure import THREADS, Rows, make_table, median_times, seconds, widened

SIZES = 100_000, 1_000_000
COLUMNS, TEXT_COLUMNS = 50, 10


def _table(rows: int, is_number: bool) -> tuple[pd.DataFrame, Any]:
    """40 columns of numbers, some with missing values, and 10 of text."""
    X, number, label = make_table(rows)
    table, rng = pd.DataFrame(widened(X, COLUMNS)).add_prefix("x").astype(float), np.random.default_rng(1)
    for name in table.columns[-TEXT_COLUMNS:]:
        table[name] = pd.Categorical.from_codes(rng.integers(0, 12, rows), list("abcdefghijkl"))
    for name in table.columns[3:30:3]:
        table[name] = table[name].mask(rng.random(rows) < 0.1)
    return table, number if is_number else label


def _times(rows: int, is_number: bool, folder: Path) -> dict[str, float]:
    """Each job's time. The validation rows are a quarter as many again."""
    X, y = _table(rows + rows // 4, is_number)
    start = time.perf_counter()
    editor = sw.TreeEditor(X[:rows], y[:rows], X_val=X[rows:], y_val=y[rows:], n_jobs=THREADS)
    editor.candidates(0)
    opening = time.perf_counter() - start
    editor.split(0, "x0", at=0.5).grow(1, max_leaf_nodes=8).grow(2, max_leaf_nodes=8)
    page = editor._page(folder / "model", None)

    def in_library(edit: Callable[[], object]) -> Callable[[], object]:
        return lambda: (edit(), editor.history, editor.candidates(0), editor.undo())

    def in_page(**edit: Any) -> Callable[[], object]:
        def job() -> None:
            version = page.answer("edit", {"version": page.version, "node": 0, **edit})["version"]
            page.answer("node", {"version": version, "node": 0})
            editor.undo()

        return job

    jobs = {
        "Split the root at its best point": in_library(lambda: editor.split(0, "x3")),
        "Move the root's threshold, above 16 leaves": in_library(lambda: editor.move(0, 0.4)),
        "The same in the page": in_page(kind="move", at=[0.4]),
        "Collapse the root, in the page": in_page(kind="collapse"),
        "Grow 16 leaves from the root": in_library(lambda: editor.grow(0, max_leaf_nodes=16)),
        "Grow a validated tree from it": in_library(lambda: editor.grow(0)),
        "Resample the root, after the answer": lambda: editor.recurrence(0),
    }
    return {"Open the editor, once": opening} | dict(zip(jobs, median_times(*jobs.values()), strict=True))


def edits() -> Rows:
    cases = [(rows, is_number) for is_number in (False, True) for rows in SIZES]
    yield [
        "Job",
        *(f"{'A number' if is_number else 'Two classes'}, {rows:,} rows" for rows, is_number in cases),
    ]
    with tempfile.TemporaryDirectory() as folder:
        found = [_times(*case, Path(folder)) for case in cases]
    for job in found[0]:
        yield [job, *(seconds(times[job]) for times in found)]
