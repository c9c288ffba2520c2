"""The rounds of gradient boosting (Friedman, 2001), with Newton steps and early stopping.

Several boosters may advance in step: those of a trial's folds, or those whose mean is a blend.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from splitwood import _core, progress
from splitwood.arrays import Floats, Integers
from splitwood.data.folds import TEST, TRAIN
from splitwood.data.training_set import TrainingSet
from splitwood.learn.boosting.hooks import Scorer
from splitwood.learn.boosting.intercept import (
    calibration_shift,
    is_often_zero,
    quantile_shift,
    shift_up_to_zero,
)
from splitwood.learn.boosting.objective import Objective
from splitwood.learn.boosting.python_loss import PythonBooster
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
# The columns of each round's losses. The third decides when to stop: the negated score if there is a scorer,
# and else the held-out loss again.
TRAINING, HELD_OUT, STOPPING = range(3)
# The final boosters' have two more: the loss of the rows that the round left out, and how much it fell.
OUT_OF_BAG, OUT_OF_BAG_FALL = 3, 4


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
    scorer: Scorer | None = None  # what must improve, if not the loss
    least_improvement: float = 0.0  # it must also exceed this


class Boosted(NamedTuple):
    """The result of the rounds."""

    trees: list[Tree]  # ordered by round, then by fold
    losses: Floats  # (n_rounds, 5), the means from TRAINING to OUT_OF_BAG_FALL; NaN without such rows
    shift: Floats  # the correction to the intercept, as intercept.py describes


class Boosters:
    """A booster for each fold, which advance in step."""

    def __init__(
        self,
        objective: Objective,
        folds: Sequence[Fold],
        seed: int,
        first_round: int,
        threads: int,
        scorer: Scorer | None = None,
    ) -> None:
        self._objective, self._folds, self._scorer = objective, folds, scorer
        data = folds[0].table.data
        self._at_once = min(threads, len(folds)) if data.comm.is_single else 1
        targets = objective.core_targets(data)
        self._boosters = [
            _core.Booster(
                table.layout,
                targets,
                data.weights,
                data.classes,
                mask,
                scores,
                objective.loss.kernel,
                objective.parameters,
                params,
                seed + (number << 32),
                first_round,
                data.comm,
                threads // self._at_once,
            )
            for number, (table, mask, scores, params) in enumerate(folds)
        ]
        self._advancing: Sequence[_core.Booster | PythonBooster] = self._boosters
        if not objective.loss.is_built_in:
            self._advancing = [
                PythonBooster(booster, objective.loss, fold.table.data, fold.scores, first_round)
                for booster, fold in zip(self._boosters, folds, strict=True)
            ]

    def advance(self, rounds: int) -> Floats:
        """Grow more rounds, and return each one's losses: (n_folds, rounds, 5).

        The first three are weighted sums, and the others means.
        """
        if self._scorer is None:
            return self._advance(rounds)
        by_round = []
        for _ in range(rounds):
            by_round.append(sums := self._advance(1))
            sums[:, 0, STOPPING] = -self._weighted_scores(self._scorer)
        return np.concatenate(by_round, axis=1)

    def _advance(self, rounds: int) -> Floats:
        with progress.unreported():
            sums = map_in_threads(lambda booster: booster.advance(rounds), self._advancing, self._at_once)
        losses = np.array(sums)
        return np.insert(losses, STOPPING, losses[:, :, HELD_OUT], axis=2)

    def _weighted_scores(self, scorer: Scorer) -> Floats:
        """Return each fold's score times its held-out weight. The boosters of a blend are scored as one."""
        folds, found = self._folds, []
        is_blend = all(fold.mask is folds[0].mask for fold in folds)
        for table, mask, own, _ in folds[:1] if is_blend else folds:
            data, rows = table.data, np.flatnonzero(mask & TEST)
            scores = np.mean([fold.scores[rows] for fold in folds], axis=0) if is_blend else own[rows]
            y, values = map(
                data.comm.concatenate, (data.targets[rows], self._objective.predictions(data, rows, scores))
            )
            weights = None if data.weights is None else data.comm.concatenate(data.weights[rows])
            found.append(scorer(y, values, weights) * data.weight_of(rows))
        return np.array(found)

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
    after_round: Callable[[int, Floats], bool] | None = None,
) -> Boosted:
    """Run the boosters of a blend in step until `stopping` says to end. Their folds share one mask.

    It keeps checkpoints, and starts from any that there are. `after_round` gets the number of rounds so far
    and the last one's losses, and ends the fit by returning True.
    """
    data = folds[0].table.data
    comm = data.comm
    trees, losses = list[Tree](), np.empty((0, 5))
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
    boosters = Boosters(objective, folds, seed, first_round + len(losses), data.threads, stopping.scorer)
    totals = np.array(
        [sum(data.weight_of(fold.mask & flag != 0) for fold in folds) or np.nan for flag in (TRAIN, TEST)]
    )[[TRAINING, HELD_OUT, HELD_OUT]]
    totals, units = np.r_[totals, len(folds), len(folds)], np.full(5, objective.loss_unit)
    units[STOPPING] = 1 if stopping.scorer else objective.loss_unit
    cells = data.global_rows * len(data.columns) * len(folds) * min(len(objective.start), 4)
    at_once = 1 if after_round else min(max(_CELLS_PER_CALL // cells, 1), _MOST_ROUNDS_PER_CALL)
    # The intercept is corrected for the scores at the best round. A snapshot from just after that round
    # leaves only a few trees to subtract.
    snapshot, snapshot_rounds = _copy_scores(folds, objective) if trees else folds, len(losses)
    while not len(losses) or (kept := rounds_to_keep(losses[:, STOPPING], stopping, objective)) is None:
        rounds = min(at_once, stopping.most_rounds - len(losses))
        new_losses = boosters.advance(rounds).sum(axis=0) / totals * units
        new_trees = boosters.take_trees()
        comm.save_checkpoints({len(losses): (new_trees, new_losses)} if comm.rank == 0 else {})
        trees, losses = trees + new_trees, np.concatenate([losses, new_losses])
        if stopping.patience is None:
            snapshot, snapshot_rounds = folds, len(losses)
        elif losses[:, STOPPING].argmin() >= len(losses) - rounds:
            del snapshot  # free it before the next one is allocated
            snapshot, snapshot_rounds = _copy_scores(folds, objective), len(losses)
        progress.report(len(losses) / stopping.most_rounds)
        if after_round and after_round(len(losses), losses[-1]):
            stopping = replace(stopping, most_rounds=len(losses))
    del boosters  # free their memory for the last step
    end = kept * len(folds)
    shift = _find_shift(objective, snapshot, trees[end : snapshot_rounds * len(folds)])
    return Boosted(trees[:end], losses[:kept], shift)


def _copy_scores(folds: Sequence[Fold], objective: Objective) -> Sequence[Fold]:
    """Return the folds with copies of their scores, if the intercept's correction will need those."""
    if not objective.calibrates_intercept and not objective.needs_held_out_rows:
        return folds
    return [fold._replace(scores=fold.scores.copy()) for fold in folds]


def _find_shift(objective: Objective, folds: Sequence[Fold], dropped: Sequence[Tree]) -> Floats:
    """Return the correction to the intercept. The folds' scores still include the `dropped` trees.

    It is rounded, so that a fit that lost its snapshot in a restart gets the very same number.
    """
    if not objective.calibrates_intercept and not objective.needs_held_out_rows:
        return np.zeros(1)
    data, mask, count = folds[0].table.data, folds[0].mask, len(folds)
    scores = folds[0].scores if count == 1 else reduce(np.add, (fold.scores for fold in folds)) / count
    if dropped:
        scores -= _sum_trees(data, objective, dropped, np.full(len(dropped), 1 / count))
    if objective.calibrates_intercept:
        shift = calibration_shift(objective, data, mask & TRAIN != 0, scores)
        return shift.round(_SHIFT_DIGITS) * objective.score_unit
    rows = np.flatnonzero(mask & TEST)
    return quantile_shift(objective, data, [(rows, objective.predictions(data, rows, scores[rows]))])


def recalibrated(
    ensemble: Ensemble, objective: Objective, table: BoostingTable, given: TrainingSet
) -> Ensemble:
    """Make the corrections to the intercept that need the finished model's predictions."""
    if has_quantiles_near_zero(objective, given):
        return raised_to_zero(ensemble, objective, as_predicted(table, given))
    # A target-encoded column's codes in training differ from those in prediction.
    # For commoner classes this pass would add up to a third to the fit's time, and not help on new rows.
    has_rare_class = given.classes and given.class_shares.min() < RARE
    if (
        not table.encoded_thresholds
        or not objective.calibrates_intercept
        or (given.classes and not has_rare_class)
    ):
        return ensemble
    scores = find_scores(as_predicted(table, given), objective, ensemble.trees, ensemble.weights)
    shift = calibration_shift(objective, given, True, scores)
    return replace(ensemble, start=objective.with_shifted_start(shift).start)


def has_quantiles_near_zero(objective: Objective, data: TrainingSet) -> bool:
    return objective.needs_held_out_rows and data.offset is None and is_often_zero(data)


def raised_to_zero(ensemble: Ensemble, objective: Objective, data: TrainingSet) -> Ensemble:
    """Apply `shift_up_to_zero` to a model of this table."""
    assert ensemble.start is not None
    sums = _sum_trees(data, objective, ensemble.trees, ensemble.weights)
    shift = shift_up_to_zero(objective, data, ensemble.start + sums * objective.score_unit)
    return replace(ensemble, start=ensemble.start + shift)


def find_scores(data: TrainingSet, objective: Objective, trees: Sequence[Tree], weights: Floats) -> Floats:
    """Return the (n_rows, n_scores) raw scores after these trees, in the core's units."""
    return objective.with_offset(data, _sum_trees(data, objective, trees, weights, objective.core_start))


def _sum_trees(
    data: TrainingSet,
    objective: Objective,
    trees: Sequence[Tree],
    weights: Floats,
    start: Floats | None = None,
) -> Floats:
    unit = np.reshape(objective.score_unit, (-1, 1))
    scaled = tuple(replace(tree, value=tree.value / unit) for tree in trees)
    predictor = EnsemblePredictor(Ensemble(scaled, "sum", weights, start=start), data.schema)
    features, rows = predictor.features, np.arange(len(data.targets), dtype=np.int32)
    tables = decoded_rows(data, features, rows) if data.is_binned else [as_rows(data, features)]
    return np.concatenate([*map(predictor.find_scores, tables)]).reshape(len(rows), len(objective.start))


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
    # Under the exp link, a few huge counts can make the improvement huge too.
    if objective.link == "exp" and not stopping.scorer:
        measure = np.minimum(measure, now)
    (stalls,) = np.nonzero(
        before - now <= np.maximum(stopping.tolerance * measure, stopping.least_improvement)
    )
    if not len(stalls) and not is_last:
        return None
    return int(held_out[: stalls[0] + stopping.patience + 1 if len(stalls) else None].argmin()) + 1


def _take_trees(booster: _core.Booster, objective: Objective, fold: Fold) -> tuple[Tree, ...]:
    """Return the booster's new trees, with thresholds on target-encoded columns moved onto group ends."""
    fields, node_counts = booster.take_trees()
    values = (fields.pop("value").reshape(-1, len(objective.start)) * objective.score_unit).reshape(
        -1, *objective.shape
    )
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
