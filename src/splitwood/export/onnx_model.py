"""The ONNX model around the trees: its inputs, links and decision."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper

from splitwood import __version__
from splitwood.data.schema import Column
from splitwood.export.onnx_graph import Graph, Trees
from splitwood.export.program import Program
from splitwood.model.decision import TIE, Decision
from splitwood.model.ensemble import LARGEST_EXPONENT

# The oldest that have TreeEnsemble.
_OPSET, _ML_OPSET, _IR_VERSION = 21, 5, 10


def make_onnx(program: Program) -> Any:
    model, graph = program.model, Graph()
    columns = [model.schema.columns[feature] for feature in model.used_features or [0]]
    inputs = _input_names(program, columns)
    results, outputs = (
        _results(
            program, graph, Trees(graph, inputs, {one.name: one for one in columns}, program.percentages)
        ),
        [],
    )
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
        chosen = _decided(graph, probabilities, model.decision)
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
    """A column's own, unless it is empty or an output's."""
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


def _results(program: Program, graph: Graph, trees: Trees) -> str:
    """Rows x the program's results."""
    spare = min(program.model.used_features, default=0)
    if not program.model.is_ensemble:  # one tree that gives the node, rather than a copy for each class
        (plan,) = program.plans
        trees.add(plan, np.arange(plan.tree.node_count, dtype=float)[:, None], 0, spare)
        nodes = graph.add(
            "Cast", graph.add("Squeeze", trees.scores(1), graph.indices([1])), to=TensorProto.INT64
        )
        return graph.add("Gather", graph.constant(plan.values), nodes)
    firsts = np.cumsum([0, *(len(part.start) for part in program.parts)]).tolist()
    for part, first in zip(program.parts, firsts, strict=False):
        for plan in part.plans:
            trees.add(plan, plan.values, first, spare)
    all_scores, terms = trees.scores(firsts[-1]), []
    for part, first in zip(program.parts, firsts, strict=False):
        own = graph.add("Gather", all_scores, graph.indices(range(first, first + len(part.start))), axis=1)
        scores = graph.add("Add", own, graph.constant(part.start))
        if part.link == "exp":
            scores = graph.add("Exp", graph.add("Min", scores, graph.constant(LARGEST_EXPONENT)))
        elif part.link != "identity":
            scores = graph.add("Mul", scores, graph.constant([0, 1])) if part.link == "logistic" else scores
            scores = graph.add("Softmax", scores, axis=1)
        terms.append(graph.add("Mul", scores, graph.constant(part.share)))
    return graph.add("Sum", *terms)


def _decided(graph: Graph, shares: str, decision: Decision) -> str:
    """By row, a place among the classes."""
    if decision.threshold is not None and (event := decision.positive) is not None:
        chances = graph.add("Gather", shares, graph.indices(event), axis=1)
        is_event = graph.add("GreaterOrEqual", chances, graph.constant(decision.threshold - TIE))
        return graph.add("Where", is_event, graph.indices(event), graph.indices(1 - event))
    if decision.merits is not None:
        shares = graph.add("MatMul", shares, graph.constant(decision.merits))
    best = graph.add("Sub", graph.add("ReduceMax", shares, graph.indices([1])), graph.constant(TIE))
    is_best = graph.add("Cast", graph.add("GreaterOrEqual", shares, best), to=TensorProto.INT32)
    return graph.add("ArgMax", is_best, axis=1, keepdims=0)
