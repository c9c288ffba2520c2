"""Chooses the rows that each booster trains on, and those that it holds out."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from splitwood.arrays import Integers
from splitwood.data.dataset import Dataset
from splitwood.data.folds import TEST, TRAIN, HeldOutShare, make_blocks, make_folds
from splitwood.data.sparse import stacked
from splitwood.data.targets import weigh_classes
from splitwood.data.training_set import TrainingSet
from splitwood.learn.boosting.defaults import LARGE, SMALL

# A large table's one fold holds out one block of rows in this many.
_BLOCKS_PER_HELD_OUT = 11
# Pairs of folds are added until they hold out this many rows, at an effort of 1.
_ENOUGH_HELD_OUT = 6000


@dataclass(frozen=True, eq=False)
class BoostingFolds:
    """The training and validation rows of each trial booster."""

    masks: list[Integers]  # for each fold, (n_rows,) of TRAIN and TEST flags; none if nothing is held out
    blocks: Integers  # as in Folds
    # Whether each fold must target-encode from its own training rows, as when the others come later in time.
    encodes_apart: bool = False


def all_training(data: TrainingSet) -> Integers:
    """Return the mask that trains on every row of positive weight."""
    mask = np.zeros(len(data.targets), dtype=np.int8)
    mask[data.rows] = TRAIN
    return mask


def one_fold(data: TrainingSet, seed: int, parts: int = _BLOCKS_PER_HELD_OUT) -> BoostingFolds:
    """Return a single fold, which holds out about one of so many parts of the rows."""
    if data.groups is not None:
        found = make_folds(data, parts, seed)
        return BoostingFolds([*found.masks[:1]], found.blocks)
    everything, blocks = all_training(data), make_blocks(data, seed)
    mask = np.where(blocks % parts == 0, everything * np.int8(TEST), everything)
    return BoostingFolds([mask] * all(data.comm.sum((mask & flag).any()) for flag in (TRAIN, TEST)), blocks)


def trial_folds(data: TrainingSet, cv: Any, seed: int, effort: float) -> BoostingFolds:
    """Return the folds of `cv`, or else as many as the table's size and the effort call for."""
    if cv is None and data.row_count >= LARGE:
        return one_fold(data, seed)
    count = 6 if data.row_count < SMALL else 4
    found = make_folds(data, cv, seed, count)
    if cv is None:
        pairs = np.ceil(_ENOUGH_HELD_OUT * effort * count / (2 * data.row_count))
        return BoostingFolds([*found.masks[: 2 * int(np.clip(pairs, 1, count // 2))]], found.blocks)
    if isinstance(cv, HeldOutShare):
        return BoostingFolds([*found.masks], found.blocks)
    times_trained = np.sum([mask & TRAIN for mask in found.masks] or [all_training(data)], axis=0)[data.rows]
    is_uneven = bool(data.comm.sum((times_trained != len(found.masks) - 1).any()))
    return BoostingFolds([*found.masks], found.blocks, is_uneven)


def with_validation_rows(
    data: TrainingSet, rows: Dataset, class_weight: Any, seed: int
) -> tuple[TrainingSet, BoostingFolds]:
    """Return the training set with the user's validation rows appended, and the one fold that results."""
    weights, count = rows.weights, len(rows.y)
    if class_weight is not None:
        weights = weigh_classes(class_weight, rows.targets, rows.y, weights)
    if weights is not None or data.weights is not None:
        weights = np.r_[
            np.ones(len(data.targets)) if data.weights is None else data.weights,
            np.ones(count) if weights is None else weights / weights.mean(),
        ]
    offset = data.offset
    if offset is not None and rows.offset is not None:
        if offset.shape[1] != rows.offset.shape[1]:
            raise ValueError("offset_val must have as many columns as offset.")
        offset = np.r_[offset, rows.offset]
    mask = np.r_[all_training(data), np.full(count, TEST, dtype=np.int8)]
    blocks = np.r_[make_blocks(data, seed), np.zeros(count, dtype=np.int8)]
    both = replace(
        data,
        columns=[*map(stacked, data.columns, rows.columns)],
        targets=np.r_[data.targets, rows.y],
        weights=weights,
        offset=offset,
    )
    return both, BoostingFolds([mask], blocks)
