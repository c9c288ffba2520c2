"""The ONNX model around the trees: its inputs, links and decision."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper

from splitwood import __version__
from splitwood.arrays import Floats
from splitwood.data.schema import Column
from splitwood.data.targets import LARGEST_TARGET
from splitwood.export.onnx_graph import Trees, read_numbers
from splitwood.export.onnx_nodes import Graph
from splitwood.export.program import RATE_NOTE, Given, Member, Program, segments
from splitwood.model.additive import Points
from splitwood.model.ensemble import LARGEST_EXPONENT
from splitwood.model.intervals import Intervals

# The oldest that have TreeEnsemble.
_OPSET, _ML_OPSET, _IR_VERSION = 21, 5, 10


def make_onnx(program: Program) -> Any:
    graph = Graph()
    by_name = {one.name: one for own in (program, *program.spreads) for one in _tested(own).values()}
    columns = list((by_name | {given.column.name: given.column for given in program.givens}).values())
    inputs = _input_names(program, columns)
    operations = _Operations(program, graph, inputs)
    results, outputs = program.results(operations), []
    for suffix, labels, places in program.outputs():
        prediction, probabilities = f"prediction{suffix}", f"probabilities{suffix}"
        if labels is None:
            outputs.append(_number_output(graph, results, places[0], prediction))
            continue
        graph.add(
            "Min",
            graph.add("Gather", results, graph.indices(places), axis=1),
            graph.constant(1),
            name=probabilities,
        )
        classes = np.array(labels, dtype=object if isinstance(labels[0], str) else None)
        chosen = program.choice(operations, probabilities)
        graph.add("Gather", graph.constant(classes, classes.dtype), chosen, name=prediction)
        outputs.append(helper.make_tensor_value_info(prediction, graph.constants[-1].data_type, ["rows"]))
        outputs.append(
            helper.make_tensor_value_info(probabilities, TensorProto.DOUBLE, ["rows", len(labels)])
        )
    if operations.points:
        totals = graph.add("Gather", operations.points, graph.indices(0), axis=1)
        graph.add("Cast", totals, to=TensorProto.INT64, name="points")
        outputs.append(helper.make_tensor_value_info("points", TensorProto.INT64, ["rows"]))
    names = iter(program.bound_names)
    for ends in program.bounds(operations, results):
        outputs += [_number_output(graph, ends, place, next(names)) for place in range(2)]
    described = [
        helper.make_tensor_value_info(
            inputs[column.name], TensorProto.STRING if column.has_categories else TensorProto.DOUBLE, ["rows"]
        )
        for column in columns
    ]
    return helper.make_model(
        helper.make_graph(graph.nodes, "splitwood", described, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET), helper.make_opsetid("ai.onnx.ml", _ML_OPSET)],
        ir_version=_IR_VERSION,
        producer_name="splitwood",
        producer_version=__version__,
        **{"doc_string": RATE_NOTE} if program.is_rate else {},
    )


def _tested(program: Program) -> dict[str, Column]:
    """Return the columns that the trees read. Bare roots need one too, to have a test."""
    first = program.model.schema.columns[0]
    return program.columns or {first.name: first}


def _number_output(graph: Graph, values: str, place: int, name: str) -> Any:
    graph.add("Gather", values, graph.indices(place), axis=1, name=name)
    return helper.make_tensor_value_info(name, TensorProto.DOUBLE, ["rows"])


def _input_names(program: Program, columns: list[Column]) -> dict[str, str]:
    """Name each input after its column, with a suffix if that name is empty or an output's."""
    outputs = {
        f"{name}{suffix}" for suffix, _, _ in program.outputs() for name in ("prediction", "probabilities")
    } | {*program.bound_names, *["points"] * bool(program.model.points_scale)}
    names, known = {}, {*program.model.schema.names, *(column.name for column in columns)}
    for column in columns:
        name = column.name
        while not name or name in outputs or (name != column.name and name in known):
            name += "_input"
        names[column.name] = name
    return names


class _Operations:
    """Spells each operation as nodes of the graph. A vector is the name of a tensor (n_rows, n)."""

    def __init__(self, program: Program, graph: Graph, inputs: dict[str, str]) -> None:
        self._graph, self._inputs, self._coverage = graph, inputs, program.coverage
        self._is_ensemble, trees = program.model.is_ensemble, Trees(graph, inputs, _tested(program), program)
        self._spans: dict[Member, range] = {}  # each member's columns in the output of the TreeEnsemble
        spare, first = min(program.model.used_features, default=0), 0
        for member in program.members:
            for lowered in member.trees:
                # A single tree gives its node's number, which saves a copy of the tree for each class.
                numbers = np.arange(lowered.tree.node_count, dtype=float)[:, None]
                trees.add(lowered, lowered.values if self._is_ensemble else numbers, first, spare)
            self._spans[member] = range(first, first := first + len(member.start))
        self._sums = trees.scores(first if self._is_ensemble else 1)
        self.points: str | None = None  # a scorecard's total, once it is written

    def scores(self, member: Member) -> str:
        graph = self._graph
        if not self._is_ensemble:
            nodes = graph.add(
                "Cast", graph.add("Squeeze", self._sums, graph.indices([1])), to=TensorProto.INT64
            )
            return graph.add("Gather", graph.constant(member.trees[0].values), nodes)
        sums = graph.add("Gather", self._sums, graph.indices(self._spans[member]), axis=1)
        return graph.add("Add", sums, graph.constant(member.start))

    def log_odds(self, points: str, scale: Points) -> str:
        self.points, graph = points, self._graph
        above_even = graph.add("Sub", points, graph.constant(scale.at_even_odds))
        return graph.add("Div", above_even, graph.constant(scale.factor))

    def given(self, given: Given) -> str:
        graph = self._graph
        cells = read_numbers(graph, self._inputs[given.column.name], given.column)
        # NaN passes neither test.
        is_right = graph.add(
            "And",
            graph.add("GreaterOrEqual", cells, graph.constant(given.least)),
            graph.add("LessOrEqual", cells, graph.constant(LARGEST_TARGET)),
        )
        cells = graph.unless(graph.add("Not", is_right), cells, given.rule)
        return graph.add("Unsqueeze", cells, graph.indices([1]))

    def spread(self, program: Program) -> str:
        return program.results(_Operations(program, self._graph, self._inputs))

    def multipliers(self, intervals: Intervals) -> str:
        return self._graph.constant(intervals.multipliers(self._coverage))

    def sort(self, scores: str) -> str:
        count = self._graph.add("Shape", scores, start=1)
        return self._graph.add("TopK", scores, count, unused_outputs=1, axis=1, largest=0)

    def exp(self, scores: str) -> str:
        return self._graph.add("Exp", self._graph.add("Min", scores, self._graph.constant(LARGEST_EXPONENT)))

    def logistic(self, scores: str) -> str:
        return self.softmax(self._scaled(scores, [0, 1]))

    def softmax(self, scores: str) -> str:
        return self._graph.add("Softmax", scores, axis=1)

    def weighted_sum(self, terms: list[str], weights: list[float]) -> str:
        return self._graph.add("Sum", *map(self._scaled, terms, weights))

    def add(self, first: str, second: str) -> str:
        return self._graph.add("Add", first, second)

    def multiply(self, first: str, second: str) -> str:
        return self._graph.add("Mul", first, second)

    def take(self, values: str, position: int) -> str:
        return self._graph.add("Gather", values, self._graph.indices([position]), axis=1)

    def interpolate(self, value: str, knots: Floats, heights: Floats) -> str:
        graph, lines = self._graph, segments(knots, heights)
        is_past = graph.add("GreaterOrEqual", value, graph.constant([line.start for line in lines[1:]]))
        place = graph.add("ReduceSum", graph.add("Cast", is_past, to=TensorProto.INT64), graph.indices([1]))
        start, height, slope = (
            graph.add("Gather", graph.constant(field), place) for field in zip(*lines, strict=True)
        )
        return self.add(self.multiply(slope, graph.add("Sub", value, start)), height)

    def not_negative(self, values: str) -> str:
        return self._graph.add("Max", values, self._graph.constant(0))

    def matmul(self, values: str, matrix: Floats) -> str:
        return self._graph.add("MatMul", values, self._graph.constant(matrix))

    def argmax(self, values: str, tolerance: float) -> str:
        graph = self._graph
        best = graph.add("Sub", graph.add("ReduceMax", values, graph.indices([1])), graph.constant(tolerance))
        is_best = graph.add("Cast", graph.add("GreaterOrEqual", values, best), to=TensorProto.INT32)
        return graph.add("ArgMax", is_best, axis=1, keepdims=0)

    def at_least(self, values: str, position: int, bound: float) -> str:
        graph = self._graph
        value = graph.add("Gather", values, graph.indices(position), axis=1)
        holds = graph.add("GreaterOrEqual", value, graph.constant(bound))
        return graph.add("Where", holds, graph.indices(position), graph.indices(1 - position))

    def _scaled(self, values: str, factor: Any) -> str:
        return self._graph.add("Mul", values, self._graph.constant(factor))
