"""Which rows belong together, and in what order they came: --group and --time."""

from splitwood.arrays import Floats, Integers
from splitwood.data.cells import read_numbers
from splitwood.io.entities import groups_in
from splitwood.io.grid import Grid, is_blank
from splitwood.io.inference import Typed
from splitwood.wording import counted, quoted

_FEWEST_GROUPS = 5


def read_groups(grid: Grid, name: str) -> Integers:
    codes = groups_in(grid, name)
    if (count := int(codes.max()) + 1) < _FEWEST_GROUPS:
        raise ValueError(
            f"{quoted(name)} has {counted(count, 'group')}, and holding groups out takes at least "
            f"{_FEWEST_GROUPS}. To test on one of them, put its rows in a file for --test."
        )
    return codes


def read_times(typed: Typed) -> Floats:
    name = quoted(typed.column.name)
    if typed.column.kind == "category":
        example = quoted(typed.cells.drop_null()[0].as_py()) if len(typed.cells.drop_null()) else "nothing"
        raise ValueError(
            f"--time needs dates or numbers, but {name} holds {example}. Write it like 2024-01-31."
        )
    if missing := int(is_blank(typed.cells).sum()):
        raise ValueError(
            f"The time {name} is missing in {counted(missing, 'row')}. Fill or remove those rows."
        )
    is_ordered = typed.column.kind == "ordered"
    times = typed.cells.indices.to_numpy() if is_ordered else read_numbers(typed.cells, typed.column)
    if times.min() == times.max():
        raise ValueError(f"The time {name} has one value, so no row comes later than another.")
    return times.astype(float)
