"""How the error changes with a model's size."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from splitwood.arrays import Floats
from splitwood.draw.ticks import percents
from splitwood.evaluation.deviance import deviance_name
from splitwood.evaluation.row_losses import has_squared_loss, mean_loss
from splitwood.evaluation.row_sample import sample_rows
from splitwood.evaluation.truth import TrueLabels
from splitwood.learn.pruning.cost_complexity import alpha_for_leaves, prune_at
from splitwood.model.ensemble import Ensemble
from splitwood.model.fitted import Model
from splitwood.model.tree_predictor import Rows
from splitwood.report.charts import Axis, Series, chart

_SIZES = 24
_ROWS_FOR_SIZES = 5000


def _error(values: Floats, truth: TrueLabels) -> float:
    loss = mean_loss(values[:, 0], truth)
    return loss / 2 if truth.labels else loss**0.5 if has_squared_loss(truth) else loss


def _error_axis(truth: TrueLabels) -> Axis:
    if (power := truth.deviance_power) is not None:
        return Axis(deviance_name(power))
    return Axis("Brier score" if truth.labels else "pinball loss" if truth.measure.quantiles else "RMSE")


def size_curve(model: Model, rows: Rows | None, truth: TrueLabels | None) -> Iterator[str]:
    """Yield charts of the error as a tree is pruned back, or as an ensemble grew."""
    if model.sizing_curve is not None and len(model.sizing_curve) > 1:
        sizes, shares = model.sizing_curve.T
        kept = Series(np.log([model.get_n_leaves()] * 2), [shares.min(), shares.max()], "this tree", "guide")
        yield chart(
            "Pruning curve, in cross-validation",
            _leaves_axis(sizes.max()),
            Axis("error, relative to the baseline", percents),
            [kept, Series(np.log(sizes), shares, style="dots")],
            "Each size's error on held-out rows, for trees that are grown within the same limits.",
        )
    if not model.is_ensemble and model.get_n_leaves() > 1:
        limits = np.unique(np.geomspace(1, model.get_n_leaves(), _SIZES).round())
        trees = {
            (tree := prune_at(model.tree, alpha_for_leaves(model.tree, most))).n_leaves: tree
            for most in limits
        }
        errors = [tree.total_loss() for tree in trees.values()]
        if rows is None or truth is None:
            error = Axis("impurity in training")
        else:
            sample = sample_rows(model, rows, truth, _ROWS_FOR_SIZES * 10)
            error, sampled = _error_axis(truth), truth.take(sample.indices)
            predictors = (replace(model, structure=tree).predictor for tree in trees.values())
            errors = [
                _error(one.find_values(sample.rows.narrowed(model.used_features, one.features)), sampled)
                for one in predictors
            ]
        leaves = _leaves_axis(model.get_n_leaves())
        yield chart("Pruning curve", leaves, error, [Series(np.log(list(trees)), errors, style="dots")])
    elif (
        isinstance(ensemble := model.structure, Ensemble)
        and not model.term_details
        and rows is not None
        and truth is not None
    ):
        most = _ROWS_FOR_SIZES // (10 if ensemble.combine == "median" else 1)
        most *= 1 if truth.deviance_power is None else 4  # few rows have a claim
        sample = sample_rows(model, rows, truth, most)
        error, sampled = _error_axis(truth), truth.take(sample.indices)
        stages = model.predictor.find_stages(sample.rows, model.as_scores(sample.offset))
        errors = [_error(values, sampled) for _, values in stages]
        rounds = np.unique(np.linspace(0, len(errors) - 1, 150).astype(int))
        across = Axis("rounds" if model.family == "boosted" else "trees")
        yield chart("Learning curve", across, error, [Series(rounds + 1, np.take(errors, rounds))])


def _leaves_axis(most: float) -> Axis:
    ticks = np.log(np.unique(np.geomspace(1, most, 5).round().clip(1, np.floor(most)))).tolist()
    return Axis("leaves", lambda logs: [f"{size:,.0f}" for size in np.exp(logs)], ticks)
