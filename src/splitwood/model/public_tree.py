"""`tree_`: a tree as code that was written for scikit-learn reads it."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from splitwood.arrays import Array, Floats, Integers, Mask
from splitwood.caching import cached_property
from splitwood.model.tree import Tree

# What scikit-learn has for a leaf's children, and for its threshold.
NO_CHILD, NO_THRESHOLD = -1, -2


@dataclass(frozen=True, eq=False, kw_only=True)
class PublicTree(Tree):
    """A fitted tree's nodes in level order, under scikit-learn's names. Its arrays are read-only.

    A split may have more than two branches, which `children(node)` lists. One on categories has NaN for its
    `threshold`, and `keys_at(node)` gives their codes and branches.
    """

    model: Any  # the Model of this tree, which reads the rows

    @staticmethod
    def of(tree: Tree, model: Any) -> "PublicTree":
        arrays = {one.name: getattr(tree, one.name) for one in fields(Tree)}
        arrays["threshold"] = np.where(tree.is_leaf, NO_THRESHOLD, tree.threshold)
        public = PublicTree(**arrays, model=model)
        # A changed threshold would leave the counts below it wrong.
        locked = [*arrays.values(), public.first_child, public.parent]
        if tree.surrogates:
            locked += [*vars(tree.surrogates).values(), *vars(tree.surrogates.splits).values()]
        for array in locked:
            if isinstance(array, np.ndarray):
                _read_only(array)
        return public

    @cached_property
    def is_leaf(self) -> Mask:
        """Which nodes are leaves."""
        return _read_only(self.child_count == 0)

    @cached_property
    def children_left(self) -> Integers:
        """Each node's first child, or -1."""
        return _read_only(np.where(self.is_leaf, NO_CHILD, self.first_child))

    @cached_property
    def children_right(self) -> Integers:
        """Each node's last child, or -1."""
        return _read_only(np.where(self.is_leaf, NO_CHILD, self.first_child + self.child_count - 1))

    @cached_property
    def missing_go_to_left(self) -> Mask:
        """At which splits a missing value takes the first branch, if no surrogate has one for it."""
        branch = np.where(self.missing_branch >= 0, self.missing_branch, self.heaviest_branch)
        return _read_only((branch == 0) & ~self.is_leaf)

    @property
    def n_features(self) -> int:
        """The number of columns that `feature` can refer to, with any derived ones."""
        return len(self.model.schema.columns)

    @property
    def n_outputs(self) -> int:
        """The number of targets."""
        return len(self.model.targets)

    @property
    def n_classes(self) -> Integers:
        """Each target's number of classes, which is 1 for a number."""
        return np.array([target.width for target in self.model.targets], np.intp)

    @property
    def max_n_classes(self) -> int:
        """The greatest of `n_classes`."""
        return int(self.value.shape[2])

    @property
    def capacity(self) -> int:
        """The length of the arrays, which is `node_count`."""
        return self.node_count

    def apply(self, X: Any) -> Integers:
        """Return the node at which each row ends."""
        return self.model.apply(X)

    def decision_path(self, X: Any) -> Any:
        """Return a sparse matrix with a 1 where a row passes through a node."""
        return self.model.decision_path(X)

    def predict(self, X: Any) -> Floats:
        """Return each row's `value`, without the axis of targets if there is only one."""
        values = self.model.predict_values(X)
        return values[:, 0] if self.n_outputs == 1 else values

    def compute_node_depths(self) -> Integers:
        """Return each node's depth, where the root's is 1."""
        sizes = [nodes.stop - nodes.start for nodes in self.depths]
        return np.repeat(np.arange(1, len(sizes) + 1), sizes)

    def compute_feature_importances(self, normalize: bool = True) -> Floats:
        """Return the drop in impurity that each column brings, as a share of the total if `normalize`."""
        shares = self.model.feature_importances_
        return shares if normalize else shares * self.gains().sum()


def _read_only(array: Array) -> Array:
    array.flags.writeable = False
    return array
