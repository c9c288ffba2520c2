"""Keeps names and ids out of a page that is meant to be sent."""

from dataclasses import replace

import numpy as np

from splitwood.model.fitted import Model
from splitwood.table.encoding import encode_anew
from splitwood.table.schema import Column, Writing
from splitwood.table.source import Source

# A level with fewer rows may be somebody.
FEWEST_ROWS_NAMED = 10
_MOST_LEVELS_ALWAYS_NAMED = 50


def is_id_like(column: Column, model: Model) -> bool:
    return len(column.levels) > max(
        _MOST_LEVELS_ALWAYS_NAMED, model.tree_.n_node_samples.item(0) / FEWEST_ROWS_NAMED
    )


def without_ids(model: Model) -> Model:
    """For showing alone: such a column's levels become their numbers."""

    def numbered(column: Column) -> Column:
        levels = tuple(f"level {code}" for code in range(len(column.levels)))
        return replace(
            column,
            levels=levels,
            writing=Writing(),
            stand_in=column.stand_in and levels[int(column.new_code)],
        )

    columns = tuple(numbered(one) if is_id_like(one, model) else one for one in model.schema.columns)
    return replace(model, schema=replace(model.schema, columns=columns))


def digest(text: str) -> int:
    """FNV-1a, as report.js has it. A typed level can be matched to it without the page listing any."""
    value = 0x811C9DC5
    for byte in text.encode(errors="replace"):
        value = (value ^ byte) * 0x01000193 & 0xFFFFFFFF
    return value


def names_with_rare_levels(model: Model, source: Source) -> set[str]:
    """The columns that have, in this table, a level with few rows which the page doesn't name already."""
    schema, columns = encode_anew(model.schema, source)
    names = set()
    for old, column, codes in zip(model.schema.columns, schema.columns, columns, strict=True):
        if column.has_levels:
            counts = np.bincount(codes[codes >= 0].astype(np.intp))[
                0 if is_id_like(old, model) else len(old.levels) :
            ]
            names |= {column.name} if ((counts > 0) & (counts < FEWEST_ROWS_NAMED)).any() else set()
    return names
