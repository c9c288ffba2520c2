"""A regression's last steps, which read the table again: balancing its totals, and fitting its intervals."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from splitwood.arrays import Floats
from splitwood.data.dataset import Dataset
from splitwood.learn.held_out import HeldOut, calibration_rows
from splitwood.learn.intervals import fit_intervals
from splitwood.learn.refits import predict_rows
from splitwood.model.ensemble import Ensemble
from splitwood.model.fitted import Model
from splitwood.model.intervals import Intervals
from splitwood.model.tree import Tree
from splitwood.threads import count_threads


class Table(Protocol):
    """The training table, in memory or in partitions."""

    def totals(self, model: Model) -> Floats:
        """Return what `find_totals` does, for all the rows."""

    def intervals(self, held_out: HeldOut) -> tuple[Intervals, ...]:
        """Return what `fit_intervals` does, for these rows."""


def finished(model: Model, held_out: HeldOut | None, table: Table) -> Model:
    """Return the model with balanced totals if it has an exposure, and with intervals given `held_out`."""
    if model.targets[0].exposure and _averages_leaves(model):
        model = balanced(model, *table.totals(model))
    intervals = () if held_out is None else table.intervals(held_out)
    return replace(model, intervals=intervals) if intervals or model.intervals else model


def find_totals(model: Model, dataset: Dataset, threads: int) -> Floats:
    """Return each target's actual total, its predicted total, and its count of negative values."""
    weights = np.ones((len(dataset.y), 1)) if dataset.weights is None else dataset.weights[:, None]
    predicted = predict_rows(model, dataset, np.arange(len(dataset.y)), threads)[:, :, 0]
    return np.array([(weights * values).sum(axis=0) for values in (dataset.y, predicted, dataset.y < 0)])


def _averages_leaves(model: Model) -> bool:
    """Return whether it predicts a mean from its leaves. Boosters and stacks come already balanced."""
    structure, criterion = model.structure, model.node_criterion
    is_mean = isinstance(structure, Tree) or (isinstance(structure, Ensemble) and structure.combine == "mean")
    return is_mean and not (criterion and criterion.predicts_median)


def balanced(model: Model, actual: Floats, predicted: Floats, negatives: Floats) -> Model:
    """Scale the leaves, since shrinkage and sampling leave the predicted total a little off."""
    factors = np.divide(actual, predicted, out=np.ones(len(actual)), where=(predicted > 0) & (negatives == 0))
    # A sum's last bits depend on the partitions. Rounding hides that, but for odds of about one in 10**8.
    if ((factors := factors.astype(np.float32)[:, None]) == 1).all():
        return model
    trees = tuple(replace(tree, value=tree.value * factors) for tree in model.trees)
    if isinstance(model.structure, Ensemble):
        return replace(model, structure=replace(model.structure, trees=trees))
    return replace(model, structure=trees[0])


@dataclass(frozen=True)
class InMemory:
    """A table that this process holds."""

    dataset: Dataset
    learner: Any

    def totals(self, model: Model) -> Floats:
        return find_totals(model, self.dataset, count_threads(self.learner.n_jobs))

    def intervals(self, held_out: HeldOut) -> tuple[Intervals, ...]:
        rows = replace(self.dataset.with_rows(held_out.rows), weights=held_out.weights)
        return fit_intervals(rows, held_out.predictions, self.learner)

    def validation(self, model: Model) -> tuple["InMemory", HeldOut]:
        """Return the user's validation rows as a table, with the model's predictions for them."""
        given = self.dataset.validation
        assert given is not None
        rows = self.dataset.read_validation(self.dataset.schema, keeps_sparse=True)
        places = calibration_rows(len(rows.y), len(rows.columns))
        values = model.predict_values(given.X, offset=given.offset, n_jobs=self.learner.n_jobs)[places]
        weights = None if rows.weights is None else rows.weights[places]
        return InMemory(rows, self.learner), HeldOut(places, values.reshape(len(places), -1), weights)
