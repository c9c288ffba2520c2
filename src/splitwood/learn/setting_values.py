"""Turns settings such as "auto", a share or a dict by column into the numbers that the engines take."""

import math
import numbers
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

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


class Interactions(NamedTuple):
    """Interaction constraints, as core/split/interactions.hpp describes them."""

    groups: tuple[tuple[int, ...], ...] = ()
    pairwise: bool = False


NO_INTERACTION_LIMITS = Interactions()


def interaction_groups(constraints: Any, schema: Schema) -> list[list[int]]:
    """Check a list given as `interaction_cst`, and return each of its groups as positions."""
    names, groups = schema.names, []
    for group in constraints:
        if isinstance(group, str) or not isinstance(group, Iterable):
            raise ValueError(
                f"interaction_cst must be a list of groups of columns, such as [['a', 'b'], ['c']], but it "
                f"holds {group!r}."
            )
        groups.append(sorted({find_column(key, names, "interaction_cst") for key in group}))
    return groups


def read_interaction_cst(constraints: Any, schema: Schema) -> Interactions:
    """Return `interaction_cst` as groups of features. The parts of a date go wherever the date may."""
    if constraints is None:
        return NO_INTERACTION_LIMITS
    given = range(len(schema.given))
    if is_word := isinstance(constraints, str):
        groups = [[feature] for feature in given]
    else:
        groups = interaction_groups(constraints, schema)
        groups.append(sorted(set(given).difference(*groups)))  # as in scikit-learn, the rest form one group
    derived = list(enumerate(schema.derivations, len(given)))
    return Interactions(
        tuple(
            (*group, *(feature for feature, one in derived if set(one.sources) <= set(group)))
            for group in groups
            if group
        ),
        is_word and constraints == "pairwise",
    )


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
