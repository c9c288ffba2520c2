"""One tree as the edges, chains and two-way tests that the exports write."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from splitwood.arrays import Floats
from splitwood.caching import cached_property
from splitwood.data.schema import Schema
from splitwood.model.regions import NodeRouting, Region, read_routing
from splitwood.model.splits import SHARED
from splitwood.model.tree import Tree

# A branch that stands for "none fits, so the row ends here".
STOP = -1
_SHALLOW = 5  # the height up to which a subtree is written to be read


class Edge(NamedTuple):
    """One way out of a node."""

    routing: NodeRouting
    branch: int  # or STOP
    node: int  # where it leads; `~node` to end at that split


class TwoWay(NamedTuple):
    """A test of whether a cell is in a region. A branch is a test's index, or `~index` among the ends."""

    feature: int
    region: Region
    yes: int
    no: int


@dataclass(frozen=True, eq=False)
class LoweredTree:
    """One tree, with the values that it contributes. A negative node `~node` ends at that split."""

    tree: Tree
    schema: Schema
    values: Floats  # (n_nodes, n_scores)

    def without_sharing(self) -> "LoweredTree":
        """Return the tree in which a missing value takes the heaviest branch, as in `apply`."""
        missing_branch = np.where(
            self.tree.missing_branch == SHARED, self.tree.heaviest_branch, self.tree.missing_branch
        )
        return replace(self, tree=replace(self.tree, missing_branch=missing_branch))

    def routing(self, node: int) -> NodeRouting:
        return read_routing(self.tree, node, self.schema, sharing=True)

    def is_end(self, node: int) -> bool:
        return node < 0 or not self.tree.child_count[node]

    def value(self, node: int) -> list[float]:
        return self.values[max(node, ~node)].tolist()

    def edges(self, node: int) -> list[Edge]:
        routing = self.routing(node)
        stop = [] if routing.tests[-1].unrouted.is_empty else [Edge(routing, STOP, ~node)]
        return [*(Edge(routing, *pair) for pair in enumerate(self.tree.children(node))), *stop]

    def shares(self, node: int) -> list[float]:
        """Return the fraction of a row with a missing value that goes to each child."""
        weights = self.tree.weighted_n_node_samples
        return (weights[self.tree.children(node)] / weights[node]).tolist()

    def is_shared(self, node: int) -> bool:
        return node >= 0 and self._shared[node]

    def if_chain(self, node: int) -> tuple[list[Edge], int]:
        """Return a subtree as the edges of an if/else-if chain, and the node that its "else" leads to.

        The "else" goes on into the largest branch, so chains nest only as deep as the logarithm of the
        leaves, however deep the tree is. Near the leaves it takes the missing values instead, which reads
        better.
        """
        edges = []
        while not self.is_end(node) and not self.is_shared(node):
            own = self.edges(node)
            is_shallow = self._heights[node] <= _SHALLOW
            last = max(
                own,
                key=lambda edge: (
                    _fallback_rank(edge) if is_shallow else edge.node > 0 and self._sizes[edge.node]
                ),
            )
            edges += [edge for edge in own if edge is not last]
            node = last.node
        return edges, node

    def two_way(self, spare: int) -> tuple[list[TwoWay], list[int]]:
        """Return the tree as binary tests, root first, and the nodes at which rows end.

        A split becomes a chain, from its lowest region up. A bare root gets a test of the `spare` feature.
        """
        tests: list[list[Any]] = []
        ends: list[int] = []
        waiting: list[tuple[int, list[Any], int]] = [(0, root := [spare, Region(high=0), -1, -1], 2)]
        while waiting:
            node, parent, slot = waiting.pop()
            if self.is_end(node):
                parent[slot] = ~len(ends)
                ends.append(max(node, ~node))
                continue
            *edges, last = sorted(self.edges(node), key=lambda edge: region_of(edge).low)
            for edge in edges:
                parent[slot] = len(tests)
                tests.append(parent := [edge.routing.tests[0].feature, region_of(edge), 0, 0])
                waiting.append((edge.node, parent, 2))
                slot = 3
            waiting.append((last.node, parent, slot))
        return [TwoWay(*test) for test in tests or [root]], ends

    @cached_property
    def _shared(self) -> list[bool]:
        return (self.tree.missing_branch == SHARED).tolist()

    @cached_property
    def _sizes(self) -> list[int]:
        return self.tree.sum_upward(np.ones(self.tree.node_count, dtype=np.int64)).tolist()

    @cached_property
    def _heights(self) -> list[int]:
        heights, parents = [0] * self.tree.node_count, self.tree.parent.tolist()
        for node in range(self.tree.node_count - 1, 0, -1):
            heights[parents[node]] = max(heights[parents[node]], heights[node] + 1)
        return heights


def region_of(edge: Edge) -> Region:
    """Return the edge's region in the last of its node's tests."""
    test = edge.routing.tests[-1]
    return test.unrouted if edge.branch == STOP else test.branches[edge.branch]


def _fallback_rank(edge: Edge) -> int:
    return 2 * region_of(edge).new + region_of(edge).missing
