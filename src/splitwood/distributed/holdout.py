"""Chooses rows to score on from a table in parts, by a hash, so that the parts needn't meet."""

import numpy as np

from splitwood.arrays import Integers, Mask
from splitwood.data.bins import scrambled
from splitwood.data.copies import units_of
from splitwood.data.dataset import Dataset


def is_held_out(keys: Integers, share: float) -> Mask:
    """Rows with one key fall on one side."""
    # Not the hash that samples the rows for their bins.
    return scrambled(~keys) < share * 2.0**63


def held_out_with_copies(shard: Dataset, share: float) -> Mask | None:
    """By row of the whole table; None if it has no copies."""
    if shard.copies is None:
        return None
    rows, numbers = shard.copies
    units = units_of(numbers, None if shard.groups is None else shard.groups[rows], shard.comm)
    chosen = np.zeros(len(shard.y), dtype=bool)
    chosen[rows] = is_held_out(units.astype(np.int64), share)
    return shard.comm.concatenate(chosen)
