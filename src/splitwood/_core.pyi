"""The compiled kernels. core/common.hpp defines the terms."""

import enum
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from splitwood.model.splits import Splits

TIE_TOLERANCE: float

class Kind(enum.Enum):
    number = 0
    date = 1
    ordered = 2
    category = 3

class SearchRules:
    def __init__(
        self,
        min_leaf_rows: int = 1,
        min_leaf_weight: float = 0.0,
        category_penalty: float = 0.0,
        directions: Sequence[int] = ...,
        random_cuts: bool = False,
        seed: int = 0,
    ) -> None: ...

class SortedTable:
    """Each column's order. The columns are float32 or float64, with any stride, and aren't copied."""

    def __init__(self, columns: Sequence[NDArray[Any]], kinds: Sequence[Kind], threads: int) -> None: ...

class Frontier:
    """The rows of one growing tree. For each depth: tally, (bound,) scan, describe, route.

    `rows` ascend and weigh more than 0; `targets` and `weights` cover the whole table. `classes` is 0 for
    regression. `take_table` empties `table` and reuses its memory. One thread at a time may call it.
    """

    def __init__(
        self,
        table: SortedTable,
        rows: NDArray[np.int32],
        targets: NDArray[np.float64],
        weights: NDArray[np.float64] | None,
        classes: int,
        criterion: str,
        rules: SearchRules,
        threads: int,
        take_table: bool = False,
    ) -> None: ...
    def tally(
        self,
    ) -> tuple[NDArray[np.int32], NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
        """Each node's rows, weight, loss and predicted values."""

    def bound(self, lowest: NDArray[np.float64], highest: NDArray[np.float64]) -> None:
        """Limit what each node's children may predict."""

    def scan(self, nodes: NDArray[np.intp]) -> NDArray[np.float64]:
        """Each column's best score at each of these nodes (columns x nodes); -inf where it has no split."""

    def describe(
        self, features: NDArray[np.intp], scores: NDArray[np.float64]
    ) -> tuple[dict[str, NDArray[Any]], NDArray[np.float64]]:
        """The fields of `Splits` for each node's chosen column, and each split's gain."""

    def route(self, splits: Splits) -> None:
        """Replace the nodes with their children."""

class Walker:
    def __init__(self, splits: Splits, default_branch: NDArray[np.int32], kinds: Sequence[Kind]) -> None: ...
    @property
    def features(self) -> list[int]:
        """The columns that the tree tests, which are the ones that `find_leaves` takes."""

    def find_leaves(self, columns: Sequence[NDArray[Any]], rows: int, threads: int) -> NDArray[np.int64]: ...

def collapse_prices(child_count: NDArray[np.int32], gains: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each node, the price per leaf from which cost-complexity pruning removes its split."""

def add_path_losses(
    parent: NDArray[np.int32],
    first_step: NDArray[np.int32],
    values: NDArray[np.float64],
    leaves: NDArray[np.int64],
    blocks: NDArray[np.int32],
    targets: NDArray[np.float64],
    weights: NDArray[np.float64] | None,
    classes: int,
    knees: NDArray[np.float64],
    changes: NDArray[np.float64],
) -> None:
    """Add to `changes[block, step]` how the held-out rows' loss changes as nodes appear at `first_step`."""

def allow_vector_instructions(allowed: bool) -> None: ...
def threshold_between(low: float, high: float, kind: Kind, single_precision: bool) -> float: ...
