"""What passes between the peers and the client."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from splitwood.arrays import Array, aligned


@dataclass(frozen=True)
class Request:
    """One of the calls of splitwood.data.communicator.Peers, or the end of a peer's fit."""

    kind: Literal["add", "gather", "keep", "kept", "recall", "done", "failed"]
    content: Any = None
    progress: float = 0.0


@dataclass(frozen=True)
class Reply:
    content: Any = None


@dataclass(frozen=True)
class Amounts:
    """An array, without its zeros if it is mostly those, as a small node's tallies are."""

    shape: tuple[int, ...]
    values: Array
    places: Array | None = None

    @staticmethod
    def of(array: Array) -> "Amounts":
        is_used = (flat := array.ravel()) != 0
        if 4 * np.count_nonzero(is_used) > len(flat):
            return Amounts(array.shape, flat)
        places = np.flatnonzero(is_used)
        return Amounts(array.shape, flat[places], places.astype(np.min_scalar_type(len(flat))))

    @property
    def nbytes(self) -> int:
        return self.values.nbytes + (0 if self.places is None else self.places.nbytes)

    def whole(self) -> Array:
        return aligned(self.values).reshape(self.shape) if self.places is None else added([self])


def added(parts: list[Amounts]) -> Array:
    total = np.zeros(parts[0].shape, parts[0].values.dtype)
    for part in parts:
        total.ravel()[slice(None) if part.places is None else part.places] += part.values
    return total
