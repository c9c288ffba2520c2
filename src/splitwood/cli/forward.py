"""Scores a model that leans on a date forward in time, since shuffled folds let it see the days around."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from splitwood import progress
from splitwood.cli.dataset import Dataset
from splitwood.cli.held_out import plan_in_time, score_held_out
from splitwood.cli.terminal import progress_bar
from splitwood.data.cells import read_numbers
from splitwood.data.schema import Column
from splitwood.evaluation.scores import Scores
from splitwood.io.names import is_named_like_time, words_in
from splitwood.model.decision import Decision
from splitwood.model.fitted import Model

_LEAST_IMPORTANCE = 0.05
_CALENDAR_UNITS = ("year", "month", "day")


def time_columns(columns: Sequence[Column]) -> dict[int, int]:
    """The columns that tell the time, each with the one to order the rows by.

    That is itself, unless the date is spread over columns such as year and month: then it is the coarsest.
    """
    found, by_unit = {}, dict[tuple[str, ...], dict[str, int]]()
    for feature, column in enumerate(columns):
        if column.kind == "date" or (column.kind == "number" and is_named_like_time(column.name)):
            found[feature] = feature
        elif column.kind == "number" and (words := words_in(column.name)) and words[-1] in _CALENDAR_UNITS:
            by_unit.setdefault(tuple(words[:-1]), {})[words[-1]] = feature
    for units in by_unit.values():
        if len(units) > 1:
            found |= dict.fromkeys(units.values(), units[min(units, key=_CALENDAR_UNITS.index)])
    return found


def date_leaned_on(model: Model) -> str | None:
    """The most important date column, if the dates together matter to the model."""
    orders = time_columns(model.schema.columns)
    if not (dates := list(orders)):
        return None
    # A forest's deep trees split on any column with many values, so only shuffling shows which ones matter.
    shares = model.feature_importances_ if model.oob_importances is None else model.oob_importances.clip(0)
    if shares[dates].sum() <= _LEAST_IMPORTANCE * shares.sum():
        return None
    return model.schema.names[orders[dates[shares[dates].argmax()]]]


def score_forward(estimator: Any, data: Dataset, date: str | None, decision: Decision) -> Scores | None:
    """Refit on the rows before each period of `date`. None if the user chose what to hold out."""
    if date is None or data.time is not None or data.test is not None:
        return None
    typed = data.features[date]
    trials = plan_in_time(data, read_numbers(typed.cells, typed.column).astype(float), date)
    values, tests = [], []
    with progress_bar("Scoring later rows"):
        for index, ((train, test), (_, rows)) in enumerate(zip(trials, trials.folds, strict=True)):
            # An early period may be too short for the method, which is no reason to lose the fit.
            with progress.step(index, len(trials)), suppress(ValueError):
                values.append(test.predict(train.fit(estimator).model_, data.classes))
                tests.append(rows)
    if not tests:
        return None
    scored = data.sample.take(np.concatenate(tests))
    folds = np.repeat(np.arange(len(tests)), [*map(len, tests)])
    return {"time": date} | score_held_out(
        decision, data, scored, np.concatenate(values), trials.description, folds
    )
