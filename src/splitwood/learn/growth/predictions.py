"""Sends a training set's own rows down trees."""

from collections.abc import Iterator

import numpy as np

from splitwood.arrays import Integers
from splitwood.data.training_set import TrainingSet
from splitwood.model.tree import Tree
from splitwood.model.tree_predictor import Rows, TreePredictor

_CELLS_DECODED_AT_ONCE = 4_000_000


def as_rows(data: TrainingSet, features: list[int]) -> Rows:
    """Return these columns in the form that a predictor takes."""
    return Rows([data.columns[feature] for feature in features], len(data.targets), data.threads)


def decoded_rows(data: TrainingSet, features: list[int], rows: Integers) -> Iterator[Rows]:
    """Yield these rows of a table that holds only bin numbers, a few at a time to spare memory."""
    for some in np.array_split(rows, len(rows) * len(features) // _CELLS_DECODED_AT_ONCE + 1):
        yield Rows([data.columns[feature][some] for feature in features], len(some), data.threads)


def find_leaves(data: TrainingSet, tree: Tree, rows: Integers) -> Integers:
    """Return the leaf that each of these rows reaches."""
    predictor = TreePredictor(tree, data.schema)
    if data.is_binned:
        return np.concatenate([*map(predictor.find_leaves, decoded_rows(data, predictor.features, rows))])
    return predictor.find_leaves(as_rows(data, predictor.features), rows.astype(np.int32, copy=False))
