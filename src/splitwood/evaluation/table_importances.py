"""Measures a fitted ensemble's permutation importances with a table, which may be its training table."""

import warnings
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from splitwood import progress
from splitwood.arrays import Array, Floats
from splitwood.data.folds import shuffled_folds
from splitwood.data.groups import renumbered
from splitwood.data.schema import Column
from splitwood.evaluation.held_out import refit
from splitwood.evaluation.importances import effort_for, loss_increase, with_importances
from splitwood.evaluation.row_sample import sample_rows
from splitwood.evaluation.sample import Sample
from splitwood.evaluation.truth import TrueLabels
from splitwood.learn.boosting.losses import REGRESSION_LOSSES
from splitwood.learn.ensemble.permutation import LossIncrease
from splitwood.learn.learner import Learner
from splitwood.methods import METHODS
from splitwood.model.fitted import Model

_ROWS_TO_REFIT = 15_000
_FOLDS = 3
_ROWS_FOR_ONE_FOLD = 3000
_FEWEST_CASES = 20  # to refit on
_BUDGET = 40_000  # predictions
# These name columns, classes or rows, or count the rows, so they don't carry over to a sample's codes.
_TABLE_SETTINGS = {"categorical_features", "missing_values", "positive", "max_samples", "verbose"}
# A refit has no use for intervals, and a model keeps only the name of a scorer that is the user's code.
_SKIPPED_SETTINGS = {"intervals", "scoring"}


def table_importances(model: Model, X: Any, truth: TrueLabels) -> Floats | None:
    """Return the importances, or None if the table or the model's settings allow none.

    On its own rows a model relies on whatever it memorised, so there only a refit can tell.
    """
    if truth.is_training is False:
        found = [
            loss_increase(
                model,
                model.encode(X, None),
                truth.values,
                truth.weights,
                _BUDGET * effort_for(model),
                truth.offset,
            )
        ]
    else:
        with progress.unreported(), warnings.catch_warnings(action="ignore"):
            found = _refit_and_shuffle(model, X, truth)
    return with_importances(model, found).permutation_importances


def _refit_and_shuffle(model: Model, X: Any, truth: TrueLabels) -> list[LossIncrease]:
    # A model keeps only the name of a loss that is the user's code.
    has_own_loss = model.parameters.get("loss", "log_loss") not in (
        "log_loss",
        "exponential",
        *REGRESSION_LOSSES,
    )
    has_many_offsets = truth.offset is not None and truth.offset.shape[1] > 1  # a Sample holds one
    # Our own refit would say nothing of an imported model, or of a scorecard.
    is_not_fitted = model.origin or model.points_scale
    if not (features := model.used_features) or has_own_loss or has_many_offsets or is_not_fitted:
        return []
    chosen = sample_rows(model, model.encode(X, None), truth, _ROWS_TO_REFIT)
    # A ranked column's order came from the targets of all the rows, so the refit must find its own.
    columns = {str(feature): model.schema.columns[feature] for feature in features}
    table = pa.table([*map(_as_cells, columns.values(), chosen.columns)], list(columns))
    categorical = [
        name for name, one in columns.items() if one.kind == "category" or one.unseen_category is not None
    ]
    sample = _as_sample(table, truth.take(chosen.indices))
    learner = _learner_like(model, categorical)
    rises = []
    folds = (
        _split_counts(sample)
        if truth.are_counts and truth.weights is not None
        else _split_rows(sample, categorical, model)
    )
    for train, test in folds:
        if not _can_fit(train, truth.are_counts):
            continue
        found = test.shuffle_columns(refit(learner, train), _BUDGET * effort_for(model) // len(folds))
        widened = np.zeros((2, model.n_features_in_))
        widened[:, features] = found.by_feature, found.variances
        rises.append(LossIncrease(widened[0], widened[1], found.baseline))
    return rises


def _as_sample(table: Any, truth: TrueLabels) -> Sample:
    """Return rows to refit on, which have totals where the truth has rates. None may have a weight of 0."""
    offset = None if truth.offset is None else truth.offset[:, 0]
    if truth.exposure is None or truth.weights is None:
        return Sample(table, truth.values, truth.weights, offset=offset)
    weights = truth.weights / truth.exposure
    return Sample(table, truth.values * truth.exposure, weights, exposure=truth.exposure, offset=offset)


def _as_cells(column: Column, values: Array) -> Array:
    """Return an encoded column for a refit. A date must be one again, to offer its parts."""
    return (values * 1e6).astype("M8[us]") if column.kind == "date" else values


def _can_fit(sample: Sample, are_counts: bool) -> bool:
    rows = sample.counted_rows
    cases = sample.weights.sum() if are_counts and sample.weights is not None else len(rows)
    return cases >= _FEWEST_CASES and np.ptp(sample.y[rows]) > 0


def _split_rows(sample: Sample, categorical: list[str], model: Model) -> list[tuple[Sample, Sample]]:
    groups = sample.with_duplicates_found(categorical).fold_groups
    if groups is not None and not (groups := renumbered(groups)).any():  # every row is a copy of one
        return []
    labels = sample.y if model.is_classifier else None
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
    """Return a learner with the model's quantiles, and its settings that are single numbers or words."""
    method = METHODS[model.method]
    names = set(method.learner_class.setting_names(model.task)) - _TABLE_SETTINGS - _SKIPPED_SETTINGS
    settings = {
        name: value
        for name, value in model.parameters.items()
        if name in names and (name == "quantile" or not isinstance(value, list | dict))
    }
    if type(most := settings.get("max_features")) is int:
        settings["max_features"] = min(most, len(model.used_features))
    return method.make_learner(
        model.task, **settings | {"categorical_features": categorical, "random_state": 0}
    )
