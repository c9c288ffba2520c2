"""Tells whether a table is the one that a model was trained on, without keeping any of its rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from splitwood.arrays import Array, Floats
from splitwood.data.schema import Schema
from splitwood.model.tree import Tree

_MOST_COLUMNS = 3
_ODD, _SHIFT = np.uint32(0x9E3779B1), np.uint32(15)
_ZERO, _INFINITY = np.float32(0), np.float32(np.inf)


class Provenance(NamedTuple):
    """A checksum of the training table."""

    features: tuple[int, ...]  # a few of the columns that the model tests
    checksum: int  # of those columns and the target


def checksum_features(tree: Tree, schema: Schema) -> tuple[int, ...]:
    """Return the first features that the tree tests, except target-encoded ones, whose codes change.

    A derived column's sources take its place.
    """
    first = dict.fromkeys(tree.feature[:64][~tree.is_leaf[:64]].tolist())
    tested = dict.fromkeys(source for feature in first for source in schema.sources_of([feature]))
    encoded = {
        one for one in tested if (column := schema.columns[one]).kind == "ordered" and column.unseen_category
    }
    return tuple(sorted([one for one in tested if one not in encoded][:_MOST_COLUMNS]))


def checksum(columns: Sequence[Array], counts: Floats | None) -> int:
    """Sum the rows' hashes, so that their order doesn't matter. Float32 survives a trip through text."""
    hashes = np.zeros(len(columns[0]), dtype=np.uint32)
    with np.errstate(over="ignore"):
        for column in columns:
            values = column.astype(np.float32, copy=False) + _ZERO  # which turns -0 into 0
            hashes += np.fmin(values, _INFINITY, out=values).view(np.uint32)  # and NaN into infinity
            hashes *= _ODD
            hashes ^= hashes >> _SHIFT
    if counts is not None:
        hashes *= (np.round(counts) % 2**32).astype(np.uint32)
    return int(hashes.sum(dtype=np.uint32))
