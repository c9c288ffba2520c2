"""Columns with many levels, for boosting.

A search among thousands of levels would memorise them. So the levels are ranked once by their mean target,
and the column is split as an ordered one. In training, a row's level is ranked by earlier rows alone, and
so never by the row's own target (Prokhorenkova and others, 2018).
"""

from dataclasses import dataclass, replace

import numpy as np

from splitwood.arrays import Array, Floats, Integers
from splitwood.growth.peers import Peers
from splitwood.table.schema import Column

# A level's mean counts some rows at the overall mean besides its own: fewer, the more that levels differ.
_FEWEST_PRIOR_ROWS, _MOST_PRIOR_ROWS = 0.01, 5.0
# Groups end at so many quantiles of the rows, and at so many of the widest steps between levels.
_QUANTILES, _WIDE_STEPS = 32, 96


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
    peers: Peers,
    earlier: Column | None = None,
) -> Ranked:
    """`target` is rows x dimensions, of which the levels' means' principal one is used. Rows come in the
    order of their `blocks`, and one that weighs 0 is ranked as a new row would be. `earlier` is a
    ranking to keep.
    """
    count = len(column.levels)
    (rows,) = np.nonzero(codes >= 0)
    levels = codes[rows].astype(np.intp)
    weights = peers.on_grid(weights)
    centred = target - [peers.mean(part, weights) for part in target.T]
    pulls, weights, blocks = (centred * weights[:, None])[rows], weights[rows], blocks[rows]

    def by_level(amounts: Floats, places: Integers | slice = slice(None)) -> Floats:
        return peers.add(np.bincount(levels[places], amounts[places], count).astype(float))

    sizes, sums = by_level(weights), np.column_stack([by_level(peers.on_grid(part)) for part in pulls.T])
    axis = _principal_axis(sums / np.sqrt(sizes + _MOST_PRIOR_ROWS)[:, None])
    pulls, totals = peers.on_grid((pulls * axis).sum(axis=1)), (sums * axis).sum(axis=1)
    prior_rows = _prior_rows(sizes, totals, pulls[weights > 0], weights[weights > 0], peers)
    means = totals / (sizes + prior_rows)

    seen, so_far, weight_so_far = means[levels], np.zeros(count), np.full(count, prior_rows)
    for block in range(peers.largest(blocks.max(initial=0)) + 1):
        (places,) = np.nonzero((blocks == block) & (weights > 0))
        own = levels[places]
        seen[places] = so_far[own] / weight_so_far[own]
        so_far += by_level(pulls, places)
        weight_so_far += by_level(weights, places)

    ranking, all_names, stand_in = np.flatnonzero(sizes), column.levels, column.stand_in
    if stand_in is None:
        # One more level, at the overall mean, stands in for new ones. It trains on each level's first rows.
        all_names = (*all_names, stand_in := column.unused_name("(new)"))
        means, sizes = np.append(means, 0), np.append(sizes, 0)
    ranking = np.union1d(ranking, [all_names.index(stand_in)])
    ranking = ranking[np.argsort(means[ranking], kind="stable")]
    names = earlier.levels if earlier else tuple(all_names[level] for level in ranking)
    lasts = _group_ends(ascending := means[ranking], sizes[ranking])
    between = (ascending[lasts[:-1]] + ascending[lasts[:-1] + 1]) / 2
    ends = np.floor(lasts * len(names) / len(ranking))
    values = np.full(len(codes), np.nan)
    values[rows] = ends[between.searchsorted(seen)]
    values[codes < 0] = ends[between.searchsorted(0)]
    if earlier is not None:
        return Ranked(earlier, values, ends)
    ranked = replace(column, kind="ordered", levels=names, stand_in=stand_in)
    return Ranked(ranked, values, ends)


def _prior_rows(sizes: Array, totals: Floats, pulls: Floats, weights: Floats, peers: Peers) -> float:
    """The variance within levels over that between them, by the method of moments."""
    present, rows = int(np.count_nonzero(sizes)), peers.sum(len(pulls))
    if rows - present < 30:
        return _MOST_PRIOR_ROWS
    explained = (totals[sizes > 0] ** 2 / sizes[sizes > 0]).sum()
    within = max(peers.total(pulls**2 / weights) - explained, 0) / (rows - present)
    between = (explained - present * within) / sizes.sum()
    return (
        float(np.clip(within / between, _FEWEST_PRIOR_ROWS, _MOST_PRIOR_ROWS))
        if between > 0
        else _MOST_PRIOR_ROWS
    )


def _group_ends(ascending: Floats, sizes: Floats) -> Integers:
    """Each group's last place. Levels with one mean stay together, and those at 0 stand alone."""
    reach = np.cumsum(sizes)
    even = np.minimum(reach.searchsorted(np.linspace(0, reach[-1], _QUANTILES + 1)[1:]), len(reach) - 1)
    steps = np.diff(ascending)
    wide = np.argsort(-steps, kind="stable")[:_WIDE_STEPS]
    wide = wide[steps[wide] * 4 * _QUANTILES > np.sqrt(np.average(ascending**2, weights=sizes + 1e-9))]
    limits = np.r_[ascending[even], ascending[wide], ascending[ascending < 0][-1:], 0, ascending[-1]]
    return np.unique(ascending.searchsorted(limits, side="right") - 1)


def _principal_axis(spread: Floats) -> Floats:
    if spread.shape[1] == 1:
        return np.ones(1)
    # Power iteration in plain sums, since a linear algebra library's last bits depend on its threads.
    axis = np.cos(np.arange(1.0, spread.shape[1] + 1) ** 2)
    for _ in range(20):
        axis = (spread * (spread * axis).sum(axis=1, keepdims=True)).sum(axis=0)
        axis /= np.abs(axis).max() or 1
    return axis
