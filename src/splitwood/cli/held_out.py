"""Scores a method on rows that it wasn't trained on."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from splitwood import progress
from splitwood.arrays import Floats, Integers
from splitwood.cli.dataset import Dataset
from splitwood.cli.decisions import Deciding
from splitwood.cli.sample import Sample
from splitwood.data.folds import shuffled_folds
from splitwood.data.groups import renumbered
from splitwood.data.time_split import TimeSplit
from splitwood.estimators.ensemble import BaggedEstimator
from splitwood.evaluation.scores import Scores, score
from splitwood.model.decision import Decision, make_decision, usual_event
from splitwood.model.fitted import Model
from splitwood.wording import printable

_FOLDS = 5
# Past this, one fold of held-out rows gives a steady enough score.
_MOST_ROWS_FOR_ALL_FOLDS = 50_000


@dataclass(frozen=True, eq=False)
class Trials:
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
        """Of the `scored` rows."""
        return np.repeat(np.arange(len(self)), [len(test) for _, test in self.folds]) if self.folds else None

    def scored(self) -> Sample:
        """The rows of all the tests, end to end."""
        return self.test or self.sample.take(np.concatenate([test for _, test in self.folds]))


def plan_trials(data: Dataset) -> Trials:
    sample, rows = data.sample, data.sample.counted_rows
    if data.test is not None:
        return Trials(sample, [], data.test, "the test file" + data.test_caveat)
    if sample.times is not None:
        if not (trials := plan_in_time(data, sample.times, str(data.time))):
            raise ValueError("No later rows are left to score, once their groups are kept out of training.")
        return trials
    groups = None if sample.kept_whole is None else renumbered(sample.kept_whole[rows])
    labels = None if data.classes is None else data.classes.searchsorted(sample.y[rows])
    count = _FOLDS if len(rows) <= _MOST_ROWS_FOR_ALL_FOLDS else 1
    folds = list(islice(shuffled_folds(len(rows), _FOLDS, 0, labels, groups), count))
    how = f"{len(folds)}-fold cross-validation" if len(folds) > 1 else f"a held-out 1/{_FOLDS} of the table"
    how += grouping(data, sample.units is not None)
    return Trials(sample, [(rows[train], rows[test]) for train, test in folds], None, how)


def plan_in_time(data: Dataset, times: Floats, name: str) -> Trials:
    """Periods that are each predicted from the rows before. A row without a time takes no part."""
    sample, rows = data.sample, data.sample.counted_rows
    rows = rows[~np.isnan(times[rows])]
    groups = None if sample.groups is None else renumbered(sample.groups[rows])
    folds = list(TimeSplit(times[rows], _FOLDS).within(np.arange(len(rows)), groups))
    folds = folds if len(rows) <= _MOST_ROWS_FOR_ALL_FOLDS else folds[-1:]
    periods = f"{len(folds)} later periods" if len(folds) > 1 else "the last period"
    how = f"{periods} of {printable(name)}, from the rows before{grouping(data)}"
    return Trials(sample, [(rows[train], rows[test]) for train, test in folds], None, how)


def grouping(data: Dataset, has_copies: bool = False) -> str:
    by_group = "" if data.group is None else f", grouped by {printable(data.group)}"
    return by_group + ", with copies of a row kept together" * has_copies


def decision_for(data: Dataset, deciding: Deciding) -> Decision:
    """What a model of the table will decide by. A slip in the options shows here, before any fit."""
    if data.classes is None:
        if deciding.is_given:
            raise ValueError("--positive, --threshold and costs are for classes, and the target is a number.")
        return Decision()
    totals = np.bincount(data.classes.searchsorted(data.sample.y), data.sample.weights, 2)
    return make_decision(data.classes, usual_event(data.classes, totals), *astuple(deciding))


def fixed_settings(data: Dataset, deciding: Deciding) -> dict[str, Any]:
    """What every estimator is told. It needs the event before the fit, since `monotonic_cst` refers to it."""
    event = decision_for(data, deciding).positive
    if deciding.positive is None or data.classes is None or event is None:
        return data.settings
    return data.settings | {"positive": data.classes.tolist()[event]}


def fit_and_score(
    estimator: Any, data: Dataset, settings: Mapping[str, Any], deciding: Deciding
) -> tuple[Model, Scores | None]:
    """Out-of-bag rows serve where there are any, and spare the refits. They know nothing of time."""
    if isinstance(estimator, BaggedEstimator) and estimator._learner().leaves_rows_out(
        len(data.sample.counted_rows)
    ):
        may_score = data.test is None and data.time is None
        estimator.set_params(
            oob_score=may_score and settings.get("oob_score", True),
            oob_importance=settings.get("oob_importance", True),
        )
    is_bagged = getattr(estimator, "oob_score", False)
    trials = None if is_bagged else plan_trials(data)
    refits = len(trials.folds) if trials else 0
    with progress.step(0, refits + 1), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The out-of-bag score leaves out")  # the report gives the count
        fitted = data.sample.fit(estimator)
    model = deciding.applied_to(fitted.model_)
    if isinstance(estimator, BaggedEstimator):  # any refit is only to be scored
        estimator.set_params(oob_score=False, oob_importance=False)
    if trials is None:
        return model, _score_out_of_bag(fitted, model, data)
    if not trials:
        return model, None
    values = []
    for index, (train, test) in enumerate(trials, 1):
        with progress.step(index, refits + 1):
            # The whole fit again, sizing included, so that no choice has seen the rows that score it.
            values.append(test.predict(train.fit(estimator).model_ if refits else model, data.classes))
    return model, score_held_out(
        model.decision, data, trials.scored(), np.concatenate(values), trials.description, trials.fold_by_row
    )


def _score_out_of_bag(fitted: Any, model: Model, data: Dataset) -> Scores | None:
    found = fitted.oob_decision_function_ if model.is_classifier else fitted.oob_prediction_[:, None]
    rows = data.sample.counted_rows
    if not len(rows := rows[~np.isnan(found[rows, 0])]):
        return None
    scored = replace(data.sample, table=None).take(rows)
    how = "out of bag" + grouping(data, scored.units is not None)
    return score_held_out(model.decision, data, scored, found[rows], how)


def score_held_out(
    decision: Decision, data: Dataset, scored: Sample, values: Floats, how: str, folds: Integers | None = None
) -> Scores:
    truth = scored.truth(data.classes)._replace(is_training=data.test_is_training)
    return {"method": how} | score(values, truth, decision, folds)
