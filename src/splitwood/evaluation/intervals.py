"""Gives a regression its prediction intervals, from the rows that its validation held out."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from splitwood.arrays import Floats, Integers
from splitwood.evaluation.sample import Sample
from splitwood.learn.held_out import calibration_rows
from splitwood.learn.intervals import fit_intervals
from splitwood.learn.learner import Learner
from splitwood.model.intervals import Intervals


def wants_intervals(learner: Learner, settings: Mapping[str, Any]) -> bool:
    """Return whether `fit` gives the model intervals. `settings` are those that the user gave."""
    return learner.task == "regression" and bool(settings.get("intervals", True))


def with_own_intervals(learner: Learner, has_them: bool) -> Learner:
    """Return the learner with or without `intervals`, for which it would hold rows out itself."""
    changes: dict[str, Any] = {"intervals": has_them}
    return replace(learner, **changes) if learner.setting("intervals") not in (None, has_them) else learner


def intervals_from(learner: Learner, sample: Sample, rows: Integers, values: Floats) -> tuple[Intervals, ...]:
    """Return a model's intervals, given the `values` that its refits predicted for some held-out `rows`."""
    chosen = calibration_rows(len(rows), sample.table.num_columns)
    dataset = sample.take(rows[chosen]).read_by(learner)
    return fit_intervals(dataset, values[chosen], learner)
