"""A program's operations as the steps of a query."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

from splitwood.arrays import Floats
from splitwood.data.targets import LARGEST_TARGET
from splitwood.export.lowered_tree import LoweredTree
from splitwood.export.program import Given, Member, Program, segments
from splitwood.export.sql_cells import read_cell
from splitwood.export.sql_dialects import Dialect, Step, Steps, add_up
from splitwood.export.sql_trees import TreeWriter
from splitwood.export.sql_walk import Sums, is_better_walked, walked_sums
from splitwood.model.additive import Points
from splitwood.model.decision import TIE
from splitwood.model.ensemble import LARGEST_EXPONENT, ROUNDING
from splitwood.model.intervals import Intervals

# PostgreSQL takes an underflow for an error.
_LEAST_EXPONENT = -500.0
_TREES_PER_STEP, _MOST_STEPS = 100, 50

# Turns the classes' literals into an expression for the chosen one.
_Choice = Callable[[list[str]], str]


def _first_reaching(values: list[str], least: str, answers: list[str]) -> str:
    whens = (f"WHEN {value} >= {least} THEN {answer}" for value, answer in zip(values, answers, strict=True))
    return f"CASE {' '.join(whens)} END"


class StepWriter:
    """Spells each operation as a step that names its results for the next. A vector is a list of names."""

    def __init__(self, program: Program, dialect: Dialect, table: str) -> None:
        self._table = table
        self._program, self._dialect, self._number = program, dialect, dialect.number
        self.writer = TreeWriter(program, dialect, table, False)
        self._writers = dict.fromkeys(program.members, self.writer)
        self._reads: Step = {}  # of the columns that aren't features
        self._steps: Steps = []
        self.sums: list[Sums] = []
        self.points: list[str] = []  # the name of a scorecard's total, once it is written

    def named(self, expressions: Sequence[str]) -> list[str]:
        """Add a step, and return the names of its results."""
        self._steps.append({self.writer.name(): expression for expression in expressions})
        return list(self._steps[-1])

    def steps(self) -> Steps:
        """Return the steps so far. The first reads the table's columns."""
        reads, before = dict(self._reads), []
        for writer in dict.fromkeys(self._writers.values()):
            own, *later = writer.steps()
            reads |= own
            before += later
        return [reads, *before, *self._steps]

    def _trees(self, member: Member, place: int) -> list[str]:
        writer = self._writers[member]
        spell = writer.write_term if member.has_terms else writer.write
        number = "{:.0f}".format if member.points else self._number

        def write(lowered: LoweredTree) -> str:
            return spell(lowered, lambda node: number(lowered.value(node)[place]))

        # An imported booster has a tree for each class, which adds nothing to the others.
        adding = [one for one in member.trees if member.combine != "sum" or one.values[:, place].any()]
        return [*map(write, adding or member.trees[:1])]

    def log_odds(self, points: list[str], scale: Points) -> list[str]:
        self.points = points
        at_even_odds, factor = map(self._number, (scale.at_even_odds, scale.factor))
        return self.named([f"({points[0]} - ({at_even_odds})) / ({factor})"])

    def scores(self, member: Member) -> list[str]:
        if member.points:
            return self.named([add_up([f"{member.start[0]:.0f}", *self._trees(member, 0)])])
        if self._dialect.plans_slowly and is_better_walked(member):
            self.sums.append(walked_sums(member, self._writers[member]))
            by_place = [[f"coalesce({name}, 0)"] for name in self.sums[-1].names]
        else:
            by_place = [self._trees(member, place) for place in range(len(member.start))]
        if member.combine == "median":
            return self._medians(by_place, member.weights)
        if member.combine == "vote":
            by_place = self._votes(by_place, member.weights)
        if self._dialect.plans_slowly and max(map(len, by_place)) > 1:
            by_place = self._subtotals(by_place)
        pairs = zip(member.start, by_place, strict=True)
        return self.named([add_up([self._number(start)] * bool(start) + trees) for start, trees in pairs])

    def given(self, given: Given) -> list[str]:
        dialect, name = self._dialect, self.writer.name()
        self._reads[name] = read_cell(given.column, dialect)
        least, most = self._number(given.least), self._number(LARGEST_TARGET)
        message = (
            f"{dialect.text(f'{given.rule}, not ')} || coalesce(CAST({name} AS TEXT), 'a missing value')"
        )
        refusal = dialect.error(message, "float8")
        return self.named([f"CASE WHEN {name} BETWEEN {least} AND {most} THEN {name} ELSE {refusal} END"])

    def spread(self, program: Program) -> list[str]:
        writer = TreeWriter(program, self._dialect, self._table, False, self.writer.numbers)
        self._writers |= dict.fromkeys(program.members, writer)
        return program.results(self)

    def multipliers(self, intervals: Intervals) -> list[str]:
        return [*map(self._number, intervals.multipliers(self._program.coverage))]

    def exp(self, scores: list[str]) -> list[str]:
        return self.named([*map(self._exp, scores)])

    def sort(self, scores: list[str]) -> list[str]:
        return self.named([self._dialect.in_order(scores, place) for place in range(len(scores))])

    def logistic(self, scores: list[str]) -> list[str]:
        (odds,) = self.named([self._exp(f"-{scores[0]}")])
        return self.named([f"{odds} / (1 + {odds})", f"1 / (1 + {odds})"])

    def softmax(self, scores: list[str]) -> list[str]:
        (highest,) = self.named([self._greatest(scores)])
        return self._as_shares(self.named([self._exp(f"{score} - {highest}") for score in scores]))

    def weighted_sum(self, terms: list[list[str]], weights: list[float]) -> list[str]:
        return self.named([self._dot(column, weights) for column in zip(*terms, strict=True)])

    def add(self, first: list[str], second: list[str]) -> list[str]:
        return self._pairwise(first, "+", second)

    def multiply(self, first: list[str], second: list[str]) -> list[str]:
        return self._pairwise(first, "*", second)

    def take(self, values: list[str], position: int) -> list[str]:
        return [values[position]]

    def interpolate(self, value: list[str], knots: Floats, heights: Floats) -> list[str]:
        (name,), number = value, self._number

        def line(start: float, height: float, slope: float) -> str:
            return f"{number(slope)} * ({name} - {number(start)}) + " * bool(slope) + number(height)

        lines = segments(knots, heights)
        whens = [f"WHEN {name} < {number(after.start)} THEN {line(*own)}" for own, after in pairwise(lines)]
        return self.named(["\n    ".join(["CASE", *whens, f"ELSE {line(*lines[-1])} END"])])

    def not_negative(self, values: list[str]) -> list[str]:
        return self.named([self._greatest([value, self._number(0.0)]) for value in values])

    def matmul(self, values: list[str], matrix: Floats) -> list[str]:
        return self.named([self._dot(values, column) for column in matrix.T.tolist()])

    def argmax(self, values: list[str], tolerance: float) -> _Choice:
        (best,) = self.named([f"{self._greatest(values)} - {self._number(tolerance)}"])
        return partial(_first_reaching, values, best)

    def at_least(self, values: list[str], position: int, bound: float) -> _Choice:
        test = f"{values[position]} >= {self._number(bound)}"
        return lambda labels: f"CASE WHEN {test} THEN {labels[position]} ELSE {labels[1 - position]} END"

    def _pairwise(self, first: list[str], operator: str, second: list[str]) -> list[str]:
        width = max(len(first), len(second))
        pairs = zip(first * (width // len(first)), second * (width // len(second)), strict=True)
        return self.named([f"{one} {operator} {other}" for one, other in pairs])

    def _dot(self, values: Sequence[str], weights: list[float]) -> str:
        pairs = zip(values, weights, strict=True)
        return add_up([f"{value} * {self._number(weight)}" for value, weight in pairs], " + ")

    def _subtotals(self, by_place: list[list[str]]) -> list[list[str]]:
        """Add up the trees in several steps and as lists, which DuckDB plans far sooner than a chain of +."""
        most = max(map(len, by_place))
        size = max(_TREES_PER_STEP, most // _MOST_STEPS)
        by_step = [
            self.named(
                [
                    "list_sum([" + ",\n  ".join(trees[first : first + size] or [self._number(0)]) + "])"
                    for trees in by_place
                ]
            )
            for first in range(0, most, size)
        ]
        return [*map(list, zip(*by_step, strict=True))]

    def _exp(self, power: str) -> str:
        dialect = self._dialect
        return f"exp({dialect.greatest}({dialect.least}({power}, {LARGEST_EXPONENT:g}), {_LEAST_EXPONENT:g}))"

    def _greatest(self, values: list[str]) -> str:
        return add_up(values, ", ", self._dialect.greatest)

    def _as_shares(self, amounts: list[str]) -> list[str]:
        (total,) = self.named([add_up(amounts, " + ")])
        return self.named([f"{amount} / {total}" for amount in amounts])

    def _votes(self, by_place: list[list[str]], weights: list[float]) -> list[list[str]]:
        """Return each tree's vote for each class. Only C4.5 needs this, and it has one target."""
        names = iter(self.named([tree for trees in zip(*by_place, strict=True) for tree in trees]))
        by_tree = [[next(names) for _ in by_place] for _ in weights]
        bests = self.named([f"{self._greatest(shares)} - {self._number(TIE)}" for shares in by_tree])
        places = [*map(str, range(len(by_place)))]
        winners = self.named([_first_reaching(*pair, places) for pair in zip(by_tree, bests, strict=True)])
        return [
            [
                f"CASE {winner} WHEN {place} THEN {self._number(weight)} ELSE 0 END"
                for winner, weight in zip(winners, weights, strict=True)
            ]
            for place in range(len(by_place))
        ]

    def _medians(self, by_place: list[list[str]], weights: list[float]) -> list[str]:
        """Return the weighted medians, as `Ensemble.median` does."""
        low, high = (self._number(sum(weights) * (0.5 + slack)) for slack in (-ROUNDING, ROUNDING))
        median = (
            f"min(CASE WHEN reached >= {low} THEN v END) / 2 + min(CASE WHEN reached > {high} THEN v END) / 2"
        )
        rows = [
            f"(SELECT v, w, sum(w) OVER (ORDER BY v) AS reached FROM "
            f"({self._dialect.pairs(trees, [*map(self._number, weights)])}) AS pairs) AS sorted"
            for trees in by_place
        ]
        medians, width = self.named([f"(SELECT {median} FROM {one})" for one in rows]), self._program.width
        if width == 1:
            return medians
        results = []
        for first in range(0, len(medians), width):
            own = medians[first : first + width]
            (total,) = self.named([add_up(own, " + ")])
            amounts = [
                f"CASE WHEN {total} > 0 THEN {name} ELSE (SELECT sum(v * w) FROM {one}) END"
                for name, one in zip(own, rows[first:], strict=False)
            ]
            results += self._as_shares(self.named(amounts))
        return results
