"""The rounds of gradient boosting (Friedman, 2001), with Newton steps and early stopping.

Several boosters may advance in step, each with a different fold held out. Their pooled held-out loss says
when to stop, and their average is the model, which beats any one of them and needs no refit.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from splitwood import _core, progress
from splitwood.arrays import Floats, Integers
from splitwood.data.folds import TEST, TRAIN
from splitwood.data.training_set import TrainingSet
from splitwood.learn.ensemble.boosting_table import BoostingTable, as_predicted
from splitwood.learn.ensemble.intercept import calibration_shift, conformal_shift
from splitwood.learn.ensemble.losses import Objective
from splitwood.learn.ensemble.python_loss import advance_in_python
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


class Fold(NamedTuple):
    """One booster's table, rows and raw scores."""

    table: BoostingTable
    mask: Integers  # (n_rows,) of TRAIN and TEST flags
    scores: Floats  # (n_rows, n_scores), in the core's units; the booster updates them in place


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


def boost(
    objective: Objective,
    folds: Sequence[Fold],
    core_params: _core.BoostParams,
    stopping: Stopping,
    seed: int,
    first_round: int,
) -> Boosted:
    """Run a booster for each fold in step, resuming from any checkpoints, until `stopping` says to end."""
    data, comm = folds[0].table.data, folds[0].table.data.comm
    trees, losses = list[Tree](), np.empty((0, 2))
    for _, (some_trees, some_losses) in sorted(comm.load_checkpoints().items()):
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
    parallel_folds = min(data.threads, len(folds)) if comm.is_single else 1
    targets = objective.core_targets(data.targets)
    boosters = [
        _core.Booster(
            table.layout,
            targets,
            data.weights,
            data.classes,
            mask,
            scores,
            objective.loss.kernel,
            objective.quantile,
            core_params,
            seed + (number << 32),
            first_round + len(losses),
            comm,
            data.threads // parallel_folds,
        )
        for number, (table, mask, scores) in enumerate(folds)
    ]

    def advance(number: int) -> Floats:
        """Grow the next rounds of one fold, and return its sums of the training and held-out loss."""
        if objective.loss.kernel != _core.LossKind.custom:
            return boosters[number].advance(rounds)
        _, mask, scores = folds[number]
        numbers = range(first := first_round + len(losses), first + rounds)
        return advance_in_python(boosters[number], objective.loss, data, targets, mask, scores, numbers)

    totals = np.array(
        [sum(data.weight_of(mask & flag != 0) for _, mask, _ in folds) or np.nan for flag in (TRAIN, TEST)]
    )
    cells = data.global_rows * len(data.columns) * len(folds) * min(len(objective.start), 4)
    at_once = min(max(_CELLS_PER_CALL // cells, 1), _MOST_ROUNDS_PER_CALL)
    # The intercept is corrected for the scores at the best round. A snapshot from just after that round
    # leaves only a few trees to subtract.
    snapshot, snapshot_rounds = _copy_scores(folds, objective) if trees else folds, len(losses)
    while not len(losses) or (kept := _rounds_to_keep(losses[:, 1], stopping, objective)) is None:
        rounds = min(at_once, stopping.most_rounds - len(losses))
        with progress.unreported():
            sums = map_in_threads(advance, range(len(folds)), parallel_folds)
        by_fold = [
            _take_trees(booster, objective, fold.table.encoded_thresholds)
            for booster, fold in zip(boosters, folds, strict=True)
        ]
        new_trees = [tree for some in zip(*by_fold, strict=True) for tree in some]
        new_losses = np.sum(sums, axis=0) / totals * objective.loss_unit
        comm.save_checkpoints({len(losses): (new_trees, new_losses)} if comm.rank == 0 else {})
        trees, losses = trees + new_trees, np.concatenate([losses, new_losses])
        if stopping.patience is None:
            snapshot, snapshot_rounds = folds, len(losses)
        elif losses[:, 1].argmin() >= len(losses) - rounds:
            del snapshot  # free it before the next one is allocated
            snapshot, snapshot_rounds = _copy_scores(folds, objective), len(losses)
        progress.report(len(losses) / stopping.most_rounds)
    boosters.clear()  # free their memory for the last step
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
    for number, (table, mask, own) in enumerate(folds):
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


def _rounds_to_keep(held_out: Floats, stopping: Stopping, objective: Objective) -> int | None:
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


def _take_trees(
    booster: _core.Booster, objective: Objective, encoded_thresholds: dict[int, Floats]
) -> tuple[Tree, ...]:
    """Return the booster's new trees, with thresholds on target-encoded columns moved onto group ends."""
    fields, node_counts = booster.take_trees()
    values = fields.pop("value").reshape(-1, 1, len(objective.start)) * objective.score_unit
    for feature, allowed in encoded_thresholds.items():
        nodes = (fields["feature"] == feature) & np.isfinite(fields["threshold"])
        fields["threshold"][nodes] = allowed[
            allowed.searchsorted(fields["threshold"][nodes], side="right") - 1
        ]
    return separate(Tree(**fields, observed=values, value=values), node_counts)
