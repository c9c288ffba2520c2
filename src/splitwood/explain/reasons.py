"""The columns that weigh most in each row's prediction, in words."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from splitwood import progress
from splitwood.arrays import Array, Floats, Integers
from splitwood.data.categories import category_text
from splitwood.data.cells import read_categories
from splitwood.data.encoding import encode, match_columns
from splitwood.data.source import open_source
from splitwood.explain.conditions import cell_texts, number_text
from splitwood.explain.outputs import output_names
from splitwood.explain.shap import contributions, offset_terms, units, why_not_additive
from splitwood.explain.terms import term_contributions, term_features
from splitwood.model.exposure import offset_for
from splitwood.model.fitted import Model
from splitwood.model.splits import Splits
from splitwood.model.stack import Stack
from splitwood.model.tree_predictor import Rows
from splitwood.threads import count_threads
from splitwood.wording import printable

MOST_CATEGORIES = 6  # that one condition lists
_TIE = 1e-11  # as a share of the row's largest effect
_VALUES_PER_BATCH = 10_000_000
# For each class, from which its own pass over the trees is quicker than one pass for every class.
_FEWEST_ROWS_BY_CLASS = 2000
# A row's value is rounded to so many significant digits, but keeps its cents.
_DIGITS = 6
_FEWEST_DECIMALS = 2


class Reasons(NamedTuple):
    """Each row's largest SHAP values, or an additive model's terms, with the cells that they belong to."""

    texts: Array  # (n_rows, count), such as "sex = female"; None where no further column had an effect
    effects: Floats  # (n_rows, count)
    bases: Floats  # (n_rows,)
    offsets: Floats | None  # (n_rows,). An offset isn't measured from an average, so it is no reason
    totals: Floats  # the base, the offset and all the effects, listed or not
    classes: Integers | None  # (n_rows,): the class that the effects are on
    units: str
    member: str | None  # the method of the member that was explained, if a whole stack can't be


def find_reasons(model: Model, table: Any, count: int, offset: Any = None, output: int = 0) -> Reasons:
    """Find each row's largest effects of either sign, on the positive class or else on its prediction.

    `table` has the model's columns by name. `output` is the place of one of several numbers or quantiles.
    """
    if model.is_classifier and len(model.targets) > 1:
        raise ValueError("Reasons are for one target with classes, and the model has several.")
    explained = explainable(model)
    source = open_source(table)
    offset = offset_for(model.targets[0], table, offset, source.rows)
    rows = explained.encode(source, None)._replace(threads=count_threads(None))
    classes = np.full(
        source.rows, 1 if model.points_scale else model.decision.positive or output, dtype=np.intp
    )
    if model.is_classifier and model.decision.positive is None:
        classes = model.classes_for(source, model.predict_values(source, offset=offset))[:, 0]
    elif model.targets[0].quantiles:  # a quantile is whichever raw score sorts into its place
        scores = model.predictor.find_scores(rows) + model.as_scores(offset)
        classes = np.argsort(scores[:, 0], axis=1, kind="stable")[:, output]
    offsets = None if offset is None else offset_terms(model, offset)[np.arange(rows.size), classes]
    # An additive model's reasons are its own terms, of which a pair has two columns.
    parts = term_features(model) if model.term_details else [(one,) for one in range(model.n_features_in_)]
    find = term_contributions if model.term_details else contributions
    count = min(count, len(parts))
    features = np.zeros((rows.size, count), dtype=np.intp)
    effects = np.zeros((rows.size, count))
    bases, totals = np.zeros((2, rows.size))
    for chosen, values, base in _own_contributions(explained, rows, classes, find):
        features[chosen] = largest = largest_places(np.abs(values), count)
        effects[chosen] = np.take_along_axis(values, largest, 1)
        bases[chosen] = base
        totals[chosen] = base + values.sum(axis=1)
    effects[np.abs(effects) <= 1e-12 * np.abs(effects[:, :1])] = 0
    texts = np.full(features.shape, None, dtype=object)
    listed = np.flatnonzero(effects)
    listed = listed[np.argsort(features.take(listed), kind="stable")]
    ends = np.bincount(features.take(listed)).cumsum()
    for part, own in enumerate(np.split(listed, ends[:-1])):
        if len(own):
            first, *others = (cell_facts(model, table, feature, own // count) for feature in parts[part])
            texts.put(own, first + " & " + others[0] if others else first)
    member = None if explained is model else explained.method
    totals += 0 if offsets is None else offsets
    if scale := model.points_scale:  # its `classes` are all the second, whose log odds these are
        effects, bases, totals = scale.of_values(effects), scale.of_scores(bases), scale.of_scores(totals)
        return Reasons(texts, effects, bases, None, totals, np.full(rows.size, scale.good), "points", None)
    return Reasons(
        texts,
        effects,
        bases,
        offsets,
        totals,
        classes if model.is_classifier else None,
        units(explained),
        member,
    )


def _own_contributions(
    model: Model, rows: Rows, classes: Integers, find: Callable[..., tuple[Floats, Floats]]
) -> Iterator[tuple[Any, Floats, Floats]]:
    """Yield some rows at a time, with the effects and the base value of each one's class."""
    present = np.flatnonzero(np.bincount(classes)).tolist()
    batch_rows = min(rows.size, _VALUES_PER_BATCH // model.n_features_in_)
    by_class = len(present) <= 2 or batch_rows >= _FEWEST_ROWS_BY_CLASS * len(present)
    for span in batches(model, rows.size, every_class=not by_class):
        batch, own = rows.within(span), classes[span]
        if not by_class:
            values, bases = find(model, batch)
            yield span, values[np.arange(batch.size), :, own], bases[own]
            continue
        for number, output in enumerate(present):
            if len(chosen := np.flatnonzero(own == output)):
                with progress.step(number, len(present)):
                    values, bases = find(model, _among(batch, chosen), output)
                yield span.start + chosen, values[..., 0], bases


def _among(rows: Rows, chosen: Integers) -> Rows:
    if len(chosen) == rows.size:
        return rows
    table = rows.columns
    columns = [values[chosen] for values in table] if isinstance(table, list) else table[chosen]
    return Rows(columns, len(chosen), rows.threads)


def largest_places(sizes: Floats, count: int) -> Integers:
    """Return the places of each row's largest sizes, the first of equals first. This may change `sizes`.

    Sizes that differ only by rounding are equal, or a row's reasons would depend on its batch.
    """
    tie = _TIE * sizes.max(axis=1, keepdims=True, initial=0)
    if count > math.log2(max(sizes.shape[1], 1)) + 1:
        order = np.argsort(-sizes, axis=1, kind="stable")
        ranks = (np.diff(np.take_along_axis(sizes, order, 1), prepend=np.inf) < -tie).cumsum(axis=1)
        return np.take_along_axis(order, np.lexsort((order, ranks))[:, :count], 1)
    places = np.empty((len(sizes), count), dtype=np.intp)
    for own in places.T:
        largest = np.take_along_axis(sizes, sizes.argmax(axis=1, keepdims=True), 1)
        own[:] = (sizes >= largest - tie).argmax(axis=1)
        np.put_along_axis(sizes, own[:, None], -np.inf, 1)
    return places


def batches(model: Model, rows: int, every_class: bool = True) -> Iterator[slice]:
    """Yield spans of rows whose effects fit in memory, each as a step of the progress."""
    width = len(output_names(model)) if every_class else 1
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
    name = printable(column.name)
    if column.has_categories and not column.derivation:  # from the table, so that a new category has its name
        (place,) = match_columns(model.schema, source, [feature])
        places, categories = read_categories(source.column(place))
        texts = [*(printable(category_text(category) or "") for category in categories), ""]
        places = places[rows]
    else:
        distinct, places = np.unique(cells, return_inverse=True)
        if column.kind == "number":
            numbers = _all_rounded(distinct, _printed_thresholds(model, feature))
            texts = [*map(number_text, numbers.tolist())]
        else:
            texts = cell_texts(distinct, column).tolist()
    facts = np.array([f"{name} = {text}" for text in texts], dtype=object)[places]
    facts[np.isnan(cells)] = f"{name} is missing"
    return facts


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
    tree = model.tree
    return thresholds([tree, tree.surrogates.splits] if tree.surrogates else [tree], feature).tolist()


def _all_rounded(cells: Array, cuts: list[float]) -> Floats:
    """Return what `_rounded` would for each cell, leaving to it only those that are in any doubt."""
    exact = cells.astype(float)
    typed = exact if cells.dtype == float else pa.array(cells).cast(pa.string()).cast(pa.float64()).to_numpy()
    with np.errstate(all="ignore"):
        magnitudes = np.log10(np.abs(exact))
        scales = 10 ** np.maximum(_DIGITS - 1 - np.floor(magnitudes), _FEWEST_DECIMALS)
        scaled = typed * scales
        brief = np.rint(scaled) / scales
        # The scale must be exact, and no rounding error may decide the magnitude or a half.
        is_sure = (scales < 1e15) & (np.abs(magnitudes - np.rint(magnitudes)) > 1e-9)
        is_sure &= np.abs(scaled % 1 - 0.5) > 1e-14 * np.abs(scaled)
    is_sure &= np.searchsorted(cuts, brief) == np.searchsorted(cuts, exact)
    brief[~is_sure] = [_rounded(cell, cuts) for cell in cells[~is_sure]]
    return brief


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
