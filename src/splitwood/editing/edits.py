"""The edits. Each takes a step and returns the next, so one that is refused changes nothing."""

import math
import numbers
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from splitwood.arrays import Integers
from splitwood.data.targets import LARGEST_TARGET
from splitwood.editing.draft import Draft, with_splits
from splitwood.editing.groups import LARGEST_BRANCH, as_groups, with_added_categories
from splitwood.editing.growing import grow_subtree
from splitwood.editing.hand_splits import SplitArguments, known_branches, make_split, required_best_split
from splitwood.editing.history import Call, Edit, Step
from splitwood.editing.recounting import recounted
from splitwood.editing.smoothing import shrinkage_of
from splitwood.editing.table import EditingTable
from splitwood.explain.conditions import branch_conditions
from splitwood.io.keywords import as_list
from splitwood.learn.growth.grafting import take_nodes
from splitwood.model.decision import find_class
from splitwood.model.splits import Splits
from splitwood.notices import Notice
from splitwood.wording import counted, listed, quoted


def split(step: Step, node: int, column: Any, arguments: SplitArguments, shrinkage: float = 0) -> Step:
    node, feature = step.draft.checked(node), step.table.find_feature(column)
    if not (isinstance(shrinkage, numbers.Real) and 0 <= float(shrinkage) < math.inf):
        raise ValueError(f"shrinkage must be a number of 0 or more, not {shrinkage!r}.")
    rows, path = step.rows_at(node), step.draft.paths[node]
    table, made = make_split(step.table, rows, feature, arguments)
    # The branches are copies of the node until they are recounted.
    count = int(made.child_count[0])
    tree = with_splits(take_nodes([step.draft.leaf_at(node).tree], np.zeros(1 + count, np.intp)), {0: made})
    subtree = Draft.of(tree, path, np.r_[float(shrinkage), np.zeros(count)])
    subtree = _recounted(table, step.draft, node, rows, subtree)[0]
    is_chosen = arguments.at is None
    keywords = (arguments if is_chosen else _arguments_of(table, made)).keywords
    call = Call(
        "split", path, (table.names[feature],), keywords | ({"shrinkage": shrinkage} if shrinkage else {})
    )
    edit = Edit(f"Split node {node}: {_conditions(table, made)}", call, (), subtree if is_chosen else None)
    return _with_subtree(step, table, node, subtree, edit)


def move(step: Step, node: int, arguments: SplitArguments) -> Step:
    node, tree = step.draft.checked(node), step.draft.tree
    if tree.is_leaf[node]:
        raise ValueError(f"Node {node} is a leaf, so it has no split to move. Split it instead.")
    rows, old = step.rows_at(node), tree.take(np.array([node]))
    table, made = make_split(
        step.table, rows, int(old.feature[0]), _completed(step.table, rows, old, arguments)
    )
    if (known_branches(made), made.child_count[0]) != (known_branches(old), old.child_count[0]):
        raise ValueError(
            f"Node {node} has {_branches_text(old)}, and this gives {_branches_text(made)}, so what is "
            "beneath them can't be kept. Split the node instead."
        )
    before = step.draft.subtree(node)
    moved = with_splits(before.tree, {0: made})
    if moved.surrogates:  # the node's own were chosen to agree with the old split
        nodes = np.arange(moved.node_count)
        moved = replace(moved, surrogates=moved.surrogates.subset(nodes > 0, nodes >= 0))
    subtree, notices = _recounted(table, step.draft, node, rows, replace(before, tree=moved))
    call = Call("move", before.paths[0], (), _arguments_of(table, made).keywords)
    edit = Edit(f"Moved node {node}'s split: {_conditions(table, made)}", call, notices)
    return _with_subtree(step, table, node, subtree, edit)


def collapse(step: Step, node: int) -> Step:
    node = step.draft.checked(node)
    edit = Edit(f"Collapsed node {node}", Call("collapse", step.draft.paths[node]))
    return _with_subtree(step, step.table, node, step.draft.leaf_at(node), edit)


def grow(step: Step, node: int, model: str | None = None, drop: Any = None, **settings: Any) -> Step:
    node, table = step.draft.checked(node), step.table
    rows, path = step.rows_at(node), step.draft.paths[node]
    barred = sorted({*map(table.find_feature, as_list(drop))})
    tree = grow_subtree(table, rows, model, barred, settings)
    subtree = Draft.of(tree, path, shrinkage_of(tree, table.data, bool(table.monotonic_cst)))
    subtree = _recounted(table, step.draft, node, rows, subtree)[0]
    subtree = Draft.of(subtree.tree, path, subtree.shrinkage)  # anew, since C4.5's may have lost branches
    leaves = subtree.tree.n_leaves
    unsplit = Notice("no_split", f"The method found no split of node {node} that it would keep.")
    named = {"model": model, "drop": [table.names[feature] for feature in barred]}
    call = Call(
        "grow", path, (), {name: value for name, value in named.items() if value} | deepcopy(settings)
    )
    edit = Edit(f"Grew {counted(leaves, 'leaf')} from node {node}", call, (unsplit,) * (leaves == 1), subtree)
    return _with_subtree(step, table, node, subtree, edit)


def decide(step: Step, node: int, prediction: Any) -> Step:
    node, draft, (target, *more) = step.draft.checked(node), step.draft, step.table.dataset.targets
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
        if prediction < 0 and step.table.training.truth.deviance_power is not None:
            raise ValueError(f"The tree predicts counts or amounts, so a leaf can't predict {prediction:g}.")
    else:
        raise ValueError(
            f"The tree predicts numbers, so a leaf needs a finite one, not {quoted(prediction)}."
        )
    edit = Edit(text, Call("decide", draft.paths[node], (prediction,)))
    return Step(step.table, replace(draft, decisions=decisions), edit)


def _completed(table: EditingTable, rows: Integers, old: Splits, given: SplitArguments) -> SplitArguments:
    """Return a move's arguments, with what they leave open taken from the old split."""
    before, at = _arguments_of(table, old), given.at
    if at is None:
        best = required_best_split(table, rows, int(old.feature[0]))
        at = _arguments_of(table, best).at
        if before.others is not None and best.key_count[0] and known_branches(best) == known_branches(old):
            at = [at[branch] for branch in _matching_branches(table, rows, old, best)]
    keeps_others = before.others not in (None, LARGEST_BRANCH) and len(as_groups(at)) == known_branches(old)
    return SplitArguments(
        at,
        before.missing if given.missing is None else given.missing,
        before.others if given.others is None and keeps_others else given.others,
    )


def _matching_branches(table: EditingTable, rows: Integers, old: Splits, new: Splits) -> list[int]:
    """Return for each old group of categories the new one that takes over its subtree, by shared rows."""
    from scipy.optimize import linear_sum_assignment  # slow to import

    values, count = table.values_of(int(old.feature[0]), rows), known_branches(old)
    known = values[~np.isnan(values)]
    shared = np.bincount(old.branches_of(known) * count + new.branches_of(known), minlength=count**2)
    return linear_sum_assignment(shared.reshape(count, count), maximize=True)[1].tolist()


def _branches_text(made: Splits) -> str:
    count = known_branches(made)
    return f"{count} branch{'es' * (count > 1)}" + " and one for missing values" * bool(
        made.child_count[0] > count
    )


def _arguments_of(table: EditingTable, made: Splits) -> SplitArguments:
    return SplitArguments.of(made, 0, table.data.schema.columns[made.feature[0]])


def _conditions(table: EditingTable, made: Splits) -> str:
    return " | ".join(branch_conditions(made, 0, table.data.schema.columns[made.feature[0]], max_levels=4))


def _recounted(
    table: EditingTable, draft: Draft, node: int, rows: Integers, subtree: Draft
) -> tuple[Draft, tuple[Notice, ...]]:
    """Recount what is to take a node's place, and tell of any branches that it lost."""
    tree, lost = subtree.tree, []
    subtree, is_empty = recounted(subtree, table.data, rows, table.params.criterion, draft.tree.value[node])
    for child in np.flatnonzero(is_empty & ~is_empty[tree.parent]).tolist():
        parent = int(tree.parent[child])
        column = table.data.schema.columns[tree.feature[parent]]
        lost.append(branch_conditions(tree, parent, column, max_levels=3)[child - tree.first_child[parent]])
    text = f"No training row is left for {listed(lost, 3)}, so that is removed."
    return subtree, (Notice("empty_branches", text),) * bool(lost)


def _with_subtree(step: Step, table: EditingTable, node: int, subtree: Draft, edit: Edit) -> Step:
    """Return the step that has the subtree in the node's place, with notices of what else that changed."""
    draft, notices = step.draft.with_subtree(node, subtree), list(edit.notices)
    if table is not step.table:
        draft = replace(draft, tree=with_added_categories(draft.tree, table.data.schema))
        feature = subtree.tree.feature[0]
        old, new = (own.data.schema.columns[feature] for own in (step.table, table))
        if added := [
            quoted(one) for one in new.categories[len(old.categories) :] if one != new.unseen_category
        ]:
            text = f"The table's {quoted(new.name)} has no {listed(added)}. The rule is kept for later rows."
            notices.append(Notice("absent_category", text))
    if lost := int(np.isfinite(step.draft.decisions).sum() - np.isfinite(draft.decisions).sum()):
        notices.append(
            Notice("lost_decisions", f"That removed {counted(lost, 'decision')} that you had set.")
        )
    if table.breaks_constraint(subtree.tree):
        text = "The rows go against monotonic_cst there, so the branches are pooled and predict alike."
        notices.append(Notice("pooled", text))
    return Step(table, draft, edit._replace(notices=tuple(notices)))
