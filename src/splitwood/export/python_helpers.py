"""Finds the library's own functions that an exported Python module has to carry."""

import ast
import inspect
from functools import cache

from splitwood.data import spelled, spelled_dates, spelled_numbers
from splitwood.export import runtime


def helpers(text: str) -> list[str]:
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
