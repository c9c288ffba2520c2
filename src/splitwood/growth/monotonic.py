"""Monotonic constraints.

A split on a constrained column sets a bound halfway between its children. Everything beneath one child
stays below that bound, and everything beneath the other above it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from splitwood.arrays import Floats, Integers
from splitwood.model.splits import Splits
from splitwood.model.tree import Tree


@dataclass(frozen=True)
class Bounds:
    """What the nodes of one depth, and all their descendants, may predict."""

    lowest: Floats
    highest: Floats

    @staticmethod
    def of_root() -> "Bounds":
        return Bounds(np.array([-np.inf]), np.array([np.inf]))

    def of_children(self, child_count: Integers, directions: Integers, predictions: Floats) -> "Bounds":
        """`child_count` and `directions` are the parents'; `predictions` are the children's."""
        lowest, highest = np.repeat(self.lowest, child_count), np.repeat(self.highest, child_count)
        middle = np.repeat(np.clip(predictions, lowest, highest).reshape(-1, 2).mean(axis=1), 2)
        side = np.outer(directions[child_count > 0], [-1, 1]).ravel()
        return Bounds(np.where(side > 0, middle, lowest), np.where(side < 0, middle, highest))


def split_directions(splits: Splits, directions: Sequence[int]) -> Integers:
    """Each split's constraint. "Is missing" has none."""
    return np.where(np.isfinite(splits.threshold), np.take(directions, splits.feature, mode="clip"), 0)


def enforce(tree: Tree, value: Floats, directions: Sequence[int]) -> Floats:
    """Clip predictions to their bounds, which splits on free columns and shrinkage may have crossed."""
    if not directions:
        return value
    clipped, bounds = value.copy(), Bounds.of_root()
    predictions, by_split = clipped[:, 0, -1], split_directions(tree, directions)
    for parents, children in zip(tree.depths, tree.depths[1:], strict=False):
        bounds = bounds.of_children(tree.child_count[parents], by_split[parents], predictions[children])
        predictions[children] = np.clip(predictions[children], bounds.lowest, bounds.highest)
    if value.shape[2] == 2:
        moved = predictions != value[:, 0, 1]
        clipped[moved, 0, 0] = 1 - predictions[moved]
    return clipped


def enforced(tree: Tree, directions: Sequence[int]) -> Tree:
    return replace(tree, value=enforce(tree, tree.value, directions)) if directions else tree


def without_idle_splits(tree: Tree) -> Tree:
    """Drop the splits beneath which clipping has left one prediction."""
    moves = (tree.value != tree.value[tree.parent]).any(axis=(1, 2)).astype(np.int64)
    return tree.keeping(tree.sum_upward(moves) > moves)
