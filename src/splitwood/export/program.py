"""A model lowered to the few things that every target has to spell out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from splitwood.arrays import Floats
from splitwood.caching import cached_property
from splitwood.data.schema import Column, Schema
from splitwood.data.targets import LARGEST_TARGET
from splitwood.export.lowered_tree import LoweredTree
from splitwood.model.additive import Points
from splitwood.model.decision import TIE
from splitwood.model.ensemble import Ensemble, Link
from splitwood.model.exposure import exposure_for, named_like, offset_for
from splitwood.model.fitted import Model
from splitwood.model.intervals import Intervals
from splitwood.model.selecting import check_coverage
from splitwood.model.stack import Stack
from splitwood.model.tree import tested_by

Vector = TypeVar("Vector")
Choice = TypeVar("Choice", covariant=True)

RATE_NOTE = "The prediction is a rate, for one unit of exposure."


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
    has_terms: bool = False  # whether it is an additive model, each of whose trees tests one or two columns
    points: Points | None = None  # if it is a scorecard, whose trees and start then hold whole points

    @property
    def schema(self) -> Schema:
        return self.trees[0].schema

    @property
    def derived_columns(self) -> list[Column]:
        """The derived columns that its trees test."""
        tested = sorted(tested_by([lowered.tree for lowered in self.trees]))
        return [column for feature in tested if (column := self.schema.columns[feature]).derivation]


class Given(NamedTuple):
    """A column that isn't a feature. Every row must hold a number from `least` to LARGEST_TARGET."""

    role: str  # "offset" or "exposure"
    column: Column

    @property
    def least(self) -> float:
        return -LARGEST_TARGET if self.role == "offset" else 0.0

    @property
    def rule(self) -> str:
        """What an export says as it stops at a row that breaks this."""
        wanted = "a finite number" + " of 0 or more" * (self.least == 0)
        return f"Column {self.column.name} must hold the {self.role} as {wanted}"


class Segment(NamedTuple):
    """One piece of a line through knots: `slope * (x - start) + height`, up to the next one's start."""

    start: float
    height: float
    slope: float


def segments(knots: Floats, heights: Floats) -> list[Segment]:
    """Return the pieces of `np.interp`. The first and last are flat, and the first lies below its start."""
    points = list(zip(knots.tolist(), heights.tolist(), strict=True))
    inner = [
        Segment(start, low, (high - low) / (end - start))
        for (start, low), (end, high) in pairwise(points)
        if start < end
    ]
    return [Segment(*points[0], 0.0), *inner, Segment(*points[-1], 0.0)]


class Operations(Protocol[Vector, Choice]):
    """The expression nodes that links, blends and decisions are lowered to. Each export spells them.

    A Vector is the export's expression for some numbers of one row, and a Choice for a class's position.
    """

    def scores(self, member: Member, /) -> Vector:
        """Spell the member's combined trees, before its link."""

    def log_odds(self, points: Vector, scale: Points, /) -> Vector:
        """Spell the log odds that a scorecard's total stands for, and keep the total as one more result."""

    def given(self, given: Given, /) -> Vector:
        """Spell the row's offset or exposure, and stop at one that the library would refuse."""

    def spread(self, program: "Program", /) -> Vector:
        """Spell another program's results. It reads the same row, by its own schema."""

    def multipliers(self, intervals: Intervals, /) -> Vector:
        """Spell `intervals.multipliers(coverage)`."""

    def exp(self, scores: Vector, /) -> Vector:
        """Spell exp(min(score, LARGEST_EXPONENT)) of each score."""

    def sort(self, scores: Vector, /) -> Vector:
        """Spell the scores in ascending order."""

    def logistic(self, scores: Vector, /) -> Vector:
        """Spell both classes' probabilities, from the log odds of the second."""

    def softmax(self, scores: Vector, /) -> Vector:
        """Spell the probabilities that are proportional to exp(scores)."""

    def weighted_sum(self, terms: list[Vector], weights: list[float], /) -> Vector:
        """Spell the sum of the vectors, each times its weight."""

    def add(self, first: Vector, second: Vector, /) -> Vector:
        """Spell `first + second`. A single number goes with each of the other's."""

    def multiply(self, first: Vector, second: Vector, /) -> Vector:
        """Spell `first * second`, likewise."""

    def take(self, values: Vector, position: int, /) -> Vector:
        """Spell the vector of just `values[position]`."""

    def interpolate(self, value: Vector, knots: Floats, heights: Floats, /) -> Vector:
        """Spell `np.interp(value, knots, heights)` of a single number."""

    def not_negative(self, values: Vector, /) -> Vector:
        """Spell max(value, 0) of each value."""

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
    offset: Given | None = None
    exposure: Given | None = None
    coverage: float | None = None  # that of the intervals, if they are wanted

    def results(self, operations: Operations[Vector, Any]) -> Vector:
        """Spell a row's predicted numbers or probabilities: (n_outputs * n_classes,)."""
        terms = [self._linked(operations, member) for member in self.members]
        shares = [member.share for member in self.members]
        results = operations.weighted_sum(terms, shares) if terms[1:] else terms[0]
        return operations.multiply(results, operations.given(self.exposure)) if self.exposure else results

    def _linked(self, operations: Operations[Vector, Any], member: Member) -> Vector:
        links = {
            "exp": operations.exp,
            "logistic": operations.logistic,
            "softmax": operations.softmax,
            "sort": operations.sort,
        }
        scores = operations.scores(member)
        if member.points:
            scores = operations.log_odds(scores, member.points)
        if self.offset:
            scores = operations.add(scores, operations.given(self.offset))
        return scores if member.link == "identity" else links[member.link](scores)

    def bounds(self, operations: Operations[Vector, Any], results: Vector) -> Iterator[Vector]:
        """Spell the lower and upper end of each target's interval, as `Intervals.bounds` does."""
        for intervals, spread in self.intervals:
            predicted = operations.take(results, intervals.output)
            scales = intervals.scales * (1 if self.exposure else intervals.exposure_factors(None))
            usual = operations.interpolate(predicted, intervals.knots, scales)
            if self.exposure and intervals.by_exposure is not None:
                factor = operations.interpolate(operations.given(self.exposure), *intervals.by_exposure)
                usual = operations.multiply(usual, factor)
            if spread:
                usual = operations.multiply(usual, operations.spread(spread))
            ends = operations.add(predicted, operations.multiply(usual, operations.multipliers(intervals)))
            yield operations.not_negative(ends) if intervals.is_never_negative else ends

    def choice(self, operations: Operations[Vector, Choice], probabilities: Vector) -> Choice:
        """Spell the class that is predicted from one target's probabilities, as `Decision.choose` does."""
        decision = self.model.decision
        if self.decisions is not None:
            return operations.argmax(operations.scores(self.decisions), TIE)
        if decision.threshold is not None and decision.positive is not None:
            return operations.at_least(probabilities, decision.positive, decision.threshold - TIE)
        if decision.utilities is not None:
            return operations.argmax(operations.matmul(probabilities, decision.utilities), TIE)
        return operations.argmax(probabilities, TIE)

    @cached_property
    def decisions(self) -> Member | None:
        """If some classes were set by hand, the tree again, with a 1 for each node's class."""
        if self.model.decided_classes is None:
            return None
        (member,), (lowered,) = self.members, self.trees
        chosen = np.eye(self.width)[self.model.node_classes[:, 0]]
        return replace(member, trees=[replace(lowered, values=chosen)])

    @property
    def width(self) -> int:
        """The number of results for each target. Those past a target's own classes are 0."""
        return max(target.width for target in self.model.targets)

    def outputs(self) -> Iterator[tuple[str, list[object] | None, range]]:
        """Yield each prediction's suffix for column names, its classes, and its positions in the results."""
        if not self.model.is_classifier:
            for place, suffix in enumerate(self.model.number_suffixes):
                yield suffix, None, range(place, place + 1)
            return
        for output, target in enumerate(self.model.targets):
            assert target.classes is not None
            first = output * self.width
            yield self.model.suffix(output), target.classes.tolist(), range(first, first + target.width)

    @cached_property
    def intervals(self) -> list[tuple[Intervals, "Program | None"]]:
        """Each target's intervals and the program of their spread, if intervals are wanted."""
        wanted = () if self.coverage is None else self.model.intervals
        return [(one, lower(one.spread) if one.spread else None) for one in wanted]

    @property
    def spreads(self) -> list["Program"]:
        return [spread for _, spread in self.intervals if spread]

    @property
    def bound_names(self) -> list[str]:
        """The names of the intervals' ends, in the order of `bounds`."""
        suffixes = map(self.model.suffix, range(len(self.intervals)))
        return [end + suffix for suffix in suffixes for end in ("lower", "upper")]

    @property
    def is_rate(self) -> bool:
        """Whether the model was fitted with an exposure, and the results aren't multiplied by one."""
        return self.model.targets[0].exposure is not None and self.exposure is None

    @property
    def has_offset_by_class(self) -> bool:
        """Whether a row needs an offset for each class, which no one column can hold."""
        return self.offset is not None and self.members[0].link == "softmax"

    @property
    def givens(self) -> list[Given]:
        return [given for given in (self.offset, self.exposure) if given]

    @property
    def inputs(self) -> list[Column]:
        """Every column that is read. A name recurs if more than one of the model's parts reads it."""
        tested = [column for program in (self, *self.spreads) for column in program.columns.values()]
        return tested + [given.column for given in self.givens]

    @cached_property
    def columns(self) -> dict[str, Column]:
        """The columns that the model's trees read, by name."""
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


def lower(model: Model, offset: Any = None, exposure: Any = None, coverage: float | None = None) -> Program:
    """Return the program that predicts as the model does, given the names of the columns in those roles."""
    stack = model.structure if isinstance(model.structure, Stack) else Stack((model,), np.ones(1))
    target = model.targets[0]
    # These refuse whatever the model doesn't take, in the words that predicting uses.
    if offset is not None:
        offset_for(target, None, 0, 1)
    if exposure is not None:
        exposure_for(target, None, 1, 1)
    if coverage is not None:
        check_coverage(model, coverage)
    return Program(
        model,
        [*map(_lower_member, stack.members, stack.weights.tolist())],
        _given("offset", target.offset, offset),
        None if exposure is None else _given("exposure", target.exposure, exposure),
        None if coverage is None else float(coverage),
    )


def _given(role: str, trained: Column | None, name: Any) -> Given | None:
    if trained is None:
        return None
    name = trained.name if name is None else name
    if not isinstance(name, str):
        raise TypeError(f"An export's {role} must be the name of a column, not {type(name).__name__}.")
    return Given(role, named_like(trained, name))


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
    start = np.zeros(trees[0].values.shape[1]) if ensemble.start is None else ensemble.start.ravel()
    if points := model.points_scale:
        trees = [replace(lowered, values=points.of_values(lowered.values)) for lowered in trees]
        start = points.of_scores(start)
    return Member(
        trees,
        combine,
        (ensemble.weights * scale).tolist(),
        start.tolist(),
        ensemble.link,
        share,
        model.term_details is not None,
        points,
    )
