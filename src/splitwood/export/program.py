"""A model lowered to the few things that every target has to spell out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from splitwood.arrays import Floats
from splitwood.caching import cached_property
from splitwood.data.schema import Column, Schema
from splitwood.model.decision import TIE
from splitwood.model.ensemble import Ensemble, Link
from splitwood.model.fitted import Model
from splitwood.model.regions import NodeRouting, Region, read_routing
from splitwood.model.splits import SHARED
from splitwood.model.stack import Stack
from splitwood.model.tree import Tree, tested_by

# A branch that stands for "none fits, so the row ends here".
STOP = -1
_SHALLOW = 5  # the height up to which a subtree is written to be read

Vector = TypeVar("Vector")
Choice = TypeVar("Choice", covariant=True)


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


@dataclass(frozen=True, eq=False)
class Member:
    """One tree or ensemble, whose link applies to its combined trees.

    "sum" adds their values to `start`, and "median" takes their weighted median. "vote" adds up the weights
    of the trees that find each class likeliest; it is used only where rows are shared among branches, since
    other votes are lowered to sums.
    """

    trees: list[LoweredTree]
    combine: str  # "sum", "median" or "vote"
    weights: list[float]  # (n_trees,); a sum's values already hold theirs
    start: list[float]
    link: Link
    share: float  # its weight in a stack, or 1

    @property
    def schema(self) -> Schema:
        return self.trees[0].schema

    @property
    def derived_columns(self) -> list[Column]:
        """The derived columns that its trees test."""
        tested = sorted(tested_by([lowered.tree for lowered in self.trees]))
        return [column for feature in tested if (column := self.schema.columns[feature]).derivation]


class Operations(Protocol[Vector, Choice]):
    """The expression nodes that links, blends and decisions are lowered to. Each export spells them.

    A Vector is the export's expression for some numbers of one row, and a Choice for a class's position.
    """

    def scores(self, member: Member, /) -> Vector:
        """Spell the member's combined trees, before its link."""

    def exp(self, scores: Vector, /) -> Vector:
        """Spell exp(min(score, LARGEST_EXPONENT)) of a single score."""

    def logistic(self, scores: Vector, /) -> Vector:
        """Spell both classes' probabilities, from the log odds of the second."""

    def softmax(self, scores: Vector, /) -> Vector:
        """Spell the probabilities that are proportional to exp(scores)."""

    def weighted_sum(self, terms: list[Vector], weights: list[float], /) -> Vector:
        """Spell the sum of the vectors, each times its weight."""

    def matmul(self, values: Vector, matrix: Floats, /) -> Vector:
        """Spell `values @ matrix`."""

    def argmax(self, values: Vector, tolerance: float, /) -> Choice:
        """Spell the first position whose value is within `tolerance` of the greatest."""

    def at_least(self, values: Vector, position: int, bound: float, /) -> Choice:
        """Spell `position if values[position] >= bound else 1 - position`."""


@dataclass(frozen=True, eq=False)
class Program:
    """A model as a weighted sum of members. A model that isn't a stack has one member."""

    model: Model
    members: list[Member]

    def results(self, operations: Operations[Vector, Any]) -> Vector:
        """Spell a row's predicted numbers or probabilities: (n_outputs * n_classes,)."""
        links = {"exp": operations.exp, "logistic": operations.logistic, "softmax": operations.softmax}
        terms = []
        for member in self.members:
            scores = operations.scores(member)
            terms.append(scores if member.link == "identity" else links[member.link](scores))
        if len(terms) == 1:
            return terms[0]
        return operations.weighted_sum(terms, [member.share for member in self.members])

    def choice(self, operations: Operations[Vector, Choice], probabilities: Vector) -> Choice:
        """Spell the class that is predicted from one target's probabilities, as `Decision.choose` does."""
        decision = self.model.decision
        if decision.threshold is not None and decision.positive is not None:
            return operations.at_least(probabilities, decision.positive, decision.threshold - TIE)
        if decision.utilities is not None:
            return operations.argmax(operations.matmul(probabilities, decision.utilities), TIE)
        return operations.argmax(probabilities, TIE)

    @property
    def width(self) -> int:
        """The number of results for each target. Those past a target's own classes are 0."""
        return max(1 if target.classes is None else len(target.classes) for target in self.model.targets)

    def outputs(self) -> Iterator[tuple[str, list[object] | None, range]]:
        """Yield each target's suffix for column names, its classes, and its positions in the results."""
        for output, target in enumerate(self.model.targets):
            labels, first = None if target.classes is None else target.classes.tolist(), output * self.width
            yield self.model.suffix(output), labels, range(first, first + len(labels or [0]))

    @cached_property
    def columns(self) -> dict[str, Column]:
        """The columns that the model reads, by name."""
        columns = (self.model.schema.columns[feature] for feature in self.model.used_features)
        return {column.name: column for column in columns}

    @cached_property
    def sources(self) -> dict[int, list[Column]]:
        """The sources of each member's derived columns, by the column's id, as members may share a name."""
        return {
            id(column): [member.schema.columns[source] for source in column.derivation.sources]
            for member in self.members
            for column in member.schema.columns
            if column.derivation
        }

    @cached_property
    def percentages(self) -> set[str]:
        """The columns in which the library refuses a table of nothing but fractions."""
        return {self.model.schema.names[feature] for feature in self.model.percent_features}

    @property
    def trees(self) -> list[LoweredTree]:
        return [lowered for member in self.members for lowered in member.trees]


def lower(model: Model) -> Program:
    """Return the program that predicts as the model does."""
    stack = model.structure if isinstance(model.structure, Stack) else Stack((model,), np.ones(1))
    return Program(model, [*map(_lower_member, stack.members, stack.weights.tolist())])


def _lower_member(model: Model, share: float) -> Member:
    ensemble = (
        model.structure if isinstance(model.structure, Ensemble) else Ensemble(model.trees, "sum", np.ones(1))
    )
    is_blended_vote = ensemble.combine == "vote" and any(tree.shares_missing for tree in model.trees)
    combine = ensemble.combine if ensemble.combine == "median" or is_blended_vote else "sum"
    scale = 1 / ensemble.weights.sum() if ensemble.link == "identity" and ensemble.combine != "sum" else 1
    trees = [
        LoweredTree(
            tree,
            model.schema,
            (ensemble.addends(tree.value, place) * scale if combine == "sum" else tree.value).reshape(
                tree.node_count, -1
            ),
        )
        for place, tree in enumerate(model.trees)
    ]
    start = np.zeros(trees[0].values.shape[1]) if ensemble.start is None else ensemble.start
    return Member(trees, combine, (ensemble.weights * scale).tolist(), start.tolist(), ensemble.link, share)
