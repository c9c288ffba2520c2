"""Jobs that have no peer, at a usual size and at ten times that size. exports.py has the exports."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import pandas as pd

import splitwood as sw
from benchmarks.measure import THREADS, Rows, make_table, median_times, seconds

Job = Callable[[], object]


@cache
def _table(rows: int) -> tuple[pd.DataFrame, Any]:
    X, _, y = make_table(rows)
    return pd.DataFrame(X).add_prefix("x"), y


@cache
def _booster(trees: int) -> Any:
    booster = sw.GradientBoostingClassifier(n_estimators=trees, max_leaf_nodes=31, early_stopping=False)
    return booster.fit(*_table(20_000))


@cache
def _tree(leaves: int) -> Any:
    return sw.DecisionTreeClassifier(max_leaf_nodes=leaves, prune=None).fit(*_table(50_000))


def _lookahead(rows: int) -> Job:
    return partial(sw.LookaheadTreeClassifier(n_jobs=THREADS).fit, *_table(rows))


def _compare(rows: int) -> Job:
    X, y = _table(rows)
    return partial(sw.compare, X.iloc[:, :8].assign(y=y), "y")


def _report(model: Any, rows: int) -> Job:
    return partial(sw.export_html, model, *_table(rows))


def _step(title: str, size: int, unit: str, make_job: Callable[[int], Job], rounds: int = 3) -> list[str]:
    times = median_times(make_job(size), make_job(10 * size), rounds=rounds)
    return [title, f"{size:,} {unit}", *map(seconds, times), f"{times[1] / times[0]:.1f}×"]


def steps() -> Rows:
    yield ["Job", "Usual size", "Time", "At ten times the size", "The tenfold step"]
    yield _step("A lookahead tree", 20_000, "rows", _lookahead)
    yield _step("A tree's report", 50_000, "rows", lambda rows: _report(_tree(100), rows))
    yield _step("A tree's report", 500, "leaves", lambda leaves: _report(_tree(leaves), 50_000))
    yield _step("A booster's report", 100, "trees", lambda trees: _report(_booster(trees), 50_000))
    yield _step("`compare`, on 8 columns, once", 1000, "rows", _compare, rounds=1)
