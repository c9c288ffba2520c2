"""Encodes a few records straight into a matrix, without a frame or an array for each column.

It knows only that a plain number stands for itself, and a known category for its code. For any other value
it asks `encode`, and remembers the answer. What it can't vouch for it leaves to the general path, which also
words every error.
"""

import datetime
import math
import sys
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from splitwood.arrays import Floats
from splitwood.data.encoding import encode, match_columns
from splitwood.data.schema import Schema
from splitwood.data.source import open_source
from splitwood.data.sparse import as_dense
from splitwood.data.spelled_numbers import LARGEST_EXACT_INTEGER

# Past this many, whole columns are quicker.
MOST_RECORDS = 32
_REMEMBERED_VALUES, _REMEMBERED_KEY_ORDERS = 16_384, 16
# Equal values of one of these types are read alike. That isn't so of times, which may differ in their zones.
_REMEMBERED_TYPES = frozenset({str, int, float, bool, datetime.date, np.float64, np.float32, np.int64})
# A frame's column of one of these types is read as a list of its values would be.
_PLAIN_DTYPES = frozenset({"float64", "int64", "bool", "object", "str", "string"})


class _Field(NamedTuple):
    feature: int
    key: str
    is_number: bool
    missing_numbers: tuple[float, ...]
    codes: Mapping[str, float]


class RecordEncoder:
    """Encodes some `features` of a schema. `refuses_fractions` says whether any is a percentage."""

    def __init__(self, schema: Schema, features: Sequence[int], refuses_fractions: bool) -> None:
        self._schema, self._features = schema, features
        # That check needs the whole column, but lets any single value pass.
        self._most_records = 1 if refuses_fractions else MOST_RECORDS
        self._blank = [math.nan] * len(schema.given)
        self._plan = lru_cache(_REMEMBERED_KEY_ORDERS)(self._make_plan)
        self._code = lru_cache(_REMEMBERED_VALUES, typed=True)(self._ask)

    def __call__(self, table: Any) -> Floats | None:
        """Return a matrix of all the table's own columns, or None if the general path must read it."""
        if not self._features:
            return None
        try:
            rows = [self._row(table)] if type(table) is dict else self._rows(table)
        except (ValueError, TypeError):
            return None
        return np.array(rows, float) if rows else None

    def _rows(self, table: Any) -> list[list[float]]:
        pandas = sys.modules.get("pandas")
        if pandas and isinstance(table, pandas.DataFrame) and self._schema.named:
            table = _frame_records(table) if len(table) <= self._most_records else []
        if type(table) is not list or len(table) > self._most_records or {*map(type, table)} != {dict}:
            return []
        keys = tuple(table[0])
        if len(table) > 1:
            if any(record.keys() != table[0].keys() for record in table):
                return []
            # A column of mixed types is converted as a whole, and one text can settle another's notation.
            for feature, key, *_ in self._plan(keys):
                types = {type(value) for record in table if not _is_missing(value := record[key])}
                has_categories = self._schema.columns[feature].has_categories
                if len(types) > 1 if has_categories else not types <= {float, int}:
                    return []
        return [*map(self._row, table)]

    def _row(self, record: dict[Any, Any]) -> list[float]:
        row = self._blank.copy()
        for feature, key, is_number, missing_numbers, codes in self._plan(tuple(record)):
            kind = type(value := record[key])
            if (
                is_number
                and (
                    kind is float
                    or (kind is int and abs(value) < LARGEST_EXACT_INTEGER)
                    or kind is np.float64
                )
                and value not in missing_numbers
            ):
                row[feature] = value
            elif kind is str and value and value in codes:
                row[feature] = codes[value]
            elif not _is_missing(value):
                row[feature] = (self._code if kind in _REMEMBERED_TYPES else self._ask)(feature, value)
        return row

    def _make_plan(self, keys: tuple[Any, ...]) -> list[_Field]:
        if not all(type(key) is str for key in keys):  # 1 and 1.0 are one key, but two names
            raise TypeError("A key isn't text.")
        positions = match_columns(self._schema, open_source(dict.fromkeys(keys)), self._features)
        plan = []
        for feature, position in zip(self._features, positions, strict=True):
            column = self._schema.columns[feature]
            codes = column.codes if column.has_categories else {}
            plan.append(
                _Field(feature, keys[position], column.kind == "number", column.missing_numbers, codes)
            )
        return plan

    def _ask(self, feature: int, value: Any) -> float:
        source = open_source([{self._schema.columns[feature].name: value}])
        return float(as_dense(encode(self._schema, source, [feature])[0])[0])


def _is_missing(value: Any) -> bool:
    return value is None or (type(value) is float and math.isnan(value))


def _is_plain(dtype: Any) -> bool:
    if (name := dtype.name) == "category":
        return dtype.categories.inferred_type == "string"
    return name in _PLAIN_DTYPES


def _frame_records(frame: Any) -> list[dict[Any, Any]]:
    """Return a pandas frame's rows, or none unless they say all that its columns do."""
    labels = frame.columns.tolist()
    if len(set(labels)) < len(labels) or not all(map(_is_plain, set(frame.dtypes.tolist()))):
        return []
    return [dict(zip(labels, row, strict=True)) for row in frame.to_numpy(object).tolist()]
