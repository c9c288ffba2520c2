"""Reads `groups`: which rows aren't independent of each other."""

from hashlib import blake2b
from typing import Any

import numpy as np

from splitwood.arrays import Array, Integers
from splitwood.growth.peers import ALONE, Peers
from splitwood.table.cells import read_levels
from splitwood.table.levels import level_text
from splitwood.table.source import as_array, cells_of


def group_codes(groups: Any, rows: int) -> Integers:
    """From 0, in the order of their first rows. A row without a group is a group of its own."""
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
    places, levels = read_levels(cells)
    is_gap = np.array([*(level in ("", None) or level != level for level in levels), True])
    return renumbered(np.where(is_gap[places], len(levels) + np.arange(len(places)), places))


def renumbered(codes: Integers, peers: Peers = ALONE) -> Integers:
    """In the same order, with none unused."""
    sizes = peers.add(np.bincount(codes, minlength=peers.largest(codes.max(initial=0)) + 1))
    return (np.cumsum(sizes > 0) - 1)[codes]


def _by_first_row(codes: Integers) -> Integers:
    np.minimum.at(firsts := np.full(codes.max(initial=0) + 1, len(codes)), codes, np.arange(len(codes)))
    return renumbered(firsts[codes])


def group_keys(groups: Any, rows: int, first_row: int) -> Integers:
    """For a part of a table: a number for each row's group, which is the same in any other part."""
    places, levels = read_levels(cells_of(_checked(groups, rows)))
    texts = [*map(level_text, levels), None]
    digests = b"".join(
        blake2b((text or "").encode(errors="replace"), digest_size=8).digest() for text in texts
    )
    is_gap = np.array([text is None for text in texts])[places]
    return np.where(is_gap, first_row + np.arange(rows), np.frombuffer(digests, "<i8")[places])
