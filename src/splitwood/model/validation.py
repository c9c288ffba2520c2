"""Checks that a model from outside makes sense, before the core or anything else relies on it."""

from typing import Any, get_args

import numpy as np

from splitwood.model.fitted import Model
from splitwood.model.splits import NO_FEATURE, NOT_SEEN
from splitwood.model.tree import Tree
from splitwood.table.dates import ORDERS
from splitwood.table.schema import Kind, LevelType, Schema, Writing

_NOTATIONS = (None, ".", ",", *ORDERS)


def require(condition: Any, fault: str) -> None:
    if not np.all(condition):
        raise ValueError(fault)


def check_model(model: Model) -> None:
    """Raise a ValueError that names the first fault."""
    require(model.method == "cart" and isinstance(model.criterion, str), "its method is unknown")
    _check_schema(model.schema)
    _check_shape(model.tree_)
    _check_splits(model.tree_, model.schema)
    _check_values(model)


def _are_distinct_texts(items: Any) -> bool:
    return all(isinstance(item, str) for item in items) and len(set(items)) == len(items)


def _check_schema(schema: Schema) -> None:
    require(isinstance(schema.named, bool) and len(schema.columns) > 0, "it has no columns")
    require(_are_distinct_texts(schema.names), "its columns' names aren't distinct texts")
    for column in schema.columns:
        require(column.kind in get_args(Kind), "a column's kind is unknown")
        require(column.level_type in get_args(LevelType), "a column's level type is unknown")
        require(_are_distinct_texts(column.levels), "a column's levels aren't distinct texts")
        _check_writing(column.writing)


def _check_writing(writing: Writing) -> None:
    texts = [writing.unit, *writing.gaps, *(text for pair in writing.aliases for text in pair)]
    require(all(isinstance(text, str) for text in texts), "a column's spellings aren't texts")
    require(writing.notation in _NOTATIONS and isinstance(writing.keep_case, bool), "a notation is unknown")


def _check_shape(tree: Tree) -> None:
    nodes = tree.node_count
    by_node = (tree.feature, tree.threshold, tree.gap_branch, tree.level_count)
    by_node += (tree.n_node_samples, tree.weighted_n_node_samples, tree.impurity)  # type: ignore[assignment]
    require(nodes > 0 and all(len(array) == nodes for array in by_node), "its arrays differ in length")
    require(tree.is_leaf | (tree.child_count >= 2), "a split has fewer than two branches")
    require(tree.child_count.sum(dtype=np.int64) == nodes - 1, "its nodes don't form a tree")
    require(tree.first_child > np.arange(nodes), "its nodes aren't in level order")
    levels = tree.level_count.sum(dtype=np.int64)
    require(tree.level_count >= 0, "a split has a negative number of levels")
    require(len(tree.level_codes) == len(tree.level_branches) == levels, "its levels don't add up")


def _check_splits(tree: Tree, schema: Schema) -> None:
    is_leaf, feature = tree.is_leaf, tree.feature
    exists = (feature >= 0) & (feature < len(schema.columns))
    require(np.where(is_leaf, feature == NO_FEATURE, exists), "a split's column doesn't exist")
    require(
        (tree.gap_branch >= NOT_SEEN) & (tree.gap_branch < tree.child_count), "a gap's branch doesn't exist"
    )

    kinds = np.array([column.kind for column in schema.columns]).take(feature, mode="clip")
    sizes = np.array([len(column.levels) for column in schema.columns]).take(feature, mode="clip")
    by_levels = ~is_leaf & (kinds == "category") & (tree.threshold != np.inf)
    by_threshold = ~is_leaf & ~by_levels
    require((tree.level_count > 0) == by_levels, "a split doesn't suit its column")
    require((tree.threshold > -np.inf) == by_threshold, "a split doesn't suit its column")
    require(tree.child_count[by_threshold] == 2, "a threshold has more than two branches")
    on_order = by_threshold & (kinds == "ordered") & np.isfinite(tree.threshold)
    require((tree.threshold[on_order] >= 0) & (tree.threshold < sizes)[on_order], "a level doesn't exist")

    owner = np.repeat(np.arange(tree.node_count), tree.level_count)
    codes, branches = tree.level_codes, tree.level_branches
    require((codes >= 0) & (codes < sizes[owner]), "a level doesn't exist")
    require((np.diff(codes) > 0) | (np.diff(owner) > 0), "a split's levels aren't in order")
    require((branches >= 0) & (branches < tree.child_count[owner]), "a level's branch doesn't exist")


def _check_values(model: Model) -> None:
    tree = model.tree_
    for array in tree.weighted_n_node_samples, tree.impurity, tree.observed, tree.value:
        require(np.isfinite(array), "a node's statistic isn't a number")
    require((tree.n_node_samples > 0) & (tree.weighted_n_node_samples > 0), "a node has no rows")
    for output, target in enumerate(model.targets):
        require(target.name is None or isinstance(target.name, str), "a target's name isn't text")
        _check_writing(target.writing)
        require((target.classes is not None) == model.is_classifier, "its targets mix classes and numbers")
        if target.classes is None:
            continue
        require(
            target.classes.ndim == 1 and np.all(target.classes[:-1] < target.classes[1:]),
            "its classes aren't in order",
        )
        for shares in tree.observed[:, output], tree.value[:, output]:
            require((shares >= 0) & (shares <= 1), "a class's share isn't between 0 and 1")
            require(not shares[:, len(target.classes) :].any(), "a share belongs to no class")
            require(np.abs(shares.sum(axis=1) - 1) < 1e-6, "a node's shares don't add up to 1")
