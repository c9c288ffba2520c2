"""Turns `cv`, groups and copies into the folds that size a tree, stop a booster or weigh a stack."""

import numbers
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from splitwood import _core
from splitwood.arrays import Array, Integers
from splitwood.data.communicator import SINGLE_PROCESS, Communicator
from splitwood.data.groups import renumbered
from splitwood.data.time_split import TimeSplit, is_time_series_split
from splitwood.data.training_set import TrainingSet

# More folds train on more of a small table; on a large one they only cost time.
_MOST_ROWS_FOR_TEN_FOLDS = 20_000

# A fold's mask has a byte for each row, with one of these flags set, or neither.
TRAIN, TEST = 1, 2
# Held-out losses are summed in this many blocks of rows, whose spread measures the noise.
BLOCKS = 32
# A held-out share is made of this many parts of the rows.
_PARTS = 100


@dataclass(frozen=True)
class Folds:
    """Each fold's training and test rows, and the blocks in which held-out losses are summed."""

    masks: Sequence[Integers]  # for each fold, (n_rows,) of TRAIN and TEST flags
    blocks: Integers  # (n_rows,); rows that aren't independent share a block


@dataclass(frozen=True)
class HeldOutShare:
    """A `cv` of one fold, which holds out about this share of the rows."""

    share: float


Pairs = Iterable[tuple[Integers, Integers]]


def make_folds(
    data: TrainingSet, cv: Any, seed: int, usual_count: int | None = None, enough_rows: int | None = None
) -> Folds:
    """Return the folds that `cv` asks for.

    Without `cv` there are `usual_count` folds, or as many as suit the table, and a tiny table gets none.
    Only as many of those are kept as hold out `enough_rows`.
    """
    if cv is None and data.is_tiny:
        return Folds([], make_blocks(data, seed))
    rows, comm = data.rows, data.comm
    labels = data.targets[:, 0].astype(np.int32) if data.classes else None
    within: Pairs = []
    enough_rows = enough_rows if cv is None else None
    if isinstance(cv, TimeSplit):
        cv.check(data.given_rows)
        # Rows that all share one time have no order to keep, and are shuffled like any others.
        groups = None if data.groups is None else renumbered(data.groups[rows], comm)
        within = list(cv.within(rows if data.origins is None else data.origins[rows], groups))
        cv = None
    if isinstance(cv, HeldOutShare):
        parts = _assign_folds(len(rows), _PARTS, seed, _take(labels, rows), _cv_groups(data), comm)
        # The held-out parts are evenly spaced, since a class of a few rows fills only neighbouring ones.
        share = np.clip(cv.share, 1 / _PARTS, 1 - 1 / _PARTS)
        is_held_out = np.ceil((parts + 1.0) * share) > np.ceil(parts * share)
        found = [_mask(len(data.targets), rows[~is_held_out], rows[is_held_out])]
    elif cv is None or isinstance(cv, numbers.Integral):
        count = int(cv or usual_count or (10 if data.row_count <= _MOST_ROWS_FOR_TEN_FOLDS else 5))
        within = within or shuffled_folds(len(rows), count, seed, _take(labels, rows), _cv_groups(data), comm)
        found = [_mask(len(data.targets), rows[train], rows[test]) for train, test in within]
    else:
        found = [_mask(data.given_rows, train, test) for train, test in _given_pairs(data, cv, labels)]
        found = found if data.origins is None else [mask[data.origins] for mask in found]
    for mask in found if data.weights is not None else ():
        mask[data.weights == 0] = 0
    masks = [mask for mask in found if all(comm.sum((mask & flag).any()) for flag in (TRAIN, TEST))]
    if not masks and data.row_count > 1:
        raise ValueError("cv gave no fold with rows both to train on and to test on.")
    if enough_rows is not None:
        masks = masks[: -(-enough_rows * len(masks) // data.row_count)]
    return Folds(masks, make_blocks(data, seed))


def _given_pairs(data: TrainingSet, cv: Any, labels: Integers | None) -> Pairs:
    """Return the folds of the user's own splitter, over the rows as they were before any was repeated."""
    if not hasattr(cv, "split"):
        return cv
    if is_time_series_split(cv) and data.origins is None:  # it mustn't count rows of zero weight
        return ((data.rows[train], data.rows[test]) for train, test in cv.split(data.rows))
    y = data.as_given(data.targets[:, 0] if labels is None else labels)
    return cv.split(np.empty((len(y), 1)), y, None if data.groups is None else data.as_given(data.groups))


def make_blocks(data: TrainingSet, seed: int) -> Integers:
    """Assign each row to a random block, keeping groups and duplicate rows together."""
    rows, comm, blocks = data.rows, data.comm, np.zeros(len(data.targets), dtype=np.int8)
    blocks[rows] = _assign_folds(len(rows), BLOCKS, seed + 1, None, _cv_groups(data), comm)
    return blocks


def _cv_groups(data: TrainingSet) -> Integers | None:
    return None if data.cv_groups is None else renumbered(data.cv_groups[data.rows], data.comm)


def hold_out(data: TrainingSet, cv: Any, seed: int) -> tuple[Integers | None, Integers | None]:
    """Return the rows to grow on and to prune on. The latter are `cv`'s last fold, by default a third."""
    if not (masks := make_folds(data, cv, seed, 3).masks):
        return None, None
    return np.flatnonzero(masks[-1] & TRAIN).astype(np.int32), np.flatnonzero(masks[-1] & TEST)


def shuffled_folds(
    rows: int,
    count: int,
    seed: int,
    labels: Integers | None = None,
    groups: Integers | None = None,
    comm: Communicator = SINGLE_PROCESS,
) -> Pairs:
    """Return up to `count` stratified folds that keep `groups`, numbered consecutively from 0, whole."""
    cv_groups = comm.sum(rows) if groups is None else int(comm.max(groups.max(initial=0))) + 1
    if cv_groups < 2:
        if groups is not None:
            raise ValueError("groups must hold at least two groups, so that one can be held out.")
        return []
    assignment = _assign_folds(rows, count := min(count, cv_groups), seed, labels, groups, comm)
    return ((np.flatnonzero(assignment != fold), np.flatnonzero(assignment == fold)) for fold in range(count))


def _assign_folds(
    rows: int, count: int, seed: int, labels: Integers | None, groups: Integers | None, comm: Communicator
) -> Integers:
    """Return each row's fold.

    scikit-learn's splitters need all the rows in one place, and with groups they take longer than the fit.
    """
    own = np.array([rows])
    if labels is not None:
        labels = labels.astype(np.int32, copy=False)
        own = np.bincount(labels, minlength=comm.max(labels.max(initial=0)) + 1)
    sizes = comm.allreduce(own)
    if groups is None:
        return _core.assign_folds(
            rows, labels, comm.exclusive_scan(own).tolist(), sizes.tolist(), count, seed
        )
    # Groups are assigned as rows would be, each stratified by its rarest class.
    strata = np.zeros(comm.max(groups.max(initial=0)) + 1, dtype=np.int32)
    if labels is not None:
        np.maximum.at(strata, groups, np.argsort(np.argsort(-sizes, kind="stable")).astype(np.int32)[labels])
    return _assign_folds(len(strata), count, seed, comm.max(strata), None, SINGLE_PROCESS)[groups]


def _take(values: Array | None, rows: Integers) -> Array | None:
    return None if values is None else values[rows]


def _mask(rows: int, train: Integers, test: Integers) -> Integers:
    """Return a fold as one byte of flags for each row, where row numbers would take eight."""
    mask = np.zeros(rows, dtype=np.int8)
    try:
        mask[train] = TRAIN
        mask[test] |= TEST
    except IndexError as error:
        raise ValueError(f"cv gave a row that X doesn't have: {error}") from None
    return mask
