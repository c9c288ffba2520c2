"""Which values of its column take each branch of a split: the predictor's rules, spelled out as sets."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from splitwood.data.schema import Column, Schema
from splitwood.model.splits import NOT_SEEN, SHARED, Splits
from splitwood.model.tree import Tree


@dataclass(frozen=True)
class Region:
    """Some of one column's values. A category uses `categories`, and any other kind `low` and `high`."""

    low: float = math.inf  # the values above this...
    high: float = -math.inf  # ...up to and including this; codes for an ordered column
    categories: frozenset[int] = frozenset()  # with `new`, the categories that are left out
    new: bool = False  # whether it holds the categories that training never saw
    missing: bool = False
    # Whether it holds missing values, or new categories, only because a split had no branch for them.
    missing_by_default: bool = field(default=False, compare=False)
    new_by_default: bool = field(default=False, compare=False)

    @staticmethod
    def everything(column: Column) -> "Region":
        if column.kind == "category":
            return Region(new=True, missing=True)
        return Region(-math.inf, math.inf, new=column.has_categories, missing=True)

    def holds(self, value: float, column: Column) -> bool:
        """Return whether it holds an encoded value, which mustn't be a new category."""
        if math.isnan(value):
            return self.missing
        return (
            (value in self.categories) != self.new
            if column.kind == "category"
            else self.low < value <= self.high
        )

    @property
    def has_interval(self) -> bool:
        return self.low < self.high

    @property
    def is_empty(self) -> bool:
        return not (self.has_interval or self.categories or self.new or self.missing)

    def __and__(self, other: "Region") -> "Region":
        if self.new == other.new:
            categories = (
                self.categories | other.categories if self.new else self.categories & other.categories
            )
        else:
            categories = (
                other.categories - self.categories if self.new else self.categories - other.categories
            )
        return Region(
            max(self.low, other.low),
            min(self.high, other.high),
            categories,
            self.new and other.new,
            self.missing and other.missing,
            self.missing_by_default or other.missing_by_default,
            self.new_by_default or other.new_by_default,
        )

    def joined(self, unrouted: "Region") -> "Region":
        """Return this region together with the values that its split has no branch for."""
        categories = unrouted.categories - self.categories if unrouted.new else self.categories
        return replace(
            self,
            categories=categories,
            new=self.new or unrouted.new,
            missing=self.missing or unrouted.missing,
            missing_by_default=unrouted.missing,
            new_by_default=unrouted.new,
        )


class SplitTest(NamedTuple):
    """One split's column, the values that take each branch, and those that take none."""

    feature: int
    branches: list[Region]
    unrouted: Region


class NodeRouting(NamedTuple):
    """A node's tests. A row takes the branch of the first test that has one for it.

    If none has, the row ends at this node, unless its value is missing and `shared`: then it takes every
    branch.
    """

    tests: list[SplitTest]  # the split's own, and then its surrogates
    shared: bool = False


def read_test(splits: Splits, node: int, column: Column, with_missing: bool = True) -> SplitTest:
    """Return the regions that the split itself lists, without surrogates or a default branch."""
    threshold, count = float(splits.threshold[node]), int(splits.child_count[node])
    # In an unordered column `new` also means "all but these", even if there is an unseen category.
    has_new = column.kind == "category" or (column.has_categories and column.unseen_category is None)
    branches, unrouted = [Region()] * count, Region(new=has_new)
    keys, sides = (part.tolist() for part in splits.keys_at(node))
    if threshold == math.inf:
        branches[0], unrouted = Region(-math.inf, math.inf, new=has_new), Region()
    elif column.kind == "category":
        groups: list[list[int]] = [[] for _ in range(count)]
        for key, side in zip(keys, sides, strict=True):
            groups[side].append(int(key))
        branches = [Region(categories=frozenset(group)) for group in groups]
        unrouted = Region(categories=frozenset(map(int, keys)), new=True)
    else:
        keys, sides = (keys, sides) if keys else ([threshold, math.inf], [0, 1])
        for low, high, side in zip([-math.inf, *keys], keys, sides, strict=False):
            branches[side] = Region(min(low, branches[side].low), high)
    if column.kind == "category":
        branches = [replace(region, low=math.inf, high=-math.inf) for region in branches]
    missing_branch = int(splits.missing_branch[node]) if with_missing else NOT_SEEN
    if missing_branch >= 0:
        branches[missing_branch] = replace(branches[missing_branch], missing=True)
    return SplitTest(int(splits.feature[node]), branches, replace(unrouted, missing=missing_branch < 0))


def read_routing(tree: Tree, node: int, schema: Schema, sharing: bool = False) -> NodeRouting:
    """Return a node's tests. Unless `sharing`, a shared missing value takes the heaviest branch."""
    surrogate_splits, missing_branch = tree.surrogates, int(tree.missing_branch[node])
    tests = [read_test(tree, node, schema.columns[tree.feature[node]], surrogate_splits is None)]
    fallback = NOT_SEEN if tree.stops else int(tree.heaviest_branch[node])
    if surrogate_splits is not None:
        splits = surrogate_splits.splits
        tests += [
            read_test(splits, at, schema.columns[splits.feature[at]]) for at in surrogate_splits.at(node)
        ]
        fallback = missing_branch if missing_branch >= 0 else fallback
    feature, branches, unrouted = tests[-1]
    if missing_branch == SHARED:
        unrouted, heaviest = replace(unrouted, missing=False), int(tree.heaviest_branch[node])
        branches[heaviest] = replace(branches[heaviest], missing=not sharing)
    if fallback >= 0:
        branches[fallback], unrouted = branches[fallback].joined(unrouted), Region()
        if missing_branch >= 0:  # training chose this way for them
            branches[fallback] = replace(branches[fallback], missing_by_default=False)
    return NodeRouting(
        [*tests[:-1], SplitTest(feature, branches, unrouted)], sharing and missing_branch == SHARED
    )


def leaf_regions(tree: Tree, schema: Schema) -> list[tuple[int, dict[int, Region]]]:
    """Return each leaf from left to right, with the values that reach it in each column on its path.

    The tree must have no surrogates, and send every row to just one leaf.
    """
    leaves, waiting = [], [(0, dict[int, Region]())]
    while waiting:
        node, path = waiting.pop()
        if not tree.child_count[node]:
            leaves.append((node, path))
            continue
        feature, branches, _ = read_routing(tree, node, schema).tests[0]
        for child, region in reversed([*zip(tree.children(node), branches, strict=True)]):
            waiting.append((child, path | {feature: path[feature] & region if feature in path else region}))
    return leaves
