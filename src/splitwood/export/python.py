"""A model as a Python module that needs only the standard library."""

import ast
import inspect
import math
from collections.abc import Iterator
from functools import cache
from typing import Any

from splitwood.arrays import Floats
from splitwood.data import spelled, spelled_dates, spelled_numbers
from splitwood.data.derivation import ARITHMETIC, LABELS, LARGEST_OPERAND, SMALLEST_OPERAND
from splitwood.data.schema import Column
from splitwood.data.synonyms import NO, YES
from splitwood.export import runtime
from splitwood.export.cells import Spellings, last_moment_within, listed_categories, without_leading_zeros
from splitwood.export.program import STOP, Edge, LoweredTree, Member, Program, lower, region_of
from splitwood.methods import METHODS
from splitwood.model.decision import TIE
from splitwood.model.ensemble import LARGEST_EXPONENT
from splitwood.model.regions import Region
from splitwood.model.selecting import model_of

_HEADER = '''"""A Splitwood model ({title}). A row is a dict by column name, with None if missing."""

import datetime
import math
import re
from math import inf
from typing import Any, NamedTuple

COLUMNS = {columns!r}
CLASSES = {classes!r}
'''


def export_python(model: Any) -> str:
    """Return the source of a Python module that needs only the standard library.

    Parameters
    ----------
    model : fitted estimator or Model
        The model to export.

    Returns
    -------
    str
        A module with `predict(row)` and, for classes, `predict_proba(row)`. A row is a dict that has every
        name in the module's `COLUMNS`, with None for a missing value.

    Examples
    --------
    >>> import splitwood as sw
    >>> tree = sw.DecisionTreeClassifier(prune=None).fit({"age": [20, 60]}, ["no", "yes"])
    >>> module = {}
    >>> exec(sw.export_python(tree), module)
    >>> module["predict"]({"age": 55})
    'yes'
    """
    return _Module(lower(model_of(model))).text()


class _Module:
    """Writes the module. It spells each of the program's operations as an expression for a list."""

    def __init__(self, program: Program) -> None:
        self._program, self._constants = program, list[str]()
        self._trees: dict[str, LoweredTree] = {}  # by the name of its function
        self._ranks: dict[int, str] = {}  # by an ordered column's id: the name of its table of codes
        self._derivers: list[str] = []  # the functions that add derived columns to a row

    def text(self) -> str:
        model, results = self._program.model, self._program.results(self)
        own = "\n\n\n".join(
            [*self._public(), self._reader(), *self._derivers, f"def _results(row):\n    return {results}"]
        )
        functions = [text for name, lowered in self._trees.items() for text in self._functions(name, lowered)]
        classes = [labels for _, labels, _ in self._program.outputs()]
        header = _HEADER.format(
            title=METHODS[model.method].title,
            columns=[model.schema.names[feature] for feature in model.used_features],
            classes=classes[0] if len(classes) == 1 else classes,
        )
        return "\n\n\n".join([header + "\n".join(self._constants), own, *functions, *_helpers(own)]) + "\n"

    def _constant(self, name: str, value: object) -> str:
        self._constants.append(f"{(name := f'_{name}_{len(self._constants)}')} = {value!r}")
        return name

    def _public(self) -> Iterator[str]:
        outputs, results = list(self._program.outputs()), "_results(_read(row))"
        if outputs[0][1] is None:
            yield "def predict(row):\n    return " + (
                f"{results}[0]" if len(outputs) == 1 else f"list({results})"
            )
            return
        results, choice = f"[min(share, 1.0) for share in {results}]", self._program.choice(self, "shares")
        if len(outputs) == 1:
            yield f"def predict(row):\n    shares = predict_proba(row)\n    return CLASSES[{choice}]"
            summary = '"""Return the probabilities, in the order of CLASSES."""'
            yield f"def predict_proba(row):\n    {summary}\n    return {results}"
            return
        pairs = "zip(CLASSES, predict_proba(row))"
        spans = ", ".join(f"results[{places.start}:{places.stop}]" for _, _, places in outputs)
        yield f"def predict(row):\n    return [labels[{choice}] for labels, shares in {pairs}]"
        yield f"def predict_proba(row):\n    results = {results}\n    return [{spans}]"

    def _reader(self) -> str:
        lines = [f"        {name!r}: {self._read(column)}," for name, column in self._program.columns.items()]
        return "\n".join(["def _read(row):", "    return {", *lines, "    }"])

    def _read(self, column: Column) -> str:
        """Return an expression for the column's value, which is None if that is missing."""
        name, text_format, is_date = repr(column.name), column.text_format, column.kind == "date"
        given = {
            "missing_texts": text_format.missing,
            "missing_numbers": not column.has_categories and column.missing_numbers,
            "notation": text_format.notation,
            "unit": not is_date and text_format.unit,
            "clock": text_format.clock,
            "first_year": is_date and text_format.first_year,
            "has_zone": is_date and text_format.unit == "UTC",
        }
        cell, options = f"row[{name}]", "".join(f", {key}={value!r}" for key, value in given.items() if value)
        if not column.has_categories:
            return f"{'_moment' if is_date else '_number'}({cell}, {name}{options})"
        if column.refuses_booleans:
            cell = f"_not_boolean({cell}, {name})"
        # The module spells a whole number without ".0".
        if padded := {text: code for text, code in without_leading_zeros(column).items() if "." not in text}:
            cell = f"_with_zeros({cell}, {name}, {self._constant('PADDED', padded)})"
        if column.category_type == "number":
            cell = f"_numbered({cell}{options})"
        cell = f"_category({cell}, {self._constant('SPELLINGS', _respelled(column))})"
        return f"_boolean({cell}, {name}, {YES!r}, {NO!r})" if column.category_type == "boolean" else cell

    def scores(self, member: Member) -> str:
        names = [f"_tree_{len(self._trees) + place}" for place in range(len(member.trees))]
        self._trees.update(zip(names, member.trees, strict=True))
        call = (
            "_blend({}, row)" if any(lowered.tree.shares_missing for lowered in member.trees) else "{}(row)"
        )
        row = self._with_derived(member)
        if not self._program.model.is_ensemble:
            return call.format(names[0]).replace("row", row)
        once = f"for row in [{row}] " * (row != "row")
        rows = f"[{call.format('tree')} {once}for tree in ({', '.join(names)},)]"
        if member.combine == "sum":
            return f"_add([{member.start!r}, *{rows}])" if any(member.start) else f"_add({rows})"
        weights = self._constant("WEIGHTS", member.weights)
        if member.combine == "vote":
            return f"_votes({rows}, {weights}, {TIE})"
        return f"_medians({rows}, {weights}, {self._program.width}, {TIE})"

    def _with_derived(self, member: Member) -> str:
        """Return an expression for the row with the member's derived columns."""
        if not (columns := member.derived_columns):
            return "row"
        lines = [f"        {column.name!r}: {self._derived(column)}," for column in columns]
        name = f"_derive_{len(self._derivers)}"
        self._derivers.append(
            "\n".join([f"def {name}(row):", "    return {", "        **row,", *lines, "    }"])
        )
        return f"{name}(row)"

    def _derived(self, column: Column) -> str:
        derivation = column.derivation
        assert derivation is not None
        operation = derivation.operation
        cells = ", ".join(f"row[{source.name!r}]" for source in self._program.sources[id(column)])
        if derivation.is_lookup:
            table = self._constant("TABLE", dict(zip(derivation.keys, derivation.values, strict=True)))
            return f"{table}.get(({cells},), {derivation.default!r})"
        if operation in ARITHMETIC:
            return f"_calculate({operation!r}, {cells}, {SMALLEST_OPERAND!r}, {LARGEST_OPERAND!r})"
        if operation == "days":
            return f"_days_between({cells})"
        return (
            f"_date_part({operation!r}, {cells}{f', {LABELS[operation]!r}' if operation in LABELS else ''})"
        )

    def exp(self, scores: str) -> str:
        return f"[math.exp(min({scores}[0], {LARGEST_EXPONENT:g}))]"

    def logistic(self, scores: str) -> str:
        return self.softmax(f"[0, *{scores}]")

    def softmax(self, scores: str) -> str:
        return f"_softmax({scores})"

    def weighted_sum(self, terms: list[str], weights: list[float]) -> str:
        return f"_weighted_sum([{', '.join(terms)}], {weights!r})"

    def matmul(self, values: str, matrix: Floats) -> str:
        return f"_weighted_sum({self._constant('MATRIX', matrix.tolist())}, {values})"

    def argmax(self, values: str, tolerance: float) -> str:
        return f"_first_best({values}, {tolerance})"

    def at_least(self, values: str, position: int, bound: float) -> str:
        return f"{position} if {values}[{position}] >= {bound!r} else {1 - position}"

    def _functions(self, name: str, lowered: LoweredTree) -> Iterator[str]:
        """Yield a tree's functions. Where a split shares rows, each branch has its own, for `_blend`."""
        waiting = [0]

        def body(node: int, indent: str) -> Iterator[str]:
            edges, last = lowered.if_chain(node)
            for edge in edges:
                yield f"{indent}if {self._test(lowered, edge)}:"
                yield from body(edge.node, indent + "    ")
            if not lowered.is_shared(last):
                yield f"{indent}return {tuple(lowered.value(last))!r}"
                return
            waiting.extend(children := lowered.tree.children(last))
            for edge in lowered.edges(last):
                onward = (
                    repr(tuple(lowered.value(edge.node)))
                    if edge.branch == STOP
                    else f"[(1, {name}_{edge.node})]"
                )
                yield f"{indent}if {self._test(lowered, edge)}:\n{indent}    return {onward}"
            shares = (
                f"({share!r}, {name}_{child})"
                for share, child in zip(lowered.shares(last), children, strict=True)
            )
            yield f"{indent}return [{', '.join(shares)}]"

        while waiting:
            node = waiting.pop()
            yield "\n".join([f"def {name}{f'_{node}' * bool(node)}(row):", *body(node, "    ")])

    def _test(self, lowered: LoweredTree, edge: Edge) -> str:
        *earlier, last = edge.routing.tests
        text = self._holds(region_of(edge), lowered.schema.columns[last.feature])
        for feature, regions, unrouted in reversed(earlier):
            own, passes = (
                self._holds(one, lowered.schema.columns[feature]) for one in (regions[edge.branch], unrouted)
            )
            text = f"{own} or (({passes}) and ({text}))"
        return text

    def _holds(self, region: Region, column: Column) -> str:
        cell = value = f"row[{column.name!r}]"
        if column.kind == "category":
            codes, but_those = listed_categories(region, column)
            categories: list[str | None] = [column.categories[code] for code in codes]
            categories += [None] * (region.missing != but_those)
            if len(categories) == 1 and categories[0] is not None:
                return f"{cell} {'!=' if but_those else '=='} {categories[0]!r}"
            return (
                f"{cell} {'not in' if but_those else 'in'} {{{', '.join(map(repr, categories))}}}"
                if categories
                else str(but_those)
            )
        low, high = (
            repr(last_moment_within(end) if column.kind == "date" else end) if math.isfinite(end) else None
            for end in (region.low, region.high)
        )
        if column.has_categories:
            if id(column) not in self._ranks:
                self._ranks[id(column)] = self._constant(
                    "ORDER", {category: code for code, category in enumerate(column.categories)}
                )
            value, low = f"{self._ranks[id(column)]}.get({cell}, {column.new_code})", low or "-1"
        tests = [
            f"{low} < {value} <= {high}"
            if low and high
            else f"{value} <= {high}"
            if high
            else f"{value} > {low}"
            if low
            else "True"
        ]
        tests = tests * region.has_interval + [f"{value} < 0"] * region.new
        if region.missing:
            return " or ".join([f"{cell} is None", *tests])
        return (
            f"{cell} is not None and {f'({tests[0]} or {tests[1]})' if tests[1:] else tests[0]}"
            if tests
            else "False"
        )


def _respelled(column: Column) -> dict[str, str | None]:
    """Map the other spellings of categories to the categories, and those of a missing value to None."""
    spellings = Spellings(column, column)
    found: dict[str, str | None] = dict.fromkeys(spellings.missing)
    if column.category_type == "boolean":  # `_boolean` reads the rest
        return found
    for category, texts in zip(column.categories, spellings.by_code, strict=True):
        found |= {text: category for text in texts if text != category}
    return found


def _helpers(text: str) -> list[str]:
    """Return the sources of the helpers and constants that the text needs, directly or not."""
    definitions, needed, waiting = _definitions(), set[int](), _names_in(ast.parse(text), ast.Load)
    while waiting:
        new = {at for at, (_, defined, _) in enumerate(definitions) if defined & waiting} - needed
        needed, waiting = needed | new, {name for at in new for name in definitions[at][2]}
    return [definitions[at][0] for at in sorted(needed)]


@cache
def _definitions() -> list[tuple[str, set[str], set[str]]]:
    """Return the source, the defined names and the used names of each statement that may be copied."""
    found = []
    for module in spelled, spelled_numbers, spelled_dates, runtime:
        lines = (source := inspect.getsource(module)).splitlines()
        for node in ast.parse(source).body:
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                defined = {node.name}
            elif isinstance(node, ast.Assign | ast.AugAssign):
                defined = _names_in(
                    node.targets[0] if isinstance(node, ast.Assign) else node.target, ast.Store
                )
            else:
                continue
            text = "\n".join(lines[node.lineno - 1 : node.end_lineno])
            found.append((text, defined, _names_in(node, ast.Load)))
    return found


def _names_in(node: ast.AST, context: type) -> set[str]:
    return {one.id for one in ast.walk(node) if isinstance(one, ast.Name) and isinstance(one.ctx, context)}
