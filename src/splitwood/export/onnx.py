"""A model as ONNX, which is an extra."""

from importlib.util import find_spec
from typing import Any

from splitwood.export.program import Program, lower
from splitwood.model.fitted import model_of

# Protocol Buffers end at 2 GB.
_MOST_NODES = 50_000_000


def export_onnx(model: Any) -> Any:
    """An `onnx.ModelProto`, with an input for each column that the model tests."""
    program = lower(model_of(model))
    if obstacle := _obstacle(program):
        raise ValueError(f"ONNX can't {obstacle}. The SQL and Python exports can.")
    if find_spec("onnx") is None:
        raise ModuleNotFoundError("This needs the onnx package: pip install onnx.")
    from splitwood.export.onnx_model import make_onnx

    return make_onnx(program)


def _obstacle(program: Program) -> str | None:
    trees = program.model.trees
    if any(tree.shares_missing for tree in trees):
        return "share a row with a gap among branches, as this C4.5 model does"
    if any(tree.surrogates and tree.surrogates.count.any() for tree in trees):
        return "fall back on surrogate splits"
    if any(part.combine == "median" for part in program.parts):
        return "take the median of its trees, as this model does"
    if sum(plan.values.size for plan in program.plans) > _MOST_NODES:
        return f"hold over {_MOST_NODES:,} nodes x classes"
    return None
