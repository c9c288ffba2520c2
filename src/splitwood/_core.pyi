"""The compiled core. core/common/common.hpp defines its terms.

An unaligned array is copied on the way in, or refused if it is to be updated in place.
"""

import enum
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from splitwood.data.bins import Bins
from splitwood.data.communicator import Communicator
from splitwood.model.splits import Splits, Surrogates
from splitwood.model.tree_batches import TreeBatch

# The tested columns, each an array or a SparseColumn; or a matrix of all columns.
Table: TypeAlias = list[Any] | NDArray[Any]

MOST_BOOSTED_LEAVES: int
PRUNING_MARGIN: float
TIE_TOLERANCE: float

class Kind(enum.Enum):
    number = 0
    date = 1
    ordered = 2
    category = 3

class MissingRule(enum.Enum):
    learn = 0
    own_branch = 1
    share = 2
    surrogate = 3

class Interactions:
    """Interaction constraints. core/split/interactions.hpp explains the arguments."""

    def __init__(self, groups: Sequence[Sequence[int]], pairwise: bool) -> None: ...
    def allowed_after(self, path: Sequence[int]) -> list[int]:
        """Return the columns that may follow those of a path, or none if any may."""

class SearchParams:
    """The rules of a split search. core/split/params.hpp explains the fields."""

    missing: MissingRule
    branch_per_category: bool
    min_leaf_rows: int
    min_leaf_weight: float
    two_branches_suffice: bool
    min_side_share: float
    min_side_cap: float
    resolutions: list[float]
    least_improvement: float
    plain_midpoints: bool
    category_penalty: float
    monotonic_cst: list[int]
    features: list[int]
    interactions: Interactions
    random_cuts: bool
    seed: int

class SortedTable:
    """Each column's sorted order. The columns are float32 or float64, with any stride, and aren't copied."""

    def __init__(self, columns: Sequence[NDArray[Any]], kinds: Sequence[Kind], threads: int) -> None: ...

class Frontier:
    """The rows of one growing tree. For each depth, call summarise, scan, describe and route.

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
        params: SearchParams,
        threads: int,
        take_table: bool = False,
    ) -> None: ...
    def summarise(
        self,
    ) -> tuple[NDArray[np.int32], NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
        """Return each node's number of rows, weight, loss and predicted values."""

    def rows_of(self, node: int) -> NDArray[np.int32]: ...
    def scan(
        self, nodes: NDArray[np.intp], statistics: int = 1, wanted: NDArray[np.bool_] | None = None
    ) -> NDArray[np.float64]:
        """Open these nodes for splitting, and return statistics x columns x nodes; -inf for no split.

        One statistic is each column's best score. Three are its gain, split information and number of cuts.
        """

    @property
    def is_sparse(self) -> bool: ...
    def scan_sparse(
        self, nodes: NDArray[np.intp], statistics: int
    ) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float64]]:
        """Scan a sparse table, in only the columns that aren't all 0 at a node.

        Returns where each node's columns start and the last's end, the columns, and their statistics in turn.
        """

    def describe(
        self, features: NDArray[np.intp], scores: NDArray[np.float64]
    ) -> tuple[dict[str, NDArray[Any]], NDArray[np.float64]]:
        """Return the fields of `Splits` for each node's chosen column, and each split's gain."""

    def find_surrogates(
        self, splits: Splits, most: int
    ) -> tuple[NDArray[np.int32], dict[str, NDArray[Any]], NDArray[np.float64]]:
        """Return the fields of `Surrogates`."""

    def route(self, splits: Splits, surrogates: Surrogates | None) -> None:
        """Replace the nodes with their children."""

class TreePredictor:
    def __init__(
        self,
        splits: Splits,
        surrogates: Surrogates | None,
        heaviest_branch: NDArray[np.int32],
        weights: NDArray[np.float64],
        stops: bool,
        kinds: Sequence[Kind],
    ) -> None: ...
    def find_shares(
        self, columns: Table, begin: int, rows: int, enough: int
    ) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]:
        """Return rows, end nodes and fractions, for whole rows from `begin` until there are `enough`."""

    @property
    def features(self) -> list[int]:
        """The columns that the tree tests, which are the ones that `find_leaves` takes."""

    def find_leaves(
        self, columns: Table, rows: int, threads: int, chosen: NDArray[np.int32] | None = None
    ) -> NDArray[np.int64]: ...
    def find_permuted_leaves(
        self, columns: Table, rows: int, chosen: NDArray[np.int32], donors: NDArray[np.int32]
    ) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.int32]]:
        """Give each chosen row its donor's value in one column at a time, as permutation importance does.

        Return the place in `chosen`, the column and the new leaf, wherever the leaf changes.
        """

Ranges = tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]  # a Bins' fields
MOST_ROWS: int
BLOCK_ROWS: int  # boosting sums blocks of this many rows, and a worker must hold whole blocks

def exact_sums(
    terms: NDArray[np.float64], labels: NDArray[np.float64] | None, count: int, comm: Communicator
) -> NDArray[np.float64]:
    """Return each label's sum over all workers, which doesn't depend on the order of the terms."""

def hash_rows(columns: Sequence[Any], rows: int, threads: int) -> NDArray[np.uint64]:
    """Return a hash of each row's values, which doesn't depend on the columns' precision or layout."""

def find_neighbours(
    child_count: NDArray[Any],
    rows: NDArray[Any],
    weights: NDArray[np.float64],
    fewest_rows: int,
    shares: NDArray[np.float64],
    nodes: NDArray[Any],
) -> NDArray[np.int32]:
    """Return the nodes that supply quantiles. core/predict/neighbours.hpp explains the arguments."""

def make_monotonic(
    tree: Any, kinds: Sequence[Kind], values: NDArray[np.float64], monotonic_cst: Sequence[int], most: int
) -> NDArray[np.float64]:
    """Return the nodes' values, made monotonic. core/tree/monotonic.hpp explains the arguments."""

def on_grid(terms: NDArray[np.float64], bound: float) -> NDArray[np.float64]: ...
def assign_folds(
    rows: int, labels: NDArray[Any] | None, ranks: Sequence[int], sizes: Sequence[int], count: int, seed: int
) -> NDArray[np.int32]:
    """Return each row's fold. core/data/fold_assignment.hpp explains the arguments."""

def choose_bins(sorted: NDArray[Any], counts: NDArray[Any] | None, kind: Kind, most_bins: int) -> Ranges: ...
def widen_bins(bins: Bins, values: NDArray[Any]) -> Ranges: ...

class BinnedColumn:
    """A column's values as the codes of their bins or categories.

    `copy` holds the same as `values`, in whatever layout reads fastest. A categorical column has no `bins`.
    """

    def __init__(
        self, values: Any, copy: Any, rows: int, kind: Kind, bins: Bins | None, categories: int
    ) -> None: ...
    @staticmethod
    def from_codes(
        codes: NDArray[Any], kind: Kind, single_precision: bool, bins: Bins | None, categories: int
    ) -> BinnedColumn: ...
    def copy_codes(self) -> NDArray[Any]: ...
    def copy_bins(self) -> Ranges | None: ...
    @property
    def lossy_edges(self) -> NDArray[np.float64]:
        """The edges between its bins; none if each bin holds a single value."""

def bin_short_columns(
    columns: Sequence[Any],
    kinds: Sequence[Kind],
    uses: NDArray[np.uint8],
    most_bins: int,
    few_values: int,
    threads: int,
) -> list[BinnedColumn]:
    """Choose the columns' bins and apply them. core/data/short_columns.hpp explains the arguments."""

class BinnedTable:
    def __init__(self, columns: Sequence[BinnedColumn], keep_rows: bool, threads: int) -> None: ...

class ExactThresholds(enum.Enum):
    never = 0
    when_few_bins = 1
    always = 2

class GrowthParams:
    """The limits on a histogram tree. core/hist/growth.hpp explains the fields."""

    exact_thresholds: ExactThresholds
    max_features: int
    in_forest: bool
    exact_sums: bool
    lists_classes: bool
    max_depth: int
    max_leaves: int
    min_split_rows: int
    min_gain: float
    min_loss: float

def grow_each_binned(
    table: BinnedTable,
    targets: NDArray[np.float64],
    samples: Sequence[NDArray[np.float64] | None],
    seeds: Sequence[int],
    classes: int,
    criterion: str,
    search: SearchParams,
    growth: GrowthParams,
    threads: int,
) -> list[dict[str, Any]]:
    """Do as `grow_binned` does for each seed, on the rows to which its sample gives a positive weight."""

def grow_binned(
    table: BinnedTable,
    rows: NDArray[np.int32],
    targets: NDArray[np.float64],
    weights: NDArray[np.float64] | None,
    classes: int,
    criterion: str,
    search: SearchParams,
    growth: GrowthParams,
    comm: Communicator,
    threads: int,
) -> dict[str, Any]:
    """Return the fields of a Tree, with its values flat. The arguments are as for Frontier."""

class LookaheadParams:
    """The limits on lookahead search. core/lookahead/search.hpp explains the fields."""

    max_depth: int
    max_leaves: int
    counts_errors: bool
    work: float
    by_entropy: bool
    rollouts: int
    most_rows_searched: int
    leaf_penalty: float | None

def search_trees(
    table: BinnedTable,
    rows: NDArray[np.int32],
    targets: NDArray[np.float64],
    weights: NDArray[np.float64] | None,
    classes: int,
    search: SearchParams,
    params: LookaheadParams,
    threads: int,
    report: Callable[[float], None],
) -> list[dict[str, Any]]:
    """Return the trees that lookahead search finds, each as `grow_binned` would."""

class CompactTrees:
    @property
    def features(self) -> list[int]: ...
    def sum_values(
        self, columns: Table, rows: int, threads: int, start: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """Return for each row `start` plus the values of its leaves."""
    def sum_by_score(
        self, columns: Table, rows: int, threads: int, start: NDArray[np.float64], scores: NDArray[np.int32]
    ) -> NDArray[np.float64]:
        """Do the same for trees that each add to one of the `scores`. The result is scores x rows."""

    def find_leaves(self, columns: Table, rows: int, threads: int) -> NDArray[np.int32]:
        """Return the leaves, of shape (n_trees, n_rows)."""

def make_compact(
    batches: Iterable[TreeBatch],
    nodes: int,
    width: int,
    kinds: Sequence[Kind],
    categories: Sequence[int],
) -> CompactTrees | None:
    """Lay trees out for prediction, or return None if they don't fit. The batches have `nodes` in all."""

OPERAND_RANGE: tuple[float, float]

def column_arithmetic(
    operation: str, first: NDArray[np.float64], second: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return a derived column. `operation` is one of + - * /."""

def row_arithmetic(
    given: NDArray[np.floating], operations: str, sources: NDArray[np.int32]
) -> NDArray[np.float64]:
    """Return the matrix with a further column for each operation on two sources. A space gives NaN."""

def softmax(scores: NDArray[np.float64]) -> NDArray[np.float64]: ...
def logistic(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return two classes' probabilities, rows x 1 x 2, from rows x 1 x 1 log odds."""

class LossKind(enum.Enum):
    custom = 0
    squared = 1
    quantile = 2
    huber = 3
    poisson = 4
    binary = 5
    multiclass = 6
    gamma = 7
    tweedie = 8

class BoostParams:
    """The settings of a boosted tree. core/boosting/leaf_search.hpp explains the fields."""

    learning_rate: float
    max_leaves: int
    max_depth: int
    min_leaf_rows: int
    min_split_rows: int
    min_gain: float
    measures_out_of_bag: bool
    l1: float
    l2: float
    max_step: float
    row_share: float
    max_features: int
    checks_dates: bool
    random_cut_share: float
    threshold_penalty: float
    path_smoothing: float
    step_bits: int
    step_unit: float
    category_penalty: float
    monotonic_cst: list[int]
    interactions: Interactions

def bound_proxy_gain(bins: NDArray[np.int64], count_bits: int, min_leaf_rows: int, l2: float) -> float: ...

class HistogramLayout:
    def __init__(self, table: BinnedTable, is_shared: bool, threads: int) -> None: ...

BAGS: int

def bagged_derivatives(
    loss: LossKind,
    parameters: Sequence[float],
    deltas: Sequence[float],
    targets: NDArray[np.float64],
    weights: NDArray[np.float64] | None,
    classes: int,
    counted: NDArray[np.uint8],
    scores: NDArray[np.float64],
    derivatives: NDArray[np.float64],
    threads: int,
) -> float:
    """Fill in `derivatives`. core/additive/bagged_rows.hpp describes this and the next three."""

def sum_by_bin(table: HistogramLayout, values: NDArray[np.float64], threads: int) -> NDArray[np.float64]: ...
def add_steps(
    table: HistogramLayout, steps: NDArray[np.float64], scores: NDArray[np.float64], threads: int
) -> None: ...
def measure_steps(
    table: HistogramLayout, steps: NDArray[np.float64], hessians: NDArray[np.float64], threads: int
) -> NDArray[np.float64]:
    """Return each score's curvature along the steps, and its longest change: (n_scores, 2, BAGS)."""

class MeanTreeParams:
    def __init__(
        self,
        gain_power: int,
        flat_gain: float,
        l2_share: float,
        line_length: float,
        jump_reach: float,
        jump_gain: float,
    ) -> None: ...

def mean_trees(
    shapes: NDArray[np.int32],
    positions: NDArray[np.float64],
    negative_gradients: NDArray[np.float64],
    hessians: NDArray[np.float64],
    params: MeanTreeParams,
    threads: int,
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the steps by bin and the gains by term, as core/additive/mean_tree.hpp describes."""

class Booster:
    """Grows boosted trees, and updates `scores` in place. `masks` flags training and validation rows."""

    def __init__(
        self,
        table: HistogramLayout,
        targets: NDArray[np.float64],
        weights: NDArray[np.float64] | None,
        classes: int,
        masks: NDArray[Any],
        scores: NDArray[np.float64],
        loss: LossKind,
        parameters: Sequence[float],
        params: BoostParams,
        seed: int,
        first_round: int,
        comm: Communicator,
        threads: int,
    ) -> None: ...
    def advance(self, rounds: int) -> NDArray[np.float64]:
        """Grow a tree a round, and return each round's losses, which core/boosting/booster.hpp lists."""

    def sum_losses(self, losses: NDArray[np.float64]) -> tuple[float, float]:
        """Return the weighted sums of these losses over the training and the validation rows."""

    def add_tree(
        self,
        gradients: NDArray[np.float64],
        hessians: NDArray[np.float64],
        refit: Callable[[NDArray[np.int32], int], NDArray[np.float64]] | None,
    ) -> None:
        """Grow one tree from these, each rows x scores, and add it to the scores.

        `refit` gives the leaves' values, from each row's leaf (-1 outside the sample) and their number.
        """

    def take_trees(self) -> tuple[dict[str, Any], NDArray[np.int32]]:
        """Return the fields of the trees so far, end to end, and each one's number of nodes."""

FEWEST_ROWS_FOR_SHAP_TABLES: int

class ShapTrees:
    """Trees to explain. Each has `weights` by node, and `values` that are nodes x width.

    `for_few_rows` plans them now, without tables. Otherwise each call plans for its own rows.
    """

    def __init__(
        self,
        predictors: tuple[TreePredictor, ...],
        weights: list[NDArray[np.float64]],
        values: list[NDArray[np.float64]],
        for_few_rows: bool,
        threads: int,
    ) -> None: ...
    def add_values(
        self,
        features: list[int],
        columns: Table,
        rows: int,
        threads: int,
        quadrature: Callable[[int], NDArray[np.float64]],
        sums: NDArray[np.float64],
    ) -> NDArray[np.float64]:
        """Add the SHAP values to `sums`, rows x columns x width, and return the trees' expected sum.

        `columns` has the `features`. `quadrature` gives so many rows of a Gauss-Legendre point within (0, 1)
        and its weight.
        """

def effective_alphas(child_count: NDArray[np.int32], gains: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return for each node the effective alpha, from which cost-complexity pruning removes its split."""

def add_path_losses(
    parent: NDArray[np.int32],
    first_step: NDArray[np.int32],
    values: NDArray[np.float64],
    leaves: NDArray[np.int64],
    blocks: NDArray[np.int32],
    targets: NDArray[np.float64],
    weights: NDArray[np.float64] | None,
    classes: int,
    deltas: NDArray[np.float64],
    bound: float,
    changes: NDArray[np.float64],
) -> None:
    """Add to `changes[block, step]` how the held-out rows' loss changes as nodes appear at `first_step`."""

def estimate_errors(
    cases: NDArray[np.float64], errors: NDArray[np.float64], confidence: float, deviate: float
) -> NDArray[np.float64]:
    """Return C4.5's upper bound on each leaf's errors. `deviate` is the z-score of 1 - `confidence`."""

def prune_and_raise(
    splits: Splits,
    columns: Sequence[NDArray[Any]],
    kinds: Sequence[Kind],
    rows: NDArray[np.int32],
    targets: NDArray[np.float64],
    weights: NDArray[np.float64] | None,
    classes: int,
    confidence: float,
    deviate: float,
) -> tuple[dict[str, NDArray[Any]], NDArray[np.int32], NDArray[np.float64]]:
    """Return the pruned tree's splits, and each node's rows and class weights."""

def limit_vector_bits(bits: int) -> None:
    """Use no wider vector instructions than this; 0 for the plain code. For tests."""

def threshold_between(low: float, high: float, kind: Kind, single_precision: bool) -> float: ...
