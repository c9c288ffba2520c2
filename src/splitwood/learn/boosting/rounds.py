"""The rounds of gradient boosting (Friedman, 2001), with Newton steps and early stopping.

Several boosters may advance in step: those of a trial's folds, or those whose mean is a blend.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from splitwood import _core, progress
from splitwood.arrays import Floats, Integers
from splitwood.data.communicator import SINGLE_PROCESS
from splitwood.data.folds import TEST, TRAIN
from splitwood.data.training_set import TrainingSet
from splitwood.learn.boosting.intercept import calibration_shift, conformal_shift
from splitwood.learn.boosting.losses import Objective
from splitwood.learn.boosting.python_loss import advance_in_python
from splitwood.learn.boosting.table import BoostingTable, as_predicted
from splitwood.learn.growth.predictions import as_rows, decoded_rows
from splitwood.learn.pruning.rare_classes import RARE
from splitwood.model.ensemble import Ensemble
from splitwood.model.ensemble_predictor import EnsemblePredictor
from splitwood.model.tree import Tree
from splitwood.model.tree_arrays import separate
from splitwood.threads import map_in_threads

# The rounds of one call to the core: enough to hide Python's time, and few enough to report progress.
_CELLS_PER_CALL, _MOST_ROUNDS_PER_CALL = 400_000_000, 20
_SHIFT_DIGITS = 10
# The significant bits of a compact model's steps and gains. Later rounds make up for what a step loses.
COMPACT_BITS = 8


class Fold(NamedTuple):
    """One booster's table, rows, raw scores and settings."""

    table: BoostingTable
    mask: Integers  # (n_rows,) of TRAIN and TEST flags
    scores: Floats  # (n_rows, n_scores), in the core's units; the booster updates them in place
    params: _core.BoostParams


@dataclass(frozen=True)
class Stopping:
    """When boosting stops."""

    most_rounds: int
    patience: int | None = None  # None never stops early
    tolerance: float = 0.0  # an improvement counts if it exceeds this share of the improvement so far


class Boosted(NamedTuple):
    """The result of the rounds."""

    trees: list[Tree]  # ordered by round, then by fold
    losses: Floats  # (n_rounds, 2), the mean training and validation loss; NaN without such rows
    shift: Floats  # the correction to the intercept, as intercept.py describes


class Boosters:
    """A booster for each fold, which advance in step."""

    def __init__(
        self, objective: Objective, folds: Sequence[Fold], seed: int, first_round: int, threads: int
    ) -> None:
        self._objective, self._folds, self._round = objective, folds, first_round
        data = folds[0].table.data
        self._at_once = min(threads, len(folds)) if data.comm.is_single else 1
        self._targets = objective.core_targets(data.targets)
        self._boosters = [
            _core.Booster(
                table.layout,
                self._targets,
                data.weights,
                data.classes,
                mask,
                scores,
                objective.loss.kernel,
                [objective.quantile],
                params,
                seed + (number << 32),
                first_round,
                data.comm,
                threads // self._at_once,
            )
            for number, (table, mask, scores, params) in enumerate(folds)
        ]

    def advance(self, rounds: int) -> Floats:
        """Grow more rounds, and return the sums of the training and held-out loss: (n_folds, rounds, 2)."""
        loss, numbers = self._objective.loss, range(self._round, self._round + rounds)

        def advance_one(place: int) -> Floats:
            booster, (table, mask, scores, _) = self._boosters[place], self._folds[place]
            if loss.kernel != _core.LossKind.custom:
                return booster.advance(rounds)
            return advance_in_python(booster, loss, table.data, self._targets, mask, scores, numbers)

        self._round += rounds
        with progress.unreported():
            return np.array(map_in_threads(advance_one, range(len(self._folds)), self._at_once))

    def take_trees(self) -> list[Tree]:
        """Return the trees that were grown since the last call, by round and then by fold."""
        by_fold = [
            _take_trees(booster, self._objective, fold)
            for booster, fold in zip(self._boosters, self._folds, strict=True)
        ]
        return [tree for some in zip(*by_fold, strict=True) for tree in some]

    def drop_trees(self) -> None:
        for booster in self._boosters:
            booster.take_trees()


def boost(
    objective: Objective,
    folds: Sequence[Fold],
    stopping: Stopping,
    seed: int,
    first_round: int,
    resumes: bool,
) -> Boosted:
    """Run a booster for each fold in step until `stopping` says to end.

    If it `resumes`, it keeps checkpoints and starts from any that there are.
    """
    data = folds[0].table.data
    comm = data.comm if resumes else SINGLE_PROCESS
    trees, losses = list[Tree](), np.empty((0, 2))
    saved = {key: item for key, item in comm.load_checkpoints().items() if key >= 0}  # others hold no rounds
    for _, (some_trees, some_losses) in sorted(saved.items()):
        trees, losses = trees + some_trees, np.concatenate([losses, some_losses])
    if trees:
        folds = [
            fold._replace(
                scores=find_scores(
                    fold.table.data, objective, trees[number :: len(folds)], np.ones(len(losses))
                )
            )
            for number, fold in enumerate(folds)
        ]
    boosters = Boosters(objective, folds, seed, first_round + len(losses), data.threads)
    totals = np.array(
        [sum(data.weight_of(fold.mask & flag != 0) for fold in folds) or np.nan for flag in (TRAIN, TEST)]
    )
    cells = data.global_rows * len(data.columns) * len(folds) * min(len(objective.start), 4)
    at_once = min(max(_CELLS_PER_CALL // cells, 1), _MOST_ROUNDS_PER_CALL)
    # The intercept is corrected for the scores at the best round. A snapshot from just after that round
    # leaves only a few trees to subtract.
    snapshot, snapshot_rounds = _copy_scores(folds, objective) if trees else folds, len(losses)
    while not len(losses) or (kept := rounds_to_keep(losses[:, 1], stopping, objective)) is None:
        rounds = min(at_once, stopping.most_rounds - len(losses))
        new_losses = boosters.advance(rounds).sum(axis=0) / totals * objective.loss_unit
        new_trees = boosters.take_trees()
        comm.save_checkpoints({len(losses): (new_trees, new_losses)} if comm.rank == 0 else {})
        trees, losses = trees + new_trees, np.concatenate([losses, new_losses])
        if stopping.patience is None:
            snapshot, snapshot_rounds = folds, len(losses)
        elif losses[:, 1].argmin() >= len(losses) - rounds:
            del snapshot  # free it before the next one is allocated
            snapshot, snapshot_rounds = _copy_scores(folds, objective), len(losses)
        progress.report(len(losses) / stopping.most_rounds)
    del boosters  # free their memory for the last step
    end = kept * len(folds)
    shift = _find_shift(objective, snapshot, trees[end : snapshot_rounds * len(folds)])
    return Boosted(trees[:end], losses[:kept], shift)


def _copy_scores(folds: Sequence[Fold], objective: Objective) -> Sequence[Fold]:
    """Return the folds with copies of their scores, if the intercept's correction will need those."""
    if not objective.loss.calibrates_intercept and not objective.needs_held_out_rows:
        return folds
    return [fold._replace(scores=fold.scores.copy()) for fold in folds]


def _find_shift(objective: Objective, folds: Sequence[Fold], dropped: Sequence[Tree]) -> Floats:
    """Return the correction to the intercept. The folds' scores still include the `dropped` trees.

    It is rounded, so that a fit that lost its snapshot in a restart gets the very same number.
    """
    data, count = folds[0].table.data, len(folds)
    if objective.loss.calibrates_intercept:
        scores = folds[0].scores if count == 1 else reduce(np.add, (fold.scores for fold in folds)) / count
        if dropped:
            scores -= find_scores(data, objective, dropped, np.full(len(dropped), 1 / count))
            scores += objective.core_start
        is_trained = reduce(np.bitwise_or, (fold.mask for fold in folds)) & TRAIN != 0
        return calibration_shift(objective, data, is_trained, scores).round(_SHIFT_DIGITS)
    if not objective.needs_held_out_rows:
        return np.zeros(1)
    rows, held_out = [], []
    for number, (table, mask, own, _) in enumerate(folds):
        if its_dropped := dropped[number::count]:
            own = own - find_scores(table.data, objective, its_dropped, np.ones(len(its_dropped)))
        rows.append(np.flatnonzero(mask & TEST))
        held_out.append(own[rows[-1], 0])
    shift = conformal_shift(objective, data, np.concatenate(rows), np.concatenate(held_out))
    return shift.round(_SHIFT_DIGITS) * objective.score_unit


def recalibrated(
    ensemble: Ensemble, objective: Objective, table: BoostingTable, given: TrainingSet
) -> Ensemble:
    """Correct the intercept again if a column is target-encoded, since its codes in training differ."""
    # For commoner classes this pass would add up to a third to the fit's time, and not help on new rows.
    has_rare_class = given.classes and given.class_shares.min() < RARE
    if (
        not table.encoded_thresholds
        or not objective.loss.calibrates_intercept
        or not (has_rare_class or objective.link == "exp")
    ):
        return ensemble
    scores = find_scores(as_predicted(table, given), objective, ensemble.trees, ensemble.weights)
    return replace(ensemble, start=objective.start + calibration_shift(objective, given, True, scores))


def find_scores(data: TrainingSet, objective: Objective, trees: Sequence[Tree], weights: Floats) -> Floats:
    """Return the (n_rows, n_scores) raw scores after these trees, in the core's units."""
    ensemble = Ensemble(tuple(trees), "sum", weights / objective.score_unit, start=objective.core_start)
    predictor = EnsemblePredictor(ensemble, data.schema)
    features, rows = predictor.features, np.arange(len(data.targets), dtype=np.int32)
    tables = decoded_rows(data, features, rows) if data.is_binned else [as_rows(data, features)]
    return np.concatenate([predictor.find_scores(table)[:, 0] for table in tables])


def rounds_to_keep(held_out: Floats, stopping: Stopping, objective: Objective) -> int | None:
    """Return the number of rounds to keep, or None if boosting should go on.

    The answer doesn't depend on how many rounds were run at once.
    """
    is_last = len(held_out) >= stopping.most_rounds
    if stopping.patience is None:
        return len(held_out) if is_last else None
    best = np.minimum.accumulate(held_out)
    before, now = best[: -stopping.patience], best[stopping.patience :]
    # The tolerance is relative to the improvement, since one outlier can make the loss itself huge.
    measure = best[0] - now
    if objective.link == "exp":  # here a few huge counts can make the improvement huge too
        measure = np.minimum(measure, now)
    (stalls,) = np.nonzero(before - now <= stopping.tolerance * measure)
    if not len(stalls) and not is_last:
        return None
    return int(held_out[: stalls[0] + stopping.patience + 1 if len(stalls) else None].argmin()) + 1


def _take_trees(booster: _core.Booster, objective: Objective, fold: Fold) -> tuple[Tree, ...]:
    """Return the booster's new trees, with thresholds on target-encoded columns moved onto group ends."""
    fields, node_counts = booster.take_trees()
    values = fields.pop("value").reshape(-1, 1, len(objective.start)) * objective.score_unit
    if fold.params.step_bits == COMPACT_BITS:
        fractions, exponents = np.frexp(fields["impurity"] / objective.spread**2)
        fields["impurity"] = np.ldexp(np.round(np.ldexp(fractions, COMPACT_BITS)), exponents - COMPACT_BITS)
        fields["impurity"] *= objective.spread**2
    for feature, allowed in fold.table.encoded_thresholds.items():
        nodes = (fields["feature"] == feature) & np.isfinite(fields["threshold"])
        fields["threshold"][nodes] = allowed[
            allowed.searchsorted(fields["threshold"][nodes], side="right") - 1
        ]
    return separate(Tree(**fields, observed=values, value=values), node_counts)
