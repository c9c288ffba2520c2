"""The time of each of boosting's losses, beside LightGBM's with equal settings."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import metrics

import splitwood as sw
from benchmarks.measure import THREADS, Rows, make_table, median_times, seconds
from splitwood.arrays import Array

SIZES, NEW_ROWS = (100_000, 1_000_000), 20_000
SHARED: dict[str, Any] = {"n_estimators": 50, "learning_rate": 0.1, "n_jobs": THREADS}
PLAIN: dict[str, Any] = {"subsample": 1.0, "max_features": 1.0, "early_stopping": False}


def pseudo_huber(y: Array, raw: Array) -> tuple[Array, Array]:
    errors = raw - y
    inverse = 1 / np.sqrt(1 + errors * errors)
    return errors * inverse, inverse


def _jobs(number: Array) -> Iterator[tuple[str, dict[str, Any], dict[str, Any], Array, Any]]:
    """Each loss's title, our settings, LightGBM's, a target that suits it, and its measure on new rows."""
    rng, mean = np.random.default_rng(1), np.exp(0.4 * number - 1)
    counts = rng.poisson(mean)
    for title, objective in {"squared_error": "l2", "absolute_error": "l1", "huber": "huber"}.items():
        measure = metrics.mean_squared_error if objective == "l2" else metrics.mean_absolute_error
        yield title, {"loss": title}, {"objective": objective}, number, measure
    ours, theirs = {"loss": "quantile", "quantile": 0.9}, {"objective": "quantile", "alpha": 0.9}
    yield "quantile", ours, theirs, number, partial(metrics.mean_pinball_loss, alpha=0.9)
    targets = {
        "poisson": (counts, 1),
        "tweedie": (rng.gamma(2 * counts), 1.5),
        "gamma": (rng.gamma(2, mean), 2),
    }
    for title, (y, power) in targets.items():
        yield (
            title,
            {"loss": title},
            {"objective": title},
            y,
            partial(metrics.mean_tweedie_deviance, power=power),
        )
    yield "log_loss", {}, {}, number > np.median(number), metrics.zero_one_loss
    yield (
        "A Python function",
        {"loss": pseudo_huber},
        {"objective": pseudo_huber},
        number,
        metrics.mean_absolute_error,
    )


def speed() -> Rows:
    yield ["Loss", "Rows", "Splitwood", "LightGBM", "Over LightGBM", "Loss on new rows over LightGBM's"]
    for rows in SIZES:
        X, number, _ = make_table(rows + NEW_ROWS)
        for title, ours, theirs, y, measure in _jobs(number):
            has_classes = y.dtype == bool
            models = [
                (sw.GradientBoostingClassifier if has_classes else sw.GradientBoostingRegressor)(
                    max_leaf_nodes=63, min_samples_leaf=20, **ours, **PLAIN, **SHARED
                ),
                (LGBMClassifier if has_classes else LGBMRegressor)(
                    num_leaves=63, verbose=-1, **theirs, **SHARED
                ),
            ]
            times = median_times(*(partial(model.fit, X[:rows], y[:rows]) for model in models))
            losses = [measure(y[rows:], model.predict(X[rows:])) for model in models]
            ratios = f"{times[1] / times[0]:.1f}×", f"{losses[0] / losses[1]:.3f}"
            yield [title, f"{rows:,}", *map(seconds, times), *ratios]
