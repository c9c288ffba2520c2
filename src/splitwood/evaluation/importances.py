"""Measures how much a model relies on each column, and ranks the columns."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from splitwood.arrays import Array, Floats, Integers
from splitwood.evaluation.measure import Measure, measure_of
from splitwood.evaluation.row_losses import baseline_loss, has_squared_loss, loss_rises
from splitwood.evaluation.truth import TrueLabels
from splitwood.learn.ensemble.permutation import LossIncrease, clear_importances
from splitwood.model.fitted import Model
from splitwood.model.tree_predictor import Rows

_FEWEST_PREDICTIONS = 10_000
_MOST_PREDICTIONS = 400_000
_FEWEST_DRAWS = 8
_MOST_DRAWS = 20_000
# Trees that test no category predict this many times as fast. A fit's time grows with so many columns.
_SPEEDUP_FOR_NUMBERS = 4
_MANY_COLUMNS = 100
_EQUAL_LEADERS = 6
# Columns explain a few percent of a deviance or a pinball loss, which takes this many times the rows to see.
_FOR_WEAK_SIGNALS = 8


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
    budget *= effort_for(model)
    return int(min(budget * (1 if has_categories else _SPEEDUP_FOR_NUMBERS), _MOST_PREDICTIONS))


def effort_for(model: Model) -> int:
    """Return how many times the usual predictions its importances need."""
    return 1 if measure_of(model) == Measure() and not model.targets[0].exposure else _FOR_WEAK_SIGNALS


def draws_for(budget: int) -> int:
    """Return the most rows that any one column is shuffled among."""
    return max(min(budget // 8, _MOST_DRAWS), _FEWEST_DRAWS)


def effective_rows(weights: Floats, are_counts: bool) -> float:
    """Return how many rows of equal weight these are worth, by Kish's formula unless they are counts."""
    return float(weights.sum() if are_counts else 1 / ((weights / weights.sum()) ** 2).sum())


def take_rows(model: Model, rows: Rows, chosen: Integers) -> list[Array]:
    """Return some of the rows that the model encoded, as a dense column for each of its `used_features`."""
    table = rows.columns
    if isinstance(table, list):
        return [values[chosen] for values in table]
    return [*table[chosen].T[model.used_features]]


@np.errstate(over="ignore", invalid="ignore")  # `with_importances` drops what overflows
def loss_increase(
    model: Model, rows: Rows, y: Array, weights: Floats | None, budget: int, offset: Floats | None = None
) -> LossIncrease:
    """Shuffle each column in turn, within about `budget` predictions. Classes in `y` are indices.

    Every column is tried on a few rows. The rest of the budget goes to those that move the predictions. With
    an exposure, `y` and `weights` are as TrueLabels has them.
    """
    weights = np.ones(rows.size) if weights is None else weights
    labels = model.classes_.tolist() if model.is_classifier else []
    exposure = weights if model.targets[0].exposure else None
    truth = TrueLabels(y, labels, weights, exposure=exposure, offset=offset, measure=measure_of(model))
    misses = _baseline_errors(y, weights, model.is_classifier)
    features = model.used_features
    # A rare class and a long tail make up most of the error, so they are drawn more often and count for less.
    emphasis = np.sqrt(misses) + (np.average(np.sqrt(misses), weights=weights) or 1)
    draws = draws_for(budget)
    generator = np.random.default_rng(0)
    chosen, permuted = (_draw(chances, draws, generator) for chances in (weights * emphasis, weights))
    factors = (weights * emphasis).sum() / emphasis[chosen]
    own = take_rows(model, rows, chosen)
    shuffled = take_rows(model, rows, permuted)
    offsets = None if offset is None else offset[chosen]
    before = model.values_for(Rows([*own], draws, rows.threads), offsets)[:, 0]

    def moves(place: int, span: slice) -> Floats:
        table = Rows([*own[:place], shuffled[place], *own[place + 1 :]], draws, rows.threads).within(span)
        return model.values_for(table, None if offsets is None else offsets[span])[:, 0] - before[span]

    few = min(max(budget // (4 * len(features) + 1), _FEWEST_DRAWS), draws)
    first = [moves(place, slice(0, few)) for place in range(len(features))]
    sizes = np.array([(one**2).sum() for one in first])
    # The strongest columns need no more rows than the runners-up.
    sizes = sizes.clip(max=np.sort(sizes[sizes > 0])[-_EQUAL_LEADERS:].min(initial=np.inf))
    counts = np.minimum(few + np.nan_to_num(sizes / (sizes.sum() or 1)) * budget * 0.7, draws).astype(int)
    cases = effective_rows(weights, model.parameters.get("weight_type") == "frequency")
    rises, variances = np.zeros((2, model.n_features_in_))
    for place, count in enumerate(counts.tolist()):
        moved = (
            np.concatenate([first[place], moves(place, slice(few, count))]) if count > few else first[place]
        )
        changes = loss_rises(before[:count], moved, y[chosen[:count]], truth) * factors[:count]
        rises[features[place]] = changes.mean()
        # Drawing a row again says nothing new of its target.
        variances[features[place]] = changes.var() / min(count, cases)
    is_plain = offset is None and has_squared_loss(truth)
    baseline = (misses * weights).sum() if is_plain else baseline_loss(truth) * weights.sum()
    return LossIncrease(rises, variances, float(baseline))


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


def with_importances(model: Model, folds: Sequence[LossIncrease]) -> Model:
    """Return the model with the permutation importances that it, or refits of it, showed on held-out rows."""
    if not folds or (found := clear_importances(folds)) is None:
        return model
    is_tested = np.isin(range(len(found)), model.used_features)
    return replace(model, permutation_importances=found * is_tested)
