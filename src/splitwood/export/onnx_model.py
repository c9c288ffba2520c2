"""The ONNX model around the trees: its inputs, links and decision."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper

from splitwood import __version__
from splitwood.arrays import Floats
from splitwood.data.schema import Column
from splitwood.export.onnx_graph import Trees
from splitwood.export.onnx_nodes import Graph
from splitwood.export.program import Member, Program
from splitwood.model.ensemble import LARGEST_EXPONENT

# The oldest that have TreeEnsemble.
_OPSET, _ML_OPSET, _IR_VERSION = 21, 5, 10


def make_onnx(program: Program) -> Any:
    model, graph = program.model, Graph()
    columns = [model.schema.columns[feature] for feature in model.used_features or [0]]
    inputs = _input_names(program, columns)
    trees = Trees(graph, inputs, {one.name: one for one in columns}, program)
    operations = _Operations(program, graph, trees)
    results, outputs = program.results(operations), []
    for suffix, labels, places in program.outputs():
        prediction, probabilities = f"prediction{suffix}", f"probabilities{suffix}"
        if labels is None:
            graph.add("Gather", results, graph.indices(places[0]), axis=1, name=prediction)
            outputs.append(helper.make_tensor_value_info(prediction, TensorProto.DOUBLE, ["rows"]))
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
    )


def _input_names(program: Program, columns: list[Column]) -> dict[str, str]:
    """Name each input after its column, with a suffix if that name is empty or an output's."""
    outputs = {
        f"{name}{suffix}" for suffix, _, _ in program.outputs() for name in ("prediction", "probabilities")
    }
    names = {}
    for column in columns:
        name = column.name
        while not name or name in outputs or (name != column.name and name in program.model.schema.names):
            name += "_input"
        names[column.name] = name
    return names


class _Operations:
    """Spells each operation as nodes of the graph. A vector is the name of a tensor (n_rows, n)."""

    def __init__(self, program: Program, graph: Graph, trees: Trees) -> None:
        self._graph, self._is_ensemble = graph, program.model.is_ensemble
        self._spans: dict[Member, range] = {}  # each member's columns in the output of the TreeEnsemble
        spare, first = min(program.model.used_features, default=0), 0
        for member in program.members:
            for lowered in member.trees:
                # A single tree gives its node's number, which saves a copy of the tree for each class.
                numbers = np.arange(lowered.tree.node_count, dtype=float)[:, None]
                trees.add(lowered, lowered.values if self._is_ensemble else numbers, first, spare)
            self._spans[member] = range(first, first := first + len(member.start))
        self._sums = trees.scores(first if self._is_ensemble else 1)

    def scores(self, member: Member) -> str:
        graph = self._graph
        if not self._is_ensemble:
            nodes = graph.add(
                "Cast", graph.add("Squeeze", self._sums, graph.indices([1])), to=TensorProto.INT64
            )
            return graph.add("Gather", graph.constant(member.trees[0].values), nodes)
        sums = graph.add("Gather", self._sums, graph.indices(self._spans[member]), axis=1)
        return graph.add("Add", sums, graph.constant(member.start))

    def exp(self, scores: str) -> str:
        return self._graph.add("Exp", self._graph.add("Min", scores, self._graph.constant(LARGEST_EXPONENT)))

    def logistic(self, scores: str) -> str:
        return self.softmax(self._scaled(scores, [0, 1]))

    def softmax(self, scores: str) -> str:
        return self._graph.add("Softmax", scores, axis=1)

    def weighted_sum(self, terms: list[str], weights: list[float]) -> str:
        return self._graph.add("Sum", *map(self._scaled, terms, weights))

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
