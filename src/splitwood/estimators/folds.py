"""Turns `cv` and `groups` into the folds that size a tree."""

import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold

from splitwood.arrays import Array, Integers
from splitwood.growth.training import TrainingSet
from splitwood.pruning.sizing import BLOCKS, TEST, TRAIN, Folds
from splitwood.table.cells import read_levels
from splitwood.table.source import as_array, cells_of

# More folds train on more of a small table; on a large one they only cost time.
_MOST_ROWS_FOR_TEN_FOLDS = 20_000

Pairs = Iterable[tuple[Integers, Integers]]


def make_folds(data: TrainingSet, cv: Any, groups: Any, seed: int) -> Folds:
    rows, table_rows = data.rows, len(data.targets)
    labels = data.targets[:, 0].astype(np.intp) if data.classes else None
    group_codes = None if groups is None else _group_codes(groups, table_rows)
    if cv is None or isinstance(cv, numbers.Integral):
        count = int(cv or (10 if len(rows) <= _MOST_ROWS_FOR_TEN_FOLDS else 5))
        within = shuffled_folds(len(rows), count, seed, _take(labels, rows), _take(group_codes, rows))
        pairs: Pairs = ((rows[train], rows[test]) for train, test in within)
    elif hasattr(cv, "split"):
        y = data.targets[:, 0] if labels is None else labels
        pairs = cv.split(np.empty((table_rows, 1)), y, None if groups is None else as_array(groups))
    else:
        pairs = cv

    parts = [roles for train, test in pairs if (roles := _roles(data, train, test)) is not None]
    if not parts and len(rows) > 1:
        raise ValueError("cv gave no fold with rows both to train on and to test on.")
    return Folds(parts, _blocks(data, group_codes, seed))


def make_blocks(data: TrainingSet, groups: Any, seed: int) -> Integers:
    return _blocks(data, None if groups is None else _group_codes(groups, len(data.targets)), seed)


def _blocks(data: TrainingSet, group_codes: Integers | None, seed: int) -> Integers:
    rows = data.rows
    units = (
        np.arange(len(rows)) if group_codes is None else np.unique(group_codes[rows], return_inverse=True)[1]
    )
    blocks = np.zeros(len(data.targets), dtype=np.int8)
    blocks[rows] = (np.random.default_rng(seed).permutation(units.max() + 1) % BLOCKS).astype(np.int8)[units]
    return blocks


def hold_out(data: TrainingSet, cv: Any, groups: Any, seed: int) -> tuple[Integers | None, Integers | None]:
    """The rows to grow on and to prune on: by default a third is held out, else the last of `cv`'s folds."""
    if not (parts := make_folds(data, 3 if cv is None else cv, groups, seed).parts):
        return None, None
    return np.flatnonzero(parts[-1] & TRAIN).astype(np.int32), np.flatnonzero(parts[-1] & TEST)


def shuffled_folds(
    rows: int, count: int, seed: int, labels: Integers | None = None, groups: Integers | None = None
) -> Pairs:
    """Up to `count` folds that keep groups whole, or else keep the classes' shares."""
    units = rows if groups is None else len(np.unique(groups))
    if groups is not None and units < 2:
        raise ValueError("groups must hold at least two groups, so that one can be held out.")
    if units < 2:
        return []
    options = {"n_splits": min(count, units), "shuffle": True, "random_state": seed}
    table = np.empty((rows, 0))
    if groups is not None:
        return GroupKFold(**options).split(table, groups=groups)
    if labels is None:
        return KFold(**options).split(table)
    # A class too small to be in every fold is dealt out along with the largest.
    sizes = np.bincount(labels)
    strata = np.where(sizes[labels] < options["n_splits"], sizes.argmax(), labels)
    return StratifiedKFold(**options).split(table, strata)


def _take(values: Array | None, rows: Integers) -> Array | None:
    return None if values is None else values[rows]


def _group_codes(groups: Any, rows: int) -> Integers:
    values = as_array(groups)
    if values.shape != (rows,):
        raise ValueError(
            f"groups must have one value for each of X's {rows:,} rows, not shape {values.shape}."
        )
    return read_levels(cells_of(values))[0]


def _roles(data: TrainingSet, train: Integers, test: Integers) -> Integers | None:
    """One byte per row, where a list of row numbers would take eight. None for a fold with an empty part."""
    roles = np.zeros(len(data.targets), dtype=np.int8)
    try:
        roles[train] |= TRAIN
        roles[test] |= TEST
    except IndexError as error:
        raise ValueError(f"cv gave a row that X doesn't have: {error}") from None
    if data.weights is not None:
        roles[data.weights == 0] = 0
    return roles if (roles & TRAIN).any() and (roles & TEST).any() else None
