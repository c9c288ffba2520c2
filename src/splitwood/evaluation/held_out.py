"""Scores a method on rows that it wasn't trained on."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from splitwood import progress
from splitwood.arrays import Floats, Integers
from splitwood.data.folds import shuffled_folds
from splitwood.data.groups import renumbered
from splitwood.data.time_split import TimeSplit
from splitwood.evaluation.decisions import DecisionOptions
from splitwood.evaluation.extra_predictions import ExtraPredictions
from splitwood.evaluation.file_details import with_file_details
from splitwood.evaluation.importances import lacks_importances, prediction_budget, with_importances
from splitwood.evaluation.intervals import intervals_from, wants_intervals, with_own_intervals
from splitwood.evaluation.sample import FOLDS, Sample
from splitwood.evaluation.scores import Scores, score
from splitwood.evaluation.training_table import TrainingTable
from splitwood.learn.ensemble.bagging import BaggedLearner
from splitwood.learn.learner import Learner, Trained
from splitwood.model.decision import Decision, make_decision, usual_event
from splitwood.model.fitted import Model
from splitwood.notices import InputError, Option
from splitwood.wording import printable

# Past this, one fold of held-out rows gives a steady enough score.
_MOST_ROWS_FOR_ALL_FOLDS = 50_000


@dataclass(frozen=True, eq=False)
class ValidationPlan:
    """The pairs of rows to train on and to score: folds of the table, or the table and a test file."""

    sample: Sample
    folds: Sequence[tuple[Integers, Integers]]
    test: Sample | None
    description: str

    def __len__(self) -> int:
        return len(self.folds) if self.test is None else 1

    def __iter__(self) -> Iterator[tuple[Sample, Sample]]:
        if self.test is not None:
            yield self.sample, self.test
        for train, test in self.folds:
            yield self.sample.take(train), self.sample.take(test)

    @property
    def fold_by_row(self) -> Integers | None:
        """The fold of each of the `scored` rows."""
        return np.repeat(np.arange(len(self)), [len(test) for _, test in self.folds]) if self.folds else None

    @property
    def scored_rows(self) -> Integers:
        """All the folds' test rows, concatenated."""
        return np.concatenate([test for _, test in self.folds])

    def scored(self) -> Sample:
        """Return the true values and weights of all the folds' test rows, concatenated."""
        return self.test or replace(self.sample, table=None).take(self.scored_rows)


class HeldOutPredictions(NamedTuple):
    """Some of the table's rows, and what models that hadn't seen them predicted."""

    rows: Integers
    values: Floats


class ScoredFit(NamedTuple):
    """The model of all the rows, and what it takes to score it on held-out ones."""

    model: Model
    score: Callable[[], Scores | None]
    plan: ValidationPlan | None = None  # unless it was scored out of bag, or not at all
    values: Sequence[Floats] = ()  # each fold's predictions
    held_out: HeldOutPredictions | None = None  # unless a test table was scored


def plan_validation(data: TrainingTable) -> ValidationPlan:
    """Choose the rows to hold out: the test table, later periods, or shuffled folds."""
    sample = data.sample
    if data.test is not None:
        return ValidationPlan(sample, [], data.test, "the test file" + data.test_caveat)
    if sample.times is not None:
        if not (plan := plan_in_time(data, sample.times, str(data.time))):
            raise ValueError("No later rows are left to score, once their groups are kept out of training.")
        return plan
    return _shuffled_plan(data, FOLDS if len(sample.counted_rows) <= _MOST_ROWS_FOR_ALL_FOLDS else 1)


def _shuffled_plan(data: TrainingTable, count: int) -> ValidationPlan:
    sample, rows = data.sample, data.sample.counted_rows
    groups = None if sample.fold_groups is None else renumbered(sample.fold_groups[rows])
    labels = None if data.classes is None else data.classes.searchsorted(sample.y[rows])
    folds = list(islice(shuffled_folds(len(rows), FOLDS, 0, labels, groups), count))
    how = f"{len(folds)}-fold cross-validation" if len(folds) > 1 else f"a held-out 1/{FOLDS} of the table"
    how += grouping(data, sample.cv_groups is not None)
    return ValidationPlan(sample, [(rows[train], rows[test]) for train, test in folds], None, how)


def plan_in_time(data: TrainingTable, times: Floats, name: str) -> ValidationPlan:
    """Plan periods that are each predicted from the rows before. A row without a time takes no part."""
    sample, rows = data.sample, data.sample.counted_rows
    rows = rows[~np.isnan(times[rows])]
    groups = None if sample.groups is None else renumbered(sample.groups[rows])
    folds = list(TimeSplit(times[rows], FOLDS).within(np.arange(len(rows)), groups))
    folds = folds if len(rows) <= _MOST_ROWS_FOR_ALL_FOLDS else folds[-1:]
    periods = f"{len(folds)} later periods" if len(folds) > 1 else "the last period"
    how = f"{periods} of {printable(name)}, from the rows before{grouping(data)}"
    return ValidationPlan(sample, [(rows[train], rows[test]) for train, test in folds], None, how)


def grouping(data: TrainingTable, has_duplicates: bool = False) -> str:
    """Return the end of a plan's description, which says what rows were kept together."""
    by_group = "" if data.group is None else f", grouped by {printable(data.group)}"
    return by_group + ", with copies of a row kept together" * has_duplicates


def decision_for(data: TrainingTable, decision_options: DecisionOptions) -> Decision:
    """Return how a model of the table will decide, so that a wrong option is refused before any fit."""
    if data.classes is None:
        if decision_options.is_given:
            options = Option("positive"), ", ", Option("threshold")
            raise InputError("bad_option", options, " and costs are for classes, and the target is a number.")
        return Decision()
    totals = np.bincount(data.classes.searchsorted(data.sample.y), data.sample.weights, 2)
    return make_decision(data.classes, usual_event(data.classes, totals), *decision_options)


def fixed_settings(data: TrainingTable, decision_options: DecisionOptions) -> dict[str, Any]:
    """Return the settings that come from the table and the options, whatever the method.

    The event is among them, since `monotonic_cst` refers to it during the fit.
    """
    event = decision_for(data, decision_options).positive
    if decision_options.positive is None or data.classes is None or event is None:
        return data.settings
    return data.settings | {"positive": data.classes.tolist()[event]}


def fit_and_score(
    learner: Learner, data: TrainingTable, settings: Mapping[str, Any], decision_options: DecisionOptions
) -> ScoredFit:
    """Return the model of all the rows, and held-out scores. `settings` are those that the user gave.

    Out-of-bag rows spare the refits, but can't serve for a test table or for validation in time. An ensemble
    gets its permutation importances from the same rows. Only with a test table does it have intervals yet.
    """
    final = learner = with_own_intervals(
        learner, data.test is not None and wants_intervals(learner, settings)
    )
    if isinstance(learner, BaggedLearner) and learner.leaves_rows_out(len(data.sample.counted_rows)):
        final = replace(
            learner,
            oob_score=data.test is None and data.time is None and settings.get("oob_score", True),
            oob_importance=settings.get("oob_importance", True),
        )
    plan = None if final.setting("oob_score") else plan_validation(data)
    refits = len(plan.folds) if plan else 0
    with progress.step(0, refits + 1), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The out-of-bag score leaves out")  # the scores give the count
        trained = data.sample.train(final)
    model = replace(decision_options.applied_to(trained.model), glm=data.fit_glm(data.sample))
    if plan is None:
        out_of_bag = _out_of_bag(trained, data)
        return ScoredFit(model, partial(_score_out_of_bag, out_of_bag, model, data), held_out=out_of_bag)
    if not plan:
        return ScoredFit(model, lambda: None)
    values, rises, glm_values = [], [], []
    shuffles = lacks_importances(model) and settings.get("oob_importance", True) and not data.test_is_training
    for index, (train, test) in enumerate(plan, 1):
        with progress.step(index, refits + 1):
            # The whole fit is repeated, sizing included, so that no choice has seen the rows that score it.
            scored = refit(learner, train) if refits else model
            values.append(test.predict(scored, data.classes))
            glm_values.append(test.predict_glm(data.fit_glm(train) if refits else None))
            if shuffles:
                budget = prediction_budget(scored, len(data.sample)) // len(plan)
                rises.append(test.shuffle_columns(scored, budget))
    held_out = plan.scored(), np.concatenate(values), plan.description, plan.fold_by_row
    extra = (
        ExtraPredictions(model).by_row(model, data.test) if data.test else {"glm_values": stacked(glm_values)}
    )
    scoring = partial(score_held_out, model.decision, data, *held_out, **extra)
    predicted = HeldOutPredictions(plan.scored_rows, held_out[1]) if refits else None
    return ScoredFit(with_importances(model, rises), scoring, plan, values, predicted)


def stacked(folds: Sequence[Any]) -> Floats | None:
    """Return the folds' predictions as one array, or None unless every fold has some."""
    return None if any(one is None for one in folds) else np.concatenate(folds)


def completed(
    model: Model, learner: Learner, data: TrainingTable, held_out: HeldOutPredictions | None
) -> Model:
    """Return the model with its file's details, and with intervals if it is given `held_out` predictions."""
    if held_out is not None and len(held_out.rows):
        model = replace(model, intervals=intervals_from(learner, data.sample, *held_out))
    return with_file_details(model, data)


def refit(learner: Learner, sample: Sample) -> Model:
    """Fit a model that is only to be scored, and so needs no out-of-bag figures or intervals."""
    learner = with_own_intervals(learner, False)
    if isinstance(learner, BaggedLearner):
        learner = replace(learner, oob_score=False, oob_importance=False)
    return sample.train(learner).model


def _out_of_bag(trained: Trained, data: TrainingTable) -> HeldOutPredictions:
    details = trained.details
    found = details["oob_prediction"][:, None] if data.classes is None else details["oob_decision_function"]
    rows = data.sample.counted_rows
    rows = rows[~np.isnan(found[rows, 0])]
    return HeldOutPredictions(rows, found[rows])


def _score_out_of_bag(out_of_bag: HeldOutPredictions, model: Model, data: TrainingTable) -> Scores | None:
    rows, values = out_of_bag
    if not len(rows):
        return None
    scored = replace(data.sample, table=None).take(rows)
    how = "out of bag" + grouping(data, scored.cv_groups is not None)
    return score_held_out(model.decision, data, scored, values, how, glm_values=_cross_fitted_glm(data, rows))


def _cross_fitted_glm(data: TrainingTable, rows: Integers) -> Floats | None:
    """Return the GLM's predictions for these rows from folds, since it has no bags to be out of."""
    if not data.has_glm or not (plan := _shuffled_plan(data, FOLDS)):
        return None
    if (found := stacked([test.predict_glm(data.fit_glm(train)) for train, test in plan])) is None:
        return None
    values = np.empty((len(data.sample), found.shape[1]))
    values[plan.scored_rows] = found
    return values[rows]


def score_held_out(
    decision: Decision,
    data: TrainingTable,
    scored: Sample,
    values: Floats,
    how: str,
    folds: Integers | None = None,
    **extra: Any,
) -> Scores:
    """Score the predictions for some rows. `extra` are further fields of their `TrueLabels`."""
    truth = data.truth_of(scored)._replace(is_training=data.test_is_training, **extra)
    return {"method": how} | score(values, truth, decision, folds)
