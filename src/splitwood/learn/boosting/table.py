"""Prepares a table for boosting: target-encodes the columns with many categories, and bins all columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from splitwood import _core
from splitwood.arrays import Floats, Integers
from splitwood.data.bin_codes import BinCodes
from splitwood.data.binning import bin_table
from splitwood.data.bins import BYTE_BINS, Bins
from splitwood.data.schema import Schema, recoded
from splitwood.data.training_set import TrainingSet
from splitwood.learn.boosting.objective import Objective
from splitwood.learn.boosting.target_encoding import target_encode

MOST_CATEGORIES_SEARCHED = BYTE_BINS - 1
_ROWS_PER_CATEGORY = 15
_FEW_CATEGORIES_LEFT = 64  # once the rare ones are pooled


@dataclass(frozen=True, eq=False)
class BoostingTable:
    """A table in the form that the core's booster takes."""

    data: TrainingSet  # after target encoding
    layout: _core.HistogramLayout
    encoded_thresholds: dict[int, Floats]  # the thresholds that each target-encoded column allows
    bins: Sequence[Bins | None]  # None for a column of categories


def prepare(
    data: TrainingSet,
    objective: Objective,
    train_rows: Integers,
    blocks: Callable[[], Integers],
    max_bins: int,
    earlier: Schema | None,
) -> BoostingTable:
    """Target-encode and bin the table, learning both from `train_rows` alone.

    In a warm start, `earlier` holds the order of the categories, which is kept. `blocks` returns each row's
    block, and is called only if a column is encoded.
    """
    described, columns, encoded_thresholds = list(data.schema.columns), list(data.columns), {}
    for feature, column in enumerate(data.schema.columns):
        if column.kind != "category":
            continue
        before = None if earlier is None else earlier.columns[feature]
        is_encoded = _needs_target_encoding(feature, data) if before is None else before.kind == "ordered"
        if not is_encoded:
            continue
        weights = np.zeros(len(data.targets))
        weights[train_rows] = 1 if data.weights is None else data.weights[train_rows]
        encoded = target_encode(
            column,
            columns[feature][:],
            _encoding_target(data, objective),
            weights,
            blocks(),
            data.comm,
            before,
        )
        described[feature], columns[feature], encoded_thresholds[feature] = (
            encoded.column,
            encoded.values,
            encoded.ends,
        )
    data = replace(data, schema=replace(data.schema, columns=tuple(described)), columns=columns)
    return _binned(data, train_rows, max_bins, encoded_thresholds)


def coarsened(table: BoostingTable, most_bins: int) -> BoostingTable:
    """Return the table with neighbouring bins merged. That needs no values, which a shard lacks."""
    steps = [-(-len(bins.highest) // most_bins) if bins else 1 for bins in table.bins]
    if max(steps) == 1:
        return table
    columns = [
        values.merged(step) if isinstance(values, BinCodes) and step > 1 else values
        for values, step in zip(table.data.columns, steps, strict=True)
    ]
    chosen = [
        bins.merged(step) if bins and step > 1 else bins for bins, step in zip(table.bins, steps, strict=True)
    ]
    return _binned(
        replace(table.data, columns=columns), table.data.rows, most_bins, table.encoded_thresholds, chosen
    )


def _binned(
    data: TrainingSet,
    rows: Integers,
    max_bins: int,
    encoded_thresholds: dict[int, Floats],
    chosen: Sequence[Bins | None] = (),
) -> BoostingTable:
    binned = bin_table(data.schema, data.columns, rows, max_bins, data.threads, data.comm, False, chosen)
    layout = _core.HistogramLayout(binned.table, not data.comm.is_single, data.threads)
    return BoostingTable(data, layout, encoded_thresholds, binned.bins)


def as_predicted(table: BoostingTable, given: TrainingSet) -> TrainingSet:
    """Return the `given` rows encoded as in prediction, with each category's final code.

    In training, each row's code came from the rows before it instead.
    """
    schema, columns = table.data.schema, list(given.columns)
    for feature in table.encoded_thresholds:
        codes = given.schema.columns[feature].recoding(schema.columns[feature])
        columns[feature] = recoded(columns[feature][:], codes)
    return replace(given, schema=schema, columns=columns)


def _needs_target_encoding(feature: int, data: TrainingSet) -> bool:
    """Return whether a column has too many categories to search their subsets.

    One order can't suit many classes, so with those the search is used whenever there are enough rows.
    """
    if (derivation := data.schema.columns[feature].derivation) is not None:
        return derivation.operation == "pair"
    categories = len((data.unpooled or data.schema).columns[feature].categories)
    if len(data.schema.columns[feature].categories) <= _FEW_CATEGORIES_LEFT:
        return False
    return categories > MOST_CATEGORIES_SEARCHED and (
        data.classes <= 2 or data.row_count < _ROWS_PER_CATEGORY * categories
    )


def _encoding_target(data: TrainingSet, objective: Objective) -> Floats:
    """Return what the categories are sorted by: the targets, less whatever an offset explains."""
    y, kept = data.targets, np.arange(data.targets.shape[1])
    if data.classes:
        kept = np.argsort(-data.class_totals, kind="stable")[:32] if data.classes > 2 else np.array([1])
        y = (y == kept).astype(float)
    if data.offset is not None:
        expected = objective.predictions(data, slice(None), objective.starting_scores(data))
        y = y - expected.reshape(len(y), -1)[:, kept]
    if data.classes:
        return y
    # It is clipped, so that one outlier can't decide its category's code.
    y = np.clip(y, *np.quantile(data.global_sample(y), [0.001, 0.999], axis=0))
    return y / objective.scale if y.shape[1] > 1 else y
