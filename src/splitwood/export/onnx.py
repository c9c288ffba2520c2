"""A model as ONNX, which is an extra."""

from importlib.util import find_spec
from typing import Any

from splitwood.export.program import Program, lower
from splitwood.model.selecting import model_of
from splitwood.wording import quoted

# Protocol Buffers end at 2 GB.
_MOST_NODES = 50_000_000


def export_onnx(
    model: Any, *, offset: str | None = None, exposure: str | None = None, interval: float | None = None
) -> Any:
    """Return the model as ONNX. This needs the onnx package.

    Parameters
    ----------
    model : fitted estimator or Model
        Any model that has no surrogate splits, takes no median, and shares no row among branches.
    offset : str, default=None
        For a model that was fitted with one: the offset's column, if not the one that the model names.
    exposure : str, default=None
        For a model that was fitted with one: the column to multiply the rate by. None gives the rate.
    interval : float, default=None
        For a regression that has intervals: the coverage, such as 0.9, of the results `lower` and `upper`.

    Returns
    -------
    onnx.ModelProto
        It has an input for each column that it reads, and the outputs `prediction` and, for classes,
        `probabilities`. A scorecard also has `points`.

    Examples
    --------
    >>> import splitwood as sw
    >>> tree = sw.DecisionTreeClassifier(prune=None).fit({"age": [20, 60]}, ["no", "yes"])
    >>> graph = sw.export_onnx(tree).graph
    >>> [one.name for one in graph.input], [one.name for one in graph.output]
    (['age'], ['prediction', 'probabilities'])
    """
    program = lower(model_of(model), offset, exposure, interval)
    if program.has_offset_by_class:
        raise ValueError(
            "ONNX can't take an offset for each class, as this model does. The Python export can."
        )
    if obstacle := _obstacle(program):
        raise ValueError(f"ONNX can't {obstacle}. The SQL and Python exports can.")
    if find_spec("onnx") is None:
        raise ModuleNotFoundError("This needs the onnx package: pip install onnx.")
    from splitwood.export.onnx_model import make_onnx

    return make_onnx(program)


def _obstacle(program: Program) -> str | None:
    trees = program.model.trees
    if any(tree.shares_missing for tree in trees):
        return "share a row with a missing value among branches, as this C4.5 model does"
    if any(tree.surrogates and tree.surrogates.count.any() for tree in trees):
        return "fall back on surrogate splits"
    if any(member.combine == "median" for member in program.members):
        return "take the median of its trees, as this model does"
    as_numbers = {column.name for column in program.inputs if not column.has_categories}
    for column in program.inputs:
        if column.has_categories and column.name in as_numbers:
            return f"take the column {quoted(column.name)} both as categories and as numbers"
    if sum(lowered.values.size for lowered in program.trees) > _MOST_NODES:
        return f"hold over {_MOST_NODES:,} nodes x classes"
    return None
