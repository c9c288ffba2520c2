"""Reads dicts: records, which hold one row's values by column name, and dicts of columns."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from splitwood.arrays import Array
from splitwood.wording import quoted

_PLAIN_TYPES = frozenset({str, float, int, bool, type(None)})


def _is_column(value: Any) -> bool:
    if type(value) in _PLAIN_TYPES or isinstance(value, str | bytes | Mapping):
        return False
    return hasattr(value, "__len__") and hasattr(value, "__getitem__") and getattr(value, "ndim", 1) > 0


def holds_columns(table: Mapping[Any, Any]) -> bool:
    """Return whether every value is a list or an array. No model could use such a dict as a record."""
    return bool(table) and all(map(_is_column, table.values()))


def count_rows(columns: Mapping[Any, Any]) -> int:
    """Return the length of a dict's columns, after checking that their rows line up."""
    first, rows = next((key, len(values)) for key, values in columns.items())
    for key, values in columns.items():
        if len(values) != rows:
            raise ValueError(
                f"X is a dict of columns, but {quoted(first)} has {rows:,} values and {quoted(key)} has "
                f"{len(values):,}."
            )
    indexes = [values.index for values in columns.values() if hasattr(values, "iloc")]
    if not all(index.equals(indexes[0]) for index in indexes[1:]):
        raise ValueError("X is a dict of series whose indexes differ. Make a frame of them, to align them.")
    return rows


def record_keys(records: Sequence[Any]) -> list[Any]:
    """Return every key that any record has, in order of first appearance."""
    for kind in set(map(type, records)):
        if not issubclass(kind, Mapping):
            raise TypeError(f"X is a list of records, so each must be a dict, but one is a {kind.__name__}.")
    return [*dict.fromkeys(chain.from_iterable(records))]


def record_values(records: Sequence[Mapping[Any, Any]], key: Any) -> Array:
    """Return one key's values. An absent key is an error, or a typo would pass for a missing value."""
    values = [record[key] for record in records if key in record]
    if len(values) < len(records):
        row = next(row for row, record in enumerate(records) if key not in record)
        raise ValueError(f"Record {row} lacks the key {quoted(key)}. For a missing value, give it as None.")
    return column_array(values, key)


def column_array(values: Sequence[Any], key: Any) -> Array:
    """Return Python values as an array of the type that a frame would give them."""
    types = set(map(type, values))
    if types == {int} or types == {bool}:
        with suppress(OverflowError):
            return np.array(values, dtype=next(iter(types)))
    elif types <= {float, type(None)}:
        return np.array(values, dtype=float)
    elif not types <= _PLAIN_TYPES:
        if any(issubclass(kind, Collection) and not issubclass(kind, str | bytes) for kind in types):
            _refuse_collections(values, key)
        if len(types) == 1 and issubclass(next(iter(types)), np.number | np.bool_):
            return np.array(values)
        if types & {np.datetime64, np.timedelta64} or any(kind.__name__ == "Period" for kind in types):
            values = [*map(_standard_time, values)]
    return np.fromiter(values, object, len(values))


def _refuse_collections(values: Sequence[Any], key: Any) -> None:
    for row, value in enumerate(values):
        has_items = isinstance(value, Collection) and not isinstance(value, str | bytes)
        if has_items and getattr(value, "ndim", 1) > 0:
            raise ValueError(
                f"{quoted(key)} must hold one value a row, but row {row} has a {type(value).__name__}. "
                "Pass several rows as a list of dicts, or as a dict in which every value is a list."
            )


def _standard_time(value: Any) -> Any:
    """Convert NumPy's times and pandas' periods, since Arrow reads only some of their units."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        return value.astype(f"{value.dtype.kind}8[us]").item()
    return value.to_timestamp() if type(value).__name__ == "Period" else value
