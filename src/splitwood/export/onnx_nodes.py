"""Builds an ONNX graph a node at a time."""

from typing import Any

import numpy as np
from onnx import helper, numpy_helper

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
        **attributes: Any,
    ) -> str:
        """Add a node and return its output's `name`. `title` is the node's own name, which errors quote."""
        name = name or f"{_PREFIX}{operator}{len(self.nodes)}"
        domain = "ai.onnx.ml" if operator in ("TreeEnsemble", "LabelEncoder") else None
        self.nodes.append(
            helper.make_node(
                operator,
                inputs,
                [name],
                title and f"{title} ({len(self.nodes)})",
                domain=domain,
                **attributes,
            )
        )
        return name
