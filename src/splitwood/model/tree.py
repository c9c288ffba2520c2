"""The one tree type: flat arrays in level order."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from splitwood.arrays import Array, Floats, Integers, Mask
from splitwood.caching import cached_property
from splitwood.model.class_shares import ClassShares, in_full, values_of
from splitwood.model.splits import NO_FEATURE, SHARED, Splits, Surrogates


@dataclass(frozen=True, eq=False)
class Tree(Splits):
    """A tree in level order: node 0 is the root, and a node's children are neighbours.

    So the child counts alone give the shape, and a pass over the tree is one array operation per depth.
    Names and shapes are scikit-learn's wherever it has one.
    """

    n_node_samples: Integers
    weighted_n_node_samples: Floats
    impurity: Floats
    # Both are (n_nodes, n_outputs, n_classes or 1), and are the same array unless the tree was shrunk.
    # A large tree of many classes holds ClassShares instead, which read alike. `in_full` gives it arrays.
    observed: Floats  # the training rows' class shares, mean or median
    value: Floats  # what the node predicts
    surrogates: Surrogates | None = None
    # Whether a row that a split has no branch for ends at that node, instead of taking the heaviest branch.
    stops: bool = False
    # (n_nodes, n_outputs): a training target from each leaf of a bagged regressor; NaN if it equals `value`.
    leaf_target: Floats | None = None
    # (n_nodes, 2): CHAID's statistic at each split, and the log of its adjusted p-value; NaN at a leaf.
    significance: Floats | None = None
    # (n_nodes,): the class's index, or the number, that a leaf was told to predict; NaN at any other node.
    # Such a number is the leaf's `value` too. A class leaves the probabilities as they are.
    decisions: Floats | None = None

    @cached_property
    def shares_missing(self) -> bool:
        return bool((self.missing_branch == SHARED).any())

    def tested_features(self) -> set[int]:
        return tested_by([self])

    @property
    def lists_classes(self) -> bool:
        return isinstance(self.observed, ClassShares)

    def in_full(self) -> "Tree":
        """Return the tree with a value for every class at every node."""
        if not self.lists_classes:
            return self
        observed = in_full(self.observed)
        return replace(
            self, observed=observed, value=observed if self.value is self.observed else in_full(self.value)
        )

    def in_units_of(self, weight: float) -> "Tree":
        """Return the tree with its weights in the user's units, given what 1 stood for in training."""
        return (
            self
            if weight == 1
            else replace(self, weighted_n_node_samples=self.weighted_n_node_samples * weight)
        )

    @property
    def node_count(self) -> int:
        return len(self.child_count)

    @property
    def is_leaf(self) -> Mask:
        return self.child_count == 0

    @property
    def is_decided(self) -> Mask:
        """Which nodes have a decision that was set by hand."""
        return np.zeros(self.node_count, dtype=bool) if self.decisions is None else ~np.isnan(self.decisions)

    @property
    def n_leaves(self) -> int:
        return int(np.count_nonzero(self.is_leaf))

    @property
    def max_depth(self) -> int:
        return len(self.depths) - 1

    @cached_property
    def first_child(self) -> Integers:
        return 1 + np.cumsum(self.child_count, dtype=np.int32) - self.child_count

    @cached_property
    def parent(self) -> Integers:
        """Each node's parent. The root is its own."""
        parents = np.repeat(np.arange(self.node_count, dtype=np.int32), self.child_count)
        return np.concatenate([np.zeros(1, np.int32), parents])

    @cached_property
    def depths(self) -> list[slice]:
        """The nodes of each depth."""
        starts = [0]
        while starts[-1] < self.node_count:
            starts.append(int(self.first_child[starts[-1]]))
        return [slice(start, stop) for start, stop in pairwise(starts)]

    def preorder(self) -> tuple[Integers, Integers]:
        """Return each node's place in depth-first order, and the number of nodes in its subtree."""
        sizes = self.sum_upward(np.ones(self.node_count, np.int32))
        places = np.zeros(self.node_count, np.int32)
        for nodes in self.depths[1:]:
            before, parents = sizes[nodes].cumsum() - sizes[nodes], self.parent[nodes]
            places[nodes] = places[parents] + 1 + before - before[self.first_child[parents] - nodes.start]
        return places, sizes

    def children(self, node: int) -> range:
        return range(self.first_child[node], self.first_child[node] + self.child_count[node])

    @cached_property
    def heaviest_branch(self) -> Integers:
        """Each split's branch with the most training weight, or the first of those."""
        branches = np.zeros(self.node_count, dtype=np.int32)
        if self.node_count > 1:
            splits = ~self.is_leaf
            firsts, weights = self.first_child[splits], self.weighted_n_node_samples
            heaviest = np.repeat(np.maximum.reduceat(weights, firsts), self.child_count[splits])
            # The margin keeps rounding from settling a tie differently when weights are rescaled.
            candidates = 1 + np.flatnonzero(weights[1:] >= heaviest * (1 - 1e-12))
            branches[splits] = candidates[np.searchsorted(candidates, firsts)] - firsts
        return branches

    def families_upward(self) -> Iterator[tuple[Integers, slice]]:
        """Yield each depth's splits and their children, from the deepest up."""
        for parents, children in zip(self.depths[-2::-1], self.depths[:0:-1], strict=True):
            yield parents.start + np.flatnonzero(self.child_count[parents]), children

    def sum_upward(self, amounts: Array) -> Array:
        """Return each node's own amount plus those of all its descendants."""
        totals = amounts.copy()
        for splits, children in self.families_upward():
            totals[splits] += np.add.reduceat(totals[children], self.first_child[splits] - children.start)
        return totals

    def beneath(self, node: int) -> Mask:
        """Return which nodes are this one or its descendants."""
        is_below = np.arange(self.node_count) == node
        for nodes in self.depths[1:]:
            is_below[nodes] |= is_below[self.parent[nodes]]
        return is_below

    def with_ancestors(self, splits: Mask) -> Mask:
        """Return the `splits` whose ancestors are all among them."""
        kept = splits & ~self.is_leaf
        for nodes in self.depths[1:]:
            kept[nodes] &= kept[self.parent[nodes]]
        return kept

    def errors(self) -> Floats:
        """Return each node's training weight outside its commonest class."""
        return self.weighted_n_node_samples * (1 - self.observed[:, 0].max(axis=1))

    def losses(self) -> Floats:
        """Return each node's impurity times its share of the training weight."""
        return self.impurity * (self.weighted_n_node_samples / self.weighted_n_node_samples[0])

    def total_loss(self) -> float:
        """Return the sum of the leaves' losses."""
        return float(self.losses()[self.is_leaf].sum())

    def gains(self) -> Floats:
        """Return how much each split lowers the tree's impurity, with 0 at a leaf."""
        loss = self.losses()
        loss -= np.bincount(self.parent[1:], loss[1:], minlength=self.node_count)
        loss[self.is_leaf | (loss < 0)] = 0
        return loss

    def importances(self, columns: int) -> Floats:
        """Return each column's share of the total gain."""
        splits = ~self.is_leaf
        totals = np.bincount(self.feature[splits], self.gains()[splits], minlength=columns).astype(float)
        return totals / totals.sum() if totals.any() else totals

    def paths(self, leaves: Integers) -> tuple[Integers, Integers]:
        """Return the nodes from the root to each leaf, concatenated, and the bounds of each path."""
        starts = [nodes.start for nodes in self.depths]
        bounds = np.concatenate([[0], np.cumsum(np.searchsorted(starts, leaves, side="right"))])
        path = np.zeros(bounds[-1], dtype=np.int32)
        nodes, places = leaves, bounds[1:] - 1
        while len(nodes):
            path[places] = nodes
            nodes = self.parent[nodes]
            nodes, places = nodes[nodes > 0], places[nodes > 0] - 1
        return path, bounds

    def best_first(self, scores: Floats, max_leaves: int) -> Mask:
        """Return the splits that result from always splitting the best leaf whose branches still fit."""
        made = np.zeros(self.node_count, dtype=bool)
        waiting = [(-scores[0], 0)] if self.node_count > 1 else []
        leaves = 1
        while waiting and leaves < max_leaves:
            _, node = heapq.heappop(waiting)
            if leaves + self.child_count[node] - 1 > max_leaves:
                continue
            made[node] = True
            leaves += self.child_count[node] - 1
            for child in self.children(node):
                if self.child_count[child]:
                    heapq.heappush(waiting, (-scores[child], child))
        return made

    def pruned_to(self, splits: Mask) -> "Tree":
        """Return the subtree with just these splits, which must include the ancestors of each."""
        nodes = splits[self.parent]
        nodes[0] = True
        observed = values_of(self.observed, nodes)
        return Tree(
            **self.subset(splits, nodes).split_fields(),
            n_node_samples=self.n_node_samples[nodes],
            weighted_n_node_samples=self.weighted_n_node_samples[nodes],
            impurity=self.impurity[nodes],
            observed=observed,
            value=observed if self.value is self.observed else values_of(self.value, nodes),
            surrogates=self.surrogates and self.surrogates.subset(splits, nodes),
            stops=self.stops,
            significance=None
            if self.significance is None
            else np.where(splits[:, None], self.significance, np.nan)[nodes],
            decisions=self.decisions[nodes] if self.decisions is not None else None,
        )


def tested_by(trees: Sequence[Tree]) -> set[int]:
    """Return the features of the trees' splits and surrogates."""
    surrogate_splits = [tree.surrogates.splits.feature for tree in trees if tree.surrogates]
    features = np.concatenate([tree.feature for tree in trees] + surrogate_splits)
    return set(np.flatnonzero(np.bincount(features - NO_FEATURE)[-NO_FEATURE:]).tolist())
