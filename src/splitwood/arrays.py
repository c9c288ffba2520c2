"""Short names for the array types, and what the core asks of them."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.signedinteger[Any]]
Mask: TypeAlias = NDArray[np.bool_]


def aligned(value: Any) -> Any:
    """The core needs its arrays aligned, and those that Dask unpickles may not be."""
    return value.copy() if isinstance(value, np.ndarray) and not value.flags.aligned else value
