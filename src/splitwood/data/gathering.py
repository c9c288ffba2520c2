"""Takes some rows of a training set, which may be spread over workers, into one process."""

from dataclasses import replace
from typing import Any

import numpy as np

from splitwood.arrays import Integers
from splitwood.data.bin_codes import BinCodes
from splitwood.data.communicator import SINGLE_PROCESS
from splitwood.data.training_set import TableCache, TrainingSet

_BY_ROW = ("targets", "weights", "groups", "duplicates", "cv_groups")


def fetch_rows(data: TrainingSet, places: Integers, owner: int) -> TrainingSet | None:
    """Gather some rows on the worker `owner`. The others get None.

    `places` are ascending positions among all workers' rows of positive weight.
    """
    first = data.comm.exclusive_scan(len(data.rows))
    return _gather(
        data, data.rows[places[(places >= first) & (places < first + len(data.rows))] - first], owner
    )


def whole_table(data: TrainingSet) -> TrainingSet:
    """Return all the workers' rows, on every worker."""
    return data if data.comm.is_single else _gather(data, np.arange(len(data.targets)), None) or data


def _gather(data: TrainingSet, rows: Integers, owner: int | None) -> TrainingSet | None:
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
