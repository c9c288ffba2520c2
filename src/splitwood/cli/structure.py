"""Which rows belong together, and in what order they came: --group and --time."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa

from splitwood.arrays import Floats, Integers
from splitwood.estimators.groups import cell_groups
from splitwood.files.entities import (
    FEWEST_ENTITIES,
    FEWEST_PLAIN_IDS,
    are_serial_codes,
    has_id_word,
    is_constant_within,
    is_named_like_entity,
    repeats,
)
from splitwood.files.grid import Grid, is_blank
from splitwood.files.inference import Typed, relabel
from splitwood.table.cells import read_levels, read_numbers
from splitwood.table.levels import level_text
from splitwood.table.notation import GAP_SPELLINGS
from splitwood.table.source import cells_of
from splitwood.wording import counted, quoted

_FEWEST_GROUPS = 5
_ROWS_LOOKED_AT, _COLUMNS_LOOKED_AT = 200, 40
_MEASURE = re.compile(r"[-+]?\d*[.,]\d*[1-9]\d*$|\d{1,4}[-/.]\d{1,2}[-/.]\d{2}(\d\d)?\b")


def read_groups(grid: Grid, name: str) -> Integers:
    codes = _codes(grid, name)
    if (count := int(codes.max()) + 1) < _FEWEST_GROUPS:
        raise ValueError(
            f"{quoted(name)} has {counted(count, 'group')}, and holding groups out takes at least "
            f"{_FEWEST_GROUPS}. To test on one of them, put its rows in a file for --test."
        )
    return codes


def _codes(grid: Grid, name: str) -> Integers:
    return cell_groups(group_keys(grid[name]))


def group_keys(cells: Any) -> Any:
    """As text, since long ids would merge as numbers; without case or stray spaces."""
    places, levels = read_levels(cells_of(cells))
    keys = ((level_text(level) or "").strip().casefold() for level in levels)
    return relabel(places, [None if key in GAP_SPELLINGS else key for key in keys])


def find_groups(
    grid: Grid, names: Collection[str], set_aside_as_ids: Collection[str]
) -> tuple[str, Integers] | None:
    """The column among `names` that looks like an id and repeats.

    Of several, the one with the most values is the easiest to memorise. But if its rows nest in those of
    someone, as loans do in customers, that one is taken.
    """
    found = {}
    for name in names:
        cells = grid[name]
        is_someone = is_named_like_entity(name)
        is_id = is_someone or has_id_word(name) or are_serial_codes(cells[:_ROWS_LOOKED_AT].to_pylist())
        may_be = name in set_aside_as_ids or name.lower().endswith("id") or name == grid.names[0]
        if not (is_id or may_be) or pa.types.is_nested(cells.type) or not _has_whole_values(cells):
            continue
        codes = _codes(grid, name)
        count = len(np.unique(codes[~is_blank(cells)]))
        if count < FEWEST_ENTITIES or not repeats(codes, is_id):
            continue
        is_many = count >= FEWEST_PLAIN_IDS and (is_id or name in set_aside_as_ids)
        if is_someone or is_many or _others_give_it_away(grid, set(names) - {name}, codes):
            found[name] = codes
    finest_first = sorted(found, key=lambda name: -found[name].max())
    if not finest_first:
        return None
    best = finest_first[0]
    for name in finest_first[1:]:
        if is_named_like_entity(name) and is_constant_within(found[best], found[name]):
            best = name
    return best, found[best]


def _has_whole_values(cells: Any) -> bool:
    """A measure or a date is no id."""
    texts = (level_text(value) or "" for value in cells[:_ROWS_LOOKED_AT].to_pylist())
    return not any(_MEASURE.match(text.strip()) for text in texts)


def _others_give_it_away(grid: Grid, others: Collection[str], groups: Integers) -> bool:
    """Whether two other columns each all but name the group, as a customer's income and birthday do."""
    telling = 0
    for name in [name for name in grid.names if name in others][:_COLUMNS_LOOKED_AT]:
        if not pa.types.is_nested(grid[name].type):
            codes = cell_groups(cells_of(grid[name]))
            telling += codes.max() > groups.max() / 2 and is_constant_within(groups, codes)
    return telling >= 2


def read_times(typed: Typed) -> Floats:
    name = quoted(typed.column.name)
    if typed.column.kind == "category":
        example = quoted(typed.cells.drop_null()[0].as_py()) if len(typed.cells.drop_null()) else "nothing"
        raise ValueError(
            f"--time needs dates or numbers, but {name} holds {example}. Write it like 2024-01-31."
        )
    if gaps := int(is_blank(typed.cells).sum()):
        raise ValueError(f"The time {name} is missing in {counted(gaps, 'row')}. Fill or remove those rows.")
    is_ordered = typed.column.kind == "ordered"
    times = typed.cells.indices.to_numpy() if is_ordered else read_numbers(typed.cells, typed.column)
    if times.min() == times.max():
        raise ValueError(f"The time {name} has one value, so no row comes later than another.")
    return times.astype(float)
