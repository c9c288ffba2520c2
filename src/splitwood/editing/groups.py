"""Splits by the groups of categories that a user gives.

A rule such as "these two, and any other" has to hold for categories that the table lacks. So the column
gains those that a group names, and an unseen category that stands for every new one.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from splitwood.arrays import Integers, is_whole
from splitwood.data.categories import NEW_CATEGORY, category_text, look_up
from splitwood.data.schema import Column, Schema
from splitwood.editing.draft import with_splits
from splitwood.editing.table import EditingTable
from splitwood.model.splits import NOT_SEEN, Splits
from splitwood.model.tree import Tree
from splitwood.wording import quoted, suggestion

LARGEST_BRANCH = "largest"


def is_list(value: Any) -> bool:
    return (
        isinstance(value, Iterable) and not isinstance(value, str | bytes) and getattr(value, "ndim", 1) > 0
    )


def listed_values(value: Any) -> list[Any]:
    return list(value) if is_list(value) else [value]


def as_groups(at: Any) -> list[list[Any]]:
    """Return groups of categories. A flat list is one group."""
    items = listed_values(at)
    return [*map(listed_values, items)] if any(map(is_list, items)) or not items else [items]


def codes_of(column: Column, names: list[Any]) -> Integers:
    codes = look_up(column, names)
    if np.isnan(codes).any():
        raise ValueError("at can't hold a missing value. Give its branch as missing=0, or missing='own'.")
    if (is_new := codes == NEW_CATEGORY).any():
        name = names[is_new.argmax()]
        advice = suggestion(str(name), [one for one in column.categories if one != column.unseen_category])
        raise ValueError(f"{quoted(column.name)} has no category {quoted(name)}. {advice}")
    return codes.astype(np.intp)


def split_by_groups(
    table: EditingTable, rows: Integers, feature: int, groups: list[list[Any]], others: Any
) -> tuple[EditingTable, Splits]:
    """Return the split, and the table with any categories that it adds to the column."""
    is_largest = isinstance(others, str) and others == LARGEST_BRANCH
    if not (others is None or is_largest or (is_whole(others) and 0 <= others <= len(groups))):
        raise ValueError(
            f"others takes a branch from 0 to {len(groups)}, or {LARGEST_BRANCH!r}, not {others!r}."
        )
    column = table.data.schema.columns[feature]
    column = column if others is None else _with_named(column, [name for group in groups for name in group])
    branches = np.full(len(column.categories), NOT_SEEN)
    for branch, group in enumerate(groups):
        if not len(codes := codes_of(column, group)):
            raise ValueError("A group has no categories, so its branch would be empty.")
        if len(twice := codes[~np.isin(branches[codes], (NOT_SEEN, branch))]):
            raise ValueError(f"{quoted(column.categories[twice[0]])} is in two groups.")
        branches[codes] = branch

    values = table.values_of(feature, rows)
    is_known, weights = ~np.isnan(values), table.data.weights
    sizes = np.bincount(
        values[is_known].astype(np.intp), None if weights is None else weights[rows[is_known]], len(branches)
    )
    is_left = (branches == NOT_SEEN) & (sizes > 0)
    if is_largest:
        branches[is_left] = np.bincount(branches[branches >= 0], sizes[branches >= 0]).argmax()
    elif others is not None or is_left.any():
        if others == len(groups) and not is_left.any():
            raise ValueError(f"This node has no other {quoted(column.name)}, so that branch would be empty.")
        column = _with_unseen_category(column)
        branches = np.r_[branches, np.full(len(column.categories) - len(branches), NOT_SEEN)]
        branches[branches == NOT_SEEN] = len(groups) if others is None else others
    (keys,) = np.nonzero(branches >= 0)
    return table.with_column(feature, column), Splits.single(feature, keys=keys, key_branches=branches[keys])


def groups_of(splits: Splits, node: int, column: Column) -> tuple[list[list[str]], int | str]:
    """Return the groups and the `others` that make a node's split again."""
    keys, branches = splits.keys_at(node)
    is_named = keys != column.new_code
    groups = [
        [column.categories[int(key)] for key in keys[is_named & (branches == branch)]]
        for branch in range(branches.max() + 1)
    ]
    if is_named.all():
        return groups, LARGEST_BRANCH
    others = int(branches[~is_named][0])
    return groups[:-1] if 0 < others == len(groups) - 1 else groups, others


def with_added_categories(tree: Tree, schema: Schema) -> Tree:
    """Return the tree in which each split that has a branch for any other category lists them all there."""
    unseen = np.array([column.new_code if column.kind == "category" else -1 for column in schema.columns])
    owners = np.repeat(np.arange(tree.node_count), tree.key_count)
    listing = {}
    for place in np.flatnonzero(
        (tree.keys == unseen[tree.feature[owners]]) & (unseen[tree.feature[owners]] >= 0)
    ):
        node, feature = int(owners[place]), int(tree.feature[owners[place]])
        keys, listed = tree.keys_at(node)
        branches = np.full(len(schema.columns[feature].categories), tree.key_branches[place])
        branches[keys.astype(np.intp)] = listed
        listing[node] = Splits.single(
            feature, np.nan, tree.missing_branch[node], range(len(branches)), branches
        )
    return with_splits(tree, listing)


def _can_grow(column: Column) -> bool:
    """Return whether a later table could hold a category that this one doesn't."""
    return column.derivation is None and column.category_type != "boolean"


def _with_named(column: Column, names: list[Any]) -> Column:
    is_new = look_up(column, names) == NEW_CATEGORY
    added = dict.fromkeys(str(category_text(name)) for name, new in zip(names, is_new, strict=True) if new)
    return replace(column, categories=(*column.categories, *added)) if added and _can_grow(column) else column


def _with_unseen_category(column: Column) -> Column:
    if column.unseen_category is not None or not _can_grow(column):
        return column
    name = column.unused_name("(new)")
    return replace(column, categories=(*column.categories, name), unseen_category=name)
