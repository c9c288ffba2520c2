"""Measures how much a model relies on each column, and ranks the columns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from splitwood.arrays import Array, Floats, Integers
from splitwood.model.fitted import Model
from splitwood.model.tree_predictor import Rows

_FEWEST_PREDICTIONS, _MOST_PREDICTIONS = 10_000, 400_000
_FEWEST_DRAWS, _MOST_DRAWS = 8, 20_000
# Trees that test no category predict this many times as fast. A fit's time grows with so many columns.
_SPEEDUP_FOR_NUMBERS, _MANY_COLUMNS = 4, 100
_EQUAL_LEADERS, _STANDARD_ERRORS = 6, 2


class ErrorRises(NamedTuple):
    """Squared errors, or Brier scores, summed over some rows. Those of several folds add up."""

    by_feature: Floats  # how much the error rises when each is shuffled
    variances: Floats  # of those estimates
    baseline: float  # the error of always predicting the mean


def importances(model: Model, shuffled: bool = False) -> dict[str, float]:
    """Return the impurity or permutation importances by column name, largest first."""
    shares = model.permutation_importances if shuffled else model.feature_importances_
    assert shares is not None
    names = model.schema.names
    return {names[feature]: float(shares[feature]) for feature in np.argsort(-shares, kind="stable")}


def lacks_importances(model: Model) -> bool:
    """Return whether it needs permutation importances. A tree doesn't: its refits may test other columns."""
    return model.is_ensemble and model.permutation_importances is None


def prediction_budget(model: Model, table_rows: int) -> int:
    """Return how many rows can be predicted in a few percent of the time that fitting the table takes."""
    has_categories = any(model.schema.columns[feature].has_categories for feature in model.used_features)
    budget = max(table_rows * 2 // 3, _FEWEST_PREDICTIONS) * max(len(model.used_features) / _MANY_COLUMNS, 1)
    return int(min(budget * (1 if has_categories else _SPEEDUP_FOR_NUMBERS), _MOST_PREDICTIONS))


def draws_for(budget: int) -> int:
    """Return the most rows that any one column is shuffled among."""
    return max(min(budget // 8, _MOST_DRAWS), _FEWEST_DRAWS)


def take_rows(model: Model, rows: Rows, chosen: Integers) -> list[Array]:
    """Return some of the rows that the model encoded, as a dense column for each of its `used_features`."""
    table = rows.columns
    if isinstance(table, list):
        return [values[chosen] for values in table]
    return [*table[chosen].T[model.used_features]]


@np.errstate(over="ignore", invalid="ignore")  # `with_importances` drops what overflows
def error_rises(model: Model, rows: Rows, y: Array, weights: Floats | None, budget: int) -> ErrorRises:
    """Shuffle each column in turn, within about `budget` predictions. Classes in `y` are indices.

    Every column is tried on a few rows. The rest of the budget goes to those that move the predictions.
    """
    weights = np.ones(rows.size) if weights is None else weights
    misses, features = _baseline_errors(y, weights, model.is_classifier), model.used_features
    # A rare class and a long tail make up most of the error, so they are drawn more often and count for less.
    emphasis = np.sqrt(misses) + (np.average(np.sqrt(misses), weights=weights) or 1)
    draws, generator = draws_for(budget), np.random.default_rng(0)
    chosen, donors = (_draw(chances, draws, generator) for chances in (weights * emphasis, weights))
    factors = (weights * emphasis).sum() / emphasis[chosen]
    actual = y[chosen, None] == np.arange(len(model.classes_)) if model.is_classifier else y[chosen, None]
    own, shuffled = take_rows(model, rows, chosen), take_rows(model, rows, donors)
    before = model.predictor.find_values(Rows([*own], draws, rows.threads))[:, 0]

    def moves(place: int, span: slice) -> Floats:
        table = Rows([*own[:place], shuffled[place], *own[place + 1 :]], draws, rows.threads).within(span)
        return model.predictor.find_values(table)[:, 0] - before[span]

    few = min(max(budget // (4 * len(features) + 1), _FEWEST_DRAWS), draws)
    first = [moves(place, slice(0, few)) for place in range(len(features))]
    sizes = np.array([(one**2).sum() for one in first])
    # The strongest columns need no more rows than the runners-up.
    sizes = sizes.clip(max=np.sort(sizes[sizes > 0])[-_EQUAL_LEADERS:].min(initial=np.inf))
    counts = np.minimum(few + np.nan_to_num(sizes / (sizes.sum() or 1)) * budget * 0.7, draws).astype(int)
    cases = weights.sum() if model.parameters.get("weight_type") == "frequency" else rows.size
    rises, variances = np.zeros((2, model.n_features_in_))
    for place, count in enumerate(counts.tolist()):
        moved = (
            np.concatenate([first[place], moves(place, slice(few, count))]) if count > few else first[place]
        )
        changes = (moved * (moved + 2 * (before[:count] - actual[:count]))).sum(axis=1) * factors[:count]
        # Drawing a row again says nothing new of its target.
        rises[features[place]], variances[features[place]] = (
            changes.mean(),
            changes.var() / min(count, cases),
        )
    return ErrorRises(rises, variances, float((misses * weights).sum()))


def _baseline_errors(y: Array, weights: Floats, are_classes: bool) -> Floats:
    if not are_classes:
        return (y - np.average(y, weights=weights)) ** 2
    shares = np.bincount(y, weights) / weights.sum()
    return np.maximum(1 - 2 * shares + (shares**2).sum(), 0)[y]


def _draw(chances: Floats, draws: int, generator: np.random.Generator) -> Integers:
    """Draw rows in random order, each as nearly in proportion to its chance as whole numbers allow."""
    order = generator.permutation(len(chances))
    reached = chances[order].cumsum()
    return generator.permutation(order[reached.searchsorted((np.arange(draws) + 0.5) / draws * reached[-1])])


def with_importances(model: Model, folds: Sequence[ErrorRises]) -> Model:
    """Return the model with the permutation importances that it, or refits of it, showed on held-out rows.

    A rise that is within its sampling error counts as 0, as does that of an untested column.
    """
    if not folds:
        return model
    rises, variances, baseline = (np.sum(parts, axis=0) for parts in zip(*folds, strict=True))
    if not (0 < baseline < np.inf and np.isfinite(variances).all()):
        return model
    is_clear = (rises > _STANDARD_ERRORS * np.sqrt(variances)) & np.isin(
        range(len(rises)), model.used_features
    )
    return replace(model, permutation_importances=np.where(is_clear, rises / baseline, 0))
