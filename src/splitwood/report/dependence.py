"""Partial dependence: the mean prediction if every row had a given value in one column."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from splitwood.arrays import Array, Floats
from splitwood.data.schema import Column
from splitwood.draw.palette import class_colour
from splitwood.draw.ticks import date_ticks, percents
from splitwood.evaluation.row_sample import RowSample
from splitwood.explain.conditions import value_text
from splitwood.explain.layout import number_texts, rate_texts
from splitwood.explain.outputs import output_names, quantity_text
from splitwood.explain.rates import class_text
from splitwood.model.fitted import Model
from splitwood.model.tree_predictor import Rows
from splitwood.report.charts import Axis, Series, bars_from, chart, dot_plot, figure
from splitwood.report.dependence_grid import number_grid, without_flat_tails
from splitwood.report.privacy import Privacy
from splitwood.report.quantile_quality import drawn_quantiles
from splitwood.report.suppression import node_rows, without_small_leaves
from splitwood.wording import counted

_ROWS_FOR_ENSEMBLES = 500
_FLAT = 0.02  # of the greatest effect; a chart that varies less would show nothing
_CATEGORIES = 12
_CLASSES = 4
_MOST_VALUES_AS_BARS = 3
# Every category is tried on a few rows, to find those that matter. The work is in rows x trees.
_SCREENING_WORK = 5_000_000
_FEWEST_ROWS_TO_SCREEN = 10
_MOST_CATEGORIES_SCREENED = 5000
_CELLS_PER_BATCH = 4_000_000


class _Curve(NamedTuple):
    name: str
    column: Column
    points: Floats  # encoded values; the last is NaN if enough are missing
    means: Floats  # (n_points, n_lines)
    lines: list[str]  # the classes, the quantiles or the target
    quantity: str  # what is predicted, if it is a number
    colours: list[str]
    others: int  # how many of its categories aren't among the points


def dependence_figures(
    model: Model, rows: Rows, many: RowSample, privacy: Privacy, names: Mapping[int, str]
) -> Iterator[str]:
    """Yield the partial dependence of the named features, over a sample of the rows."""
    if not len(many.indices) or (cases := privacy.cases) is None:
        return
    # On a narrow table, a point would otherwise be one leaf's value.
    model = without_small_leaves(model, privacy.min_rows)
    sample = many.first(_ROWS_FOR_ENSEMBLES) if model.is_ensemble else many
    overall = np.average(model.values_for(sample.rows, sample.offset)[:, 0], 0, sample.weights)
    curves = []
    for feature, name in names.items():
        column = model.schema.columns[feature]
        place = model.used_features.index(feature)
        others = 0
        table = rows.columns
        cells = table[place][np.arange(rows.size)] if isinstance(table, list) else table[:, feature]
        usual = -np.inf, np.inf
        if column.has_categories:
            points, others = _categories(model, sample, feature, privacy)
        else:
            points, usual = number_grid(
                cells, cases, _cuts(model, feature, privacy.min_rows), privacy.min_rows
            )
        points = np.r_[points, [np.nan] * bool(cases[np.isnan(cells)].sum() >= privacy.min_rows)]
        if len(points) > 1:
            points, means = without_flat_tails(points, _means(model, sample, place, points), *usual)
            outputs, lines = _outputs(model, means)
            colours = [*map(class_colour, outputs if len(outputs) > 1 else [0])]
            curves.append(
                _Curve(name, column, points, means[:, outputs], lines, quantity_text(model), colours, others)
            )
    # On one scale, or a slight effect would look as large as the greatest.
    scale = [float(extreme(curve.means)) for curve in curves for extreme in (np.min, np.max)]
    for curve in curves:
        if np.ptp(curve.means, axis=0).max() < _FLAT * max(np.ptp(one.means, axis=0).max() for one in curves):
            continue
        if curve.column.has_categories or np.isfinite(curve.points).sum() <= _MOST_VALUES_AS_BARS:
            yield _bar_figure(curve, model.is_classifier, scale, overall[model.decision.positive or 0])
        else:
            yield _line_figure(curve, model.is_classifier, scale)


def _means(model: Model, sample: RowSample, place: int, points: Array) -> Floats:
    """Return the mean prediction with each of the points in one column: (n_points, n_classes)."""
    size = len(sample.indices)
    means = []
    step = max(_CELLS_PER_BATCH // (size * (len(sample.columns) + model.trees[0].value[0].size)), 1)
    for batch in np.split(points, range(step, len(points), step)):
        table = [np.tile(values, len(batch)) for values in sample.columns]
        table[place] = np.repeat(batch.astype(float), size)
        offset = None if sample.offset is None else np.tile(sample.offset, (len(batch), 1))
        found = model.values_for(Rows([*table], len(batch) * size, sample.threads), offset)
        means.append(np.average(found[:, 0].reshape(len(batch), size, -1), 1, sample.weights))
    return np.concatenate(means)


def _outputs(model: Model, means: Floats) -> tuple[list[int], list[str]]:
    """Return the places and names of the target, some quantiles, the event, or the classes that move most."""
    if not model.is_classifier:
        names = output_names(model)
        places = drawn_quantiles(len(names))
        return places, [names[place] for place in places]
    moved = sorted(np.argsort(-np.ptp(means, axis=0), kind="stable")[:_CLASSES].tolist())
    places = moved if model.decision.positive is None else [model.decision.positive]
    return places, [class_text(model, place) for place in places]


def _categories(model: Model, sample: RowSample, feature: int, privacy: Privacy) -> tuple[Floats, int]:
    """Return the codes of the categories to show, and the number of others."""
    column = model.schema.columns[feature]
    counts = privacy.counts[feature]
    codes = np.argsort(-counts, kind="stable")
    every = codes[codes != column.new_code]
    codes = every[counts[every] >= privacy.min_rows][:_MOST_CATEGORIES_SCREENED]
    if len(codes) > _CATEGORIES:
        few = sample.first(
            max(_SCREENING_WORK // (len(model.trees) + 10) // len(codes), _FEWEST_ROWS_TO_SCREEN)
        )
        means = _means(model, few, model.used_features.index(feature), codes)
        effects = ((means - np.average(means, 0, counts[codes])) ** 2).sum(axis=1)
        # In turn: what explains most of the column's variance, what has most effect, and what is commonest.
        orders = [
            np.argsort(-merit, kind="stable") for merit in (effects * counts[codes], effects, counts[codes])
        ]
        codes = codes[[*dict.fromkeys(np.column_stack(orders).ravel().tolist())][:_CATEGORIES]]
    return np.sort(codes).astype(float), len(every) - len(codes)


def _cuts(model: Model, feature: int, min_rows: int) -> Floats:
    """Return a single tree's thresholds on the column, except those that set a few rows apart."""
    if model.is_ensemble:
        return np.empty(0)
    tree = model.tree
    is_sound = (tree.feature == feature) & np.isfinite(tree.threshold)
    is_sound[tree.parent[node_rows(tree) < min_rows]] = False
    return tree.threshold[is_sound]


def _spell(values: Floats, is_share: bool) -> list[str]:
    return rate_texts(values) if is_share else number_texts(values)


def _axis(curve: _Curve, is_share: bool, scale: list[float]) -> Axis:
    if not is_share:
        return Axis(f"mean predicted {curve.quantity}", spans=scale)
    return Axis("mean probability" + f" of {curve.lines[0]}" * (len(curve.lines) == 1), percents, spans=scale)


def _bar_figure(curve: _Curve, is_share: bool, scale: list[float], overall: float) -> str:
    column = curve.column
    axis = _axis(curve, is_share, scale)
    # A ranked column's order is the model's own, and means nothing to a reader.
    has_order = column.kind != "category" and column.unseen_category is None
    order = np.arange(len(curve.points)) if has_order else np.argsort(-curve.means[:, 0], kind="stable")
    names = [value_text(point, column) for point in curve.points[order].tolist()]
    means = curve.means[order]
    others = f" Not shown: {counted(curve.others, 'category')}, rarer or with less effect."
    others *= curve.others > 0
    if len(curve.lines) > 1:
        return figure(curve.name, dot_plot(names, means, curve.lines, curve.colours, axis), others.strip())
    *texts, usual = _spell(np.r_[means[:, 0], overall], is_share)
    picture = bars_from(overall, names, means[:, 0], lambda _: texts, scale)
    return figure(curve.name, picture, f"The {axis.title}. Bars start at the overall {usual}.{others}")


def _line_figure(curve: _Curve, is_share: bool, scale: list[float]) -> str:
    points = curve.points
    means = curve.means
    note = ""
    across = Axis(curve.name)
    if np.isnan(points[-1]):
        pairs = zip(curve.lines, _spell(means[-1], is_share), strict=True)
        texts = (f"{name} {text}" if len(curve.lines) > 1 else text for name, text in pairs)
        points = points[:-1]
        means = means[:-1]
        note = f"If it is missing: {', '.join(texts)}."
    if curve.column.kind == "date":
        dates = date_ticks(points[0], points[-1])
        across = Axis(curve.name, lambda ticks: [dates[tick] for tick in ticks], list(dates))
    style = "dots" if len(points) <= _CATEGORIES else "line"
    series = [
        Series(points, line, name * (len(curve.lines) > 1), style, colour)
        for line, name, colour in zip(means.T, curve.lines, curve.colours, strict=True)
    ]
    return chart(curve.name, across, _axis(curve, is_share, scale), series, note)
