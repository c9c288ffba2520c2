"""Rows to fit on or to score, and how they hang together."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from splitwood.arrays import Array, Floats, Integers
from splitwood.data.cells import read_categories
from splitwood.data.communicator import SINGLE_PROCESS
from splitwood.data.copies import find_copies, hash_table, units_of
from splitwood.data.encoding import learn_schema
from splitwood.data.source import open_source
from splitwood.data.time_split import TimeSplit
from splitwood.evaluation.truth import Truth
from splitwood.model.fitted import Model
from splitwood.threads import count_threads


@dataclass(frozen=True, eq=False)
class Sample:
    table: Any
    y: Array
    weights: Floats | None = None
    groups: Integers | None = None
    times: Floats | None = None
    units: Integers | None = None  # if some rows are copies: those that stay together share a number

    def __len__(self) -> int:
        return len(self.y)

    @property
    def counted_rows(self) -> Integers:
        return np.arange(len(self)) if self.weights is None else np.flatnonzero(self.weights)

    @property
    def kept_whole(self) -> Integers | None:
        """What a fold mustn't part."""
        return self.groups if self.units is None else self.units

    def with_copies_found(self, categorical: list[str]) -> "Sample":
        rows, (schema, columns) = self.counted_rows, learn_schema(open_source(self.table), categorical)
        targets = self.y[rows] if self.y.dtype.kind == "f" else read_categories(self.y[rows])[0].astype(float)
        hashes = hash_table(columns, schema.kinds, rows, count_threads(None))
        if (copies := find_copies(hashes, targets[:, None], SINGLE_PROCESS)) is None:
            return self
        units = np.zeros(len(self), dtype=np.int64)
        units[rows] = units_of(copies, None if self.groups is None else self.groups[rows], SINGLE_PROCESS)
        return replace(self, units=units)

    def take(self, rows: Integers) -> "Sample":
        parts = {name: part.take(rows) for name, part in vars(self).items() if part is not None}
        return replace(self, **parts)

    def fit(self, estimator: Any) -> Any:
        """A fitted copy, whose inner folds keep to the groups and the order of time too."""
        estimator = clone(estimator)
        if (positive := getattr(estimator, "positive", None)) is not None and positive not in self.y:
            estimator.set_params(positive=None)  # a fold may lack a rare class
        if self.times is not None:
            for name, given in estimator.get_params().items():
                if name in ("cv", "estimator__cv"):
                    estimator.set_params(
                        **{name: TimeSplit(self.times, given if isinstance(given, int) else 5)}
                    )
        return estimator.fit(self.table, self.y, self.weights, self.groups)

    def predict(self, model: Model, classes: Array | None) -> Floats:
        """Rows x `classes`, of which a fold's model may lack a rare one; or x 1 for a number."""
        values = model.predict_values(self.table)[:, 0]
        if classes is None:
            return values
        shares = np.zeros((len(self), len(classes)))
        shares[:, classes.searchsorted(model.classes_)] = values
        return shares

    def truth(self, classes: Array | None) -> Truth:
        if classes is None:
            return Truth(self.y, [], self.weights)
        codes = {label: code for code, label in enumerate(classes.tolist())}
        places = np.array([codes.setdefault(label, len(codes)) for label in self.y.tolist()])
        return Truth(places, list(codes), self.weights)
