"""Which rows belong together, and in what order they came: --group and --time."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pyarrow as pa

from splitwood.arrays import Floats, Integers
from splitwood.estimators.groups import cell_groups
from splitwood.files.entities import FEWEST_ENTITIES, are_serial_codes, is_named_like_entity, repeats
from splitwood.files.grid import Grid, is_blank
from splitwood.files.inference import Declared, Typed, infer_columns
from splitwood.files.reading import Reading
from splitwood.table.cells import read_numbers
from splitwood.wording import counted, quoted

_FEWEST_GROUPS = 5
_ROWS_LOOKED_AT = 200


def read_groups(grid: Grid, name: str, reading: Reading) -> Integers:
    codes = _codes(grid, name, reading)
    if (count := int(codes.max()) + 1) < _FEWEST_GROUPS:
        raise ValueError(
            f"{quoted(name)} has {counted(count, 'group')}, and holding groups out takes at least "
            f"{_FEWEST_GROUPS}. To test on one of them, put its rows in a file for --test."
        )
    return codes


def _codes(grid: Grid, name: str, reading: Reading) -> Integers:
    """As levels, since long ids would merge as numbers."""
    quietly = replace(reading, remark=lambda text: None)
    return cell_groups(infer_columns(grid, [name], quietly, Declared(categorical=[name]))[name].cells)


def find_groups(
    grid: Grid, names: Collection[str], set_aside_as_ids: Collection[str], reading: Reading
) -> tuple[str, Integers] | None:
    """The column among `names` that looks like an id and repeats. Of several, the one with the most values,
    which is the easiest to memorise.
    """
    found = []
    for name in names:
        cells = grid[name]
        head = cells[:_ROWS_LOOKED_AT].to_pylist()
        is_sure = is_named_like_entity(name) or are_serial_codes(head)
        if (not is_sure and name not in set_aside_as_ids) or pa.types.is_nested(cells.type):
            continue
        codes = _codes(grid, name, reading)
        known = codes[~is_blank(cells)]
        if len(np.unique(known)) >= FEWEST_ENTITIES and repeats(codes, is_sure):
            found.append((len(np.unique(known)), name, codes))
    return max(found, key=lambda one: one[0])[1:] if found else None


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
