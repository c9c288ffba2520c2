"""Finds and pools the categories of one or two rows. Those are often names, which a model shouldn't keep."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from splitwood.arrays import Integers, Mask
from splitwood.data.bin_codes import BinCodes
from splitwood.data.schema import Schema, recoded
from splitwood.data.training_set import TrainingSet

FEWEST_ROWS = 3


def count_categories(data: TrainingSet) -> dict[int, Integers]:
    """Return the rows in each category, by column. Duplicates of a row count once."""
    sizes = {
        feature: len(column.categories)
        for feature, column in enumerate(data.schema.columns)
        if column.categories
    }
    if not sizes:
        return {}
    rows, counts = data.distinct_rows(), []
    for feature, size in sizes.items():
        codes = np.fmax(data.columns[feature][rows], -1).astype(np.intp)  # a missing value counts as -1 too
        counts.append(np.bincount(codes + 1, minlength=size + 1)[1:])
    totals = data.comm.allreduce(np.concatenate(counts))
    return dict(zip(sizes, np.split(totals, np.cumsum(list(sizes.values()))), strict=False))


def find_rare(counts: Mapping[int, Integers], fewest_rows: int = FEWEST_ROWS) -> dict[int, Mask]:
    """Return a mask of the rare categories, for each column that has any."""
    return {feature: own < fewest_rows for feature, own in counts.items() if own.min() < fewest_rows}


def pooled(data: TrainingSet, fewest_rows: int, earlier: Schema | None = None) -> TrainingSet:
    """Return the training set with each column's rare categories merged into its unseen category.

    After a warm start, the categories in the `earlier` schema keep their codes.
    """
    if data.is_tiny:
        return data
    described, columns = list(data.schema.columns), list(data.columns)
    for feature, is_rare in find_rare(count_categories(data), fewest_rows).items():
        is_rare[: len(earlier.columns[feature].categories) if earlier else 0] = False
        if (column := described[feature]).unseen_category is not None:
            is_rare[int(column.new_code)] = False
        if column.kind != "category" or not is_rare.any():
            continue
        categories = tuple(
            category for category, rare in zip(column.categories, is_rare, strict=True) if not rare
        )
        unseen_category = column.unseen_category or column.unused_name("(other)")
        described[feature] = replace(
            column,
            categories=categories + (unseen_category,) * (column.unseen_category is None),
            unseen_category=unseen_category,
        )
        values, codes = columns[feature], column.recoding(described[feature])
        columns[feature] = (
            values.recoded(codes, len(described[feature].categories))
            if isinstance(values, BinCodes)
            else recoded(values, codes)
        )
    return replace(
        data, schema=replace(data.schema, columns=tuple(described)), columns=columns, unpooled=data.schema
    )
