"""Tells whether a table is the one that a model was trained on, without keeping any of its rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from splitwood.arrays import Array, Floats
from splitwood.data.schema import Schema
from splitwood.model.tree import Tree

_MOST_COLUMNS = 3
_ODD = np.uint32(0x9E3779B1)


class Provenance(NamedTuple):
    features: tuple[int, ...]  # a few that the model tests
    checksum: int  # of those and the target


def telling_features(tree: Tree, schema: Schema) -> tuple[int, ...]:
    """The first that it tests, but for those that boosting ranks, whose codes in training differ."""
    tested = dict.fromkeys(tree.feature[:64][~tree.is_leaf[:64]].tolist())
    ranked = {
        one for one in tested if (column := schema.columns[one]).kind == "ordered" and column.unseen_category
    }
    return tuple(sorted([one for one in tested if one not in ranked][:_MOST_COLUMNS]))


def checksum(columns: Sequence[Array], counts: Floats | None) -> int:
    """One sum over the rows, so their order doesn't matter. Single precision survives a trip through text."""
    hashes = np.zeros(len(columns[0]), dtype=np.uint32)
    for column in columns:
        with np.errstate(over="ignore"):
            values = column.astype(np.float32) + np.float32(0)
        values[np.isnan(values)] = np.inf
        hashes += values.view(np.uint32)
        hashes *= _ODD
        hashes ^= hashes >> 15
    if counts is not None:
        hashes *= (np.round(counts) % 2**32).astype(np.uint32)
    return int(hashes.sum(dtype=np.uint32))
