"""The messages between the workers and the coordinator."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from splitwood.arrays import Array


@dataclass(frozen=True)
class Request:
    """A worker's call of a `Communicator` method, or the end of its fit."""

    kind: Literal[
        "allreduce", "allgather", "save_checkpoints", "checkpoint_keys", "load_checkpoints", "done", "failed"
    ]
    content: Any = None
    progress: float = 0.0


@dataclass(frozen=True)
class Reply:
    content: Any = None


@dataclass(frozen=True)
class PackedArray:
    """An array that is sent without its zeros if it is mostly zeros, as a small node's histograms are."""

    shape: tuple[int, ...]
    values: Array
    places: Array | None = None

    @staticmethod
    def of(array: Array) -> "PackedArray":
        is_used = (flat := array.ravel()) != 0
        if 4 * np.count_nonzero(is_used) > len(flat):
            return PackedArray(array.shape, flat)
        places = np.flatnonzero(is_used)
        return PackedArray(array.shape, flat[places], places.astype(np.min_scalar_type(len(flat))))

    @property
    def nbytes(self) -> int:
        return self.values.nbytes + (0 if self.places is None else self.places.nbytes)

    def unpack(self) -> Array:
        return self.values.reshape(self.shape) if self.places is None else sum_arrays([self])


def sum_arrays(arrays: list[PackedArray]) -> Array:
    total = np.zeros(arrays[0].shape, arrays[0].values.dtype)
    for array in arrays:
        total.ravel()[slice(None) if array.places is None else array.places] += array.values
    return total
