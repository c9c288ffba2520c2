"""Makes a split from the thresholds or groups that a user gives, and spells a split as those again."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from splitwood.arrays import Array, Floats, Integers, is_whole
from splitwood.data.categories import NEW_CATEGORY, look_up
from splitwood.data.cells import read_numbers
from splitwood.data.round_values import survives_float32
from splitwood.data.schema import Column, TextFormat
from splitwood.data.source import cells_of
from splitwood.editing.table import EditingTable
from splitwood.explain.conditions import branch_conditions, threshold_text
from splitwood.model.splits import NOT_SEEN, Splits
from splitwood.model.tree import Tree
from splitwood.wording import quoted, suggestion

OWN_BRANCH = "own"


def make_split(
    table: EditingTable, rows: Integers, feature: int, at: Any, missing: Any, others: Any
) -> Splits:
    """Return the split that the arguments of `TreeEditor.split` describe, for a node with these rows."""
    column, values = table.data.schema.columns[feature], table.values_of(feature, rows)
    if column.kind == "category" and (groups := _as_groups(at)):
        split = _by_categories(table, rows, feature, groups, others)
    else:
        if others is not None:
            raise ValueError(f"others is for groups of categories, and {quoted(column.name)} has thresholds.")
        split = Splits.of_intervals(feature, _thresholds(_as_list(at), column, values), NOT_SEEN)
    split = with_missing_branch(table, rows, split, missing)
    if split.threshold[0] == np.inf and split.missing_branch[0] == 0:
        raise ValueError(f"Without thresholds or groups, a split needs missing={OWN_BRANCH!r}.")
    return split


def refuse_empty_branch(table: EditingTable, rows: Integers, split: Splits) -> None:
    """Raise a ValueError that names a branch that none of the rows takes, if there is one."""
    feature = int(split.feature[0])
    column, values = table.data.schema.columns[feature], table.values_of(feature, rows)
    counts = np.bincount(split.branches_of(values), minlength=split.child_count[0])
    if counts.all():
        return
    known, extent = values[~np.isnan(values)], ""
    if not len(known):
        extent = f" {quoted(column.name)} is missing in all its rows."
    elif column.kind != "category":
        low, high = (threshold_text(float(str(end)), column) for end in (known.min(), known.max()))
        extent = f" Its rows have values from {low} to {high}."
    condition = branch_conditions(split, 0, column, max_levels=6)[counts.argmin()]
    raise ValueError(f"No training row of this node has {condition}, so that branch would be empty.{extent}")


def with_missing_branch(table: EditingTable, rows: Integers, split: Splits, missing: Any) -> Splits:
    """Return the split with a branch for missing values. None takes the one in which they fit best."""
    feature = int(split.feature[0])
    count = int(split.key_branches.max() + 1 if len(split.keys) else len(split.thresholds_at(0)) + 1)
    if missing is None:
        values = table.values_of(feature, rows)
        missing = _best_branch(table, rows, split.branches_of(values, True), count)
    elif isinstance(missing, str) and missing == OWN_BRANCH:
        missing = count
    elif not is_whole(missing) or not 0 <= missing <= count:
        raise ValueError(f"missing takes a branch from 0 to {count - 1}, or {OWN_BRANCH!r}, not {missing!r}.")
    return Splits.single(feature, split.threshold[0], int(missing), split.keys, split.key_branches)


def split_arguments(tree: Tree, node: int, column: Column) -> dict[str, Any]:
    """Return the `at`, `missing` and `others` that make a node's split again, on this table or another."""
    missing_branch = int(tree.missing_branch[node])
    missing = {"missing": missing_branch} if missing_branch >= 0 else {}
    if column.kind != "category" or not tree.key_count[node]:
        at = [_spelled(threshold, column) for threshold in tree.thresholds_at(node).tolist()]
        return {"at": at[0] if len(at) == 1 else at} | missing
    keys, branches = tree.keys_at(node)
    groups = [
        [column.categories[int(key)] for key in keys[branches == one]] for one in range(branches.max() + 1)
    ]
    return {"at": groups, "others": min(int(tree.heaviest_branch[node]), len(groups) - 1)} | missing


def given_arguments(tree: Tree, column: Column, at: Any, others: Any) -> dict[str, Any]:
    """Return the root's `split_arguments`, which keep to what the user said of the other categories."""
    arguments = split_arguments(tree, 0, column)
    if "others" not in arguments or at is None:
        return arguments
    if len(arguments["at"]) > (count := len(_as_groups(at))):
        return arguments | {"at": arguments["at"][:count], "others": count}
    return arguments if others is None else arguments | {"others": others}


def _spelled(threshold: float, column: Column) -> Any:
    if column.kind == "number":
        return int(threshold) if threshold.is_integer() and abs(threshold) < 1e15 else threshold
    return (
        column.categories[int(threshold)] if column.kind == "ordered" else threshold_text(threshold, column)
    )


def _is_list(value: Any) -> bool:
    return (
        isinstance(value, Iterable) and not isinstance(value, str | bytes) and getattr(value, "ndim", 1) > 0
    )


def _as_list(value: Any) -> list[Any]:
    return list(value) if _is_list(value) else [value]


def _as_groups(at: Any) -> list[list[Any]]:
    """Return groups of categories. A flat list is one group."""
    items = _as_list(at)
    return [*map(_as_list, items)] if any(map(_is_list, items)) or not items else [items]


def _codes(column: Column, names: list[Any], skips_unknown: bool = False) -> Integers:
    codes = look_up(column, names)
    if np.isnan(codes).any():
        raise ValueError(f"at can't hold a missing value. Give its branch as missing=0, or {OWN_BRANCH!r}.")
    if (is_new := codes == NEW_CATEGORY).any() and not skips_unknown:
        name = names[is_new.argmax()]
        advice = suggestion(str(name), column.categories)
        raise ValueError(f"{quoted(column.name)} has no category {quoted(name)}. {advice}")
    return codes[~is_new].astype(np.intp)


def _by_categories(
    table: EditingTable, rows: Integers, feature: int, groups: list[list[Any]], others: Any
) -> Splits:
    column, values = table.data.schema.columns[feature], table.values_of(feature, rows)
    if others is not None and (not is_whole(others) or not 0 <= others <= len(groups)):
        raise ValueError(f"others takes a branch from 0 to {len(groups)}, not {others!r}.")
    branches = np.full(len(column.categories), NOT_SEEN)
    for branch, group in enumerate(groups):
        codes = _codes(column, group, skips_unknown=others is not None)
        if len(twice := codes[~np.isin(branches[codes], (NOT_SEEN, branch))]):
            raise ValueError(f"{quoted(column.categories[twice[0]])} is in two groups.")
        branches[codes] = branch
    is_known = ~np.isnan(values)
    counts = np.bincount(values[is_known].astype(np.intp), minlength=len(branches))
    is_other = branches == NOT_SEEN
    if others == len(groups) or (others is None and counts[is_other].any()):
        branches[is_other] = len(groups)  # the rest of the table's, whether or not they reach this node
    elif others is not None:
        branches[is_other & (counts > 0)] = others
    for branch in sorted({*range(max(len(groups), (others or 0) + 1))} - {*branches.tolist()}):
        which = f"any category of group {branch}" if branch < len(groups) else "any other category"
        raise ValueError(f"{quoted(column.name)} doesn't have {which}, so that branch would be empty.")
    (keys,) = np.nonzero(branches >= 0)
    return Splits.single(feature, keys=keys, key_branches=branches[keys])


def _thresholds(given: list[Any], column: Column, values: Array) -> Floats:
    name = quoted(column.name)
    if not given:
        return np.empty(0)
    if column.kind == "ordered":
        return np.unique(_ordered_ends(given, column) + 0.5)
    if any(map(_is_list, given)):
        raise ValueError(
            f"{name} holds {column.kind}s, so it takes thresholds. For groups, declare it categorical."
        )
    # A threshold is written plainly, however the table's file wrote the column.
    plain = replace(column, text_format=TextFormat(unit=column.text_format.unit * (column.kind == "date")))
    try:
        thresholds = np.array(
            [read_numbers(cells_of(np.array([one], object)), plain)[0] for one in given], float
        )
    except (ValueError, TypeError):
        thresholds = np.array([np.nan])
    if not np.isfinite(thresholds).all():
        example = "dates such as '2024-01-31'" if column.kind == "date" else "finite numbers"
        raise ValueError(
            f"The thresholds of {name} must be {example}, not {quoted(given if given[1:] else given[0])}."
        )
    if values.dtype == np.float32:  # its 0.1 is a little above 0.1, but belongs with "up to 0.1"
        thresholds = np.array(
            [one if survives_float32(one, values) else np.float32(one) for one in thresholds.tolist()], float
        )
    return np.unique(thresholds)


def _ordered_ends(given: list[Any], column: Column) -> Integers:
    """Return the last category of each branch but the highest, given those or the branches' own groups."""
    if not any(map(_is_list, given)):
        return _codes(column, given)
    groups = sorted(
        (np.unique(_codes(column, _as_list(group))) for group in given), key=lambda one: one.tolist()
    )
    listed = np.concatenate(groups)
    if not all(map(len, groups)) or (listed != np.arange(len(listed))).any():
        raise ValueError(
            f"{quoted(column.name)} is ordered, so its groups must run through its categories from the first."
        )
    ends = np.array([group[-1] for group in groups])
    return ends[ends < len(column.categories) - 1]


def _best_branch(table: EditingTable, rows: Integers, branches: Integers, count: int) -> int:
    """Return the branch whose loss the rows without one would raise least, or NOT_SEEN if there are none."""
    if not len(lacking := rows[branches < 0]):
        return NOT_SEEN
    if count == 1:
        return 1

    def loss(own: Integers) -> float:
        return float(table.data.summarise(own, table.params.criterion)[2][0])

    by_branch = (rows[branches == branch] for branch in range(count))
    return int(
        np.argmin([loss(np.r_[own, lacking]) - loss(own) if len(own) else np.inf for own in by_branch])
    )
