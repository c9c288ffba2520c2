"""Time, size and memory of the forests and AdaBoost."""

import pickle
import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import ensemble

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

ROWS = 50_000
OPTIONS = {"n_estimators": 20, "max_features": "sqrt", "n_jobs": THREADS}
HEADER = [
    "Job",
    "Splitwood",
    "scikit-learn",
    "oneDAL",
    "Over the faster peer",
    "Test error over the better peer's",
]


def _forests(kind: str, **options: Any) -> dict[str, Any]:
    """Ours first."""
    libraries: dict[str, Any] = {"Splitwood": sw, "scikit-learn": ensemble}
    if find_spec("sklearnex"):  # it has no build for Arm
        import sklearnex.ensemble

        libraries["oneDAL"] = sklearnex.ensemble
    return {name: getattr(library, kind)(**OPTIONS | options) for name, library in libraries.items()}


def _race(job: str, models: dict[str, Any], call: str, *arguments: Any, rounds: int = 3) -> list[str]:
    times = median_times(
        *(partial(getattr(model, call), *arguments) for model in models.values()), rounds=rounds
    )
    cells = [*map(seconds, times), *[""] * (3 - len(times))]
    return [job, *cells, f"{min(times[1:]) / times[0]:.1f}×"]


def _fit_race(
    job: str, models: dict[str, Any], X: Any, y: Any, new: Any, truth: Any, rounds: int = 3
) -> list[str]:
    row = _race(job, models, "fit", X, y, rounds=rounds)
    is_class = y.dtype.kind == "i"
    ours, *theirs = (
        (model.predict(new) != truth).mean() if is_class else ((model.predict(new) - truth) ** 2).mean()
        for model in models.values()
    )
    return [*row, f"{ours / min(theirs):.3f}"]


def speed() -> Rows:
    (X, number, sign), (new, new_number, new_sign) = make_table(ROWS), make_table(ROWS // 2, seed=1)
    yield HEADER
    forests = _forests("RandomForestClassifier")
    yield _fit_race("Forest", forests, X, sign, new, new_sign)
    yield [*_race("Its predictions", forests, "predict_proba", new, rounds=5), ""]
    exact = {
        "Splitwood": sw.RandomForestClassifier(max_bins=None, **OPTIONS),
        "peer": forests["scikit-learn"],
    }  # type: ignore[arg-type]
    yield _fit_race("Exact forest", exact, X, sign, new, new_sign)
    yield _fit_race("Regression forest", _forests("RandomForestRegressor"), X, number, new, new_number)
    yield _fit_race("Extra trees", _forests("ExtraTreesClassifier"), X, sign, new, new_sign)
    for task, y, truth in ("Classifier", sign, new_sign), ("Regressor", number, new_number):
        name, rounds = f"AdaBoost{task}", OPTIONS["n_estimators"]
        boosters = {
            "Splitwood": getattr(sw, name)(n_estimators=rounds, n_jobs=THREADS),
            "peer": getattr(ensemble, name)(n_estimators=rounds),
        }
        yield _fit_race(f"AdaBoost, {'stumps' if y is sign else 'R2'}", boosters, X, y, new, truth)


def shapes() -> Rows:
    """Forests on small, many-class, wide and sparse tables."""
    rows = 20_000
    (X, number, sign), (new, new_number, new_sign) = make_table(rows), make_table(rows, seed=1)
    yield HEADER
    small = _forests("RandomForestClassifier", n_estimators=100)
    yield _fit_race("800 rows, 100 trees", small, X[:800], sign[:800], new, new_sign, 9)
    forests, edges = _forests("RandomForestClassifier"), np.quantile(number, np.arange(1, 26) / 26)
    classes, new_classes = np.digitize(number, edges), np.digitize(new_number, edges)
    yield _fit_race(f"{rows:,} rows, 26 classes", forests, X, classes, new, new_classes)
    wide = widened(X, 2000)
    yield _fit_race(f"{rows // 2:,} × 2,000", forests, wide[::2].copy(), sign[::2], wide[1::2], sign[1::2])
    words, topic = make_documents(2 * rows, 30_000)
    forests.pop("oneDAL", None)
    yield _fit_race(f"Sparse, {rows:,} × 30,000", forests, words[::2], topic[::2], words[1::2], topic[1::2])


def _make_job(library: str, task: str, rows: int) -> Any:
    X, number, sign = make_table(rows)
    model = getattr(sw if library == "Splitwood" else ensemble, f"RandomForest{task}")(**OPTIONS)
    return partial(model.fit, X, sign if task == "Classifier" else number)


def size() -> Rows:
    yield ["Forest", "Saved", "scikit-learn's pickle", "Share", "Peak memory", "scikit-learn's"]
    for title, task in ("Two classes", "Classifier"), ("Regression", "Regressor"):
        with tempfile.TemporaryDirectory() as folder:
            sw.save(_make_job("Splitwood", task, ROWS)(), path := Path(folder) / "forest")
            ours = path.stat().st_size
        theirs = len(pickle.dumps(_make_job("scikit-learn", task, ROWS)()))
        peaks = [peak_memory(partial(_make_job, name, task), ROWS) for name in ("Splitwood", "scikit-learn")]
        yield [title, megabytes(ours), megabytes(theirs), f"{ours / theirs:.0%}", *map(megabytes, peaks)]


def scaling() -> Rows:
    sizes = 10_000, 100_000, 1_000_000
    times = median_times(*(_make_job("Splitwood", "Classifier", rows) for rows in sizes))
    yield [*(f"{rows:,} rows" for rows in sizes), "Each tenfold step"]
    yield [*map(seconds, times), f"{times[1] / times[0]:.1f}× and {times[2] / times[1]:.1f}×"]
