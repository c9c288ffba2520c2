"""How the leading columns' values move an ensemble's predictions, with the rows pooled for privacy."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from splitwood import progress
from splitwood.arrays import Array, Floats, Mask
from splitwood.data.schema import Column
from splitwood.draw import palette
from splitwood.draw.text_metrics import width_of
from splitwood.evaluation.truth import TrueLabels
from splitwood.explain.conditions import value_text
from splitwood.explain.shap import contributions, units, why_not_additive
from splitwood.model.ensemble import Ensemble
from splitwood.model.fitted import Model
from splitwood.model.stack import Stack
from splitwood.model.tree_predictor import Rows
from splitwood.report.charts import (
    LINE,
    WIDTH,
    Axis,
    Scale,
    bottom_axis,
    dot,
    drawing,
    figure,
    label,
    legend,
    percents,
    rule,
)
from splitwood.report.labels import FONT, class_text, plain
from splitwood.report.privacy import Privacy, pool
from splitwood.report.sampling import draw_rows
from splitwood.report.suppression import without_small_leaves
from splitwood.wording import printable

_CATEGORIES, _BINS = 8, 5
_FEWEST_ROWS, _USUAL_ROWS, _MOST_ROWS, _FEWEST_TREES = 100, 300, 1000, 5
# In rows x nodes, which takes about a second; and in rows x columns x classes, which bounds the memory.
_MOST_WORK, _MOST_VALUES = 60_000_000, 20_000_000
_LEAST_SHARE = 0.02  # of the rows, for a dot of their own
_CATEGORY, _MISSING = palette.CLASSES[2], palette.INK
_NUMBER_RANGES = "under {}", "{} or more", "{} to under {}"
_DATE_RANGES = "before {}", "from {}", "{} to {}"
_ROW_HEIGHT = 3 * LINE + 4


class _Group(NamedTuple):
    name: str
    rows: Mask
    colour: str


def shap_figures(
    model: Model, rows: Rows, truth: TrueLabels | None, privacy: Privacy, names: Mapping[int, str]
) -> Iterator[str]:
    """Yield the summary of the named features, if the model has SHAP values to give."""
    if why_not_additive(model) or privacy.cases is None:
        return
    small = _thinned(model, _MOST_WORK / _USUAL_ROWS / _work_per_row(model))
    width = len(model.classes_) if model.is_classifier else 1
    count = int(
        min(_MOST_WORK / _work_per_row(small), _MOST_VALUES / model.n_features_in_ / width, _MOST_ROWS)
    )
    if count < _FEWEST_ROWS / 4:  # even the fewest rows would take several seconds
        return
    drawn = draw_rows(model, rows, truth, max(count, _FEWEST_ROWS))
    small = without_small_leaves(small, privacy.min_rows)
    with progress.unreported():
        values = contributions(small, drawn.rows.narrowed(model.used_features, small.used_features))[0]
    cases = privacy.cases[drawn.indices]
    least, strips = max(privacy.min_rows, _LEAST_SHARE * cases.sum()), []
    for feature, name in names.items():
        cells = drawn.columns[model.used_features.index(feature)]
        if len(groups := _groups(cells, cases, model.schema.columns[feature], least)) < 2:
            continue
        means = np.array(
            [np.average(values[one.rows, feature], 0, drawn.weights[one.rows]) for one in groups]
        )
        output = model.decision.positive
        output = int(np.ptp(means, axis=0).argmax()) if output is None else output
        about = f", for {class_text(model, output)}" if _has_no_event(model) else ""
        strips.append((name + about, groups, means[:, output]))
    if strips:
        note = "A dot is the mean contribution to the predictions of the rows with such values."
        note += " Each column is shown for the class that it moves most." * _has_no_event(model)
        yield figure("SHAP summary", _draw(strips, _axis(model)), note)


def _has_no_event(model: Model) -> bool:
    return model.is_classifier and model.decision.positive is None


def _work_per_row(model: Model) -> float:
    # A leaf's classes are added in one pass, so each costs much less than the walk to it.
    return sum(tree.node_count * (1 + tree.value[0].size / 8) for tree in model.trees)


def _thinned(model: Model, share: float) -> Model:
    """Keep a share of any bagged trees. They are drawn alike, so a few give the same means as all."""
    structure = model.structure
    if isinstance(structure, Stack):
        members = tuple(_thinned(member, share) for member in structure.members)
        return replace(model, structure=replace(structure, members=members))
    if model.family != "bagged" or share >= 1 or not isinstance(structure, Ensemble):
        return model
    count = max(int(share * len(structure.trees)), _FEWEST_TREES)
    kept = replace(structure, trees=structure.trees[:count], weights=structure.weights[:count])
    return replace(model, structure=kept)


def _groups(cells: Array, cases: Floats, column: Column, least: float) -> list[_Group]:
    """Divide the rows by their values, and leave out any group that has too few."""
    is_missing = np.isnan(cells)
    if column.has_categories:
        groups = _by_category(cells, cases, column, least)
    else:
        groups = [] if is_missing.all() else _by_range(cells, cases, column, least)
    groups.append(_Group("missing", is_missing, _MISSING))
    return [group for group in groups if cases[group.rows].sum() >= least]


def _by_category(cells: Array, cases: Floats, column: Column, least: float) -> list[_Group]:
    is_known = (cells >= 0) & (cells != column.new_code)
    counts = np.bincount(cells[is_known].astype(np.intp), cases[is_known])
    codes = [
        code for code in np.argsort(-counts, kind="stable")[:_CATEGORIES].tolist() if counts[code] >= least
    ]
    others = _Group("other categories", ~np.isin(cells, codes) & ~np.isnan(cells), _CATEGORY)
    return [*(_Group(value_text(code, column), cells == code, _CATEGORY) for code in codes), others]


def _by_range(cells: Floats, cases: Floats, column: Column, least: float) -> list[_Group]:
    is_known = ~np.isnan(cells)
    edges = _round_edges(cells[np.isfinite(cells)].astype(float), column)
    bins = edges.searchsorted(cells[is_known], side="right")
    edges = edges[np.flatnonzero(np.diff(pool(np.bincount(bins, cases[is_known]), least)))]
    bins, groups = edges.searchsorted(cells, side="right"), []
    below, above, between = _DATE_RANGES if column.kind == "date" else _NUMBER_RANGES
    for place, (low, high) in enumerate(pairwise([None, *(_text(edge, column) for edge in edges), None])):
        own = cells[members := is_known & (bins == place)]
        if len(own) and own.min() == own.max():  # then they all share it, so it is no one row's
            name = _text(float(str(own[0])), column)  # a float32 has its own shortest spelling
        elif low is None:
            name = "any value" if high is None else below.format(high)
        else:
            name = above.format(low) if high is None else between.format(low, high)
        groups.append(_Group(name, members, palette.ramp(place / len(edges) if len(edges) else 0.5)))
    return groups


def _text(value: float, column: Column) -> str:
    if column.kind != "date":
        return plain([value])[0]
    return re.sub(r"(?<=:\d\d):00\b", "", value_text(float(value), column))


def _round_edges(values: Floats, column: Column) -> Floats:
    """Return where each bin but the first starts: just past the quintiles, at round numbers."""
    distinct = np.unique(values)
    if len(distinct) < 2:
        return np.empty(0)
    quantiles = np.quantile(values, np.arange(1, _BINS) / _BINS, method="lower")
    # If most rows share the highest value, it needs a bin of its own.
    quantiles = quantiles.clip(max=distinct[-2])
    spread = np.ptp(quantiles) / 4 or distinct[distinct.searchsorted(quantiles[0]) + 1] - quantiles[0]
    if column.kind == "date":
        step = float(next((unit for unit in (86_400, 3600, 60) if unit <= spread), 1))
    else:
        step = 10.0 ** math.floor(math.log10(spread))
        step *= next((factor for factor in (5, 2) if factor * step <= spread), 1)
        step = max(step, 1) if (distinct == distinct.round()).all() else step
    return np.unique([float(f"{(math.floor(one / step + 1e-9) + 1) * step:.15g}") for one in quantiles])


def _axis(model: Model) -> Axis:
    unit, target = units(model), printable(model.targets[0].name or "the prediction")
    if (event := model.decision.positive) is not None:
        unit += f" of {class_text(model, event)}"
    elif not model.is_classifier:
        unit = target if unit == "prediction" else f"the log of {target}"

    def signed(ticks: Floats) -> list[str]:
        texts = (percents if units(model) == "probability" else plain)(ticks)
        return ["+" * bool(tick > 0) + text for tick, text in zip(ticks, texts, strict=True)]

    return Axis(f"change in {unit}", signed)


def _draw(strips: list[tuple[str, list[_Group], Floats]], axis: Axis) -> str:
    """Draw each column's dots on a line, and under it name the groups at its two ends."""
    x_of = Scale.of(np.concatenate([[0], *(means for _, _, means in strips)]), 8, WIDTH - 8)
    parts, described = list[str](), []
    for place, (name, groups, means) in enumerate(strips):
        y, xs = place * _ROW_HEIGHT + LINE + 6, x_of(means)
        parts += label(name, 0, y - 10, ink=palette.INK), rule(x_of.start, y, x_of.end, y)
        parts += (
            rule(x_of(0), y - 6, x_of(0), y + 6, palette.MUTED),
            rule(xs.min(), y, xs.max(), y, palette.MUTED),
        )
        parts += [dot(x, y, group.colour, 4.5) for x, group in zip(xs, groups, strict=True)]
        lowest, highest = (groups[at].name for at in means.argsort(kind="stable")[[0, -1]])
        parts += _end_labels(lowest, highest, xs.min(), xs.max(), y + LINE + 1)
        described.append(f"{name}: lowest for {lowest}, highest for {highest}")
    bottom = len(strips) * _ROW_HEIGHT
    colours = {group.colour for _, groups, _ in strips for group in groups}
    keys = {
        "low values": palette.ramp(0),
        "high values": palette.ramp(1),
        "categories": _CATEGORY,
        "missing": _MISSING,
    }
    picture = drawing(bottom + 2.5 * LINE, [*parts, *bottom_axis(axis, x_of, bottom)], "; ".join(described))
    return picture + legend(key for key in keys.items() if key[1] in colours)


def _end_labels(lowest: str, highest: str, low: float, high: float, y: float) -> list[str]:
    """Put each label as near to its dot as the other label and the edges allow."""
    widest, gap = WIDTH / 2 - 8, 14
    left, right = (min(width_of(text, FONT), widest) for text in (lowest, highest))
    middle = float(np.clip((low + high) / 2, left + gap / 2, WIDTH - right - gap / 2))
    first = np.clip(low, left / 2, middle - (gap + left) / 2)
    second = np.clip(high, middle + (gap + right) / 2, WIDTH - right / 2)
    return [label(lowest, first, y, "middle", widest), label(highest, second, y, "middle", widest)]
