"""A tree as a CASE expression."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import count

from splitwood.data.schema import Column
from splitwood.export.cells import Spellings, codes_within, last_moment_within, listed_categories
from splitwood.export.lowered_tree import STOP, Edge, LoweredTree, region_of
from splitwood.export.program import Program
from splitwood.export.sql_cells import is_plain_number, read_cell
from splitwood.export.sql_derived import calculated, looked_up
from splitwood.export.sql_dialects import PREFIX, Dialect, Steps, add_up, identifier
from splitwood.model.regions import Region, leaf_regions

# An ordered column with more categories is turned into codes once, rather than listed at every split.
_MOST_CATEGORIES_LISTED = 20
_LONGEST_NAME = 40  # of the part of a column's name that goes into a name of our own


class TreeWriter:
    """Writes trees as CASE expressions, and gathers the steps that must run before them."""

    def __init__(
        self,
        program: Program,
        dialect: Dialect,
        table: str,
        is_alone: bool,
        numbers: Iterator[int] | None = None,
    ) -> None:
        """Prepare to write. A tree that `is_alone` is written to be read, and needs only one step.

        The writers of one query share the `numbers` that they make names from.
        """
        self._dialect, self._shared, self._is_alone = dialect, program.columns, is_alone
        self._percent_tables = dict.fromkeys(program.percentages, table)
        self._spellings: dict[int, Spellings] = {}  # by the column's id
        self._coded: dict[int, tuple[str, Column, set[float]]] = {}  # its name, itself, and its thresholds
        self._read: dict[str, str] = {}  # by the column's name, its name once it is read
        self._sources = program.sources
        self._derived: dict[int, tuple[str, str]] = {}  # by the column's id, its name and its expression
        self._subtrees: Steps = []
        self.numbers = numbers or count(1)

    def name(self) -> str:
        return f"{PREFIX}{next(self.numbers)}"

    def steps(self) -> Steps:
        """Return the steps so far. The first reads the table's columns, and any may be empty."""
        codes = {name: self._codes(column, sorted(ends)) for name, column, ends in self._coded.values()}
        reads = {
            own: read_cell(self._shared[name], self._dialect, self._percent_tables.get(name))
            for name, own in self._read.items()
        }
        return [reads, dict(self._derived.values()), codes, *reversed(self._subtrees)]

    def _cell(self, column: Column) -> str:
        """Return the name of the column as the first step reads it, with NULL for a missing value.

        A derived column gets a step of its own, unless the tree is alone.
        """
        if column.derivation and self._is_alone:
            return self._derive(column)
        if column.derivation:
            if id(column) not in self._derived:
                self._derived[id(column)] = self.name(), self._derive(column)
            return self._derived[id(column)][0]
        if column.name not in self._read:
            words = re.sub(r"\W+", "_", column.name, flags=re.ASCII)[:_LONGEST_NAME]
            self._read[column.name] = f"{self.name()}_{words}"
        return self._read[column.name]

    def _derive(self, column: Column) -> str:
        derivation, sources = column.derivation, self._sources[id(column)]
        assert derivation is not None
        if not derivation.is_lookup:
            return calculated(derivation.operation, [*map(self._cell, sources)], sources, self._dialect)
        return looked_up(
            derivation,
            sources,
            lambda codes, missing, one: self._among(codes, False, missing, one),
            self._dialect,
        )

    def as_double(self, column: Column) -> str:
        """Return a DuckDB double: a number, a date's microseconds, or a category's code (NaN if new)."""
        cell = self._derive(column) if column.derivation else self._cell(column)
        if not column.has_categories:
            return f"CAST({f'epoch_us({cell})' if column.kind == 'date' else cell} AS DOUBLE)"
        pairs = [
            (code, text) for code in range(len(column.categories)) for text in self._literals([code], column)
        ]
        codes, texts = ", ".join(str(code) for code, _ in pairs), ", ".join(text for _, text in pairs)
        code = f"CAST([{codes}][list_position([{texts}], {cell})] AS DOUBLE)"
        new = "CAST('NaN' AS DOUBLE)" if column.unseen_category is None else column.new_code
        return f"CASE WHEN {cell} IS NOT NULL THEN coalesce({code}, {new}) END"

    def write(self, lowered: LoweredTree, answer: Callable[[int], str], indent: str | None = None) -> str:
        """Write a tree. `answer` gives a leaf's literal. With `indent`, each WHEN has its own line."""
        waiting: list[tuple[str, int, int]] = []  # a name, its subtree, and how many steps before this one

        def subtree(node: int, depth: int, step: int) -> str:
            if lowered.is_end(node):
                return answer(node)
            if depth >= self._dialect.deepest and lowered.tree.shares_missing:
                waiting.append((name := self.name(), node, step + 1))
                return name
            if lowered.is_shared(node):
                return self._blend(lowered, node, lambda child: subtree(child, depth + 2, step))
            whens, last = whens_of(node, depth, step, "")
            space = " " if indent is None else "\n" + indent + "  " * (depth + 1)
            return (
                space.join(["CASE", *whens, f"ELSE {subtree(last, depth + 1, step)}"])
                + f"{space[:-2] or ' '}END"
            )

        def whens_of(node: int, depth: int, step: int, given: str) -> tuple[list[str], int]:
            (edges, last), whens = lowered.if_chain(node), []
            for edge in edges:
                test, end = self._test(lowered, edge), edge.node
                test = f"{given}({test})" if given else test
                if (
                    depth + 1 >= self._dialect.deepest
                    and not lowered.is_end(end)
                    and not lowered.tree.shares_missing
                ):
                    inner, end = whens_of(
                        end, depth, step, f"{test if given else f'({test})'} AND "
                    )  # too deep to nest
                    whens += inner
                whens.append(f"WHEN {test} THEN {subtree(end, depth + 1, step)}")
            return whens, last

        whole = subtree(0, 0, -1)
        while waiting:
            name, node, step = waiting.pop()
            self._subtrees += [{}] * (step == len(self._subtrees))
            self._subtrees[step][name] = subtree(node, 0, step)
        return whole

    def write_term(self, lowered: LoweredTree, answer: Callable[[int], str]) -> str:
        """Write an additive model's term as one CASE, with a WHEN for each leaf but the last."""
        columns, leaves = lowered.schema.columns, leaf_regions(lowered.tree, lowered.schema)
        if len(tested := lowered.tree.tested_features()) == 1 and columns[min(tested)].kind == "category":
            leaves.sort(key=lambda leaf: leaf[1][min(tested)].new)  # which saves listing all the others
        whens = []
        for node, regions in leaves[:-1]:
            tests = []
            for feature, region in regions.items():
                # The leaves go from left to right, so earlier ones have taken the lower values.
                if region.has_interval and not columns[feature].has_categories:
                    region = replace(region, low=-math.inf)
                if region != Region.everything(columns[feature]):
                    tests.append(self._holds(region, columns[feature]))
            enclosed = (f"({test})" if len(tests) > 1 and " OR " in test else test for test in tests)
            whens.append(f"WHEN {' AND '.join(enclosed)} THEN {answer(node)}")
        last = answer(leaves[-1][0])
        return "\n    ".join(["CASE", *whens, f"ELSE {last} END"]) if whens else last

    def _blend(self, lowered: LoweredTree, node: int, subtree: Callable[[int], str]) -> str:
        """Write the sum of each branch times the fraction of the row that takes it."""
        edges, number = lowered.edges(node), self._dialect.number
        is_missing = self._holds(Region(missing=True), lowered.schema.columns[lowered.tree.feature[node]])
        terms = []
        for edge, share in zip(edges, [*lowered.shares(node), 0], strict=False):
            test = self._test(lowered, edge)
            if edge.branch == STOP:
                terms.append(f"CASE WHEN {test} THEN {subtree(edge.node)} ELSE 0 END")
            else:
                weight = f"CASE WHEN {test} THEN 1 ELSE {number(share)} END"
                terms.append(
                    f"CASE WHEN {test} OR {is_missing} THEN {weight} * {subtree(edge.node)} ELSE 0 END"
                )
        return add_up(terms, " + ")

    def _test(self, lowered: LoweredTree, edge: Edge) -> str:
        tests, columns = edge.routing.tests, lowered.schema.columns
        if len(tests) == 1:
            return self._holds(region_of(edge), columns[tests[0].feature])
        whens = (
            f"WHEN {self._holds(region, columns[feature])} THEN {branch}"
            for feature, regions, _ in tests
            for branch, region in enumerate(regions)
        )
        return f"CASE {' '.join(whens)} END = {edge.branch}"

    def _holds(self, region: Region, column: Column) -> str:
        """Return a test that is true for the region's values, and false or NULL for the others."""
        dialect = self._dialect
        if column.kind == "category":
            return self._among(*listed_categories(region, column), region.missing, column)
        if column.has_categories and (self._is_alone or len(column.categories) <= _MOST_CATEGORIES_LISTED):
            inside = set(codes_within(region.low, region.high, column))
            has_new = region.new or column.new_code in inside
            return self._among(
                set(range(len(column.categories))) - inside if has_new else inside,
                has_new,
                region.missing,
                column,
            )
        ends = [(sign, end) for sign, end in ((">", region.low), ("<=", region.high)) if math.isfinite(end)]
        is_nan, new = None, []
        if column.has_categories:
            if id(column) not in self._coded:
                self._coded[id(column)] = self.name(), column, set()
            cell, _, thresholds = self._coded[id(column)]
            thresholds.update(end for _, end in ends)
            tests = [f"{cell} {sign} {math.floor(end)}" for sign, end in ends] + [f"{cell} >= 0"] * (
                region.low < 0
            )
            new = [f"{cell} < 0"] * region.new
        elif column.kind == "date":
            cell, is_utc = self._cell(column), column.text_format.unit == "UTC"
            tests = [f"{cell} {sign} {dialect.moment(last_moment_within(end), is_utc)}" for sign, end in ends]
        else:
            is_plain = not column.derivation and is_plain_number(self._shared[column.name])
            if self._is_alone and is_plain and not dialect.has_loose_types:
                is_nan = dialect.is_nan(cell := f"t.{identifier(column.name)}")
            else:
                cell = self._cell(column)
            tests = [f"{cell} {sign} {dialect.threshold(end)}" for sign, end in ends]
        tests = tests or [f"{cell} IS NOT NULL"]
        takes_nan = region.has_interval and region.high == math.inf
        tests += [f"NOT {is_nan}"] * bool(is_nan and takes_nan and not region.missing)
        missing = [f"{cell} IS NULL", *[is_nan or ""] * bool(is_nan and not takes_nan)] * region.missing
        return " OR ".join([" AND ".join(tests)] * region.has_interval + new + missing) or "1 = 0"

    def _among(self, codes: Iterable[int], but_those: bool, missing: bool, column: Column) -> str:
        """Return a test for these categories, or for any `but_those`; and for NULL if `missing`."""
        cell, categories = self._cell(column), self._literals(sorted(codes), column)
        if len(categories) == 1:
            tests = [f"{cell} {'<>' if but_those else '='} {categories[0]}"]
        elif categories:
            tests = ["NOT " * but_those + self._dialect.among(cell, categories, not self._is_alone)]
        else:
            tests = [f"{cell} IS NOT NULL"] * but_those
        return " OR ".join(tests + [f"{cell} IS NULL"] * missing) or "1 = 0"

    def _spelled(self, column: Column) -> Spellings:
        if id(column) not in self._spellings:
            self._spellings[id(column)] = Spellings(
                column, column if column.derivation else self._shared[column.name]
            )
        return self._spellings[id(column)]

    def _literals(self, codes: list[int], column: Column) -> list[str]:
        codes, texts = [code for code in codes if code != column.new_code], self._spelled(column).by_code
        if column.category_type == "boolean":
            return [self._dialect.label(column.categories[code] == "True") for code in codes]
        if column.category_type == "number":
            spellings = (
                {} if column.truths else self._shared[column.name].synonyms
            )  # the same fractions in the other precision
            categories = [
                text
                for code in codes
                for text in texts[code]
                if text == column.categories[code] or text in spellings
            ]
            return [
                category if category.lstrip("-").isdecimal() else self._dialect.category(float(category))
                for category in categories
            ]
        return [self._dialect.text(text) for code in codes for text in texts[code]]

    def _codes(self, column: Column, thresholds: list[float]) -> str:
        """Encode an ordered column. The categories between two thresholds share the code of the first."""
        spans = (
            codes_within(*ends, column)
            for ends in zip([-1, *thresholds], [*thresholds, math.inf], strict=True)
        )
        whens = (f"WHEN {self._among(span, False, False, column)} THEN {span[0]}" for span in spans if span)
        is_known = self._among((), True, False, column)
        return f"CASE {' '.join(whens)} WHEN {is_known} THEN {column.new_code} END"
