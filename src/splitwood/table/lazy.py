"""Dask's frames and arrays, whose partitions are tables of their own."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any, TypeVar, cast
from uuid import uuid4

import numpy as np

Method = TypeVar("Method", bound=Callable[..., Any])


def is_lazy(table: Any) -> bool:
    return hasattr(type(table), "__dask_graph__")


def is_lazy_array(table: Any) -> bool:
    return is_lazy(table) and hasattr(type(table), "rechunk")


def partitions(table: Any) -> list[Any]:
    """As delayed values, each with whole rows."""
    if is_lazy_array(table):
        return list(table.rechunk(dict.fromkeys(range(1, table.ndim), -1)).to_delayed().ravel())
    if not hasattr(type(table), "to_delayed"):
        raise TypeError(f"Expected a Dask frame, series or array, not {type(table).__name__}.")
    return list(table.to_delayed())


def opaque(value: Any) -> Any:
    """One copy for all the tasks that take it, which Dask neither searches nor hashes."""
    from dask import delayed

    return delayed(value, name=f"splitwood-{uuid4().hex}", traverse=False)


def call(function: Any, *arguments: Any) -> Any:
    return function(*arguments)


def by_partition(method: Method) -> Method:
    """Lets a model's method take a Dask table, for which it gives Dask arrays, computed when asked for."""

    @wraps(method)
    def answer(model: Any, X: Any, *arguments: Any, **options: Any) -> Any:
        if not is_lazy(X):
            return method(model, X, *arguments, **options)
        options["n_jobs"] = options.get("n_jobs") or 1  # Dask runs partitions side by side
        return _map_lazily(partial(_call_on, getattr(model, method.__name__), arguments, options), X)

    return cast(Method, answer)


def _call_on(method: Any, arguments: Any, options: Any, table: Any) -> Any:
    return method(table, *arguments, **options)


def _map_lazily(function: Callable[[Any], Any], table: Any) -> Any:
    from dask import array, delayed

    is_array = is_lazy_array(table)
    # No rows tell the answer's type, and any column that the table lacks.
    example = function(np.empty((0, *table.shape[1:]), table.dtype) if is_array else table._meta)
    shared = opaque(function)
    answers = [delayed(call)(shared, part) for part in partitions(table)]
    sizes = table.chunks[0] if is_array else [np.nan] * len(answers)

    def joined(parts: list[Any], empty: Any) -> Any:
        blocks = [
            array.from_delayed(part, (size, *empty.shape[1:]), meta=empty)
            for part, size in zip(parts, sizes, strict=True)
        ]
        return array.concatenate(blocks, allow_unknown_chunksizes=True)

    if isinstance(example, list):
        return [joined([part[place] for part in answers], empty) for place, empty in enumerate(example)]
    return joined(answers, example)
