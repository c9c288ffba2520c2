"""An imported LightGBM model's predictions, beside LightGBM's own and those of TL2cgen's compiled code."""

import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import tl2cgen
import treelite

import splitwood as sw
from benchmarks.measure import THREADS, Rows, make_table, median_times, seconds

ROWS, TRAINING_ROWS, SINGLE_ROWS = 200_000, 50_000, 200
Predict = Callable[[Any], Any]


def _models(rows: int) -> Iterator[tuple[str, Any, Any]]:
    """Yield each model's description, its Booster, and the rows to predict."""
    X, number, sign = make_table(min(rows, TRAINING_ROWS))
    new = make_table(rows, seed=1)[0].astype(float)
    tenths = np.digitize(number, np.quantile(number, np.arange(1, 10) / 10))

    def train(table: Any, y: Any, rounds: int = 100, **settings: Any) -> Any:
        return lightgbm.train({"verbose": -1, **settings}, lightgbm.Dataset(table, y), rounds)

    def with_categories(table: Any) -> pd.DataFrame:
        frame = pd.DataFrame(table).add_prefix("x").astype(float)
        for name in "x0", "x3", "x5":
            codes = (frame[name] * 4 + 10).clip(0, 19).astype(int)
            frame[name] = pd.Categorical.from_codes(codes, [f"kind {code}" for code in range(20)])
        return frame.assign(x1=frame.x1.mask(frame.x20 > 1))

    yield "LightGBM's defaults", train(X, sign, objective="binary"), new
    yield "300 trees of 127 leaves", train(X, number, 300, num_leaves=127), new
    yield (
        "Categories, missing values",
        train(with_categories(X), sign, objective="binary"),
        with_categories(new),
    )
    yield "10 classes", train(X, tenths, objective="multiclass", num_class=10), new


def _ours(path: Path) -> Predict:
    model = sw.import_model(path)
    predict = model.predict_proba if model.is_classifier else model.predict
    return lambda X: predict(X, n_jobs=THREADS)


def _tl2cgen(path: Path) -> Predict:
    library, model = path.with_suffix(".so"), treelite.frontend.load_lightgbm_model(path)
    tl2cgen.export_lib(model, "gcc", library, {"parallel_comp": 8, "quantize": 1}, nthread=THREADS)
    predictor = tl2cgen.Predictor(library, nthread=THREADS)

    def predict(X: Any) -> Any:
        if isinstance(X, pd.DataFrame):
            X = X.assign(**{name: X[name].cat.codes for name in X.select_dtypes("category")}).to_numpy(float)
        return predictor.predict(tl2cgen.DMatrix(X))

    return predict


def _race(booster: Any, X: Any, path: Path) -> Rows:
    booster.save_model(path)
    predictors: list[Predict] = []
    preparing = []
    for prepare in _ours, _tl2cgen:
        start = time.perf_counter()
        predictors.append(prepare(path))
        predictors[-1](X[:100])
        preparing.append(seconds(time.perf_counter() - start))
    predictors.insert(1, lambda rows: booster.predict(rows, num_threads=THREADS))
    found = [np.reshape(predict(X[:1000]), (len(X[:1000]), -1))[:, -1] for predict in predictors]
    np.testing.assert_allclose(found, [found[1]] * len(found), atol=1e-6)

    times = median_times(*(lambda predict=predict: predict(X) for predict in predictors), rounds=5)
    yield [f"{len(X):,} rows", *map(seconds, times), f"{times[1] / times[0]:.3g}×"]
    rows = [X[row : row + 1] for row in range(SINGLE_ROWS)]
    times = median_times(*(lambda predict=predict: [*map(predict, rows)] for predict in predictors), rounds=5)
    yield ["one row", *(f"{1e6 * own / len(rows):.0f} µs" for own in times), f"{times[1] / times[0]:.2g}×"]
    yield ["importing or compiling", preparing[0], "", *preparing[1:], ""]


def predictions(rows: int = ROWS) -> Rows:
    yield ["Model", "Job", "Splitwood", "LightGBM", "TL2cgen", "LightGBM's over ours"]
    with tempfile.TemporaryDirectory() as folder:
        for number, (name, booster, X) in enumerate(_models(rows)):
            yield from ([name, *row] for row in _race(booster, X, Path(folder, f"{number}.txt")))
