"""C4.5 by recursion over weighted rows, for tables small enough to wait for."""

from dataclasses import dataclass, field

import numpy as np
from scipy import stats


@dataclass
class Node:
    counts: np.ndarray
    column: int = -1
    threshold: float | None = None
    children: dict = field(default_factory=dict)


def entropy(counts):
    return stats.entropy(counts, base=2)


def bound(cases, errors, confidence):
    if errors < 1:
        none = cases * (1 - confidence ** (1 / cases))
        return errors + none + errors * (bound(cases, 1, confidence) - 1 - none)
    if errors + 0.5 >= cases:
        return max(cases, errors)
    z, rate = stats.norm.isf(confidence), (errors + 0.5) / cases
    root = np.sqrt(rate / cases - rate**2 / cases + z**2 / (4 * cases**2))
    return cases * (rate + z**2 / (2 * cases) + z * root) / (1 + z**2 / cases)


class C45:
    def __init__(self, X, y, categorical, confidence=0.25, raising=True, prune=True):
        self.X, self.y, self.categorical, self.classes = X, y, categorical, y.max() + 1
        self.confidence, self.raising = confidence, raising
        self.root = self.grow(np.ones(len(y)))
        if prune:
            self.prune(self.root, np.ones(len(y)))

    def count(self, weights):
        return np.bincount(self.y, weights, self.classes)

    def known_branches(self, column, threshold, weights):
        values = self.X[:, column]
        known = ~np.isnan(values) & (weights > 0)
        keys = values if threshold is None else values > threshold
        return {key: weights * known * (keys == key) for key in np.unique(keys[known])}

    def branches(self, node, weights):
        branches = self.known_branches(node.column, node.threshold, weights)
        missing, known = (
            weights * np.isnan(self.X[:, node.column]),
            sum(branch.sum() for branch in branches.values()),
        )
        return {key: branch + missing * branch.sum() / known for key, branch in branches.items()}

    def measure(self, column, threshold, weights):
        counts = np.array(
            [self.count(branch) for branch in self.known_branches(column, threshold, weights).values()]
        )
        sizes = counts.sum(axis=1)
        drop = sizes.sum() * entropy(counts.sum(axis=0)) - sum(row.sum() * entropy(row) for row in counts)
        return drop / weights.sum(), entropy([*sizes, max(weights.sum() - sizes.sum(), 0)]), sizes

    def candidate(self, column, weights):
        values = np.unique(self.X[(weights > 0) & ~np.isnan(self.X[:, column]), column])
        if len(values) < 2:
            return None
        if column in self.categorical:
            gain, information, sizes = self.measure(column, None, weights)
            return (gain, gain / information, column, None) if (sizes >= 2 - 1e-6).sum() >= 2 else None
        cuts = [(middle, *self.measure(column, middle, weights)) for middle in (values[1:] + values[:-1]) / 2]
        least = max(2, min(25, 0.1 * cuts[0][3].sum() / self.classes)) - 1e-6
        if not (cuts := [cut for cut in cuts if cut[3].min() >= least]):
            return None
        middle, gain, information, _ = max(cuts, key=lambda cut: round(cut[1], 10))
        gain -= np.log2(len(cuts)) / weights.sum()
        threshold = self.X[self.X[:, column] <= middle + 1e-12, column].max()
        return (gain, gain / information, column, threshold) if gain > 1e-6 else None

    def grow(self, weights):
        node = Node(self.count(weights))
        errors = weights.sum() - node.counts.max()
        if weights.sum() < 4 - 1e-6 or errors < 1e-6:
            return node
        found = [one for column in range(self.X.shape[1]) if (one := self.candidate(column, weights))]
        average = np.mean([one[0] for one in found] or [0])
        if not (found := [one for one in found if one[0] >= average - 1e-3 and one[1] > 1e-6]):
            return node
        _, _, node.column, node.threshold = max(found, key=lambda one: round(one[1], 9))
        node.children = {key: self.grow(branch) for key, branch in self.branches(node, weights).items()}
        if sum(leaf.counts.sum() - leaf.counts.max() for leaf in self.leaves(node)) >= errors - 1e-3:
            node.children = {}
        return node

    def leaves(self, node):
        return [leaf for child in node.children.values() for leaf in self.leaves(child)] or [node]

    def estimate(self, node, weights):
        if not node or not node.children:
            return bound(weights.sum(), weights.sum() - self.count(weights).max(), self.confidence)
        return sum(
            self.estimate(node.children.get(key), branch)
            for key, branch in self.branches(node, weights).items()
        )

    def prune(self, node, weights):
        node.counts = self.count(weights)
        if not node.children:
            return
        for key, branch in self.branches(node, weights).items():
            self.prune(node.children.setdefault(key, Node(None)), branch)
        largest = max(reversed(node.children.values()), key=lambda child: round(child.counts.sum(), 6))
        as_leaf, as_tree = self.estimate(None, weights), self.estimate(node, weights)
        as_branch = self.estimate(largest, weights) if self.raising else np.inf
        if as_leaf <= min(as_tree, as_branch) + 0.1:
            node.children = {}
        elif as_branch <= as_tree + 0.1:
            node.column, node.threshold, node.children = largest.column, largest.threshold, largest.children
            self.prune(node, weights)

    def shares(self, row, node=None):
        node = node or self.root
        value = row[node.column]
        if node.children and np.isnan(value):
            blend = sum(child.counts.sum() * self.shares(row, child) for child in node.children.values())
            return blend / node.counts.sum()
        child = node.children.get(value if node.threshold is None else value > node.threshold)
        return self.shares(row, child) if child else node.counts / node.counts.sum()
