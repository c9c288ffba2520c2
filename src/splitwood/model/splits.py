"""The tests at a list of nodes."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, TypeVar

import numpy as np

from splitwood.arrays import Array, Floats, Integers, Mask
from splitwood.caching import cached_property

NO_FEATURE = -2
# In place of a branch: no training row went this way, or the row is shared among all branches.
NOT_SEEN, SHARED = -1, -2


AnySplits = TypeVar("AnySplits", bound="Splits")


def spans(firsts: Integers, counts: Integers) -> Integers:
    """Concatenate the ranges that start at `firsts` and have `counts` items."""
    return np.repeat(firsts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())


@dataclass(frozen=True, eq=False)
class Splits:
    """The splits of some nodes. Arrays are (n_nodes,), except the keys and their branches, (n_keys,).

    A split without keys sends `value <= threshold` to branch 0 and the rest to branch 1; a threshold of
    infinity asks "is it missing?". A category's keys are the codes of the categories that reached the node
    in training. Any other column's keys are the upper ends of intervals, the last of them infinity.
    """

    child_count: Integers  # 0 at a leaf
    feature: Integers  # NO_FEATURE at a leaf
    threshold: Floats  # NaN at a leaf and at a split with keys
    missing_branch: Integers  # or NOT_SEEN, or SHARED
    key_count: Integers
    keys: Floats  # ascending within a node
    key_branches: Integers

    @staticmethod
    def single(
        feature: int = NO_FEATURE,
        threshold: float = np.nan,
        missing_branch: int = NOT_SEEN,
        keys: Any = (),
        key_branches: Any = (),
    ) -> "Splits":
        """Return one node's split, which by default is a leaf."""
        children = 0 if feature == NO_FEATURE else 1 + max(1, missing_branch, *key_branches)
        count, column, missing, listed = np.array(
            [[children], [feature], [missing_branch], [len(keys)]], dtype=np.int32
        )
        branches = np.array(key_branches, dtype=np.int32)
        return Splits(
            count, column, np.array([threshold], float), missing, listed, np.array(keys, float), branches
        )

    @staticmethod
    def of_intervals(feature: int, thresholds: Any, missing_branch: int) -> "Splits":
        """Return one node's split at ascending thresholds. With none, it asks "is it missing?"."""
        ends = [*thresholds, np.inf]
        if len(ends) <= 2:
            return Splits.single(feature, ends[0], missing_branch)
        return Splits.single(feature, np.nan, missing_branch, ends, range(len(ends)))

    @staticmethod
    def join(parts: Sequence["Splits"]) -> "Splits":
        return Splits(
            *(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Splits))
        )

    def split_fields(self) -> dict[str, Array]:
        return {name: getattr(self, name) for name in Splits.__dataclass_fields__}

    @cached_property
    def first_key(self) -> Integers:
        return np.cumsum(self.key_count, dtype=np.int64) - self.key_count

    def keys_at(self, node: int) -> tuple[Floats, Integers]:
        """Return the node's keys, and the branch of each."""
        span = slice(self.first_key[node], self.first_key[node] + self.key_count[node])
        return self.keys[span], self.key_branches[span]

    def thresholds_at(self, node: int) -> Floats:
        """Return the thresholds of a split that isn't by categories, as `of_intervals` takes them."""
        ends = self.keys_at(node)[0] if self.key_count[node] else self.threshold[[node]]
        return ends[ends < np.inf]

    def branches_of(self, values: Array, ignores_missing: bool = False) -> Integers:
        """Return each value's branch at the first node, which must list every category among them.

        A missing value's is negative if it has no one branch, or is to be ignored.
        """
        keys, sides = self.keys_at(0)
        if len(keys) and keys[-1] < np.inf:  # categories, for which a table by code beats a search
            by_code = np.zeros(int(keys[-1]) + 1, dtype=np.intp)
            by_code[keys.astype(np.intp)] = sides
            branches = by_code.take(np.fmax(values, 0).astype(np.intp), mode="clip")
        elif len(keys):
            branches = sides.take(keys.searchsorted(values), mode="clip").astype(np.intp)
        else:  # the threshold is a NumPy double, so float32 values are compared as the predictor does
            branches = (values > self.threshold[0]).astype(np.intp)
        branches[np.isnan(values)] = NOT_SEEN if ignores_missing else self.missing_branch[0]
        return branches

    def is_key_of(self, feature: int) -> Mask:
        """Return, for each key, whether its split tests that column."""
        return np.repeat(self.feature == feature, self.key_count)

    def take(self, nodes: Integers) -> "Splits":
        keys = spans(self.first_key[nodes], self.key_count[nodes])
        by_key = "keys", "key_branches"
        return Splits(
            **{name: own[keys if name in by_key else nodes] for name, own in self.split_fields().items()}
        )

    def subset(self, splits: Mask, nodes: Mask | slice = slice(None)) -> "Splits":
        """Return the `nodes`, with a leaf wherever `splits` is false. They must include each kept split."""
        kept_keys = np.repeat(splits, self.key_count)
        splits = splits[nodes]
        return Splits(
            child_count=np.where(splits, self.child_count[nodes], 0),
            feature=np.where(splits, self.feature[nodes], NO_FEATURE),
            threshold=np.where(splits, self.threshold[nodes], np.nan),
            missing_branch=np.where(splits, self.missing_branch[nodes], NOT_SEEN),
            key_count=np.where(splits, self.key_count[nodes], 0),
            keys=self.keys[kept_keys],
            key_branches=self.key_branches[kept_keys],
        )


@dataclass(frozen=True, eq=False)
class Surrogates:
    """The splits that each node falls back on, best first, where its own has no branch for a row."""

    count: Integers  # (n_nodes,)
    splits: Splits  # every node's, end to end
    agreement: Floats  # the share of the node's non-missing training weight that each sends the same way

    @staticmethod
    def none(nodes: int) -> "Surrogates":
        """Return the surrogates of so many nodes that have none."""
        return Surrogates(np.zeros(nodes, np.int32), Splits.single().take(np.empty(0, np.intp)), np.empty(0))

    @staticmethod
    def join(parts: Sequence["Surrogates"]) -> "Surrogates":
        count, agreement = (
            np.concatenate([getattr(part, name) for part in parts]) for name in ("count", "agreement")
        )
        return Surrogates(count, Splits.join([part.splits for part in parts]), agreement)

    @cached_property
    def first(self) -> Integers:
        return np.cumsum(self.count, dtype=np.int64) - self.count

    def at(self, node: int) -> range:
        return range(self.first[node], self.first[node] + self.count[node])

    def take(self, nodes: Integers) -> "Surrogates":
        taken = spans(self.first[nodes], self.count[nodes])
        return Surrogates(self.count[nodes], self.splits.take(taken), self.agreement[taken])

    def subset(self, splits: Mask, nodes: Mask) -> "Surrogates":
        kept = np.repeat(splits, self.count)
        return Surrogates(
            np.where(splits, self.count, 0)[nodes], self.splits.subset(kept, kept), self.agreement[kept]
        )
