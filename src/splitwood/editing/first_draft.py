"""The tree that an editor begins with."""

from dataclasses import replace

import numpy as np

from splitwood.data.training_set import TrainingSet
from splitwood.editing.draft import Draft
from splitwood.editing.groups import with_added_categories
from splitwood.editing.growing import unshared
from splitwood.editing.recounting import recounted
from splitwood.editing.smoothing import shrinkage_of
from splitwood.editing.table import EditingTable
from splitwood.learn.growth.grafting import take_nodes, tree_of_rows
from splitwood.model.fitted import Model
from splitwood.model.splits import Splits
from splitwood.notices import Notice, Notify
from splitwood.wording import counted


def first_draft(table: EditingTable, notify: Notify) -> Draft:
    """Return a bare root, or the start with the figures of the table's rows."""
    data, criterion = table.data, table.params.criterion
    if table.start is None:
        return Draft.of(
            tree_of_rows(Splits.single(), data, [data.rows], criterion).in_units_of(data.weight_unit)
        )
    given = _draft_of(table.start, data, bool(table.monotonic_cst))
    tested = (data.columns[feature] for feature in given.tree.tested_features())
    if table.start.tree.shares_missing and any(np.isnan(values).any() for values in tested):
        text = "A missing value now takes a split's heaviest branch, where C4.5 shared it among them all."
        notify(Notice("unshared", text))
    draft, is_empty = recounted(given, data, data.rows, criterion)
    if is_empty.any():
        leaves = counted(given.tree.n_leaves - draft.tree.n_leaves, "leaf")
        notify(Notice("empty_branches", f"The starting tree lost {leaves} that no training row reaches."))
    elif np.allclose(draft.tree.observed, given.tree.observed, rtol=1e-9, atol=0):
        # These are the rows that it was fitted on, so its own estimates stand.
        is_smoothed = not np.array_equal(given.tree.value, given.tree.observed)
        return replace(draft, tree=replace(draft.tree, value=given.tree.value)) if is_smoothed else draft
    return draft


def _draft_of(start: Model, data: TrainingSet, is_monotonic: bool) -> Draft:
    fitted = start.tree
    tree = with_added_categories(unshared(take_nodes([fitted], np.arange(fitted.node_count))), data.schema)
    if not start.is_classifier:  # a number that was set by hand says nothing of the smoothing
        tree.value[fitted.is_decided] = fitted.observed[fitted.is_decided]
    draft = Draft.of(tree, (), shrinkage_of(tree, data, is_monotonic))
    return draft if fitted.decisions is None else replace(draft, decisions=fitted.decisions)
