"""Grows a subtree on a node's rows, by any single-tree method."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from splitwood.arrays import Integers
from splitwood.data.dataset import Dataset
from splitwood.editing.table import EditingTable
from splitwood.evaluation.arguments import method_named
from splitwood.evaluation.settings import make_learner, with_default_size
from splitwood.io.keywords import refuse_unknown
from splitwood.learn.tree.base import TreeLearner
from splitwood.methods import METHODS, method_names
from splitwood.model.splits import NOT_SEEN, SHARED
from splitwood.model.tree import Tree

# These hold for the whole tree, so they come from the editor or its starting tree.
_NOT_FOR_A_SUBTREE = {
    *("categorical_features", "missing_values", "weight_type", "class_weight", "monotonic_cst"),
    *("positive", "threshold", "costs", "intervals", "derive_columns", "missing"),
}


def grow_subtree(
    table: EditingTable, rows: Integers, method: str | None, barred: list[int], settings: Mapping[str, Any]
) -> Tree:
    """Return the tree that the method grows on these rows, in the codes of the editor's table."""
    features = _allowed_features(table, {*barred} | table.absent)
    learner = _learner_for(table, table.learner.method if method is None else method, features, settings)
    tree = learner.grow_tree(_dataset_of(table, rows, features)).in_full()
    in_table = np.where(tree.is_leaf, tree.feature, features[tree.feature.clip(0)])
    return replace(unshared(tree), feature=in_table)


def unshared(tree: Tree) -> Tree:
    """Return the tree without C4.5's sharing of rows. A leaf can be decided on only if a row has just one."""
    if not tree.shares_missing:
        return tree
    return replace(
        tree,
        missing_branch=np.where(tree.missing_branch == SHARED, NOT_SEEN, tree.missing_branch),
        stops=False,
    )


def _allowed_features(table: EditingTable, barred: set[int]) -> Integers:
    """Return the features to grow on. Barring a column bars those that are derived from it."""
    schema = table.data.schema
    features = [one for one in range(len(schema.columns)) if not barred & {one, *schema.sources_of([one])}]
    if not features:
        raise ValueError("Every column is barred, so there is nothing to grow on.")
    return np.array(features, dtype=np.int32)


def _learner_for(
    table: EditingTable, method: Any, features: Integers, given: Mapping[str, Any]
) -> TreeLearner:
    method, own = method_named(method, "model"), table.learner
    if METHODS[method].family != "tree":
        raise ValueError(f"A subtree is grown by one of {', '.join(method_names('tree'))}, not by {method}.")
    if table.monotonic_cst and method != "cart":
        raise ValueError(f"The tree has monotonic_cst, which only cart keeps to, and {method} doesn't.")
    if own.task not in METHODS[method].tasks:
        raise ValueError(f"{METHODS[method].title} can't grow a tree for {own.task}.")
    names = {*METHODS[method].learner_class.setting_names(own.task)}
    refuse_unknown("grow", given, ["model", "drop", *sorted(names - _NOT_FOR_A_SUBTREE)])
    inherited = {name: own.setting(name) for name in ("weight_type", "n_jobs", "random_state")}
    if method == own.method and "criterion" in names:
        inherited["criterion"] = own.setting("criterion")
    if table.monotonic_cst:
        inherited["monotonic_cst"] = [table.monotonic_cst[feature] for feature in features]
    if (factors := table.data.class_factors) is not None and "class_weight" in names:
        # As numbers, since "balanced" would balance the classes anew within the node.
        labels = np.asarray(table.dataset.targets[0].classes).tolist()
        inherited["class_weight"] = dict(zip(labels, factors.tolist(), strict=True))
    settings = inherited | (with_default_size(given) if method == "cart" else dict(given))
    learner = make_learner(method, own.task, settings)
    assert isinstance(learner, TreeLearner)
    return learner


def _dataset_of(table: EditingTable, rows: Integers, features: Integers) -> Dataset:
    """Return the dataset of some rows and features, in which a derived column is like any other."""
    dataset, origins = table.dataset, table.data.origins
    columns = tuple(replace(dataset.schema.columns[feature], derivation=None) for feature in features)
    dataset = replace(
        dataset,
        schema=replace(dataset.schema, columns=columns),
        columns=[dataset.columns[feature] for feature in features],
    )
    return dataset.with_rows(rows if origins is None else np.unique(origins[rows]))
