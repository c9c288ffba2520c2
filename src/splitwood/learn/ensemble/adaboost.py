"""AdaBoost: SAMME for classes (Zhu and others, 2009) and AdaBoost.R2 for numbers (Drucker, 1997)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from splitwood import progress
from splitwood.arrays import Array, Floats
from splitwood.data.dataset import Dataset
from splitwood.data.training_set import TrainingSet
from splitwood.learn.ensemble.base import MetaLearner
from splitwood.learn.ensemble.sampling import draw_by_weight
from splitwood.learn.growth.predictions import as_rows
from splitwood.learn.learner import Trained
from splitwood.learn.settings import choice, internal
from splitwood.learn.tree.base import TreeMaker
from splitwood.model.decision import first_best
from splitwood.model.ensemble import Ensemble
from splitwood.model.tree import Tree
from splitwood.model.tree_predictor import TreePredictor

# Weights are kept as logarithms, and no row falls further below the heaviest than this.
_LOWEST_LOG_WEIGHT = math.log(1e-60)
_ROUNDING = 1e-12


class RoundScore(NamedTuple):
    """How well one round's tree did."""

    error: float
    estimator_weight: float  # before the learning rate; infinite for a perfect tree, 0 for a useless one
    sample_loss: Floats  # (n_rows,), in [0, 1]; log_weight += estimator_weight * sample_loss


@dataclass(frozen=True, kw_only=True, eq=False)
class AdaBoost(MetaLearner):
    """AdaBoost: each tree concentrates on the rows that the earlier ones got wrong."""

    several_targets = ()
    takes_exposure = False  # it predicts a median, and most rows' rate is 0

    n_estimators: int = 50
    learning_rate: float = 1.0
    loss: str = choice(regression=("linear", "square", "exponential"))
    has_default_depth: bool = internal(
        False
    )  # whether `estimator` is the default tree with other settings changed

    def with_tree_settings(self, settings: Mapping[str, Any]) -> Self:
        is_default = self.estimator is None and not settings.keys() & {"max_depth", "max_leaf_nodes"}
        return replace(super().with_tree_settings(settings), has_default_depth=is_default)

    def fit_model(self, dataset: Dataset) -> Trained:
        data = self.prepare(self.with_derived_columns(dataset))
        # A stump can name only two classes, so more classes get a deeper tree.
        depth = max(1, 2 * (data.classes - 1).bit_length() - 1) if data.classes else 3
        tree = self.tree()
        if self.estimator is None or self.has_default_depth:
            tree = replace(tree, max_depth=depth)
        params = tree.tree_params(data).in_rows(data.row_count)
        with self.progress_bar():
            make_tree, seed = tree.tree_maker(params), self.draw_seed()
            ensemble, errors, seeds = _boost(
                data, make_tree, self.n_estimators, self.learning_rate, self.loss, seed
            )
        model = self.make_model(ensemble, tree.criterion_name(params), data, dataset.targets)
        details = {"estimator_weights": ensemble.weights.copy(), "estimator_errors": errors}
        return Trained(model, details, tree_learner=tree, tree_seeds=seeds)


def _boost(
    data: TrainingSet, make_tree: TreeMaker, rounds: int, learning_rate: float, loss: str, seed: int
) -> tuple[Ensemble, Floats, list[int]]:
    """Return the ensemble, and each of its trees' weighted error and seed."""
    rows, generator = data.rows, np.random.default_rng(seed)
    truth = data.targets[rows, 0]
    classes = len(np.unique(truth)) if data.classes else 0
    log_weights = np.zeros(len(rows)) if data.weights is None else np.log(data.weights[rows])
    trees, estimator_weights, errors = list[Tree](), list[float](), list[float]()
    seeds = list[int]()
    for number in range(rounds):
        log_weights = np.maximum(log_weights - log_weights.max(), _LOWEST_LOG_WEIGHT)
        weights = np.exp(log_weights)
        given = np.zeros(len(data.targets))
        # AdaBoost.R2 resamples its rows, as published. A weighted mean would chase the same few outliers
        # every round.
        given[rows] = (
            weights
            if classes
            else np.bincount(draw_by_weight(weights.cumsum(), len(rows), generator), minlength=len(rows))
        )
        given *= len(rows) / given.sum()
        tree_seed = int(generator.integers(2**31))
        with progress.unreported():
            tree = make_tree(data.reweighted(given), tree_seed)
        predicted, shares = _predict(tree, data)[rows], weights / weights.sum()
        score = (
            _score_classes(predicted != truth, shares, classes)
            if classes
            else _score_numbers(np.abs(predicted - truth), shares, loss)
        )
        if score.estimator_weight == 0 and trees:
            break
        trees.append(tree)
        seeds.append(tree_seed)
        errors.append(score.error)
        if score.estimator_weight == math.inf:
            # A perfect tree outvotes all others, by the log odds that this many rows can support.
            estimator_weights.append(sum(estimator_weights) + math.log(1 + len(rows) * max(classes - 1, 1)))
            break
        if score.estimator_weight == 0:  # the first tree stays, since a model needs one
            estimator_weights.append(_ROUNDING)
            break
        estimator_weights.append(learning_rate * score.estimator_weight)
        log_weights += estimator_weights[-1] * score.sample_loss
        progress.report((number + 1) / rounds)
    if classes:
        return Ensemble(tuple(trees), "vote", np.array(estimator_weights), "softmax"), np.array(errors), seeds
    return Ensemble(tuple(trees), "median", np.array(estimator_weights)), np.array(errors), seeds


def _predict(tree: Tree, data: TrainingSet) -> Array:
    predictor = TreePredictor(tree, data.schema)
    table = as_rows(data, predictor.features)
    if tree.shares_missing:
        return first_best(predictor.find_values(table)[:, 0])
    return (first_best(tree.value[:, 0]) if data.classes else tree.value[:, 0, 0])[
        predictor.find_leaves(table)
    ]


def _estimator_weight(error: float, chance_error: float) -> float:
    """Return the log odds of being right, less those of a random prediction."""
    if error == 0:
        return math.inf
    return (
        math.log((1 - error) / error * chance_error / (1 - chance_error))
        if error < chance_error - _ROUNDING
        else 0
    )


def _score_classes(is_wrong: np.ndarray, shares: Floats, classes: int) -> RoundScore:
    error = float((shares * is_wrong).sum())
    return RoundScore(error, _estimator_weight(error, 1 - 1 / classes), is_wrong)


def _score_numbers(distances: Floats, shares: Floats, loss: str) -> RoundScore:
    losses = distances / (distances.max() or 1)
    if loss != "linear":
        losses = losses**2 if loss == "square" else -np.expm1(-losses)
    error = float((shares * losses).sum())
    return RoundScore(error, _estimator_weight(error, 0.5), losses)
