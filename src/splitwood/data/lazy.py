"""Dask's frames and arrays, whose partitions are tables of their own."""

from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any, TypeVar, cast
from uuid import uuid4

import numpy as np

Method = TypeVar("Method", bound=Callable[..., Any])
_BY_ROW = ("offset", "exposure")  # the arguments of a prediction that may have a value for each row


def is_lazy(table: Any) -> bool:
    return hasattr(type(table), "__dask_graph__")


def is_lazy_array(table: Any) -> bool:
    return is_lazy(table) and hasattr(type(table), "rechunk")


def partitions(table: Any) -> list[Any]:
    """Return the partitions as delayed values, each with whole rows.

    Dask mustn't optimise them: it would join a narrow table's partitions, or shuffle X and y apart, and their
    rows would no longer match.
    """
    if is_lazy_array(table):
        return list(
            table.rechunk(dict.fromkeys(range(1, table.ndim), -1)).to_delayed(optimize_graph=False).ravel()
        )
    if not hasattr(type(table), "to_delayed"):
        raise TypeError(f"Expected a Dask frame, series or array, not {type(table).__name__}.")
    return list(table.to_delayed(optimize_graph=False))


def opaque(value: Any) -> Any:
    """Wrap a value so that all tasks share one copy, which Dask neither searches nor hashes."""
    from dask import delayed

    return delayed(value, name=f"splitwood-{uuid4().hex}", traverse=False)


def _call(function: Any, *arguments: Any) -> Any:
    return function(*arguments)


def by_partition(method: Method) -> Method:
    """Let a model's method take a Dask table, and return a Dask array or, for one column, a series."""

    @wraps(method)
    def predict(model: Any, X: Any, *arguments: Any, **options: Any) -> Any:
        if not is_lazy(X):
            return method(model, X, *arguments, **options)
        options["n_jobs"] = options.get("n_jobs") or 1  # Dask runs partitions side by side
        by_row = {
            name: _beside(X, options.pop(name), name) for name in _BY_ROW if _has_rows(options.get(name))
        }
        function = partial(
            _with_keywords, partial(getattr(model, method.__name__), **options), arguments, [*by_row]
        )
        tables = [X, *by_row.values()]
        # An empty table reveals the result's type, and any column that is lacking.
        if isinstance(example := function(*map(_without_rows, tables)), list):
            return [
                _map_lazily(_PartitionPredictor(function, place), tables, one)
                for place, one in enumerate(example)
            ]
        return _map_lazily(_PartitionPredictor(function, None), tables, example)

    return cast(Method, predict)


def _has_rows(argument: Any) -> bool:
    return is_lazy(argument) or np.ndim(argument) > 0


def _beside(X: Any, values: Any, name: str) -> Any:
    """Return an argument that has a value for each row, in the partitions of X."""
    if is_lazy_array(X) and np.shape(values)[0] == X.shape[0]:
        import dask.array as da

        return da.asarray(values).reshape(X.shape[0], -1).rechunk((X.chunks[0], -1))
    if (
        is_lazy_array(X)
        or is_lazy_array(values)
        or not is_lazy(values)
        or values.npartitions != X.npartitions
    ):
        raise ValueError(
            f"With a Dask table, {name} must have the same partitions. Take both from one frame, or give "
            "the name of its column."
        )
    return values


def _without_rows(table: Any) -> Any:
    return np.empty((0, *table.shape[1:]), table.dtype) if is_lazy_array(table) else table._meta


def _with_keywords(function: Any, arguments: tuple[Any, ...], names: list[str], X: Any, *by_row: Any) -> Any:
    return function(X, *arguments, **dict(zip(names, by_row, strict=True)))


class _PartitionPredictor:
    """Predicts one partition. If there are several targets, `output` picks one."""

    def __init__(self, function: Callable[..., Any], output: int | None) -> None:
        self._function, self._output, self._token = function, output, uuid4().hex

    def __dask_tokenize__(self) -> str:
        return self._token

    def __call__(self, table: Any, *by_row: Any) -> Any:
        found = self._function(table, *by_row)
        found = found if self._output is None else found[self._output]
        if isinstance(table, np.ndarray) or found.ndim > 1:
            return found
        return table._constructor_sliced(found, index=table.index, dtype=found.dtype)


def _map_lazily(predict: _PartitionPredictor, tables: list[Any], example: Any) -> Any:
    table, *by_row = tables
    if not is_lazy_array(table):
        meta = predict(*map(_without_rows, tables))
        return table.map_partitions(predict, *by_row, meta=meta, enforce_metadata=False)
    return table.rechunk({1: -1}).map_blocks(
        predict,
        *by_row,
        drop_axis=1,
        new_axis=list(range(1, example.ndim)),
        chunks=(table.chunks[0], *example.shape[1:]),
        meta=example,
    )


def tasks(job: Callable[..., Any], readers: Sequence[Any], *per_partition: Sequence[Any]) -> list[Any]:
    """Return a delayed call of the job for each reader, which is a delayed value or a function."""
    from dask import delayed

    shared = opaque(job)
    tables = [reader if is_lazy(reader) else delayed(_call)(opaque(reader)) for reader in readers]
    return [delayed(_call)(shared, *arguments) for arguments in zip(tables, *per_partition, strict=True)]
