"""Short names for the array types, and small helpers for arrays."""

import numbers
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.signedinteger[Any]]
Mask: TypeAlias = NDArray[np.bool_]


def is_whole(value: Any) -> bool:
    """Return whether the value is an integer of Python's or NumPy's, and not a boolean."""
    return isinstance(value, int | numbers.Integral) and not isinstance(value, bool)


def rows_of(values: Array, rows: Integers) -> Array:
    """Return the values at these distinct, ascending rows, without a copy if those are all the rows."""
    return values if len(rows) == len(values) else values[rows]
