"""AdaBoost: SAMME for classes (Zhu and others, 2009) and AdaBoost.R2 for numbers (Drucker, 1997)."""

import math
from typing import NamedTuple

import numpy as np

from splitwood import progress
from splitwood.arrays import Array, Floats
from splitwood.ensemble.bagging import TreeMaker
from splitwood.ensemble.sampling import draw_by_weight
from splitwood.growth.training import TrainingSet
from splitwood.model.decision import first_best
from splitwood.model.ensemble import Ensemble
from splitwood.model.tree import Tree
from splitwood.model.walking import Walker

# Weights are kept as logarithms, and no row falls further below the heaviest than this.
_LIGHTEST = math.log(1e-60)
_ROUNDING = 1e-12


class Verdict(NamedTuple):
    """On one round's tree."""

    error: float
    say: float  # its weight before the learning rate: infinite if it is perfect, 0 if it is useless
    blame: Floats  # by row, from 0 to 1: how much of the tree's weight goes to the log of the row's


def boost(
    data: TrainingSet, make_tree: TreeMaker, rounds: int, learning_rate: float, loss: str, seed: int
) -> tuple[Ensemble, Floats]:
    """The ensemble, and each of its trees' weighted errors."""
    rows, generator = data.rows, np.random.default_rng(seed)
    truth = data.targets[rows, 0]
    classes = len(np.unique(truth)) if data.classes else 0
    logs = np.zeros(len(rows)) if data.weights is None else np.log(data.weights[rows])
    trees, says, errors = list[Tree](), list[float](), list[float]()
    for number in range(rounds):
        logs = np.maximum(logs - logs.max(), _LIGHTEST)
        weights = np.exp(logs)
        given = np.zeros(len(data.targets))
        # R2 draws its rows, as published: a weighted mean would chase the same few outliers every round.
        given[rows] = (
            weights
            if classes
            else np.bincount(draw_by_weight(weights.cumsum(), len(rows), generator), minlength=len(rows))
        )
        given *= len(rows) / given.sum()
        with progress.unreported():
            tree = make_tree(data.reweighted(given), int(generator.integers(2**31)))
        guess, shares = _predict(tree, data)[rows], weights / weights.sum()
        verdict = (
            _judge_classes(guess != truth, shares, classes)
            if classes
            else _judge_numbers(np.abs(guess - truth), shares, loss)
        )
        if verdict.say == 0 and trees:
            break
        trees.append(tree)
        errors.append(verdict.error)
        if verdict.say == math.inf:  # it outvotes the others, by the odds that so many rows bear out
            says.append(sum(says) + math.log(1 + len(rows) * max(classes - 1, 1)))
            break
        if verdict.say == 0:  # the first tree stays, since a model needs one
            says.append(_ROUNDING)
            break
        says.append(learning_rate * verdict.say)
        logs += says[-1] * verdict.blame
        progress.report((number + 1) / rounds)
    if classes:
        return Ensemble(tuple(trees), "vote", np.array(says), "softmax"), np.array(errors)
    return Ensemble(tuple(trees), "median", np.array(says)), np.array(errors)


def _predict(tree: Tree, data: TrainingSet) -> Array:
    walker = Walker(tree, data.schema)
    table = data.encoded(walker.features)
    if tree.shares_gaps:
        return first_best(walker.find_values(table)[:, 0])
    return (first_best(tree.value[:, 0]) if data.classes else tree.value[:, 0, 0])[walker.find_leaves(table)]


def _say(error: float, guessing: float) -> float:
    """The log odds of being right, over those of guessing."""
    if error == 0:
        return math.inf
    return math.log((1 - error) / error * guessing / (1 - guessing)) if error < guessing - _ROUNDING else 0


def _judge_classes(is_wrong: np.ndarray, shares: Floats, classes: int) -> Verdict:
    error = float((shares * is_wrong).sum())
    return Verdict(error, _say(error, 1 - 1 / classes), is_wrong)


def _judge_numbers(distances: Floats, shares: Floats, loss: str) -> Verdict:
    losses = distances / (distances.max() or 1)
    if loss != "linear":
        losses = losses**2 if loss == "square" else -np.expm1(-losses)
    error = float((shares * losses).sum())
    return Verdict(error, _say(error, 0.5), losses)
