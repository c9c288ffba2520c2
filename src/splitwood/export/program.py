"""A model lowered to the few things that every target has to spell out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from splitwood.arrays import Floats
from splitwood.data.schema import Column, Schema
from splitwood.model.ensemble import Ensemble, Link
from splitwood.model.fitted import Model
from splitwood.model.regions import Fork, Region, read_fork
from splitwood.model.splits import SHARED
from splitwood.model.stack import Stack
from splitwood.model.tree import Tree

# A branch that stands for "none fits, so the row ends here".
STOP = -1
_SHALLOW = 5


class Rung(NamedTuple):
    fork: Fork
    branch: int  # or STOP
    node: int  # where it leads; `~node` to end at that split


class TwoWay(NamedTuple):
    """Whether a cell is in a region. A branch is a place among the tests, or `~place` among the ends."""

    feature: int
    region: Region
    yes: int
    no: int


@dataclass(frozen=True, eq=False)
class Plan:
    """One tree."""

    tree: Tree
    schema: Schema
    values: Floats  # nodes x the program's scores

    def without_sharing(self) -> "Plan":
        """In which a gap takes the heaviest branch, as in `apply`."""
        missing_branch = np.where(
            self.tree.missing_branch == SHARED, self.tree.heaviest_branch, self.tree.missing_branch
        )
        return replace(self, tree=replace(self.tree, missing_branch=missing_branch))

    def fork(self, node: int) -> Fork:
        return read_fork(self.tree, node, self.schema, sharing=True)

    def is_end(self, node: int) -> bool:
        return node < 0 or not self.tree.child_count[node]

    def value(self, node: int) -> list[float]:
        return self.values[max(node, ~node)].tolist()

    def rungs(self, node: int) -> list[Rung]:
        fork = self.fork(node)
        stop = [] if fork.tests[-1].unanswered.is_empty else [Rung(fork, STOP, ~node)]
        return [*(Rung(fork, *pair) for pair in enumerate(self.tree.children(node))), *stop]

    def shares(self, node: int) -> list[float]:
        """Of a gap, for each child."""
        weights = self.tree.weighted_n_node_samples
        return (weights[self.tree.children(node)] / weights[node]).tolist()

    def is_shared(self, node: int) -> bool:
        return node >= 0 and self._shared[node]

    def ladder(self, node: int) -> tuple[list[Rung], int]:
        """A subtree as "if this, go there; else if that...", and the end or shared split that is left.

        The "else" goes on into the largest branch, so ladders nest only as deep as the logarithm of the
        leaves, however deep the tree is. Near the leaves it takes the gaps instead, which reads better.
        """
        rungs = []
        while not self.is_end(node) and not self.is_shared(node):
            own = self.rungs(node)
            is_shallow = self._heights[node] <= _SHALLOW
            last = max(
                own,
                key=lambda rung: _catches(rung) if is_shallow else rung.node > 0 and self._sizes[rung.node],
            )
            rungs += [rung for rung in own if rung is not last]
            node = last.node
        return rungs, node

    def two_way(self, spare: int) -> tuple[list[TwoWay], list[int]]:
        """The tree as two-way tests, of which the first is the root; and the nodes at which rows end.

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
            *rungs, last = sorted(self.rungs(node), key=lambda rung: region_of(rung).low)
            for rung in rungs:
                parent[slot] = len(tests)
                tests.append(parent := [rung.fork.tests[0].feature, region_of(rung), 0, 0])
                waiting.append((rung.node, parent, 2))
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


def region_of(rung: Rung) -> Region:
    """In the last of its fork's tests."""
    test = rung.fork.tests[-1]
    return test.unanswered if rung.branch == STOP else test.branches[rung.branch]


def _catches(rung: Rung) -> int:
    return 2 * region_of(rung).new + region_of(rung).missing


@dataclass(frozen=True, eq=False)
class Part:
    """link(start + the sum of its trees' values); or their weighted median; or, where rows are shared among
    branches, link(the sum of the weights of the trees that find each class likeliest).
    """

    plans: list[Plan]
    combine: str  # "sum", "median" or "vote"
    weights: list[float]  # by tree; a sum's values already hold theirs
    start: list[float]
    link: Link
    share: float  # of the program's result

    @property
    def schema(self) -> Schema:
        return self.plans[0].schema


@dataclass(frozen=True, eq=False)
class Program:
    """Its results are the parts' weighted sum: targets x classes, flat. The model's decision follows."""

    model: Model
    parts: list[Part]

    @property
    def width(self) -> int:
        """The results of each target; beyond its own classes they are 0."""
        return max(1 if target.classes is None else len(target.classes) for target in self.model.targets)

    def outputs(self) -> Iterator[tuple[str, list[object] | None, range]]:
        """Each target's suffix for the names of its columns, its classes, and its places among the
        results.
        """
        for output, target in enumerate(self.model.targets):
            labels, first = None if target.classes is None else target.classes.tolist(), output * self.width
            yield self.model.suffix(output), labels, range(first, first + len(labels or [0]))

    @cached_property
    def columns(self) -> dict[str, Column]:
        """Those that it reads, by name."""
        columns = (self.model.schema.columns[feature] for feature in self.model.used_features)
        return {column.name: column for column in columns}

    @cached_property
    def percentages(self) -> set[str]:
        """The columns in which the library refuses a table of nothing but fractions."""
        return {self.model.schema.names[feature] for feature in self.model.percent_features}

    @property
    def plans(self) -> list[Plan]:
        return [plan for part in self.parts for plan in part.plans]


def lower(model: Model) -> Program:
    stack = model.structure if isinstance(model.structure, Stack) else Stack((model,), np.ones(1))
    return Program(model, [*map(_lower_member, stack.members, stack.weights.tolist())])


def _lower_member(model: Model, share: float) -> Part:
    ensemble = (
        model.structure if isinstance(model.structure, Ensemble) else Ensemble(model.trees, "sum", np.ones(1))
    )
    is_blended_vote = ensemble.combine == "vote" and any(tree.shares_missing for tree in model.trees)
    combine = ensemble.combine if ensemble.combine == "median" or is_blended_vote else "sum"
    scale = 1 / ensemble.weights.sum() if ensemble.link == "identity" and ensemble.combine != "sum" else 1
    plans = [
        Plan(
            tree,
            model.schema,
            (ensemble.addends(tree.value, place) * scale if combine == "sum" else tree.value).reshape(
                tree.node_count, -1
            ),
        )
        for place, tree in enumerate(model.trees)
    ]
    start = np.zeros(plans[0].values.shape[1]) if ensemble.start is None else ensemble.start
    return Part(plans, combine, (ensemble.weights * scale).tolist(), start.tolist(), ensemble.link, share)
