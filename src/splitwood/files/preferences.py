"""What settles a column that can be read in two notations."""

from collections.abc import Iterator, Mapping

import pyarrow.compute as pc

from splitwood.files.grid import Grid
from splitwood.files.reading import Reading
from splitwood.table.notation import Parsed


def preferences(
    column: Parsed, others: Mapping[str, Parsed], grid: Grid, reading: Reading, trained: str | None = None
) -> Iterator[str | None]:
    """Notations, most trusted first. A generator, so that a column that isn't in doubt costs nothing."""
    if column.kind == "date":
        yield from (reading.date_order, trained, _proven_by(others, "date"))
        return
    has_commas = pc.any(pc.match_substring(column.text, ",")).as_py()
    if grid.separator is None and not has_commas:
        yield "."  # the file holds true numbers, and the point is our own spelling of them
    yield from (reading.decimal, _proven_by(others, "number"), trained)
    # Semicolons usually mean decimal commas. Elsewhere 1.234 is what it looks like, and 1,234 only in a CSV.
    if grid.separator == "," or (grid.separator != ";" and not has_commas):
        yield "."


def _proven_by(columns: Mapping[str, Parsed], kind: str) -> str | None:
    proven = {column.proven for column in columns.values() if column.kind == kind} - {None}
    return proven.pop() if len(proven) == 1 else None
