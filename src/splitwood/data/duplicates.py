"""Finds duplicate rows, or copies, so that no fold or bootstrap sample separates them.

In a coarse table, one with few distinct rows, rows are equal by chance. New rows will match those just as
often, so they aren't copies. docs/validation.md has the rules.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from splitwood import _core
from splitwood.arrays import Array, Floats, Integers, Mask
from splitwood.data.bins import hash63
from splitwood.data.communicator import Communicator
from splitwood.data.sparse import Encoded, SparseColumn

# Limits on the sample of each column's values, and on the rows that are compared with each other.
_MOST_VALUES, _FEWEST_VALUES, _MOST_CELLS = 16_384, 1024, 4_000_000
_MOST_ROWS_COMPARED = 65_536
# With fewer distinct rows than the first, or the second as many rows for each, a table is coarse.
_FEWEST_DISTINCT, _COMMON_ROWS = 20, 8
# Fewer copies than this share of the rows change no score.
_LEAST_SHARE = 0.002
# Copies agree on the target. Rows that only share a place or a product disagree far more often than this.
_MOST_DISAGREEMENT = 0.25
_SIMULATED_ROWS = 256
_DISTINCT_IN_ID = 0.98
_MOST_BATCHES = 5  # a column with more values, such as a panel's months, is a predictor


class Hashes(NamedTuple):
    """The hashes of the rows of positive weight, on one of the `column_sets_to_compare`."""

    by_row: Array
    # Computes the share of rows that would equal another if the columns were independent, which is slow.
    chance: Callable[[], float]


def sampled_places(first: int, rows: int, all_rows: int, columns: int) -> slice:
    """Return the sample's positions among `rows` rows that follow `first` others, for any partitioning."""
    step = -(-all_rows // min(max(_MOST_CELLS // columns, _FEWEST_VALUES), _MOST_VALUES))
    return slice(-first % step, rows, step)


def is_id(sample: Array) -> bool:
    """Return whether a column holds whole numbers or categories that hardly ever repeat."""
    known = sample[~np.isnan(sample)]
    head = known[:: len(known) // 32 + 1].tolist()
    if not head or not all(map(float.is_integer, head)) or len(set(head)) < 0.8 * len(head):
        return False  # a quick exit for the usual case
    known.sort()
    distinct = 1 + np.count_nonzero(known[1:] != known[:-1])
    return bool(distinct >= _DISTINCT_IN_ID * len(known) and (known == np.round(known)).all())


def _is_measurement(sample: Array) -> bool:
    """Return whether a column's first few values already show that it is neither an id nor a batch label."""
    head = set(sample[: 2 * _MOST_BATCHES].tolist())
    return len(head) > _MOST_BATCHES and any(value % 1 > 0 for value in head)


def count_changes(sample: Array) -> int:
    """Return how often a value differs from the one before it, ignoring missing values."""
    known = sample[~np.isnan(sample)]
    return int(np.count_nonzero(known[1:] != known[:-1]))


def is_batch_label(sample: Array, changes: int, rows: int) -> bool:
    """Return whether a column may name each row's source file: a few values, in runs or equally often."""
    if len(set(sample[:: len(sample) // 64 + 1].tolist())) > _MOST_BATCHES:
        return False  # a quick exit for the usual case
    counts = np.unique(sample[~np.isnan(sample)], return_counts=True)[1]
    if not 1 < len(counts) <= _MOST_BATCHES or counts.sum() < len(sample):
        return False
    noise = 0 if len(sample) == rows else 0.05 * counts.max()
    return bool(changes < len(counts) or np.ptp(counts) <= noise)


def column_sets_to_compare(
    kinds: Sequence[_core.Kind], samples: Iterable[tuple[Array, int] | None], rows: int
) -> list[list[int]]:
    """Return the sets of columns to compare rows on, given each column's sample and its `count_changes`.

    A copy may have an id, a date or a batch label of its own, so the first set leaves those out. The table
    may then be too coarse to tell, so a second set leaves out only the ids. A column that has no sample is
    always compared.
    """
    loose, strict, date = [], [], _core.Kind.date
    for feature, found in enumerate(samples):
        if found and is_id(found[0]):
            continue
        strict.append(feature)
        if kinds[feature] is not date and not (found and is_batch_label(*found, rows)):
            loose.append(feature)
    return [loose, strict] if 0 < len(loose) < len(strict) else [strict]


def chance_of_duplicate(samples: Iterable[Array], rows: int) -> float:
    """Estimate the share of `rows` rows that would equal another if the columns were independent."""
    generator, matching_rows = np.random.default_rng(0), np.full(_SIMULATED_ROWS, rows - 1.0)
    for sample in samples:
        values, counts = np.unique(sample, return_counts=True)
        matches = (counts - 1) / max(len(sample) - 1, 1)
        if len(steps := np.diff(values[np.isfinite(values)])) >= _FEWEST_DISTINCT:
            # A measurement that could have taken many values between its neighbours repeats less by chance.
            matches[counts * _FEWEST_DISTINCT <= len(sample)] *= steps.min() / np.median(steps)
        matching_rows *= matches[
            counts.cumsum().searchsorted(generator.integers(len(sample), size=len(matching_rows)), "right")
        ]
        if matching_rows.mean() < _LEAST_SHARE / 10:
            break
    return float(-np.expm1(-matching_rows).mean())


def hash_table(
    columns: Sequence[Encoded], kinds: Sequence[_core.Kind], rows: Integers, threads: int
) -> Iterator[Hashes]:
    """Yield the hashes of `rows` for each set of columns to compare, for a table that isn't partitioned."""
    length, places = len(columns[0]), sampled_places(0, len(rows), len(rows), len(columns))
    chosen, row_count = places if len(rows) == length else rows[places], len(rows)

    def sample(values: Encoded) -> Array:
        return (values.dense() if isinstance(values, SparseColumn) else values)[chosen]

    def sample_with_changes(values: Encoded) -> tuple[Array, int] | None:
        if type(values) is SparseColumn and 2 * (values.end - values.begin) < row_count:
            return None
        return None if _is_measurement(own := sample(values)) else (own, count_changes(own))

    def chance(features: list[int]) -> float:
        return chance_of_duplicate((sample(columns[feature]) for feature in features), len(rows))

    for features in column_sets_to_compare(kinds, map(sample_with_changes, columns), len(rows)):
        hashes = _core.hash_rows([columns[feature] for feature in features], length, threads)
        yield Hashes(hashes if len(rows) == length else hashes[rows], partial(chance, features))


def find_duplicates(tries: Iterable[Hashes], targets: Floats, comm: Communicator) -> Integers | None:
    """Number the rows from 0, in the order of first appearance, so that copies share a number.

    Return None if there are no copies. `targets` is for the same rows as the hashes.
    """
    for hashes in tries:
        if (numbers := _find_by(hashes, targets, comm)) is not None:
            return numbers
    return None


def _find_by(hashes: Hashes, targets: Floats, comm: Communicator) -> Integers | None:
    keys, share = hashes.by_row, _MOST_ROWS_COMPARED / comm.sum(len(hashes.by_row))
    # Sampling by hash keeps equal rows together.
    chosen = slice(None) if share >= 1 else np.flatnonzero(keys < np.uint64(share * 2.0**64))
    sample = comm.concatenate(keys[chosen])
    ascending = np.sort(sample)
    if np.count_nonzero(ascending[1:] == ascending[:-1]) <= max(_LEAST_SHARE * len(sample), 2):
        return None
    target_hashes = comm.concatenate(_hash_targets(targets[chosen]))
    alike, same = _Sets.of(sample), _Sets.of(sample + target_hashes)
    times = int(np.gcd.reduce(same.sizes))  # how many times the whole table is repeated
    if len(same.sizes) < _FEWEST_DISTINCT or len(sample) >= times * _COMMON_ROWS * len(alike.sizes):
        return None

    is_mixed = np.bincount(alike.places[same.firsts]) > 1
    # A common row, such as one of all zeros, may stand among real copies.
    is_common = (alike.sizes >= times * _COMMON_ROWS) & (is_mixed | (10 * alike.sizes > len(sample)))
    if _agree_as_copies_do(alike, is_mixed, target_hashes) and _are_beyond_chance(
        alike, is_common, hashes.chance()
    ):
        return _numbered(keys, np.isin(keys, alike.keys[is_common]), comm)
    # Where the predictors are coarse, the target can still tell copies from rows that are only alike.
    if not is_mixed.any():
        return None
    keys = keys + _hash_targets(targets)
    if times > 1:
        codes = comm.codes(keys)
        return comm.codes(hash63(codes) + _ranks_within(codes, comm) // times)
    is_fine = len(np.unique(target_hashes)) >= 0.9 * len(same.sizes)
    if is_fine and len(sample) - len(same.sizes) > max(_LEAST_SHARE * len(sample), 2):
        return _numbered(keys, np.isin(keys, same.keys[same.sizes >= _COMMON_ROWS]), comm)
    return None


class _Sets(NamedTuple):
    """The sets of rows that have equal hashes."""

    keys: Array
    firsts: Integers
    places: Integers  # each row's set
    sizes: Integers

    @staticmethod
    def of(hashes: Array) -> "_Sets":
        return _Sets(*np.unique(hashes, return_index=True, return_inverse=True, return_counts=True))


def _hash_targets(targets: Floats) -> Array:
    # The second hash tells the target from the first column. Otherwise swapping the two would change nothing.
    return hash63(_core.hash_rows(list(targets.T), len(targets), 1)).astype(np.uint64)


def _agree_as_copies_do(alike: _Sets, is_mixed: Mask, target_hashes: Array) -> bool:
    """Return whether far fewer sets mix different targets than would if targets were assigned at random."""
    rows_by_target, targets_with = np.unique(
        np.unique(target_hashes, return_counts=True)[1], return_counts=True
    )
    sizes, sets_with = np.unique(alike.sizes[alike.sizes > 1], return_counts=True)
    all_agree = (targets_with * (rows_by_target / len(target_hashes)) ** sizes[:, None]).sum(axis=1)
    return bool(is_mixed.sum() <= _MOST_DISAGREEMENT * (sets_with * (1 - all_agree)).sum())


def _are_beyond_chance(alike: _Sets, is_common: Mask, chance: float) -> bool:
    """Return whether chance explains at most half of the rows that would be taken for copies."""
    shares = alike.sizes / alike.sizes.sum()
    repeated, common = shares[alike.sizes > 1].sum(), shares[is_common].sum()
    return bool(2 * (repeated - chance) >= repeated - common > _LEAST_SHARE)


def _numbered(keys: Array, is_apart: Mask, comm: Communicator) -> Integers:
    """Number the rows by their keys, except that each row marked `is_apart` gets its own number."""
    places = comm.exclusive_scan(len(keys)) + np.arange(len(keys))
    return comm.codes(np.where(is_apart, hash63(places).astype(np.uint64), keys))


def _ranks_within(codes: Integers, comm: Communicator) -> Integers:
    """Return for each row how many earlier rows have its code."""
    sizes = np.bincount(codes, minlength=comm.max(codes.max(initial=0)) + 1)
    ranks = np.empty(len(codes), dtype=np.int64)
    ranks[np.argsort(codes, kind="stable")] = np.arange(len(codes)) - np.repeat(sizes.cumsum() - sizes, sizes)
    return ranks + comm.exclusive_scan(sizes)[codes]


def merge_groups_by_duplicates(duplicates: Integers, groups: Integers | None, comm: Communicator) -> Integers:
    """Number the sets of rows that must stay together.

    Groups that share copies become one, unless a chain of them would take in a fifth of all groups.
    """
    if groups is None:
        return duplicates
    count = comm.max(groups.max(initial=0)) + 1
    last = np.zeros(comm.max(duplicates.max(initial=0)) + 1, int)
    np.maximum.at(last, duplicates, groups)
    others = comm.max(last)[duplicates]
    links = comm.concatenate(np.c_[groups, others][groups != others])
    if not len(links):
        return groups
    from scipy.sparse import coo_matrix
    from scipy.sparse.csgraph import connected_components

    graph = coo_matrix((np.ones(len(links)), links.T), (count, count))
    _, joined = connected_components(graph, directed=False)
    return joined[groups] if 5 * np.bincount(joined).max() <= count else groups
