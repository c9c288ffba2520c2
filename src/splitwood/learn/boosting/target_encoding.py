"""Ordered target encoding of columns with many categories, for boosting.

A search among thousands of categories would memorise them. So the categories are sorted once by their mean
target, and the column is split as an ordered one. In training, a row is encoded from earlier rows alone, and
so never from its own target (Prokhorenkova and others, 2018).
"""

from dataclasses import dataclass, replace

import numpy as np

from splitwood.arrays import Array, Floats, Integers
from splitwood.data.communicator import Communicator
from splitwood.data.schema import Column

# A category's mean is smoothed with a prior of this many rows at the overall mean: fewer, the more that
# categories differ.
_FEWEST_PRIOR_ROWS, _MOST_PRIOR_ROWS = 0.01, 5.0
# The sorted categories are grouped, with ends at this many quantiles of the rows, and at this many of the
# widest steps between means.
_QUANTILES, _WIDE_STEPS = 32, 96


@dataclass(frozen=True, eq=False)
class TargetEncoded:
    """A column after target encoding."""

    column: Column  # ordered, with its categories sorted by their mean target
    values: Array  # (n_rows,), the code of the last category in each row's group
    ends: Floats  # (n_groups,), the code of each group's last category


def target_encode(
    column: Column,
    codes: Array,
    target: Floats,
    weights: Floats,
    blocks: Integers,
    comm: Communicator,
    earlier: Column | None = None,
) -> TargetEncoded:
    """Encode a column of category codes by the categories' mean target.

    `target` is (n_rows, n_dimensions), and is projected on the principal axis of the categories' means. Rows
    count as earlier or later by their `blocks`. A row of zero weight is encoded as a new row would be.
    `earlier` is a column whose order of categories must be kept.
    """
    count = len(column.categories)
    (rows,) = np.nonzero(codes >= 0)
    categories = codes[rows].astype(np.intp)
    weights = comm.on_grid(weights)
    centred = target - [comm.mean(dimension, weights) for dimension in target.T]
    residuals, weights, blocks = (centred * weights[:, None])[rows], weights[rows], blocks[rows]

    def by_category(amounts: Floats, places: Integers | slice = slice(None)) -> Floats:
        return comm.allreduce(np.bincount(categories[places], amounts[places], count).astype(float))

    sizes, sums = (
        by_category(weights),
        np.column_stack([by_category(comm.on_grid(dimension)) for dimension in residuals.T]),
    )
    axis = principal_axis(sums / np.sqrt(sizes + _MOST_PRIOR_ROWS)[:, None])
    residuals, totals = comm.on_grid((residuals * axis).sum(axis=1)), (sums * axis).sum(axis=1)
    prior_rows = _prior_rows(sizes, totals, residuals[weights > 0], weights[weights > 0], comm)
    means = totals / (sizes + prior_rows)

    seen, so_far, weight_so_far = means[categories], np.zeros(count), np.full(count, prior_rows)
    for block in range(comm.max(blocks.max(initial=0)) + 1):
        (places,) = np.nonzero((blocks == block) & (weights > 0))
        own = categories[places]
        seen[places] = so_far[own] / weight_so_far[own]
        so_far += by_category(residuals, places)
        weight_so_far += by_category(weights, places)

    order, all_names, unseen_category = np.flatnonzero(sizes), column.categories, column.unseen_category
    if unseen_category is None:
        # An extra category at the overall mean represents unseen ones. Each category's first rows train it.
        all_names = (*all_names, unseen_category := column.unused_name("(new)"))
        means, sizes = np.append(means, 0), np.append(sizes, 0)
    order = np.union1d(order, [all_names.index(unseen_category)])
    order = order[np.argsort(means[order], kind="stable")]
    names = earlier.categories if earlier else tuple(all_names[category] for category in order)
    lasts = _group_ends(ascending := means[order], sizes[order])
    between = (ascending[lasts[:-1]] + ascending[lasts[:-1] + 1]) / 2
    ends = np.floor(lasts * len(names) / len(order))
    values = np.full(len(codes), np.nan)
    values[rows] = ends[between.searchsorted(seen)]
    values[codes < 0] = ends[between.searchsorted(0)]
    if earlier is not None:
        return TargetEncoded(earlier, values, ends)
    encoded = replace(column, kind="ordered", categories=names, unseen_category=unseen_category)
    return TargetEncoded(encoded, values, ends)


def _prior_rows(
    sizes: Array, totals: Floats, residuals: Floats, weights: Floats, comm: Communicator
) -> float:
    """Return the prior's weight: the variance within categories over that between them, by moments."""
    present, rows = int(np.count_nonzero(sizes)), comm.sum(len(residuals))
    if rows - present < 30:
        return _MOST_PRIOR_ROWS
    explained = (totals[sizes > 0] ** 2 / sizes[sizes > 0]).sum()
    within = max(comm.total(residuals**2 / weights) - explained, 0) / (rows - present)
    between = (explained - present * within) / sizes.sum()
    return (
        float(np.clip(within / between, _FEWEST_PRIOR_ROWS, _MOST_PRIOR_ROWS))
        if between > 0
        else _MOST_PRIOR_ROWS
    )


def _group_ends(ascending: Floats, sizes: Floats) -> Integers:
    """Return each group's last position. Equal means share a group, and those at 0 get their own."""
    reach = np.cumsum(sizes)
    even = np.minimum(reach.searchsorted(np.linspace(0, reach[-1], _QUANTILES + 1)[1:]), len(reach) - 1)
    steps = np.diff(ascending)
    wide = np.argsort(-steps, kind="stable")[:_WIDE_STEPS]
    wide = wide[steps[wide] * 4 * _QUANTILES > np.sqrt(np.average(ascending**2, weights=sizes + 1e-9))]
    limits = np.r_[ascending[even], ascending[wide], ascending[ascending < 0][-1:], 0, ascending[-1]]
    return np.unique(ascending.searchsorted(limits, side="right") - 1)


def principal_axis(spread: Floats) -> Floats:
    """Return the direction in which the rows of `spread` vary most about 0."""
    if spread.shape[1] == 1:
        return np.ones(1)
    # Power iteration uses plain sums here, since a linear algebra library's last bits depend on its threads.
    axis = np.cos(np.arange(1.0, spread.shape[1] + 1) ** 2)
    for _ in range(20):
        axis = (spread * (spread * axis).sum(axis=1, keepdims=True)).sum(axis=0)
        axis /= np.abs(axis).max() or 1
    return axis
