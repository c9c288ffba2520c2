"""A tree as Python."""

import math
from collections.abc import Iterator

from splitwood.data.schema import Column
from splitwood.export.cells import last_moment_within, listed_categories
from splitwood.export.lowered_tree import STOP, Edge, LoweredTree, region_of
from splitwood.export.python_cells import Constants
from splitwood.model.regions import Region


class TreeWriter:
    """Writes trees that test a `row` of cells that have been read."""

    def __init__(self, constants: Constants) -> None:
        self._constants = constants
        self._ranks: dict[int, str] = {}  # by an ordered column's id: the name of its table of codes

    def functions(self, name: str, lowered: LoweredTree) -> Iterator[str]:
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

    def expression(self, lowered: LoweredTree, node: int = 0) -> str:
        """Return a tree that shares no rows as one expression."""
        edges, last = lowered.if_chain(node)
        cases = [
            f"{self.expression(lowered, edge.node)} if {self._test(lowered, edge)} else " for edge in edges
        ]
        otherwise = repr(tuple(lowered.value(last)))
        return f"({''.join(cases)}{otherwise})" if cases else otherwise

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
                self._ranks[id(column)] = self._constants.add(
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
