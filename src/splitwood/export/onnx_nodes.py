"""Builds an ONNX graph a node at a time."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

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

    def add(
        self,
        operator: str,
        *inputs: str,
        name: str | None = None,
        title: str | None = None,
        unused_outputs: int = 0,
        **attributes: Any,
    ) -> str:
        """Add a node and return its output's `name`. `title` is the node's own name, which errors quote."""
        name = name or f"{_PREFIX}{operator}{len(self.nodes)}"
        domain = "ai.onnx.ml" if operator in ("TreeEnsemble", "LabelEncoder") else None
        self.nodes.append(
            helper.make_node(
                operator,
                inputs,
                [name, *(f"{name}/{place}" for place in range(unused_outputs))],
                title and f"{title} ({len(self.nodes)})",
                domain=domain,
                **attributes,
            )
        )
        return name

    def unless(self, is_wrong: str, cells: str, message: str) -> str:
        """Fail the run if `is_wrong`. ONNX can't raise, but an index out of range names its node."""
        places = self.add("Cast", is_wrong, to=TensorProto.INT64)
        return self.add("Add", cells, self.add("Gather", self.constant([0]), places, title=message))
