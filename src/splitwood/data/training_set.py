"""The table and targets that trees are grown on."""

import math
import threading
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from splitwood import _core
from splitwood.arrays import Array, Floats, Integers, Mask, rows_of
from splitwood.caching import cached_property
from splitwood.data.bin_codes import BinCodes
from splitwood.data.binning import Binned, bin_table
from splitwood.data.bins import Bins, draw_among
from splitwood.data.communicator import SINGLE_PROCESS, Communicator
from splitwood.data.design_effects import clustering_effect
from splitwood.data.duplicates import find_duplicates, hash_table, merge_groups_by_duplicates
from splitwood.data.schema import Schema
from splitwood.data.sparse import Encoded, SparseColumn

# Sorting again adds a tenth to the time of a deep tree. On a large table that beats holding two copies.
_MOST_CELLS_KEPT_SORTED = 2_000_000
FEWEST_ROWS_TO_VALIDATE = 20
_MOST_ROWS_COUNTED = 200


class TableCache:
    """A cache of a table's sorted and binned forms, which all its samples share across threads."""

    def __init__(self, threads: int, is_for_many_trees: bool = False) -> None:
        self.threads, self.is_for_many_trees = threads, is_for_many_trees
        self.lock = threading.Lock()
        self.sorted: _core.SortedTable | None = None
        self.binned: dict[int, Binned] = {}
        self.bins: Sequence[Bins | None] = ()  # by column, if they were chosen on a larger table


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """A dataset with one learner's weights applied. It is encoded once, however many trees it serves.

    Rows of zero weight are ignored. On a cluster the arrays hold only this worker's rows.
    """

    schema: Schema
    columns: list[Encoded]
    targets: Floats  # (n_rows, n_outputs); classes are codes
    classes: int  # the most classes of any output; 0 for regression
    weights: Floats | None  # (n_rows,); None when every row weighs 1
    threads: int
    cache: TableCache
    weight_unit: float = 1.0  # what a weight of 1 here stands for
    whole_table: Integers | None = None  # in a sample, the whole table's rows of positive weight
    features: Integers | None = None  # the columns that may be tested, if not all
    groups: Integers | None = None  # (n_rows,); rows that aren't independent share a group
    offset: Floats | None = None  # as in Dataset
    is_rate: bool = False  # whether the targets are totals over an exposure, which the weights hold
    is_compressed: bool = False  # whether the tails of a heavy-tailed target were compressed
    round_edges: bool = False  # whether its bins are to have round edges
    unpooled: Schema | None = None  # the schema before rare categories were pooled, if they were
    duplicates: Integers | None = None  # (n_rows,); duplicates of one row share a number
    rows_per_copy: float = 1.0  # the average row's number of duplicates, including itself
    cv_groups: Integers | None = None  # (n_rows,); groups merged with duplicates; a fold keeps each whole
    event_is_first: bool = False  # whether the user named the first of two classes as the event
    # If frequency weights were expanded into rows: each row's origin in the user's table, the number of rows
    # in that table, and the total number of cases.
    origins: Integers | None = None
    origin_count: int = 0
    cases: float | None = None
    class_factors: Floats | None = None  # as in Model
    clustering: float = 1.0  # the design effect of the groups, for the methods that count cases
    comm: Communicator = SINGLE_PROCESS  # the workers that hold the table's other rows

    @staticmethod
    def create(
        schema: Schema,
        columns: list[Encoded],
        targets: Floats,
        classes: int,
        weights: Floats | None,
        threads: int,
        comm: Communicator = SINGLE_PROCESS,
    ) -> "TrainingSet":
        plain = TrainingSet(schema, columns, targets, classes, None, threads, TableCache(threads), comm=comm)
        if weights is None or not comm.sum(np.count_nonzero(weights != 1)):
            return plain
        # Dividing by a power of two is exact, and keeps squared weights within a double's range.
        unit = math.ldexp(0.5, math.frexp(comm.max(weights.max()))[1])
        return replace(plain, weights=weights / unit, weight_unit=unit)

    @cached_property
    def rows(self) -> Integers:
        """The indices of the rows of positive weight."""
        if self.weights is None:
            return np.arange(len(self.targets), dtype=np.int32)
        return np.flatnonzero(self.weights > 0).astype(np.int32)

    @property
    def row_count(self) -> int:
        """The number of rows of positive weight, on all workers."""
        return self.comm.sum(len(self.rows))

    @property
    def global_rows(self) -> int:
        """The number of rows of any weight, on all workers."""
        return len(self.targets) if self.comm.is_single else self.comm.rows

    @property
    def class_totals(self) -> Floats:
        """The weight of each class of the first target."""
        return self.comm.totals(self.targets[:, 0], self.weights, self.classes)

    @property
    def class_shares(self) -> Floats:
        totals = self.class_totals
        return totals / totals.sum()

    @property
    def is_tiny(self) -> bool:
        """Whether it has too few rows to learn anything from holding some out."""
        return self.row_count < FEWEST_ROWS_TO_VALIDATE

    def has_few_distinct_rows(self) -> bool:
        """Return whether it would be tiny without its copies, for a table that isn't partitioned.

        `find_duplicates` gives up on so few distinct rows, so a short table's are counted here.
        """
        if self.row_count > _MOST_ROWS_COUNTED:
            return len(self.targets[self.distinct_rows()]) < FEWEST_ROWS_TO_VALIDATE
        hashes = next(hash_table(self.columns, self.schema.kinds, self.rows, 1))
        are_copies = hashes.chance() * self.row_count < 1  # rather than alike by chance, in a coarse table
        return (len(np.unique(hashes.by_row)) if are_copies else self.row_count) < FEWEST_ROWS_TO_VALIDATE

    def with_duplicates_found(self) -> "TrainingSet":
        """Return the training set with its duplicate rows marked, for a table that isn't partitioned."""
        given = len(self.schema.given)
        hashes = hash_table(self.columns[:given], self.schema.kinds[:given], self.rows, self.threads)
        return self.with_duplicates(
            find_duplicates(hashes, self.with_positive_weight(self.targets), SINGLE_PROCESS)
        )

    def with_duplicates(self, numbers: Integers | None) -> "TrainingSet":
        """Return the training set with duplicates marked, given the result of `find_duplicates`."""
        if numbers is None:
            return self
        sizes = self.comm.allreduce(np.bincount(numbers, minlength=self.comm.max(numbers.max(initial=0)) + 1))
        duplicates, cv_groups = np.zeros((2, len(self.targets)), dtype=np.int32)
        duplicates[self.rows] = numbers
        groups = None if self.groups is None else self.groups[self.rows]
        cv_groups[self.rows] = merge_groups_by_duplicates(numbers, groups, self.comm)
        return replace(
            self,
            duplicates=duplicates,
            cv_groups=cv_groups,
            rows_per_copy=float((sizes**2).sum() / sizes.sum()),
        )

    def only(self, is_kept: Mask) -> "TrainingSet":
        """Return the training set with a weight of 0 for the other rows."""
        weights = np.where(is_kept, 1.0 if self.weights is None else self.weights, 0.0)
        cases = self.cases and self.cases * weights.sum() / self.weight_of(self.rows)
        groups, cv_groups = (
            own if own is not None and self._has_several(own[weights > 0]) else None  # one can't be held out
            for own in (self.groups, self.cv_groups)
        )
        return replace(self.reweighted(weights), cases=cases, groups=groups, cv_groups=cv_groups)

    def _has_several(self, groups: Integers) -> bool:
        return len(np.unique(self.comm.concatenate(np.r_[groups[:1], groups[groups != groups[:1]][:1]]))) > 1

    def distinct_rows(self) -> Integers | slice:
        """Return the rows of positive weight, keeping only the first of each set of duplicates."""
        if self.duplicates is None:
            return slice(None) if len(self.rows) == len(self.targets) else self.rows
        numbers = self.duplicates[self.rows]
        earlier = max(self.comm.allgather(numbers.max(initial=-1))[: self.comm.rank], default=-1)
        return self.rows[numbers > np.maximum.accumulate(np.r_[earlier, numbers[:-1]])]

    def with_positive_weight(self, by_row: Array) -> Array:
        """Return the entries for this worker's rows of positive weight."""
        return rows_of(by_row, self.rows)

    def global_sample(self, by_row: Array) -> Array:
        """Return the entries for all workers' rows of positive weight, sampled if the table is long."""
        places = draw_among(self.rows, self.comm)
        return self.comm.concatenate(
            self.with_positive_weight(by_row) if places is None else by_row[self.rows[places]]
        )

    @property
    def is_binned(self) -> bool:
        """Whether the columns hold only bin numbers, and not the original values."""
        return any(isinstance(values, BinCodes) for values in self.columns)

    @property
    def table_rows(self) -> Integers:
        """The rows of positive weight in the whole table, even if this is a sample of it."""
        return self.rows if self.whole_table is None else self.whole_table

    @property
    def effective_rows(self) -> float:
        """The number of equally weighted rows that would be as informative (Kish, 1965)."""
        size: float = self.row_count
        if self.cases is not None and self.cases > len(self.targets):  # too many cases to have a row each
            size *= self.cases / len(self.targets)
        elif self.weights is not None:
            size = self.comm.total(self.weights) ** 2 / self.comm.total(self.weights**2)
        return size / self.clustering

    @property
    def independent_rows(self) -> float:
        """The effective number of rows, with duplicates counted once."""
        return self.effective_rows / self.rows_per_copy

    @property
    def given_rows(self) -> int:
        """The number of rows in the user's table, before frequency weights were expanded."""
        return len(self.targets) if self.origins is None else self.origin_count

    def as_given(self, by_row: Array) -> Array:
        """Return one entry for each row of the user's table, from an array that has one for each case."""
        if self.origins is None:
            return by_row
        return by_row.take(self.origins.searchsorted(np.arange(self.origin_count)), axis=0, mode="clip")

    def in_effective_rows(self) -> "TrainingSet":
        """Return the training set with weights that add up to `effective_rows`.

        Otherwise large weights would pass for strong evidence.
        """
        if self.weights is None and self.groups is None:
            return self
        data, weights = self, np.ones(len(self.targets)) if self.weights is None else self.weights
        if self.groups is not None:
            data = replace(
                self, clustering=clustering_effect(self.targets[:, 0], self.classes > 0, weights, self.groups)
            )
        scale = data.effective_rows / weights.sum()
        return replace(data, weights=weights * scale, weight_unit=self.weight_unit / scale)

    def fingerprint(self) -> int:
        """Return a checksum of the targets, weights and groups, and enough cells to detect reordered rows."""
        cells = [
            values.rows if isinstance(values, SparseColumn) else values[:: len(values) // 1000 + 1]
            for values in self.columns[:: len(self.columns) // 100 + 1]
        ]
        arrays = [self.targets, self.weights, self.groups, self.offset, *cells]
        return zlib.crc32(b"".join(array.tobytes() for array in arrays if array is not None))

    def with_mean_weight_one(self) -> "TrainingSet":
        if self.weights is None:
            return self
        scale = self.row_count / self.comm.total(self.weights)
        return replace(self, weights=self.weights * scale, weight_unit=self.weight_unit / scale)

    def weight_of(self, rows: Integers | Mask) -> float:
        """Return the total weight of these rows, on all workers."""
        if self.weights is None:
            return float(self.comm.sum(np.count_nonzero(rows) if rows.dtype == bool else len(rows)))
        return self.comm.total(self.weights[rows])

    @property
    def usable(self) -> Sequence[int]:
        """The columns that a tree may split on."""
        return range(len(self.columns)) if self.features is None else self.features.tolist()

    def for_many_trees(self) -> "TrainingSet":
        """Return a training set that is sorted or binned only once for all of its samples."""
        return replace(self, cache=TableCache(self.threads, True))

    def reweighted(self, weights: Floats | None) -> "TrainingSet":
        """Return a sample with these weights, which shares this table's sorted and binned forms."""
        return replace(self, weights=weights, whole_table=self.table_rows)

    def binned(self, max_bins: int) -> Binned:
        """Return the table in at most this many bins for each column, from the cache if it is there."""
        with self.cache.lock:
            prepared = self.cache
            if max_bins not in (kept := prepared.binned):
                kept[max_bins] = bin_table(
                    self.schema,
                    self.columns,
                    self.table_rows,
                    max_bins,
                    prepared.threads,
                    self.comm,
                    chosen=prepared.bins,
                    round_edges=self.round_edges,
                )
            return kept[max_bins]

    def frontier(
        self,
        rows: Integers,
        criterion: str,
        core_params: _core.SearchParams,
        last: bool,
        max_bins: int | None = None,
    ) -> _core.Frontier:
        """Return the exact engine's root for a new tree. The `last` takes over the sorted table's memory.

        With `max_bins`, the caller must then move the tree's thresholds onto the bins' edges.
        """
        prepared, binned = self.cache, max_bins and self.binned(max_bins)
        is_large = len(self.targets) * len(self.columns) > _MOST_CELLS_KEPT_SORTED
        take = (last or is_large) and not prepared.is_for_many_trees
        with prepared.lock:
            table = prepared.sorted or _core.SortedTable(
                binned.coarsened(self.columns) if binned else self.columns,
                self.schema.kinds,
                prepared.threads,
            )
            prepared.sorted = None if take else table
        return _core.Frontier(
            table, rows, self.targets, self.weights, self.classes, criterion, core_params, self.threads, take
        )

    def summarise(self, rows: Integers, criterion: str) -> tuple[Integers, Floats, Floats, Floats]:
        """Return the row count, weight, loss and value of a node that holds these rows, each in an array."""
        blank = _core.SortedTable([np.zeros(len(rows), dtype=np.float32)], [_core.Kind.number], 1)
        targets, weights = self.targets[rows], None if self.weights is None else self.weights[rows]
        places = np.arange(len(rows), dtype=np.int32)
        root = _core.Frontier(
            blank, places, targets, weights, self.classes, criterion, _core.SearchParams(), 1
        )
        return root.summarise()

    def root_impurity(self, criterion: str) -> float:
        _, weights, losses, _ = self.summarise(self.rows, criterion)
        return losses[0] / weights[0]
