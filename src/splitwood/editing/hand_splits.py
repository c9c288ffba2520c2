"""Makes one node's split from the arguments of `TreeEditor.split`, and spells a split as those again."""

from typing import Any, NamedTuple

import numpy as np

from splitwood.arrays import Integers, is_whole
from splitwood.data.schema import Column
from splitwood.editing.groups import as_groups, groups_of, split_by_groups
from splitwood.editing.table import EditingTable
from splitwood.editing.thresholds import read_thresholds, spelled_threshold
from splitwood.explain.conditions import branch_conditions, threshold_text
from splitwood.explain.split_diagnostics import rank_splits
from splitwood.model.splits import NOT_SEEN, Splits
from splitwood.wording import counted, quoted

OWN_BRANCH = "own"


class SplitArguments(NamedTuple):
    """Where to split a column, as `TreeEditor.split` describes."""

    at: Any = None
    missing: Any = None
    others: Any = None

    @staticmethod
    def of(splits: Splits, node: int, column: Column) -> "SplitArguments":
        """Return the arguments that make a node's split again, on this table or another."""
        branch = int(splits.missing_branch[node])
        missing = None if branch < 0 else OWN_BRANCH if branch == known_branches(splits, node) else branch
        if column.kind == "category" and splits.key_count[node]:
            groups, others = groups_of(splits, node, column)
            return SplitArguments(groups, missing, others)
        at = [spelled_threshold(threshold, column) for threshold in splits.thresholds_at(node).tolist()]
        return SplitArguments(at[0] if len(at) == 1 else at, missing)

    @property
    def keywords(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if value is not None}


def known_branches(splits: Splits, node: int = 0) -> int:
    """Return how many of a split's branches take values that aren't missing."""
    return (
        int(splits.keys_at(node)[1].max()) + 1
        if splits.key_count[node]
        else len(splits.thresholds_at(node)) + 1
    )


def make_split(
    table: EditingTable, rows: Integers, feature: int, arguments: SplitArguments
) -> tuple[EditingTable, Splits]:
    """Return the split of a node that has these rows, and the table with any categories that it adds."""
    at, missing, others = arguments
    column = table.data.schema.columns[feature]
    if at is not None and column.kind == "category" and (groups := as_groups(at)):
        table, split = split_by_groups(table, rows, feature, groups, others)
    elif others is not None:
        raise ValueError("others goes with groups of categories in at.")
    elif at is not None:
        split = Splits.of_intervals(
            feature, read_thresholds(at, column, table.values_of(feature, rows)), NOT_SEEN
        )
    else:
        split = required_best_split(table, rows, feature)
    if at is not None or missing is not None:
        split = _with_missing_branch(table, rows, split, missing)
    _refuse_empty_branch(table, rows, split)
    if table.monotonic_cst and split.child_count[0] > 2:
        raise ValueError(
            "The tree has monotonic_cst, which takes two-way splits. Split twice, or lift it by making the "
            "editor with monotonic_cst=None."
        )
    return table, split


def best_split(table: EditingTable, rows: Integers, feature: int) -> Splits | None:
    """Return the best split of these rows on one column by the tree's own method, if it has one."""
    candidates = rank_splits(table.sample_of(rows, [feature]), table.params)
    found = next(one.split for one in candidates if one.feature == feature)
    if found is None or found.missing_branch[0] >= 0:
        return found
    return _with_missing_branch(table, rows, found, None)


def required_best_split(table: EditingTable, rows: Integers, feature: int) -> Splits:
    if (found := best_split(table, rows, feature)) is None:
        raise ValueError(
            f"{quoted(table.names[feature])} has no split of this node's {counted(len(rows), 'row')} that "
            f"improves on it{table.leaf_limit_text}. If it has several values there, say where with at."
        )
    return found


def _refuse_empty_branch(table: EditingTable, rows: Integers, split: Splits) -> None:
    feature = int(split.feature[0])
    column, values = table.data.schema.columns[feature], table.values_of(feature, rows)
    counts = np.bincount(split.branches_of(values), minlength=split.child_count[0])
    if counts.all():
        return
    known, name, empty = values[~np.isnan(values)], quoted(column.name), int(counts.argmin())
    if not len(known):
        raise ValueError(f"{name} is missing in all this node's training rows, so a branch would be empty.")
    if empty == known_branches(split):
        if split.missing_branch[0] == empty:
            raise ValueError(
                f"{name} is missing in none of this node's training rows, so that branch would be empty."
            )
        raise ValueError(f"That makes one branch of all the values of {name}, so the other would be empty.")
    extent = ""
    if column.kind != "category":
        low, high = (threshold_text(float(str(end)), column) for end in (known.min(), known.max()))
        extent = f" Its rows have values from {low} to {high}."
    condition = branch_conditions(split, 0, column, max_levels=6)[empty]
    raise ValueError(f"No training row of this node has {condition}, so that branch would be empty.{extent}")


def _with_missing_branch(table: EditingTable, rows: Integers, split: Splits, missing: Any) -> Splits:
    """Return the split with a branch for missing values. None takes the one in which they fit best."""
    feature, count = int(split.feature[0]), known_branches(split)
    if missing is None:
        missing = _best_branch(table, rows, split.branches_of(table.values_of(feature, rows), True), count)
    elif isinstance(missing, str) and missing == OWN_BRANCH:
        missing = count
    elif not is_whole(missing) or not 0 <= missing <= count:
        raise ValueError(f"missing takes a branch from 0 to {count - 1}, or {OWN_BRANCH!r}, not {missing!r}.")
    return Splits.single(feature, split.threshold[0], int(missing), split.keys, split.key_branches)


def _best_branch(table: EditingTable, rows: Integers, branches: Integers, count: int) -> int:
    """Return the branch whose loss the rows without one would raise least, or NOT_SEEN if there are none."""
    if not len(lacking := rows[branches < 0]):
        return NOT_SEEN
    if count == 1:
        return 1

    def rise(own: Integers) -> float:
        before, after = (
            table.data.summarise(one, table.params.criterion)[2][0] for one in (own, np.r_[own, lacking])
        )
        return after - before

    by_branch = (rows[branches == branch] for branch in range(count))
    return int(np.argmin([rise(own) if len(own) else np.inf for own in by_branch]))
