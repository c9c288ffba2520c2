"""Adds derived columns to a schema, and computes their encoded values from those of their sources."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from splitwood import _core
from splitwood.arrays import Array, Floats, Integers
from splitwood.data.derivation import ARITHMETIC, LABELS, Derivation, calculate
from splitwood.data.schema import Column, Kind, Schema
from splitwood.data.sparse import Encoded, as_dense

_REMEMBERED_VALUES = 16_384
_LEAVE_MISSING = (" ", (0, 0))  # the operation and sources for a column that the core is to skip


def with_derivations(schema: Schema, derivations: Iterable[Derivation]) -> Schema:
    """Return the schema with a further column for each derivation."""
    columns = []
    for derivation in derivations:
        labels = _labels(derivation)
        kind: Kind = "category" if labels else "number"
        columns.append(Column("", kind, labels, derivation=derivation))
    return replace(schema, columns=(*schema.columns, *columns)).with_given(schema.given)


def _labels(derivation: Derivation) -> tuple[str, ...]:
    """Return the category for each number that the derivation gives. Pairs are categories while training."""
    if derivation.operation == "pair":
        return tuple(map(str, range(len(derivation.keys))))
    return LABELS.get(derivation.operation, ())


def label_codes(column: Column) -> Floats:
    """Return the column's code for each number that its derivation gives. Rare ones may have been pooled."""
    assert column.derivation is not None
    return np.array([column.codes.get(label, column.new_code) for label in _labels(column.derivation)], float)


def with_pairs_as_numbers(schema: Schema) -> Schema:
    """Make each target-encoded column of pairs look up its code directly, so that it needs no categories."""
    columns = list(schema.columns)
    for feature, column in enumerate(columns):
        if (derivation := column.derivation) and derivation.operation == "pair" and column.has_categories:
            values, default = tuple(label_codes(column).tolist()), float(column.new_code)
            derivation = replace(derivation, values=values, default=default)
            columns[feature] = Column(column.name, derivation=derivation)
    return replace(schema, columns=tuple(columns))


def joint_codes(columns: Sequence[Column], codes: Sequence[Array]) -> Integers:
    """Return one number for each row's combination of categories, which may be missing or new."""
    joint = np.zeros(len(codes[0]), dtype=np.int64)
    for column, own in zip(columns, codes, strict=True):
        joint = joint * (len(column.categories) + 2) + (np.fmax(own, -2).astype(np.int64) + 2)
    return joint


def lookup_table(derivation: Derivation, sources: Sequence[Column]) -> tuple[Integers, Floats]:
    """Return a lookup's keys as ascending `joint_codes` of these source columns, and their values."""
    codes = np.array(
        [
            [
                np.nan if key[place] is None else source.codes.get(key[place] or "", -1)
                for key in derivation.keys
            ]
            for place, source in enumerate(sources)
        ]
    )
    is_known = ~(codes == -1).any(axis=0)
    keys, first = np.unique(joint_codes(sources, [*codes[:, is_known]]), return_index=True)
    return keys, np.array(derivation.values, dtype=float)[is_known][first]


class Deriver:
    """Computes some of a schema's features, derived or not, from the encoded columns of their sources."""

    def __init__(self, schema: Schema, features: Sequence[int]) -> None:
        self._schema, self.features = schema, features
        self.sources = schema.sources_of(features)
        self._tables = {
            feature: lookup_table(derivation, self._source_columns(derivation))
            for feature in features
            if (derivation := schema.columns[feature].derivation) and derivation.is_lookup
        }

    def _source_columns(self, derivation: Derivation) -> list[Column]:
        return [self._schema.columns[source] for source in derivation.sources]

    def __call__(self, sources: Mapping[int, Encoded] | Sequence[Encoded]) -> list[Encoded]:
        """Return the features' columns. `sources` is indexed by feature."""
        return [self.derive(feature, sources) for feature in self.features]

    def derive(self, feature: int, sources: Mapping[int, Encoded] | Sequence[Encoded]) -> Encoded:
        column = self._schema.columns[feature]
        if (derivation := column.derivation) is None:
            return sources[feature]
        operands = [as_dense(sources[source]).astype(float, copy=False) for source in derivation.sources]
        if derivation.is_lookup:
            keys, values = self._tables[feature]
            joint = joint_codes(self._source_columns(derivation), operands)
            places = keys.searchsorted(joint)
            places[np.append(keys, -1)[places] != joint] = len(keys)
            found = np.append(values, derivation.default)[places]
        else:
            found = calculate(derivation.operation, operands)
        if not column.has_categories:
            return found
        # A pair that isn't listed comes right after the labels. As a new category it is encoded as neutral.
        codes = np.append(label_codes(column), [column.new_code, np.nan])
        return codes[np.nan_to_num(found, nan=-1).astype(np.intp)]


class RowDeriver:
    """Derives columns for a few rows, where NumPy's cost for each call would outweigh the work."""

    def __init__(self, schema: Schema, deriver: Deriver) -> None:
        self._deriver, self._value = deriver, lru_cache(_REMEMBERED_VALUES)(self._ask)
        steps = [
            (one.operation, one.sources) if one.operation in ARITHMETIC else _LEAVE_MISSING
            for one in schema.derivations
        ]
        self._operations = "".join(operation for operation, _ in steps)
        self._operands = np.array([sources for _, sources in steps], np.int32).ravel()
        # The sources of the columns that aren't arithmetic, whose values are remembered.
        self._sources = {
            feature: derivation.sources
            for feature in deriver.features
            if (derivation := schema.columns[feature].derivation) and derivation.operation not in ARITHMETIC
        }

    def __call__(self, given: Floats) -> Floats:
        """Return the matrix of the table's own columns, followed by the derived ones."""
        matrix = _core.row_arithmetic(given, self._operations, self._operands)
        for place, row in enumerate(given.tolist() if self._sources else ()):
            for feature, sources in self._sources.items():
                # NaN equals nothing, so it would never be found again.
                operands = [row[at] if row[at] == row[at] else None for at in sources]
                matrix[place, feature] = self._value(feature, *operands)
        return matrix

    def _ask(self, feature: int, *operands: float | None) -> float:
        columns = dict(zip(self._sources[feature], np.array(operands, float)[:, None], strict=True))
        return float(as_dense(self._deriver.derive(feature, columns))[0])


def derive_further(schema: Schema, columns: Sequence[Encoded]) -> list[Encoded]:
    """Return the encoded columns, followed by those of the schema that come after them."""
    return [*columns, *Deriver(schema, range(len(columns), len(schema.columns)))(columns)]
