"""How the error changes with a model's size, and its prediction with each column."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from splitwood.arrays import Floats, Integers
from splitwood.data.encoding import encode
from splitwood.data.schema import Column
from splitwood.data.source import open_source
from splitwood.evaluation.truth import TrueLabels
from splitwood.explain.conditions import value_text
from splitwood.explain.layout import number_texts, percent_text
from splitwood.learn.pruning.cost_complexity import alpha_for_leaves, prune_at
from splitwood.model.ensemble import Ensemble
from splitwood.model.fitted import Model
from splitwood.model.tree_predictor import Rows
from splitwood.report.charts import Axis, Series, bars, chart, figure, grid, percents
from splitwood.report.privacy import Privacy
from splitwood.report.suppression import node_rows, without_small_leaves
from splitwood.wording import printable

_SIZES, _ROWS_FOR_SIZES, _ROWS_FOR_DEPENDENCE = 24, 5000, 500
_COLUMNS, _GRID, _CATEGORIES, _CLASSES = 6, 24, 12, 6


def _sample(model: Model, X: Any, most: int) -> tuple[Rows, Integers]:
    """Return a sample of the rows as dense encoded columns, and its rows' indices."""
    rows = model.encode(X, None)
    chosen = np.sort(np.random.default_rng(0).permutation(rows.size)[:most])
    table = rows.columns
    columns = (
        [values[chosen] for values in table]
        if isinstance(table, list)
        else [*table[chosen].T[model.used_features]]
    )
    return Rows(columns, len(chosen), rows.threads), chosen


def _error(values: Floats, truth: TrueLabels, rows: Integers) -> float:
    actual, weights = truth.values[rows], None if truth.weights is None else truth.weights[rows] + 1e-300
    if not truth.labels:
        return float(np.average((values[:, 0, 0] - actual) ** 2, weights=weights)) ** 0.5
    misses = values[:, 0] - (actual[:, None] == np.arange(values.shape[2]))
    return float(np.average((misses**2).sum(axis=1), weights=weights)) / 2


def size_curve(model: Model, X: Any, truth: TrueLabels | None) -> Iterator[str]:
    """Yield charts of the error as a tree is pruned back, or as an ensemble grew."""
    error = Axis("Brier score" if model.is_classifier else "RMSE")
    if model.sizing_curve is not None and len(model.sizing_curve) > 1:
        sizes, shares = model.sizing_curve.T
        kept = Series(np.log([model.get_n_leaves()] * 2), [shares.min(), shares.max()], "this tree", "guide")
        yield chart(
            "Pruning curve, in cross-validation",
            _leaves_axis(sizes.max()),
            Axis("error, relative to the baseline", percents),
            [kept, Series(np.log(sizes), shares, style="dots")],
            "The tree is the smallest whose error on held-out rows was within noise of the least.",
        )
    if not model.is_ensemble and model.get_n_leaves() > 1:
        limits = np.unique(np.geomspace(1, model.get_n_leaves(), _SIZES).round())
        trees = {
            (tree := prune_at(model.tree_, alpha_for_leaves(model.tree_, most))).n_leaves: tree
            for most in limits
        }
        errors = [tree.losses()[tree.is_leaf].sum() for tree in trees.values()]
        if truth is None:
            error = Axis("impurity in training")
        else:
            rows, chosen = _sample(model, X, _ROWS_FOR_SIZES * 10)
            predictors = (replace(model, structure=tree).predictor for tree in trees.values())
            errors = [
                _error(one.find_values(rows.narrowed(model.used_features, one.features)), truth, chosen)
                for one in predictors
            ]
        leaves = _leaves_axis(model.get_n_leaves())
        yield chart("Pruning curve", leaves, error, [Series(np.log(list(trees)), errors, style="dots")])
    elif isinstance(ensemble := model.structure, Ensemble) and truth is not None:
        rows, chosen = _sample(model, X, _ROWS_FOR_SIZES // (10 if ensemble.combine == "median" else 1))
        errors = [_error(values, truth, chosen) for _, values in model.predictor.find_stages(rows)]
        rounds = np.unique(np.linspace(0, len(errors) - 1, 150).astype(int))
        across = Axis("rounds" if model.family == "boosted" else "trees")
        yield chart("Learning curve", across, error, [Series(rounds + 1, np.take(errors, rounds))])


def _leaves_axis(most: float) -> Axis:
    ticks = np.log(np.unique(np.geomspace(1, most, 5).round().clip(1, np.floor(most)))).tolist()
    return Axis("leaves", lambda logs: [f"{size:,.0f}" for size in np.exp(logs)], ticks)


def dependence_figures(model: Model, X: Any, importances: Floats, privacy: Privacy) -> Iterator[str]:
    """Yield the partial dependence of the most important columns, over a sample of the rows."""
    rows, _ = _sample(model, X, _ROWS_FOR_DEPENDENCE)
    if not rows.size or privacy.cases is None:
        return
    # On a narrow table, a point of the curve would otherwise be one leaf's value.
    model, source = without_small_leaves(model, privacy.min_rows), open_source(X)
    outputs, names = _outputs(model, rows)
    leading = [one for one in np.argsort(-importances, kind="stable").tolist() if one in model.used_features]
    leading = [one for one in leading if one not in privacy.id_features]
    curves = []
    for feature in leading[:_COLUMNS]:
        column, place = model.schema.columns[feature], model.used_features.index(feature)
        cells: Any = encode(model.schema, source, [feature])[0]
        cuts = _cuts(model, feature, privacy.min_rows)
        points = _points(cells, privacy.cases, column, cuts, privacy.min_rows)
        points = np.r_[points, [np.nan] * bool(privacy.cases[np.isnan(cells)].sum() >= privacy.min_rows)]
        if len(points) < 2:
            continue
        table = [np.tile(values, len(points)) for values in rows.columns]
        table[place] = np.repeat(points, rows.size)
        found = model.predictor.find_values(Rows(table, len(points) * rows.size, rows.threads))
        means = found[:, 0, outputs].reshape(len(points), rows.size, -1).mean(axis=1)
        curves.append((column, points, means))
    # On one scale, or a slight effect would look as large as the greatest.
    scale = [extreme(means) for _, _, means in curves for extreme in (np.min, np.max)]
    for curve in curves:
        yield _dependence_figure(*curve, names, model.is_classifier, scale)


def _outputs(model: Model, rows: Rows) -> tuple[list[int], list[str]]:
    if not model.is_classifier:
        return [0], [printable(model.targets[0].name or "prediction")]
    places = [model.decision.positive] if model.decision.positive is not None else None
    places = places or np.argsort(-model.predictor.find_values(rows)[:, 0].mean(axis=0))[:_CLASSES].tolist()
    return places, [printable(str(model.classes_[place])) for place in places]


def _cuts(model: Model, feature: int, min_rows: int) -> Floats:
    """Return a single tree's thresholds on the column, except those that set a few rows apart."""
    if model.is_ensemble:
        return np.empty(0)
    tree = model.tree_
    is_sound = (tree.feature == feature) & np.isfinite(tree.threshold)
    is_sound[tree.parent[node_rows(tree) < min_rows]] = False
    return tree.threshold[is_sound]


def _points(values: Floats, cases: Floats, column: Column, cuts: Floats, min_rows: int) -> Floats:
    """Return the commonest categories, or an even grid that omits extremes unless they are among `cuts`."""
    is_known = (values >= 0) & (values != column.new_code) if column.has_categories else np.isfinite(values)
    distinct, places = np.unique(values[is_known].astype(float), return_inverse=True)
    counts = np.bincount(places, cases[is_known])
    if column.has_categories or (len(distinct) <= _CATEGORIES and (counts >= min_rows).sum() > 1):
        commonest = np.argsort(-counts, kind="stable")[:_CATEGORIES]
        return np.sort(distinct[commonest[counts[commonest] >= min_rows]])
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
    return np.linspace(low, high, _GRID) if low < high else np.empty(0)


def _dependence_figure(
    column: Column, points: Floats, means: Floats, names: list[str], is_share: bool, scale: list[float]
) -> str:
    title, up = printable(column.name), Axis(f"probability of {names[0]}" if is_share else names[0])

    def spell(values: Floats) -> list[str]:
        return [*map(percent_text, values)] if is_share else number_texts(values)

    if column.has_categories or np.isfinite(points).sum() < 2:
        categories = [value_text(point, column) for point in points.tolist()]
        if len(names) == 1:
            return figure(title, bars(categories, means[:, 0], spell, scale), up.title)
        rows = [[category, *spell(row)] for category, row in zip(categories, means, strict=True)]
        return figure(title, grid(["", *names], rows, means), "probability")
    note = ""
    if np.isnan(points[-1]):
        note = "If it is missing: " + ", ".join(
            f"{name} {text}" for name, text in zip(names, spell(means[-1]), strict=True)
        )
        points, means = points[:-1], means[:-1]
    across = Axis(title)
    if column.kind == "date":
        unit = "D" if np.ptp(points) > 3 * 86_400 else "m"
        ticks = np.quantile(points, [0.1, 0.5, 0.9] if unit == "D" else [0.15, 0.85]).tolist()
        across = Axis(
            title,
            lambda seconds: [str(np.datetime64(int(one), "s").astype(f"M8[{unit}]")) for one in seconds],
            ticks,
        )
    series = [
        Series(points, line, name * (len(names) > 1)) for line, name in zip(means.T, names, strict=True)
    ]
    return chart(
        title,
        across,
        Axis("probability" if len(names) > 1 else up.title, percents if is_share else None, spans=scale),
        series,
        note,
    )
