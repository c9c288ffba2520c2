"""Reads Parquet, whose columns come typed."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import pyarrow as pa

from splitwood.data.periods import PERIOD, interval_durations, period_starts
from splitwood.data.source import cells_of
from splitwood.io.grid import Grid, check_width, make_grid


@contextmanager
def parquet_file(origin: str, source: Any) -> Iterator[Any]:
    import pyarrow.parquet

    try:
        # In nanoseconds, Spark's INT96 timestamps would wrap around outside the years 1677 to 2262.
        with pyarrow.parquet.ParquetFile(source, coerce_int96_timestamp_unit="us") as file:
            check_width(origin, file.metadata.num_columns)
            yield file
    except (pa.ArrowException, OSError) as error:
        if isinstance(error, MemoryError | FileNotFoundError):
            raise
        if isinstance(error, pa.ArrowNotImplementedError):
            raise ValueError(
                f"{origin} has a type that Arrow can't read ({error}). Write that column as another, such as "
                "Polars' Int128 as Int64 or String."
            ) from None
        raise ValueError(f"{origin} is a damaged Parquet file: {error}") from None


def read_parquet(origin: str, source: Any, groups: range | None = None, first_row: int = 1) -> Grid:
    """Read the whole file, or some of its row groups."""
    with parquet_file(origin, source) as file:
        table = file.read() if groups is None else file.read_row_groups(groups)
        intervals = {column.path for column in file.schema if column.converted_type == "INTERVAL"}
    if any("[ns" in str(field.type) for field in table.schema):
        # Only pandas has Python values so fine. This makes Arrow look for it again, if the command hid it.
        with suppress(ImportError):
            pa.nulls(0).to_pandas()
    columns = [
        _intervals(cells) if field.name in intervals else _cells(cells, field.metadata or {})
        for field, cells in zip(table.schema, table.columns, strict=True)
    ]
    return make_grid(origin, table.column_names, columns, first_row + np.arange(len(table)), "parquet")


def _cells(cells: Any, metadata: dict[bytes, bytes]) -> Any:
    # Unless pandas has told Arrow of its types, a period comes as a bare count.
    if metadata.get(b"ARROW:extension:name") == PERIOD.encode() and pa.types.is_integer(cells.type):
        return period_starts(cells_of(cells), metadata[b"ARROW:extension:metadata"])
    return cells_of(cells)


def _intervals(cells: Any) -> Any:
    """Return intervals as durations. Arrow gives only their bytes: months, days and milliseconds."""
    content = cells.fill_null(bytes(12)).combine_chunks().buffers()[1] or b""
    months, days, milliseconds = (
        np.frombuffer(content, "<u4", 3 * len(cells)).reshape(-1, 3).T.astype(np.int64)
    )
    return interval_durations(months, days, 1000 * milliseconds, cells.is_null().to_numpy())
