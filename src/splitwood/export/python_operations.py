"""A program's operations as Python expressions."""

from collections.abc import Iterator

from splitwood.arrays import Floats
from splitwood.export.lowered_tree import LoweredTree
from splitwood.export.program import Given, Member, Program
from splitwood.export.python_cells import Constants, derived_cell, read_cell
from splitwood.export.python_trees import TreeWriter
from splitwood.model.additive import Points
from splitwood.model.decision import TIE
from splitwood.model.ensemble import LARGEST_EXPONENT
from splitwood.model.intervals import LEVELS, MOST_COVERAGE, Intervals


class Expressions:
    """Spells each operation as an expression for a list, and gathers the definitions that those call.

    They may use the variables `row`, `offset`, `exposure` and `coverage`.
    """

    def __init__(self, program: Program, constants: Constants, suffix: str = "") -> None:
        """Prepare to spell. `suffix` ends the names that it defines, to tell them from another program's."""
        self._program, self._constants, self._suffix = program, constants, suffix
        self._writer = TreeWriter(constants)
        self._trees: dict[str, LoweredTree] = {}  # by the name of its function
        self.derivers: list[str] = []  # the functions that add derived columns to a row
        self.spreads: list[Spread] = []
        self.points: str | None = None  # a scorecard's total, once it is written

    def reader(self) -> str:
        """Return the function that reads the cells that the trees test."""
        columns = self._program.columns.items()
        lines = [f"        {name!r}: {read_cell(column, self._constants)}," for name, column in columns]
        return "\n".join([f"def _read{self._suffix}(row):", "    return {", *lines, "    }"])

    def trees(self) -> Iterator[str]:
        """Yield the definitions of the trees."""
        for name, lowered in self._trees.items():
            yield from self._writer.functions(name, lowered)

    def scores(self, member: Member) -> str:
        trees = self._name_trees(member)
        call = (
            "_blend({}, row)" if any(lowered.tree.shares_missing for lowered in member.trees) else "{}(row)"
        )
        row = self._with_derived(member)
        if not self._program.model.is_ensemble:
            return call.format(trees).replace("row", row)
        once = f"for row in [{row}] " * (row != "row")
        rows = f"[{call.format('tree')} {once}for tree in {trees}]"
        if member.combine == "sum":
            return f"_add([{member.start!r}, *{rows}])" if any(member.start) else f"_add({rows})"
        weights = self._constants.add("WEIGHTS", member.weights)
        if member.combine == "vote":
            return f"_votes({rows}, {weights}, {TIE})"
        return f"_medians({rows}, {weights}, {self._program.width}, {TIE})"

    def _name_trees(self, member: Member) -> str:
        """Return the name of a single tree, or an expression for an ensemble's trees."""
        names = [f"_tree_{len(self._trees) + place}" for place in range(len(member.trees))]
        self._trees.update(zip(names, member.trees, strict=True))
        return f"({', '.join(names)},)" if self._program.model.is_ensemble else names[0]

    def _with_derived(self, member: Member) -> str:
        """Return an expression for the row with the member's derived columns."""
        if not (columns := member.derived_columns):
            return "row"
        sources = self._program.sources
        lines = [
            f"        {column.name!r}: {derived_cell(column, sources[id(column)], self._constants)},"
            for column in columns
        ]
        name = f"_derive{self._suffix}_{len(self.derivers)}"
        self.derivers.append(
            "\n".join([f"def {name}(row):", "    return {", "        **row,", *lines, "    }"])
        )
        return f"{name}(row)"

    def log_odds(self, points: str, scale: Points) -> str:
        self.points = points
        return f"[(total - {scale.at_even_odds!r}) / {scale.factor!r} for total in {points}]"

    def given(self, given: Given) -> str:
        return given.role

    def spread(self, program: Program) -> str:
        self.spreads.append(spread := Spread(program, self._constants, f"_spread_{len(self.spreads)}"))
        return spread.call

    def multipliers(self, intervals: Intervals) -> str:
        levels, ratios = (
            self._constants.add("LEVELS", LEVELS.tolist()),
            self._constants.add("RATIOS", intervals.ratios.tolist()),
        )
        most = min(MOST_COVERAGE, (intervals.rows - 1) / (intervals.rows + 1))
        return (
            f"_interpolate(_levels(coverage, {float(intervals.lower_share)!r}, {most!r}), {levels}, {ratios})"
        )

    def exp(self, scores: str) -> str:
        return f"[math.exp(min(score, {LARGEST_EXPONENT:g})) for score in {scores}]"

    def sort(self, scores: str) -> str:
        return f"sorted({scores})"

    def logistic(self, scores: str) -> str:
        return self.softmax(f"[0, *{scores}]")

    def softmax(self, scores: str) -> str:
        return f"_softmax({scores})"

    def weighted_sum(self, terms: list[str], weights: list[float]) -> str:
        return f"_weighted_sum([{', '.join(terms)}], {weights!r})"

    def add(self, first: str, second: str) -> str:
        return f"_plus({first}, {second})"

    def multiply(self, first: str, second: str) -> str:
        return f"_times({first}, {second})"

    def take(self, values: str, position: int) -> str:
        return f"[{values}[{position}]]"

    def interpolate(self, value: str, knots: Floats, heights: Floats) -> str:
        points = (
            self._constants.add("KNOTS", knots.tolist()),
            self._constants.add("HEIGHTS", heights.tolist()),
        )
        return f"_interpolate({value}, {', '.join(points)})"

    def not_negative(self, values: str) -> str:
        return f"[max(value, 0.0) for value in {values}]"

    def matmul(self, values: str, matrix: Floats) -> str:
        return f"_weighted_sum({self._constants.add('MATRIX', matrix.tolist())}, {values})"

    def argmax(self, values: str, tolerance: float) -> str:
        return f"_first_best({values}, {tolerance})"

    def at_least(self, values: str, position: int, bound: float) -> str:
        return f"{position} if {values}[{position}] >= {bound!r} else {1 - position}"


class Spread(Expressions):
    """Writes the booster that widens the intervals. Few will read it, so a tree takes only one line."""

    def __init__(self, program: Program, constants: Constants, name: str) -> None:
        super().__init__(program, constants, name)
        self.call = f"{name}(_read{name}(row))"
        results = f"def {name}(row):\n    return {program.results(self)}"
        self.definitions = [self.reader(), *self.derivers, results]

    def trees(self) -> Iterator[str]:
        lines = [f"    lambda row: {self._writer.expression(lowered)}," for lowered in self._program.trees]
        yield "\n".join([f"{self._suffix.upper()}_TREES = (", *lines, ")"])

    def _name_trees(self, member: Member) -> str:
        return f"{self._suffix.upper()}_TREES"
