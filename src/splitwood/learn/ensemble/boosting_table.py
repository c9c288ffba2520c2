"""A table made ready for boosting."""

from dataclasses import dataclass, replace

import numpy as np

from splitwood import _core
from splitwood.arrays import Floats, Integers
from splitwood.data.binning import bin_table
from splitwood.data.bins import BYTE_BINS
from splitwood.data.schema import Schema, recoded
from splitwood.data.training_set import TrainingSet
from splitwood.learn.ensemble.target_encoding import target_encode

MOST_CATEGORIES_SEARCHED = BYTE_BINS - 1
_ROWS_PER_LEVEL = 15
_FEW_LEVELS_LEFT = 64  # once the rare ones are pooled


@dataclass(frozen=True, eq=False)
class BoostingTable:
    data: TrainingSet  # whose columns with many levels are ranked
    cells: _core.HistogramLayout
    snap: dict[int, Floats]  # those columns' thresholds


def prepare(
    data: TrainingSet, learned: Integers, blocks: Integers, max_bins: int, earlier: Schema | None
) -> BoostingTable:
    """Only the `learned` rows have a say in bins and ranks. `earlier` holds the ranks that a
    warm start keeps.
    """
    described, columns, snap = list(data.schema.columns), list(data.columns), {}
    for feature, column in enumerate(data.schema.columns):
        before = None if earlier is None else earlier.columns[feature]
        is_many = _is_ranked(feature, data) if before is None else before.kind == "ordered"
        if column.kind != "category" or not is_many:
            continue
        weights = np.zeros(len(data.targets))
        weights[learned] = 1 if data.weights is None else data.weights[learned]
        ranked = target_encode(
            column,
            columns[feature][:],
            _ranking_target(data),
            weights,
            blocks,
            data.comm,
            before,
        )
        described[feature], columns[feature], snap[feature] = ranked.column, ranked.values, ranked.ends
    data = replace(data, schema=replace(data.schema, columns=tuple(described)), columns=columns)
    binned = bin_table(data.schema, columns, learned, max_bins, data.threads, data.comm, keep_rows=False)
    return BoostingTable(
        data, _core.HistogramLayout(binned.table, not data.comm.is_single, data.threads), snap
    )


def as_predicted(table: BoostingTable, given: TrainingSet) -> TrainingSet:
    """The `given` rows with their levels' final ranks, where training ranked each by the rows before it."""
    schema, columns = table.data.schema, list(given.columns)
    for feature in table.snap:
        codes = given.schema.columns[feature].recoding(schema.columns[feature])
        columns[feature] = recoded(columns[feature][:], codes)
    return replace(given, schema=schema, columns=columns)


def _is_ranked(feature: int, data: TrainingSet) -> bool:
    """One ranking can't serve many classes, so there a search is better wherever the rows can bear it."""
    categories = len((data.unpooled or data.schema).columns[feature].categories)
    if len(data.schema.columns[feature].categories) <= _FEW_LEVELS_LEFT:
        return False
    return categories > MOST_CATEGORIES_SEARCHED and (
        data.classes <= 2 or data.row_count < _ROWS_PER_LEVEL * categories
    )


def _ranking_target(data: TrainingSet) -> Floats:
    y = data.targets
    if not data.classes:  # so that a wild outlier doesn't rank its level
        return np.clip(y, *np.quantile(data.drawn(y), [0.001, 0.999]))
    commonest = np.argsort(-data.class_totals, kind="stable")[:32]
    return y if data.classes == 2 else (y == commonest).astype(float)
