"""The values that each parameter may take, and the words that describe them in an error message."""

import math
import numbers
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from splitwood.arrays import is_whole


class Constraint(NamedTuple):
    """One kind of value that a parameter may take: its description, and the test for it."""

    words: str
    accepts: Callable[[Any], bool]


Allowed = dict[str, tuple[Constraint, ...]]  # each setting's options, by name


def word(*choices: str) -> Constraint:
    return Constraint(
        ", ".join(map(repr, choices)), lambda value: isinstance(value, str) and value in choices
    )


def whole(lowest: int, highest: float = math.inf) -> Constraint:
    words = f"a whole number from {lowest}" + (f" to {highest:,}" if highest < math.inf else "")
    return Constraint(words, lambda value: is_whole(value) and lowest <= value <= highest)


def number(lowest: float, highest: float = math.inf) -> Constraint:
    words = f"a number from {lowest}" + (f" to {highest}" if highest < math.inf else "")
    return Constraint(words, lambda value: _is_real(value) and lowest <= value <= highest)


def _is_real(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and abs(value) < 1e308  # type: ignore[operator]


def _is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def above_zero(highest: float) -> Constraint:
    return Constraint(
        f"above 0 and at most {highest}", lambda value: _is_real(value) and 0 < value <= highest
    )


PRUNING_METHODS = ("cost_complexity", "reduced_error", "error_based")
MOST_TREES = 1_000_000
BIN_COUNT = whole(2, 65_535)
FLAG = Constraint("True or False", lambda value: isinstance(value, bool | np.bool_))
NONE = Constraint("None", lambda value: value is None)
SHARE = Constraint(
    "a share between 0 and 1", lambda value: _is_real(value) and not is_whole(value) and 0 < value <= 1
)
SHARE_BELOW_ONE = Constraint("above 0 and below 1", lambda value: _is_real(value) and 0 < value < 1)

ALLOWED: Allowed = {
    "size": (word("best", "readable"),),
    "splitter": (word("best", "random"),),
    "max_depth": (whole(1), NONE),
    "min_samples_split": (whole(2), SHARE),
    "min_samples_leaf": (whole(1), SHARE),
    "min_weight_fraction_leaf": (number(0, 0.5),),
    "max_features": (whole(1), SHARE, word("sqrt", "log2"), NONE),
    "max_leaf_nodes": (whole(2), NONE),
    "min_impurity_decrease": (number(0),),
    "class_weight": (
        word("balanced"),
        Constraint("a dict", lambda value: isinstance(value, dict | list)),
        NONE,
    ),
    "ccp_alpha": (number(0), NONE),
    "monotonic_cst": (Constraint("a list or a dict by column name", _is_collection), NONE),
    "interaction_cst": (
        word("pairwise", "no_interactions"),
        Constraint("a list of groups of columns", lambda value: isinstance(value, list | tuple | np.ndarray)),
        NONE,
    ),
    "intervals": (FLAG,),
    "prune": (word("auto", *PRUNING_METHODS), NONE),
    "missing": (word("learn", "surrogate"),),
    "max_bins": (BIN_COUNT, NONE),
    "n_estimators": (whole(1, MOST_TREES),),
    "bootstrap": (FLAG,),
    "bootstrap_features": (FLAG,),
    "max_samples": (whole(1), above_zero(100), NONE),
    "oob_score": (FLAG, Constraint("a function", callable)),
    "oob_importance": (FLAG,),
    "warm_start": (FLAG,),
    "derive_columns": (FLAG,),
    "min_category_rows": (whole(1),),
    "weight_type": (word("sampling", "frequency"),),
    "verbose": (FLAG, whole(0)),
    "learning_rate": (above_zero(1000),),
    "confidence": (above_zero(0.5),),
    "subtree_raising": (FLAG,),
    "alpha_merge": (above_zero(1),),
    "alpha_split": (above_zero(1),),
    "n_intervals": (whole(2),),
    "exhaustive": (FLAG,),
    "cv": (
        whole(2),
        Constraint("a splitter", lambda value: hasattr(value, "get_n_splits") or _is_collection(value)),
        NONE,
    ),
    "category_penalty": (word("auto"), number(0)),
    "categorical_features": (
        Constraint("column names or positions", lambda value: isinstance(value, Iterable)),
        NONE,
    ),
    "n_jobs": (Constraint("a whole number other than 0", lambda value: is_whole(value) and value != 0), NONE),
    "random_state": (
        Constraint(
            "a whole number from 0 to 2**32 - 1", lambda value: is_whole(value) and 0 <= value < 2**32
        ),
        Constraint("a RandomState", lambda value: isinstance(value, np.random.RandomState)),
        NONE,
    ),
}


def check_parameters(values: Mapping[str, Any], allowed: Allowed) -> None:
    for name, value in values.items():
        if name in allowed and not any(option.accepts(value) for option in allowed[name]):
            choices = " or ".join(option.words for option in allowed[name])
            raise ValueError(f"{name} must be {choices}, not {value!r}.")


def check_pruning(method: str | None, is_classifier: bool, targets: int) -> None:
    if method == "error_based" and not (is_classifier and targets == 1):
        raise ValueError(
            "error_based pruning is for one target with classes. Use cost_complexity or reduced_error."
        )
