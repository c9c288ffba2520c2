"""Runs every method on the same folds, for `compare`."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from splitwood import progress
from splitwood.arrays import Floats
from splitwood.cli import baselines
from splitwood.cli.dataset import Dataset
from splitwood.cli.forward import date_leaned_on
from splitwood.cli.held_out import Trials
from splitwood.cli.sample import Sample
from splitwood.cli.settings import estimator_for
from splitwood.evaluation.events import ranking_scores
from splitwood.evaluation.scores import log_loss
from splitwood.evaluation.truth import Truth
from splitwood.methods import METHODS
from splitwood.model.decision import Decision

SMALL_LEAVES = 16
# One fold is cut into this many parts, whose scores' spread stands in for the folds'.
_PARTS = 5

Figures = dict[str, float | None]


@dataclass(eq=False)
class Entrant:
    name: str
    kind: str  # "tree", "ensemble" or "baseline"
    estimator: Any = None
    # By fold.
    seconds: list[float] = field(default_factory=list)
    sizes: list[tuple[int, int]] = field(default_factory=list)  # trees and leaves
    values: list[Floats] = field(default_factory=list)
    scores: list[Figures] = field(default_factory=list)
    part_scores: list[Figures] = field(default_factory=list)  # if there is one fold
    failure: str | None = None
    date: str | None = None  # one that some fold's model leaned on

    def mean(self, score: str) -> float | None:
        """None if no fold could give it, for want of an event."""
        known = _known(self.scores, score)
        return float(np.mean(known)) if known else None

    def spread(self, score: str) -> float:
        known = _known(self.part_scores or self.scores, score)
        return float(np.std(known, ddof=1)) if len(known) > 1 else 0.0

    @property
    def loss(self) -> float:
        """Brier's score or the RMSE. Accuracy can't tell a sure answer from a lucky one."""
        return np.inf if self.failure else float(np.mean(_known(self.scores, next(iter(self.scores[0])))))


def _known(scores: list[Figures], name: str) -> list[float]:
    return [figure for one in scores if (figure := one[name]) is not None]


def run_contest(
    data: Dataset, trials: Trials, methods: Sequence[str], decision: Decision, settings: dict[str, Any]
) -> list[Entrant]:
    """Best first; any that failed come last. No `methods` means all that suit the task."""
    jobs: list[tuple[Entrant, Callable[[Sample, Sample], Floats]]] = [
        (Entrant("always guess", "baseline"), partial(baselines.guess, data)),
        (
            Entrant("linear" if data.classes is None else "logistic", "baseline"),
            partial(baselines.linear, data),
        ),
    ]
    jobs += [
        (entrant, partial(_fit_and_predict, entrant, data)) for entrant in _entrants(data, methods, settings)
    ]
    for place, (train, test) in enumerate(trials):
        truth = test.truth(data.classes)
        for number, (entrant, predict) in enumerate(jobs):
            if entrant.failure:
                continue
            start = time.perf_counter()
            try:
                with progress.step(place * len(jobs) + number, len(jobs) * len(trials)):
                    entrant.values.append(values := predict(train, test))
            except ValueError as error:
                entrant.failure = str(error)
                continue
            entrant.seconds.append(time.perf_counter() - start)
            entrant.scores.append(_score(truth, test.counted_rows, values, decision))
            if len(trials) == 1:
                entrant.part_scores = [_score(truth, rows, values, decision) for rows in _parts(test)]
    return sorted((entrant for entrant, _ in jobs), key=lambda one: one.loss)


def _parts(test: Sample) -> list[Any]:
    rows = test.counted_rows
    units = rows if test.kept_whole is None else test.kept_whole[rows]
    lots = np.random.default_rng(0).permutation(units.max() + 1)[units] % _PARTS
    return [rows[lots == lot] for lot in np.unique(lots)]


def _entrants(data: Dataset, methods: Sequence[str], settings: dict[str, Any]) -> list[Entrant]:
    entrants = []
    for method in dict.fromkeys(methods) or [name for name, one in METHODS.items() if data.task in one.tasks]:
        make = partial(estimator_for(method, data.task), **settings)
        if method == "cart":
            entrants.append(
                Entrant("small cart", "tree", make(max_leaf_nodes=SMALL_LEAVES, prune="cost_complexity"))
            )
        entrants.append(Entrant(method, "tree" if METHODS[method].family == "tree" else "ensemble", make()))
    return entrants


def _fit_and_predict(entrant: Entrant, data: Dataset, train: Sample, test: Sample) -> Floats:
    model = train.fit(entrant.estimator).model_
    entrant.sizes.append((len(model.trees), model.get_n_leaves()))
    entrant.date = entrant.date or date_leaned_on(model)
    return test.predict(model, data.classes)


def _score(truth: Truth, rows: Any, values: Floats, decision: Decision) -> Figures:
    """The first is the one to rank by."""
    weights, actual, values = (
        None if truth.weights is None else truth.weights[rows],
        truth.values[rows],
        values[rows],
    )
    mean = partial(np.average, weights=weights)
    if not truth.labels:
        errors = values[:, 0] - actual
        return {"rmse": float(np.sqrt(mean(errors**2))), "mae": float(mean(np.abs(errors)))}
    classes, guess = values.shape[1], decision.choose(values)
    squares = ((values - (actual[:, None] == np.arange(classes))) ** 2).sum(axis=1) + (actual >= classes)
    # Halved, so that it runs from 0 to 1 and for two classes is the usual score.
    figures: Figures = {"brier": float(mean(squares)) / 2}
    if decision.positive is not None:
        figures |= ranking_scores(actual == decision.positive, values[:, decision.positive], weights)
        figures["log_loss"] = log_loss(actual, values, weights)
    figures["accuracy"] = float(mean(guess == actual))
    if decision.costs is not None:
        figures["cost"] = float(mean(decision.cost_by_guess(actual)[np.arange(len(guess)), guess]))
    return figures
