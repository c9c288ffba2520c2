"""Time and memory of gradient boosting."""

from functools import partial
from typing import Any

from lightgbm import LGBMClassifier
from sklearn.metrics import log_loss
from xgboost import XGBClassifier

import splitwood as sw
from benchmarks.measure import THREADS, Rows, make_table, median_times, megabytes, peak_memory, seconds

ROWS, LEAVES = 1_000_000, 63
OPTIONS: dict[str, Any] = {"n_estimators": 100, "learning_rate": 0.1, "n_jobs": THREADS}
PLAIN = OPTIONS | {
    "max_leaf_nodes": LEAVES,
    "min_samples_leaf": 20,
    "subsample": 1.0,
    "max_features": 1.0,
    "early_stopping": False,
}


def _boosters() -> dict[str, Any]:
    return {
        "Splitwood": sw.GradientBoostingClassifier(**PLAIN),
        "LightGBM": LGBMClassifier(num_leaves=LEAVES, verbose=-1, **OPTIONS),
        "XGBoost": XGBClassifier(max_leaves=LEAVES, max_depth=0, grow_policy="lossguide", **OPTIONS),
    }


def speed() -> Rows:
    (X, _, y), (new, _, truth), boosters = make_table(ROWS), make_table(ROWS // 5, seed=1), _boosters()
    yield ["Job", *boosters, "Over the faster peer"]
    jobs = {
        "Fit": lambda model: model.fit(X, y),
        f"Predicting {len(new):,} rows": lambda model: model.predict_proba(new),
        "1,000 rows, one at a time": lambda model: [model.predict_proba(row[None]) for row in new[:1000]],
    }
    for title, job in jobs.items():
        times = median_times(*(partial(job, model) for model in boosters.values()))
        yield [title, *map(seconds, times), f"{min(times[1:]) / times[0]:.1f}×"]
    losses = [log_loss(truth, model.predict_proba(new)) for model in boosters.values()]
    yield ["Log loss on new rows", *(f"{loss:.4f}" for loss in losses), ""]


def _make_job(library: str, rows: int) -> Any:
    X, _, y = make_table(rows)
    return partial(_boosters()[library].fit, X, y)


def scaling() -> Rows:
    times = median_times(*(_make_job("Splitwood", rows) for rows in (ROWS // 10, ROWS)))
    peaks = [peak_memory(partial(_make_job, library), ROWS) for library in ("Splitwood", "LightGBM")]
    yield [f"{ROWS // 10:,} rows", f"{ROWS:,} rows", "The tenfold step", "Peak memory", "LightGBM's"]
    yield [*map(seconds, times), f"{times[1] / times[0]:.1f}×", *map(megabytes, peaks)]
