"""Learns a schema from a table, and turns any table into the columns that the core reads.

An encoded column is a float32 or float64 array with NaN for a missing value. Categories are their codes.
"""

import datetime
import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from splitwood.arrays import Array, Floats, Integers
from splitwood.data.categories import (
    NEW_CATEGORY,
    category_text,
    category_type,
    look_up,
    refuse_misread,
    refuse_rounded,
)
from splitwood.data.cells import (
    is_single_precision,
    is_text,
    read_categories,
    read_iso_dates,
    read_numbers,
    typed_column,
    values_in_use,
)
from splitwood.data.derived_columns import Deriver
from splitwood.data.numbers import first_padded_code, parse_numbers
from splitwood.data.origins import as_named_by, as_read_by
from splitwood.data.schema import Column, Kind, Schema, TextFormat
from splitwood.data.source import Cells, Source
from splitwood.data.sparse import Encoded, SparseColumn
from splitwood.data.spelled_numbers import CLOCK_UNIT, TIME_OF_DAY, spelled_number
from splitwood.data.synonyms import in_single_precision, number_text
from splitwood.wording import listed, quoted, suggestion

EXACT_IN_FLOAT32 = 2**24
_PLAIN = TextFormat()


def learn_schema(
    source: Source, categorical: Any = None, missing_values: Any = None, keep_sparse: bool = False
) -> tuple[Schema, list[Encoded]]:
    """Return the schema and the encoded columns. `categorical` has names or positions, or is a mask."""
    if source.rows == 0:
        raise ValueError("The table has no rows.")
    if source.width == 0:
        raise ValueError(
            f"The table has no columns to learn from: 0 feature(s) (shape=({source.rows}, 0)) "
            "while a minimum of 1 is required."
        )
    names = source.names or [f"x{position}" for position in range(source.width)]
    forced = chosen_positions(categorical, names)
    text_formats = {
        place: TextFormat(missing=missing)
        for place, missing in _declared_missing(missing_values, names).items()
    }
    source.check_size(len(forced) if keep_sparse else source.width)
    columns, positions = [*map(Column, names)], list(range(source.width))
    if source.numbers and (keep_sparse or not source.stored):
        encoded, positions = source.numbers(), sorted({*forced, *text_formats})
    else:
        encoded = [None] * source.width
    for position in positions:
        name, text_format = names[position], text_formats.get(position, _PLAIN)
        if keep_sparse and source.stored and position not in forced:
            columns[position] = Column(name, text_format=text_format)
            encoded[position] = _sparse_numbers(source.stored(position), columns[position])
        else:
            columns[position], encoded[position] = _learn_column(
                source.column(position), name, text_format, position in forced, source.all_text
            )
    return Schema(tuple(columns), named=source.labels is not None), encoded


def encode(
    schema: Schema, source: Source, features: Sequence[int], keep_sparse: bool = False
) -> list[Encoded]:
    """Encode some of the schema's columns from another table. Derived ones are computed."""
    if max(features, default=0) >= len(schema.given):
        derive = Deriver(schema, features)
        return derive(
            dict(zip(derive.sources, encode(schema, source, derive.sources, keep_sparse), strict=True))
        )
    source = as_read_by(schema.origin, source, len(features))
    dense = (schema.columns[feature].kind != "number" or not keep_sparse for feature in features)
    source.check_size(sum(dense) if source.stored else 0)
    encoded: list[Encoded] = []
    for feature, position in zip(features, match_columns(schema, source, features), strict=True):
        column = schema.columns[feature]
        if column.has_categories:
            cells = source.column(position)
            if is_single_precision(cells):
                refuse_rounded(column)
            if column.doubt == "labels" and source.labels is None:
                raise ValueError(
                    f"An array doesn't say whether {quoted(column.name)} holds its categories or their "
                    "codes. Pass a frame, with the categories."
                )
            encoded.append(_encode_categories(column, *read_categories(cells)))
        elif keep_sparse and source.stored and column.kind == "number":
            encoded.append(_sparse_numbers(source.stored(position), column))
        else:
            encoded.append(read_numbers(source.column(position), column))
    return encoded


def refuse_fractions(schema: Schema, source: Source, feature: int, values: Encoded) -> None:
    """Refuse a column of fractions where training had text like 55%, which a workbook holds as 0.55."""
    sizes = np.abs(values.values if isinstance(values, SparseColumn) else values)
    if np.count_nonzero(sizes > 0) > 1 and not (sizes > 1).any():
        (position,) = match_columns(schema, source, [feature])
        if not is_text(source.column(position)) and not source.is_percent(position):
            raise ValueError(
                f"Column {quoted(schema.columns[feature].name)} was written like 55% in training, but now "
                "holds only fractions. Multiply them by 100; or if they are that small, give them as "
                "text like 0.5%."
            )


def encode_extending(
    schema: Schema, source: Source, keep_sparse: bool = False
) -> tuple[Schema, list[Encoded]]:
    """Encode a table for further training, and return it with the extended schema.

    New categories are appended, so the known codes hold. An ordered column that has an unseen category maps
    them to that instead.
    """
    columns, features = list(schema.columns), range(len(schema.given))
    for feature, position in zip(features, match_columns(schema, source, features), strict=True):
        if (column := columns[feature]).kind == "category" or (
            column.has_categories and not column.unseen_category
        ):
            values = read_categories(source.column(position))[1]
            codes = look_up(column, values)
            new = sorted(
                {str(category_text(values[place])) for place in np.flatnonzero(codes == NEW_CATEGORY)}
            )
            if new and column.kind == "ordered":
                raise ValueError(f"{quoted(new[0])} has no place in the order of {quoted(column.name)}.")
            columns[feature] = replace(column, categories=(*column.categories, *new))
    schema = replace(schema, columns=tuple(columns))
    return schema, encode(schema, source, range(len(columns)), keep_sparse)


def find_column(key: Any, names: Sequence[str], parameter: str) -> int:
    """Return the position of the column that a parameter gives by name or by position."""
    if isinstance(key, str):
        if key not in names:
            raise ValueError(
                f"{parameter} names {quoted(key)}, which isn't a column. {suggestion(key, names)}"
            )
        return names.index(key)
    if not isinstance(key, numbers.Integral) or not -len(names) <= int(key) < len(names):
        raise ValueError(f"{parameter} has {key!r}, but takes column names or positions below {len(names)}.")
    if str(key) in names and names.index(str(key)) != int(key) % len(names):
        raise ValueError(
            f"{parameter} has {key}, which is both a position and another column's name. "
            f"For the name, write '{key}'."
        )
    return int(key) % len(names)


def chosen_positions(chosen: Any, names: list[str]) -> set[int]:
    """Return the positions of the columns that `categorical_features` selects."""
    keys = [] if chosen is None else [chosen] if isinstance(chosen, str) else list(chosen)
    if keys and all(isinstance(key, bool | np.bool_) for key in keys):
        if len(keys) != len(names):
            raise ValueError(
                f"categorical_features is a mask of {len(keys)}, but X has {len(names)} columns."
            )
        return set(np.flatnonzero(keys).tolist())
    return {find_column(key, names, "categorical_features") for key in keys}


def _declared_missing(missing_values: Any, names: list[str]) -> dict[int, tuple[str, ...]]:
    """Return the values that mean missing, as text, by the position of their column."""
    if missing_values is None:
        return {}
    if not isinstance(missing_values, Mapping):
        return dict.fromkeys(range(len(names)), _missing_texts(missing_values))
    return {
        find_column(key, names, "missing_values"): _missing_texts(values)
        for key, values in missing_values.items()
    }


def _missing_texts(values: Any) -> tuple[str, ...]:
    is_many = isinstance(values, Iterable) and not isinstance(values, str | bytes)
    texts = []
    for value in values if is_many else [values]:
        if isinstance(value, Iterable) and not isinstance(value, str | bytes):
            raise ValueError(f"missing_values takes a value or a flat list for a column, not {values!r}.")
        is_duration = isinstance(value, datetime.timedelta | np.timedelta64)
        texts.append(category_text(np.timedelta64(value) / np.timedelta64(1, "s") if is_duration else value))
    return tuple(sorted({text for text in texts if text is not None}))


def _spelled_numbers(cells: Cells, name: str, text_format: TextFormat, is_untyped: bool) -> Column | None:
    """Return a number column for text that spells numbers, or None.

    Text is tried only if its array has no types, or if a word was declared to mean missing.
    """
    if not is_text(cells) or not (
        is_untyped or any(spelled_number(word) is None for word in text_format.missing)
    ):
        return None
    parsed = parse_numbers(cells, text_format)
    if parsed.unparsed.any() or first_padded_code(cells):
        return None
    notation = parsed.settle(name, [".", TIME_OF_DAY])[1]
    text_format = (
        replace(text_format, clock=notation)
        if parsed.unit == CLOCK_UNIT
        else replace(text_format, notation=notation)
    )
    return Column(name, text_format=replace(text_format, unit=parsed.unit))


def _sparse_numbers(stored: SparseColumn, column: Column) -> Encoded:
    if 0 in column.missing_numbers:  # then the cells that aren't stored are missing
        return read_numbers(stored.dense(), column)
    return SparseColumn(stored.rows, read_numbers(stored.values, column), stored.length)


def _learn_column(
    cells: Cells, name: str, text_format: TextFormat, is_forced: bool, is_untyped: bool
) -> tuple[Column, Array]:
    column = typed_column(cells, name)
    if text_format.missing:
        if is_single_precision(cells):  # float32 rounds a code such as 99999999
            rounded = in_single_precision(Column(name, text_format=text_format).missing_numbers)
            text_format = replace(
                text_format, missing=tuple(sorted({*text_format.missing, *map(number_text, rounded)}))
            )
        column = replace(column, text_format=replace(column.text_format, missing=text_format.missing))
    if not is_forced:
        column = _spelled_numbers(cells, name, text_format, is_untyped) or column
    if not is_forced and not column.has_categories:
        return column, read_numbers(cells, column)
    kind: Kind = "ordered" if column.kind == "ordered" else "category"
    places, distinct = read_categories(cells)
    if not is_forced and kind == "category" and (dates := read_iso_dates(column, places, distinct)):
        return dates
    kept = distinct if kind == "ordered" else values_in_use(places, distinct)
    spelled = {text: value for value in kept if (text := category_text(value)) is not None}
    held = category_type(list(spelled.values()))
    declared = Column(name, kind, category_type=held, text_format=text_format).codes
    categories = [text for text in spelled if text not in declared]
    if kind == "category":  # sorted, so that neither the rows' order nor the frame's own codes matter
        categories.sort(key=spelled.__getitem__ if held == "number" else str)
    column = Column(name, kind, tuple(categories), held, text_format)
    return column, _encode_categories(column, places, distinct)


def _encode_categories(column: Column, places: Integers, distinct: list[Any]) -> Array:
    codes: Floats = np.append(look_up(column, distinct), np.nan)
    if (is_new := codes == NEW_CATEGORY).any():
        refuse_misread(column, values_in_use(places[is_new[places]], distinct))
        codes[is_new] = column.new_code
    return codes.astype(np.float32 if len(column.categories) < EXACT_IN_FLOAT32 else np.float64)[places]


def match_columns(schema: Schema, source: Source, features: Sequence[int]) -> Sequence[int]:
    """Return the position in the table of each of these features."""
    names = source.names
    if source.from_records and not source.rows:
        return features
    # The order of a record's keys means nothing, so records always match by name.
    if names is None or not (schema.named or source.from_records):
        if source.width != len(schema.given):
            raise ValueError(
                f"X has {source.width} features, but Splitwood is expecting "
                f"{len(schema.given)} features as input."
            )
        return features
    positions = {name: at for at, name in enumerate(names)}
    wanted = [schema.columns[feature].name for feature in features]
    if not positions.keys() >= {*wanted}:
        # A model fitted from a file knows its header without stray spaces.
        others = {as_named_by(schema.origin, name): at for name, at in positions.items()}
        positions = others | {name.strip(): at for name, at in positions.items()} | positions
    if missing := [name for name in wanted if name not in positions]:
        spare = set(names) - set(schema.names)
        hint = f" {near}" if (near := suggestion(missing[0], sorted(spare))).startswith("Did") else ""
        if not schema.named:
            hint = " It was fitted without column names, so the keys are x0, x1 and so on."
        subject = (
            "The table" if not source.from_records else "The record" if source.rows == 1 else "Every record"
        )
        raise ValueError(f"{subject} lacks {listed([*map(quoted, missing)])}, which the model needs.{hint}")
    return [positions[name] for name in wanted]
