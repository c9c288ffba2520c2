"""Which values of its column take each branch of a split: the walker's rules, spelled out as sets."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from splitwood.model.splits import NOT_SEEN, SHARED, Splits
from splitwood.model.tree import Tree
from splitwood.table.schema import Column, Schema


@dataclass(frozen=True)
class Region:
    """Some of one column's values. A category uses `levels`, and any other kind `low` and `high`."""

    low: float = math.inf  # the values above this...
    high: float = -math.inf  # ...up to and including this; codes for an ordered column
    levels: frozenset[int] = frozenset()  # with `new`, the levels that are left out
    new: bool = False  # whether it holds the levels that training never saw
    gaps: bool = False

    @property
    def has_interval(self) -> bool:
        return self.low < self.high

    @property
    def is_empty(self) -> bool:
        return not (self.has_interval or self.levels or self.new or self.gaps)

    def __and__(self, other: "Region") -> "Region":
        if self.new == other.new:
            levels = self.levels | other.levels if self.new else self.levels & other.levels
        else:
            levels = other.levels - self.levels if self.new else self.levels - other.levels
        return Region(
            max(self.low, other.low),
            min(self.high, other.high),
            levels,
            self.new and other.new,
            self.gaps and other.gaps,
        )

    def joined(self, unanswered: "Region") -> "Region":
        """With the values that its split has no branch for."""
        levels = unanswered.levels - self.levels if unanswered.new else self.levels
        return replace(self, levels=levels, new=self.new or unanswered.new, gaps=self.gaps or unanswered.gaps)


class Test(NamedTuple):
    feature: int
    branches: list[Region]
    unanswered: Region


class Fork(NamedTuple):
    """A row takes the branch of the first test that has one for it. The last test may leave it unanswered,
    and it then ends at this node; unless it is a gap and `shared`, when it takes every branch.
    """

    tests: list[Test]  # the split's own, and then its surrogates
    shared: bool = False


def read_test(splits: Splits, node: int, column: Column, with_gaps: bool = True) -> Test:
    """Just what the split itself says."""
    threshold, count = float(splits.threshold[node]), int(splits.child_count[node])
    # A category's `new` also means "all but its levels", which a stand-in doesn't change.
    has_new = column.kind == "category" or (column.has_levels and column.stand_in is None)
    branches, unanswered = [Region()] * count, Region(new=has_new)
    keys, sides = (part.tolist() for part in splits.keys_at(node))
    if threshold == math.inf:
        branches[0], unanswered = Region(-math.inf, math.inf, new=has_new), Region()
    elif column.kind == "category":
        groups: list[list[int]] = [[] for _ in range(count)]
        for key, side in zip(keys, sides, strict=True):
            groups[side].append(int(key))
        branches = [Region(levels=frozenset(group)) for group in groups]
        unanswered = Region(levels=frozenset(map(int, keys)), new=True)
    else:
        keys, sides = (keys, sides) if keys else ([threshold, math.inf], [0, 1])
        for low, high, side in zip([-math.inf, *keys], keys, sides, strict=False):
            branches[side] = Region(min(low, branches[side].low), high)
    if column.kind == "category":
        branches = [replace(region, low=math.inf, high=-math.inf) for region in branches]
    gap_branch = int(splits.gap_branch[node]) if with_gaps else NOT_SEEN
    if gap_branch >= 0:
        branches[gap_branch] = replace(branches[gap_branch], gaps=True)
    return Test(int(splits.feature[node]), branches, replace(unanswered, gaps=gap_branch < 0))


def read_fork(tree: Tree, node: int, schema: Schema, sharing: bool = False) -> Fork:
    """Unless `sharing`, a gap that would be shared takes the heaviest branch, as in `apply`."""
    stand_ins, gap_branch = tree.surrogates, int(tree.gap_branch[node])
    tests = [read_test(tree, node, schema.columns[tree.feature[node]], stand_ins is None)]
    fallback = NOT_SEEN if tree.stops else int(tree.heaviest_branch[node])
    if stand_ins is not None:
        splits = stand_ins.splits
        tests += [read_test(splits, at, schema.columns[splits.feature[at]]) for at in stand_ins.at(node)]
        fallback = gap_branch if gap_branch >= 0 else fallback
    feature, branches, unanswered = tests[-1]
    if gap_branch == SHARED:
        unanswered, heaviest = replace(unanswered, gaps=False), int(tree.heaviest_branch[node])
        branches[heaviest] = replace(branches[heaviest], gaps=not sharing)
    if fallback >= 0:
        branches[fallback], unanswered = branches[fallback].joined(unanswered), Region()
    return Fork([*tests[:-1], Test(feature, branches, unanswered)], sharing and gap_branch == SHARED)
