"""Builds an ONNX graph a node at a time, and its TreeEnsemble node from trees."""

from collections import defaultdict
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from splitwood.arrays import Floats
from splitwood.export.cells import Spellings, codes_within
from splitwood.export.program import Plan, region_of
from splitwood.model.regions import Region
from splitwood.table.schema import Column

_AT_MOST = 0  # TreeEnsemble's BRANCH_LEQ
_PREFIX = "splitwood/"


class Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def constant(self, value: Any, dtype: Any = np.float64) -> str:
        self.constants.append(
            numpy_helper.from_array(np.asarray(value, dtype), f"{_PREFIX}constant{len(self.constants)}")
        )
        return self.constants[-1].name

    def indices(self, value: Any) -> str:
        return self.constant(value, np.int64)

    def add(self, operator: str, *inputs: str, name: str | None = None, **attributes: Any) -> str:
        name = name or f"{_PREFIX}{operator}{len(self.nodes)}"
        domain = "ai.onnx.ml" if operator in ("TreeEnsemble", "LabelEncoder") else None
        self.nodes.append(helper.make_node(operator, inputs, [name], domain=domain, **attributes))
        return name


class Trees:
    """Every split becomes a chain of `value <= threshold`. A set of levels is first looked up as 0 or 1,
    since ONNX Runtime would copy a subtree for each member of a BRANCH_MEMBER.
    """

    def __init__(self, graph: Graph, inputs: dict[str, str]) -> None:
        self._graph, self._inputs = graph, inputs
        # By the column's id: itself, and for each of its regions (None for a number) a feature's place.
        self._features: dict[int, tuple[Column, dict[Region | None, int]]] = {}
        self._count = 0
        self._fields: dict[str, list[Any]] = defaultdict(list)

    def add(self, plan: Plan, values: Floats, first_score: int) -> None:
        """A leaf adds to one score, so the tree is added once for each of the columns of `values`."""
        nodes, ends = self._flatten(plan)
        feature, threshold, takes_gaps, yes, no = (np.array(field) for field in zip(*nodes, strict=True))
        fields = self._fields
        for place, column in enumerate(values.T):
            first_node, first_leaf = len(fields["nodes_splits"]), len(fields["leaf_weights"])
            fields["tree_roots"].append(first_node)
            for side, onward in ("true", yes), ("false", no):
                fields[f"nodes_{side}leafs"] += (onward < 0).astype(int).tolist()
                fields[f"nodes_{side}nodeids"] += np.where(
                    onward < 0, first_leaf + ~onward, first_node + onward
                ).tolist()
            fields["nodes_featureids"] += feature.tolist()
            fields["nodes_splits"] += threshold.tolist()
            fields["nodes_missing_value_tracks_true"] += takes_gaps.astype(int).tolist()
            fields["leaf_weights"] += column[ends].tolist()
            fields["leaf_targetids"] += [first_score + place] * len(ends)

    def _flatten(self, plan: Plan) -> tuple[list[list[Any]], list[int]]:
        """Two-way nodes, whose branches are places among them or `~place` among the ends; and the ends."""
        nodes: list[list[Any]] = []
        ends: list[int] = []
        waiting = [(0, root := [0, 0.0, False, -1, -1], 3)]
        while waiting:
            node, parent, slot = waiting.pop()
            if plan.is_end(node):
                parent[slot] = ~len(ends)
                ends.append(max(node, ~node))
                continue
            column = plan.schema.columns[plan.tree.feature[node]]
            *rungs, last = sorted(plan.rungs(node), key=lambda rung: region_of(rung).low)
            for rung in rungs:
                region = region_of(rung)
                if column.has_levels:
                    test = [self._feature(column, region), 0.5, False]
                else:
                    test = [self._feature(column, None), region.high, region.gaps]
                parent[slot] = len(nodes)
                nodes.append(parent := [*test, 0, 0])
                waiting.append((rung.node, parent, 3))
                slot = 4
            waiting.append((last.node, parent, slot))
        return nodes or [root], ends

    def _feature(self, column: Column, region: Region | None) -> int:
        places = self._features.setdefault(id(column), (column, {}))[1]
        if region not in places:
            places[region], self._count = self._count, self._count + 1
        return places[region]

    def scores(self, count: int, spare: Column) -> str:
        """Rows x scores. `spare` gives the number of rows if no column is tested."""
        graph, fields = self._graph, dict[str, Any](self._fields)
        if not self._features:
            self._feature(spare, Region() if spare.has_levels else None)
        blocks = [self._block(column, [*places]) for column, places in self._features.values()]
        order = np.argsort([place for _, places in self._features.values() for place in places.values()])
        fields["nodes_featureids"] = order[fields["nodes_featureids"]].tolist()
        fields["nodes_modes"] = numpy_helper.from_array(
            np.full(len(fields["nodes_splits"]), _AT_MOST, np.uint8)
        )
        for name in "nodes_splits", "leaf_weights":
            fields[name] = numpy_helper.from_array(np.array(fields[name], np.float64))
        return graph.add("TreeEnsemble", graph.add("Concat", *blocks, axis=1), n_targets=count, **fields)

    def _block(self, column: Column, regions: list[Any]) -> str:
        """Rows x the column's features."""
        graph, cells = self._graph, self._inputs[column.name]
        if not column.has_levels:
            return graph.add("Unsqueeze", cells, graph.indices([1]))
        new, gap = len(column.levels), len(column.levels) + 1
        outside = np.ones((gap + 1, len(regions)), dtype=np.uint8)
        for place, region in enumerate(regions):
            if column.kind == "category":
                outside[:new, place] = not region.new
                outside[list(region.levels), place] = region.new
            else:
                outside[codes_within(region.low, region.high, column), place] = 0
            outside[[new, gap], place] = not region.new, not region.gaps
        codes = _codes_by_text(column, gap)
        unknown = new if column.stand_in is None else int(column.new_code)
        found = graph.add(
            "LabelEncoder",
            cells,
            keys_strings=[*codes],
            values_int64s=[*codes.values()],
            default_int64=unknown,
        )
        return graph.add(
            "Cast", graph.add("Gather", graph.constant(outside, np.uint8), found), to=TensorProto.DOUBLE
        )


def _codes_by_text(column: Column, gap: int) -> dict[str, int]:
    """With the usual ways of turning a number into text."""
    spellings = Spellings(column)
    codes = dict.fromkeys([*spellings.gaps, *["nan"] * (column.level_type != "text")], gap)
    for code, level in enumerate(column.levels):
        if column.level_type == "number" and level.lstrip("-").isdecimal():
            codes[f"{level}.0"] = code
    return codes | {text: code for code, texts in enumerate(spellings.by_code) for text in texts}
