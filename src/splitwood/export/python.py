"""A model as a Python module that needs only the standard library."""

import ast
import inspect
import math
from collections.abc import Iterator
from functools import cache
from typing import Any

from splitwood.data import spelled, spelled_dates, spelled_numbers
from splitwood.data.schema import Column
from splitwood.data.synonyms import NO, YES
from splitwood.export import runtime
from splitwood.export.cells import Spellings, last_moment_within, listed_categories
from splitwood.export.program import STOP, Part, Plan, Program, Rung, lower, region_of
from splitwood.methods import METHODS
from splitwood.model.decision import TIE
from splitwood.model.fitted import model_of
from splitwood.model.regions import Region

_HEADER = '''"""A Splitwood model ({title}). A row is a dict by column name, with None for a gap."""

import datetime
import math
import re
from math import inf
from typing import Any, NamedTuple

COLUMNS = {columns!r}
CLASSES = {classes!r}
'''


def export_python(model: Any) -> str:
    """The source of a module with `predict(row)` and, for classes, `predict_proba(row)`."""
    return _Module(lower(model_of(model))).text()


class _Module:
    def __init__(self, program: Program) -> None:
        self._program, self._constants = program, list[str]()
        self._ranks: dict[int, str] = {}  # by an ordered column's id: the name of its table of codes

    def text(self) -> str:
        model, functions, parts, number = self._program.model, [], [], 0
        for part in self._program.parts:
            names = [f"_tree_{number + place}" for place in range(len(part.plans))]
            functions += [
                text
                for name, plan in zip(names, part.plans, strict=True)
                for text in self._functions(name, plan)
            ]
            parts.append(self._combined(part, names))
            number += len(names)
        blend = parts[0] if len(parts) == 1 else f"_add([{', '.join(parts)}])"
        own = "\n\n\n".join([*self._public(), self._reader(), f"def _results(row):\n    return {blend}"])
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
        outputs, decision = list(self._program.outputs()), self._program.model.decision
        if outputs[0][1] is None:
            yield (
                f"def predict(row):\n    return "
                f"{'_results(_read(row))[0]' if len(outputs) == 1 else 'list(_results(_read(row)))'}"
            )
            return
        results = "[min(share, 1.0) for share in _results(_read(row))]"
        if len(outputs) > 1:
            spans = ", ".join(f"results[{places.start}:{places.stop}]" for _, _, places in outputs)
            yield (
                f"def predict(row):\n    return [labels[_first_best(shares, {TIE})] for labels, "
                f"shares in zip(CLASSES, predict_proba(row))]"
            )
            yield f"def predict_proba(row):\n    results = {results}\n    return [{spans}]"
            return
        place = f"_first_best(shares, {TIE})"
        if decision.threshold is not None and (event := decision.positive) is not None:
            place = f"{event} if shares[{event}] >= {decision.threshold!r} - {TIE} else {1 - event}"
        elif decision.merits is not None:  # the costs, negated and scaled
            place = (
                f"_first_best(_add([*map(_scale, {self._constant('MERITS', decision.merits.tolist())}, "
                f"shares)]), {TIE})"
            )
        yield f"def predict(row):\n    shares = predict_proba(row)\n    return CLASSES[{place}]"
        yield (f'def predict_proba(row):\n    """In the order of CLASSES."""\n    return {results}')

    def _reader(self) -> str:
        lines = [f"        {name!r}: {self._read(column)}," for name, column in self._program.columns.items()]
        return "\n".join(["def _read(row):", "    return {", *lines, "    }"])

    def _read(self, column: Column) -> str:
        """An expression for the column's cell, with None for a gap."""
        name, text_format, is_date = repr(column.name), column.text_format, column.kind == "date"
        given = {
            "gaps": text_format.missing,
            "missing": not column.has_categories and column.missing_numbers,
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
        if padded := {
            number: code for number, code in column.padded_codes.items() if number not in column.codes
        }:
            cell = f"_with_zeros({cell}, {name}, {self._constant('PADDED', padded)})"
        if column.category_type == "number":
            cell = f"_numbered({cell}{options})"
        cell = f"_level({cell}, {self._constant('SPELLINGS', _respelled(column))})"
        return f"_boolean({cell}, {name}, {YES!r}, {NO!r})" if column.category_type == "boolean" else cell

    def _combined(self, part: Part, names: list[str]) -> str:
        call = "_blend(tree, row)" if any(plan.tree.shares_missing for plan in part.plans) else "tree(row)"
        if not self._program.model.is_ensemble:
            return call.replace("tree", names[0])
        rows = f"[{call} for tree in ({', '.join(names)},)]"
        if part.combine == "sum":
            scores = f"_add([{part.start!r}, *{rows}])" if any(part.start) else f"_add({rows})"
        else:
            function, width = (
                ("_votes", "") if part.combine == "vote" else ("_medians", f" {self._program.width},")
            )
            scores = f"{function}({rows}, {self._constant('WEIGHTS', part.weights)},{width} {TIE})"
        scores = scores if part.link == "identity" else f"_{part.link}({scores})"
        return scores if part.share == 1 else f"_scale({scores}, {part.share!r})"

    def _functions(self, name: str, plan: Plan) -> Iterator[str]:
        """Each branch of a split that shares gaps is a function of its own, so that `_blend` can take
        them all.
        """
        waiting = [0]

        def body(node: int, indent: str) -> Iterator[str]:
            rungs, last = plan.ladder(node)
            for rung in rungs:
                yield f"{indent}if {self._test(plan, rung)}:"
                yield from body(rung.node, indent + "    ")
            if not plan.is_shared(last):
                yield f"{indent}return {tuple(plan.value(last))!r}"
                return
            waiting.extend(children := plan.tree.children(last))
            for rung in plan.rungs(last):
                onward = (
                    repr(tuple(plan.value(rung.node)))
                    if rung.branch == STOP
                    else f"[(1, {name}_{rung.node})]"
                )
                yield f"{indent}if {self._test(plan, rung)}:\n{indent}    return {onward}"
            shares = (
                f"({share!r}, {name}_{child})"
                for share, child in zip(plan.shares(last), children, strict=True)
            )
            yield f"{indent}return [{', '.join(shares)}]"

        while waiting:
            node = waiting.pop()
            yield "\n".join([f"def {name}{f'_{node}' * bool(node)}(row):", *body(node, "    ")])

    def _test(self, plan: Plan, rung: Rung) -> str:
        *earlier, last = rung.fork.tests
        text = self._holds(region_of(rung), plan.schema.columns[last.feature])
        for feature, regions, unanswered in reversed(earlier):
            own, passes = (
                self._holds(one, plan.schema.columns[feature]) for one in (regions[rung.branch], unanswered)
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
    spellings = Spellings(column, column)
    found: dict[str, str | None] = dict.fromkeys(spellings.missing)
    if column.category_type == "boolean":  # `_boolean` reads the rest
        return found
    for category, texts in zip(column.categories, spellings.by_code, strict=True):
        found |= {text: category for text in texts if text != category}
    return found


def _helpers(text: str) -> list[str]:
    """The sources of the helpers and constants that the text names, and that those name."""
    definitions, needed, waiting = _definitions(), set[int](), _names_in(ast.parse(text), ast.Load)
    while waiting:
        new = {at for at, (_, defined, _) in enumerate(definitions) if defined & waiting} - needed
        needed, waiting = needed | new, {name for at in new for name in definitions[at][2]}
    return [definitions[at][0] for at in sorted(needed)]


@cache
def _definitions() -> list[tuple[str, set[str], set[str]]]:
    """For each statement that a module may carry: its source, the names that it sets, and those it uses."""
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
