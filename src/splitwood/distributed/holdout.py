"""Chooses held-out rows by a hash, so that each partition can decide for its own rows."""

import numpy as np

from splitwood.arrays import Integers, Mask
from splitwood.data.bins import hash63
from splitwood.data.dataset import Dataset
from splitwood.data.duplicates import merge_groups_by_duplicates


def is_held_out(keys: Integers, share: float) -> Mask:
    """Return which keys are held out. Equal keys get the same answer."""
    # The complement makes this independent of the hash that samples rows for the bins.
    return hash63(~keys) < share * 2.0**63


def held_out_with_duplicates(shard: Dataset, share: float) -> Mask | None:
    """Return which rows of the whole table to hold out with their duplicates, or None if it has none."""
    if shard.duplicates is None:
        return None
    rows, numbers = shard.duplicates
    cv_groups = merge_groups_by_duplicates(
        numbers, None if shard.groups is None else shard.groups[rows], shard.comm
    )
    chosen = np.zeros(len(shard.y), dtype=bool)
    chosen[rows] = is_held_out(cv_groups.astype(np.int64), share)
    return shard.comm.concatenate(chosen)
