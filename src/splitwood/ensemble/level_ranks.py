"""Columns with many levels, for boosting.

A search among thousands of levels would memorise them. So the levels are ranked once by their mean target,
and the column is split as an ordered one. In training, a row's level is ranked by earlier rows alone, and
so never by the row's own target (Prokhorenkova and others, 2018).
"""

from dataclasses import dataclass, replace

import numpy as np

from splitwood.arrays import Array, Floats, Integers
from splitwood.table.schema import Column

# A level's mean counts this many rows at the overall mean besides its own.
_PRIOR_ROWS = 5
_GROUPS = 32


@dataclass(frozen=True, eq=False)
class Ranked:
    column: Column  # ordered by rank
    values: Array  # by row: the code of the last level in its group
    ends: Floats  # those codes


def rank_levels(
    column: Column,
    codes: Array,
    target: Floats,
    weights: Floats,
    blocks: Integers,
    order: tuple[str, ...] | None = None,
) -> Ranked:
    """`target` is rows x dimensions, of which the levels' means' principal one is used. Rows come in the
    order of their `blocks`, and one that weighs 0 is ranked as a new row would be. `order` is an earlier
    ranking to keep.
    """
    count = len(column.levels)
    (rows,) = np.nonzero(codes >= 0)
    levels = codes[rows].astype(np.intp)
    centred = target - np.average(target, axis=0, weights=weights)
    pulls, weights, blocks = (centred * weights[:, None])[rows], weights[rows], blocks[rows]
    totals = np.bincount(levels, weights, count) + _PRIOR_ROWS
    sums = np.column_stack([np.bincount(levels, part, count) for part in pulls.T])
    axis = _principal_axis(sums / np.sqrt(totals)[:, None])
    pulls, means = (pulls * axis).sum(axis=1), (sums * axis).sum(axis=1) / totals

    seen, so_far, weight_so_far = means[levels], np.zeros(count), np.full(count, float(_PRIOR_ROWS))
    for block in range(blocks.max(initial=0) + 1):
        (places,) = np.nonzero((blocks == block) & (weights > 0))
        own = levels[places]
        seen[places] = so_far[own] / weight_so_far[own]
        np.add.at(so_far, own, pulls[places])
        np.add.at(weight_so_far, own, weights[places])

    (ranking,) = np.nonzero(totals > _PRIOR_ROWS)
    ranking = ranking[np.argsort(means[ranking], kind="stable")]
    names = order or tuple(column.levels[level] for level in ranking)
    values = np.where(codes < 0, -1, np.nan)
    if not len(ranking):
        return Ranked(replace(column, kind="ordered", levels=names), values, np.zeros(1))
    # Levels with one mean stay in one group.
    ascending = means[ranking]
    reach = np.cumsum(totals[ranking] - _PRIOR_ROWS)
    limits = np.unique(
        ascending[np.minimum(reach.searchsorted(np.linspace(0, reach[-1], _GROUPS + 1)[1:]), len(reach) - 1)]
    )
    lasts = ascending.searchsorted(limits, side="right") - 1
    between = (ascending[lasts[:-1]] + ascending[lasts[:-1] + 1]) / 2
    ends = np.floor(lasts * len(names) / len(ranking))
    values[rows] = ends[between.searchsorted(seen)]
    return Ranked(replace(column, kind="ordered", levels=names), values, ends)


def _principal_axis(spread: Floats) -> Floats:
    if spread.shape[1] == 1:
        return np.ones(1)
    # Power iteration in plain sums, since a linear algebra library's last bits depend on its threads.
    axis = np.cos(np.arange(1.0, spread.shape[1] + 1) ** 2)
    for _ in range(20):
        axis = (spread * (spread * axis).sum(axis=1, keepdims=True)).sum(axis=0)
        axis /= np.abs(axis).max() or 1
    return axis
