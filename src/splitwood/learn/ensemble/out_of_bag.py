"""Out-of-bag predictions, scores and permutation importances (Breiman, 2001)."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from splitwood.arrays import Floats, Integers, Mask
from splitwood.data.training_set import TrainingSet
from splitwood.learn.ensemble.bags import Bag
from splitwood.learn.ensemble.permutation import LossIncrease, clear_importances, loss_changes, residuals
from splitwood.learn.ensemble.sampling import Population
from splitwood.learn.growth.predictions import as_rows
from splitwood.model.decision import Decision
from splitwood.model.ensemble_predictor import EnsemblePredictor
from splitwood.model.fitted import Model
from splitwood.model.tree import Tree
from splitwood.model.tree_predictor import TreePredictor
from splitwood.threads import map_in_threads
from splitwood.wording import counted

# Each row has a prediction for each column and class, so those limit the rows.
_FEWEST_ROWS_PERMUTED = 1000
_MOST_ROWS_PERMUTED = 20_000
_MOST_VALUES = 1_500_000


def predict_out_of_bag(
    predictor: EnsemblePredictor, bags: Sequence[Bag], data: TrainingSet, population: Population
) -> Floats:
    """Predict each row with the trees that didn't see it, as (n_rows, n_outputs, n_classes).

    A row that every tree saw gets NaN.
    """
    packed = np.stack([np.packbits(bag.left_out(data, population)) for bag in bags])

    def out_of_bag_mask(rows: slice) -> Mask:
        bits = np.unpackbits(packed[:, rows.start // 8 : rows.stop // 8 + 1], axis=1)
        return bits[:, rows.start % 8 :][:, : rows.stop - rows.start].view(bool)

    return predictor.find_values_by(as_rows(data, predictor.features), out_of_bag_mask)


def score_out_of_bag(
    model: Model,
    values: Floats,
    data: TrainingSet,
    weights: Floats | None,
    scorer: Callable[..., float] | None,
) -> dict[str, Any]:
    """Return scikit-learn's out-of-bag score and predictions. `weights` are those that the user gave."""
    if weights is not None and data.origins is not None:
        weights = (weights / np.maximum(np.bincount(data.origins, minlength=len(weights)), 1))[data.origins]
    weights = np.ones(len(values)) if weights is None else weights
    is_scored = ~np.isnan(values[:, 0, 0])
    if unscored := int(np.count_nonzero(weights[~is_scored])):
        warnings.warn(
            f"The out-of-bag score leaves out {counted(unscored, 'row')} that every tree saw. "
            "More trees would help.",
            stacklevel=6,  # the caller of the estimator's `fit`
        )
    is_scored &= weights > 0
    score = np.nan
    if is_scored.sum() > 1:
        score = _score(model, data.targets[is_scored], values[is_scored], weights[is_scored], scorer)
    if data.origins is not None:  # average over each row's cases, which different trees left out
        sums = np.zeros((data.given_rows, *values.shape[1:]))
        np.add.at(sums, data.origins[is_scored], values[is_scored])
        counts = np.bincount(data.origins[is_scored], minlength=len(sums))
        values = sums / np.where(counts > 0, counts, np.nan)[:, None, None]
    if not model.is_classifier:
        return {"oob_score": score, "oob_prediction": model.decide(values)}
    shares = values[:, 0] if values.shape[1] == 1 else values.transpose(0, 2, 1)
    return {"oob_score": score, "oob_decision_function": shares}


def _score(
    model: Model, truth: Floats, values: Floats, weights: Floats, scorer: Callable[..., float] | None
) -> float:
    if scorer is not None:
        exact = truth[:, :, None] == np.arange(values.shape[2]) if model.is_classifier else truth[:, :, None]
        return float(scorer(replace(model, decision=Decision()).decide(exact), model.decide(values)))
    mean = partial(np.average, axis=0, weights=weights)
    if model.is_classifier:
        return float(mean((model.choose(values) == truth).all(axis=1)))
    return r_squared(mean((truth - values[:, :, 0]) ** 2), mean((truth - mean(truth)) ** 2))


def r_squared(errors: Floats, variances: Floats) -> float:
    """Return R² averaged over the targets, given each one's mean squared error and variance."""
    return float(
        np.where(variances > 0, 1 - errors / np.where(variances > 0, variances, 1), errors == 0).mean()
    )


def permutation_importances(
    trees: Sequence[Tree], bags: Sequence[Bag], data: TrainingSet, population: Population
) -> Floats | None:
    """Return how much shuffling each column raises the squared error of the out-of-bag predictions.

    The rise is divided by the error of always predicting the mean. For classes the error is the Brier score.
    It is that of the trees' mean, since one deep tree errs whenever any column moves a row to another leaf.
    """
    columns = len(data.columns)
    width = trees[0].value[0].size
    generator = bags[0].generator(3)
    count = np.clip(_MOST_VALUES // (columns * width), _FEWEST_ROWS_PERMUTED, _MOST_ROWS_PERMUTED)
    rows = np.sort(generator.permutation(data.rows)[:count])
    permuted = generator.permutation(data.rows)[:count]

    def walk(place: int) -> tuple[Integers, ...]:
        (own,) = np.nonzero(bags[place].left_out(data, population)[rows])
        predictor = TreePredictor(trees[place], data.schema)
        table = as_rows(data, predictor.features)._replace(threads=1)
        ends = predictor.find_leaves(table, rows[own])
        return own, ends, *predictor.find_permuted_leaves(table, rows[own], permuted[own])

    tree_counts = np.zeros(len(rows))
    sums = np.zeros((len(rows), width))
    moves = np.zeros((len(rows) * columns, width))
    for tree, walked in zip(trees, map_in_threads(walk, range(len(trees)), data.threads), strict=True):
        own, ends, places, features, leaves = walked
        values = tree.value.reshape(-1, width)
        tree_counts[own] += 1
        sums[own] += values[ends]
        cells = own[places] * columns + features
        moves[cells] = (
            moves.take(cells, axis=0) + values.take(leaves, axis=0) - values.take(ends[places], axis=0)
        )

    weights = (tree_counts > 0) * (1.0 if data.weights is None else data.weights[rows])
    baseline_error = data.root_impurity("gini" if data.classes else "squared_error") * data.targets.shape[1]
    if not weights.any() or not baseline_error:
        return np.zeros(len(data.schema.given))
    tree_counts = tree_counts.clip(1)[:, None]
    means = (sums / tree_counts).reshape(len(rows), *trees[0].value[0].shape)
    misses = residuals(means, data.targets[rows], bool(data.classes)).reshape(len(rows), 1, width)
    changes = loss_changes(misses, moves.reshape(len(rows), columns, width) / tree_counts[:, None])
    changes /= baseline_error
    changes = data.schema.credited(changes, axis=1)
    rises = np.average(changes, axis=0, weights=weights)
    cases = data.effective_rows * np.count_nonzero(weights) / len(data.rows)
    variances = np.average((changes - rises) ** 2, axis=0, weights=weights) / cases
    return clear_importances([LossIncrease(rises, variances, 1)])
