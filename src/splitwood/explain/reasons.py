"""The columns that weigh most in each row's prediction, in words."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from splitwood import progress
from splitwood.arrays import Array, Floats, Integers
from splitwood.data.categories import category_text
from splitwood.data.cells import read_categories
from splitwood.data.encoding import encode, match_columns
from splitwood.data.source import open_source
from splitwood.explain.conditions import cell_texts, value_text
from splitwood.explain.shap import contributions, units, why_not_additive
from splitwood.model.fitted import Model
from splitwood.model.splits import Splits
from splitwood.model.stack import Stack
from splitwood.threads import count_threads
from splitwood.wording import printable

MOST_CATEGORIES = 6  # that one condition lists
_VALUES_PER_BATCH = 10_000_000
# A row's value is rounded to so many significant digits, but keeps its cents.
_DIGITS = 6
_FEWEST_DECIMALS = 2


class Reasons(NamedTuple):
    """The largest SHAP values of each row, with the cells that they belong to."""

    texts: Array  # (n_rows, count), such as "sex = female"; None where no further column had an effect
    effects: Floats  # (n_rows, count)
    bases: Floats  # (n_rows,)
    totals: Floats  # the base and all the effects, listed or not
    classes: Integers | None  # (n_rows,): the class that the effects are on
    units: str
    member: str | None  # the method of the member that was explained, if a whole stack can't be


def find_reasons(model: Model, table: Any, count: int) -> Reasons:
    """Find each row's largest effects of either sign, on the positive class or else on its prediction.

    `table` has the model's columns by name.
    """
    if len(model.targets) > 1:
        raise ValueError("Reasons are for one target, and the model has several.")
    explained = explainable(model)
    source = open_source(table)
    classes = np.zeros(source.rows, dtype=np.intp)
    event = model.decision.positive
    if model.is_classifier:
        classes = classes + event if event is not None else model.choose(model.predict_values(source))[:, 0]
    rows = explained.encode(source, None)._replace(threads=count_threads(None))
    count = min(count, model.n_features_in_)
    features = np.zeros((rows.size, count), dtype=np.intp)
    effects = np.zeros((rows.size, count))
    bases, totals = np.zeros((2, rows.size))
    for span in batches(model, rows.size):
        values, base = contributions(explained, rows.within(span))
        values = values[np.arange(len(values)), :, classes[span]]
        features[span] = np.argsort(-np.abs(values), axis=1, kind="stable")[:, :count]
        effects[span] = np.take_along_axis(values, features[span], 1)
        bases[span] = base[classes[span]]
        totals[span] = bases[span] + values.sum(axis=1)
    effects[np.abs(effects) <= 1e-12 * np.abs(effects[:, :1])] = 0
    texts = np.full(features.shape, None, dtype=object)
    for feature in np.unique(features[effects != 0]).tolist():
        where = (features == feature) & (effects != 0)
        texts[where] = cell_facts(model, table, feature, where.nonzero()[0])
    member = None if explained is model else explained.method
    return Reasons(
        texts, effects, bases, totals, classes if model.is_classifier else None, units(explained), member
    )


def batches(model: Model, rows: int) -> Iterator[slice]:
    """Yield spans of rows whose effects fit in memory, each as a step of the progress."""
    width = len(model.classes_) if model.is_classifier else 1
    size = _VALUES_PER_BATCH // (model.n_features_in_ * width) + 1
    for number, begin in enumerate(begins := range(0, rows, size)):
        with progress.step(number, len(begins)):
            yield slice(begin, min(begin + size, rows))


def explainable(model: Model) -> Model:
    """Return the model if it has SHAP values, or else a stack's heaviest member that has."""
    obstacle = why_not_additive(model)
    stack = model.structure
    if obstacle is None:
        return model
    for place in np.argsort(-stack.weights, kind="stable") if isinstance(stack, Stack) else ():
        if not why_not_additive(member := stack.members[place]):  # type: ignore[union-attr]
            return member
    raise ValueError(obstacle)


def cell_facts(model: Model, table: Any, feature: int, rows: Integers) -> Array:
    """Describe some rows' values in one column, such as "age = 31" or "age is missing"."""
    column = model.schema.columns[feature]
    source = open_source(table)
    cells = encode(model.schema, source, [feature])[0][rows]
    if column.has_categories and not column.derivation:  # from the table, so that a new category has its name
        (place,) = match_columns(model.schema, source, [feature])
        places, categories = read_categories(source.column(place))
        texts = np.array(
            [*(printable(category_text(category) or "") for category in categories), ""], dtype=object
        )[places[rows]]
    elif column.kind == "number":
        cuts = _printed_thresholds(model, feature)
        distinct, places = np.unique(cells, return_inverse=True)
        texts = np.array([value_text(_rounded(one, cuts), column) for one in distinct], dtype=object)[places]
    else:
        texts = cell_texts(cells, column)
    name = printable(column.name)
    return np.where(np.isnan(cells), f"{name} is missing", f"{name} = " + texts)


def thresholds(all_splits: Iterable[Splits], feature: int) -> Floats:
    """Return the distinct thresholds that some trees or surrogates have for a feature, in order."""
    found = [
        np.r_[splits.threshold[splits.feature == feature], splits.keys[splits.is_key_of(feature)]]
        for splits in all_splits
    ]
    values = np.unique(np.concatenate(found))
    return values[np.isfinite(values)]


def _printed_thresholds(model: Model, feature: int) -> list[float]:
    """Return the thresholds that may be printed beside a row's value. An ensemble prints none."""
    if model.is_ensemble:
        return []
    tree = model.tree_
    return thresholds([tree, tree.surrogates.splits] if tree.surrogates else [tree], feature).tolist()


def _rounded(cell: np.floating[Any], cuts: list[float]) -> float:
    """Round a value for showing, with more digits where fewer would take it across one of `cuts`."""
    exact = float(cell)
    if not exact or not math.isfinite(exact):
        return exact
    typed = float(str(cell))  # a float32 has its own shortest spelling
    fewest = max(_DIGITS - 1 - math.floor(math.log10(abs(exact))), _FEWEST_DECIMALS)
    for decimals in range(fewest, fewest + 12):
        if bisect_left(cuts, brief := round(typed, decimals)) == bisect_left(cuts, exact):
            return brief
    return exact
