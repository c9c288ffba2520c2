"""Reads the exact engine's scans, so that a method chooses its columns alike in dense and sparse tables."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from splitwood import _core
from splitwood.arrays import Array, Floats, Integers


class Scan(NamedTuple):
    """What the core found in some columns of some nodes."""

    nodes: Integers
    statistics: Array  # (n_statistics, n_columns, n_nodes)
    columns: Any = slice(None)  # an index that picks them from all the columns


def scan_each(frontier: _core.Frontier, nodes: Integers, statistics: int) -> Iterator[Scan]:
    """Yield each node's scan of a sparse table, which has only the columns that aren't all 0 there."""
    starts, columns, found = frontier.scan_sparse(nodes, statistics)
    found = found.reshape(statistics, -1, 1)
    for place, (begin, end) in enumerate(pairwise(starts.tolist())):
        yield Scan(nodes[place : place + 1], found[:, begin:end], columns[begin:end])


def choose_columns(
    frontier: _core.Frontier,
    nodes: Integers,
    statistics: int,
    choose: Callable[[Scan], tuple[Integers, Floats]],
) -> tuple[Integers, Floats]:
    """Return each node's column and score. `choose` gives them as places among a scan's columns."""
    if not frontier.is_sparse:
        return choose(Scan(nodes, frontier.scan(nodes, statistics)))
    columns, scores = np.zeros(len(nodes), np.intp), np.full(len(nodes), -np.inf)
    for place, found in enumerate(scan_each(frontier, nodes, statistics)):
        if found.statistics.size:
            (best,), (scores[place],) = choose(found)
            columns[place] = found.columns[best]
    return columns, scores
