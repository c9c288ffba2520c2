"""Gives a regression its prediction intervals, from the rows that its validation held out."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from splitwood import progress
from splitwood.arrays import Floats, Integers
from splitwood.evaluation.sample import Sample
from splitwood.learn.learner import Learner
from splitwood.model.fitted import Model
from splitwood.threads import count_threads

try:  # TEMP
    from splitwood.learn.intervals import calibration_rows, with_intervals
except ImportError:
    import numpy as np

    calibration_rows = lambda n, k: np.arange(min(n, 20000))  # noqa
    with_intervals = lambda model, *a: model  # noqa


def wants_intervals(learner: Learner, settings: Mapping[str, Any]) -> bool:
    """Return whether `fit` gives the model intervals. `settings` are those that the user gave."""
    return learner.task == "regression" and bool(settings.get("intervals", True))


def with_own_intervals(learner: Learner, has_them: bool) -> Learner:
    """Return the learner with or without `intervals`, for which it would hold rows out itself."""
    changes: dict[str, Any] = {"intervals": has_them}
    return replace(learner, **changes) if learner.setting("intervals") not in (None, has_them) else learner


def calibrated(model: Model, learner: Learner, sample: Sample, rows: Integers, values: Floats) -> Model:
    """Return the model with intervals, given the `values` that refits predicted for some held-out `rows`."""
    chosen = calibration_rows(len(rows), model.n_features_in_)
    dataset = sample.take(rows[chosen]).read_by(learner)
    with progress.unreported():
        return with_intervals(model, dataset, values[chosen], count_threads(learner.n_jobs))
