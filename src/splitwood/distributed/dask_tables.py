"""Turns the arguments of `fit` into partitions, when X is a Dask frame or array."""

import sys
from typing import Any

import numpy as np

from splitwood.data.lazy import is_lazy, is_lazy_array, opaque, partitions
from splitwood.distributed.partitions import Partition, Partitions


def as_partitions(given: Partition) -> Partitions:
    """Return the arguments as partitions. Without a Dask client, they are computed on this machine."""
    if isinstance(given.X, Partitions):
        return given.X
    from dask import delayed

    tables = partitions(given.X)
    beside = [
        _alongside(values, name, given.X, tables)
        for name, values in zip(Partition._fields[1:], given[1:], strict=True)
    ]
    readers = [delayed(Partition)(*own) for own in zip(tables, *beside, strict=True)]
    return _partitions_of(readers)


def _count_rows(table: Any) -> int:
    return np.shape(table)[0]


def _partitions_of(readers: list[Any]) -> Partitions:
    if (client := _current_client()) is None:
        return Partitions(readers)
    from splitwood.distributed.cluster.worker_group import Cluster

    return Partitions(readers, Cluster(client))


def _current_client() -> Any:
    try:
        return sys.modules["distributed"].get_client()
    except (KeyError, ValueError):
        return None


def _alongside(values: Any, name: str, X: Any, tables: list[Any]) -> list[Any]:
    """Split `y`, or another argument with a value for each row, to match X's partitions."""
    if not is_lazy(values):
        if np.ndim(values) == 0:
            return [values] * len(tables)
        ends = np.cumsum([*_partitions_of(tables).map(_count_rows)]).tolist()
        if len(values) != ends[-1]:
            raise ValueError(
                f"{name} must have a value for each of X's {ends[-1]:,} rows, but has {len(values):,}."
            )
        by_place = getattr(values, "iloc", values)
        return [opaque(by_place[begin:end]) for begin, end in zip([0, *ends], ends, strict=False)]
    if is_lazy_array(values) and is_lazy_array(X) and values.shape[0] == X.shape[0]:
        values = values.rechunk({0: X.chunks[0]})
    if len(own := partitions(values)) != len(tables):
        raise ValueError(
            f"X has {len(tables)} partitions and {name} has {len(own)}. Take both from one frame, so that "
            "their rows match, and as they are: .values can repartition them."
        )
    return own
