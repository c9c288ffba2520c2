"""A tree while it is edited, and the changes to its shape. recounting.py fills in its figures."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from splitwood.arrays import Floats, Integers, Mask, is_whole
from splitwood.data.schema import Schema
from splitwood.learn.growth.grafting import grafted_order, level_order, subtree_at, take_nodes
from splitwood.model.splits import NOT_SEEN, Splits
from splitwood.model.tree import Tree
from splitwood.wording import quoted

# The branches that led from the root to a node when it was made. Unlike its number, that never changes.
NodePath = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Draft:
    """A tree in the codes of the editor's table, with what else the editor knows of each node."""

    tree: Tree
    paths: list[NodePath]
    shrinkage: Floats  # (n_nodes,): the strength with which each split's branches are smoothed
    decisions: Floats  # (n_nodes,), as in Tree

    @staticmethod
    def of(tree: Tree, path: NodePath = (), shrinkage: Floats | None = None) -> "Draft":
        """Return the draft of a tree whose root has this path."""
        paths = [path]
        for node in np.flatnonzero(~tree.is_leaf).tolist():
            paths += [(*paths[node], branch) for branch in range(tree.child_count[node])]
        count = tree.node_count
        return Draft(tree, paths, np.zeros(count) if shrinkage is None else shrinkage, np.full(count, np.nan))

    def checked(self, node: Any) -> int:
        """Return a node's number, or raise a ValueError if the tree has no such node."""
        last = self.tree.node_count - 1
        if not is_whole(node) or not 0 <= node <= last:
            nodes = (
                f"The tree's nodes are now 0 to {last}" if last else "The tree is now just its root, node 0"
            )
            given = node if is_whole(node) else quoted(node)
            raise ValueError(f"There is no node {given}. {nodes}; an edit renumbers them.")
        return int(node)

    def leaf_at(self, node: int) -> "Draft":
        """Return the draft of just this node, without its split or its decision."""
        tree = with_splits(take_nodes([self.tree], np.array([node])), {0: Splits.single()})
        return Draft.of(replace(tree, surrogates=None), self.paths[node])

    def subtree(self, node: int) -> "Draft":
        return self._with_nodes(*subtree_at(self.tree, node))

    def with_subtree(self, node: int, subtree: "Draft") -> "Draft":
        """Return the draft with this in place of a node and all that is beneath it."""
        order = grafted_order(self.tree, np.array([node]), [subtree.tree])
        both = Draft(
            self.tree,
            self.paths + subtree.paths,
            np.r_[self.shrinkage, subtree.shrinkage],
            np.r_[self.decisions, subtree.decisions],
        )
        return both._with_nodes(take_nodes([self.tree, subtree.tree], order), order)

    def without_branches(self, is_empty: Mask, schema: Schema) -> "Draft":
        """Remove the branches that hold no rows. Where a split has one branch left, that takes its place."""
        tree = self.tree
        replacements, narrowed = np.where(is_empty, -1, np.arange(tree.node_count)), {}
        parents = np.unique(tree.parent[is_empty & ~is_empty[tree.parent]])
        for node in parents[::-1].tolist():
            children = np.array(tree.children(node))
            if len(kept := children[~is_empty[children]]) == 1:
                replacements[node] = replacements[kept[0]]
            else:
                narrowed[node] = _with_branches(tree, node, ~is_empty[children], schema)
        order = level_order(tree.first_child, tree.child_count, replacements)
        return self._with_nodes(take_nodes([with_splits(tree, narrowed)], order), order)

    def _with_nodes(self, tree: Tree, nodes: Integers) -> "Draft":
        paths = [self.paths[node] for node in nodes.tolist()]
        return Draft(tree, paths, self.shrinkage[nodes], self.decisions[nodes])


def with_splits(tree: Tree, splits: Mapping[int, Splits]) -> Tree:
    """Return the tree with other splits at some nodes."""
    order = np.arange(tree.node_count)
    order[list(splits)] = tree.node_count + np.arange(len(splits))
    fields = Splits.join([tree, *splits.values()]).take(order).split_fields()
    return replace(tree, **fields)  # type: ignore[arg-type]


def _with_branches(tree: Tree, node: int, is_kept: Mask, schema: Schema) -> Splits:
    """Return a node's split with only two or more of its branches. A lost interval joins the next one."""
    feature, missing_branch = int(tree.feature[node]), int(tree.missing_branch[node])
    numbers = np.where(is_kept, is_kept.cumsum() - 1, NOT_SEEN)
    missing_branch = int(numbers[missing_branch]) if missing_branch >= 0 else NOT_SEEN
    if schema.columns[feature].kind == "category":
        keys, branches = tree.keys_at(node)
        listed = is_kept[branches]
        return Splits.single(feature, np.nan, missing_branch, keys[listed], numbers[branches[listed]])
    ends = np.r_[tree.thresholds_at(node), np.inf]
    return Splits.of_intervals(feature, ends[is_kept[: len(ends)]][:-1], missing_branch)
