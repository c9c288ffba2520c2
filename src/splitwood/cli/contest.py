"""Runs every method on the same folds, for `compare`."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from splitwood import progress
from splitwood.arrays import Floats, Integers
from splitwood.cli.baselines import Baselines
from splitwood.cli.dataset import Dataset
from splitwood.cli.held_out import Folds, refit
from splitwood.estimators.methods import ESTIMATORS, estimator_for
from splitwood.model.fitted import SINGLE_TREES

SMALL_LEAVES = 16
# One fold is cut into this many parts, whose scores' spread stands in for the folds'.
_PARTS = 5


@dataclass(eq=False)
class Entrant:
    name: str
    kind: str  # "tree", "ensemble" or "baseline"
    estimator: Any = None
    # By fold.
    seconds: list[float] = field(default_factory=list)
    sizes: list[tuple[int, int]] = field(default_factory=list)  # trees and leaves
    scores: list[dict[str, float]] = field(default_factory=list)
    failure: str | None = None

    def mean(self, score: str) -> float:
        return float(np.mean([scores[score] for scores in self.scores]))

    def spread(self, score: str) -> float:
        return float(np.std([scores[score] for scores in self.scores], ddof=len(self.scores) > 1))


def run_contest(data: Dataset, folds: Folds, methods: Sequence[str]) -> list[Entrant]:
    """Best first, by `loss_name`; any that failed come last. No `methods` means all that suit the task."""
    classes = np.unique(data.y) if data.task == "classification" else None
    baselines = Baselines(data)
    jobs: list[tuple[Entrant, Callable[[Integers, Integers], Floats]]] = [
        (Entrant("always guess", "baseline"), baselines.guess),
        (Entrant("linear" if classes is None else "logistic", "baseline"), baselines.linear),
    ]
    jobs += [
        (entrant, partial(_fit_and_predict, entrant, data, classes)) for entrant in _entrants(data, methods)
    ]
    for number, (entrant, predict) in enumerate(jobs):
        try:
            for place, (train, test) in enumerate(folds):
                with progress.step(number * len(folds) + place, len(jobs) * len(folds)):
                    start = time.perf_counter()
                    values = predict(train, test)
                entrant.seconds.append(time.perf_counter() - start)
                for part in np.array_split(
                    np.random.default_rng(0).permutation(len(test)), _PARTS if len(folds) == 1 else 1
                ):
                    entrant.scores.append(_score(data, classes, test[part], values[part]))
        except ValueError as error:
            entrant.failure = str(error)
    return sorted(
        (entrant for entrant, _ in jobs), key=lambda one: np.inf if one.failure else one.mean(loss_name(data))
    )


def loss_name(data: Dataset) -> str:
    """Accuracy is too coarse to rank by: it can't tell a sure answer from a lucky one."""
    return "brier" if data.task == "classification" else "rmse"


def _entrants(data: Dataset, methods: Sequence[str]) -> list[Entrant]:
    entrants = []
    for method in dict.fromkeys(methods) or [
        name for name, tasks in ESTIMATORS.items() if data.task in tasks
    ]:
        make = partial(estimator_for(method, data.task), categorical_features=data.categorical)
        if method == "cart":
            entrants.append(
                Entrant("small cart", "tree", make(max_leaf_nodes=SMALL_LEAVES, prune="cost_complexity"))
            )
        entrants.append(Entrant(method, "tree" if method in SINGLE_TREES else "ensemble", make()))
    return entrants


def _fit_and_predict(
    entrant: Entrant, data: Dataset, classes: Any, train: Integers, test: Integers
) -> Floats:
    model = refit(entrant.estimator, data, train).model_
    entrant.sizes.append((len(model.trees), model.get_n_leaves()))
    values = model.predict_values(data.table.take(test))[:, 0]
    if classes is None:
        return values
    shares = np.zeros((len(test), len(classes)))  # a fold may lack a rare class
    shares[:, classes.searchsorted(model.classes_)] = values
    return shares


def _score(data: Dataset, classes: Any, rows: Integers, values: Floats) -> dict[str, float]:
    mean = partial(np.average, weights=None if data.weights is None else data.weights[rows])
    if classes is None:
        errors = values[:, 0] - data.y[rows]
        return {"rmse": float(np.sqrt(mean(errors**2))), "mae": float(mean(np.abs(errors)))}
    truth = classes.searchsorted(data.y[rows])
    squares = ((values - (truth[:, None] == np.arange(len(classes)))) ** 2).sum(axis=1)
    # Halved, so that it runs from 0 to 1 and for two classes is the usual score.
    return {"brier": float(mean(squares)) / 2, "accuracy": float(mean(values.argmax(axis=1) == truth))}
