"""Turns settings such as "auto", a share or a dict by column into the numbers that the engines take."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

from splitwood.arrays import is_whole
from splitwood.data.encoding import find_column
from splitwood.data.schema import Schema
from splitwood.data.training_set import TrainingSet
from splitwood.wording import quoted

# With L categories of pure noise, the best split gains about 2/pi x L times the chance gain of one category
# in training, and loses as much on new rows. So the fair penalty is near 4/pi. Any penalty above 1 rules out
# a column of unique values.
AUTO_CATEGORY_PENALTY = 1.25
# A readable tree takes a long list of categories only where it gains clearly more than a threshold would.
_READABLE_CATEGORY_PENALTY = 2.0


def read_category_penalty(penalty: float | str, is_readable: bool = False) -> float:
    if penalty != "auto":
        return float(penalty)
    return _READABLE_CATEGORY_PENALTY if is_readable else AUTO_CATEGORY_PENALTY


def count_features(max_features: Any, columns: int) -> int:
    """Return the number of columns that a `max_features` setting stands for."""
    if max_features is None:
        return columns
    if isinstance(max_features, str):
        return max(1, int(math.sqrt(columns) if max_features == "sqrt" else math.log2(columns)))
    return min(int(max_features), columns) if is_whole(max_features) else max(1, int(max_features * columns))


def read_monotonic_cst(constraints: Any, data: TrainingSet) -> tuple[int, ...]:
    """Return `monotonic_cst` as one sign for each feature, or () if nothing is constrained.

    For classes the signs refer to the last one, even if the user's refer to another `positive` class.
    """
    if not any(signs := monotonic_signs(constraints, data.schema)):
        return ()
    sign = -1 if data.event_is_first else 1
    return tuple(sign * direction for direction in signs) + (0,) * len(data.schema.derivations)


def monotonic_signs(constraints: Any, schema: Schema) -> list[int]:
    """Check `monotonic_cst`, and return the user's sign for each of the table's columns, if there are any."""
    if constraints is None:
        return []
    names = schema.names
    if isinstance(constraints, Mapping):
        signs: list[Any] = [0] * len(names)
        for key, direction in constraints.items():
            signs[find_column(key, names, "monotonic_cst")] = direction
    else:
        signs = list(constraints)
    if len(signs) != len(names):
        raise ValueError(f"monotonic_cst has {len(signs)} values, but X has {len(names)} columns.")
    for column, direction in zip(schema.given, signs, strict=True):
        if not isinstance(direction, numbers.Real) or direction not in (-1, 0, 1):
            raise ValueError(
                f"monotonic_cst must be -1, 0 or 1 for {quoted(column.name)}, not {direction!r}."
            )
        if direction and column.kind == "category":
            raise ValueError(
                f"monotonic_cst can't apply to {quoted(column.name)}, whose categories have no order."
            )
    return [*map(int, signs)]
