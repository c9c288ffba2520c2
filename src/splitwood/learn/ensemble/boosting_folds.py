"""Chooses the rows that each booster trains on, and those held out for early stopping."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from splitwood.arrays import Integers
from splitwood.data.communicator import Communicator
from splitwood.data.dataset import ValidationRows
from splitwood.data.encoding import encode
from splitwood.data.folds import TEST, TRAIN, make_blocks, make_folds
from splitwood.data.source import open_source
from splitwood.data.sparse import SparseColumn, stacked
from splitwood.data.targets import Target, read_targets_extending, read_weights, weigh_classes
from splitwood.data.training_set import TrainingSet
from splitwood.wording import quoted

# With one booster, it holds out one block of rows in this many.
_BLOCKS_PER_HELD_OUT = 11


@dataclass(frozen=True, eq=False)
class BoostingFolds:
    """The training and validation rows of each booster."""

    masks: list[Integers]  # for each booster, (n_rows,) of TRAIN and TEST flags
    blocks: Integers  # as in Folds
    refit: Integers | None = None  # the mask of a final booster, if the folds only choose its rounds

    def holds_out(self, comm: Communicator) -> bool:
        return bool(comm.sum((self.masks[0] & TEST).any()))


def _all_training(data: TrainingSet) -> Integers:
    mask = np.zeros(len(data.targets), dtype=np.int8)
    mask[data.rows] = TRAIN
    return mask


def make_boosting_folds(data: TrainingSet, holds_out: bool, cv: Any, seed: int, folds: int) -> BoostingFolds:
    """Return the folds of `cv`, or else `folds` of them. 1 means one booster with one validation set."""
    everything = _all_training(data)
    if not holds_out or (data.is_tiny and cv is None) or data.row_count < 2:
        return BoostingFolds([everything], make_blocks(data, seed))
    if cv is None and folds == 1 and data.groups is None:
        blocks = make_blocks(data, seed)
        return BoostingFolds(
            [np.where(blocks % _BLOCKS_PER_HELD_OUT == 0, everything * np.int8(TEST), everything)], blocks
        )
    found = make_folds(data, cv, seed, folds if folds > 1 else _BLOCKS_PER_HELD_OUT)
    masks = list(found.masks[:1] if cv is None and folds == 1 else found.masks)
    # An average of boosters would underweight rows that few of them train on, such as the latest in time.
    times_trained = np.sum([mask & TRAIN for mask in masks], axis=0)[data.rows]
    is_even = cv is None or not data.comm.sum((times_trained != len(masks) - 1).any())
    return BoostingFolds(masks, found.blocks, None if is_even else everything)


def with_validation_rows(
    data: TrainingSet,
    targets: tuple[Target, ...],
    rows: ValidationRows,
    class_weight: Any,
    seed: int,
) -> tuple[TrainingSet, BoostingFolds]:
    """Return the training set with the user's validation rows appended, and the one fold that results."""
    X, y, sample_weight = rows
    if X is None or y is None:
        raise ValueError("X_val and y_val go together.")
    source = open_source(X)
    if source.rows == 0:
        raise ValueError("X_val has no rows.")
    is_sparse = any(isinstance(values, SparseColumn) for values in data.columns)
    columns = encode(data.schema, source, range(len(data.columns)), is_sparse)
    try:
        found, encoded = read_targets_extending(targets, y, source.rows)
    except ValueError as error:
        raise ValueError(f"In X_val and y_val: {error}") from None
    if data.classes and encoded.max() >= data.classes:
        raise ValueError(
            f"y_val holds the class {quoted(np.asarray(found[0].classes)[-1])}, which y doesn't."
        )
    weights = read_weights(sample_weight, source.rows, "sample_weight_val")
    if class_weight is not None:
        weights = weigh_classes(class_weight, targets, encoded, weights)
    if weights is not None or data.weights is not None:
        weights = np.r_[
            np.ones(len(data.targets)) if data.weights is None else data.weights,
            np.ones(source.rows) if weights is None else weights / weights.mean(),
        ]
    mask = np.r_[_all_training(data), np.full(source.rows, TEST, dtype=np.int8)]
    blocks = np.r_[make_blocks(data, seed), np.zeros(source.rows, dtype=np.int8)]
    both = replace(
        data,
        columns=[*map(stacked, data.columns, columns)],
        targets=np.r_[data.targets, encoded],
        weights=weights,
    )
    return both, BoostingFolds([mask], blocks)
