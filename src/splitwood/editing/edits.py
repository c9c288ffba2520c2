"""The edits. Each takes a draft and returns another, so one that is refused changes nothing."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from splitwood.arrays import Integers, is_whole
from splitwood.data.targets import LARGEST_TARGET
from splitwood.editing.draft import Draft, Path, with_splits
from splitwood.editing.growing import grow_subtree
from splitwood.editing.hand_splits import (
    given_arguments,
    make_split,
    refuse_empty_branch,
    with_missing_branch,
)
from splitwood.editing.recounting import recounted
from splitwood.editing.smoothing import shrinkage_of
from splitwood.editing.table import EditingTable
from splitwood.explain.conditions import branch_conditions
from splitwood.explain.split_diagnostics import rank_splits
from splitwood.learn.growth.grafting import take_nodes
from splitwood.model.decision import find_class
from splitwood.model.splits import Splits
from splitwood.notices import Notice
from splitwood.wording import counted, listed, quoted


class Call(NamedTuple):
    """A call of one of the editor's methods, as a script repeats it."""

    method: str
    path: Path
    arguments: tuple[Any, ...] = ()
    keywords: Mapping[str, Any] = {}


class Edit(NamedTuple):
    """What an edit made, and how to tell of it and to repeat it."""

    draft: Draft
    text: str
    call: Call
    notices: tuple[Notice, ...] = ()
    # If the rows chose the splits, the subtree that they gave. Another table would give another.
    chosen: Draft | None = None


def check_node(draft: Draft, node: Any) -> int:
    last = draft.tree.node_count - 1
    if not is_whole(node) or not 0 <= node <= last:
        nodes = f"The tree's nodes are now 0 to {last}" if last else "The tree is now just its root, node 0"
        raise ValueError(f"There is no node {quoted(node)}. {nodes}; an edit renumbers them.")
    return int(node)


def split(
    table: EditingTable,
    draft: Draft,
    node: int,
    column: Any,
    at: Any = None,
    missing: Any = None,
    others: Any = None,
    shrinkage: float = 0,
) -> Edit:
    node, feature = check_node(draft, node), table.find_feature(column)
    if not (isinstance(shrinkage, numbers.Real) and 0 <= float(shrinkage) < math.inf):
        raise ValueError(f"shrinkage must be a number of 0 or more, not {shrinkage!r}.")
    rows = table.rows_at(draft.tree, node)
    made = _checked_split(table, rows, feature, at, missing, others)
    # The branches are copies of the node until they are recounted.
    count = int(made.child_count[0])
    tree = with_splits(take_nodes([_leaf_at(draft, node).tree], np.zeros(1 + count, np.intp)), {0: made})
    strengths = np.r_[float(shrinkage), np.zeros(count)]
    subtree, _ = _recounted(table, draft, node, rows, Draft.of(tree, draft.paths[node], strengths))
    if at is None:
        keywords = {} if missing is None else {"missing": missing}
    else:
        keywords = given_arguments(subtree.tree, table.data.schema.columns[feature], at, others)
    keywords |= {"shrinkage": shrinkage} if shrinkage else {}
    return Edit(
        draft.with_subtree(node, subtree),
        f"Split node {node}: {_conditions(table, made)}",
        Call("split", draft.paths[node], (table.names[feature],), keywords),
        chosen=subtree if at is None else None,
    )


def move(
    table: EditingTable, draft: Draft, node: int, at: Any = None, missing: Any = None, others: Any = None
) -> Edit:
    node, tree = check_node(draft, node), draft.tree
    if tree.is_leaf[node]:
        raise ValueError(f"Node {node} is a leaf, so it has no split to move. Split it instead.")
    rows, count, old_branch = (
        table.rows_at(tree, node),
        int(tree.child_count[node]),
        int(tree.missing_branch[node]),
    )
    kept_missing = old_branch if missing is None and old_branch >= 0 else missing
    made = _checked_split(table, rows, int(tree.feature[node]), at, kept_missing, others)
    if made.child_count[0] != count:
        raise ValueError(
            f"Node {node} has {count} branches, and this gives {made.child_count[0]}, so what is beneath "
            "them can't be kept. Split the node instead."
        )
    before, column = draft.subtree(node), table.data.schema.columns[tree.feature[node]]
    moved = with_splits(before.tree, {0: made})
    if moved.surrogates:  # the node's own were chosen to agree with the old split
        nodes = np.arange(moved.node_count)
        moved = replace(moved, surrogates=moved.surrogates.subset(nodes > 0, nodes >= 0))
    subtree, lost = _recounted(table, draft, node, rows, replace(before, tree=moved))
    notices = [
        Notice("empty_branches", f"No training row is left for {listed(lost, 3)}, so that is removed.")
    ] * bool(lost)
    return Edit(
        draft.with_subtree(node, subtree),
        f"Moved node {node}'s split: {_conditions(table, made)}",
        Call("move", draft.paths[node], (), given_arguments(subtree.tree, column, at, others)),
        tuple(notices),
    )


def collapse(table: EditingTable, draft: Draft, node: int) -> Edit:
    node = check_node(draft, node)
    collapsed = draft.with_subtree(node, _leaf_at(draft, node))
    return Edit(collapsed, f"Collapsed node {node}", Call("collapse", draft.paths[node]))


def grow(
    table: EditingTable, draft: Draft, node: int, model: str | None = None, drop: Any = None, **settings: Any
) -> Edit:
    node = check_node(draft, node)
    rows = table.rows_at(draft.tree, node)
    tree = grow_subtree(table, rows, model, drop, settings)
    strengths = shrinkage_of(tree, table.data, bool(table.monotonic_cst))
    subtree, _ = _recounted(table, draft, node, rows, Draft.of(tree, draft.paths[node], strengths))
    subtree = Draft.of(subtree.tree, draft.paths[node], subtree.shrinkage)  # C4.5's may have lost branches
    leaves = subtree.tree.n_leaves
    notices = [Notice("no_split", f"The method found no split of node {node} that it would keep.")] * (
        leaves == 1
    )
    keywords = {name: value for name, value in {"model": model, "drop": drop}.items() if value is not None}
    return Edit(
        draft.with_subtree(node, subtree),
        f"Grew {counted(leaves, 'leaf')} from node {node}",
        Call("grow", draft.paths[node], (), keywords | settings),
        tuple(notices),
        subtree,
    )


def decide(table: EditingTable, draft: Draft, node: int, prediction: Any) -> Edit:
    node, (target, *more) = check_node(draft, node), table.dataset.targets
    if more:
        raise ValueError("A leaf's decision is for one target, and the tree has several.")
    if not draft.tree.is_leaf[node]:
        raise ValueError(f"Node {node} isn't a leaf. Collapse it first, or decide on each of its leaves.")
    decisions, text = draft.decisions.copy(), f"Set leaf {node} to predict {quoted(prediction)}"
    if prediction is None:
        decisions[node], text = np.nan, f"Left leaf {node}'s prediction to its rows"
    elif target.classes is not None:
        labels = target.classes.tolist()
        decisions[node] = place = find_class(labels, prediction, "The leaf's class")
        prediction = labels[place]
    elif isinstance(prediction, numbers.Real) and abs(float(prediction)) <= LARGEST_TARGET:
        decisions[node] = prediction = float(prediction)
    else:
        raise ValueError(
            f"The tree predicts numbers, so a leaf needs a finite one, not {quoted(prediction)}."
        )
    return Edit(replace(draft, decisions=decisions), text, Call("decide", draft.paths[node], (prediction,)))


def best_split(table: EditingTable, rows: Integers, feature: int) -> Splits | None:
    """Return the tree's own method's best split of these rows on one column, if it has one."""
    candidates = rank_splits(table.sample_of(rows, [feature]), table.params)
    found = next(one.split for one in candidates if one.feature == feature)
    if found is None or found.missing_branch[0] >= 0:
        return found
    return with_missing_branch(table, rows, found, None)


def _checked_split(
    table: EditingTable, rows: Integers, feature: int, at: Any, missing: Any, others: Any
) -> Splits:
    if at is not None:
        made = make_split(table, rows, feature, at, missing, others)
    elif others is not None:
        raise ValueError("others goes with groups of categories in at.")
    elif (best := best_split(table, rows, feature)) is None:
        raise ValueError(
            f"{quoted(table.names[feature])} has no split of this node's {counted(len(rows), 'row')} that "
            "improves on it. If it has several values there, say where to split with at."
        )
    else:
        made = best if missing is None else with_missing_branch(table, rows, best, missing)
    refuse_empty_branch(table, rows, made)
    if table.monotonic_cst and made.child_count[0] > 2:
        raise ValueError(
            "The tree has monotonic_cst, which takes two-way splits. Split twice, or lift it by making the "
            "editor with monotonic_cst=None."
        )
    return made


def _leaf_at(draft: Draft, node: int) -> Draft:
    tree = take_nodes([draft.tree], np.array([node]))
    return Draft.of(replace(with_splits(tree, {0: Splits.single()}), surrogates=None), draft.paths[node])


def _recounted(
    table: EditingTable, draft: Draft, node: int, rows: Integers, subtree: Draft
) -> tuple[Draft, list[str]]:
    """Recount what is to take a node's place. Return also the conditions of the branches that it lost."""
    tree = subtree.tree
    counted_subtree, is_empty = recounted(
        subtree, table.data, rows, table.params.criterion, draft.tree.value[node]
    )
    lost = []
    for child in np.flatnonzero(is_empty & ~is_empty[tree.parent]).tolist():
        parent = int(tree.parent[child])
        column = table.data.schema.columns[tree.feature[parent]]
        lost.append(branch_conditions(tree, parent, column, max_levels=3)[child - tree.first_child[parent]])
    return counted_subtree, lost


def _conditions(table: EditingTable, made: Splits) -> str:
    column = table.data.schema.columns[made.feature[0]]
    return " | ".join(branch_conditions(made, 0, column, max_levels=4))
