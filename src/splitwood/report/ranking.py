"""Finds the fairest importances that a model and a table allow."""

import warnings
import weakref
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from splitwood import progress
from splitwood.arrays import Floats
from splitwood.data.folds import shuffled_folds
from splitwood.data.groups import renumbered
from splitwood.evaluation.held_out import refit
from splitwood.evaluation.importances import (
    ErrorRises,
    error_rises,
    lacks_importances,
    with_importances,
)
from splitwood.evaluation.sample import Sample
from splitwood.evaluation.truth import TrueLabels
from splitwood.learn.learner import Learner
from splitwood.methods import METHODS
from splitwood.model.fitted import Model
from splitwood.report.sampling import draw_rows

_ROWS_TO_REFIT, _FOLDS, _ROWS_FOR_ONE_FOLD = 15_000, 3, 3000
_BUDGET = 40_000  # predictions
# These name columns, classes or rows, or count the rows, so they don't carry over to a sample's codes.
_TABLE_SETTINGS = {"categorical_features", "missing_values", "positive", "max_samples", "verbose"}

_SHUFFLED = "How much the error rises when a column is shuffled, as a share of the baseline's error. "
_BY_IMPURITY = "Each column's share of the drop in impurity in training."
_FAVOURS = " That favours columns with many values, even useless ones."


class Ranking(NamedTuple):
    values: Floats  # (n_features,)
    is_shuffled: bool
    note: str


# A page asks twice, for its findings and for its chart. An entry lasts only as long as its model.
_measured: "weakref.WeakKeyDictionary[Any, tuple[Any, Ranking]]" = weakref.WeakKeyDictionary()


def rank_columns(model: Model, X: Any, truth: TrueLabels | None) -> Ranking:
    """Return permutation importances on unseen rows, or failing those, and for one tree, impurity's."""
    if model.permutation_importances is not None:
        return Ranking(
            model.permutation_importances, True, _SHUFFLED + "The fit measured it on held-out rows."
        )
    if not lacks_importances(model):
        return Ranking(model.feature_importances_, False, _BY_IMPURITY)
    if truth is None:
        advice = " With a table, the report ranks them fairly."
        return Ranking(model.feature_importances_, False, _BY_IMPURITY + _FAVOURS + advice)
    known = _measured.get(model.structure)
    if known is None or known[0]() is not truth.values:
        with progress.unreported():
            known = _measured[model.structure] = weakref.ref(truth.values), _measure(model, X, truth)
    return known[1]


def _measure(model: Model, X: Any, truth: TrueLabels) -> Ranking:
    rises = []
    if truth.is_training is False:
        rises = [error_rises(model, model.encode(X, None), truth.values, truth.weights, _BUDGET)]
        source = "It is measured on the table, so it is fair if none of those rows was trained on."
    else:
        # On its own rows a model relies on whatever it memorised, so only a refit can tell.
        source = "It is measured by refitting on part of the table and shuffling the rest."
        with (
            suppress(ValueError, TypeError),
            warnings.catch_warnings(action="ignore"),
        ):  # too few rows, or a custom loss
            rises = _refit_and_shuffle(model, X, truth)
    found = with_importances(model, rises).permutation_importances
    if found is None:
        return Ranking(model.feature_importances_, False, _BY_IMPURITY + _FAVOURS)
    return Ranking(found, True, _SHUFFLED + source)


def _refit_and_shuffle(model: Model, X: Any, truth: TrueLabels) -> list[ErrorRises]:
    if not (features := model.used_features):
        return []
    drawn = draw_rows(model, model.encode(X, None), truth, _ROWS_TO_REFIT)
    table = pa.table(dict(zip(map(str, features), drawn.columns, strict=True)))
    # A ranked column's order came from the targets of all the rows, so the refit must find its own.
    columns = {str(feature): model.schema.columns[feature] for feature in features}
    categorical = [
        name for name, one in columns.items() if one.kind == "category" or one.unseen_category is not None
    ]
    sample = Sample(table, truth.values[drawn.indices], None if truth.weights is None else drawn.weights)
    learner, rises = _learner_like(model, categorical), []
    folds = (
        _split_counts(sample)
        if truth.are_counts and truth.weights is not None
        else _split_rows(sample, categorical, model)
    )
    for train, test in folds:
        found = test.shuffle_columns(refit(learner, train), _BUDGET // len(folds))
        widened = np.zeros((2, model.n_features_in_))
        widened[:, features] = found.by_feature, found.variances
        rises.append(ErrorRises(widened[0], widened[1], found.baseline))
    return rises


def _split_rows(sample: Sample, categorical: list[str], model: Model) -> list[tuple[Sample, Sample]]:
    groups = sample.with_duplicates_found(categorical).fold_groups
    labels, groups = sample.y if model.is_classifier else None, None if groups is None else renumbered(groups)
    folds = islice(
        shuffled_folds(len(sample), _FOLDS, 0, labels, groups),
        1 if len(sample) > _ROWS_FOR_ONE_FOLD else None,
    )
    return [(sample.take(train), sample.take(test)) for train, test in folds]


def _split_counts(sample: Sample) -> list[tuple[Sample, Sample]]:
    """Hold out some of each row's cases, since a table of counts may have only one row for a combination."""
    counts = np.asarray(sample.weights)
    held = np.random.default_rng(0).binomial(counts.astype(np.int64), 1 / _FOLDS).astype(float)
    return [(replace(sample, weights=counts - held), replace(sample, weights=held))] * bool(held.any())


def _learner_like(model: Model, categorical: list[str]) -> Learner:
    """Return a learner with those of the model's settings that are single numbers or words."""
    method = METHODS[model.method]
    names = set(method.learner_class.setting_names(model.task)) - _TABLE_SETTINGS
    settings = {
        name: value
        for name, value in model.parameters.items()
        if name in names and not isinstance(value, list | dict)
    }
    if type(most := settings.get("max_features")) is int:
        settings["max_features"] = min(most, len(model.used_features))
    return method.make_learner(
        model.task, **settings | {"categorical_features": categorical, "random_state": 0}
    )
