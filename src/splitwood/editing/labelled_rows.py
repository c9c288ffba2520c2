"""The training or the validation rows, on which a draft is scored and counted after every edit."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from splitwood.arrays import Floats, Integers
from splitwood.data.encoding import encode
from splitwood.data.schema import Schema
from splitwood.data.source import Source
from splitwood.evaluation.scores import Scores, score
from splitwood.evaluation.truth import TrueLabels
from splitwood.model.fitted import Model
from splitwood.model.tree import Tree
from splitwood.model.tree_predictor import Rows, TreePredictor


class Rates(NamedTuple):
    """The size of each of some sets of rows, and the target's rate or mean in it, which is NaN if empty."""

    rows: Floats
    rates: Floats


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """Encoded rows with their true values. Class weights aren't applied to them."""

    schema: Schema
    columns: list[Any]
    truth: TrueLabels
    threads: int
    source: Source | None = None  # the table that they were encoded from, if it may hold other categories

    def with_column(self, schema: Schema, feature: int) -> "LabelledRows":
        """Return the rows in the codes of a schema in which one column has gained categories."""
        columns = list(self.columns)
        if self.source is not None:
            (columns[feature],) = encode(schema, self.source, [feature])
        return replace(self, schema=schema, columns=columns)

    def find_leaves(self, tree: Tree) -> Integers:
        predictor = TreePredictor(tree, self.schema)
        tested = [self.columns[feature] for feature in predictor.features]
        return predictor.find_leaves(Rows(tested, len(self.truth.values), self.threads))

    def rows_at(self, tree: Tree, node: int) -> Integers:
        """Return the rows of positive weight that reach a node."""
        reaches, weights = tree.beneath(node)[self.find_leaves(tree)], self.truth.weights
        return np.flatnonzero(reaches if weights is None else reaches & (weights > 0))

    def scores(self, model: Model, tree: Tree) -> Scores:
        """Score a model, given its tree in these rows' codes."""
        truth, leaves, values = self.truth, self.find_leaves(tree), model.tree.value[:, 0]
        if not truth.labels:
            return score(values[leaves], truth, model.decision)
        # A leaf's rows of one class are all alike, so each such set is scored as one weighted row.
        totals = np.bincount(leaves * len(truth.labels) + truth.values, truth.weights)
        leaves, classes = np.divmod(np.flatnonzero(totals), len(truth.labels))
        decided = None if model.decided_classes is None else model.decided_classes[leaves]
        pooled = truth._replace(values=classes, weights=totals[totals > 0].astype(float), decided=decided)
        found = score(values[leaves], pooled, model.decision)
        return found | {"rows": len(truth.values), "weighted": truth.weights is not None}

    def rates(self, rows: Integers, sets: Integers, count: int, event: int | None) -> Rates:
        """Return the figures of `count` sets, given the set of each of these rows."""
        return _as_rates(self._sums(rows, sets, count), event)

    def node_rates(self, tree: Tree, events: Integers | int | None) -> Rates:
        """Return the figures of each of a tree's nodes. Each may have an event of its own."""
        return _as_rates(
            tree.sum_upward(self._sums(slice(None), self.find_leaves(tree), tree.node_count)), events
        )

    def _sums(self, rows: Integers | slice, sets: Integers, count: int) -> Floats:
        """Return each set's rows, its weight, and then its target's total or each class's weight."""
        truth, classes = self.truth, len(self.truth.labels)
        y, weights = truth.values[rows], None if truth.weights is None else truth.weights[rows]
        cases = weights if weights is None or truth.are_counts else weights > 0
        if classes:
            totals = np.bincount(sets * classes + y, weights, count * classes).reshape(count, classes)
        else:
            totals = np.bincount(sets, y if weights is None else y * weights, count)
        return np.c_[np.bincount(sets, cases, count), np.bincount(sets, weights, count), totals]


def _as_rates(sums: Floats, events: Integers | int | None) -> Rates:
    rows, weights, totals = (
        sums[:, 0],
        sums[:, 1],
        sums[np.arange(len(sums)), 2 if events is None else 2 + events],
    )
    return Rates(rows, np.divide(totals, weights, out=np.full(len(sums), np.nan), where=weights > 0))
