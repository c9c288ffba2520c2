"""Rows to fit on or to score, with their weights, groups, times, exposure and offsets."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from splitwood.arrays import Array, Floats, Integers, Mask
from splitwood.data.cells import read_categories
from splitwood.data.communicator import SINGLE_PROCESS
from splitwood.data.dataset import Dataset
from splitwood.data.duplicates import find_duplicates, hash_table, merge_groups_by_duplicates
from splitwood.data.encoding import learn_schema
from splitwood.data.exposure import as_rates
from splitwood.data.source import open_source
from splitwood.data.targets import DeclaredClasses
from splitwood.evaluation.amounts import TargetTally
from splitwood.evaluation.importances import loss_increase
from splitwood.evaluation.truth import TrueLabels
from splitwood.learn.ensemble.permutation import LossIncrease
from splitwood.learn.learner import Learner, Trained
from splitwood.model.fitted import Model
from splitwood.model.linear import LinearModel
from splitwood.threads import count_threads

FOLDS = 5


@dataclass(frozen=True, eq=False)
class Sample:
    table: Any
    y: Array
    weights: Floats | None = None
    groups: Integers | None = None
    times: Floats | None = None
    cv_groups: Integers | None = None  # (n_rows,), if some are duplicates; rows that stay together share one
    exposure: Floats | None = None  # (n_rows,); `y` then holds totals, and the predictions are rates
    offset: Floats | None = None  # (n_rows,)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def counted_rows(self) -> Integers:
        factors = [one for one in (self.weights, self.exposure) if one is not None]
        return np.flatnonzero(np.all(factors, axis=0)) if factors else np.arange(len(self))

    @property
    def tally(self) -> TargetTally:
        return TargetTally.of(self.y[self.counted_rows])

    @property
    def fold_groups(self) -> Integers | None:
        """A number for each row, shared by those that must be in the same fold."""
        return self.groups if self.cv_groups is None else self.cv_groups

    def with_duplicates_found(self, categorical: list[str]) -> "Sample":
        rows = self.counted_rows
        schema, columns = learn_schema(open_source(self.table), categorical)
        y = as_rates(self.y, self.weights, self.exposure)[0][rows]
        targets = y if y.dtype.kind == "f" else read_categories(y)[0].astype(float)
        hashes = hash_table(columns, schema.kinds, rows, count_threads(None))
        if (duplicates := find_duplicates(hashes, targets[:, None], SINGLE_PROCESS)) is None:
            return self
        cv_groups = np.zeros(len(self), dtype=np.int64)
        cv_groups[rows] = merge_groups_by_duplicates(
            duplicates, None if self.groups is None else self.groups[rows], SINGLE_PROCESS
        )
        return replace(self, cv_groups=cv_groups)

    def take(self, rows: Integers) -> "Sample":
        taken = {name: values.take(rows) for name, values in vars(self).items() if values is not None}
        return replace(self, **taken)

    def within(self, is_kept: Mask) -> "Sample":
        return self.take(np.flatnonzero(is_kept))

    @staticmethod
    def joined(samples: Sequence["Sample"]) -> "Sample":
        """Return the rows of several samples that have the same fields."""
        fields = {}
        for name in (name for name, values in vars(samples[0]).items() if values is not None):
            parts = [getattr(one, name) for one in samples]
            fields[name] = (
                pa.concat_tables(parts, promote_options="permissive")
                if name == "table"
                else np.concatenate(parts)
            )
        return replace(samples[0], **fields)

    def train(self, learner: Learner) -> Trained:
        """Fit the learner to these rows. Its inner folds keep to the groups and the order of time too."""
        learner = deepcopy(learner)  # so that each fit starts from the same random state
        if learner.positive is not None and learner.positive not in self.y:
            learner = replace(learner, positive=None)  # a fold may lack a rare class
        if self.times is not None:
            learner = learner.in_time_order(self.times, FOLDS)
        return learner.train(self.read_by(learner))

    def read_by(self, learner: Learner) -> Dataset:
        """Return these rows as the learner encodes them."""
        is_float_classes = learner.task == "classification" and self.y.dtype.kind == "f"
        y = DeclaredClasses(self.y) if is_float_classes else self.y
        return learner.read(self.table, y, self.weights, self.groups, self.offset, self.exposure)

    def predict(self, model: Model, classes: Array | None) -> Floats:
        """Return each row's probabilities, number or quantiles. The model may lack a class."""
        values = model.predict_values(self.table, offset=self.offset)[:, 0]
        if classes is None:
            return values
        shares = np.zeros((len(self), len(classes)))
        shares[:, classes.searchsorted(model.classes_)] = values
        return shares

    def predict_glm(self, glm: LinearModel | None) -> Floats | None:
        offset = None if self.offset is None else self.offset[:, None]
        return None if glm is None else glm.predict_values(self.table, offset)

    def shuffle_columns(self, model: Model, budget: int) -> LossIncrease:
        """Return how much the model's error on these rows rises when each column is shuffled."""
        truth = self.truth(model.targets[0].classes)
        return loss_increase(
            model, model.encode(self.table, None), truth.values, truth.weights, budget, truth.offset
        )

    def truth(self, classes: Array | None) -> TrueLabels:
        offset = None if self.offset is None else self.offset[:, None]
        if classes is None:
            rates, weights = as_rates(self.y, self.weights, self.exposure)
            return TrueLabels(rates, [], weights, exposure=self.exposure, offset=offset)
        codes = {label: code for code, label in enumerate(classes.tolist())}
        places = np.array([codes.setdefault(label, len(codes)) for label in self.y.tolist()])
        return TrueLabels(places, list(codes), self.weights, offset=offset)
