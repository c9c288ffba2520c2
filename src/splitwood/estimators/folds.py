"""Turns `cv`, groups and copies into the folds that size a tree, stop a booster or weigh a stack."""

import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.model_selection import TimeSeriesSplit

from splitwood import _core
from splitwood.arrays import Array, Integers
from splitwood.estimators.groups import renumbered
from splitwood.estimators.time_split import TimeSplit
from splitwood.growth.peers import ALONE, Peers
from splitwood.growth.training import TrainingSet
from splitwood.pruning.sizing import BLOCKS, TEST, TRAIN, Folds

# More folds train on more of a small table; on a large one they only cost time.
_MOST_ROWS_FOR_TEN_FOLDS = 20_000

Pairs = Iterable[tuple[Integers, Integers]]


def make_folds(data: TrainingSet, cv: Any, seed: int, usual_count: int | None = None) -> Folds:
    """Without `cv` there are `usual_count` folds, or as many as suit the table; a tiny one gets none."""
    if cv is None and data.is_tiny:
        return Folds([], make_blocks(data, seed))
    rows, peers = data.rows, data.peers
    labels = data.targets[:, 0].astype(np.int32) if data.classes else None
    within: Pairs = []
    if isinstance(cv, TimeSplit):
        cv.check(data.given_rows)
        # Rows that all share one time have no order to keep, and are shuffled like any others.
        groups = None if data.groups is None else renumbered(data.groups[rows], peers)
        within = list(cv.within(rows if data.origins is None else data.origins[rows], groups))
        cv = None
    if cv is None or isinstance(cv, numbers.Integral):
        count = int(cv or usual_count or (10 if data.row_count <= _MOST_ROWS_FOR_TEN_FOLDS else 5))
        within = within or shuffled_folds(len(rows), count, seed, _take(labels, rows), _units(data), peers)
        found = [_roles(len(data.targets), rows[train], rows[test]) for train, test in within]
    else:
        found = [_roles(data.given_rows, train, test) for train, test in _given_pairs(data, cv, labels)]
        found = found if data.origins is None else [roles[data.origins] for roles in found]
    for roles in found if data.weights is not None else ():
        roles[data.weights == 0] = 0
    parts = [roles for roles in found if all(peers.sum((roles & role).any()) for role in (TRAIN, TEST))]
    if not parts and data.row_count > 1:
        raise ValueError("cv gave no fold with rows both to train on and to test on.")
    return Folds(parts, make_blocks(data, seed))


def _given_pairs(data: TrainingSet, cv: Any, labels: Integers | None) -> Pairs:
    """A splitter of the user's own sees their table, before any row was repeated."""
    if not hasattr(cv, "split"):
        return cv
    if (
        isinstance(cv, TimeSeriesSplit) and data.origins is None
    ):  # which mustn't count rows that weigh nothing
        return ((data.rows[train], data.rows[test]) for train, test in cv.split(data.rows))
    y = data.as_given(data.targets[:, 0] if labels is None else labels)
    return cv.split(np.empty((len(y), 1)), y, None if data.groups is None else data.as_given(data.groups))


def make_blocks(data: TrainingSet, seed: int) -> Integers:
    rows, peers, blocks = data.rows, data.peers, np.zeros(len(data.targets), dtype=np.int8)
    blocks[rows] = _deal(len(rows), BLOCKS, seed + 1, None, _units(data), peers)
    return blocks


def _units(data: TrainingSet) -> Integers | None:
    return None if data.units is None else renumbered(data.units[data.rows], data.peers)


def hold_out(data: TrainingSet, cv: Any, seed: int) -> tuple[Integers | None, Integers | None]:
    """The rows to grow on and to prune on: by default a third is held out, else the last of `cv`'s folds."""
    if not (parts := make_folds(data, cv, seed, 3).parts):
        return None, None
    return np.flatnonzero(parts[-1] & TRAIN).astype(np.int32), np.flatnonzero(parts[-1] & TEST)


def shuffled_folds(
    rows: int,
    count: int,
    seed: int,
    labels: Integers | None = None,
    groups: Integers | None = None,
    peers: Peers = ALONE,
) -> Pairs:
    """Up to `count` folds that keep the classes' shares, and any `groups` (from 0, none unused) whole."""
    units = peers.sum(rows) if groups is None else int(peers.largest(groups.max(initial=0))) + 1
    if units < 2:
        if groups is not None:
            raise ValueError("groups must hold at least two groups, so that one can be held out.")
        return []
    lots = _deal(rows, count := min(count, units), seed, labels, groups, peers)
    return ((np.flatnonzero(lots != lot), np.flatnonzero(lots == lot)) for lot in range(count))


def _deal(
    rows: int, count: int, seed: int, labels: Integers | None, groups: Integers | None, peers: Peers
) -> Integers:
    """Each row's lot. scikit-learn's splitters need all the rows in one place, and for groups take longer
    than the fit.
    """
    own = np.array([rows])
    if labels is not None:
        labels = labels.astype(np.int32, copy=False)
        own = np.bincount(labels, minlength=peers.largest(labels.max(initial=0)) + 1)
    sizes = peers.add(own)
    if groups is None:
        return _core.deal(rows, labels, peers.before(own).tolist(), sizes.tolist(), count, seed)
    # Groups are dealt out as rows would be, each under its rarest class.
    strata = np.zeros(peers.largest(groups.max(initial=0)) + 1, dtype=np.int32)
    if labels is not None:
        np.maximum.at(strata, groups, np.argsort(np.argsort(-sizes, kind="stable")).astype(np.int32)[labels])
    return _deal(len(strata), count, seed, peers.largest(strata), None, ALONE)[groups]


def _take(values: Array | None, rows: Integers) -> Array | None:
    return None if values is None else values[rows]


def _roles(rows: int, train: Integers, test: Integers) -> Integers:
    """One byte per row, where a list of row numbers would take eight."""
    roles = np.zeros(rows, dtype=np.int8)
    try:
        roles[train] |= TRAIN
        roles[test] |= TEST
    except IndexError as error:
        raise ValueError(f"cv gave a row that X doesn't have: {error}") from None
    return roles
