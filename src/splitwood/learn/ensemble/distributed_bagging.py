"""Grows bagged trees on a cluster, where each tree is grown whole by one worker."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from splitwood import _core, progress
from splitwood.arrays import Integers
from splitwood.data.bin_codes import BinCodes
from splitwood.data.bins import Bins, draw_among, find_bins
from splitwood.data.communicator import SINGLE_PROCESS, Communicator
from splitwood.data.training_set import TableCache, TrainingSet
from splitwood.learn.ensemble.bags import Bag, grow_bagged
from splitwood.learn.ensemble.sampling import Population
from splitwood.learn.tree.base import TreeMaker
from splitwood.model.tree import Tree

_TREES_PER_THREAD_AT_ONCE = 4
_BY_ROW = ("targets", "weights", "groups", "duplicates", "cv_groups")


def grow_distributed(
    data: TrainingSet,
    population: Population,
    bags: list[Bag],
    make_tree: TreeMaker,
    max_bins: int | None,
    worker_group: Communicator,
) -> list[Tree]:
    """Grow the bags' trees across the workers, each of which holds the whole table or a shard.

    The first worker gets all the trees back. The others get only one, since their models aren't used.
    """
    done = worker_group.checkpoint_keys()
    waiting = [bag for bag in bags if bag.number not in done]
    if data.comm.is_single:
        size = worker_group.world_size * _TREES_PER_THREAD_AT_ONCE * worker_group.max(data.threads)
        for batch in _batches(waiting, size, len(bags)):
            own = batch[worker_group.rank :: worker_group.world_size]
            with progress.unreported():
                trees = grow_bagged(data, population, own, make_tree)
            worker_group.save_checkpoints({bag.number: tree for bag, tree in zip(own, trees, strict=True)})
    else:
        bins = _bins_of(data, max_bins) if max_bins and not data.is_binned else []
        for batch in _batches(waiting, worker_group.world_size, len(bags)):
            samples = [
                (bag, _fetch_sample(data, bag, population, bins, owner)) for owner, bag in enumerate(batch)
            ]
            with progress.unreported():
                worker_group.save_checkpoints(
                    {bag.number: bag.grow(sample, make_tree) for bag, sample in samples if sample}
                )
    return [
        tree
        for _, tree in sorted(worker_group.load_checkpoints(None if worker_group.rank == 0 else [0]).items())
    ]


def _batches(waiting: list[Bag], size: int, trees: int) -> Iterator[list[Bag]]:
    for first in range(0, len(waiting), size):
        progress.report(1 - (len(waiting) - first) / trees)
        yield waiting[first : first + size]


def _bins_of(data: TrainingSet, max_bins: int) -> list[Bins | None]:
    drawn = draw_among(data.rows, data.comm, len(data.columns), max_bins)
    return [
        None
        if kind == _core.Kind.category
        else find_bins(data.with_positive_weight(values), drawn, kind, max_bins, data.comm)
        for values, kind in zip(data.columns, data.schema.kinds, strict=True)
    ]


def _fetch_sample(
    data: TrainingSet, bag: Bag, population: Population, bins: list[Bins | None], owner: int
) -> TrainingSet | None:
    """Gather the bag's rows and weights on the worker `owner`. The others get None."""
    places, times = np.unique(bag.draw(population), return_counts=True)
    weights = times.astype(np.float64) if population.weights is None else times * population.weights[places]
    if (sample := fetch_rows(data, places, owner)) is None:
        return None
    sample.cache.bins = bins
    return replace(sample, weights=weights)


def fetch_rows(data: TrainingSet, places: Integers, owner: int) -> TrainingSet | None:
    """Gather some rows on the worker `owner`. The others get None.

    `places` are ascending positions among all workers' rows of positive weight.
    """
    first = data.comm.exclusive_scan(len(data.rows))
    rows = data.rows[places[(places >= first) & (places < first + len(data.rows))] - first]
    fields = {name: own[rows] for name in _BY_ROW if (own := getattr(data, name)) is not None}
    pieces = data.comm.allgather([*fields.values(), *(values.take(rows) for values in data.columns)], owner)
    if not pieces:
        return None
    joined = [*map(_concatenate, zip(*pieces, strict=True))]
    return replace(
        data,
        **dict(zip(fields, joined, strict=False)),
        columns=joined[len(fields) :],
        cache=TableCache(data.threads),
        comm=SINGLE_PROCESS,
    )


def _concatenate(pieces: tuple[Any, ...]) -> Any:
    if len(pieces) == 1:
        return pieces[0]
    if isinstance(pieces[0], BinCodes):
        return replace(pieces[0], codes=np.concatenate([piece.codes for piece in pieces]))
    return np.concatenate(pieces)
