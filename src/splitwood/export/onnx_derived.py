"""ONNX nodes that compute a derived column as splitwood.data.derivation does."""

from collections.abc import Sequence

import numpy as np
from onnx import TensorProto

from splitwood.data.derivation import (
    LARGEST_OPERAND,
    SECONDS_PER_DAY,
    SMALLEST_OPERAND,
    Derivation,
    calculate,
)
from splitwood.data.derived_columns import lookup_table
from splitwood.data.schema import Column
from splitwood.export.onnx_nodes import Graph

_OPERATORS = {"-": "Sub", "/": "Div", "+": "Add", "*": "Mul"}
# The calendar repeats every 400 years. These are the days from 1970 on which each of those starts, and ends.
_YEAR_STARTS = np.arange(401).astype("M8[Y]").astype("M8[D]").astype(float)


def calculated(graph: Graph, operation: str, operands: Sequence[str]) -> str:
    """Add any operation but a lookup. Its operands and its result are doubles, with NaN if missing."""
    add, number = graph.add, graph.constant
    if operation in _OPERATORS:
        result = add(_OPERATORS[operation], *(_bounded(graph, one) for one in operands))
        return _bounded(graph, result, 0, np.finfo(float).max)
    seconds = [add("Floor", one) for one in operands]
    if operation == "days":
        return add("Div", add("Sub", *seconds), number(SECONDS_PER_DAY))
    if operation == "hour":
        return _remainder(graph, _quotient(graph, seconds[0], 3600), 24)
    days = _quotient(graph, seconds[0], SECONDS_PER_DAY)
    if operation == "weekday":
        return _remainder(graph, add("Add", days, number(3)), 7)
    is_missing = add("IsNaN", days)
    days = _remainder(graph, add("Where", is_missing, number(0), days), _YEAR_STARTS[-1])
    # The nearest new year is the one that began this day's year, or else the next.
    nearest = add("Round", add("Div", days, number(_YEAR_STARTS[-1] / 400)))
    is_early = add("Less", days, take(graph, _YEAR_STARTS, nearest))
    year = add("Sub", nearest, add("Cast", is_early, to=TensorProto.DOUBLE))
    day = add("Sub", days, take(graph, _YEAR_STARTS, year))
    # 1971 and 1972 are a common year and a leap year, so their days give the part for any other.
    parts = calculate(operation, [np.arange(_YEAR_STARTS[1], _YEAR_STARTS[3]) * SECONDS_PER_DAY])
    place = add("Add", day, take(graph, 365 * (np.diff(_YEAR_STARTS) - 365), year))
    return add("Where", is_missing, number(np.nan), take(graph, parts, place))


def looked_up(graph: Graph, derivation: Derivation, sources: Sequence[Column], codes: Sequence[str]) -> str:
    """Add a lookup. The sources' `codes` are 0 for missing, 1 for new, and then the categories."""
    keys, values = lookup_table(derivation, sources)
    joint = codes[0]
    for source, own in zip(sources[1:], codes[1:], strict=True):
        joint = graph.add("Add", graph.add("Mul", joint, graph.indices(len(source.categories) + 2)), own)
    places = graph.add(
        "LabelEncoder",
        joint,
        keys_int64s=[*keys.tolist(), -1],
        values_int64s=range(len(keys) + 1),
        default_int64=len(keys),
    )
    return graph.add("Gather", graph.constant(np.append(values, derivation.default)), places)


def take(graph: Graph, table: Sequence[float] | np.ndarray, places: str) -> str:
    """Add a look-up in a table of doubles, at places that are doubles."""
    return graph.add("Gather", graph.constant(table), graph.add("Cast", places, to=TensorProto.INT64))


def _bounded(
    graph: Graph, values: str, least: float = SMALLEST_OPERAND, most: float = LARGEST_OPERAND
) -> str:
    sizes = graph.add("Abs", values)
    values = graph.add(
        "Where", graph.add("Greater", sizes, graph.constant(most)), graph.constant(np.nan), values
    )
    return graph.add("Where", graph.add("Less", sizes, graph.constant(least)), graph.constant(0), values)


def _quotient(graph: Graph, values: str, divisor: float) -> str:
    return graph.add("Floor", graph.add("Div", values, graph.constant(divisor)))


def _remainder(graph: Graph, values: str, divisor: float) -> str:
    return graph.add(
        "Sub", values, graph.add("Mul", _quotient(graph, values, divisor), graph.constant(divisor))
    )
