"""Partial dependence: the mean prediction if every row had a given value in one column."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from splitwood.arrays import Array, Floats
from splitwood.data.schema import Column
from splitwood.evaluation.truth import TrueLabels
from splitwood.explain.conditions import value_text
from splitwood.explain.layout import number_texts
from splitwood.model.fitted import Model
from splitwood.model.tree_predictor import Rows
from splitwood.report.charts import Axis, Series, bars_from, chart, dot_plot, figure, percents
from splitwood.report.labels import class_text, date_ticks, share_texts
from splitwood.report.privacy import Privacy
from splitwood.report.sampling import Drawn, draw_rows
from splitwood.report.suppression import node_rows, without_small_leaves
from splitwood.wording import counted, printable

_ROWS, _ROWS_FOR_ENSEMBLES = 5000, 500
_FLAT = 0.02  # of the greatest effect; a chart that varies less would show nothing
_GRID, _CATEGORIES, _CLASSES = 24, 12, 4
_MOST_VALUES_AS_BARS = 3
# Every category is tried on a few rows, to find those that matter. The work is in rows x trees.
_SCREENING_WORK, _FEWEST_ROWS_TO_SCREEN, _MOST_CATEGORIES_SCREENED = 5_000_000, 10, 5000
_CELLS_PER_BATCH = 4_000_000


class _Curve(NamedTuple):
    name: str
    column: Column
    points: Floats  # encoded values; the last is NaN if enough are missing
    means: Floats  # (n_points, n_lines)
    lines: list[str]  # the classes, or the target
    others: int  # how many of its categories aren't among the points


def dependence_figures(
    model: Model, rows: Rows, truth: TrueLabels | None, privacy: Privacy, names: Mapping[int, str]
) -> Iterator[str]:
    """Yield the partial dependence of the named features, over a sample of the rows."""
    many = draw_rows(model, rows, truth, _ROWS)
    if not len(many.indices) or (cases := privacy.cases) is None:
        return
    # On a narrow table, a point would otherwise be one leaf's value.
    whole, model = model, without_small_leaves(model, privacy.min_rows)
    drawn = many.first(_ROWS_FOR_ENSEMBLES) if model.is_ensemble else many
    overall, factors = _overall(model, drawn), None
    if model.is_classifier and model.is_ensemble:
        # A rare class's probability is off in a small sample, and lowered by pooling a forest's small leaves.
        pooled, overall = overall, _overall(whole, many)
        factors = overall / np.where(pooled > 0, pooled, 1)
    curves = []
    for feature, name in names.items():
        column, place, others = model.schema.columns[feature], model.used_features.index(feature), 0
        table = rows.columns
        cells = table[place][np.arange(rows.size)] if isinstance(table, list) else table[:, feature]
        if column.has_categories:
            points, others = _categories(model, drawn, feature, privacy)
        else:
            points = _numbers(cells, cases, _cuts(model, feature, privacy.min_rows), privacy.min_rows)
        points = np.r_[points, [np.nan] * bool(cases[np.isnan(cells)].sum() >= privacy.min_rows)]
        if len(points) > 1:
            means = _means(model, drawn, place, points)
            if factors is not None:
                means = means * factors / (means * factors).sum(axis=1, keepdims=True).clip(1e-300)
            outputs, lines = _outputs(model, means)
            curves.append(_Curve(name, column, points, means[:, outputs], lines, others))
    # On one scale, or a slight effect would look as large as the greatest.
    scale = [float(extreme(curve.means)) for curve in curves for extreme in (np.min, np.max)]
    for curve in curves:
        if np.ptp(curve.means, axis=0).max() < _FLAT * max(np.ptp(one.means, axis=0).max() for one in curves):
            continue
        if curve.column.has_categories or np.isfinite(curve.points).sum() <= _MOST_VALUES_AS_BARS:
            yield _bar_figure(curve, model.is_classifier, scale, overall[model.decision.positive or 0])
        else:
            yield _line_figure(curve, model.is_classifier, scale)


def _overall(model: Model, drawn: Drawn) -> Floats:
    return np.average(model.predictor.find_values(drawn.rows)[:, 0], 0, drawn.weights)


def _means(model: Model, drawn: Drawn, place: int, points: Array) -> Floats:
    """Return the mean prediction with each of the points in one column: (n_points, n_classes)."""
    size, means = len(drawn.indices), []
    step = max(_CELLS_PER_BATCH // (size * (len(drawn.columns) + model.trees[0].value[0].size)), 1)
    for batch in np.split(points, range(step, len(points), step)):
        table = [np.tile(values, len(batch)) for values in drawn.columns]
        table[place] = np.repeat(batch.astype(float), size)
        found = model.predictor.find_values(Rows([*table], len(batch) * size, drawn.threads))
        means.append(np.average(found[:, 0].reshape(len(batch), size, -1), 1, drawn.weights))
    return np.concatenate(means)


def _outputs(model: Model, means: Floats) -> tuple[list[int], list[str]]:
    """Return the places and names of the target, the event, or the classes that the column moves most."""
    if not model.is_classifier:
        return [0], [f"predicted {printable(model.targets[0].name or 'value')}"]
    moved = sorted(np.argsort(-np.ptp(means, axis=0), kind="stable")[:_CLASSES].tolist())
    places = moved if model.decision.positive is None else [model.decision.positive]
    return places, [class_text(model, place) for place in places]


def _categories(model: Model, drawn: Drawn, feature: int, privacy: Privacy) -> tuple[Floats, int]:
    """Return the codes of the categories to show, and the number of others."""
    column, counts = model.schema.columns[feature], privacy.counts[feature]
    codes = np.argsort(-counts, kind="stable")
    every = codes[codes != column.new_code]
    codes = every[counts[every] >= privacy.min_rows][:_MOST_CATEGORIES_SCREENED]
    if len(codes) > _CATEGORIES:
        few = drawn.first(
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
    tree = model.tree_
    is_sound = (tree.feature == feature) & np.isfinite(tree.threshold)
    is_sound[tree.parent[node_rows(tree) < min_rows]] = False
    return tree.threshold[is_sound]


def _numbers(values: Array, cases: Floats, cuts: Floats, min_rows: int) -> Floats:
    """Return the column's few values, or a grid that omits extremes unless they are among `cuts`."""
    is_known = np.isfinite(values)
    distinct, places = np.unique(values[is_known].astype(float), return_inverse=True)
    counts = np.bincount(places, cases[is_known])
    is_common = counts >= min_rows
    are_few = is_common.sum() <= _GRID and counts[is_common].sum() >= 0.98 * counts.sum() and not len(cuts)
    if is_common.sum() > 1 and (are_few or len(distinct) <= _CATEGORIES):
        return distinct[is_common]
    if counts.sum() < 2 * min_rows:
        return np.empty(0)
    # Each end is the mean of a few rows, past the outermost, so that it is no row's own value.
    reached = counts.cumsum()
    for skipped in max(0.02 * reached[-1], min_rows - 1), min_rows - 1:
        ranks = skipped + 0.5 + np.arange(min_rows)
        low, high = (distinct[reached.searchsorted(at)].mean() for at in (ranks, reached[-1] - ranks))
        if low < high:
            break
    if len(cuts):
        margin = (max(high, cuts.max()) - min(low, cuts.min())) / _GRID
        low, high = min(low, cuts.min() - margin), max(high, cuts.max() + margin)
    if not low < high:
        return np.empty(0)
    grid = np.linspace(low, high, _GRID)
    if 0 < len(cuts) <= _GRID:  # a small tree's steps are drawn where they are
        return np.unique(np.r_[grid, cuts, np.nextafter(cuts, np.inf)])
    return grid


def _spell(values: Floats, is_share: bool) -> list[str]:
    return share_texts(values) if is_share else number_texts(values)


def _axis(curve: _Curve, is_share: bool, scale: list[float]) -> Axis:
    if not is_share:
        return Axis(f"mean {curve.lines[0]}", spans=scale)
    return Axis("mean probability" + f" of {curve.lines[0]}" * (len(curve.lines) == 1), percents, spans=scale)


def _bar_figure(curve: _Curve, is_share: bool, scale: list[float], overall: float) -> str:
    column, axis = curve.column, _axis(curve, is_share, scale)
    # A ranked column's order is the model's own, and means nothing to a reader.
    has_order = column.kind != "category" and column.unseen_category is None
    order = np.arange(len(curve.points)) if has_order else np.argsort(-curve.means[:, 0], kind="stable")
    names, means = [value_text(point, column) for point in curve.points[order].tolist()], curve.means[order]
    others = f" Not shown: {counted(curve.others, 'category')}, rarer or with less effect."
    others *= curve.others > 0
    if len(curve.lines) > 1:
        return figure(curve.name, dot_plot(names, means, curve.lines, axis), others.strip())
    *texts, usual = _spell(np.r_[means[:, 0], overall], is_share)
    picture = bars_from(overall, names, means[:, 0], lambda _: texts, scale)
    return figure(curve.name, picture, f"The {axis.title}. Bars start at the overall {usual}.{others}")


def _line_figure(curve: _Curve, is_share: bool, scale: list[float]) -> str:
    points, means, note, across = curve.points, curve.means, "", Axis(curve.name)
    if np.isnan(points[-1]):
        pairs = zip(curve.lines, _spell(means[-1], is_share), strict=True)
        texts = (f"{name} {text}" if len(curve.lines) > 1 else text for name, text in pairs)
        points, means, note = points[:-1], means[:-1], f"If it is missing: {', '.join(texts)}."
    if curve.column.kind == "date":
        dates = date_ticks(points[0], points[-1])
        across = Axis(curve.name, lambda ticks: [dates[tick] for tick in ticks], list(dates))
    style = "dots" if len(points) <= _CATEGORIES else "line"
    series = [
        Series(points, line, name * (len(curve.lines) > 1), style)
        for line, name in zip(means.T, curve.lines, strict=True)
    ]
    return chart(curve.name, across, _axis(curve, is_share, scale), series, note)
