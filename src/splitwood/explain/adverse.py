"""The reasons that count against a class, as a notice of an adverse decision needs them."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from splitwood.arrays import Array, Floats, Integers
from splitwood.data.categories import NEW_CATEGORY
from splitwood.data.encoding import encode
from splitwood.data.schema import Column
from splitwood.data.source import open_source
from splitwood.explain.path_effects import path_effects
from splitwood.explain.reasons import (
    MOST_CATEGORIES,
    batches,
    cell_facts,
    explainable,
    largest_places,
    thresholds,
)
from splitwood.explain.rules import region_text
from splitwood.explain.shap import contributions, offset_terms, units
from splitwood.model.decision import TIE
from splitwood.model.exposure import offset_for
from splitwood.model.fitted import Model
from splitwood.model.regions import Region
from splitwood.model.tree_predictor import Rows
from splitwood.threads import count_threads
from splitwood.wording import printable

_MOST_TRIALS = 20  # of other values in one column


class AdverseReasons(NamedTuple):
    """What lowers each row's probability of a class, strongest first."""

    texts: Array  # (n_rows, count); None where nothing further counts against it
    effects: Floats  # (n_rows, count): negative, or 0 beside None
    units: str
    member: str | None  # the method of the member that was explained, if a whole stack can't be
    unexplained: int  # the rows that didn't get the class, and have no reason


def find_reasons_against(
    model: Model, table: Any, count: int, event: int, offset: Any = None
) -> AdverseReasons:
    """Find what counts against the class at index `event`: on a tree's path, or in an ensemble's SHAP values.

    Both compare a row with an average one, which a row can beat in every column and still not get
    the class. Such a row is compared with the best that it could have had instead. Having given a
    value is nothing that an applicant can mend, so a tree names that only if the row has no other reason.
    """
    explained = explainable(model)
    source = open_source(table)
    # A tree's path names a derived column itself, where SHAP values credit its sources.
    features = explained.used_features if model.is_ensemble else sorted(model.tree.tested_features())
    used = np.array(features, dtype=np.intp)
    cells: list[Any] = encode(explained.schema, source, features)
    offset = offset_for(model.targets[0], table, offset, source.rows)
    declined = model.classes_for(source, model.predict_values(source, offset=offset))[:, 0] != event
    shape = source.rows, min(count, len(used))
    places = np.zeros(shape, np.intp)
    effects = np.zeros(shape)
    conditions = np.full(shape, "", dtype=object)
    for_known = np.zeros(source.rows, dtype=bool)  # the rows whose reasons are that they have a value

    def rank(chosen: Integers, from_best: bool, blames_known: bool) -> None:
        own = [values[chosen] for values in cells]
        if model.is_ensemble:
            rows = Rows(own, len(chosen), count_threads(None))
            found = (_shortfalls if from_best else _shap_effects)(
                explained, rows, event, None if offset is None else offset[chosen]
            )
        else:
            found, numbers, regions = path_effects(model, own, len(chosen), event, from_best, blames_known)
        found = np.where(found < -TIE, found, 0)
        places[chosen] = order = largest_places(-found, count)
        effects[chosen] = np.take_along_axis(found, order, 1)
        if not model.is_ensemble:
            numbers = np.take_along_axis(numbers, order, 1) * (effects[chosen] < 0)
            conditions[chosen] = _condition_texts(model, used[order], numbers, regions)
            for_known[chosen] = blames_known

    # Each try is `from_best` and `blames_known`, for the declined rows that still have no reason.
    retries = [(True, False)] if model.is_ensemble else [(True, False), (False, True), (True, True)]
    for span in batches(model, source.rows if len(used) else 0):
        chosen = np.arange(span.start, span.stop)
        rank(chosen, False, False)
        for from_best, blames_known in retries:
            if len(rest := chosen[declined[span] & (effects[span, 0] == 0)]):
                rank(rest, from_best, blames_known)
    texts = np.full(shape, None, dtype=object)
    for place, feature in enumerate(used.tolist()):
        if (where := (places == place) & (effects < 0)).any():
            rows = where.nonzero()[0]
            notes = conditions[where]
            notes[np.isnan(cells[place][rows])] = ""
            column = model.schema.columns[feature]
            if column.has_categories:
                notes[cells[place][rows] == NEW_CATEGORY] = " (a new category)"
            facts = cell_facts(model, table, feature, rows) + notes
            facts[for_known[rows]] = f"{printable(column.name)} has a value (rows without one do better)"
            texts[where] = facts
    scale = "probability" if units(explained) == "probability" else "log odds"
    if model.points_scale:
        effects, scale = effects * abs(model.points_scale.factor), "points"
    member = None if explained is model else explained.method
    return AdverseReasons(texts, effects, scale, member, int((declined & ~effects.any(axis=1)).sum()))


def _condition_texts(model: Model, features: Integers, numbers: Integers, regions: list[Region]) -> Array:
    """Spell the regions that `numbers` name. Each region is of one feature."""
    owners = np.full(len(regions), -1)
    texts = np.full(len(regions), "", dtype=object)
    owners[numbers] = features
    for number in (1 + np.flatnonzero(owners[1:] >= 0)).tolist():
        texts[number] = _condition_text(regions[number], model.schema.columns[owners[number]])
    return texts[numbers]


def _condition_text(region: Region, column: Column) -> str:
    """Spell a condition to follow a known value, so without where missing values and new categories go."""
    region = replace(region, missing=False)
    if column.kind == "category":
        if region.new and len(column.categories) <= 2 * len(region.categories):
            region = Region(categories=frozenset(range(len(column.categories))) - region.categories)
        if not region.new and len(region.categories) == 1:  # the value says it all
            return ""
    elif math.isfinite(region.low) or math.isfinite(region.high):
        region = replace(region, new=False)
    return f" ({region_text(region, column, MOST_CATEGORIES)})"


def _shap_effects(model: Model, rows: Rows, event: int, offset: Floats | None) -> Floats:
    """Return each used feature's effect on the class's probability or log odds."""
    if units(model) != "score":
        return contributions(model, rows, event)[0][:, model.used_features, 0]
    values, base = contributions(model, rows)
    values = values[:, model.used_features]
    # A column that lowers the class's score helps it all the same if it lowers its rivals' by more.
    scores = base + values.sum(axis=1, keepdims=True)
    scores += 0 if offset is None else offset_terms(model, offset)[:, None]
    return _log_odds(scores, event) - _log_odds(scores - values, event)


def _log_odds(scores: Floats, event: int) -> Floats:
    return scores[..., event] - np.logaddexp.reduce(np.delete(scores, event, axis=-1), axis=-1)


def _shortfalls(model: Model, rows: Rows, event: int, offset: Floats | None) -> Floats:
    """Return how far each row is below what it would get with the best value in each used feature alone."""

    def predicted(columns: list[Any]) -> Floats:
        shares = model.values_for(rows._replace(columns=columns), offset)[:, 0]
        if units(model) == "probability":
            return shares[:, event]
        return _log_odds(np.log(np.maximum(shares, np.finfo(float).tiny)), event)

    actual = predicted([*rows.columns])
    shortfalls = np.zeros((rows.size, len(model.used_features)))
    for place, feature in enumerate(model.used_features):
        for value in _trial_values(model, feature):
            columns = [*rows.columns[:place], np.full(rows.size, value), *rows.columns[place + 1 :]]
            shortfalls[:, place] = np.minimum(shortfalls[:, place], actual - predicted(columns))
    return shortfalls


def _trial_values(model: Model, feature: int) -> Floats:
    """Return values that span a column's categories, or the thresholds that the trees have for it."""
    column = model.schema.columns[feature]
    if column.has_categories:
        values = np.arange(len(column.categories), dtype=float)
    else:
        values = thresholds(model.trees, feature)
        values = np.append(values, np.nextafter(values[-1], np.inf) if len(values) else 0)
    return values[np.linspace(0, len(values) - 1, min(len(values), _MOST_TRIALS)).astype(int)]
