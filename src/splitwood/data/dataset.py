"""The Dataset that a learner is fitted to: a table, its targets, weights and groups, all encoded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from splitwood.arrays import Floats, Integers, Mask
from splitwood.data.communicator import SINGLE_PROCESS, Communicator
from splitwood.data.derivation import Derivation
from splitwood.data.derived_columns import derive_further, with_derivations
from splitwood.data.encoding import encode
from splitwood.data.exposure import as_rates, marked, read_exposure, read_offset
from splitwood.data.groups import group_codes
from splitwood.data.schema import Schema
from splitwood.data.source import check_dense_size, open_source
from splitwood.data.sparse import Encoded, SparseColumn, count_stored
from splitwood.data.targets import Target, read_targets_extending, read_weights
from splitwood.wording import quoted

_MOST_CELLS_IF_NEARLY_DENSE, _LEAST_SHARE_STORED = 5_000_000, 0.1


class Duplicates(NamedTuple):
    """Which rows are duplicates of each other."""

    rows: Integers  # the rows of positive weight
    numbers: Integers  # one for each of those rows; duplicates share a number


class ValidationRows(NamedTuple):
    """The user's own rows for early stopping. They are encoded once the training schema is final."""

    X: Any
    y: Any
    sample_weight: Any = None
    offset: Any = None
    exposure: Any = None


@dataclass(frozen=True, eq=False)
class Dataset:
    """A table as the user gave it, encoded. It depends on no method, so several learners can share one."""

    schema: Schema
    columns: Sequence[Encoded]
    targets: tuple[Target, ...]
    y: Floats  # (n_rows, n_targets); a class is its index among the target's classes
    weights: Floats | None = None
    groups: Integers | None = None  # (n_rows,), from 0
    offset: Floats | None = None  # (n_rows, 1) or (n_rows, n_scores)
    # (n_rows,). `y` has been divided by it, and `weights` multiplied. A shard doesn't keep it.
    exposure: Floats | None = None
    validation: ValidationRows | None = None
    is_trained: Mask | None = None  # in a refit that holds the others out; by row of the TrainingSet

    # A shard is one worker's range of a partitioned table. Its duplicates were found as it was packed.
    is_shard: bool = False
    duplicates: Duplicates | None = None
    comm: Communicator = SINGLE_PROCESS  # the workers that hold the other rows
    worker_group: Communicator = SINGLE_PROCESS  # the same workers, also when each holds the whole table

    def with_weights_and_groups(self, sample_weight: Any, groups: Any) -> "Dataset":
        """Return a copy with these arguments of `fit`, checked and encoded."""
        weights = read_weights(sample_weight, len(self.y))
        return replace(
            self, weights=weights, groups=None if groups is None else group_codes(groups, len(self.y))
        )

    def with_offset_and_exposure(self, offset: Any, exposure: Any, suffix: str = "") -> "Dataset":
        """Return a copy with these arguments of `fit`. An exposure turns `y` into rates, and weights them."""
        targets = marked(self.targets, exposure, offset)
        offset = read_offset(offset, len(self.y), f"offset{suffix}")
        exposure = read_exposure(exposure, len(self.y), called := f"exposure{suffix}")
        y, weights = as_rates(self.y, self.weights, exposure, called)
        if exposure is not None:
            weights = read_weights(weights, len(y), called)
        return replace(self, targets=targets, y=y, weights=weights, offset=offset, exposure=exposure)

    def with_rows(self, rows: Integers) -> "Dataset":
        """Return a dataset of these rows, with its groups numbered afresh."""
        is_whole = np.array_equal(rows, np.arange(len(self.y)))
        weights, offset, exposure = (
            None if own is None else own[rows] for own in (self.weights, self.offset, self.exposure)
        )
        groups = None if self.groups is None else SINGLE_PROCESS.codes(self.groups[rows])
        groups = groups if groups is not None and groups.any() else None  # one group can't be held out
        columns = self.columns if is_whole else [values.take(rows) for values in self.columns]
        return Dataset(self.schema, columns, self.targets, self.y[rows], weights, groups, offset, exposure)

    def read_validation(self, schema: Schema, keeps_sparse: bool) -> "Dataset":
        """Encode the user's validation rows, with the codes of this schema."""
        assert self.validation is not None
        X, y, sample_weight, offset, exposure = self.validation
        if X is None or y is None:
            raise ValueError("X_val and y_val go together.")
        for name, given in {"offset": offset, "exposure": exposure}.items():
            if (given is None) != (getattr(self, name) is None):
                raise ValueError(f"With X_val, {name} and {name}_val go together.")
        if (source := open_source(X)).rows == 0:
            raise ValueError("X_val has no rows.")
        columns = encode(schema, source, range(len(schema.columns)), keeps_sparse)
        try:
            found, encoded = read_targets_extending(self.targets, y, source.rows)
        except ValueError as error:
            raise ValueError(f"In X_val and y_val: {error}") from None
        if (classes := found[0].classes) is not None and len(classes) > self.targets[0].width:
            raise ValueError(f"y_val holds the class {quoted(classes[-1])}, which y doesn't.")
        rows = Dataset(
            schema,
            columns,
            self.targets,
            encoded,
            read_weights(sample_weight, source.rows, "sample_weight_val"),
        )
        return rows.with_offset_and_exposure(offset, exposure, "_val")

    def with_derivations(self, derivations: Sequence[Derivation]) -> "Dataset":
        """Return the dataset with these derived columns after its own."""
        if not derivations:
            return self
        schema = with_derivations(self.schema, derivations)
        return replace(self, schema=schema, columns=derive_further(schema, self.columns))

    @property
    def is_nearly_dense(self) -> bool:
        """Whether the table is small, and stores so many of its cells that making it dense costs little."""
        cells = len(self.y) * len(self.columns)
        return (
            cells <= _MOST_CELLS_IF_NEARLY_DENSE
            and count_stored(self.columns).sum() >= _LEAST_SHARE_STORED * cells
        )

    def dense(self) -> "Dataset":
        """Return the dataset with its sparse columns made dense."""
        if not any(isinstance(values, SparseColumn) for values in self.columns):
            return self
        check_dense_size(len(self.y), len(self.columns))
        columns = [values.dense() if isinstance(values, SparseColumn) else values for values in self.columns]
        return replace(self, columns=columns)
