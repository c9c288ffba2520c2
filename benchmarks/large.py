"""Tables that are streamed from disk, and boosting on a cluster."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dask.dataframe as dd
import pandas as pd
from distributed import Client, wait
from sklearn.metrics import log_loss
from xgboost.dask import DaskXGBClassifier

import splitwood as sw
from benchmarks.measure import Rows, make_table, median_times, resident, seconds

STREAMED_ROWS, STREAMED_ROUNDS, CLUSTER_ROWS, ROWS_PER_FILE = 30_000_000, 20, 5_000_000, 500_000
LEAVES = 63
OPTIONS: dict[str, Any] = {"n_estimators": 100, "learning_rate": 0.1, "n_jobs": 1}
PLAIN = OPTIONS | {
    "max_leaf_nodes": LEAVES,
    "min_samples_leaf": 20,
    "subsample": 1.0,
    "max_features": 1.0,
    "early_stopping": False,
}


def _frame(rows: int, seed: int) -> pd.DataFrame:
    X, _, y = make_table(rows, seed)
    return pd.DataFrame(X.astype(float)).add_prefix("x").assign(y=y)


@contextmanager
def _files(rows: int) -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        for number in range(rows // ROWS_PER_FILE):
            _frame(ROWS_PER_FILE, number + 1).to_parquet(f"{folder}/{number}.parquet", use_dictionary=False)
        yield Path(folder)


def _command(*words: object) -> list[str]:
    """Its time and its peak memory."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "splitwood", *map(str, words)], stdout=subprocess.DEVNULL
    )
    peak = 0
    while process.poll() is None:
        with suppress(IndexError):  # it has just ended
            peak = resident("VmHWM", process.pid)
        time.sleep(0.1)
    if process.returncode:
        raise RuntimeError(f"splitwood {words[0]} failed.")
    return [f"{time.perf_counter() - start:.0f} s", f"{peak / 1e9:.2f} GB"]


def streaming() -> Rows:
    with _files(STREAMED_ROWS) as folder:
        table, model = folder / "*.parquet", folder / "model"
        yield ["Command", "Time", "Peak memory"]
        settings = "--model", "boosting", "--set", f"n_estimators={STREAMED_ROUNDS}"
        yield ["`fit`", *_command("fit", table, "--target", "y", *settings, "-o", model)]
        yield ["`predict`", *_command("predict", model, table, "-o", folder / "out.pq")]
        yield ["`evaluate`", *_command("evaluate", model, table)]


def cluster() -> Rows:
    models = {
        "Splitwood": sw.GradientBoostingClassifier(**PLAIN),
        "Splitwood, 130 rounds": sw.GradientBoostingClassifier(**PLAIN | {"n_estimators": 130}),
        "`xgboost.dask`": DaskXGBClassifier(
            max_leaves=LEAVES, max_depth=0, grow_policy="lossguide", **OPTIONS
        ),
    }
    with (
        _files(CLUSTER_ROWS) as folder,
        Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None),
    ):
        table = dd.read_parquet(folder).persist()
        wait(table)
        X, y = table.drop(columns="y"), table["y"]
        times = median_times(*(lambda model=model: model.fit(X, y) for model in models.values()), rounds=1)
        new = _frame(ROWS_PER_FILE, 0)
        truth, (*ours, theirs) = new.pop("y"), models.values()
        shares = *(model.predict_proba(new) for model in ours), theirs.get_booster().inplace_predict(new)
    traffic = [
        [f"{one.traffic_.round_trips / one.n_iter_:.1f}", f"{one.traffic_.bytes / one.n_iter_ / 1e6:.1f} MB"]
        for one in ours
    ]
    yield ["", "Fit", "Log loss on new rows", "Round trips a tree", "Bytes a tree"]
    for name, taken, found, figures in zip(models, times, shares, [*traffic, ["", ""]], strict=True):
        yield [name, seconds(taken), f"{log_loss(truth, found):.4f}", *figures]
