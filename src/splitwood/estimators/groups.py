"""Reads `groups`: which rows aren't independent of each other."""

from typing import Any

import numpy as np

from splitwood.arrays import Integers
from splitwood.table.cells import read_levels
from splitwood.table.source import as_array, cells_of


def group_codes(groups: Any, rows: int) -> Integers:
    """From 0, with none unused. A row without a group is a group of its own."""
    values = as_array(groups)
    if values.shape != (rows,):
        raise ValueError(
            f"groups must have one value for each of X's {rows:,} rows, not shape {values.shape}."
        )
    if values.dtype.kind in "iu" and values.min() >= 0 and values.max() < 2 * rows:
        return renumbered(values.astype(np.intp))
    return cell_groups(cells_of(values))


def cell_groups(cells: Any) -> Integers:
    places, levels = read_levels(cells)
    is_gap = np.array([*(level in ("", None) or level != level for level in levels), True])
    return renumbered(np.where(is_gap[places], len(levels) + np.arange(len(places)), places))


def renumbered(codes: Integers) -> Integers:
    """In the same order, with none unused."""
    return (np.cumsum(np.bincount(codes) > 0) - 1)[codes]
