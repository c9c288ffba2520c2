"""Builds an ONNX graph's TreeEnsemble node from trees, and the features that it tests."""

from collections import defaultdict
from typing import Any

import numpy as np
from onnx import TensorProto, numpy_helper

from splitwood.arrays import Array, Floats
from splitwood.data.derived_columns import label_codes
from splitwood.data.schema import Column
from splitwood.data.spelled_numbers import CLOCK_UNIT
from splitwood.export.cells import Spellings, codes_within, without_leading_zeros
from splitwood.export.lowered_tree import LoweredTree
from splitwood.export.onnx_derived import calculated, looked_up, take
from splitwood.export.onnx_nodes import Graph
from splitwood.export.program import Program
from splitwood.model.regions import Region

_AT_MOST = 0  # TreeEnsemble's BRANCH_LEQ
# The year 10,000. A date or a duration that goes past it is in some smaller unit than seconds.
_MOST_SECONDS = 2.6e11


class Trees:
    """Builds the TreeEnsemble node, in which every split becomes a chain of `value <= threshold`.

    A set of categories is first looked up as 0 or 1, since ONNX Runtime would copy a subtree for each member
    of a BRANCH_MEMBER.
    """

    def __init__(
        self, graph: Graph, inputs: dict[str, str], shared: dict[str, Column], program: Program
    ) -> None:
        """Take the graph's input and the model's column for each column's name."""
        self._graph, self._inputs, self._shared, self._program = graph, inputs, shared, program
        # By the column's id: itself, and for each of its regions (None for a number) a feature's place.
        self._features: dict[int, tuple[Column, dict[Region | None, int]]] = {}
        self._count = 0
        self._fields: dict[str, list[Any]] = defaultdict(list)

    def add(self, lowered: LoweredTree, values: Floats, first_score: int, spare: int) -> None:
        """Add a tree once for each column of `values`, since an ONNX leaf adds to only one score."""
        tests, ends = lowered.two_way(spare)
        nodes = [
            (*self._test(lowered.schema.columns[test.feature], test.region), test.yes, test.no)
            for test in tests
        ]
        feature, threshold, takes_missing, yes, no = (np.array(field) for field in zip(*nodes, strict=True))
        # ONNX Runtime 1.21 to 1.23 take a node for a leaf if its branches have the same number, though one
        # numbers a leaf and the other a node. That happens if the first leaf is this far past the first node.
        clashes = set((np.maximum(yes, no) - ~np.minimum(yes, no))[(yes < 0) != (no < 0)].tolist())
        fields = self._fields
        for place, column in enumerate(values.T):
            if not column.any() and values.any():  # an imported booster's tree adds to only one class
                continue
            first_node = len(fields["nodes_splits"])
            while (first_leaf := len(fields["leaf_weights"])) - first_node in clashes:
                fields["leaf_weights"].append(0.0)  # a leaf that no row reaches
                fields["leaf_targetids"].append(first_score)
            fields["tree_roots"].append(first_node)
            for side, onward in ("true", yes), ("false", no):
                fields[f"nodes_{side}leafs"] += (onward < 0).astype(int).tolist()
                fields[f"nodes_{side}nodeids"] += np.where(
                    onward < 0, first_leaf + ~onward, first_node + onward
                ).tolist()
            fields["nodes_featureids"] += feature.tolist()
            fields["nodes_splits"] += threshold.tolist()
            fields["nodes_missing_value_tracks_true"] += takes_missing.astype(int).tolist()
            fields["leaf_weights"] += column[ends].tolist()
            fields["leaf_targetids"] += [first_score + place] * len(ends)

    def _test(self, column: Column, region: Region) -> tuple[int, float, bool]:
        """Return a test's feature, its threshold, and whether it holds for NaN."""
        if column.has_categories:
            return self._feature(column, region), 0.5, False
        return self._feature(column, None), region.high, region.missing

    def _feature(self, column: Column, region: Region | None) -> int:
        places = self._features.setdefault(id(column), (column, {}))[1]
        if region not in places:
            places[region], self._count = self._count, self._count + 1
        return places[region]

    def scores(self, count: int) -> str:
        """Add the TreeEnsemble node, whose output is (n_rows, count)."""
        graph, fields = self._graph, dict[str, Any](self._fields)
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
        """Return the features that are derived from one column: (n_rows, n_regions)."""
        graph = self._graph
        if not column.has_categories:
            return graph.add("Unsqueeze", self._numbers(column), graph.indices([1]))
        new, missing = len(column.categories), len(column.categories) + 1
        outside = np.ones((missing + 1, len(regions)), dtype=np.uint8)
        for place, region in enumerate(regions):
            if column.kind == "category":
                outside[:new, place] = not region.new
                outside[list(region.categories), place] = region.new
            else:
                outside[codes_within(region.low, region.high, column), place] = 0
            outside[[new, missing], place] = not region.new, not region.missing
        return graph.add("Cast", self._by_category(column, outside), to=TensorProto.DOUBLE)

    def _by_category(self, column: Column, table: Array) -> str:
        """Return each row's entry of a table that has one for each category, for new ones and for missing."""
        graph, new, missing = self._graph, len(column.categories), len(column.categories) + 1
        if column.derivation:
            parts, codes = self._numbers(column), label_codes(column)
            places = graph.add("Where", graph.add("IsNaN", parts), graph.constant(len(codes)), parts)
            found = take(graph, np.append(np.where(codes < 0, new, codes), missing), places)
            found = graph.add("Cast", found, to=TensorProto.INT64)
            return graph.add("Gather", graph.constant(table, table.dtype), found)
        by_text = _codes_by_text(column, self._shared[column.name], missing)
        found = graph.add(
            "LabelEncoder",
            self._inputs[column.name],
            keys_strings=[*by_text],
            values_int64s=[*by_text.values()],
            default_int64=new if column.unseen_category is None else int(column.new_code),
        )
        title = f"Column {column.name} must hold categories as training spelled them, leading zeros included"
        return graph.add("Gather", graph.constant(table, table.dtype), found, title=title)

    def _numbers(self, column: Column) -> str:
        graph = self._graph
        if derivation := column.derivation:
            sources = self._program.sources[id(column)]
            if not derivation.is_lookup:
                return calculated(graph, derivation.operation, [*map(self._numbers, sources)])
            codes = [self._by_category(one, np.r_[2 : len(one.categories) + 2, 1, 0]) for one in sources]
            return looked_up(graph, derivation, sources, codes)
        cells = read_numbers(graph, self._inputs[column.name], self._shared[column.name])
        if column.name in self._program.percentages:  # as splitwood.data.encoding.refuse_fractions
            some = graph.add("Greater", self._count_above(cells, 0), graph.constant(1))
            are_fractions = graph.add(
                "And", some, graph.add("Less", self._count_above(cells, 1), graph.constant(1))
            )
            cells = graph.unless(
                are_fractions, cells, f"Column {column.name} must hold percentages, with 55 for 55%"
            )
        return cells

    def _count_above(self, cells: str, size: float) -> str:
        graph = self._graph
        is_above = graph.add("Greater", graph.add("Abs", cells), graph.constant(size))
        return graph.add("ReduceSum", graph.add("Cast", is_above, to=TensorProto.DOUBLE))


def read_numbers(graph: Graph, cells: str, column: Column) -> str:
    """Return an input of doubles, with NaN for the codes that mean missing."""
    for number in column.missing_numbers:
        is_missing = graph.add("Equal", cells, graph.constant(number))
        cells = graph.add("Where", is_missing, graph.constant(np.nan), cells)
    if column.kind == "date" or column.text_format.unit == CLOCK_UNIT:
        is_huge = graph.add("Greater", graph.add("Abs", cells), graph.constant(_MOST_SECONDS))
        cells = graph.unless(is_huge, cells, f"Column {column.name} must be given in seconds")
    return cells


def _codes_by_text(column: Column, shared: Column, missing: int) -> dict[str, int]:
    """Map each usual spelling of a value to its code. What the library refuses is out of range."""
    spellings = Spellings(column, shared)
    refused = [*without_leading_zeros(shared), *["True", "False"] * shared.refuses_booleans]
    codes = dict.fromkeys(refused, missing + 1)
    for code, texts in [(missing, spellings.missing), *enumerate(spellings.by_code)]:
        whole = [text for text in texts if shared.category_type == "number" and text.lstrip("-").isdecimal()]
        codes |= dict.fromkeys([*texts, *(f"{text}.0" for text in whole)], code)
    return codes
