"""Reads `groups`: which rows aren't independent of each other."""

from hashlib import blake2b
from typing import Any

import numpy as np

from splitwood.arrays import Array, Integers
from splitwood.data.categories import category_text
from splitwood.data.cells import read_categories
from splitwood.data.communicator import SINGLE_PROCESS, Communicator
from splitwood.data.source import as_array, cells_of


def group_codes(groups: Any, rows: int) -> Integers:
    """Number the groups from 0, in the order of their first rows. A row without one is its own group."""
    values = _checked(groups, rows)
    if values.dtype.kind in "iu" and values.min() >= 0 and values.max() < 2 * rows:
        return _by_first_row(values.astype(np.intp))
    return _by_first_row(cell_groups(cells_of(values)))


def _checked(groups: Any, rows: int) -> Array:
    values = as_array(groups)
    if values.shape != (rows,):
        raise ValueError(
            f"groups must have one value for each of X's {rows:,} rows, not shape {values.shape}."
        )
    return values


def cell_groups(cells: Any) -> Integers:
    places, categories = read_categories(cells)
    is_missing = np.array(
        [*(category in ("", None) or category != category for category in categories), True]
    )
    return renumbered(np.where(is_missing[places], len(categories) + np.arange(len(places)), places))


def renumbered(codes: Integers, comm: Communicator = SINGLE_PROCESS) -> Integers:
    """Return the codes renumbered consecutively from 0, in the same order."""
    sizes = comm.allreduce(np.bincount(codes, minlength=comm.max(codes.max(initial=0)) + 1))
    return (np.cumsum(sizes > 0) - 1)[codes]


def _by_first_row(codes: Integers) -> Integers:
    np.minimum.at(firsts := np.full(codes.max(initial=0) + 1, len(codes)), codes, np.arange(len(codes)))
    return renumbered(firsts[codes])


def group_keys(groups: Any, rows: int, first_row: int) -> Integers:
    """Return a key for the group of each row of a partition, which is the same in any other partition."""
    places, categories = read_categories(cells_of(_checked(groups, rows)))
    texts = [*map(category_text, categories), None]
    digests = b"".join(
        blake2b((text or "").encode(errors="replace"), digest_size=8).digest() for text in texts
    )
    is_missing = np.array([text is None for text in texts])[places]
    return np.where(is_missing, first_row + np.arange(rows), np.frombuffer(digests, "<i8")[places])
