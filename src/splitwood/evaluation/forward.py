"""Scores a model that relies on a date forward in time, since shuffled folds show it the days around."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from splitwood import progress
from splitwood.data.cells import read_numbers
from splitwood.data.schema import Column
from splitwood.evaluation.held_out import HeldOutPredictions, plan_in_time, refit, score_held_out, stacked
from splitwood.evaluation.scores import Scores
from splitwood.evaluation.training_table import TrainingTable
from splitwood.io.names import is_named_like_time, words_in
from splitwood.learn.learner import Learner
from splitwood.model.decision import Decision
from splitwood.model.fitted import Model

_LEAST_IMPORTANCE = 0.05
_CALENDAR_UNITS = ("year", "month", "day")


def time_columns(columns: Sequence[Column]) -> dict[int, int]:
    """Map the index of each column that tells the time to that of the column to order the rows by.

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


def influential_date(model: Model) -> str | None:
    """Return the most important date column, if the dates together matter to the model."""
    orders = time_columns(model.schema.given)
    if not (dates := list(orders)):
        return None
    # A forest's deep trees split on any column with many values, so only shuffling shows which ones matter.
    shuffled = model.permutation_importances
    shares = model.feature_importances_ if shuffled is None else shuffled.clip(0)
    if shares[dates].sum() <= _LEAST_IMPORTANCE * shares.sum():
        return None
    return model.schema.names[orders[dates[shares[dates].argmax()]]]


class Forward(NamedTuple):
    scores: Scores
    held_out: HeldOutPredictions


def validate_forward(
    learner: Learner, data: TrainingTable, date: str | None, decision: Decision
) -> Forward | None:
    """Score refits on the rows before each period of `date`, unless the user chose what to hold out."""
    if date is None or data.time is not None or data.test is not None:
        return None
    typed = data.features[date]
    plan = plan_in_time(data, read_numbers(typed.cells, typed.column).astype(float), date)
    values, tests, glm_values = [], [], []
    with progress.stage("Scoring later rows"):
        for index, ((train, test), (_, rows)) in enumerate(zip(plan, plan.folds, strict=True)):
            # An early period may be too short for the method, which is no reason to lose the fit.
            with progress.step(index, len(plan)), suppress(ValueError):
                predicted = test.predict(refit(learner, train), data.classes)
                glm_values.append(test.predict_glm(data.fit_glm(train)))
                values.append(predicted)
                tests.append(rows)
    if not tests:
        return None
    held_out = HeldOutPredictions(np.concatenate(tests), np.concatenate(values))
    scored = replace(data.sample, table=None).take(held_out.rows)
    folds = np.repeat(np.arange(len(tests)), [*map(len, tests)])
    scores = score_held_out(
        decision, data, scored, held_out.values, plan.description, folds, glm_values=stacked(glm_values)
    )
    return Forward({"time": date} | scores, held_out)
