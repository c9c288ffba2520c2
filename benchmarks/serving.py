"""Serving default models beside CatBoost's, and a default forest's file."""

import pickle
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import catboost
import numpy as np
import pandas as pd
from sklearn import ensemble

import splitwood as sw
from benchmarks.measure import THREADS, Rows, make_table, median_times, megabytes, seconds

ROWS, FOREST_ROWS, RECORDS = 10_000, 100_000, 200


def _tables(rows: int) -> Iterator[tuple[str, str, pd.DataFrame, Any]]:
    X, number, sign = make_table(rows)
    frame = pd.DataFrame(X[:, :14].astype(float)).add_prefix("x")
    yield "Numbers", "Regressor", frame, number
    kinds = {name: frame[name].mul(2).round().map("kind {:.0f}".format) for name in ("x0", "x3", "x5")}
    yield "With categories", "Classifier", frame.assign(**kinds), sign
    yield "10 classes", "Classifier", frame, np.digitize(number, np.quantile(number, np.arange(1, 10) / 10))


def _race(job: str, ours: Callable[[], object], theirs: Callable[[], object], calls: int = 1) -> list[str]:
    times = [1000 * taken / calls for taken in median_times(ours, theirs, rounds=7)]
    return [job, *(f"{taken:.3g} ms" for taken in times), f"{times[1] / times[0]:.2g}×"]


def _serve(kind: str, X: pd.DataFrame, y: Any, folder: Path) -> Rows:
    our_file, their_file = folder / "ours", folder / "theirs"
    sw.save(getattr(sw, f"GradientBoosting{kind}")(n_jobs=THREADS).fit(X, y), our_file)
    peer = getattr(catboost, f"CatBoost{kind}")
    theirs = peer(verbose=0, thread_count=THREADS, allow_writing_files=False)
    theirs.fit(X, y, cat_features=list(X.select_dtypes(exclude="number"))).save_model(str(their_file))
    method = "predict" if kind == "Regressor" else "predict_proba"
    ours, theirs = getattr(sw.load(our_file), method), getattr(theirs, method)
    yield _race(f"{len(X):,} rows", lambda: ours(X, n_jobs=THREADS), lambda: theirs(X, thread_count=THREADS))
    records, lists = X[:RECORDS].to_dict("records"), X[:RECORDS].to_numpy(object).tolist()
    yield _race("one record", lambda: [*map(ours, records)], lambda: [*map(theirs, lists)], RECORDS)
    yield _race(
        "loading, and a row",
        lambda: sw.load(our_file).predict(X[:1]),
        lambda: peer().load_model(str(their_file)).predict(X[:1]),
    )
    sizes = [path.stat().st_size for path in (our_file, their_file)]
    yield ["file", *(f"{size / 1e6:.2f} MB" for size in sizes), f"{sizes[1] / sizes[0]:.2g}×"]


def default_models(rows: int = ROWS) -> Rows:
    yield ["Table", "Job", "Splitwood", "CatBoost", "CatBoost's over ours"]
    with tempfile.TemporaryDirectory() as folder:
        for name, kind, X, y in _tables(rows):
            yield from ([name, *row] for row in _serve(kind, X, y, Path(folder)))


def forest_file(rows: int = FOREST_ROWS) -> Rows:
    X, _, y = make_table(rows)
    yield ["Forest", "File", "Saving", "Loading, and a row"]

    def timed(
        name: str, forest: Any, save: Callable[[Any, Path], object], load: Callable[[Path], Any]
    ) -> list[str]:
        forest.fit(X, y)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "forest")
            times = median_times(lambda: save(forest, path), lambda: load(path).predict(X[:1]))
            return [name, megabytes(path.stat().st_size), *map(seconds, times)]

    yield timed("Splitwood", sw.RandomForestClassifier(50, n_jobs=THREADS), sw.save, sw.load)
    yield timed(
        "scikit-learn, pickled",
        ensemble.RandomForestClassifier(50, n_jobs=THREADS),
        lambda forest, path: path.write_bytes(pickle.dumps(forest)),
        lambda path: pickle.loads(path.read_bytes()),
    )
