"""Time and memory of gradient boosting, beside the fastest boosters."""

from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from catboost import CatBoostClassifier
from hessboost.sklearn import HessboostClassifier
from lightgbm import LGBMClassifier
from sklearn.metrics import log_loss
from xgboost import XGBClassifier

import splitwood as sw
from benchmarks.measure import (
    THREADS,
    Rows,
    make_documents,
    make_table,
    median_times,
    megabytes,
    peak_memory,
    seconds,
    widened,
)

ROWS, NEW_ROWS, ROUNDS = 1_000_000, 20_000, 50
NAMES = "Splitwood", "LightGBM", "XGBoost", "hessboost", "oneDAL"


def _boosters(depth: int | None = None, leaves: int = 63, rounds: int = ROUNDS) -> dict[str, Any]:
    """Boosters with equal settings, ours first. Only three of them grow trees best first."""
    shared: dict[str, Any] = {"n_estimators": rounds, "learning_rate": 0.1, "n_jobs": THREADS}
    leaves = 2**depth if depth else leaves
    plain: dict[str, Any] = {"subsample": 1.0, "max_features": 1.0, "early_stopping": False}
    order: dict[str, Any] = {} if depth else {"max_leaves": leaves, "grow_policy": "lossguide"}
    boosters = {
        "Splitwood": sw.GradientBoostingClassifier(
            max_depth=depth, max_leaf_nodes=leaves, min_samples_leaf=20, **plain, **shared
        ),
        "LightGBM": LGBMClassifier(num_leaves=leaves, max_depth=depth or -1, verbose=-1, **shared),
        "XGBoost": XGBClassifier(max_depth=depth or 0, **order, **shared),
    }
    if depth:
        boosters["hessboost"] = HessboostClassifier(max_depth=depth, **shared)
    if depth and find_spec("daal4py"):  # it has no build for Arm
        from daal4py.sklearn.ensemble import GBTDAALClassifier

        boosters["oneDAL"] = GBTDAALClassifier(
            max_iterations=rounds, shrinkage=0.1, max_tree_depth=depth, min_observations_in_leaf_node=20
        )
    return boosters


def _table(rows: int, columns: int = 28, classes: int = 2) -> tuple[Any, Any]:
    """The rows to train on, and then the new ones."""
    X, number, _ = make_table(rows + NEW_ROWS)
    return widened(X, columns), np.digitize(number, np.quantile(number, np.arange(1, classes) / classes))


def _fit(models: dict[str, Any], X: Any, y: Any) -> tuple[list[float], list[float]]:
    """Each model's time to fit, and its log loss on the new rows."""
    train, new = (X[:-NEW_ROWS], y[:-NEW_ROWS]), X[-NEW_ROWS:]
    times = median_times(*(partial(model.fit, *train) for model in models.values()))
    return times, [log_loss(y[-NEW_ROWS:], model.predict_proba(new)) for model in models.values()]


def _cells(times: list[float]) -> list[str]:
    return [*map(seconds, times), *[""] * (len(NAMES) - len(times)), f"{min(times[1:]) / times[0]:.1f}×"]


def speed() -> Rows:
    def race(title: str, models: dict[str, Any], X: Any, y: Any) -> list[str]:
        times, losses = _fit(models, X, y)
        return [title, *_cells(times), f"{losses[0] / min(losses[1:]):.3f}"]

    yield ["Job", *NAMES, "Over the fastest peer", "Log loss over the best peer's"]
    for rows, columns in (2000, 28), (20_000, 28), (ROWS, 28), (5000, 500):
        yield race(f"{rows:,} × {columns}, depth 6", _boosters(6), *_table(rows, columns))
    yield race("100,000 × 28, depth 10", _boosters(10), *_table(100_000))
    yield race("30,000 × 28, depth 6, 10 classes", _boosters(6), *_table(30_000, classes=10))
    yield race("Sparse 20,000 × 30,000, 63 leaves", _boosters(rounds=20), *make_documents(40_000, 30_000))
    yield race("200,000 × 28, 63 leaves", boosters := _boosters(), *_table(200_000))
    new = make_table(200_000, seed=1)[0]
    jobs = {
        f"Those predicting {len(new):,} rows": lambda model: model.predict_proba(new),
        "And 1,000 rows, one at a time": lambda model: [model.predict_proba(row[None]) for row in new[:1000]],
    }
    for title, job in jobs.items():
        yield [title, *_cells(median_times(*(partial(job, model) for model in boosters.values()))), ""]


def defaults() -> Rows:
    models = {
        "Splitwood": sw.GradientBoostingClassifier(n_jobs=THREADS),
        "With `effort=0`": sw.GradientBoostingClassifier(effort=0, n_jobs=THREADS),
        "CatBoost": CatBoostClassifier(verbose=0, thread_count=THREADS, allow_writing_files=False),
        "LightGBM": LGBMClassifier(verbose=-1, n_jobs=THREADS),
        "XGBoost": XGBClassifier(n_jobs=THREADS),
    }
    yield ["Time, and log loss on new rows", *models]
    for rows in 3000, 30_000:
        pairs = zip(*_fit(models, *_table(rows)), strict=True)
        yield [f"{rows:,} rows", *(f"{seconds(taken)}, {loss:.4f}" for taken, loss in pairs)]


def _make_job(library: str, rows: int) -> Any:
    X, _, y = make_table(rows)
    return partial(_boosters(rounds=10)[library].fit, X, y)


def memory() -> Rows:
    yield list(NAMES[:3])
    yield [megabytes(peak_memory(partial(_make_job, library), ROWS)) for library in NAMES[:3]]
